//! The latest conversations, each summed up from the facts of its actions.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::error::RecordError;
use super::filter::Filter;
use super::locate;
use super::payloads::PayloadReader;
use super::record::Record;
use super::search::Search;
use super::source_row::Role;
use super::timeline::Timeline;
use super::who::ConversationName;
use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::correlate::{FactId, Joining, Outline};
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Place, Seam, Status};
use crate::protocol::harness::Harness;

#[derive(Default)]
pub struct Conversation {
    /// The digest of the harness's session id.
    pub id: Arc<str>,
    /// The `server` of its hook's rows, or else of its gateway's.
    pub harness_name: String,
    pub machine: Option<Arc<str>>,
    pub harness: Option<&'static dyn Harness>,
    has_hooks: bool,
    /// Where it began, with the branch that it was last on there.
    pub place: Option<Place>,
    /// When its first action began, and its last.
    pub first: UnixMs,
    pub last: UnixMs,
    /// The user's prompts, in order.
    pub prompts: Vec<FactId>,
    /// The rows that name a list of changes on disk.
    pub rows_with_changes: Vec<FactId>,
    /// The indexes of the sessions that name it.
    sessions: BTreeSet<usize>,
    pub calls: u64,
    /// The calls that ended in an error, or were never answered.
    pub failures: u64,
}

/// A harness may begin a session in which nothing happens, and that is no conversation.
fn is_activity(action: Outline) -> bool {
    action.is_call() || action.fact.evt.is_some_and(Event::is_message) || action.fact.is(Event::TurnChanges)
}

impl Conversation {
    /// Each of these conversations, whole as far as `timeline` has it. The one that was last active comes first.
    pub fn all(timeline: &Timeline, is_wanted: impl Fn(&Arc<str>) -> bool) -> Vec<Self> {
        let mut by_id = HashMap::<_, Self>::default();
        for action in timeline.outlines().filter(|&action| is_activity(action)) {
            let seen = action.as_its_caller_saw_it();
            if let Some(id) = seen.conversation().filter(|id| is_wanted(id)) {
                let (first, last, machine) = (action.fact.began, action.fact.began, &action.origin().machine);
                by_id
                    .entry((id, machine))
                    .or_insert_with(|| Self {
                        id: id.clone(),
                        machine: machine.clone(),
                        first,
                        last,
                        ..Self::default()
                    })
                    .add(action);
            }
        }
        let mut all = Vec::from_iter(by_id.into_values());
        all.iter_mut().for_each(|one| one.prompts.sort_by_key(|&prompt| timeline.facts[prompt].began));
        all.iter_mut().for_each(|one| one.rows_with_changes.sort_unstable());
        all.sort_by(|one, other| {
            (other.last, &other.id, &one.machine).cmp(&(one.last, &one.id, &other.machine))
        });
        all
    }

    fn add(&mut self, action: Outline) {
        let (began, origin) = (action.fact.began, action.hook().map_or(action, |(hook, _)| hook).origin());
        if !self.has_hooks {
            (self.harness_name, self.harness) = (origin.server.clone(), origin.harness);
            self.has_hooks = origin.seam == Some(Seam::Hook);
        }
        match (&mut self.place, origin.place.as_deref()) {
            (Some(known), Some(place)) if began >= self.last && known.root() == place.root() => {
                known.branch.clone_from(&place.branch)
            }
            (known, Some(place)) if known.is_none() || began < self.first => *known = Some(place.clone()),
            _ => {}
        }
        (self.first, self.last) = (self.first.min(began), self.last.max(began));
        self.prompts.extend(action.is_users_prompt().then_some(action.lead));
        self.sessions.insert(origin.session);
        self.rows_with_changes.extend(action.rows_with_changes());
        self.calls += u64::from(action.is_call());
        self.failures += u64::from(action.is_call() && action.status().is_some_and(Status::is_failure));
    }

