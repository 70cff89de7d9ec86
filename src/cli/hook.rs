//! `hook`: record one event of a harness. The harness decides what an answer means, so it picks the answer.

use std::ffi::OsString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::recording::RecordingArgs;
use super::stderr::warn;
use crate::json::{Digest, Kind, Scanner, Value, strip_bom};
use crate::protocol::harness::{self, Answer, Caller, Harness, HookEventKind, HookResult, Step};
use crate::protocol::limits;
use crate::recorder::Settings;
use crate::recorder::defaults::default_ledger;
use crate::seam::hook::{self, Delivery};
use crate::seam::hook_input;

/// Each event of each harness has one of these.
const EVENT_MEMBERS: [&str; 4] = ["hook_event_name", "hookEventName", "sessionId", "timestamp"];
/// Harnesses set these for their hooks. Codex and opencode set none that is known.
const HARNESS_VARIABLES: [&str; 4] =
    ["CLAUDE_PROJECT_DIR", "CURSOR_PROJECT_DIR", "GEMINI_SESSION_ID", "COPILOT_HOOK_DIR"];
const ADVICE: &str = "this command is for a harness's hooks, which `wrap --hooks` installs";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter wrap --hooks
  arcaeon-adapter hook claude-code < event.json

It works out which harness is really calling, and answers so that the tool runs. After a failure that is exit code 1 \
for claude-code and codex, and 0 for any other. With --fail-closed, 2 blocks a call that could not be recorded.")]
pub struct Args {
    /// The harness for which this handler is installed
    #[arg(value_name = "CLIENT", value_parser = harness_parser())]
    harness: &'static dyn Harness,
    #[command(flatten)]
    recording: RecordingArgs,
}

fn harness_parser() -> impl TypedValueParser<Value = &'static dyn Harness> {
    PossibleValuesParser::new(harness::ALL.map(Harness::name))
        .try_map(|name| harness::by_name(&name).ok_or("no such harness"))
}

pub fn run(args: Args, arguments: &[OsString]) -> i32 {
    let settings = args.recording.settings().map_err(|failure| warn(failure.message().unwrap_or_default()));
    let Ok(settings) = settings else { return with_bad_flags(args.harness, arguments).unwrap_or(0) };
    let input = hook_input::read(settings.max_frame);
    answer(args.harness, arguments, settings.fail_closed, &input.text, |harness, event| {
        let Some(event) = event else {
            if is_from_harness(&input.text) {
                warn("standard input holds no whole event, so it is counted as lost");
                hook::declare_unread(&settings, harness);
            } else {
                warn(format_args!("standard input holds no JSON object with an event; {ADVICE}"));
            }
            return false;
        };
        let Some(event) = harness.read_event(event) else { return true };
        let handler = &handler_id(harness, arguments);
        let delivery = Delivery { event, harness, handler, is_oversize: input.is_oversize };
        hook::record(&settings, delivery).map_err(warn).is_ok()
    })
}

/// Whether input that is no event came from a harness, and not from a person who is trying the command.
fn is_from_harness(input: &[u8]) -> bool {
    let has_member = |name: &&str| memchr::memmem::find(input, format!("\"{name}\"").as_bytes()).is_some();
    HARNESS_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
        || EVENT_MEMBERS.iter().chain(&["session_id"]).any(has_member)
}

/// Answers the harness after `arguments` could not be parsed. Clap's own exit code would block the tool.
pub fn after_usage_error(arguments: &[OsString]) -> i32 {
    let named = arguments.iter().find_map(|word| harness::by_name(word.to_str()?));
    with_bad_flags(named.unwrap_or(&harness::ClaudeCode), arguments).unwrap_or(1)
}

/// Declares the event as lost, and returns the exit code. `None` without any input, which only a person would give.
fn with_bad_flags(named: &'static dyn Harness, arguments: &[OsString]) -> Option<i32> {
    let input = Some(hook_input::read(limits::DEFAULT_MAX_FRAME).text).filter(|text| !text.is_empty())?;
    let given = arguments.iter().skip_while(|word| *word != "--ledger").nth(1).map(PathBuf::from);
    let settings = Settings { ledger: given.or_else(|| default_ledger().ok()), ..Settings::default() };
    Some(answer(named, arguments, false, &input, |harness, event| {
        if let Some(event) = event.and_then(|event| harness.read_event(event)) {
            hook::declare_unrecorded(&settings, harness, &event);
        }
        false
    }))
}

/// Has `record` try the event in `input`, answers whoever sent it, and returns the exit code.
fn answer(
    named: &'static dyn Harness,
    arguments: &[OsString],
    is_set_to_fail_closed: bool,
    input: &[u8],
    record: impl FnOnce(&'static dyn Harness, Option<Value>) -> bool,
) -> i32 {
    crate::os::signal::survive_size_limit();
    let mut scanner = Scanner::default();
    let scanned = scanner.scan(strip_bom(input)).ok().and_then(|value| value.of_kind(Kind::Object));
    let event = scanned.filter(|event| EVENT_MEMBERS.iter().any(|name| event.get(name).is_some()));
    let has_variable = |name: &str| std::env::var_os(name).is_some();
    let harness =
        event.map_or(named, |event| harness::identify(named, Caller { event, has_variable: &has_variable }));

    let has_flag = arguments.iter().any(|word| word == "--fail-closed");
    // A panic would exit with a code that the harness has its own meaning for.
    let result = if catch_unwind(AssertUnwindSafe(|| record(harness, event))).unwrap_or(false) {
        HookResult::Recorded
    } else if (has_flag || is_set_to_fail_closed)
        && !input.is_empty()
        && event.is_none_or(|event| announces_call(harness, event))
    {
        HookResult::Block
    } else {
        HookResult::Failed
    };
    // Without the flag, the handler may have a guard that hides its exit code.
    let Answer { exit_code, stdout } =
        match harness.profile().denial.filter(|_| result == HookResult::Block && !has_flag) {
            Some(stdout) => Answer { exit_code: 0, stdout },
            None => harness.answer(result, event.unwrap_or(Value::EMPTY_OBJECT)),
        };
    let _ = std::io::stdout().write_all(stdout.as_bytes());
    exit_code
}

fn announces_call(harness: &dyn Harness, event: Value) -> bool {
    harness.read_event(event).is_some_and(|event| matches!(event.kind, HookEventKind::Step(Step::Before(_))))
}

/// Stands for the handler that started this process: for its words, and for its file if the harness names that.
fn handler_id(harness: &dyn Harness, arguments: &[OsString]) -> String {
    let file = harness.handler_variable().and_then(std::env::var_os);
    Digest::short_hex(format!("{arguments:?} {file:?}").as_bytes(), 8)
}
