//! Which tool definitions were added, removed or changed, and when.
//!
//! Each log has its own history of a server, since two machines may run different versions of it. The first listing is the baseline, and order does not count. Only a listing that was read from its
//! first page to its last can show that a tool is gone. The original records no digest for each tool, so its
//! listings show additions and removals alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::format::time::UnixMs;
use crate::format::{Key, Row};
use crate::ledger::names;

/// Tools by name, each with the digest of its definition where that is known.
type Tools = BTreeMap<String, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Added,
    Removed,
    Changed,
}

#[derive(Clone, Debug)]
pub struct ToolChange {
    /// The ledger that holds the listing which shows the change.
    pub file: PathBuf,
    pub server: String,
    pub tool: String,
    pub change: Change,
    pub time: UnixMs,
    pub digest_before: Option<String>,
    pub digest_after: Option<String>,
}

struct Listing<T> {
    /// The index of its ledger.
    file: usize,
    server: String,
    time: UnixMs,
    /// True if every page was seen, from the first to the last.
    is_whole: bool,
    /// Its latest page had an empty cursor. If the client asks for no more, that page was the last.
    may_have_ended: bool,
    tools: T,
}

#[derive(Default)]
pub struct Changes {
    /// By session: the pages so far.
    unfinished: HashMap<Vec<u8>, Listing<Tools>>,
    finished: Vec<Listing<Arc<Tools>>>,
    /// Most listings are the same as an earlier one, and share its memory.
    distinct: BTreeSet<Arc<Tools>>,
}

impl Changes {
    /// Takes a `tools_list` row.
    pub fn page(&mut self, row: Row, file: usize) {
        let Some(names) = row.parse::<Vec<String>>(Key::Tools) else { return };
        let Some(session) = row.session_id() else { return };
        let digests: BTreeMap<String, String> = row.parse(Key::ToolDigests).unwrap_or_default();
        let is_first = row.flag(Key::FirstPage) != Some(false);
        if is_first {
            self.cut_short(session);
        }
        let listing = self.unfinished.entry(session.into()).or_insert_with(|| Listing {
            file,
            server: row.text(Key::Server).unwrap_or_default().into(),
            time: row.time(Key::Ts).unwrap_or(0),
            is_whole: is_first,
            may_have_ended: false,
            tools: Tools::new(),
        });
        listing.may_have_ended = row.flag(Key::EmptyCursor) == Some(true);
        for name in names {
            let digest = digests.get(&name).cloned();
            listing.tools.insert(name, digest);
        }
        if row.flag(Key::LastPage) != Some(false)
            && let Some(listing) = self.unfinished.remove(session)
        {
            self.keep(listing);
        }
    }

    /// Ends the listing that a session has begun, if any, without its last page.
    pub fn cut_short(&mut self, session: &[u8]) {
        if let Some(listing) = self.unfinished.remove(session) {
            self.keep(Listing { is_whole: listing.is_whole && listing.may_have_ended, ..listing });
        }
    }

    fn keep(&mut self, Listing { file, server, time, is_whole, may_have_ended, tools }: Listing<Tools>) {
        let tools = self.distinct.get(&tools).cloned().unwrap_or_else(|| Arc::new(tools));
        self.distinct.insert(tools.clone());
        self.finished.push(Listing { file, server, time, is_whole, may_have_ended, tools });
    }

    /// Compares each server's listings in the order of their times. Files that another program renamed are one log.
    pub fn finish(mut self, ledgers: &[PathBuf]) -> Vec<ToolChange> {
        for session in self.unfinished.keys().cloned().collect::<BTreeSet<_>>() {
            self.cut_short(&session);
        }
        self.finished.sort_by_key(|listing| listing.time);
        let mut servers = HashMap::<_, KnownTools>::new();
        let logs: Vec<_> =
            ledgers.iter().map(|path| names::rotated_from(path).unwrap_or_else(|| path.clone())).collect();
        let mut changes = Vec::new();
        for listing in &self.finished {
            let known = servers.entry((&logs[listing.file], &listing.server)).or_default();
            known.update(listing, &ledgers[listing.file], &mut changes);
        }
        changes
    }
}

/// What the listings so far say of one server.
#[derive(Default)]
struct KnownTools {
    tools: Tools,
    /// True once a whole listing was seen. Until then, an unknown tool may have been there all along.
    are_all: bool,
}

impl KnownTools {
    fn update(&mut self, listing: &Listing<Arc<Tools>>, file: &Path, changes: &mut Vec<ToolChange>) {
        let mut note = |tool: &str, change, digest_before, digest_after| {
            changes.push(ToolChange {
                file: file.into(),
                server: listing.server.clone(),
                tool: tool.into(),
                change,
                time: listing.time,
                digest_before,
                digest_after,
            });
        };
        for (tool, digest) in listing.tools.iter() {
            match (self.tools.get(tool), digest) {
                (Some(before), after) if before == after || after.is_none() => continue,
                (Some(before @ Some(_)), after) => note(tool, Change::Changed, before.clone(), after.clone()),
                (None, after) if self.are_all => note(tool, Change::Added, None, after.clone()),
                _ => {}
            }
            self.tools.insert(tool.clone(), digest.clone());
        }
        if listing.is_whole {
            self.are_all = true;
            self.tools.retain(|tool, digest| {
                let is_listed = listing.tools.contains_key(tool);
                if !is_listed {
                    note(tool, Change::Removed, digest.take(), None);
                }
                is_listed
            });
        }
    }
}
