//! The user's own log is deleted, cut or put back from a backup. With no flags, that is noticed; an honest change is not.

use std::fs;

use crate::support::*;

type Harm = fn(&Home);

/// A session of three rows on the user's own ledger.
pub fn record(home: &Home) {
    let ran = run(&mut home.command(&[&["--"], &SERVER[..]].concat()), call(1, "echo", json!({})).as_bytes());
    ran.exits(0);
}

#[track_caller]
pub fn assert_calm(home: &Home) {
    home.run(&["status"]).exits(0);
    home.run(&["verify", "--complete"]).exits(0);
}

#[track_caller]
fn assert_lost(home: &Home, rows: u64) {
    let said = format!("has lost at least {rows} row");
    for command in ["status", "verify", "report"] {
        home.run(&[command]).exits(1).says(&said).says("status --acknowledge");
    }
    home.run(&["log"]).says(&said);
}

pub fn delete_folder(home: &Home) {
    fs::remove_dir_all(home.default_ledger().parent().unwrap()).unwrap();
}

fn keep_lines(home: &Home, lines: usize) {
    let text = home.read(home.default_ledger());
    home.write(home.default_ledger(), text.split_inclusive('\n').take(lines).collect::<String>());
}

pub fn notes(home: &Home) -> Vec<std::path::PathBuf> {
    files_below(&home.path(""))
        .into_iter()
        .filter(|path| home.read(path).starts_with("{\"note\":1"))
        .collect()
}

#[test]
fn a_loss_is_a_finding_before_and_after_the_next_recorder_until_it_is_acknowledged() {
    let harms: [(Harm, u64); 5] = [
        (delete_folder, 9),
        (|home| fs::remove_file(home.default_ledger()).unwrap(), 9),
        (|home| keep_lines(home, 0), 9),
        (|home| keep_lines(home, 3), 6),
        (|home| keep_lines(home, 8), 1),
    ];
    for (harm, rows) in harms {
        for records_first in [false, true] {
            let home = Home::new();
            (0..3).for_each(|_| record(&home));
            harm(&home);
            assert_lost(&home, rows);
            if records_first {
                record(&home);
                assert_lost(&home, rows);
            }
            home.run(&["status", "--acknowledge"]).exits(0).says("acknowledged");
            home.run(&["status", "--acknowledge"]).exits(0);
            record(&home);
            assert_calm(&home);
            let notices = pick(&home.rows_of(home.default_ledger()), "ledger_notice", &["kind", "count"]);
            assert_eq!(notices, [format!("log_lost {rows}"), "loss_acknowledged".into()]);
            home.run(&["verify"]).exits(0).says("declares that it lost");
            home.run(&["verify", "--since", "1h"]).exits(1);
        }
    }
}

#[test]
fn a_second_loss_does_not_hide_the_first() {
    let home = Home::new();
    (0..3).for_each(|_| record(&home));
    delete_folder(&home);
    record(&home);
    delete_folder(&home);
    assert_lost(&home, 9 + 4);
}

#[test]
fn the_notice_tells_a_reader_that_has_only_a_copy() {
    let (home, auditor) = (Home::new(), Home::new());
    record(&home);
    delete_folder(&home);
    record(&home);
    auditor.write(LEDGER, home.read(home.default_ledger()));
    let verdict = auditor.run(&["verify", "--json", LEDGER]).exits(1).json();
    assert_eq!(
        [&verdict["losses"][0]["cause"], &verdict["losses"][0]["rows"]],
        [&json!("log_lost"), &json!(3)]
    );
}

#[cfg(unix)]
#[test]
fn a_running_recorder_declares_the_loss_and_its_own_missing_rows_are_no_second_finding() {
    let home = Home::new();
    let mut live = Live::spawn(&mut home.command(&[&["--"], &SERVER[..]].concat()));
    live.echo(1);
    until("the note", || {
        notes(&home).iter().any(|path| home.read(path).contains("\"rows\":2")).then_some(())
    });
    delete_folder(&home);
    live.echo(2);
    live.finish().exits(0);
    assert_lost(&home, 2);
    home.run(&["status", "--acknowledge"]).exits(0);
    assert_calm(&home);
}

#[test]
fn a_backup_from_before_a_rotation_is_a_loss() {
    let home = Home::new();
    record(&home);
    let backup = home.read(home.default_ledger());
    home.run(&["rotate"]).exits(0);
    record(&home);
    delete_folder(&home);
    home.write(home.default_ledger(), backup);
    assert_lost(&home, 4);
}

#[test]
fn the_ledger_of_the_settings_is_the_users_own_and_one_that_a_flag_names_is_not() {
    let home = Home::new();
    home.write(crate::settings::file(), "ledger = '~/audit/own.jsonl'");
    home.record(&["--ledger", "audit/own.jsonl"], "");
    home.record(&["--ledger", "audit/other.jsonl"], "");
    fs::remove_dir_all(home.path("audit")).unwrap();
    assert_lost(&home, 2);
    home.record(&["--ledger", "audit/other.jsonl"], "");
    home.run(&["verify", "--complete", "audit/other.jsonl"]).exits(0);
}

