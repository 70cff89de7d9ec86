//! Writes the active file of a log as it would stand at the end of an earlier day.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{BIN, Bench};

pub struct DayFile {
    path: PathBuf,
    chain: String,
    text: String,
}

impl DayFile {
    /// Any opening row gets the day's date, since `rotate` gave it today's.
    pub fn open(path: &Path, at: DateTime<Utc>) -> Self {
        let mut file = Self { path: path.into(), chain: "genesis".into(), text: String::new() };
        if let Ok(line) = std::fs::read(path) {
            let mut opening: Value = serde_json::from_slice(&line).unwrap();
            opening.as_object_mut().unwrap().remove("chain");
            opening["ts"] = at.to_rfc3339_opts(SecondsFormat::Secs, true).into();
            file.add_row(&opening);
        }
        file
    }

    /// `members` must be in sorted order, as the chain needs them. Returns the row's chain value.
    pub fn add(&mut self, members: &str) -> &str {
        self.chain = hex::encode(&Sha256::digest(format!("{}{{{members}}}", self.chain))[..16]);
        writeln!(self.text, "{{{members}, \"chain\": \"{}\"}}", self.chain).unwrap();
        &self.chain
    }

    /// No string in the row may hold a quote.
    pub fn add_row(&mut self, row: &Value) -> &str {
        let spaced = row.to_string().replace("\":", "\": ").replace(",\"", ", \"");
        self.add(&spaced[1..spaced.len() - 1])
    }

    pub fn save(self) {
        std::fs::write(self.path, self.text).unwrap();
    }

    pub fn rotate(bench: &Bench, ledger: &Path) {
        assert!(
            bench.command(BIN).arg("rotate").arg(ledger).stdout(Stdio::null()).status().unwrap().success()
        );
    }
}
