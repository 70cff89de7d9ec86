"""Commands, flags, exit codes, JSON fields and CSV columns of release 1.1.0 are still there. More may be added.

Each test does the same thing with both binaries, and expects of today's what the old one did.
"""

import csv
import http.client
import http.server
import io
import json
import re
import shlex
import shutil
import threading
import urllib.parse

import pytest
from support import (
    DATA,
    LEDGER,
    NEW,
    OLD,
    Home,
    call,
    hook_event,
    is_meaning,
    line,
    long_flags,
    lost_fields,
    lost_rows,
    of,
    section,
)


def verbs(home, binary):
    """The commands that --help lists, under one heading or several."""
    listed = home.output(binary, "--help").split("\nArguments:")[0]
    return set(re.findall(r"^  ([a-z]+)  ", listed, re.M)) - {"help"}


def offered(help_text):
    """Each flag in a --help, with its short form, whether it takes a value, and the values that it lists."""
    facts = set()
    for entry in section(help_text):
        flag = re.match(r"(?:(-\w), )?(--[\w-]+)( <)?", entry)
        name = flag[2] if flag else "argument"
        if flag:
            facts.add(f"{name} VALUE" if flag[3] else name)
        if flag and flag[1]:
            facts.add(f"{flag[1]} for {name}")
        for values in re.findall(r"\[possible values: (.*?)\]", entry):
            facts |= {f"{name} may be {value}" for value in values.split(", ")}
        # Once a value has a description, clap lists them all in this other form.
        facts |= {f"{name} may be {value}" for value in re.findall(r" - ([\w-]+)(?=:| -|$)", entry)}
    return facts


def test_every_command_and_flag_is_still_there(home):
    old_verbs = verbs(home, OLD)
    assert old_verbs and old_verbs <= verbs(home, NEW)
    for command in [[], *([verb] for verb in sorted(old_verbs))]:
        old, new = (home.output(binary, *command, "--help") for binary in (OLD, NEW))
        assert "--help" in offered(old)
        assert offered(old) - offered(new) == set(), command


def transcripts(home, binary):
    for transcript in sorted(DATA.glob("wire/*.txt")):
        home.play(binary, transcript)


def every_option(home, binary):
    flags = "--raw --bind-inputs --fail-closed --session s --authority principal=p --authority capability_version=1"
    for transcript in sorted(DATA.glob("wire/*.txt")):
        home.play(binary, transcript, *flags.split())


def odd_frames(home, binary):
    recorder = home.recorder(binary, "--max-frame", "500", "--server", "odd", mute=True)
    parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    recorder.send(call(1, _meta={"traceparent": parent, "claudecode/toolUseId": "use-1"}))
    recorder.say(line({"id": "1", "result": {"isError": True}}))
    recorder.send(call(2, "lone \ud83d") + call(2) + b"no JSON\n" + call(3, "large" * 200))
    recorder.say(line({"id": 2, "result": {}}))
    recorder.say(b"a banner\n")
    recorder.say(line({"id": 2, "result": "large" * 200}))
    for number, description in (4, "before"), (5, "after"):
        recorder.send(line({"id": number, "method": "tools/list"}))
        recorder.say(line({"id": number, "result": {"tools": [{"name": "echo", "description": description}]}}))
    recorder.finish()


def troubles(home, binary):
    home.run(binary, "--ledger", LEDGER, "--", "./no-such-server", code=127)
    home.write(LEDGER, home.read(LEDGER) + '{"half a row": ')
    recorder = home.recorder(binary)
    recorder.ask(call(1))
    recorder.process.terminate()
    recorder.process.wait()
    home.kill_a_busy_recorder(binary)
    home.record(binary)


def hooks(home, binary):
    home.hook(binary, "SessionStart", source="startup")
    for call_id in "changed", "fails", "denied", "never ends":
        home.hook(binary, "PreToolUse", call_id)
    home.hook(binary, "PostToolUse", "changed", tool_input={"command": "another"}, duration_ms=5)
    home.hook(binary, "PostToolUseFailure", "fails", error="exit 1")
    home.hook(binary, "PermissionDenied", "denied")
    home.hook(binary, "SessionEnd")


