//! One of the rows that an entry was made from, and the payloads that it names.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::format::sealed::SealedDigest;
use crate::format::{Key, Row};
use crate::json::{Scanner, string};
use crate::ledger::read::{ChainWalk, LineId};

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
}

/// Each role's digest field, and the field in which `--raw` keeps the payload itself.
const FIELDS: [(Role, Key, Option<Key>); 10] = [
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
];

/// A payload as its row names it.
#[derive(Clone, Debug)]
pub struct NamedPayload {
    pub role: Role,
    pub digest: String,
    /// Where in the row's text `--raw` has kept it.
    pub inline: Option<Range<usize>>,
}

impl NamedPayload {
    pub fn sealed(&self) -> Option<SealedDigest> {
        SealedDigest::parse(self.digest.as_bytes())
    }
}

/// Whose account a row is, in the entry that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// That of the seam which the entry names.
    Own,
    /// A hook's, of a call that a proxy saw too.
    Hook,
    /// A gateway's, of a call that a hook or a proxy saw too.
    Model,
}

#[derive(Clone, Debug)]
pub struct SourceRow {
    /// The line as the ledger has it.
    pub text: String,
    pub ledger: Arc<Path>,
    /// Where it stands there, unless the row is pending.
    pub line: LineId,
    pub trust: RowTrust,
    pub view: View,
    pub payloads: Vec<NamedPayload>,
}

impl SourceRow {
    pub fn new(row: Row, ledger: &Arc<Path>, line: LineId, trust: RowTrust) -> Self {
        let named = |(role, digest, inline): (Role, Key, Option<Key>)| {
            Some(NamedPayload {
                role,
                digest: row.text(digest)?.into(),
                inline: inline.and_then(|key| row.span(key)),
            })
        };
        let is_payload = |named: &NamedPayload| named.role != Role::Command || named.sealed().is_some();
        let payloads = FIELDS.into_iter().filter_map(named).filter(is_payload).collect();
        let text = string::visible(row.line).into();
        Self { text, ledger: ledger.clone(), line, trust, view: View::Own, payloads }
    }

    /// The same for a line that stands alone. `None` if it is no row.
    pub fn of_text(text: &[u8], ledger: &Path) -> Option<Self> {
        let mut found = None;
        ChainWalk::new(false).feed(&[text, b"\n"].concat(), &mut |line| {
            found = line.row.map(|row| Self::new(row, &ledger.into(), line.id, RowTrust::Sound));
        });
        found
    }

    /// A string field. Each call scans the line anew.
    pub fn field(&self, key: Key) -> Option<String> {
        let mut scanner = Scanner::default();
        let value = scanner.scan(self.text.as_bytes()).ok()?.get(key.name())?;
        Some(string::visible(&value.bytes()?).into())
    }

    pub fn session_id(&self) -> String {
        self.field(Key::Run).or_else(|| self.field(Key::Session)).unwrap_or_default()
    }

    pub fn chain(&self) -> Option<String> {
        self.field(Key::Chain).filter(|_| self.trust != RowTrust::Pending)
    }
}

/// The `REF` that `log` prints for a row with this chain value.
pub fn short_ref(chain: &str) -> &str {
    chain.get(..REF_DIGITS).unwrap_or(chain)
}
