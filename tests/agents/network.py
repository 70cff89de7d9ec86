"""A small internet for one agent: the vendors, a company's own endpoint, and its proxy. Usage: network.py JOB.json

This is the first process of new network, PID and mount namespaces, in which each name in HOSTS leads to a mock here. It
starts the agent, waits for its first request to a model or for its exit, and prints what happened as JSON.
"""

import json
import os
import queue
import re
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

HOSTS = [
    "api.anthropic.com",
    "api.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "aiplatform.googleapis.com",
    "llm.company.test",
    "other.company.test",
    "proxy.company.test",
]
ADDRESS = "127.0.0.2"
# Each proxy's port, and the address from which it connects. By that address a mock knows which way a request came.
PROXIES = {3128: "127.0.0.3", 3129: "127.0.0.4"}
OLLAMA_PORTS = [11434, 11500]
MODEL_PATH = re.compile(
    r"(/messages|/responses|/completions|enerateContent|awPredict|/invoke-with-response-stream)(\?|$)"
)
# Only there to end a run that has failed.
PATIENCE_SECONDS = 120

events = queue.Queue()
seen = []


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Endpoint(Quiet):
    protocol_version = "HTTP/1.1"
    # What is answered to requests that ask no model, by the end of their path.
    answers = {}

    def do_POST(self):
        body = self.body()
        seen.append(f"{self.command} {self.headers['Host']}{self.path}")
        if self.command == "POST" and MODEL_PATH.search(self.path):
            ports = {source: port for port, source in PROXIES.items()}
            request = {
                "url": f"{self.server.scheme}://{self.headers['Host']}{self.path}",
                "proxy": ports.get(self.client_address[0]),
                "headers": {name.lower(): value for name, value in self.headers.items()},
                "body": body.decode("latin-1"),
            }
            events.put({"request": request})
            threading.Event().wait()
        path = urlsplit(self.path).path
        answer = next((value for end, value in self.answers.items() if path.endswith(end)), None)
        data = json.dumps(answer or {}).encode()
        self.send_response(426 if "Upgrade" in self.headers else 404 if answer is None else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
        return b"".join(chunks)


class Proxy(Quiet):
    """Like a company's proxy, it is on another machine than the agent, and cannot reach that machine's own ports."""

    rbufsize = 0

    def do_CONNECT(self):
        is_tunnel = self.command == "CONNECT"
        url = urlsplit(f"//{self.path}" if is_tunnel else self.path)
        if url.hostname not in HOSTS:
            if url.hostname in ("127.0.0.1", "localhost"):
                events.put({"leak": f"the proxy was asked for {self.path}"})
            return self.send_error(502)
        source = (PROXIES[self.server.server_port], 0)
        onward = socket.create_connection((ADDRESS, url.port or 80), source_address=source)
        if is_tunnel:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            target = url.path + ("?" + url.query if url.query else "")
            lines = [f"{name}: {value}\r\n" for name, value in self.headers.items() if "proxy-" not in name.lower()]
            onward.sendall(f"{self.command} {target} HTTP/1.1\r\n{''.join(lines)}\r\n".encode())
        threading.Thread(target=copy, args=(self.connection, onward), daemon=True).start()
        copy(onward, self.connection)

    do_GET = do_HEAD = do_POST = do_CONNECT


def copy(source, sink):
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
    except OSError:
        pass


def serve(handler, address, certificates=None):
    server = ThreadingHTTPServer(address, handler)
    server.handle_error = lambda *_: None
    server.scheme = "https" if certificates else "http"
    if certificates:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main(job):
    folder = Path(job["folder"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    (folder / "etc/hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {' '.join(HOSTS)}\n")
    subprocess.run(["mount", "-t", "overlay", "overlay", "-o", f"lowerdir={folder}/etc:/etc", "/etc"], check=True)
    Endpoint.answers = job["answers"]
    serve(Endpoint, (ADDRESS, 443), Path(job["certificates"]))
    serve(Endpoint, (ADDRESS, 80))
    for port in OLLAMA_PORTS:
        serve(Endpoint, ("127.0.0.1", port))
    for port in PROXIES:
        serve(Proxy, (ADDRESS, port))

    output = folder / "output"
    streams = {"stdin": subprocess.DEVNULL, "stdout": output.open("w"), "stderr": subprocess.STDOUT}
    agent = subprocess.Popen(job["command"], env=job["environment"], cwd=job["cwd"], **streams)
    threading.Thread(target=lambda: events.put({"exit": agent.wait()}), daemon=True).start()
    try:
        outcome = events.get(timeout=PATIENCE_SECONDS)
    except queue.Empty:
        outcome = {"timeout": True}
    # A recorder ends its session when its agent ends, and its ledger is then complete.
    if job["is_recorded"] and agent.poll() is None:
        for child in Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text().split():
            os.kill(int(child), 9)
        agent.wait(PATIENCE_SECONDS)
    print(json.dumps(outcome | {"seen": seen, "output": output.read_text(errors="replace")}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
