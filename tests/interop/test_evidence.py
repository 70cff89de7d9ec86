"""Our evidence before other people's checkers, and a real witness."""

import hashlib
import json
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BIN, BUILT_IN, INSTALLED, PEERS, call, free_port, program, until, wait_for_port

TORCHWOOD = INSTALLED / "witness/usr/bin"
ORIGIN = "example.com/test"


def record(home, calls, *flags):
    home.run(*home.recorder(*flags), *BUILT_IN, stdin="".join(call(n, "echo", {"é": n}) for n in range(calls)))


def rechained(rows):
    previous, lines = "genesis", []
    for row in rows:
        body = {key: value for key, value in row.items() if key != "chain"}
        text = previous + json.dumps(body, sort_keys=True, ensure_ascii=False)
        previous = hashlib.sha256(text.encode()).hexdigest()[:32]
        lines.append(json.dumps({**body, "chain": previous}, ensure_ascii=False) + "\n")
    return "".join(lines)


@pytest.fixture
def vkey(home):
    return home.run(BIN, "keygen", "--origin", ORIGIN, "--out", "key").strip()


def test_go_accepts_our_checkpoint_and_every_proof(home, vkey):
    record(home, 11)
    home.run(BIN, "pin", home.ledger, "--key", "key")
    proofs = [f"{line}.tlog-proof" for line in range(1, 14)]
    for line, proof in enumerate(proofs, 1):
        home.run(BIN, "prove", home.ledger, "--line", str(line), "--out", proof)
    home.env |= {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    home.run("go", "vet", str(PEERS / "check.go"))
    check = ["go", "run", str(PEERS / "check.go"), vkey, home.ledger, home.ledger + ".checkpoint"]
    assert home.run(*check, *proofs).count("is proven") == 13
    Path(home.ledger).write_text(Path(home.ledger).read_text().replace("echo", "edit", 1))
    assert "does not match" in home.run(*check, code=1)


def test_torchwood_checks_a_proof_as_the_docs_say(home, vkey):
    record(home, 3)
    home.run(BIN, "pin", home.ledger, "--key", "key")
    home.run(BIN, "prove", home.ledger, "--line", "3", "--out", "call.tlog-proof")
    home.run("sh", "-c", r"sed -n 's/^extra //p' call.tlog-proof | base64 -d | head -n 1 | tr -d '\n' > row")
    home.run("sh", "-c", "tail -n +3 call.tlog-proof > row.spicy")
    home.run(str(TORCHWOOD / "spicy-torchwood"), "-verify", vkey, "row")
    (home.path / "row").write_text("{}")
    home.run(str(TORCHWOOD / "spicy-torchwood"), "-verify", vkey, "row", code=1)


def test_the_successor_reads_our_pin_file_and_we_read_its(home):
    successor, where = program("successor", "arcaeon"), ["--witness", "pins", "--ns", "café"]
    for pinner in [BIN, successor, BIN, successor]:
        record(home, 1)
        home.run(pinner, "pin", *where, home.ledger)
        assert json.loads(home.run(BIN, "verify", "--json", home.ledger, *where))["evidence"]["unvouched_rows"] == 0
        assert json.loads(home.run(successor, "verify", home.ledger, *where))["since_pin"]["rows_since_pin"] == 0
    # Only its library checks the pin file's own chain.
    script = (
        "import sys; from arcaeon.record.ledger import Ledger, WitnessStore, verify_against_witness as verify;"
        "print(verify(WitnessStore('pins'), 'café', Ledger(sys.argv[1])).verdict)"
    )
    assert home.run(program("successor"), "-c", script, home.ledger).strip() == "consistent"


def test_the_original_accepts_our_artefacts(home):
    record(home, 2, "--bind-inputs", "--authority", "principal=ci")
    home.run(*home.recorder("--bind-inputs"), *BUILT_IN, stdin=call(1, "echo", {"x": float("nan")}))
    script = (
        "import sys, json, arcaeon_ledger as l; print(json.dumps(list(map(l.verify_artefact, json.load(sys.stdin)))))"
    )
    artefacts = [row["artefact"] for row in home.rows() if "artefact" in row]
    spoiled = {**artefacts[0], "digest": artefacts[1]["digest"]}
    verdicts = json.loads(home.run(program("original"), "-c", script, stdin=json.dumps([*artefacts, spoiled])))
    assert [verdict["digest_ok"] for verdict in verdicts] == [True, True, True, False]
    assert home.original_verdict()["ok"] is True


class Witness:
    """litewitness on loopback, and a policy that names it."""

    def __init__(self, home, vkey):
        self.home, self.port = home, free_port()
        self.agent = home.env["SSH_AUTH_SOCK"] = "agent"
        home.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "wkey")
        home.start("ssh-agent", "-D", "-a", self.agent, stdout=subprocess.DEVNULL)
        until((home.path / self.agent).exists)
        home.run("ssh-add", "wkey")
        log = ["-db", "w.db", "-origin", vkey.split("+")[0]]
        home.run(str(TORCHWOOD / "witnessctl"), "add-log", *log)
        home.run(str(TORCHWOOD / "witnessctl"), "add-key", *log, "-key", vkey)
        self.start()
        key = (home.path / "w.log").read_text().split("vkey=")[1].split()[0].strip('"')
        (home.path / "policy").write_text(f"log {vkey}\nwitness w {key} http://127.0.0.1:{self.port}\nquorum w\n")

    def start(self):
        fingerprint = self.home.run("ssh-keygen", "-lf", "wkey.pub").split()[1]
        flags = ["-db", "w.db", "-name", "example.com/witness", "-ssh-agent", self.agent, "-key", fingerprint]
        with open(self.home.path / "w.log", "w") as log:
            listen = ["-listen", f"127.0.0.1:{self.port}"]
            self.process = self.home.start(str(TORCHWOOD / "litewitness"), *flags, *listen, stderr=log)
        wait_for_port(self.port)

    def stop(self):
        self.process.kill()
        self.process.wait()


