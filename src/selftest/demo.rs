//! `demo`: a scripted client and the built-in server, through the real recorder.

use std::fmt::Write;
use std::io;

use serde_json::{Value, json};

use super::lab::{self, Lab, Run, call, request};
use crate::ledger::read::{Break, BreakKind, ChainVerdict, Judgement, LineId};
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint};

/// Runs the demo and writes its text into `out`. False if the ledger did not verify, or the edit was not caught.
pub fn demo(out: &mut String) -> io::Result<bool> {
    let client = json!({"name": "demo-agent", "version": env!("CARGO_PKG_VERSION")});
    let script = [
        request(
            1,
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        ),
        request(2, "tools/list", json!({})),
        call(3, "lookup_order", json!({"order": "A-1"})),
        call(4, "refund", json!({"order": "A-1", "amount": 40})),
        call(5, "refund", json!({"order": "A-1", "amount": 4000})),
        call(6, "hang", json!({})),
    ];
    let mut lab = Lab::new()?;
    let ledger = lab.record(&Run::default(), script.concat().as_bytes())?;
    let (verdict, rows) = lab::read(&ledger)?;
    let copy = lab.fresh();
    let edited = lab::tamper(&ledger, &copy)?;
    let (tampered, _) = lab::read(&copy)?;
    let text = std::fs::read_to_string(&ledger)?;
    let sample = text.lines().find(|line| line.contains("\"tool\": \"refund\"")).unwrap_or_default();

    let mut say = |style, line: &str| _ = writeln!(out, "{}", Paint(style, line));
    let plain = Default::default();
    say(BOLD, "1. An agent makes four tool calls through the recorder. The ledger it leaves:\n");
    say(DIM, &format!("   {:>4}  {:<15} {:<36} {:<11} chain", "line", "evt", "what", "status"));
    for (row, line) in rows.iter().zip(1..) {
        say(plain, &summary(line, row));
    }
    say(plain, "\n   A row in full. It holds digests of the arguments and the result, not their values:\n");
    say(DIM, &format!("   {sample}"));
    say(BOLD, "\n2. verify:\n");
    let (style, line) = judgement(&verdict);
    say(style, &line);
    say(
        BOLD,
        &format!("\n3. In a copy, one digit of the args_digest on line {edited} is changed. verify:\n"),
    );
    let (style, line) = judgement(&tampered);
    say(style, &line);
    say(plain, "\nTo record a server of your own, put `arcaeon-adapter --` before its command.");
    Ok(verdict.judgement() == Judgement::Good
        && tampered.first_breaks
            == [Break { line: LineId { segment: None, number: edited as u64 }, kind: BreakKind::Mismatch }])
}

fn summary(line: usize, row: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let what = match row["evt"].as_str() {
        Some("mcp_initialize") => {
            format!("{} meets {}", text(&row["client_info"]["name"]), text(&row["server_info"]["name"]))
        }
        Some("tools_list") => format!("{} tools", row["tool_count"]),
        Some("tool_call") => text(&row["tool"]),
        Some("session_end") => format!("{} calls, exit code {}", row["calls"], row["exit_code"]),
        _ => format!("server {}", text(&row["server"])),
    };
    format!(
        "   {line:>4}  {:<15} {what:<36} {:<11} {:.8}…",
        text(&row["evt"]),
        text(&row["status"]),
        text(&row["chain"])
    )
}

fn judgement(verdict: &ChainVerdict) -> (clap::builder::styling::Style, String) {
    match verdict.first_breaks.first() {
        None => (GOOD, format!("   OK: {} rows, chain intact", verdict.rows)),
        Some(found) => (BAD, format!("   BROKEN: {found}")),
    }
}
