//! What `wrap` and `unwrap` have changed, without the secrets in servers' command lines.

use std::fmt::Write;
use std::path::PathBuf;

use clap::builder::styling::Style;
use serde_json::{Value, json};

use super::screen::Screen;
use super::status::heading;
use super::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::clients::{self, Change, Client, ConfigFile, Direction, Edit, Flags, shell_line};
use crate::command::redact;
use crate::english::counted;
use crate::query::uninstall::Leftover;

/// Hides the secrets in a server's command line. Our own program and flags stay, since the user is to check them.
fn redacted(words: &[String]) -> Vec<String> {
    let (own, server) = words.split_at(clients::own_words(words));
    let mut shown = redact::command(own).words;
    for (index, word) in own.iter().enumerate() {
        let flag = index.checked_sub(1).map_or("", |before| &own[before]);
        let is_flags_value = index > 0 && Flags::parse(&own[index - 1..=index]).1 == 2;
        let is_our_variable = flag.ends_with("-env")
            && word.rsplit('=').next().is_some_and(|variable| variable.starts_with(clients::OUR_PREFIX));
        if flag == "--seal" && word.starts_with("age1") {
            // A recipient is public, but long. Its start is enough to see which key it is.
            shown[index] = format!("{word:.20}…");
        } else if index == 0 || is_flags_value || is_our_variable || word.starts_with("--server=") {
            shown[index].clone_from(word);
        }
    }
    [shown, redact::command(server).words].concat()
}

pub fn to_json(rewritten: &[(ConfigFile, Vec<Change>)], direction: Direction) -> Vec<Value> {
    let one = |file: &ConfigFile, change: &Change| {
        let mut object = json!({"file": file.path.to_string_lossy(), "client": file.client.map(Client::name), "server": change.server});
        object["action"] = match &change.edit {
            Edit::Changed { before, after } => {
                object["before"] = json!(redacted(before));
                object["after"] = json!(redacted(after));
                if change.server.is_none() {
                    object["added_events"] = json!(change.added_events);
                }
                if direction == Direction::Wrap { "wrapped" } else { "unwrapped" }
            }
            Edit::Unchanged => "unchanged",
            Edit::Remote | Edit::OtherHost => "remote",
            Edit::Skipped(reason) => {
                object["reason"] = json!(reason);
                "skipped"
            }
        }
        .into();
        object
    };
    rewritten.iter().flat_map(|(file, changes)| changes.iter().map(move |change| one(file, change))).collect()
}

pub fn describe(
    rewritten: &[(ConfigFile, Vec<Change>)],
    direction: Direction,
    dry_run: bool,
    remote: bool,
    undoing: &str,
) -> String {
    let mut out = String::new();
    let mut changed = 0;
    for (file, changes) in rewritten.iter().filter(|(_, changes)| !changes.is_empty()) {
        let _ = writeln!(out, "{}", Paint(BOLD, safe(&heading(file))));
        for change in changes {
            let name = safe(change.server.as_deref().unwrap_or("(hooks)"));
            let _ = match &change.edit {
                Edit::Unchanged => writeln!(out, "  {name}: {}", Paint(DIM, "unchanged")),
                Edit::Remote => {
                    let state = match direction {
                        Direction::Unwrap => "unchanged",
                        Direction::Wrap if remote => "remote and switched off, so not tried",
                        Direction::Wrap => "remote, not covered; `wrap --remote` covers it",
                    };
                    writeln!(out, "  {name}: {}", Paint(DIM, state))
                }
                Edit::OtherHost => {
                    writeln!(out, "  {name}: {}", Paint(DIM, "runs on another machine, not covered"))
                }
                Edit::Skipped(reason) => {
                    writeln!(out, "  {name}: {}", Paint(UNSURE, format_args!("skipped: {}", safe(reason))))
                }
                Edit::Changed { before, after } => {
                    changed += 1;
                    let note = match &change.added_events[..] {
                        [] if before == after => " brought up to date".into(),
                        [] => String::new(),
                        events => format!(" added for {}", events.join(", ")),
                    };
                    let before = if before == after { &[][..] } else { before };
                    write!(
                        out,
                        "  {name}:{note}\n{}{}",
                        command_line(BAD, '-', before),
                        command_line(GOOD, '+', after)
                    )
                }
            };
        }
    }
    let entries = counted(changed, "change");
    out + &match (changed, dry_run) {
        (0, _) if rewritten.iter().all(|(_, changes)| changes.is_empty()) => {
            "No server was found. Run this in your project, or give --config FILE.\n".into()
        }
        (0, _) => "Nothing to change.\n".into(),
        (_, true) if remote => {
            format!(
                "Dry run: {entries} not made. No server was contacted; a remote one is changed only once it has been reached.\n"
            )
        }
        (_, true) => format!("Dry run: {entries} not made.\n"),
        _ if direction == Direction::Wrap => format!(
            "{entries} made; `{}` undoes that. Restart the clients, then run `arcaeon-adapter status`.\n",
            safe(undoing)
        ),
        _ => format!("{entries} made. Restart the clients.\n"),
    }
}

