"""Kills recorders at random moments, and compares their ledger with the servers' own lists of what they ran.

Each round has several recorders on one ledger, on stdio, `connect` and `http`. They are killed alone, with their group,
all at once, or by a call, also while they recover one another. The lock is held at times, and in every other round the
disk fills. With --seal, an `erase` is at work as well, and is killed too. With --rotate the recorders rotate, and
`rotate` and `prune` are run and killed beside them. Linux only, with the right to make a mount namespace.
"""

import argparse
import collections
import contextlib
import csv
import fcntl
import hashlib
import json
import os
import random
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import shared_memory
from http_server import Remote

SERVER = [sys.executable, "-S", "-E", str(Path(__file__).with_name("server.py"))]
PADDING = "x " * 5_000_000


def is_doomed(tool: str) -> bool:
    """Whether `erase` is after this call."""
    return tool.split("-")[1].endswith("7")


def arguments_of(tool: str) -> dict[str, str]:
    word = {"word": "swordfish, doomed" if is_doomed(tool) else "swordfish"}
    return {"padding": PADDING} | word if "-large" in tool else word


def canonical(tool: str) -> str:
    return json.dumps(arguments_of(tool), separators=(",", ":"))


PLAIN_DIGESTS = [hashlib.sha256(canonical(tool).encode()).hexdigest()[:16].encode() for tool in ["a-0", "a-7"]]


def request(tool: str) -> bytes:
    params = {"name": tool, "arguments": arguments_of(tool)}
    return json.dumps({"id": tool, "method": "tools/call", "params": params}).encode() + b"\n"


def kill(process: subprocess.Popen[bytes], with_group: bool) -> None:
    with contextlib.suppress(ProcessLookupError):
        (os.killpg if with_group else os.kill)(process.pid, signal.SIGKILL)


