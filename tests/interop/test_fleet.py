"""The commands of the team's guide over a quarter, and then the auditor's. Each machine is a set of namespaces."""

import ctypes
import json
import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from conftest import BIN, INSTALLED, PEERS, REPO, call, program, until, wait_for_port
from guides import assert_shows, steps
from test_evidence import Witness
from test_exports import by_tool

GUIDE = (REPO / "docs/guides/team.md").read_text()
STEPS = dict(re.findall(r"^### \d\. (.*?)\n.*?```sh\n(.*?)```", GUIDE, re.S | re.M))
DUCKDB_QUERY, CLICKHOUSE_QUERY = re.findall(r"```sql\n(.*?)```", GUIDE, re.S)
CLONE_NEWNET = 0x40000000

# What the package installs goes to a folder in memory, which ends with the namespace.
NEW_MACHINE = """
hostname "$0"
mkdir -p "$0.disk"
mount -t tmpfs tmpfs "$0.disk"
mount -t tmpfs tmpfs /dev/shm
for folder in /etc /usr/local; do
    mkdir -p "$0.disk$folder/new" "$0.disk$folder/work"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$0.disk$folder/new,workdir=$0.disk$folder/work" "$folder"
done
echo 127.0.0.1 collector.example.com > /etc/hosts
sed -i s/^root:/ada:/ /etc/passwd
echo ready
exec cat
"""

# It stands for an agent: one call to the server as its config starts it, and one through the managed hook.
AGENT = """#!/usr/bin/python3
import json, os, subprocess, sys, uuid
server = json.load(open(os.path.expanduser("~/.cursor/mcp.json")))["mcpServers"]["shop"]
subprocess.run([server["command"], *server["args"]], input=CALL, text=True, check=True, stdout=subprocess.DEVNULL)
hooks = json.load(open("/etc/claude-code/managed-settings.d/arcaeon-adapter.json"))["hooks"]
event = {"session_id": str(uuid.uuid4()), "tool_name": "Bash", "tool_use_id": str(uuid.uuid4())}
for name in "PreToolUse", "PostToolUse", "SessionEnd":
    event |= {"hook_event_name": name, "tool_input": {"command": "mail ada@example.com"}}
    subprocess.run(hooks[name][0]["hooks"][0]["command"], shell=True, input=json.dumps(event), text=True, check=True)
    if "HANGS" in os.environ:
        sys.exit(1)
"""


