//! What can stand between the client and the server.

use std::path::Path;
use std::process::Command;

use crate::{BIN, Bench};

pub const FLOOR: &str = "floor";

/// A key of the kind that `setup` makes. Nothing is opened here, so its identity is not needed.
const CLASSIC_RECIPIENT: &str = "age13gyf3qezegv0267lanrfrr3hmfpl03ltz5nk5dqynsdypgwfa4yq9g2sqc";

pub struct Contender {
    pub name: String,
    words: Vec<String>,
    /// It is so slow that it gets this fraction of the calls. Rates are compared, not totals.
    pub fewer: usize,
}

fn contender(name: &str, words: &[&str], fewer: usize) -> Contender {
    Contender { name: name.into(), words: words.iter().map(|word| word.to_string()).collect(), fewer }
}

pub fn this_program() -> String {
    std::env::current_exe().unwrap().display().to_string()
}

fn new_recipient(bench: &Bench) -> String {
    let key = bench.path("payloads.key");
    let printed = bench.command(BIN).args(["keygen", "--seal", "--out"]).arg(&key).output().unwrap().stdout;
    std::fs::remove_file(key).unwrap();
    String::from_utf8(printed).unwrap().trim().into()
}

pub fn all(bench: &Bench) -> Vec<Contender> {
    // The flags that stand for the settings which `setup` writes.
    let setup = [
        "--seal",
        CLASSIC_RECIPIENT,
        "--rotate",
        "daily",
        "--auto-pin",
        "100",
        "--key",
        "{ledger}.key",
        "--",
    ];
    let mut all = vec![
        contender("no proxy", &[], 1),
        contender(FLOOR, &[&this_program(), "relay"], 1),
        contender("default", &[BIN, "--ledger", "{ledger}", "--"], 1),
        contender("setup", &[&[BIN, "--ledger", "{ledger}"], &setup[..]].concat(), 1),
        contender(
            "auto-pin",
            &[BIN, "--ledger", "{ledger}", "--auto-pin", "1000", "--key", "{ledger}.key", "--"],
            1,
        ),
        contender("seal", &[BIN, "--ledger", "{ledger}", "--seal", &new_recipient(bench), "--"], 1),
        contender(
            "floor+sync",
            &[&this_program(), "syncing-relay", &bench.path("journal").display().to_string()],
            10,
        ),
        contender("fail-closed", &[BIN, "--ledger", "{ledger}", "--fail-closed", "--"], 10),
    ];
    let python = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/interop/original/bin/python");
    if python.exists() {
        all.push(contender(
            "original",
            &[python.to_str().unwrap(), "-m", "arcaeon_adapter", "--ledger", "{ledger}", "--"],
            40,
        ));
    } else {
        println!("The original is left out; tests/interop/install installs it.\n");
    }
    all.extend(
        bench
            .options
            .previous
            .iter()
            .map(|old| contender("previous", &[old, "--ledger", "{ledger}", "--"], 1)),
    );
    for wrapper in &bench.options.wrapper {
        let (name, command) = wrapper.split_once('=').expect("--wrapper takes NAME=COMMAND");
        all.push(contender(name, &command.split_whitespace().collect::<Vec<_>>(), 1));
    }
    let only = &bench.options.only;
    all.retain(|contender| only.is_empty() || contender.name == FLOOR || only.contains(&contender.name));
    all
}

impl Contender {
    pub fn records(&self) -> bool {
        self.words.iter().any(|word| word.contains("{ledger}"))
    }

    pub fn is_ours(&self) -> bool {
        self.words.first().is_some_and(|program| program == BIN)
    }

    pub fn command(&self, bench: &Bench, ledger: &Path, result: &str) -> Command {
        let key = format!("{}.key", ledger.display());
        if self.words.iter().any(|word| word == "--key") && !Path::new(&key).exists() {
            assert!(
                bench
                    .command(BIN)
                    .args(["keygen", "--origin", "bench", "--out", &key])
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
        }
        let words = self.words.iter().map(|word| word.replace("{ledger}", ledger.to_str().unwrap()));
        let mut words = words.chain([this_program(), "serve".into(), result.into()]);
        let mut command = bench.command(words.next().unwrap());
        command.args(words);
        command
    }
}
