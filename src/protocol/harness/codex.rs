//! Codex. Its events and exit codes are those of Claude Code, but a call that fails or is refused gets no end event.

use super::claude_code::ClaudeCode;
use super::contract::{Answer, Harness, HookLayout, HookResult, Subscription};
use super::event::{HookEvent, HookEventKind, Step};
use crate::json::Value;

#[derive(Debug)]
pub struct Codex;

const SUBSCRIPTIONS: &[Subscription] = &[
    Subscription::to("SessionStart"),
    Subscription::to("PreToolUse"),
    Subscription::to("PostToolUse"),
    Subscription::briefly("SessionEnd"),
    Subscription::to("UserPromptSubmit"),
    Subscription::briefly("Interrupt"),
    Subscription::to("Stop"),
    Subscription::to("SubagentStop"),
];

impl Harness for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn subscriptions(&self) -> &'static [Subscription] {
        SUBSCRIPTIONS
    }

    fn layout(&self) -> HookLayout {
        HookLayout::Groups { timeout_in_ms: false }
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let mut event = ClaudeCode.read_event(event)?;
        if let HookEventKind::Step(Step::Interrupt { reports_every_end, .. }) = &mut event.kind {
            *reports_every_end = false;
        }
        Some(event)
    }

    fn answer(&self, result: HookResult, event: Value) -> Answer {
        ClaudeCode.answer(result, event)
    }
}
