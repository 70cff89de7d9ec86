//! Ships one ledger, a shipment at a time, until the collector has all of it.
//!
//! Each shipment reads the in-flight files, then the rows, and then the side files. In that order, a call that is sent as begun has
//! its row in that shipment or a later one, and a row's payloads never come after it.

use std::path::PathBuf;

use super::begun_calls::BegunCalls;
use super::error::ShipError;
use super::frames::Sessions;
use super::link::Link;
use super::source::{self, Comparison, Next, Source};
use crate::format::shipment::{Message, Position, Reply, Request, Shipment};
use crate::ledger::shipped::Shipped;
use crate::os::clock;

/// Another shipper of the same ledger makes our shipments stale, and so does a collector that restarts. Neither does that for ever.
const MOST_STEPS_IN_VAIN: usize = 100;

pub struct Shipper {
    pub ledger: PathBuf,
    pub shipped: Shipped,
    /// The state as it was last saved.
    saved: Option<Shipped>,
    /// The collector's last reply, unless a request has failed since.
    held: Option<Reply>,
    /// The file that is being shipped, with the number of its log at the collector.
    current: Option<(usize, Source)>,
    begun: BegunCalls,
    /// How many lines this shipper has sent.
    pub lines_sent: u64,
}

enum Step {
    Done,
    More,
    /// Nothing was shipped, since the collector's position or the ledger's active file has changed.
    Again,
}

impl Shipper {
    /// `ledger` is an absolute path, and no link.
    pub fn new(ledger: PathBuf, collector: String) -> Self {
        let saved = Shipped::read(&ledger);
        let shipped = match saved.clone() {
            Some(shipped) if shipped.collector == collector => shipped,
            other => Shipped {
                collector,
                has_dropped_payloads: other.is_some_and(|other| other.has_dropped_payloads),
                ..Shipped::default()
            },
        };
        Self {
            ledger,
            shipped,
            saved,
            held: None,
            current: None,
            begun: BegunCalls::default(),
            lines_sent: 0,
        }
    }

    /// Sends all that is new.
    pub fn catch_up(&mut self, link: &mut dyn Link) -> Result<(), ShipError> {
        self.ship(link, Comparison::LastBytes, false)
    }

    /// Sends all that is new, compares each line of the current file with the collector's, and waits for a checkpoint.
    pub fn finish(&mut self, link: &mut dyn Link) -> Result<(), ShipError> {
        if self.current.is_some() {
            self.catch_up(link)?;
            self.current = None;
        }
        self.ship(link, Comparison::EveryLine, true)
    }

    /// Writes down how far the collector has come. A state that stays behind loses nothing.
    pub fn save(&mut self) -> std::io::Result<()> {
        if self.saved.as_ref() != Some(&self.shipped) {
            // Another shipper of this ledger may have dropped some.
            self.shipped.has_dropped_payloads |=
                Shipped::read(&self.ledger).is_some_and(|other| other.has_dropped_payloads);
            self.shipped.write(&self.ledger)?;
            self.saved = Some(self.shipped.clone());
        }
        Ok(())
    }

    fn ship(
        &mut self,
        link: &mut dyn Link,
        comparison: Comparison,
        wants_checkpoint: bool,
    ) -> Result<(), ShipError> {
        let mut in_vain = 0;
        let outcome = loop {
            match self.step(link, comparison, wants_checkpoint) {
                Ok(Step::Done) => break Ok(()),
                Ok(Step::More) => in_vain = 0,
                Ok(Step::Again) if in_vain < MOST_STEPS_IN_VAIN => in_vain += 1,
                Ok(Step::Again) => {
                    break Err(ShipError::Unavailable("its copy keeps changing".into(), Default::default()));
                }
                Err(error) => break Err(error),
            }
        };
        self.shipped.failure = outcome.as_ref().err().map(ShipError::failure);
        outcome
    }

    fn name(&self) -> String {
        self.ledger.to_string_lossy().into()
    }

