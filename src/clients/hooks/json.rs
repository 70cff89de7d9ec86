//! Our handlers in settings that are JSON, in groups or in plain lists. The rest of the text stays as it is.

use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};

use super::command::{HookCall, HookCommand};
use crate::clients::document::json_options;
use crate::clients::shell::Shell;
use crate::protocol::harness::{ClaudeCode, Harness, HookLayout};

/// The keys under which any harness has a handler's command.
const COMMAND_KEYS: [&str; 3] = ["command", "bash", "powershell"];

/// One of our handlers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handler {
    pub event: String,
    pub command: HookCommand,
    pub call: HookCall,
    /// In the harness's own unit.
    pub timeout: Option<u64>,
    /// The handler's index in the event's list, and then in its group.
    pub position: (usize, usize),
    /// Whether the event has another handler after this one.
    pub is_followed: bool,
    /// The handler's `matcher`, if that leaves out some tools or events.
    pub narrowing: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("its \"hooks\" is not an object of lists")]
pub struct BadHooks;

/// One of our handlers, and the nodes that hold it.
struct Found {
    handler: Handler,
    object: CstObject,
    /// The item of the event's list: the handler's group, or the handler itself.
    item: CstNode,
}

fn string(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

/// The handlers in one item of an event's list.
fn handlers_in(item: &CstNode) -> Vec<CstNode> {
    let group = item.as_object().and_then(|group| group.array_value("hooks"));
    group.map_or_else(|| vec![item.clone()], |list| list.elements())
}

/// A handler's command, if it runs our `hook`.
fn our_command(object: &CstObject) -> Option<(HookCommand, HookCall)> {
    let text = COMMAND_KEYS.iter().find_map(|key| string(&object.get(key)?.value()?))?;
    let command = match object.array_value("args") {
        Some(args) => {
            HookCommand::Words([text].into_iter().chain(args.elements().iter().filter_map(string)).collect())
        }
        None => HookCommand::Line(text),
    };
    let call = command.call()?;
    Some((command, call))
}

fn timeout(object: &CstObject) -> Option<u64> {
    let member = object.get("timeout").or_else(|| object.get("timeoutSec"))?;
    member.value()?.to_string().parse().ok()
}

fn narrowing(item: &CstNode) -> Option<String> {
    narrowing_matcher(&string(&item.as_object()?.get("matcher")?.value()?)?)
}

/// `None` for a matcher that lets everything through.
pub fn narrowing_matcher(matcher: &str) -> Option<String> {
    (!["", "*", ".*"].contains(&matcher)).then(|| matcher.into())
}

fn ours(hooks: &CstObject) -> Vec<Found> {
    let mut found = Vec::new();
    for event in hooks.properties() {
        let items = event.array_value().map(|list| list.elements()).unwrap_or_default();
        for (outer, item) in items.iter().enumerate() {
            let group = handlers_in(item);
            for (inner, node) in group.iter().enumerate() {
                let Some(object) = node.as_object() else { continue };
                let Some((command, call)) = our_command(&object) else { continue };
                let handler = Handler {
                    event: event.decoded_name().unwrap_or_default(),
                    command,
                    call,
                    timeout: timeout(&object),
                    position: (outer, inner),
                    is_followed: outer + 1 < items.len() || inner + 1 < group.len(),
                    narrowing: narrowing(item),
                };
                found.push(Found { handler, object, item: item.clone() });
            }
        }
    }
    found
}

fn parse(text: &str) -> Option<(CstRootNode, CstObject)> {
    let root = CstRootNode::parse(text, &json_options()).ok()?;
    let hooks = root.object_value()?.object_value("hooks")?;
    Some((root, hooks))
}

/// Our handlers, in the file's order.
pub fn find(text: &str) -> Vec<Handler> {
    let Some((_root, hooks)) = parse(text) else { return Vec::new() };
    ours(&hooks).into_iter().map(|found| found.handler).collect()
}

/// Gives the file these handlers. Each takes the place of one that we have for its event, or else comes last in its
/// event's list. No handler moves, because Codex trusts each one, the user's too, by its position.
pub fn put(text: &str, harness: &dyn Harness, wanted: &[Handler]) -> Result<String, BadHooks> {
    let root = CstRootNode::parse(text, &json_options()).map_err(|_| BadHooks)?;
    let settings = root.object_value_or_create().ok_or(BadHooks)?;
    let is_list = matches!(harness.profile().layout, HookLayout::List { .. });
    if is_list && settings.get("hooks").is_none() && settings.get("version").is_none() {
        settings.append("version", number(1));
    }
    let hooks = settings.object_value_or_create("hooks").ok_or(BadHooks)?;
    let mut present = ours(&hooks);
    for handler in wanted {
        if let Some(at) = present.iter().position(|found| found.handler.event == handler.event) {
            let found = present.remove(at);
            if found.handler.command != handler.command {
                set_command(&found, harness, &handler.command);
            }
        } else {
            let list = hooks.array_value_or_create(&handler.event).ok_or(BadHooks)?;
            list.ensure_multiline();
            list.append(new_item(harness, handler));
        }
    }
    Ok(root.to_string())
}

fn number(value: u64) -> CstInputValue {
    CstInputValue::Number(value.to_string())
}

/// The members of a handler that say what it runs.
fn command_members(harness: &dyn Harness, command: &HookCommand) -> Vec<(&'static str, CstInputValue)> {
    let text = |text: &str| CstInputValue::String(text.into());
    let line = match command {
        HookCommand::Line(line) => line,
        HookCommand::Words(words) => {
            let args = CstInputValue::Array(words[1..].iter().map(|word| text(word)).collect());
            return vec![("command", text(&words[0])), ("args", args)];
        }
    };
    match (harness.profile().layout, Shell::of(line)) {
        (HookLayout::List { command_keys: [key, _], .. }, Shell::Posix)
        | (HookLayout::List { command_keys: [_, key], .. }, Shell::PowerShell) => vec![(key, text(line))],
        // Unless told otherwise, Claude Code on Windows uses Git Bash where that is installed.
        (_, Shell::PowerShell) if harness.name() == ClaudeCode.name() => {
            vec![("command", text(line)), ("shell", text("powershell"))]
        }
        _ => vec![("command", text(line))],
    }
}

fn set_command(found: &Found, harness: &dyn Harness, command: &HookCommand) {
    let members = command_members(harness, command);
    // Members that belong to the old form of the command would change the meaning of the new one.
    for key in COMMAND_KEYS.into_iter().chain(["args", "shell"]) {
        let is_needed = members.iter().any(|(name, _)| *name == key);
        if let Some(member) = found.object.get(key)
            && !is_needed
            && found.handler.command.shell() != command.shell()
        {
            member.remove();
        }
    }
    for (key, value) in members {
        match found.object.get(key) {
            Some(member) => member.set_value(value),
            None => drop(found.object.append(key, value)),
        }
    }
}

fn new_item(harness: &dyn Harness, handler: &Handler) -> CstInputValue {
    let object = |timeout_key| {
        let mut members = vec![("type", CstInputValue::String("command".into()))];
        members.extend(command_members(harness, &handler.command));
        if let Some(timeout) = handler.timeout {
            // Before `shell`, so that a new handler equals an old one that has been given that member.
            members.insert(2, (timeout_key, number(timeout)));
        }
        CstInputValue::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    };
    match harness.profile().layout {
        HookLayout::List { timeout_key, .. } => object(timeout_key),
        _ => CstInputValue::Object(vec![("hooks".into(), CstInputValue::Array(vec![object("timeout")]))]),
    }
}

/// Takes our handlers out, and with them each group, event and `hooks` object that held nothing else.
pub fn remove(text: &str) -> String {
    let Some((root, hooks)) = parse(text) else { return text.into() };
    let found = ours(&hooks);
    for Found { handler, object, item } in &found {
        if handlers_in(item).len() == 1 {
            item.clone().remove();
        } else {
            object.clone().remove();
        }
        if let Some(event) = hooks.get(&handler.event)
            && event.array_value().is_some_and(|list| list.elements().is_empty())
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

/// Whether a file has nothing but what [`put`] puts around handlers.
pub fn is_blank(text: &str) -> bool {
    matches!(text.replace(char::is_whitespace, "").as_str(), "{}" | r#"{"version":1}"#)
}
