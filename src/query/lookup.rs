//! Finds the action that a `REF` names, with what else the ledgers say of it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::action::Action;
use super::error::RecordError;
use super::locate::{self, Reach};
use super::payloads::{Content, PayloadReader};
use super::prompts::{self, Relation};
use super::record::Record;
use super::who::ConversationName;
use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::correlate::{HORIZON_MS, Joining, Outline, Part};
use crate::format::sealed::SealedDigest;
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Key, Row, Status};
use crate::ledger::sealed::Unopened;

/// Candidates past this many are only counted.
const LISTED: usize = 20;
/// With this many digits, a `REF` is taken to mean the newest segment that has it.
const TELLING_DIGITS: usize = 8;

/// An `erasure` row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Erasure {
    pub time: UnixMs,
    pub chain: String,
}

/// How the side files and the ledger disagree on a payload. Nothing signs a side file, so only the ledger can show that a
/// payload was erased on purpose.
pub enum ErasureDoubt {
    Undeclared,
    StillThere,
}

pub struct Lookup {
    pub record: Record,
    /// The first of the actions that have a row whose chain value starts with the `REF`, and the number of all.
    pub candidates: Vec<Action>,
    pub count: usize,
    /// The prompts behind the only candidate.
    pub prompts: Vec<(Relation, Action)>,
    /// The last row that declares each payload erased. An open call's payloads can be erased before it has a row.
    erasures: HashMap<SealedDigest, Arc<Erasure>>,
}

impl Lookup {
    /// Reads only those segments of a rotated log that are around the action, or say more of it.
    pub fn find(
        audit: &Audit,
        inputs: &Inputs,
        prefix: &str,
        payloads: &mut PayloadReader,
    ) -> Result<Self, RecordError> {
        let reach = if prefix.len() >= TELLING_DIGITS { Reach::NewestHit } else { Reach::EveryFile };
        let near =
            locate::rows(inputs, &[format!("\"{prefix}")], reach, |_, _| true, |row| is_named(row, prefix));
        let mut read = |period| {
            Self::within(&Audit { period, margin: HORIZON_MS, ..audit.clone() }, inputs, prefix, payloads)
        };
        if near == Period::NONE {
            // The digits may name a conversation, which the caller then sums up.
            let conversation = locate::conversations(inputs, &[ConversationName::new(prefix.into())]);
            return read(if conversation == Period::NONE { Period::ALL } else { conversation });
        }
        let first = read(near)?;
        let needed = match &first.candidates[..] {
            _ if near == Period::ALL => near,
            // A row's date may have been changed, and an end may be far from its call.
            [] | [Action { evt: Some(Event::ToolOutcome | Event::ToolResult), .. }] => Period::ALL,
            [action] => near
                .join(Some(first.later_rows(action, inputs)))
                .join(Some(first.earlier_prompt(action, inputs))),
            _ => near,
        };
        if needed == near { Ok(first) } else { read(needed) }
    }

    fn within(
        audit: &Audit,
        inputs: &Inputs,
        prefix: &str,
        payloads: &mut PayloadReader,
    ) -> Result<Self, RecordError> {
        let (mut named, mut erasures) = (HashSet::new(), HashMap::new());
        let record = Record::read(audit, inputs, Joining::Requests, payloads, |id, _, row| {
            named.extend(is_named(row, prefix).then_some(id));
            if row.evt() == Some(Event::Erasure) {
                let chain = row.text(Key::Chain).unwrap_or_default().into();
                let erasure = Arc::new(Erasure { time: row.time(Key::Ts).unwrap_or(0), chain });
                erasures.extend(erased_by(row).map(|digest| (digest, erasure.clone())));
            }
        })?;
        let timeline = &record.timeline;
        let leads =
            timeline.select(|action| action.rows().any(|link| named.contains(&link.row)).then_some(action));
        let mut candidates = timeline.load(&leads[..leads.len().min(LISTED)])?;
        // A row and its copy in another file are one match: more digits of `REF` would not tell them apart.
        let (listed, mut texts) = (candidates.len(), HashSet::new());
        candidates.retain(|action| texts.insert(action.lead().text().into_owned()));
        let mut behind = Vec::new();
        if let [action] = &candidates[..] {
            let is_its_prompt = |other: &Outline| {
                other.fact.is(Event::UserPrompt) && other.conversation() == action.conversation.as_ref()
            };
            let earlier = timeline.load(&timeline.select(|other| Some(other).filter(is_its_prompt)))?;
            behind.extend(
                prompts::behind(action, earlier.iter())
                    .into_iter()
                    .map(|(relation, prompt)| (relation, prompt.clone())),
            );
        }
        let count = leads.len() - (listed - candidates.len());
        let candidates = candidates.into_iter().map(|action| payloads.with_join_checked(action)).collect();
        Ok(Self { record, candidates, count, prompts: behind, erasures })
    }

