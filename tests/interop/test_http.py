"""Official clients reach SDK servers through `http`, in both eras and over TLS."""

import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from conftest import BIN, HERE, PEERS, SHOP_2025, SHOP_2026, call, free_port, pick, wait_for_port

STEPS = [
    {"tool": "add", "args": {"a": 1, "b": 0.5}},
    {"tool": "slow", "args": {"seconds": 0.2}},
    {"tool": "summarize", "args": {"text": "long"}},
    {"tool": "slow", "args": {"seconds": 60}, "then": "cancel"},
    {"tool": "nope", "args": {}},
]


def serve(home, command):
    port = free_port()
    home.start(*command, str(port), stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    wait_for_port(port)
    return port


def with_tls(home, port):
    """Puts a test certificate before a port, and returns the new port."""
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    home.run(*new, "-subj", "/CN=test root", "-keyout", "ca.key", "-out", "ca.pem")
    leaf = ["-addext", "subjectAltName=DNS:localhost,DNS:shop.test", "-addext", "basicConstraints=CA:FALSE"]
    home.run(*new, *leaf, "-subj", "/CN=localhost", "-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "k", "-out", "c")
    outer = free_port()
    home.start(SHOP_2025[0], str(PEERS / "tls_front.py"), str(outer), str(port), "c", "k", stderr=subprocess.DEVNULL)
    wait_for_port(outer)
    return outer


def proxy(home, upstream):
    process = home.start(
        BIN, "http", "--upstream", upstream, "--ledger", "http", "--server", "s", stdout=subprocess.PIPE
    )
    return process, process.stdout.readline().decode().strip()


def comparable(rows):
    """Without the seam, times, the session's own ids and ends, and what the server seals anew in each run."""
    own = {"seam", "session", "seq", "ts", "started", "ms", "nonce", "chain", "request_state_digest"}
    # Over HTTP, 2026 cancels by disconnecting, and the row says so.
    own |= {"reason"}
    kept = []
    for row in rows[1:-1]:
        sealed = {"result_digest"} if row.get("status") == "input_required" else set()
        kept.append({key: value for key, value in row.items() if key not in own | sealed})
    # A late answer races with the next call.
    return sorted(kept, key=lambda row: (row["evt"], row.get("call", 0), row.get("request", 0)))


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(
    ("client", "server", "revision"),
    [
        ("typescript1", SHOP_2025, "2025-11-25"),
        ("python1", SHOP_2025, "2025-11-25"),
        ("python2", SHOP_2026, "2026-07-28"),
    ],
)
def test_a_client_gets_what_it_gets_directly_and_the_rows_are_those_of_stdio(home, client, server, revision, tls):
    # The Python SDK 1.x has no way to cancel a call.
    plan = [step for step in STEPS if client != "python1" or "then" not in step]
    port = serve(home, server)
    upstream = f"https://localhost:{with_tls(home, port)}/mcp" if tls else f"http://127.0.0.1:{port}/mcp"
    home.env |= {"SSL_CERT_FILE": "ca.pem"} if tls else {}
    process, url = proxy(home, upstream)
    assert home.client(client, plan, [url]) == home.client(client, plan, [f"http://127.0.0.1:{port}/mcp"])
    process.terminate()
    assert process.wait() == 0
    home.client(client, plan, home.recorder("--server", "s") + server)
    rows = home.complete_rows("http")
    assert comparable(rows) == comparable(home.complete_rows())
    assert pick(rows, "mcp_initialize", "seam", "protocol_version") == [f"mcp-http {revision}"]
    assert ("slow cancelled" in pick(rows, "tool_call", "tool", "status")) == (client != "python1")


@pytest.mark.parametrize("fault", ["unknown root", "wrong name", "dead"])
def test_an_upstream_that_cannot_be_trusted_or_reached_is_502(home, fault):
    port = free_port() if fault == "dead" else with_tls(home, serve(home, SHOP_2026))
    home.env |= {"SSL_CERT_FILE": "ca.pem"} if fault == "wrong name" else {}
    process, url = proxy(home, f"https://{'127.0.0.1' if fault == 'wrong name' else 'localhost'}:{port}/mcp")
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, call(1, "add").encode())
    assert refusal.value.code == 502
    assert (b"certificate:" in refusal.value.read()) == (fault != "dead")
    process.terminate()
    process.wait()
    assert pick(home.complete_rows("http"), "tool_call", "status", "reason") == ["unanswered upstream_unreachable"]


@pytest.mark.parametrize(
    ("client", "transport"),
    [
        ("typescript1", "mounted"),
        ("python1", "mounted"),
        ("python2", "mounted"),
        ("typescript1", "sse"),
        ("python1", "sse"),
    ],
)
def test_a_server_that_redirects_or_speaks_http_with_sse_is_recorded_truly(home, client, transport):
    home.env["SHOP_TRANSPORT"] = transport
    plan = [step for step in STEPS if client == "typescript1" or "then" not in step]
    upstream = f"http://127.0.0.1:{serve(home, SHOP_2025)}/{'sse' if transport == 'sse' else 'mcp'}"
    process, url = proxy(home, upstream)
    assert home.client(client, plan, [url]) == home.client(client, plan, [upstream])
    process.terminate()
    assert process.wait() == 0
    rows = home.complete_rows("http")
    cancelled = ["slow cancelled"] if client == "typescript1" else []
    assert pick(rows, "tool_call", "tool", "status", "reason") == [
        "add ok",
        "slow ok",
        "summarize ok",
        *cancelled,
        "nope error",
    ]
    assert "sampling/createMessage ok" in pick(rows, "mcp_request", "method", "status")
    assert "unparsed_server_frames" not in rows[-1]


@pytest.mark.parametrize(("variable", "scheme"), [("HTTPS_PROXY", "http"), ("all_proxy", "socks5h")])
def test_an_upstream_behind_the_users_proxy_with_a_private_root(home, variable, scheme):
    port = serve(home, SHOP_2025)
    outer = home.start(
        sys.executable, str(PEERS / "outer_proxy.py"), str(outer_port := free_port()), stdout=subprocess.PIPE
    )
    wait_for_port(outer_port)
    upstream = f"https://shop.test:{with_tls(home, port)}/mcp"
    home.env |= {variable: f"{scheme}://127.0.0.1:{outer_port}", "NODE_EXTRA_CA_CERTS": "ca.pem"}
    process, url = proxy(home, upstream)
    home.client("typescript1", STEPS[:1], [url])
    process.terminate()
    process.wait()
    assert outer.stdout.readline() == b"shop.test\n"
    assert pick(home.complete_rows("http"), "tool_call", "tool", "status") == ["add ok"]


def test_the_official_conformance_suite_gives_the_same_results_through_the_proxy(home):
    print(home.run(sys.executable, "-B", str(HERE / "conformance.py")))
