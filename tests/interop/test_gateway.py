"""`run` under a program on the official model SDKs, which are the oracle for what each response proposes."""

import gzip
import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import BIN, PEERS, REPO, program, until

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


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        case = CASES[int(request.get("model") or re.search(r"/models/(\d+)", self.path)[1])]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if "events" in case else "application/json")
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(body_of(case).encode()))


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("flags", [[], ["--fail-closed"]], ids=str)
def test_the_rows_have_the_calls_that_the_sdks_find(home, model, flags):
    home.env |= {"ANTHROPIC_BASE_URL": model, "OPENAI_BASE_URL": f"{model}/v1", "GOOGLE_GEMINI_BASE_URL": model}
    home.env |= dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], "dummy-key")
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
