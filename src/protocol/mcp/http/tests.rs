//! HTTP exchanges, on a virtual clock.

use serde_json::{Value, json};

use super::traffic::{Phase, Traffic};
use super::*;
use crate::protocol::ExchangeId;
use crate::protocol::http::{Closed, Coding, ContentType};
use crate::protocol::simulation::{NO_ROWS, Simulation};

type Proxy = Simulation<McpHttp>;

const OUTCOME: &str = "tool status reason";
const HOUR_MS: u64 = 3_600_000;

fn proxy() -> Proxy {
    Simulation::new(McpHttp::new(1000))
}

/// A request of revision 2025-11-25, from the client with this session id.
fn request(method: Method, session: &str, body: &str) -> HttpRequest {
    HttpRequest {
        method,
        is_endpoint: true,
        is_stateless: false,
        mcp_session: Some(McpSessionId::of_header(session.as_bytes())),
        url_session: None,
        revision: None,
        last_event_id: None,
        coding: Coding::Identity,
        body: Some(body.to_owned().into()),
    }
}

fn call(session: &str, tool: &str) -> HttpRequest {
    request(
        Method::Post,
        session,
        &json!({"id": 1, "method": "tools/call", "params": {"name": tool}}).to_string(),
    )
}

fn stateless_call(tool: &str) -> HttpRequest {
    HttpRequest { is_stateless: true, mcp_session: None, ..call("", tool) }
}

fn event(id: &str, message: Value) -> String {
    format!("id: {id}\ndata: {message}\n\n")
}

fn answer() -> Value {
    json!({"id": 1, "result": {}})
}

impl Proxy {
    fn tell(&mut self, exchange: u64, phase: Phase) {
        self.input(Traffic { exchange: ExchangeId::new(exchange), phase });
    }

    fn open(&mut self, exchange: u64, request: HttpRequest) {
        self.tell(exchange, Phase::Request(request));
    }

    fn respond(&mut self, exchange: u64, status: u16, content_type: ContentType, body: &str) {
        self.tell(
            exchange,
            Phase::ResponseHead(ResponseHead {
                status,
                content_type,
                coding: Coding::Identity,
                mcp_session: None,
            }),
        );
        self.tell(exchange, Phase::ResponseBody(body.into()));
    }

    fn close(&mut self, exchange: u64, closed: Closed) {
        self.tell(exchange, Phase::Closed(closed));
    }

    /// A whole exchange, whose response has this result for the id 1.
    fn ask(&mut self, exchange: u64, request: HttpRequest, result: Value) {
        self.open(exchange, request);
        self.respond(exchange, 200, ContentType::Other, &json!({"id": 1, "result": result}).to_string());
        self.close(exchange, Closed::Whole);
    }

    /// Makes a call whose stream breaks after an event with the id `e1`.
    fn break_resumable_stream(&mut self, exchange: u64, session: &str, tool: &str) {
        self.open(exchange, call(session, tool));
        self.respond(exchange, 200, ContentType::EventStream, "id: e1\ndata:\n\n");
        self.close(exchange, Closed::Broken);
    }
}

