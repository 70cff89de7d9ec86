//! The list of commands in `--help`, grouped by what people come for. Clap has one heading for them all.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Every day", &["setup", "status", "log", "conversations", "show", "watch", "report", "unwrap", "why"]),
    ("Record more", &["wrap", "run", "login", "logout", "connect", "http", "gateway", "hook"]),
    ("Compare and export", &["reconcile", "export"]),
    (
        "Prove it to someone else",
        &["verify", "keygen", "pin", "prove", "pack", "rotate", "prune", "erase", "digest"],
    ),
    ("Keep a copy elsewhere", &["collect", "ship", "fleet"]),
    ("Try it", &["demo", "selftest", "completions"]),
];

/// A command that is in no group stays under clap's own heading.
pub fn grouped(mut root: Command) -> Command {
    let (header, literal) = (*root.get_styles().get_header(), *root.get_styles().get_literal());
    let mut list = String::new();
    for (title, names) in GROUPS {
        let _ = write!(list, "\n{header}{title}:{header:#}\n");
        for name in names {
            root = root.mut_subcommand(name, |command| {
                let about = command.get_about().unwrap_or_default();
                let _ = writeln!(list, "  {literal}{name:<14}{literal:#} {about}");
                command.hide(true)
            });
        }
    }
    let template = "{about}\n\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}";
    root.before_help(list.trim().to_owned()).help_template(template)
}
