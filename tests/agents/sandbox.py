"""Runs one client against the scripted model. Usage: sandbox.py JOB.json

This is the first process of new network and PID namespaces. So the client can reach nothing but the model, and
nothing that it starts outlives the run.
"""

import functools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import model

# Only there to end a run that has failed.
PATIENCE_SECONDS = 120


def until(what, is_done):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit(f"never happened: {what}")
        time.sleep(0.02)


def text_of(path):
    return path.read_text() if path.exists() else ""


def recorders_are_running(binary):
    def runs_it(process):
        try:
            is_shipper = b"--background" in (process / "cmdline").read_bytes()
            return os.path.samefile(process / "exe", binary) and not is_shipper
        except OSError:
            return False

    return any(runs_it(process) for process in Path("/proc").glob("[0-9]*"))


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Headless:
    def __init__(self, command, environment, output):
        streams = {"stdin": subprocess.DEVNULL, "stdout": output.open("w"), "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)

    def signal(self, name):
        os.killpg(self.process.pid, getattr(signal, name))

    def has_exited(self):
        return self.process.poll() is not None


class OnTerminal:
    def __init__(self, command, environment, output):
        self.environment = environment | {"LANG": "C.UTF-8"}
        self.output = output
        self.tmux("new-session", "-d", "-x", "160", "-y", "50", *command).check_returncode()

    def tmux(self, *arguments):
        command = ["tmux", "-S", self.output.with_name("tmux"), *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def see(self, pattern):
        def is_on_screen():
            screen = self.tmux("capture-pane", "-p").stdout
            self.output.write_text(screen)
            return re.search(pattern, screen)

        until(f"{pattern!r} on the screen", is_on_screen)

    def press(self, keys):
        self.tmux("send-keys", keys)

    def hold(self, key):
        """Presses a key again and again, until the client exits."""
        until(f"an exit on {key}", lambda: self.press(key) or self.has_exited())

    def has_exited(self):
        return self.tmux("has-session").returncode != 0


def main(job):
    folder = Path(job["folder"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if job["beside"]:
        command, port = job["beside"]
        subprocess.Popen(command, env=job["environment"])
        until("the server's start", lambda: is_open(port))
    for command in job["first"]:
        subprocess.run(command, env=job["environment"], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)

    # Some clients go ahead without a server that is slow to start. The model's first answer waits for them all.
    ledger = Path(job["ledger"])
    earlier = len(text_of(ledger).splitlines())

    def have_servers_started():
        rows = [json.loads(line) for line in text_of(ledger).split("\n")[earlier:-1]]
        return {row["server"] for row in rows if row["evt"] == "tools_list"} >= set(job["servers"])

    transcript = (folder / "requests.jsonl").open("w")
    await_servers = functools.cache(lambda: until("the servers' start", have_servers_started))
    server = model.server(job["scripts"], job["reply"], transcript, await_servers, job["is_troubled"])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"

    client = (OnTerminal if job["on_terminal"] else Headless)(
        [word.replace("{model}", url) for word in job["command"]],
        {name: value.replace("{model}", url) for name, value in job["environment"].items()},
        folder / "client.out",
    )
    for action, argument in job["user"]:
        if action == "find":
            until(f"the file {argument}", Path(argument).exists)
        elif action == "read":
            until(f"the text in {argument}", lambda wanted=argument: wanted[1] in text_of(Path(wanted[0])))
        elif action == "await_row":
            until(f"a {argument} row", lambda evt=argument: f'"evt": "{evt}"' in text_of(ledger))
        else:
            getattr(client, action)(argument)
    until("the client's exit", client.has_exited)
    until("the recorders' exits", lambda: not recorders_are_running(job["binary"]))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
