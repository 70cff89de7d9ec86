//! Where a protocol puts its rows, and the only place where a payload is digested, embedded or sealed.

use serde_json::json;
use sha2::{Digest as _, Sha256};

use super::clock::Moment;
use super::side::Side;
use crate::format::sealed::{PayloadKey, Record, Records, SealedDigest};
use crate::format::time::{self, TimeFormatter, UnixMs};
use crate::format::{Event, Fields, Gaps, Key, RowBuilder, RowId, Rows};
use crate::json::{Canon, Digest, ScanError, Value, string};

/// What rows keep of a payload, beside its digest.
#[derive(Clone, Copy, Debug, Default)]
pub struct PayloadOptions {
    /// `--raw`: arguments, parameters, results and prompts themselves.
    pub raw: bool,
    /// `--bind-inputs`: an `artefact` for each call's arguments.
    pub bind_inputs: bool,
    /// `--seal`: makes the random key of each payload. No plain digest then enters a row.
    pub new_key: Option<fn() -> PayloadKey>,
}

/// What a piece of user data is to its row. This decides the fields that it gets.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Arguments {
        tool: Option<Value<'a>>,
    },
    /// The arguments that a tool ran with, after another hook changed them.
    RanArguments,
    /// A server's whole command line.
    Command,
    Params,
    /// The empty object that is digested for a request without parameters.
    AbsentParams,
    Result,
    /// The answer to a handshake, or the error of a listing. It is never embedded.
    SetupResult,
    /// What a user, or an agent that starts a subagent, asked for.
    UserPrompt,
    /// The agent's last message of a turn.
    Reply,
    /// The harness's own id of a conversation, by which a user resumes it.
    ResumeId,
    /// The list of what changed on disk.
    Changes,
    PromptArguments,
    Uri,
    TaskId,
    InputResponses,
    RequestState,
}

/// Why a frame or a body, or a part of one, could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Unparsed,
    TooLarge,
}

impl From<ScanError> for Unreadable {
    fn from(error: ScanError) -> Self {
        if matches!(error, ScanError::TooLarge) { Self::TooLarge } else { Self::Unparsed }
    }
}

/// Stands for a payload in memory, where two must be matched. It cannot be put into a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint(Digest);

impl Fingerprint {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Digest::of_bytes(bytes))
    }

    /// One fingerprint for a list of them, some of which may be absent.
    pub fn of_all(parts: impl IntoIterator<Item = Option<Self>>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update(part.map_or([0; 32], |part| *part.0.hash()));
        }
        Self(Digest::Bytes(hash.finalize().into()))
    }

    /// Sixteen hex digits, by which a later hook process can recognise the same thing.
    pub fn short(self) -> String {
        hex::encode(&self.0.hash()[..8])
    }

    /// Stands for any payload whose canonical text has this length.
    pub fn of_length(len: u64) -> Self {
        Self::of_bytes(&len.to_be_bytes())
    }

    /// The fingerprint of the arguments in a call's row that another process began. `None` if they are sealed.
    pub fn of_saved_arguments(row: &RowBuilder) -> Option<Self> {
        Digest::parse(row.summary.all().word(Key::ArgsDigest)?).map(Self)
    }
}

#[derive(Default)]
pub struct Output {
    /// The time of the input or timeout that is being handled.
    pub now: Moment,
    /// Finished rows, which the caller takes out.
    pub rows: Rows,
    /// Sealed payloads. The caller stores them before it saves any row, finished or open.
    pub sealed: Records,
    /// The session's counts so far.
    pub gaps: Gaps,
    options: PayloadOptions,
    canon: Canon,
    times: TimeFormatter,
}

