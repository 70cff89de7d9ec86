//! Which tool definitions were added, removed or changed, and when.
//!
//! A server's first listing is the baseline, and order does not count. Only a listing that was read from its
//! first page to its last can show that a tool is gone. The original records no digest for each tool, so its
//! listings show additions and removals alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use crate::format::time::{self, UnixMs};
use crate::format::{Key, Row};

/// Each tool's digest, where known.
type Tools = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, Serialize)]
pub struct ToolChange {
    pub server: String,
    pub tool: String,
    pub change: &'static str,
    pub ts: String,
    pub digest_before: Option<String>,
    pub digest_after: Option<String>,
}

struct Listing<T> {
    server: String,
    time: UnixMs,
    is_whole: bool,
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
    pub fn page(&mut self, row: Row) {
        let (Some(names), Some(session)) = (row.parse::<Vec<String>>(Key::Tools), row.session_id()) else {
            return;
        };
        let digests: BTreeMap<String, String> = row.parse(Key::ToolDigests).unwrap_or_default();
        let is_first = row.flag(Key::FirstPage) != Some(false);
        if is_first {
            self.end(session);
        }
        let listing = self.unfinished.entry(session.into()).or_insert_with(|| {
            let (server, time) =
                (row.text(Key::Server).unwrap_or_default().into(), row.time(Key::Ts).unwrap_or(0));
            Listing { server, time, is_whole: is_first, tools: Tools::new() }
        });
        listing.tools.extend(
            names
                .into_iter()
                .map(|name| (digests.get(&name).cloned(), name))
                .map(|(digest, name)| (name, digest)),
        );
        if row.flag(Key::LastPage) != Some(false) {
            self.unfinished.remove(session).into_iter().for_each(|listing| self.keep(listing));
        }
    }

    /// Ends a session's listing short of its last page.
    pub fn end(&mut self, session: &[u8]) {
        self.unfinished
            .remove(session)
            .into_iter()
            .for_each(|listing| self.keep(Listing { is_whole: false, ..listing }));
    }

    fn keep(&mut self, Listing { server, time, is_whole, tools }: Listing<Tools>) {
        let tools = self.distinct.get(&tools).cloned().unwrap_or_else(|| Arc::new(tools));
        self.distinct.insert(tools.clone());
        self.finished.push(Listing { server, time, is_whole, tools });
    }

    pub fn finish(mut self) -> Vec<ToolChange> {
        self.unfinished.keys().cloned().collect::<BTreeSet<_>>().iter().for_each(|session| self.end(session));
        self.finished.sort_by_key(|listing| listing.time);
        // For each server: its tools, and whether those are all of them.
        let (mut known, mut changes) = (HashMap::<&str, (Tools, bool)>::new(), Vec::new());
        for listing in &self.finished {
            let (tools, is_whole) = known.entry(&listing.server).or_default();
            let mut note = |tool: &str, change, digest_before, digest_after| {
                let (server, ts) = (listing.server.clone(), time::utc(listing.time));
                changes.push(ToolChange {
                    server,
                    tool: tool.into(),
                    change,
                    ts,
                    digest_before,
                    digest_after,
                });
            };
            for (tool, digest) in listing.tools.iter() {
                match (tools.get(tool), digest) {
                    (Some(before), after) if before == after || after.is_none() => continue,
                    (Some(before @ Some(_)), after) => note(tool, "changed", before.clone(), after.clone()),
                    (None, after) if *is_whole => note(tool, "added", None, after.clone()),
                    _ => {}
                }
                tools.insert(tool.clone(), digest.clone());
            }
            if listing.is_whole {
                let (kept, gone): (Tools, Tools) =
                    std::mem::take(tools).into_iter().partition(|(tool, _)| listing.tools.contains_key(tool));
                *tools = kept;
                gone.into_iter().for_each(|(tool, digest)| note(&tool, "removed", digest, None));
                *is_whole = true;
            }
        }
        changes
    }
}