class Upstream(http.server.BaseHTTPRequestHandler):
    """Answers the call with the id 1, and refuses any other."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = line({"id": 1, "result": {"content": []}}) if request["id"] == 1 else b""
        self.send_response(200 if body else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def over_http(home, binary):
    with http.server.HTTPServer(("127.0.0.1", 0), Upstream) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{upstream.server_port}/mcp"
        proxy = home.start(binary, "http", "--ledger", LEDGER, "--upstream", url, "--listen", "0")
        address = urllib.parse.urlsplit(proxy.stdout.readline().decode().strip())
        for number in 1, 2:
            client = http.client.HTTPConnection(address.netloc, timeout=120)
            client.request("POST", address.path, call(number), {"Content-Type": "application/json"})
            client.getresponse().read()
            client.close()
        proxy.terminate()
        assert proxy.wait() == 0
        upstream.shutdown()


TRAFFIC = [transcripts, every_option, odd_frames, troubles, hooks, over_http]


@pytest.mark.parametrize("traffic", TRAFFIC)
def test_the_same_traffic_gives_rows_with_the_same_fields_and_meaning(home, other_home, traffic):
    traffic(other_home, OLD)
    traffic(home, NEW)
    old, new = other_home.rows(), home.rows()
    assert any(row["evt"] == "tool_call" for row in old)
    assert lost_fields(old, new) == []
    assert lost_rows(old, new, is_meaning) == []
    home.verify_with_both()


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A home with a file of each kind, made by the old binary."""
    with Home(tmp_path_factory.mktemp("samples") / "home") as home:
        for traffic in TRAFFIC:
            traffic(home, OLD)
        home.write("agent.vkey", home.keygen(OLD))
        home.write("policy.txt", f"log {home.read('agent.vkey')}\nquorum none\n")
        home.run(OLD, "pin", LEDGER, "--key", "agent.key", "--witness", "pins.jsonl")
        number = next(number for number, row in enumerate(home.rows(), 1) if "args_digest" in row)
        home.run(OLD, "prove", LEDGER, "--line", str(number), "--out", "call.tlog-proof")
        home.write("payload.json", '{"n": 1}')

        lines = home.read(LEDGER).splitlines(keepends=True)
        home.write("cut.jsonl", "".join(lines[:3]))
        home.write("broken.jsonl", "".join(lines[:1] + lines[2:]))
        home.write("empty.jsonl", "")
        home.write("unchained.jsonl", '{"evt": "note"}\n')
        home.write("bad.json", "{")
        servers = {"a": {"command": "a"}, "far": {"url": "https://example.com/mcp"}, "odd": {"command": "a -b"}}
        home.write("mixed.json", json.dumps({"mcpServers": servers}))
        home.write(".claude.json", json.dumps({"mcpServers": {"odd": {"command": "a", "args": ["b"]}}}))
        home.run(OLD, "wrap", "claude-code", "--hooks", "--ledger", LEDGER)
        shutil.copytree(DATA / "stored/1.1.0", home.path / "stored")
        yield home


