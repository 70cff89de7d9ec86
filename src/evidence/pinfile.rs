//! The pin file: a chained list of ledger heads, in the format of the Python package `arcaeon`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Map, Value, json};

use super::stored::read_text;
use super::syntax::{Malformed, malformed};
use crate::format::ChainValue;
use crate::format::time::{self, UnixMs};
use crate::json::{Canon, Digest, Scanner, Style};
use crate::ledger::names;
use crate::os::files;
use crate::os::text::FileEncoding;

const GENESIS: &str = "witness-genesis";

/// The chain value of a ledger's row number `rows`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    pub rows: u64,
    pub chain: ChainValue,
    /// When it was made, by the clock of whoever pinned.
    pub as_of: Option<UnixMs>,
}

pub struct PinFile {
    /// By namespace, fewest rows first.
    pub pins: BTreeMap<String, Vec<Pin>>,
    /// The `self` of the last pin, which is the `prev` of the next.
    last_digest: String,
    /// False if the last line lacks its line feed.
    ends_line: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PinFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Broken(#[from] Malformed),
}

/// The namespace that a ledger has unless one is given.
pub fn default_namespace(ledger: &Path) -> String {
    names::ledger_of(ledger).file_name().unwrap_or_default().to_string_lossy().into()
}

/// A pin's `self`: the digest of its fields other than `prev` and `self`.
fn digest(pin: &Map<String, Value>) -> String {
    let json = json!(pin).to_string();
    let mut text = Vec::new();
    // Neither step can fail on what `serde_json` printed.
    if let Ok(pin) = Scanner::default().scan(json.as_bytes()) {
        let _ = Canon::default().write(pin, Style::Chain, &mut text);
    }
    Digest::short_hex(&text, 32)
}

impl PinFile {
    pub fn empty() -> Self {
        Self { pins: BTreeMap::new(), last_digest: GENESIS.into(), ends_line: true }
    }

    /// Reads a pin file and checks its own chain.
    pub fn read(path: &Path) -> Result<Self, PinFileError> {
        let text = read_text(path)?;
        let mut file = Self { ends_line: text.is_empty() || text.ends_with('\n'), ..Self::empty() };
        let mut chained = false;
        for (line, number) in text.split('\n').zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let broken = |what| malformed(format!("line {number} {what}"));
            let mut pin: Map<String, Value> = serde_json::from_str(line).map_err(|_| broken("is no pin"))?;
            let links = (pin.remove("prev"), pin.remove("self"));
            let own = digest(&pin);
            match links {
                // Older tools wrote neither `prev` nor `self`. Such pins are accepted only before the first that has them.
                (None, None) if !chained => {}
                (_, claimed) if claimed != Some(json!(own)) => return Err(broken("was changed").into()),
                (previous, _) if previous != Some(json!(file.last_digest)) => {
                    return Err(broken("does not follow the pin before it").into());
                }
                _ => chained = true,
            }
            let text = |key| pin.get(key).and_then(Value::as_str).map(String::from);
            let rows = pin.get("rows").and_then(Value::as_u64);
            let (namespace, rows) = text("namespace").zip(rows).ok_or_else(|| broken("is no pin"))?;
            if rows > 0 {
                let chain = text("chain").ok_or_else(|| broken("is no pin"))?.into();
                let as_of = text("as_of").and_then(|as_of| time::parse(as_of.as_bytes()));
                file.pins.entry(namespace).or_default().push(Pin { rows, chain, as_of });
            }
            file.last_digest = own;
        }
        for pins in file.pins.values_mut() {
            pins.sort();
        }
        Ok(file)
    }

    /// Appends a pin to the file that was read as `self`, whose lock the caller holds. It is on disk on return.
    pub fn append(&self, path: &Path, namespace: &str, pin: &Pin) -> io::Result<()> {
        let fields = [
            ("namespace", json!(namespace)),
            ("rows", json!(pin.rows)),
            ("chain", json!(pin.chain)),
            ("as_of", json!(pin.as_of.map(time::utc))),
            ("received_at", Value::Null),
        ];
        let own = digest(&fields.iter().map(|(key, value)| (key.to_string(), value.clone())).collect());
        let links = [("prev", json!(self.last_digest)), ("self", json!(own))];
        let members: Vec<_> =
            fields.iter().chain(&links).map(|(key, value)| format!("\"{key}\": {value}")).collect();
        // As Python's `json.dumps` does by default.
        let ascii =
            |unit: u16| if unit < 0x80 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
        let line: String = format!("{}{{{}}}\n", if self.ends_line { "" } else { "\n" }, members.join(", "))
            .encode_utf16()
            .map(ascii)
            .collect();
        let mut file = files::open_or_create(files::private().read(true).append(true), path)?;
        let len = file.metadata()?.len();
        let mut start = [0; 3];
        if files::read_at(&file, 0, &mut start).is_ok() && FileEncoding::of(&start).is_utf16() {
            return Err(io::Error::other("it is saved as UTF-16; convert it to UTF-8"));
        }
        if let Err(error) = file.write_all(line.as_bytes()).and_then(|()| files::sync(&file)) {
            // Half a pin would break the file's chain for good, so it is cut off again.
            let _ = file.set_len(len);
            return Err(error);
        }
        files::sync_name(path);
        Ok(())
    }
}
