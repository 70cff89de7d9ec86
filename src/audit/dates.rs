//! The times of a ledger's rows: the period that they span, and where they run backwards.

use crate::format::time::{self, UnixMs};
use crate::format::{Key, Row};
use crate::ledger::read::LineId;

/// Recorders that share a ledger write their rows a little out of order, and clocks get corrected.
const TOLERANCE: UnixMs = 10 * 60 * 1000;

#[derive(Default)]
pub struct Dates {
    /// The earliest `ts` and the latest.
    pub period: Option<(UnixMs, UnixMs)>,
    pub first_setback: Option<Setback>,
    pub setbacks: u64,
    previous: Option<UnixMs>,
    /// The last `ts` as text. Most rows share it with the row before, and so need no parsing.
    previous_text: Vec<u8>,
}

/// A row that is dated well before the row ahead of it.
#[derive(Clone, Copy)]
pub struct Setback {
    pub line: LineId,
    pub time: UnixMs,
    pub previous: UnixMs,
}

impl Dates {
    pub fn visit(&mut self, row: Row, line: LineId) {
        let Some(text) = row.word(Key::Ts).filter(|text| *text != self.previous_text) else { return };
        let Some(time) = time::parse(text) else { return };
        self.period =
            Some(self.period.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        // A row that waited in an in-flight file keeps its time, however late recovery writes it.
        if row.raw(Key::Recovered).is_some() {
            return;
        }
        text.clone_into(&mut self.previous_text);
        if let Some(previous) = self.previous.replace(time).filter(|&previous| time < previous - TOLERANCE) {
            self.setbacks += 1;
            self.first_setback.get_or_insert(Setback { line, time, previous });
        }
    }
}
