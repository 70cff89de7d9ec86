"""`watch` on a real terminal, which tmux provides."""

import json
import os
import re
import shlex
import signal
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from conftest import BIN, BUILT_IN, call, free_port, until, wait_for_port

# The shell reports how `watch` ended, and whether the terminal's settings are as before.
SCRIPT = """before=$(stty -g); echo shell-text; sh -c 'echo $$ > watch.pid; exec "$@"' sh {}; code=$?
[ "$before" = "$(stty -g)" ] && echo "restored $code"; read -r _"""


class Screen:
    def __init__(self, home, *arguments, variables=()):
        self.home = home
        command = shlex.join(["env", *variables, BIN, "watch", home.ledger, *arguments])
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", SCRIPT.format(command))
        self.see("Chain|chain covers")

    def tmux(self, *arguments, code=0):
        return self.home.run("tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *arguments, code=code)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def see(self, pattern):
        return until(lambda: re.search(pattern, self.text(), re.M))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def calls(self, count):
        """The calls on the screen, once it shows this many entries."""
        text = self.see(rf"(?s)\b{count} shown, following.*").group()
        return re.findall(r"(?:↳ )?(\w+) +(?:ok|error|open|unanswered)\b", text.split("\n", 1)[1])

    def pid(self):
        return int((self.home.path / "watch.pid").read_text())

    def assert_restored(self, code):
        self.see(f"^restored {code}$")
        assert "shell-text" in self.text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def watch(home):
    screens = []
    yield lambda *arguments, **options: screens.append(Screen(home, *arguments, **options)) or screens[-1]
    for screen in screens:
        screen.tmux("kill-server", code=None)


def live_recorder(home, *flags):
    return home.start(*home.recorder("--server", "shop", *flags), *BUILT_IN, stdin=subprocess.PIPE, bufsize=0)


def answer(number):
    line = json.dumps({"id": number, "result": {"text": "at last"}}) + "\n"
    return json.dumps({"method": "script/say", "params": {"hex": line.encode().hex()}}).encode() + b"\n"


def hook(home, session, name, **members):
    event = json.dumps({"session_id": session, "hook_event_name": name, **members})
    home.run(BIN, "hook", "claude-code", "--raw", "--ledger", home.ledger, stdin=event)


def test_a_call_appears_when_it_begins_and_settles_in_place(home, watch):
    recipient = home.run(BIN, "keygen", "--seal", "--out", "key").strip()
    screen = watch("--identity", "key")
    screen.see("Waiting for rows")
    recorder = live_recorder(home, "--seal", recipient)
    recorder.stdin.write(call(1, "hang", {"path": "slow.txt"}).encode())
    screen.see(r"hang +open +0:0\d slow\.txt")
    recorder.stdin.write(call(2, "echo", {"path": "quick.txt"}).encode())
    seconds = screen.see(r"hang +open +(\d+:\d\d) .*\n.*echo +ok").group(1)
    screen.see(rf"hang +open +(?!{seconds})\d+:\d\d")

    recorder.stdin.write(answer(1))
    screen.see(r"hang +ok .*slow\.txt\n.*echo +ok")
    screen.press("Up", "Enter")
    screen.see(r"(?s)path: slow.txt.*Result\n +text: at last.*Chain holds in all 3 rows\n.*q quit")

    screen.press("Enter", "End")
    recorder.stdin.write(call(3, "hang").encode())
    screen.see(r"hang +open")
    recorder.kill()
    screen.see(r"hang +unanswered +pending")
    home.run(*home.recorder(), "true")
    screen.see(r"hang +unanswered +session_ended")
    assert screen.text().count("unanswered") == 1

    home.run(BIN, "erase", home.ledger, "--identity", "key", "--grep", "slow", "--yes")
    screen.see(r"hang +ok .*\(erased\)")
    screen.press("q")
    screen.assert_restored(0)


def test_search_and_filters(home, watch):
    for session, tool, text in [("one", "Read", "alpha"), ("two", "Bash", "beta \x1b[2J token=swordfish")]:
        members = {"tool_use_id": "a", "tool_name": tool, "tool_input": {"command": text}}
        hook(home, session, "UserPromptSubmit", prompt=f"do {session}")
        hook(home, session, "PostToolUse", tool_response=f"{session}-result", **members)
    home.run(*home.recorder("--server", "shop"), *BUILT_IN, stdin=call(1, "echo") + call(2, "refund"))
    screen = watch()
    assert screen.calls(10) == ["Read", "Bash", "echo", "refund"]
    screen.see(r"beta \\u001b\[2J token=<red")

    screen.press("/", "ONE-resulx", "BSpace", "t", "Enter")
    assert screen.calls(1) == ["Read"]
    screen.see("2 calls unread")
    screen.press("Enter")
    screen.see(r"Latest prompt before it .*\n +do one")
    screen.press("Enter", "/", "Enter", "c")
    assert screen.calls(3) == ["Bash"]
    screen.press("c", "s", "s")
    assert screen.calls(4) == ["echo", "refund"]
    screen.press("t", "t")
    screen.see("server shop, status error")
    assert screen.calls(1) == ["refund"]
    screen.press("Escape")
    assert len(screen.calls(10)) == 4


def test_it_starts_at_the_end_and_says_how_far_back_it_has_checked(home, watch):
    home.run(*home.recorder(), *BUILT_IN, stdin="".join(call(number, "echo") for number in range(30_000)))
    ledger = Path(home.ledger)
    ledger.write_text(ledger.read_text().replace("echo", "edit", 1))
    screen = watch()
    screen.see("session ends")
    assert 1000 < int(screen.see(r"Chain holds in the last (\d+) rows, back to \d{4}-").group(1)) < 10_000

    with ledger.open("a") as file:
        file.write(ledger.read_text().splitlines()[-1] + "\n")
    screen.see(r"(?s)NOT VERIFIED.*Chain BROKEN: 1 break in the last")
    screen.press("q")
    screen.assert_restored(1)


def test_it_follows_a_rename(home, watch):
    recorder = live_recorder(home)
    recorder.stdin.write(call(1, "echo").encode())
    screen = watch()
    screen.see("echo +ok")
    os.rename(home.ledger, home.ledger + ".1")
    recorder.stdin.write(call(2, "refund").encode())
    screen.see(r"(?s)echo +ok.*refund +error.*Chain holds in all 4 rows; 1 new file")


def test_no_color_and_a_tiny_terminal(home, watch):
    home.run(*home.recorder(), *BUILT_IN, stdin=call(1, "echo"))
    colour = re.compile(r"\x1b\[(\d+;)*3[1-8][;m]")
    screen = watch()
    assert colour.search(screen.text("-e"))
    screen.tmux("kill-server")
    until(lambda: not Path(f"/proc/{screen.pid()}/fd/0").exists())

    screen = watch(variables=["NO_COLOR=1"])
    screen.see(r"^> .*session ends")
    assert not colour.search(screen.text("-e"))
    screen.press("Enter")
    for columns, rows in [(1, 1), (12, 3), (80, 24)]:
        screen.tmux("resize-window", "-x", str(columns), "-y", str(rows))
        screen.press("PageDown", "Up", "Down")
    screen.press("q")
    screen.see("^restored 0$")


@pytest.mark.parametrize("how", ["C-c", signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_the_terminal_is_restored_however_it_ends(watch, how):
    screen = watch()
    if how == "C-c":
        screen.press(how)
    else:
        os.kill(screen.pid(), how)
    screen.assert_restored(0 if how == "C-c" else 128 + how)


def test_it_shows_the_rows_before_a_rotation_and_goes_on_through_the_next(home, watch):
    recorder = live_recorder(home)
    recorder.stdin.write(call(1, "echo").encode())
    until(lambda: Path(home.ledger).exists() and "echo" in Path(home.ledger).read_text())
    home.run(BIN, "rotate", home.ledger)
    screen = watch()
    screen.see("echo +ok")
    for number in [2, 3]:
        recorder.stdin.write(call(number, "refund").encode())
        until(lambda: "refund" in Path(home.ledger).read_text())
        home.run(BIN, "rotate", home.ledger)
    screen.see(r"(?s)echo +ok.*refund +error.*refund +error.*Chain holds in all 7 rows")
    assert "new file" not in screen.text()


PROPOSED = [{"type": "tool_use", "id": name.lower(), "name": name, "input": {}} for name in ["Hooked", "Unseen"]]


class Model(BaseHTTPRequestHandler):
    """Asks for the calls in PROPOSED, and ends its turn once it has their results."""

    def do_POST(self):
        has_results = b"tool_result" in self.rfile.read(int(self.headers["Content-Length"]))
        content, stop = ([], "end_turn") if has_results else (PROPOSED, "tool_use")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"type": "message", "content": content, "stop_reason": stop}).encode())


