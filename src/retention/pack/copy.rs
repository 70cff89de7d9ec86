//! Copies a run of a log's lines, and builds the hashes that tie it to a checkpoint.

use std::collections::HashMap;
use std::collections::HashSet;
use std::io::{self, Write};

use super::error::PackError;
use super::run::Run;
use crate::evidence::Checkpoint;
use crate::format::merkle::{self, Hash, Prover};
use crate::format::pack::Manifest;
use crate::format::sealed::Tag;
use crate::format::segment::{LogId, Prefix};
use crate::format::{ChainValue, Key, Row};
use crate::ledger::read::Line;

/// What the copied rows say of their payloads.
#[derive(Default)]
pub struct Payloads {
    /// The rows that hold theirs in the clear.
    pub raw_rows: u64,
    pub has_sealed: bool,
    /// By session, if they are wanted.
    pub tags: Option<HashMap<String, HashSet<Tag>>>,
}

/// Takes a log's lines from some place before the run, up to the run's end or the checkpoint's, whichever is later.
pub struct Copier<'a, W> {
    out: W,
    written: io::Result<()>,
    run: &'a Run,
    checkpoint: Option<&'a Checkpoint>,
    manifest: Manifest,
    /// The log so far, until the run ends.
    through: Prefix,
    next_index: u64,
    /// The root at the checkpoint's size, if that comes within the run.
    signed_root: Option<Hash>,
    /// From the run's end on, if the checkpoint ends later.
    prover: Option<Prover>,
    payloads: Payloads,
}

impl<'a, W: Write> Copier<'a, W> {
    pub fn new(
        out: W,
        log: LogId,
        start: Prefix,
        run: &'a Run,
        checkpoint: Option<&'a Checkpoint>,
        payloads: Payloads,
    ) -> Self {
        let manifest = Manifest {
            omissions: Vec::new(),
            expired: None,
            folder: None,
            machine: None,
            log,
            period: run.period,
            before: start.clone(),
            previous_chain: ChainValue::genesis(),
            lines: run.end - run.start,
            consistency: Vec::new(),
        };
        let next_index = start.tree.size();
        Self {
            out,
            written: Ok(()),
            run,
            checkpoint,
            manifest,
            through: start,
            next_index,
            signed_root: None,
            prover: None,
            payloads,
        }
    }

    /// Returns true once it needs no more lines.
    pub fn visit(&mut self, line: Line) -> bool {
        let index = self.next_index;
        self.next_index += 1;
        let signed = self.checkpoint.map_or(0, |checkpoint| checkpoint.size);
        if index >= self.run.end {
            if let Some(prover) = &mut self.prover {
                prover.push(merkle::leaf(line.text));
            }
        } else {
            if index < self.run.start {
                self.pass(line);
            } else {
                self.copy(line, index);
            }
            self.through.tree.push(merkle::leaf(line.text));
            self.through.rows += u64::from(line.row.is_some());
            if self.next_index == signed {
                self.signed_root = Some(self.through.tree.root());
            } else if self.next_index == self.run.end && signed > self.run.end {
                self.prover = Some(Prover::consistency(self.run.end, signed, self.through.tree.clone()));
            }
        }
        self.written.is_err() || self.next_index >= self.run.end.max(signed)
    }

    fn pass(&mut self, line: Line) {
        if let Some(chain) = line.row.and_then(|row| row.word(Key::Chain)) {
            self.manifest.previous_chain.set(chain);
        }
    }

    fn copy(&mut self, line: Line, index: u64) {
        if index == self.run.start {
            self.manifest.before = self.through.clone();
        }
        if self.written.is_ok() {
            self.written = self.out.write_all(line.text).and_then(|()| self.out.write_all(b"\n"));
        }
        if let Some(row) = line.row {
            self.payloads.add(row, self.manifest.is_guard(index - self.run.start + 1, line.row));
        }
    }

    pub fn finish(mut self) -> Result<(Manifest, Payloads), PackError> {
        self.written.and_then(|()| self.out.flush())?;
        let end = (self.run.end, self.through.tree.root());
        self.manifest.consistency = self.prover.and_then(Prover::finish).unwrap_or_default();
        let matches = |checkpoint: &Checkpoint| {
            self.signed_root == Some(checkpoint.root)
                || merkle::extends(&self.manifest.consistency, end, (checkpoint.size, checkpoint.root))
        };
        if self.next_index < self.run.end || !self.checkpoint.is_none_or(matches) {
            return Err(PackError::Diverged);
        }
        Ok((self.manifest, self.payloads))
    }
}

impl Payloads {
    fn add(&mut self, row: Row, is_guard: bool) {
        self.raw_rows += u64::from(
            [Key::Args, Key::Result, Key::Params, Key::Prompt].iter().any(|&key| row.raw(key).is_some()),
        );
        for digest in row.sealed_digests().filter(|_| !is_guard) {
            self.has_sealed = true;
            // The id names a file, and must not lead out of its folder.
            let session = row.session_id().and_then(|id| uuid::Uuid::try_parse_ascii(id).ok());
            if let Some((tags, session)) = self.tags.as_mut().zip(session) {
                tags.entry(session.to_string()).or_default().insert(digest.tag());
            }
        }
    }
}
