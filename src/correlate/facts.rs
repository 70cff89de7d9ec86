//! The facts of all the rows that were read, and the names that they share.

use std::collections::TryReserveError;
use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

use super::fact::{Fact, FactId, Id, Mark, id, is_distinctive};
use super::tool_name::ToolName;
use crate::format::time::Period;
use crate::format::{Compared, Event, Key, Place, Row, Seam, Status};
use crate::protocol::harness::{self, Codex, Harness};

/// The ledgers of one folder on one machine. A guess, and an id that is not distinctive, join rows only within one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(Id);

impl Scope {
    pub fn new(folder: &str) -> Self {
        Self(id(folder))
    }
}

/// Where some rows come from, and who made them.
pub struct Origin {
    /// The index of its ledger.
    pub ledger: usize,
    pub scope: Scope,
    /// Whose rows they are, if they come from a collector.
    pub machine: Option<Arc<str>>,
    /// The index of its session.
    pub session: usize,
    pub seam: Option<Seam>,
    pub server: String,
    /// The digest of the harness's session id, as its rows name it.
    conversation: Option<Conversation>,
    pub principal: Option<Arc<str>>,
    pub place: Option<Arc<Place>>,
    pub is_subagents: bool,
    /// The rows are of Codex's automatic reviewer.
    pub is_reviewers: bool,
    /// The harness whose hooks made the rows.
    pub harness: Option<&'static dyn Harness>,
    /// From the beginning of its first row to that of its last.
    pub period: Period,
}

#[derive(Clone)]
pub struct Conversation {
    pub id: Id,
    pub digest: Arc<str>,
}

pub struct Session {
    /// Its `session`, and its `run` if it has one.
    pub names: [String; 2],
    /// Some rows of a hook session do not name their conversation.
    conversation: Option<Conversation>,
    /// The versions of MCP that its handshakes name.
    protocol_versions: Vec<Arc<str>>,
    /// From the beginning of its first row to the end of its last.
    pub period: Period,
    /// Its first rows were not read.
    pub lacks_start: bool,
    pub has_ended: bool,
    /// For how many of its calls `--changes` compared all that it should, and for how many it did not.
    pub calls_compared: u32,
    pub calls_not_compared: u32,
}

impl Session {
    /// `None` unless its handshakes agree.
    pub fn protocol_version(&self) -> Option<&Arc<str>> {
        if let [version] = &self.protocol_versions[..] { Some(version) } else { None }
    }
}

#[derive(Default)]
pub struct Facts {
    all: Vec<Fact>,
    /// By `evt`, so that a stage need not go through all rows. Most are calls that ended in their only round, and those are left out.
    by_kind: [Vec<FactId>; Event::COUNT],
    /// The rows that name a list of changes on disk, in order.
    pub(super) with_changes: Vec<FactId>,
    /// By the index of a ledger: its machine. No id joins the rows of two machines.
    pub machines: Vec<Option<Arc<str>>>,
    pub origins: Vec<Origin>,
    pub sessions: Vec<Session>,
    pub tools: Vec<ToolName>,
    /// Where each conversation was first seen at work.
    pub places: HashMap<Arc<str>, Arc<Place>>,
    /// The indexes in the lists of origins, sessions and tools, by a hash of how rows spell what is in them.
    indexes: HashMap<Id, u32>,
    /// About how much memory those three lists take.
    name_bytes: usize,
}

/// The fields that make an origin.
const ORIGIN_KEYS: [Key; 12] = [
    Key::Machine,
    Key::Seam,
    Key::Server,
    Key::Session,
    Key::Run,
    Key::HarnessSessionDigest,
    Key::AgentId,
    Key::AgentType,
    Key::Authority,
    Key::Directory,
    Key::Repository,
    Key::Branch,
];

impl Facts {
    /// Takes the next row of the ledger with this index.
    pub fn add(
        &mut self,
        row: Row,
        ledger: usize,
        scope: Scope,
        trust: Option<Mark>,
    ) -> Result<(), TryReserveError> {
        self.all.try_reserve(1)?;
        let mut fact = Fact::of(row, self.origin_of(row, ledger, scope), self.tool_of(row)).with(trust);
        let origin = &mut self.origins[fact.origin as usize];
        if let Some(machine) = &origin.machine {
            fact.call_id = fact.call_id.map(|call_id| id((call_id, machine)));
        }
        origin.period = Period { first: fact.began, last: fact.began }.join(Some(origin.period));
        let session = &mut self.sessions[origin.session];
        session.period = fact.span().join(Some(session.period));
        session.has_ended |= fact.is(Event::SessionEnd);
        if let Some(compared) =
            row.word(Key::Compared).and_then(Compared::from_word).filter(|_| fact.is(Event::ToolCall))
        {
            *if compared.is_gap() { &mut session.calls_not_compared } else { &mut session.calls_compared } +=
                1;
        }
        if fact.is(Event::SessionBegin) {
            session.lacks_start = false;
        } else if fact.is(Event::McpInitialize) && session.protocol_versions.len() < 2 {
            session.protocol_versions.extend(row.text(Key::ProtocolVersion).map(Arc::from));
            session.protocol_versions.dedup();
        }
        let has_ended = matches!(fact.status, Some(Status::Ok | Status::Error | Status::Unknown));
        if let Some(evt) = fact.evt.filter(|_| !(fact.is_execution() && has_ended)) {
            self.by_kind[evt as usize].push(self.all.len() as FactId);
        }
        self.with_changes.extend(row.raw(Key::ChangesDigest).map(|_| self.all.len() as FactId));
        self.all.push(fact);
        Ok(())
    }

