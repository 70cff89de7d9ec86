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
