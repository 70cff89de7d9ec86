use super::{MAX_FRAME, session};
use crate::format::RowId;
use crate::protocol::{Protocol, Side};

const CALL: &str = r#"{"id":1,"method":"tools/call","params":{"name":"a"}}"#;

#[test]
fn a_call_without_its_newline_is_opened_when_the_client_pauses() {
    let mut session = session();
    session.bytes(Side::Client, CALL);
    session.advance(2);
    assert_eq!(session.open_rows(), []);
    session.advance(1);
    assert_eq!(session.open_rows(), [RowId::Call(1)]);
    session.bytes(Side::Client, "\n");
    session.finish();
    assert_eq!(session.take("tool status"), ["a unanswered"]);
}

#[test]
fn a_call_without_its_newline_is_opened_ahead_of_its_answer() {
    let mut session = session();
    session.bytes(Side::Client, CALL);
    session.answer(1, serde_json::json!({}));
    assert_eq!(session.take("tool status"), ["a ok"]);
}

#[test]
fn half_a_message_is_searched_once_and_then_sets_no_timeout() {
    let mut session = session();
    session.bytes(Side::Client, &CALL[..20]);
    session.advance(3);
    assert_eq!(session.protocol.next_timeout(), None);
    session.finish();
    assert_eq!(session.out.gaps.unparsed_client_frames, 1);
}

#[test]
fn an_oversize_answer_casts_doubt_on_the_calls_before_it_only() {
    let mut session = session();
    session.call(1, "before");
    session.answer(1, "x".repeat(MAX_FRAME).into());
    session.call(2, "after");
    session.finish();
    assert_eq!(session.take("tool answer_may_be_unlogged"), ["before true", "after"]);
    assert_eq!(session.out.gaps.oversize_frames, 1);
}
