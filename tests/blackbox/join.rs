//! `log`, `export` and `report` agree on which calls there were, and on how each ended.

use crate::support::*;

/// A row of 2026-01-01, made at this minute.
fn at(minute: u32, evt: &str, fields: Value) -> Value {
    row(evt, &format!("2026-01-01T00:{minute:02}:00Z"), fields)
}

fn task(minute: u32) -> Value {
    at(minute, "tool_call", json!({"tool": "deploy", "call": 1, "status": "task", "task_digest": "t"}))
}

fn task_end(minute: u32) -> Value {
    at(minute, "tool_outcome", json!({"tool": "deploy", "call": 1, "via": "task", "status": "error"}))
}

fn foreign_end(minute: u32) -> Value {
    at(
        minute,
        "tool_outcome",
        json!({"session": "next", "via": "task", "status": "error", "task_digest": "t"}),
    )
}

fn cancelled() -> Value {
    at(0, "tool_call", json!({"tool": "deploy", "call": 1, "status": "cancelled"}))
}

fn late_answer(minute: u32, status: &str) -> Value {
    let fields = json!({"tool": "deploy", "call": 1, "via": "late", "status": status, "task_digest": "t"});
    at(minute, "tool_outcome", fields)
}

fn proxied(minute: u32) -> Value {
    at(minute, "tool_call", json!({"tool": "echo", "status": "ok", "tool_use_id": "call_0"}))
}

fn hooked(minute: u32, tool: &str) -> Value {
    let fields = json!({"seam": "harness-hook", "session": "h", "tool": tool, "status": "ok", "tool_use_id": "call_0"});
    at(minute, "tool_call", fields)
}

/// Many rows, none of them a call.
fn many_rows(minute: u32) -> Vec<Value> {
    vec![at(minute, "tools_list", json!({})); 20_001]
}

fn logged(home: &Home, paths: &[&str]) -> Vec<String> {
    let out = home
        .run(&[&["log", "--status", "ok,error,cancelled,task,input_required"], paths].concat())
        .exits(0)
        .out;
    let tool_and_status = |line: &str| line.split_whitespace().skip(4).take(2).collect::<Vec<_>>().join(" ");
    let is_call = |line: &&str| !line.contains("late answer") && !line.contains("end of a task");
    out.lines().filter(is_call).map(tool_and_status).collect()
}

fn exported(home: &Home, paths: &[&str]) -> Vec<String> {
    let ran = home.run(&[&["export", "--format", "csv"], paths].concat()).exits(0);
    let records = csv::Reader::from_reader(&ran.bytes[..]).into_records().map(Result::unwrap);
    records.map(|record| format!("{} {}", &record[4], &record[6])).collect()
}

fn reported(home: &Home, paths: &[&str]) -> Vec<String> {
    let report = home.run(&[&["report", "--json"], paths].concat()).exits(0).json();
    let fields =
        [("succeeded", "ok"), ("errors", "error"), ("cancelled", "cancelled"), ("open_tasks", "task")];
    let mut calls = Vec::new();
    for tool in report["tools"].as_array().unwrap() {
        for (field, status) in fields {
            let call = format!("{} {status}", tool["tool"].as_str().unwrap());
            calls.extend(vec![call; tool[field].as_u64().unwrap() as usize]);
        }
    }
    assert_eq!(report["calls"], calls.len());
    calls
}

/// Writes the ledgers `a` and `b`, and checks each reader's calls with the files given in both orders.
#[track_caller]
fn all_find(a: &[Value], b: &[Value], expected: &[&str]) -> Home {
    let home = Home::new();
    home.write("a", chained(a));
    home.write("b", chained(b));
    for paths in [["a", "b"], ["b", "a"]] {
        let found = [
            ("log", logged(&home, &paths)),
            ("export", exported(&home, &paths)),
            ("report", reported(&home, &paths)),
        ];
        for (reader, mut calls) in found {
            calls.sort();
            assert_eq!(calls, expected, "{reader} {paths:?}");
        }
    }
    home
}

#[test]
fn a_task_that_ends_through_another_process() {
    let home = all_find(&[task(0), at(1, "session_end", json!({}))], &[foreign_end(2)], &["deploy error"]);
    assert_eq!(home.run(&["log", "a", "b"]).out.lines().count(), 2);
    home.run(&["log", "a"]).says("its end was never seen");
}

#[test]
fn an_end_without_its_call_is_shown_but_is_no_call() {
    let home = all_find(&[proxied(0)], &[task_end(1), foreign_end(2)], &["echo ok"]);
    assert_eq!(home.run(&["log", "b"]).out.matches("end of a task").count(), 2);
}

#[test]
fn an_id_from_another_conversation_hides_no_hook_row() {
    all_find(&[proxied(0)], &[hooked(0, "Bash")], &["Bash ok", "echo ok"]);
    all_find(&[proxied(0)], &[hooked(0, "mcp__bank__pay")], &["echo ok", "mcp__bank__pay ok"]);
    all_find(&[proxied(0)], &[hooked(1, "mcp__shop__echo")], &["echo ok", "mcp__shop__echo ok"]);
}

