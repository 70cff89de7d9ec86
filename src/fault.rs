//! Defects that `selftest` injects into the real code, to show that each of its checks can fail.
//!
//! Only `selftest` constructs one: no recording flag and no environment variable does.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Fault {
    /// The relay parses and reprints what it forwards.
    Reserialize,
    /// The relay loses the first byte of each direction.
    DropByte,
    /// A call gets a row when it is asked, and another when it is answered.
    LogOnRequest,
    /// Calls still open at the end get no row.
    NoFlush,
    /// Chunks are observed as they arrive, not as they were stamped.
    ArrivalOrder,
    /// Open calls are kept out of the in-flight file.
    NoInflight,
    /// The relay forwards a call that is neither saved nor in the spool.
    NoSpool,
    /// The command line is recorded with its secrets.
    NoRedaction,
    /// Canonical text has its keys in the order in which they came.
    UnsortedKeys,
    /// With `--seal`, rows get plain digests all the same.
    PlainDigests,
}
