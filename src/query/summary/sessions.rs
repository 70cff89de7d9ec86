//! Sums up each session for `report`, and each server over its sessions.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Key, Row, Seam};

const LISTED_SESSIONS: usize = 500;

/// By the server's label and its seam.
pub type Servers = BTreeMap<(String, Option<Seam>), ServerSummary>;

#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub id: String,
    pub server: String,
    pub seam: Option<Seam>,
    pub client: Option<String>,
    pub principal: Option<String>,
    /// The index of the ledger in which its first row was read.
    pub file: usize,
    pub first: UnixMs,
    pub last: UnixMs,
    pub calls: u64,
    /// The `reason` for its end, or `None` while there is no `session_end`.
    pub end: Option<String>,
    /// True if the first of its rows that was read is its very first.
    has_begun: bool,
    /// How many of its calls have been read, in the period or outside it.
    calls_read: u64,
}

/// When one server was recorded through one seam.
#[derive(Clone, Copy, Debug)]
pub struct ServerSummary {
    pub sessions: u64,
    /// Joined calls, which are known only once all rows have been read.
    pub calls: u64,
    pub first: UnixMs,
    pub last: UnixMs,
}

#[derive(Default)]
pub struct Sessions {
    /// Only the part of each session within it is summed up.
    period: Period,
    /// The sessions that may get more rows, by id.
    open: HashMap<Vec<u8>, SessionSummary>,
    latest: Vec<SessionSummary>,
    servers: Servers,
    /// By the index of the ledger in which a session begins.
    uptimes: BTreeMap<usize, Vec<Period>>,
}

impl Sessions {
    pub fn new(period: Period) -> Self {
        Self { period, ..Self::default() }
    }

    /// Takes any row of a session, `written` at that time and read from ledger `file`. Returns when it happened, which
    /// for a row of recovery is the last that is known of its session.
    pub fn add(&mut self, row: Row, evt: Event, written: UnixMs, file: usize) -> UnixMs {
        let id = row.session_id().unwrap_or_default();
        let time = if row.is_dated_by_recovery() {
            row.time(Key::Started).max(self.open.get(id).map(|session| session.last)).unwrap_or(written)
        } else {
            written
        };
        let session = self.open.entry(id.into()).or_insert_with(|| SessionSummary::new(row, time, file));
        session.first = session.first.min(time);
        session.last = session.last.max(time);
        match evt {
            Event::ToolCall => {
                session.calls_read += 1;
                let is_within = self.period == Period::ALL
                    || self.period.contains(row.time(Key::Started).unwrap_or(time));
                session.calls += u64::from(is_within);
            }
            Event::McpInitialize if session.client.is_none() => {
                let name = |info: serde_json::Value| info["name"].as_str().map(String::from);
                session.client = row.parse(Key::ClientInfo).and_then(name);
            }
            Event::SessionEnd => {
                session.end = Some(row.text(Key::Reason).unwrap_or_default().into());
                // If some of its rows are in a file yet to be read, it stays open, so as not to count twice.
                let has_all_calls = row.number(Key::Calls).is_none_or(|calls| calls <= session.calls_read);
                if session.has_begun
                    && has_all_calls
                    && let Some(session) = self.open.remove(id)
                {
                    self.close(session);
                }
            }
            _ => {}
        }
        time
    }

    fn close(&mut self, mut session: SessionSummary) {
        if !self.period.overlaps(Period::whole_seconds(session.first, session.last))
            && self.period != Period::ALL
        {
            return;
        }
        session.first = session.first.clamp(self.period.first, self.period.last);
        session.last = session.last.clamp(self.period.first, self.period.last);
        let unseen = ServerSummary { sessions: 0, calls: 0, first: session.first, last: session.last };
        let server = self.servers.entry((session.server.clone(), session.seam)).or_insert(unseen);
        server.sessions += 1;
        server.first = server.first.min(session.first);
        server.last = server.last.max(session.last);
        self.uptimes
            .entry(session.file)
            .or_default()
            .push(Period { first: session.first, last: session.last });
        self.latest.push(session);
    }

    /// The latest sessions, newest first; all servers; and each ledger's uptime. `running` has the ids of the sessions
    /// whose recorder is known to be running `now`.
    pub fn finish(
        mut self,
        running: &HashSet<&[u8]>,
        now: UnixMs,
    ) -> (Vec<SessionSummary>, Servers, BTreeMap<usize, Vec<Period>>) {
        for (id, session) in std::mem::take(&mut self.open) {
            let until_now = Period { first: session.first, last: now.max(session.last) };
            if session.end.is_none() && running.contains(&id[..]) && until_now.overlaps(self.period) {
                self.uptimes.entry(session.file).or_default().push(until_now.intersect(self.period));
            }
            self.close(session);
        }
        self.latest.sort_by(|a, b| b.first.cmp(&a.first).then_with(|| a.id.cmp(&b.id)));
        self.latest.truncate(LISTED_SESSIONS);
        (self.latest, self.servers, self.uptimes)
    }
}

impl SessionSummary {
    fn new(row: Row, time: UnixMs, file: usize) -> Self {
        let text = |key| row.text(key).unwrap_or_default().into_owned();
        Self {
            id: text(Key::Session),
            server: text(Key::Server),
            seam: row.word(Key::Seam).and_then(Seam::from_word),
            client: None,
            principal: row.principal(),
            file,
            first: time,
            last: time,
            calls: 0,
            calls_read: 0,
            end: None,
            has_begun: row.number(Key::Seq) == Some(1),
        }
    }
}
