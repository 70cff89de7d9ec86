//! Turns a session's rows into chained lines.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::chain::{ChainValue, Members, chain_digits};
use super::fields::repairs;
use super::time::TimeFormatter;
use super::{Event, FieldSlice, Fields, IMPLEMENTATION, Key, RowMeta, Seam, Status};
use crate::json::write_hex;

/// The fields that every row of a session shares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Common {
    pub seam: Seam,
    pub seam_impl: String,
    pub session: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub server: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub authority: BTreeMap<String, String>,
}

impl Common {
    /// A new session, with `fresh` for its id. If the user gave a `session`, which may be given again, then
    /// `fresh` becomes its `run`.
    pub fn new(seam: Seam, server: String, session: Option<String>, fresh: uuid::Uuid) -> Self {
        let fresh = fresh.to_string();
        let run = session.is_some().then(|| fresh.clone());
        let session = session.unwrap_or(fresh);
        Self { seam, seam_impl: IMPLEMENTATION.into(), session, run, server, authority: BTreeMap::new() }
    }

    /// The UUID that no other session has.
    pub fn id(&self) -> &str {
        self.run.as_deref().unwrap_or(&self.session)
    }
}

/// What a session's rows add up to so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub seq: u64,
    pub calls: u64,
    pub unanswered: u64,
}

impl Counts {
    pub fn add_call(&mut self, status: Option<Status>) {
        self.calls = self.calls.saturating_add(1);
        self.unanswered = self.unanswered.saturating_add((status == Some(Status::Unanswered)).into());
    }
}

pub struct Renderer {
    /// The common fields, rendered once, in the three places where they stand in a line.
    before_seq: Fields,
    after_seq: Fields,
    authority: Fields,
    has_session: bool,
    /// Gives each row its random `nonce`. Without one, a row's hash would confirm a guess of the row.
    new_nonce: fn() -> [u8; 16],
    times: TimeFormatter,
    members: Members,
    /// The text that is hashed for the chain.
    chain_text: Vec<u8>,
}

/// A line being written at the end of a buffer.
struct Draft<'a> {
    out: &'a mut Vec<u8>,
    members: &'a mut Members,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    fn begin(evt: Event, out: &'a mut Vec<u8>, members: &'a mut Members) -> Self {
        out.push(b'{');
        let start = out.len();
        out.extend_from_slice(b"\"evt\": \"");
        out.extend_from_slice(evt.word().as_bytes());
        out.push(b'"');
        members.clear();
        members.insert(Key::Evt, start..out.len());
        Self { out, members }
    }

    /// Writes the fields that are the row's own, and returns its status. `before` counts the rows ahead of it.
    #[inline(always)]
    fn own_fields(&mut self, fields: FieldSlice, before: Counts) -> Option<Status> {
        let mut status = None;
        let mut repaired = false;
        for field in fields {
            repaired |= field.repaired;
            match field.key {
                // `session_end` has placeholders for these three counts, which are known only now.
                Key::RowsBeforeEnd => self.number(field.key, before.seq),
                Key::Calls => self.number(field.key, before.calls),
                Key::Unanswered if before.unanswered > 0 => self.number(field.key, before.unanswered),
                Key::Unanswered => {}
                // Only a damaged in-flight file can bring one, and the real one comes last.
                Key::Chain => {}
                Key::Status => {
                    status = field.value.get(1..field.value.len() - 1).and_then(Status::from_word);
                    self.copy(field.key, field.value);
                }
                _ => self.copy(field.key, field.value),
            }
        }
        if repaired && let Some(names) = repairs(fields) {
            self.copy(Key::RecordRepair, &names);
        }
        status
    }

    #[inline(always)]
    fn member(&mut self, key: Key, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.out.len();
        self.out.extend_from_slice(key.label());
        write(self.out);
        // Only a damaged in-flight file can bring a key twice, and that must not break the chain.
        if !self.members.insert(key, start + ", ".len()..self.out.len()) {
            self.out.truncate(start);
        }
    }

    #[inline(always)]
    fn copy(&mut self, key: Key, value: &[u8]) {
        self.member(key, |out| out.extend_from_slice(value));
    }

    #[inline(always)]
    fn all(&mut self, fields: &Fields) {
        fields.all().for_each(|field| self.copy(field.key, field.value));
    }

    #[inline(always)]
    fn number(&mut self, key: Key, number: u64) {
        self.copy(key, itoa::Buffer::new().format(number).as_bytes());
    }
}

impl Renderer {
    /// Has every row from now on say that recovery wrote it.
    pub fn mark_recovered(&mut self) {
        self.after_seq.flag(Key::Recovered, true);
    }

    pub fn new(common: &Common, new_nonce: fn() -> [u8; 16]) -> Self {
        let mut before_seq = Fields::default();
        before_seq.text(Key::Seam, common.seam.word()).text(Key::SeamImpl, &common.seam_impl);
        before_seq.text(Key::Session, &common.session).optional_text(Key::Run, &common.run);
        let mut after_seq = Fields::default();
        after_seq.text(Key::Server, &common.server);
        let mut authority = Fields::default();
        if !common.authority.is_empty() {
            authority.json(Key::Authority, &serde_json::json!(common.authority), false);
        }
        Self { before_seq, after_seq, authority, has_session: true, ..Self::without_session(new_nonce) }
    }

    /// For rows about the ledger itself. They have no `seam`, `session`, `seq` or `server`.
    pub fn without_session(new_nonce: fn() -> [u8; 16]) -> Self {
        let mut before_seq = Fields::default();
        before_seq.text(Key::SeamImpl, IMPLEMENTATION);
        Self {
            before_seq,
            after_seq: Fields::default(),
            authority: Fields::default(),
            has_session: false,
            new_nonce,
            times: Default::default(),
            members: Default::default(),
            chain_text: Default::default(),
        }
    }

    /// Appends a row's line to `out`. `chain` and `counts` go from those before the row to those after it.
    pub fn render(
        &mut self,
        (meta, fields): (RowMeta, FieldSlice),
        chain: &mut ChainValue,
        counts: &mut Counts,
        out: &mut Vec<u8>,
    ) {
        let before = *counts;
        counts.seq = counts.seq.saturating_add(1);
        let mut draft = Draft::begin(meta.evt, out, &mut self.members);
        draft.all(&self.before_seq);
        if self.has_session {
            draft.number(Key::Seq, counts.seq);
        }
        draft.all(&self.after_seq);
        let status = draft.own_fields(fields, before);
        if meta.evt == Event::ToolCall {
            counts.add_call(status);
        }
        let mut nonce = [b'"'; 34];
        write_hex(&(self.new_nonce)(), &mut nonce[1..33]);
        draft.copy(Key::Nonce, &nonce);
        draft.all(&self.authority);
        draft.member(Key::Ts, |out| self.times.write_seconds(meta.time, out));

        self.chain_text.clear();
        self.chain_text.shrink_to(1 << 20);
        self.chain_text.extend_from_slice(chain.as_bytes());
        self.members.write(out, &mut self.chain_text);
        chain.set(&chain_digits(&self.chain_text));
        out.extend_from_slice(Key::Chain.label());
        out.push(b'"');
        out.extend_from_slice(chain.as_bytes());
        out.extend_from_slice(b"\"}\n");
    }

    /// The chain value in a line that [`Renderer::render`] wrote, given without its LF.
    pub fn chain_of(line: &[u8]) -> ChainValue {
        let end = line.len() - "\"}".len();
        ChainValue::new(&line[end - ChainValue::LEN..end])
    }
}
