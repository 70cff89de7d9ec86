//! Sessions of each harness, event by event. The events have the members that the real ones were seen to send. Those of
//! Cursor and VS Code follow their documentation.

use serde_json::{Value, json};

use super::*;
use crate::format::OpenRows;
use crate::json::{Digest, Scanner};
use crate::protocol::simulation::{NO_ROWS, Simulation};

struct Session {
    harness: &'static dyn Harness,
    simulation: Simulation<HookSession>,
}

impl Session {
    fn of(harness: &'static dyn Harness) -> Self {
        let protocol = HookSession::resume(OpenRows::default(), 0, HookMemory::default());
        Self { harness, simulation: Simulation::new(protocol) }
    }

    fn deliver(&mut self, handler: &str, event: &Value) {
        let text = event.to_string();
        let mut scanner = Scanner::default();
        let read = self.harness.read_event(scanner.scan(text.as_bytes()).unwrap()).unwrap();
        let HookEventKind::Step(step) = read.kind else { panic!("no step: {event}") };
        let conversation = Digest::of_bytes(b"conversation");
        let harness = self.harness;
        self.simulation.input(HookInput {
            step,
            origin: read.origin,
            harness,
            session_id: read.session_id,
            conversation,
            place: None,
            handler,
            is_oversize: false,
        });
    }

    fn fire(&mut self, name: &str, parts: &[&Value]) {
        let mut event = json!({"hook_event_name": name});
        for part in parts {
            event.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
        }
        self.deliver("handler", &event);
    }

    fn rows(&mut self) -> Vec<String> {
        self.simulation.take("call tool via status reason")
    }
}

fn call(id: &str, tool: &str, input: &str) -> Value {
    json!({"tool_use_id": id, "tool_name": tool, "tool_input": {"command": input}})
}

fn batch(entries: &[(&Value, &str)]) -> Value {
    let entry = |&(call, response): &(&Value, &str)| {
        let mut entry = call.clone();
        entry["tool_response"] = response.into();
        entry
    };
    json!({"tool_calls": entries.iter().map(entry).collect::<Vec<_>>()})
}

#[test]
fn a_batch_settles_the_calls_that_did_not_run() {
    let mut session = Session::of(&ClaudeCode);
    let [ran, denied, unasked, blocked, lost, unknown] =
        ["ran", "denied", "unasked", "blocked", "lost", "unknown"].map(|name| call(name, name, ""));
    for call in [&ran, &denied, &unasked, &blocked, &lost] {
        session.fire("PreToolUse", &[call]);
    }
    session.fire("PostToolUse", &[&ran]);
    let batch = batch(&[
        (&ran, "Permission denied"),
        (&denied, "Permission to use Bash with command touch x has been denied."),
        (&unasked, "Claude requested permissions to write to x, but you haven't granted it yet."),
        (&blocked, "PreToolUse:Read hook error: no"),
        (&lost, "the output of a tool whose end event was lost"),
        (&unknown, "<tool_use_error>Error: No such tool available: unknown</tool_use_error>"),
    ]);
    session.fire("PostToolBatch", &[&batch]);
    session.fire("PostToolBatch", &[&batch]);
    let expected = [
        "1 ran ok",
        "2 denied cancelled permission_denied",
        "3 unasked cancelled permission_denied",
        "4 blocked cancelled permission_denied",
        "5 lost unanswered no_end_event",
        "6 unknown error rejected",
    ];
    assert_eq!(session.rows(), expected);
}

#[test]
fn a_batch_larger_than_the_memory_repeats_no_call() {
    let mut session = Session::of(&ClaudeCode);
    let calls: Vec<_> = (0..300).map(|id| call(&id.to_string(), "Bash", "ls")).collect();
    for call in &calls {
        session.fire("PreToolUse", &[call]);
        session.fire("PostToolUse", &[call]);
    }
    session.fire(
        "PostToolBatch",
        &[&batch(&calls.iter().map(|call| (call, "permission denied")).collect::<Vec<_>>())],
    );
    assert_eq!(session.rows().len(), 300);
}

