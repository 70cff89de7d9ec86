//! When rows are written, and what they say of an exchange that goes wrong.

use super::*;

const OUTCOME: &str = "evt args incomplete status reason error unread";

fn begun_call() -> String {
    stream(&[
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "t", "name": "ls"}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"partial_json": "{\"pa"}}),
    ])
}

#[test]
fn a_proposal_has_its_row_with_the_byte_that_lets_a_client_act() {
    let chat = json!({"choices": [{"delta": {"tool_calls": [{"function": {"name": "ls", "arguments": "{\"a\": 1}"}}]}}]});
    let gemini = json!({"candidates": [{"content": {"parts": [{"functionCall": {"name": "ls"}}]}}]});
    let item = json!({"type": "function_call", "name": "ls", "call_id": "c", "arguments": "{}"});
    for (path, text) in [
        (MESSAGES, begun_call() + &stream(&[json!({"type": "content_block_stop", "index": 0})])),
        (CHAT, stream(&[chat])),
        (GEMINI, format!("[{gemini}")),
        (RESPONSES, stream(&[json!({"type": "response.output_item.done", "item": item})])),
        (RESPONSES, json!({"id": "r", "output": [item]}).to_string()),
    ] {
        let mut gateway = gateway();
        gateway.ask(path, "{}");
        gateway.head(200);
        let (start, last) = text.split_at(text.len() - 1);
        gateway.body(start);
        assert_eq!(gateway.take("evt"), NO_ROWS);
        gateway.body(last);
        assert_eq!(gateway.take("evt tool"), ["tool_proposed ls"]);
    }
}

#[test]
fn a_stream_that_stops_early_says_why_and_marks_its_open_call() {
    for (closed, outcome) in [
        (Some(Closed::Whole), "unanswered stream_ended"),
        (Some(Closed::Broken), "unanswered upstream_disconnected"),
        (Some(Closed::ClientLeft), "cancelled client_disconnected"),
        (None, "unanswered session_ended:child_exit"),
    ] {
        let mut gateway = gateway();
        gateway.ask(MESSAGES, "{}");
        gateway.head(200);
        gateway.body(begun_call());
        if let Some(closed) = closed {
            gateway.phase(Phase::Closed(closed));
        }
        gateway.finish();
        assert_eq!(
            gateway.take(OUTCOME),
            [r#"tool_proposed {"pa true"#.into(), format!("model_call {outcome}")]
        );
    }
}

#[test]
fn a_client_that_leaves_after_the_last_event_has_had_its_answer() {
    let mut gateway = gateway();
    gateway.ask(RESPONSES, "{}");
    gateway.head(200);
    gateway.body(stream(&[json!({"type": "response.completed", "response": {"id": "r"}})]));
    gateway.phase(Phase::Closed(Closed::ClientLeft));
    assert_eq!(gateway.take(OUTCOME), ["model_call ok"]);
}

#[test]
fn an_error_keeps_its_kind_and_its_page_is_no_gap() {
    let refusal = json!({"error": {"message": "bad key sk-123", "code": "invalid_api_key"}}).to_string();
    for (body, outcome) in
        [(&*refusal, " invalid_api_key"), ("<html>", ""), (r#"{"error": {"code": "sk-123"}}"#, " error")]
    {
        let mut gateway = gateway();
        gateway.ask(CHAT, "{}");
        gateway.head(401);
        gateway.body(body);
        gateway.phase(Phase::Closed(Closed::Whole));
        assert_eq!(gateway.take(OUTCOME), [format!("model_call error http_status:401{outcome}")]);
        assert_eq!(gateway.out.gaps, Default::default());
    }
}

#[test]
fn what_cannot_be_read_is_counted() {
    let mut gateway = gateway();
    gateway.exchange(CHAT, json!("no object"), "data: [DONE]\n\n");
    gateway.exchange(CHAT, json!({}), "<html>");
    gateway.exchange(CHAT, json!({}), "data: {\"choices\": [{\n\n");
    gateway.exchange(CHAT, json!({}), json!({"text": "x".repeat(1 << 20)}));
    gateway.exchange(CHAT, json!({}), json!({"output": [{"type": "function_call"}]}));
    gateway.exchange("/model/m/converse", json!({}), "anything");
    gateway.exchange("/v1/messages/count_tokens", json!({}), "anything");
    assert_eq!(gateway.take(OUTCOME), ["model_call ok true"; 6]);
    let gaps = gateway.out.gaps;
    assert_eq!((gaps.unparsed_client_frames, gaps.unparsed_server_frames, gaps.oversize_frames), (1, 3, 1));
}

#[test]
fn arguments_that_never_end_are_given_up_at_the_limit() {
    let mut gateway = gateway();
    gateway.ask(MESSAGES, "{}");
    gateway.head(200);
    gateway.body(begun_call());
    for _ in 0..20 {
        gateway.body(stream(&[
            json!({"type": "content_block_delta", "delta": {"partial_json": "x".repeat(100_000)}}),
        ]));
    }
    assert_eq!(gateway.take("evt incomplete"), ["tool_proposed true"]);
    assert_eq!(gateway.out.gaps.oversize_frames, 1);
}

#[test]
fn a_keep_alive_is_no_gap() {
    let mut gateway = gateway();
    gateway.exchange(CHAT, json!({}), "data: ping\n\ndata: {}\n\ndata: [DONE]\n\n");
    assert_eq!(gateway.take(OUTCOME), ["model_call ok"]);
}

#[test]
fn a_response_is_withheld_while_a_call_is_undecided_and_only_up_to_a_limit() {
    let call = json!({"index": 0, "id": "a", "function": {"name": "ls", "arguments": "{}"}});
    let finish = stream(&[json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})]);
    for rest in [finish, "data: [DONE]\n\n".into(), ": ping\n\n".repeat(200_000)] {
        let mut gateway = gateway();
        gateway.ask(CHAT, "{}");
        let head = ModelResponseHead::new(200, Coding::Identity);
        let withholding = head.withholding.clone();
        gateway.phase(Phase::ResponseHead(head));
        gateway.body(stream(&[json!({"choices": [{"delta": {"tool_calls": [call]}}]})]));
        assert!(withholding.is_on() && gateway.take("evt").is_empty());
        gateway.body(rest);
        assert!(!withholding.is_on());
        assert_eq!(gateway.take(OUTCOME), ["tool_proposed {}"]);
    }
}
