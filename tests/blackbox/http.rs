//! `http`, between a raw client and a scripted upstream. `tests/interop/test_http.py` has the real SDKs and TLS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Barrier, mpsc};

use crate::mock::{Message, Mock, respond};
use crate::support::*;

pub const JSON: &str = "Content-Type: application/json\r\n";
const SESSION: &str = "Mcp-Session-Id: hunter2\r\n";
pub const MODERN: &str = "MCP-Protocol-Version: 2026-07-28\r\n";

pub struct Proxy {
    pub live: Live,
    pub address: String,
}

impl Proxy {
    pub fn command(home: &Home, upstream: &str, flags: &[&str]) -> Command {
        home.command(
            &[&["http", "--ledger", LEDGER, "--listen", "0", "--upstream", upstream], flags].concat(),
        )
    }

    pub fn start(home: &Home, upstream: &str, flags: &[&str]) -> Self {
        Self::spawn(&mut Self::command(home, upstream, flags))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut live = Live::spawn(command);
        let url = live.line();
        Self { live, address: url.trim().strip_prefix("http://").unwrap().split('/').next().unwrap().into() }
    }

    pub fn send(&self, start: &str, headers: &str, body: impl AsRef<[u8]>) -> BufReader<TcpStream> {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.as_ref());
        let host =
            if headers.contains("Host:") { String::new() } else { format!("Host: {}\r\n", self.address) };
        let head = format!(
            "{start} HTTP/1.1\r\n{host}{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        BufReader::new(stream)
    }

    pub fn post(&self, headers: &str, body: impl AsRef<[u8]>) -> Message {
        Message::read(&mut self.send("POST /", headers, body)).unwrap()
    }

    /// Kills the proxy once it has this many calls' rows, and returns the rows after recovery.
    pub fn rows(self, home: &Home, calls: usize) -> Vec<Value> {
        home.wait_for_calls(calls);
        self.live.kill();
        home.record(&[], "");
        home.verified()
    }
}

pub fn begin_events(mut stream: &TcpStream, headers: &str, first: impl AsRef<[u8]>) {
    stream.set_nodelay(true).unwrap();
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n{headers}Connection: close\r\n\r\n"
    );
    stream.write_all(&[head.as_bytes(), first.as_ref()].concat()).unwrap();
}

pub fn read_until(reader: &mut impl BufRead, text: &str) {
    assert!(reader.lines().any(|line| line.unwrap().contains(text)), "no {text}");
}

pub fn status(response: &Message) -> &str {
    &response.head[9..12]
}