    fn tool_of(&mut self, row: Row) -> u32 {
        *self.indexes.entry(id(("tool", row.word(Key::Tool)))).or_insert_with(|| {
            let name = row.text(Key::Tool).unwrap_or_default();
            self.name_bytes += 100 + 2 * name.len();
            self.tools.push(ToolName::new(&name));
            self.tools.len() as u32 - 1
        })
    }

    fn origin_of(&mut self, row: Row, ledger: usize, scope: Scope) -> u32 {
        let fields = ORIGIN_KEYS.map(|key| row.raw(key).unwrap_or_default());
        let key = id((ledger, fields));
        if let Some(&known) = self.indexes.get(&key) {
            return known;
        }
        self.name_bytes += 400 + fields.iter().map(|field| field.len()).sum::<usize>();
        let (seam, server) =
            (row.word(Key::Seam).and_then(Seam::from_word), row.text(Key::Server).unwrap_or_default());
        // A roster's rows name the machine that they are about.
        let named = || {
            row.text(Key::Machine)
                .filter(|_| matches!(row.evt(), Some(Event::Roster | Event::Erasure)))
                .map(Arc::from)
        };
        let machine = self.machines.get(ledger).cloned().flatten().or_else(named);
        let conversation = row
            .text(Key::HarnessSessionDigest)
            .map(|digest| Conversation { id: id((&digest, &machine)), digest: digest.into() });
        let session = self.session_of(row, scope, machine.as_deref());
        // One gateway may see many conversations.
        if seam != Some(Seam::Gateway) && self.sessions[session].conversation.is_none() {
            self.sessions[session].conversation.clone_from(&conversation);
        }
        let place = Place::of(row).map(Arc::new);
        if let Some((conversation, place)) = conversation.as_ref().zip(place.clone()) {
            self.places.entry(conversation.digest.clone()).or_insert(place);
        }
        self.indexes.insert(key, self.origins.len() as u32);
        self.origins.push(Origin {
            ledger,
            scope,
            machine,
            session,
            seam,
            harness: harness::by_name(&server).filter(|_| seam == Some(Seam::Hook)),
            server: server.into(),
            conversation,
            principal: row.principal().map(Arc::from),
            place,
            is_subagents: row.raw(Key::AgentId).is_some(),
            is_reviewers: row.word(Key::AgentType) == Some(Codex::REVIEWER.as_bytes()),
            period: Period::NONE,
        });
        self.origins.len() as u32 - 1
    }

    fn session_of(&mut self, row: Row, scope: Scope, machine: Option<&str>) -> usize {
        let name = row.session_id().unwrap_or_default();
        let key = id(("session", name, machine, (!is_distinctive(name)).then_some(scope)));
        *self.indexes.entry(key).or_insert_with(|| {
            self.sessions.push(Session {
                names: [Key::Session, Key::Run].map(|key| row.text(key).unwrap_or_default().into()),
                conversation: None,
                protocol_versions: Vec::new(),
                period: Period::NONE,
                lacks_start: row.number(Key::Seq).is_some_and(|seq| seq > 1),
                has_ended: false,
                calls_compared: 0,
                calls_not_compared: 0,
            });
            self.sessions.len() as u32 - 1
        }) as usize
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.all[..]) + self.name_bytes
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (FactId, &Fact)> {
        self.all.iter().enumerate().map(|(index, fact)| (index as FactId, fact))
    }

    pub fn calls(&self) -> impl Iterator<Item = (FactId, &Fact)> {
        self.iter().filter(|(_, fact)| fact.is(Event::ToolCall))
    }

    /// The rows of one kind. Of calls, it gives only those that lack an end or are later rounds.
    pub fn of_kind(&self, evt: Event) -> impl Iterator<Item = (FactId, &Fact)> {
        self.by_kind[evt as usize].iter().map(|&row| (row, &self[row]))
    }

    pub fn origin(&self, fact: &Fact) -> &Origin {
        &self.origins[fact.origin as usize]
    }

    pub fn session(&self, fact: &Fact) -> &Session {
        &self.sessions[self.origin(fact).session]
    }

    pub fn tool(&self, fact: &Fact) -> &ToolName {
        &self.tools[fact.tool as usize]
    }

    /// The conversation that a row names, or that another row of its hook session does.
    pub fn conversation(&self, fact: &Fact) -> Option<&Conversation> {
        self.conversation_of(self.origin(fact))
    }

    pub fn conversation_of<'a>(&'a self, origin: &'a Origin) -> Option<&'a Conversation> {
        origin.conversation.as_ref().or(self.sessions[origin.session].conversation.as_ref())
    }

    pub fn conversation_id(&self, fact: &Fact) -> Option<Id> {
        self.conversation(fact).map(|conversation| conversation.id)
    }

    pub fn has_seam(&self, seam: Seam) -> bool {
        self.origins.iter().any(|origin| origin.seam == Some(seam))
    }
}

impl Index<FactId> for Facts {
    type Output = Fact;

    fn index(&self, id: FactId) -> &Fact {
        &self.all[id as usize]
    }
}
