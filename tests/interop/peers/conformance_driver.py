"""The client that the conformance suite judges: a small stdio client before `connect`. Takes the binary and the URL.

It knows nothing of HTTP or OAuth. When an error names a `login` command, it runs that command and asks again.
"""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

BIN, URL = sys.argv[1:]
REVISION = os.environ.get("MCP_CONFORMANCE_PROTOCOL_VERSION", "2025-11-25")
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
IS_STATELESS = REVISION >= "2026-07-28"
INFO = {"name": "driver", "version": "1"}
CAPABILITIES = {"elicitation": {"form": {}}, "roots": {}, "sampling": {}}
MOST_LOGINS = 3
PREFIX = "io.modelcontextprotocol/"


class Client:
    def __init__(self, home):
        browser = shlex.join([sys.executable, str(Path(__file__).with_name("browser.py"))])
        self.environment = {"HOME": home, "BROWSER": browser, "SECRET": CONTEXT.get("client_secret", "")}
        flags = ["--client-metadata-url", "https://conformance-test.local/client-metadata.json"]
        if "client_id" in CONTEXT:
            flags += ["--client-id", CONTEXT["client_id"], "--client-secret-env", "SECRET"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.bridge = subprocess.Popen([BIN, "connect", URL, *flags], env=self.environment, **pipes)
        self.ids = itertools.count()
        self.logins = 0
        self.revision = REVISION

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.bridge.stdin, flush=True)

    def exchange(self, method, params):
        if IS_STATELESS:
            meta = {"protocolVersion": self.revision, "clientInfo": INFO, "clientCapabilities": CAPABILITIES}
            params = params | {"_meta": {PREFIX + key: value for key, value in meta.items()}}
        self.send(id=next(self.ids), method=method, params=params)
        for message in map(json.loads, self.bridge.stdout):
            if "method" not in message:
                return message
            if "id" in message:
                self.send(id=message["id"], result=fill_in(message))
        sys.exit("the bridge has ended")

    def ask(self, method, **params):
        for _ in range(8):
            answer = self.exchange(method, params)
            error, result = answer.get("error", {}), answer.get("result", {})
            if command := re.search("run `arcaeon-adapter (login .*)`", error.get("message", "")):
                self.log_in(shlex.split(command[1]))
            elif error.get("code") == -32022:
                self.revision = error["data"]["supported"][0]
            elif result.get("resultType") == "input_required":
                params = {key: value for key, value in params.items() if key not in ("requestState", "inputResponses")}
                params |= {key: result[key] for key in ["requestState"] if key in result}
                params["inputResponses"] = {key: fill_in(asked) for key, asked in result["inputRequests"].items()}
            else:
                break
        return result

    def log_in(self, arguments):
        self.logins += 1
        if self.logins > MOST_LOGINS:
            sys.exit("the server is never satisfied")
        subprocess.run([BIN, *arguments], env=self.environment, stdin=subprocess.DEVNULL)


def fill_in(request):
    """Accepts a form with its defaults."""
    fields = request.get("params", {}).get("requestedSchema", {}).get("properties", {})
    return {"action": "accept", "content": {name: field.get("default", True) for name, field in fields.items()}}


def arguments_for(tool, tools):
    if tool["name"] == "json_schema_echo":
        return {"schema": next(other for other in tools if other is not tool)["inputSchema"]}
    samples = {"number": 2, "integer": 2, "boolean": True}
    fields = tool.get("inputSchema", {}).get("properties", {})
    return {name: samples.get(field.get("type"), "text") for name, field in fields.items()}


def play(client):
    if IS_STATELESS:
        server = client.ask("server/discover")
    else:
        server = client.ask("initialize", protocolVersion=REVISION, capabilities=CAPABILITIES, clientInfo=INFO)
        client.send(method="notifications/initialized")
    tools = client.ask("tools/list").get("tools", [])
    each_tool = [{"name": tool["name"], "arguments": arguments_for(tool, tools)} for tool in tools]
    for call in CONTEXT.get("toolCalls", each_tool):
        client.ask("tools/call", **call)
    if "resources" in server.get("capabilities", {}):
        for resource in client.ask("resources/list").get("resources", []):
            client.ask("resources/read", uri=resource["uri"])
    if "prompts" in server.get("capabilities", {}):
        for prompt in client.ask("prompts/list").get("prompts", []):
            client.ask("prompts/get", name=prompt["name"])


with tempfile.TemporaryDirectory() as folder:
    driver = Client(folder)
    try:
        play(driver)
    except SystemExit as end:
        print(end, file=sys.stderr)
    driver.bridge.communicate()
