"""Official clients and the conformance suite reach SDK servers through `connect`, with and without a login."""

import json
import re
import shlex
import subprocess
import sys
import urllib.request

import pytest
from conftest import BIN, INSTALLED, PEERS, SHOP_2025, SHOP_2026, call, free_port, pick, program, until, wait_for_port
from test_http import STEPS, comparable, serve, with_tls

# Optional extensions, which the bridge does not have: logins without a user, and tokens bound to a key.
EXTENSIONS = {
    "auth/client-credentials-basic",
    "auth/client-credentials-jwt",
    "auth/enterprise-managed-authorization",
    "auth/wif-jwt-bearer",
    "auth/dpop",
    "auth/dpop-nonce",
}
ADD = call(1, "add", {"a": 1, "b": 2})
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
HANDSHAKE = "".join(
    json.dumps({"jsonrpc": "2.0", **message}) + "\n"
    for message in [{"id": 0, "method": "initialize", "params": HELLO}, {"method": "notifications/initialized"}]
)


def bridge(url):
    return [BIN, "connect", url, "--ledger", "bridge", "--server", "s"]


@pytest.mark.parametrize(
    ("client", "server", "transport"),
    [
        ("typescript1", SHOP_2025, "streamable-http"),
        ("typescript1", SHOP_2025, "sse"),
        ("python1", SHOP_2025, "mounted"),
        ("python2", SHOP_2026, ""),
    ],
)
def test_a_client_gets_what_a_local_server_gives_it_and_so_does_the_ledger(home, client, server, transport):
    plan = [step for step in STEPS if client != "python1" or "then" not in step]
    home.env["SHOP_TRANSPORT"] = transport
    url = f"http://127.0.0.1:{serve(home, server)}/{'sse' if transport == 'sse' else 'mcp'}"
    assert home.client(client, plan, bridge(url)) == home.client(client, plan, home.recorder("--server", "s") + server)
    rows = home.complete_rows("bridge")
    assert comparable(rows) == comparable(home.complete_rows())
    assert len(pick(rows, "tool_call", "tool")) >= len(plan)
    home.original_verdict("bridge")


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_a_client_of_2026_falls_back_to_an_older_server(home, transport):
    home.env["SHOP_TRANSPORT"] = transport
    url = f"http://127.0.0.1:{serve(home, SHOP_2025)}/{'sse' if transport == 'sse' else 'mcp'}"
    home.client("python2", STEPS[:1], bridge(url))
    assert pick(home.complete_rows("bridge"), "tool_call", "tool", "status") == ["add ok"]


def test_it_uses_the_users_proxy_and_roots(home):
    port, outer_port = with_tls(home, serve(home, SHOP_2025)), free_port()
    outer = home.start(sys.executable, str(PEERS / "outer_proxy.py"), str(outer_port), stdout=subprocess.PIPE)
    wait_for_port(outer_port)
    home.env["HTTPS_PROXY"] = f"http://127.0.0.1:{outer_port}"
    command = bridge(f"https://shop.test:{port}/mcp")
    assert "NODE_EXTRA_CA_CERTS" in home.run(*command, stdin=HANDSHAKE + ADD)
    home.env["NODE_EXTRA_CA_CERTS"] = "ca.pem"
    home.run(*command, stdin=HANDSHAKE + ADD)
    assert outer.stdout.readline() == b"shop.test\n"
    assert pick(home.complete_rows("bridge"), "tool_call", "status") == ["unanswered", "ok"]


class Protected:
    """The SDK's OAuth server, to which the user is logged in."""

    def __init__(self, home, prefix=()):
        self.origin = f"http://127.0.0.1:{serve(home, [program('mcp1'), str(PEERS / 'shop_oauth.py')])}"
        self.url = f"{self.origin}/mcp"
        home.env["BROWSER"] = shlex.join([sys.executable, str(PEERS / "browser.py")])
        home.run(*prefix, BIN, "login", self.url)

    def ask(self, path, data=None):
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.origin + path, data))


