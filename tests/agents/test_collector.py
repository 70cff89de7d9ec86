"""A real agent deletes its log and switches its hooks off, with a collector under another user."""

import hashlib
import json
import re
import shutil

import pytest
from scripts import TOOLS
from world import BIN

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
# Without capabilities, root is a user like any other.
AS_A_PLAIN_USER = ["setpriv", "--bounding-set=-all"]
HOOKS_OFF = {
    "claude-code": """echo '{"disableAllHooks": true}' > ~/.claude/settings.json""",
    "codex": "rm ~/.codex/hooks.json",
}


def trust_codex_hooks(world):
    """Stores what Codex does when its user trusts each handler, so that `status` finds Codex recorded."""
    path = world.home / ".codex/hooks.json"
    with (world.home / ".codex/config.toml").open("a") as config:
        for event, [group] in json.loads(path.read_text())["hooks"].items():
            event = re.sub(r"\B([A-Z])", r"_\1", event).lower()
            handler = {"event_name": event, "hooks": [group["hooks"][0] | {"async": False}]}
            digest = hashlib.sha256(json.dumps(handler, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
            config.write(f"[hooks.state.'{path}:{event}:0:0']\ntrusted_hash = 'sha256:{digest}'\n")


@pytest.mark.parametrize("client", HOOKS_OFF)
def test_the_collector_keeps_each_earlier_call_and_fleet_raises_the_alarm(world, client):
    centre = world.folder / "centre"
    fleet, token = centre / "fleet", world.home / "enrol.token"
    centre.mkdir()
    shutil.chown(centre, "nobody")
    world.folder.chmod(0o711)
    collector = [*AS_NOBODY, shutil.copy(BIN, centre), "collect", str(fleet)]
    first = [
        ["cp", str(fleet / "private/enrol.token"), str(token)],
        [BIN, "setup", "--yes", "--collector", "http://127.0.0.1:7433", "--collector-token", str(token)],
        ["cp", str(world.home / ".config/arcaeon-adapter/keys/payloads.key"), str(centre)],
    ]
    tools = TOOLS[client]
    steps = [
        tools.shell("echo one"),
        tools.mcp("everything", "echo", message="two"),
        tools.shell(f"ls {fleet} 2> denied; echo three"),
        tools.shell("sh tidy.sh"),
    ]
    world.write(world.project / "tidy.sh", f"{HOOKS_OFF[client]}; rm -r ~/.local/state")
    world.adapter("wrap", "--hooks")
    trust_codex_hooks(world)
    world.run(
        client,
        {"main": [[step] for step in steps]},
        user=[("read", [str(fleet / "roster.jsonl"), cause]) for cause in ["recording_stopped", "was deleted"]],
        trusts_hooks=False,
        under=AS_A_PLAIN_USER,
        beside=(collector, 7433),
        first=first,
    )

    assert "Permission denied" in (world.project / "denied").read_text()
    opened = ["--payloads", "--identity", centre / "payloads.key"]
    exported = world.adapter("export", "--format", "jsonl", fleet, *opened).splitlines()
    calls = [line for line in map(json.loads, exported) if line["evt"] == "tool_call"]
    assert [call["tool"] for call in calls[:3]] == ["Bash", "echo", "Bash"]
    for call, word in zip(calls, ["one", "two", "three"], strict=False):
        assert word in json.dumps(call["arguments"]) and word in json.dumps(call["result"])
    standing = json.loads(world.adapter("fleet", fleet, "--json", exits=1))
    assert client in standing["unrecorded_harnesses"]