    /// For how many of its calls `--changes` compared all that it should, and for how many it did not.
    pub fn calls_compared(&self, timeline: &Timeline) -> (u64, u64) {
        let sessions = self.sessions.iter().map(|&index| &timeline.facts.sessions[index]);
        sessions.fold((0, 0), |(compared, not), session| {
            (compared + u64::from(session.calls_compared), not + u64::from(session.calls_not_compared))
        })
    }

    /// The harness's own id of the conversation, if that was kept and can be read.
    pub fn resume_id(
        &self,
        timeline: &Timeline,
        payloads: &mut PayloadReader,
    ) -> Result<Option<String>, RecordError> {
        let latest = timeline.load(&self.prompts[self.prompts.len().saturating_sub(1)..])?;
        let kept = latest
            .iter()
            .flat_map(|prompt| payloads.all(prompt))
            .find(|payload| payload.named.role == Role::ResumeId);
        Ok(kept.and_then(|payload| serde_json::from_slice(payload.content.json()?).ok()))
    }
}

/// The conversations that a search has found, and the record that has them.
pub struct Listing {
    pub record: Record,
    pub conversations: Vec<Conversation>,
    /// The search has found earlier conversations too.
    pub has_more: bool,
}

impl Listing {
    /// At most `most` conversations, each with an action that the filters accept.
    pub fn of(record: Record, search: &mut Search, most: usize) -> Result<Self, RecordError> {
        let timeline = &record.timeline;
        let leads = search.matching(timeline, is_activity)?;
        let ids: HashSet<_> = leads
            .into_iter()
            .filter_map(|lead| timeline.outline(lead).as_its_caller_saw_it().conversation())
            .collect();
        let mut conversations = Conversation::all(timeline, |id| ids.contains(id));
        let has_more = conversations.len() > most;
        conversations.truncate(most);
        Ok(Self { record, conversations, has_more })
    }

    /// Reads no more of a rotated log than the latest `most` of those conversations need.
    pub fn read(
        audit: Audit,
        inputs: &Inputs,
        search: &mut Search,
        most: usize,
    ) -> Result<Self, RecordError> {
        let is_enough = |timeline: &Timeline, filter: &Filter| {
            let chosen = timeline
                .outlines()
                .filter(|&action| is_activity(action))
                .filter_map(|action| filter.choose(action));
            HashSet::from_iter(chosen.filter_map(Outline::conversation)).len() > most
        };
        let record = if search.filter.conversations.is_empty() && !search.filter.reads_payloads() {
            Record::open_recent(audit.clone(), inputs, search, is_enough)?.0
        } else {
            Record::open(audit.clone(), inputs, &search.filter, Joining::Requests, &mut search.payloads)?
        };
        let mut listing = Self::of(record, search, most)?;
        let is_read_whole = !search.filter.conversations.is_empty() && search.filter.period == Period::ALL;
        if let Some(period) = (!is_read_whole).then(|| listing.wider_period(inputs)).flatten() {
            let filter = Filter { period, ..Filter::default() };
            let record = Record::open(audit, inputs, &filter, Joining::Requests, &mut search.payloads)?;
            let ids: HashSet<_> = listing.conversations.iter().map(|one| &one.id).collect();
            listing.conversations = Conversation::all(&record.timeline, |id| ids.contains(id));
            listing.record = record;
        }
        Ok(listing)
    }

    /// The period to read, if some rows of the conversations lie outside the one that was read.
    fn wider_period(&self, inputs: &Inputs) -> Option<Period> {
        let logs = || self.record.audited.ledgers.iter().map(|ledger| &ledger.log);
        let read = logs().find(|log| log.is_cut_at_start || log.is_cut_at_end)?.period;
        let names =
            Vec::from_iter(self.conversations.iter().map(|one| ConversationName::new(one.id.to_string())));
        let starts_tell =
            self.conversations.iter().all(|one| one.has_hooks) && !logs().any(|log| log.is_cut_at_end);
        let locate = if starts_tell { locate::starts } else { locate::conversations };
        let needed = read.join((!names.is_empty()).then(|| locate(inputs, &names)));
        (needed != read).then_some(needed)
    }
}
