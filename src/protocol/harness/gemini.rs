//! Gemini CLI. Its events have no call id, and do not say which subagent made a call.

use super::contract::{Caller, Harness, HookLayout, Profile};
use super::event::{HookEvent, HookEventKind, Step};
use super::json::{self, member, string, text};
use crate::format::Reason;
use crate::json::Value;
use crate::protocol::tool_call::Ending;

#[derive(Debug)]
pub struct Gemini;

const DENIAL: &str = r#"{"decision":"deny","reason":"arcaeon-adapter could not record this call"}"#;

impl Harness for Gemini {
    fn profile(&self) -> Profile {
        Profile {
            name: "gemini",
            events: "SessionStart BeforeAgent BeforeTool AfterTool AfterAgent SessionEnd",
            layout: HookLayout::Groups { timeout_in_ms: true },
            denial: Some(DENIAL),
            resume: Some("gemini --resume"),
            shell_tools: "run_shell_command",
            edit_tools: "replace write_file",
            reading_tools: "activate_skill ask_user glob google_web_search grep_search invoke_agent list_directory read_file \
                            read_many_files search_file_content web_fetch write_todos",
        }
    }

    fn hides_interrupts(&self) -> bool {
        true
    }

    fn mcp_tool_prefix(&self) -> &'static str {
        "mcp_"
    }

    /// A user who types a skill's name after a slash runs this tool.
    fn lets_user_call(&self, tool: &str) -> bool {
        tool == "activate_skill"
    }

    fn recognises(&self, Caller { event, has_variable }: Caller) -> bool {
        match text(event, &["hook_event_name"]).as_str() {
            "BeforeAgent" | "BeforeTool" | "AfterTool" | "AfterAgent" => true,
            "SessionStart" | "SessionEnd" => {
                event.get("timestamp").is_some() && has_variable("GEMINI_SESSION_ID")
            }
            _ => false,
        }
    }

    fn read_event<'a>(&self, event: Value<'a>) -> Option<HookEvent<'a>> {
        let kind = match text(event, &["hook_event_name"]).as_str() {
            "SessionStart" => json::session_start(event),
            "SessionEnd" => HookEventKind::SessionEnd,
            "BeforeAgent" => json::prompt(event)?,
            "BeforeTool" => json::before(event),
            "AfterTool" => json::after(event, ending(event)),
            "AfterAgent" => {
                let reply = string(event, &["prompt_response"]).filter(|text| !text.is("[no response text]"));
                HookEventKind::Step(Step::TurnEnd(reply))
            }
            _ => return None,
        };
        Some(HookEvent { session_id: string(event, &["session_id"]), origin: json::origin(event), kind })
    }
}

fn ending(event: Value) -> Ending {
    let Some(response) = member(event, &["tool_response"]) else { return json::answered(false, None) };
    let mut has_failed = member(response, &["error"]).is_some();
    if text(event, &["tool_name"]) == "run_shell_command" {
        // A shell's fate is told only in the text for the model: at its start, or in the lines after the output.
        let content = text(response, &["llmContent"]);
        let mut lines = content.lines().filter(|line| !line.ends_with("untrusted_context>"));
        if lines.clone().next().is_some_and(|line| line.starts_with("Command was cancelled by user")) {
            return Ending::Cancelled(Some(Reason::Interrupted));
        }
        let is_about_processes =
            |line: &&str| line.starts_with("Process Group PGID: ") || line.starts_with("Background PIDs: ");
        let last = lines.rfind(|line| !is_about_processes(line)).unwrap_or_default();
        has_failed |=
            last.starts_with("Signal: ") || last.strip_prefix("Exit Code: ").is_some_and(|code| code != "0");
    }
    json::answered(has_failed, Some(response))
}
