//! Reading a log of many files.

use std::fs;

use crate::rotate::segment;
use crate::support::*;

pub type Harm<'a> = &'a dyn Fn(&Home);

/// The period of each of the three closed segments of [`three_months`].
pub const MONTHS: [&str; 3] = [
    "2026-01-15T12:00:00Z to 2026-01-15T12:00:02Z",
    "2026-02-15T12:00:00Z to 2026-02-15T12:00:02Z",
    "2026-03-15T12:00:00Z to 2026-03-15T12:00:02Z",
];

impl Home {
    /// Appends a session of one call on the 15th of a month of 2026. A lone opening row is dated just before it.
    pub fn add_month(&self, month: u32) {
        let at = |second| format!("2026-{month:02}-15T12:00:{second:02}Z");
        let own = |seq: u32, mut fields: Value| {
            fields["session"] = json!(format!("month-{month}"));
            fields["seq"] = json!(seq);
            fields
        };
        let mut rows = self.rows();
        if let [opening] = &mut rows[..] {
            opening["ts"] = json!(at(0));
        }
        rows.extend([
            row("session_begin", &at(0), own(1, json!({}))),
            row("tool_call", &at(1), own(2, json!({"tool": format!("tool-{month}"), "status": "ok"}))),
            row("session_end", &at(2), own(3, json!({"reason": "child_exit", "calls": 1}))),
        ]);
        let known = self.read(LEDGER);
        let text = chained(&rows);
        // Rows that may have been pinned must keep their bytes.
        let kept = if known.lines().count() > 1 { known.lines().count() } else { 0 };
        let lines = known.lines().take(kept).chain(text.lines().skip(kept));
        self.write(LEDGER, lines.map(|line| format!("{line}\n")).collect::<String>());
    }
}

/// January to March in a segment each, and April in the active file.
pub fn three_months() -> Home {
    let home = Home::new();
    for month in 1..=3 {
        home.add_month(month);
        home.rotate();
    }
    home.add_month(4);
    home
}

#[test]
fn every_reader_takes_the_whole_log_by_its_path_its_folder_or_all_its_files() {
    let home = three_months();
    home.write(format!("{}.gz", segment(2)), gzip(home.read(segment(2)).as_bytes()));
    fs::remove_file(home.path(segment(2))).unwrap();
    home.write(format!("{}.gz", segment(3)), "gzip has only begun");
    let (first, second) = (segment(1), format!("{}.gz", segment(2)));
    for paths in [&[LEDGER][..], &["."], &[&second, LEDGER, &first]] {
        let run = |words: &[&str]| home.run(&[words, paths].concat()).exits(0);
        run(&["verify", "--complete"]).says("15 rows, chain intact").says("checked segments 1 to 4 of 4");
        assert_eq!(run(&["report", "--json"]).json()["calls"], 4);
        assert_eq!(run(&["export", "--format", "csv"]).out.lines().count(), 5);
        let log = run(&["log", "--json"]);
        assert_eq!(pick(&log.lines(), "tool_call", &["tool"]), ["tool-1", "tool-2", "tool-3", "tool-4"]);
        assert_eq!(log.err, "");
    }
    let chain = home.rows_of(segment(3))[2]["chain"].clone();
    home.run(&["show", chain.as_str().unwrap(), LEDGER]).exits(0).says(&format!("line 3 of {}", segment(3)));
}

#[test]
fn a_missing_swapped_foreign_or_changed_segment_is_named_with_its_period() {
    let foreign = Home::new();
    for month in [5, 6] {
        foreign.add_month(month);
        foreign.rotate();
    }
    let remove = |home: &Home, name: &str| fs::remove_file(home.path(name)).unwrap();
    let missing = |number: usize| format!("segment {number}, which held {}, is missing", MONTHS[number - 1]);
    let changed = format!("segment 2, which held {}, does not end as the next one says", MONTHS[1]);
    let cases: [(Harm, &str); 12] = [
        (&|home| remove(home, &segment(1)), &missing(1)),
        (&|home| remove(home, &segment(3)), &missing(3)),
        (&|home| home.write(segment(2), ""), &missing(2)),
        (&|home| home.write(segment(1), foreign.read(segment(1))), &missing(1)),
        (&|home| home.write(segment(2), foreign.read(segment(2))), "is another log's"),
        (
            &|home| (1..=3).for_each(|number| remove(home, &segment(number))),
            "segments 1 to 3, which held 2026-01-15T12:00:00Z to 2026-03-15T12:00:02Z, are missing",
        ),
        (
            &|home| {
                let [second, third] = [2, 3].map(|number| home.read(segment(number)));
                home.write(segment(2), third);
                home.write(segment(3), second);
            },
            "segments 2 to 3, which held 2026-01-15T12:00:02Z to 2026-03-15T12:00:02Z, are missing",
        ),
        (&|home| home.write(segment(2), chained(&home.rows_of(segment(2))[..3])), &changed),
        (
            &|home| {
                let mut rows = home.rows_of(segment(2));
                rows[2]["tool"] = json!("other");
                home.write(segment(2), chained(&rows));
            },
            &changed,
        ),
        (&|home| remove(home, LEDGER), "what came after segment 3, from 2026-03-15T12:00:02Z on, is missing"),
        (&|home| home.write(LEDGER, foreign.read(segment(1))), "does not open as the next segment"),
        (&|home| home.write(LEDGER, home.read(segment(2))), "put back from an earlier time"),
    ];
    for (harm, words) in cases {
        let home = three_months();
        harm(&home);
        for reader in ["verify", "report", "log"] {
            home.run(&[reader, LEDGER]).exits(1).says(words);
        }
        let verdict = home.run(&["verify", "--json", "."]).exits(1).json();
        assert_eq!([&verdict["ok"], &verdict["chain_ok"], &verdict["complete"]], [false; 3], "{words}");
    }
}

