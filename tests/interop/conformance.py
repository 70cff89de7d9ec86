"""Runs the official MCP conformance suite against each server, directly and through `http`, and compares every check.

It needs root, for a network namespace of its own, and what `tests/interop/run` installs and builds.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from conftest import BIN, INSTALLED, PEERS, SHOP_2026, Home, npm_server, program, wait_for_port

SUITE = [program("node22", "node"), str(INSTALLED / "conformance/node_modules/.bin/conformance"), "server"]
PORT = 3001
# Each with its revision, and the checks that it fails directly and passes behind the proxy's own guard.
SERVERS = [
    ("Python SDK 1.x", [program("mcp1"), str(PEERS / "conformance_2025.py"), str(PORT)], "2025-11-25", set()),
    ("Python SDK 2.x", [*SHOP_2026, str(PORT)], "2026-07-28", set()),
    (
        "server-everything",
        [*npm_server("everything"), "streamableHttp"],
        "2025-11-25",
        {"localhost-host-rebinding-rejected"},
    ),
]


def results(home, url, revision, name):
    """The status of each check, by scenario and id."""
    home.run(*SUITE, "--url", url, "--requirements", revision, "-o", name, code=None)
    statuses = {}
    for path in (home.path / name).glob("*/checks.json"):
        scenario = path.parent.name[: -len("-2026-01-01T00-00-00-000Z")]
        for check in json.loads(path.read_text()):
            if check["status"] != "INFO":
                statuses.setdefault((scenario, check["id"]), []).append(check["status"])
    return statuses


def compare(home, name, command, revision, mended):
    home.env["PORT"] = str(PORT)
    home.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for_port(PORT)
    upstream = f"http://127.0.0.1:{PORT}/mcp"
    proxy = home.start(BIN, "http", "--upstream", upstream, "--ledger", home.ledger, stdout=subprocess.PIPE, text=True)
    direct = results(home, upstream, revision, "direct")
    proxied = results(home, proxy.stdout.readline().strip(), revision, "proxied")
    proxy.terminate()
    assert proxy.wait() == 0
    passed = sum(statuses.count("SUCCESS") for statuses in direct.values())
    print(f"{name}, {revision}: {passed} of {sum(map(len, direct.values()))} checks pass directly")
    differences = {
        key: (direct.get(key), proxied.get(key)) for key in direct | proxied if direct.get(key) != proxied.get(key)
    }
    for key, (before, after) in differences.items():
        print(f"  {key}: {before} directly, {after} through the proxy")
    assert passed >= 40
    assert {key[1]: change for key, change in differences.items()} == dict.fromkeys(mended, (["FAILURE"], ["SUCCESS"]))
    assert any(row["evt"] == "tool_call" for row in home.complete_rows())


def main():
    if sys.argv[1:] != ["--in-namespace"]:
        os.execvp("unshare", ["unshare", "--net", sys.executable, "-B", __file__, "--in-namespace"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for server in SERVERS:
        with tempfile.TemporaryDirectory() as folder:
            home = Home(Path(folder))
            try:
                compare(home, *server)
            finally:
                home.stop()


main()
