//! Whatever works directly works through `http`, and its limits starve neither the ledger nor another client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::{Mutex, mpsc};

use crate::http::{JSON, MODERN, Proxy, begin_events, read_until, status};
use crate::mock::{Message, Mock, respond};
use crate::support::*;

#[test]
fn the_users_proxy_is_used_unless_it_is_exempt_or_the_upstream_is_local() {
    let outer = Mock::start(|request, _, stream| match request.head.starts_with("CONNECT") {
        true => respond(stream, 403, "", ""),
        false => respond(stream, 200, JSON, RES),
    });
    let local = Mock::start(|_, _, stream| respond(stream, 202, "", ""));
    let post = |upstream: &str, variable: &str, exempt: &str| {
        let home = Home::new();
        let mut command = Proxy::command(&home, upstream, &[]);
        command.env(variable, outer.url.replace("//", "//me:hunter2@")).env("NO_PROXY", exempt);
        Proxy::spawn(&mut command).post("", CALL)
    };
    assert_eq!(post("http://shop.test/", "HTTP_PROXY", "other.test").text(), RES);
    let refused = post("https://shop.test/", "https_proxy", "").text();
    assert!(
        refused.contains("the proxy http://127.0.0.1")
            && !refused.contains("hunter2")
            && !refused.contains("certificate")
    );
    assert_eq!(status(&post(&local.url, "ALL_PROXY", "")), "202");
    // This address means this machine too, without being loopback by its name.
    #[cfg(target_os = "linux")]
    assert_eq!(status(&post(&local.url.replace("127.0.0.1", "0.0.0.0"), "HTTP_PROXY", "0.0.0.0")), "202");

    let seen = outer.seen();
    let starts: Vec<_> = seen.iter().map(|request| request.head.lines().next().unwrap()).collect();
    assert_eq!(starts, ["POST http://shop.test/ HTTP/1.1", "CONNECT shop.test:443 HTTP/1.1"]);
    assert!(
        seen.iter().all(|request| request.header("proxy-authorization") == Some("Basic bWU6aHVudGVyMg=="))
    );
}

/// An upstream that answers only the first request on each connection. At a second request or the proxy's close, it
/// closes the connection and sends the number of requests that it had.
fn one_shot_upstream(keep_alive: &'static str) -> (String, mpsc::Receiver<usize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, closed) = mpsc::channel();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let sender = sender.clone();
            std::thread::spawn(move || {
                let mut reader = BufReader::new(stream.try_clone().unwrap());
                Message::read(&mut reader).unwrap();
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\n{JSON}{keep_alive}Content-Length: {}\r\n\r\n{RES}",
                    RES.len()
                )
                .unwrap();
                sender.send(1 + usize::from(Message::read(&mut reader).is_some()))
            });
        }
    });
    (url, closed)
}

#[test]
fn a_connection_is_given_up_before_the_upstream_would_and_no_call_is_sent_twice() {
    let home = Home::new();
    let (url, closed) = one_shot_upstream("Keep-Alive: timeout=5, max=100\r\n");
    let proxy = Proxy::start(&home, &url, &[]);
    assert_eq!(status(&proxy.post("", CALL)), "200");
    assert_eq!(closed.recv(), Ok(1), "the proxy closes an idle connection");
    // Sooner or later a request goes out on a used connection, which then breaks.
    let failed = until("a reuse", || Some(proxy.post("", CALL)).filter(|response| status(response) != "200"));
    assert!(failed.text().contains("may have run, so it was not sent again"));

    let (url, _) = one_shot_upstream("Keep-Alive: timeout=2\r\n");
    let proxy = Proxy::start(&home, &url, &[]);
    assert!((0..20).all(|_| status(&proxy.post("", CALL)) == "200"));
}

