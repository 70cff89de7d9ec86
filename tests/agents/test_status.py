"""`status` says that a harness is recorded exactly where the real one runs our hooks."""

import json
import subprocess

import pytest
from scripts import TOOLS, plain

OFF = {"disableAllHooks": True}
ON = {"disableAllHooks": False}


def change(world, path, content):
    """Adds members to a JSON file, or puts text at a file's start. The path starts at the world's folder."""
    file = world.folder / path
    if isinstance(content, str):
        world.write(file, content + (file.read_text() if file.exists() else ""))
    else:
        world.write(file, (json.loads(file.read_text()) if file.exists() else {}) | content)


def distrust(world):
    world.write(".claude.json", {"hasCompletedOnboarding": True})
    world.write(".gemini/trustedFolders.json", {})
    world.write(".copilot/config.json", {})
    config = world.home / ".codex/config.toml"
    config.write_text(config.read_text().split("[projects")[0])


def add_worktree(world):
    """Adds the linked worktree `tree`, and a folder `sub` in it and in the main checkout."""
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in ["commit", "--allow-empty", "-m", "first"], ["worktree", "add", "../tree"]:
        subprocess.run([*git, *words], cwd=world.project, env=world.environment, check=True, capture_output=True)
    for checkout in "project", "tree":
        (world.folder / checkout / "sub").mkdir()
    world.write(".gemini/trustedFolders.json", {str(world.folder): "TRUST_FOLDER"})


def assert_state(world, client, state):
    """Checks the state that `status` gives, and that the client's call is recorded in just that state."""
    runs_hooks = state == "recorded"
    [found] = json.loads(world.adapter("status", client, "--json", exits=0 if runs_hooks else 1))["harnesses"]
    # These runs of Codex bypass its trust in each handler, which test_harmless.py covers.
    assert found["state"] == ("untrusted" if runs_hooks and client == "codex" else state)
    world.run(client, {"main": [[TOOLS[client].shell("echo > ran")]]})
    assert (world.project / "ran").exists(), world.client_output()
    assert (world.ledger.exists() and '"tool_call"' in world.ledger.read_text()) == runs_hooks


@pytest.mark.parametrize(
    "client, wrapped_in, started_in, state",
    [
        *((client, "tree/sub", "tree/sub", "recorded") for client in TOOLS),
        ("claude-code", "project", "tree", "recorded"),
        ("claude-code", "tree", "project/sub", "recorded"),
        ("codex", "project", "tree", "not_read"),
        ("codex", "tree", "project/sub", "recorded"),
        ("gemini", "project", "project/sub", "not_read"),
    ],
)
def test_project_hooks_in_worktrees_and_subfolders(world, client, wrapped_in, started_in, state):
    world.remove_servers()
    add_worktree(world)
    world.project = world.folder / wrapped_in
    world.adapter("wrap", client, "--hooks", "--scope", "project")
    world.project = world.folder / started_in
    assert_state(world, client, state)


@pytest.mark.parametrize(
    "client, scope, state",
    [
        ("claude-code", "project", "recorded"),
        ("codex", "user", "recorded"),
        ("codex", "project", "folder_untrusted"),
        ("copilot", "user", "recorded"),
        ("copilot", "project", "folder_untrusted"),
    ],
)
def test_a_folder_that_is_not_trusted(world, client, scope, state):
    world.remove_servers()
    distrust(world)
    world.adapter("wrap", client, "--hooks", "--scope", scope)
    assert_state(world, client, state)


@pytest.mark.parametrize("level", [None, "DO_NOT_TRUST"], ids=["while it asks", "after a no"])
def test_gemini_runs_tools_without_the_users_hooks_in_a_folder_that_is_not_trusted(world, level):
    world.remove_servers()
    world.write(".gemini/trustedFolders.json", {str(world.project): level} if level else {})
    world.write(world.project / "file", "the text of the file")
    world.adapter("wrap", "gemini", "--hooks")
    [found] = json.loads(world.adapter("status", "gemini", "--json", exits=1))["harnesses"]
    assert found["state"] == "folder_untrusted"

    reads = plain("read_file", file_path=str(world.project / "file"))
    world.run("gemini", {"main": [[reads]]}, on_terminal=True, user=[("see", r"\bdone\b"), ("hold", "C-c")])
    assert "the text of the file" in (world.folder / "requests.jsonl").read_text()
    assert not world.ledger.exists()


CLAUDE = "home/.claude/settings.json"
CLAUDE_MANAGED = "etc/claude-code/managed-settings.json"
CODEX = "home/.codex/config.toml"
SETTINGS = [
    ("claude-code", {CLAUDE: OFF, "project/.claude/settings.json": ON}, "switched_off"),
    ("claude-code", {CLAUDE: OFF, "project/.claude/settings.local.json": ON}, "recorded"),
    ("claude-code", {CLAUDE: {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}}, "switched_off"),
    ("claude-code", {CLAUDE_MANAGED: {"allowManagedHooksOnly": True}}, "switched_off"),
    ("claude-code", {CLAUDE_MANAGED: {"strictPluginOnlyCustomization": ["hooks"]}}, "switched_off"),
    ("claude-code", {"etc/claude-code/managed-settings.d/other.json": OFF}, "switched_off"),
    ("codex", {CODEX: "features.codex_hooks = false\n"}, "switched_off"),
    ("codex", {"project/.codex/config.toml": "features.hooks = false\n"}, "switched_off"),
    ("codex", {"etc/codex/config.toml": "features.hooks = false\n"}, "switched_off"),
    ("codex", {"etc/codex/requirements.toml": "allow_managed_hooks_only = true\n"}, "switched_off"),
    ("codex", {"home/.codex/hooks.json": "// mine\n"}, "not_read"),
    ("gemini", {"etc/gemini-cli/settings.json": {"hooksConfig": {"enabled": False}}}, "switched_off"),
    ("copilot", {"project/.github/copilot/settings.json": OFF}, "switched_off"),
    ("copilot", {"home/.copilot/hooks/arcaeon-adapter-copilot.json": "// mine\n"}, "not_read"),
]


@pytest.mark.parametrize("client, files, state", SETTINGS)
def test_settings_that_switch_hooks_off(world, client, files, state):
    world.remove_servers()
    world.adapter("wrap", client, "--hooks")
    (world.folder / "etc").mkdir()
    for path, content in files.items():
        change(world, path, content)
    world.overlay_etc(world.folder / "etc")
    assert_state(world, client, state)


@pytest.mark.parametrize("client, name", [("claude-code", "CLAUDE_CODE_SIMPLE"), ("opencode", "OPENCODE_PURE")])
def test_variables_that_switch_hooks_off(world, client, name):
    world.remove_servers()
    world.adapter("wrap", client, "--hooks")
    world.environment[name] = "1"
    assert_state(world, client, "switched_off")


def test_gemini_skips_a_handler_that_its_settings_list(world):
    world.remove_servers()
    world.adapter("wrap", "gemini", "--hooks")
    [group] = json.loads((world.home / ".gemini/settings.json").read_text())["hooks"]["BeforeTool"]
    change(world, "project/.gemini/settings.json", {"hooksConfig": {"disabled": [group["hooks"][0]["command"]]}})
    assert_state(world, "gemini", "switched_off")
