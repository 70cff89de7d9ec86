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

/// Tells when an action's wait is over: once its time has passed here, or by the dates of its ledger's later rows.
struct Waits<'a> {
    kept: &'a [Kept],
    now: Instant,
    /// The date of the last row of each ledger.
    clocks: Vec<UnixMs>,
}

impl<'a> Waits<'a> {
    fn new(Timeline { facts, .. }: &Timeline, kept: &'a [Kept], landed: usize, ledgers: usize) -> Self {
        let mut clocks = vec![UnixMs::MIN; ledgers];
        facts.iter().take(landed).for_each(|(_, fact)| clocks[facts.origin(fact).ledger] = fact.written);
        Self { kept, now: Instant::now(), clocks }
    }

    fn read_at(&self, row: FactId) -> Instant {
        self.kept.get(row as usize).map_or(self.now, |kept| kept.read_at)
    }

    /// When a wait of `ms` ends. `None` if it is over.
    fn end(&self, action: Outline, ms: i64) -> Option<Instant> {
        let end = self.read_at(action.lead) + Duration::from_millis(ms.unsigned_abs());
        (end > self.now && action.fact.span().last + ms > self.clocks[action.origin().ledger]).then_some(end)
    }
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
            let waits = Waits::new(&timeline, &self.kept, given.len(), self.inputs.len());
            let (leads, mut given) = (timeline.select(Some), given);
            let next_due = self.give_out(&timeline, &leads, &waits, &mut given, &mut update.due);
            let (kept, overflows) = self.rows_to_keep(&timeline, &leads, &waits, &given)?;
            (self.kept, self.next_due) = (kept, next_due);
            if overflows && !std::mem::replace(&mut self.has_overflowed, true) {
                update.notices.push(Notice::Overflow);
            }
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

    /// Adds the actions that wait no longer to `due`, and returns when the next of the others will be due. `given` has an item for
    /// each row that is not pending.
    fn give_out(
        &self,
        timeline: &Timeline,
        leads: &[FactId],
        waits: &Waits,
        given: &mut [Given],
        due: &mut Vec<FactId>,
    ) -> Option<Instant> {
        let (landed, has_hooks) = (given.len() as FactId, timeline.facts.has_seam(Seam::Hook));
        let (mut next_due, mut is_held_up) = (Vec::new(), false);
        for action in leads.iter().filter(|&&lead| lead < landed).map(|&lead| timeline.outline(lead)) {
            let rows = || action.rows().filter(|link| link.row < landed);
            let was_given_as_hooks =
                action.hook().is_some_and(|(hook, _)| given.get(hook.lead as usize) == Some(&Given::Yes));
            let wait = |may_change: bool, ms| {
                waits.end(action, ms).filter(|_| may_change && self.joining != Joining::Nothing)
            };
            if given[action.lead as usize] != Given::No || was_given_as_hooks {
                let ends =
                    rows().filter(|link| matches!(link.part, Part::End | Part::AfterCancel | Part::Round));
                due.extend(ends.map(|link| link.row).filter(|&row| given[row as usize] == Given::No));
            } else if let Some(end) = wait(is_unfinished(action), HORIZON_MS) {
                next_due.push(end);
                continue;
            } else if let Some(end) =
                wait(may_get_other_side(action, has_hooks), JOIN_MS).or(is_held_up.then_some(waits.now))
            {
                next_due.extend((!std::mem::replace(&mut is_held_up, true)).then_some(end));
                continue;
            } else {
                due.push(action.lead);
            }
            rows().for_each(|link| given[link.row as usize] = Given::Yes);
        }
        next_due.into_iter().min()
    }

    /// The rows that later ones may join, and whether some of those had no room.
    fn rows_to_keep(
        &self,
        timeline: &Timeline,
        leads: &[FactId],
        waits: &Waits,
        given: &[Given],
    ) -> Result<(Vec<Kept>, bool), RecordError> {
        let (facts, landed) = (&timeline.facts, given.len() as FactId);
        let (mut ids, mut bytes, mut overflows) = (Vec::new(), 0, false);
        for (age, action) in leads.iter().rev().map(|&lead| timeline.outline(lead)).enumerate() {
            let is_wanted = age < self.history || waits.end(action, HORIZON_MS).is_some();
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
            read_at: waits.read_at(row.id),
            given: given[row.id as usize],
            row,
        };
        Ok((timeline.read(&ids)?.into_iter().map(keep).collect(), overflows))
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

/// Whether an action's own session is yet to tell how it ends.
fn is_unfinished(action: Outline) -> bool {
    let awaits_more = match action.status() {
        Some(Status::Task) => action.fact.is(Event::ToolCall),
        Some(Status::InputRequired) => action.has_all_rounds(),
        _ => action.class() == Some(Class::Unfinished),
    };
    awaits_more && !action.facts.session(action.fact).has_ended
}

/// Whether another seam may be about to write a row of an action.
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

/// Whether an action names the conversation or the version of MCP for the later rows of a session that goes on.
fn tells_of_its_session(action: Outline) -> bool {
    let is_start = action.fact.is(Event::McpInitialize)
        || (action.fact.is(Event::SessionBegin) && action.origin().seam == Some(Seam::Hook));
    is_start && !action.facts.session(action.fact).has_ended
}
