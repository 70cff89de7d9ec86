//! For `why`: the calls during which a file changed or a commit was made, and those of which that is not known.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::action::Action;
use super::changes::{BlindSpot, Changes, Subject};
use super::error::RecordError;
use super::payloads::PayloadReader;
use super::prompts::{self, Relation};
use super::record::Record;
use super::search::Search;
use super::timeline::Timeline;
use crate::audit::LedgerReport;
use crate::changes::hash_of;
use crate::correlate::{FactId, Outline};
use crate::format::changes::{ChangeList, FileChange};
use crate::format::time::UnixMs;
use crate::format::{Change, Compared, Event, Seam};
use crate::os::stamp::{Shape, Stamp};

/// A call or a turn, with those of its changes that answer the question.
pub struct Hit {
    pub action: Action,
    pub prompts: Vec<(Relation, Action)>,
    pub list: ChangeList,
}

/// How a file is today, beside how the latest hit that lists it left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileNow {
    AsLeft,
    StillGone,
    Gone,
    Back,
    Changed,
    /// The file is as the hit with this index left it, and that hit is not the latest.
    AsLeftEarlier(usize),
    /// The file was not hashed when it changed, or cannot be hashed now.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Found,
    /// The file's ignored folder was deleted, with whatever it held.
    FolderDeleted,
    NoRecordedCall,
    /// Any hits are only of a folder around the file.
    CouldNotLook,
}

#[derive(Default)]
pub struct Why {
    /// Newest first, and how many more there are.
    pub hits: Vec<Hit>,
    pub more: u64,
    /// For a commit: the changes of its conversation since that one's commit before, newest first.
    pub led_to_it: Vec<Hit>,
    pub files_now: BTreeMap<PathBuf, FileNow>,
    /// How many calls near the subject were compared in full.
    pub compared: u64,
    /// By each blind spot, and whether it is of calls or of turns: how many have it, and when the latest of them began.
    pub blind_spots: BTreeMap<(BlindSpot, bool), (u64, UnixMs)>,
    /// How many calls no hook has given a place, and which may have been anywhere.
    pub without_place: u64,
    /// Some rows of the ledgers are lost or expired.
    pub lacks_rows: bool,
}

impl Why {
    pub fn find(
        Record { timeline, audited, .. }: &Record,
        subject: &Subject,
        search: &mut Search,
        most: usize,
    ) -> Result<Self, RecordError> {
        let mut why =
            Self { lacks_rows: audited.ledgers.iter().any(LedgerReport::lacks_rows), ..Self::default() };
        let is_wanted = |action: Outline| {
            action.is_call() || action.is_users_prompt() || action.fact.is(Event::TurnChanges)
        };
        let mut leads = search.select(timeline, is_wanted);
        leads.iter_mut().for_each(|lead| *lead = timeline.outline(*lead).as_its_caller_saw_it().lead);
        leads.reverse();
        let examine = |actions: Vec<Action>, reader: &mut PayloadReader| {
            let examined = actions.into_iter().map(|action| {
                let changes = Changes::of(&action, reader);
                let blind_spot = subject.blind_spot(&action, changes.as_ref());
                (changes.and_then(|changes| about(subject, changes.list.ok()?)), blind_spot, action)
            });
            Vec::from_iter(examined)
        };
        // By conversation: whether the turn that is being gone through, backwards, has the changes of its uncompared calls.
        let mut is_turn_compared = HashMap::new();
        search.run(timeline, &leads, examine, |batch| {
            for (list, blind_spot, action) in batch {
                if matches!(action.evt, Some(Event::UserPrompt | Event::TurnChanges)) {
                    let compared = Changes::counts_of(&action).map(|(compared, _)| compared);
                    let is_compared = is_turn_compared.entry(action.conversation.clone()).or_insert(false);
                    *is_compared =
                        compared.is_some_and(|compared| *is_compared || compared == Compared::WorkTree);
                }
                let is_made_up_for = blind_spot == Some(BlindSpot::Gap(Compared::OverBudget))
                    && is_turn_compared.get(&action.conversation) == Some(&true);
                why.count(subject, &action, blind_spot.filter(|_| !is_made_up_for && list.is_none()));
                match list {
                    Some(list) if why.hits.len() < most => {
                        why.hits.push(Hit { action, prompts: Vec::new(), list })
                    }
                    Some(_) => why.more += 1,
                    None => {}
                }
            }
            Ok::<_, RecordError>(())
        })?;
        why.hits.sort_by_key(|hit| std::cmp::Reverse(ended(&hit.action)));
        match (subject, why.hits.first()) {
            (Subject::Commit(..), Some(hit)) => {
                why.led_to_it = work_before(timeline, hit, &mut search.payloads)?
            }
            _ => why.files_now = files_now(&why.hits),
        }
        add_prompts(timeline, why.hits.iter_mut().chain(&mut why.led_to_it))?;
        Ok(why)
    }

    fn count(&mut self, subject: &Subject, action: &Action, blind_spot: Option<BlindSpot>) {
        if let Some(blind_spot) = blind_spot {
            let (count, latest) =
                self.blind_spots.entry((blind_spot, action.is_tool())).or_insert((0, action.began));
            (*count, *latest) = (*count + 1, action.began.max(*latest));
        } else if action.is_tool() {
            self.compared += u64::from(subject.is_near(action));
            self.without_place += u64::from(action.place.is_none() && action.may_write());
        }
    }