def test_a_proposal_its_call_and_its_result_are_one_line(home, watch):
    port = free_port()

    def ask(*messages):
        threading.Thread(target=model.handle_request, daemon=True).start()
        gateway = HTTPConnection("127.0.0.1", port)
        gateway.request("POST", "/v1/messages", json.dumps({"model": "m", "messages": messages}))
        gateway.getresponse().read()

    with HTTPServer(("127.0.0.1", 0), Model) as model:
        upstream = f"http://127.0.0.1:{model.server_port}"
        home.start(BIN, "gateway", "--raw", "--ledger", home.ledger, "--listen", str(port), "--upstream", upstream)
        wait_for_port(port)
        screen = watch()
        prompt = {"role": "user", "content": "go"}
        ask(prompt)
        screen.see("Hooked +unfinished +only the gateway saw it")
        screen.see("tool_use")

        hook(home, "one", "PostToolUse", tool_use_id="hooked", tool_name="Hooked", tool_input={}, tool_response="done")
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": "told"} for call in PROPOSED]
        ask(prompt, {"role": "assistant", "content": PROPOSED}, {"role": "user", "content": results})

    screen.see("Chain holds in all 9 rows")
    screen.see("Unseen +unrecorded +only the gateway saw it")
    screen.see("Hooked +ok")
    assert [screen.text().count(call["name"]) for call in PROPOSED] == [1, 1]
    screen.press("/", "done", "Enter")
    assert screen.calls(1) == ["Hooked"]
    screen.press("Enter")
    screen.see(r"Result\n +done\s+Result, as it went back to the model\n +told")
