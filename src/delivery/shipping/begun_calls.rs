//! Reads from a ledger's in-flight files which sessions are open, and which calls have begun.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use crate::format::shipment::{LONGEST_BEGUN_CALL, MOST_OPEN_SESSIONS};
use crate::format::{Key, OwnedRow};
use crate::json::Scanner;
use crate::ledger::begun::call_key;
use crate::ledger::inflight::{self, Found};
use crate::os::files::{self, FileVersion};
use crate::recorder::preview;

/// The calls past this many bytes in one shipment reach the collector only once they have ended.
const MOST_BYTES: usize = 128 << 10;

/// What has been read of each in-flight file. It must be begun again if the collector may not have got all of that.
#[derive(Default)]
pub struct BegunCalls(HashMap<PathBuf, Seen>);

struct Seen {
    version: Option<FileVersion>,
    session: String,
    calls: HashSet<u64>,
}

impl BegunCalls {
    /// The ids of the open sessions, and the rows of the calls that have begun since the last reading.
    pub fn read(&mut self, ledger: &Path) -> (Vec<String>, Vec<String>) {
        let (mut before, mut calls) = (std::mem::take(&mut self.0), Vec::new());
        // A hook may rename its file as it ends its session. The second listing has the new name.
        for _ in 0..2 {
            let found = inflight::find(ledger);
            for found in &found {
                let known = before.remove(&found.path).or_else(|| self.0.remove(&found.path));
                self.0.extend(look(ledger, found, known, &mut calls).map(|seen| (found.path.clone(), seen)));
            }
            if before.is_empty() && found.iter().all(|found| self.0.contains_key(&found.path)) {
                break;
            }
        }
        let mut bytes = 0;
        calls.retain(|call| {
            bytes += call.len();
            bytes <= MOST_BYTES
        });
        (self.0.values().map(|seen| seen.session.clone()).take(MOST_OPEN_SESSIONS).collect(), calls)
    }
}

/// Reads a file unless it is as `known`, and adds its new calls. `None` if it holds no session.
fn look(ledger: &Path, found: &Found, known: Option<Seen>, calls: &mut Vec<String>) -> Option<Seen> {
    let version = files::version(&found.path);
    if known.as_ref().is_some_and(|known| known.version == version) {
        return known;
    }
    let session = found.open_session(ledger)?;
    let sent = known.filter(|known| known.session == session.id).map(|known| known.calls).unwrap_or_default();
    let (mut open, mut scanner) = (HashSet::new(), Scanner::default());
    for line in preview(ledger, &session).split(|&byte| byte == b'\n') {
        let row = OwnedRow::parse(line, &mut scanner);
        let Some((_, number)) = row.as_ref().and_then(|row| call_key(row.get())) else { continue };
        open.insert(number);
        calls.extend((!sent.contains(&number)).then(|| fitted(line)).flatten());
    }
    Some(Seen { version, session: session.id, calls: open })
}

/// The row as text. One that `--raw` has made too long goes without its payloads.
fn fitted(line: &[u8]) -> Option<String> {
    if line.len() <= LONGEST_BEGUN_CALL {
        return String::from_utf8(line.into()).ok();
    }
    let mut row: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(line).ok()?;
    row.retain(|name, _| ![Key::Args, Key::Result].iter().any(|key| key.name() == name));
    serde_json::to_string(&row).ok()
}
