//! No reader calls a call a success unless a seam saw that, in today's rows and in those of earlier releases.

use crate::support::*;

/// Checks that every reader gives the ledger's only call this status.
#[track_caller]
fn assert_read_as(home: &Home, status: &str) {
    let read = |words: &[&str]| home.run(&[words, &[LEDGER]].concat()).exits(0);
    for word in ["ok", "error", "unknown"] {
        let lines = read(&["log", "--status", word, "--tool", "Bash", "--tool", "Shell"]).out;
        assert_eq!(lines.contains(&format!(" {word} ")), word == status, "{word}: {lines}");
    }
    let csv = read(&["export", "--format", "csv"]).out;
    assert_eq!(csv.lines().nth(1).unwrap().split(',').nth(6), Some(status));
    let span = json!({"key": "arcaeon.status", "value": {"stringValue": status}});
    read(&["export", "--format", "otlp"]).says(&span.to_string());
    let rows = home.rows();
    let chain = of(&rows, "tool_call")[0]["chain"].as_str().unwrap();
    assert_eq!(read(&["show", chain, "--json"]).json()["status"], status);

    let report = read(&["report", "--json", "--html", "page.html"]).json();
    for (field, word) in [("succeeded", "ok"), ("errors", "error"), ("outcome_unknown", "unknown")] {
        assert_eq!([&report[field], &report["tools"][0][field]], [u64::from(word == status); 2], "{field}");
    }
    let page = home.read("page.html");
    assert!(page.contains(&format!("<tr data-status=\"{status}\">")));
    for text in [page, read(&["report"]).out] {
        assert_eq!(text.contains("the harness did not say"), status == "unknown");
    }
}

#[test]
fn a_command_has_the_status_that_its_harness_told() {
    for (harness, tool, result, status) in [
        ("codex", "Bash", "FAILED\n", "unknown"),
        ("cursor", "Shell", r#"{"exitCode":1,"stdout":"FAILED"}"#, "error"),
        ("cursor", "Shell", r#"{"exitCode":0}"#, "ok"),
        ("claude-code", "Bash", "", "ok"),
    ] {
        let home = Home::new();
        let event = json!({
            "session_id": "s", "hook_event_name": "PostToolUse", "tool_use_id": "a", "tool_name": tool, "tool_response": result,
        });
        run(&mut home.command(&["hook", harness, "--ledger", LEDGER]), event.to_string().as_bytes()).exits(0);
        assert_eq!(pick(&home.rows(), "tool_call", &["status"]), [status]);
        assert_read_as(&home, status);
    }
}

fn stored(seam: &str, evt: &str, server: &str, mut fields: Value) -> Value {
    let mut row = json!({
        "evt": evt, "seam": seam, "session": seam, "server": server, "call": 1, "tool_use_id": "a",
        "started": "2026-03-01T10:00:00.000Z", "ts": "2026-03-01T10:00:00Z",
    });
    row.as_object_mut().unwrap().append(fields.as_object_mut().unwrap());
    row
}

fn home_with(rows: &[Value]) -> Home {
    let home = Home::new();
    home.write(LEDGER, chained(rows));
    home
}

#[test]
fn an_ok_that_an_earlier_release_only_assumed_is_read_as_unknown() {
    for (seam, server, tool, status) in [
        ("harness-hook", "codex", "Bash", "unknown"),
        ("harness-hook", "cursor", "Shell", "unknown"),
        ("harness-hook", "claude-code", "Bash", "ok"),
        ("mcp-stdio", "codex", "Bash", "ok"),
    ] {
        let call = stored(seam, "tool_call", server, json!({"tool": tool, "status": "ok"}));
        assert_read_as(&home_with(&[call]), status);
    }
    let hooked = |evt, fields| stored("harness-hook", evt, "codex", fields);
    let unended =
        hooked("tool_call", json!({"tool": "Bash", "status": "unanswered", "reason": "no_end_event"}));
    let late_end = hooked("tool_outcome", json!({"tool": "Bash", "status": "ok", "via": "late"}));
    assert_read_as(&home_with(&[unended, late_end]), "unknown");
}

#[test]
fn a_failure_that_only_the_gateway_saw_is_the_calls_status() {
    let gateway = |evt, fields| stored("model-gateway", evt, "codex", fields);
    for (told, status) in [(json!("error"), "error"), (Value::Null, "unknown")] {
        let home = home_with(&[
            gateway("tool_proposed", json!({"tool": "exec_command", "exchange": 1, "proposal": 1})),
            gateway(
                "model_call",
                json!({"api": "responses", "model": "m", "exchange": 1, "proposals": 1, "status": "ok"}),
            ),
            stored("harness-hook", "tool_call", "codex", json!({"tool": "Bash", "status": "unknown"})),
            gateway("tool_result", json!({"tool": "exec_command", "proposal": 1, "status": told})),
        ]);
        assert_read_as(&home, status);
    }
}
