//! What the hooks of an agent's harness report.
//!
//! Each harness has one file, with its [`Harness`], and is listed in [`ALL`]. That file turns the harness's
//! own events into [`HookEvent`]s, and [`HookSession`] turns those into rows, the same way for all.

mod claude_code;
mod codex;
mod contract;
mod copilot;
mod cursor;
mod event;
mod gemini;
mod json;
mod memory;
mod open_calls;
mod opencode;
mod session;
#[cfg(test)]
mod tests;
mod vscode;
mod work;

pub use claude_code::ClaudeCode;
pub use codex::Codex;
pub use contract::{Answer, Caller, Harness, HookLayout, HookResult, timeout_seconds};
pub use copilot::Copilot;
pub use cursor::Cursor;
pub use event::{HookEvent, HookEventKind, Step};
pub use gemini::Gemini;
pub use json::spelled;
pub use memory::HookMemory;
pub use opencode::Opencode;
pub use session::{HookInput, HookSession, is_name};
pub use vscode::VsCode;
pub use work::{PATCH_MEMBERS, PATH_MEMBERS, Work, edited_paths};

/// The harnesses that `hook` accepts.
pub const ALL: [&dyn Harness; 7] = [&ClaudeCode, &Codex, &Gemini, &Copilot, &Cursor, &VsCode, &Opencode];

pub fn by_name(name: &str) -> Option<&'static dyn Harness> {
    ALL.into_iter().find(|harness| harness.name() == name)
}

/// The harness that really runs a handler that was installed for `named`.
pub fn identify(named: &'static dyn Harness, caller: Caller) -> &'static dyn Harness {
    let guests: &[&dyn Harness] = match named.name() {
        // Gemini CLI runs them once a user has migrated them.
        "claude-code" => &[&Cursor, &Gemini, &Copilot, &VsCode],
        // Copilot and VS Code read the same folders.
        "copilot" | "vscode" => &[&Copilot, &VsCode],
        _ => &[],
    };
    let guest = guests.iter().copied().find(|guest| guest.recognises(caller));
    // Claude Code sends no timestamp. Of its guests, only Copilot CLI has events with nothing else to know them by.
    let is_plain_copilot = named.name() == ClaudeCode.name() && caller.event.get("timestamp").is_some();
    guest.unwrap_or(if is_plain_copilot { &Copilot } else { named })
}
