//! Our handlers in Codex's `requirements.toml`. The rest of the text stays as it is.

use std::path::Path;

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::command::HookCommand;
use super::json::{BadHooks, Handler, narrowing_matcher};
use crate::clients::document::with_line_ends_of;

/// The folder of the programs that managed hooks run, which must exist for Codex to load them.
const FOLDER_KEY: &str = if cfg!(windows) { "windows_managed_dir" } else { "managed_dir" };

/// The tables of a list, whether it is spelled with headers or inline.
fn tables(list: Option<&Item>) -> ArrayOfTables {
    list.and_then(|list| list.clone().into_array_of_tables().ok()).unwrap_or_default()
}

fn command(handler: &Table) -> Option<HookCommand> {
    Some(HookCommand::Line(handler.get("command")?.as_str()?.into()))
}

fn is_ours(handler: &Table) -> bool {
    command(handler).is_some_and(|command| command.call().is_some())
}

/// Our handlers, in the file's order.
pub fn find(text: &str) -> Vec<Handler> {
    let document: DocumentMut = text.parse().unwrap_or_default();
    let mut found = Vec::new();
    for (event, list) in
        document.get("hooks").and_then(Item::as_table_like).iter().flat_map(|hooks| hooks.iter())
    {
        for (outer, group) in tables(Some(list)).iter().enumerate() {
            let ours = |(inner, handler): (usize, &Table)| {
                let command = command(handler)?;
                let seconds = handler.get("timeout").and_then(Item::as_integer);
                Some(Handler {
                    event: event.into(),
                    call: command.call()?,
                    command,
                    timeout: seconds.and_then(|seconds| seconds.try_into().ok()),
                    position: (outer, inner),
                    // Managed hooks need no trust, so it does not matter to another handler where ours stands.
                    is_followed: false,
                    narrowing: group.get("matcher").and_then(Item::as_str).and_then(narrowing_matcher),
                })
            };
            found.extend(tables(group.get("hooks")).iter().enumerate().filter_map(ours));
        }
    }
    found
}

/// The table of this name, which is made if it is missing.
fn table_in<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut Table, BadHooks> {
    let item = document.entry(name).or_insert_with(toml_edit::table);
    if !item.is_table() {
        *item = Item::Table(item.clone().into_table().map_err(|_| BadHooks)?);
    }
    item.as_table_mut().ok_or(BadHooks)
}

/// The list of this name, which is made if it is missing or empty.
fn list_in<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut ArrayOfTables, BadHooks> {
    if !table.get(name).is_some_and(Item::is_array_of_tables) {
        let inline = table.remove(name).filter(|item| item.as_array().is_none_or(|list| !list.is_empty()));
        let list = inline.map(Item::into_array_of_tables).transpose().map_err(|_| BadHooks)?;
        table.insert(name, Item::ArrayOfTables(list.unwrap_or_default()));
    }
    table[name].as_array_of_tables_mut().ok_or(BadHooks)
}

/// Gives the file these handlers, each in the place of one that we have for its event, and makes hooks a requirement.
pub fn put(text: &str, wanted: &[Handler]) -> Result<String, BadHooks> {
    let mut document: DocumentMut = text.parse().map_err(|_| BadHooks)?;
    let mut present = find(text);
    let features = table_in(&mut document, "features")?;
    if features.get("hooks").and_then(Item::as_bool) != Some(true) {
        features["hooks"] = value(true);
    }
    let hooks = table_in(&mut document, "hooks")?;
    // An administrator's own folder stays. One that we named follows the program.
    let named = hooks.get(FOLDER_KEY).and_then(Item::as_str);
    if let Some(folder) = program_folder(wanted)
        && named.is_none_or(|named| named != folder && Some(named) == program_folder(&present))
    {
        hooks.set_implicit(false);
        hooks[FOLDER_KEY] = value(folder);
    }
    for handler in wanted {
        let HookCommand::Line(line) = &handler.command else { return Err(BadHooks) };
        let Some(at) = present.iter().position(|found| found.event == handler.event) else {
            list_in(hooks, &handler.event)?.push(new_group(line, handler.timeout));
            continue;
        };
        let Handler { command, position: (outer, inner), .. } = present.remove(at);
        if command != handler.command {
            let group = list_in(hooks, &handler.event)?.get_mut(outer).ok_or(BadHooks)?;
            list_in(group, "hooks")?.get_mut(inner).ok_or(BadHooks)?["command"] = value(line);
        }
    }
    Ok(with_line_ends_of(text, document.to_string()))
}

fn program_folder(handlers: &[Handler]) -> Option<&str> {
    Path::new(&handlers.first()?.call.program).parent()?.to_str()
}

fn new_group(line: &str, timeout: Option<u64>) -> Table {
    let mut handler = Table::from_iter([("type", "command"), ("command", line)]);
    handler.extend(timeout.map(|seconds| ("timeout", seconds.cast_signed())));
    Table::from_iter([("hooks", Item::ArrayOfTables(ArrayOfTables::from_iter([handler])))])
}

/// Takes our handlers out, and with them each group and event that held nothing else. Hooks stay a requirement.
pub fn remove(text: &str) -> String {
    without_ours(text).unwrap_or_else(|BadHooks| text.into())
}

fn without_ours(text: &str) -> Result<String, BadHooks> {
    let mut document: DocumentMut = text.parse().map_err(|_| BadHooks)?;
    let ours = find(text);
    if ours.is_empty() {
        return Ok(text.into());
    }
    let hooks = table_in(&mut document, "hooks")?;
    for Handler { event, position: (outer, _), .. } in ours.iter().rev() {
        let groups = list_in(hooks, event)?;
        if let Some(group) = groups.get_mut(*outer) {
            let handlers = list_in(group, "hooks")?;
            handlers.retain(|handler| !is_ours(handler));
            if handlers.is_empty() {
                groups.remove(*outer);
            }
        }
        if groups.is_empty() {
            hooks.remove(event);
        }
    }
    if hooks.len() == 1 && hooks.get(FOLDER_KEY).and_then(Item::as_str) == program_folder(&ours) {
        document.remove("hooks");
    }
    Ok(with_line_ends_of(text, document.to_string()))
}

/// Whether a file has nothing but what [`put`] puts around handlers.
pub fn is_blank(text: &str) -> bool {
    matches!(text.replace(char::is_whitespace, "").as_str(), "" | "[features]hooks=true")
}
