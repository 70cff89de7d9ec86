//! What the correlation knows of one row: the ids and the times that can tie it to others, in a small fixed size.

use std::hash::{BuildHasher, Hash};
use std::num::{NonZeroU32, NonZeroU64};

use foldhash::quality::FixedState;

use super::status;
use crate::format::sealed::SealedDigest;
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Key, Row, Status, Via};
use crate::protocol::harness::Codex;

/// A row's index among all that were read. Those of one ledger are in that ledger's order.
pub type FactId = u32;

/// A hash that stands for an id of any length.
pub type Id = NonZeroU64;

/// A shorter hash, for a value that is compared only among rows which agree on something else.
pub type ShortId = NonZeroU32;

pub fn id(value: impl Hash) -> Id {
    Id::new(FixedState::default().hash_one(value)).unwrap_or(Id::MIN)
}

fn short_id(value: impl Hash) -> ShortId {
    ShortId::new(id(value).get() as u32).unwrap_or(ShortId::MIN)
}

/// Whether an id is unlikely to come twice anywhere. `call_0` and `functions.get_weather:0` are counted, and so come again and again.
pub fn is_distinctive(id: &[u8]) -> bool {
    let last_part = id.rsplit(|byte| !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_counted = last_part.len() <= 6 && last_part.iter().all(u8::is_ascii_digit);
    id.len() >= 20 && !is_counted
}

/// Something that is true of a row, or is not.
#[derive(Clone, Copy)]
pub enum Mark {
    /// Its chain value is missing or wrong.
    Unsound,
    /// It is made from an in-flight file, and is in no ledger yet.
    Pending,
    DistinctiveCallId,
    SealedArguments,
    /// The call was denied or rejected.
    NeverRan,
    /// The call's turn ended, and the harness had not said how the call did.
    NoEndEvent,
    /// The call's session ended while the call was open.
    CutOff,
    /// The outcome is an answer that came late, and not the end of a task.
    Late,
    /// The call's id shows that a script made it.
    MadeByScript,
    /// The provider runs the proposed call, or has reported the result.
    Hosted,
    NeedsApproval,
    /// The proposal names a group that its tool belongs to.
    HasNamespace,
    /// The result has an exit code, and so is that of a command which ran.
    HasExitCode,
    /// The exchange with the model is in an API that the gateway knows.
    KnownApi,
    /// The gateway relayed the exchange, and could not read all of it.
    Unread,
    /// The provider was still at work on the response when the exchange ended.
    InProgress,
}

#[derive(Clone, Copy)]
pub struct Fact {
    pub began: UnixMs,
    /// The row's `ts`, which has whole seconds.
    pub written: UnixMs,
    /// The id that the model or the harness gave the call.
    pub call_id: Option<Id>,
    /// The indexes of its origin and of its tool's name, in `Facts`.
    pub origin: u32,
    pub tool: u32,
    /// The number that its session gave the call, or the proposal.
    pub number: Option<ShortId>,
    /// What it goes on from, by its number in the session: a call's previous round, or a gateway's exchange.
    pub parent: Option<ShortId>,
    /// The server and the id of the task that the call became.
    pub task: Option<ShortId>,
    /// The id of the script that is proposed or that made the call. For a `model_call`, the id of the response.
    pub item: Option<ShortId>,
    pub turn: Option<ShortId>,
    /// The digests of the arguments as they were given, and as the call ran with them. Sealed digests never agree, and are left out.
    pub arguments: [Option<ShortId>; 2],
    /// One more than the duration in milliseconds.
    duration: Option<NonZeroU32>,
    marks: u16,
    /// How many proposals a `model_call` had. Unknown if the recorder was killed.
    pub proposals: Option<u16>,
    pub evt: Option<Event>,
    /// The status that readers give the row itself.
    pub status: Option<Status>,
}

// Readers hold one for each row. `docs/reference/reading.md` states the memory that this takes.
const _: () = assert!(size_of::<Fact>() <= 72);

impl Fact {
    pub(super) fn of(row: Row, origin: u32, tool: u32) -> Self {
        let short = |key| row.raw(key).map(short_id);
        let number = |key| row.number(key).map(|number| ShortId::MIN.saturating_add(number as u32));
        let written = row.time(Key::Ts).unwrap_or(0);
        let (call_id, reason) = (row.word(Key::ToolUseId), row.word(Key::Reason).unwrap_or_default());
        let digests = [Key::ArgsDigest, Key::RanArgsDigest].map(|key| row.word(key));
        let is_sealed = |digest: &[u8]| digest.starts_with(SealedDigest::PREFIX.as_bytes());
        let is_set = |key| row.raw(key) == Some(b"true");
        let marks = [
            (Mark::DistinctiveCallId, call_id.is_some_and(is_distinctive)),
            (Mark::SealedArguments, digests[0].is_some_and(is_sealed)),
            (Mark::NeverRan, reason == b"permission_denied" || reason == b"rejected"),
            (Mark::NoEndEvent, reason == b"no_end_event"),
            (Mark::CutOff, reason.starts_with(b"session_ended:")),
            (Mark::Late, row.via() == Some(Via::Late)),
            (
                Mark::MadeByScript,
                call_id.is_some_and(|id| id.starts_with(Codex::SCRIPT_CALL_PREFIX.as_bytes())),
            ),
            (Mark::Hosted, is_set(Key::Hosted)),
            (Mark::NeedsApproval, is_set(Key::NeedsApproval)),
            (Mark::HasNamespace, row.raw(Key::Namespace).is_some()),
            (Mark::HasExitCode, row.raw(Key::ExitCode).is_some()),
            (Mark::KnownApi, row.word(Key::Api).is_some()),
            (Mark::Unread, is_set(Key::Unread)),
            (Mark::InProgress, is_set(Key::InProgress)),
        ];
        Self {
            began: row.time(Key::Started).unwrap_or(written),
            written,
            call_id: call_id.map(id),
            origin,
            tool,
            number: number(Key::Call).or_else(|| number(Key::Proposal)),
            parent: number(Key::PreviousCall).or_else(|| number(Key::Exchange)),
            task: row.word(Key::TaskDigest).map(|task| short_id((row.word(Key::Server), task))),
            item: short(Key::ItemId).or_else(|| short(Key::ResponseId)),
            turn: short(Key::TurnId),
            arguments: digests.map(|digest| digest.filter(|digest| !is_sealed(digest)).map(short_id)),
            duration: row
                .number(Key::Ms)
                .map(|ms| NonZeroU32::MIN.saturating_add(ms.try_into().unwrap_or(u32::MAX))),
            marks: marks
                .into_iter()
                .fold(0, |marks, (mark, is_true)| marks | u16::from(is_true) << mark as u16),
            proposals: row.number(Key::Proposals).and_then(|count| count.try_into().ok()),
            evt: row.evt(),
            status: status::of(row),
        }
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks & 1 << mark as u16 != 0
    }

    pub(super) fn with(self, mark: Option<Mark>) -> Self {
        Self { marks: self.marks | mark.map_or(0, |mark| 1 << mark as u16), ..self }
    }

    pub fn is(&self, evt: Event) -> bool {
        self.evt == Some(evt)
    }

    /// Whether it is a call that a recorder saw. A later round of a call is no new one.
    pub fn is_execution(&self) -> bool {
        self.is(Event::ToolCall) && self.parent.is_none()
    }

    pub fn is_of_model(&self) -> bool {
        matches!(self.evt, Some(Event::ModelCall | Event::ToolProposed | Event::ToolResult))
    }

    /// How many milliseconds it took, up to 49 days.
    pub fn ms(&self) -> Option<u64> {
        self.duration.map(|duration| u64::from(duration.get()) - 1)
    }

    /// From its beginning to the end of the second in which its row was made.
    pub fn span(&self) -> Period {
        Period { first: self.began, last: self.began.max(self.written + 999) }
    }

    /// The digest of the arguments that the call ran with, unless it is sealed.
    pub fn ran_with(&self) -> Option<ShortId> {
        self.arguments[1].or(self.arguments[0])
    }
}