#[test]
fn a_gzipped_segment_that_was_cut_short_is_a_finding_and_can_be_pruned_by_force() {
    for has_first_line in [false, true] {
        let home = Home::new();
        home.record(&[], (0..200).map(|id| call(id, "echo", json!(id))).collect::<String>());
        home.rotate();
        let whole = gzip(home.read(segment(1)).as_bytes());
        fs::remove_file(home.path(segment(1))).unwrap();
        home.write(format!("{}.gz", segment(1)), &whole[..if has_first_line { whole.len() / 2 } else { 12 }]);
        home.run(&["verify", LEDGER]).exits(1).says("segment 1, which held");
        home.prune("0s", &[]).exits(1);
        home.prune("0s", &["--force"]).exits(0);
        home.run(&["verify", LEDGER]).exits(0).says("has expired");
    }
}

#[test]
fn a_break_is_named_with_its_segment() {
    let home = three_months();
    home.write(segment(2), home.read(segment(2)).replace("tool-2", "tool-x"));
    home.run(&["verify", LEDGER]).exits(1).says("line 3 of segment 2: chain mismatch");
    home.run(&["log", LEDGER]).exits(1).says("NOT VERIFIED (line 3 of segment 2)");
}

#[test]
fn one_segment_is_checked_alone_and_the_sessions_that_cross_its_ends_are_no_holes() {
    let home = Home::new();
    let mut live = home.start(&[]);
    for call in 1..=2 {
        live.echo(call);
        home.wait_for_calls(1);
        home.rotate();
    }
    home.complete().exits(0).says("1 session still running");
    live.finish().exits(0);
    home.complete().exits(0).says("within 1 session, nothing missing");
    let alone = home.run(&["verify", "--complete", &segment(2)]).exits(0).says("segment 2 was checked alone");
    alone.says("1 session began before these rows").says("1 session still open after");
    home.run(&["log", &segment(1)]).exits(0).says("was read alone");
    run(&mut home.command(&["verify", "-"]), home.read(LEDGER).as_bytes()).exits(0).says("checked alone");
}

#[test]
fn a_rotation_that_was_killed_raises_no_alarm_and_doubles_no_row() {
    let home = three_months();
    home.write("seam.jsonl.next.tmp", "");
    fs::hard_link(home.path(LEDGER), home.path(segment(4))).unwrap();
    home.run(&["verify", "--complete", "."]).exits(0).says("15 rows");
}

#[test]
fn following_gives_every_row_once_across_rotations_that_come_faster_than_it_looks() {
    let home = three_months();
    let mut follower = Live::spawn(&mut home.command(&["log", "-f", "--json", LEDGER]));
    let mut shown = Vec::new();
    for _ in 0..3 {
        let written = home.whole_log();
        while shown.len() < written.len() {
            shown.push(serde_json::from_str::<Value>(&follower.line()).unwrap());
        }
        assert_eq!(shown, written);
        for _ in 0..3 {
            home.record(&[], "");
            home.rotate();
        }
    }
    follower.child.kill().unwrap();
    assert_eq!(follower.finish().err, "");
}

#[test]
fn a_copy_of_a_file_or_of_a_whole_log_counts_once() {
    let home = three_months();
    home.write("a copy.jsonl", home.read(segment(2)).replace('\n', "\r\n"));
    home.write(format!("{}.bak", segment(1)), gzip(home.read(segment(1)).as_bytes()));
    // A backup from the middle of March.
    for name in [segment(1), segment(2)] {
        home.write(format!("backup/{name}"), home.read(&name));
    }
    home.write(
        format!("backup/{LEDGER}"),
        home.read(segment(3)).split_inclusive('\n').take(3).collect::<String>(),
    );
    let report = home.run(&["report", "--json", "."]).exits(0).json();
    assert_eq!([&report["calls"], &report["sessions"], &report["verdict"]["rows"]], [4, 4, 15]);
    assert_eq!(home.run(&["log", "--json", "."]).exits(0).lines(), home.whole_log());
    let verdicts = home.run(&["verify", "--complete", "--json", "."]).exits(0).lines();
    assert_eq!(verdicts.iter().filter(|verdict| verdict["copy_of"].is_string()).count(), 3);

    home.write("a copy.jsonl", home.read(segment(2)).replace("tool-2", "tool-x"));
    home.run(&["verify", "."]).exits(1).says("BROKEN");
}
