//! Who did it, and what is still open: conversations, principals and open calls in `log`, `report` and `export`.

use std::time::{Duration, SystemTime};

use crate::support::*;

fn fire(home: &Home, harness: &str, session: &str, name: &str, members: Value) {
    let mut event = json!({"hook_event_name": name, "session_id": session});
    event.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    let flags = ["hook", harness, "--ledger", LEDGER, "--authority", "principal=ci"];
    assert_eq!(run(&mut home.command(&flags), event.to_string().as_bytes()).exits(0).err, "");
}

/// The given columns of each exported call.
fn exported(home: &Home, flags: &[&str], columns: &[&str]) -> Vec<String> {
    let text = home.run(&[&["export", "--format", "csv", "."], flags].concat()).exits(0).out;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let heading = reader.headers().unwrap().clone();
    let cell = |record: &csv::StringRecord, name| {
        record[heading.iter().position(|found| found == name).unwrap()].to_owned()
    };
    let records = reader.records().map(Result::unwrap).filter(|record| cell(record, "evt") == "tool_call");
    let mut lines: Vec<_> = records
        .map(|record| columns.iter().map(|name| cell(&record, name)).collect::<Vec<_>>().join("|"))
        .collect();
    lines.sort();
    lines
}

/// A prompt, a shell call, and a subagent's MCP call that a proxy on another ledger sees too. Then another conversation.
pub fn two_conversations() -> Home {
    let home = Home::new();
    let turn = json!({"turn_id": "t1", "model": "big", "permission_mode": "plan"});
    let with = |mut event: Value| {
        event.as_object_mut().unwrap().extend(turn.as_object().unwrap().clone());
        event
    };
    let mcp = with(
        json!({"tool_name": "mcp__shop__echo", "tool_use_id": "b", "agent_id": "a1", "agent_type": "helper"}),
    );
    fire(&home, "codex", "first", "UserPromptSubmit", with(json!({"prompt": "tidy up"})));
    fire(&home, "codex", "first", "PostToolUse", with(json!({"tool_name": "Bash", "tool_use_id": "a"})));
    fire(&home, "codex", "first", "PreToolUse", mcp.clone());
    let request =
        json!({"id": 1, "method": "tools/call", "params": {"name": "echo", "_meta": {"callId": "b"}}});
    home.record(
        &["--ledger", "proxy.jsonl", "--server", "shop"],
        format!("{request}\n{}", call(2, "echo", json!({"n": 2}))),
    );
    fire(&home, "codex", "first", "PostToolUse", mcp);
    fire(&home, "codex", "first", "SessionEnd", json!({}));
    fire(&home, "codex", "second", "PostToolUse", json!({"tool_name": "Other", "tool_use_id": "a"}));
    home
}

fn short(session: &str) -> String {
    digest(&json!(session)).rsplit(':').next().unwrap()[..8].into()
}

#[test]
fn one_conversation_is_shown_whole_by_any_of_its_names() {
    let home = two_conversations();
    for name in ["first".into(), short("first"), digest(&json!("first"))] {
        let log = home.run(&["log", ".", "--conversation", &name]).exits(0).out;
        let mut names: Vec<_> = log.lines().map(|line| line.split_whitespace().nth(4).unwrap()).collect();
        names.sort_unstable();
        assert_eq!(names, ["Bash", "echo", "prompt", "session", "session"]);
        let proxied = log.lines().find(|line| line.contains("stdio")).unwrap();
        assert!(proxied.contains("[subagent helper") && proxied.ends_with("proxy.jsonl]"), "{proxied}");

        let rows = home.run(&["log", ".", "--json", "--conversation", &name]).exits(0).lines();
        assert_eq!(pick(&rows, "tool_call", &["tool"]).len(), 3);
    }
    home.run(&["log", "."])
        .exits(0)
        .says(&format!("[conversation {}, principal ci, ledger", short("second")));
    home.run(&["log", ".", "--conversation", "nobody"]).exits(0).says("nothing matches");
}

