//! The label that a collector keeps beside each log, for readers that are given that log alone.
//!
//! Only the label says what has expired of such a log. The machine's own `prune` rows speak of its own disk. `verify` holds each
//! label against the signed roster.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::location::Location;
use super::{names, pack};
use crate::format::MachineName;
use crate::format::expiry::Expiry;
use crate::os::files;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    /// The format's version.
    pub collected: u32,
    pub machine: MachineName,
    pub log: usize,
    /// Stands for the enrolment, and for the ledger's folder on the machine.
    pub folder: String,
    /// Earlier segments never reached the collector.
    pub first_segment: u64,
    pub expired: Expiry,
}

impl Label {
    /// `None` unless `file` is one of a collected log.
    pub fn of(file: &Path) -> Option<Self> {
        files::read_json(&names::collected(&names::ledger_of(&Location::real_path(file)))).ok()?
    }

    pub fn write(&self, ledger: &Path) -> io::Result<()> {
        files::replace_json(&names::collected(ledger), self)
    }
}

/// The machine whose log this is, if it is a collected log or a pack of one.
pub fn machine_of(ledger: &Path) -> Option<MachineName> {
    if pack::is_rows(ledger) {
        pack::read_manifest(ledger).ok()?.machine
    } else {
        Some(Label::of(ledger)?.machine)
    }
}