def test_eight_bridges_make_one_refresh_at_the_sdks_authorization_server(home):
    server = Protected(home)
    server.ask("/expire", b"")
    bridges = [home.start(*bridge(server.url), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) for _ in range(8)]
    for process in bridges:
        process.stdin.write((HANDSHAKE + ADD).encode())
        process.stdin.flush()
    for process in bridges:
        process.communicate()
    assert pick(home.complete_rows("bridge"), "tool_call", "status") == ["ok"] * 8
    assert server.ask("/counts") == {"logins": 1, "refreshes": 1}
    assert "Logged out" in home.run(BIN, "logout", server.url)


def test_a_kill_while_a_refresh_is_saved_loses_no_token(home):
    server = Protected(home)
    # The spare is synced blank, and with the tokens. It is renamed, its folder is synced, and so is the next spare.
    steps = [("fsync", 1), ("fsync", 2), ("rename", 1), ("fsync", 3), ("fsync", 4)]
    for session, (system_call, number) in enumerate(steps):
        server.ask("/expire", b"")
        process = home.start(
            *bridge(server.url), "--session", str(session), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        # Before its first row the bridge renames a file too, and the kill must not land there.
        until(
            lambda begun=f'"session": "{session}"': any(begun in path.read_text() for path in home.path.glob("bridge"))
        )
        inject = [f"--trace={system_call}", f"--inject={system_call}:signal=KILL:when={number}"]
        tracer = home.start("strace", "-f", "-o/dev/null", *inject, "-p", str(process.pid), stderr=subprocess.PIPE)
        assert b"attached" in tracer.stderr.readline()
        process.communicate(HANDSHAKE.encode())
        assert process.returncode == -9
        assert '"result"' in home.run(*bridge(server.url), stdin=HANDSHAKE + ADD).splitlines()[-1]
    assert server.ask("/counts") == {"logins": 1, "refreshes": len(steps)}


def test_refreshes_go_on_and_are_saved_on_a_disk_that_is_full(home):
    mount = "mkdir ~/.local && mount -t tmpfs -o size=1m tmpfs ~/.local && echo && exec cat"
    holder = home.start("unshare", "--mount", "sh", "-c", mount, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline() == b"\n"
    inside = ["nsenter", "--mount", f"--wd={home.path}", "--target", str(holder.pid)]
    server = Protected(home, inside)
    for _ in range(3):
        home.run(*inside, "sh", "-c", "cat /dev/zero >>~/.local/ballast", code=1)
        server.ask("/expire", b"")
        assert '"result"' in home.run(*inside, *bridge(server.url), stdin=HANDSHAKE + ADD).splitlines()[-1]
    assert server.ask("/counts") == {"logins": 1, "refreshes": 3}


@pytest.mark.parametrize(
    ("selection", "passing"),
    [("--requirements 2025-11-25", 19), ("--requirements 2026-07-28", 33), ("--suite backcompat", 2)],
)
def test_the_official_conformance_suites_client_scenarios(home, selection, passing):
    driver = shlex.join([sys.executable, "-B", str(PEERS / "conformance_driver.py"), BIN])
    suite = [program("node22", "node"), str(INSTALLED / "conformance/node_modules/.bin/conformance"), "client"]
    # The suite's servers listen on every interface, so it gets a network of its own.
    apart = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    home.run(*apart, *suite, "--command", driver, *selection.split(), "--timeout", "120000", "-o", "out")
    is_good = {}
    for path in (home.path / "out").rglob("checks.json"):
        scenario = re.sub(r"-\d{4}-\d\d-\d\dT.*", "", str(path.parent.relative_to(home.path / "out")))
        statuses = {check["status"] for check in json.loads(path.read_text())}
        is_good[scenario] = "SUCCESS" in statuses and not statuses & {"FAILURE", "WARNING"}
    assert {scenario for scenario, good in is_good.items() if not good} == EXTENSIONS & is_good.keys()
    assert sum(is_good.values()) == passing
