//! Tells whether the filter names the conversation of a gateway's rows that name none, as with Gemini CLI.
//!
//! A thread is the exchanges that results tie together. It is of the conversation whose hooks saw its prompts and its calls.

use std::collections::{HashMap, HashSet};

use super::accounts::{Account, Accounts, Exchange, Id, Side};
use super::partners::Partners;
use crate::correlate::TOLERANCE_MS;
use crate::format::Event;
use crate::format::time::UnixMs;
use crate::json::{Canon, Scanner};

/// A prompt reaches the model within this time of its hook, also after some retries.
const PROMPT_DELAY_MS: i64 = 60_000;

#[derive(Default)]
pub struct Threads {
    /// The first exchange of the thread of each later one.
    first: HashMap<Exchange, Exchange>,
    /// By its first exchange: whether the filter names a thread's conversation. `None` if the evidence disagrees.
    is_named: HashMap<Exchange, Option<bool>>,
    /// By gateway session with any such evidence: whether some of it points to a conversation that the filter names.
    gateways: HashMap<Id, bool>,
    /// When such conversations went on, if they do not name themselves to a gateway.
    periods: Vec<(UnixMs, UnixMs)>,
}

impl Threads {
    pub fn new(accounts: &Accounts, partners: &mut Partners) -> Self {
        let mut threads = Self::default();
        for &[earlier, later] in &accounts.sequels {
            let first = threads.first_of(earlier);
            threads.first.entry(later).or_insert(first);
        }
        let all = &accounts.all;
        let mut prompts: Vec<_> =
            all.iter().filter(|account| account.evt == Some(Event::UserPrompt)).collect();
        prompts.sort_by_key(|prompt| prompt.started);
        for (index, account) in all.iter().enumerate() {
            let Some(exchange) = account.exchange.filter(|_| account.matches.conversation.is_none()) else {
                continue;
            };
            let hooked = if account.evt == Some(Event::ModelCall) {
                same_prompts(account, &prompts, partners)
            } else {
                let candidates = partners.candidates(index, Side::Hook);
                candidates.into_iter().map(|hook| all[hook?].matches.conversation).collect()
            };
            if let Some(&Some(is_named)) =
                hooked.first().filter(|first| hooked.iter().all(|one| one == *first))
            {
                let known = threads.is_named.entry(threads.first_of(exchange)).or_insert(Some(is_named));
                known.take_if(|known| *known != is_named);
            }
            if hooked.iter().any(Option::is_some) {
                *threads.gateways.entry(exchange.0).or_default() |= hooked.contains(&Some(true));
            }
        }
        let at_gateways: HashSet<_> = all
            .iter()
            .filter(|account| account.exchange.is_some())
            .filter_map(|account| account.conversation)
            .collect();
        let spans =
            accounts.hook_spans.values().filter(|(conversation, ..)| !at_gateways.contains(conversation));
        threads.periods =
            spans.map(|&(_, first, last)| (first - TOLERANCE_MS, last + TOLERANCE_MS)).collect();
        threads
    }

    fn first_of(&self, exchange: Exchange) -> Exchange {
        self.first.get(&exchange).copied().unwrap_or(exchange)
    }

    /// Whether the filter names the conversation of an account's thread. `None` if that is not known.
    pub fn is_named(&self, account: &Account) -> Option<bool> {
        *self.is_named.get(&self.first_of(account.exchange?))?
    }

    /// Whether a conversation that the filter names may have gone through an account's gateway at the time.
    pub fn may_be_named(&self, account: &Account) -> bool {
        account.exchange.is_some_and(|(session, _)| self.gateways.get(&session) != Some(&false))
            && self.periods.iter().any(|&(first, last)| (first..=last).contains(&account.started))
    }
}

/// For each of the hooks' `prompts` that a model's call carries: whether the filter names its conversation.
fn same_prompts(call: &Account, prompts: &[&Account], partners: &mut Partners) -> Vec<Option<bool>> {
    let until = |time| prompts.partition_point(|prompt| prompt.started <= time);
    let recent = &prompts[until(call.started - PROMPT_DELAY_MS)..until(call.started)];
    let opened =
        call.input.as_ref().filter(|_| !recent.is_empty()).and_then(|input| input.open(partners.reader));
    let mut scanner = Scanner::default();
    let Some(carried) = opened.as_ref().and_then(|opened| scanner.scan(&opened.payload).ok()) else {
        return Vec::new();
    };
    // Several texts are recorded as a list.
    let texts: Vec<_> =
        carried.elements().chain([carried]).map(|text| Canon::default().digest(text)).collect();
    let is_carried = |prompt: &&&Account| {
        let digest = prompt.input.as_ref().and_then(|input| input.plain_digest(partners.reader));
        digest.is_some_and(|digest| texts.contains(&digest))
    };
    recent.iter().filter(is_carried).map(|prompt| prompt.matches.conversation).collect()
}
