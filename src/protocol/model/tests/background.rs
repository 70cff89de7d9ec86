//! Responses that are polled, or whose streams are resumed.

use super::*;

const ROWS: &str =
    "evt exchange model tool_use_id args incomplete status in_progress fetched input_tokens unread";
const RESPONSE: &str = "/v1/responses/r";

impl Gateway {
    fn fetch(&mut self, path: &str, response: impl ToString, closed: Closed) {
        self.request(Purpose::of(false, path), "");
        self.head(200);
        self.body(response.to_string());
        self.phase(Phase::Closed(closed));
    }
}

fn request() -> Value {
    json!({"model": "m", "background": true, "input": "go"})
}

fn call(id: &str, status: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "ls", "status": status, "arguments": arguments})
}

fn response(status: &str, output: &[Value]) -> Value {
    json!({"id": "r", "model": "m-1", "status": status, "output": output, "usage": {"input_tokens": 5}})
}

#[test]
fn polls_give_each_call_once_and_one_that_shows_nothing_new_has_no_row() {
    let (first, second) = (call("a", "completed", "[1]"), call("b", "completed", "[2]"));
    let mut gateway = gateway();
    gateway.exchange(RESPONSES, request(), response("queued", &[]));
    for polled in [
        response("queued", &[]),
        response("in_progress", &[first.clone(), call("b", "in_progress", "[")]),
        response("completed", &[first, second]),
    ] {
        gateway.fetch(RESPONSE, &polled, Closed::Whole);
        gateway.fetch(RESPONSE, &polled, Closed::Whole);
    }
    assert_eq!(
        gateway.take(ROWS),
        [
            "model_call 1 m ok true",
            "tool_proposed 2 m a [1]",
            "model_call 2 m ok true true",
            "tool_proposed 3 m b [2]",
            "model_call 3 m ok true 5",
        ]
    );
    let result = json!({"type": "function_call_output", "call_id": "b", "output": "done"});
    gateway.ask(RESPONSES, json!({"previous_response_id": "r", "input": [result]}));
    assert_eq!(gateway.take("evt proposal"), ["tool_result 2"]);
}

#[test]
fn fetching_a_response_that_was_delivered_or_an_error_page_makes_no_row() {
    let whole = response("completed", &[call("a", "completed", "[1]")]);
    let mut gateway = gateway();
    // Some servers give every response the same id.
    for _ in 0..2 {
        gateway.exchange(RESPONSES, json!({}), &whole);
        gateway.fetch(RESPONSE, &whole, Closed::Whole);
        gateway.fetch(RESPONSE, "", Closed::Whole);
        assert_eq!(gateway.take("evt"), ["tool_proposed", "model_call"]);
    }
    gateway.request(Purpose::of(false, "/v1/responses/gone"), "");
    gateway.head(404);
    gateway.body(json!({"error": {"code": "not_found"}}).to_string());
    gateway.phase(Phase::Closed(Closed::Whole));
    assert_eq!(gateway.take("evt"), NO_ROWS);
}

#[test]
fn a_response_that_was_asked_for_elsewhere_is_read_when_it_is_fetched() {
    let mut gateway = gateway();
    for _ in 0..2 {
        gateway.fetch(RESPONSE, response("completed", &[call("a", "completed", "[1]")]), Closed::Whole);
    }
    assert_eq!(gateway.take(ROWS), ["tool_proposed 1 m-1 a [1]", "model_call 1 m-1 ok true 5"]);
}

#[test]
fn a_wrong_status_hides_no_call_of_a_response_in_the_foreground() {
    let whole = response("in_progress", &[call("a", "in_progress", "[1]")]);
    for body in [whole.to_string(), stream(&[json!({"type": "response.completed", "response": whole})])] {
        let mut gateway = gateway();
        gateway.exchange(RESPONSES, json!({}), body);
        assert_eq!(gateway.take(ROWS), ["tool_proposed 1 a [1]", "model_call 1 ok 5"]);
    }
}

#[test]
fn a_poll_beside_the_open_stream_takes_the_call_and_the_tokens_from_it() {
    let events = response_events();
    let mut gateway = gateway();
    gateway.ask(RESPONSES, request());
    gateway.head(200);
    gateway.body(stream(&events[..3]));
    let poll = [
        Phase::Request(model_request(Purpose::of(false, RESPONSE), "")),
        Phase::ResponseHead(ModelResponseHead::new(200, Coding::Identity)),
        Phase::ResponseBody(events.last().unwrap()["response"].to_string().into()),
        Phase::Closed(Closed::Whole),
    ];
    for phase in poll {
        gateway.input(Traffic { exchange: ExchangeId::new(1), phase });
    }
    gateway.body(stream(&events[3..]));
    gateway.phase(Phase::Closed(Closed::Whole));
    assert_eq!(
        gateway.take("evt exchange input_tokens"),
        ["tool_proposed 2", "model_call 2 5", "model_call 1"]
    );
}

