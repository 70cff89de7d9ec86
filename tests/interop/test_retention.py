"""A log of many files before other people's checkers and a real witness, and its upkeep killed at every step."""

import json
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import BIN, BUILT_IN, ORIGINAL, PEERS, call, until
from test_evidence import ORIGIN, Witness, record, verify

GO = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
PIN = [BIN, "pin", "seam.jsonl", "--key", "key", "--trust", "policy"]
ROTATE = [BIN, "rotate", "seam.jsonl"]
PRUNE = [BIN, "prune", "seam.jsonl", "--older-than", "0s", "--yes"]


@pytest.fixture
def vkey(home):
    return home.run(BIN, "keygen", "--origin", ORIGIN, "--out", "key").strip()


def files(home):
    return [*sorted(home.path.glob("seam.jsonl.segment-??????")), Path(home.ledger)]


def next_second():
    """Waits until no row so far has the `ts` of the next, and returns that."""
    second = int(time.time()) + 1
    until(lambda: time.time() >= second)
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def test_a_real_witness_cosigns_across_three_rotations_and_a_prune(home, vkey):
    witness = Witness(home, vkey)
    for _ in range(3):
        record(home, 3, "--auto-pin", "100", *PIN[3:])
        home.run(*PIN)
        home.run(*ROTATE)
    home.run(*PIN)
    assert verify(home, 0)["witnessed_rows"] == 18
    home.run(BIN, "verify", str(files(home)[1]), "--trust", "policy")

    witness.stop()
    record(home, 3)
    home.run(*ROTATE)
    home.run(*PIN, code=3)
    assert "keeps segment 4 and all after it: witness w" in home.run(*PRUNE)
    witness.start()
    record(home, 3)
    assert "cosigned by w" in home.run(*PIN)
    assert "segment 4" in home.run(*PRUNE)
    assert files(home) == [Path(home.ledger)]
    assert "cosigned by w" in home.run(*PIN)
    assert verify(home, 0)["witnessed_rows"] == 8

    home.run(BIN, "pack", home.ledger, "--out", "pack")
    record(home, 1)
    home.run(*PIN)
    assert "cosigned by w" in home.run(BIN, "verify", "pack", "--trust", "policy")


def test_go_accepts_a_proof_from_an_old_segment_and_python_each_segment(home, vkey):
    for _ in range(3):
        record(home, 3)
        home.run(*ROTATE)
    home.run(*PIN[:5])
    home.run(BIN, "prove", str(files(home)[0]), "--line", "2", "--out", "first")
    home.run(BIN, "prove", str(files(home)[1]), "--line", "3", "--out", "second")
    (home.path / "all").write_bytes(b"".join(path.read_bytes() for path in files(home)))
    home.env |= GO
    checked = home.run("go", "run", str(PEERS / "check.go"), vkey, "all", "seam.jsonl.checkpoint", "first", "second")
    assert checked == "18 rows match\nrow 2 is proven\nrow 8 is proven\n"
    assert [home.original_verdict(str(path))["ok"] for path in files(home)] == [True] * 4
    home.run(*PRUNE)
    record(home, 1)
    home.run(*ROTATE)
    assert [home.original_verdict(str(path))["ok"] for path in files(home)] == [True, True]


def test_the_program_in_a_packs_own_text_checks_it_with_go(home, vkey):
    record(home, 3)
    since = next_second()
    record(home, 2)
    home.run(*ROTATE)
    record(home, 2)
    last = home.rows()[-1]["ts"]
    next_second()
    record(home, 4)
    home.run(*PIN[:5])
    home.env |= GO
    for name, period, lines in [("all", [], 20), ("part", ["--since", since, "--until", last], 11)]:
        home.run(BIN, "pack", home.ledger, "--out", name, *period)
        text = (home.path / name / "README.txt").read_text()
        (home.path / name / "check.go").write_text(text[text.index("package main") :])
        assert home.run("gofmt", "-l", name) == ""
        check = ["sh", "-c", f'cd {name} && sha256sum --quiet -c SHA256SUMS && go run check.go "$0"', vkey]
        assert home.run(*check) == f"{lines} lines are signed\n"
        rows = home.path / name / "rows.jsonl"
        rows.write_text(rows.read_text().replace("echo", "edit", 1))
        home.run("sh", "-c", f'cd {name} && go run check.go "$0"', vkey, code=1)


