//! The actions of growing ledgers, for `log -f`, `export -f` and `watch`.
//!
//! Each poll that finds something makes a new [`Timeline`] of the new rows, the pending ones, and those that it has kept from
//! the last hour. So a follower joins rows as any other reader does, unless they come further apart than that.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::error::RecordError;
use super::payloads::PayloadReader;
use super::pending::{PendingRows, landing_key};
use super::scan::{Input, Scan};
use super::source_row::SourceRow;
use super::timeline::Timeline;
use crate::correlate::{Class, FactId, HORIZON_MS, Joining, Mark, Outline, Part, may_have_proxy_row};
use crate::format::time::UnixMs;
use crate::format::{Event, Seam, Status};
use crate::ledger::read::Line;
use crate::ledger::read::log::{Change, Extent, GrowingCursor, Reading};

/// How long a call waits for a row that another seam may be about to write of it.
const JOIN_MS: i64 = 2000;
/// The most bytes of rows that are kept, apart from those of actions that have not been given out.
const MOST_KEPT_BYTES: u64 = 32 << 20;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// With thousands of files to look at, the pause grows, so that idle polls take no more than this part of the time.
const IDLE_SHARE: u32 = 200;

pub enum Notice {
    Ledger(PathBuf, Change),
    /// The rows of the last hour are too many to keep, so rows that come far apart may not be joined. This is said once.
    Overflow,
}

/// What one poll has found.
pub struct Update {
    pub notices: Vec<Notice>,
    /// `None` if no action can have changed.
    pub timeline: Option<Timeline>,
    /// The leads of the actions that are now given out, in order. An end that comes after its call was given out stands alone.
    pub due: Vec<FactId>,
    /// How long to wait before the next poll.
    pub pause: Duration,
}

pub struct Follower {
    inputs: Vec<Input>,
    pub(super) cursors: Vec<GrowingCursor>,
    pending: Vec<PendingRows>,
    joining: Joining,
    /// This many of the latest actions are kept, however old they are.
    pub(super) history: usize,
    kept: Vec<Kept>,
    /// When an action that waits will be due, even if no row comes.
    next_due: Option<Instant>,
    has_overflowed: bool,
}

struct Kept {
    ledger: usize,
    row: SourceRow,
    read_at: Instant,
    given: Given,
}

#[derive(Clone, Copy, PartialEq)]
enum Given {
    No,
    ByEarlierRun,
    Yes,
}

impl Follower {
    /// Each ledger comes with what to read of it first.
    pub fn new(ledgers: &[PathBuf], extents: impl Iterator<Item = Extent>, joining: Joining) -> Self {
        let cursor = |(path, extent): (&PathBuf, Extent)| {
            GrowingCursor::new(path, Reading { margin: HORIZON_MS, ..extent.into() })
        };
        Self {
            inputs: Input::all(ledgers),
            cursors: ledgers.iter().zip(extents).map(cursor).collect(),
            pending: ledgers.iter().map(|_| PendingRows::default()).collect(),
            joining,
            history: 0,
            kept: Vec::new(),
            next_due: None,
            has_overflowed: false,
        }
    }

