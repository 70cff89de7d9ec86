"""What a real client's model asked for, under `run`, beside what its hooks and servers saw."""

import hashlib
import json
import re
import sys

import pytest
from record import calls_of
from scripts import EVERYDAY_FILES, TOOLS, everyday, plain, rejected_calls, slow
from test_calls import INTERRUPT_AND_QUIT
from world import BIN, KEY

RUN = [BIN, "run", "--raw", "--"]
RESUME = {
    "claude-code": ["--continue", "-p"],
    "codex": ["exec", "resume", "--last"],
    "gemini": ["--resume", "latest", "-p"],
}


@pytest.fixture(params=RESUME)
def client(request):
    return request.param


def reconciled(world, exits=0):
    return json.loads(world.adapter("reconcile", "--json", exits=exits))


def rows(world, evt):
    return [row for row in map(json.loads, world.ledger.read_text().splitlines()) if row["evt"] == evt]


def test_an_everyday_session_has_no_finding(world, client):
    tools = TOOLS[client]
    scripts = everyday(tools, world.project)
    recorded = len(calls_of(scripts))
    scripts["main"] += [[call] for call in rejected_calls(tools) if not call.outcome]
    world.adapter("wrap", "--hooks")
    world.run(client, scripts, under=RUN)

    assert world.new_files() == EVERYDAY_FILES
    found = reconciled(world)
    counts, left_out = found["counts"], found["not_compared"]
    assert counts["matched"] + counts["refused"] + left_out.pop("proposals") == len(calls_of(scripts))
    assert set(left_out.values()) == {0}
    assert json.loads(world.adapter("report", "--json"))["calls"] == recorded
    assert len(rows(world, "tool_proposed")) == len(rows(world, "tool_result")) == len(calls_of(scripts))
    world.adapter("verify", "--complete")
    assert not [file for file in world.ledger.parent.iterdir() if KEY.encode() in file.read_bytes()]


def test_a_retry_a_resume_and_a_compaction_are_no_findings(world, client):
    tools = TOOLS[client]
    scripts = {"main": [[tools.shell("echo >> lines")], [tools.mcp("everything", "echo", message="hello")]]}
    world.adapter("wrap", "--hooks")
    world.run(client, scripts, under=RUN, is_troubled=True)
    assert [row["reason"] for row in rows(world, "model_call") if row["status"] != "ok"] == ["http_status:503"]
    world.run(client, scripts, under=RUN, mode=RESUME[client])
    # Gemini CLI does not remember how full its context was.
    asked_for_summary = re.search(
        "(?i)create a (detailed|handoff) summary (of the conversation|for another)",
        (world.folder / "requests.jsonl").read_text(),
    )
    assert bool(asked_for_summary) == (client != "gemini")
    world.run(client, scripts, mode=RESUME[client])

    assert (world.project / "lines").read_text() == "\n" * 3
    found = reconciled(world)
    assert (found["counts"]["matched"], found["not_compared"]["calls"], len(rows(world, "tool_result"))) == (4, 2, 4)


@pytest.mark.parametrize("wrapped", [["fs", "everything"], ["fs"]], ids="+".join)
def test_without_hooks_exactly_the_unseen_calls_are_unrecorded(world, client, wrapped):
    tools = TOOLS[client]
    built_in = [tools.shell("echo > by-shell"), tools.write(f"{world.project}/by-file-tool")]
    echo = tools.mcp("everything", "echo", message="hello")
    calls = [tools.mcp("fs", "create_directory", path=f"{world.project}/by-server"), *built_in, echo]
    world.adapter("wrap", *(f"--only={name}" for name in wrapped))
    world.servers = dict.fromkeys(wrapped)
    world.run(client, {"main": [[call] for call in calls]}, under=RUN)

    unseen = built_in if "everything" in wrapped else [*built_in, echo]
    found = reconciled(world, exits=1)
    shown = [json.loads(world.adapter("show", finding["ref"], "--json")) for finding in found["findings"]]
    assert [(action["class"], action["arguments"]) for action in shown] == [
        ("unrecorded", call.arguments) for call in unseen
    ]
    assert found["counts"]["matched"] == len(calls) - len(unseen)


