"""Ten times the usual sizes and more, under a cap on memory: traffic is whole, and each limit is declared."""

import fcntl
import gzip
import json
import resource
import subprocess
import time

import pytest
from conftest import BIN, BUILT_IN, call

MIB = 1 << 20


def capped(mib):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))}


def causes(home):
    verdict = json.loads(home.run(BIN, "verify", "--json", home.ledger, **capped(64)))
    return verdict["rows"], [finding["cause"] for finding in verdict["findings"]]


def assert_a_million_calls_and_few_notices(home, forgotten):
    with open(home.ledger) as ledger:
        others = [json.loads(line) for line in ledger if '"evt": "tool_call"' not in line]
    begin, *notices, end = others
    assert (begin["evt"], end["calls"], end["forgotten"]) == ("session_begin", 1_000_000, forgotten)
    assert {(row["evt"], row["kind"]) for row in notices} == {("ledger_notice", "forgotten")}
    # Counts are taken once for each batch of frames, so a power of two may be skipped. None is declared twice.
    powers = [row["count"].bit_length() for row in notices]
    assert powers == sorted(set(powers))
    assert powers[-1] == forgotten.bit_length()
    assert causes(home) == (1_000_002 + len(notices), ["forgotten"])


def test_a_frame_of_ten_times_the_limit(home):
    through = f"head -c {640 * MIB} /dev/zero | '{BIN}' --ledger '{home.ledger}' -- cat | wc -c"
    assert int(home.run("sh", "-c", through, **capped(320))) == 640 * MIB
    assert home.rows()[-1]["oversize_frames_unlogged"] == 2


def test_frames_just_under_the_limit(home):
    text = call(1, "t", {"text": "line\n" * (10 * MIB)})
    dense = call(2, "t", {"n": "N"}).replace('"N"', "[" + "0," * (30 * MIB) + "0]")
    assert int(home.run(*home.recorder(), "wc", "-c", stdin=text + dense, **capped(512))) == len(text + dense)
    assert [row["rpc_id"] for row in home.rows() if row["evt"] == "tool_call"] == ["1"]
    assert home.rows()[-1]["oversize_frames_unlogged"] == 1


def test_a_million_open_calls(home):
    calls = "".join(call(n, "hang") for n in range(1_000_000))
    assert int(home.run(*home.recorder(), "wc", "-l", stdin=calls, **capped(512))) == 1_000_000
    assert_a_million_calls_and_few_notices(home, forgotten=750_000)


def test_a_million_open_tasks(home):
    server = r"""s/.*"id": \([0-9]*\).*/{"id":\1,"result":{"resultType":"task","taskId":"\1"}}/"""
    calls = "".join(call(n, "job") for n in range(1_000_000))
    assert home.run(*home.recorder(), "sed", server, stdin=calls, **capped(160)).count("\n") == 1_000_000
    assert_a_million_calls_and_few_notices(home, forgotten=900_000)


def test_two_million_rows_while_the_lock_is_held(home):
    with open(home.ledger + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        answers = home.run(*home.recorder(), *BUILT_IN, stdin=call(1, "echo") * 2_000_000, **capped(256))
    assert answers.count("\n") == 2_000_000
    # One recorder's exit gives recovery a second, which a slow machine may need more than once.
    while list(home.path.glob("*.inflight")):
        home.run(*home.recorder(), *BUILT_IN, **capped(384))
    assert causes(home)[1] == ["rows_unlogged"]
    end = next(row for row in home.rows() if "rows_unlogged" in row)
    assert end["calls"] + end["rows_unlogged"] == 2_000_000


def test_a_million_log_lines_make_no_rows(home):
    assert home.run(*home.recorder(), "seq", "1000000", **capped(64)).count("\n") == 1_000_000
    assert home.complete_rows()[1]["unparsed_server_frames"] == 1_000_000


def test_a_client_that_reads_twelve_seconds_after_the_exit(home):
    process = home.start(*home.recorder(), "head", "-c", "200000", "/dev/zero", stdout=subprocess.PIPE)
    time.sleep(12)  # The delay is the scenario.
    assert len(process.stdout.read()) == 200_000
    assert process.wait() == 0


@pytest.mark.parametrize(("start", "filler"), [(b"", b"x"), (b'{"a":"', b"x"), (b'{"a":[', b"0,"), (b"", b" ")])
def test_a_small_archive_with_one_huge_line(home, start, filler):
    members = gzip.compress(start), gzip.compress(filler * (MIB // len(filler))) * 1500
    (home.path / "huge.jsonl.gz").write_bytes(b"".join(members))
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))}
    assert "a line of over 256 MiB" in home.run(BIN, "verify", "huge.jsonl.gz", code=3, **limit)
    for reader in ["log", "report"]:
        home.run(BIN, reader, "huge.jsonl.gz", code=3, **limit)
