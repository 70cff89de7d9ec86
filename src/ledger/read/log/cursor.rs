//! The one walker of logs: it reads their files one after another, plain, gzipped or packed.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::plan::{Closed, SegmentPlan};
use super::reading::{Extent, Reading};
use super::report::{LogReport, ReadFile, SegmentFault};
use super::succession::Succession;
use crate::format::pack::ManifestError;
use crate::format::segment::{Opening, Prefix};
use crate::ledger::inflight::OpenSession;
use crate::ledger::pack::{self, UnusableManifest};
use crate::ledger::read::parallel::walk_while;
use crate::ledger::read::{ChainVerdict, ChainWalk, FileHash, Line, Opener, ReadError, Source};
use crate::ledger::{Anchor, Location, names, segments};

pub struct Cursor {
    /// The path that the closed segments are named after.
    ledger: PathBuf,
    reading: Reading,
    closed: VecDeque<Closed>,
    /// The closed segments after those that the period needs. Evidence may need them all the same.
    later: VecDeque<Closed>,
    /// The named file is after the period too.
    stops_early: bool,
    /// The file that was named. It is opened first and read last, so no rotation meanwhile changes what is read.
    named: Option<OpenFile>,
    /// The part of the log before the first line that is read.
    pub start: Prefix,
    /// The length of the named file, when it was opened.
    pub named_len: u64,
    /// The sessions that had an in-flight file when the named file was opened.
    pub open_sessions: Vec<OpenSession>,
    /// The verdict on the files that have been read to their end.
    pub chain: ChainVerdict,
    pub report: LogReport,
}

/// One file of a log, which is being read.
struct OpenFile {
    source: Source,
    walk: ChainWalk,
    about: AboutFile,
}

struct AboutFile {
    path: PathBuf,
    is_closed: bool,
    hash: Option<FileHash>,
    opening: Option<Opening>,
    /// `None` unless the next file is there to say what this one holds.
    succession: Option<Succession>,
}

impl AboutFile {
    fn visit(&mut self, line: Line) {
        if let Some(succession) = &mut self.succession {
            succession.visit(line);
        }
    }

    /// Names this file in an error, unless it is the one that the user named.
    fn blame(&self, error: ReadError) -> ReadError {
        if self.is_closed { ReadError::InSegment(self.path.clone(), error.into()) } else { error }
    }
}

impl Cursor {
    /// Opens the log whose active file is at `path`. A closed segment, or a pipe, is read alone.
    pub fn open(path: &Path, opener: &Opener, reading: Reading) -> Result<Self, ReadError> {
        if pack::is_rows(path) {
            return Self::open_pack(path, opener, reading);
        }
        let ledger = Location::real_path(path);
        let is_segment = names::split_segment(&ledger).is_some();
        let hash = reading.hashes_files.then(FileHash::default);
        let opened = opener.open(path, hash.clone());
        let is_pipe = opened.as_ref().is_ok_and(|source| source.len.is_none());
        let is_alone = reading.extent == Extent::OneFile || is_segment || is_pipe;
        let listed = if is_alone { Default::default() } else { opener.listing.segments(path) };
        let mut source = match opened {
            Err(ReadError::Missing) if !listed.is_empty() => None,
            opened => Some(opened?),
        };
        let first = source.as_mut().map(Source::first_line).transpose()?.flatten();
        let opening = first.as_ref().and_then(|first| first.opening.clone());
        let id = first.as_ref().map(|first| first.log.clone());
        let lists_all = matches!(reading.extent, Extent::Recent(_));
        let needs_earlier = |opening: &Opening| !is_alone && (lists_all || reading.needs_earlier(opening));
        let mut plan = SegmentPlan::make(&ledger, first, listed, needs_earlier)?;
        let openings = plan.closed.iter().map(|closed| &closed.opening).chain([&opening]).enumerate();
        let needs_none = |opening: &Opening| !reading.needs_earlier(opening);
        let first_needed = openings.filter(|(_, opening)| opening.as_ref().is_some_and(needs_none)).last();
        plan.closed.drain(..first_needed.map_or(0, |(index, _)| index));
        // A ledger that has never been rotated is whole in one file.
        let is_alone = is_segment || (is_alone && opening.is_some());

        let period = reading.extent.period();
        let until = period.widened(reading.margin).last;
        let later = opening.as_ref().and_then(|active| plan.split_off_after(until, &ledger, active));

        let oldest = plan.closed.front().map_or(&opening, |closed| &closed.opening);
        let start = oldest.as_ref().map(|opening| opening.before.clone()).unwrap_or_default();
        let report = LogReport {
            id,
            counted: start.tree.size()..start.tree.size(),
            pack: None,
            files: Vec::new(),
            newest: plan.newest,
            is_alone,
            is_cut_at_start: start.tree.size() > 0,
            is_cut_at_end: is_alone || later.is_some(),
            period,
            expired: plan.expired,
            uncollected: plan.uncollected,
            faults: plan.faults,
        };
        let open_sessions = source.as_mut().map(|source| std::mem::take(&mut source.open_sessions));
        let about = AboutFile { path: path.into(), is_closed: false, hash, opening, succession: None };
        Ok(Self {
            ledger,
            reading,
            closed: plan.closed,
            stops_early: later.is_some(),
            later: later.unwrap_or_default(),
            start,
            named_len: source.as_ref().and_then(|source| source.len).unwrap_or(0),
            named: source.map(|source| OpenFile { source, walk: ChainWalk::new(reading.strict), about }),
            open_sessions: open_sessions.unwrap_or_default(),
            chain: ChainVerdict::default(),
            report,
        })
    }

