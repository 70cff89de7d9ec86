"""The commands of docs/guides/my-machine.md, on a terminal. test_fleet.py runs the other two guides."""

import json
import os
import re
import subprocess
from pathlib import Path

from conftest import BIN
from guides import assert_shows, steps

OLD, NEW = "    return sum(round(price, 2) for price in prices)", "    return round(sum(prices), 2)"


class Agent:
    """It stands for Claude Code, and sends its events to the handlers that `setup` has installed."""

    def __init__(self, home, shop, session):
        self.home, self.shop, self.session, self.calls = home, shop, session, 0

    def event(self, name, **fields):
        hooks = json.loads((self.home.path / ".claude/settings.json").read_text())["hooks"]
        event = {"session_id": self.session, "hook_event_name": name, "cwd": str(self.shop), "prompt_id": "p"}
        self.home.run("sh", "-c", hooks[name][0]["hooks"][0]["command"], stdin=json.dumps(event | fields))

    def call(self, tool, script=None, end="PostToolUse", **arguments):
        self.calls += 1
        call = {"tool_name": tool, "tool_use_id": f"{self.session}-{self.calls}", "tool_input": arguments}
        self.event("PreToolUse", **call)
        output = subprocess.check_output(script or "true", shell=True, cwd=self.shop, text=True)
        self.event(end, **call, tool_response={"stdout": output}, error="Exit code 1")


def work(home, shop):
    agent = Agent(home, shop, "74f7f148-0000-4000-8000-000000000000")
    agent.event("UserPromptSubmit", prompt="Move the models into a package, and commit.")
    agent.call("Bash", "rm legacy.py", command="python3 tools/migrate.py")
    agent.event("SessionEnd")
    subprocess.run(["git", "switch", "-qc", "fix/total"], cwd=shop, env=home.env, check=True)
    agent, cart = Agent(home, shop, "1f6b39ff-918e-455f-8b7f-be5663e6ef48"), str(shop / "cart.py")
    agent.event("UserPromptSubmit", prompt="The cart's total is off by a cent. Fix it, and deploy.")
    agent.call("Bash", end="PostToolUseFailure", command="python3 -B check.py")
    agent.call("Read", file_path=cart)
    agent.call("Edit", "echo fixed > cart.py", file_path=cart, old_string=OLD, new_string=NEW)
    agent.call("Bash", command="python3 -B check.py")
    agent.call("Bash", "cat .env", command="cat .env")
    agent.call("Bash", end="PermissionDenied", command="touch deployed")
    reply = "The total is now rounded once, and the check passes. I was not allowed to deploy."
    agent.event("Stop", last_assistant_message=reply)
    agent.event("SessionEnd")


def test_each_command_works_and_prints_what_the_guide_shows(home):
    shop = home.path / "shop"
    (home.path / ".claude").mkdir()
    home.env |= {"PATH": f"{Path(BIN).parent}{os.pathsep}{home.env['PATH']}", "NO_COLOR": "1"}
    home.run("git", "init", "-qb", "main", "shop")
    for name, text in {"legacy.py": "print('legacy')\n", "cart.py": OLD, ".env": "T=ghp_" + "q7Zk" * 9}.items():
        (shop / name).write_text(text)
    edit = ""
    for number, (_, script, shown) in enumerate(steps("my-machine")):
        script = f"set -e; stty cols 88 rows 50; cd shop\n{script.replace('dfa06bb8', edit)}"
        output = home.run("script", "-qec", script, "/dev/null", stdin="y\n" * bool(re.search("setup|erase", script)))
        assert_shows(output.removeprefix("y\r\n"), shown)
        if number == 0:
            work(home, shop)
        edit = edit or "".join(re.findall(r" Edit .* (\w{8})\r", output))
    assert "a GitHub token" in (shop / "summary.md").read_text()
    assert not home.run(BIN, "log", "--grep", "ghp_")
    assert "arcaeon" not in "".join(path.read_text() for path in home.path.glob(".claude/*.json"))