@pytest.fixture
def own_network():
    """Puts all that the test starts into a network namespace that has only loopback."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as outer:
        assert libc.unshare(CLONE_NEWNET) == 0
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        yield
        assert libc.setns(outer.fileno(), CLONE_NEWNET) == 0


class Machine:
    def __init__(self, home, name):
        self.home, self.name = home, name
        config = home.path / name / ".cursor/mcp.json"
        config.parent.mkdir(parents=True)
        (home.path / name / ".claude/projects").mkdir(parents=True)
        config.write_text(json.dumps({"mcpServers": {"shop": {"command": "./shop", "args": ["selftest", "serve"]}}}))
        flags = ["--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = home.start("unshare", *flags, "sh", "-ec", NEW_MACHINE, name, **pipes)
        assert self.holder.stdout.readline() == b"ready\n"

    def run(self, script, code=0):
        namespaces = f"/proc/{self.holder.pid}/ns"
        enter = [f"--mount={namespaces}/mnt", f"--uts={namespaces}/uts", f"--pid={namespaces}/pid_for_children"]
        start = f'cd {self.home.path}; export HOME="$PWD/{self.name}" USER=ada PATH=/usr/local/bin:/usr/bin:/bin'
        return self.home.run("nsenter", *enter, "sh", "-ec", f'{start}; sudo() {{ "$@"; }}\n{script}', code=code)

    def end_the_day(self):
        """A shipper would long have ended by the next date. The machine sees only its own processes."""
        self.run("pkill -KILL -x arcaeon-adapter", code=None)

    def switch_off(self):
        self.holder.kill()
        self.holder.wait()


class Team:
    """The collector's server, and the clock that it shares with all machines."""

    def __init__(self, home):
        self.home, self.collector = home, None
        self.go_to("01-02")
        home.run("cc", "-Wall", "-Werror", "-shared", "-fPIC", "-o", "clock.so", str(PEERS / "clock.c"))
        home.env |= {
            "PATH": f"{Path(BIN).parent}:{home.env['PATH']}",
            "CLOCK_SHIFT": str(home.path / "clock"),
            "LD_PRELOAD": str(home.path / "clock.so"),
        }
        agent = AGENT.replace("CALL", repr(call(1, "echo", {"word": "hush"})))
        for name, text in {"run-agent": agent, "shop": '#!/bin/sh\nexec arcaeon-adapter "$@"\n'}.items():
            (home.path / name).write_text(text)
            (home.path / name).chmod(0o755)
        [certificate] = [script for heading, script, _ in steps("team") if heading == "Laptops and CI"]
        self.run(certificate)

    def go_to(self, day):
        noon = datetime.fromisoformat(f"2026-{day}T12:00").replace(tzinfo=UTC)
        (self.home.path / "clock.new").write_text(f"{noon.timestamp() - time.time():+.0f}\n")
        (self.home.path / "clock.new").rename(self.home.path / "clock")

    def run(self, script, code=0):
        return self.home.run("sh", "-ec", script, code=code)

    def start_collector(self, *flags):
        self.collector = self.home.start(*shlex.split(STEPS["Start the collector"]), *flags, stdout=subprocess.PIPE)
        assert self.collector.stdout.readline() == b"https://0.0.0.0:7433\n"

    def stop_collector(self):
        self.collector.terminate()
        assert self.collector.wait() == 0

    def laptop(self, name):
        laptop = Machine(self.home, name)
        laptop.run(STEPS["Set up each laptop"])
        # The managed hooks record Claude Code, and the user's would bring each event twice.
        laptop.run("test -e ~/.cursor/hooks.json; test ! -e ~/.claude/settings.json")
        return laptop

    def job(self, number, dies=False):
        runner = Machine(self.home, f"runner{number}")
        runner.run(f"export BUILD_ID={number} {'HANGS=1' * dies}\n{STEPS['Record in CI']}", code=int(dies))
        until(lambda: len(self.calls(f"--machine ci-{number}")) == 2)
        runner.switch_off()

    def calls(self, flags=""):
        exported = self.run(f"arcaeon-adapter export --format jsonl fleet {flags}", code=None)
        return [line for line in map(json.loads, exported.splitlines()) if line["evt"] == "tool_call"]

    def needing_attention(self):
        machines = map(json.loads, self.run("arcaeon-adapter fleet fleet --json", code=None).splitlines())
        return {
            machine["machine"]: [machine["state"], *(finding["cause"] for finding in machine["findings"])]
            for machine in machines
            if machine["needs_attention"]
        }