    fn step(
        &mut self,
        link: &mut dyn Link,
        comparison: Comparison,
        wants_checkpoint: bool,
    ) -> Result<Step, ShipError> {
        // Both are taken out, and put back only once the collector has acknowledged all that they say.
        let (held, mut begun) = (self.held.take(), std::mem::take(&mut self.begun));
        let held = held.map_or_else(|| link.ask(&Request::Hello { ledger: self.name() }), Ok)?;
        let began = clock::now();
        let (open_sessions, begun_calls) = begun.read(&self.ledger);
        let mut shipment = Shipment { ledger: self.name(), version: held.version, ..Shipment::default() };
        let (number, source, offset) =
            match self.next(&held, comparison).map_err(ShipError::at(&self.ledger))? {
                None => {
                    link.ask(&Request::Empty { ledger: self.name() })?;
                    (self.shipped.acknowledged, self.shipped.complete_ms) = (None, Some(began));
                    return Ok(Step::Done);
                }
                Some(Next::NewLog(source)) => return self.begin_log(link, shipment, &source),
                Some(Next::Segment(number, source)) => (number, source, 0),
                Some(Next::Rest(number, source)) => {
                    (number, source, position_of(&held, number).map_or(0, |held| held.offset))
                }
            };
        self.note_position(number, position_of(&held, number));
        let is_active = source.is_active_file_of(&self.ledger);
        let (rows, are_last) = source.lines_from(offset).map_err(ShipError::at(&self.ledger))?;
        if rows.is_empty() && !is_active {
            self.held = Some(held);
            return Ok(Step::Again);
        }
        self.current = Some((number, source));
        shipment.log = Some(number);

        let mut sessions =
            Sessions::of(&self.ledger, begun_calls.iter().map(String::as_bytes).chain([&rows[..]]));
        let is_complete = is_active && are_last;
        let mut last = Some((open_sessions, begun_calls));
        loop {
            let next = sessions.next_frames(&self.ledger, &self.shipped.side_files);
            let (mut frames, goes_with_rows) = next.map_err(ShipError::at(&self.ledger))?;
            let mut shipment = Shipment { side_files: frames.side_files, ..shipment.clone() };
            if let Some(lists) = last.take_if(|_| goes_with_rows) {
                (shipment.open_sessions, shipment.begun_calls) = lists;
                shipment.opens_segment = offset == 0;
                (shipment.is_complete, shipment.wants_checkpoint) =
                    (is_complete, is_complete && wants_checkpoint);
            }
            let rows = if goes_with_rows { &rows[..] } else { &[] };
            let reply = link.send(&Message::encode(&Request::Shipment(shipment), &frames.bytes, rows))?;
            if self.held.insert(reply).is_stale {
                return Ok(Step::Again);
            }
            self.shipped.side_files.append(&mut frames.marks);
            if goes_with_rows {
                break;
            }
            self.held = None;
        }

        self.begun = begun;
        self.lines_sent += memchr::memchr_iter(b'\n', &rows).count() as u64;
        self.shipped.acknowledged =
            self.held.as_ref().and_then(|held| Some((number, position_of(held, number)?.clone())));
        self.shipped.side_files.retain(|session, _| !sessions.ended.contains(session));
        self.shipped.complete_ms = if is_complete { Some(began) } else { self.shipped.complete_ms };
        Ok(if is_complete { Step::Done } else { Step::More })
    }

    /// The current file for as long as it has the collector's position, and otherwise whatever the ledger has now.
    fn next(&mut self, held: &Reply, comparison: Comparison) -> std::io::Result<Option<Next>> {
        if let Some((number, source)) = self.current.take()
            && let Some(position) = position_of(held, number)
            && source.has(position, Comparison::LastBytes)?
        {
            return Ok(Some(Next::Rest(number, source)));
        }
        source::locate(&self.ledger, &held.logs, comparison)
    }

    /// The collector takes only the first line, and its reply says how to go on.
    fn begin_log(
        &mut self,
        link: &mut dyn Link,
        mut shipment: Shipment,
        source: &Source,
    ) -> Result<Step, ShipError> {
        let is_partial = self.shipped.has_dropped_payloads || source.has_earlier_segments();
        shipment.has_dropped_shipped = self.shipped.acknowledged.is_some() && is_partial;
        let line = source.first_lines().map_err(ShipError::at(&self.ledger))?;
        let is_stale =
            self.held.insert(link.send(&Message::encode(&Request::Shipment(shipment), &[], &line))?).is_stale;
        self.lines_sent += u64::from(!is_stale);
        self.shipped.acknowledged = None;
        Ok(if is_stale { Step::Again } else { Step::More })
    }

    /// Takes the collector's word on how far it has a log. If that is less than it had, its side files may be shorter too.
    fn note_position(&mut self, number: usize, position: Option<&Position>) {
        let goes_on = |((earlier, before), now): (&(usize, Position), &Position)| {
            (*earlier, &before.id) == (number, &now.id)
                && before.through.tree.size() <= now.through.tree.size()
        };
        if !self.shipped.acknowledged.as_ref().zip(position).is_some_and(goes_on) {
            self.shipped.side_files.clear();
        }
        self.shipped.acknowledged = position.map(|position| (number, position.clone()));
    }
}

fn position_of(held: &Reply, number: usize) -> Option<&Position> {
    held.logs.iter().find(|(own, _)| *own == number).map(|(_, position)| position)
}
