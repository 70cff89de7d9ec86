//! `hook`: sessions across processes, answers, and trouble. `tests/agents/` has the real harnesses.

use std::time::{Duration, SystemTime};

use crate::support::*;

fn event(name: &str, id: &str, extra: Value) -> Value {
    let mut event = json!({"session_id": "private-id", "hook_event_name": name, "tool_use_id": id, "tool_name": "Bash", "tool_input": {"command": "ls"}});
    event.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    event
}

fn hook(home: &Home, flags: &[&str], input: impl ToString) -> Ran {
    let ledger: &[&str] = if flags.contains(&"--ledger") { &[] } else { &["--ledger", LEDGER] };
    let ran = run(
        &mut home.command(&[&["hook", "claude-code"], ledger, flags].concat()),
        input.to_string().as_bytes(),
    );
    assert_eq!(ran.out, "");
    ran
}

fn fire(home: &Home, name: &str, id: &str, extra: Value) {
    assert_eq!(hook(home, &[], event(name, id, extra)).exits(0).err, "");
}

#[test]
fn each_call_has_one_row_with_its_true_end() {
    let home = Home::new();
    fire(&home, "SessionStart", "", json!({"source": "startup"}));
    ["ok", "ok", "failed", "denied", "stopped", "lost"]
        .iter()
        .for_each(|id| fire(&home, "PreToolUse", id, json!({})));
    home.complete().exits(0).says("1 hook session still running, or killed");
    home.record(&[], "");
    let done =
        json!({"tool_response": {"stdout": "x"}, "duration_ms": 1234, "tool_input": {"command": "ls -a"}});
    (0..2).for_each(|_| fire(&home, "PostToolUse", "ok", done.clone()));
    fire(&home, "PostToolUseFailure", "failed", json!({"error": "exit 1"}));
    fire(&home, "PermissionDenied", "denied", json!({}));
    fire(&home, "PostToolUseFailure", "stopped", json!({"error": "x", "is_interrupt": true}));
    fire(&home, "PostToolUse", "unannounced", json!({"tool_response": {"isError": true}}));
    fire(&home, "SessionEnd", "", json!({}));
    let rows = home.verified();
    let expected = [
        "1 ok ok",
        "2 failed error",
        "3 denied cancelled permission_denied",
        "4 stopped cancelled interrupted",
        "6 unannounced error",
        "5 lost unanswered session_ended:harness_end",
    ];
    assert_eq!(pick(&rows, "tool_call", &["call", "tool_use_id", "status", "reason"]), expected);
    let first = of(&rows, "tool_call")[0];
    let digests = [json!({"command": "ls"}), json!({"command": "ls -a"}), json!({"stdout": "x"})]
        .map(|value| json!(digest(&value)));
    assert_eq!(["args_digest", "ran_args_digest", "result_digest"].map(|key| first[key].clone()), digests);
    assert_eq!(
        [&first["seam"], &first["server"], &first["ms"]],
        [&json!("harness-hook"), &json!("claude-code"), &json!(1234)]
    );
    assert!(home.inflight().is_empty() && !home.read(LEDGER).contains("private-id"));
    home.complete().exits(0);
}

#[test]
fn two_hundred_parallel_calls_give_two_hundred_rows() {
    let home = Home::new();
    std::thread::scope(|scope| {
        for id in 0..200 {
            let home = &home;
            scope.spawn(move || {
                ["PreToolUse", "PostToolUse"]
                    .map(|name| fire(home, name, &id.to_string(), json!({"tool_response": id})))
            });
        }
    });
    fire(&home, "SessionEnd", "", json!({}));
    let rows = home.verified();
    assert_eq!((rows.len(), pick(&rows, "tool_call", &["status"])), (202, vec!["ok".into(); 200]));
    assert!(
        of(&rows, "tool_call").iter().all(|row| row["result_digest"]
            == digest(&json!(row["rpc_id"].as_str().unwrap().parse::<u32>().unwrap())))
    );
    home.complete().exits(0).says("1 session");
}

