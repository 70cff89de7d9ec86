//! A year's log, of 365 segments and 5 GB, beside an empty ledger and beside its own active file.

use std::path::{Path, PathBuf};
use std::time::Instant;

use chrono::{DateTime, Days, SecondsFormat, Utc};

use crate::client::{Client, request};
use crate::contender::this_program;
use crate::day_file::DayFile;
use crate::hooks::fire;
use crate::table::{Table, compared, plain};
use crate::tools::time;
use crate::{BIN, Bench};

const SEGMENTS: u64 = 365;
const CALLS_A_DAY: u64 = 25_000;

fn write_day(ledger: &Path, day: u64, at: DateTime<Utc>) {
    let ts = at.to_rfc3339_opts(SecondsFormat::Secs, true);
    let mut file = DayFile::open(ledger, at);
    let mut add = |members: &str| _ = file.add(members);
    let common = |seq| {
        format!(
            r#""seam": "mcp-stdio", "seam_impl": "bench", "seq": {seq}, "server": "shop", "session": "{day:036}""#
        )
    };
    add(&format!(r#""evt": "session_begin", {}, "ts": "{ts}""#, common(1)));
    for call in 1..=CALLS_A_DAY {
        let digest = format!("sha256:json-c14n:v1:{call:064}");
        add(&format!(
            r#""args_digest": "{digest}", "call": {call}, "evt": "tool_call", "ms": 3, "nonce": "{call:032}", "result_digest": "{digest}", "rpc_id": "{call}", {}, "started": "{ts}", "status": "ok", "tool": "lookup_order", "ts": "{ts}""#,
            common(call + 1)
        ));
    }
    add(&format!(r#""evt": "session_end", {}, "ts": "{ts}""#, common(CALLS_A_DAY + 2)));
    file.save();
}

/// Returns the log, and a copy of its active file that is read alone.
fn year(bench: &Bench) -> [PathBuf; 2] {
    let [ledger, alone] = ["year/log.jsonl", "day/log.jsonl.segment-000366"].map(|name| bench.path(name));
    for path in [&ledger, &alone] {
        std::fs::create_dir(path.parent().unwrap()).unwrap();
    }
    let mut bytes = 0;
    for day in 0..SEGMENTS {
        write_day(&ledger, day, Utc::now() - Days::new(SEGMENTS - day));
        bytes += ledger.metadata().unwrap().len();
        DayFile::rotate(bench, &ledger);
    }
    assert!(bytes >= 5_000_000_000, "{bytes}");
    write_day(&ledger, SEGMENTS, Utc::now());
    std::fs::copy(&ledger, &alone).unwrap();
    [ledger, alone]
}

/// Microseconds from a recorder's start to its first answer.
fn start(bench: &Bench, ledger: &Path) -> f64 {
    let mut command = bench.command(BIN);
    command.arg("--ledger").arg(ledger).args(["--", &this_program(), "serve", "small"]);
    let began = Instant::now();
    let mut client = Client::start(command);
    client.pipeline(&request(0), 1);
    let took = began.elapsed();
    client.finish();
    took.as_secs_f64() * 1e6
}

pub fn run(bench: &Bench) {
    if !bench.wants("segments") {
        return;
    }
    let [ledger, alone] = year(bench);
    let readers = [
        ("log --since 1h", &["log", "--since", "1h"][..], bench.options.rounds),
        ("verify", &["verify", "--complete"], bench.options.rounds.min(3)),
    ];
    for (title, words, rounds) in readers {
        let columns = [compared("ms"), plain("peak MiB")];
        let table = Table {
            title,
            columns: &columns,
            names: vec!["active file", "365 segments"],
            baseline: "active file",
            rounds,
        };
        table.measure(|index| time(bench.command(BIN).args(words).arg([&alone, &ledger][index])));
    }
    let ledgers = [bench.path("new/log.jsonl"), ledger];
    let table = Table {
        title: "Writing",
        columns: &["first answer, us", "hook start, us", "hook before, us", "hook after, us", "hook end, us"]
            .map(compared),
        names: vec!["empty ledger", "365 segments"],
        baseline: "empty ledger",
        rounds: 7 * bench.options.rounds,
    };
    table.measure(|index| {
        let hooks = ["SessionStart", "PreToolUse", "PostToolUse", "SessionEnd"]
            .map(|name| fire(bench, &ledgers[index], name, "s"));
        [start(bench, &ledgers[index])].into_iter().chain(hooks).collect()
    });
}
