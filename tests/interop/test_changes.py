"""`--changes` in repositories that the real git makes and changes."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import BIN

GITCONFIG = """\
[user]
name = Tester
email = tester@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[gc]
auto = 0
"""


class Agent:
    """Reports commands as Claude Code does, and runs each between its two events."""

    def __init__(self, home, folder="shop"):
        self.home, self.folder, self.ids = home, home.path / folder, itertools.count()

    def fire(self, name, **members):
        event = {"hook_event_name": name, "session_id": self.folder.name, "cwd": str(self.folder), **members}
        self.home.run(
            BIN, "hook", "claude-code", "--raw", "--changes", "--ledger", self.home.ledger, stdin=json.dumps(event)
        )

    def shell(self, command):
        ran = subprocess.run(
            ["sh", "-ec", command], cwd=self.folder, env=self.home.env, check=True, capture_output=True
        )
        return ran.stdout.decode().strip()

    def runs(self, command):
        """Returns the call's row."""
        call = {"tool_name": "Bash", "tool_use_id": f"call-{next(self.ids)}", "tool_input": {"command": command}}
        self.fire("PreToolUse", **call)
        self.shell(command)
        self.fire("PostToolUse", **call)
        return self.home.rows()[-1]

    def why(self, subject, code=0):
        return json.loads(self.home.run(BIN, "why", subject, self.home.ledger, "--json", code=code))


@pytest.fixture
def agent(home):
    (home.path / ".gitconfig").write_text(GITCONFIG)
    home.run("git", "init", "-q", "shop")
    agent = Agent(home)
    agent.shell("echo 1 > file; git add .; git commit -qm First")
    return agent


def files(row):
    return {change["path"]: change["change"] for change in row.get("changes", {}).get("changes", [])}


def commits(row):
    return [commit["id"] for commit in row.get("changes", {}).get("commits", [])]


def test_each_way_to_make_a_commit_is_listed_and_no_other_move_of_head(agent):
    agent.shell(
        "git switch -qc side; for n in a b c; do echo $n > $n; git add .; git commit -qm $n; done; git switch -q main"
    )
    all_commits = "git cat-file --batch-all-objects --batch-check | awk '$2 == \"commit\" { print $1 }'"
    commands = {
        "echo 2 > file; git commit -qam Quiet": 1,
        "git commit -q --amend -m Amended": 1,
        "git cherry-pick side~2": 1,
        "git revert --no-edit HEAD": 1,
        "git merge -q --no-edit side": 1,
        "git reset -q --hard HEAD~3": 0,
        "git switch -qc copy side; git rebase -q main": 3,
        "git switch -q main; git merge -q --ff-only copy": 0,
        "git switch -q --detach; git commit -q --allow-empty -m Detached; git switch -q main": 1,
        "git gc -q --no-prune": 0,
    }
    for number, (command, count) in enumerate(commands.items()):
        # With dates of their own, no two commits have one id.
        agent.home.env["GIT_COMMITTER_DATE"] = f"2099-01-01T00:00:{number:02}Z"
        before = set(agent.shell(all_commits).split())
        row = agent.runs(command)
        made = set(agent.shell(all_commits).split()) - before
        assert (set(commits(row)), len(made), row.get("folders_unread")) == (made, count, None), command
        assert all(agent.why(commit[:7])["commits"][0]["gist"] == command for commit in made)


def test_a_commit_without_a_reflog_is_not_taken_for_none(agent):
    agent.shell("git config core.logAllRefUpdates false; rm -r .git/logs")
    assert agent.runs("git commit -q --allow-empty -m Unlogged")["changes"]["unread"] == [".git/"]
    assert agent.why(agent.shell("git rev-parse HEAD"), code=3)["answer"] == "could_not_look"


def test_submodules_nested_repositories_and_linked_work_trees(home, agent):
    agent.shell(
        "git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm Lib; git worktree add -q ../side"
    )
    agent.fire("UserPromptSubmit", prompt="Work")
    row = agent.runs("cd lib; echo 2 > file; git commit -qam Inner")
    assert (files(row), commits(row)) == ({"lib/file": "modified"}, [agent.shell("git -C lib rev-parse HEAD")])
    row = agent.runs(
        "git init -q nested; cd nested; echo out/ > .gitignore; mkdir out; touch out/x; git add .; git commit -qm New"
    )
    assert files(row) == {"nested/.gitignore": "created", "nested/out/": "created"}
    assert commits(row) == [agent.shell("git -C nested rev-parse HEAD")]
    assert files(agent.runs("git worktree add -q inside")) == {"inside/": "created"}

    side = Agent(home, "side")
    row = side.runs("git rm -q file; git commit -qm Gone")
    assert (files(row), commits(row)) == ({"file": "deleted"}, [side.shell("git rev-parse HEAD")])
    assert "changes" not in agent.runs("true")
    assert agent.why("shop/file")["answer"] == "no_recorded_call"


