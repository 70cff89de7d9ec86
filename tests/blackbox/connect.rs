//! `connect`, against scripted servers.

mod memory;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};

use crate::mock::{Message, Mock, respond};
use crate::support::*;

pub const JSON: &str = "Content-Type: application/json\r\n";
const INITIALIZE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientInfo":{"name":"c"}}}"#,
    "\n",
    r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    "\n",
);

pub fn body(request: &Message) -> Value {
    serde_json::from_slice(&request.body).unwrap_or_default()
}

fn result_for(request: &Message) -> String {
    let result = match body(request)["method"].as_str() {
        Some("initialize") => json!({"protocolVersion": "2025-06-18"}),
        _ => json!({"content": []}),
    };
    json!({"jsonrpc": "2.0", "id": body(request)["id"], "result": result}).to_string()
}

/// Answers as a server without a GET stream does, and sends these headers with each answer.
pub fn answer(request: &Message, stream: &TcpStream, headers: &str) {
    match body(request).get("id") {
        Some(_) => respond(stream, 200, &format!("{JSON}{headers}"), result_for(request)),
        None if request.head.starts_with("GET") => respond(stream, 405, "", ""),
        None => respond(stream, 202, "", ""),
    }
}

fn begin_stream(mut stream: &TcpStream, events: &str) {
    write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{events}").unwrap();
}

pub fn wait_for_close(mut stream: &TcpStream) {
    let _ = stream.read(&mut [0]);
}

fn command(home: &Home, server: &Mock, flags: &[&str]) -> std::process::Command {
    home.command(&[&["connect", &format!("{}/mcp", server.url), "--ledger", LEDGER], flags].concat())
}

fn bridge(home: &Home, server: &Mock, input: &str) -> Ran {
    run(&mut command(home, server, &[]), input.as_bytes()).exits(0)
}

fn stateless(id: u64, method: &str, mut params: Value) -> String {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "progressToken": id});
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
}

/// The methods of the messages that were posted, each with the value of a header.
fn posted(server: &Mock, header: &str) -> Vec<String> {
    let describe = |request: &Message| {
        Some(format!("{} {}", body(request)["method"].as_str()?, request.header(header).unwrap_or("-")))
    };
    server.seen().iter().filter_map(describe).collect()
}

fn endings(home: &Home) -> Vec<String> {
    pick(&home.verified(), "tool_call", &["status", "reason", "answered_by"])
}

#[test]
fn messages_pass_as_their_own_bytes_and_give_the_rows_of_stdio() {
    let call = r#"{"id":18446744073709551617, "method":"tools/call","params":{"name":"t","arguments":{"n":1.10,"e":1E400}}}"#;
    let result = r#"{"id":18446744073709551617,  "result":{"n":[0.10, -0, "\u00e9"]}}"#;
    let server = Mock::start(move |_, _, stream| respond(stream, 200, JSON, result.replace("  ", "\n ")));
    let home = Home::new();
    let ran = bridge(&home, &server, &format!("\r\n{call}\r\n"));
    assert_eq!((ran.out, ran.err), (format!("{result}\n"), String::new()));
    assert_eq!(server.seen()[0].text(), call);
    home.complete().exits(0);

    let rows = home.verified();
    let local = Home::new().play(&[], &[format!("> {call}"), format!("< {result}")]);
    let keys = ["seam", "tool", "rpc_id", "call", "status", "args_digest", "result_digest"];
    assert_eq!(pick(&rows, "tool_call", &keys), pick(&local, "tool_call", &keys));
    assert_eq!(pick(&rows, "session_begin", &["bridge", "upstream"]), [format!("true {}/mcp", server.url)]);
    assert_eq!(pick(&rows, "session_end", &["reason", "calls"]), ["client_closed 1"]);
}