def a_quarter(team):
    """January and February go wrong in every way, and March in none that loses a row."""

    def day(date, *laptops, work="./run-agent; arcaeon-adapter ship", code=0):
        team.go_to(date)
        for laptop in laptops:
            laptop.run(work, code=code)
            laptop.end_the_day()

    ash, elm, fir, oak = map(team.laptop, ["ash", "elm", "fir", "oak"])
    day("01-12", ash, elm, fir, oak)
    team.job(1)
    team.job(2, dies=True)
    assert [call["status"] for call in team.calls("--machine ci-2")] == ["ok", "open"]
    oak.switch_off()

    day("02-09", ash, elm, fir)
    elm.run("rm -r ~/.local/state; ./run-agent; arcaeon-adapter ship")
    elm.end_the_day()
    fir.switch_off()
    team.run("rm -r fir")
    fir = team.laptop("fir")
    attention = team.needing_attention()
    assert attention.pop("ada@elm")[1] in ["log_gone", "log_replaced"]
    assert attention == {"ada@fir": ["open", "second_enrolment"], "ada@oak": ["stale"], "ci-2": ["stale"]}
    team.run("arcaeon-adapter fleet fleet --accept ada@elm --accept ada@fir --accept ada@oak --accept ci-2")

    day("03-02", ash, elm, fir)
    team.job(3)
    team.stop_collector()
    for date in "03-09", "03-16":
        day(date, ash, elm, work="./run-agent; arcaeon-adapter ship --timeout 0s", code=3)
    ash.run("arcaeon-adapter prune --older-than 1d --yes", code=None)
    team.start_collector("--trust", "policy")
    day("03-30", ash, elm, fir)
    team.job(4)

    # A user's own settings change neither where rows go nor that they are sealed.
    (team.home.path / "ash/.config/arcaeon-adapter/settings.toml").write_text("collector = false\nraw = true\n")
    day("04-02", ash, elm)
    assert team.needing_attention() == {"ada@ash": ["open"]}
    assert "locks it" in team.run("arcaeon-adapter fleet fleet", code=1)
    ash.run("rm ~/.config/arcaeon-adapter/settings.toml; arcaeon-adapter ship")
    march = "arcaeon-adapter verify fleet --since 2026-03-01 --until 2026-03-31"
    assert re.search(r"ada@fir.*only up to 2026-03-30", team.run(march, code=3))
    fir.run("arcaeon-adapter ship")


