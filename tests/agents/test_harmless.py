"""Our hooks never keep a tool from running, unless `--fail-closed` asks for that."""

import json
import shutil

import pytest
from record import assert_each_call_once
from scripts import EVERYDAY_FILES, TOOLS, everyday
from world import BIN

HARNESSES = ["claude-code", "codex", "gemini", "copilot", "cursor", "vscode", "opencode"]
# Copilot CLI has other names for its tools when it runs handlers that were written for another harness.
COPILOT_NAMES = {"Bash": "bash", "Write": "create", "Read": "view", "Agent": "task"}


def install_all_hooks(world, *flags, program=BIN):
    for scope in "user", "project":
        world.adapter("wrap", *HARNESSES, "--hooks", "--scope", scope, *flags, program=program)


def test_without_our_hooks(world, client):
    """The control: the same files appear."""
    world.adapter("wrap")
    world.run(client, everyday(TOOLS[client], world.project))
    assert world.new_files() == EVERYDAY_FILES
    assert (world.project / "twice").read_text() == "same\n" * 2


def test_with_the_hooks_of_all_harnesses_in_both_scopes(world, client):
    scripts = everyday(TOOLS[client], world.project)
    install_all_hooks(world)
    world.run(client, scripts)
    assert world.new_files() == EVERYDAY_FILES
    assert (world.project / "twice").read_text() == "same\n" * 2
    assert_each_call_once(world, scripts, spelled=lambda name: COPILOT_NAMES.get(name, name))
    [conversation] = json.loads(world.adapter("report", "--json"))["conversations"]
    assert (conversation["harness"], conversation["prompts"]) == (client, 1)
    world.adapter("verify", "--complete")


def one_call(client):
    return {"main": [[TOOLS[client].shell("echo > ran")]]}


def test_tools_run_when_our_program_is_gone(world, client):
    world.remove_servers()
    program = shutil.copy(BIN, world.folder)
    install_all_hooks(world, program=program)
    (world.folder / "arcaeon-adapter").unlink()
    world.run(client, one_call(client))
    assert world.new_files() == {"ran"}


@pytest.mark.parametrize("flags, files", [([], {"ran"}), (["--fail-closed"], set())], ids=["by default", "fail-closed"])
def test_a_call_that_cannot_be_recorded_is_blocked_only_on_request(world, client, flags, files):
    world.remove_servers()
    # The limit lets the prompt's event through, and not the call's.
    install_all_hooks(world, "--max-frame", "2000", *flags)
    world.run(client, {"main": [[TOOLS[client].shell(f"echo {'x' * 2000} > ran")]]})
    assert world.new_files() == files
    assert "oversize" in world.adapter("verify", "--complete", exits=1)


def test_fail_closed_in_the_settings_blocks_a_call_through_a_guarded_hook(world, client):
    world.remove_servers()
    install_all_hooks(world)
    world.write(".config/arcaeon-adapter/settings.toml", "fail-closed = true\nmax-frame = 2000\n")
    world.run(client, {"main": [[TOOLS[client].shell(f"echo {'x' * 2000} > ran")]]})
    assert world.new_files() == set()
    assert "oversize" in world.adapter("verify", "--complete", exits=1)


def test_status_knows_that_codex_skips_hooks_that_it_does_not_trust(world):
    world.remove_servers()
    world.adapter("wrap", "codex", "--hooks")
    world.run("codex", one_call("codex"), trusts_hooks=False)
    assert world.new_files() == {"ran"}
    assert not world.ledger.exists()
    [codex] = json.loads(world.adapter("status", "codex", "--strict", "--json", exits=1))["harnesses"]
    assert (codex["state"], codex["recorded"]) == ("untrusted", False)
