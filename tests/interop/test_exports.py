"""Other people's programs read our exports and our ledgers."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import chdb
import duckdb
import pytest
from conftest import BIN, BUILT_IN, ORIGINAL, REPO, call
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def export_and_report(home):
    (home.path / "actions.jsonl").write_text(home.run(BIN, "export", "--format", "jsonl", "fleet"))
    return json.loads(home.run(BIN, "report", "--json", "fleet"))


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
    return export_and_report(home)


@pytest.fixture
def tangled(home, monkeypatch):
    """Rows whose ids repeat or are absent, and calls that end elsewhere. Each case has a server of its own."""
    monkeypatch.chdir(home.path)
    rows = []

    def add(server, second, evt="tool_call", **fields):
        ts = f"2026-01-01T00:00:{second:02}Z"
        rows.append({"evt": evt, "seam": "mcp-stdio", "session": server, "server": server, "ts": ts} | fields)

    def task(server, second, number):
        add(server, second, tool=f"t{number}", call=number, status="task", task_digest="t")

    def foreign_end(server, second):
        add(server, second, "tool_outcome", session="other", via="task", status="error", task_digest="t")

    def hooked_and_proxied(server, hooks, proxies):
        for second, tool in hooks:
            add(server + "-hook", second, seam="harness-hook", tool=tool, status="ok", tool_use_id=server)
        for second, tool in proxies:
            add(server, second, tool=tool, status="ok", tool_use_id=server)

    for second, number in [(10, 1), (20, 2), (30, 3)]:
        task("reused", second, number)
    foreign_end("reused", 25)
    task("own-end", 0, 1)
    add("own-end", 1, "tool_outcome", call=1, via="task", status="ok")
    foreign_end("own-end", 2)
    add("late", 0, tool="t", call=1, status="cancelled")
    add("late", 1, "tool_outcome", call=1, via="late", status="task", task_digest="t")
    add("late", 2, "tool_outcome", call=1, via="task", status="error")
    hooked_and_proxied("other-tool", [(0, "Bash"), (0, "mcp__s__forget")], [(0, "get")])
    hooked_and_proxied("other-time", [(0, "mcp__s__get"), (26, "mcp__s__get")], [(20, "get")])
    hooked_and_proxied("one-for-two", [(0, "mcp__s__get"), (1, "mcp__s__get")], [(0, "get")])
    hooked_and_proxied("each-turn", [(n, "mcp__s__get") for n in range(20)], [(n, "get") for n in range(20)])
    hooked_and_proxied("renamed", [(0, "mcp__s__a_b"), (30, "mcp__s__" + "x" * 56)], [(0, "a.b"), (30, "x" * 90)])
    add("sealed-hook", 50, seam="harness-hook", tool="mcp_s_put", status="ok", args_digest="hmac-a")
    add("sealed", 50, tool="put", status="ok", args_digest="hmac-b")
    for second, name, arguments, fields in [
        (0, "mcp_s_get", "a", {}),
        (0, "s-get", "b", {"args_digest": "before", "ran_args_digest": "b", "tool_use_id": "own"}),
        (1, "mcp_s_get", "c", {"status": "cancelled", "reason": "permission_denied"}),
        (1, "mcp_s_put", "c", {}),
        (30, "mcp_s_get", "c", {}),
    ]:
        hooked = {"seam": "harness-hook", "tool": name, "status": "ok", "args_digest": arguments}
        add("no-id-hook", second, **hooked | fields)
    for arguments in "abc":
        add("no-id", 0, tool="get", status="ok", args_digest=arguments)
    add("after-turn", 0, seam="harness-hook", tool="Bash", call=1, status="unanswered", reason="no_end_event")
    add("after-turn", 1, "tool_outcome", seam="harness-hook", call=1, via="late", status="error")

    (home.path / "fleet/host").mkdir(parents=True)
    chain = "genesis"
    with open("fleet/host/seam.log.jsonl", "w") as ledger:
        for row in rows:
            chain = hashlib.sha256((chain + json.dumps(row, sort_keys=True)).encode()).hexdigest()[:32]
            print(json.dumps(row | {"chain": chain}), file=ledger)
    return export_and_report(home)


def documented(engine):
    """The queries under an engine's heading in the docs."""
    section = (REPO / "docs/reference/exports.md").read_text().split(f"## {engine}\n")[1].split("\n## ")[0]
    return re.findall(r"```sql\n(.*?)```", section, re.S)


def by_tool(report):
    return sorted((tool["server"], tool["tool"], tool["calls"], tool["errors"]) for tool in report["tools"])


def by_tool_in_duckdb():
    (query,) = documented("DuckDB")
    return duckdb.connect(config={"autoinstall_known_extensions": False}).sql(query).fetchall()


def by_tool_in_clickhouse():
    (query,) = documented("ClickHouse")
    rows = json.loads(chdb.query(query, "JSONCompact").bytes())["data"]
    return [(server, tool, int(calls), int(errors)) for server, tool, calls, errors in rows]


def test_duckdb_counts_the_same_calls_as_report(fleet):
    assert fleet["calls"] == 5 + 8 + 4 + 2 + 1
    assert by_tool_in_duckdb() == by_tool(fleet)


def test_clickhouse_counts_the_same_calls_as_report(fleet):
    assert by_tool_in_clickhouse() == by_tool(fleet)


@pytest.mark.parametrize("engine", [by_tool_in_duckdb, by_tool_in_clickhouse])
def test_the_engines_count_as_report_does_where_ids_repeat(tangled, engine):
    assert [tool for tool in by_tool(tangled) if tool[3]] == [("after-turn", "Bash", 1, 1), ("reused", "t2", 1, 1)]
    assert tangled["seen_by_hook_and_proxy"] == 1 + 20 + 2 + 2 + 1
    assert tangled["joined_by_inference"] == 2 + 1
    assert engine() == by_tool(tangled)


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


def test_a_receiver_that_takes_only_protobuf_gets_what_the_official_schema_decodes(home):
    request = ExportTraceServiceRequest()

    class OnlyProtobuf(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_protobuf = self.headers["Content-Type"] == "application/x-protobuf"
            request.MergeFromString(body if is_protobuf else b"")
            self.send_response(200 if is_protobuf else 415)
            self.end_headers()

    home.run(*home.recorder(), *BUILT_IN, stdin=call(1, "echo"))
    export = [BIN, "export", "--format", "otlp", home.ledger]
    with HTTPServer(("127.0.0.1", 0), OnlyProtobuf) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        home.run(*export, "--endpoint", f"http://127.0.0.1:{receiver.server_port}")
        receiver.shutdown()
    (span,) = request.resource_spans[0].scope_spans[0].spans
    (printed,) = json.loads(home.run(*export))["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert (span.name, span.span_id.hex()) == ("tools/call echo", printed["spanId"])
