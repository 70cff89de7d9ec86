//! From bytes to rows: framing, JSON-RPC messages, pairing, and what MCP means by them.
//!
//! Nothing here does I/O or reads a clock. Bytes and the time go in, in the order of cause and effect, and
//! rows come out, so any interleaving is an ordinary unit test. Each `tools/call` gets exactly one row.
//! What cannot be read is counted, never guessed at.

pub mod harness;
pub mod mcp;
mod recent;
pub mod sse;

pub use mcp::{Call, Options};
pub use recent::Recent;

use crate::format::time::UnixMs;
use crate::format::{Gaps, Rows};

/// The limits of one session. Reaching one is declared in the ledger and never alters traffic.
pub mod limits {
    pub const DEFAULT_MAX_FRAME: usize = 64 << 20;
    /// Values and keys in one frame. The index of a frame takes 16 bytes for each.
    pub const FRAME_VALUES: usize = 1 << 24;
    pub const OPEN_REQUESTS: usize = 250_000;
    pub const OPEN_BYTES: usize = 256 << 20;
    /// Tasks, cancelled calls and `input_required` rounds, each.
    pub const REMEMBERED: usize = 100_000;
}

/// Who sent something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }

    pub fn word(self) -> &'static str {
        if self == Self::Client { "client" } else { "server" }
    }
}

/// When bytes were read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// On a clock that never goes back. Durations come from this.
    pub micros: u64,
    pub unix_ms: UnixMs,
}

impl Moment {
    /// For processes that share no clock but the wall's.
    pub fn at(unix_ms: UnixMs) -> Self {
        Self { micros: unix_ms.unsigned_abs().saturating_mul(1000), unix_ms }
    }

    pub fn ms_since(self, earlier: Self) -> u64 {
        self.micros.saturating_sub(earlier.micros) / 1000
    }
}

/// The way that a frame came. On stdio there is only one, and both numbers are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub from: Side,
    /// The MCP session, where the transport has several.
    pub conversation: u64,
    /// The HTTP request that the frame was sent with or answers.
    pub exchange: u64,
}

impl From<Side> for Route {
    fn from(from: Side) -> Self {
        Self { from, conversation: 0, exchange: 0 }
    }
}

/// The time of what is being observed, and where its rows go.
pub struct Output<'a> {
    pub at: Moment,
    pub rows: &'a mut Rows,
    pub gaps: &'a mut Gaps,
}

impl<'a> Output<'a> {
    pub fn new(at: Moment, (rows, gaps): (&'a mut Rows, &'a mut Gaps)) -> Self {
        Self { at, rows, gaps }
    }
}
