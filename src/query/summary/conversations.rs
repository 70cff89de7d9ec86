//! Sums up each conversation for `report`, from the rows of its hook sessions.

use std::collections::{BTreeSet, HashMap};

use crate::correlate::{FactId, Origin, Outline};
use crate::format::changes::ChangeCounts;
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Place, Row, Seam, Status};

const LISTED: usize = 500;
/// The most subagents, models, principals and ledgers that are told apart in one conversation.
const MOST_NAMES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct ConversationSummary {
    /// The digest of the harness's session id.
    pub id: String,
    pub harness: String,
    pub first: UnixMs,
    pub last: UnixMs,
    /// The prompts to the main agent, not to a subagent.
    pub prompts: u64,
    pub calls: u64,
    pub failures: u64,
    /// Where its latest prompt was given, or else where its first call was made.
    pub place: Option<Place>,
    pub first_prompt: Option<FactId>,
    /// The rows that name a list of changes on disk, and the sums of their counts.
    pub rows_with_changes: Vec<FactId>,
    pub file_changes: u64,
    pub commits: u64,
    pub subagents: BTreeSet<String>,
    pub models: BTreeSet<String>,
    pub principals: BTreeSet<String>,
    /// The indexes of the ledgers that have its rows.
    pub files: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Conversations {
    by_id: HashMap<String, ConversationSummary>,
    /// The conversation of each hook session that has not ended. Release 1.0.0 names it only in `session_begin`.
    of_session: HashMap<Vec<u8>, String>,
}

impl Conversations {
    /// Takes a row of a hook session, which was made at `time` and stands in ledger `file`.
    pub fn add(&mut self, (id_of_row, row): (FactId, Row), evt: Event, time: UnixMs, file: usize) {
        let session = row.session_id().unwrap_or_default();
        let named = row.text(Key::HarnessSessionDigest);
        if let Some(id) = named.as_ref().filter(|_| evt == Event::SessionBegin) {
            self.of_session.insert(session.into(), id.to_string());
        }
        let Some(id) = named.as_deref().or(self.of_session.get(session).map(String::as_str)) else { return };
        let harness = row.text(Key::Server).unwrap_or_default();
        ConversationSummary::among(&mut self.by_id, id, &harness, time).add(
            (id_of_row, row),
            evt,
            time,
            file,
        );
        if evt == Event::SessionEnd {
            self.of_session.remove(session);
        }
    }

    /// Counts a call, if a hook saw it. One that is still open may be all that the period has of its conversation.
    pub fn count_call(&mut self, action: Outline) {
        let hooked = action.hook().map_or(action, |(hook, _)| hook);
        let (Some(id), origin @ Origin { seam: Some(Seam::Hook), .. }) =
            (hooked.conversation(), hooked.origin())
        else {
            return;
        };
        let conversation = ConversationSummary::among(&mut self.by_id, id, &origin.server, hooked.fact.began);
        conversation.calls += 1;
        conversation.failures += u64::from(action.status().is_some_and(Status::is_failure));
        if conversation.place.is_none() {
            conversation.place = hooked.place().map(|place| Place::clone(place));
        }
        conversation.last = conversation.last.max(hooked.fact.began);
        conversation.files.insert(origin.ledger);
    }

    /// The latest conversations, newest first, and the number of all.
    pub fn finish(self) -> (Vec<ConversationSummary>, u64) {
        let (count, mut all) = (self.by_id.len() as u64, Vec::from_iter(self.by_id.into_values()));
        all.sort_by(|a, b| (b.last, b.first).cmp(&(a.last, a.first)).then_with(|| a.id.cmp(&b.id)));
        all.truncate(LISTED);
        (all, count)
    }
}

impl ConversationSummary {
    fn among<'a>(
        by_id: &'a mut HashMap<String, Self>,
        id: &str,
        harness: &str,
        time: UnixMs,
    ) -> &'a mut Self {
        let new =
            || Self { id: id.into(), harness: harness.into(), first: time, last: time, ..Self::default() };
        by_id.entry(id.into()).or_insert_with(new)
    }

    fn add(&mut self, (id, row): (FactId, Row), evt: Event, time: UnixMs, file: usize) {
        // The end of a session whose harness vanished is written whenever somebody notices.
        if evt != Event::SessionEnd {
            self.first = self.first.min(time);
            self.last = self.last.max(time);
        }
        let agent = row.text(Key::AgentId);
        if evt == Event::UserPrompt && agent.is_none() {
            self.prompts += 1;
            self.first_prompt.get_or_insert(id);
            self.place = Place::of(row).or(self.place.take());
        }
        if row.raw(Key::ChangesDigest).is_some() {
            let counts = ChangeCounts::of(row);
            self.rows_with_changes.push(id);
            self.file_changes = self.file_changes.saturating_add(counts.files());
            self.commits = self.commits.saturating_add(counts.commits);
        }
        note(&mut self.subagents, agent.as_deref());
        note(&mut self.models, row.model().as_deref());
        if self.files.insert(file) || evt == Event::SessionBegin {
            note(&mut self.principals, row.principal().as_deref());
        }
    }
}

fn note(names: &mut BTreeSet<String>, name: Option<&str>) {
    if let Some(name) = name.filter(|name| names.len() < MOST_NAMES && !names.contains(*name)) {
        names.insert(name.into());
    }
}