EVIDENCE = "--witness pins.jsonl --ns seam.jsonl --vkey VKEY --checkpoint seam.jsonl.checkpoint"
COMMANDS = f"""
    verify --json {LEDGER}
    verify --json --complete --strict {LEDGER}
    verify --json {LEDGER} {EVIDENCE}
    verify --json {LEDGER} --trust policy.txt --offline
    verify --json cut.jsonl {EVIDENCE}
    verify --json --complete cut.jsonl
    verify --json broken.jsonl
    verify --json empty.jsonl
    verify --json unchained.jsonl
    verify --json --strict unchained.jsonl
    verify --json missing.jsonl
    verify --json call.tlog-proof --vkey VKEY
    verify --json call.tlog-proof --vkey VKEY --payload payload.json
    verify call.tlog-proof
    verify --no-such-flag
    log --json {LEDGER}
    log --json {LEDGER} --since 2020-01-01 --until 2999-01-01 --server odd --tool echo --status error
    log --json {LEDGER} --session killed --payload payload.json
    log {LEDGER}
    log broken.jsonl
    log missing.jsonl
    log --since never {LEDGER}
    report --json {LEDGER}
    report --json {LEDGER} {EVIDENCE}
    report --json broken.jsonl empty.jsonl missing.jsonl
    report --html page.html {LEDGER}
    export --format csv {LEDGER}
    export --format csv broken.jsonl
    export --format otlp {LEDGER}
    export {LEDGER}
    show --json REFERENCE {LEDGER} {EVIDENCE}
    show 00000000 {LEDGER}
    watch {LEDGER}
    reconcile --json stored/model.jsonl
    reconcile {LEDGER}
    log --json stored/sealed.jsonl --identity stored/payloads.key
    erase stored/sealed.jsonl --identity stored/payloads.key --yes
    erase stored/sealed.jsonl --identity stored/payloads.key
    pack --json {LEDGER} --out pack {EVIDENCE}
    pack broken.jsonl --out pack
    verify --json stored/year-pack
    rotate --json {LEDGER}
    rotate missing.jsonl
    prune stored/year.jsonl --older-than 1d --force --yes
    prune {LEDGER}
    digest --json payload.json
    digest bad.json
    keygen --json --origin example.com/other --out other.key
    keygen --origin example.com/other --out agent.key
    keygen --origin 'not a name' --out other.key
    pin --json {LEDGER} --key agent.key --witness pins.jsonl --trust policy.txt
    pin --json cut.jsonl --key agent.key
    pin --json missing.jsonl --key agent.key
    pin {LEDGER}
    prove --json {LEDGER} --line 2 --out other.tlog-proof
    prove {LEDGER} --line 0 --out other.tlog-proof
    prove cut.jsonl --line 2 --out other.tlog-proof
    prove broken.jsonl --line 2 --out other.tlog-proof --checkpoint seam.jsonl.checkpoint
    wrap --json --config mixed.json
    wrap --json --dry-run claude-code --hooks --raw --only odd
    wrap --config bad.json
    wrap --key agent.key
    unwrap --json claude-code
    status --json claude-code
    status --json --config mixed.json
    status --config bad.json
    selftest --json
    demo
    completions bash
    completions --man
    completions
    --version
    -- sh -c 'exit 7'
    -- sh -c 'kill -TERM $$'
    -- ./payload.json
    -- ./no-such-server
    --fail-closed --ledger . -- true
    --ledger . -- true
    --authority nobody -- true
    http --upstream not-a-url
    connect not-a-url
    gateway --upstream not-a-url
    run -- sh -c 'exit 7'
    login no-such-server
    logout no-such-server
    hook claude-code
    hook no-such-client
    hook claude-code --fail-closed --ledger .
"""
COMMANDS = [text.strip() for text in COMMANDS.strip().splitlines()]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_exit_code_fields_and_columns(home, other_home, samples, command):
    reference = of(samples.rows(), "tool_call")[0]["chain"]
    words = shlex.split(command.replace("VKEY", samples.read("agent.vkey")).replace("REFERENCE", reference))
    stdin = hook_event("PreToolUse", "a") if words[0] == "hook" else b""
    home.copy_from(samples)
    other_home.copy_from(samples)
    # For a program that it does not know, `run` needs a base URL, as the changelog says.
    exported = ["env", "OPENAI_BASE_URL=http://127.0.0.1:9"] if words[0] == "run" else []
    old = other_home.run(*exported, OLD, *words, stdin=stdin, code=None)
    new = home.run(*exported, NEW, *words, stdin=stdin, code=old.returncode)
    if "--json" in words or "otlp" in words:
        old_values, new_values = ([json.loads(text) for text in done.stdout.splitlines()] for done in (old, new))
        assert old_values
        assert lost_fields(old_values, new_values) == []
    if "csv" in words:
        old_columns, new_columns = (next(csv.reader(io.StringIO(done.stdout.decode()))) for done in (old, new))
        assert new_columns[: len(old_columns)] == old_columns


def test_that_list_has_every_command_and_every_json_output(home):
    for verb in verbs(home, OLD):
        tried = [command.split() for command in COMMANDS if command.split()[0] == verb]
        assert tried, verb
        if "--json" in long_flags(section(home.output(OLD, verb, "--help"))):
            assert any("--json" in words for words in tried), verb
