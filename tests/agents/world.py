"""A scratch home and project in which all five clients are set up, each with the same two MCP servers."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
REPO = HERE.parent.parent
MODULES = REPO / "target/agents/node_modules"
BIN = os.environ.get("ADAPTER", str(REPO / "target/release/arcaeon-adapter"))
KEY = "dummy-key"


@dataclass
class Client:
    """How to start a client. The sandbox fills in {model}, the model's address."""

    command: list
    # The arguments that come before the prompt, without a terminal and with one.
    headless: list
    on_terminal: list
    variables: dict

    def resuming(self, words):
        """The arguments before a prompt that resume a conversation without a terminal, given those that do on one."""
        return [*words, *self.headless] if self.headless[0].startswith("-") else [*self.headless, *words]


CLIENTS = {
    "claude-code": Client(
        [MODULES / "@anthropic-ai/claude-code-linux-x64/claude"],
        ["-p"],
        [],
        {"ANTHROPIC_BASE_URL": "{model}", "ANTHROPIC_AUTH_TOKEN": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "codex": Client(
        [MODULES / ".bin/codex", "-c", 'model_providers.scripted.base_url="{model}/v1"'],
        ["exec"],
        [],
        {"SCRIPTED_KEY": KEY},
    ),
    "gemini": Client(
        [MODULES / ".bin/gemini", "--model", "gemini-2.5-pro", "--yolo"],
        ["-p"],
        ["-i"],
        {"GOOGLE_GEMINI_BASE_URL": "{model}", "GEMINI_API_KEY": KEY},
    ),
    "copilot": Client(
        [MODULES / "@github/copilot-linux-x64/copilot", "--allow-all-tools", "--deny-tool=shell(touch)"],
        ["-p"],
        ["-i"],
        {
            "COPILOT_PROVIDER_BASE_URL": "{model}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        },
    ),
    "opencode": Client(
        [MODULES / "opencode-linux-x64/bin/opencode"],
        ["run"],
        ["--prompt"],
        {"SCRIPTED_URL": "{model}/v1", "OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"},
    ),
}

CODEX_CONFIG = """\
check_for_update_on_startup = false
model_provider = "scripted"
sandbox_mode = "danger-full-access"
model_providers.scripted = {{ name = "scripted", env_key = "SCRIPTED_KEY", wire_api = "responses" }}
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}

[projects."{project}"]
trust_level = "trusted"
"""


class World:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.project = folder / "project"
        self.ledger = self.home / ".local/state/arcaeon-adapter/seam.log.jsonl"
        # What each command is started through.
        self.entrance = []
        (folder / "tmp").mkdir(parents=True)
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        self.environment = {"PATH": path, "HOME": str(self.home), "TMPDIR": str(folder / "tmp"), "TZ": "UTC"}
        subprocess.run(["git", "init", "-q", self.project], check=True, env=self.environment)

        # With these, `npx` finds the servers without a network.
        (self.project / "node_modules").symlink_to(MODULES)
        self.write(self.project / "package.json", {})
        self.write(".npmrc", "offline=true\n")
        self.servers = {
            "everything": ["-y", "@modelcontextprotocol/server-everything"],
            "fs": ["-y", "@modelcontextprotocol/server-filesystem", str(self.project)],
        }
        self.set_up_clients()

    def write(self, path, content):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def set_up_clients(self):
        project = str(self.project)
        servers = {name: {"command": "npx", "args": args} for name, args in self.servers.items()}

        allowed = ["Bash", "Write", "Edit", "Read", "Agent", "mcp__everything", "mcp__fs", "mcp__shop"]
        permissions = {"defaultMode": "default", "allow": allowed, "deny": ["Bash(touch:*)"]}
        self.write(".claude/settings.json", {"permissions": permissions})
        trust = {project: {"hasTrustDialogAccepted": True}}
        self.write(".claude.json", {"hasCompletedOnboarding": True, "projects": trust, "mcpServers": servers})

        tables = [
            f'\n[mcp_servers.{name}]\ncommand = "npx"\nargs = {json.dumps(args)}\n'
            "required = true\nstartup_timeout_sec = 120\n"
            for name, args in self.servers.items()
        ]
        self.write(".codex/config.toml", CODEX_CONFIG.format(project=project) + "".join(tables))

        self.write(".codex/rules/default.rules", 'prefix_rule(pattern = ["touch"], decision = "forbidden")\n')

        gemini = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "mcpServers": servers,
        }
        self.write(".gemini/settings.json", gemini)
        self.write(".gemini/trustedFolders.json", {project: "TRUST_FOLDER"})
        rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 900\n'
        self.write(".gemini/policies/touch.toml", rule)

        self.write(".copilot/config.json", {"trustedFolders": [project]})
        local = {name: {"type": "local", "tools": ["*"], **server} for name, server in servers.items()}
        self.write(".copilot/mcp-config.json", {"mcpServers": local})

        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "{env:SCRIPTED_URL}", "apiKey": KEY},
            "models": {"scripted": {}},
        }
        opencode = {
            "model": "scripted/scripted",
            "provider": {"scripted": provider},
            "permission": {"bash": {"*": "allow", "touch *": "deny"}},
            "mcp": {
                name: {"type": "local", "command": ["npx", *args], "timeout": 120000}
                for name, args in self.servers.items()
            },
        }
        self.write(".config/opencode/opencode.json", opencode)

    def remove_servers(self):
        self.servers = {}
        self.set_up_clients()

    def use_remote_server(self, name, url):
        """Gives each client this server alone, in its own manner."""
        self.remove_servers()
        self.servers = {name: url}
        entries = {
            ".claude.json": ("mcpServers", {"type": "http", "url": url}),
            ".gemini/settings.json": ("mcpServers", {"httpUrl": url}),
            ".copilot/mcp-config.json": ("mcpServers", {"type": "http", "url": url, "tools": ["*"]}),
            ".config/opencode/opencode.json": ("mcp", {"type": "remote", "url": url, "timeout": 120000}),
        }
        for path, (key, entry) in entries.items():
            self.write(path, json.loads((self.home / path).read_text()) | {key: {name: entry}})
        with (self.home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[mcp_servers.{name}]\nurl = "{url}"\nrequired = true\nstartup_timeout_sec = 120\n')

    def overlay_etc(self, folder):
        """From now on each command has a mount namespace of its own, in which /etc also has this folder's files."""
        mount = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"'
        self.entrance = ["unshare", "--mount", "sh", "-c", mount, folder]

    def new_files(self):
        """What the tools have made in the project."""
        return {path.name for path in self.project.glob("[!.]*")} - {"node_modules", "package.json"}

    def adapter(self, *arguments, exits=0, program=BIN, stdin=None):
        ran = subprocess.run(
            [*self.entrance, program, *arguments],
            input=stdin,
            cwd=self.project,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == exits, ran.stdout + ran.stderr
        return ran.stdout

    def on_terminal(self, *arguments):
        """What a command prints on a terminal of 120 columns."""
        command = f"stty cols 120 rows 50; {shlex.join([BIN, *arguments])}"
        environment = self.environment | {"NO_COLOR": "1"}
        ran = subprocess.run(
            ["script", "-qec", command, "/dev/null"],
            stdin=subprocess.DEVNULL,
            cwd=self.project,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def run(
        self,
        name,
        scripts,
        user=(),
        on_terminal=False,
        trusts_hooks=True,
        under=(),
        mode=None,
        is_troubled=False,
        beside=None,
        first=(),
        prompt="Follow script main.",
        reply="done",
    ):
        """Has a client follow the script "main", until it exits.

        `user` lists what a person does meanwhile: ("find", FILE) waits for a file, ("read", [FILE, TEXT]) for text in
        one, ("await_row", EVT) for a row, ("see", PATTERN) for text on the terminal, ("press", KEYS) types,
        ("hold", KEY) presses a key until the client exits, and ("signal", NAME) signals the client's process group.

        `under` is a command that starts the client, and `mode` replaces the arguments before its prompt.

        `beside` is the command and the port of a server to start on the client's network, and `first` lists commands
        to run there before the client.
        """
        client = CLIENTS[name]
        flags = ["--dangerously-bypass-hook-trust"] if name == "codex" and trusts_hooks else []
        mode = mode or (client.on_terminal if on_terminal else client.headless)
        job = {
            "command": [*under, *map(str, client.command), *mode, prompt, *flags],
            "environment": self.environment | client.variables,
            "scripts": {
                name: [[(call.tool, call.arguments) for call in step] for step in steps]
                for name, steps in scripts.items()
            },
            "reply": reply,
            "user": user,
            "beside": beside,
            "first": first,
            "is_troubled": is_troubled,
            "on_terminal": on_terminal,
            "servers": list(self.servers),
            "folder": str(self.folder),
            "ledger": str(self.ledger),
            "binary": BIN,
        }
        self.write(self.folder / "job.json", job)
        namespaces = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        ran = subprocess.run(
            [*self.entrance, *namespaces, sys.executable, "-B", HERE / "sandbox.py", self.folder / "job.json"],
            cwd=self.project,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stderr + self.client_output()

    def client_output(self):
        return (self.folder / "client.out").read_text()
