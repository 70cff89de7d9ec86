//! Reaching a limit is declared in the ledger and never alters traffic. `tests/interop/test_limits.py` goes
//! ten times past the usual sizes under a cap on memory.

use crate::support::*;

#[test]
fn past_the_limit_on_open_calls_the_oldest_get_their_rows_early() {
    let home = Home::new();
    let hang = |n| format!("{{\"id\":{n},\"method\":\"tools/call\",\"params\":{{\"name\":\"hang\"}}}}\n");
    home.record(&[], (0..250_010).map(hang).collect::<String>());
    let text = home.read(LEDGER);
    assert_eq!(
        (text.matches("\"tool_call\"").count(), text.matches("limit:open_requests").count()),
        (250_010, 10)
    );
    home.complete().exits(1).says("10 request(s) or task(s) given up");
}

#[test]
fn past_the_limit_on_waiting_rows_they_are_counted_and_declared() {
    let home = Home::new();
    let mut live = home.start(&["--raw"]);
    let lock = home.lock();
    for n in 0..60 {
        live.send(call(n, "echo", json!({"text": "x".repeat(1 << 20)})));
        assert!(live.line().len() > 1 << 20);
    }
    drop(lock);
    until("the notice", || home.read(LEDGER).contains("rows_unlogged").then_some(()));
    live.finish().exits(0);
    let rows = home.verified();
    let unlogged = rows.last().unwrap()["rows_unlogged"].as_u64().unwrap();
    assert_eq!(of(&rows, "tool_call").len() as u64 + unlogged, 60);
    assert_eq!(
        of(&rows, "ledger_notice").iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>(),
        unlogged
    );
    home.complete().exits(1).says("unlogged row");
}

#[test]
fn a_gap_is_declared_while_the_session_runs_in_few_rows_and_one_warning() {
    let home = Home::new();
    let mut live = home.start(&["--max-frame", "1000"]);
    let oversize = call(1, "hang", json!({"text": "x".repeat(2000)}));
    live.send(&oversize);
    until("the notice", || home.read(LEDGER).contains("oversize_frames_unlogged").then_some(()));
    home.complete().exits(1).says("at least 1 oversize frame");
    assert_eq!(home.run(&["report", "--json", LEDGER]).json()["declared"]["oversize_frames_unlogged"], 1);
    for _ in 1..1000 {
        live.send(&oversize);
        live.ping();
    }
    assert_eq!(live.finish().exits(0).err.lines().count(), 1);
    assert!(of(&home.verified(), "ledger_notice").len() <= 10);
    let findings = &home.run(&["verify", "--json", LEDGER]).json()["findings"];
    assert!(
        findings[0]["message"].as_str().unwrap().contains("declares 1000 oversize") && findings[1].is_null()
    );
}

#[test]
fn a_line_past_the_limit_is_refused_until_the_limit_is_raised() {
    let home = Home::new();
    home.record(&["--raw"], call(1, "echo", json!({"text": "x".repeat(1 << 20)})));
    let verify = |mib| run(home.command(&["verify", LEDGER]).env("ARCAEON_MAX_LINE", mib), b"");
    verify("1").exits(3).says("a line of over 1 MiB").says("ARCAEON_MAX_LINE");
    verify("3").exits(0);
}
