"""`http` at and past each of its limits, under a cap on memory: other clients are served and the ledger is written."""

import contextlib
import gzip
import http.client
import resource
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import BIN, call, pick

MIB = 1 << 20
ANSWER = b'{"jsonrpc":"2.0","id":1,"result":{}}'


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self):
        left = int(self.headers["Content-Length"] or 0)
        while left:
            left -= len(self.rfile.read(min(left, MIB)))
        if "X-Together" in self.headers:
            self.server.together.wait()
        self.send_response(200)
        self.end_headers()
        if "X-Unfinished" in self.headers:
            self.wfile.writelines([b" " * MIB] * 60)
            self.server.may_finish.wait()
        self.wfile.write(ANSWER)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


class Proxy:
    def __init__(self, home, upstream, verb="http", files=256):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))
            resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))

        self.home, self.upstream = home, upstream
        command = [BIN, verb, "--upstream", f"http://127.0.0.1:{upstream.server_port}/", "--ledger", home.ledger]
        self.process = home.start(*command, "--listen", "0", stdout=subprocess.PIPE, text=True, preexec_fn=cap)
        self.address = ("127.0.0.1", int(self.process.stdout.readline().split(":")[2].strip("/\n")))

    def post(self, body, headers=None, path="/"):
        connection = http.client.HTTPConnection(*self.address, timeout=120)
        connection.request("POST", path, body, headers or {})
        return connection.getresponse()

    def serves(self, tool, size=0):
        return self.post(call(1, tool, {"text": "x" * size})).read() == ANSWER

    def finish(self):
        self.process.terminate()
        assert self.process.wait() == 0
        return self.home.rows()


@pytest.fixture
def upstream():
    with Server(("127.0.0.1", 0), Upstream) as upstream:
        upstream.may_finish = threading.Event()
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        yield upstream
        upstream.may_finish.set()
        upstream.shutdown()


@pytest.fixture
def proxy(home, upstream):
    return Proxy(home, upstream)


@pytest.mark.parametrize(("verb", "evt"), [("http", "tool_call"), ("gateway", "model_call")])
def test_more_requests_than_memory_holds_all_reach_an_upstream_that_answers_none(home, upstream, verb, evt):
    def post(_):
        return proxy.post(body, {"X-Together": "1"}, "/" if verb == "http" else "/v1/messages").read()

    count, proxy = 280, Proxy(home, upstream, verb, files=1024)
    upstream.together = threading.Barrier(count, timeout=100)
    body = call(1, "middling", {"text": "x" * 2 * MIB}).encode()
    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(post, range(count))) == [ANSWER] * count
    assert sum(row["evt"] == evt for row in proxy.finish()) == count


def test_sixteen_unfinished_uploads_of_60_mb(proxy):
    def upload(_):
        client = socket.create_connection(proxy.address)
        client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000001\r\n\r\n")
        client.sendall(padding)
        assert proxy.serves("small") and proxy.serves("middling", MIB)
        return client

    padding = b" " * 60_000_000
    with ThreadPoolExecutor(16) as pool:
        clients = list(pool.map(upload, range(16)))
    assert proxy.serves("large", 50 * MIB)
    rows = proxy.finish()
    assert sum(client.recv(12) == b"HTTP/1.1 408" for client in clients) >= 13
    assert sorted(pick(rows, "tool_call", "tool", "status")) == ["large ok"] + ["middling ok"] * 16 + ["small ok"] * 16


def test_sixteen_whole_uploads_of_60_mb_take_turns_and_are_all_recorded(proxy):
    body = call(1, "large", {"text": "x" * 60_000_000}).encode()
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda _: proxy.post(body).read(), range(16))) == [ANSWER] * 16
    proxy.finish()
    assert pick(proxy.home.complete_rows(), "tool_call", "status") == ["ok"] * 16


def test_sixteen_unfinished_responses_of_60_mib_all_pass_and_the_loss_is_declared(proxy):
    responses = [proxy.post(call(1, "large"), {"X-Unfinished": "1"}) for _ in range(16)]
    assert all(len(response.read(60 * MIB)) == 60 * MIB for response in responses)
    assert proxy.serves("small")
    proxy.upstream.may_finish.set()
    assert [response.read() for response in responses] == [ANSWER] * 16
    rows = proxy.finish()
    assert (pick(rows, "tool_call", "status").count("ok"), rows[-1]["oversize_frames_unlogged"]) == (5, 12)


def test_a_request_that_would_inflate_to_40_gib(proxy):
    resource.prlimit(proxy.process.pid, resource.RLIMIT_CPU, (10, 10))
    assert proxy.post(gzip.compress(bytes(16 * MIB)) * 2560, {"Content-Encoding": "gzip"}).read() == ANSWER
    assert proxy.serves("small")
    rows = proxy.finish()
    assert (pick(rows, "tool_call", "status"), rows[-1]["oversize_frames_unlogged"]) == (["ok"], 1)


def test_ten_times_too_many_connections_that_never_finish_a_head(proxy):
    clients = [socket.create_connection(proxy.address, timeout=120) for _ in range(880)]
    clients[-1].sendall(b"POST / HTTP/1.1\r\n")
    assert all(proxy.serves("small") for _ in range(50))
    # The latest are closed by the limit on a head's time.
    for client in clients:
        with client, contextlib.suppress(ConnectionResetError):
            assert client.recv(1) == b""
    assert pick(proxy.finish(), "tool_call", "status") == ["ok"] * 50
