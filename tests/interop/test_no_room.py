"""Hooks on a real file system that is full or read-only, and `status` as another user or host. Needs root."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import BIN, pick

LEDGER = ".local/state/arcaeon-adapter/seam.log.jsonl"
# Each is a command that breaks the home folder's file system, and one that mends it.
TROUBLES = {
    "no blocks": ("cat /dev/zero >~/ballast; true", "rm ~/ballast"),
    "no inodes": (
        "mkdir ~/ballast; cat /dev/zero >~/ballast/0; for n in $(seq 200); do true >~/ballast/$n; done; true",
        "rm -r ~/ballast",
    ),
    "read-only": ("mount -o remount,ro ~", "mount -o remount,rw ~"),
}


@pytest.fixture
def inside(home):
    """Runs commands in a mount namespace that has a small file system for a home, and shared memory of its own."""
    mounts = "mount -t tmpfs -o size=1m,nr_inodes=100 tmpfs ~ && mount -t tmpfs tmpfs /dev/shm && echo && exec cat"
    holder = home.start("unshare", "--mount", "sh", "-c", mounts, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline() == b"\n"
    return lambda *command, **options: home.run("nsenter", "--mount", "--target", str(holder.pid), *command, **options)


def event(name, number=0):
    call = {"tool_name": "Bash", "tool_use_id": f"call-{number}", "tool_input": {}, "tool_response": {}}
    return json.dumps({"session_id": "s", "hook_event_name": name, **call})


@pytest.mark.parametrize("is_whole_session", [False, True], ids=["20 calls", "a whole session"])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_each_hook_call_is_recorded_later_or_declared(home, inside, trouble, is_whole_session):
    def hook(*what):
        inside(BIN, "hook", "claude-code", stdin=event(*what), code=None)

    inside(BIN, "wrap", "claude-code", "--hooks")
    hook("SessionStart")
    if is_whole_session:
        hook("SessionEnd")
    breaks, mends = TROUBLES[trouble]
    inside("sh", "-c", breaks)
    for number in range(20):
        hook("PreToolUse", number)
        hook("PostToolUse", number)
    if is_whole_session:
        hook("SessionEnd")
    # The rest of the ledger's last block may have had room for the declaration.
    assert re.search("could not be recorded|unlogged", inside(BIN, "verify", "--complete", code=1))
    assert "a recorder cannot use" in inside(BIN, "status", "claude-code", code=1)

    inside("sh", "-c", mends)
    inside(BIN, "verify", "--complete", code=1)
    hook("SessionStart")
    hook("SessionEnd")
    lines = inside("cat", home.path / LEDGER).splitlines()
    rows = [json.loads(line) for line in lines if line.endswith('"}')]
    answered = pick(rows, "tool_call", "status").count("ok")
    declared = sum(row["count"] for row in rows if row.get("kind") == "rows_unlogged")
    assert answered + declared >= 20 >= declared > 0
    assert "unlogged" in inside(BIN, "verify", "--complete", code=1)
    inside(BIN, "status", "claude-code")
    assert inside("find", home.path, "/dev/shm", "-name", "*.missed") == ""


def test_status_names_a_lock_file_that_belongs_to_root(home):
    as_user = {"user": 54321, "group": 54321, "extra_groups": []}
    for folder in home.path.parents:
        # The folders of pytest are private to root.
        if "pytest" in folder.name:
            folder.chmod(0o711)
    program = shutil.copy(BIN, home.path)
    os.chown(home.path, 54321, 54321)
    home.run(program, "wrap", "claude-code", "--hooks", **as_user)
    home.run(program, "hook", "claude-code", stdin=event("SessionStart"), **as_user)
    home.run(program, "status", "claude-code", "--strict", **as_user)
    os.chown(home.path / f"{LEDGER}.lock", 0, 0)
    assert "seam.log.jsonl.lock: Permission denied" in home.run(program, "status", "claude-code", code=1, **as_user)


def test_a_new_container_with_the_same_settings_raises_no_alarm(home):
    def on_host(name, *command, **options):
        return home.run("unshare", "--uts", "sh", "-c", f'hostname {name} && exec "$@"', "sh", BIN, *command, **options)

    on_host("one", "hook", "claude-code", stdin=event("PostToolUse"))
    shutil.rmtree(home.path / ".local")
    on_host("one", "status", code=1)
    on_host("two", "status")
    on_host("two", "hook", "claude-code", stdin=event("PostToolUse"))
    on_host("two", "verify", "--complete")
