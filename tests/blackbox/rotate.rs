//! Rotation, as those who write to the ledger meet it.

use crate::evidence::{CHECKPOINT, keyed};
use crate::support::*;

pub fn segment(number: u64) -> String {
    format!("{LEDGER}.segment-{number:06}")
}

impl Home {
    pub fn rotate(&self) {
        self.run(&["rotate", LEDGER]).exits(0).says("closed");
    }

    /// The rows of the closed segments, and then those of the active file.
    pub fn whole_log(&self) -> Vec<Value> {
        let closed = (1..).map(segment).take_while(|name| self.path(name).exists());
        closed.chain([LEDGER.into()]).flat_map(|name| self.rows_of(name)).collect()
    }
}

#[test]
fn the_next_file_opens_with_a_row_that_names_the_closed_one() {
    let home = Home::new();
    home.run(&["rotate", LEDGER]).exits(3).says("check the path");
    assert!(!home.path(LEDGER).exists());
    home.record(&[], call(1, "echo", json!({})));
    let before = home.read(LEDGER);
    let rotated = home.run(&["rotate", LEDGER, "--json"]).exits(0).json();
    assert_eq!((&rotated["segment"], home.read(segment(1))), (&json!(1), before));
    let [opening] = &home.rows()[..] else { panic!("{}", home.read(LEDGER)) };
    assert_eq!(opening["chain"], serde_json::from_str::<Value>(&chained(&home.rows())).unwrap()["chain"]);
    assert_eq!(pick(&home.rows(), "segment_begin", &["segment", "first_index", "rows_before"]), ["2 3 3"]);
    assert_eq!(opening["previous_chain"], home.rows_of(segment(1))[2]["chain"]);
    assert_eq!(opening["previous_period"], rotated["period"]);

    let mut not_yet_idle = opening.clone();
    not_yet_idle["ts"] = json!("2999-01-01T00:00:00Z");
    home.write(LEDGER, chained(&[not_yet_idle]));
    home.run(&["rotate", LEDGER]).exits(0).says("nothing to rotate");
    home.run(&["rotate", &segment(1)]).exits(3).says("closed segment");
    home.run(&["--ledger", &segment(1), "--fail-closed", "--", "true"]).says("closed segment");
    assert_eq!(home.whole_log().len(), 4);
}

#[test]
fn a_running_session_goes_on_in_the_next_file_and_so_does_the_recovery_of_a_killed_one() {
    let home = Home::new();
    let mut live = home.start(&[]);
    for call in 1..=2 {
        live.echo(call);
        home.wait_for_calls(1);
        home.rotate();
    }
    live.kill();
    home.record(&[], "");
    let rows = home.whole_log();
    assert_eq!(pick(&rows, "tool_call", &["call", "status"]), ["1 ok", "2 ok"]);
    assert_eq!((of(&rows, "ledger_notice").len(), of(&rows, "session_end").len()), (0, 2));
}

#[test]
fn a_torn_last_line_is_declared_before_the_file_is_closed_and_a_break_is_named() {
    let home = Home::new();
    home.record(&[], "");
    home.append(LEDGER, "{\"evt\": \"tool_");
    home.rotate();
    assert_eq!(pick(&home.rows_of(segment(1)), "ledger_notice", &["kind"]), ["torn_line"]);
    assert_eq!(pick(&home.rows(), "segment_begin", &["first_index", "rows_before"]), ["4 3"]);
    home.record(&[], "");
    home.write(LEDGER, home.read(LEDGER).replace("child_exit", "signal"));
    home.run(&["rotate", LEDGER]).exits(1).says("BROKEN (line 3: chain mismatch)").says(&segment(2));
}

#[test]
fn the_next_writer_takes_back_a_rotation_that_was_killed_before_its_rename() {
    let home = Home::new();
    home.record(&[], "");
    home.write("seam.jsonl.next.tmp", "{\"evt\": \"segment_begin\"");
    std::fs::hard_link(home.path(LEDGER), home.path(segment(1))).unwrap();
    home.record(&[], "");
    assert!(!home.path(segment(1)).exists() && !home.path("seam.jsonl.next.tmp").exists());
    home.rotate();
    assert_eq!(home.whole_log().len(), 5);
}

#[test]
fn a_segment_is_never_overwritten() {
    let home = Home::new();
    home.record(&[], "");
    home.rotate();
    let closed = home.read(segment(1));
    std::fs::remove_file(home.path(LEDGER)).unwrap();
    home.record(&[], "");
    home.run(&["rotate", LEDGER]).exits(1).says("does not follow");
    assert_eq!(home.read(segment(1)), closed);
}