fn response_events() -> Vec<Value> {
    let whole = call("a", "completed", "[1]");
    let delta = |number, text| json!({"type": "response.function_call_arguments.delta", "sequence_number": number, "delta": text});
    vec![
        json!({"type": "response.created", "response": response("queued", &[])}),
        json!({"type": "response.output_item.added", "item": call("a", "in_progress", "")}),
        delta(2, "[1"),
        delta(3, "]"),
        json!({"type": "response.output_item.done", "item": whole}),
        json!({"type": "response.completed", "response": response("completed", &[whole])}),
    ]
}

/// Breaks a stream at every byte after its first event, and resumes it at each event up to there.
fn assert_resumes_anywhere(path: &str, events: &[Value]) {
    let body = stream(events);
    let starts: Vec<_> = (0..=events.len()).map(|count| stream(&events[..count]).len()).collect();
    for at in starts[1]..=body.len() {
        for &start in starts.iter().filter(|start| **start <= at) {
            let mut gateway = gateway();
            gateway.ask(path, request());
            gateway.head(200);
            gateway.body(&body[..at]);
            gateway.phase(Phase::Closed(Closed::ClientLeft));
            gateway.fetch(&format!("{path}/r"), &body[start..], Closed::Whole);
            let mut rows = gateway.take("tool_use_id args incomplete input_tokens unread");
            rows.retain(|row| !row.is_empty());
            assert_eq!(rows, ["a [1]", "5"], "broken at {at}, resumed at {start}");
        }
    }
}

#[test]
fn a_stream_of_the_responses_api_gives_its_call_once_wherever_it_is_resumed() {
    assert_resumes_anywhere(RESPONSES, &response_events());
}

#[test]
fn a_call_of_a_cancelled_response_is_incomplete() {
    let mut gateway = gateway();
    gateway.exchange(RESPONSES, request(), stream(&response_events()[..3]));
    assert_eq!(gateway.take(ROWS), ["model_call 1 m unanswered true"]);
    gateway.exchange("/v1/responses/r/cancel", json!({}), response("cancelled", &[]));
    assert_eq!(gateway.take(ROWS), ["tool_proposed 2 m a [1 true", "model_call 2 m ok true 5"]);
}

fn interaction_events() -> Vec<Value> {
    let step = json!({"type": "function_call", "id": "a", "name": "ls", "arguments": {}});
    let delta = |id, text| json!({"event_type": "step.delta", "event_id": id, "delta": {"type": "arguments_delta", "arguments": text}});
    let end = json!({"status": "requires_action", "usage": {"total_input_tokens": 5}});
    vec![
        json!({"event_type": "interaction.created", "interaction": {"id": "r"}}),
        json!({"event_type": "step.start", "step": step}),
        delta("e2", "[1"),
        delta("e3", "]"),
        json!({"event_type": "step.stop"}),
        json!({"event_type": "interaction.completed", "interaction": end}),
    ]
}

#[test]
fn a_stream_of_the_interactions_api_gives_its_call_once_wherever_it_is_resumed() {
    assert_resumes_anywhere(INTERACTIONS, &interaction_events());
}

#[test]
fn a_stream_that_is_resumed_in_a_call_whose_start_was_not_seen_is_unread() {
    let mut gateway = gateway();
    gateway.fetch("/v1beta/interactions/r", stream(&interaction_events()[3..]), Closed::Whole);
    assert_eq!(gateway.take("evt unread"), ["model_call true"]);
    assert_eq!(gateway.out.gaps.unparsed_server_frames, 1);
}

#[test]
fn a_poll_finishes_the_call_of_a_broken_stream_and_takes_no_call_that_may_still_grow() {
    let polled = |status, arguments| {
        let call = json!({"type": "function_call", "id": "a", "name": "ls", "arguments": arguments});
        json!({"id": "r", "status": status, "steps": [{"type": "user_input"}, call]})
    };
    let mut gateway = gateway();
    gateway.exchange(INTERACTIONS, request(), stream(&interaction_events()[..3]));
    for poll in [polled("in_progress", json!({})), polled("requires_action", json!([1]))] {
        gateway.fetch("/v1beta/interactions/r", &poll, Closed::Whole);
        gateway.fetch("/v1beta/interactions/r", &poll, Closed::Whole);
    }
    assert_eq!(
        gateway.take(ROWS),
        ["model_call 1 m unanswered true", "tool_proposed 2 m a [1]", "model_call 2 m ok true"]
    );
}
