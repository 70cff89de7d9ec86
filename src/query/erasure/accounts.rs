//! What each seam says of an action, with nothing joined across seams.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use super::matches::{Matcher, Matches};
use super::mixups::{self, MixUp};
use crate::correlate::{FactId, Mark, Outline, is_script};
use crate::format::sealed::SealedDigest;
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Seam};
use crate::json::Digest;
use crate::ledger::sealed::Opened;
use crate::query::action::Action;
use crate::query::filter::Filter;
use crate::query::payloads::PayloadReader;
use crate::query::source_row::Role;

/// The seams that can each have an account of one call. The first that has one stands for the call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Proxy,
    Hook,
    Model,
}

pub const SIDES: [Side; 3] = [Side::Proxy, Side::Hook, Side::Model];

/// A hash that stands for an id or a name of any length.
pub type Id = u64;

/// A gateway's session, and the number of an exchange in it.
pub type Exchange = (Id, u64);

/// A payload that is opened only if it is needed.
pub enum Input {
    Plain(Digest),
    Sealed { ledger: Arc<Path>, session: String, digest: SealedDigest },
}

impl Input {
    pub fn open(&self, reader: &mut PayloadReader) -> Option<Opened> {
        let Self::Sealed { ledger, session, digest } = self else { return None };
        reader.side_files.open(ledger, session, *digest).ok()
    }

    pub fn plain_digest(&self, reader: &mut PayloadReader) -> Option<Digest> {
        match self {
            Self::Plain(digest) => Some(*digest),
            Self::Sealed { .. } => Some(self.open(reader)?.plain_digest),
        }
    }
}

pub struct Account {
    /// The row that stands for it.
    pub row: FactId,
    /// The index of its tool's name.
    tool: u32,
    pub evt: Option<Event>,
    /// `None` unless it is a call, or a proposal that is one.
    pub side: Option<Side>,
    pub matches: Matches,
    pub started: UnixMs,
    /// `None` for a proposal without a result.
    pub ended: Option<UnixMs>,
    pub conversation: Option<Id>,
    pub call_id: Option<Id>,
    /// Whether the client has put an id of its own in place of the model's.
    pub has_clients_id: bool,
    /// The arguments that it ran with, or the prompt.
    pub input: Option<Input>,
    pub exchange: Option<Exchange>,
}

pub struct Accounts {
    pub(super) all: Vec<Account>,
    /// The account that each action is in, by its lead. A mix-up has two, and this is the later.
    pub(super) of_action: HashMap<FactId, usize>,
    pub(super) mixups: Vec<MixUp>,
    /// Pairs of exchanges that are surely of one conversation: a proposal's, and its result's.
    pub(super) sequels: Vec<[Exchange; 2]>,
    /// By hook session of a conversation that the filter names: that conversation, and the first and the last event.
    pub(super) hook_spans: HashMap<Id, (Id, UnixMs, UnixMs)>,
    /// The time of each gateway session's last row.
    pub(super) gateway_ends: HashMap<Id, UnixMs>,
    hasher: RandomState,
    matcher: Matcher,
    /// By a gateway's session and their number in it.
    proposals: HashMap<(Id, u64), usize>,
    /// The proposals that have no result yet, under their ids and under their names.
    unanswered: HashMap<Id, Vec<usize>>,
    /// By the item id of Codex's scripts: whether the filter names the script's conversation. `None` if such scripts differ.
    scripts: HashMap<Id, Option<bool>>,
}

impl Accounts {
    pub fn new(filter: &Filter) -> Self {
        Self {
            all: Vec::new(),
            of_action: HashMap::new(),
            mixups: Vec::new(),
            sequels: Vec::new(),
            hook_spans: HashMap::new(),
            gateway_ends: HashMap::new(),
            hasher: RandomState::new(),
            matcher: Matcher::new(filter),
            proposals: HashMap::new(),
            unanswered: HashMap::new(),
            scripts: HashMap::new(),
        }
    }

    fn id(&self, text: Option<&str>) -> Option<Id> {
        text.map(|text| self.hasher.hash_one(text))
    }

    /// Takes the next action of a timeline that joins nothing across seams.
    pub fn add(&mut self, action: &Action, outline: Outline, reader: &mut PayloadReader) {
        let halves = mixups::halves(action);
        let arguments = halves.as_ref().and_then(|halves| mixups::differing_arguments(halves, reader));
        let Some((halves, arguments)) = halves.zip(arguments) else {
            return self.add_one(action, outline, reader);
        };
        let beginning = self.all.len();
        for half in &halves {
            self.add_one(half, outline, reader);
        }
        self.all[beginning].side = None;
        self.mixups.push(MixUp {
            session: outline.origin().session,
            accounts: [beginning, beginning + 1],
            arguments,
        });
    }

    fn add_one(&mut self, action: &Action, outline: Outline, reader: &mut PayloadReader) {
        let session = outline.origin().session as Id;
        self.note_time(session, action);
        if action.payloads().next().is_none() {
            return;
        }
        let mut account = self.account_of(action, outline, reader);
        let number = action.lead().fields().number(Key::Proposal).map(|number| (session, number));
        let mut index = self.all.len();
        if action.evt == Some(Event::ToolResult)
            && let Some(proposal) = self.proposal_of(number, &account)
        {
            self.add_result(proposal, &account);
            index = proposal;
        } else {
            if action.evt == Some(Event::ToolProposed) {
                self.proposals.extend(number.map(|number| (number, index)));
                for label in self.labels(&account) {
                    self.unanswered.entry(label).or_default().push(index);
                }
            }
            self.tie_to_script(action, &mut account.matches);
            self.all.push(account);
        }
        self.of_action.insert(outline.lead, index);
    }