class Round:
    def __init__(self, options: argparse.Namespace, number: int, home: Path, disk: Path) -> None:
        self.options, self.number, self.home, self.disk = options, number, home, disk
        self.ledger = disk / "seam.jsonl"
        self.fills_disk = number % 2 == 1
        self.is_sealed = options.seal
        self.memory = self.rng("memory").choice(shared_memory.KINDS)
        self.key = str(home / "payloads.key")
        self.recipient = self.adapter("keygen", "--seal", "--out", self.key).strip()
        self.leaks: list[str] = []
        self.alarms: list[str] = []
        # A process is waited for only once it is out of here, so that no signal goes to an id that is used again.
        self.live: dict[str, subprocess.Popen[bytes]] = {}
        self.live_lock = threading.Lock()
        self.lives: dict[str, tuple[float, float]] = {}
        self.seams: dict[str, str] = {}
        self.full: list[tuple[float, float]] = []
        self.done = threading.Event()

    def rng(self, purpose: str) -> random.Random:
        return random.Random(f"{self.options.seed} {self.number} {purpose}")

    def adapter(self, *words: str) -> str:
        ran = subprocess.run(
            [self.options.binary, *words], capture_output=True, text=True, env={"HOME": str(self.home)}
        )
        return ran.stdout

    def look_for_leaks(self) -> None:
        secrets = [b"swordfish", *PLAIN_DIGESTS * self.is_sealed]
        for path in [*self.disk.rglob("*"), *self.home.rglob("*")]:
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                content = path.read_bytes()
                self.leaks += [f"{path.name} holds {text!r}" for text in secrets if text in content]

    def recorder(self, *words: str, verb: tuple[str, ...] = ()) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self.options.binary, *verb, "--ledger", str(self.ledger), *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if "http" in verb else subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"HOME": str(self.home)},
            bufsize=0,
            process_group=0,
        )

    def start(self, seam: str) -> subprocess.Popen[bytes]:
        flags = ["--fail-closed"] if self.options.fail_closed else []
        flags += ["--seal", self.recipient] if self.is_sealed else []
        flags += ["--rotate", "100k"] if self.options.rotate else []
        if seam == "stdio":
            return self.recorder(*flags, "--", *SERVER, str(self.home / "ran"))
        verb = ("connect",) if seam == "connect" else ("http", "--listen", "0", "--upstream")
        return self.recorder(*flags, verb=(*verb, self.remote.url))

    def kill(self, name: str | None, with_group: bool = False) -> None:
        """Kills the recorder of this name, or all of them."""
        with self.live_lock:
            for process in [process for known, process in self.live.items() if name in (known, None)]:
                kill(process, with_group)

    def client(self, slot: int) -> None:
        """Runs recorders one after another, so that each recovers the one before."""
        rng = self.rng(f"client {slot}")
        for life in range(3):
            name, began = f"{slot}.{life}", time.monotonic()
            self.seams[name] = seam = rng.choice(["stdio"] * 4 + ["connect", "http"])
            process = self.start(seam)
            with self.live_lock:
                self.live[name] = process
            is_large = rng.random() < 0.08
            # The short lives end during start-up and recovery.
            span = rng.uniform(0, 0.4) if is_large else rng.choice([rng.uniform(0, 0.006), rng.uniform(0.02, 0.16)])
            victim = rng.choice([name] * 9 + [None])
            killer = threading.Timer(span, self.kill, [victim, rng.random() < 0.5])
            killer.start()
            with contextlib.suppress(OSError), contextlib.ExitStack() as sockets:
                send = self.sender_to(process, sockets) if seam == "http" else self.writer_to(process)
                self.make_calls(name, send, is_large, killer, self.rng(f"calls {name}"))
            killer.join()
            with self.live_lock:
                del self.live[name]
            process.communicate()
            self.lives[name] = (began, time.monotonic())
            self.look_for_leaks()

    def writer_to(self, process: subprocess.Popen[bytes]) -> Callable[[list[str]], None]:
        def write(tools: list[str]) -> None:
            rest = memoryview(b"".join(map(request, tools)))
            while rest:
                rest = rest[process.stdin.write(rest) :]

        return write

    def sender_to(self, process: subprocess.Popen[bytes], sockets: contextlib.ExitStack) -> Callable[[list[str]], None]:
        port = re.search(rb":(\d+)/", process.stdout.readline())
        if not port:
            raise ConnectionRefusedError

        def post(tools: list[str]) -> None:
            for body in map(request, tools):
                stream = sockets.enter_context(socket.create_connection(("127.0.0.1", int(port[1]))))
                stream.sendall(
                    b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body) + body
                )

        return post

    def make_calls(
        self, name: str, send: Callable[[list[str]], None], is_large: bool, killer: threading.Timer, rng: random.Random
    ) -> None:
        # A flood makes the recorder write one batch of rows while it reads the next.
        floods = [([1, 1, 1, 12], 400)] * 8 + [([1, 1000], 3000)]
        bursts, most = rng.choice(floods) if self.seams[name] == "stdio" else ([1, 1, 3], 40)
        fatal = rng.choice([None, None, rng.randrange(4 if is_large else 30)])
        sent = 0
        while killer.is_alive():
            numbers = range(sent, sent + (rng.choice(bursts) if sent < most else 0))
            kinds = [
                "-large" * (is_large and number in (1, 3))
                + ("-kill" if number == fatal else rng.choice(["", "", "-hang"]))
                for number in numbers
            ]
            send([f"{name}-{number}{kind}" for number, kind in zip(numbers, kinds, strict=True)])
            sent += len(numbers)
            time.sleep(rng.uniform(0, 0.003))

    def erase(self) -> None:
        rng = self.rng("erase")
        while self.is_sealed and not self.done.is_set():
            command = ["nice", self.options.binary, *self.erasing()]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={})
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0, 0.2))
            process.kill()
            process.wait()

    def erasing(self) -> list[str]:
        return ["erase", str(self.ledger), "--identity", self.key, "--grep", "doomed", "--yes"]

    def rotate_and_prune(self) -> None:
        rng = self.rng("upkeep")
        while self.options.rotate and not self.done.is_set():
            words = rng.choice([["rotate"], ["prune", "--older-than", "0s"], ["prune", "--payloads-older-than", "0s"]])
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(["nice", self.options.binary, *words, self.ledger], **pipes, env={}, bufsize=0)
            if words[0] == "prune" and process.stdout.readline().startswith(b"would remove"):
                self.archive_segments()
                process.stdin.write(b"y\n")
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(rng.uniform(0, rng.choice([0.015, 0.015, 1])))
            process.kill()
            process.communicate()
            self.check_live_log()

    def archive_segments(self) -> None:
        """Copies the closed segments away, since the rows that are pruned must be judged too."""
        with self.ledger.open("rb") as active:
            newest = json.loads(active.readline())["segment"]
        for path in self.disk.glob("*.segment-*"):
            if int(path.suffix.split("-")[1]) < newest and not (self.home / path.name).exists():
                shutil.copy(path, self.home)

    def check_live_log(self) -> None:
        """The active file may have torn lines, until its next writer declares them."""
        command = ["nice", self.options.binary, "verify", "--json", str(self.ledger)]
        verdict = json.loads(subprocess.run(command, capture_output=True, env={}).stdout)
        is_torn = re.fullmatch(r"line \d+: unparseable", verdict["first_break"] or "")
        if verdict.get("segments", {}).get("faults") or verdict["error"] or (verdict["breaks"] and not is_torn):
            self.alarms.append(str(verdict))

    def restore_segments(self, totals: collections.Counter[str]) -> None:
        assert not self.alarms, self.alarms
        verdict = json.loads(self.adapter("verify", "--json", "--strict", str(self.ledger)))
        assert verdict["ok"] is True, verdict
        for path in self.home.glob("*.segment-*"):
            totals["segments pruned"] += not (self.disk / path.name).exists()
            shutil.copy(path, self.disk)
        totals["rotations"] += len(list(self.disk.glob("*.segment-*")))

    def text(self) -> bytes:
        return b"".join(path.read_bytes() for path in [*sorted(self.disk.glob("*.segment-*")), self.ledger])

    def hold_lock(self) -> None:
        rng = self.rng("lock")
        while not self.done.wait(rng.uniform(0, 0.2)):
            with open(f"{self.ledger}.lock", "a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self.done.wait(rng.uniform(0, 0.1))

    def fill_disk(self) -> None:
        rng = self.rng("disk")
        while self.fills_disk and not self.done.wait(rng.uniform(0, 0.3)):
            start = time.monotonic()
            with self.ballast() if self.options.small_disk else self.size_limit(rng):
                self.done.wait(rng.uniform(0, 0.05))
            self.full.append((start, time.monotonic()))

    @contextlib.contextmanager
    def ballast(self) -> Iterator[None]:
        with tempfile.TemporaryFile(dir=self.disk, buffering=0) as file:
            with contextlib.suppress(OSError):
                while True:
                    file.write(bytes(1 << 18))
            yield

    @contextlib.contextmanager
    def size_limit(self, rng: random.Random) -> Iterator[None]:
        def limit(size: int) -> None:
            with self.live_lock:
                for process in self.live.values():
                    with contextlib.suppress(ProcessLookupError):
                        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limit(rng.choice([1, self.ledger.stat().st_size + rng.randrange(2000)]))
        yield
        limit(resource.RLIM_INFINITY)

    def play(self) -> None:
        self.ledger.touch()
        Path(f"{self.ledger}.lock").touch()
        (self.home / "ran").touch()
        clients = [threading.Thread(target=self.client, args=[slot]) for slot in range(3)]
        jobs = [self.hold_lock, self.fill_disk, self.erase, self.rotate_and_prune]
        troubles = [threading.Thread(target=job) for job in jobs]
        with Remote(self.home / "ran", lambda tool: self.kill(tool.split("-")[0])) as self.remote:
            for thread in clients + troubles:
                thread.start()
            for thread in clients:
                thread.join()
            self.done.set()
            for thread in troubles:
                thread.join()
        # A server killed between fork and exec holds its recorder's locks a moment longer.
        deadline = time.monotonic() + 60
        while True:
            self.recorder("--", "/bin/true").communicate()
            left = [path for path in self.disk.glob("*.inflight") if path.read_bytes().count(b"\n") > 1]
            left += [*self.disk.glob("*.missed"), *shared_memory.FOLDER.glob("*")]
            if not left:
                return
            assert time.monotonic() < deadline, f"recovery leaves {left}"

    def judge_payloads(self, totals: collections.Counter[str]) -> None:
        """After one more `erase`, each call's payloads are whole, or erased if it was after them."""
        totals["erasures among recorders"] += self.text().count(b'"evt": "erasure"')
        self.adapter(*self.erasing())
        exported = self.adapter("export", "--format", "csv", "--payloads", "--identity", self.key, str(self.ledger))
        for call in csv.DictReader(exported.splitlines()):
            tool, state = call["tool"], call["payloads"]
            totals[f"sealed calls {state}"] += 1
            if state in ["not_in_side_file", "side_file_missing"]:
                assert self.full, f"{tool} lost a payload while the disk had room"
            elif state == "expired":
                assert self.options.rotate, call
            else:
                expected = ("erased", "") if is_doomed(tool) else ("opened", canonical(tool))
                assert (state, call["arguments"]) == expected, str(call)[:2000]

    def judge(self, totals: collections.Counter[str]) -> None:
        if self.options.rotate:
            self.restore_segments(totals)
        if self.is_sealed:
            self.judge_payloads(totals)
        self.look_for_leaks()
        assert not self.leaks, self.leaks
        verdict = json.loads(self.adapter("verify", "--json", "--strict", str(self.ledger)))
        assert verdict["ok"] is True, verdict
        # A kill is no finding. Only on a full disk can a recorder lack an in-flight file to be recovered from.
        allowed = {"rows_unlogged", "no_end", "payloads_unstored"} if self.full else set()
        assert {finding["cause"] for finding in verdict["findings"]} <= allowed, verdict
        rows = []
        for line in self.text().splitlines():
            with contextlib.suppress(ValueError):
                rows.append(json.loads(line))
        calls = [row for row in rows if row["evt"] == "tool_call"]
        recorded = collections.Counter(row["tool"] for row in calls)
        assert max(recorded.values(), default=1) == 1, f"two rows for {recorded.most_common(1)}"
        ran = set(re.findall(r"<([^<>]+)>", (self.home / "ran").read_text()))
        assert all(row["tool"] in ran for row in calls if row["status"] == "ok"), "a false success"
        missed = ran - recorded.keys()
        for tool in missed:
            began, ended = self.lives[tool.split("-")[0]]
            had_no_room = any(start < ended and began < end for start, end in self.full)
            assert had_no_room and not self.options.fail_closed, f"{tool} ran and has no row"
        declared = sum(row["count"] for row in rows if row.get("kind") == "rows_unlogged")
        assert len(missed) <= declared, f"{len(missed)} calls have no row, and only {declared} rows are declared"
        totals["calls missed and declared, on a full disk"] += len(missed)
        totals["calls that killed their recorder"] += sum(tool.endswith("-kill") for tool in ran)
        totals["calls of 10 MB"] += sum("-large" in tool for tool in ran)
        totals.update(f"calls run, {self.seams[tool.split('-')[0]]}" for tool in ran)
        totals[f"rounds with shared memory {self.memory}"] += 1
        totals["sessions recovered"] += sum(row.get("reason") == "recorder_killed" for row in rows)
        totals["torn lines"] += verdict["torn_lines"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small-disk", help="a folder on a file system of some 200 MB, to fill for real")
    parser.add_argument("--seal", action="store_true", help="seal the payloads, and erase some meanwhile")
    parser.add_argument("--rotate", action="store_true", help="rotate and prune meanwhile")
    parser.add_argument("--fail-closed", action="store_true", help="then no call may be missed even on a full disk")
    options = parser.parse_args()
    shared_memory.enter_own_namespace()
    csv.field_size_limit(4 * len(PADDING))
    totals: collections.Counter[str] = collections.Counter()
    for number in range(options.rounds):
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory(dir=options.small_disk) as disk:
            game = Round(options, number, Path(home), Path(disk))
            try:
                with shared_memory.provided(game.memory, game.home / "shm"):
                    game.play()
                game.judge(totals)
            except AssertionError as error:
                sys.exit(f"round {number} of seed {options.seed}, with shared memory {game.memory}: {error}")
    assert totals["sessions recovered"] > 0, "no recorder was killed, so nothing was shown"
    assert totals["segments pruned"] > 0 or not options.rotate, "nothing was pruned, so nothing was shown"
    print(f"{options.rounds} rounds: {dict(sorted(totals.items()))}")


if __name__ == "__main__":
    main()
