"""A disk that fails, played by `strace`."""

import subprocess
from pathlib import Path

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
