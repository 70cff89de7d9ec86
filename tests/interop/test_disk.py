"""What reaches the disk and when, as `strace` sees it, and a disk that fails."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUILT_IN, call, until


def test_a_failed_sync_in_the_background_is_reported_once_and_the_in_flight_file_kept(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "bufsize": 1}
    recorder = home.start(*home.recorder(), *BUILT_IN, **pipes)
    threads = Path(f"/proc/{recorder.pid}/task")
    (sync,) = until(lambda: [task.name for task in threads.iterdir() if (task / "comm").read_text() == "sync\n"])
    strace = home.start("strace", "-o", "trace", "-e", "inject=fdatasync:error=EIO", "-p", sync, **pipes)
    assert "attached" in strace.stderr.readline()
    recorder.stdin.write(call(1, "echo"))
    assert "Input/output error" in recorder.stderr.readline()
    answers, warnings = recorder.communicate(call(2, "echo"))
    assert (recorder.returncode, answers.count("result"), warnings) == (0, 2, "")
    assert len(list(home.path.glob("*.inflight"))) == 1

    home.run(*home.recorder(), *BUILT_IN)
    assert not list(home.path.glob("*.inflight"))
    assert len(home.complete_rows()) == 6


def test_fail_closed_syncs_each_call_before_it_is_forwarded_and_the_ledger_before_each_mark(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    trace = ["strace", "-f", "-y", "-s", "2000", "-o", "trace", "-e", "trace=write,fdatasync"]
    recorder = home.start(*trace, *home.recorder("--fail-closed"), *BUILT_IN, **pipes)
    for number in range(100):
        recorder.stdin.write(call(number, "echo"))
        assert "result" in recorder.stdout.readline()
    recorder.communicate()

    opened = on_disk = forwarded = 0
    is_ledger_synced = True
    lines = (home.path / "trace").read_text().splitlines()
    for name, path, rest in (found.groups() for line in lines if (found := re.search(r"(\w+)\(\d+<(.*?)>(.*)", line))):
        if path.endswith(".jsonl"):
            is_ledger_synced = name == "fdatasync"
        elif ".inflight" in path and name == "fdatasync":
            on_disk = opened
        elif ".inflight" in path:
            opened = max([opened, *map(int, re.findall(r'open\\":{\\"call\\":(\d+)', rest))])
            assert is_ledger_synced or "mark" not in rest
        elif "tools/call" in rest:
            forwarded += 1
            assert on_disk >= forwarded
    assert forwarded == 100


@pytest.mark.parametrize("nth", range(4, 12))
def test_fail_closed_forwards_no_request_whose_sync_has_failed(home, nth):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    recorder = home.start(*home.recorder("--fail-closed"), *BUILT_IN, **pipes)

    def is_answered(number):
        recorder.stdin.write(call(number, "echo").encode())
        return bool(recorder.stdout.readline())

    assert is_answered(0)
    (inflight,) = home.path.glob("*.inflight")
    # The count is kept for each thread, and one thread syncs the requests.
    injection = ["-f", "-P", inflight, "-e", f"inject=fdatasync:error=EIO:when={nth}"]
    strace = home.start("strace", "-o", "trace", *injection, "-p", str(recorder.pid), stderr=subprocess.PIPE, text=True)
    assert "attached" in strace.stderr.readline()
    assert [is_answered(number) for number in range(1, nth + 1)] == [True] * (nth - 1) + [False]
    assert recorder.wait() == 125
