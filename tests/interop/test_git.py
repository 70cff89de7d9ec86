"""What `wrap` leaves for the real git to stage, and for a sync tool to copy."""

import os
import shutil

import pytest
from conftest import BIN, REPO
from test_connect import Protected

SECRET = "quoll-4417"
SERVERS = f'{{"mcpServers": {{"a": {{"command": "cat", "env": {{"TOKEN": "{SECRET}"}}}}}}}}'
SETTINGS = f'{{"env": {{"TOKEN": "{SECRET}"}}}}'
BACKUPS = ".local/state/arcaeon-adapter-backups"
HARNESSES = ["claude-code", "codex", "gemini", "copilot", "vscode", "cursor", "opencode"]


def ignore(home, root, files):
    """Makes `root` a work tree that has these files and ignores each by its exact name."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    home.run("git", "init", root)
    (root / ".gitignore").write_text("".join(f"/{name}\n" for name in files))


def staged(home, root):
    """The names of all that `git add -A` stages, none of which may hold the secret."""
    home.run("git", "-C", root, "add", "-A")
    assert home.run("git", "-C", root, "grep", "--cached", "-l", SECRET, code=1) == ""
    return set(home.run("git", "-C", root, "ls-files").split()) - {".gitignore"}


def holders(folder):
    return {path for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()}


@pytest.mark.parametrize("tree", ["project", "."], ids=["a project", "the home folder"])
def test_nothing_that_was_ignored_is_staged_after_wrap_and_each_byte_comes_back(home, tree):
    root = home.path / tree
    settings = ".claude/settings.json" if tree == "." else ".claude/settings.local.json"
    files = {".mcp.json": SERVERS, ".cursor/mcp.json": SERVERS, ".gemini/settings.json": SERVERS, settings: SETTINGS}
    ignore(home, root, files)
    scope = "user" if tree == "." else "project"
    home.run("env", "-C", root, BIN, "wrap", "--hooks", "--scope", scope, *HARNESSES)
    home.run("env", "-C", root, BIN, "wrap")
    assert all(BIN in (root / name).read_text() for name in files)
    # Only the five files of hooks that `wrap` made are new to git.
    made = staged(home, root)
    assert len(made) == 5 and all(BIN in (root / name).read_text() for name in made), made
    home.run("env", "-C", root, BIN, "unwrap")
    assert {name: (root / name).read_text() for name in files} == files
    assert staged(home, root) == set()


def test_claude_codes_personal_settings_are_not_staged_when_wrap_made_them(home):
    root = home.path / "project"
    ignore(home, root, {".mcp.json": SERVERS})
    home.run("env", "-C", root, BIN, "wrap", "claude-code", "--hooks", "--scope", "project")
    assert (root / ".claude/settings.local.json").exists() and staged(home, root) == set()


def test_no_login_is_staged_in_a_home_folder_that_is_a_work_tree(home):
    ignore(home, home.path, {})
    Protected(home)
    assert list(home.path.glob(".local/share/arcaeon-adapter-logins/*.json"))
    assert not [name for name in staged(home, home.path) if "logins" in name]


def test_a_backup_of_1_1_0_is_not_staged_after_the_next_wrap(home):
    root, sample = home.path / "project", REPO / "tests/data/stored/1.1.0/project"
    ignore(home, root, {".mcp.json": ""})
    for path in sample.iterdir():
        shutil.copy(path, root / f".{path.name}")
    assert len(holders(root)) == 2
    home.run("env", "-C", root, BIN, "wrap")
    assert staged(home, root) == set()
    home.run("env", "-C", root, BIN, "unwrap")
    assert (root / ".mcp.json").read_bytes() == (sample / "mcp.json.arcaeon-backup").read_bytes()


@pytest.mark.parametrize("is_apart", [False, True], ids=["one file system", "backups on another"])
def test_a_kill_at_any_step_leaves_no_copy_for_git(home, is_apart):
    root = home.path / "project"
    (home.path / BACKUPS).parent.mkdir(parents=True)
    mount = ["unshare", "--mount", "sh", "-c", 'mount --bind .local .local && exec "$@"', "sh"] if is_apart else []
    left = set()
    for system_call in ["fsync", "renameat2", "unlink"]:
        for number in range(1, 30):
            ignore(home, root, {".mcp.json": SERVERS})
            kill = ["strace", "-o", "/dev/null", "-e", f"inject={system_call}:signal=KILL:when={number}"]
            output = home.run(*mount, *kill, BIN, "wrap", "--config", root / ".mcp.json", code=None)
            assert staged(home, root) == set()
            left |= holders(root) - {root / ".mcp.json"}
            if "1 change" in output:
                break
        assert 1 < number < 29, system_call
    # A sync tool knows no `.gitignore`. It finds a copy only where none could be staged elsewhere.
    assert bool(left) == is_apart
    abandoned = list(home.path.rglob(".arcaeon-adapter-staging*"))
    for folder in abandoned:
        os.utime(folder, (0, 0))
    home.run(BIN, "wrap", "--config", root / ".mcp.json")
    assert abandoned and not any(folder.exists() for folder in abandoned)


def test_under_sudo_with_the_users_home_the_backup_of_roots_file_goes_to_roots_home(home):
    user, roots_home, config = home.path / "user", home.path / "root", home.path / "etc/mcp.json"
    for folder in [user, roots_home, config.parent]:
        folder.mkdir()
    config.write_text(SERVERS)
    os.chown(user, 54321, 54321)
    program = shutil.copy(BIN, home.path)
    sudo = ["unshare", "--mount", "sh", "-c", f'mount --bind root /root && HOME={user} exec "$@"', "sh", program]
    home.run(*sudo, "wrap", "--config", config)
    assert holders(user) == set() and len(holders(roots_home / BACKUPS)) == 1
    home.run(*sudo, "unwrap", "--config", config)
    assert config.read_text() == SERVERS and holders(roots_home) == set()
