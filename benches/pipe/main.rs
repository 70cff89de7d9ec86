//! One client and one server, through each contender in turn. `docs/development/performance.md` gives the method.

mod bridge;
mod changes;
mod client;
mod collector;
mod contender;
mod day_file;
mod gateway;
mod hooks;
mod peers;
mod scale;
mod sealer;
mod seams;
mod segments;
mod setup;
mod table;
mod tools;
mod traffic;
mod year;

use std::path::{Path, PathBuf};

use clap::Parser;

pub const BIN: &str = env!("CARGO_BIN_EXE_arcaeon-adapter");

#[derive(Parser)]
pub struct Options {
    /// Only these rows: small, pause, pipelined, source, objects, start, http, connect, gateway, hook, setup, changes, monorepo, collector, verify, log, report, scale, segments, year
    rows: Vec<String>,
    /// Interleaved runs of each contender
    #[arg(long, default_value_t = 9)]
    rounds: usize,
    /// Multiply the number of calls and rows by this
    #[arg(long, default_value_t = 1)]
    scale: usize,
    /// Run only these contenders, beside the floor
    #[arg(long)]
    only: Vec<String>,
    /// Another wrapper, as NAME=COMMAND; {ledger} stands for a fresh path, and the server's command is added
    #[arg(long)]
    wrapper: Vec<String>,
    /// An earlier release's binary, to run beside this one on stdio, as a hook and in a search
    #[arg(long, value_name = "BINARY")]
    previous: Option<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

pub struct Bench {
    pub options: Options,
    pub scratch: tempfile::TempDir,
}

impl Bench {
    pub fn wants(&self, key: &str) -> bool {
        self.options.rows.is_empty() || self.options.rows.iter().any(|row| row == key)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> std::process::Command {
        let mut command = std::process::Command::new(program);
        command.env("HOME", self.scratch.path());
        command
    }
}

/// The default ledger on Linux, which has a note to keep up as well.
pub fn own_ledger(home: &Path) -> PathBuf {
    home.join(".local/state/arcaeon-adapter/seam.log.jsonl")
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    match arguments.get(1).map(String::as_str) {
        Some("serve") => return peers::serve(&arguments[2]),
        Some("relay") => return peers::relay(&arguments[2..], None),
        Some("syncing-relay") => return peers::relay(&arguments[3..], Some(&arguments[2])),
        _ => {}
    }
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let bench = Bench { options: Options::parse(), scratch };
    traffic::run(&bench);
    seams::run(&bench);
    bridge::run(&bench);
    gateway::run(&bench);
    hooks::run(&bench);
    setup::run(&bench);
    changes::run(&bench);
    collector::run(&bench);
    tools::run(&bench);
    scale::run(&bench);
    segments::run(&bench);
    year::run(&bench);
}
