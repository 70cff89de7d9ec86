"""A real agent deletes the folder of its own log in the middle of a conversation."""

import json
import re

import pytest
from record import exported
from scripts import TOOLS


@pytest.mark.parametrize("is_pinned", [False, True], ids=["no settings", "pinned"])
@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_status_says_what_was_lost_until_that_is_acknowledged(world, client, is_pinned):
    if is_pinned:
        world.adapter("keygen", "--origin", "example.com/agent", "--out", world.home / "agent.key")
        settings = "key = '~/agent.key'\nwitness = '~/pins.jsonl'\nauto-pin = 1\n"
        world.write(".config/arcaeon-adapter/settings.toml", settings)
    world.adapter("wrap", "--hooks")
    world.adapter("status", client)
    tools = TOOLS[client]
    # Codex refuses any `rm -f` unless a person approves it.
    delete = tools.shell(f"cp {world.ledger} before; rm -r ~/.local/state")
    echo = tools.mcp("everything", "echo", message="hello")
    world.run(client, {"main": [[tools.shell("echo one")], [echo], [delete], [tools.shell("echo two")], [echo]]})

    had = [json.loads(line) for line in (world.project / "before").read_text().splitlines()]
    status = world.adapter("status", client, exits=1)
    rows, first, last = re.search(r"has lost at least (\d+) rows, written from (\S+) to (\S+):", status).groups()
    assert (int(rows), first) == (len(had), had[0]["ts"]) and last >= had[-1]["ts"]
    assert ("pinning has stopped" in status) == is_pinned
    assert "has lost" in world.adapter("verify", exits=1)
    assert [call["tool"] for call in exported(world)] == ["Bash", "Bash", "echo"]

    world.adapter("status", client, "--acknowledge", exits=int(is_pinned))
    if is_pinned:
        world.adapter("keygen", "--origin", "example.com/agent-2", "--out", world.home / "second.key")
        world.write(".config/arcaeon-adapter/settings.toml", settings.replace("agent.", "second.") + "ns = 'second'\n")
        world.adapter("pin")
    world.adapter("status", client)
    assert "declares that it lost" in world.adapter("verify", "--complete")