#[test]
fn exports_say_who_made_each_call_and_filter_by_principal() {
    let home = two_conversations();
    let columns = [
        "tool",
        "principal",
        "conversation",
        "turn_id",
        "agent_id",
        "agent_type",
        "model",
        "permission_mode",
    ];
    let expected = [
        format!("Bash|ci|{}|t1|||big|plan", short("first")),
        format!("Other|ci|{}|||||", short("second")),
        format!("echo|ci|{}|t1|a1|helper|big|plan", short("first")),
        "echo|||||||".into(),
    ];
    assert_eq!(exported(&home, &[], &columns), expected);
    assert_eq!(exported(&home, &["--principal", "ci"], &columns), expected[..3]);
    // The proxy has no principal, so the joined call has the hook's in the report too.
    assert_eq!(home.run(&["report", "--json", "."]).json()["principals"][0]["calls"], 3);
    assert!(
        exported(&home, &["--server", "shop"], &["ledger"]).iter().all(|path| path.ends_with("proxy.jsonl"))
    );

    let spans = home.run(&["export", "--format", "otlp", "--tool", "Bash", LEDGER]).exits(0).json();
    let attributes = &spans["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"];
    let value = |key| {
        attributes.as_array().unwrap().iter().find(|found| found["key"] == key).unwrap()["value"]["stringValue"].clone()
    };
    let keys = ["arcaeon.principal", "arcaeon.ledger", "gen_ai.conversation.id", "gen_ai.request.model"];
    assert_eq!(keys.map(value), ["ci", LEDGER, &digest(&json!("first")), "big"]);
}

#[test]
fn the_report_lists_conversations_and_principals() {
    let home = two_conversations();
    let report = home.run(&["report", "--json", "--html", "page.html", "."]).exits(0).json();
    let conversations = report["conversations"].as_array().unwrap();
    let first = conversations.iter().find(|found| found["conversation"] == short("first")).unwrap();
    assert_eq!((conversations.len(), &report["calls"]), (2, &json!(4)));
    assert_eq!(["prompts", "calls", "subagents"].map(|key| first[key].clone()), [1, 2, 1]);
    assert_eq!(
        [&first["harness"], &first["models"], &first["principals"]],
        [&json!("codex"), &json!(["big"]), &json!(["ci"])]
    );
    let by_ci = exported(&home, &["--principal", "ci"], &["tool"]).len();
    assert_eq!(
        [&report["principals"][0]["principal"], &report["principals"][0]["calls"]],
        [&json!("ci"), &json!(by_ci)]
    );
    home.run(&["report", "."]).exits(0).says(&short("first")).says("Principals");
    assert!(home.read("page.html").contains(&short("first")) && home.read("page.html").contains("<td>ci"));
}

#[test]
fn a_call_is_shown_as_open_at_once_and_still_counts_once() {
    let home = Home::new();
    fire(&home, "gemini", "s", "BeforeTool", json!({"tool_name": "run_shell_command"}));
    fire(&home, "gemini", "s", "BeforeTool", json!({"tool_name": "mcp_shop_echo", "tool_input": {"n": 1}}));
    home.record(&[], call(1, "echo", json!({"n": 1})));
    let expected =
        ["echo|ok|true|joined to a hook by inference", "run_shell_command|open|false|inferred pairing"];
    assert_eq!(exported(&home, &[], &["tool", "status", "verified", "note"]), expected);
    assert_eq!(
        home.run(&["log", LEDGER, "--status", "open"]).exits(0).says("run_shell_command").out.lines().count(),
        1
    );
    let report = home.run(&["report", "--json", LEDGER]).exits(0).json();
    assert_eq!(["calls", "open_calls", "joined_by_inference"].map(|key| report[key].clone()), [2, 1, 1]);
    home.run(&["report", LEDGER]).exits(0).says("1 call still open");
    home.run(&["export", "--format", "otlp", LEDGER]).exits(0).says("left out 1 call still open");
}

