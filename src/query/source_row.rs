//! One of the rows that an action was made from, and the payloads that it names.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use crate::correlate::{FactId, Part};
use crate::format::sealed::SealedDigest;
use crate::format::{Key, OwnedRow, Row};
use crate::json::{Scanner, string};
use crate::ledger::read::LineId;

/// How many digits of a chain value stand for its row.
const REF_DIGITS: usize = 8;

/// How far a row can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowTrust {
    /// Its chain value holds.
    Sound,
    /// It is in an in-flight file: its call is open, or its recorder is gone.
    Pending,
    /// The chain value on this line of its ledger is missing or wrong.
    Unsound { line: LineId },
}

/// What a payload was to its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A server's command line, which is a payload only if it is sealed.
    Command,
    Prompt,
    Arguments,
    Params,
    RanArguments,
    InputResponses,
    RequestState,
    Uri,
    TaskId,
    Result,
    Reply,
    /// The harness's own id of the conversation.
    ResumeId,
    /// The list of what changed on disk.
    Changes,
}

/// Each role's digest field, and the field in which `--raw` keeps the payload itself.
const FIELDS: [(Role, Key, Option<Key>); 13] = [
    (Role::Command, Key::CommandDigest, None),
    (Role::Prompt, Key::PromptDigest, Some(Key::Prompt)),
    (Role::Arguments, Key::ArgsDigest, Some(Key::Args)),
    (Role::Params, Key::ParamsDigest, Some(Key::Params)),
    (Role::RanArguments, Key::RanArgsDigest, None),
    (Role::InputResponses, Key::InputResponsesDigest, None),
    (Role::RequestState, Key::RequestStateDigest, None),
    (Role::Uri, Key::UriDigest, None),
    (Role::TaskId, Key::TaskDigest, None),
    (Role::Result, Key::ResultDigest, Some(Key::Result)),
    (Role::Reply, Key::ReplyDigest, Some(Key::Reply)),
    (Role::ResumeId, Key::ResumeIdDigest, Some(Key::ResumeId)),
    (Role::Changes, Key::ChangesDigest, Some(Key::Changes)),
];

/// A payload as its row names it.
#[derive(Clone, Debug)]
pub struct NamedPayload<'a> {
    pub role: Role,
    pub digest: Cow<'a, str>,
    /// Its JSON text, if `--raw` has kept that in the row.
    pub inline: Option<&'a [u8]>,
}

impl NamedPayload<'_> {
    pub fn is_sealed(&self) -> bool {
        self.digest.starts_with(SealedDigest::PREFIX)
    }

    pub fn sealed(&self) -> Option<SealedDigest> {
        SealedDigest::parse(self.digest.as_bytes())
    }
}

/// Whose account a row is, in the action that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The account of the seam which the action names.
    Own,
    /// A hook's, of a call that a proxy saw too.
    Hook,
    /// A gateway's, of a call that a hook or a proxy saw too.
    Model,
}

#[derive(Clone, Debug)]
pub struct SourceRow {
    pub(super) row: OwnedRow,
    pub id: FactId,
    pub ledger: Arc<Path>,
    /// Where it stands in that ledger, unless the row is pending.
    pub line: LineId,
    pub trust: RowTrust,
    pub part: Part,
    pub view: View,
    /// It is sealed, and only its tool and its time tie it to its action. So its payloads may be another call's.
    pub is_guess: bool,
}

impl SourceRow {
    /// A row that stands alone, as in a proof. `None` if the text is no row.
    pub fn of_text(text: &[u8], ledger: &Path) -> Option<Self> {
        let row = OwnedRow::parse(text, &mut Scanner::default())?;
        Some(Self::new(row, 0, ledger.into(), LineId { segment: None, number: 1 }, RowTrust::Sound))
    }

    pub(super) fn new(row: OwnedRow, id: FactId, ledger: Arc<Path>, line: LineId, trust: RowTrust) -> Self {
        Self { row, id, ledger, line, trust, part: Part::Lead, view: View::Own, is_guess: false }
    }

    pub fn fields(&self) -> Row<'_> {
        self.row.get()
    }

    /// The line as the ledger has it.
    pub fn text(&self) -> Cow<'_, str> {
        string::visible(self.fields().line)
    }

    /// A field that is a string.
    pub fn field(&self, key: Key) -> Option<Cow<'_, str>> {
        self.fields().text(key)
    }

    /// Its session's `run`, or else its `session`: the id that does not repeat.
    pub fn session_id(&self) -> Cow<'_, str> {
        self.field(Key::Run).or_else(|| self.field(Key::Session)).unwrap_or_default()
    }

    pub fn chain(&self) -> Option<Cow<'_, str>> {
        self.field(Key::Chain).filter(|_| self.trust != RowTrust::Pending)
    }

    pub fn payloads(&self) -> impl Iterator<Item = NamedPayload<'_>> {
        let row = self.fields();
        let named = move |(role, digest, inline): (Role, Key, Option<Key>)| {
            Some(NamedPayload {
                role,
                digest: row.text(digest)?,
                inline: inline.and_then(|key| row.raw(key)),
            })
        };
        FIELDS.into_iter().filter_map(named).filter(|named| named.role != Role::Command || named.is_sealed())
    }

    /// Has the row name only the payloads that `is_kept` accepts.
    pub(super) fn retain_payloads(&mut self, is_kept: impl Fn(Role) -> bool) {
        FIELDS
            .into_iter()
            .filter(|&(role, ..)| !is_kept(role))
            .for_each(|(_, digest, _)| self.row.hide(digest));
    }
}

/// The `REF` that `log` prints for a row with this chain value.
pub fn short_ref(chain: &str) -> &str {
    chain.get(..REF_DIGITS).unwrap_or(chain)
}