#[test]
fn an_id_may_be_used_again_and_only_a_true_repeat_is_dropped() {
    for harness in [&ClaudeCode as &dyn Harness, &Codex] {
        let mut session = Session::of(harness);
        for tool in ["Read", "Edit", "Edit", "Write"] {
            for name in ["PreToolUse", "PreToolUse", "PostToolUse", "PostToolUse"] {
                session.fire(name, &[&call("call_0", tool, "x")]);
            }
        }
        assert_eq!(session.rows(), ["1 Read ok", "2 Edit ok", "3 Edit ok", "4 Write ok"]);

        session.fire("PreToolUse", &[&call("call_0", "Edit", "refused")]);
        session.fire("PreToolUse", &[&call("call_0", "Edit", "runs")]);
        session.fire("PostToolUse", &[&call("call_0", "Edit", "runs")]);
        session.fire("Stop", &[]);
        assert_eq!(session.rows(), ["6 Edit ok", "5 Edit unanswered no_end_event"]);
    }
}

#[test]
fn a_turns_end_settles_its_own_agents_calls_and_a_later_end_is_an_outcome() {
    let mut session = Session::of(&Codex);
    let subagent = json!({"agent_id": "helper"});
    session.fire("PreToolUse", &[&call("a", "Bash", "")]);
    session.fire("PreToolUse", &[&call("b", "Bash", ""), &subagent]);
    session.fire("Stop", &[]);
    assert_eq!(session.rows(), ["1 Bash unanswered no_end_event"]);
    session.fire("SubagentStop", &[&subagent]);
    assert_eq!(session.rows(), ["2 Bash unanswered no_end_event"]);
    session.fire("PostToolUse", &[&call("a", "Bash", "")]);
    session.fire("PostToolUse", &[&call("a", "Bash", "")]);
    assert_eq!(session.rows(), ["1 Bash late unknown"]);
}

#[test]
fn an_interrupt_names_a_denial_only_if_it_can_mean_one_call() {
    let mut session = Session::of(&ClaudeCode);
    let no = json!({"reason": "permission_denied"});
    session.fire("PreToolUse", &[&call("background", "Bash", ""), &json!({"agent_id": "one"})]);
    session.fire("PreToolUse", &[&call("a", "Write", "")]);
    session.fire("Interrupt", &[&no]);
    assert_eq!(session.rows(), ["2 Write cancelled permission_denied"]);

    session.fire("PreToolUse", &[&call("b", "Agent", "")]);
    session.fire("PreToolUse", &[&call("c", "Read", ""), &json!({"agent_id": "two"})]);
    session.fire("Interrupt", &[&no]);
    assert_eq!(session.rows(), ["3 Agent cancelled interrupted", "4 Read cancelled interrupted"]);
}

#[test]
fn codexs_interrupt_is_not_put_down_to_calls_that_may_have_failed_before() {
    let mut session = Session::of(&Codex);
    for (id, tool) in [("failed", "apply_patch"), ("a", "Bash"), ("b", "Bash")] {
        session.fire("PreToolUse", &[&call(id, tool, "")]);
    }
    session.fire("Interrupt", &[]);
    let expected = [
        "1 apply_patch unanswered no_end_event",
        "2 Bash cancelled interrupted",
        "3 Bash cancelled interrupted",
    ];
    assert_eq!(session.rows(), expected);
}

#[test]
fn calls_without_an_id_pair_by_name_input_and_order() {
    let mut session = Session::of(&Gemini);
    let shell = |command: &str| json!({"tool_name": "run_shell_command", "tool_input": {"command": command}});
    let said = |text: &str| json!({"tool_response": {"llmContent": format!("<untrusted_context>\n{text}\n</untrusted_context>")}});
    for command in ["denied", "same", "same", "fails", "stopped"] {
        session.fire("BeforeTool", &[&shell(command)]);
    }
    session
        .fire("AfterTool", &[&shell("fails"), &said("Output: (empty)\nExit Code: 3\nProcess Group PGID: 7")]);
    session.fire("AfterTool", &[&shell("same"), &said("Output: Exit Code: 3\nProcess Group PGID: 8")]);
    session.fire("AfterTool", &[&shell("same"), &json!({"tool_response": {"error": {"message": "x"}}})]);
    session.fire(
        "AfterTool",
        &[&shell("stopped"), &said("Command was cancelled by user before it could complete.")],
    );
    session.fire("BeforeAgent", &[&json!({"prompt": "go on"})]);
    let expected = [
        "4 error inferred",
        "2 ok inferred",
        "3 error inferred",
        "5 cancelled interrupted inferred",
        "1 unanswered no_end_event inferred",
        "",
    ];
    assert_eq!(session.simulation.take("call status reason pairing"), expected);
}

