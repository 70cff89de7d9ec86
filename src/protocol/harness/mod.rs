//! What the hooks of an agent's harness report.
//!
//! Each harness has one file, with its [`Harness`], and is listed in [`ALL`]. That file turns the harness's
//! own events into [`HookEvent`]s, and [`HookSession`] turns those into rows, the same way for all.

mod claude_code;
mod codex;
mod contract;
mod event;
mod session;

pub use claude_code::ClaudeCode;
pub use codex::Codex;
pub use contract::{Harness, HookResult, Subscription};
pub use event::{HookEvent, HookEventKind, MissingField};
pub use session::{HookInput, HookMemory, HookSession};

/// The harnesses that `hook` accepts.
pub const ALL: [&dyn Harness; 2] = [&ClaudeCode, &Codex];

pub fn by_name(name: &str) -> Option<&'static dyn Harness> {
    ALL.into_iter().find(|harness| harness.name() == name)
}
