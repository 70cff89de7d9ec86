//! Applies the filters to entries, and says afterwards what the search could not look into.

use super::outcome::{Exit, Failure};
use super::payloads;
use super::query::Filters;
use super::stderr::warn;
use crate::english::counted;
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
}

impl Selection {
    pub fn new(filters: Filters, reader: PayloadReader, secrets: Secrets) -> Result<Self, Failure> {
        Ok(Self { filter: filters.filter()?, reader, secrets, calls: 0, calls_without_payloads: 0 })
    }

    pub fn accepts(&mut self, entry: &Entry) -> bool {
        if entry.is_tool() && self.filter.accepts_fields(entry) {
            self.calls += 1;
            self.calls_without_payloads +=
                u64::from(!entry.has_inline_payloads() && !entry.has_sealed_payloads());
        }
        self.filter.accepts(entry, &mut self.reader)
    }

    pub fn add_gist(&mut self, entry: &mut Entry) {
        self.reader.check_join(entry);
        entry.gist = self.reader.input(entry).and_then(|input| payload::gist(&input, self.secrets));
    }

    /// `shows_payloads` says that the user expects to see some, and so should be told why there are none.
    pub fn judge(&self, shows_payloads: bool) -> Exit {
        let is_search = self.filter.grep.is_some();
        let lacking = self.calls_without_payloads;
        if lacking > 0 && (is_search || (shows_payloads && lacking == self.calls)) {
            warn(format_args!(
                "only digests were kept of {}, so there is nothing to {}; record with --seal RECIPIENT or --raw to keep payloads",
                counted(lacking, "call"),
                if is_search { "search" } else { "show" }
            ));
        }
        payloads::judge(&self.reader.troubles, shows_payloads || self.filter.reads_payloads())
    }
}
