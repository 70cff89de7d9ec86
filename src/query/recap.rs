//! For `show ID`: all that one conversation did, what of that is worth a look, and whether its record is whole.

use std::collections::BTreeSet;

use super::action::Action;
use super::changes::Changes;
use super::conversations::Conversation;
use super::error::RecordError;
use super::filter::Filter;
use super::payloads::{Content, PayloadReader};
use super::record::Record;
use super::search::Search;
use super::source_row::{Role, RowTrust};
use super::who::ConversationName;
use crate::audit::coverage::Coverage;
use crate::audit::losses::Loss;
use crate::audit::sessions::Cause;
use crate::command::redact;
use crate::correlate::Class;
use crate::format::{Seam, Status};
use crate::json::{Scanner, string};
use crate::ledger::read::Judgement;
use crate::ledger::sealed::Unopened;
use crate::protocol::harness::{Work, edited_paths};

/// Rows that were lost this close to a conversation's may have been its first or its last.
const LOSS_MARGIN_MS: i64 = 3_600_000;

/// One action of the conversation, with what its payloads show.
pub struct Step {
    pub action: Action,
    pub is_call: bool,
    pub work: Work,
    /// The files that it set out to edit.
    pub edited: Vec<String>,
    pub changes: Option<Changes>,
    /// The kind of each secret of a known shape, with the payload that first holds it.
    pub secrets: Vec<(&'static str, Role)>,
    /// None of its payloads was kept, or one of them cannot be opened.
    pub is_unread: bool,
    /// How bad it is that a sealed payload is not in its side file, or is altered there.
    payload_loss: Judgement,
}

impl Step {
    fn new(action: Action, is_call: bool, reader: &mut PayloadReader) -> Self {
        let work = action.work();
        let input = (work == Work::Edit).then(|| reader.input(&action)).flatten();
        let edited =
            input.and_then(|input| Some(edited_paths(Scanner::default().scan(input.content.json()?).ok()?)));
        let (mut secrets, mut payloads) = (Vec::new(), reader.all(&action));
        payloads.retain(|payload| !payload.row.is_guess && payload.named.role != Role::ResumeId);
        // A list of changes is our own, and was never sent to a model.
        let sent = payloads.iter().filter(|payload| payload.named.role != Role::Changes);
        for (json, role) in sent.filter_map(|payload| Some((payload.content.json()?, payload.named.role))) {
            // A tool's result is often JSON inside a JSON string, so escapes are undone twice.
            for kind in redact::known_secrets(&string::visible(&string::decode(&string::decode(json)))) {
                secrets.extend(secrets.iter().all(|&(known, _)| known != kind).then_some((kind, role)));
            }
        }
        let is_unread = !payloads.is_empty()
            && (payloads.iter().all(|payload| payload.content.json().is_none())
                || payloads
                    .iter()
                    .any(|payload| payload.named.is_sealed() && payload.content.json().is_none()));
        let payload_loss = Judgement::worst(payloads.iter().map(|payload| match payload.content {
            Content::Unopened(Unopened::Altered(_)) => Judgement::Bad,
            Content::Unopened(
                Unopened::NoSideFile(_) | Unopened::NotInSideFile(_) | Unopened::Unreadable(_),
            ) => Judgement::Unsure,
            _ => Judgement::Good,
        }));
        let changes = Changes::of(&action, reader);
        Self {
            changes,
            is_call,
            payload_loss,
            work,
            edited: edited.unwrap_or_default(),
            secrets,
            is_unread,
            action,
        }
    }

    /// Whether the call ended in an error, was never answered, or was cut short.
    pub fn has_failed(&self) -> bool {
        self.action.status.is_some_and(|status| status.is_failure() || status == Status::Cancelled)
    }

    pub fn is_compared(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| !changes.compared.is_gap())
    }

    /// Whether the call ran to its end, and is not known to have failed.
    pub fn has_returned(&self) -> bool {
        matches!(self.action.status, Some(Status::Ok | Status::Unknown))
    }
}

/// What keeps the record of a conversation from being known as whole.
pub enum Doubt<'a> {
    /// The chain of a ledger that has its rows is broken, or covers only some rows.
    Chain(Judgement),
    Session(&'a Cause),
    /// Rows of that time were lost, which may have been its own.
    Loss(&'a Loss),
    /// This many of its calls are findings of `reconcile`.
    Disagreements(u64),
    /// This many of its actions lack a sealed payload that was neither erased nor pruned.
    LostPayloads(u64, Judgement),
    /// A session of it began before the rows that there are.
    LacksStart,
    /// Only a gateway saw it.
    LacksHooks,
    /// A session of it has no end yet.
    GoesOn,
}

impl Doubt<'_> {
    pub fn judgement(&self) -> Judgement {
        match self {
            Self::Chain(judgement) | Self::LostPayloads(_, judgement) => *judgement,
            Self::Session(cause) if cause.is_certain() => Judgement::Bad,
            Self::Disagreements(_) => Judgement::Bad,
            Self::Session(_) | Self::Loss(_) | Self::LacksStart | Self::LacksHooks => Judgement::Unsure,
            Self::GoesOn => Judgement::Good,
        }
    }
}