def test_a_folder_is_one_entry_exactly_where_git_ignores_it(home, agent):
    (home.path / ".config/git").mkdir(parents=True)
    (home.path / ".config/git/ignore").write_text("users/\n")
    rules = ["/top", "any*/", "!anyway", "deep/**/gen", "trailing\\ ", "\\#hash", "[ab]class", "crlf/\r", "# comment"]
    (agent.folder / ".gitignore").write_text("\ufeff" + "\n".join(rules))
    agent.shell("echo excluded >> .git/info/exclude; mkdir sub; printf '!any1\\nlocal\\n' > sub/.gitignore")
    names = [
        "top",
        "any1",
        "anyway",
        "deep/a/gen",
        "trailing ",
        "#hash",
        "aclass",
        "cclass",
        "crlf",
        "users",
        "excluded",
        "local",
    ]
    folders = [prefix + name for prefix in ("", "sub/") for name in names]
    listed = files(agent.runs("; ".join(f"mkdir -p './{folder}'; touch './{folder}/x'" for folder in folders)))
    ignored = home.run("git", "-C", "shop", "check-ignore", "-z", "--stdin", stdin="\0".join(folders)).split("\0")
    assert 8 < len(ignored) < len(folders)
    assert set(listed) == {f"{folder}/" if folder in ignored else f"{folder}/x" for folder in folders}


def test_no_program_of_the_repository_runs_and_it_stays_the_same(home, agent):
    trap = home.path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {home.path}/ran\n")
    trap.chmod(0o755)
    keys = "core.fsmonitor core.pager core.editor diff.external filter.x.clean filter.x.process gpg.program"
    agent.shell("echo '* filter=x' > .gitattributes; mkdir ../bin; ln -s ../trap ../bin/git")
    agent.shell("for hook in post-index-change reference-transaction; do ln -s ../../../trap .git/hooks/$hook; done")
    agent.shell(f"for key in {keys}; do git config $key {trap}; done; echo 2 > file")
    real_path, home.env["PATH"] = home.env["PATH"], f"{home.path}/bin:{home.env['PATH']}"

    def state():
        paths = [agent.folder, *agent.folder.rglob("*")]
        return {path: (path.lstat().st_ctime_ns, path.is_file() and path.read_bytes()) for path in paths}

    before = state()
    agent.fire("UserPromptSubmit", prompt="Work")
    assert agent.runs("true")["compared"] == "work_tree"
    agent.fire("Stop")
    agent.fire("SessionEnd")
    agent.why("shop/file")
    assert state() == before and not (home.path / "ran").exists()

    # Git itself does spring the trap.
    home.env["PATH"] = real_path
    home.run("git", "-C", "shop", "status", code=None)
    assert (home.path / "ran").exists()


def fill(folder: Path, count):
    """Makes empty files, which are links to a few, since that is quick."""
    for number in range(count):
        path = folder / f"{number // 500}/{number % 500}"
        if number % 500 == 0:
            path.parent.mkdir(parents=True)
            path.touch()
        else:
            os.link(path.with_name("0"), path)


def test_a_checkout_of_50_000_files_gives_a_bounded_row_and_a_true_count(agent):
    agent.shell("git switch -qc large")
    fill(agent.folder / "many", 50_000)
    agent.shell("git add .; git commit -qm Many")
    agent.fire("UserPromptSubmit", prompt="Work")
    gone, back = agent.runs("git switch -q main"), agent.runs("git switch -q large")
    assert (gone["files_deleted"], back["files_created"], back["changes"]["unlisted"]) == (50_000, 50_000, 49_000)
    assert len(json.dumps(back)) < 200_000


def test_a_tree_over_the_budget_is_compared_at_a_turns_ends_and_its_rows_say_so(home, agent):
    fill(agent.folder / "many", 201_000)
    agent.fire("UserPromptSubmit", prompt="Work")
    assert agent.runs("rm file")["compared"] == "over_budget"
    assert agent.why("shop/file", code=3)["answer"] == "could_not_look"
    agent.fire("Stop")
    [found] = agent.why("shop/file")["changes"]
    assert (found["during"], found["prompt"], [call["tool"] for call in found["overlaps"]]) == (
        "turn",
        "Work",
        ["Bash"],
    )
    assert agent.why("shop/other")["answer"] == "no_recorded_call"
    assert "over its budget" in home.run(BIN, "log", home.ledger)
