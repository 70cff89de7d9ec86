"""The commands of docs/fleets.md, as they stand there, on machines that are mount namespaces."""

import json
import re
from pathlib import Path

from conftest import BIN, REPO, call
from test_exports import by_tool, by_tool_in_clickhouse, by_tool_in_duckdb

STEPS = dict(re.findall(r"^### (.*?)\n.*?```sh\n(.*?)```", (REPO / "docs/fleets.md").read_text(), re.S | re.M))

# What the package installs goes to a folder in memory, which ends with the namespace.
NEW_MACHINE = """
hostname "$0"
export HOME="$PWD/$0" PATH=/usr/local/bin:/usr/bin:/bin
mkdir -p "$HOME/.cursor" "$0.disk"
mount -t tmpfs tmpfs "$0.disk"
for folder in /etc /usr/local; do
    mkdir -p "$0.disk$folder/new" "$0.disk$folder/work"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$0.disk$folder/new,workdir=$0.disk$folder/work" "$folder"
done
sudo() { "$@"; }
echo '{"mcpServers": {"shop": {"command": "./shop", "args": ["selftest", "serve"]}}}' > "$HOME/.cursor/mcp.json"
"""

# It stands for an agent: one call to the server as its config starts it, and one through the managed hook.
AGENT = """#!/usr/bin/python3
import json, os, subprocess
server = json.load(open(os.path.expanduser("~/.cursor/mcp.json")))["mcpServers"]["shop"]
subprocess.run([server["command"], *server["args"]], input=CALL, text=True, check=True)
hooks = json.load(open("/etc/claude-code/managed-settings.d/arcaeon-adapter.json"))["hooks"]
for name in "PostToolUse", "SessionEnd":
    event = {"session_id": "s", "hook_event_name": name, "tool_name": "Bash", "tool_use_id": "a", "tool_input": "hush"}
    subprocess.run(hooks[name][0]["hooks"][0]["command"], shell=True, input=json.dumps(event), text=True, check=True)
"""


def test_a_team_gets_sealed_rotated_and_pinned_logs_that_both_engines_count_as_report_does(home, monkeypatch):
    programs = {
        "run-agent": AGENT.replace("CALL", repr(call(1, "echo", {"word": "hush"}))),
        "shop": '#!/bin/sh\nexec arcaeon-adapter "$@"\n',
    }
    for name, text in programs.items():
        (home.path / name).write_text(text)
        (home.path / name).chmod(0o755)
    home.env["PATH"] = f"{Path(BIN).parent}:{home.env['PATH']}"

    def on(machine, *steps):
        home.run("unshare", "--mount", "--uts", "--net", "sh", "-ec", "\n".join([NEW_MACHINE, *steps]), machine)

    home.run("sh", "-ec", STEPS["1. Make the package"])
    a_day = ["./run-agent", STEPS["3. Gather the evidence daily"], "arcaeon-adapter rotate"]
    for machine in "ash", "elm":
        on(machine, STEPS["2. Set up each machine"], *a_day, *a_day)
    on("runner", "BUILD_ID=7", STEPS["4. Record in CI"])
    home.run("sh", "-ec", STEPS["5. Check it all"])

    monkeypatch.chdir(home.path)
    report = json.loads(home.run(BIN, "report", "--json", "fleet"))
    assert by_tool(report) == [("claude-code", "Bash", 5, 0), ("shop", "echo", 5, 0)]
    assert by_tool_in_duckdb() == by_tool_in_clickhouse() == by_tool(report)
    assert "hush" not in "".join(path.read_text() for path in home.path.glob("fleet/*/*.jsonl"))
    key = f"{home.env['HOME']}/.keys/payloads.key"
    found = home.run(BIN, "log", "ash/.local/state/arcaeon-adapter", "--grep", "hush", "--identity", key)
    assert len(found.splitlines()) == 4

    home.run("rm", "-r", "fleet/elm")
    home.run("sh", "-ec", STEPS["5. Check it all"], code=1)
