"""`run` under a program on the official model SDKs, which are the oracle for what each response proposes."""

import collections
import gzip
import json
import re
import shlex
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import BIN, PEERS, REPO, pick, program, until

FILE = REPO / "tests/data/model-streams.json"
CASES = json.loads(FILE.read_text())


def body_of(case):
    def framed(event):
        if isinstance(event, str):
            return event
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n".replace("\n", case.get("line_end", "\n"))

    return "".join(map(framed, case["events"])) if "events" in case else json.dumps(case["body"])


def summary(call):
    return [call.get("tool_use_id"), call["tool"], call["args"]]


def stored_response(name):
    """A response of the Responses API: while it runs, when it has ended, and as events."""
    call = {"type": "function_call", "call_id": f"call-{name}", "name": "ls", "arguments": '{"path": "x"}'}
    asks = {"type": "mcp_approval_request", "id": f"ask-{name}", "name": "send", "arguments": "{}"}
    running = {"id": name, "status": "in_progress", "output": []}
    ended = {"id": name, "status": "completed", "output": [call, asks], "usage": {"input_tokens": 5}}
    events = [
        {"type": "response.created", "response": running},
        {"type": "response.output_item.added", "item": call | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "delta": '{"path":'},
        {"type": "response.output_item.done", "item": call},
        {"type": "response.completed", "response": ended},
    ]
    return running, ended, [event | {"sequence_number": number} for number, event in enumerate(events)]


def stored_interaction(name):
    """An interaction: while it runs, when it has ended, and as events."""
    call = {"type": "function_call", "id": f"call-{name}", "name": "ls", "arguments": {"path": "x"}}
    running = {"id": name, "status": "in_progress"}
    ended = {"id": name, "status": "requires_action", "usage": {"total_input_tokens": 5}}
    pieces = [{"type": "arguments_delta", "arguments": text} for text in ('{"path":', '"x"}')]
    events = [
        {"event_type": "interaction.created", "interaction": running},
        {"event_type": "step.start", "index": 0, "step": call | {"arguments": {}}},
        *({"event_type": "step.delta", "index": 0, "delta": piece} for piece in pieces),
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": ended},
    ]
    return running, ended | {"steps": [call]}, [event | {"event_id": str(n)} for n, event in enumerate(events)]


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def stored(self, name):
        return stored_response(name) if "/responses" in self.path else stored_interaction(name)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = request.get("model") or re.search(r"/models/(\d+)", self.path)[1]
        if name.isdigit():
            return self.answer(CASES[int(name)])
        running, _, events = self.stored(f"{self.path.rsplit('/')[-1]}-{name}")
        if request.get("background"):
            return self.answer({"events": events[:3]} if request.get("stream") else {"body": running})
        approved = [item["approval_request_id"] for item in request["input"] if item.get("approve")]
        ran = [{"type": "mcp_call", "id": "ran", "approval_request_id": asked} for asked in approved]
        return self.answer({"body": running | {"status": "completed", "output": ran}})

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        running, ended, events = self.stored(url.path.rsplit("/")[-1])
        self.server.fetches[url.path] += 1
        if last := query.get("starting_after") or query.get("last_event_id"):
            self.server.fetches[url.path] = 3
            return self.answer({"events": events[int(last) + 1 :]})
        return self.answer({"body": running if self.server.fetches[url.path] < 3 else ended})

    def answer(self, case):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if "events" in case else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(body_of(case).encode()))


@pytest.fixture
def model(home):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.fetches = collections.Counter()
        threading.Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        home.env |= {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
        home.env |= dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], "dummy-key")
        yield
        server.shutdown()


def test_a_response_that_the_sdks_poll_or_resume_has_each_call_result_and_token_once(home, model):
    sdks = [program("models"), PEERS / "model_sdks.py", "--later"]
    found = json.loads(home.run(BIN, "run", "--raw", "--fail-closed", "--ledger", home.ledger, "--", *sdks))
    rows = home.rows()
    assert len(found) == 6 and [summary(row) for row in rows if row["evt"] == "tool_proposed"] == found
    assert sorted(row["proposal"] for row in rows if row["evt"] == "tool_result") == [1, 2, 3, 4, 5, 6]
    assert sum(row.get("input_tokens", 0) for row in rows) == 4 * 5
    assert pick([row for row in rows if "fetched" in row], "model_call", "model") == ["polled", "resumed"] * 2
    # No recorder saw the four functions run, which is all that the verdict holds against the ledger.
    home.run(BIN, "verify", "--strict", home.ledger)
    verdict = home.run(BIN, "verify", "--strict", "--complete", home.ledger, code=1)
    assert re.findall(r"(?m)^  (\d+ .*):", verdict) == ["4 unrecorded calls"]
    counts = json.loads(home.run(BIN, "reconcile", home.ledger, "--json", code=1))["counts"]
    assert {kind: count for kind, count in counts.items() if count} == {"hosted": 1, "refused": 1, "unrecorded": 4}


@pytest.mark.parametrize("flags", [[], ["--fail-closed"]], ids=str)
def test_the_rows_have_the_calls_that_the_sdks_find(home, model, flags):
    sdks = [program("models"), PEERS / "model_sdks.py", FILE]
    found = home.run(BIN, "run", "--raw", "--ledger", home.ledger, *flags, "--", *sdks)
    assert found == home.run(*sdks)

    rows = home.complete_rows()
    home.original_verdict()
    assert "dummy-key" not in json.dumps(rows)
    for number, (case, (by_sdk, totals)) in enumerate(zip(CASES, map(json.loads, found.splitlines()), strict=True)):
        own = [row for row in rows if row.get("model") == str(number)]
        recorded = [summary(row) for row in own if row["evt"] == "tool_proposed"]
        assert recorded == [summary(call) for call in case["calls"]], case["name"]
        assert totals.items() <= own[-1].items(), case["name"]
        if own[-1]["status"] == "error":
            assert isinstance(by_sdk, str), case["name"]
        else:
            assert (by_sdk == recorded) == ("sdk_differs" not in case), (case["name"], by_sdk)


@pytest.mark.parametrize("stop", ["read -r _", "kill -TSTP $$"])
def test_an_agent_that_is_suspended_gives_the_shell_back(home, stop):
    def tmux(*arguments, code=0):
        return home.run("tmux", "-f", "/dev/null", "-S", "tmux.socket", *arguments, code=code)

    def see(pattern):
        until(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.M))

    # In a file, since the shell shows a job's command line, and the screen may wrap that at any of these words.
    script = f"trap 'echo interrupted' INT; echo ready; {stop}; echo back; read -r _; read -r _; exit 7"
    (home.path / "agent.sh").write_text(script)
    tmux("new-session", "-d", "-x", "200", "bash", "--norc")
    try:
        tmux(
            "send-keys",
            shlex.join([BIN, "run", "--ledger", home.ledger, "--vendor=openai", "--", "sh", "agent.sh"]),
            "Enter",
        )
        see("^ready")
        if stop.startswith("read"):
            tmux("send-keys", "C-z")
        see("Stopped")
        tmux("send-keys", "echo go''on; fg; echo code $?", "Enter")
        # Until then the shell has the terminal in raw mode, where Enter ends no line.
        see("^goon")
        if stop.startswith("read"):
            tmux("send-keys", "Enter")
        see("^back")
        tmux("send-keys", "C-c")
        see("interrupted$")
        tmux("send-keys", "Enter", "Enter")
        see("^code 7")
        assert len(re.findall("interrupted$", tmux("capture-pane", "-p"), re.M)) == 1
    finally:
        tmux("kill-server", code=None)
