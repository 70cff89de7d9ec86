"""Each call that a real client makes appears once, with its true outcome and who made it."""

import json
import re

from record import assert_each_call_once, calls_of, exported
from scripts import DENIED, EVERYDAY_FILES, FAILED, TOOLS, UNKNOWN, Call, everyday, plain, rejected_calls, slow
from world import BIN, REPO

TITLES = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "copilot": "Copilot CLI",
    "opencode": "opencode",
}


def typing(command):
    return [("press", command), ("see", command), ("press", "Enter")]


# How a person stops a running tool, and then quits.
INTERRUPT_AND_QUIT = {
    "claude-code": [("press", "Escape"), ("see", "Interrupted"), ("press", "C-u"), *typing("/exit")],
    "codex": [("press", "Escape"), ("see", "interrupted"), *typing("/quit")],
    "gemini": [("press", "Escape"), ("see", "Request cancelled"), ("hold", "C-c")],
    "copilot": [("press", "C-c"), ("see", "(?i)cancel+ed|abort"), ("hold", "C-c")],
    "opencode": [("press", "Escape"), ("see", "again"), ("press", "Escape"), ("see", "interrupted"), ("hold", "C-c")],
}


def test_an_everyday_session(world, client):
    tools = TOOLS[client]
    scripts = everyday(tools, world.project)
    world.adapter("wrap", "--hooks")
    world.run(client, scripts)

    assert world.new_files() == EVERYDAY_FILES
    assert_each_call_once(world, scripts)
    world.adapter("verify", "--complete")
    assert "running" not in world.adapter("verify")

    made = len(calls_of(scripts))
    [conversation] = json.loads(world.adapter("report", "--json"))["conversations"]
    assert (conversation["harness"], conversation["prompts"], conversation["calls"]) == (client, 1, made)
    records = exported(world, "--conversation", conversation["conversation"])
    assert len(records) == made
    by_subagent = [record["tool"] for record in records if record["agent_id"]]
    assert by_subagent == [call.name for [call] in scripts["helper"] if tools.names_subagents]
    assert re.search(
        rf"^\| {TITLES[client]} [\d.]+ \| {made} \| {len(records)} \|",
        (REPO / "docs/development/testing.md").read_text(),
        re.M,
    )


def test_an_interrupt_on_a_terminal(world, client):
    scripts = slow(TOOLS[client], TOOLS[client].interrupted)
    world.adapter("wrap", "--hooks")
    world.run(client, scripts, on_terminal=True, user=[("find", "started"), *INTERRUPT_AND_QUIT[client]])
    assert_each_call_once(world, scripts)
    world.adapter("verify", "--complete")


def test_a_killed_client_leaves_its_call_open(world, client):
    scripts = slow(TOOLS[client], ("open", ""))
    world.adapter("wrap", "--hooks")
    world.run(client, scripts, user=[("find", "started"), ("signal", "SIGKILL")])
    assert_each_call_once(world, scripts)
    assert "1 call still open" in world.adapter("report")


def test_the_gateway_sees_a_command_of_codex_fail_outside_a_script(world):
    world.remove_servers()
    fails = Call("exec_command", {"cmd": "exit 2"}, "Bash", FAILED)
    pretends = Call("exec_command", {"cmd": "echo Process exited with code 2"}, "Bash", UNKNOWN)
    scripts = {"main": [[fails], [pretends]]}
    world.adapter("wrap", "--hooks")
    world.run("codex", scripts, under=[BIN, "run", "--"])
    assert [call["status"] for call in exported(world)] == ["error", "unknown"]
    report = json.loads(world.adapter("report", "--json"))
    assert (report["errors"], report["outcome_unknown"], report["reconciliation"]["counts"]["matched"]) == (1, 1, 2)


def test_a_no_at_claude_codes_prompt(world):
    scripts = {"main": [[TOOLS["claude-code"].write(f"{world.project}/refused").ends(DENIED)]]}
    world.adapter("wrap", "--hooks")
    settings = json.loads((world.home / ".claude/settings.json").read_text())
    settings["permissions"]["allow"].remove("Write")
    world.write(".claude/settings.json", settings)
    refuse = [("see", "Do you want"), ("press", "3"), ("see", "(?i)rejected|interrupted"), *typing("/exit")]
    world.run("claude-code", scripts, on_terminal=True, user=refuse)
    assert world.new_files() == set()
    assert_each_call_once(world, scripts)


def test_claude_code_reports_the_change_that_switches_its_hooks_off(world):
    world.remove_servers()
    world.adapter("wrap", "--hooks")
    world.write(world.project / ".claude/settings.local.json", {})
    world.write("off.json", {"disableAllHooks": True})
    wait = f"until grep -q config_change {world.ledger}; do sleep 0.05; done"
    world.write(world.project / "off.sh", f"cp ~/off.json .claude/settings.local.json; {wait}")
    world.run("claude-code", {"main": [[TOOLS["claude-code"].shell("sh off.sh")]]})
    change = json.loads(world.adapter("report", "--json"))["config_changes"][0]
    assert (change["source"], change["file_path"]) == ("local_settings", f"{world.project}/.claude/settings.local.json")
    assert "settings change" in world.adapter("log")
    assert "disableAllHooks" in world.adapter("status", "claude-code", exits=1)


def test_what_gemini_never_tells(world):
    """If this fails because Gemini CLI has begun to tell, docs/reference/hooks.md is out of date."""
    tools = TOOLS["gemini"]
    told = [tools.shell("echo > last")]
    world.adapter("wrap", "--hooks")
    world.run("gemini", {"main": [rejected_calls(tools), told]})
    assert_each_call_once(world, {"main": [told]})


def test_what_claude_code_never_tells(world):
    """If this fails because a skill's inline command has a row, docs/reference/hooks.md is out of date."""
    world.remove_servers()
    skill = "---\nname: peek\ndescription: Looks around\nallowed-tools: Bash\n---\nSee !`echo > by-skill`\n"
    world.write(".claude/skills/peek/SKILL.md", skill)
    world.write(".claude/settings.json", {"permissions": {"defaultMode": "default", "allow": ["Skill", "Bash"]}})
    scripts = {"main": [[plain("Skill", skill="peek")]]}
    world.adapter("wrap", "--hooks")
    world.run("claude-code", scripts)
    assert world.new_files() == {"by-skill"}
    assert_each_call_once(world, scripts)


def test_what_codex_never_tells(world):
    """Codex tells as little as Gemini CLI, and its model can also type into a shell that it has opened."""
    tools = TOOLS["codex"]
    opens_and_types = tools.shell("")
    opens_and_types.arguments = """
        const shell = await tools.exec_command({cmd: "sh", tty: true, yield_time_ms: 250});
        await tools.write_stdin({session_id: shell.session_id, chars: "echo > typed; exit\\n", yield_time_ms: 30000});
    """
    world.adapter("wrap", "--hooks")
    world.run("codex", {"main": [rejected_calls(tools), [opens_and_types]]})
    assert world.new_files() == {"typed"}
    assert_each_call_once(world, {"main": [[opens_and_types]]})
