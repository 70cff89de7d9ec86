//! A scratch folder, and real runs of this binary in it.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::case::Seen;
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, Audited};
use crate::evidence::{Depth, Evidence, Pinning, Policy, Signer};
use crate::fault::Fault;
use crate::json::{Canon, Digest, Scanner, Style};
use crate::ledger::read::{self, ChainVerdict, Source};

pub struct Lab {
    folder: PathBuf,
    program: PathBuf,
    files: u32,
}

/// One run of the recorder around one of the built-in servers.
#[derive(Default)]
pub struct Run<'a> {
    pub flags: &'a [&'a str],
    pub fault: Option<Fault>,
    /// The server sends back its input instead of speaking MCP.
    pub echo: bool,
    pub server_arguments: &'a [&'a str],
}

impl Lab {
    pub fn new() -> io::Result<Self> {
        let folder = std::path::absolute(
            std::env::temp_dir().join(format!("arcaeon-{}", uuid::Uuid::new_v4().simple())),
        )?;
        std::fs::create_dir(&folder)?;
        Ok(Self { folder, program: std::env::current_exe()?, files: 0 })
    }

    /// A path that has not been used.
    pub fn fresh(&mut self) -> PathBuf {
        self.files += 1;
        self.folder.join(format!("{}.jsonl", self.files))
    }

    /// This binary, with the scratch folder for a home.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env("HOME", &self.folder).env("USERPROFILE", &self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    pub fn recorder(&self, ledger: &Path, run: &Run) -> Command {
        let mut command = self.command();
        command.args(["selftest", "record"]);
        if let Some(fault) = run.fault.and_then(|fault| fault.to_possible_value()) {
            command.args(["--fault", fault.get_name()]);
        }
        command.arg("--ledger").arg(ledger).args(["--server", "shop"]).args(run.flags).arg("--");
        command.arg(&self.program).args(["selftest", if run.echo { "echo" } else { "serve" }]);
        command.args(run.server_arguments);
        command
    }

    /// Records `input` into a new ledger.
    pub fn record(&mut self, run: &Run, input: &[u8]) -> io::Result<PathBuf> {
        let ledger = self.fresh();
        converse(self.recorder(&ledger, run).spawn()?, input)?;
        Ok(ledger)
    }

    /// Signs a ledger with a new key, and pins it in `pin_file` if there is one. The result trusts that key alone.
    pub fn sign(&mut self, ledger: &Path, pin_file: Option<PathBuf>) -> io::Result<Evidence> {
        let key = self.fresh();
        let signer = Signer::generate("selftest").map_err(io::Error::other)?;
        std::fs::write(&key, signer.private_text())?;
        let pinning = Pinning { pin_file, key: Some(key), ..Pinning::default() };
        pinning.pin_alone(ledger, Depth::Whole).map_err(io::Error::other)?;
        let mut policy = Policy::default();
        policy.add_log(signer.verifier).map_err(io::Error::other)?;
        Ok(Evidence { policy: Some(policy), ..Evidence::default() })
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}

/// Sends `input`, closes the stream, and returns all that comes back.
pub fn converse(mut child: Child, input: &[u8]) -> io::Result<Vec<u8>> {
    let (mut stdin, mut stdout) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let mut output = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        stdout.read_to_end(&mut output)
    })?;
    let status = child.wait()?;
    if status.success() { Ok(output) } else { Err(io::Error::other(format!("the run ended with {status}"))) }
}

pub fn request(id: u64, method: &str, params: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
}

pub fn call(id: u64, tool: &str, arguments: Value) -> String {
    request(id, "tools/call", json!({"name": tool, "arguments": arguments}))
}

/// A ledger's verdict and rows.
pub fn read(ledger: &Path) -> io::Result<(ChainVerdict, Vec<Value>)> {
    let mut rows = Vec::new();
    let visit = |line: read::Line| rows.extend(serde_json::from_slice(line.text).ok());
    let verdict = Source::open(ledger)
        .and_then(|mut source| read::walk(&mut source, read::ChainWalk::new(true), visit));
    Ok((verdict.map_err(io::Error::other)?, rows))
}

/// Copies a ledger with one digit changed in the `args_digest` of its last call. Returns that row's line number.
pub fn tamper(ledger: &Path, copy: &Path) -> io::Result<usize> {
    let mut text = std::fs::read_to_string(ledger)?;
    let label = "\"args_digest\": \"sha256:json-c14n:v1:";
    let at = text.rfind(label).ok_or_else(|| io::Error::other("the ledger has no call"))? + label.len();
    let other = if text[at..].starts_with('0') { "1" } else { "0" };
    text.replace_range(at..=at, other);
    std::fs::write(copy, &text)?;
    Ok(text[..at].lines().count())
}

/// Gives each row the chain value that fits it now, as anyone who can write the file could.
pub fn rechain(text: &str) -> io::Result<String> {
    let mut previous = "genesis".to_owned();
    let mut forged = String::new();
    for (body, _) in text.lines().filter_map(|line| line.rsplit_once(", \"chain\": ")) {
        let row = format!("{body}}}");
        let mut hashed = previous.into_bytes();
        let mut scanner = Scanner::default();
        let row = scanner.scan(row.as_bytes()).map_err(io::Error::other)?;
        Canon::default().write(row, Style::Chain, &mut hashed).map_err(|_| io::ErrorKind::InvalidData)?;
        previous = Digest::short_hex(&hashed, 32);
        forged += &format!("{body}, \"chain\": \"{previous}\"}}\n");
    }
    Ok(forged)
}

/// Judges a ledger by whether it verifies and holds exactly these calls, each as `tool status`.
pub fn expect_calls(ledger: &Path, expected: &[&str], holds: &str) -> io::Result<Seen> {
    let (verdict, rows) = read(ledger)?;
    let text = |value: &Value| value.as_str().unwrap_or("?").to_owned();
    let calls = rows.iter().filter(|row| row["evt"] == "tool_call");
    let calls: Vec<_> = calls.map(|row| format!("{} {}", text(&row["tool"]), text(&row["status"]))).collect();
    let judgement = match verdict.first_breaks.first() {
        Some(found) => Err(found.to_string()),
        None if calls != expected => {
            Err(format!("expected [{}], found [{}]", expected.join(", "), calls.join(", ")))
        }
        None => Ok(holds.into()),
    };
    Ok(Seen { evidence: calls.join("\n").into(), judgement })
}

pub fn examine(path: &Path, evidence: Option<&Evidence>) -> Audited {
    Audit { strict: true, evidence, ..Audit::default() }.run(&Inputs::one(path.into()), |_, _| {})
}