#[test]
fn identical_calls_through_two_handlers_and_dialects_count_once_each() {
    let mut session = Session::of(&Copilot);
    let own = json!({"sessionId": "s", "timestamp": 1000, "toolName": "create", "toolArgs": {"path": "a"}});
    let other = json!({"hook_event_name": "PreToolUse", "timestamp": "1970-01-01T00:00:01Z", "tool_name": "Write", "tool_input": {"path": "a"}});
    for (handler, event) in [("other", &other), ("own", &own), ("other", &other), ("own", &own)] {
        session.deliver(handler, event);
    }
    assert_eq!(session.rows(), NO_ROWS);
    let mut failed = own.clone();
    failed["error"] = "it exists".into();
    let mut done = own;
    done["timestamp"] = 2000.into();
    done["toolResult"] = json!({"resultType": "success"});
    for (handler, event) in [("own", &failed), ("own", &done), ("other", &done)] {
        session.deliver(handler, event);
    }
    assert_eq!(session.rows(), ["1 Write error", "2 Write ok"]);
    assert_eq!(session.simulation.open_rows(), []);
}

#[test]
fn each_harness_tells_failures_in_its_own_way() {
    let shell = |text: &str| json!({"tool_result": {"result_type": "success", "text_result_for_llm": text}});
    let cases: [(&dyn Harness, &str, Value, &str); 24] = [
        (&Copilot, "PostToolUse", shell("\n<shellId: 3 completed with exit code 0>"), "ok"),
        (&Copilot, "PostToolUse", shell("\n<shellId: 3 completed with exit code 10>"), "error"),
        (
            &Copilot,
            "PostToolUse",
            json!({"tool_result": {"result_type": "denied"}}),
            "cancelled permission_denied",
        ),
        (&Copilot, "PostToolUseFailure", json!({"error": "Tool 'bash' does not exist."}), "error rejected"),
        (&Cursor, "postToolUse", json!({"tool_output": "{}", "duration": 1.5}), "ok"),
        (&Cursor, "postToolUse", json!({"tool_name": "Shell", "tool_output": r#"{"exitCode":0}"#}), "ok"),
        (&Cursor, "postToolUse", json!({"tool_name": "Shell", "tool_output": r#"{"exitCode":1}"#}), "error"),
        (&Cursor, "postToolUse", json!({"tool_name": "Shell", "tool_response": {"exitCode": -1}}), "error"),
        (&Cursor, "postToolUse", json!({"tool_name": "Shell", "tool_output": "FAILED {"}), "unknown"),
        (
            &Cursor,
            "postToolUse",
            json!({"tool_name": "MCP:a", "tool_output": r#"{"isError":true}"#}),
            "error",
        ),
        (&Cursor, "postToolUse", json!({"tool_name": "MCP:a", "tool_output": r#"{"content":[]}"#}), "ok"),
        (&Cursor, "postToolUse", json!({"tool_name": "MCP:a", "tool_output": "[1]"}), "unknown"),
        (&Codex, "PostToolUse", json!({"tool_name": "Bash", "tool_response": "FAILED\n"}), "unknown"),
        (&Codex, "PostToolUse", json!({"tool_name": "apply_patch", "tool_response": "Exit code: 0"}), "ok"),
        (&VsCode, "PostToolUse", json!({"tool_name": "run_in_terminal", "tool_response": "x"}), "unknown"),
        (&Cursor, "postToolUseFailure", json!({"failure_type": "timeout"}), "error"),
        (
            &Cursor,
            "postToolUseFailure",
            json!({"failure_type": "permission_denied"}),
            "cancelled permission_denied",
        ),
        (&Cursor, "postToolUseFailure", json!({"is_interrupt": true}), "cancelled interrupted"),
        (&VsCode, "PostToolUse", json!({"tool_response": "done"}), "ok"),
        (&Opencode, "tool.execute.after", json!({"tool_response": {"metadata": {"exit": 3}}}), "error"),
        (
            &Opencode,
            "tool.execute.after",
            json!({"tool_name": "invalid", "tool_input": {"tool": "x"}}),
            "error rejected",
        ),
        (&Opencode, "tool.error", json!({"error": "File not found"}), "error"),
        (
            &Opencode,
            "tool.error",
            json!({"error": "The user rejected permission to use it"}),
            "cancelled permission_denied",
        ),
        (
            &Opencode,
            "tool.error",
            json!({"error": "The bash tool was called with invalid arguments"}),
            "error rejected",
        ),
    ];
    for (harness, name, members, expected) in cases {
        let mut session = Session::of(harness);
        session.fire(name, &[&call("a", "bash", ""), &members]);
        assert_eq!(session.simulation.take("status reason"), [expected], "{members}");
    }
}

#[test]
fn rows_say_who_made_them_and_a_prompt_counts_once() {
    let mut session = Session::of(&ClaudeCode);
    let turn = json!({"prompt_id": "turn", "permission_mode": "plan", "agent_type": "main"});
    let subagent = json!({"agent_id": "a1", "agent_type": "Explore", "model": "m"});
    session.fire("UserPromptSubmit", &[&turn, &json!({"prompt": "go"})]);
    session.fire("UserPromptSubmit", &[&turn, &json!({"prompt": "go"})]);
    session.fire("PostToolUse", &[&turn, &subagent, &call("a", "Read", "")]);
    session.fire("PostToolUse", &[&json!({"model": "m".repeat(300)}), &call("b", "Read", "")]);
    let rows = session.simulation.take("evt turn_id agent_id agent_type model permission_mode prompt");
    assert_eq!(rows, ["user_prompt turn plan", "tool_call turn a1 Explore m plan", "tool_call"]);
}

#[test]
fn the_real_caller_is_found_whoever_the_handler_was_installed_for() {
    let claude = json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "a", "transcript_path": "t"});
    let start = json!({"hook_event_name": "SessionStart", "session_id": "s", "timestamp": "t"});
    let cases = [
        ("claude-code", claude.clone(), "COPILOT_CLI", "claude-code"),
        ("codex", claude, "", "codex"),
        (
            "claude-code",
            json!({"hook_event_name": "PreToolUse", "timestamp": 1, "tool_name": "Bash"}),
            "",
            "copilot",
        ),
        (
            "claude-code",
            json!({"hook_event_name": "Stop", "timestamp": 1, "transcript_path": "t", "stop_reason": "x"}),
            "",
            "copilot",
        ),
        ("claude-code", start.clone(), "", "copilot"),
        ("claude-code", start.clone(), "GEMINI_SESSION_ID", "gemini"),
        (
            "claude-code",
            json!({"hook_event_name": "BeforeTool", "timestamp": "t", "tool_name": "x"}),
            "",
            "gemini",
        ),
        ("claude-code", json!({"hook_event_name": "preToolUse", "cursor_version": "2"}), "", "cursor"),
        ("claude-code", json!({"hookEventName": "Stop", "sessionId": "s"}), "", "vscode"),
        (
            "copilot",
            json!({"hook_event_name": "PreToolUse", "timestamp": "t", "tool_use_id": "a"}),
            "COPILOT_CLI",
            "vscode",
        ),
        ("vscode", start.clone(), "", "vscode"),
        ("vscode", start, "COPILOT_CLI", "copilot"),
    ];
    for (named, event, variable, expected) in cases {
        let text = event.to_string();
        let mut scanner = Scanner::default();
        let caller =
            Caller { event: scanner.scan(text.as_bytes()).unwrap(), has_variable: &|name| name == variable };
        assert_eq!(identify(by_name(named).unwrap(), caller).name(), expected, "{named} {event}");
    }
}

#[test]
fn a_call_that_reads_like_an_earlier_one_is_new_in_another_turn() {
    let mut session = Session::of(&ClaudeCode);
    let rejected = batch(&[(&call("call_0", "Nope", ""), "<tool_use_error>No such tool</tool_use_error>")]);
    for turn in ["t1", "t1", "t2"] {
        session.fire("PostToolBatch", &[&rejected, &json!({"prompt_id": turn})]);
    }
    assert_eq!(session.rows().len(), 2);
}

#[test]
fn a_call_that_reads_like_an_open_one_is_new_once_its_id_has_served_another() {
    let mut session = Session::of(&Codex);
    let [patch, shell] = ["apply_patch", "Bash"].map(|tool| call("call_0", tool, ""));
    session.fire("PreToolUse", &[&patch]);
    for call in [&shell, &patch] {
        for event in ["PreToolUse", "PreToolUse", "PostToolUse"] {
            session.fire(event, &[call]);
        }
    }
    session.fire("Stop", &[]);
    assert_eq!(
        session.rows(),
        ["2 Bash unknown", "3 apply_patch ok", "1 apply_patch unanswered no_end_event"]
    );
}
