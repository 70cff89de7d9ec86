//! `status` checks what a recorder would need of its ledger. `configs/` has what it says of clients.

use std::fs;

use crate::support::*;

fn hooked() -> Home {
    let home = Home::new();
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    home
}

#[test]
fn status_leaves_nothing_behind_before_the_first_session() {
    let home = hooked();
    let before = files_below(&home.path(""));
    let status = home.run(&["status", "claude-code", "--strict", "--json"]).exits(0).json();
    assert_eq!((&status["ledgers"][0]["ok"], files_below(&home.path(""))), (&json!(true), before));
}

#[test]
fn status_names_the_file_that_keeps_a_recorder_from_its_ledger() {
    for (name, harm) in [
        ("seam.log.jsonl", "folder"),
        ("seam.log.jsonl.lock", "folder"),
        ("seam.log.jsonl", "gzip"),
        ("", "file"),
    ] {
        let home = hooked();
        let folder = home.default_ledger().parent().unwrap().to_owned();
        match harm {
            "folder" => fs::create_dir_all(folder.join(name)).unwrap(),
            "gzip" => home.write(folder.join(name), gzip(b"")),
            _ => home.write(&folder, ""),
        }
        let ran = home.run(&["status", "claude-code"]).exits(1).says("a recorder cannot use");
        assert!(
            ran.out.lines().any(|line| line.contains("cannot use") && line.contains(name)),
            "{}",
            ran.out
        );
    }
}

#[test]
fn a_folder_for_the_ledger_of_the_settings_is_a_problem_before_anything_is_wrapped() {
    let home = Home::new();
    home.write("audit/other", "");
    home.write(crate::settings::file(), "ledger = '~/audit'");
    home.run(&["status"]).exits(1).says("is a directory");
}

#[test]
fn a_lock_that_stays_taken_is_a_problem() {
    let home = Home::new();
    home.write(crate::settings::file(), "ledger = '~/seam.jsonl'");
    let _lock = home.lock();
    home.run(&["status"]).exits(1).says("keeps it locked");
}

#[cfg(unix)]
#[test]
fn a_disk_without_room_is_a_problem() {
    let home = hooked();
    run(&mut with_file_size_limit(home.command(&["status", "claude-code"]), 0), b"")
        .exits(1)
        .says("cannot use");
}

#[test]
fn segments_older_than_a_week_give_a_servers_last_time_and_must_be_there() {
    let home = crate::segments::three_months();
    // The active file is left with no row of the server.
    home.rotate();
    let mut rows = home.rows();
    rows[0]["ts"] = json!("2026-04-16T00:00:00Z");
    home.write(LEDGER, chained(&rows));
    home.write(".cursor/mcp.json", r#"{"mcpServers": {"shop": {"command": "x"}}}"#);
    home.run(&["wrap", "--ledger", LEDGER]).exits(0);
    let status = home.run(&["status", "cursor", "--json"]).exits(0).json();
    assert_eq!(status["servers"][0]["last_seen"], "2026-04-15T12:00:02Z");
    fs::remove_file(home.path(crate::rotate::segment(2))).unwrap();
    home.run(&["status", "cursor"]).exits(1).says("segment");
}
