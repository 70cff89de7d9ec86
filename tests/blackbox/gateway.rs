//! `gateway`, between a raw client and a scripted model. `tests/interop/test_gateway.py` has the official SDKs.

use std::io::{Read, Write};
use std::sync::{Mutex, mpsc};

use crate::http::{Proxy, begin_events, read_until, status};
use crate::mock::{Message, Mock, respond};
use crate::support::*;

pub fn gateway(home: &Home, upstream: &str, flags: &[&str]) -> Proxy {
    Proxy::spawn(&mut home.command(
        &[&["gateway", "--ledger", LEDGER, "--listen", "0", "--upstream", upstream], flags].concat(),
    ))
}

pub fn ask(proxy: &Proxy, path: &str, headers: &str, body: impl AsRef<[u8]>) -> Message {
    Message::read(&mut proxy.send(&format!("POST {path}"), headers, body)).unwrap()
}

pub fn wait_for_model_calls(home: &Home, count: usize) {
    until("the model's calls", || {
        (home.read(LEDGER).matches("\"model_call\"").count() >= count).then_some(())
    });
}

/// Events of the Responses API, up to the end of one call.
fn proposing(arguments: &str) -> String {
    let item =
        json!({"type": "function_call", "id": "fc", "call_id": "c1", "name": "ls", "arguments": arguments});
    format!("data: {}\n\n", json!({"type": "response.output_item.done", "item": item}))
}

const COMPLETED: &str = "data: {\"type\":\"response.completed\",\"response\":{\"id\":\"r\"}}\n\n";

#[test]
fn bodies_pass_as_they_are_and_no_secret_reaches_any_file() {
    let answer = gzip((proposing("{}") + COMPLETED).as_bytes());
    let refusal = r#"{"error":{"message":"bad key hunter2","code":"invalid_api_key"}}"#;
    let request = json!({
        "model": "m",
        "tools": [{"type": "mcp", "authorization": "hunter2", "server_url": "https://a.test/hunter2"}],
        "mcp_servers": [{"authorization_token": "hunter2"}],
        "metadata": {"user_id": "hunter2"},
        "input": [{"type": "tool_search_output", "call_id": "s", "tools": [{"authorization": "hunter2"}]}, {"role": "user", "content": "go"}],
    });
    let body = gzip(format!(" {request:#}").as_bytes());
    let headers = "Content-Encoding: gzip\r\nAuthorization: Bearer hunter2\r\nX-Api-Key: hunter2\r\nSession-Id: hunter2\r\n";
    for is_sealed in [false, true] {
        let home = Home::new();
        let sent = answer.clone();
        let mock = Mock::start(move |_, before, stream| match before {
            0 => respond(stream, 200, "Content-Encoding: gzip\r\nSet-Cookie: a=hunter2\r\n", &sent),
            _ => respond(stream, 401, "", refusal),
        });
        let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
        let flags: &[&str] = if is_sealed { &["--seal", recipient.trim()] } else { &["--raw"] };
        let proxy = gateway(&home, &format!("{}/v1/?api-key=hunter2", mock.url), flags);
        assert_eq!(ask(&proxy, "/v1/responses?key=hunter2", headers, &body).body, answer);
        assert_eq!(ask(&proxy, "/v1/responses", headers, &body).text(), refusal);
        let seen = mock.seen();
        assert!(seen[0].head.starts_with("POST /v1/responses?key=hunter2&api-key=hunter2 "));
        assert_eq!((&seen[0].body, seen[0].header("x-api-key"), seen.len()), (&body, Some("hunter2"), 2));
        wait_for_model_calls(&home, 2);
        proxy.live.kill();

        for file in files_below(&home.path("")) {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(home.path(&file)).unwrap()).contains("hunter2"),
                "{file:?}"
            );
        }
        home.run(&["log", LEDGER, "--identity", "key", "--grep", "hunter2"]).says("nothing matches");
        let rows = home.rows();
        assert_eq!(
            pick(&rows, "model_call", &["model", "status", "error"]),
            ["m ok", "m error invalid_api_key"]
        );
        assert_eq!(
            pick(&rows, "tool_proposed", &["seam", "tool", "harness_session_digest"]),
            [format!("model-gateway ls {}", digest(&json!("hunter2")))]
        );
        let digests = if is_sealed {
            String::new()
        } else {
            format!("{} {}", byte_digest(&body), byte_digest(&answer))
        };
        assert_eq!(pick(&rows, "model_call", &["request_digest", "response_digest"])[0], digests);
    }
}

