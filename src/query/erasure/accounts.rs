//! What each seam says of an action, with nothing joined across seams.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use super::matches::{Matcher, Matches};
use super::mixups::{self, MixUp};
use crate::format::sealed::SealedDigest;
use crate::format::time::UnixMs;
use crate::format::{Event, Seam};
use crate::json::Digest;
use crate::ledger::sealed::Opened;
use crate::query::entry::Entry;
use crate::query::filter::Filter;
use crate::query::join::Links;
use crate::query::payloads::PayloadReader;
use crate::query::reconcile::{Release, is_execution, is_script};
use crate::query::source_row::Role;
use crate::query::timeline::{RoundsAs, Timeline};

/// Shows `visit` each call with its rounds and outcomes, and each other row alone. The `links` of an entry are still in it.
pub fn for_each_unjoined<E>(
    entries: impl Iterator<Item = Entry>,
    mut visit: impl FnMut(Entry) -> Result<(), E>,
) -> Result<(), E> {
    let call_of = |entry: &Entry| (entry.session_key.clone(), entry.ids.call, entry.time);
    let mut timeline = Timeline::new(RoundsAs::OneEntry);
    let mut links_taken = HashMap::new();
    for entry in entries.map(Some).chain([None]) {
        match entry {
            Some(entry) if entry.seam == Some(Seam::Gateway) => visit(entry)?,
            Some(mut entry) => {
                if let Some(Links::Call { awaits, .. } | Links::HookedCall { awaits, .. }) = entry.links {
                    let links = entry.links.replace(Links::Call { awaits, proxied: None });
                    links_taken.insert(call_of(&entry), links);
                }
                timeline.push(Entry { proxied: None, ..entry });
            }
            None => timeline.flush(Release::All),
        }
        while let Some(entry) = timeline.pop() {
            visit(Entry { links: links_taken.remove(&call_of(&entry)).flatten(), ..entry })?;
        }
    }
    Ok(())
}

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
    pub evt: Option<Event>,
    /// `None` unless it is a call, or a proposal that is one.
    pub side: Option<Side>,
    pub matches: Matches,
    pub started: UnixMs,
    /// `None` for a proposal without a result.
    pub ended: Option<UnixMs>,
    pub conversation: Option<Id>,
    pub tool: String,
    pub has_namespace: bool,
    pub call_id: Option<Id>,
    /// Whether the client has put an id of its own in place of the model's.
    pub has_clients_id: bool,
    /// The arguments that it ran with, or the prompt.
    pub input: Option<Input>,
    pub links: Option<Links>,
    pub exchange: Option<Exchange>,
}

pub struct Accounts {
    pub(super) all: Vec<Account>,
    /// The account that each entry is in, by [`key`].
    pub(super) of_entry: HashMap<Id, usize>,
    pub(super) mixups: Vec<MixUp>,
    /// Pairs of exchanges that are surely of one conversation: a proposal's, and its result's.
    pub(super) sequels: Vec<[Exchange; 2]>,
    /// By hook session of a conversation that the filter names: that conversation, and the first and the last event.
    pub(super) hook_spans: HashMap<Id, (Id, UnixMs, UnixMs)>,
    /// The time of each gateway session's last row.
    pub(super) gateway_ends: HashMap<Id, UnixMs>,
    pub(super) hasher: RandomState,
    matcher: Matcher,
    /// By a gateway's session and their number in it.
    proposals: HashMap<(Id, u64), usize>,
    /// The proposals that have no result yet, under their ids and under their names.
    unanswered: HashMap<Id, Vec<usize>>,
    /// By the item id of Codex's scripts: whether the filter names the script's conversation. `None` if such scripts differ.
    scripts: HashMap<Id, Option<bool>>,
}

/// Names an entry in each reading of a ledger, also if its row was still in flight in the one before.
pub fn key(hasher: &RandomState, entry: &Entry) -> Id {
    let digest = entry.payloads().next().map(|(_, named)| &named.digest);
    let proposal = entry.model_side.as_ref().map(|side| (side.exchange, side.proposal));
    hasher.hash_one((
        &entry.session_key,
        entry.evt.map(Event::word),
        entry.time,
        entry.ids.call,
        proposal,
        digest,
    ))
}