    /// Opens the active file just after a row, with `start` before it. `None` unless that row is in its place in that file.
    pub fn open_after(path: &Path, anchor: &Anchor, start: Prefix) -> Option<Self> {
        let source = Source::after(path, anchor)?;
        let named_len = anchor.offset + source.len.unwrap_or(0);
        Some(Self {
            named_len,
            chain: ChainVerdict { head: Some(anchor.chain.clone()), ..ChainVerdict::default() },
            ..Self::of_one_run(path, (source, ChainWalk::after(&anchor.chain)), None, start)
        })
    }

    fn open_pack(path: &Path, opener: &Opener, reading: Reading) -> Result<Self, ReadError> {
        let hash = reading.hashes_files.then(FileHash::default);
        let source = opener.open(path, hash.clone())?;
        let mut report =
            LogReport { is_cut_at_end: true, period: reading.extent.period(), ..LogReport::default() };
        let mut walk = ChainWalk::new(reading.strict);
        let mut start = Prefix::default();
        match pack::read_manifest(path) {
            Ok(manifest) => {
                walk = walk.in_pack(&manifest);
                start = manifest.before.clone();
                report.is_cut_at_start = manifest.period.since().is_some() || start.tree.size() > 0;
                report.id = Some(manifest.log.clone());
                report.counted = manifest.inner_lines();
                report.pack = Some(manifest);
            }
            Err(UnusableManifest::Text(ManifestError::Damaged)) => {
                report.faults.push(SegmentFault::Pack(format!("{} is damaged", pack::MANIFEST)))
            }
            Err(other) => return Err(other.into()),
        }
        Ok(Self { report, ..Self::of_one_run(path, (source, walk), hash, start) })
    }

    /// For lines in one file that need not begin with a segment.
    fn of_one_run(
        path: &Path,
        (source, walk): (Source, ChainWalk),
        hash: Option<FileHash>,
        start: Prefix,
    ) -> Self {
        let about = AboutFile { path: path.into(), is_closed: false, hash, opening: None, succession: None };
        Self {
            ledger: path.into(),
            reading: Reading::default(),
            closed: VecDeque::new(),
            later: VecDeque::new(),
            stops_early: false,
            start,
            named_len: source.len.unwrap_or(0),
            named: Some(OpenFile { source, walk, about }),
            open_sessions: Vec::new(),
            chain: ChainVerdict::default(),
            report: LogReport::default(),
        }
    }

    /// Shows lines to `is_found`, in order, until it has returned true. It may be shown some more.
    pub fn search(
        mut self,
        opener: &Opener,
        mut is_found: impl FnMut(Line) -> bool + Send,
    ) -> Result<(), ReadError> {
        self.visit_while(opener, |line| !is_found(line))
    }

    /// Shows each line of the log to `visit`, in order. It uses all cores.
    pub fn visit(&mut self, opener: &Opener, mut visit: impl FnMut(Line) + Send) -> Result<(), ReadError> {
        self.visit_while(opener, |line| {
            visit(line);
            true
        })
    }

