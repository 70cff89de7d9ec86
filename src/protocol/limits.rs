//! The limits of one session. What a limit keeps out of the record is declared in the ledger. Traffic is never
//! altered, except that `--fail-closed` ends the session at a frame that is too large.

pub const DEFAULT_MAX_FRAME: usize = 64 << 20;
/// Values and keys in one frame. The index of a frame takes 16 bytes for each.
pub const FRAME_VALUES: usize = 1 << 24;
/// Open tasks, cancelled calls, `input_required` rounds and SSE event ids: this many of each.
pub const REMEMBERED: usize = 100_000;
pub const OPEN_BYTES: usize = 256 << 20;
/// What the unfinished frames of all HTTP responses may hold together, or twice `--max-frame` if that is more.
#[cfg(feature = "network")]
pub const RESPONSE_BYTES: usize = 256 << 20;
/// The bridge holds each message whole. It passes none on that is longer than this, or than `--max-frame` if that is more.
#[cfg(feature = "network")]
pub const BRIDGED_FRAME: usize = 256 << 20;
const OPEN_REQUESTS: usize = 250_000;

/// Whether the oldest of `count` open requests, which take `bytes` together, must be given up.
pub fn too_many_open(count: usize, bytes: usize) -> bool {
    count > OPEN_REQUESTS || (bytes > OPEN_BYTES && count > 1)
}
