"""`--changes` under every real client. The oracle is a comparison of the tree's contents around each command."""

import hashlib
import json
import subprocess

from record import assert_each_call_once
from scripts import TOOLS
from world import BIN

MIGRATE = """\
from pathlib import Path

Path("models").mkdir()
Path("models/cart.py").write_text(Path("legacy.py").read_text())
Path("legacy.py").unlink()
"""
FILES = {
    ".gitignore": ".env\nbuild/\n",
    "Makefile": "all:\n\tmkdir -p build && cp cart.py build/ && cp cart.py cart.out\n",
    "cart.py": "PRICE = 1\n",
    "notes.txt": "old\n",
    "legacy.py": "class Cart: ...\n",
    "tools/migrate.py": MIGRATE,
}
# Each command runs between two of these, which write the hash of each file to the temporary folder.
PHOTO = "find . -path ./.git -prune -o -type f -print0 | xargs -0 sha256sum > {}"


def git(world, *arguments):
    ran = subprocess.run(["git", *arguments], cwd=world.project, env=world.environment, check=True, capture_output=True)
    return ran.stdout.decode().strip()


def prepare(world):
    world.remove_servers()
    (world.project / "node_modules").unlink()
    for name, text in FILES.items():
        world.write(world.project / name, text)
    world.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    git(world, "add", "-A")
    git(world, "commit", "-qm", "First")
    world.write(world.project / ".env", "DEBUG=1\n")
    world.adapter("setup", "--yes")


def contents(project):
    paths = (path for path in project.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(project)): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def difference(before, after):
    """By path: the change, and the hash after it. The ignored folder is one entry."""
    found = {}
    for path in before.keys() | after.keys():
        if before.get(path) != after.get(path):
            change = "created" if path not in before else "modified" if path in after else "deleted"
            found |= {"build/": (change, None)} if path.startswith("build/") else {path: (change, after.get(path))}
    return found


def as_found(changes):
    return {one["path"]: (one["change"], one.get("sha256") if one["change"] != "deleted" else None) for one in changes}


class Steps:
    """Commands that note the tree's contents before and after their work."""

    def __init__(self, world, tools):
        self.world, self.tools = world, tools

    def shell(self, name, command):
        before, after = (PHOTO.format(self.world.folder / f"tmp/{name}.{end}") for end in ("before", "after"))
        self.world.write(self.world.folder / f"tmp/{name}.sh", f"set -e\n{before}\n{command}\n{after}\n")
        return self.tools.shell(f"sh {self.world.folder}/tmp/{name}.sh")

    def truth(self, name):
        def read(end):
            lines = (self.world.folder / f"tmp/{name}.{end}").read_text().splitlines()
            return {line[68:]: line[:64] for line in lines}

        return difference(read("before"), read("after"))


def recorded(world):
    """Each call's or turn's arguments as text, with its list."""
    actions = map(json.loads, world.adapter("export", "--format", "jsonl", "--payloads").splitlines())
    return [
        (action["arguments"] or "", json.loads(action["changes"] or "{}")) for action in actions if action["compared"]
    ]


def list_of(calls, text):
    [found] = [listed for arguments, listed in calls if text in arguments]
    return found.get("changes", [])


def test_each_change_is_put_down_to_its_call(world, client):
    prepare(world)
    tools, project = TOOLS[client], world.project
    steps = Steps(world, tools)
    commands = {
        "sed": "sed -i s/old/new/ notes.txt",
        "script": "python3 -B tools/migrate.py",
        "commit": "git add -A; git commit -qm Migrate",
        "make": "make -s",
        "clean": "git clean -fdxq",
    }
    main = [
        [tools.read(f"{project}/cart.py")],
        [tools.edit(f"{project}/cart.py", "PRICE = 1", "PRICE = 2")],
        [tools.write(f"{project}/written.txt")],
        *([steps.shell(name, command)] for name, command in commands.items()),
        [tools.shell("echo > left.txt"), tools.shell("echo > right.txt")],
        *([call] for call in tools.delegate("Follow script helper.")),
    ]
    scripts = {"main": main, "helper": [[steps.shell("helper", "echo > by-subagent.txt")]]}
    before = contents(project)
    world.run(client, scripts)
    assert_each_call_once(world, scripts)

    calls = recorded(world)
    for name in [*commands, "helper"]:
        assert as_found(list_of(calls, f"/{name}.sh")) == steps.truth(name), name
    assert steps.truth("clean").keys() == {".env", "build/", "cart.out"}
    assert list(as_found(list_of(calls, "PRICE = 2"))) == ["cart.py"]
    assert list(as_found(list_of(calls, "written.txt"))) == ["written.txt"]
    for own, other in [("left.txt", "right.txt"), ("right.txt", "left.txt")]:
        shared = {one["path"]: one.get("shared", False) for one in list_of(calls, own)}
        assert own in shared and shared.keys() <= {own, other} and shared.get(other, True)
    # No other call, and no turn, has any change.
    assert sum(bool(listed) for _, listed in calls) == len(commands) + 5

    summary = json.loads(world.adapter("show", "last", "--json"))
    assert as_found(summary["changes"]) == difference(before, contents(project))
    assert [commit["id"] for commit in summary["commits"]] == [git(world, "rev-parse", "HEAD")]

    answer = world.on_terminal("why", "legacy.py")
    print(answer)
    assert "It is still gone" in answer and "Follow script main." in answer
    [culprit] = json.loads(world.adapter("why", "legacy.py", "--json"))["changes"]
    assert culprit["gist"].endswith("/script.sh")
    made = json.loads(world.adapter("why", "HEAD", "--json"))
    assert made["commits"][0]["gist"].endswith("/commit.sh")
    assert as_found(made["changes"]).keys() == set(git(world, "diff", "--no-renames", "--name-only", "HEAD~").split())
    assert "No recorded call changed Makefile" in world.adapter("why", "Makefile")


def test_two_conversations_in_one_work_tree_claim_nothing_falsely(world, client):
    """While a command of the client waits, a second conversation of the test's own makes a change."""
    prepare(world)
    tools = TOOLS[client]

    def other(event):
        members = {"tool_name": "Bash", "tool_use_id": "a", "tool_input": {"command": "theirs"}, "prompt": "Other"}
        text = json.dumps({"hook_event_name": event, "session_id": "other", "cwd": str(world.project), **members})
        return f"echo '{text}' | env -i HOME={world.home} {BIN} hook claude-code"

    meanwhile = [other("PreToolUse"), "echo > both.txt", other("PostToolUse"), "echo > after.txt"]
    world.write(
        world.folder / "tmp/long.sh", "\n".join(["set -e", "echo > before.txt", other("UserPromptSubmit"), *meanwhile])
    )
    world.run(client, {"main": [[tools.shell(f"sh {world.folder}/tmp/long.sh")], [tools.shell("echo > alone.txt")]]})
    subprocess.run(["sh", "-ec", f"{other('Stop')}; {other('SessionEnd')}"], check=True)

    def claims(path):
        changes = json.loads(world.adapter("why", path, "--json"))["changes"]
        return sorted(("Other" in one["prompt"], one.get("shared", False)) for one in changes)

    assert claims("both.txt") == [(False, True), (True, True)]
    assert [claims(path) for path in ("before.txt", "after.txt", "alone.txt")] == [[(False, False)]] * 3
