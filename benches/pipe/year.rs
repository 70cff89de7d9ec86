//! The readers on a heavy user's year: two million sealed rows of hooks, proxies and a gateway, rotated daily.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::day_file::DayFile;
use crate::sealer::{self, Sealer};
use crate::table::{Table, compared, plain};
use crate::tools::time;
use crate::{BIN, Bench, own_ledger};

const DAYS: i64 = 365;
/// Only the latest days have side files, since a search of all would take minutes.
const DAYS_WITH_PAYLOADS: i64 = 7;
const CONVERSATIONS_A_DAY: i64 = 8;
const CALLS_A_CONVERSATION: u64 = 416;

/// A command whose name ends so is run on a terminal by `script`, whose own memory is then the one that is measured.
const ON_TERMINAL: &str = ", tty";

fn random_hex(bytes: usize) -> String {
    hex::encode(&rand::random::<[u8; 32]>()[..bytes])
}

struct Session<'a> {
    common: Value,
    seq: u64,
    calls: u64,
    /// `None` if its payloads are not written.
    sealer: Option<&'a Sealer>,
    side_file: Vec<u8>,
}

impl<'a> Session<'a> {
    fn new(seam: &str, server: &str, conversation: Option<&str>, sealer: Option<&'a Sealer>) -> Self {
        let id = uuid::Uuid::new_v4().to_string();
        let mut common =
            json!({"seam": seam, "seam_impl": "arcaeon-adapter/1.1.0", "server": server, "session": id});
        if let Some(name) = conversation {
            let digest = hex::encode(Sha256::digest(json!(name).to_string()));
            common["harness_session_digest"] = format!("sha256:json-c14n:v1:{digest}").into();
        }
        Self { common, seq: 0, calls: 0, sealer, side_file: Vec::new() }
    }

    /// Each of `frames` is sealed at once, as a recorder does with what it has at hand. Returns the row's `REF`.
    fn add(
        &mut self,
        file: &mut DayFile,
        at: DateTime<Utc>,
        mut row: Value,
        frames: &[&[(&str, &Value)]],
    ) -> String {
        self.seq += 1;
        row.as_object_mut().unwrap().extend(self.common.as_object().unwrap().clone());
        (row["seq"], row["nonce"]) = (self.seq.into(), random_hex(16).into());
        row["ts"] = at.to_rfc3339_opts(SecondsFormat::Secs, true).into();
        row["started"] = at.to_rfc3339_opts(SecondsFormat::Millis, true).into();
        if row["evt"] == "tool_call" {
            self.calls += 1;
            row["call"] = self.calls.into();
        }
        for frame in frames {
            let digests = match self.sealer {
                Some(sealer) => sealer.seal(
                    &Vec::from_iter(frame.iter().map(|(_, payload)| (*payload).clone())),
                    &mut self.side_file,
                ),
                None => frame.iter().map(|_| sealer::digest(&random_hex(32))).collect(),
            };
            frame.iter().zip(digests).for_each(|((key, _), digest)| row[key] = digest.into());
        }
        file.add_row(&row)[..8].into()
    }
}

/// Each day's conversations go round three repositories in the home folder.
fn repository(ledger: &Path, conversation: i64) -> PathBuf {
    ledger.ancestors().nth(4).unwrap().join(["shop", "website", "tools"][conversation as usize % 3])
}

/// One conversation in eight goes through a gateway, and two are Gemini CLI's, which has no ids. Returns the `REF` of its first call.
fn write_conversation(
    file: &mut DayFile,
    ledger: &Path,
    name: &str,
    number: i64,
    mut at: DateTime<Utc>,
    sealer: Option<&Sealer>,
) -> String {
    let (has_gateway, has_ids) = (number == 0, number < 6);
    let harness = if has_ids { "claude-code" } else { "gemini" };
    let mut sessions = vec![
        Session::new("harness-hook", harness, Some(name), sealer),
        Session::new("mcp-stdio", "shop", None, sealer),
    ];
    let repository = repository(ledger, number);
    let place = json!({"directory": repository, "repository": repository, "branch": "main"});
    sessions[0].common.as_object_mut().unwrap().extend(place.as_object().unwrap().clone());
    sessions.extend(has_gateway.then(|| Session::new("model-gateway", harness, Some(name), sealer)));
    sessions.iter_mut().for_each(|session| _ = session.add(file, at, json!({"evt": "session_begin"}), &[]));
    let (mut first_call, mut turn) = (None, String::new());
    for call in 1..=CALLS_A_CONVERSATION {
        let [hook, proxy, gateway @ ..] = &mut sessions[..] else { unreachable!() };
        let arguments = &json!({"command": format!("grep -rn order_{call} src")});
        let result = &json!({"output": format!("src/cart.py:{call}: total = price * Quantity\n").repeat(40)});
        at += TimeDelta::seconds(7);
        if call % 40 == 1 {
            turn = uuid::Uuid::new_v4().to_string();
            hook.add(
                file,
                at,
                json!({"evt": "user_prompt", "turn_id": turn}),
                &[&[("prompt_digest", arguments), ("resume_id_digest", &json!(name))]],
            );
        }
        let own_tool = ["Bash", "Read", "Edit", "lookup_order"][call as usize % 4];
        let is_mcp = own_tool == "lookup_order";
        let tool = if is_mcp {
            format!("{}{own_tool}", if has_ids { "mcp__shop__" } else { "mcp_shop_" })
        } else {
            own_tool.into()
        };
        let id = format!("toolu_01{}", random_hex(11));
        let row = |evt: &str, tool: &str, mut more: Value| {
            (more["evt"], more["tool"]) = (evt.into(), tool.into());
            more.as_object_mut().unwrap().extend(has_ids.then(|| ("tool_use_id".into(), id.as_str().into())));
            more
        };
        let status = if call % 100 == 0 { "error" } else { "ok" };
        if let [gateway] = gateway {
            let proposal = json!({"exchange": call, "proposal": call, "model": "example-model"});
            gateway.add(file, at, row("tool_proposed", &tool, proposal), &[&[("args_digest", arguments)]]);
            let exchange = json!({
                "evt": "model_call", "api": "anthropic", "exchange": call, "proposals": 1, "status": "ok", "ms": 900,
                "model": "example-model", "input_tokens": 30_000, "output_tokens": 90, "response_id": format!("msg_{}", random_hex(12)),
            });
            gateway.add(file, at, exchange, &[]);
        }
        if is_mcp {
            let call =
                row("tool_call", own_tool, json!({"rpc_id": call.to_string(), "status": status, "ms": 40}));
            proxy.add(file, at, call, &[&[("args_digest", arguments), ("result_digest", result)]]);
        }
        let hooked = row(
            "tool_call",
            &tool,
            json!({"rpc_id": id, "status": status, "ms": 45, "turn_id": turn, "permission_mode": "default"}),
        );
        let frames: [&[_]; 2] =
            [&[("args_digest", arguments)], &[("ran_args_digest", arguments), ("result_digest", result)]];
        first_call.get_or_insert(hook.add(file, at, hooked, &frames));
        if let [gateway] = gateway {
            let sent_back =
                row("tool_result", &tool, json!({"exchange": call + 1, "proposal": call, "status": status}));
            gateway.add(file, at + TimeDelta::milliseconds(100), sent_back, &[&[("result_digest", result)]]);
        }
    }
    for mut session in sessions {
        session.add(file, at, json!({"evt": "session_end", "calls": session.calls}), &[]);
        if sealer.is_some() {
            let path =
                format!("{}.sealed/{}.frames", ledger.display(), session.common["session"].as_str().unwrap());
            std::fs::write(path, session.side_file).unwrap();
        }
    }
    first_call.unwrap()
}