#[test]
fn a_redirect_to_the_upstream_itself_keeps_the_client_on_the_proxy_and_makes_one_row() {
    let mock = Mock::start(|request, _, stream| {
        let target = request.head.split(' ').nth(1).unwrap();
        let to = |target: &str| format!("Location: http://{}{target}\r\n", request.header("host").unwrap());
        match target {
            "/mcp?k=hunter2" => respond(stream, 307, &to("/mcp/?k=hunter2"), ""),
            "/mcp/?k=hunter2" => respond(stream, 200, JSON, RES),
            _ => respond(stream, 308, &to(target), ""),
        }
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &format!("{}/mcp?k=hunter2", mock.url), &[]);
    let ask = |start: &str, body: &str| Message::read(&mut proxy.send(start, "", body)).unwrap();
    assert_eq!(ask("POST /mcp", CALL).text(), RES);
    assert_eq!(ask("GET /mcp", "").header("location"), Some("/mcp/"));
    assert_eq!(ask("POST /loop", CALL).header("location"), Some("/loop"));
    assert_eq!(
        pick(&proxy.rows(&home, 2), "tool_call", &["status", "reason"]),
        ["ok", "error http_status:308"]
    );
}

#[test]
fn an_absolute_endpoint_of_http_with_sse_leads_through_the_proxy() {
    let (posted, heard) = mpsc::channel();
    let heard = Mutex::new(heard);
    let mock = Mock::start(move |request, _, mut stream| {
        if request.head.starts_with("POST") {
            respond(stream, 202, "", "Accepted");
            return posted.send(()).unwrap();
        }
        begin_events(stream, "", ": hello\r\nevent: endpoint\r\nda");
        write!(stream, "ta: http://{}/messages?id=7\r\n\r\n", request.header("host").unwrap()).unwrap();
        heard.lock().unwrap().recv().unwrap();
        write!(stream, "event: message\r\ndata: {RES}\r\n\r\n").unwrap();
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &format!("{}/sse", mock.url.replace("//", "//me:hunter2@")), &[]);
    let mut events = proxy.send("GET /sse", "", "");
    read_until(&mut events, "data: /messages?id=7");
    assert_eq!(status(&Message::read(&mut proxy.send("POST /messages?id=7", "", CALL)).unwrap()), "202");
    read_until(&mut events, "result");
    assert_eq!(mock.seen()[1].header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
    assert_eq!(pick(&proxy.rows(&home, 1), "tool_call", &["status"]), ["ok"]);
}

#[test]
fn a_client_that_half_closes_gets_its_answer_and_one_that_closes_has_cancelled() {
    for has_begun in [false, true] {
        let (go_on, told) = mpsc::channel();
        let told = Mutex::new(told);
        let mock = Mock::start(move |_, before, mut stream| {
            if has_begun {
                begin_events(stream, "", ": begun\n\n");
            }
            if before > 0 {
                return drop(stream.read(&mut [0]));
            }
            told.lock().unwrap().recv().unwrap();
            if has_begun {
                // One write, so that the client gets one chunk. `write!` would send each piece by itself.
                stream.write_all(format!("data: {RES}\n\n").as_bytes()).unwrap()
            } else {
                respond(stream, 200, JSON, RES)
            }
        });
        let home = Home::new();
        let proxy = Proxy::start(&home, &mock.url, &[]);
        let call = |before: usize| {
            let mut client = proxy.send("POST /", MODERN, CALL);
            until("the request", || (mock.seen().len() > before).then_some(()));
            if has_begun {
                read_until(&mut client, ": begun");
                client.read_exact(&mut [0; "\n\r\n".len()]).unwrap();
            }
            client
        };
        let mut client = call(0);
        client.get_ref().shutdown(Shutdown::Write).unwrap();
        // The byte that is sent early shows that the proxy has seen the FIN.
        let mut response = vec![0];
        client.read_exact(&mut response).unwrap();
        go_on.send(()).unwrap();
        client.read_to_end(&mut response).unwrap();
        let response = String::from_utf8(response).unwrap();
        let start =
            if has_begun { format!("0{:X}\r\ndata: ", RES.len() + 8) } else { "HTTP/1.1 200 ".into() };
        assert!(response.starts_with(&start) && response.contains(RES), "{response:?}");

        drop(call(1));
        assert_eq!(
            pick(&proxy.rows(&home, 2), "tool_call", &["status", "reason"]),
            ["ok", "cancelled client_disconnected"]
        );
    }
}

#[cfg(unix)]
#[test]
fn silent_connections_starve_neither_the_ledger_nor_a_client_and_busy_ones_bring_503() {
    let mock = Mock::start(|request, _, mut stream| {
        if request.head.starts_with("POST") {
            return respond(stream, 200, JSON, RES);
        }
        begin_events(stream, "", ": open\n\n");
        drop(stream.read(&mut [0]));
    });
    let home = Home::new();
    let script =
        format!("ulimit -n 128; exec \"$0\" http --ledger {LEDGER} --listen 0 --upstream {}", mock.url);
    let proxy = Proxy::spawn(home.program("sh").args(["-c", &script, BIN]));
    let _silent: Vec<_> = (0..150).map(|_| std::net::TcpStream::connect(&proxy.address).unwrap()).collect();
    let stall = |_| {
        let mut client = std::net::TcpStream::connect(&proxy.address).unwrap();
        client.write_all(b"PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99000000\r\n\r\n{").unwrap();
        client
    };
    let _stalled_past_max_frame: Vec<_> = (0..30).map(stall).collect();
    assert!((0..50).all(|_| proxy.post("", CALL).text() == RES));
    home.wait_for_calls(50);

    let open_stream = |_| {
        let mut stream = proxy.send("GET /", "", "");
        read_until(&mut stream, ": open");
        stream
    };
    let mut streams: Vec<_> = (0..24).map(open_stream).collect();
    assert_eq!(status(&proxy.post("", CALL)), "503");
    // A byte before the close must not hide it.
    streams.pop().unwrap().get_mut().write_all(b"\r\n").unwrap();
    until("room", || (status(&proxy.post("", CALL)) == "200").then_some(()));
    home.wait_for_calls(51);
}

#[test]
fn a_relative_redirect_with_a_cookie_is_followed_and_the_login_goes_along() {
    let mock = Mock::start(|request, _, stream| match request.head.split(' ').nth(1).unwrap() {
        _ if request.header("authorization").is_none() => respond(stream, 401, "", ""),
        "/old" => respond(stream, 307, "Location: new/\r\nSet-Cookie: a=1\r\n", ""),
        _ => respond(stream, 200, &format!("{JSON}Set-Cookie: b=2\r\n"), RES),
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &format!("{}/old", mock.url.replace("//", "//me:hunter2@")), &[]);
    let ask = |start: &str, body: &str| Message::read(&mut proxy.send(start, "", body)).unwrap();
    assert!(ask("POST /old", CALL).head.to_lowercase().contains("set-cookie: a=1\r\nset-cookie: b=2\r\n"));
    let statuses = ["GET /new/", "GET /old", "GET /new/"].map(|start| status(&ask(start, "")).to_owned());
    assert_eq!(statuses, ["401", "307", "200"]);
    assert_eq!(pick(&proxy.rows(&home, 1), "tool_call", &["status"]), ["ok"]);
}

#[test]
fn an_endpoint_is_rewritten_whatever_the_order_of_its_fields_and_a_foreign_one_gets_a_warning() {
    let mock = Mock::start(|request, before, stream| {
        let host = if before == 0 { request.header("host").unwrap() } else { "other.test" };
        begin_events(stream, "", format!("data: http://{host}/messages\nevent: endpoint\n\n"));
    });
    let home = Home::new();
    let mut proxy = Proxy::start(&home, &mock.url, &[]);
    read_until(&mut proxy.send("GET /", "", ""), "data: /messages");
    read_until(&mut proxy.send("GET /", "", ""), "data: http://other.test/messages");
    proxy.live.child.kill().unwrap();
    assert_eq!(proxy.live.finish().err.matches("where they are not recorded").count(), 1);
}

#[test]
fn a_request_that_is_sent_before_the_last_one_is_answered_gets_its_turn() {
    let (go_on, told) = mpsc::channel();
    let told = Mutex::new(told);
    let mock = Mock::start(move |_, _, stream| {
        told.lock().unwrap().recv().unwrap();
        respond(stream, 200, JSON, RES);
    });
    let home = Home::new();
    let proxy = Proxy::start(&home, &mock.url, &[]);
    let mut client = BufReader::new(std::net::TcpStream::connect(&proxy.address).unwrap());
    let request =
        format!("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{CALL}", CALL.len());
    client.get_mut().write_all(request.as_bytes()).unwrap();
    until("the first request", || mock.seen().pop());
    client.get_mut().write_all(request.repeat(2).as_bytes()).unwrap();
    client.get_ref().shutdown(Shutdown::Write).unwrap();
    // The byte that is sent early shows that the proxy has read all of that.
    assert_eq!(client.fill_buf().unwrap(), b"H");
    for _ in 0..3 {
        go_on.send(()).unwrap();
        let response = Message::read(&mut client).unwrap();
        assert!(response.head.starts_with("HTTP/1.1 200") && response.text() == RES);
    }
}

#[test]
fn a_thousand_headers_pass_both_ways_and_so_do_old_forms_of_a_header() {
    let many: String = (0..1000).map(|number| format!("X-{number}: v\r\n")).collect();
    let answered = format!("{many}Folded: a\r\n b\r\nSpaced : c\r\n");
    let mock = Mock::start(move |_, _, stream| respond(stream, 200, &answered, "{}"));
    let home = Home::new();
    let proxy = crate::gateway::gateway(&home, &mock.url, &[]);
    let response = crate::gateway::ask(&proxy, "/v1/embeddings", &many, "{}");
    assert!(response.head.contains(&many) && mock.seen()[0].head.contains(&many), "{:.200}", response.head);
    assert_eq!((response.header("folded"), response.header("spaced")), (Some("a b"), Some("c")));
    proxy.live.kill();
}