    /// Reads what is new. `was_given` is shown each row with the index of its ledger, and says whether an earlier run gave it out.
    pub fn poll(
        &mut self,
        payloads: &mut PayloadReader,
        mut was_given: impl FnMut(usize, Line) -> bool + Send,
    ) -> Result<Update, RecordError> {
        let now = Instant::now();
        // The in-flight files come first. A call that ends in between is then seen twice, and never not at all.
        let refreshed =
            self.pending.iter_mut().zip(&self.inputs).map(|(pending, input)| pending.refresh(&input.path));
        let has_news = refreshed.fold(self.next_due.is_some_and(|due| due <= now), |any, own| any | own);
        let mut unlanded: HashSet<_> = self
            .pending
            .iter()
            .flat_map(PendingRows::iter)
            .filter_map(|row| landing_key(row.fields()))
            .collect();
        let with_kept = || {
            let mut scan = Scan::new(self.inputs.clone());
            self.kept.iter().for_each(|kept| _ = scan.add_held(kept.ledger, &kept.row));
            (scan, Vec::from_iter(self.kept.iter().map(|kept| kept.given)))
        };
        let (mut scanned, mut changes) = (has_news.then(with_kept), Vec::new());
        for (index, cursor) in self.cursors.iter_mut().enumerate() {
            let polled = cursor.poll(|line| {
                let (scan, given) = scanned.get_or_insert_with(with_kept);
                if let Some(row) = scan.add(index, line).and(line.row) {
                    given.push(if was_given(index, line) { Given::ByEarlierRun } else { Given::No });
                    landing_key(row).into_iter().for_each(|key| _ = unlanded.remove(&key));
                }
            });
            let polled = polled
                .map_err(|error| RecordError::Following(self.inputs[index].path.to_path_buf(), error))?;
            changes.extend(polled.into_iter().map(|change| (index, change)));
        }
        let idle_pause = (now.elapsed() * IDLE_SHARE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let mut update = Update { notices: Vec::new(), timeline: None, due: Vec::new(), pause: idle_pause };
        if let Some((mut scan, given)) = scanned {
            self.kept
                .iter()
                .filter_map(|kept| landing_key(kept.row.fields()))
                .for_each(|key| _ = unlanded.remove(&key));
            for (index, pending) in self.pending.iter().enumerate() {
                let rows = pending
                    .iter()
                    .filter(|row| landing_key(row.fields()).is_none_or(|key| unlanded.contains(&key)));
                rows.for_each(|row| _ = scan.add_held(index, row));
            }
            let timeline = Timeline::new(scan, self.joining, payloads)?;
            self.advance(&timeline, given, &mut update)?;
            (update.timeline, update.pause) = (Some(timeline), SHORTEST_PAUSE);
        }
        for (index, change) in changes {
            if let Change::Rotated(segment) = change {
                let rows = self.kept.iter_mut().filter(|kept| kept.ledger == index);
                rows.for_each(|kept| _ = kept.row.line.segment.get_or_insert(segment));
            }
            update.notices.push(Notice::Ledger(self.inputs[index].path.to_path_buf(), change));
            update.pause = Duration::ZERO;
        }
        Ok(update)
    }

    /// Gives out what is due, and keeps the rows that later ones may join. `given` has an item for each row that is not pending.
    fn advance(
        &mut self,
        timeline: &Timeline,
        mut given: Vec<Given>,
        update: &mut Update,
    ) -> Result<(), RecordError> {
        let (facts, now) = (&timeline.facts, Instant::now());
        let landed = given.len() as FactId;
        let read_at = |row: FactId| self.kept.get(row as usize).map_or(now, |kept| kept.read_at);
        let mut clocks = vec![UnixMs::MIN; self.inputs.len()];
        facts.iter().take(given.len()).for_each(|(_, fact)| clocks[facts.origin(fact).ledger] = fact.written);
        // A wait is over when its time has passed here, or by the dates of the ledger's later rows.
        let end_of_wait = |action: Outline, ms: i64| {
            let end = read_at(action.lead) + Duration::from_millis(ms.unsigned_abs());
            (end > now && action.fact.span().last + ms > clocks[action.origin().ledger]).then_some(end)
        };
        let has_hooks = facts.has_seam(Seam::Hook);
        let leads = timeline.select(Some);
        let (mut next_due, mut is_held_up) = (Vec::new(), false);
        for action in leads.iter().filter(|&&lead| lead < landed).map(|&lead| timeline.outline(lead)) {
            let rows = || action.rows().filter(|link| link.row < landed);
            let was_given_as_hooks =
                action.hook().is_some_and(|(hook, _)| given.get(hook.lead as usize) == Some(&Given::Yes));
            let wait = |may_change: bool, ms| {
                end_of_wait(action, ms).filter(|_| may_change && self.joining != Joining::Nothing)
            };
            if given[action.lead as usize] != Given::No || was_given_as_hooks {
                let ends =
                    rows().filter(|link| matches!(link.part, Part::End | Part::AfterCancel | Part::Round));
                update.due.extend(ends.map(|link| link.row).filter(|&row| given[row as usize] == Given::No));
            } else if let Some(end) = wait(is_unfinished(action), HORIZON_MS) {
                next_due.push(end);
                continue;
            } else if let Some(end) =
                wait(may_get_other_side(action, has_hooks), JOIN_MS).or(is_held_up.then_some(now))
            {
                next_due.extend((!std::mem::replace(&mut is_held_up, true)).then_some(end));
                continue;
            } else {
                update.due.push(action.lead);
            }
            rows().for_each(|link| given[link.row as usize] = Given::Yes);
        }

        let (mut ids, mut bytes, mut overflows) = (Vec::new(), 0, false);
        for (age, action) in leads.iter().rev().map(|&lead| timeline.outline(lead)).enumerate() {
            let is_wanted = age < self.history || end_of_wait(action, HORIZON_MS).is_some();
            bytes += if is_wanted { timeline.bytes_of(action) } else { 0 };
            let has_room = bytes <= MOST_KEPT_BYTES || age == 0;
            overflows |= is_wanted && !has_room;
            if (is_wanted && has_room)
                || given.get(action.lead as usize) != Some(&Given::Yes)
                || tells_of_its_session(action)
            {
                ids.extend(action.rows().map(|link| link.row).filter(|&row| row < landed));
            }
        }
        ids.sort_unstable();
        let keep = |row: SourceRow| Kept {
            ledger: facts.origin(&facts[row.id]).ledger,
            read_at: read_at(row.id),
            given: given[row.id as usize],
            row,
        };
        self.kept = timeline.read(&ids)?.into_iter().map(keep).collect();
        self.next_due = next_due.into_iter().min();
        if overflows && !std::mem::replace(&mut self.has_overflowed, true) {
            update.notices.push(Notice::Overflow);
        }
        Ok(())
    }

    /// The rows of a ledger that have been read, and whose actions have not been given out.
    pub fn waiting_rows(&self, ledger: usize) -> impl Iterator<Item = &SourceRow> {
        self.kept
            .iter()
            .filter(move |kept| kept.ledger == ledger && kept.given == Given::No)
            .map(|kept| &kept.row)
    }

    /// The number of the segment that a ledger's latest rows are in.
    pub fn active_segment(&self, ledger: usize) -> u64 {
        self.cursors[ledger].active_segment
    }
}

/// Whether its own session is yet to tell how it ends.
fn is_unfinished(action: Outline) -> bool {
    let awaits_more = match action.status() {
        Some(Status::Task) => action.fact.is(Event::ToolCall),
        Some(Status::InputRequired) => action.has_all_rounds(),
        _ => action.class() == Some(Class::Unfinished),
    };
    awaits_more && !action.facts.session(action.fact).has_ended
}

/// Whether another seam may be about to write a row of it.
fn may_get_other_side(action: Outline, has_hooks: bool) -> bool {
    let is_proxys = action.origin().seam != Some(Seam::Hook);
    let lacks_partner = if is_proxys {
        has_hooks && action.hook().is_none()
    } else {
        may_have_proxy_row(action.facts, action.fact)
    };
    (action.fact.is(Event::ToolCall) && lacks_partner)
        || action.class().is_some_and(Class::is_finding)
        || action.has_row_marked(Mark::Pending)
}

/// Whether it names the conversation or the version of MCP for the later rows of a session that goes on.
fn tells_of_its_session(action: Outline) -> bool {
    let is_start = action.fact.is(Event::McpInitialize)
        || (action.fact.is(Event::SessionBegin) && action.origin().seam == Some(Seam::Hook));
    is_start && !action.facts.session(action.fact).has_ended
}
