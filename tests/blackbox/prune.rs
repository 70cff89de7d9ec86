//! `prune`.

use std::fs;

use crate::periods::pinned_after;
use crate::rotate::segment;
use crate::seal::{KEY, fire, sealing, side_files, unsealed};
use crate::segments::three_months;
use crate::support::*;

/// The age of the first of a month of 2026.
pub fn since(month: u32) -> String {
    let start = chrono::NaiveDate::from_ymd_opt(2026, month, 1).unwrap();
    format!("{}d", (chrono::Utc::now().date_naive() - start).num_days())
}

impl Home {
    pub fn prune(&self, age: &str, flags: &[&str]) -> Ran {
        self.run(&[&["prune", LEDGER, "--yes", "--older-than", age], flags].concat())
    }

    fn closed(&self) -> Vec<u64> {
        (1..9).filter(|&number| self.path(segment(number)).exists()).collect()
    }
}

#[test]
fn prune_shows_what_would_go_and_acts_only_when_told_to() {
    let home = three_months();
    let before = home.read(LEDGER);
    let ask = |answer: &str| {
        run(&mut home.command(&["prune", LEDGER, "--older-than", &since(3)]), answer.as_bytes())
    };
    for answer in ["", "n\n"] {
        ask(answer).exits(2).says("would remove segments 1 to 2: 7 rows up to 2026-02-15T12:00:02Z");
    }
    home.prune("9999w", &[]).exits(0).says("nothing to prune");
    home.prune("6 months", &[]).exits(2).says("as in 180d");
    home.run(&["prune", &segment(1), "--older-than", "0s"]).exits(3).says("a part of a log");
    assert_eq!((home.closed(), home.read(LEDGER)), (vec![1, 2, 3], before));
    ask("y\n").exits(0);
    assert_eq!(home.closed(), [3]);
    assert_eq!(pick(&home.rows(), "prune", &["scope", "first_segment", "last_segment"]), ["segments 1 2"]);
    home.run(&["log", LEDGER]).exits(0).says("up to segment 2");
}

#[test]
fn a_declared_gap_has_expired_and_any_other_is_missing() {
    let home = three_months();
    home.prune(&since(3), &[]).exits(0);
    // The declaration stands in the active file at first, and then in each opening row.
    for _ in 0..2 {
        let expired =
            "segments 1 to 2, which held 2026-01-15T12:00:00Z to 2026-02-15T12:00:02Z, have expired";
        home.complete().exits(0).says(expired);
        for reader in ["verify", "report"] {
            home.run(&[reader, LEDGER, "--since", "2026-02-01"]).exits(1).says(expired);
            home.run(&[reader, LEDGER, "--until", "2026-01-31"]).exits(1).says(expired);
            home.run(&[reader, LEDGER, "--since", "2026-03-01"]).exits(0);
            home.run(&[reader, LEDGER, "--until", "2026-03-31"]).exits(0);
        }
        home.run(&["log", LEDGER, "--since", "2026-02-01"]).exits(0).says(expired).says("tool-3");
        home.run(&["rotate", LEDGER]).exits(0);
    }
    fs::remove_file(home.path(segment(3))).unwrap();
    home.complete().exits(1).says("segment 3, which held 2026-03-15T12:00:00Z").says("segments 1 to 2");
}

#[test]
fn prune_does_not_hide_damage_unless_it_is_forced_and_then_says_so() {
    for harm in 0..3 {
        let (home, _) = pinned_after(&[2]);
        match harm {
            0 => fs::remove_file(home.path(segment(1))).unwrap(),
            1 => home.write(segment(2), home.read(segment(2)).replace("tool-2", "tool-x")),
            // The chain does not cover spaces, and the checkpoint does.
            _ => home.write(segment(2), home.read(segment(2)).replace("\"tool\": ", "\"tool\":")),
        }
        home.prune("0s", &[]).exits(1).says("Pruning would hide that");
        home.prune("0s", &["--force"]).exits(0);
        assert_eq!(pick(&home.rows(), "prune", &["forced"]), ["the segments were damaged"]);
        home.complete().exits(0).says("have expired");
    }
}

