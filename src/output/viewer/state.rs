//! What the viewer shows: its entries, the filters on them, and the selection.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::format::{Event, Status};
use crate::output::payload::Secrets;
use crate::output::wording;
use crate::query::live::Checked;
use crate::query::payloads::{Needle, PayloadReader};
use crate::query::source_row::short_ref;
use crate::query::{Entry, Filter};

/// A search stops after this long, so that keys are answered, and goes on at the next turn of the event loop.
const SEARCH_TIME: Duration = Duration::from_millis(100);

/// The filters that keys set.
#[derive(Default, PartialEq)]
pub struct Narrowing {
    pub conversation: Option<String>,
    pub server: Option<String>,
    pub status: Option<Status>,
    pub search: Option<String>,
}

pub struct Viewer {
    pub(super) title: String,
    pub(super) has_colour: bool,
    pub(super) secrets: Secrets,
    pub(super) reader: PayloadReader,
    /// From the command line.
    filter: Filter,
    pub(super) narrowing: Narrowing,
    /// Whether each entry passes the tests that read payloads, by its name and the number of its payloads.
    matches: HashMap<(String, usize), bool>,
    pub(super) entries: Vec<Entry>,
    pub(super) checked: Checked,
    /// The indices of the entries that pass the filters.
    pub(super) shown: Vec<usize>,
    /// How many entries the search has yet to look at, and how many calls have no payloads that it can read.
    pub(super) unsearched: usize,
    pub(super) unreadable: usize,
    /// The selected place in `shown`. `None` follows the newest entry.
    pub(super) cursor: Option<usize>,
    /// The first place in `shown` that is on the screen, and how many fit.
    pub(super) top: usize,
    pub(super) page: usize,
    /// How far the detail pane is scrolled, if it is open.
    pub(super) detail: Option<usize>,
    /// The search that is being typed.
    pub(super) typing: Option<String>,
}

/// Names an entry from the moment that it is open until after it has landed.
fn name_of(entry: &Entry) -> String {
    match entry.ids.call.filter(|_| entry.evt == Some(Event::ToolCall)) {
        Some(call) => format!("{} {call}", entry.session_key),
        None => entry.ids.chain.clone().unwrap_or_else(|| entry.rows[0].text.clone()),
    }
}

impl Viewer {
    pub fn new(
        title: String,
        filter: Filter,
        reader: PayloadReader,
        secrets: Secrets,
        has_colour: bool,
    ) -> Self {
        Self {
            title,
            has_colour,
            secrets,
            reader,
            filter,
            narrowing: Narrowing::default(),
            matches: HashMap::new(),
            entries: Vec::new(),
            checked: Checked::default(),
            shown: Vec::new(),
            unsearched: 0,
            unreadable: 0,
            cursor: None,
            top: 0,
            page: 1,
            detail: None,
            typing: None,
        }
    }

    pub fn set_entries(&mut self, entries: Vec<Entry>, checked: Checked) {
        let selected = self.pinned_name();
        self.entries = entries;
        self.checked = checked;
        self.apply_filters(selected);
    }

    /// Does a little more of a search, and returns whether one was unfinished.
    pub fn search_on(&mut self) -> bool {
        let was_unfinished = self.unsearched > 0;
        if was_unfinished {
            self.apply_filters(self.pinned_name());
        }
        was_unfinished
    }

    pub fn has_open_calls(&self) -> bool {
        self.shown.iter().any(|&index| self.entries[index].is_open())
    }

    /// The selected place in `shown`, unless that is empty.
    pub(super) fn selected(&self) -> Option<usize> {
        Some(self.cursor.unwrap_or(usize::MAX).min(self.shown.len().checked_sub(1)?))
    }

    pub(super) fn selected_entry(&self) -> Option<&Entry> {
        Some(&self.entries[self.shown[self.selected()?]])
    }

    /// The selected entry's name, unless the selection follows the newest.
    fn pinned_name(&self) -> Option<String> {
        self.cursor.and(self.selected_entry()).map(name_of)
    }

    pub(super) fn narrow(&mut self, change: impl FnOnce(&mut Narrowing)) {
        let selected = self.pinned_name();
        let search = self.narrowing.search.clone();
        change(&mut self.narrowing);
        if self.narrowing.search != search {
            self.matches.clear();
        }
        self.apply_filters(selected);
    }

    /// The value after `current` among those that the entries have, or `None` after the last.
    pub(super) fn next_value<T: Ord>(
        &self,
        current: Option<&T>,
        of: impl Fn(&Entry) -> Option<T>,
    ) -> Option<T> {
        let values: BTreeSet<_> = self.entries.iter().filter_map(of).collect();
        values.into_iter().find(|value| Some(value) > current)
    }

    fn apply_filters(&mut self, selected: Option<String>) {
        let Narrowing { conversation, server, status, search } = &self.narrowing;
        let needle = search.as_deref().map(Needle::new);
        let known = std::mem::take(&mut self.matches);
        self.shown.clear();
        self.unsearched = 0;
        self.unreadable = 0;
        let has_key = !self.reader.side_files.identities.is_empty();
        let mut deadline = None;
        for (index, entry) in self.entries.iter().enumerate().rev() {
            let passes_fields = self.filter.accepts_fields(entry)
                && (conversation.is_none() || entry.who.conversation == *conversation)
                && server.as_ref().is_none_or(|server| entry.server == *server)
                && (status.is_none() || (entry.is_traffic() && entry.status == *status));
            if !passes_fields {
                continue;
            }
            let key = (name_of(entry), entry.payloads().count());
            if needle.is_some() || self.filter.reads_payloads() {
                let is_readable = entry.has_inline_payloads() || (has_key && entry.has_sealed_payloads());
                self.unreadable += usize::from(entry.is_tool() && !is_readable);
                let now = Instant::now();
                if !known.contains_key(&key) && now > *deadline.get_or_insert(now + SEARCH_TIME) {
                    self.unsearched += 1;
                    continue;
                }
            }
            let is_match = known.get(&key).copied().unwrap_or_else(|| {
                self.filter.accepts(entry, &mut self.reader)
                    && needle
                        .as_ref()
                        .is_none_or(|needle| is_in_line(needle, entry) || self.reader.has_text(entry, needle))
            });
            self.matches.insert(key, is_match);
            self.shown.extend(is_match.then_some(index));
        }
        self.shown.reverse();
        let place = selected
            .and_then(|name| self.shown.iter().position(|&index| name_of(&self.entries[index]) == name));
        self.cursor = place.or(self.cursor);
    }
}

fn is_in_line(needle: &Needle, entry: &Entry) -> bool {
    let chain = entry.ids.chain.as_deref().map_or("", short_ref);
    [wording::name(entry), &entry.server, chain, &wording::notes(entry, " ")]
        .iter()
        .any(|text| needle.is_in_text(text))
}