#[test]
fn two_clients_with_one_id_each_get_their_own_answer() {
    let mut proxy = proxy();
    proxy.open(0, stateless_call("first"));
    proxy.open(1, stateless_call("second"));
    proxy.advance(7);
    proxy.respond(1, 200, ContentType::Other, r#"{"id": 1, "error": {"code": 1}}"#);
    proxy.close(1, Closed::Whole);
    proxy.advance(7);
    proxy.respond(0, 200, ContentType::EventStream, &event("1", answer()));
    assert_eq!(proxy.take("tool status ms pairing"), ["second error 7", "first ok 14"]);
}

#[test]
fn each_way_of_closing_without_the_answer_has_its_status_and_reason() {
    let (json, stream) = (ContentType::Other, ContentType::EventStream);
    let cases = [
        (None, Closed::Unreachable, "unanswered upstream_unreachable"),
        (None, Closed::Broken, "unanswered upstream_disconnected"),
        (None, Closed::NotForwarded, "unanswered not_forwarded"),
        (None, Closed::ClientLeft, "cancelled client_disconnected"),
        (Some((401, json)), Closed::Whole, "error http_status:401"),
        (Some((202, json)), Closed::Whole, "unanswered no_answer_in_response"),
        (Some((200, stream)), Closed::Whole, "unanswered stream_ended"),
    ];
    for (head, closed, expected) in cases {
        let mut proxy = proxy();
        proxy.open(0, stateless_call("a"));
        if let Some((status, content_type)) = head {
            proxy.respond(0, status, content_type, "");
        }
        proxy.close(0, closed);
        assert_eq!(proxy.take("status reason"), [expected]);
    }
}

#[test]
fn a_client_that_leaves_has_two_seconds_to_cancel() {
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}}).to_string();
    let mut proxy = proxy();
    for (exchange, session) in [(0, "cancels"), (1, "vanishes")] {
        proxy.open(exchange, call(session, session));
        proxy.close(exchange, Closed::ClientLeft);
    }
    proxy.advance(1999);
    proxy.open(2, request(Method::Post, "cancels", &cancel));
    assert_eq!(proxy.take(OUTCOME), ["cancels cancelled"]);
    proxy.advance(1);
    assert_eq!(proxy.take(OUTCOME), ["vanishes unanswered client_disconnected"]);
}

#[test]
fn a_broken_stream_with_event_ids_may_be_resumed_for_an_hour() {
    let mut proxy = proxy();
    proxy.break_resumable_stream(0, "s", "resumed");
    proxy.break_resumable_stream(1, "other", "lost");
    proxy.advance(HOUR_MS - 1);
    assert_eq!(proxy.take(OUTCOME), NO_ROWS);
    proxy.open(2, HttpRequest { last_event_id: Some(EventId::new(b"e1")), ..request(Method::Get, "s", "") });
    proxy.respond(2, 200, ContentType::EventStream, &event("e2", answer()));
    assert_eq!(proxy.take(OUTCOME), ["resumed ok"]);
    proxy.advance(1);
    assert_eq!(proxy.take(OUTCOME), ["lost unanswered upstream_disconnected"]);
}

#[test]
fn the_end_of_an_mcp_session_ends_the_wait_for_its_streams_alone() {
    for (method, status) in [(Method::Delete, 200), (Method::Get, 404)] {
        let mut proxy = proxy();
        proxy.break_resumable_stream(0, "ends", "ended");
        proxy.break_resumable_stream(1, "goes on", "waiting");
        proxy.open(2, request(method, "ends", ""));
        proxy.respond(2, status, ContentType::Other, "");
        proxy.close(2, Closed::Whole);
        assert_eq!(proxy.take(OUTCOME), ["ended unanswered upstream_disconnected"]);
        proxy.finish();
        assert_eq!(proxy.take(OUTCOME), ["waiting unanswered upstream_disconnected"]);
    }
}

