"""Sealed payloads before the stock `age` program, and the script on the format page."""

import json
import re
import sys

import pytest
from conftest import BIN, BUILT_IN, INSTALLED, PEERS, REPO, call

# Enough to fill a frame's index. The last has no canonical text.
ARGUMENTS = [{"é": number, "a": [1.5, "\n"]} for number in range(300)] + [{"half": "\ud83d"}]


@pytest.fixture(params=["ours", "post-quantum", "classic"])
def recipient(home, request):
    home.env["PATH"] = f"{INSTALLED}/age/bin:{home.env['PATH']}"
    if request.param == "ours":
        printed = home.run(BIN, "keygen", "--seal", "--out", "payloads.key")
        assert home.run("age-keygen", "-y", "payloads.key") == printed
    else:
        home.run("age-keygen", *(["-pq"] if request.param == "post-quantum" else []), "-o", "payloads.key")
    return home.run("age-keygen", "-y", "payloads.key").strip()


def unsealed(home):
    """What the format page's script prints, as payloads by their digests."""
    [script] = re.findall(r"```python\n(.*?)```", (REPO / "docs/formats/sealed.md").read_text(), re.S)
    [side_file] = home.path.glob("seam.jsonl.sealed/*.frames")
    lines = home.run(sys.executable, "-X", "utf8", "-c", script, "payloads.key", side_file).splitlines()
    return {digest: json.loads(text) for digest, text in (line.split(" ", 1) for line in lines)}


def test_age_and_python_recompute_each_rows_digest_and_find_nothing_erased(home, recipient):
    calls = "".join(call(number, "echo", arguments) for number, arguments in enumerate(ARGUMENTS))
    home.run(*home.recorder("--seal", recipient), *BUILT_IN, stdin=calls)
    digests = [row["args_digest"] for row in home.complete_rows() if row["evt"] == "tool_call"]
    payloads = unsealed(home)
    assert [payloads[digest] for digest in digests] == ARGUMENTS

    home.run(BIN, "erase", home.ledger, "--identity", "payloads.key", "--grep", '"é": 77,', "--yes")
    left = unsealed(home)
    assert [left.get(digest) for digest in digests] == [*ARGUMENTS[:77], None, *ARGUMENTS[78:]]
    assert len(left) == len(payloads) - 2
    assert home.original_verdict()["ok"] is True


def test_go_accepts_a_proof_that_discloses_payloads(home):
    recipient = home.run(BIN, "keygen", "--seal", "--out", "payloads.key").strip()
    vkey = home.run(BIN, "keygen", "--origin", "example.com/test", "--out", "key").strip()
    home.run(*home.recorder("--seal", recipient), *BUILT_IN, stdin=call(1, "echo"))
    home.run(BIN, "pin", home.ledger, "--key", "key")
    home.run(BIN, "prove", home.ledger, "--line", "2", "--out", "proof", "--identity", "payloads.key")
    home.env |= {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    check = ["go", "run", str(PEERS / "check.go"), vkey, home.ledger, home.ledger + ".checkpoint", "proof"]
    assert "row 2 is proven" in home.run(*check)
