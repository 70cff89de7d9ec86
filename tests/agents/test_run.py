"""With and without `run`, the same mock gets the same request by the same way, or `run` refuses at the start."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
import trial
from endpoints import ANTHROPIC, PROGRAMS
from world import BIN

WAYS = [
    pytest.param(program, way, id=f"{name}: {way.name}") for name, program in PROGRAMS.items() for way in program.ways
]
# Ids, digests and times, which differ between any two runs.
VOLATILE = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32,}|cch=\w+|\b(ses|msg)_[\w-]+|\b\d{10,}(\.\d+)?"
)
# These concern one connection, and not the request. The body is compared itself.
CONNECTION_HEADERS = {"connection", "keep-alive", "content-length"}


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    trial.make_certificates(folder)
    return folder


@pytest.fixture
def folder():
    # The path must be short, since clients put Unix sockets under it.
    path = Path(tempfile.mkdtemp(prefix="run"))
    yield path
    shutil.rmtree(path)


def facts(request, program):
    """The request as a set of lines, so that a failure shows only what differs."""

    def lines(path, value):
        if isinstance(value, dict | list):
            for key, member in value.items() if isinstance(value, dict) else enumerate(value):
                yield from lines(f"{path}/{key}", member)
        else:
            yield from (f"{path}:{number}: {line}" for number, line in enumerate(str(value).split("\n")))

    headers = {name: value for name, value in request["headers"].items() if name not in CONNECTION_HEADERS}
    whole = request | {"headers": headers, "body": json.loads(request["body"])}
    return {re.sub(program.changes_itself, "", VOLATILE.sub("0", line)) for line in lines("", whole)} - {""}


def rows(folder, evt):
    ledger = folder / "home/.local/state/arcaeon-adapter/seam.log.jsonl"
    lines = ledger.read_text().splitlines() if ledger.exists() else []
    return [row for row in map(json.loads, lines) if row["evt"] == evt]


@pytest.mark.parametrize(("program", "way"), WAYS)
def test_run_sends_the_same_request_the_same_way_or_refuses(folder, certificates, program, way):
    def start(*under):
        command = [*under, *program.command, *way.arguments]
        setting = (program.variables | way.variables, program.files | way.files, program.answers)
        return trial.start(folder, certificates, command, *setting, is_recorded=bool(under))

    alone = start()
    assert "request" in alone, alone
    assert alone["request"]["url"].startswith(way.reaches)
    assert alone["request"]["proxy"] == way.through

    recorded = start(BIN, "run", *(["--vendor", way.vendor] if way.vendor else []), "--")
    if way.refusal:
        assert (recorded.get("exit"), recorded["seen"]) == (2, []), recorded["output"]
        assert way.refusal in recorded["output"]
        assert rows(folder, "session_begin") == []
        return
    assert "request" in recorded, recorded
    assert facts(recorded["request"], program) == facts(alone["request"], program)
    assert bool(rows(folder, "model_call")) == way.is_recorded
    assert ("no model traffic" in recorded["output"]) != way.is_recorded
    assert not list(folder.glob("tmp/arcaeon-adapter*"))


# Behind a base URL, Claude Code fetches the settings only with a credential that looks like Anthropic's.
@pytest.mark.parametrize(
    "login", [{"ANTHROPIC_API_KEY": "sk-ant-dummy"}, {"CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy"}]
)
def test_server_managed_settings_that_are_not_cached_yet_still_apply(folder, certificates, login):
    program = PROGRAMS["claude_code"]
    managed = {"uuid": "u", "checksum": "sha256:0", "settings": {"permissions": {"deny": ["Bash"]}}}
    # Without this setting, a first start does not wait for the fetch.
    files = {"etc/claude-code/managed-settings.json": {"forceRemoteSettingsRefresh": True}}

    def tools(answers):
        command = [BIN, "run", "--", *program.command]
        request = trial.start(folder, certificates, command, login, files, answers, True)["request"]
        assert request["url"].startswith(ANTHROPIC)
        return {tool["name"] for tool in json.loads(request["body"])["tools"]}

    assert "Bash" in tools({})
    assert "Bash" not in tools({"/api/claude_code/settings": managed})
