//! `gateway` beside nginx and other model proxies, and through one long conversation.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::peak_memory;
use crate::seams::{connect, free_port, nginx, read_message, send};
use crate::table::{Table, compared, plain, quantile};
use crate::{BIN, Bench, tools};

/// An agent does other work between two requests. Meanwhile a proxy may finish with the last one.
const PAUSE: Duration = Duration::from_millis(20);

/// LiteLLM does not start with a short one.
const KEY: &str = "sk-a-dummy-key-for-the-benchmark-0123456789";

/// Starts a model that answers each request with one call, and returns its port.
fn model() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = |stream: TcpStream| {
        stream.set_nodelay(true).unwrap();
        let mut stream = BufReader::new(stream);
        let mut turn = 0;
        while read_message(&mut stream).is_some() {
            let message = json!({"id": "m", "role": "assistant", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}});
            let events = [
                json!({"type": "message_start", "message": message}),
                json!({"type": "content_block_start", "index": 0, "content_block": call(turn)}),
                json!({"type": "content_block_stop", "index": 0}),
                json!({"type": "message_stop"}),
            ];
            let text = events
                .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
                .concat();
            let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked";
            let response = format!("{head}\r\n\r\n{:x}\r\n{text}\r\n0\r\n\r\n", text.len());
            stream.get_ref().write_all(response.as_bytes()).unwrap();
            turn += 1;
        }
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || serve(stream));
        }
    });
    port
}

fn call(turn: usize) -> Value {
    json!({"type": "tool_use", "id": format!("call_{turn}"), "name": "Read", "input": {"path": "src/main.rs"}})
}

/// A request with this many calls and results, of 4 kB each.
fn history(turns: usize) -> String {
    let source = "    let answer = \"forty-two\";\n".repeat(120);
    let mut messages = vec![json!({"role": "user", "content": "Read it all."})];
    for turn in 0..turns {
        let result = json!({"type": "tool_result", "tool_use_id": format!("call_{turn}"), "content": source});
        messages.extend([
            json!({"role": "assistant", "content": [call(turn)]}),
            json!({"role": "user", "content": [result]}),
        ]);
    }
    json!({"model": "m", "max_tokens": 9, "stream": true, "messages": messages}).to_string()
}

/// Microseconds from the request's first byte to the response's first event.
fn ask(stream: &mut BufReader<TcpStream>, path: &str, body: &str) -> f64 {
    let start = Instant::now();
    send(stream, &format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: {KEY}"), body);
    let mut lines = stream.lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains(" 200 "));
    lines.find(|line| line.starts_with("data:")).unwrap();
    let micros = start.elapsed().as_secs_f64() * 1e6;
    lines.find(|line| line == "0").unwrap();
    lines.next();
    micros
}

fn start(bench: &Bench, name: &str, folder: &Path, port: u16, model: u16) -> Child {
    let (url, listen) = (format!("http://127.0.0.1:{model}"), port.to_string());
    let with = |program: &str, words: &str| -> Command {
        let mut command = bench.command(program);
        command.args(words.split(' ')).current_dir(folder);
        command
    };
    let mut command = match name {
        "nginx" => nginx(bench, folder, port, model),
        "gateway" => with(BIN, &format!("gateway --ledger ledger --listen {listen} --upstream {url}")),
        "claude-tap" => with(
            name,
            &format!(
                "--tap-no-launch --tap-no-live --tap-no-update-check --tap-host 127.0.0.1 --tap-port {listen} --tap-target {url}"
            ),
        ),
        _ => {
            let mut command = with(name, &format!("--host 127.0.0.1 --port {listen} --telemetry False"));
            // With these it fetches nothing.
            let lists = [
                "MODEL_COST_MAP",
                "ANTHROPIC_BETA_HEADERS",
                "AUTOROUTER_PRESETS",
                "BLOG_POSTS",
                "POLICY_TEMPLATES",
            ];
            command.envs(lists.map(|list| (format!("LITELLM_LOCAL_{list}"), "True")));
            command
                .env("ANTHROPIC_API_BASE", url)
                .env("ANTHROPIC_API_KEY", KEY)
                .env("LITELLM_MASTER_KEY", KEY);
            command
        }
    };
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Waits until a ledger has this many exchanges, and returns its text.
fn ledger_with(folder: &Path, exchanges: usize) -> String {
    let look = |_| {
        std::thread::sleep(PAUSE);
        std::fs::read_to_string(folder.join("ledger"))
            .ok()
            .filter(|text| text.matches("\"model_call\"").count() == exchanges)
    };
    (0..500).find_map(look).expect("the gateway lost calls")
}

fn first_event(bench: &Bench, model: u16) {
    let others = ["litellm", "claude-tap"].into_iter().filter(|program| tools::is_installed(program));
    let names: Vec<_> = ["no proxy", "nginx", "gateway"].into_iter().chain(others).collect();
    let bodies = [history(25), history(500)];
    let count = 20 * bench.options.scale;
    Table {
        title: "Time to a model's first event",
        columns: &[compared("100 kB history, us"), compared("2 MB history, us")],
        names: names.clone(),
        baseline: "nginx",
        rounds: bench.options.rounds,
    }
    .measure(|index| {
        let (name, folder) = (names[index], tempfile::tempdir_in(bench.path("")).unwrap());
        let port = if index == 0 { model } else { free_port() };
        let proxy = (index > 0).then(|| start(bench, name, folder.path(), port, model));
        let mut stream = connect(port);
        // That is the route on which LiteLLM passes a request through.
        let path = if name == "litellm" { "/anthropic/v1/messages" } else { "/v1/messages" };
        let median = |body: &String| {
            let timed = |_| {
                std::thread::sleep(PAUSE);
                ask(&mut stream, path, body)
            };
            quantile(&mut (0..count).map(timed).collect::<Vec<_>>(), 0.5)
        };
        let figures = bodies.iter().map(median).collect();
        if name == "gateway" {
            ledger_with(folder.path(), 2 * count);
        }
        if let Some(mut proxy) = proxy {
            proxy.kill().and_then(|()| proxy.wait()).unwrap();
        }
        figures
    });
}

/// The last row shows what the final request alone takes, which no proxy that reads it can avoid.
fn long_conversation(bench: &Bench, model: u16) {
    let runs = [("50 turns", 0..50), ("500 turns", 0..500), ("the last 10", 490..500)];
    Table {
        title: "One conversation through the gateway",
        columns: &[compared("rows"), compared("ledger kB"), plain("peak MiB")],
        names: runs.iter().map(|(name, _)| *name).collect(),
        baseline: runs[0].0,
        rounds: 1,
    }
    .measure(|index| {
        let (folder, port) = (tempfile::tempdir_in(bench.path("")).unwrap(), free_port());
        let mut gateway = start(bench, "gateway", folder.path(), port, model);
        let mut stream = connect(port);
        for turn in runs[index].1.clone() {
            ask(&mut stream, "/v1/messages", &history(turn));
            std::thread::sleep(PAUSE);
        }
        let ledger = ledger_with(folder.path(), runs[index].1.len());
        let peak = peak_memory(&gateway);
        gateway.kill().and_then(|()| gateway.wait()).unwrap();
        vec![ledger.lines().count() as f64, ledger.len() as f64 / 1e3, peak]
    });
}

pub fn run(bench: &Bench) {
    if bench.wants("gateway") {
        let model = model();
        if tools::is_installed("nginx") {
            first_event(bench, model);
        }
        long_conversation(bench, model);
    }
}
