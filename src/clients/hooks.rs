//! Our handler among a harness's hooks. It is one `command` string, the form that every harness runs.

use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use jsonc_parser::json;

use super::Flags;
use super::document::json_options;
use super::prefix::is_recorder;
use super::shell::shell_line;
use crate::protocol::harness::{Harness, Subscription};

/// Our handler, as a file has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handler {
    pub program: String,
    pub flags: Flags,
    /// The events that it is installed for.
    events: Vec<String>,
    /// False if the file has `disableAllHooks`.
    pub is_enabled: bool,
}

impl Handler {
    pub fn covers(&self, harness: &dyn Harness) -> bool {
        harness.subscriptions().iter().all(|wanted| self.events.iter().any(|event| event == wanted.event))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("its \"hooks\" is not an object of lists")]
pub struct BadHooks;

fn string(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

/// The words of a handler that runs our `hook`.
fn our_words(handler: &CstNode) -> Option<Vec<String>> {
    let handler = handler.as_object()?;
    let command = string(&handler.get("command")?.value()?)?;
    let words = match handler.array_value("args") {
        Some(args) => [command].into_iter().chain(args.elements().iter().filter_map(string)).collect(),
        None => shell_words::split(&command).ok()?,
    };
    (words.len() >= 3 && is_recorder(&words[0]) && words[1] == "hook").then_some(words)
}

/// One of our handlers, and where it stands.
struct Found {
    event: String,
    group: CstNode,
    handler: CstNode,
    words: Vec<String>,
}

fn ours(hooks: &CstObject) -> Vec<Found> {
    let mut found = Vec::new();
    for event in hooks.properties() {
        let name = event.name().and_then(|name| name.decoded_value().ok()).unwrap_or_default();
        for group in event.array_value().map(|groups| groups.elements()).unwrap_or_default() {
            for handler in handlers(&group) {
                found.extend(our_words(&handler).map(|words| Found {
                    event: name.clone(),
                    group: group.clone(),
                    handler: handler.clone(),
                    words,
                }));
            }
        }
    }
    found
}

fn handlers(group: &CstNode) -> Vec<CstNode> {
    group
        .as_object()
        .and_then(|group| group.array_value("hooks"))
        .map(|list| list.elements())
        .unwrap_or_default()
}

fn parse(text: &str) -> Option<(CstRootNode, CstObject)> {
    let root = CstRootNode::parse(text, &json_options()).ok()?;
    let hooks = root.object_value()?.object_value("hooks")?;
    Some((root, hooks))
}

pub fn installed(text: &str) -> Option<Handler> {
    let (root, hooks) = parse(text)?;
    let switch =
        root.object_value()?.get("disableAllHooks").and_then(|switch| switch.value()?.as_boolean_lit());
    let found = ours(&hooks);
    let words = &found.first()?.words;
    Some(Handler {
        is_enabled: switch.is_none_or(|off| !off.value()),
        program: words[0].clone(),
        flags: Flags::parse(&words[3..]).0,
        events: found.iter().map(|found| found.event.clone()).collect(),
    })
}

/// Adds our handler for each event, after the user's own, in place of any that we had there.
pub fn install(text: &str, harness: &dyn Harness, program: &str, flags: &Flags) -> Result<String, BadHooks> {
    let is_there =
        |found: Handler| found.program == program && found.flags == *flags && found.covers(harness);
    if installed(text).is_some_and(is_there) {
        return Ok(text.into());
    }
    let words: Vec<_> =
        [program, "hook", harness.name()].map(String::from).into_iter().chain(flags.words()).collect();
    let root = CstRootNode::parse(&remove(text), &json_options()).map_err(|_| BadHooks)?;
    let hooks = root
        .object_value_or_create()
        .and_then(|root| root.object_value_or_create("hooks"))
        .ok_or(BadHooks)?;
    for &Subscription { event, timeout_seconds: timeout } in harness.subscriptions() {
        let command = shell_line(&words);
        let groups = hooks.array_value_or_create(event).ok_or(BadHooks)?;
        groups.ensure_multiline();
        groups.append(json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}));
    }
    Ok(root.to_string())
}

/// Takes our handlers out, and with them each group, event and `hooks` object that held nothing else.
pub fn remove(text: &str) -> String {
    let Some((root, hooks)) = parse(text) else { return text.into() };
    let found = ours(&hooks);
    for Found { event, group, handler, .. } in &found {
        if handlers(group).len() == 1 { group } else { handler }.clone().remove();
        if let Some(event) = hooks
            .get(event)
            .filter(|event| event.array_value().is_some_and(|groups| groups.elements().is_empty()))
        {
            event.remove();
        }
    }
    if !found.is_empty()
        && hooks.properties().is_empty()
        && let Some(member) = root.object_value().and_then(|root| root.get("hooks"))
    {
        member.remove();
    }
    root.to_string()
}
