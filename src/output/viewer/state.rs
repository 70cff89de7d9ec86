//! What the viewer shows: its actions, the filters on them, and the selection.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::startup_folder::StartupFolder;
use crate::correlate::FactId;
use crate::format::{Event, Key, Status};
use crate::output::listed::Listed;
use crate::output::payload::Secrets;
use crate::output::wording;
use crate::query::live::{ChainState, Snapshot};
use crate::query::payloads::{Needle, PayloadReader};
use crate::query::source_row::short_ref;
use crate::query::{Action, Filter};

/// A search stops after this long, so that keys are answered, and goes on at the next turn of the event loop.
const SEARCH_TIME: Duration = Duration::from_millis(100);

/// The filters that keys set.
#[derive(Default, PartialEq)]
pub struct Narrowing {
    pub conversation: Option<Arc<str>>,
    pub server: Option<String>,
    pub status: Option<Status>,
    pub search: Option<String>,
}

#[derive(Default)]
pub struct Viewer {
    pub(super) title: String,
    pub(super) has_colour: bool,
    pub(super) secrets: Secrets,
    pub(super) reader: PayloadReader,
    /// From the command line.
    filter: Filter,
    pub(super) narrowing: Narrowing,
    /// Whether each action passes the tests that read payloads, by its name and the number of its payloads.
    matches: HashMap<(String, usize), bool>,
    pub(super) lines: Vec<Listed>,
    /// The leads of the actions that the command line's filters on fields accept.
    accepted: HashSet<FactId>,
    pub(super) chain: ChainState,
    /// The indices of the actions that pass the filters.
    pub(super) shown: Vec<usize>,
    /// How many actions the search has yet to look at, and how many calls have no payloads that it can read.
    pub(super) unsearched: usize,
    pub(super) unreadable: usize,
    /// The selected place in `shown`. `None` follows the newest action.
    pub(super) cursor: Option<usize>,
    /// The first place in `shown` that is on the screen, and how many fit.
    pub(super) top: usize,
    pub(super) page: usize,
    /// How far the detail pane is scrolled, if it is open.
    pub(super) detail: Option<usize>,
    /// The search that is being typed.
    pub(super) typing: Option<String>,
}

/// Names an action from the moment that it is open until after it has landed.
fn name_of(action: &Action) -> String {
    match action.lead().fields().number(Key::Call).filter(|_| action.evt == Some(Event::ToolCall)) {
        Some(call) => format!("{} {call}", action.lead().session_id()),
        None => action.chain().unwrap_or_else(|| action.lead().text()).into(),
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
        Self { title, has_colour, secrets, reader, filter, page: 1, ..Self::default() }
    }

    pub fn show(&mut self, Snapshot { actions, accepted }: Snapshot, chain: ChainState) {
        let selected = self.pinned_name();
        self.lines = StartupFolder::default().fold(actions.into_iter().map(Listed::without_gist).collect());
        self.accepted = accepted;
        self.chain = chain;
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
        self.shown.iter().any(|&index| self.lines[index].action.is_open())
    }

    pub(super) fn actions(&self) -> impl DoubleEndedIterator<Item = &Action> {
        self.lines.iter().map(|line| &line.action)
    }

    /// The selected place in `shown`, unless that is empty.
    pub(super) fn selected(&self) -> Option<usize> {
        Some(self.cursor.unwrap_or(usize::MAX).min(self.shown.len().checked_sub(1)?))
    }

    pub(super) fn selected_action(&self) -> Option<&Action> {
        Some(&self.lines[self.shown[self.selected()?]].action)
    }

    /// The selected action's name, unless the selection follows the newest.
    fn pinned_name(&self) -> Option<String> {
        self.cursor.and(self.selected_action()).map(name_of)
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

    /// The value after `current` among those that the actions have, or `None` after the last.
    pub(super) fn next_value<T: Ord>(
        &self,
        current: Option<&T>,
        of: impl Fn(&Action) -> Option<T>,
    ) -> Option<T> {
        let values: BTreeSet<_> = self.actions().filter_map(of).collect();
        values.into_iter().find(|value| Some(value) > current)
    }

    fn apply_filters(&mut self, selected: Option<String>) {
        let Narrowing { conversation, server, status, search } = &self.narrowing;
        let needle = search.as_deref().map(Needle::new);
        let known = std::mem::take(&mut self.matches);
        self.shown.clear();
        self.unsearched = 0;
        self.unreadable = 0;
        let has_key = self.reader.has_key();
        let mut deadline = None;
        for (index, line @ Listed { action, .. }) in self.lines.iter().enumerate().rev() {
            let passes_fields = self.accepted.contains(&action.lead().id)
                && (conversation.is_none() || action.conversation == *conversation)
                && server.as_ref().is_none_or(|server| action.server() == **server)
                && (status.is_none() || (action.is_traffic() && action.status == *status));
            if !passes_fields {
                continue;
            }
            let key = (name_of(action), action.payloads().count());
            if needle.is_some() || self.filter.reads_payloads() {
                let is_readable = action.has_inline_payloads() || (has_key && action.has_sealed_payloads());
                self.unreadable += usize::from(action.is_tool() && !is_readable);
                let now = Instant::now();
                if !known.contains_key(&key) && now > *deadline.get_or_insert(now + SEARCH_TIME) {
                    self.unsearched += 1;
                    continue;
                }
            }
            let is_match = known.get(&key).copied().unwrap_or_else(|| {
                self.filter.accepts_payloads(action, &mut self.reader)
                    && needle
                        .as_ref()
                        .is_none_or(|needle| is_in_line(needle, line) || self.reader.has_text(action, needle))
            });
            self.matches.insert(key, is_match);
            self.shown.extend(is_match.then_some(index));
        }
        self.shown.reverse();
        let place = selected
            .and_then(|name| self.shown.iter().position(|&index| name_of(&self.lines[index].action) == name));
        self.cursor = place.or(self.cursor);
    }
}

fn is_in_line(needle: &Needle, line @ Listed { action, .. }: &Listed) -> bool {
    let chain = action.chain().unwrap_or_default();
    let project = action.place.as_deref().map_or("", wording::project);
    [&wording::name(action), &action.server(), project, short_ref(&chain), &line.notes(" ")]
        .iter()
        .any(|text| needle.is_in_text(text))
}
