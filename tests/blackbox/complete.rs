//! `verify --complete` on ledgers whose chain holds.

use crate::support::*;

#[test]
fn each_kind_of_hole_is_named_with_its_session() {
    let home = Home::new();
    home.record(&["--session", "s-1"], call(1, "echo", json!({})).repeat(3));
    let rows = home.verified();
    let without = |index| [&rows[..index], &rows[index + 1..]].concat();
    let ending = |key: &str, value: u64| {
        let mut rows = rows.clone();
        rows[4][key] = json!(value);
        rows
    };
    let cases = [
        (without(0), "no_begin"),
        (without(2), "seq_gap"),
        (without(4), "no_end"),
        (ending("calls", 2), "counts_disagree"),
        (ending("rows_before_end", 9), "counts_disagree"),
        (ending("unanswered", 1), "counts_disagree"),
        (ending("oversize_frames_unlogged", 1), "oversize_frames_unlogged"),
        (ending("unparsed_client_frames", 1), "unparsed_client_frames"),
        (ending("rows_unlogged", 1), "rows_unlogged"),
    ];
    for (rows, cause) in cases {
        home.write(LEDGER, chained(&rows));
        let found = home.run(&["verify", "--complete", "--json", LEDGER]).exits(1).json();
        let findings = found["findings"].as_array().unwrap();
        assert_eq!(
            (findings.len(), &findings[0]["cause"], &findings[0]["session"]),
            (1, &json!(cause), &json!("s-1"))
        );
        home.complete().exits(1).says("session s-1");
        let shows_removal = ["no_begin", "seq_gap", "counts_disagree"].contains(&cause);
        home.run(&["verify", LEDGER])
            .exits(shows_removal.into())
            .says(findings[0]["message"].as_str().unwrap());
    }
    home.write(LEDGER, chained(&ending("unparsed_server_frames", 5)));
    home.complete().exits(0);
}

#[test]
fn the_originals_reuse_of_a_session_id_is_two_sessions() {
    let home = Home::new();
    let rows = home.rows_of(data("ledgers/clean.jsonl"));
    home.write(LEDGER, chained(&[&rows[..2], &rows[3..], &rows[..2], &rows[3..]].concat()));
    assert_eq!(home.run(&["verify", "--json", LEDGER]).json()["sessions"], 2);
    home.run(&["verify", "--complete", data("ledgers/clean.jsonl").to_str().unwrap()]).exits(0);
    home.run(&["verify", "--complete", data("ledgers/tail-cut.jsonl").to_str().unwrap()]).exits(1);
}

#[test]
fn three_rotations_join_in_any_order_and_a_missing_one_shows() {
    let home = Home::new();
    let mut live = home.start(&[]);
    for name in ["a", "b"] {
        live.echo(1);
        home.wait_for_calls(1);
        std::fs::rename(home.path(LEDGER), home.path(name)).unwrap();
    }
    live.finish().exits(0);
    home.run(&["verify", "--complete", "b", LEDGER, "a"]).exits(0);
    home.run(&["verify", "--complete", "a", LEDGER]).exits(1).says("gap in seq");
}
