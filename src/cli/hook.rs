//! `hook`: record one event of a harness. The harness decides what an answer means, so it picks the answer.

use std::ffi::OsString;
use std::io::{IsTerminal, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::recording::RecordingArgs;
use super::stderr::warn;
use crate::json::{Digest, Kind, Scanner, Value, strip_bom};
use crate::protocol::harness::{self, Answer, Caller, Harness, HookEventKind, HookResult, Step};
use crate::seam::hook::{self, Delivery};

/// Each event of each harness has one of these.
const EVENT_MEMBERS: [&str; 4] = ["hook_event_name", "hookEventName", "sessionId", "timestamp"];
const ADVICE: &str = "this command is for a harness's hooks, which `wrap --hooks` installs";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter wrap --hooks
  arcaeon-adapter hook claude-code < event.json

It works out which harness is really calling, and answers so that the tool runs. After a failure that is exit code 1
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
    let input = read_input();
    let settings = args.recording.settings().map_err(|failure| warn(failure.message().unwrap_or_default()));
    let is_set_to_fail_closed = settings.as_ref().is_ok_and(|settings| settings.fail_closed);
    answer(args.harness, arguments, is_set_to_fail_closed, &input, |harness, event| {
        let Some(event) = event else {
            warn(format_args!("standard input holds no JSON object with an event; {ADVICE}"));
            return false;
        };
        let Some(event) = harness.read_event(event) else { return true };
        let delivery =
            Delivery { event, harness, handler: &handler_id(harness, arguments), size: input.len() };
        settings.and_then(|settings| hook::record(&settings, delivery).map_err(warn)).is_ok()
    })
}

/// Answers the harness after `arguments` could not be parsed. Clap's own exit code would block the tool.
pub fn after_usage_error(arguments: &[OsString]) -> i32 {
    let input = read_input();
    if input.is_empty() {
        // A harness always sends an event, so this is a person.
        return 1;
    }
    let named = arguments.iter().find_map(|word| harness::by_name(word.to_str()?));
    answer(named.unwrap_or(&harness::ClaudeCode), arguments, false, &input, |_, _| false)
}

/// Has `record` try the event in `input`, answers whoever sent it, and returns the exit code.
fn answer(
    named: &'static dyn Harness,
    arguments: &[OsString],
    is_set_to_fail_closed: bool,
    input: &[u8],
    record: impl FnOnce(&'static dyn Harness, Option<Value>) -> bool,
) -> i32 {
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
        match harness.denial().filter(|_| result == HookResult::Block && !has_flag) {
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
    hex::encode(&Digest::of_bytes(format!("{arguments:?} {file:?}").as_bytes()).hash()[..4])
}

fn read_input() -> Vec<u8> {
    let mut input = Vec::new();
    if !std::io::stdin().is_terminal() {
        // After an error, what was read so far will be refused as invalid JSON.
        let _ = std::io::stdin().read_to_end(&mut input);
    }
    input
}
