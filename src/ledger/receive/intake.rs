//! Works out what some more rows make of a collected log, and what they show of its machine. Nothing here touches a file.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::format::sealed::Tag;
use crate::format::segment::{FIRST_LINE_LIMIT, FirstLine, Prefix};
use crate::format::shipment::{Malformed, Position, Shipment};
use crate::format::time::{Period, UnixMs};
use crate::format::{ChainValue, Event, Key, LostRows, Notice, Row, merkle};
use crate::json::strip_bom;
use crate::ledger::begun::Begun;
use crate::ledger::read::{ChainWalk, Line};

/// A chain value has 32 digits. A longer one cannot hold, and is not worth keeping whole.
const LONGEST_CHAIN: usize = 64;

/// How far a collected log has come, and when its machine was heard from. Times are milliseconds since 1970.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Received {
    pub position: Position,
    /// When the machine last sent a shipment, by the collector's clock.
    pub last_contact_ms: Option<UnixMs>,
    /// When the machine last said that it had no further row, by the collector's clock.
    pub complete_until_ms: Option<UnixMs>,
    /// When the latest call began.
    pub last_call_ms: Option<UnixMs>,
    /// From the earliest `ts` to the latest, in the active file and in the whole log. No opening row may say less.
    pub segment_period: Option<Period>,
    pub period: Option<Period>,
    /// The last line is no row. Only a `torn_line` notice may follow it.
    #[serde(default)]
    pub ends_torn: bool,
}

impl Received {
    pub fn at(position: Position) -> Self {
        let (last_contact_ms, complete_until_ms, last_call_ms, segment_period, period, ends_torn) =
            Default::default();
        Self { position, last_contact_ms, complete_until_ms, last_call_ms, segment_period, period, ends_torn }
    }
}

/// The position before the first line of a file that begins with `rows`.
pub fn start_of(rows: &[u8]) -> Result<Position, Malformed> {
    // Readers would take other first bytes for those of a gzipped file.
    let is_text =
        rows.first().is_some_and(u8::is_ascii) && !rows.starts_with(&[0x1f]) || strip_bom(rows) != rows;
    let is_id = |id: &str| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Readers look no further for a file's first line.
    let first = FirstLine::of(&rows[..rows.len().min(2 * FIRST_LINE_LIMIT)])
        .filter(|first| is_text && is_id(&first.log.0));
    let first = first.ok_or(Malformed("a file of a log must begin with a row"))?;
    let segment = first.segment();
    let through = first.opening.map_or_else(Prefix::default, |opening| opening.before);
    let (last_bytes, chain) = (String::new(), ChainValue::genesis());
    Ok(Position { id: first.log, segment, offset: 0, last_bytes, through, chain, chained_rows: 0 })
}

/// A log as it will be once some rows are on disk, and what those rows show.
pub struct Intake {
    pub received: Received,
    pub begun: Begun,
    /// A session or a call has begun that the collector had not heard of.
    pub has_new_work: bool,
    /// When the rows were written whose chain values do not hold, or that an opening row misdates.
    pub broken: Option<Period>,
    /// What the latest `log_lost` notice declares.
    pub lost: Option<LostRows>,
    /// When the calls began whose sessions are over, and that have no row.
    pub withdrawn: Vec<UnixMs>,
    /// The sealed payloads that the rows name, each with its session. `None` unless they are asked for.
    pub payloads: Option<Vec<(uuid::Uuid, Tag)>>,
}

impl Intake {
    pub fn new(received: Received, begun: Begun) -> Self {
        Self {
            received,
            begun,
            has_new_work: false,
            broken: None,
            lost: None,
            withdrawn: Vec::new(),
            payloads: None,
        }
    }

    /// Takes a shipment that came at the time `now`.
    pub fn add_shipment(&mut self, shipment: &Shipment, rows: &[u8], now: UnixMs) -> Result<(), Malformed> {
        if shipment.opens_segment {
            self.open_segment(rows)?;
        }
        // The machine lists its sessions before it reads its rows. So only a session that was known earlier must be in the list.
        let listed: HashSet<_> = shipment.open_sessions.iter().collect();
        let unlisted = self.begun.0.keys().filter(|id| shipment.is_complete && !listed.contains(id));
        let unlisted = Vec::from_iter(unlisted.cloned());
        shipment.open_sessions.iter().for_each(|id| _ = self.begun.open(id));
        if self.begun.add_calls(&shipment.begun_calls) {
            self.has_new_work = true;
            self.received.last_call_ms = Some(now);
        }
        self.add_rows(rows, now);
        for id in unlisted {
            self.withdrawn.append(&mut self.begun.end(&id));
        }
        self.received.last_contact_ms = Some(now);
        if shipment.is_complete {
            self.received.complete_until_ms = Some(now);
        }
        Ok(())
    }

