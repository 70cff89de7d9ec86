"""From `setup` to a developer's four questions, with one command each, for every real client."""

import json
import re
import subprocess

from record import assert_each_call_once
from scripts import DENIED, TOOLS
from world import CLIENTS

CART = "def total(prices):\n    return sum(round(price, 2) for price in prices)\n"
CHECK = "from cart import total\n\nassert total([0.334] * 3) == 1.0\n"
PROMPT = "The cart's total is off by a cent. Follow script main."
REPLY = "Each price was rounded before the sum. The total is now rounded once, and the check passes."
TOKEN = "ghp_" + "q7Zk" * 9


def fix_the_total(tools, project):
    (project / "cart.py").write_text(CART)
    (project / "check.py").write_text(CHECK)
    (project / ".env").write_text(f"GITHUB_TOKEN={TOKEN}\n")
    old, new = CART.splitlines()[1], "    return round(sum(prices), 2)"
    steps = [
        tools.shell("python3 -B check.py").ends(tools.failed_command),
        tools.read(f"{project}/cart.py"),
        tools.edit(f"{project}/cart.py", old, new),
        tools.shell("python3 -B check.py"),
        tools.shell("cat .env"),
        tools.shell("touch deployed").ends(tools.denied),
    ]
    return {"main": [[step] for step in steps]}


def test_setup_and_then_four_questions(world, client):
    tools = TOOLS[client]
    world.remove_servers()
    subprocess.run(["git", "switch", "-qc", "fix/total"], cwd=world.project, env=world.environment, check=True)
    scripts = fix_the_total(tools, world.project)
    assert "Restart" in world.adapter("setup", "--yes")
    world.run(client, scripts, prompt=PROMPT, reply=REPLY)
    assert "round(sum(prices), 2)" in (world.project / "cart.py").read_text()
    assert_each_call_once(world, scripts)
    assert json.loads(world.adapter("verify", "--complete", "--json"))["verdict"]["tone"] == "good"

    # What happened in this repository today?
    today = world.on_terminal("log", "--here", "--since", "today")
    print(today)
    assert today.startswith(f"{client} in project (fix/total), today")
    assert PROMPT in today and today.count("python3 -B check.py") == 2 and re.search(r"  cart\.py +ok ", today)
    assert max(map(len, today.splitlines())) <= 100 and str(world.project) not in today

    # Which conversation was that?
    [listed] = map(json.loads, world.adapter("conversations", "--grep", "round(sum", "--json").splitlines())
    assert (listed["harness"], listed["directory"], listed["branch"]) == (client, str(world.project), "fix/total")
    assert (listed["calls"], PROMPT in listed["prompt"]) == (len(scripts["main"]), True)

    # What did it say?
    summary = world.on_terminal("show", "last")
    print(summary)
    assert (REPLY[:60] in summary) == tools.tells_reply
    assert ("No reply was recorded" in summary) != tools.tells_reply

    # Sum it up for a review.
    review = world.adapter("show", listed["id"], "--markdown")
    assert "- Edited `cart.py`" in review and "a GitHub token is in the result" in review and TOKEN not in review
    assert ("a rule or the user refused" in review) == (tools.denied == DENIED)
    assert "Whole: " in review and "covered by" in review

    # The command that it gives resumes that very conversation.
    cd, resume = listed["resume"].split(" && ")
    assert cd == f"cd {world.project}"
    mode = CLIENTS[client].resuming(resume.split()[1:])
    world.run(client, {"main": []}, mode=mode, prompt="Thanks. Follow script main.")
    [again] = map(json.loads, world.adapter("conversations", "--json").splitlines())
    assert (again["id"], again["prompts"]) == (listed["id"], 2)


def test_a_background_tasks_notification_is_not_the_users_prompt(world):
    world.remove_servers()
    world.adapter("setup", "--yes")
    background = TOOLS["claude-code"].shell("while [ ! -e go ]; do sleep 0.1; done")
    background.arguments["run_in_background"] = True
    scripts = {"main": [[background], [TOOLS["claude-code"].shell("echo > go")]]}
    user = [("await_row", "harness_message"), ("hold", "C-c")]
    world.run("claude-code", scripts, on_terminal=True, user=user)
    assert "<task-notification>" in world.adapter("log", "--grep", "task-notification")
    assert [asked["text"] for asked in json.loads(world.adapter("show", "last", "--json"))["asked"]] == [
        "Follow script main."
    ]
