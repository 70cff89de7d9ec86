//! Applies the filters to entries, and says afterwards what the search could not look into.

use super::outcome::{Exit, Failure};
use super::payloads;
use super::query::Filters;
use super::stderr::warn;
use crate::english::counted;
use crate::format::Event;
use crate::ledger::sealed::Unopened;
use crate::output::payload::{self, Secrets};
use crate::query::payloads::PayloadReader;
use crate::query::{Entry, Filter};

pub struct Selection {
    pub filter: Filter,
    pub reader: PayloadReader,
    pub secrets: Secrets,
    /// The calls that the filters on fields accept, and those among them that have no more than plain digests.
    calls: u64,
    calls_without_payloads: u64,
    /// Whether the filters on fields accept a prompt that has no more than a plain digest.
    has_prompt_without_payload: bool,
    has_told_of_digests: bool,
    troubles_told: usize,
}

impl Selection {
    pub fn new(filters: Filters, reader: PayloadReader, secrets: Secrets) -> Result<Self, Failure> {
        Ok(Self {
            filter: filters.filter()?,
            reader,
            secrets,
            calls: 0,
            calls_without_payloads: 0,
            has_prompt_without_payload: false,
            has_told_of_digests: false,
            troubles_told: 0,
        })
    }

    pub fn accepts(&mut self, entry: &Entry) -> bool {
        let lacks_payloads = || {
            entry.payloads().next().is_some() && !entry.has_inline_payloads() && !entry.has_sealed_payloads()
        };
        if entry.is_tool() && self.filter.accepts_fields(entry) {
            self.calls += 1;
            self.calls_without_payloads += u64::from(lacks_payloads());
        } else if entry.evt == Some(Event::UserPrompt) && self.filter.accepts_fields(entry) {
            self.has_prompt_without_payload |= lacks_payloads();
        }
        self.filter.accepts(entry, &mut self.reader)
    }

    pub fn add_gist(&mut self, entry: &mut Entry) {
        self.reader.check_join(entry);
        entry.gist = payload::gist(entry, &mut self.reader, self.secrets);
    }

    /// Like [`Self::judge`], for a command whose answer is what it found: a search that could not look into every payload
    /// does not show that nothing else matches.
    pub fn judge_search(&mut self, shows_payloads: bool) -> Exit {
        let exit = self.judge(shows_payloads);
        let is_search = self.filter.grep.is_some();
        if is_search && self.has_prompt_without_payload && self.calls_without_payloads == 0 {
            warn(
                "only digests were kept of some prompts, and digests cannot be searched; record with --seal RECIPIENT or --raw",
            );
        }
        let met_digests = is_search && (self.calls_without_payloads > 0 || self.has_prompt_without_payload);
        let lacked_key = self.filter.reads_payloads() && self.reader.troubles.contains(&Unopened::NoIdentity);
        if met_digests || lacked_key { exit.max(Exit::CouldNotLook) } else { exit }
    }

    /// Says what could not be searched or opened, each thing only once however often this is called. `shows_payloads`
    /// says that the user expects to see some, and so should be told why there are none.
    pub fn judge(&mut self, shows_payloads: bool) -> Exit {
        let is_search = self.filter.grep.is_some();
        let lacking = self.calls_without_payloads;
        let is_worth_saying = lacking > 0 && (is_search || (shows_payloads && lacking == self.calls));
        if is_worth_saying && !std::mem::replace(&mut self.has_told_of_digests, true) {
            warn(format_args!(
                "only digests were kept of {}, and digests cannot be {}; record with --seal RECIPIENT or --raw to keep payloads",
                counted(lacking, "call"),
                if is_search { "searched" } else { "shown as payloads" }
            ));
        }
        let told = std::mem::replace(&mut self.troubles_told, self.reader.troubles.len());
        payloads::judge(&self.reader.troubles[told..], shows_payloads || self.filter.reads_payloads())
    }
}
