//! The commands that read a long ledger.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::client::{Client, peak_memory, request};
use crate::contender::this_program;
use crate::table::{Table, compared, plain};
use crate::{BIN, Bench};

/// A real ledger of this many calls, recorded once.
pub fn ledger(bench: &Bench, calls: usize) -> PathBuf {
    let path = bench.path(&format!("{calls}.jsonl"));
    if !path.exists() {
        let mut command = bench.command(BIN);
        command.arg("--ledger").arg(&path).args(["--", &this_program(), "serve", "small"]);
        let mut client = Client::start(command);
        client.pipeline(&(0..calls).map(request).collect::<String>(), calls);
        client.finish();
    }
    path
}

pub fn gigabyte_ledger(bench: &Bench) -> PathBuf {
    let path = ledger(bench, 2_000_000);
    assert!(path.metadata().unwrap().len() >= 1_000_000_000);
    path
}

/// Milliseconds, and peak MiB as last seen before the exit.
pub fn time(command: &mut Command) -> Vec<f64> {
    time_with_input(command, b"")
}

pub fn time_with_input(command: &mut Command, input: &[u8]) -> Vec<f64> {
    let (start, mut peak) = (Instant::now(), f64::NAN);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), input).unwrap();
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(peak_memory(&child));
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    vec![start.elapsed().as_secs_f64() * 1e3, peak]
}

fn compare(bench: &Bench, rows: usize, commands: &[(&str, &[&str])]) {
    let path = ledger(bench, rows * bench.options.scale);
    let title = format!(
        "Reading {} rows, {} MB",
        rows * bench.options.scale,
        path.metadata().unwrap().len() / 1_000_000
    );
    let (names, rounds) = (commands.iter().map(|(name, _)| *name).collect(), bench.options.rounds);
    Table {
        title: &title,
        columns: &[compared("ms"), plain("peak MiB")],
        names,
        baseline: commands[0].0,
        rounds,
    }
    .measure(|index| time(bench.command(commands[index].1[0]).args(&commands[index].1[1..]).arg(&path)));
}

pub fn is_installed(program: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(program).is_file());
    if !found {
        println!("The rows that need {program} are left out: it is not on the PATH.\n");
    }
    found
}

pub fn run(bench: &Bench) {
    if bench.wants("verify") && is_installed("openssl") {
        compare(
            bench,
            500_000,
            &[("openssl", &["openssl", "dgst", "-sha256"]), ("verify", &[BIN, "verify"])],
        );
    }
    if bench.wants("log") {
        compare(
            bench,
            1_000_000,
            &[
                ("verify", &[BIN, "verify"]),
                ("log --status error", &[BIN, "log", "--status", "error"]),
                ("log", &[BIN, "log"]),
                ("export --format csv", &[BIN, "export", "--format", "csv"]),
            ],
        );
    }
    if bench.wants("report") {
        let page = bench.path("page.html").display().to_string();
        compare(
            bench,
            1_000_000,
            &[
                ("verify", &[BIN, "verify"]),
                ("report", &[BIN, "report"]),
                ("report --html", &[BIN, "report", "--html", &page]),
            ],
        );
    }
}