#[test]
fn an_event_is_passed_on_at_once_and_a_client_that_leaves_closes_the_upstream() {
    let (closed, is_closed) = mpsc::channel();
    let mock = Mock::start(move |_, _, mut stream| {
        begin_events(stream, "", ": ping\n\n");
        let _ = stream.read(&mut [0]);
        closed.send(()).unwrap();
    });
    let home = Home::new();
    let proxy = gateway(&home, &mock.url, &[]);
    read_until(&mut proxy.send("POST /v1/messages", "", "{}"), ": ping");
    is_closed.recv().unwrap();
    wait_for_model_calls(&home, 1);
    assert_eq!(pick(&home.rows(), "model_call", &["status", "reason"]), ["cancelled client_disconnected"]);
    proxy.live.kill();
}

#[test]
fn a_websocket_gets_426_and_a_web_page_403() {
    let (home, mock) = (Home::new(), Mock::start(|_, _, _| {}));
    let proxy = gateway(&home, &mock.url, &[]);
    let upgrade = Message::read(&mut proxy.send("GET /v1/responses", "Upgrade: WebSocket\r\n", "")).unwrap();
    assert_eq!(status(&upgrade), "426");
    assert_eq!(status(&ask(&proxy, "/v1/responses", "Origin: https://page.test\r\n", "{}")), "403");
    assert!(mock.seen().is_empty());
    proxy.live.kill();
}

#[test]
fn with_fail_closed_a_kill_loses_no_proposal_that_the_client_has() {
    let (go_on, may_go_on) = mpsc::channel::<()>();
    let may_go_on = Mutex::new(may_go_on);
    let mock = Mock::start(move |_, _, stream| {
        begin_events(stream, "", proposing("{}"));
        let _ = may_go_on.lock().unwrap().recv();
    });
    let home = Home::new();
    let proxy = gateway(&home, &mock.url, &["--fail-closed"]);
    let mut response = proxy.send("POST /v1/responses", "", "{}");
    read_until(&mut response, "output_item.done");
    proxy.live.kill();
    drop(go_on);
    home.record(&[], "");
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_proposed", &["tool"]), ["ls"]);
    assert_eq!(
        pick(&rows, "model_call", &["status", "reason"]),
        ["unanswered session_ended:recorder_killed"]
    );
}

#[test]
fn with_fail_closed_a_kill_loses_no_proposal_of_a_response_that_was_fetched() {
    let mock = Mock::start(|request, _, stream| match request.head.starts_with("POST") {
        true => respond(stream, 200, "", r#"{"id":"r=","status":"queued","output":[]}"#),
        false => {
            begin_events(stream, "", proposing("{}"));
            let _ = { stream }.read(&mut [0]);
        }
    });
    let home = Home::new();
    let proxy = gateway(&home, &mock.url, &["--fail-closed"]);
    ask(&proxy, "/v1/responses", "", r#"{"model":"m","background":true}"#);
    let mut response = proxy.send("GET /v1/responses/r%3D?stream=true&starting_after=0", "", "");
    read_until(&mut response, "output_item.done");
    proxy.live.kill();
    home.record(&[], "");
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_proposed", &["model", "tool"]), ["m ls"]);
    assert_eq!(pick(&rows, "model_call", &["status", "in_progress"]), ["ok true"]);
}

#[test]
fn with_fail_closed_arguments_that_may_be_a_placeholder_reach_the_client_only_with_their_row() {
    let event =
        |call: Value| format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}));
    let placeholder = event(json!({"index": 0, "id": "a", "function": {"name": "ls", "arguments": "{}"}}));
    let real = event(json!({"index": 0, "function": {"arguments": "{\"path\":1}"}}));
    // A body that is shorter than its length is broken, so nothing decides the call in the last case.
    for (rest, missing, expected) in
        [(&*real, 0, r#"a {"path":1}"#), ("", 0, "a {} true"), ("", 1, "a {} true")]
    {
        // The comment is longer than a connection's buffer, so the rest comes in a later piece than the placeholder.
        let body = format!("{placeholder}: {}\n\n{rest}", "x".repeat(300_000));
        let sent = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len() + missing);
        let mock = Mock::start(move |_, _, mut stream| stream.write_all(sent.as_bytes()).unwrap());
        let home = Home::new();
        let proxy = gateway(&home, &mock.url, &["--fail-closed", "--raw"]);
        let mut received = String::new();
        let _ = proxy
            .send("POST /v1/chat/completions", "Connection: close\r\n", "{}")
            .read_to_string(&mut received);
        assert!(if missing == 0 { received.ends_with(&body) } else { !received.contains("tool_calls") });
        wait_for_model_calls(&home, 1);
        assert_eq!(pick(&home.rows(), "tool_proposed", &["tool_use_id", "args", "incomplete"]), [expected]);
        proxy.live.kill();
    }
}