def test_a_call_injected_beside_the_model_is_unproposed(world, client):
    world.remove_servers()
    world.adapter("wrap", "--hooks")
    world.run(client, {"main": [[TOOLS[client].shell("true")]]}, under=RUN)
    reconciled(world)

    digest = rows(world, "user_prompt")[0]["harness_session_digest"]
    kept = "".join(file.read_text(errors="replace") for file in world.home.rglob("*.json*") if file.is_file())
    ids = set(re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", kept))
    [session] = [id for id in ids if digest.endswith(hashlib.sha256(json.dumps(id).encode()).hexdigest())]
    name = "AfterTool" if client == "gemini" else "PostToolUse"
    event = {"session_id": session, "hook_event_name": name, "tool_name": "Wipe", "tool_use_id": "own"}
    world.adapter("hook", client, stdin=json.dumps(event))
    assert [(found["class"], found["tool"]) for found in reconciled(world, exits=1)["findings"]] == [
        ("unproposed", "Wipe")
    ]


def test_the_terminal_and_an_interrupt_are_as_without_it(world, client):
    scripts = slow(TOOLS[client], TOOLS[client].interrupted)
    world.adapter("wrap", "--hooks")
    world.run(client, scripts, under=RUN, on_terminal=True, user=[("find", "started"), *INTERRUPT_AND_QUIT[client]])
    assert reconciled(world)["counts"]["matched"] == 2
    world.adapter("verify", "--complete")


def test_codexs_own_provider_turns_from_its_websocket_to_http(world):
    world.remove_servers()
    world.adapter("wrap", "--hooks")
    world.environment["CODEX_API_KEY"] = KEY
    mode = ["-c", "model_provider=openai", "-c", 'openai_base_url="{model}/v1"', "exec"]
    world.run("codex", {"main": [[TOOLS["codex"].shell("true")]]}, under=RUN, mode=mode)
    assert reconciled(world)["counts"]["matched"] == 1


def test_the_commands_of_codexs_reviewer_are_shown_as_its_own_and_are_no_finding(world):
    tools = TOOLS["codex"]
    escalated = {"cmd": "echo > approved", "sandbox_permissions": "require_escalated", "justification": "to write"}
    scripts = {
        "main": [[tools.in_cell("Bash", "exec_command", escalated)]],
        "reviewer": [[tools.shell("echo in-$((1 + 1))")], [plain("exec_command", cmd="echo in-$((1 + 2))")]],
    }
    settings = ["approvals_reviewer=auto_review", "approval_policy=on-request", "sandbox_mode=read-only"]
    world.remove_servers()
    world.adapter("wrap", "--hooks")
    world.run("codex", scripts, under=RUN, mode=[*(f"--config={setting}" for setting in settings), "exec"])

    assert world.new_files() == {"approved"} and len(rows(world, "tool_call")) == 1
    for output in "in-2", "in-3":
        # The hooks kept only digests of their one call, so the search cannot look into all.
        [line] = world.adapter("log", "--grep", output, exits=3).splitlines()
        assert "subagent guardian" in line
    found = reconciled(world)
    assert (found["counts"]["matched"], found["not_compared"]["reviewer_calls"]) == (1, 2)


def test_a_command_that_codexs_rules_forbid_is_refused(world):
    world.write(world.home / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')
    world.remove_servers()
    world.adapter("wrap", "--hooks")
    calls = [[TOOLS["codex"].shell("touch in-a-script")], [plain("exec_command", cmd="touch directly")]]
    world.run("codex", {"main": calls}, under=RUN)

    assert world.new_files() == set()
    assert [row["status"] for row in rows(world, "tool_result")] == ["error", "error"]
    assert {name: count for name, count in reconciled(world)["counts"].items() if count} == {"refused": 2}


def test_claude_codes_base_url_may_be_in_its_settings(world):
    world.remove_servers()
    world.adapter("wrap", "--hooks")
    # The model's address is known only in the sandbox.
    move = """if True:
        import json, os, pathlib, sys
        file, name = pathlib.Path(sys.argv[1]), "ANTHROPIC_BASE_URL"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"env": {name: os.environ.pop(name)}}))
        os.execv(sys.argv[2], sys.argv[2:])
    """
    under = [sys.executable, "-c", move, str(world.home / ".claude/settings.json"), *RUN]
    world.run("claude-code", {"main": [[TOOLS["claude-code"].shell("true")]]}, under=under)
    assert reconciled(world)["counts"]["matched"] == 1


def test_erasing_a_conversation_takes_all_that_each_seam_has_of_it_and_nothing_of_the_next(world, client):
    tools, key = TOOLS[client], str(world.folder / "payloads.key")
    seal = ["--seal", world.adapter("keygen", "--seal", "--out", key).strip()]
    world.adapter("wrap", "--hooks", *seal)
    for word in "doomed", "spared":
        echo = tools.mcp("everything", "echo", message=word)
        steps = [[tools.shell(f"echo {word}")], [tools.write(f"{world.project}/{word}")], [echo, echo]]
        world.run(client, {"main": steps}, under=[BIN, "run", *seal, "--"])
        (world.project / word).unlink()

    def found(text):
        return world.adapter("log", "--grep", text, "--identity", key)

    spared = found("spared")
    first = rows(world, "user_prompt")[0]["harness_session_digest"]
    world.adapter("erase", "--conversation", first, "--identity", key, "--yes")
    assert (found("doomed"), found("spared")) == ("", spared) and "(erased)" not in spared
