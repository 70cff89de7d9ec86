//! Codex. Its events and exit codes are those of Claude Code, but it has no event for a failed or denied call.

use super::claude_code::ClaudeCode;
use super::contract::{Harness, HookResult, Subscription};
use super::event::{HookEvent, MissingField};
use crate::json::Value;

#[derive(Debug)]
pub struct Codex;

impl Harness for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn subscriptions(&self) -> &'static [Subscription] {
        &[
            Subscription { event: "SessionStart", timeout_seconds: 10 },
            Subscription { event: "PreToolUse", timeout_seconds: 10 },
            Subscription { event: "PostToolUse", timeout_seconds: 10 },
            // Codex allows this hook three seconds at most.
            Subscription { event: "SessionEnd", timeout_seconds: 3 },
        ]
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Result<Option<HookEvent<'a>>, MissingField> {
        ClaudeCode.read_event(event)
    }

    fn exit_code(&self, result: HookResult, event: Option<Value>) -> i32 {
        ClaudeCode.exit_code(result, event)
    }
}
