"""Other people's programs read our exports and our ledgers."""

import base64
import json
import re

import chdb
import duckdb
import pytest
from conftest import BIN, BUILT_IN, ORIGINAL, REPO, call
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@pytest.fixture
def fleet(home, monkeypatch):
    """Three hosts: tasks, rounds and a torn line; a hook beside a proxy, with --raw; and the original."""
    monkeypatch.chdir(home.path)
    first, second, third = (f"fleet/host-{n}/seam.log.jsonl" for n in range(3))
    home.transcript("2026-tasks", "--server", "deploy", ledger=first)
    with open(first, "a") as ledger:
        ledger.write('{"evt": "tool_call", "seam": "mcp-st')
    home.transcript("2026-input-required", "--server", "shop", ledger=first)
    home.transcript("2025-server-requests", "--server", "shop", "--raw", "--session", "nightly", ledger=second)
    seen = {"id": 1, "method": "tools/call", "params": {"name": "echo", "_meta": {"claudecode/toolUseId": "a"}}}
    home.run(*home.recorder("--server", "shop", ledger=second), *BUILT_IN, stdin=json.dumps(seen))
    for number, tool in [("a", "mcp__shop__echo"), ("b", "Bash")]:
        event = {"session_id": "s", "hook_event_name": "PostToolUse", "tool_use_id": number, "tool_name": tool}
        home.run(BIN, "hook", "claude-code", "--ledger", second, stdin=json.dumps(event))
    (home.path / third).parent.mkdir()
    home.run(*ORIGINAL, "--ledger", third, "--server", "shop", "--", *BUILT_IN, stdin=call(1, "hang"))
    return json.loads(home.run(BIN, "report", "--json", "fleet"))


def documented(engine):
    """The queries under an engine's heading in the docs."""
    section = (REPO / "docs/fleets.md").read_text().split(f"## {engine}\n")[1].split("\n## ")[0]
    return re.findall(r"```sql\n(.*?)```", section, re.S)


def by_tool(report):
    return sorted((tool["server"], tool["tool"], tool["calls"], tool["errors"]) for tool in report["tools"])


def test_duckdb_counts_the_same_calls_as_report(fleet):
    assert fleet["calls"] == 5 + 8 + 4 + 2 + 1
    (query,) = documented("DuckDB")
    assert duckdb.connect(config={"autoinstall_known_extensions": False}).sql(query).fetchall() == by_tool(fleet)


def test_clickhouse_counts_the_same_calls_as_report(fleet):
    (query,) = documented("ClickHouse")
    rows = json.loads(chdb.query(query, "JSONCompact").bytes())["data"]
    assert [(server, tool, int(calls), int(errors)) for server, tool, calls, errors in rows] == by_tool(fleet)


def test_the_protocols_own_schema_decodes_the_spans(home, fleet):
    request = json.loads(home.run(BIN, "export", "--format", "otlp", "fleet"))
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        # OTLP/JSON spells ids in hex, where protobuf's own JSON has base64.
        span.update({key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in ["traceId", "spanId"]})
    spans = json_format.ParseDict(request, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans
    calls = [span for span in spans if span.name.startswith(("tools/call ", "execute_tool "))]
    assert len({span.span_id for span in calls}) == fleet["calls"]
    assert sum(span.status.code == 2 for span in calls) == fleet["errors"] + fleet["unanswered"] + fleet["cancelled"]
    assert all(len(span.trace_id) == 16 and 0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