#[cfg(unix)]
#[test]
fn a_running_recorders_open_call_is_shown_too() {
    let home = Home::new();
    let mut live = Live::spawn(home.recorder(&[]).arg("--mute"));
    live.send(call(1, "slow", json!({})));
    home.wait_for_inflight("slow");
    assert_eq!(exported(&home, &[], &["tool", "status", "chain"]), ["slow|open|"]);
}

#[test]
fn an_end_after_the_turns_end_gives_the_call_its_status_everywhere() {
    let home = Home::new();
    for name in ["PreToolUse", "Stop", "PostToolUse"] {
        fire(&home, "codex", "s", name, json!({"tool_name": "apply_patch", "tool_use_id": "a"}));
    }
    assert_eq!(pick(&home.verified(), "tool_call", &["status", "reason"]), ["unanswered no_end_event"]);
    assert_eq!(exported(&home, &[], &["status", "note"]), ["ok|ended after its turn"]);
    let report = home.run(&["report", "--json", LEDGER]).exits(0).json();
    assert_eq!(["calls", "succeeded", "unanswered"].map(|key| report[key].clone()), [1, 1, 0]);
}

#[test]
fn a_session_that_is_left_between_turns_is_no_finding() {
    for events in [&["SessionStart"][..], &["SessionStart", "PreToolUse", "PostToolUse", "Stop"]] {
        let home = Home::new();
        for name in events {
            fire(&home, "vscode", "s", name, json!({"tool_name": "read", "tool_use_id": "a"}));
        }
        let file = std::fs::File::options().write(true).open(&home.inflight()[0]).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(48 * 3600)).unwrap();
        drop(file);
        assert!(!home.complete().exits(0).out.contains("running"));
        assert_eq!(home.run(&["export", "--format", "csv", LEDGER]).exits(0).err, "");
        fire(&home, "vscode", "next", "SessionStart", json!({}));
        assert_eq!(pick(&home.verified(), "session_end", &["reason"]), ["harness_idle"]);
        home.complete().exits(0);
    }
}

#[test]
fn a_session_that_only_began_is_no_finding_as_release_1_0_0_closed_it() {
    let home = Home::new();
    let ts = "2026-01-01T00:00:00Z";
    home.write(
        LEDGER,
        chained(&[
            row("session_begin", ts, json!({"seq": 1})),
            row("session_end", ts, json!({"seq": 2, "reason": "abandoned"})),
        ]),
    );
    home.complete().exits(0);
}

#[test]
fn a_declined_probe_and_a_listen_that_lasts_to_the_end_are_no_failures() {
    let home = Home::new();
    home.play(
        &[],
        &[
            r#"> {"id":1,"method":"server/discover"}"#,
            r#"< {"id":1,"error":{"code":-32601,"message":"no"}}"#,
            r#"> {"id":2,"method":"subscriptions/listen"}"#,
            r#"< {"id":2,"error":{"code":-32603,"message":"broken"}}"#,
            r#"> {"id":3,"method":"subscriptions/listen"}"#,
        ],
    );
    let failures = home.run(&["log", LEDGER, "--status", "error,unanswered"]).exits(0).out;
    assert_eq!(failures.lines().count(), 1, "{failures}");
    assert_eq!(
        home.run(&["export", "--format", "otlp", LEDGER]).exits(0).out.matches("error.type").count(),
        1
    );
    home.run(&["log", LEDGER])
        .says("a probe that this server does not take")
        .says("open until the client was done");
}

#[test]
fn a_model_that_only_the_sessions_start_names_is_kept() {
    let home = Home::new();
    fire(&home, "claude-code", "s", "SessionStart", json!({"model": "big"}));
    assert_eq!(home.run(&["report", "--json", LEDGER]).json()["conversations"][0]["models"], json!(["big"]));
}
