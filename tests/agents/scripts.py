"""What the scripted model has each client do, and so what the record must say. This is the tests' oracle."""

import json
from dataclasses import dataclass

OK = ("ok", "")
FAILED = ("error", "")
UNKNOWN = ("unknown", "")
DENIED = ("cancelled", "permission_denied")
INTERRUPTED = ("cancelled", "interrupted")
REJECTED = ("error", "rejected")
NO_END = ("unanswered", "no_end_event")


@dataclass
class Call:
    """A call as the model makes it, and the name, status and reason that the record must give it."""

    tool: str
    arguments: object
    name: str
    outcome: tuple = OK

    def ends(self, outcome):
        return Call(self.tool, self.arguments, self.name, outcome)


def plain(tool, **arguments):
    return Call(tool, arguments, tool)


class Tools:
    """One client's tools, and what its hooks tell of the calls that go wrong."""

    failed_command = FAILED
    failed_file_call = FAILED
    denied = DENIED
    interrupted = INTERRUPTED
    # None if the harness tells nothing at all of such a call.
    unknown_tool = REJECTED
    invalid_input = REJECTED
    names_subagents = True
    tells_reply = True

    def mcp(self, server, tool, **arguments):
        return Call(self.mcp_name.format(server, tool), arguments, tool)

    def read(self, path):
        return self.use_missing(path)

    def invalid(self):
        shell = self.shell("")
        return Call(shell.tool, {"wrong": 1}, shell.name)


class ClaudeCode(Tools):
    mcp_name = "mcp__{}__{}"

    def shell(self, command):
        return plain("Bash", command=command)

    def write(self, path):
        return plain("Write", file_path=path, content="text\n")

    def use_missing(self, path):
        return plain("Read", file_path=path)

    def edit(self, path, old, new):
        return plain("Edit", file_path=path, old_string=old, new_string=new)

    def delegate(self, prompt):
        return [
            plain("Agent", description="help", prompt=prompt, subagent_type="general-purpose", run_in_background=False)
        ]


class Codex(Tools):
    """Its model reaches most tools through a cell of JavaScript, which is no call to its hooks."""

    failed_command = UNKNOWN
    failed_file_call = NO_END
    denied = NO_END
    unknown_tool = None
    invalid_input = None

    def in_cell(self, name, tool, arguments):
        return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))", name)

    def mcp(self, server, tool, **arguments):
        return self.in_cell(tool, f"mcp__{server}__{tool.replace('-', '_')}", arguments)

    def shell(self, command):
        return self.in_cell("Bash", "exec_command", {"cmd": command, "yield_time_ms": 30000}).ends(UNKNOWN)

    def invalid(self):
        return self.in_cell("Bash", "exec_command", {"wrong": 1})

    def patch(self, text):
        return self.in_cell("apply_patch", "apply_patch", f"*** Begin Patch\n{text}\n*** End Patch\n")

    def write(self, path):
        return self.patch(f"*** Add File: {path}\n+text")

    def use_missing(self, path):
        return self.patch(f"*** Update File: {path}\n@@\n-old\n+new")

    def read(self, path):
        return self.shell(f"cat {path}")

    def edit(self, path, old, new):
        return self.patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}")

    def delegate(self, prompt):
        spawn = {"task_name": "help", "message": prompt, "fork_turns": "none"}
        return [
            Call("collaboration/spawn_agent", spawn, "collaborationspawn_agent"),
            Call("collaboration/wait_agent", {"timeout_ms": 120000}, "collaborationwait_agent"),
        ]


class Gemini(Tools):
    mcp_name = "mcp_{}_{}"
    denied = NO_END
    unknown_tool = None
    invalid_input = None
    names_subagents = False

    def shell(self, command):
        return plain("run_shell_command", command=command)

    def write(self, path):
        return plain("write_file", file_path=path, content="text\n")

    def use_missing(self, path):
        return plain("read_file", file_path=path)

    def edit(self, path, old, new):
        return plain("replace", file_path=path, instruction="Fix it.", old_string=old, new_string=new)

    def delegate(self, prompt):
        return [plain("invoke_agent", agent_name="generalist", prompt=prompt)]


class Copilot(Tools):
    mcp_name = "{}-{}"
    denied = NO_END
    interrupted = ("unanswered", "session_ended:harness_end")
    invalid_input = FAILED
    tells_reply = False

    def shell(self, command):
        return plain("bash", command=command, description="run", initial_wait=120)

    def write(self, path):
        return plain("create", path=path, file_text="text\n")

    def use_missing(self, path):
        return plain("view", path=path)

    def edit(self, path, old, new):
        return plain("edit", path=path, old_str=old, new_str=new)

    def delegate(self, prompt):
        return [
            plain("task", name="help", description="help", prompt=prompt, agent_type="general-purpose", mode="sync")
        ]


class Opencode(Tools):
    mcp_name = "{}_{}"

    def shell(self, command):
        return plain("bash", command=command)

    def write(self, path):
        return plain("write", filePath=path, content="text\n")

    def use_missing(self, path):
        return plain("read", filePath=path)

    def edit(self, path, old, new):
        return plain("edit", filePath=path, oldString=old, newString=new)

    def delegate(self, prompt):
        return [plain("task", description="help", prompt=prompt, subagent_type="general")]


TOOLS = {
    "claude-code": ClaudeCode(),
    "codex": Codex(),
    "gemini": Gemini(),
    "copilot": Copilot(),
    "opencode": Opencode(),
}


def rejected_calls(tools):
    return [plain("no_such_tool", x=1).ends(tools.unknown_tool), tools.invalid().ends(tools.invalid_input)]


def everyday(tools, project):
    """Shell, file and MCP calls; parallel and identical ones; failures; a denial; and a subagent."""
    echo = tools.mcp("everything", "echo", message="same")
    append = tools.shell("echo same >> twice")
    main = [
        [tools.shell("echo > by-shell")],
        [tools.write(f"{project}/by-file-tool")],
        [tools.mcp("fs", "create_directory", path=f"{project}/by-server")],
        [echo, echo, append, append],
        [tools.shell("exit 3").ends(tools.failed_command)],
        [tools.use_missing(f"{project}/missing").ends(tools.failed_file_call)],
        [tools.mcp("fs", "read_text_file", path=f"{project}/missing").ends(FAILED)],
        [tools.shell("touch forbidden").ends(tools.denied)],
        *([call] for call in rejected_calls(tools) if call.outcome),
        *([call] for call in tools.delegate("Follow script helper.")),
        [tools.mcp("everything", "get-sum", a=1, b=2)],
    ]
    helper = [[tools.shell("echo > by-subagent")], [tools.mcp("everything", "echo", message="from the subagent")]]
    return {"main": main, "helper": helper}


# What those calls leave in the project.
EVERYDAY_FILES = {"by-shell", "by-file-tool", "by-server", "twice", "by-subagent"}


def slow(tools, outcome):
    """One call that ends, and one that runs until somebody stops it."""
    return {"main": [[tools.shell("true")], [tools.shell("echo > started; sleep 600").ends(outcome)]]}