#[test]
fn a_first_run_a_rotation_a_prune_and_other_honest_changes_raise_no_alarm() {
    let home = Home::new();
    home.run(&["status"]).exits(0);
    let ledger = home.default_ledger();
    let changes: [&dyn Fn(); 5] = [
        &|| home.write(&ledger, home.read(&ledger).replace('\n', "\r\n")),
        &|| {
            home.write(ledger.with_extension("jsonl.1.gz"), gzip(home.read(&ledger).as_bytes()));
            home.write(&ledger, "");
            home.run(&["status"]).exits(0);
            record(&home);
        },
        &|| drop(home.run(&["rotate"]).exits(0)),
        &|| {
            let prune = || home.run(&["prune", "--older-than", "0s", "--yes"]);
            until("the prune", || prune().out.contains("pruned, as").then_some(()))
        },
        // A writer that keeps no note, as of another user or another host, appends and rotates.
        &|| {
            let other = Home::new();
            other.record(&["--ledger", ledger.to_str().unwrap()], "");
            other.run(&["rotate", ledger.to_str().unwrap()]).exits(0);
        },
    ];
    for change in changes {
        record(&home);
        change();
        assert_calm(&home);
    }
    record(&home);
    assert_calm(&home);
}

#[test]
fn a_damaged_note_is_named_and_the_next_recorder_begins_a_new_one() {
    let home = Home::new();
    record(&home);
    home.write(&notes(&home)[0], "x".repeat(2000));
    home.run(&["verify"]).exits(3).says("a loss of rows would not show");
    home.run(&["status"]).exits(1);
    record(&home);
    assert_calm(&home);
    delete_folder(&home);
    assert_lost(&home, 6);
}

/// A home whose settings have each session pinned in these ways, and whose log has one session.
fn pinned(ways: &str) -> Home {
    let home = Home::new();
    home.run(&["keygen", "--origin", "example.com/a", "--out", "keys/agent.key"]).exits(0);
    home.write(crate::settings::file(), format!("auto-pin = 100\n{ways}"));
    home.run(&["status"]).exits(0);
    record(&home);
    home
}

const KEY: &str = "key = '~/keys/agent.key'\n";
const PINS: &str = "witness = '~/pins/pins.jsonl'\n";

#[test]
fn readers_use_the_evidence_that_the_settings_name_for_the_users_own_ledger_alone() {
    let home = pinned(&[KEY, PINS].concat());
    home.run(&["verify"]).exits(0).says("Intact and vouched for up to row 3").says("1 pin");
    home.run(&["report"]).exits(0).says("Intact and vouched for");
    home.run(&["pack", "--out", "pack"]).exits(0);
    assert!(home.read("pack/report.html").contains("signed by example.com/a"));
    let reference = &home.rows_of(home.default_ledger())[1]["chain"];
    home.run(&["show", reference.as_str().unwrap()]).exits(0).says("example.com/a");
    home.record(&["--ledger", "other.jsonl"], "");
    home.run(&["rotate"]).exits(0);
    assert_calm(&home);
}

#[test]
fn a_key_or_a_pin_file_shows_a_lost_log_even_if_its_note_is_gone_too() {
    for ways in [KEY, PINS] {
        let home = pinned(ways);
        delete_folder(&home);
        for _ in 0..2 {
            notes(&home).iter().for_each(|note| fs::remove_file(note).unwrap());
            for command in ["status", "verify"] {
                home.run(&[command]).exits(1).says("the ledger");
            }
            record(&home);
        }
    }
}

#[test]
fn pinning_that_has_stopped_is_a_finding_until_it_goes_on() {
    let harms: [(&str, Harm); 3] = [
        ("keys/agent.key", |home| home.write("keys/agent.key", "junk")),
        ("keys/agent.key.state", |home| home.write("keys/agent.key.state", "junk")),
        ("pins/pins.jsonl.lock", |home| {
            fs::remove_file(home.path("pins/pins.jsonl.lock")).unwrap();
            fs::create_dir(home.path("pins/pins.jsonl.lock")).unwrap();
        }),
    ];
    for (name, harm) in harms {
        let home = pinned(&[KEY, PINS].concat());
        let sound = home.read(name);
        harm(&home);
        record(&home);
        for command in ["status", "verify"] {
            home.run(&[command])
                .exits(1)
                .says("pinning has stopped")
                .says(name.split('/').next_back().unwrap());
        }
        let _ = fs::remove_dir(home.path(name));
        home.write(name, sound);
        assert_calm(&home);
    }
}

#[test]
fn status_checks_the_pinning_that_a_config_asks_for() {
    let home = Home::new();
    home.run(&["keygen", "--origin", "example.com/a", "--out", "agent.key"]).exits(0);
    home.write(".claude/settings.json", "{}");
    let flags = ["--ledger", LEDGER, "--key", "agent.key", "--auto-pin", "1"];
    home.run(&[&["wrap", "claude-code", "--hooks"], &flags[..]].concat()).exits(0);
    home.run(&["status"]).exits(0);
    home.record(&flags[2..], call(1, "echo", json!({})));
    home.run(&["status"]).exits(0);
    fs::remove_file(home.path(LEDGER)).unwrap();
    home.run(&["status"]).exits(1).says("pinning has stopped").says("agent.key.state");
}
