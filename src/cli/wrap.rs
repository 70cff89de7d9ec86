//! `wrap` and `unwrap`: put the recorder into client configs, and take it out.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::configs::{Configs, screen_for};
use super::recording::RecordingArgs;
use super::stderr::{DIAGNOSTICS, warn};
use super::{CommandResult, Exit, Failure, outcome};
use crate::clients::{
    self, Change, Client, Config, ConfigFile, ConfigScope, ConfigSelection, Direction, Edit, Flags,
    HarnessReport, Program, RemoteVerdict, WrapRequest, managed,
};
use crate::output::terminal::{UNSURE, safe};
use crate::output::{self, harnesses};
use crate::protocol::harness::{self, Harness};
use crate::query::uninstall;
use crate::recorder::defaults::Defaults;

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
  arcaeon-adapter unwrap --everywhere
  arcaeon-adapter unwrap cursor --only github")]
pub struct UnwrapArgs {
    #[command(flatten)]
    selection: Selection,
    /// Undo every edit, in every project, and list what stays on this machine
    #[arg(long, conflicts_with_all = ["config", "scope", "only", "root", "clients"])]
    everywhere: bool,
}

/// What is reached beside the stdio servers of the user and of this project.
#[derive(Clone, Copy, Default)]
struct Also {
    hooks: bool,
    remote: bool,
    other_projects: bool,
    /// `setup` says by itself what is left to do.
    is_for_setup: bool,
}

pub fn wrap(args: WrapArgs) -> CommandResult {
    let also = Also { hooks: args.hooks, remote: args.remote, ..Also::default() };
    rewrite(args.selection, args.recording.flags()?, also, Direction::Wrap)
}

pub fn unwrap(args: UnwrapArgs) -> CommandResult {
    let also = Also { other_projects: args.everywhere, ..Also::default() };
    rewrite(args.selection, Flags::default(), also, Direction::Unwrap)
}

pub fn for_setup() -> CommandResult {
    let selection =
        Selection { configs: Configs::all_or(None), only: Vec::new(), dry_run: false, root: None };
    let hooks = selection.configs.clone().select()?.files(true).iter().any(|file| file.wants_hooks);
    rewrite(
        selection,
        Flags::default(),
        Also { hooks, is_for_setup: true, ..Also::default() },
        Direction::Wrap,
    )
}