#[test]
fn a_session_has_its_id_revision_and_cookies_from_the_handshake_to_the_delete() {
    let server = Mock::start(|request, _, stream| {
        answer(request, stream, "Mcp-Session-Id: s-1\r\nSet-Cookie: node=7; Path=/\r\n")
    });
    let home = Home::new();
    assert_eq!(bridge(&home, &server, &format!("{INITIALIZE}{CALL}")).err, "");
    assert_eq!(
        posted(&server, "mcp-session-id"),
        ["initialize -", "notifications/initialized s-1", "tools/call s-1"]
    );
    let last = server.seen().into_iter().find(|request| request.head.starts_with("DELETE /mcp")).unwrap();
    let headers = ["mcp-session-id", "mcp-protocol-version", "cookie"].map(|name| last.header(name).unwrap());
    assert_eq!(headers, ["s-1", "2025-06-18", "node=7"]);
    assert!(!home.read(LEDGER).contains("s-1"));
}

#[test]
fn calls_run_side_by_side() {
    let all_there = Barrier::new(8);
    let server = Mock::start(move |request, _, stream| {
        all_there.wait();
        answer(request, stream, "");
    });
    let home = Home::new();
    bridge(&home, &server, &(0..8).map(|id| call(id, "t", json!({}))).collect::<String>());
    assert_eq!(endings(&home), ["ok"; 8]);
}

