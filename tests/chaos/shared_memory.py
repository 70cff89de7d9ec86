"""A /dev/shm of the run's own, which each round can have roomy, full, missing or on a disk."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path("/dev/shm")
KINDS = ["roomy"] * 5 + ["full", "missing", "on a disk"]


def mount(*words: str | Path) -> None:
    subprocess.run(["mount", *words], check=True)


def enter_own_namespace() -> None:
    """Runs this program again in a mount namespace, and gives that a /dev with only what the run needs."""
    if os.environ.get("CHAOS_NAMESPACE") != str(os.getpid()):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", "--mount", *as_root, sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", command, os.environ | {"CHAOS_NAMESPACE": str(os.getpid())})
    devices = Path(tempfile.mkdtemp())
    mount("-t", "tmpfs", "tmpfs", devices)
    for name in "null", "urandom":
        (devices / name).touch()
        mount("--bind", f"/dev/{name}", devices / name)
    (devices / "fd").symlink_to("/proc/self/fd")
    mount("--no-mtab", "--move", devices, "/dev")
    devices.rmdir()


@contextlib.contextmanager
def provided(kind: str, on_disk: Path) -> Iterator[None]:
    if kind == "missing":
        yield
        return
    FOLDER.mkdir()
    if kind == "on a disk":
        on_disk.mkdir()
        mount("--bind", on_disk, FOLDER)
    else:
        # One spool fits the small one, so the recorders of a round take turns at having it.
        mount("-t", "tmpfs", "-o", f"size={'300k' if kind == 'full' else '64m'}", "tmpfs", FOLDER)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", FOLDER], check=True)
        FOLDER.rmdir()
