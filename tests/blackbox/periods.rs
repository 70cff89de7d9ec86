//! `--since` and `--until` on a log of many files.

use crate::rotate::segment;
use crate::segments::three_months;
use crate::support::*;

pub const FEBRUARY: [&str; 4] = ["--since", "2026-02-01", "--until", "2026-02-28"];

/// The same log as [`three_months`], signed and pinned at the end of each of these months. Also returns the verifier key.
pub fn pinned_after(months: &[u32]) -> (Home, String) {
    let home = Home::new();
    let vkey = home.run(&["keygen", "--origin", "example.com/test", "--out", "key"]).exits(0).out;
    for month in 1..=4 {
        home.add_month(month);
        if months.contains(&month) {
            home.run(&["pin", LEDGER, "--key", "key", "--witness", "pins"]).exits(0);
        }
        if month < 4 {
            home.rotate();
        }
    }
    (home, vkey.trim().into())
}

#[test]
fn each_reader_opens_only_the_segments_of_the_period_and_says_which() {
    let home = three_months();
    std::fs::remove_file(home.path(segment(1))).unwrap();
    home.write(segment(3), home.read(segment(3)).replace("tool-3", "tool-x"));
    let run = |words: &[&str]| home.run(&[words, &FEBRUARY, &[LEDGER]].concat()).exits(0);
    for reader in [&["verify", "--complete"][..], &["report"], &["log"], &["export", "--format", "csv"]] {
        let ran = run(reader).says("checked segment 2 of 4");
        assert_eq!(ran.out.matches("tool-").count(), usize::from(reader[0] != "verify"));
    }
    home.run(&["verify", LEDGER, "--since", "2026-04-01"]).exits(0).says("checked segment 4 of 4");
    home.run(&["verify", LEDGER, "--since", "2026-03-01"]).exits(1).says("chain mismatch");
    home.run(&["verify", LEDGER, "--until", "2026-02-28"]).exits(1).says("segment 1, which held");
    home.run(&["verify", LEDGER, "--since", "2026-03-01", "--until", "2026-02-01"])
        .exits(2)
        .says("swap them");
}

#[test]
fn a_missing_segment_is_a_finding_only_in_its_own_period() {
    let home = three_months();
    std::fs::remove_file(home.path(segment(3))).unwrap();
    home.run(&["verify", LEDGER, "--until", "2026-01-31"]).exits(0).says("checked segment 1 of 4");
    home.run(&["verify", LEDGER, "--since", "2026-03-01", "--until", "2026-03-31"])
        .exits(1)
        .says("is missing");
}

#[test]
fn a_call_that_began_in_the_period_is_found_in_whichever_later_file_it_ended() {
    let home = three_months();
    let late = json!({"tool": "slow", "status": "ok", "started": "2026-02-20T00:00:00.000Z"});
    home.write(
        LEDGER,
        chained(&[home.rows(), vec![row("tool_call", "2026-04-20T00:00:00Z", late)]].concat()),
    );
    for _ in 0..2 {
        home.run(&[&["log", LEDGER][..], &FEBRUARY].concat()).exits(0).says("slow").says("segments 2 to 4");
        assert_eq!(home.run(&[&["report", "--json", LEDGER][..], &FEBRUARY].concat()).json()["calls"], 2);
        home.run(&["rotate", LEDGER]).exits(0);
    }
}

#[test]
fn in_one_file_only_the_calls_and_the_sessions_of_the_period_count() {
    let home = Home::new();
    (1..=3).for_each(|month| home.add_month(month));
    let mut rows = home.rows();
    rows.remove(1);
    home.write(LEDGER, chained(&rows));
    home.complete().exits(1).says("a gap in seq");
    let report = home.run(&[&["report", "--json", LEDGER][..], &FEBRUARY].concat()).exits(0).json();
    assert_eq!([&report["calls"], &report["sessions"], &report["ledgers"][0]["sessions"]], [1, 1, 1]);
    assert_eq!((&report["complete"], &report["since"]), (&json!(true), &json!("2026-02-01T00:00:00Z")));
}

#[test]
fn evidence_takes_the_reading_only_as_far_as_the_first_checkpoint_and_pin_that_cover_the_period() {
    for (months, checked) in
        [(&[1, 2, 3, 4][..], "segment 2"), (&[3, 4], "segments 2 to 3"), (&[4], "segments 2 to 4")]
    {
        let (home, vkey) = pinned_after(months);
        for trust in [["--vkey", &vkey], ["--witness", "pins"]] {
            let verify = || home.run(&[&["verify", LEDGER][..], &FEBRUARY, &trust].concat());
            verify().exits(0).says(&format!("checked {checked} of 4")).says("rows 1 to 4 of these match");

            let files = [segment(2), segment(3), LEDGER.into()].map(|name| (home.read(&name), name));
            let mut head = None;
            for (_, name) in &files {
                let mut rows = home.rows_of(name);
                match head {
                    Some(head) => rows[0]["previous_chain"] = head,
                    None => rows[2]["tool"] = json!("other"),
                }
                home.write(name, chained(&rows));
                head = home.rows_of(name).pop().map(|row| row["chain"].clone());
            }
            verify().exits(1).says("rewritten");
            files.iter().for_each(|(text, name)| home.write(name, text));
        }
    }
    let (home, vkey) = pinned_after(&[1]);
    let verify = home.run(&["verify", LEDGER, "--since", "2026-03-01", "--vkey", &vkey]).exits(0);
    verify.says("checked segments 1 to 4").says("nothing vouches for 12 of 15 rows");
}

#[test]
fn an_opening_row_that_is_not_pinned_yet_cannot_hide_a_period_or_be_signed() {
    let january = json!(["2026-01-10T00:00:00Z", "2026-01-11T00:00:00Z"]);
    for (keys, words) in [
        (&["previous_period", "earlier_period"][..], "segment 3 has rows of 2026-03-15T12:00:00Z"),
        (&["earlier_period"], "gives it another period"),
        (&["edge"], "first 11"),
    ] {
        let (home, vkey) = pinned_after(&[1, 2, 3]);
        let mut rows = home.rows();
        for key in keys {
            rows[0][key] = if *key == "edge" { json!(vec![&rows[0][key][0]; 3]) } else { january.clone() };
        }
        home.write(LEDGER, chained(&rows));
        home.run(&["verify", LEDGER, "--since", "2026-03-01", "--vkey", &vkey]).exits(1).says(words);
        home.run(&["pin", LEDGER, "--key", "key"]).exits(1).says(words);
        if keys != ["edge"] {
            home.run(&["verify", LEDGER]).exits(1).says(words);
            let march = ["--since", "2026-03-01", "--until", "2026-03-31"];
            home.run(&[&["verify", LEDGER, "--vkey", &vkey][..], &march].concat()).exits(1).says(words);
            home.run(&[&["pack", LEDGER, "--out", "out"][..], &march].concat()).exits(1).says(words);
            home.prune(&crate::prune::since(2), &[]).exits(1).says(words);
        }
        home.record(&["--auto-pin", "1", "--key", "key"], "").says("nothing was pinned");
    }
}
