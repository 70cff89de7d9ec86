//! A log that the collector has open, and when it signs that log and names its head in the roster.

use std::io;
use std::time::{Duration, Instant};

use super::store::Store;
use crate::evidence::Receipt;
use crate::format::roster::Log;
use crate::format::roster_entry::Head;
use crate::format::{MachineName, merkle};
use crate::ledger::names;
use crate::ledger::receive::{Received, ReceivingLog};
use crate::os::{clock, files};

/// The roster names a log's head at most this often, apart from the ends of its segments and its close.
const BETWEEN_HEADS_MS: u64 = 60 * 60 * 1000;
const CLOSED_AFTER: Duration = Duration::from_secs(10 * 60);

/// Gives the head that the roster should now name for a log, if any.
pub type HeadRule = fn(&KeptLog, &Log) -> Option<Head>;

pub struct KeptLog {
    pub log: ReceivingLog,
    number: usize,
    /// Changes with all that a shipment depends on, and when the log is opened again.
    pub version: u64,
    /// Since when the log has had something that its checkpoint does not say.
    pub unsigned_since: Option<Instant>,
    last_used: Instant,
}

impl KeptLog {
    /// `None` if nothing more can be added to the log.
    pub fn open(store: &Store, machine: &MachineName, number: usize) -> io::Result<Option<Self>> {
        let Some(log) = ReceivingLog::open(store.folder().log(machine, number))? else { return Ok(None) };
        let unsigned_since = (Received::saved(&log.path).as_ref() != Some(&log.received)).then(Instant::now);
        Ok(Some(Self { log, number, version: rand::random(), unsigned_since, last_used: Instant::now() }))
    }

    /// Notes that the machine was heard from. With `has_changed`, a repeat of its shipment is stale.
    pub fn touch(&mut self, has_changed: bool) {
        self.last_used = Instant::now();
        self.unsigned_since.get_or_insert(self.last_used);
        if has_changed {
            self.version = rand::random();
        }
    }

    pub fn sign(&mut self, store: &Store, machine: &MachineName) -> io::Result<()> {
        if self.unsigned_since.is_some() {
            let receipt = Receipt { time: clock::now(), complete_until: self.log.received.complete_until_ms };
            let checkpoint =
                receipt.sign(&self.log.position().through.tree, (machine, self.number), store.signer());
            files::replace(&names::checkpoint(&self.log.path), checkpoint.to_string().as_bytes(), None)?;
            self.log.save()?;
            self.unsigned_since = None;
        }
        Ok(())
    }

    /// The log's head, unless the roster has it already.
    pub fn new_head(&self, in_roster: &Log) -> Option<Head> {
        let position = self.log.position();
        let tree = &position.through.tree;
        in_roster.heads.last().is_none_or(|last| last.size < tree.size()).then(|| Head {
            log: self.number,
            rows: position.chained_rows,
            chain: position.chain.clone(),
            size: tree.size(),
            root: merkle::to_base64(&[tree.root()]).concat(),
        })
    }

    pub fn due_head(&self, in_roster: &Log) -> Option<Head> {
        let is_due =
            in_roster.last_head_time.is_none_or(|last| clock::now().abs_diff(last) >= BETWEEN_HEADS_MS);
        is_due.then(|| self.new_head(in_roster)).flatten()
    }

    /// Whether the log can be closed with nothing left to do.
    pub fn is_idle(&self, in_roster: &Log) -> bool {
        self.last_used.elapsed() > CLOSED_AFTER
            && self.unsigned_since.is_none()
            && self.new_head(in_roster).is_none()
    }
}