    fn note_time(&mut self, session: Id, action: &Action) {
        let written = action.written + 999;
        if action.seam == Some(Seam::Gateway) {
            self.gateway_ends.insert(session, written);
        } else if let Some(conversation) = self.id(action.conversation.as_deref())
            && self.matcher.conversation(action) == Some(true)
            // The end of a session whose harness vanished is written whenever somebody notices.
            && action.evt != Some(Event::SessionEnd)
        {
            let (_, first, last) =
                self.hook_spans.entry(session).or_insert((conversation, action.began, written));
            (*first, *last) = (action.began.min(*first), written.max(*last));
        }
    }

    fn account_of(&self, action: &Action, outline: Outline, reader: &mut PayloadReader) -> Account {
        let (fact, lead) = (outline.fact, action.lead());
        let is_proposal = fact.is(Event::ToolProposed);
        let side = match action.seam {
            _ if is_proposal && !is_script(outline.facts, fact) => {
                (!fact.has(Mark::Hosted) && !outline.origin().is_reviewers).then_some(Side::Model)
            }
            _ if !fact.is_execution() => None,
            Some(Seam::Hook) => Some(Side::Hook),
            _ => Some(Side::Proxy),
        };
        let input = [Role::Prompt, Role::RanArguments, Role::Arguments].into_iter().find_map(|role| {
            let named = lead.payloads().find(|named| named.role == role)?;
            let sealed = |digest| Input::Sealed {
                ledger: lead.ledger.clone(),
                session: lead.session_id().into(),
                digest,
            };
            named.sealed().map(sealed).or_else(|| Digest::parse(named.digest.as_bytes()).map(Input::Plain))
        });
        Account {
            row: outline.lead,
            tool: fact.tool,
            evt: action.evt,
            side,
            matches: self.matcher.of(action, outline, reader),
            started: action.began,
            ended: (!is_proposal)
                .then_some(if side == Some(Side::Hook) { outline.last() } else { fact }.span().last),
            conversation: self.id(action.conversation.as_deref()),
            call_id: self.id(action.field(Key::ToolUseId).as_deref()),
            has_clients_id: false,
            input,
            exchange: lead
                .fields()
                .number(Key::Exchange)
                .map(|exchange| (outline.origin().session as Id, exchange)),
        }
    }

    /// A call that names the script which made it is of that script's conversation.
    fn tie_to_script(&mut self, action: &Action, matches: &mut Matches) {
        let Some(item) = self.id(action.field(Key::ItemId).as_deref()) else { return };
        if action.evt == Some(Event::ToolProposed) {
            self.scripts
                .entry(item)
                .or_insert(matches.conversation)
                .take_if(|&mut known| Some(known) != matches.conversation);
        } else {
            matches.conversation = matches.conversation.or(self.scripts.get(&item).copied().flatten());
        }
    }

    /// A proposal's name within its gateway's session, and then its id.
    fn labels(&self, proposal: &Account) -> Vec<Id> {
        let name = self.hasher.hash_one((proposal.exchange.map(|(session, _)| session), proposal.tool));
        [name].into_iter().chain(proposal.call_id).collect()
    }

    /// A result names its proposal by number, unless another gateway process saw that.
    fn proposal_of(&self, number: Option<(Id, u64)>, result: &Account) -> Option<usize> {
        if let Some(number) = number {
            return self.proposals.get(&number).copied();
        }
        let &[only] = &self.unanswered.get(&result.call_id?)?[..] else { return None };
        self.all[only].may_share_conversation(result).then_some(only)
    }

    fn add_result(&mut self, index: usize, result: &Account) {
        let proposal = &self.all[index];
        let has_its_id = proposal.call_id.is_some() && proposal.call_id == result.call_id;
        let labels = self.labels(proposal);
        // The gateway has made a guess if a proposal of another exchange would have fitted as well.
        let has_no_rival = |label| {
            let mut rivals = self.unanswered.get(label).into_iter().flatten();
            rivals.all(|&rival| self.all[rival].exchange == proposal.exchange)
        };
        if labels.iter().take(if has_its_id { 2 } else { 1 }).any(has_no_rival) {
            self.sequels.extend(proposal.exchange.zip(result.exchange).map(<[_; 2]>::from));
        }
        for label in labels {
            let mut waiting = self.unanswered.remove(&label).unwrap_or_default();
            waiting.retain(|&other| other != index);
            self.unanswered.extend((!waiting.is_empty()).then_some((label, waiting)));
        }
        let proposal = &mut self.all[index];
        proposal.matches.add_result(result.matches);
        proposal.ended = Some(result.started);
        proposal.has_clients_id |= !has_its_id;
    }
}

impl Account {
    pub fn may_share_conversation(&self, other: &Self) -> bool {
        self.conversation.zip(other.conversation).is_none_or(|(own, other)| own == other)
    }
}