#[test]
fn a_resume_is_another_session_and_a_compaction_is_not() {
    let home = Home::new();
    for (name, source) in [
        ("SessionStart", "startup"),
        ("PreToolUse", ""),
        ("SessionStart", "compact"),
        ("SessionStart", "resume"),
        ("SessionEnd", ""),
        ("SessionStart", "resume"),
        ("SessionEnd", ""),
        ("SessionEnd", ""),
    ] {
        fire(&home, name, "a", json!({"source": source}));
    }
    assert_eq!(
        pick(&home.verified(), "session_end", &["reason", "unanswered"]),
        ["harness_restart 1", "harness_end", "harness_end"]
    );
    home.complete().exits(0).says("3 sessions");
}

#[test]
fn an_end_with_no_session_writes_nothing() {
    let home = Home::new();
    for name in ["SessionEnd", "Stop", "Interrupt", "Notification"] {
        fire(&home, name, "", json!({}));
    }
    assert_eq!(std::fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[test]
fn only_fail_closed_exits_2_and_only_to_block_a_call() {
    let home = Home::new();
    home.write("folder/x", "");
    let [before, after] = ["PreToolUse", "PostToolUse"].map(|name| event(name, "a", json!({})).to_string());
    for (flags, input, code) in [
        (&[][..], "{", 0),
        (&[], "[]", 0),
        (&["--nonsense"], &before, 1),
        (&["--authority", "time_source=x"], &before, 1),
        (&["--max-frame", "9"], &before, 1),
    ] {
        assert!(!hook(&home, flags, input).exits(code).err.is_empty());
        hook(&home, &[flags, &["--fail-closed"]].concat(), input).exits(2);
    }
    home.run(&["hook"]).exits(1);
    home.run(&["hook", "nobody"]).exits(1);
    hook(&home, &["--ledger", "folder", "--fail-closed"], &before).exits(2);
    hook(&home, &["--ledger", "folder", "--fail-closed"], &after).exits(1);
    hook(&home, &["--ledger", "folder"], &before).exits(0).says("instead");
}

/// A call's announcement as each of the harnesses that run Claude Code's hooks sends it, and the answer that it needs.
fn guests() -> [(&'static str, Value, &'static str); 3] {
    let call = |mut event: Value| {
        event["tool_name"] = json!("Bash");
        event["tool_input"] = json!({});
        event
    };
    [
        ("copilot", call(json!({"hook_event_name": "PreToolUse", "session_id": "s", "timestamp": 1})), ""),
        ("vscode", call(json!({"hookEventName": "PreToolUse", "sessionId": "s", "tool_use_id": "a"})), ""),
        (
            "cursor",
            call(json!({"hook_event_name": "preToolUse", "conversation_id": "s", "cursor_version": "2"})),
            "{}\n",
        ),
    ]
}

#[test]
fn another_harness_is_recorded_under_its_own_name_and_never_blocked_by_accident() {
    for (name, event, stdout) in guests() {
        let home = Home::new();
        let answer = |flags: &[&str]| {
            let mut command = home.command(&[&["hook", "claude-code", "--ledger", LEDGER], flags].concat());
            let ran = run(&mut command, format!("\u{feff}{event}").as_bytes());
            assert_eq!(ran.out, stdout);
            ran.code
        };
        assert_eq!(answer(&["--fail-closed"]), Some(0));
        assert_eq!(pick(&home.verified(), "session_begin", &["server"]), [name]);
        for trouble in ["--nonsense", "--max-frame=9"] {
            assert_eq!(answer(&[trouble]), Some(0));
            assert_eq!(answer(&[trouble, "--fail-closed"]), Some(2));
        }
    }
}

#[test]
fn an_event_that_cannot_get_into_its_session_is_declared() {
    let home = Home::new();
    fire(&home, "SessionStart", "", json!({}));
    let held = std::fs::File::options().write(true).open(&home.inflight()[0]).unwrap();
    held.lock().unwrap();
    hook(&home, &[], event("PostToolUse", "a", json!({}))).exits(1).says("holds the session's lock");
    let _ = held.unlock();
    fire(&home, "SessionEnd", "", json!({}));
    let rows = home.verified();
    assert_eq!(pick(&rows, "session_end", &["reason", "rows_unlogged"]), ["harness_end", "event_lost 1"]);
    let conversations = pick(&rows, "session_begin", &["harness_session_digest"]);
    assert_eq!(conversations[0], conversations[1]);
    home.complete().exits(1).says("1 unlogged row");
}

#[test]
fn a_prompt_is_a_payload_like_any_other() {
    let home = Home::new();
    fire(&home, "UserPromptSubmit", "", json!({"prompt": "secret plan", "prompt_id": "one"}));
    assert!(!home.read(LEDGER).contains("secret") && !home.read(&home.inflight()[0]).contains("secret"));
    hook(&home, &["--raw"], event("UserPromptSubmit", "", json!({"prompt": "go", "prompt_id": "two"})))
        .exits(0);
    let expected = [digest(&json!("secret plan")), format!("{} go", digest(&json!("go")))];
    assert_eq!(pick(&home.verified(), "user_prompt", &["prompt_digest", "prompt"]), expected);
}

#[test]
fn rows_wait_while_the_lock_is_held_even_past_the_sessions_end() {
    let home = Home::new();
    let lock = home.lock();
    for name in ["PreToolUse", "PostToolUse", "SessionEnd", "SessionStart"] {
        fire(&home, name, "a", json!({}));
    }
    drop(lock);
    fire(&home, "SessionEnd", "", json!({}));
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"]);
    home.complete().exits(0).says("2 sessions");
}

#[test]
fn a_session_with_no_event_for_a_day_is_closed_by_the_next_recorder() {
    let home = Home::new();
    fire(&home, "PreToolUse", "a", json!({}));
    let file = std::fs::File::options().write(true).open(&home.inflight()[0]).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    drop(file);
    home.record(&[], "");
    assert_eq!(pick(&home.verified(), "tool_call", &["reason"]), ["session_ended:abandoned"]);
    home.complete().exits(3).says("never reported an end");
}

#[test]
fn a_call_that_a_hook_and_a_proxy_both_saw_counts_once() {
    for (proxy_ledger, id_name) in
        [(LEDGER, "claudecode/toolUseId"), ("a.jsonl", "callId"), ("z.jsonl", "callId")]
    {
        let home = Home::new();
        let mcp = json!({"tool_name": "mcp__shop__echo"});
        fire(&home, "PreToolUse", "both", mcp.clone());
        let request =
            json!({"id": 1, "method": "tools/call", "params": {"name": "echo", "_meta": {id_name: "both"}}});
        home.record(&["--ledger", proxy_ledger], request.to_string());
        ["both", "alone"].iter().for_each(|id| fire(&home, "PostToolUse", id, mcp.clone()));
        let report = home.run(&["report", "--json", "."]).exits(0).json();
        assert_eq!([&report["calls"], &report["seen_by_hook_and_proxy"]], [2, 1]);
        let log = home.run(&["log", "--status", "ok", "."]).exits(0).out;
        let mut tiers: Vec<_> = log.lines().map(|line| line.split_whitespace().nth(2).unwrap()).collect();
        tiers.sort_unstable();
        assert_eq!(tiers, ["hook", "stdio"]);
    }
}

#[test]
fn the_recording_flags_apply_to_codex_too() {
    let (home, vkey) = crate::evidence::keyed();
    let flags = [
        "hook",
        "codex",
        "--ledger",
        LEDGER,
        "--raw",
        "--authority",
        "principal=ci",
        "--auto-pin",
        "50",
        "--key",
        "key",
    ];
    for name in ["PreToolUse", "PostToolUse", "SessionEnd"] {
        run(
            &mut home.command(&flags),
            event(name, "a", json!({"tool_response": "out"})).to_string().as_bytes(),
        )
        .exits(0);
    }
    assert_eq!(
        pick(&home.rows()[5..], "tool_call", &["server", "args", "result"]),
        [r#"codex {"command":"ls"} out"#]
    );
    home.run(&["verify", LEDGER, "--vkey", &vkey]).exits(0).says("rows 1 to 8");
}

#[test]
fn the_example_settings_are_what_status_takes_for_installed() {
    let home = Home::new();
    home.write(".claude/settings.json", include_str!("../../examples/claude_code_hooks/settings.json"));
    let ran = run(
        home.command(&["status", "--json"]).env("PATH", std::path::Path::new(BIN).parent().unwrap()),
        b"",
    )
    .exits(0);
    assert_eq!(ran.json()["servers"][0]["state"], "recorded");
}