    /// The numbers of the first segment that was read of a ledger, and of the last.
    fn segments_read(&self, ledger: usize) -> (u64, u64) {
        self.record.audited.ledgers[ledger].log.checked().map_or((0, 0), |numbers| numbers.0.into_inner())
    }

    /// When the rows were written that tell how an unfinished action ended, or that declare its payloads erased.
    fn later_rows(&self, action: &Action, inputs: &Inputs) -> Period {
        let has = |part| action.rows.iter().any(|row| row.part == part);
        let is_finished = matches!(action.status, Some(Status::Ok | Status::Error))
            && has(Part::Result) >= has(Part::Proposal);
        // The end of a sealed task shares only its session with its call.
        let keys = [Key::ToolUseId, Key::TaskDigest, Key::Session];
        let ids = action.rows.iter().flat_map(|row| keys.map(|key| row.field(key)));
        let ids: Vec<_> = ids.flatten().filter(|_| !is_finished).map(String::from).collect();
        let sealed: HashSet<_> = action.payloads().filter_map(|(_, named)| named.sealed()).collect();
        let texts = Vec::from_iter(
            ids.iter().cloned().chain((!sealed.is_empty()).then(|| Event::Erasure.word().into())),
        );
        let is_about_it = |row: Row| {
            keys.into_iter()
                .filter(|&key| key != Key::Session || row.evt() == Some(Event::ToolOutcome))
                .filter_map(|key| row.text(key))
                .any(|id| ids.iter().any(|own| *own == id))
                || erased_by(row).any(|digest| sealed.contains(&digest))
        };
        let is_later = |ledger: usize, segment: Option<u64>| {
            let log = &self.record.audited.ledgers[ledger].log;
            !texts.is_empty() && segment.unwrap_or(log.newest) > self.segments_read(ledger).1
        };
        locate::rows(inputs, &texts, Reach::EveryFile, is_later, is_about_it)
    }

    /// When the user's latest prompt before an action was given, unless that has been read.
    fn earlier_prompt(&self, action: &Action, inputs: &Inputs) -> Period {
        let has_prompt = self.prompts.iter().any(|(relation, _)| *relation != Relation::ToSubagent);
        let Some(conversation) =
            action.conversation.as_deref().filter(|_| action.follows_a_prompt() && !has_prompt)
        else {
            return Period::NONE;
        };
        let is_earlier = |ledger, segment: Option<u64>| {
            segment.is_some_and(|segment| segment < self.segments_read(ledger).0)
        };
        let is_prompt = |row: Row| row.evt() == Some(Event::UserPrompt) && row.raw(Key::AgentId).is_none();
        locate::rows(inputs, &[conversation.into()], Reach::NewestHit, is_earlier, is_prompt)
    }

    /// The rows that declare any of an action's payloads erased, oldest first.
    pub fn erasures_of(&self, action: &Action) -> BTreeSet<&Erasure> {
        action.payloads().filter_map(|(_, named)| Some(&**self.erasures.get(&named.sealed()?)?)).collect()
    }

    pub fn erasure_doubt(&self, action: &Action, payloads: &mut PayloadReader) -> Option<ErasureDoubt> {
        payloads.all(action).iter().find_map(|payload| {
            match (&payload.content, self.erasures.contains_key(&payload.named.sealed()?)) {
                (Content::Unopened(Unopened::Erased), false) => Some(ErasureDoubt::Undeclared),
                (Content::Opened(_), true) => Some(ErasureDoubt::StillThere),
                _ => None,
            }
        })
    }
}

fn is_named(row: Row, prefix: &str) -> bool {
    row.text(Key::Chain).is_some_and(|chain| chain.starts_with(prefix))
}

fn erased_by(row: Row) -> impl Iterator<Item = SealedDigest> {
    let listed: Vec<serde_json::Value> = row.parse(Key::Digests).unwrap_or_default();
    listed.into_iter().filter_map(|text| SealedDigest::parse(text.as_str()?.as_bytes()))
}