impl Accounts {
    pub fn new(filter: &Filter) -> Self {
        Self {
            all: Vec::new(),
            of_entry: HashMap::new(),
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

    fn id(&self, text: &Option<String>) -> Option<Id> {
        text.as_ref().map(|text| self.hasher.hash_one(text))
    }

    /// Takes the next entry of [`for_each_unjoined`].
    pub fn add(&mut self, entry: Entry, reader: &mut PayloadReader) {
        let halves = mixups::halves(&entry);
        let arguments = halves.as_ref().and_then(|halves| mixups::differing_arguments(halves, reader));
        let Some((halves, arguments)) = halves.zip(arguments) else { return self.add_one(entry, reader) };
        let beginning = self.all.len();
        for half in halves {
            self.add_one(half, reader);
        }
        self.all[beginning].side = None;
        self.mixups.push(MixUp {
            session: entry.session_key,
            accounts: [beginning, beginning + 1],
            arguments,
        });
    }

    fn add_one(&mut self, mut entry: Entry, reader: &mut PayloadReader) {
        let session = self.hasher.hash_one(&entry.session_key);
        self.note_time(session, &entry);
        if entry.payloads().next().is_none() {
            return;
        }
        let mut account = self.account_of(session, &entry, reader);
        account.links = entry.links.take();
        let number = entry.model_side.as_ref().and_then(|side| side.proposal).map(|number| (session, number));
        let mut index = self.all.len();
        if entry.evt == Some(Event::ToolResult)
            && let Some(proposal) = self.proposal_of(number, &account)
        {
            self.add_result(proposal, &account);
            index = proposal;
        } else {
            if entry.evt == Some(Event::ToolProposed) {
                self.proposals.extend(number.map(|number| (number, index)));
                for label in self.labels(&account) {
                    self.unanswered.entry(label).or_default().push(index);
                }
            }
            self.tie_to_script(&entry, &mut account.matches);
            self.all.push(account);
        }
        self.of_entry.insert(key(&self.hasher, &entry), index);
    }

    fn note_time(&mut self, session: Id, entry: &Entry) {
        let written = entry.written + 999;
        if entry.seam == Some(Seam::Gateway) {
            self.gateway_ends.insert(session, written);
        } else if let Some(conversation) = self.id(&entry.who.conversation)
            && self.matcher.conversation(entry) == Some(true)
            // The end of a session whose harness vanished is written whenever somebody notices.
            && entry.evt != Some(Event::SessionEnd)
        {
            let (_, first, last) =
                self.hook_spans.entry(session).or_insert((conversation, entry.time, written));
            (*first, *last) = (entry.time.min(*first), written.max(*last));
        }
    }

    fn account_of(&self, session: Id, entry: &Entry, reader: &mut PayloadReader) -> Account {
        let model_side = entry.model_side.as_deref();
        let is_proposal = entry.evt == Some(Event::ToolProposed);
        let side = match entry.seam {
            _ if is_proposal && !is_script(entry) => {
                model_side.filter(|side| !side.is_hosted && !side.is_reviewers).map(|_| Side::Model)
            }
            _ if !is_execution(entry) => None,
            Some(Seam::Hook) => Some(Side::Hook),
            _ => Some(Side::Proxy),
        };
        let input = [Role::Prompt, Role::RanArguments, Role::Arguments].into_iter().find_map(|role| {
            let named = entry.rows.first()?.payloads.iter().find(|named| named.role == role)?;
            let sealed = |digest| Input::Sealed {
                ledger: entry.ledger.clone(),
                session: entry.session_key.clone(),
                digest,
            };
            named.sealed().map(sealed).or_else(|| Digest::parse(named.digest.as_bytes()).map(Input::Plain))
        });
        Account {
            evt: entry.evt,
            side,
            matches: self.matcher.of(entry, reader),
            started: entry.time,
            // `ts` has whole seconds.
            ended: (!is_proposal).then_some(entry.written + 999),
            conversation: self.id(&entry.who.conversation),
            tool: entry.name.clone().unwrap_or_default(),
            has_namespace: model_side.is_some_and(|side| side.namespace.is_some()),
            call_id: self.id(&entry.ids.tool_use_id),
            has_clients_id: false,
            input,
            links: None,
            exchange: model_side.and_then(|side| Some((session, side.exchange?))),
        }
    }

    /// A call that names the script which made it is of that script's conversation.
    fn tie_to_script(&mut self, entry: &Entry, matches: &mut Matches) {
        let Some(item) = self.id(&entry.ids.item_id) else { return };
        if entry.evt == Some(Event::ToolProposed) {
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
        let name = self.hasher.hash_one((proposal.exchange.map(|(session, _)| session), &proposal.tool));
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
