"""Kills recorders at random moments, and compares their ledger with the servers' own lists of what they ran.

Each round has several recorders on one ledger, killed also while they recover one another, with the disk
filling and the lock held at times. Odd rounds use --fail-closed. With --seal, an `erase` is at
work as well, and is killed too. With --rotate the recorders rotate, and `rotate` and `prune` are run and killed beside
them. Linux only.
"""

import argparse
import collections
import contextlib
import csv
import fcntl
import hashlib
import json
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

WINDOW = 0.050
# Sealing doubles the work for each call, and so the backlog in a flood.
SEALED_WINDOW = 0.100
SERVER = [sys.executable, "-S", "-E", str(Path(__file__).with_name("server.py"))]
# The arguments of the calls that `erase` is after, and of the others.
ARGUMENTS = {True: {"word": "swordfish, doomed"}, False: {"word": "swordfish"}}
CANONICAL = [json.dumps(arguments, separators=(",", ":")) for arguments in ARGUMENTS.values()]
NEVER_ON_DISK = [b"swordfish", *(hashlib.sha256(text.encode()).hexdigest()[:16].encode() for text in CANONICAL)]


def is_doomed(tool: str) -> bool:
    return tool.split("-")[1].endswith("7")


class Round:
    def __init__(self, options: argparse.Namespace, number: int, home: Path, disk: Path) -> None:
        self.options, self.number, self.home, self.disk = options, number, home, disk
        self.ledger = disk / "seam.jsonl"
        self.fail_closed = number % 2 == 1
        self.is_sealed = options.seal
        self.window = SEALED_WINDOW if options.seal else WINDOW
        self.key = str(home / "payloads.key")
        self.recipient = self.adapter("keygen", "--seal", "--out", self.key).strip()
        self.leaks: list[str] = []
        self.alarms: list[str] = []
        self.live: set[subprocess.Popen[bytes]] = set()
        self.killed_at: dict[str, float] = {}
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
        for path in self.disk.rglob("*") if self.is_sealed else []:
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                content = path.read_bytes()
                self.leaks += [f"{path.name} holds {text!r}" for text in NEVER_ON_DISK if text in content]

    def recorder(self, *words: str) -> subprocess.Popen[bytes]:
        command = [self.options.binary, "--ledger", str(self.ledger), *words]
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"HOME": str(self.home)},
            bufsize=0,
        )

    def client(self, slot: int) -> None:
        """Runs recorders one after another, so that each recovers the one before."""
        rng = self.rng(f"client {slot}")
        for life in range(3):
            name = f"{slot}.{life}"
            flags = ["--fail-closed"] if self.fail_closed else []
            flags += ["--seal", self.recipient] if self.is_sealed else []
            flags += ["--rotate", "100k"] if self.options.rotate else []
            process = self.recorder(*flags, "--", *SERVER, str(self.home / "ran"))
            self.live.add(process)
            # The short lives end during start-up and recovery.
            end = time.monotonic() + rng.choice([rng.uniform(0, 0.006), rng.uniform(0.02, 0.16)])
            # A flood makes the recorder write one batch of rows while it reads the next.
            sent, (bursts, most) = 0, rng.choice([([1, 1, 1, 12], 400)] * 8 + [([1, 1000], 3000)])
            with contextlib.suppress(BrokenPipeError):
                while time.monotonic() < end:
                    numbers = range(sent, sent + (rng.choice(bursts) if sent < most else 0))
                    tools = [f"{name}-{number}" + rng.choice(["", "", "-hang"]) for number in numbers]
                    params = [{"name": tool, "arguments": ARGUMENTS[is_doomed(tool)]} for tool in tools]
                    calls = [{"id": each["name"], "method": "tools/call", "params": each} for each in params]
                    process.stdin.write("".join(json.dumps(call) + "\n" for call in calls).encode())
                    sent += len(calls)
                    time.sleep(rng.uniform(0, 0.003))
            self.live.discard(process)
            self.killed_at[name] = time.monotonic()
            process.kill()
            process.wait()
            process.stdin.close()
            self.look_for_leaks()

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
                process.wait(rng.uniform(0, 0.015))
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
        while not self.done.wait(rng.uniform(0, 0.5)):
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
            for process in limited:
                with contextlib.suppress(ProcessLookupError):
                    if process.returncode is None:
                        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limited = list(self.live)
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
        for thread in clients + troubles:
            thread.start()
        for thread in clients:
            thread.join()
        self.done.set()
        for thread in troubles:
            thread.join()
        # A server killed between fork and exec holds its recorder's lock a moment longer.
        while True:
            self.recorder("--", "/bin/true").communicate()
            if not any(path.read_bytes().count(b"\n") > 1 for path in self.disk.glob("*.inflight")):
                return

    def judge_payloads(self, totals: collections.Counter[str]) -> None:
        """After one more `erase`, each call's payloads are whole, or erased if it was after them."""
        totals["erasures among recorders"] += self.text().count(b'"evt": "erasure"')
        self.adapter(*self.erasing())
        self.look_for_leaks()
        assert not self.leaks, self.leaks
        exported = self.adapter("export", "--format", "csv", "--payloads", "--identity", self.key, str(self.ledger))
        for call in csv.DictReader(exported.splitlines()):
            tool, state = call["tool"], call["payloads"]
            totals[f"sealed calls {state}"] += 1
            if state in ["not_in_side_file", "side_file_missing"]:
                assert self.full, f"{tool} lost a payload while the disk had room"
            elif state == "expired":
                assert self.options.rotate, call
            else:
                expected = ("erased", "") if is_doomed(tool) else ("opened", CANONICAL[1])
                assert (state, call["arguments"]) == expected, call

    def judge(self, totals: collections.Counter[str]) -> float:
        """Returns the longest time that a call without a row had been with its server."""
        if self.options.rotate:
            self.restore_segments(totals)
        if self.is_sealed:
            self.judge_payloads(totals)
        verdict = json.loads(self.adapter("verify", "--json", "--strict", str(self.ledger)))
        assert verdict["ok"] is True, verdict
        allowed = set() if self.fail_closed else {"recorder_killed"}
        # On a disk that is full from the start, a recorder has no in-flight file to be recovered from.
        allowed |= {"no_end"} if self.full and self.options.small_disk else set()
        allowed |= {"payloads_unstored"} if self.full and self.is_sealed else set()
        assert {finding["cause"] for finding in verdict["findings"]} <= allowed, verdict
        rows = []
        for line in self.text().splitlines():
            with contextlib.suppress(ValueError):
                rows.append(json.loads(line))
        calls = [row for row in rows if row["evt"] == "tool_call"]
        recorded = collections.Counter(row["tool"] for row in calls)
        assert max(recorded.values(), default=1) == 1, f"two rows for {recorded.most_common(1)}"
        ran = {name: float(at) for name, at in map(str.split, (self.home / "ran").read_text().splitlines())}
        assert all(row["tool"] in ran for row in calls if row["status"] == "ok"), "a false success"
        window = 0.0
        for tool in ran.keys() - recorded.keys():
            assert not self.fail_closed, f"{tool} ran and has no row"
            killed = self.killed_at[tool.split("-")[0]]
            if any(start < killed and ran[tool] - self.window < end for start, end in self.full):
                totals["missed on a full disk"] += 1
            else:
                totals["missed in the window"] += 1
                window = max(window, killed - ran[tool])
        assert window < self.window, f"a call without a row had been with its server for {window * 1000:.1f} ms"
        totals["calls run, fail-closed" if self.fail_closed else "calls run, default"] += len(ran)
        totals["sessions recovered"] += sum(row.get("reason") == "recorder_killed" for row in rows)
        totals["torn lines"] += verdict["torn_lines"]
        return window


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small-disk", help="a folder on a file system of some 20 MB, to fill for real")
    parser.add_argument("--seal", action="store_true", help="seal the payloads, and erase some meanwhile")
    parser.add_argument("--rotate", action="store_true", help="rotate and prune meanwhile")
    options = parser.parse_args()
    totals: collections.Counter[str] = collections.Counter()
    window = 0.0
    for number in range(options.rounds):
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory(dir=options.small_disk) as disk:
            game = Round(options, number, Path(home), Path(disk))
            game.play()
            try:
                window = max(window, game.judge(totals))
            except AssertionError as error:
                sys.exit(f"round {number} of seed {options.seed}: {error}")
    assert totals["sessions recovered"] > 0, "no recorder was killed, so nothing was shown"
    assert totals["segments pruned"] > 0 or not options.rotate, "nothing was pruned, so nothing was shown"
    print(f"{options.rounds} rounds: {dict(sorted(totals.items()))}")
    print(f"longest time with the server of a call without a row: {window * 1000:.1f} ms")


if __name__ == "__main__":
    main()