#[test]
fn a_proxy_row_stands_for_one_hook_row() {
    let hook = |minute| hooked(minute, "mcp__shop__echo");
    all_find(&[proxied(0)], &[hook(0), hook(0)], &["echo ok", "mcp__shop__echo ok"]);
    let home = all_find(&[proxied(0), proxied(1)], &[hook(0), hook(1)], &["echo ok", "echo ok"]);
    assert_eq!(home.run(&["report", "--json", "a", "b"]).json()["seen_by_hook_and_proxy"], 2);
}

#[test]
fn an_end_that_comes_many_rows_after_its_call() {
    for end in [task_end(2), foreign_end(2)] {
        all_find(&[vec![task(0)], many_rows(1)].concat(), &[end], &["deploy error"]);
    }
}

#[test]
fn a_hook_row_that_comes_many_rows_after_the_proxys() {
    let mut hook = hooked(2, "mcp__shop__echo");
    hook["started"] = json!("2026-01-01T00:00:00.000Z");
    all_find(&[vec![proxied(0)], many_rows(1)].concat(), &[hook], &["echo ok"]);
}

#[test]
fn a_cancelled_call_keeps_its_place_however_late_its_answer() {
    let rows = [vec![cancelled()], many_rows(1)].concat();
    let home = all_find(&rows, &[late_answer(2, "ok")], &["deploy cancelled"]);
    let out = home.run(&["log", "a", "b"]).out;
    assert!(out.lines().next().unwrap().contains("answered late: ok") && !out.contains("late answer"));
}

#[test]
fn a_late_answer_that_is_a_task_handle() {
    for end in [task_end(2), foreign_end(2)] {
        let home = all_find(&[cancelled(), late_answer(1, "task")], &[end], &["deploy cancelled"]);
        let log = home.run(&["log", "a", "b"]).says("answered late: task, its task ended: error");
        assert_eq!(log.out.lines().count(), 1);
    }
}

#[test]
fn a_ledger_that_was_rotated_within_one_second() {
    all_find(&[task(0)], &[task_end(0), at(0, "session_end", json!({}))], &["deploy error"]);
    all_find(&[cancelled()], &[late_answer(0, "ok")], &["deploy cancelled"]);

    let home = Home::new();
    let round = |call: u64, status| {
        at(
            0,
            "tool_call",
            json!({"tool": "refund", "call": call, "previous_call": call - 1, "status": status}),
        )
    };
    home.write("a", chained(&[round(1, "input_required")]));
    home.write("b", chained(&[round(2, "input_required"), round(3, "ok")]));
    for paths in [["a", "b"], ["b", "a"]] {
        assert_eq!(logged(&home, &paths), ["refund ok"]);
        assert_eq!(exported(&home, &paths).len(), 3);
        assert_eq!(home.run(&["report", "--json", paths[0], paths[1]]).json()["calls"], 3);
    }
}

#[test]
fn an_edited_end_makes_its_call_unverified() {
    let home = Home::new();
    home.write(LEDGER, chained(&[task(0), task_end(1)]).replace("error", "ok"));
    home.run(&["log", LEDGER]).exits(1).says("NOT VERIFIED (line 2)");
    assert!(home.run(&["export", "--format", "csv", LEDGER]).exits(1).out.contains(",false,"));
    home.run(&["report", "--html", "page", LEDGER]).exits(1);
    assert!(home.read("page").contains("not verified"));
}

/// The rows of a file are read from it again, and those of a pipe from a copy.
#[test]
fn a_filter_finds_in_a_file_what_it_finds_in_a_pipe() {
    let home = Home::new();
    for transcript in ["2026-tasks", "2026-input-required"] {
        home.transcript(transcript, &["--server", "shop"]);
    }
    let hook = |minute, tool| {
        let mut row = hooked(minute, tool);
        row["server"] = "claude-code".into();
        row
    };
    let joined =
        [proxied(0), hook(0, "mcp__s__echo"), hook(1, "Bash"), hook(30, "mcp__s__echo"), cancelled()];
    home.write("joined", chained(&joined));
    let cases = [
        (LEDGER, "--status error", None),
        (LEDGER, "--status ok --server shop", None),
        ("joined", "--server claude-code", Some(2)),
        ("joined", "--tool mcp__s__echo", Some(1)),
        ("joined", "--status cancelled", Some(1)),
        ("joined", "--since 2026-01-01T00:01:00Z", Some(2)),
    ];
    for (ledger, filter, lines) in cases {
        let log = |path| home.command(&[vec!["log", path], filter.split(' ').collect()].concat());
        let found = run(&mut log(ledger), b"").exits(0).out;
        assert_eq!(found, run(&mut log("-"), home.read(ledger).as_bytes()).exits(0).out, "{filter}");
        assert!(lines.map_or(!found.is_empty(), |lines| found.lines().count() == lines), "{filter}: {found}");
    }
}
