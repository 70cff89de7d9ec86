//! Reads a hook's event from standard input, and no more than it needs.

use std::time::Duration;

use crate::json::{Nesting, Outline};
use crate::os::stdin;

/// How long the harness may send nothing. `wrap` has it kill the hook after ten seconds, and the loss must be declared by then.
const SILENCE: Duration = Duration::from_secs(8);
/// An event of up to this size is held whole, however low `--max-frame` is.
const ALWAYS_HELD: usize = 1 << 20;

pub struct EventText {
    /// The event or, if it was too large to hold, its [`Outline`].
    pub text: Vec<u8>,
    /// The event is over `--max-frame`, or there was no memory for it.
    pub is_oversize: bool,
}

/// Reads up to the end of the event's object. Some harnesses are slow to close the stream after that.
pub fn read(max_frame: usize) -> EventText {
    let mut buffer = [0; 16 << 10];
    let mut text = Vec::new();
    let mut nesting = Nesting::default();
    loop {
        let len = stdin::read_within(SILENCE, &mut buffer);
        if text.len() + len > max_frame.max(ALWAYS_HELD) || text.try_reserve(len).is_err() {
            return read_outline(text, &mut buffer, len);
        }
        text.extend_from_slice(&buffer[..len]);
        if len == 0 || nesting.find_end(&buffer[..len]).is_some() {
            return EventText { is_oversize: text.len() > max_frame, text };
        }
    }
}

/// The event goes on from `start` with the first `len` bytes of `buffer`. It is read to its end, or the harness's write would fail.
fn read_outline(start: Vec<u8>, buffer: &mut [u8], mut len: usize) -> EventText {
    let mut outline = Outline::default();
    outline.feed(&start);
    drop(start);
    while len > 0 && !outline.feed(&buffer[..len]) {
        len = stdin::read_within(SILENCE, buffer);
    }
    EventText { text: outline.text, is_oversize: true }
}
