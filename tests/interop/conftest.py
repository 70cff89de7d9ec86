import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
REPO = HERE.parent.parent
INSTALLED = REPO / "target/interop"
PEERS = HERE / "peers"
BIN = os.environ.get("ADAPTER", str(REPO / "target/release/arcaeon-adapter"))
MODULES = INSTALLED / "node/node_modules"


def program(environment, name="python"):
    return str(INSTALLED / environment / "bin" / name)


def npm_server(name):
    return ["node", str(MODULES / f"@modelcontextprotocol/server-{name}/dist/index.js")]


ORIGINAL = [program("original"), "-m", "arcaeon_adapter"]
BUILT_IN = [BIN, "selftest", "serve"]
CLIENTS = {
    "python1": [program("mcp1"), str(PEERS / "client_2025.py")],
    "python2": [program("mcp2"), str(PEERS / "client_2026.py")],
    "typescript1": ["node", str(PEERS / "client_2025.cjs")],
    "typescript2": ["node", str(PEERS / "client_2026.cjs")],
}
SHOP_2025 = [program("mcp1"), str(PEERS / "shop_2025.py")]
SHOP_2026 = [program("mcp2"), str(PEERS / "shop_2026.py")]


def call(number, tool, arguments=None):
    params = {"name": tool, "arguments": arguments or {}}
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}) + "\n"


def pick(rows, evt, *keys):
    return [" ".join(str(row[key]) for key in keys if key in row) for row in rows if row["evt"] == evt]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(look):
    """Waits for something that another process brings about. The limit is there only to end a failed test."""
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def wait_for_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(is_open)


class Home:
    """A scratch folder that is the home and the working directory of all that a test runs."""

    def __init__(self, path):
        self.path = path
        self.ledger = str(path / "seam.jsonl")
        self.env = {"HOME": str(path), "PATH": os.environ["PATH"], "NODE_PATH": str(MODULES), "TZ": "UTC"}
        self.started = []

    def run(self, *command, stdin=b"", code=0, **options):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = subprocess.run(
            command, input=stdin, capture_output=True, env=self.env, cwd=self.path, timeout=300, **options
        )
        assert code is None or done.returncode == code, (done.stdout[-2000:], done.stderr[-3000:])
        return done.stdout.decode(errors="replace")

    def start(self, *command, **options):
        self.started.append(subprocess.Popen(command, env=self.env, cwd=self.path, **options))
        return self.started[-1]

    def stop(self):
        for process in self.started:
            process.kill()
            process.wait()
        # The spools of killed recorders would stay in shared memory for a day. Each names its ledger.
        for spool in Path("/dev/shm").glob("arcaeon-adapter-*.spool"):
            with contextlib.suppress(FileNotFoundError):
                if bytes(self.path) + b"/" in spool.read_bytes():
                    spool.unlink()

    def recorder(self, *flags, ledger=None):
        return [BIN, "--ledger", ledger or self.ledger, *flags, "--"]

    def client(self, name, plan, target):
        """Has an official client follow a plan, and returns what it got at each step."""
        return [json.loads(line) for line in self.run(*CLIENTS[name], json.dumps(plan), *target).splitlines()]

    def transcript(self, name, *flags, ledger=None):
        """Plays one of the SDK transcripts through a recorder."""
        command = [*self.recorder(*flags, ledger=ledger), *BUILT_IN, "--mute"]
        process = self.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        for line in (REPO / f"tests/data/wire/{name}.txt").read_bytes().splitlines(keepends=True):
            say = json.dumps({"method": "script/say", "params": {"hex": line[2:].hex()}}).encode() + b"\n"
            process.stdin.write(line[2:] if line.startswith(b">") else say)
            assert line.startswith(b">") or process.stdout.readline() == line[2:]
        process.communicate()

    def rows(self, ledger=None):
        return [json.loads(line) for line in Path(self.path, ledger or self.ledger).read_bytes().splitlines()]

    def complete_rows(self, ledger=None):
        self.run(BIN, "verify", "--strict", "--complete", ledger or self.ledger)
        return self.rows(ledger)

    def original_verdict(self, ledger=None):
        return json.loads(self.run(program("original"), "-m", "arcaeon_ledger.cli", "verify", ledger or self.ledger))


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    yield home
    home.stop()
