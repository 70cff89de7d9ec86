use serde_json::{Value, json};

use super::{Session, session};

const LINK: &str = "call round previous_call link";

/// Makes a call with these parameters, which is answered with `input_required` and this state.
fn round(session: &mut Session, params: Value, state: Option<&str>) {
    session.request(1, "tools/call", params);
    session.answer(
        1,
        json!({"resultType": "input_required", "requestState": state, "inputRequests": {"ok": {}}}),
    );
}

fn retry(tool: &str, order: u64, state: Option<&str>, key: &str) -> Value {
    json!({"name": tool, "arguments": {"order": order}, "requestState": state, "inputResponses": {key: {}}})
}

fn first(order: u64) -> Value {
    json!({"name": "refund", "arguments": {"order": order}})
}

#[test]
fn state_links_each_round_to_the_one_before_however_late_it_comes() {
    let mut session = session();
    round(&mut session, first(1), Some("x"));
    round(&mut session, first(1), Some("other"));
    session.advance(86_400_000);
    round(&mut session, retry("refund", 1, Some("x"), "ok"), Some("y"));
    round(&mut session, retry("refund", 2, Some("y"), "ok"), None);
    assert_eq!(session.take(LINK), ["1", "2", "3 2 1 state", "4 3 3 state"]);
}

#[test]
fn without_state_the_link_is_inferred_from_the_arguments_and_the_keys() {
    let mut session = session();
    round(&mut session, first(1), None);
    round(&mut session, first(2), None);
    round(&mut session, retry("refund", 2, None, "another key"), Some("-"));
    round(&mut session, retry("refund", 3, None, "ok"), Some("-"));
    round(&mut session, retry("refund", 2, None, "ok"), Some("-"));
    assert_eq!(session.take(LINK), ["1", "2", "3", "4", "5 2 2 inferred"]);
}

#[test]
fn a_state_that_two_rounds_share_is_only_an_inference_and_each_round_is_used_once() {
    let mut session = session();
    round(&mut session, first(1), Some("x"));
    round(&mut session, first(1), Some("x"));
    for _ in 0..3 {
        round(&mut session, retry("refund", 1, Some("x"), "ok"), Some("-"));
    }
    assert_eq!(session.take(LINK), ["1", "2", "3 2 1 inferred", "4 2 2 state", "5"]);
}

#[test]
fn another_tools_state_links_nothing() {
    let mut session = session();
    round(&mut session, first(1), Some("x"));
    round(&mut session, retry("delete", 1, Some("x"), "ok"), None);
    assert_eq!(session.take(LINK), ["1", "2"]);
}

#[test]
fn a_resource_is_linked_by_its_uri() {
    let mut session = session();
    for (uri, state) in [("a", None), ("b", Some("x")), ("a", Some("x"))] {
        session.request(1, "resources/read", json!({"uri": uri, "requestState": state}));
        session.answer(1, json!({"resultType": "input_required", "requestState": "x"}));
    }
    assert_eq!(session.take("request round previous_request link"), ["1", "2", "3 2 1 state"]);
}