def test_the_original_appends_while_the_ledger_is_rotated(home):
    def record_calls(recorder):
        command = [*recorder, "--ledger", home.ledger, "--", *BUILT_IN]
        process = home.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        calls = 0
        while len(files(home)) < 12:
            process.stdin.write(call(calls, "echo").encode())
            process.stdout.readline()
            calls += 1
        process.communicate()
        return calls

    record(home, 0)
    with ThreadPoolExecutor(3) as pool:
        recorders = [pool.submit(record_calls, recorder) for recorder in [ORIGINAL, ORIGINAL, [BIN]]]
        while len(files(home)) < 12:
            # Each segment gets rows of the original, which have no nonce.
            until(lambda: re.search(r'"tool_call"(?!.*nonce).*\n', Path(home.ledger).read_text()))
            home.run(*ROTATE)
    rows = [row for path in files(home) for row in home.rows(path)]
    assert sum(row["evt"] == "tool_call" for row in rows) == sum(recorder.result() for recorder in recorders)
    home.run(BIN, "verify", "--strict", "--complete", home.ledger)
    assert all(home.original_verdict(str(path))["ok"] for path in files(home))


# Each system call by which a file's name or content can change.
CHANGES = "openat write ftruncate linkat rename renameat renameat2 unlink unlinkat copy_file_range".split()
UPKEEP = {
    "rotate": ["rotate", "log/seam.jsonl"],
    "prune": ["prune", "log/seam.jsonl", "--older-than", "0s", "--yes"],
    "erase": ["erase", "log/seam.jsonl", "--identity", "payloads.key", "--grep", "doomed", "--yes"],
}


@pytest.mark.parametrize("job", UPKEEP)
def test_a_kill_before_any_system_call_leaves_a_log_that_verifies_with_each_row_once(home, vkey, job):
    ledger = "log/seam.jsonl"
    seal = ["--seal", home.run(BIN, "keygen", "--seal", "--out", "payloads.key").strip()]
    pin = ["--auto-pin", "9", "--key", "log/key"]
    (home.path / "log").mkdir()
    shutil.move(home.path / "key", home.path / "log")

    def session(tool, word, *flags):
        home.run(*home.recorder(*seal, *flags, ledger=ledger), *BUILT_IN, stdin=call(1, tool, {"word": word}))

    for name, flags in [("first", pin), ("second", [])]:
        session(name, "doomed", *flags)
        home.run(BIN, "rotate", ledger)
    session("third", "kept")
    shutil.copytree(home.path / "log", home.path / "before")

    kills = 0
    for change in CHANGES:
        for nth in range(1, 1000):
            shutil.rmtree(home.path / "log")
            shutil.copytree(home.path / "before", home.path / "log")
            strace = ["strace", "-f", "-o", "trace", "-e", f"trace={change}"]
            home.run(*strace, "-e", f"inject={change}:signal=KILL:when={nth}", BIN, *UPKEEP[job], code=None)
            if "killed by SIGKILL" not in (home.path / "trace").read_text():
                break
            kills += 1
            home.run(BIN, "verify", "--complete", "--strict", "log", "--vkey", vkey)
            session("fourth", "kept", *pin)
            home.run(BIN, *UPKEEP[job])
            home.run(BIN, "pin", ledger, "--key", "log/key")
            verdict = json.loads(home.run(BIN, "verify", "--complete", "--json", "log", "--vkey", vkey))
            assert verdict["evidence"]["unvouched_rows"] == 0
            calls = home.run(BIN, "export", "log", "--format", "csv", "--payloads", "--identity", "payloads.key")
            tools = re.findall(r",(first|second|third|fourth),", calls)
            assert tools == ["first", "second", "third", "fourth"][2 if job == "prune" else 0 :], (change, nth)
            assert ("doomed" in calls) == (job == "rotate") and calls.count("kept") >= 2, (change, nth)
    print(f"{job} was killed at {kills} steps")
    assert kills >= 15


def test_a_pack_of_a_live_ledger_raises_no_alarm(home, vkey):
    recipe = """
        arcaeon-adapter pin --key key
        rm -rf fleet/host
        arcaeon-adapter pack --out fleet/host
        arcaeon-adapter verify --complete --trust policy.txt fleet/
    """
    (home.path / "policy.txt").write_text(f"log {vkey}\nquorum none\n")
    live = home.start(BIN, "--", *BUILT_IN, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    until(lambda: any(path.stat().st_size for path in home.path.rglob("seam.log.jsonl")))
    home.env["PATH"] = f"{Path(BIN).parent}:{home.env['PATH']}"
    for _ in range(2):
        assert "1 session still open" in home.run("sh", "-ec", recipe)
        home.run(BIN, "rotate")
    live.communicate()
