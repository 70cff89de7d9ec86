"""What release 1.1.0 left on disk opens whole with today's binary, and goes on working."""

import hashlib
import json
import re
import shutil

import pytest
from support import (
    DATA,
    LEDGER,
    NEW,
    OLD,
    SERVER,
    Recorder,
    call,
    hook_event,
    long_flags,
    lost_rows,
    of,
    section,
)


def is_not_new_on_each_write(name):
    return name not in {"ts", "chain", "nonce"}


def test_a_ledger_reads_whole_and_can_be_appended_to(home):
    for transcript in sorted(DATA.glob("wire/*.txt")):
        home.play(OLD, transcript, "--raw", "--bind-inputs", "--authority", "principal=ann")
    rows = home.rows()
    assert [json.loads(text) for text in home.output(NEW, "log", "--json", LEDGER).splitlines()] == rows
    old, new = (json.loads(home.output(binary, "verify", "--complete", "--json", LEDGER)) for binary in (OLD, NEW))
    assert old["rows"] == len(rows)
    assert {name: new[name] for name, value in old.items() if value is not None} == {
        name: value for name, value in old.items() if value is not None
    }

    home.record(NEW, stdin=call(1))
    assert home.rows()[: len(rows)] == rows
    assert len(of(home.rows()[len(rows) :], "tool_call")) == 1
    home.verify_with_both("--complete")


def test_a_killed_recorders_inflight_file_is_recovered_as_its_own_release_would(home, other_home):
    home.kill_a_busy_recorder(OLD)
    [saved] = home.inflight()
    assert all(kind in saved for kind in ['{"open":{"call":', '{"open":{"outcome":', '{"row":'])
    other_home.copy_from(home)
    home.record(NEW)
    other_home.record(OLD)

    new, old = ([row for row in place.rows() if row["session"] == "killed"] for place in (home, other_home))
    assert {row["tool"] for row in of(old, "tool_call")} == {"open", "task", "waiting"}
    assert of(old, "tool_outcome")
    assert lost_rows(old, new, is_not_new_on_each_write) == []
    assert len(new) == len(old)
    assert home.inflight() == []
    home.verify_with_both()


def test_an_open_hook_session_goes_on_as_under_its_own_release(home, other_home):
    home.hook(OLD, "SessionStart", source="startup")
    for call_id in "finished", "open", "never ends":
        home.hook(OLD, "PreToolUse", call_id)
    home.hook(OLD, "PostToolUse", "finished")
    other_home.copy_from(home)
    for place, binary in (home, NEW), (other_home, OLD):
        # The file remembers finished calls, so that a second report of one makes no row.
        place.hook(binary, "PostToolUse", "finished")
        place.hook(binary, "PostToolUse", "open")
        place.hook(binary, "SessionEnd")

    new, old = home.rows(), other_home.rows()
    assert len(of(new, "tool_call")) == len(of(old, "tool_call")) == 3
    assert lost_rows(old, new, lambda name: is_not_new_on_each_write(name) and name != "ms") == []
    assert home.inflight() == []
    home.verify_with_both("--complete")


PINNING = ["--key", "agent.key", "--witness", "pins.jsonl"]


@pytest.fixture
def vkey(home):
    """Has the old binary sign and pin a ledger of two sessions."""
    vkey = home.keygen(OLD)
    for number in 1, 2:
        home.record(OLD, stdin=call(number))
        home.run(OLD, "pin", LEDGER, *PINNING)
    return vkey


def test_a_key_a_checkpoint_and_a_pin_file_verify_and_go_on(home, vkey):
    evidence = ["--vkey", vkey, "--witness", "pins.jsonl"]
    home.verify_with_both(*evidence)
    for binary in NEW, OLD, NEW:
        pins = home.read("pins.jsonl")
        home.record(binary, stdin=call(3))
        home.run(binary, "pin", LEDGER, *PINNING)
        assert home.read("pins.jsonl").startswith(pins)
        assert json.loads(home.read("pins.jsonl").splitlines()[-1])["rows"] == len(home.rows())
        assert home.read(f"{LEDGER}.checkpoint").splitlines()[1] == str(len(home.rows()))
        home.verify_with_both(*evidence)


