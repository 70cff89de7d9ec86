//! The one trait between a seam and the recorder.

use super::clock::Uptime;
use super::output::Output;
use crate::format::{EndReason, OpenRows, ReadPosition};

/// A state machine that turns one session's traffic into rows.
///
/// The caller sets [`Output::now`] before each call, and gives inputs in the order of cause and effect: a
/// request comes before its answer. Between calls it takes the finished rows out of the [`Output`], and
/// saves [`Protocol::open_rows`].
pub trait Protocol {
    /// One piece of what the seam saw, such as a chunk of bytes.
    type Input<'a>;

    fn handle_input(&mut self, input: Self::Input<'_>, out: &mut Output);

    /// When [`Protocol::handle_timeout`] next has something to do. Any other call may change the answer.
    fn next_timeout(&self) -> Option<Uptime> {
        None
    }

    /// Does all that is due at `out.now`, so that the next timeout lies after it. Calling it early is harmless.
    fn handle_timeout(&mut self, _out: &mut Output) {}

    /// The rows that have been begun and not finished. If the recorder is killed, recovery finishes them.
    fn open_rows(&self) -> &OpenRows;

    /// Whether an input can be so much work that observing it at once would take a core from its own forwarding. The
    /// caller then lets a moment pass first.
    fn has_heavy_inputs(&self) -> bool {
        false
    }

    /// How far the client's stream has been turned into rows, for a protocol whose client has one stream.
    fn read_position(&self) -> Option<ReadPosition> {
        None
    }

    /// Finishes every open row, because the session ends. No input follows.
    fn finish(&mut self, reason: EndReason, out: &mut Output);
}
