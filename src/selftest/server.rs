//! The built-in MCP server of `demo` and `selftest`.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use serde_json::{Value, json};

const TOOLS: [(&str, &str); 4] = [
    ("echo", "Returns its arguments"),
    ("lookup_order", "Finds an order"),
    ("refund", "Refunds an order, up to 100"),
    ("hang", "Never answers"),
];

/// Answers until its input ends, and returns its exit code. Two notifications let a script steer it:
/// `script/say` writes the bytes given in `hex`, and `script/exit` ends it with `code`. If `mute`, that is all it does.
pub fn serve(mute: bool) -> io::Result<i32> {
    let mut input = BufReader::with_capacity(1 << 16, io::stdin());
    let mut output = BufWriter::new(io::stdout());
    let mut line = Vec::new();
    loop {
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line.clear();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Ok(0);
        }
        let Ok(message) = serde_json::from_slice::<Value>(&line) else { continue };
        let params = &message["params"];
        match message["method"].as_str() {
            Some("script/say") => {
                output.write_all(&hex::decode(params["hex"].as_str().unwrap_or("")).unwrap_or_default())?
            }
            Some("script/exit") => {
                return output.flush().map(|()| params["code"].as_i64().unwrap_or(0) as i32);
            }
            Some(method) if !mute && !message["id"].is_null() => {
                if let Some((member, value)) = answer(method, params) {
                    writeln!(output, "{}", json!({"jsonrpc": "2.0", "id": message["id"], member: value}))?;
                }
            }
            _ => {}
        }
    }
}

fn answer(method: &str, params: &Value) -> Option<(&'static str, Value)> {
    let text = |text: String, is_error: bool| json!({"content": [{"type": "text", "text": text}], "isError": is_error});
    let arguments = &params["arguments"];
    let result = match (method, params["name"].as_str()) {
        ("initialize", _) => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "demo-shop", "version": env!("CARGO_PKG_VERSION")},
        }),
        ("ping", _) => json!({}),
        ("tools/list", _) => {
            let tool = |(name, about)| json!({"name": name, "description": about, "inputSchema": {"type": "object"}});
            json!({"tools": TOOLS.map(tool)})
        }
        ("tools/call", Some("hang")) => return None,
        ("tools/call", Some("echo")) => text(arguments.to_string(), false),
        ("tools/call", Some("lookup_order")) => {
            text(format!("order {} has shipped", arguments["order"]), false)
        }
        ("tools/call", Some("refund")) => match arguments["amount"].as_f64() {
            Some(amount @ ..=100.0) => text(format!("refunded {amount}"), false),
            _ => text("that is over the limit".into(), true),
        },
        ("tools/call", _) => return Some(("error", json!({"code": -32602, "message": "no such tool"}))),
        _ => return Some(("error", json!({"code": -32601, "message": "no such method"}))),
    };
    Some(("result", result))
}

/// Sends back each byte as it comes, so that its output shows exactly what it was given.
pub fn echo() -> io::Result<()> {
    let mut input = io::stdin().lock();
    let mut output = io::stdout().lock();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let len = input.read(&mut buffer)?;
        if len == 0 {
            return Ok(());
        }
        output.write_all(&buffer[..len])?;
        output.flush()?;
    }
}