def test_old_evidence_still_shows_a_cut(home, vkey):
    home.write(LEDGER, "".join(home.read(LEDGER).splitlines(keepends=True)[:3]))
    home.verify_with_both()
    home.verify_with_both("--vkey", vkey, code=1)
    home.verify_with_both("--witness", "pins.jsonl", code=1)
    # With the checkpoint gone, only the key's state file knows that the ledger was longer.
    (home.path / f"{LEDGER}.checkpoint").unlink()
    for binary in OLD, NEW:
        assert b"agent.key.state" in home.run(binary, "pin", LEDGER, "--key", "agent.key", code=1).stderr


def test_a_proof_verifies_and_an_old_checkpoint_gives_the_same_proof(home, vkey):
    home.write("arguments.json", '{"n": 1}')
    home.write("others.json", '{"n": 2}')
    home.run(OLD, "prove", LEDGER, "--line", "2", "--out", "old.tlog-proof")
    home.run(NEW, "verify", "old.tlog-proof", "--vkey", vkey, "--payload", "arguments.json")
    home.run(NEW, "verify", "old.tlog-proof", "--vkey", vkey, "--payload", "others.json", code=1)
    home.run(NEW, "prove", LEDGER, "--line", "2", "--out", "new.tlog-proof")
    assert home.read("new.tlog-proof") == home.read("old.tlog-proof")


def test_pinning_as_it_goes_carries_on_without_a_key(home):
    for binary in OLD, NEW, OLD:
        home.record(binary, "--auto-pin", "100", "--witness", "pins.jsonl", stdin=call(1))
        assert json.loads(home.read("pins.jsonl").splitlines()[-1])["rows"] == len(home.rows())
    assert (home.path / f"{LEDGER}.edge").exists()
    home.verify_with_both("--witness", "pins.jsonl")


EVERY_FLAG = f"""--bind-inputs --trust policy.txt --authority principal=ann --raw --key agent.key --ns=-agent
    --authority capability_version=2 --witness pins.jsonl --auto-pin 02 --fail-closed --max-frame 1000000
    --session nightly --ledger {LEDGER} --server shop --policy policy.txt --rotate daily""".split()
SERVER_CONFIGS = {
    ".claude.json": json.dumps({"mcpServers": {"a": {"command": SERVER[0], "args": SERVER[1:]}}}, indent=2),
    ".codex/config.toml": f"[mcp_servers.a] # mine\ncommand = '{SERVER[0]}'\nargs = {json.dumps(SERVER[1:])}\n",
}
HOOK_CONFIGS = {
    ".claude/settings.json": '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}\n',
    ".codex/hooks.json": "{}\n",
}
WRAP = ["wrap", "claude-code", "codex", "--scope", "user", "--hooks", *EVERY_FLAG]


def install(home, binary):
    """Puts a binary at the one path that the configs name, as an upgrade does."""
    path = home.path / "arcaeon-adapter"
    path.unlink(missing_ok=True)
    return str(shutil.copy(binary, path))


def handlers(home, name):
    events = json.loads(home.read(name))["hooks"]
    return {(event, hook["command"]) for event, groups in events.items() for group in groups for hook in group["hooks"]}


@pytest.fixture
def upgraded(home):
    """Has the old binary wrap servers and hooks with every recording flag, and then puts today's in its place."""
    documented = long_flags(section(home.output(OLD, "wrap", "--help"), "Recording", "Pinning"))
    # Of --seal and --raw, only one can be given.
    assert documented - {"--seal"} == set(re.findall(r"--[\w-]+", " ".join(EVERY_FLAG)))
    for name, text in (SERVER_CONFIGS | HOOK_CONFIGS).items():
        home.write(name, text)
    home.write("policy.txt", f"log {home.keygen(OLD)}\nquorum none\n")
    home.run(install(home, OLD), *WRAP)
    return install(home, NEW)