#[test]
fn the_old_key_covers_the_rest_and_goes_on_wherever_its_last_checkpoint_ended() {
    for pinned in 1..=4 {
        let (home, vkey) = pinned_after(&[pinned]);
        let verify = || home.run(&["verify", "--complete", LEDGER, "--vkey", &vkey, "--witness", "pins"]);
        for age in [since(3), since(4)] {
            home.prune(&age, &[]).exits(0);
            verify().exits(0).says("expired");
        }
        assert!(!home.path(format!("{}.checkpoint", segment(3))).exists());
        home.record(&["--auto-pin", "1", "--key", "key", "--witness", "pins"], "");
        verify().exits(0).says("Intact and vouched for up to row 8");
        home.run(&["pin", LEDGER, "--key", "key", "--witness", "pins"]).exits(0).says("19 rows");
        home.run(&["prove", LEDGER, "--line", "1", "--out", "proof"]).exits(0);
        home.run(&["verify", "proof", "--vkey", &vkey]).exits(0);
    }
}

#[test]
fn a_key_signs_nothing_after_a_prune_that_it_cannot_join_to_its_last_checkpoint() {
    let (home, _) = pinned_after(&[1]);
    home.prune("0s", &[]).exits(0);
    let pin = || home.run(&["pin", LEDGER, "--key", "key"]);
    let honest = home.rows();
    let mut forged = honest.clone();
    forged[0]["edge"][0] = forged[0]["edge"][1].clone();
    home.write(LEDGER, chained(&forged));
    pin().exits(1).says("rewritten");
    home.write(LEDGER, chained(&honest));
    fs::remove_file(home.path("seam.jsonl.bridges.state")).unwrap();
    pin().exits(1).says("no proof leads from it");
}

