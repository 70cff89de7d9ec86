//! What cannot be recorded is declared: on a full disk, in an unusable folder, and when a hook gets no whole event.

use std::fs;
use std::process::Command;

use crate::support::*;

fn event(name: &str, id: u32) -> String {
    let call = json!({"session_id": "s", "hook_event_name": name, "tool_use_id": id.to_string(), "tool_name": "Bash"});
    call.to_string()
}

fn hook(home: &Home, ledger: &str) -> Command {
    home.command(&["hook", "claude-code", "--ledger", ledger])
}

fn fire(command: &mut Command, name: &str, id: u32) -> Ran {
    run(command, event(name, id).as_bytes())
}

#[cfg(unix)]
#[test]
fn hook_calls_on_a_full_disk_are_a_finding_at_once_and_declared_once_there_is_room() {
    let home = Home::new();
    fire(&mut hook(&home, LEDGER), "SessionStart", 0).exits(0);
    for (id, name) in (1..=20).flat_map(|id| [(id, "PreToolUse"), (id, "PostToolUse")]) {
        fire(&mut with_file_size_limit(hook(&home, LEDGER), 0), name, id).exits(1).says("not recorded");
    }
    home.complete().exits(1).says("claude-code: 20 rows could not be recorded");
    home.run(&["verify", LEDGER]).exits(0).says("something is missing");

    fire(&mut hook(&home, LEDGER), "PostToolUse", 21).exits(0);
    fire(&mut hook(&home, LEDGER), "Stop", 0).exits(0);
    fire(&mut hook(&home, LEDGER), "SessionEnd", 0).exits(0);
    let rows = home.verified();
    assert_eq!(pick(&rows, "session_end", &["reason", "rows_unlogged"]), ["event_lost 20", "harness_end"]);
    let conversations = pick(&rows, "session_begin", &["server", "harness_session_digest"]);
    assert_eq!(conversations[0], conversations[1]);
    assert!(!home.complete().exits(1).says("20 unlogged row").out.contains("could not be recorded"));
}

#[cfg(unix)]
#[test]
fn a_whole_hook_session_on_a_full_disk_is_declared_by_the_next_recorder() {
    let home = Home::new();
    home.record(&[], "");
    for name in ["SessionStart", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"] {
        fire(&mut with_file_size_limit(hook(&home, LEDGER), 0), name, 1);
    }
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| home.record(&[], "")))));
    home.record(&[], "");
    assert_eq!(pick(&home.verified(), "ledger_notice", &["server", "count"]), ["claude-code 1"]);
}

#[test]
fn hook_calls_while_the_default_folder_is_unusable_are_declared_once_it_is_back() {
    let home = Home::new();
    let hook = || home.command(&["hook", "claude-code"]);
    fire(&mut hook(), "SessionStart", 0).exits(0);
    let folder = home.default_ledger().parent().unwrap().to_owned();
    fs::rename(&folder, home.path("aside")).unwrap();
    home.write(&folder, "");
    (1..=3).for_each(|id| drop(fire(&mut hook(), "PostToolUse", id).exits(1)));
    fs::remove_file(&folder).unwrap();
    fs::rename(home.path("aside"), &folder).unwrap();
    home.run(&["verify", "--complete"]).exits(1).says("3 rows could not be recorded");
    fire(&mut hook(), "SessionEnd", 0).exits(0);
    assert_eq!(pick(&home.rows_of(home.default_ledger()), "ledger_notice", &["count"]), ["3"]);
    home.run(&["verify", "--complete"]).exits(1).says("3 unlogged row");
}

#[test]
fn a_ledger_whose_sessions_went_to_the_default_one_says_so() {
    let home = Home::new();
    let ledger = "audit/seam.jsonl";
    home.write("audit", "");
    (1..=3).for_each(|id| drop(fire(&mut hook(&home, ledger), "PostToolUse", id).exits(0).says("instead")));
    assert_eq!(of(&home.rows_of(home.default_ledger()), "tool_call").len(), 3);
    fs::remove_file(home.path("audit")).unwrap();
    home.record(&["--ledger", ledger], "");
    assert_eq!(pick(&home.rows_of(ledger), "ledger_notice", &["server", "kind"]), ["claude-code diverted"]);
    home.run(&["verify", "--complete", ledger]).exits(1).says("went to the default ledger");
}

