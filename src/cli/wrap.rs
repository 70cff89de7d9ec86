//! `wrap` and `unwrap`: put the recorder into client configs, and take it out.

use std::fmt::Write as _;
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::configs::{Configs, heading};
use super::harnesses::{self, HarnessReport};
#[cfg(feature = "network")]
use super::reach::verdicts;
use super::recording::RecordingArgs;
use super::stderr::{DIAGNOSTICS, warn};
use super::{CommandResult, Exit, Failure, outcome};
use crate::clients::{
    self, Change, Client, Config, ConfigFile, Edit, Flags, Program, Scope, WrapRequest, managed, shell_line,
};
use crate::command::redact;
use crate::diagnostics::Diagnostics;
use crate::english::counted;
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::protocol::harness::{self, Harness};

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    configs: Configs,
    /// Only the server of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// With --scope managed: work under this folder, as if it were the root of another machine
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl Selection {
    fn root(&self) -> Result<PathBuf, Failure> {
        std::path::absolute(self.root.clone().unwrap_or("/".into())).map_err(Failure::usage)
    }

    /// The files to rewrite, and how they are to name this program.
    fn locate(&self, new_hooks: bool) -> Result<(Vec<ConfigFile>, Program), Failure> {
        if self.configs.scope != Some(Scope::Managed) {
            if self.root.is_some() {
                return Err(Failure::usage("--root goes with --scope managed"));
            }
            return Ok((self.configs.files(new_hooks)?, Program::locate().map_err(Failure::could_not_look)?));
        }
        let root = self.root()?;
        if managed::files(&self.configs.clients, &root, true).len() < self.configs.clients.len() {
            return Err(Failure::usage(format_args!("only {} have managed hooks", managed::client_names())));
        }
        let files = managed::files(self.configs.search()?.clients(), &root, new_hooks);
        Ok((files, Program::locate_for_all_users(&root).map_err(Failure::could_not_look)?))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter wrap --dry-run
  arcaeon-adapter wrap --hooks --remote
  arcaeon-adapter wrap claude-code codex --hooks --scope project
  arcaeon-adapter wrap --hooks --scope managed --root package
  arcaeon-adapter wrap cursor --only github --ledger ~/github.jsonl --fail-closed")]
pub struct WrapArgs {
    #[command(flatten)]
    selection: Selection,
    /// Also record built-in tools, through the hooks of claude-code, codex, gemini, copilot, cursor, vscode and opencode
    #[arg(long)]
    hooks: bool,
    /// Also record remote servers, by having the client start `connect`; each is tried first
    #[arg(long)]
    remote: bool,
    #[command(flatten)]
    recording: RecordingArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter unwrap
  arcaeon-adapter unwrap cursor --only github")]
pub struct UnwrapArgs {
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Wrap,
    Unwrap,
}

/// What is wrapped beside stdio servers.
#[derive(Clone, Copy, Default)]
struct Also {
    hooks: bool,
    remote: bool,
}

pub fn wrap(args: WrapArgs) -> CommandResult {
    rewrite(
        args.selection,
        args.recording.flags()?,
        Also { hooks: args.hooks, remote: args.remote },
        Direction::Wrap,
    )
}

pub fn unwrap(args: UnwrapArgs) -> CommandResult {
    rewrite(args.selection, Flags::default(), Also::default(), Direction::Unwrap)
}

fn rewrite(
    selection: Selection,
    flags: Flags,
    Also { hooks, remote }: Also,
    direction: Direction,
) -> CommandResult {
    let (files, program) = selection.locate(hooks)?;
    let is_managed = selection.configs.scope == Some(Scope::Managed);
    if is_managed && files.is_empty() && direction == Direction::Wrap {
        return Err(Failure::usage("only hooks can be managed, and none are yet; add --hooks"));
    }
    let mut request = WrapRequest {
        remote: Vec::new(),
        program: program.path.clone(),
        flags: if is_managed { flags.for_all_users(&selection.root()?) } else { flags },
        only: selection.only,
        dry_run: selection.dry_run,
        diagnostics: DIAGNOSTICS,
    };
    if hooks && !files.iter().any(|file| file.wants_hooks) {
        let names = harness::ALL.map(Harness::name).join(", ");
        if files.is_empty() || selection.configs.config.is_some() || !selection.configs.clients.is_empty() {
            return Err(Failure::usage(format_args!(
                "--hooks found no file for hooks; name a harness ({names}), or give --config its file of hooks"
            )));
        }
        warn(format_args!(
            "no harness with hooks was found, so only servers are wrapped; to install hooks anyway, name one ({names})"
        ));
    }
    if remote {
        request.remote = verdicts(&selection.configs, &files, &request)?;
    }
    if direction == Direction::Wrap {
        install_copy(&program, &files, &request)?;
    }
    let rewrite = if direction == Direction::Wrap { clients::wrap } else { clients::unwrap };
    let mut exit = Exit::Good;
    let mut rewritten = Vec::new();
    for file in files {
        match Config::update(&file, |config| rewrite(config, &request)) {
            Ok(changes) => rewritten.push((file, changes)),
            Err(error) => {
                warn(format_args!("{} {error}", file.path.display()));
                exit = exit.max(Exit::CouldNotLook);
            }
        }
    }
    let changes = || rewritten.iter().flat_map(|(_, changes)| changes);
    for name in
        request.only.iter().filter(|name| changes().all(|change| change.server.as_ref() != Some(name)))
    {
        warn(format_args!("no server is called '{name}'; status lists them"));
        exit = exit.max(Exit::Bad);
    }
    if changes().any(|change| matches!(change.edit, Edit::Skipped(_))) {
        exit = exit.max(Exit::Bad);
    }
    let configs = &selection.configs;
    // After a dry run with --hooks, or under another root, this machine's files do not show what is left to do.
    let has_advice = direction == Direction::Wrap && !(hooks && request.dry_run) && selection.root.is_none();
    let reports = if has_advice {
        harnesses::reports(configs, &configs.search()?, &configs.coverage()?)
    } else {
        Vec::new()
    };
    let text = if configs.json {
        let mut object = json!({"dry_run": request.dry_run, "changes": to_json(&rewritten, direction)});
        if has_advice {
            object["harnesses"] = reports.iter().map(HarnessReport::to_json).collect();
        }
        format!("{}\n", safe(&object.to_string()))
    } else {
        describe(&rewritten, direction, request.dry_run, remote) + &harnesses::left_to_do(&reports, configs)
    };
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

#[cfg(not(feature = "network"))]
fn verdicts(_: &Configs, _: &[ConfigFile], _: &WrapRequest) -> Result<Vec<clients::RemoteVerdict>, Failure> {
    Err(Failure::usage(format_args!("--remote: {}", crate::net::NoNetwork)))
}

/// Copies this program to where it will last, if that is needed. It must be there before any config names it.
fn install_copy(program: &Program, files: &[ConfigFile], request: &WrapRequest) -> Result<(), Failure> {
    let Some(copy) = &program.copy else { return Ok(()) };
    let trial = WrapRequest { dry_run: true, diagnostics: Diagnostics::default(), ..request.clone() };
    let names_program = |change: &Change| matches!(change.edit, Edit::Changed { .. } | Edit::Unchanged);
    let is_needed = files.iter().any(|file| {
        Config::update(file, |config| clients::wrap(config, &trial))
            .is_ok_and(|changes| changes.iter().any(names_program))
    });
    if is_needed && (request.dry_run || copy.make().map_err(Failure::could_not_look)?) {
        warn(format_args!(
            "{} {}, so it {} copied to {}; run wrap again after each upgrade",
            copy.from.display(),
            if copy.is_for_all_users {
                "is no lasting place for all users"
            } else {
                "will not outlast an upgrade or a cleared cache"
            },
            if request.dry_run { "would be" } else { "was" },
            copy.to.display()
        ));
    }
    Ok(())
}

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

fn to_json(rewritten: &[(ConfigFile, Vec<Change>)], direction: Direction) -> Vec<Value> {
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

fn describe(
    rewritten: &[(ConfigFile, Vec<Change>)],
    direction: Direction,
    dry_run: bool,
    remote: bool,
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
                    let line = |style, sign, words: &[String]| {
                        let shown = format!(
                            "    {}\n",
                            Paint(style, format_args!("{sign} {}", safe(&shell_line(&redacted(words)))))
                        );
                        if words.is_empty() { String::new() } else { shown }
                    };
                    let note = match &change.added_events[..] {
                        [] if before == after => " brought up to date".into(),
                        [] => String::new(),
                        events => format!(" added for {}", events.join(", ")),
                    };
                    let before = if before == after { &[][..] } else { before };
                    write!(out, "  {name}:{note}\n{}{}", line(BAD, '-', before), line(GOOD, '+', after))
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
            "{entries} made; `arcaeon-adapter unwrap` undoes that. Restart the clients, then run `arcaeon-adapter status`.\n"
        ),
        _ => format!("{entries} made. Restart the clients.\n"),
    }
}