#[test]
fn one_key_and_one_name_go_on_across_rotations_and_cover_the_closed_segments() {
    let (home, vkey) = keyed();
    let pin = ["pin", LEDGER, "--key", "key", "--witness", "pins"];
    let trust = ["--vkey", &vkey, "--witness", "pins"];
    let verify = |path: &str| home.run(&[&["verify", path][..], &trust].concat());
    for number in 1..=2 {
        home.run(&pin).exits(0);
        let signed = home.read(CHECKPOINT);
        home.rotate();
        assert_eq!(home.read(format!("{}.checkpoint", segment(number))), signed);
        verify(LEDGER).exits(0).says("1 row at the end that nothing vouches for");
        home.record(&[], call(1, "echo", json!({})));
    }
    home.run(&pin).exits(0).says("13 rows");
    verify(".").exits(0).says("Intact and vouched for up to row 13");
    verify(&segment(2)).exits(0).says("rows 1 to 4 of these match the checkpoint").says("checked alone");
    home.run(&["pin", &segment(1), "--key", "key"]).exits(3).says("a part of its log");

    home.run(&["prove", &segment(1), "--line", "2", "--out", "proof"]).exits(0).says("one of 13");
    home.run(&["verify", "proof", "--vkey", &vkey]).exits(0);
    home.run(&["prove", LEDGER, "--line", "3", "--out", "proof", "--json"]).exits(0).says("\"index\":11");
    home.run(&["verify", "proof", "--vkey", &vkey]).exits(0);

    // A forger chains a segment again, and fixes the next file to fit.
    let mut files = [segment(2), LEDGER.into()].map(|name| (home.rows_of(&name), name));
    files[0].0[2]["tool"] = json!("other");
    let mut head = None;
    for (rows, name) in &mut files {
        if let Some(head) = head {
            rows[0]["previous_chain"] = head;
        }
        home.write(&name, chained(rows));
        head = home.rows_of(&name).pop().map(|row| row["chain"].clone());
    }
    home.run(&["verify", LEDGER]).exits(0);
    verify(LEDGER).exits(1).says("rewritten");
    home.run(&pin).exits(1).says("rewritten");
}

#[test]
fn auto_pin_goes_on_without_a_word_across_rotations_that_it_did_not_see() {
    let (home, vkey) = keyed();
    let mut live = home.start(&["--auto-pin", "1", "--key", "key", "--witness", "pins"]);
    for call in 1..=3 {
        live.echo(call);
        until("the call's row", || {
            (of(&home.whole_log(), "tool_call").len() as u64 == 3 + call).then_some(())
        });
        home.rotate();
        home.record(&[], "");
        home.rotate();
    }
    assert_eq!(live.finish().exits(0).err, "");
    let verdict = home.run(&["verify", LEDGER, "--complete", "--vkey", &vkey, "--witness", "pins", "--json"]);
    let evidence = &verdict.exits(0).json()["evidence"];
    assert_eq!([&evidence["signed_rows"], &evidence["pinned_rows"]], [home.whole_log().len(); 2]);
}

#[test]
fn recorders_that_share_a_ledger_rotate_it_by_size_and_lose_and_double_nothing() {
    let (home, vkey) = keyed();
    let flags = ["--rotate", "20k", "--auto-pin", "50", "--key", "key"];
    let mut recorders = [(); 3].map(|()| home.start(&flags));
    for round in 1..=3 {
        for live in &mut recorders {
            (0..20).for_each(|call| live.echo(call));
        }
        until("a rotation", || home.path(segment(round)).exists().then_some(()));
    }
    for live in recorders {
        assert_eq!(live.finish().exits(0).err, "");
    }
    assert_eq!(of(&home.whole_log(), "tool_call").len(), 3 + 180);
    assert!(home.read(LEDGER).len() < 20 << 10 && home.read(segment(1)).len() >= 20 << 10);
    home.run(&["verify", "--complete", LEDGER, "--vkey", &vkey]).exits(0).says("Intact and vouched for");
}

#[test]
fn a_proxy_and_a_hook_rotate_a_file_of_an_earlier_day_or_month_once() {
    let start = r#"{"hook_event_name": "SessionStart", "session_id": "one", "source": "startup"}"#;
    for (when, is_hook) in [("daily", false), ("monthly", false), ("daily", true)] {
        let home = Home::new();
        home.write(LEDGER, chained(&[row("other", "2020-01-01T00:00:00Z", json!({}))]));
        for _ in 0..3 {
            let mut hook = home.command(&["hook", "claude-code", "--ledger", LEDGER, "--rotate", when]);
            let ran =
                if is_hook { run(&mut hook, start.as_bytes()) } else { home.record(&["--rotate", when], "") };
            assert_eq!(ran.exits(0).err, "");
        }
        // A third file is allowed for a run that crosses midnight.
        assert!(home.path(segment(1)).exists() && !home.path(segment(3)).exists(), "{when}");
        home.complete().exits(0);
    }
    Home::new().run(&["--rotate", "weekly", "--", "true"]).exits(2).says("give daily, monthly, or a size");
}

#[cfg(unix)]
#[test]
fn a_link_or_a_folder_stands_for_its_ledger() {
    let home = Home::new();
    let vkey = home.run(&["keygen", "--origin", "example.com/test", "--out", "key"]).out;
    home.record(&["--ledger", "real/a.jsonl"], "");
    std::os::unix::fs::symlink("real/a.jsonl", home.path("link.jsonl")).unwrap();
    for path in ["link.jsonl", "real"] {
        home.record(&["--ledger", "link.jsonl"], "");
        home.run(&["rotate", path]).exits(0).says("real/a.jsonl.segment-");
        home.run(&["pin", path, "--key", "key"]).exits(0);
        home.run(&["verify", "--complete", path, "--vkey", &vkey]).exits(0).says("Intact and vouched for");
        home.run(&["prune", path, "--older-than", "0s", "--yes"]).exits(0).says("would remove");
    }
    home.record(&["--ledger", "real/b.jsonl"], "");
    home.run(&["rotate", "real"]).exits(3).says("holds 2 ledgers");
}