#[test]
fn a_segment_stays_while_a_session_or_a_witness_needs_it() {
    let home = Home::new();
    home.record(&[], "");
    home.rotate();
    let mut live = home.start(&[]);
    live.echo(1);
    home.wait_for_calls(1);
    home.rotate();
    live.kill();
    home.prune("0s", &["--force"]).exits(0).says("keeps segment 2").says(".inflight needs it");
    assert_eq!(home.closed(), [2]);
    home.record(&[], "");

    home.write("seam.jsonl.witnesses.state", r#"{"ahead": 99, "behind": 4}"#);
    home.prune("0s", &[]).exits(0).says("witness behind has not seen all of it");
    assert_eq!(home.closed(), [2]);
    home.prune("0s", &["--force"]).exits(0).says("although a witness was behind");
    assert_eq!(home.closed(), [0; 0]);
    home.run(&["verify", LEDGER]).exits(0).says("1 session began before these rows");
}

#[test]
fn the_next_run_completes_a_prune_that_was_declared_and_not_done() {
    let home = three_months();
    let second = home.read(segment(2));
    home.prune(&since(3), &[]).exits(0);
    home.write(segment(2), second);
    home.complete().exits(0).says("segment 1, which held").says("has expired");
    home.prune(&since(3), &[]).exits(0);
    assert_eq!((home.closed(), of(&home.rows(), "prune").len()), (vec![3], 1));
}

#[test]
fn old_payloads_go_without_a_key_and_those_of_later_rows_stay() {
    for flag in ["--payloads-older-than", "--older-than"] {
        let (home, recipient) = sealing();
        let flags = ["--seal", &recipient];
        home.record(&flags, call(1, "echo", json!({"text": "ended"})));
        let mut live = home.start(&flags);
        let mut say = |text: &str, rows: usize| {
            live.send(call(1, "echo", json!({"text": text})));
            live.line();
            home.wait_for_calls(rows);
        };
        say("earlier", 2);
        home.rotate();
        say("later", 1);
        live.finish().exits(0);

        let prune = || home.run(&["prune", LEDGER, flag, "0s", "--yes"]).exits(0);
        prune().says("the sealed payloads of 2 sessions");
        prune().says("nothing to prune");
        let left = Value::from_iter(unsealed(&home, KEY).into_values()).to_string();
        assert!(left.contains("later") && !left.contains("earlier") && !left.contains("ended"), "{left}");
        assert_eq!(side_files(&home).len(), 1);
        home.complete().exits(0);
        let export =
            home.run(&["export", LEDGER, "--format", "csv", "--payloads", "--identity", KEY]).exits(0);
        let old_calls = if flag == "--older-than" { 0 } else { 2 };
        assert_eq!(
            export.says("later").out.lines().filter(|line| line.contains("expired")).count(),
            old_calls
        );
    }
}

/// Closed segments, each with rows of the given ages in days and then the age of its closing. A negative age is in the future.
fn segments_of_ages(segments: &[(&[i64], i64)]) -> Home {
    let ts = |age: i64| (chrono::Utc::now() - chrono::TimeDelta::days(age)).format("%FT%TZ").to_string();
    let home = Home::new();
    for (ages, closing) in segments {
        let mut rows = home.rows();
        rows.extend(ages.iter().map(|&age| row("other", &ts(age), json!({}))));
        home.write(LEDGER, chained(&rows));
        home.rotate();
        let mut rows = home.rows();
        rows[0]["ts"] = ts(*closing).into();
        home.write(LEDGER, chained(&rows));
    }
    home
}

#[test]
fn rows_of_a_clock_that_was_ahead_expire_with_the_rows_around_them() {
    let later: [(&[i64], i64); 4] = [(&[38], 36), (&[29], 27), (&[20], 18), (&[9], 9)];
    // The wrong date is still to come, has passed, or is that of the closing too.
    for first in [(&[42, -365, 41][..], 40), (&[42, 5, 41], 40), (&[42, -365], -365)] {
        let home = segments_of_ages(&[&[first], &later[..]].concat());
        home.prune("30d", &[]).exits(0).says("would remove segments 1 to 2:");
        home.run(&["verify", LEDGER, "--since", "30d"]).exits(0);
        home.prune("25d", &[]).exits(0).says("would remove segment 3:");
        assert_eq!(home.closed(), [4, 5]);
        assert_eq!(pick(&home.rows(), "prune", &["forced"]), ["", ""]);
    }
}

#[test]
fn young_rows_in_a_segment_that_was_closed_by_a_clock_that_was_behind_go_only_by_force() {
    for rows in [&[60, 3][..], &[60, -365, 3]] {
        let home = segments_of_ages(&[(rows, 50), (&[2], 1)]);
        home.prune("30d", &[]).exits(0).says("keeps segment 1").says("a clock was wrong");
        assert_eq!(home.closed(), [1, 2]);
        home.prune("30d", &["--force"]).exits(0).says("although rows were dated after");
        assert_eq!(home.closed(), [2]);
    }
}

#[test]
fn an_expired_row_that_was_dated_in_the_future_leaves_no_gap_there() {
    let home = segments_of_ages(&[(&[60, -365], 50)]);
    home.prune("30d", &[]).exits(0).says("would remove segment 1:");
    home.run(&["verify", LEDGER, "--since", "0s"]).exits(0);
}

#[test]
fn a_hook_session_that_never_ended_under_a_clock_that_was_ahead_holds_no_segment_back() {
    let home = Home::new();
    fire(&home, "claude-code", &[], "SessionStart", json!({})).exits(0);
    let next_year = std::time::SystemTime::now() + std::time::Duration::from_secs(365 * 86_400);
    fs::File::options().write(true).open(&home.inflight()[0]).unwrap().set_modified(next_year).unwrap();
    home.record(&[], "");
    home.rotate();
    home.prune("0s", &[]).exits(0).says("would remove segment 1:");
}
