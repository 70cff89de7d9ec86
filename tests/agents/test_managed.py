"""Managed hooks record a client whose user has switched hooks off. Each run has an /etc of its own."""

import json

import pytest
from record import assert_each_call_once
from scripts import EVERYDAY_FILES, TOOLS, everyday


def switch_hooks_off(world):
    for path in ".claude/settings.json", ".copilot/settings.json":
        file = world.home / path
        world.write(path, (json.loads(file.read_text()) if file.exists() else {}) | {"disableAllHooks": True})
    config = world.home / ".codex/config.toml"
    config.write_text("features.hooks = false\n" + config.read_text())


@pytest.mark.parametrize("client", ["claude-code", "codex", "copilot"])
def test_a_user_cannot_switch_them_off_and_need_not_trust_them(world, client):
    world.adapter("wrap", "--hooks")
    switch_hooks_off(world)
    [before] = json.loads(world.adapter("status", client, "--json", exits=1))["harnesses"]
    assert before["state"] == "switched_off"

    root = world.folder / "root"
    world.adapter("wrap", "--hooks", "--scope", "managed", "--root", root)
    world.write(root / "etc/arcaeon-adapter/settings.toml", "authority.principal = 'the team'\nraw = true\n")
    world.write(".config/arcaeon-adapter/settings.toml", "raw = false\n")
    world.overlay_etc(root / "etc")
    scripts = everyday(TOOLS[client], world.project)
    world.run(client, scripts, trusts_hooks=False)

    assert world.new_files() == EVERYDAY_FILES
    assert_each_call_once(world, scripts)
    world.adapter("verify", "--complete")
    [after] = json.loads(world.adapter("status", client, "--json", "--strict"))["harnesses"]
    assert (after["state"], after["scope"], after["advice"]) == ("recorded", "managed", [])
    # The system's settings count, except where the user's say otherwise.
    calls = [row for row in map(json.loads, world.ledger.read_text().splitlines()) if row["evt"] == "tool_call"]
    assert {(row["authority"]["principal"], "args" in row) for row in calls} == {("the team", False)}
