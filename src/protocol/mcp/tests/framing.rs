use super::{MAX_FRAME, session};
use crate::format::RowId;
use crate::protocol::mcp::stdio::{Chunk, McpStdio};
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

#[test]
fn a_held_chunk_is_searched_at_once_also_for_a_batch() {
    let mut session = session();
    let held = |text: &str| Chunk { is_held: true, ..Chunk::new(Side::Client, text.as_bytes()) };
    session.input(held(&CALL[..30]));
    assert_eq!(session.protocol.read_position().unwrap().offset, 0);
    session.input(held(&format!("{}[{CALL}]{{", &CALL[30..])));
    assert_eq!(session.open_rows(), [RowId::Call(1), RowId::Call(2)]);
    let position = session.protocol.read_position().unwrap();
    assert_eq!((position.offset as usize, position.calls), (2 * CALL.len() + 2, 2));
}

#[test]
fn what_follows_any_read_position_gives_the_calls_that_were_not_read_by_then() {
    let text = format!("{CALL}\n{}{CALL}\n{CALL}\r\n{CALL}", "x".repeat(MAX_FRAME));
    let cuts = (0..120).chain(text.len() - 180..text.len());
    for (read, _) in cuts.map(|cut| text.split_at(cut)) {
        let mut session = session();
        session.bytes(Side::Client, read);
        let position = session.protocol.read_position().unwrap();
        let unread = [(0, text[position.offset as usize..].into())];
        let open = McpStdio::observe_unread(MAX_FRAME, position, &unread, &mut session.out);
        let ids = session.open_rows().into_iter().chain(open.iter().map(|(_, row)| row.id));
        assert_eq!(Vec::from_iter(ids), [1, 2, 3].map(RowId::Call), "after {} bytes", read.len());
        assert_eq!(session.out.gaps.oversize_frames, 1);
    }
}
