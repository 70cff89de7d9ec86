//! One hook event on the user's own ledger, on a large one, and on one that many other sessions share.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use crate::client::count_calls;
use crate::table::{Table, compared};
use crate::{BIN, Bench, own_ledger, tools};

const UNENDED_SESSIONS: usize = 3000;
const LIVE_RECORDERS: usize = 40;

/// Runs the hook for one event, and returns how many microseconds that took.
pub fn fire(bench: &Bench, ledger: &Path, name: &str, session: &str) -> f64 {
    fire_with(BIN, bench, ledger, name, session)
}

fn fire_with(program: &str, bench: &Bench, ledger: &Path, name: &str, session: &str) -> f64 {
    deliver(bench.command(program).args(["hook", "claude-code", "--ledger"]).arg(ledger), name, session)
}

fn deliver(command: &mut Command, name: &str, session: &str) -> f64 {
    let event = serde_json::json!({
        "session_id": session, "hook_event_name": name, "tool_use_id": "a", "tool_name": "Bash", "model": "m",
    });
    deliver_event(command, &event)
}

/// Returns how many microseconds the command took to read the event and end.
pub fn deliver_event(command: &mut Command, event: &serde_json::Value) -> f64 {
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let start = Instant::now();
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    start.elapsed().as_secs_f64() * 1e6
}

/// Leaves sessions open on a ledger. Its recorders run until the result's pipes are closed.
fn crowd(bench: &Bench, ledger: &Path) -> Vec<Child> {
    for session in 0..UNENDED_SESSIONS {
        fire(bench, ledger, "SessionStart", &format!("unended {session}"));
    }
    let start_recorder = |_| {
        let mut command = bench.command(BIN);
        command.arg("--ledger").arg(ledger).args(["--", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut recorder = command.spawn().unwrap();
        recorder.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
        BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        recorder
    };
    (0..LIVE_RECORDERS).map(start_recorder).collect()
}

pub fn run(bench: &Bench) {
    if !bench.wants("hook") {
        return;
    }
    let crowded = bench.path("crowded/hooks.jsonl");
    let recorders = crowd(bench, &crowded);
    let mut contenders = vec![
        ("own ledger", BIN, own_ledger(bench.scratch.path())),
        ("1 GB ledger", BIN, tools::gigabyte_ledger(bench)),
        ("in a crowd", BIN, crowded),
    ];
    let previous = bench.options.previous.as_deref();
    contenders.extend(previous.map(|old| ("previous", old, own_ledger(&bench.path("previous")))));
    let table = Table {
        title: &format!(
            "One hook event; the crowd is {UNENDED_SESSIONS} unended sessions and {LIVE_RECORDERS} live recorders"
        ),
        columns: &["start, us", "before, us", "after, us", "end, us"].map(compared),
        names: contenders.iter().map(|(name, ..)| *name).chain(["cat"]).collect(),
        baseline: "cat",
        rounds: 7 * bench.options.rounds,
    };
    table.measure(|index| {
        let events = ["SessionStart", "PreToolUse", "PostToolUse", "SessionEnd"];
        let Some((_, program, ledger)) = contenders.get(index) else {
            return events.map(|name| deliver(&mut bench.command("cat"), name, "s")).into();
        };
        let offset = ledger.metadata().map_or(0, |metadata| metadata.len());
        let times = events.map(|name| fire_with(program, bench, ledger, name, "s"));
        assert_eq!(count_calls(ledger, offset), 1);
        times.into()
    });
    for mut recorder in recorders {
        assert!(recorder.wait().unwrap().success());
    }
}
