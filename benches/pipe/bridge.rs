//! `connect` beside `mcp-remote`, before one server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::client::{Client, count_calls};
use crate::seams::{read_message, send};
use crate::table::{Table, compared, quantile};
use crate::{BIN, Bench};

const OTHER: &str = "target/interop/node/node_modules/mcp-remote/dist/proxy.js";

/// Serves one connection as a server that has no session, no GET stream and no login.
fn serve(stream: TcpStream) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut first_line = String::new();
        stream.read_line(&mut first_line).ok()?;
        let request: Value = serde_json::from_slice(&read_message(&mut stream)?).unwrap_or_default();
        let result = match request["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}})
            }
            _ => json!({"content": [{"type": "text", "text": "done"}]}),
        };
        let status = match request.get("id") {
            Some(id) => {
                send(
                    &stream,
                    "HTTP/1.1 200 OK",
                    &json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string(),
                );
                continue;
            }
            None if first_line.starts_with("POST") => "202 Accepted",
            None if first_line.contains("/.well-known/") => "404 Not Found",
            None => "405 Method Not Allowed",
        };
        stream
            .get_ref()
            .write_all(format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n").as_bytes())
            .ok()?;
    }
}

pub fn run(bench: &Bench) {
    if !bench.wants("connect") {
        return;
    }
    let other = Path::new(env!("CARGO_MANIFEST_DIR")).join(OTHER);
    if !other.exists() {
        return println!(
            "connect is left out, since mcp-remote is missing; tests/interop/install installs it.\n"
        );
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(std::thread::spawn(move || serve(stream))))
    });
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let initialize = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello});
    let handshake =
        format!("{initialize}\n{}\n", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let count = 1000 * bench.options.scale;
    let columns = ["start ms", "median us", "p99 us", "peak MiB"].map(compared);
    let names = vec!["mcp-remote", "connect"];
    Table {
        title: "A remote server",
        columns: &columns,
        names,
        baseline: "mcp-remote",
        rounds: bench.options.rounds,
    }
    .measure(|index| {
        let folder = tempfile::tempdir_in(bench.path("")).unwrap();
        let ledger = folder.path().join("ledger");
        let mut command = bench.command(if index == 0 { "node" } else { BIN });
        match index {
            0 => command.arg(&other).args([&url, "--silent"]).stderr(Stdio::null()),
            _ => command.args(["connect", &url, "--ledger"]).arg(&ledger),
        };
        let start = Instant::now();
        let mut client = Client::start(command);
        client.ask(&handshake);
        let first_answer = start.elapsed().as_secs_f64() * 1e3;
        let mut micros: Vec<_> =
            (0..count).map(|_| client.call().as_secs_f64() * 1e6).skip(count / 10).collect();
        let peak = client.finish();
        assert!(index == 0 || count_calls(&ledger, 0) == count, "connect lost calls");
        vec![first_answer, quantile(&mut micros, 0.5), quantile(&mut micros, 0.99), peak]
    });
}