#[test]
fn an_event_that_is_sent_again_counts_once() {
    let ask = event("e1", json!({"id": 7, "method": "roots/list"}));
    let mut proxy = proxy();
    for exchange in 0..2 {
        proxy.open(exchange, request(Method::Get, "s", ""));
        proxy.respond(exchange, 200, ContentType::EventStream, &ask);
        proxy.close(exchange, Closed::Broken);
    }
    proxy.open(2, request(Method::Post, "s", r#"{"id": 7, "result": {}}"#));
    proxy.finish();
    assert_eq!(proxy.take("method status pairing"), ["roots/list ok"]);
}

#[test]
fn only_what_must_be_mcp_counts_as_unreadable() {
    let mut proxy = proxy();
    proxy.open(0, HttpRequest { is_endpoint: false, ..request(Method::Post, "s", "grant_type=code") });
    proxy.open(1, call("s", "a"));
    proxy.respond(1, 502, ContentType::Other, "<html>");
    proxy.close(1, Closed::Whole);
    assert_eq!(proxy.out.gaps, Default::default());

    proxy.open(2, request(Method::Post, "s", "junk"));
    proxy.respond(2, 200, ContentType::Other, &"x".repeat(1001));
    proxy.close(2, Closed::Whole);
    let gaps = proxy.out.gaps;
    assert_eq!((gaps.unparsed_client_frames, gaps.oversize_frames, gaps.unparsed_server_frames), (1, 1, 0));
}

#[test]
fn a_task_may_be_fetched_in_another_mcp_session_unless_its_id_is_ambiguous() {
    let handle = |id: &str| json!({"task": {"taskId": id, "status": "working"}});
    let fetch = |id: &str| {
        let message = json!({"id": 1, "method": "tasks/result", "params": {"taskId": id}});
        request(Method::Post, "reconnected", &message.to_string())
    };
    let mut proxy = proxy();
    proxy.ask(0, call("a", "unique"), handle("t"));
    proxy.ask(1, call("a", "first"), handle("shared"));
    proxy.ask(2, call("b", "second"), handle("shared"));
    proxy.take_rows();
    proxy.ask(3, fetch("t"), json!({}));
    proxy.ask(4, fetch("shared"), json!({}));
    assert_eq!(proxy.take("evt call tool status"), ["tool_outcome 1 unique ok", "tool_outcome ok"]);
}

#[test]
fn a_row_names_its_own_revision_once_a_proxy_has_had_two() {
    let initialize = |session| request(Method::Post, session, r#"{"id": 1, "method": "initialize"}"#);
    let mut proxy = proxy();
    proxy.ask(0, initialize("old"), json!({"protocolVersion": "2025-03-26"}));
    proxy.ask(1, call("old", "alone"), json!({}));
    proxy.ask(2, initialize("new"), json!({"protocolVersion": "2025-11-25"}));
    proxy.ask(3, call("old", "by its session"), json!({}));
    proxy.ask(
        4,
        HttpRequest { revision: Revision::parse(b"2025-06-18"), ..call("other", "by its header") },
        json!({}),
    );
    assert_eq!(
        proxy.take("tool protocol_version"),
        ["2025-03-26", "alone", "2025-11-25", "by its session 2025-03-26", "by its header 2025-06-18"]
    );
}

#[test]
fn in_http_with_sse_answers_come_on_each_clients_stream_and_end_with_it() {
    let bare = |request| HttpRequest { mcp_session: None, is_endpoint: false, ..request };
    let mut proxy = proxy();
    for (exchange, url) in [(0, "/messages?id=a"), (1, "http://host/messages?id=b")] {
        proxy.open(exchange, bare(request(Method::Get, "", "")));
        proxy.respond(exchange, 200, ContentType::EventStream, &format!("event: endpoint\ndata: {url}\n\n"));
    }
    for (exchange, id, tool, status) in
        [(2, "a", "left", 202), (3, "b", "refused", 400), (4, "b", "answered", 202)]
    {
        let url_session = Some(McpSessionId::of_url(format!("/messages?id={id}").as_bytes()));
        proxy.open(exchange, HttpRequest { url_session, ..bare(call("", tool)) });
        proxy.respond(exchange, status, ContentType::Other, "Accepted");
        proxy.close(exchange, Closed::Whole);
    }
    proxy.advance(2 * HOUR_MS);
    proxy.tell(1, Phase::ResponseBody(event("1", answer()).into()));
    proxy.close(0, Closed::ClientLeft);
    assert_eq!(
        proxy.take("tool status reason pairing"),
        ["refused error http_status:400", "answered ok", "left unanswered client_disconnected"]
    );
    assert_eq!(proxy.out.gaps, Default::default());
}

#[test]
fn a_client_that_leaves_with_the_whole_answer_has_not_cancelled() {
    let mut proxy = proxy();
    for (exchange, text) in [(0, answer().to_string()), (1, "{\"id\": 1, \"res".into())] {
        proxy.open(exchange, stateless_call("a"));
        proxy.respond(exchange, 200, ContentType::Other, &text);
        proxy.close(exchange, Closed::ClientLeft);
    }
    assert_eq!(proxy.take("status"), ["ok", "cancelled"]);
}
