"""A sealed record of a real client is as true as a plain one, and leads from a file's name to its prompt."""

import json
import re

from record import assert_each_call_once
from scripts import TOOLS, everyday


def seal(world):
    """Returns the flags that open what is recorded."""
    key = str(world.folder / "payloads.key")
    world.adapter("wrap", "--hooks", "--seal", world.adapter("keygen", "--seal", "--out", key).strip())
    return ["--identity", key]


def assert_in_no_file(world, text):
    files = [path for path in world.ledger.parent.rglob("*") if path.is_file()]
    assert [path for path in files if text.encode() in path.read_bytes()] == []


def test_an_everyday_session(world, client):
    scripts = everyday(TOOLS[client], world.project)
    identity = seal(world)
    world.run(client, scripts)
    assert_each_call_once(world, scripts)
    world.adapter("verify", "--complete")
    for text in ["by-shell", "by-server", "Follow script"]:
        assert text in world.adapter("log", "--grep", text, *identity)
        assert_in_no_file(world, text)


def test_from_a_file_that_is_gone_to_its_call_subagent_and_prompt(world):
    tools = TOOLS["claude-code"]
    (world.project / "notes.txt").write_text("text\n")
    scripts = {
        "main": [[tools.shell("git status --short")], tools.delegate("Follow script helper."), [tools.shell("true")]],
        "helper": [[tools.shell("echo > build.log")], [tools.shell("rm -v build.log notes.txt")], [tools.shell("pwd")]],
    }
    identity = seal(world)
    world.run("claude-code", scripts)
    assert not (world.project / "notes.txt").exists()

    found = world.adapter("log", "--grep", "notes.txt", *identity)
    [reference] = re.findall(r"  (\w{8})  “rm -v build.log notes.txt”", found)
    shown = world.adapter("show", reference, *identity)
    print(found, shown, sep="\n")
    assert re.search(r"Subagent +general-purpose", shown)
    assert re.search(r"\nPrompt \(.*\n  Follow script main\.\n", shown)
    assert (
        "removed 'notes.txt'" in json.loads(world.adapter("show", reference, "--json", *identity))["result"]["stdout"]
    )
    assert_in_no_file(world, "notes.txt")