#[test]
fn with_fail_closed_a_response_that_cannot_be_recorded_is_held_back() {
    let large = proposing(&json!({"path": "x".repeat(2000)}).to_string());
    for (coding, body, cause) in [
        ("", large.clone(), "over --max-frame"),
        ("", large.trim_end().into(), "over --max-frame"),
        ("Content-Encoding: other\r\n", proposing("{}"), "response cannot be read"),
    ] {
        let mock = Mock::start(move |_, _, stream| respond(stream, 200, coding, &body));
        let home = Home::new();
        let proxy = gateway(&home, &mock.url, &["--fail-closed", "--max-frame", "1000"]);
        let mut received = Vec::new();
        let _ = proxy.send("POST /v1/responses", "", "{}").read_to_end(&mut received);
        assert!(!String::from_utf8_lossy(&received).contains("output_item.done"));
        proxy.live.finish().exits(125).says(cause);
    }
}

#[test]
fn a_broken_stream_is_broken_for_the_client_too_and_never_sent_again() {
    let mock = Mock::start(|_, _, mut stream| {
        let event = proposing("{}");
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{event}\r\n",
            event.len()
        )
        .unwrap();
    });
    let home = Home::new();
    let proxy = gateway(&home, &mock.url, &[]);
    let mut received = Vec::new();
    let _ = proxy.send("POST /v1/responses", "", "{}").read_to_end(&mut received);
    assert!(!received.ends_with(b"0\r\n\r\n"));
    wait_for_model_calls(&home, 1);
    assert_eq!(
        pick(&home.rows(), "model_call", &["status", "reason", "proposals"]),
        ["unanswered upstream_disconnected 1"]
    );
    assert_eq!(mock.seen().len(), 1);
    proxy.live.kill();
}

#[test]
fn an_approval_is_refused_hosted_or_unfinished_also_if_another_gateway_sees_the_answer() {
    let item = |kind, id: &str, tool| json!({"type": kind, "id": id, "name": tool, "server_label": "mail", "arguments": "{}"});
    let asked = ["erase", "send", "wait"].map(|tool| item("mcp_approval_request", tool, tool));
    let mut ran = item("mcp_call", "ran", "send");
    ran["approval_request_id"] = "send".into();
    let outputs = [json!(asked), json!([ran])];
    let mock = Mock::start(move |_, before, stream| {
        respond(stream, 200, "", json!({"id": format!("r{before}"), "output": outputs[before]}).to_string());
    });
    let answer =
        |id, approve| json!({"type": "mcp_approval_response", "approval_request_id": id, "approve": approve});
    let answers =
        json!({"previous_response_id": "r0", "input": [answer("erase", false), answer("send", true)]});
    let home = Home::new();
    for (before, request) in [json!({}), answers].iter().enumerate() {
        let proxy = gateway(&home, &mock.url, &[]);
        ask(&proxy, "/v1/responses", "", request.to_string());
        wait_for_model_calls(&home, before + 1);
        proxy.live.kill();
    }
    let counts = &home.run(&["reconcile", LEDGER, "--json"]).exits(0).json()["counts"];
    assert_eq!([&counts["refused"], &counts["hosted"], &counts["unfinished"]], [1, 1, 1]);
    home.run(&["log", LEDGER, "--tool", "erase"]).exits(0).says("refused").says("permission_denied");
    assert_eq!(home.run(&["log", LEDGER, "--tool", "send"]).exits(0).out.matches("send").count(), 1);
}
