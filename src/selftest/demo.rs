//! `demo`: a scripted client and the built-in server through the real recorder, and then the real commands on its ledger.

use std::fmt::Write;
use std::io;
use std::path::Path;

use serde_json::json;

use super::lab::{self, Lab, Run, call, request};
use crate::output::terminal::{BOLD, DIM, Paint};

const LEDGER: &str = "agent.jsonl";

struct Stage<'a> {
    lab: &'a Lab,
    folder: &'a Path,
    out: &'a mut String,
    is_as_expected: bool,
}

impl Stage<'_> {
    fn heading(&mut self, text: &str) {
        let _ = writeln!(self.out, "{}\n", Paint(BOLD, text));
    }

    fn say(&mut self, text: &str) {
        let _ = writeln!(self.out, "   {text}\n");
    }

    /// Runs this program, shows the command and its output, and returns that output.
    fn run(&mut self, words: &[&str], exit_code: i32) -> io::Result<String> {
        let ran = self.lab.command().current_dir(self.folder).args(words).output()?;
        self.is_as_expected &= ran.status.code() == Some(exit_code);
        let printed = String::from_utf8_lossy(&ran.stdout).into_owned();
        let _ =
            writeln!(self.out, "   {}", Paint(DIM, format_args!("$ arcaeon-adapter {}", words.join(" "))));
        self.out.extend(printed.lines().map(|line| format!("   {line}\n")));
        self.out.push('\n');
        Ok(printed)
    }
}

fn script() -> String {
    let client = json!({"name": "demo-agent", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    [
        request(1, "initialize", hello),
        request(2, "tools/list", json!({})),
        call(3, "lookup_order", json!({"order": "A-1"})),
        call(4, "refund", json!({"order": "A-1", "amount": 40})),
        call(5, "refund", json!({"order": "A-1", "amount": 4000})),
        call(6, "hang", json!({})),
    ]
    .concat()
}

/// Runs the demo and writes its text into `out`. False if the ledger did not verify, or a change to it was not caught.
pub fn demo(out: &mut String) -> io::Result<bool> {
    let mut lab = Lab::new()?;
    let recorded = lab.record(&Run::default(), script().as_bytes())?;
    let ledger = recorded.with_file_name(LEDGER);
    std::fs::rename(&recorded, &ledger)?;
    let text = std::fs::read_to_string(&ledger)?;
    let mut stage = Stage { lab: &lab, folder: crate::os::files::folder(&ledger), out, is_as_expected: true };

    stage.heading("1. Record my agent");
    stage.say("A scripted agent makes four tool calls through the recorder. Each gets a row, with digests of its arguments and result:");
    stage.say(text.lines().find(|line| line.contains(r#""tool": "refund""#)).unwrap_or_default());

    stage.heading("2. See what it did");
    stage.run(&["log", LEDGER], 0)?;

    stage.heading("3. Prove it to someone else");
    stage.say("Sign the ledger. Whoever has the public key can then check it:");
    let vkey = stage.run(&["keygen", "--origin", "demo", "--out", "agent.key"], 0)?;
    stage.run(&["pin", LEDGER, "--key", "agent.key"], 0)?;
    let verify = ["verify", LEDGER, "--vkey", vkey.trim()];
    stage.run(&verify, 0)?;
    let edited = lab::tamper(&ledger, &ledger)?;
    stage.say(&format!("Somebody changes one digit on line {edited}:"));
    stage.run(&["verify", LEDGER], 1)?;
    std::fs::write(&ledger, lab::rechain(&std::fs::read_to_string(&ledger)?)?)?;
    stage.say("They re-chain the ledger too, but without the key they cannot sign it:");
    stage.run(&verify, 1)?;
    let _ = writeln!(stage.out, "To record your own agents, run `arcaeon-adapter setup`.");
    Ok(stage.is_as_expected)
}
