use serde_json::json;

use super::session;
use crate::format::RowId;
use crate::protocol::Side;
use crate::protocol::simulation::NO_ROWS;

#[test]
fn answers_in_any_order_end_their_own_calls_with_their_own_durations() {
    let mut session = session();
    session.call(1, "slow");
    session.advance(10);
    session.call(2, "quick");
    session.advance(5);
    session.answer(2, json!({"isError": true}));
    assert_eq!(session.open_rows(), [RowId::Call(1)]);
    session.advance(100);
    session.answer(1, json!({}));
    assert_eq!(
        session.take("call tool status ms started"),
        ["2 quick error 5 1970-01-01T00:00:00.010Z", "1 slow ok 115 1970-01-01T00:00:00.000Z"]
    );
}

#[test]
fn an_exact_id_beats_another_spelling_of_it() {
    let mut session = session();
    session.call(1, "number");
    session.call("1", "text");
    session.answer("1", json!({}));
    session.answer(1.0, json!({}));
    assert_eq!(session.take("tool pairing"), ["text", "number loose"]);
}

#[test]
fn calls_that_share_an_id_are_answered_oldest_first_and_say_so() {
    let mut session = session();
    session.call(1, "first");
    session.call(1, "second");
    session.answer(1, json!({}));
    session.answer(1, json!({}));
    session.call(1, "alone");
    session.answer(1, json!({}));
    assert_eq!(session.take("tool pairing"), ["first ambiguous", "second ambiguous", "alone"]);
}

#[test]
fn each_side_has_its_own_ids_and_a_ping_keeps_its_answer() {
    let mut session = session();
    session.request(1, "ping", json!({}));
    session.call(1, "a");
    session.send(Side::Server, json!({"id": 1, "method": "roots/list"}));
    session.answer(1, json!({}));
    assert_eq!(session.take("evt"), NO_ROWS);
    session.send(Side::Client, json!({"id": 1, "result": {}}));
    assert_eq!(session.take("method from status"), ["roots/list server ok"]);
    assert_eq!(session.open_rows(), [RowId::Call(1)]);
}

#[test]
fn a_cancelled_call_that_is_answered_after_all_gets_an_outcome() {
    let mut session = session();
    session.call(1, "a");
    session.advance(20);
    session.cancel(Side::Client, 1);
    session.advance(30);
    session.answer(1, json!({}));
    session.answer(1, json!({}));
    assert_eq!(
        session.take("evt call tool via status ms"),
        ["tool_call 1 a cancelled 20", "tool_outcome 1 a late ok 50"]
    );
}

#[test]
fn a_server_may_cancel_a_subscription_but_not_a_call() {
    let mut session = session();
    session.request(1, "subscriptions/listen", json!({}));
    session.call(2, "a");
    session.cancel(Side::Server, 1);
    session.cancel(Side::Server, 2);
    assert_eq!(session.take("method status"), ["subscriptions/listen cancelled"]);
    assert_eq!(session.open_rows(), [RowId::Call(1)]);
}

#[test]
fn in_any_interleaving_each_call_is_either_open_or_has_one_row() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut session = session();
        let mut calls = 0;
        let mut finished = Vec::new();
        for _ in 0..40 {
            let id = random.u64(..4);
            match random.u8(..7) {
                0..=2 => {
                    calls += 1;
                    session.call(id, "a");
                }
                3 => session.answer(id, json!({})),
                4 => session.answer(id.to_string(), json!({})),
                5 => session.cancel(Side::Client, id),
                _ => session.request(id, "ping", json!({})),
            }
            let rows = session.take_rows().into_iter().filter(|row| row["evt"] == "tool_call");
            finished.extend(rows.map(|row| RowId::Call(row["call"].as_u64().unwrap())));
            let mut all = [session.open_rows(), finished.clone()].concat();
            all.sort_unstable();
            assert_eq!(all, (1..=calls).map(RowId::Call).collect::<Vec<_>>(), "seed {seed}");
        }
        session.finish();
        assert_eq!((finished.len() + session.take_rows().len()) as u64, calls, "seed {seed}");
    }
}
