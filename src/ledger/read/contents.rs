//! Sums up one file of a log: all that the opening row of the next will say of it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::parallel::walk;
use super::source::{ReadError, Source};
use super::verify::{ChainWalk, Line};
use crate::format::expiry::Expiry;
use crate::format::segment::{FirstLine, LogId, Opening, Prefix};
use crate::format::time::{Period, UnixMs};
use crate::format::{ChainValue, Event, Key, merkle};
use crate::ledger::collected::Label;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    /// `None` before the first line.
    log: Option<LogId>,
    pub segment: u64,
    /// The log up to the last line that was seen.
    pub through: Prefix,
    /// The file's rows, apart from its opening row.
    pub own_rows: u64,
    /// From the earliest time that a row is about to the latest `ts`.
    pub period: Option<Period>,
    earlier_period: Option<Period>,
    pub expiry: Expiry,
}

impl Contents {
    pub fn of(mut source: Source) -> Result<Self, ReadError> {
        let mut contents = Self::default();
        walk(&mut source, ChainWalk::new(false), |line| contents.visit(line))?;
        Ok(contents)
    }

    pub fn visit(&mut self, line: Line) {
        if self.log.is_none()
            && let Some(first) = FirstLine::of(line.text)
        {
            self.segment = first.segment();
            self.log = Some(first.log);
            if let Some(opening) = first.opening {
                self.through = opening.before;
                self.expiry = opening.expired;
                self.earlier_period = Some(opening.earlier_period);
            }
        }
        self.through.tree.push(merkle::leaf(line.text));
        let Some(row) = line.row else { return };
        self.through.rows += 1;
        self.own_rows += u64::from(row.evt() != Some(Event::SegmentBegin));
        if line.sound && row.evt() == Some(Event::Prune) {
            self.expiry.add(row, self.segment);
        }
        if let Some(written) = row.time(Key::Ts) {
            let began = row.began().map_or(written, |began| began.min(written));
            self.period = Some(Period::whole_seconds(began, written).join(self.period));
        }
    }

    /// The row that opens the next segment, if this file ends here with the chain value `head`. `None` if it has no line.
    pub fn next_opening(&self, head: ChainValue, now: UnixMs) -> Option<Opening> {
        let period = self.period.unwrap_or(Period::whole_seconds(now, now));
        Some(Opening {
            log: self.log.clone()?,
            segment: self.segment + 1,
            time: now,
            before: self.through.clone(),
            previous_chain: head,
            previous_period: period,
            earlier_period: period.join(self.earlier_period),
            expired: self.expiry,
        })
    }
}

/// All that a log has declared expired, from a look through its active file. Of a collected log, only its collector declares that.
pub fn declared_expiry(ledger: &Path) -> Expiry {
    if let Some(label) = Label::of(ledger) {
        return label.expired;
    }
    let look = || -> Result<Expiry, ReadError> {
        let mut source = Source::open_closed(ledger)?;
        let Some(opening) = source.first_line()?.and_then(|first| first.opening) else {
            return Ok(Expiry::default());
        };
        let mut expiry = opening.expired;
        walk(&mut source, ChainWalk::new(false), |line| {
            if let Some(row) = line.row.filter(|row| line.sound && row.evt() == Some(Event::Prune)) {
                expiry.add(row, opening.segment);
            }
        })?;
        Ok(expiry)
    };
    look().unwrap_or_default()
}
