//! Compares one collected log with what the roster says of it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::input::FleetInput;
use crate::evidence::{self, Checkpoint, Pin, Policy, Receipt, Tracker};
use crate::format::roster::{Log, Roster};
use crate::format::roster_entry::Head;
use crate::format::{MachineName, merkle};
use crate::ledger::collected::{self, Label};
use crate::ledger::read::Line;
use crate::ledger::read::log::{Cursor, LogReport};
use crate::ledger::roster_file::RosterFile;

/// A fleet's roster, which is read before any of its logs. Each log then has at least the rows that the roster names.
pub struct Fleet<'a> {
    pub input: &'a FleetInput,
    pub roster: io::Result<Roster>,
    pub(super) policy: Option<&'a Policy>,
    /// By its path: the machine of each log, and its number.
    logs: HashMap<PathBuf, (MachineName, usize)>,
}

/// What a collected log has shown.
#[derive(Default)]
pub struct CollectedLog {
    /// The receipt in the log's newest checkpoint. If a key was given, that key has signed it.
    pub receipt: Option<Receipt>,
    /// How it differs from what the roster says.
    pub contradictions: Vec<String>,
    /// The rows at its end that no head in the roster covers yet.
    pub rows_after_head: u64,
    /// The rows that another log has too, and that count there.
    pub repeated_rows: u64,
}

pub struct LogCheck<'a> {
    pub log: &'a Log,
    checkpoint: Option<Checkpoint>,
    tracker: Tracker,
    rows_before: u64,
    pub found: CollectedLog,
}

fn read_checkpoint(ledger: &Path, policy: Option<&Policy>) -> Option<Checkpoint> {
    let checkpoint = evidence::read_checkpoint(&evidence::checkpoint_to_read(ledger)).ok()??;
    policy.is_none_or(|policy| policy.signer_of(&checkpoint).is_some()).then_some(checkpoint)
}

impl<'a> Fleet<'a> {
    pub fn read(input: &'a FleetInput, policy: Option<&'a Policy>) -> Self {
        let folder = &input.folder;
        let signed_lines =
            |_| read_checkpoint(&folder.roster(), policy).map_or(0, |checkpoint| checkpoint.size);
        let roster =
            RosterFile::read_for_audit(folder, policy.map_or(u64::MAX, signed_lines)).map(|file| file.roster);
        let mut logs = HashMap::new();
        for machine in roster.iter().flat_map(Roster::machines) {
            let numbers = machine.logs.iter().map(|log| log.start.log);
            logs.extend(
                numbers.map(|number| (folder.log(&machine.name, number), (machine.name.clone(), number))),
            );
        }
        Self { input, roster, policy, logs }
    }

    /// What the roster says of the log at this path, if it names that.
    pub fn log(&self, path: &Path) -> Option<(&MachineName, &Log)> {
        let (machine, number) = self.logs.get(path)?;
        Some((machine, self.roster.as_ref().ok()?.machine(machine.as_str())?.log(*number)?))
    }

    /// Reads a log's checkpoint and its label, before the log itself is opened.
    pub fn begin(&self, path: &Path) -> Option<LogCheck<'_>> {
        let (machine, log) = self.log(path)?;
        let checkpoint = read_checkpoint(path, self.policy);
        let mut found = CollectedLog::default();
        match &checkpoint {
            Some(signed) if Receipt::is_for(signed, (machine, log.start.log)) => {
                found.receipt = Receipt::of(signed)
            }
            Some(other) => found.contradictions.push(format!("has the checkpoint of {}", other.origin)),
            None => {}
        }
        let expired = log.pruned.as_ref().map(|pruned| pruned.expired).unwrap_or_default();
        let is_labelled_right = match Label::of(path) {
            Some(label) => {
                (&label.machine, label.first_segment) == (machine, log.start.first_segment)
                    && label.expired.segments <= expired.segments
            }
            None => collected::machine_of(path).as_ref() == Some(machine),
        };
        found
            .contradictions
            .extend((!is_labelled_right).then(|| "is not labelled as the roster says".into()));
        Some(LogCheck { log, checkpoint, tracker: Tracker::default(), rows_before: 0, found })
    }
}

impl LogCheck<'_> {
    pub fn start(&mut self, log: &Cursor) {
        let pin = |head: &Head| Pin { rows: head.rows, chain: head.chain.clone(), as_of: None };
        self.rows_before = log.start.rows;
        self.tracker =
            Tracker::new(log.start.rows, None, [], &Vec::from_iter(self.log.heads.iter().map(pin)));
    }

    pub fn visit(&mut self, line: Line) {
        self.tracker.visit(line);
    }

    /// `report` is `None` if the log could not be read.
    pub fn finish(mut self, report: Option<&LogReport>) -> CollectedLog {
        let Some(report) = report.filter(|report| report.is_unbroken()) else { return self.found };
        let is_open_pack = report.pack.as_ref().is_some_and(|pack| pack.period.until().is_none());
        if report.is_cut_at_end && !is_open_pack {
            self.tracker.forget_later_pins();
        }
        self.found
            .contradictions
            .extend(self.tracker.against_pins().err().map(|divergence| format!("was {divergence}")));
        let covered = self.tracker.last_pinned_row.unwrap_or(self.rows_before);
        self.found.rows_after_head = self.tracker.rows - covered;
        // A pack may end between two heads. Its checkpoint is then that of a later one.
        if let Some(checkpoint) = &self.checkpoint
            && let Some(head) = self.log.heads.iter().find(|head| head.size == checkpoint.size)
        {
            if head.root != merkle::to_base64(&[checkpoint.root]).concat() {
                self.found
                    .contradictions
                    .push(format!("has other rows than the roster names at {}", head.size));
            }
            self.found.rows_after_head =
                self.found.rows_after_head.min(self.tracker.rows.saturating_sub(head.rows));
        }
        self.found
    }
}
