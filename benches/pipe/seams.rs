//! `http` beside a plain nginx reverse proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::client::{count_calls, request};
use crate::table::{Table, compared, quantile};
use crate::{BIN, Bench, peers, tools};

/// The body of the next HTTP message on a connection.
pub fn read_message(reader: &mut BufReader<TcpStream>) -> Option<Vec<u8>> {
    let (mut line, mut len) = (String::new(), 0);
    while line != "\r\n" {
        line.clear();
        reader.read_line(&mut line).ok().filter(|&read| read > 0)?;
        len = line
            .to_ascii_lowercase()
            .strip_prefix("content-length:")
            .map_or(len, |len| len.trim().parse().unwrap());
    }
    let mut body = vec![0; len];
    reader.read_exact(&mut body).ok().map(|()| body)
}

pub fn send(stream: &BufReader<TcpStream>, head: &str, body: &str) {
    let message =
        format!("{head}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.get_ref().write_all(message.as_bytes()).unwrap();
}

/// Starts the upstream, and returns its port.
fn upstream() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = |stream: TcpStream| {
        let (mut stream, result) = (BufReader::new(stream), peers::result("small"));
        while let Some(body) = read_message(&mut stream) {
            let start = String::from_utf8_lossy(&body[..memchr::memchr_iter(b',', &body).nth(1).unwrap()]);
            send(&stream, "HTTP/1.1 200 OK", &format!("{start},\"result\":{result}}}"));
        }
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(std::thread::spawn(move || serve(stream))))
    });
    port
}

pub fn nginx(bench: &Bench, folder: &Path, port: u16, upstream: u16) -> Command {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; client_max_body_size 0; client_body_buffer_size 4m; keepalive_requests 10000000; {temporary}
        upstream u {{ server 127.0.0.1:{upstream}; keepalive 8; keepalive_requests 10000000; }}
        server {{ listen 127.0.0.1:{port}; location / {{
            proxy_pass http://u; proxy_http_version 1.1; proxy_set_header Connection ''; proxy_buffering off; }} }} }}"
    );
    std::fs::write(folder.join("nginx.conf"), config).unwrap();
    let mut command = bench.command("nginx");
    command.arg("-p").arg(folder).args(["-c", "nginx.conf", "-e", "stderr"]);
    command
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Waits for a proxy to start listening.
pub fn connect(port: u16) -> BufReader<TcpStream> {
    let attempt = |_| {
        TcpStream::connect(("127.0.0.1", port))
            .inspect_err(|_| std::thread::sleep(Duration::from_millis(10)))
            .ok()
    };
    let stream = (0..6000).find_map(attempt).unwrap();
    stream.set_nodelay(true).unwrap();
    BufReader::new(stream)
}

fn round_trips(port: u16, count: usize) -> Vec<f64> {
    let mut stream = connect(port);
    let mut call = |id| {
        let (body, start) = (request(id), Instant::now());
        send(
            &stream,
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAccept: application/json, text/event-stream",
            &body,
        );
        read_message(&mut stream).unwrap();
        start.elapsed().as_secs_f64() * 1e6
    };
    let mut micros: Vec<_> = (0..count).map(&mut call).skip(count / 10).collect();
    vec![quantile(&mut micros, 0.5), quantile(&mut micros, 0.99)]
}

fn http(bench: &Bench) {
    let (upstream, count) = (upstream(), 10_000 * bench.options.scale);
    let (columns, names) = ([compared("median us"), compared("p99 us")], vec!["no proxy", "nginx", "http"]);
    Table {
        title: "Small call over HTTP",
        columns: &columns,
        names,
        baseline: "nginx",
        rounds: bench.options.rounds,
    }
    .measure(|index| {
        let (folder, port) = (tempfile::tempdir_in(bench.path("")).unwrap(), free_port());
        let (ledger, mut ours) = (folder.path().join("ledger"), bench.command(BIN));
        ours.args([
            "http",
            "--listen",
            &port.to_string(),
            "--upstream",
            &format!("http://127.0.0.1:{upstream}/mcp"),
            "--ledger",
        ])
        .arg(&ledger);
        let mut proxy: Child = match index {
            0 => return round_trips(upstream, count),
            1 => nginx(bench, folder.path(), port, upstream).spawn().unwrap(),
            _ => ours.stdout(Stdio::null()).spawn().unwrap(),
        };
        let figures = round_trips(port, count);
        let is_recorded = index == 1 || (0..1000).any(|_| count_calls(&ledger, 0) == count);
        proxy.kill().and_then(|()| proxy.wait()).unwrap();
        assert!(is_recorded, "http lost calls");
        figures
    });
}

pub fn run(bench: &Bench) {
    if bench.wants("http") && tools::is_installed("nginx") {
        http(bench);
    }
}
