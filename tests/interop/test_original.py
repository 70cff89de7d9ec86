"""The original and its successor, as black boxes."""

import json
import random
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BIN, BUILT_IN, ORIGINAL, REPO, call, program
from test_sdks import real_server

# Ids, times, versions and the chain.
OWN = {"session", "pid", "ts", "ms", "seam_impl", "adapter_version", "ledger_backend", "chain"}
# Relays to a server after a pause, which keeps the original clear of its race.
PAUSE = """
import os, subprocess, sys, time
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE)
while chunk := os.read(0, 65536):
    time.sleep(0.2)
    server.stdin.write(chunk)
    server.stdin.flush()
server.stdin.close()
sys.exit(server.wait())
"""


@pytest.mark.parametrize("flags", [[], ["--raw"]])
@pytest.mark.parametrize("server", ["everything", "filesystem", "time"])
def test_the_same_traffic_gives_the_same_value_in_every_field_of_the_original(home, server, flags):
    command, plan, _ = real_server(server, home)
    # The original records a command as it is, so this one has only words that are known to be harmless.
    (home.path / "server.sh").write_text("exec " + shlex.join([program("original"), "-c", PAUSE, *command]))
    rest = [*flags, "--server", "s", "--", "sh", "./server.sh"]
    home.client("python1", plan, [BIN, "--ledger", "ours", *rest])
    home.client("python1", plan, [*ORIGINAL, "--ledger", "theirs", *rest])
    ours, theirs = home.complete_rows("ours"), home.complete_rows("theirs")
    assert len(ours) == len(theirs) == len(plan) + 4
    for our, their in zip(ours, theirs, strict=True):
        assert {key: our.get(key) for key in their.keys() - OWN} == {key: their[key] for key in their.keys() - OWN}
        assert [key for key in our if key in their] == list(their) or "--raw" in flags
    assert home.original_verdict("ours")["ok"] is True


def test_both_append_to_one_file_at_once(home):
    def record(number):
        recorder = ORIGINAL if number % 4 == 0 else [BIN]
        command = [*recorder, "--ledger", home.ledger, "--", *BUILT_IN]
        process = home.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        for index in range(150):
            process.stdin.write(call(index, "echo", {"é": index * 0.1}).encode())
            process.stdout.readline()
        process.communicate()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(record, range(16)))
    home.run(*home.recorder(), *BUILT_IN)
    home.run(BIN, "verify", "--strict", home.ledger)
    assert home.original_verdict()["ok"] is True
    assert sum(row["evt"] == "tool_call" for row in home.rows()) == 16 * 150


def test_damaged_ledgers_get_the_successors_verdict(home):
    rng = random.Random(1)
    clean = (REPO / "tests/data/ledgers/clean.jsonl").read_text().split("\n")
    odd = ["", "[]", "{", "{}", '{"chain": 5}', '{"chain": null}', '{"a": {"b": 1, "b": 2}}', '{"x": NaN, "chain": ""}']
    keys = ["ok", "rows", "chained", "prechain", "first_break", "breaks", "verified_scope"]
    for _ in range(60):
        lines = list(clean)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randint(0, 1)] = [rng.choice(odd + clean)]
        (home.path / "damaged").write_text("\n".join(lines))
        strict = ["--strict"] * rng.randint(0, 1)
        ours = json.loads(home.run(BIN, "verify", "--json", *strict, "damaged", code=None))
        theirs = json.loads(home.run(program("successor", "arcaeon"), "verify", *strict, "damaged", code=None))
        assert [ours[key] for key in keys] == [theirs[key] for key in keys], lines