/// For `setup`: a line for each file that has changed, and one for each entry that was skipped.
pub fn describe_briefly(rewritten: &[(ConfigFile, Vec<Change>)], screen: &Screen) -> String {
    let mut lines = Vec::new();
    for (file, changes) in rewritten {
        let name = |change: &Change| change.server.clone().unwrap_or("hooks".into());
        let changed = changes.iter().filter(|change| matches!(change.edit, Edit::Changed { .. }));
        let names = Vec::from_iter(changed.map(name));
        lines.extend((!names.is_empty()).then(|| format!("{}: {}", heading(file), names.join(", "))));
        lines.extend(changes.iter().filter_map(|change| match &change.edit {
            Edit::Skipped(reason) => Some(format!("{}: skipped {}: {reason}", heading(file), name(change))),
            _ => None,
        }));
    }
    let lines: String = lines.iter().map(|line| screen.indented(2, Style::new(), line)).collect();
    let lines = if lines.is_empty() { "  Nothing to change.\n" } else { &lines };
    format!("{}\n{lines}\n", Paint(BOLD, "Your clients' configs"))
}

/// What a leftover is, and how to remove it if that takes more than deleting it.
fn words_for(leftover: Leftover) -> (&'static str, Option<&'static str>) {
    match leftover {
        Leftover::Record => ("The record", None),
        Leftover::Settings => ("Your settings and keys. Without those, no sealed payload can be read", None),
        Leftover::Backups => ("Backups of configs, which may hold keys", None),
        Leftover::Logins => ("Logins to remote servers", None),
        Leftover::Data => ("Notes and bookmarks, and any copy of this program", None),
        Leftover::Snapshots => ("The names of the files in work trees where an agent was last at work", None),
        Leftover::SystemSettings => ("The settings for all users", Some("an administrator can delete it")),
        Leftover::ManagedHooks => {
            ("Hooks for all users, which still record", Some("sudo arcaeon-adapter unwrap --scope managed"))
        }
        Leftover::Program => ("This program", Some("uninstall it as you installed it")),
    }
}

fn removal((leftover, path): &(Leftover, PathBuf)) -> String {
    let delete = if cfg!(windows) { ["Remove-Item", "-Recurse"] } else { ["rm", "-r"] };
    let delete = || shell_line(&[delete[0].into(), delete[1].into(), path.to_string_lossy().into()]);
    words_for(*leftover).1.map_or_else(delete, |advice| format!("{}: {advice}", path.display()))
}

/// On macOS and Windows, several leftovers share a folder. Its command stands once, under all that it would delete.
pub fn leftovers(leftovers: &[(Leftover, PathBuf)], screen: &Screen) -> String {
    let item = |leftover: &(Leftover, PathBuf)| {
        let sharing = Vec::from_iter(leftovers.iter().filter(|(_, path)| *path == leftover.1));
        let names: String =
            sharing.iter().map(|(kind, _)| screen.indented(2, Style::new(), words_for(*kind).0)).collect();
        (sharing[0] == leftover).then(|| format!("{names}    {}\n", safe(&removal(leftover))))
    };
    let unknown = "Any ledger that a flag named stays too. So do the edits of release 1.1.0 in a project that your ledger does not \
                   name; run `arcaeon-adapter unwrap` there.";
    let items: String = leftovers.iter().filter_map(item).collect();
    format!(
        "\n{}{items}{}",
        screen.heading("What stays, and how to remove it"),
        screen.indented(2, DIM, unknown)
    )
}

pub fn leftovers_json(leftovers: &[(Leftover, PathBuf)]) -> Value {
    let item = |leftover: &(Leftover, PathBuf)| json!({"kind": leftover.0, "path": leftover.1.to_string_lossy(), "removal": removal(leftover)});
    leftovers.iter().map(item).collect()
}

fn command_line(style: Style, sign: char, words: &[String]) -> String {
    let shown = format!("{sign} {}", safe(&shell_line(&redacted(words))));
    if words.is_empty() { String::new() } else { format!("    {}\n", Paint(style, shown)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_for_notes_deletes_the_record_unannounced() {
        let kept = [(Leftover::Record, "shared"), (Leftover::Logins, "other"), (Leftover::Data, "shared")];
        let text =
            leftovers(&kept.map(|(kind, path)| (kind, path.into())), &Screen::new(None, "/home".as_ref()));
        let (above, below) = text.split_once("shared").unwrap();
        assert!(above.contains("The record") && above.contains("Notes and bookmarks"), "{text}");
        assert!(below.contains("Logins") && !below.contains("shared"), "{text}");
    }
}