def check_with_go(home, vkey):
    home.env |= {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    home.run("go", "build", "-o", "check", str(PEERS / "check.go"))
    ledgers = [home.path / "fleet/roster.jsonl", *home.path.glob("fleet/machines/*/*.jsonl")]
    assert len(ledgers) == 1 + 6 + 4
    for ledger in ledgers:
        files = [*sorted(ledger.parent.glob(f"{ledger.name}.segment-??????")), ledger]
        (home.path / "whole").write_bytes(b"".join(path.read_bytes() for path in files))
        assert "rows match" in home.run("./check", vkey, "whole", f"{ledger}.checkpoint")


def count_in_s3(team):
    home = team.home
    identity = {"name": "t", "credentials": [{"accessKey": "KEY_ID", "secretKey": "SECRET"}], "actions": ["Admin"]}
    (home.path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (home.path / "s3").mkdir()
    flags = "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=s3 -s3 -s3.port=8333 -s3.config=s3.json -volume.max=20"
    home.start(program("seaweedfs", "weed"), *flags.split(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for_port(8333)
    remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": "http://127.0.0.1:8333"}
    remote |= {"ACCESS_KEY_ID": "KEY_ID", "SECRET_ACCESS_KEY": "SECRET"}
    home.env |= {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()}
    team.run(STEPS["Archive to S3"])
    team.run("rclone copy s3:audit/packs/2026-03 back; arcaeon-adapter verify back --trust policy")

    (httpfs,) = INSTALLED.glob("duckdb/duckdb/extensions/*/*/httpfs.duckdb_extension")
    secret = "TYPE s3, KEY_ID 'KEY_ID', SECRET 'SECRET', ENDPOINT '127.0.0.1:8333', URL_STYLE 'path', USE_SSL false"
    script = f"LOAD '{httpfs}'; CREATE SECRET ({secret});\n.mode json\n{DUCKDB_QUERY}"
    in_duckdb = home.run(program("duckdb", "duckdb"), "-unsigned", "-bail", "-cmd", ".mode trash", stdin=script)
    query = CLICKHOUSE_QUERY.replace("https://s3.example.com", remote["ENDPOINT"])
    in_clickhouse = json.loads(home.run(sys.executable, "-m", "chdb", query, "JSONCompact"))["data"]
    return (
        [tuple(row.values()) for row in json.loads(in_duckdb)],
        [(server, tool, int(calls), int(errors)) for server, tool, calls, errors in in_clickhouse],
    )


def test_a_team_proves_march_with_one_key_and_counts_it_in_s3(own_network, home):
    team = Team(home)
    team.start_collector()
    team.stop_collector()
    vkey = (home.path / "fleet/collector.vkey").read_text().strip()
    Witness(home, vkey)
    team.start_collector("--trust", "policy")
    team.run(STEPS["Make the package"])
    a_quarter(team)

    assert "mail ada@example.com" in team.run(STEPS["Watch the fleet"])
    assert not [
        path for path in home.path.glob("fleet/machines/*/*.jsonl*") if path.is_file() and b"hush" in path.read_bytes()
    ]
    assert not list(home.path.glob("[ae]??/.local/state/*/*.sealed/*.frames"))
    team.run("arcaeon-adapter verify fleet --since 2026-02-01 --until 2026-02-28", code=3)
    team.stop_collector()
    assert "Intact, with all" in team.run(STEPS["Prove a month"])
    team.run(STEPS["Erase, and let rows expire"])
    assert not team.run("arcaeon-adapter log fleet --identity ~/.keys/payloads.key --grep ada@example.com")

    del home.env["LD_PRELOAD"]
    assert "cosigned by w" in team.run("arcaeon-adapter verify march --trust policy")
    check_with_go(home, vkey)
    report = json.loads(team.run("arcaeon-adapter report --json fleet --since 2026-03-01 --until 2026-03-31"))
    assert by_tool(report) == [("claude-code", "Bash", 12, 0), ("shop", "echo", 12, 0)]
    assert count_in_s3(team) == (by_tool(report), by_tool(report))

    team.run(f"cp fleet/collector.vkey {PEERS / 'check.go'} .; cp policy policy.txt")
    for _, script, shown in steps("auditor"):
        assert_shows(team.run(script), shown)


def test_a_job_with_only_managed_harnesses_and_no_server_follows_the_guide(own_network, home):
    team = Team(home)
    team.start_collector()
    team.run(STEPS["Make the package"])
    runner = Machine(home, "runner")
    steps_of_job = STEPS["Record in CI"].replace("./run-agent", "")
    said = runner.run(f"rm -r ~/.cursor ~/.claude; exec 2>&1; BUILD_ID=1\n{steps_of_job}")
    assert "managed hooks already record claude-code, codex, copilot" in said
    assert "/etc/arcaeon-adapter: an administrator" in runner.run("arcaeon-adapter unwrap --everywhere")


def test_one_person_follows_the_guide_with_a_second_account(own_network, home):
    [(_, script, _)] = [step for step in steps("team") if step[0] == "One person"]
    start, rest = script.split(" &\n")
    # A new /home has the second account's folder, and a copy of the binary that this account can reach.
    prepare = f"""
        mount -t tmpfs tmpfs /home; install -d -o nobody /home/audit; cp {BIN} /home; PATH=/home:$PATH
        sudo() {{ if [ "$1" = -u ]; then shift 2; setpriv --reuid=nobody "$@"; else "$@"; fi; }}
    """
    wait = "until [ -s url ]; do sleep 0.02; done"
    check = "arcaeon-adapter fleet /home/audit/fleet; stat -c %U /home/audit/fleet/roster.jsonl"
    script = "\n".join([prepare, f"{start} > url &", wait, rest.replace(" setup ", " setup --yes "), check])
    output = home.run("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", script)
    assert output.endswith("1 machine, and none needs attention.\nnobody\n")


def test_the_service_files_start_a_collector_under_a_user_that_is_not_root(own_network, home):
    unit = (REPO / "examples/collector/arcaeon-collector.service").read_text()
    unit = dict(re.findall(r"^(\w+)=(.*)$", unit, re.M))
    job = plistlib.loads((REPO / "examples/collector/arcaeon-collector.plist").read_bytes())
    for user, command in (unit["User"], unit["ExecStart"].split()), (job["UserName"], job["ProgramArguments"]):
        assert user != "root"
        folder = os.path.join(home.path, command[2].lstrip("/"))
        collector = home.start(BIN, command[1], folder, *command[3:], stdout=subprocess.PIPE)
        assert collector.stdout.readline() == b"http://127.0.0.1:7433\n"
        collector.terminate()
        assert collector.wait() == 0
