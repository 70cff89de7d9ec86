"""The same server as server.py, over HTTP on loopback, for `connect` and `http`."""

import contextlib
import http.server
import threading
from collections.abc import Callable
from pathlib import Path


class Remote(http.server.ThreadingHTTPServer):
    request_queue_size = 512
    # Leaving the `with` block then waits for each request, so that all that ran is noted by then.
    daemon_threads = False

    def __init__(self, ran: Path, kill_recorder_of: Callable[[str], None]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.ran, self.kill_recorder_of = ran, kill_recorder_of
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    server: Remote

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if not body or len(body) < length:
            return
        name = body.split(b'"', 4)[3]
        with self.server.ran.open("ab", buffering=0) as ran:
            ran.write(b"<%s>" % name)
        if name.endswith(b"-kill"):
            self.server.kill_recorder_of(name.decode())
        elif name.endswith(b"-hang"):
            self.rfile.read()
        else:
            answer = b'{"id":"%s","result":{}}' % name
            head = b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(answer)
            self.wfile.write(head + answer)

    def log_message(self, *_: object) -> None:
        pass
