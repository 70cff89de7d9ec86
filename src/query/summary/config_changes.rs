//! For `report`: the changes to their own settings that harnesses reported.

use std::collections::BTreeSet;

use crate::format::time::UnixMs;
use crate::format::{Key, Row};
use crate::query::who;

const LISTED: usize = 200;

/// Changes sort by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ConfigChange {
    pub time: UnixMs,
    /// Keeps apart two changes that read alike.
    number: u64,
    pub harness: String,
    /// The short id of the conversation.
    pub conversation: String,
    pub source: String,
    pub file_path: Option<String>,
}

#[derive(Default)]
pub struct ConfigChanges {
    pub count: u64,
    /// The latest changes, oldest first.
    pub latest: BTreeSet<ConfigChange>,
}

impl ConfigChanges {
    pub fn add(&mut self, row: Row, time: UnixMs) {
        let text = |key| row.text(key).unwrap_or_default();
        self.count += 1;
        self.latest.insert(ConfigChange {
            time,
            number: self.count,
            harness: text(Key::Server).into(),
            conversation: who::short(&text(Key::HarnessSessionDigest)).into(),
            source: text(Key::Source).into(),
            file_path: row.text(Key::FilePath).map(String::from),
        });
        if self.latest.len() > LISTED {
            self.latest.pop_first();
        }
    }
}