/// Returns the `REF`s of the oldest call and of a recent one.
fn write_year(bench: &Bench, ledger: &Path, sealer: &Sealer) -> [String; 2] {
    std::fs::create_dir_all(format!("{}.sealed", ledger.display())).unwrap();
    let (mut references, mut rows) = (Vec::new(), 0);
    for age in (0..DAYS).rev() {
        let morning = Utc::now() - TimeDelta::days(age) - TimeDelta::hours(CONVERSATIONS_A_DAY + 1);
        let mut file = DayFile::open(ledger, morning);
        for number in 0..CONVERSATIONS_A_DAY {
            let (name, at) = (format!("{age}-{number}"), morning + TimeDelta::hours(number));
            references.push(write_conversation(
                &mut file,
                ledger,
                &name,
                number,
                at,
                (age < DAYS_WITH_PAYLOADS).then_some(sealer),
            ));
        }
        file.save();
        rows += std::fs::read(ledger).unwrap().iter().filter(|&&byte| byte == b'\n').count();
        if age > 0 {
            DayFile::rotate(bench, ledger);
        }
    }
    assert!(rows >= 2_000_000, "{rows}");
    [references.swap_remove(0), references.pop().unwrap()]
}

pub fn run(bench: &Bench) {
    if !bench.wants("year") {
        return;
    }
    let (home, sealer) = (bench.path("heavy"), Sealer::new());
    let [oldest, recent] = write_year(bench, &own_ledger(&home), &sealer);
    let here = repository(&own_ledger(&home), 0);
    std::fs::write(home.join("key"), sealer.identity()).unwrap();
    std::fs::create_dir(&here).unwrap();
    let measure = |title, commands: &[(&str, &str, String)], rounds| {
        let names = commands.iter().map(|(name, ..)| *name).collect();
        let table = Table {
            title,
            columns: &[compared("ms"), plain("peak MiB")],
            names,
            baseline: commands[0].0,
            rounds,
        };
        table.measure(|index| {
            let (name, program, words) = &commands[index];
            let mut command = bench.command(if name.ends_with(ON_TERMINAL) { "script" } else { program });
            if name.ends_with(ON_TERMINAL) {
                command
                    .args(["-qec", &format!("{} {words}", shell_words::quote(program)), "/dev/null"])
                    .stdin(Stdio::null());
            } else {
                command.args(words.split(' '));
            }
            time(command.env("HOME", &home).current_dir(&here))
        });
    };
    let readers = [
        ("verify", "verify".into()),
        ("status", "status".into()),
        ("show, recent", format!("show {recent}")),
        ("show, oldest", format!("show {oldest}")),
        ("conversation", "log --conversation 200-3".into()),
        ("conversations", "conversations --identity ../key".into()),
        ("show last", "show last --identity ../key".into()),
        ("--here, tty", "log --here --identity ../key".into()),
        ("--here, piped", "log --here".into()),
        ("log, errors", "log --status error".into()),
        ("export csv", "export --format csv".into()),
        ("export jsonl", "export --format jsonl".into()),
        ("report", "report".into()),
        ("reconcile", "reconcile".into()),
        ("--complete", "verify --complete".into()),
    ];
    measure(
        "A heavy user's year",
        &readers.map(|(name, words)| (name, BIN, words)),
        bench.options.rounds.min(5),
    );
    let grep = format!("log --grep order_77 --identity ../key --since {DAYS_WITH_PAYLOADS}d");
    let programs = bench
        .options
        .previous
        .as_deref()
        .map(|previous| ("previous", previous))
        .into_iter()
        .chain([("this", BIN)]);
    let searches: Vec<_> = programs.map(|(name, program)| (name, program, grep.clone())).collect();
    measure("log --grep through its last week", &searches, bench.options.rounds.min(3));
}