def verify(home, code, *flags):
    return json.loads(home.run(BIN, "verify", "--json", home.ledger, "--trust", "policy", *flags, code=code))[
        "evidence"
    ]


def test_a_real_witness_catches_a_cut_a_rewrite_and_a_rollback(home, vkey):
    Witness(home, vkey)
    ledger, checkpoint = Path(home.ledger), Path(home.ledger + ".checkpoint")
    pin = [BIN, "pin", home.ledger, "--key", "key"]
    record(home, 3)
    home.run(*pin, "--trust", "policy")
    old = (ledger.read_text(), checkpoint.read_text())
    record(home, 4)
    home.run(*pin, "--trust", "policy")
    assert verify(home, 0)["witnessed_rows"] == 11
    home.run(BIN, "prove", home.ledger, "--line", "2", "--out", "proof")
    assert "cosigned by w" in home.run(BIN, "verify", "proof", "--trust", "policy")

    rows, newest = home.rows(), checkpoint.read_text()
    forged = [rechained(rows[:-2]), rechained([rows[0], {**rows[1], "tool": "other"}, *rows[2:]])]
    for text, word in zip(forged, ["truncated", "rewritten"], strict=True):
        ledger.write_text(text)
        checkpoint.write_text(newest)
        assert verify(home, 1)["failure"] == word
        # A forger who has the key too, and wipes its memory, still cannot win the witness over.
        checkpoint.unlink()
        (home.path / "key.state").unlink()
        home.run(*pin, "--trust", "policy", code=1)
        assert not checkpoint.exists()
        home.run(*pin)
        home.run(BIN, "verify", home.ledger, "--vkey", vkey)
        assert verify(home, 1)["failure"] == word

    ledger.write_text(old[0])
    checkpoint.write_text(old[1])
    assert verify(home, 0, "--offline")["ok"] is True
    assert verify(home, 1)["failure"] == "truncated"
    record(home, 9)
    assert "rolled back" in verify(home, 1)["failure"]


def test_auto_pin_makes_good_what_a_dead_witness_missed(home, vkey):
    witness = Witness(home, vkey)
    flags = ["--auto-pin", "2", "--key", "key", "--trust", "policy"]
    record(home, 5, *flags)
    assert verify(home, 0, "--offline")["witnessed_rows"] == 7
    witness.stop()
    verify(home, 3)
    record(home, 5, *flags)
    assert verify(home, 3, "--offline")["witnessed_rows"] == 7
    witness.start()
    record(home, 5, *flags)
    assert verify(home, 0)["witnessed_rows"] == 21


def test_auto_pin_pins_a_lone_row_while_the_recorder_lives(home, vkey):
    home.start(*home.recorder("--auto-pin", "1000", "--key", "key"), *BUILT_IN, stdin=subprocess.PIPE)
    until(Path(home.ledger + ".checkpoint").exists)
    home.run(BIN, "verify", home.ledger, "--vkey", vkey)


def test_a_million_rows_are_pinned_and_proven_within_50_mb(home, vkey):
    home.run(*home.recorder(), *BUILT_IN, "--mute", stdin='{"method":"tools/call"}\n' * 1_000_000)
    cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (45_000_000, 45_000_000))}
    assert "1000002 rows" in home.run(BIN, "pin", home.ledger, "--key", "key", "--witness", "pins", **cap)
    home.run(BIN, "prove", home.ledger, "--line", "777777", "--out", "proof", **cap)
    home.run(BIN, "verify", "proof", home.ledger, "--vkey", vkey, "--witness", "pins", **cap)
    shutil.rmtree(home.path)