def test_wrapped_servers_and_hooks_record_after_an_upgrade(home, upgraded):
    entry = json.loads(home.read(".claude.json"))["mcpServers"]["a"]
    assert entry["command"] == upgraded
    recorder = Recorder(home.start(entry["command"], *entry["args"]))
    assert "result" in recorder.ask(call(1))
    recorder.finish()
    for name in HOOK_CONFIGS:
        commands = dict(handlers(home, name))
        for event in ["SessionStart"], ["PreToolUse", name], ["PostToolUse", name], ["SessionEnd"]:
            home.run("sh", "-c", commands[event[0]], stdin=hook_event(*event))

    calls = of(home.rows(), "tool_call")
    assert [row["seam"] for row in calls] == ["mcp-stdio", "harness-hook", "harness-hook"]
    for row in calls:
        assert (row["server"], row["session"], row["authority"]["principal"]) == ("shop", "nightly", "ann")
        assert "args" in row and "artefact" in row
    home.verify_with_both("--complete", "--trust", "policy.txt", "--witness", "pins.jsonl", "--ns=-agent")


def trust_codex_hooks(home):
    """Stores what Codex does when the user trusts each handler."""
    config = home.read(".codex/config.toml")
    for event, [group] in json.loads(home.read(".codex/hooks.json"))["hooks"].items():
        event = re.sub(r"\B([A-Z])", r"_\1", event).lower()
        identity = {"event_name": event, "hooks": [group["hooks"][0] | {"async": False}]}
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        config += f"[hooks.state.'{home.path}/.codex/hooks.json:{event}:0:0']\n"
        config += f"trusted_hash = 'sha256:{hashlib.sha256(text.encode()).hexdigest()}'\n"
    home.write(".codex/config.toml", config)


def test_status_sees_wrapped_servers_and_hooks_as_their_own_release_does(home, upgraded):
    trust_codex_hooks(home)
    old, new = (json.loads(home.output(binary, "status", "--json"))["servers"] for binary in (OLD, upgraded))
    assert len(old) == len(SERVER_CONFIGS | HOOK_CONFIGS)
    # Only Claude Code has an event that the old release did not ask for.
    outdated = [entry for entry in new if entry["outdated"]]
    assert [(entry["client"], entry["hooks"]) for entry in outdated] == [("claude-code", True)]
    assert lost_rows(old, new, lambda name: name not in {"outdated", "hook_gaps"}) == []


def test_more_events_are_added_and_no_handler_moves_or_changes(home, upgraded):
    old = {name: json.loads(home.read(name))["hooks"] for name in HOOK_CONFIGS}
    changes = json.loads(home.output(upgraded, "wrap", "--hooks", "--json"))["changes"]
    assert [change["action"] for change in changes if change["server"] is None] == ["wrapped", "unchanged"]
    for name, events in old.items():
        new = json.loads(home.read(name))["hooks"]
        assert set(new) - set(events) == ({"ConfigChange"} if "claude" in name else set())
        assert {event: new[event][: len(groups)] for event, groups in events.items()} == events


@pytest.mark.parametrize("wraps_again", [False, True], ids=["as they were", "with more events"])
def test_unwrap_restores_wrapped_configs_byte_for_byte(home, upgraded, wraps_again):
    if wraps_again:
        home.run(upgraded, "wrap", "--hooks")
    home.run(upgraded, "unwrap")
    for name, text in (SERVER_CONFIGS | HOOK_CONFIGS).items():
        assert home.read(name) == text
    assert list(home.path.rglob("*backup")) == []


@pytest.mark.parametrize("afresh", [False, True], ids=["over the old words", "afresh"])
def test_wrap_writes_the_same_words(home, upgraded, afresh):
    """Codex trusts a hook by its text. A later release may add handlers for more events."""
    servers = {name: home.read(name) for name in SERVER_CONFIGS}
    hooks = {name: handlers(home, name) for name in HOOK_CONFIGS}
    if afresh:
        home.run(OLD, "unwrap")
        assert upgraded not in "".join(home.read(name) for name in SERVER_CONFIGS | HOOK_CONFIGS)
    home.run(upgraded, *WRAP)
    assert {name: home.read(name) for name in SERVER_CONFIGS} == servers
    for name in HOOK_CONFIGS:
        assert hooks[name] <= handlers(home, name)
