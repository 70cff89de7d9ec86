//! Whatever works directly works through `http`, and its limits starve neither the ledger nor another client.

use std::io::{BufReader, Write};
use std::net::TcpListener;

use crate::http::{JSON, Proxy, status};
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
fn one_shot_upstream(keep_alive: &'static str) -> (String, std::sync::mpsc::Receiver<usize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, closed) = std::sync::mpsc::channel();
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