pub struct Recap<'a> {
    /// In the order in which they began.
    pub steps: Vec<Step>,
    pub doubts: Vec<Doubt<'a>>,
    /// How many of its rows are in a ledger, and whether evidence covers the one that it covers least.
    pub rows: u64,
    pub coverage: Coverage<'a>,
}

impl<'a> Recap<'a> {
    pub fn new(
        record: &'a Record,
        conversation: &Conversation,
        search: &mut Search,
    ) -> Result<Self, RecordError> {
        let timeline = &record.timeline;
        search.filter = Filter {
            conversations: vec![ConversationName::new(conversation.id.to_string())],
            ..Filter::default()
        };
        let (leads, mut steps) = (search.select(timeline, |_| true), Vec::new());
        let examine = |actions: Vec<Action>, reader: &mut PayloadReader| {
            let step = |action: Action| {
                let is_call = timeline.outline(action.lead().id).is_call();
                Step::new(action, is_call, reader)
            };
            Vec::from_iter(actions.into_iter().map(step))
        };
        search.run(timeline, &leads, examine, |some| {
            steps.extend(some);
            Ok::<_, RecordError>(())
        })?;
        steps.sort_by_key(|step| step.action.began);
        let landed =
            || steps.iter().flat_map(|step| &step.action.rows).filter(|row| row.trust != RowTrust::Pending);
        let coverage = landed().map(|row| record.coverage(row)).min_by_key(|coverage| match coverage {
            Coverage::Doubted(..) => 0,
            Coverage::NotAsked | Coverage::NotYet => 1,
            Coverage::Covered(_) => 2,
        });
        Ok(Self {
            doubts: doubts(record, &steps),
            rows: landed().count() as u64,
            coverage: coverage.unwrap_or(Coverage::NotAsked),
            steps,
        })
    }

    /// Whether nothing is known to be missing, or may be.
    pub fn wholeness(&self) -> Judgement {
        let evidence =
            if let Coverage::Doubted(judgement, _) = self.coverage { judgement } else { Judgement::Good };
        Judgement::worst(self.doubts.iter().map(Doubt::judgement).chain([evidence]))
    }
}

fn doubts<'a>(record: &'a Record, steps: &[Step]) -> Vec<Doubt<'a>> {
    let facts = &record.timeline.facts;
    let rows = || steps.iter().flat_map(|step| &step.action.rows);
    let origins = || rows().map(|row| facts.origin(&facts[row.id]));
    let sessions = BTreeSet::from_iter(origins().flat_map(|origin| &facts.sessions[origin.session].names));
    let hook_sessions = || {
        origins()
            .filter(|origin| origin.seam == Some(Seam::Hook))
            .map(|origin| &facts.sessions[origin.session])
    };
    let span = rows().map(|row| facts[row.id].span()).reduce(|all, one| all.join(Some(one)));
    let mut doubts = Vec::new();
    for ledger in BTreeSet::from_iter(origins().map(|origin| origin.ledger))
        .into_iter()
        .map(|index| &record.audited.ledgers[index])
    {
        doubts.extend((ledger.chain() != Judgement::Good).then(|| Doubt::Chain(ledger.chain())));
        let own = ledger.findings.iter().filter(|finding| sessions.contains(&finding.session));
        doubts.extend(own.map(|finding| Doubt::Session(&finding.cause)));
        let may_be_own = |loss: &&Loss| {
            span.is_some_and(|span| loss.extent().period.overlaps(span.widened(LOSS_MARGIN_MS)))
        };
        doubts.extend(ledger.losses.iter().filter(may_be_own).map(Doubt::Loss));
    }
    let findings =
        steps.iter().filter(|step| step.action.class.is_some_and(Class::is_finding)).count() as u64;
    let losses = || steps.iter().map(|step| step.payload_loss).filter(|&loss| loss != Judgement::Good);
    doubts.extend(losses().max().map(|worst| Doubt::LostPayloads(losses().count() as u64, worst)));
    doubts.extend((findings > 0).then_some(Doubt::Disagreements(findings)));
    doubts.extend(hook_sessions().any(|session| session.lacks_start).then_some(Doubt::LacksStart));
    doubts.extend(hook_sessions().next().is_none().then_some(Doubt::LacksHooks));
    doubts.extend(hook_sessions().any(|session| !session.has_ended).then_some(Doubt::GoesOn));
    doubts
}