#[test]
fn a_hooks_rows_that_wait_for_the_ledger_are_a_finding_until_they_land() {
    let home = Home::new();
    fire(&mut hook(&home, LEDGER), "SessionStart", 0).exits(0);
    let lock = home.lock();
    fire(&mut hook(&home, LEDGER), "PostToolUse", 1).exits(0);
    drop(lock);
    home.complete().exits(3).says("its last rows wait");
    fire(&mut hook(&home, LEDGER), "Stop", 0).exits(0);
    home.complete().exits(0);
}

#[test]
fn an_empty_or_cut_event_is_declared_if_a_harness_sent_it() {
    let home = Home::new();
    for input in ["", "hello"] {
        run(&mut hook(&home, LEDGER), input.as_bytes()).exits(0).says("is for a harness's hooks");
    }
    assert!(!home.path(LEDGER).exists());
    run(hook(&home, LEDGER).env("CLAUDE_PROJECT_DIR", "."), b"").exits(0).says("counted as lost");
    run(&mut hook(&home, LEDGER), &event("PreToolUse", 1).as_bytes()[..50]).exits(0).says("counted as lost");
    fire(hook(&home, LEDGER).arg("--no-such-flag"), "PreToolUse", 2).exits(1);
    fire(&mut hook(&home, LEDGER), "SessionStart", 0).exits(0);
    let ends = pick(&home.verified(), "session_end", &["reason", "rows_unlogged"]);
    assert_eq!(ends, ["event_lost 2", "event_lost 1"]);
    home.complete().exits(1);
}

#[test]
fn a_hook_does_not_wait_for_its_input_to_be_closed() {
    let home = Home::new();
    let mut live = Live::spawn(&mut hook(&home, LEDGER));
    live.send(event("PostToolUse", 1));
    assert!(live.wait().0.success());
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_event_that_is_larger_than_the_hooks_memory_is_declared_in_its_session() {
    let home = Home::new();
    let mut command = home.program("sh");
    command.args([
        "-c",
        r#"ulimit -v 150000; exec "$0" hook claude-code --ledger "$1" --max-frame 0"#,
        BIN,
        LEDGER,
    ]);
    let mut live = Live::spawn(&mut command);
    live.send(r#"{"tool_response": {"text": ""#);
    (0..200).for_each(|_| live.send("x".repeat(1 << 20)));
    live.send(event("PostToolUse", 1).replacen('{', "\"}, ", 1));
    live.finish().exits(1).says("only counted");
    assert_eq!(pick(&home.verified(), "ledger_notice", &["kind"]), ["oversize_frames_unlogged"]);
}

#[cfg(unix)]
#[test]
fn a_whole_stdio_session_on_a_full_disk_is_declared_whether_it_ends_or_is_killed() {
    for (is_killed, rows) in [(false, 5), (true, 4)] {
        let home = Home::new();
        home.record(&[], "");
        let mut live = Live::spawn(&mut with_file_size_limit(home.recorder(&["--server", "shop"]), 0));
        (1..=3).for_each(|id| live.echo(id));
        if is_killed {
            live.kill();
        } else {
            live.finish().exits(0).says("could not be written");
        }
        home.complete().exits(1).says(&format!("shop: {rows} rows could not be recorded"));
        home.record(&[], "");
        assert_eq!(pick(&home.verified(), "ledger_notice", &["server", "count"]), [format!("shop {rows}")]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_recorder_that_gets_room_again_declares_nothing() {
    let home = Home::new();
    let mut live = Live::spawn(&mut with_file_size_limit(home.recorder(&[]), 0));
    live.echo(1);
    home.record(&[], "");
    home.complete().exits(1).says("could not be recorded");
    limit_file_size(&live, libc::RLIM_INFINITY);
    live.finish().exits(0);
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"]);
    home.complete().exits(0);
}
