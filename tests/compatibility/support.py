"""A scratch home, and the sessions that either binary can be put through."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

OLD = os.environ["OLD_BINARY"]
NEW = os.environ["NEW_BINARY"]
DATA = Path(__file__).parent.parent / "data"
LEDGER = "seam.jsonl"
# Both binaries record this same server. With --mute it says only what a test tells it to say.
# It is started through a link, since today's binary would hide the hash in the old one's path.
SERVER = ["./server", "selftest", "serve"]


def line(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def call(number, tool="echo", **params):
    return line({"id": number, "method": "tools/call", "params": {"name": tool, "arguments": {"n": number}, **params}})


def hook_event(name, call_id=None, session="one", **fields):
    event = {"hook_event_name": name, "session_id": session, **fields}
    if call_id:
        event = {"tool_use_id": call_id, "tool_name": "Bash", "tool_input": {"command": call_id}, **event}
    if name == "PostToolUse":
        event["tool_response"] = {"stdout": call_id}
    return json.dumps(event).encode()


def of(rows, evt):
    return [row for row in rows if row["evt"] == evt]


def until(look):
    """Waits for something that another process brings about. The limit is there only to end a failed test."""
    deadline = time.monotonic() + 120
    while not look():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Recorder:
    """A running recorder, with the test for its client."""

    def __init__(self, process):
        self.process = process

    def send(self, frame):
        self.process.stdin.write(frame)
        self.process.stdin.flush()

    def ask(self, frame):
        self.send(frame)
        return json.loads(self.process.stdout.readline())

    def say(self, frame):
        """Has the server send a frame, and waits for it to arrive."""
        self.send(line({"method": "script/say", "params": {"hex": frame.hex()}}))
        assert self.process.stdout.readline() == frame

    def finish(self):
        self.process.communicate(timeout=120)
        assert self.process.returncode == 0

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Home:
    """A scratch folder that is the home and the working directory of all that a test runs."""

    def __init__(self, path):
        path.mkdir()
        (path / "server").symlink_to(OLD)
        self.path = path
        self.options = {"cwd": path, "env": {"HOME": str(path), "PATH": os.environ["PATH"], "TZ": "UTC"}}
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()

    def copy_from(self, other):
        shutil.copytree(other.path, self.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("server"))

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def read(self, name):
        return (self.path / name).read_text()

    def run(self, *command, stdin=b"", code=0):
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=300, **self.options)
        assert code is None or done.returncode == code, (command, done.stdout[-2000:], done.stderr[-2000:])
        return done

    def output(self, *command, **options):
        return self.run(*command, **options).stdout.decode()

    def start(self, *command):
        self.started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **self.options))
        return self.started[-1]

    def recorder(self, binary, *flags, mute=False):
        return Recorder(self.start(binary, "--ledger", LEDGER, *flags, "--", *SERVER, *["--mute"] * mute))

    def record(self, binary, *flags, stdin=b""):
        """A whole session. Like every recorder, it also recovers the sessions of those that were killed."""
        self.run(binary, "--ledger", LEDGER, *flags, "--", *SERVER, stdin=stdin)

    def hook(self, binary, *event, flags=(), **fields):
        self.run(binary, "hook", "claude-code", "--ledger", LEDGER, *flags, stdin=hook_event(*event, **fields))

    def play(self, binary, transcript, *flags):
        """Plays one of the SDK transcripts through a recorder."""
        recorder = self.recorder(binary, *flags, mute=True)
        for frame in transcript.read_bytes().splitlines(keepends=True):
            if frame.startswith(b">"):
                recorder.send(frame[2:])
            else:
                recorder.say(frame[2:])
        recorder.finish()

    def keygen(self, binary):
        """Makes agent.key, and returns its verifier key."""
        return self.output(binary, "keygen", "--origin", "example.com/agent", "--out", "agent.key").strip()

    def rows(self):
        whole_lines = self.read(LEDGER).split("\n")[:-1]
        return [json.loads(text) for text in whole_lines if text.endswith("}")]

    def inflight(self):
        """The text of each in-flight file."""
        texts = []
        for path in self.path.glob("*.inflight"):
            with contextlib.suppress(FileNotFoundError):
                texts.append(path.read_text())
        return texts

    def verify_with_both(self, *flags, code=0):
        for binary in OLD, NEW:
            self.run(binary, "verify", "--strict", *flags, LEDGER, code=code)

    def kill_a_busy_recorder(self, binary):
        """Leaves the session "killed" with an open call, a task outcome that is held back, and a row that waits."""
        recorder = self.recorder(binary, "--raw", "--session", "killed", mute=True)
        recorder.send(call(1, "open"))
        recorder.send(call(2, "task", task={"ttl": 60000}))
        recorder.say(line({"id": 2, "result": {"task": {"taskId": "t", "status": "working"}}}))
        # The task is complete, and its row is held back in case the client fetches the result.
        recorder.send(line({"id": 3, "method": "tasks/get", "params": {"taskId": "t"}}))
        recorder.say(line({"id": 3, "result": {"taskId": "t", "status": "completed"}}))
        until(lambda: any(row.get("tool") == "task" for row in self.rows()))
        with open(self.path / f"{LEDGER}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            recorder.send(call(4, "waiting"))
            recorder.say(line({"id": 4, "result": {"content": "answered behind the lock"}}))
            until(lambda: any("answered behind the lock" in text for text in self.inflight()))
            recorder.kill()


def section(help_text, *titles):
    """The entries under these headings of a --help, each on one line. With no title, those under all headings."""
    entries = []
    for title, body in re.findall(r"(?m)^(\w[\w ]*):\n((?:(?: .*)?\n)*)", help_text):
        if title in titles or not (titles or title == "Examples"):
            entries += [" ".join(entry.split()) for entry in re.split(r"\n(?=  \S|      --)", body) if entry.strip()]
    return entries


def long_flags(entries):
    return {found[1] for entry in entries if (found := re.match(r"(?:-\w, )?(--[\w-]+)", entry))}


def shape(value, path=""):
    """Every field of a JSON value, however deep, and its type. Of a null, only that the field is there."""
    facts = {path}
    if isinstance(value, dict):
        facts.add(f"{path}: object")
        for name, member in value.items():
            facts |= shape(member, f"{path}.{name}")
    elif isinstance(value, list):
        facts.add(f"{path}: array")
        for item in value:
            # Rows are told apart by their `evt`, and OTLP attributes by their `key`.
            kind = item.get("evt", item.get("key", "")) if isinstance(item, dict) else ""
            facts |= shape(item, f"{path}[{kind}]")
    elif value is not None:
        facts.add(f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}")
    return facts


def lost_fields(old, new):
    return sorted(shape(old) - shape(new))


def lost_rows(old, new, is_compared):
    """The rows of `old` that have no row of their own in `new` with equal values in the compared fields."""
    unmatched = list(new)
    lost = []
    for row in old:
        wanted = {name: value for name, value in row.items() if is_compared(name)}
        match = next((other for other in unmatched if wanted.items() <= other.items()), None)
        if match is None:
            lost.append(wanted)
        else:
            unmatched.remove(match)
    return lost


def is_meaning(name):
    """Whether a row's field says what happened, and so is the same in every run of the same traffic."""
    return name.endswith("_digest") or name in {"evt", "seam", "tool", "method", "call", "status", "reason", "via"}