    /// Moves to the start of the segment that `rows` begin.
    fn open_segment(&mut self, rows: &[u8]) -> Result<(), Malformed> {
        let (received, start) = (&mut self.received, start_of(rows)?);
        let opening = FirstLine::of(rows).and_then(|first| first.opening);
        let opening = opening
            .filter(|opening| start.segment == opening.segment && received.position.is_followed_by(opening));
        let opening = opening.ok_or(Malformed("its first row does not open the next segment"))?;
        // Readers skip segments by the periods in an opening row, so a false one would hide rows.
        let claims = [
            (opening.previous_period, received.segment_period.take()),
            (opening.earlier_period, received.period),
        ];
        let hidden = |(claimed, real): (Period, Option<Period>)| real.filter(|&real| !claimed.covers(real));
        self.broken = claims.into_iter().find_map(hidden);
        (received.position, received.ends_torn) = (start, false);
        Ok(())
    }

    /// Takes whole lines.
    pub fn add_rows(&mut self, rows: &[u8], now: UnixMs) {
        let position = &mut self.received.position;
        let lines = if position.offset == 0 { strip_bom(rows) } else { rows };
        let mut walk = ChainWalk::after(&position.chain);
        position.offset += rows.len() as u64;
        position.last_bytes += &hex::encode(&rows[rows.len().saturating_sub(64)..]);
        position.last_bytes.drain(..position.last_bytes.len().saturating_sub(128));
        walk.feed(lines, &mut |line| self.add_line(line, now));
    }

    fn add_line(&mut self, line: Line, now: UnixMs) {
        let position = &mut self.received.position;
        position.through.tree.push(merkle::leaf(line.text));
        let follows_torn_line = std::mem::replace(&mut self.received.ends_torn, line.row.is_none());
        let Some(row) = line.row else { return };
        position.through.rows += 1;
        let chain = row.word(Key::Chain).filter(|chain| chain.len() <= LONGEST_CHAIN);
        let written = row.time(Key::Ts).map(|time| Period::whole_seconds(time, time));
        for period in [&mut self.received.segment_period, &mut self.received.period] {
            *period = written.map(|written| written.join(*period)).or(*period);
        }
        // Rows without a chain value are no break until the chain has begun.
        let is_break = !line.sound && (chain.is_some() || position.chained_rows > 0);
        if is_break || (follows_torn_line && notice_of(row) != Some(Notice::TornLine)) {
            self.broken = Some(written.unwrap_or(Period::whole_seconds(now, now)).join(self.broken));
        }
        if let Some(chain) = chain.filter(|chain| chain.is_ascii() && !chain.contains(&b'\\')) {
            position.chain.set(chain);
            position.chained_rows = position.through.rows;
        }
        self.note_event(row, now);
        if let Some((payloads, session)) = self.payloads.as_mut().zip(row.session_id())
            && let Ok(session) = uuid::Uuid::try_parse_ascii(session)
        {
            payloads.extend(row.sealed_digests().map(|digest| (session, digest.tag())));
        }
    }

    fn note_event(&mut self, row: Row, now: UnixMs) {
        let session = || String::from_utf8_lossy(row.session_id().unwrap_or_default());
        match row.evt() {
            Some(Event::ToolCall) => {
                self.has_new_work |= !self.begun.land(row);
                let began = row.began().or_else(|| row.time(Key::Ts)).map(|began| began.min(now));
                self.received.last_call_ms = self.received.last_call_ms.max(began);
            }
            Some(Event::SessionBegin) => {
                self.has_new_work = true;
                self.begun.open(&session());
            }
            Some(Event::SessionEnd) => self.withdrawn.append(&mut self.begun.end(&session())),
            _ if notice_of(row) == Some(Notice::LogLost) => {
                self.lost = Some(LostRows::of_notice(row));
            }
            _ => {}
        }
    }
}

fn notice_of(row: Row) -> Option<Notice> {
    (row.evt() == Some(Event::LedgerNotice)).then(|| Notice::from_word(row.word(Key::Kind)?)).flatten()
}