    /// Shows lines to `goes_on` until it returns false. It may be shown some more, and `chain` covers all that it was shown.
    pub fn visit_while(
        &mut self,
        opener: &Opener,
        mut goes_on: impl FnMut(Line) -> bool + Send,
    ) -> Result<(), ReadError> {
        while let Some(OpenFile { mut source, mut walk, mut about }) = self.next_file(opener)? {
            let mut each = |line: Line| {
                about.visit(line);
                goes_on(line)
            };
            if !walk_while(&mut source, &mut walk, &mut each).map_err(|error| about.blame(error))? {
                self.chain.append(walk.verdict());
                break;
            }
            self.add_file(about, walk.verdict());
        }
        Ok(())
    }

    /// The opening rows of the files that are still to be read, oldest first.
    pub fn openings(&self) -> impl Iterator<Item = &Opening> {
        let named = self.named.iter().map(|named| &named.about.opening);
        self.closed.iter().map(|closed| &closed.opening).chain(named).flatten()
    }

    /// Has the reading end before this segment.
    pub fn stop_before(&mut self, segment: u64) {
        self.closed.retain(|closed| closed.number < segment);
        self.stops_early = true;
    }

    /// If reading stops before the active file: the log up to there, and the closed segments from the last that is read on.
    pub fn early_end(&self) -> Option<(&Prefix, impl Iterator<Item = PathBuf>)> {
        let last = self.closed.back().filter(|_| self.stops_early)?;
        let paths =
            [last].into_iter().chain(&self.later).map(|closed| names::segment(&self.ledger, closed.number));
        Some((&last.next.as_ref()?.before, paths))
    }

    /// Goes on past the period, through the files that hold the log's first `leaves` lines and `rows` rows. Breaks there
    /// count, and rows do not.
    pub fn visit_further(
        &mut self,
        opener: &Opener,
        (leaves, rows): (u64, u64),
        visit: impl FnMut(Line) + Send,
    ) -> Result<(), ReadError> {
        let is_needed = |opening: Option<&Opening>| {
            opening.is_some_and(|opening| opening.before.tree.size() < leaves || opening.before.rows < rows)
        };
        self.closed = self.later.drain(..).take_while(|closed| is_needed(closed.opening.as_ref())).collect();
        self.stops_early &= !is_needed(self.named.as_ref().and_then(|named| named.about.opening.as_ref()));
        let within = self.chain.clone();
        self.visit(opener, visit)?;
        let ChainVerdict { breaks, first_breaks, .. } = std::mem::take(&mut self.chain);
        self.chain = ChainVerdict { breaks, first_breaks, ..within };
        Ok(())
    }

    fn next_file(&mut self, opener: &Opener) -> Result<Option<OpenFile>, ReadError> {
        let Some(Closed { number, opening, next }) = self.closed.pop_front() else {
            return Ok(self.named.take_if(|_| !self.stops_early));
        };
        let found = segments::find(&self.ledger, number);
        let path = found.clone().unwrap_or_else(|| names::segment(&self.ledger, number));
        let hash = self.reading.hashes_files.then(FileHash::default);
        let opened =
            found.ok_or(ReadError::Vanished).and_then(|path| opener.open_closed(&path, hash.clone()));
        let about = AboutFile { path, is_closed: true, hash, opening, succession: next.map(Succession::new) };
        let source = opened.map_err(|error| about.blame(error))?.ending_at_damage();
        Ok(Some(OpenFile { source, walk: ChainWalk::new(self.reading.strict).in_segment(number), about }))
    }

    fn add_file(&mut self, about: AboutFile, verdict: ChainVerdict) {
        let AboutFile { path, hash, opening, succession, .. } = about;
        let segment = opening.as_ref().map_or(1, |opening| opening.segment);
        self.report
            .faults
            .extend(succession.and_then(|succession| succession.fault(opening.as_ref(), &verdict)));
        self.report.files.push(ReadFile {
            path,
            segment,
            hash: hash.map(FileHash::finish),
            follows: opening.map(|opening| opening.previous_chain),
            head: verdict.head.clone(),
        });
        match &self.report.pack {
            Some(pack) if pack.lines != verdict.leaves => {
                let fault = format!("it has {} lines, and was made with {}", verdict.leaves, pack.lines);
                self.report.faults.push(SegmentFault::Pack(fault));
            }
            Some(_) => {}
            None => self.report.counted.end += verdict.leaves,
        }
        self.chain.append(verdict);
    }
}