    pub fn finding(&self, subject: &Subject) -> Finding {
        let changes = || {
            self.hits
                .iter()
                .flat_map(|Hit { list, .. }| list.changes.iter().map(move |change| (list, change)))
        };
        let has_looked = self.compared > 0 && self.blind_spots.is_empty() && !self.lacks_rows;
        match subject {
            Subject::Commit(..) if !self.hits.is_empty() => Finding::Found,
            Subject::File(file)
                if changes().any(|(list, change)| file.is_or_holds(&list.absolute_path(change))) =>
            {
                Finding::Found
            }
            Subject::File(_)
                if changes().next().is_some_and(|(_, folder)| folder.change == Change::Deleted) =>
            {
                Finding::FolderDeleted
            }
            Subject::File(file) if file.ignored_folder.is_some() || !self.hits.is_empty() => {
                Finding::CouldNotLook
            }
            _ if has_looked => Finding::NoRecordedCall,
            _ => Finding::CouldNotLook,
        }
    }
}

fn ended(action: &Action) -> UnixMs {
    action.began.saturating_add_unsigned(action.ms.unwrap_or(0))
}

/// The part of a list that is about the subject. `None` if none is.
fn about(subject: &Subject, mut list: ChangeList) -> Option<ChangeList> {
    match subject {
        Subject::File(file) => {
            (list.changes, list.commits) = (file.among(&list).cloned().collect(), Vec::new())
        }
        Subject::Commit(id, _) => {
            list.commits.retain(|commit| commit.id.starts_with(id));
            list.commits.first()?;
        }
    }
    let is_shared =
        list.changes.iter().any(|change| change.shared) || list.commits.iter().any(|commit| commit.shared);
    list.overlaps.retain(|_| is_shared);
    let unlisted = if list.commits.is_empty() { 0 } else { list.unlisted };
    (list.changes.len() + list.commits.len() > 0).then_some(ChangeList {
        unlisted,
        unread: Vec::new(),
        ..list
    })
}

/// The changes in a commit's work tree and conversation that came before the commit, back to the conversation's commit before it.
fn work_before(timeline: &Timeline, made: &Hit, reader: &mut PayloadReader) -> Result<Vec<Hit>, RecordError> {
    let is_own = |action: &Outline| {
        action.conversation() == made.action.conversation.as_ref()
            && action.rows_with_changes().next().is_some()
    };
    let mut earlier =
        timeline.load(&timeline.select(|action| Some(action.as_its_caller_saw_it()).filter(is_own)))?;
    earlier
        .retain(|action| action.lead().id != made.action.lead().id && ended(action) <= ended(&made.action));
    earlier.sort_by_key(ended);
    let mut hits = Vec::new();
    for action in earlier.into_iter().rev() {
        let Some(Changes { counts, list, .. }) = Changes::of(&action, reader) else { continue };
        let list = list.unwrap_or(ChangeList {
            root: made.list.root.clone(),
            unlisted: counts.files(),
            ..ChangeList::default()
        });
        // A call that overlapped with the commit lists it too.
        let is_same_commit =
            list.commits.iter().any(|commit| made.list.commits.iter().any(|own| own.id == commit.id));
        if list.root == made.list.root && !is_same_commit {
            if counts.commits > 0 {
                break;
            }
            hits.extend((counts.files() > 0).then_some(Hit { action, prompts: Vec::new(), list }));
        }
    }
    Ok(hits)
}

fn add_prompts<'a>(timeline: &Timeline, hits: impl Iterator<Item = &'a mut Hit>) -> Result<(), RecordError> {
    let mut by_conversation = HashMap::<_, Vec<FactId>>::new();
    for prompt in timeline.outlines().filter(|action| action.fact.is(Event::UserPrompt)) {
        if prompt.origin().seam == Some(Seam::Hook) {
            by_conversation.entry(prompt.conversation().cloned()).or_default().push(prompt.lead);
        }
    }
    let mut loaded = HashMap::new();
    for hit in hits {
        let conversation = &hit.action.conversation;
        if let Some(leads) = by_conversation.remove(conversation) {
            loaded.insert(conversation.clone(), timeline.load(&leads)?);
        }
        let behind = prompts::behind(&hit.action, loaded.get(conversation).into_iter().flatten());
        hit.prompts = behind.into_iter().map(|(relation, prompt)| (relation, prompt.clone())).collect();
    }
    Ok(())
}

fn files_now(hits: &[Hit]) -> BTreeMap<PathBuf, FileNow> {
    let mut histories = BTreeMap::<_, Vec<_>>::new();
    for (index, Hit { list, .. }) in hits.iter().enumerate() {
        list.changes.iter().for_each(|change| {
            histories.entry(list.absolute_path(change)).or_default().push((index, change))
        });
    }
    histories.iter().map(|(path, history)| (path.clone(), file_now(path, history))).collect()
}

/// `history` is newest first, and has the index of each change's hit.
fn file_now(path: &Path, history: &[(usize, &FileChange)]) -> FileNow {
    let (Ok(stamp), Some((_, last))) = (Stamp::at(path), history.first()) else { return FileNow::Unknown };
    let Some(stamp) = stamp else {
        return if last.change == Change::Deleted { FileNow::StillGone } else { FileNow::Gone };
    };
    let hash = hash_of(path, stamp).map(hex::encode);
    let is_as_left = |change: &FileChange| {
        change.change != Change::Deleted
            && hash.is_some()
            && change.sha256 == hash
            && change.link == (stamp.shape == Shape::Link)
    };
    match history.iter().find(|(_, change)| is_as_left(change)) {
        _ if last.change == Change::Deleted => FileNow::Back,
        _ if is_as_left(last) => FileNow::AsLeft,
        Some(&(index, _)) if last.sha256.is_some() => FileNow::AsLeftEarlier(index),
        _ if hash.is_some() && last.sha256.is_some() => FileNow::Changed,
        _ if last.size.is_some_and(|size| size != stamp.size) => FileNow::Changed,
        _ => FileNow::Unknown,
    }
}
