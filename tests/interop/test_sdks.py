"""The official clients and real servers, with and without the recorder between them."""

import pytest
from conftest import BIN, PEERS, SHOP_2025, SHOP_2026, npm_server, pick, program


def real_server(name, home):
    """A command, a plan, and the status of each of its calls."""
    (home.path / "note.txt").write_text("Zürich 🔒\r\n" * 50_000)
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    command, steps = {
        "everything": (
            npm_server("everything"),
            [
                ("echo", {"message": 'é "quoted"\n'}, "ok"),
                ("get-sum", {"a": 0.1, "b": 1e21}, "ok"),
                ("get-tiny-image", {}, "ok"),
                ("get-sum", {"a": "x"}, "error"),
            ],
        ),
        "filesystem": (
            [*npm_server("filesystem"), str(home.path)],
            [
                ("read_text_file", {"path": str(home.path / "note.txt")}, "ok"),
                ("read_text_file", {"path": str(home.path / "missing")}, "error"),
            ],
        ),
        "time": (
            [program("mcp1", "mcp-server-time"), "--local-timezone", "UTC"],
            [("convert_time", noon, "ok"), ("convert_time", {**noon, "time": "x"}, "error")],
        ),
    }[name]
    return command, [{"tool": tool, "args": args} for tool, args, _ in steps], [f"{t} {s}" for t, _, s in steps]


@pytest.mark.parametrize("client", ["python1", "typescript1"])
@pytest.mark.parametrize("server", ["everything", "filesystem", "time"])
def test_a_client_gets_what_it_gets_without_the_recorder(home, client, server):
    command, plan, calls = real_server(server, home)
    assert home.client(client, plan, home.recorder() + command) == home.client(client, plan, command)
    rows = home.complete_rows()
    assert pick(rows, "tool_call", "tool", "status") == calls
    assert pick(rows, "mcp_initialize", "protocol_version") == ["2025-11-25"]
    assert rows[0]["server"].endswith(f"server-{server}")
    assert home.original_verdict()["ok"] is True


@pytest.mark.parametrize(("client", "server"), [("typescript1", SHOP_2025), ("python2", SHOP_2026)])
def test_cancellation(home, client, server):
    plan = [{"tool": "slow", "args": {"seconds": 60}, "then": "cancel"}, {"tool": "add", "args": {"a": 1, "b": 2}}]
    assert home.client(client, plan, home.recorder() + server) == home.client(client, plan, server)
    rows = home.complete_rows()
    assert pick(rows, "tool_call", "tool", "status") == ["slow cancelled", "add ok"]
    assert "ok" not in pick(rows, "tool_outcome", "status")


@pytest.mark.parametrize("client", ["python1", "typescript1"])
def test_shutdown_with_a_call_in_flight(home, client):
    home.client(client, [{"tool": "stuck", "args": {}, "then": "leave"}], home.recorder() + SHOP_2025)
    rows = home.complete_rows()
    assert pick(rows, "tool_call", "status", "reason") == ["unanswered session_ended:signal"]
    assert pick(rows, "session_end", "exit_code") == ["-15"]


def test_a_task_of_2025(home):
    plan = [{"tool": "simulate-research-query", "args": {"topic": "x"}, "then": "poll"}]
    home.client("typescript1", plan, home.recorder() + npm_server("everything"))
    rows = home.complete_rows()
    assert pick(rows, "tool_call", "status") == ["task"]
    assert [outcome[:16] for outcome in pick(rows, "tool_outcome", "via", "status", "result_digest")] == [
        "task ok sha256:j"
    ]


def test_tasks_of_2026(home):
    plan = [{"tool": "deploy", "args": {"end": end}} for end in ["ok", "is_error", "fail", "never"]]
    plan[-1]["then"] = "cancel"
    server = ["node", str(PEERS / "tasks_2026.cjs")]
    assert home.client("typescript2", plan, home.recorder() + server) == home.client("typescript2", plan, server)
    # The client may kill the process that it only probed, and that session is then closed by another.
    home.run(*home.recorder(), BIN, "--version")
    rows = home.rows()
    assert pick(rows, "tool_call", "status") == ["task"] * 4
    assert pick(rows, "tool_outcome", "call", "status") == ["1 ok", "2 error", "3 error", "4 cancelled"]


def test_input_required(home):
    plan = [{"tool": "refund", "args": {"order": order}} for order in ["A-1", "A-2"]]
    assert home.client("python2", plan, home.recorder() + SHOP_2026) == home.client("python2", plan, SHOP_2026)
    rows = home.complete_rows()
    assert pick(rows, "mcp_initialize", "protocol_version") == ["2026-07-28"]
    expected = ["1 input_required", "2 ok 1", "3 input_required", "4 error 3"]
    assert pick(rows, "tool_call", "call", "status", "previous_call") == expected