#[test]
fn bodies_statuses_and_headers_pass_and_no_secret_reaches_the_ledger() {
    let mock = Mock::start(|_, _, stream| {
        respond(
            stream,
            200,
            &format!("{JSON}{SESSION}Set-Cookie: a=hunter2\r\nX-CaSe: b\r\nKeep-Alive: 5\r\n"),
            RES,
        )
    });
    let (home, body) = (Home::new(), CALL.replace(',', ",\r\n "));
    let proxy = Proxy::start(&home, &format!("{}/?k=hunter2", mock.url.replace("//", "//me:hunter2@")), &[]);
    let response =
        proxy.post("Authorization: Bearer hunter2\r\nMcp-Param-X: é\r\nProxy-Authorization: x\r\n", &body);
    assert_eq!(response.text(), RES);
    assert!(response.head.contains("Set-Cookie: a=hunter2\r\n") && response.head.contains("X-CaSe: b\r\n"));
    assert_eq!([response.header("keep-alive"), response.header("date")], [None, None]);
    Message::read(&mut proxy.send("GET /.well-known/x?y", "", "")).unwrap();
    proxy.post(SESSION, CALL);
    let seen = mock.seen();
    assert!(
        seen[0].head.starts_with("POST /?k=hunter2 ")
            && seen[1].head.starts_with("GET /.well-known/x?y ")
            && seen[0].text() == body
    );
    let headers =
        ["host", "authorization", "mcp-param-x", "proxy-authorization"].map(|name| seen[0].header(name));
    assert_eq!(headers, [mock.url.strip_prefix("http://"), Some("Bearer hunter2"), Some("é"), None]);
    assert_eq!(seen[2].header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
    let rows = proxy.rows(&home, 2);
    assert_eq!(pick(&rows, "tool_call", &["seam", "status"]), ["mcp-http ok"; 2]);
    assert!(!home.read(LEDGER).contains("hunter2") && !home.read(LEDGER).contains("unparsed"));
}

#[test]
fn a_foreign_host_or_origin_gets_403_and_no_other_server_is_reached() {
    let (home, other) = (Home::new(), Mock::start(|_, _, _| {}));
    let location = format!("Location: {}/\r\n", other.url);
    let mock = Mock::start(move |_, _, stream| respond(stream, 307, &location, ""));
    let proxy = Proxy::start(&home, &mock.url, &["--allow-host", "proxy.test"]);
    for header in [
        "Host: evil.test",
        "Host: localhost.evil.test",
        "Origin: https://evil.test",
        "Origin: null",
        "Origin: http://evil.test@localhost",
    ] {
        assert_eq!(status(&proxy.post(&format!("{header}\r\n"), CALL)), "403", "{header}");
    }
    assert!(mock.seen().is_empty());
    for header in ["Host: localhost:1", "Host: [::1]", "Origin: http://localhost:6274", "Host: PROXY.test"] {
        assert_eq!(status(&proxy.post(&format!("{header}\r\n"), CALL)), "307", "{header}");
    }
    assert_eq!(
        status(&Message::read(&mut proxy.send(&format!("POST {}/", other.url), "", CALL)).unwrap()),
        "307"
    );
    assert_eq!(pick(&proxy.rows(&home, 5), "tool_call", &["status", "reason"]), ["error http_status:307"; 5]);
    assert!(other.seen().is_empty());
}

#[test]
fn a_dead_upstream_is_unanswered_and_a_refusal_is_an_error() {
    let mock = Mock::start(|_, before, stream| match before {
        0 => {}
        1 => respond(stream, 401, JSON, r#"{"error":"invalid_token"}"#),
        2 => respond(stream, 400, JSON, r#"{"id":1,"error":{"code":-32020}}"#),
        _ => respond(stream, 202, "", ""),
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &mock.url, &[]);
    assert_eq!([0; 4].map(|_| status(&proxy.post("", CALL)).to_owned()), ["502", "401", "400", "202"]);
    let rows = proxy.rows(&home, 4);
    let expected = [
        "unanswered upstream_disconnected",
        "error http_status:401",
        "error",
        "unanswered no_answer_in_response",
    ];
    assert_eq!(pick(&rows, "tool_call", &["status", "reason"]), expected);
    assert!(!home.read(LEDGER).contains("unparsed"));
}

#[test]
fn a_disconnect_reaches_the_upstream_and_cancels_only_in_2026() {
    for (headers, expected) in
        [(MODERN, "cancelled client_disconnected"), (SESSION, "unanswered client_disconnected")]
    {
        let (closed, heard) = mpsc::channel();
        let mock = Mock::start(move |_, _, mut stream| {
            begin_events(stream, "", "data: {\"method\":\"notifications/progress\"}\n\n");
            closed.send(stream.read(&mut [0]).unwrap_or(0)).unwrap();
        });
        let home = Home::new();
        let proxy = Proxy::start(&home, &mock.url, &[]);
        read_until(&mut proxy.send("POST /", headers, CALL), "progress");
        assert_eq!(heard.recv(), Ok(0));
        assert_eq!(pick(&proxy.rows(&home, 1), "tool_call", &["status", "reason"]), [expected]);
    }
}

#[test]
fn an_answer_on_a_resumed_stream_pairs_and_a_replay_makes_no_second_row() {
    for session in [SESSION, ""] {
        let replay = format!("id: 2\ndata: {{\"id\":9,\"method\":\"roots/list\"}}\n\nid: 3\ndata: {RES}\n\n");
        let mock = Mock::start(move |request, _, stream| match request.header("last-event-id") {
            Some(_) => begin_events(stream, "", &replay),
            None if request.text().contains("roots") => respond(stream, 202, "", ""),
            None if request.text().contains("last") => respond(stream, 200, JSON, RES),
            None => begin_events(stream, "", "id: 1\ndata:\n\n"),
        });
        let home = Home::new();
        let proxy = Proxy::start(&home, &mock.url, &[]);
        proxy.send("POST /", session, CALL).read_to_end(&mut Vec::new()).unwrap();
        for _ in 0..2 {
            read_until(&mut proxy.send("GET /", &format!("{session}Last-Event-ID: 1\r\n"), ""), "result");
        }
        proxy.post(session, r#"{"id":9,"result":{"roots":[]}}"#);
        proxy.post(session, call(1, "last", json!({})));
        let rows = proxy.rows(&home, 2);
        assert_eq!(pick(&rows, "tool_call", &["tool", "status", "pairing"]), ["t ok", "last ok"]);
        assert_eq!(pick(&rows, "mcp_request", &["method", "status", "pairing"]), ["roots/list ok"]);
    }
}

#[test]
fn events_split_at_every_byte_give_the_same_rows() {
    let events =
        "\u{feff}: hi\r\nevent: message\r\ndata: {\"id\":1,\r\ndata: \"result\":\"é\"}\r\n\r\n".as_bytes();
    let mock = Mock::start(move |_, split, mut stream| {
        // Chunks stay apart however the bytes arrive.
        begin_events(stream, "Transfer-Encoding: chunked\r\n", "");
        for chunk in [&events[..=split], &events[split + 1..], b""] {
            stream
                .write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
                .unwrap();
        }
    });
    let (home, splits) = (Home::new(), events.len() - 1);
    let proxy = Proxy::start(&home, &mock.url, &[]);
    (0..splits).for_each(|_| _ = proxy.send("POST /", "", CALL).read_to_end(&mut Vec::new()).unwrap());
    assert_eq!(
        pick(&proxy.rows(&home, splits), "tool_call", &["status", "result_digest"]),
        vec![format!("ok {}", digest(&json!("é"))); splits]
    );
}

#[test]
fn two_hundred_concurrent_streams_that_all_use_id_1_never_cross() {
    let all_open = Arc::new(Barrier::new(200));
    let mock = Mock::start(move |request, _, mut stream| {
        begin_events(stream, "", ": open\n\n");
        all_open.wait();
        let arguments =
            serde_json::from_slice::<Value>(&request.body).unwrap()["params"]["arguments"].clone();
        let progress = format!(
            "data: {}\n\n",
            json!({"method": "notifications/progress", "params": "x".repeat(10_000)})
        );
        (0..50).for_each(|_| stream.write_all(progress.as_bytes()).unwrap());
        stream.write_all(format!("data: {}\n\n", json!({"id": 1, "result": arguments})).as_bytes()).unwrap();
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &mock.url, &[]);
    std::thread::scope(|scope| {
        for n in 0..200 {
            let headers = [String::new(), MODERN.into(), format!("Mcp-Session-Id: {n}\r\n")][n % 3].clone();
            let mut stream = proxy.send("POST /", &headers, call(1, "t", json!({"n": n})));
            read_until(&mut stream, ": open");
            scope.spawn(move || assert!(stream.read_to_end(&mut Vec::new()).unwrap() > 500_000));
        }
    });
    #[cfg(target_os = "linux")]
    {
        let status = home.read(format!("/proc/{}/status", proxy.live.child.id()));
        let peak: u64 =
            status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        assert!(peak < 80 << 10, "{peak} KiB for 100 MB of streams");
    }
    let rows = proxy.rows(&home, 200);
    let is_own = |row: &&&Value| {
        row["status"] == "ok" && row["args_digest"] == row["result_digest"] && row.get("pairing").is_none()
    };
    assert_eq!(of(&rows, "tool_call").iter().filter(is_own).count(), 200);
}

#[test]
fn compressed_bodies_pass_as_they_are_and_are_recorded() {
    for coding in ["gzip", "deflate", "br", "zstd"] {
        let packed = std::fs::read(data(&format!("compressed/answer.{coding}"))).unwrap();
        let (home, body) = (Home::new(), packed.clone());
        let mock = Mock::start(move |_, _, stream| {
            respond(
                stream,
                200,
                &format!("Content-Type: text/event-stream\r\nContent-Encoding: {coding}\r\n"),
                &body,
            )
        });
        let proxy = Proxy::start(&home, &mock.url, &[]);
        assert_eq!(proxy.post("Content-Encoding: gzip\r\n", gzip(CALL.as_bytes())).body, packed);
        assert_eq!(
            pick(&proxy.rows(&home, 1), "tool_call", &["result_digest"]),
            [digest(&json!({"content": []}))],
            "{coding}"
        );
    }
}

#[test]
fn an_answer_in_a_zstd_frame_that_never_ends_is_recorded() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 3).unwrap();
    encoder.write_all(format!("data: {RES}\n\n").as_bytes()).unwrap();
    encoder.flush().unwrap();
    let packed = encoder.get_ref().clone();
    let mock = Mock::start(move |_, _, mut stream| {
        begin_events(stream, "Content-Encoding: zstd\r\n", &packed);
        drop(stream.read(&mut [0]));
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &mock.url, &[]);
    let _open = proxy.send("POST /", MODERN, CALL);
    assert_eq!(pick(&proxy.rows(&home, 1), "tool_call", &["status"]), ["ok"]);
}

#[test]
fn oversize_bodies_pass_and_are_counted() {
    let big = call(1, "big", json!({"text": "x".repeat(8 << 20)}));
    let bomb = gzip(big.as_bytes());
    let mock = Mock::start(move |_, _, stream| {
        respond(stream, 200, &format!("{JSON}Content-Encoding: gzip\r\n"), &bomb)
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &mock.url, &["--max-frame", "1000"]);
    for body in [&big, CALL] {
        proxy.post("", body);
    }
    assert!(mock.seen()[0].text() == big);
    // The second row shows that the counts before it have been saved.
    home.wait_for_calls(1);
    proxy.post("", r#"{"method":"tools/call"}"#);
    let rows = proxy.rows(&home, 2);
    assert_eq!(pick(&rows, "tool_call", &["status", "answer_may_be_unlogged"])[0], "unanswered true");
    home.complete().exits(1).says("oversize");
}

#[test]
fn fail_closed_survives_a_kill_and_refuses_what_it_cannot_record() {
    let (home, mock) = (Home::new(), Mock::start(|_, _, mut stream| drop(stream.read(&mut [0]))));
    let proxy = Proxy::start(&home, &mock.url, &["--fail-closed"]);
    let _waiting = proxy.send("POST /", "", CALL);
    until("the call", || mock.seen().pop());
    assert_eq!(pick(&proxy.rows(&home, 0), "tool_call", &["reason"]), ["session_ended:recorder_killed"]);
    home.complete().exits(0);

    let proxy = Proxy::start(&home, &mock.url, &["--fail-closed"]);
    assert_eq!(status(&proxy.post("", "junk")), "503");
    proxy.live.finish().exits(125);
    assert_eq!(mock.seen().len(), 1);
    home.run(&["http", "--upstream", &mock.url, "--listen", "0", "--ledger", ".", "--fail-closed"])
        .exits(125);
    assert!(!home.run(&["http", "--upstream", "ftp://me:hunter2@h"]).exits(2).err.contains("hunter2"));
}

#[cfg(unix)]
#[test]
fn a_hangup_is_a_clean_end_unless_it_was_ignored() {
    use rustix::process::{Pid, Signal, kill_process};

    for (trap, signal) in [(":", 1), ("trap '' HUP", 15)] {
        let (home, mock) = (Home::new(), Mock::start(|_, _, stream| respond(stream, 200, JSON, RES)));
        let script = format!("{trap}; exec \"$0\" http --ledger {LEDGER} --listen 0 --upstream {}", mock.url);
        let proxy = Proxy::spawn(heeding_signals(home.program("sh").args(["-c", &script, BIN])));
        let pid = Pid::from_child(&proxy.live.child);
        kill_process(pid, Signal::HUP).unwrap();
        if signal == 15 {
            assert_eq!(proxy.post("", CALL).text(), RES);
            kill_process(pid, Signal::TERM).unwrap();
        }
        proxy.live.finish().exits(0);
        assert_eq!(home.verified().last().unwrap()["signal"], signal);
        home.complete().exits(0);
    }
}