impl Output {
    pub fn new(options: PayloadOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Records a payload in `row`: its digest, and whatever else the options ask for.
    pub fn payload(&mut self, payload: Payload, value: Value, row: &mut RowBuilder) -> Fingerprint {
        let (digest_part, digest_key, raw_key) = match payload {
            Payload::Arguments { .. } => (&mut row.summary, Key::ArgsDigest, Some(Key::Args)),
            Payload::Params => (&mut row.summary, Key::ParamsDigest, Some(Key::Params)),
            Payload::Result => (&mut row.summary, Key::ResultDigest, Some(Key::Result)),
            Payload::UserPrompt => (&mut row.summary, Key::PromptDigest, Some(Key::Prompt)),
            Payload::Reply => (&mut row.summary, Key::ReplyDigest, Some(Key::Reply)),
            Payload::ResumeId => (&mut row.details, Key::ResumeIdDigest, Some(Key::ResumeId)),
            Payload::Changes => (&mut row.details, Key::ChangesDigest, Some(Key::Changes)),
            Payload::Command => (&mut row.summary, Key::CommandDigest, None),
            Payload::AbsentParams => (&mut row.summary, Key::ParamsDigest, None),
            Payload::SetupResult => (&mut row.summary, Key::ResultDigest, None),
            Payload::RanArguments => (&mut row.details, Key::RanArgsDigest, None),
            Payload::PromptArguments => (&mut row.details, Key::ArgsDigest, None),
            Payload::Uri => (&mut row.details, Key::UriDigest, None),
            Payload::TaskId => (&mut row.details, Key::TaskDigest, None),
            Payload::InputResponses => (&mut row.details, Key::InputResponsesDigest, None),
            Payload::RequestState => (&mut row.details, Key::RequestStateDigest, None),
        };
        let (digest, len) = self.canon.measure(value);
        if let Some(key) = self.options.new_key.map(|new_key| new_key()) {
            let record = Record { digest: SealedDigest::new(&key, digest), key, payload: value.raw() };
            digest_part.with(digest_key, |text| record.digest.write_quoted(text));
            self.sealed.push(record);
            return Fingerprint(digest);
        }
        digest_part.digest(digest_key, &digest);
        if let Some(key) = raw_key.filter(|_| self.options.raw) {
            row.details.embed(key, Some(value), &mut self.canon);
        }
        if let Payload::Arguments { tool } = payload
            && self.options.bind_inputs
        {
            row.details.json(Key::Artefact, &artefact(tool, digest, len, self.now), false);
        }
        Fingerprint(digest)
    }

    /// The fingerprint that [`Output::payload`] would return, with nothing recorded.
    pub fn fingerprint(&mut self, value: Value) -> Fingerprint {
        Fingerprint(self.canon.digest(value))
    }

    /// A fingerprint that may be saved for a later process. Whatever lets that process recognize a sealed payload would
    /// also confirm a guess of it. So only its length counts then, which the size of its frame gives away too.
    pub fn lasting_fingerprint(&mut self, value: Value) -> Fingerprint {
        self.length_if_sealed(value).map_or_else(|| self.fingerprint(value), Fingerprint::of_length)
    }

    pub fn length_if_sealed(&mut self, value: Value) -> Option<u64> {
        self.is_sealing().then(|| self.canon.measure(value).1)
    }

    pub fn is_sealing(&self) -> bool {
        self.options.new_key.is_some()
    }

    pub fn keeps_payloads(&self) -> bool {
        self.is_sealing() || self.options.raw
    }

    /// Adds the time at which a request begins, which is now.
    pub fn add_started(&mut self, fields: &mut Fields) {
        self.add_started_at(self.now.unix_ms, fields);
    }

    pub fn add_started_at(&mut self, time: UnixMs, fields: &mut Fields) {
        fields.with(Key::Started, |text| self.times.write_millis(time, text));
    }

    /// Adds a finished row. If it was open, `id` is the id that it had.
    pub fn finish_row(&mut self, evt: Event, id: Option<RowId>, row: &RowBuilder) {
        row.write_to(self.rows.push(evt, self.now.unix_ms, id));
    }

    /// Counts a frame that could not be read, when the session has made `calls` calls.
    pub fn count_unreadable(&mut self, from: Side, why: Unreadable, calls: u64) {
        match (why, from) {
            (Unreadable::TooLarge, _) => self.gaps.oversize_frames += 1,
            (Unreadable::Unparsed, Side::Client) => self.gaps.unparsed_client_frames += 1,
            (Unreadable::Unparsed, Side::Server) => self.gaps.unparsed_server_frames += 1,
        }
        if from == Side::Server {
            self.gaps.doubted_calls = calls;
        }
    }
}

/// The `artefact` that the Python `verify_artefact` accepts. `len` is the number of bytes that were hashed.
fn artefact(tool: Option<Value>, digest: Digest, len: u64, now: Moment) -> serde_json::Value {
    let mut subject = json!({"digest": {"sha256": hex::encode(digest.hash())}});
    if let Some(name) = tool.and_then(Value::bytes) {
        subject["name"] = string::visible(&name).into();
    }
    let kind = if matches!(digest, Digest::Json(_)) { "json" } else { "bytes" };
    json!({
        "subject": subject,
        "recipe": digest.recipe(),
        "digest": digest.to_string(),
        "bound_at": time::utc(now.unix_ms),
        "source_meta": {"kind": kind, "content_length": len},
    })
}