fn rewrite(
    selection: Selection,
    flags: Flags,
    Also { hooks, remote, other_projects, is_for_setup }: Also,
    direction: Direction,
) -> CommandResult {
    let Selection { configs, only, dry_run, root } = selection;
    let (as_json, is_wrap) = (configs.json, direction == Direction::Wrap);
    // After a dry run with --hooks, or under another root, this machine's files do not show what is left to do.
    let has_advice = is_wrap && !(hooks && dry_run) && root.is_none();
    let root = managed_root(&configs, root)?;
    let configs = configs.select()?;
    let (files, program, flags) = match &root {
        Some(root) => (
            managed::files(configs.search.clients(), root, hooks),
            Program::locate_for_all_users(root),
            flags.for_all_users(root),
        ),
        None if other_projects => (uninstall::wrapped_files(&configs.search), Program::locate(), flags),
        None => (configs.files(hooks), Program::locate(), flags),
    };
    let program = program?;
    if root.is_some() && files.is_empty() && is_wrap {
        return Err(Failure::usage("only hooks can be managed, and none are yet; add --hooks"));
    }
    let mut request = WrapRequest {
        remote: Vec::new(),
        program: program.path.clone(),
        flags,
        only,
        dry_run,
        diagnostics: DIAGNOSTICS,
    };
    let managed = if hooks { configs.left_to_managed_hooks() } else { Vec::new() };
    if !managed.is_empty() {
        let names = Vec::from_iter(managed.into_iter().map(Client::name)).join(", ");
        warn(format_args!("managed hooks already record {names}"));
    } else if hooks && !files.iter().any(|file| file.wants_hooks) {
        let names = harness::ALL.map(Harness::name).join(", ");
        if files.is_empty() || configs.config.is_some() || !configs.search.clients.is_empty() {
            return Err(Failure::usage(format_args!(
                "--hooks found no file for hooks; name a harness ({names}), or give --config its file of hooks"
            )));
        }
        warn(format_args!(
            "no harness with hooks was found, so only servers are wrapped; to install hooks anyway, name one ({names})"
        ));
    }
    if remote {
        request.remote = verdicts(&configs, &files, &request, as_json)?;
    }
    if is_wrap {
        install_copy(&program, &files, &request)?;
    }
    let rewrite = if is_wrap { clients::wrap } else { clients::unwrap };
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

    let reports = if has_advice { HarnessReport::all(&configs, &configs.coverage()) } else { Vec::new() };
    let screen = screen_for(&configs);
    let text = if as_json {
        let mut object = json!({"dry_run": dry_run, "changes": output::wrap::to_json(&rewritten, direction)});
        if has_advice {
            object["harnesses"] = reports.iter().map(harnesses::to_json).collect();
        }
        if other_projects {
            object["stays"] = output::wrap::leftovers_json(&uninstall::leftovers());
        }
        format!("{}\n", safe(&object.to_string()))
    } else if is_for_setup {
        output::wrap::describe_briefly(&rewritten, &screen)
    } else {
        // The settings of this machine say nothing about a package for other machines.
        let is_for_this_machine = root.as_ref().is_none_or(|root| root.parent().is_none());
        let has_digests_only = is_wrap
            && is_for_this_machine
            && !Defaults::read().keeps_payloads()
            && changes().any(Change::keeps_only_digests);
        let up_front = if has_digests_only {
            screen.prose(UNSURE, output::wording::ONLY_DIGESTS) + "\n"
        } else {
            String::new()
        };
        let stays = if other_projects {
            output::wrap::leftovers(&uninstall::leftovers(), &screen)
        } else {
            String::new()
        };
        up_front
            + &output::wrap::describe(&rewritten, direction, dry_run, remote, &undoing(&configs, root))
            + &harnesses::left_to_do(&reports, &configs)
            + &stays
    };
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

/// The command that undoes a `wrap` of these files.
fn undoing(configs: &ConfigSelection, root: Option<PathBuf>) -> String {
    let word = |path: &Path| clients::shell_line(&[path.display().to_string()]);
    match (root, &configs.config) {
        (Some(root), _) => format!("arcaeon-adapter unwrap --scope managed --root {}", word(&root)),
        (None, Some(config)) => format!("arcaeon-adapter unwrap --config {}", word(config)),
        (None, None) => "arcaeon-adapter unwrap".into(),
    }
}

/// With `--scope managed`: the folder that stands for the machine's root.
fn managed_root(configs: &Configs, given: Option<PathBuf>) -> Result<Option<PathBuf>, Failure> {
    if configs.scope != Some(ConfigScope::Managed) {
        return given.map_or(Ok(None), |_| Err(Failure::usage("--root goes with --scope managed")));
    }
    let root = std::path::absolute(given.unwrap_or("/".into())).map_err(Failure::usage)?;
    if managed::files(&configs.clients, &root, true).len() < configs.clients.len() {
        return Err(Failure::usage(format_args!("only {} have managed hooks", managed::client_names())));
    }
    Ok(Some(root))
}

#[cfg(not(feature = "network"))]
fn verdicts(
    _: &ConfigSelection,
    _: &[ConfigFile],
    _: &WrapRequest,
    _: bool,
) -> Result<Vec<RemoteVerdict>, Failure> {
    Err(Failure::usage(format_args!("--remote: {}", crate::net::NoNetwork)))
}

/// Tries the remote servers. On a terminal, it offers to run `login` for each one that needs it.
#[cfg(feature = "network")]
fn verdicts(
    configs: &ConfigSelection,
    files: &[ConfigFile],
    request: &WrapRequest,
    as_json: bool,
) -> Result<Vec<RemoteVerdict>, Failure> {
    use std::io::{IsTerminal, stderr, stdin};

    let on_start = |count| {
        if count > 0 && stderr().is_terminal() {
            warn(format_args!("trying {}", crate::english::counted(count as u64, "remote server")));
        }
    };
    let may_ask = !as_json && stdin().is_terminal() && stderr().is_terminal();
    Ok(clients::reach::verdicts(&configs.search, files, request, on_start, |file, entry| {
        let (name, url) = (entry.name(), entry.shown_words().concat());
        let question =
            format!("{} ({}) takes a login. Run `login` for it now? [y/N] ", safe(name), safe(&url));
        let log_in = |program| {
            std::process::Command::new(program)
                .args(["login", "--config"])
                .arg(&file.path)
                .args(["--", name])
                .status()
        };
        may_ask
            && super::confirm::is_confirmed(&question)
            && std::env::current_exe().and_then(log_in).is_ok_and(|status| status.success())
    }))
}

/// Copies this program to where it will last, if that is needed. It must be there before any config names it.
fn install_copy(program: &Program, files: &[ConfigFile], request: &WrapRequest) -> Result<(), Failure> {
    let Some(copy) = &program.copy else { return Ok(()) };
    if request.would_name_program(files) && (request.dry_run || copy.make()?) {
        let (from, to) = (copy.from.display(), copy.to.display());
        let why = match copy.is_for_all_users {
            true => "is no lasting place for all users",
            false => "will not outlast an upgrade or a cleared cache",
        };
        let was = if request.dry_run { "would be" } else { "was" };
        warn(format_args!("{from} {why}, so it {was} copied to {to}; run wrap again after each upgrade"));
    }
    Ok(())
}