#[test]
fn whatever_goes_wrong_a_call_is_sent_once_and_answered_once() {
    type Script = fn(&TcpStream);
    let cases: [(Script, &str, &str); 9] = [
        (|_| {}, "unanswered upstream_disconnected bridge", "may have run"),
        (|stream| respond(stream, 502, "", "<html>"), "error http_status:502 bridge", "502 Bad Gateway"),
        (|stream| respond(stream, 404, "", ""), "error http_status:404 bridge", "check the URL"),
        (
            |stream| respond(stream, 202, "", ""),
            "unanswered no_answer_in_response bridge",
            "no JSON-RPC answer",
        ),
        (
            |stream| respond(stream, 200, JSON, "<html>"),
            "unanswered no_answer_in_response bridge",
            "no JSON-RPC answer",
        ),
        (|stream| begin_stream(stream, ": hello\n\n"), "unanswered stream_ended bridge", "ended its stream"),
        (
            |stream| respond(stream, 303, "Location: /mcp/\r\n", ""),
            "error http_status:303 bridge",
            "not followed",
        ),
        (
            |stream| respond(stream, 307, "Location: http://other.invalid/\r\n", ""),
            "error http_status:307 bridge",
            "not followed",
        ),
        (
            |stream| respond(stream, 400, JSON, r#"{"id":null,"error":{"code":-32000,"message":"its own"}}"#),
            "error",
            "its own",
        ),
    ];
    for (script, row, text) in cases {
        let server = Mock::start(move |_, _, stream| script(stream));
        let home = Home::new();
        let answer = bridge(&home, &server, CALL).json();
        assert!(answer["id"] == 1 && answer["error"]["message"].as_str().unwrap().contains(text), "{answer}");
        assert_eq!(server.seen().len(), 1);
        assert_eq!(endings(&home), [row]);
    }
}

#[test]
fn a_server_that_is_down_fails_its_calls_and_not_the_bridge() {
    let home = Home::new();
    let input = [call(1, "t", json!({})), call(2, "t", json!({}))].concat();
    let ran =
        run(&mut home.command(&["connect", "http://127.0.0.1:9/mcp", "--ledger", LEDGER]), input.as_bytes())
            .exits(0);
    assert_eq!((ran.lines().len(), ran.err.lines().count()), (2, 1));
    assert_eq!(endings(&home), ["unanswered upstream_unreachable bridge"; 2]);
    home.run(&["log", LEDGER]).says("the client got the bridge's error");
}

#[test]
fn a_redirect_to_the_server_itself_is_followed() {
    let server = Mock::start(|request, _, stream| match request.head.starts_with("POST /mcp/ ") {
        true => answer(request, stream, ""),
        false => respond(stream, 307, "Location: /mcp/\r\n", ""),
    });
    let home = Home::new();
    bridge(&home, &server, CALL);
    assert_eq!(endings(&home), ["ok"]);
}

#[test]
fn an_older_servers_refusal_of_the_probe_is_no_alarm() {
    let server = Mock::start(|_, _, stream| respond(stream, 405, "", ""));
    let home = Home::new();
    let ran = bridge(&home, &server, &stateless(1, "server/discover", json!({})));
    assert_eq!((&ran.json()["error"]["code"], ran.err.as_str()), (&json!(-32601), ""));
    home.run(&["report", LEDGER]).exits(0);
}

#[test]
fn a_lost_session_is_begun_anew_once_and_the_client_sees_nothing_of_it() {
    let sessions = AtomicUsize::new(0);
    let server = Mock::start(move |request, _, stream| {
        match (body(request)["method"].as_str(), request.header("mcp-session-id")) {
            (Some("initialize"), _) => {
                answer(request, stream, &format!("Mcp-Session-Id: {}\r\n", sessions.fetch_add(1, SeqCst)))
            }
            (Some("tools/call"), Some("0")) => respond(stream, 404, "", ""),
            _ => answer(request, stream, ""),
        }
    });
    let home = Home::new();
    let calls: String = (1..=4).map(|id| call(id, "t", json!({}))).collect();
    assert_eq!(bridge(&home, &server, &format!("{INITIALIZE}{calls}")).lines().len(), 5);
    let seen = posted(&server, "mcp-session-id");
    let count = |line: &str| seen.iter().filter(|seen| *seen == line).count();
    assert_eq!(["initialize -", "notifications/initialized 1", "tools/call 1"].map(count), [2, 1, 4]);
    assert_eq!(endings(&home), ["ok"; 4]);
    assert_eq!(of(&home.rows(), "mcp_initialize").len(), 1);
}

#[test]
fn a_lost_session_that_is_told_in_another_way_is_begun_anew_and_the_call_is_not_sent_again() {
    for (status, id) in [(404, json!(1)), (400, json!(null))] {
        let server = Mock::start(move |request, _, stream| match body(request)["params"]["name"].as_str() {
            Some("lost") => respond(
                stream,
                status,
                JSON,
                json!({"id": id, "error": {"code": 1, "message": "No valid session ID"}}).to_string(),
            ),
            _ => answer(request, stream, "Mcp-Session-Id: s\r\n"),
        });
        let home = Home::new();
        let mut live = Live::spawn(&mut command(&home, &server, &[]));
        live.send(format!("{INITIALIZE}{}", call(1, "lost", json!({}))));
        assert!([live.line(), live.line()][1].contains("No valid session ID"));
        live.echo(2);
        let once = ["initialize -", "notifications/initialized -", "tools/call -"];
        assert_eq!(posted(&server, ""), [once, once].concat());
    }
}

#[test]
fn a_handshake_that_was_refused_is_tried_again_if_the_client_goes_on() {
    let server = Mock::start(|request, before, stream| match before {
        0 | 1 => respond(stream, 401, "", ""),
        _ => answer(request, stream, "Mcp-Session-Id: s\r\n"),
    });
    let home = Home::new();
    bridge(&home, &server, &format!("{INITIALIZE}{CALL}")).says("and then reconnect");
    assert_eq!(
        posted(&server, "mcp-session-id")[2..],
        ["initialize -", "notifications/initialized s", "tools/call s"]
    );
    assert_eq!(endings(&home), ["ok"]);
}

#[test]
fn an_answer_on_the_get_stream_is_the_only_answer_or_else_only_recorded() {
    for (status, row, outcomes) in
        [(202, "ok", &[][..]), (504, "error http_status:504 bridge", &["1 late ok"])]
    {
        let (opened, streams) = std::sync::mpsc::channel();
        let server = Mock::start(move |request, _, stream| match body(request)["method"].as_str() {
            Some("tools/call") => respond(stream, status, "", ""),
            None => opened.send(stream.try_clone().unwrap()).unwrap(),
            _ => answer(request, stream, ""),
        });
        let home = Home::new();
        let mut live = Live::spawn(&mut command(&home, &server, &[]));
        live.send(format!("{INITIALIZE}{CALL}\n"));
        live.line();
        let stream = streams.recv().unwrap();
        until("the call", || (posted(&server, "").len() == 3).then_some(()));
        if status == 504 {
            assert!(live.line().contains("504"));
        }
        begin_stream(&stream, &format!("data: {RES}\n\ndata: {{\"method\":\"last\"}}\n\n"));
        if status == 202 {
            assert_eq!(live.line().trim(), RES);
        }
        assert!(live.line().contains("last"));
        live.finish().exits(0);
        assert_eq!(endings(&home), [row]);
        assert_eq!(pick(&home.rows(), "tool_outcome", &["call", "via", "status"]), outcomes);
    }
}

#[test]
fn a_cut_stream_is_resumed_and_its_call_is_not_sent_again() {
    for (resumed, row) in
        [(format!("id: 2\ndata: {RES}\n\n"), "ok"), (String::new(), "unanswered stream_ended bridge")]
    {
        let server = Mock::start(move |request, _, stream| match request.header("last-event-id") {
            None => begin_stream(stream, "id: 1\nretry: 1\ndata:\n\n"),
            Some(_) => begin_stream(stream, &resumed),
        });
        let home = Home::new();
        assert_eq!(bridge(&home, &server, CALL).lines().len(), 1);
        assert_eq!(posted(&server, "").len(), 1);
        assert_eq!(server.seen()[1].header("last-event-id"), Some("1"));
        assert_eq!(endings(&home), [row]);
    }
}

#[test]
fn the_server_can_ask_the_client_on_the_get_stream() {
    let question = r#"{"jsonrpc":"2.0","id":0,"method":"roots/list"}"#;
    let server = Mock::start(move |request, _, stream| match request.head.starts_with("GET") {
        true => {
            begin_stream(stream, &format!("data: {question}\n\n"));
            wait_for_close(stream);
        }
        false if body(request).get("result").is_some() => respond(stream, 202, "", ""),
        false => answer(request, stream, ""),
    });
    let home = Home::new();
    let mut live = Live::spawn(&mut command(&home, &server, &[]));
    live.send(INITIALIZE);
    live.line();
    assert_eq!(live.line().trim_end(), question);
    live.send("{\"id\":0,\"result\":{\"roots\":[]}}\n");
    assert_eq!(live.finish().exits(0).err, "");
    assert_eq!(body(&server.seen().pop().unwrap())["result"], json!({"roots": []}));
    assert_eq!(
        pick(&home.verified(), "mcp_request", &["method", "from", "status"]),
        ["roots/list server ok"]
    );
}

#[test]
fn without_a_session_a_cancellation_closes_the_post() {
    let (closed, seen_closed) = std::sync::mpsc::channel();
    let server = Mock::start(move |_, _, stream| {
        begin_stream(stream, "data: {\"method\":\"notifications/progress\"}\n\n");
        wait_for_close(stream);
        closed.send(()).unwrap();
    });
    let home = Home::new();
    let mut live = Live::spawn(&mut command(&home, &server, &[]));
    live.send(stateless(1, "tools/call", json!({"name": "grüß"})));
    live.line();
    live.send("{\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n");
    seen_closed.recv().unwrap();
    assert_eq!(live.finish().exits(0).out, "");
    let [request] = &server.seen()[..] else { panic!("the cancellation was posted") };
    let headers =
        ["mcp-protocol-version", "mcp-method", "mcp-name"].map(|name| request.header(name).unwrap());
    assert_eq!(headers, ["2026-07-28", "tools/call", "=?base64?Z3LDvMOf?="]);
    assert_eq!(endings(&home), ["cancelled"]);
}

#[test]
fn headers_that_a_cached_list_hid_are_learnt_when_the_server_asks_for_them() {
    let server = Mock::start(|request, _, stream| {
        let asked = body(request);
        let schema = json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
        let (status, key, value) =
            match (asked["method"].as_str().unwrap(), request.header("mcp-param-region")) {
                ("tools/list", _) if asked["params"]["cursor"].is_null() => {
                    (200, "result", json!({"tools": [], "nextCursor": "2"}))
                }
                ("tools/list", _) => {
                    (200, "result", json!({"tools": [{"name": "t", "inputSchema": schema}]}))
                }
                (_, Some("north")) => (200, "result", json!({})),
                _ => (400, "error", json!({"code": -32020})),
            };
        respond(stream, status, JSON, json!({"id": asked["id"], key: value}).to_string());
    });
    let home = Home::new();
    bridge(
        &home,
        &server,
        &stateless(1, "tools/call", json!({"name": "t", "arguments": {"region": "north"}})),
    )
    .json();
    assert_eq!(
        posted(&server, "mcp-param-region"),
        ["tools/call -", "tools/list -", "tools/list -", "tools/call north"]
    );
    assert_eq!(
        body(&server.seen()[1])["params"]["_meta"],
        json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"})
    );
    assert_eq!(endings(&home), ["ok"]);
}

/// A server of HTTP+SSE, which ends its stream in place of answering a call of `cut`.
fn legacy_server(endpoint: &'static str) -> Mock {
    let events: Mutex<Option<TcpStream>> = Mutex::default();
    Mock::start(move |request, _, stream| {
        let mut events = events.lock().unwrap();
        if request.head.starts_with("GET") {
            *events = stream.try_clone().ok();
            return begin_stream(stream, &format!("event: endpoint\ndata: {endpoint}\n\n"));
        }
        if !request.head.starts_with("POST /messages?id=1 ") {
            return respond(stream, 405, "", "");
        }
        respond(stream, 202, "", "Accepted");
        if body(request)["params"]["name"] == "garble" {
            write!(events.as_ref().unwrap(), "data: keep-alive\n\ndata: {{\"jsonrpc\":\"2.0\",\"id\n\n")
                .unwrap();
        } else if body(request)["params"]["name"] == "cut" {
            events.take().unwrap().shutdown(std::net::Shutdown::Both).unwrap();
        } else if body(request).get("id").is_some() {
            write!(events.as_ref().unwrap(), "data: {}\n\n", result_for(request)).unwrap();
        }
    })
}

#[test]
fn a_server_of_http_and_sse_is_found_out_and_its_stream_is_opened_again() {
    for (flags, first) in [(&[][..], "POST"), (&["--transport", "sse"], "GET")] {
        let server = legacy_server("/messages?id=1");
        let home = Home::new();
        let mut live = Live::spawn(&mut command(&home, &server, flags));
        live.send(INITIALIZE);
        assert!(live.line().contains("2025-06-18"));
        live.echo(1);
        for tool in ["cut", "garble"] {
            live.send(call(2, tool, json!({})));
            assert!(live.line().contains("ended its stream"));
            // This is the id of the `initialize` that the bridge now repeats.
            live.send(call(0, "t", json!({})));
            assert!(live.line().contains("content"));
        }
        assert_eq!(live.finish().exits(0).out, "");
        assert!(server.seen()[0].head.starts_with(first));
        assert_eq!(
            endings(&home),
            ["ok", "unanswered stream_ended bridge", "ok", "unanswered stream_ended bridge", "ok"]
        );
    }
}

#[test]
fn an_endpoint_on_another_server_gets_nothing() {
    let server = legacy_server("http://other.invalid/messages?id=1");
    let home = Home::new();
    run(&mut command(&home, &server, &["--transport", "sse"]), CALL.as_bytes())
        .exits(0)
        .says("on another server");
    assert_eq!(endings(&home), ["unanswered upstream_unreachable bridge"]);
}

#[test]
fn secrets_come_from_the_environment_and_are_in_no_row_or_message() {
    let server = Mock::start(|_, _, stream| respond(stream, 401, "", "bad token hush-token"));
    let home = Home::new();
    let flags = [
        "--url-env",
        "URL",
        "--bearer-env",
        "TOKEN",
        "--header-env",
        "X-Key=KEY",
        "--header-env",
        "X-Other=UNSET",
    ];
    let mut command = home.command(&[&["connect", "--ledger", LEDGER, "--raw"], &flags[..]].concat());
    let url = format!("{}/hush-0123456789/mcp?key=hush", server.url);
    let ran = run(
        command.envs([("URL", url.as_str()), ("TOKEN", "hush-token\n"), ("KEY", "hush-key")]),
        CALL.as_bytes(),
    )
    .exits(0);
    let request = &server.seen()[0];
    assert!(request.head.starts_with("POST /hush-0123456789/mcp?key=hush "));
    assert_eq!(
        ["authorization", "x-key", "x-other"].map(|name| request.header(name)),
        [Some("Bearer hush-token"), Some("hush-key"), None]
    );
    assert!(ran.out.contains("the variable UNSET is not set"));
    let stored: String = files_below(&home.path("")).iter().map(|path| home.read(path)).collect();
    assert!(![ran.out, ran.err, stored].concat().contains("hush"));
    assert_eq!(endings(&home), ["error http_status:401 bridge"]);
}

#[test]
fn a_secret_among_the_arguments_is_refused_and_not_repeated() {
    let url = "http://127.0.0.1:9/";
    let cases = [
        (&["http://me:hush@127.0.0.1:9/"][..], "--url-env"),
        (&["hush"], "http://"),
        (&["--url-env", "http://hush"], "is not set"),
        (&[url, "--header-env", "Authorization: Bearer hush"], "put the value itself"),
        (&[url, "--header-env", "Authorization=Bearer hush"], "put the value itself"),
        (&[url, "--bearer-env", "sk-hush"], "put the token itself"),
    ];
    for (arguments, advice) in cases {
        let ran = Home::new().run(&[&["connect"], arguments].concat()).exits(2).says(advice);
        assert!(!ran.err.contains("hush"), "{}", ran.err);
    }
}

#[test]
fn a_frame_over_the_limit_is_relayed_and_counted_unless_the_bridge_fails_closed() {
    let server = Mock::start(|request, _, stream| answer(request, stream, ""));
    let large = call(1, "t", json!({"text": "x".repeat(1000)}));
    let home = Home::new();
    let answer = run(&mut command(&home, &server, &["--max-frame", "500"]), large.as_bytes()).exits(0).json();
    assert!(answer.get("result").is_some());
    assert_eq!(pick(&home.verified(), "session_end", &["oversize_frames_unlogged"]), ["1"]);

    let home = Home::new();
    let input = format!("{CALL}\n{large}{CALL}\n");
    let ran = run(
        &mut command(&home, &server, &["--max-frame", "500", "--fail-closed"]),
        input.replacen(":1,", ":7,", 1).as_bytes(),
    );
    assert_eq!(ran.exits(125).says("it was not sent").lines().len(), 2);
    assert_eq!(server.seen().len(), 2);
    assert_eq!(endings(&home), ["ok"]);
}

#[cfg(unix)]
#[test]
fn a_call_that_is_open_at_a_signal_or_a_kill_gets_its_row() {
    for (signal, row) in [
        (libc::SIGTERM, "unanswered session_ended:signal bridge"),
        (libc::SIGKILL, "unanswered session_ended:recorder_killed"),
    ] {
        let server = Mock::start(|_, _, stream| wait_for_close(stream));
        let home = Home::new();
        let mut live = Live::spawn(&mut command(&home, &server, &[]));
        live.send(call(1, "slow", json!({})));
        home.wait_for_inflight("slow");
        until("the call", || server.seen().pop());
        // SAFETY: the process is this test's own child.
        unsafe { libc::kill(live.child.id() as i32, signal) };
        live.wait();
        home.record(&[], "");
        assert_eq!(endings(&home), [row]);
    }
}
