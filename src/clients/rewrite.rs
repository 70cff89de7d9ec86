//! What `wrap` and `unwrap` do to one file.
//!
//! Both work on the file as it is now, so the user's edits stay. If wrapping the backup in the same way gives
//! exactly the present file, nothing else has changed, and `unwrap` restores the backup instead.

use super::bridging::{RemoteVerdict, with_members};
use super::config::{Config, ConfigError};
use super::document::spliced;
use super::entry::ServerEntry;
use super::hooks::Installed;
use super::prefix::has_recorders_name;
use super::remote::BridgeCall;
use super::{Client, ConfigFile, Flags, Prefix, Transport, made_folders, program};
use crate::diagnostics::Diagnostics;

#[derive(Clone)]
pub struct WrapRequest {
    /// The absolute path by which configs are to name this program.
    pub program: String,
    pub flags: Flags,
    /// The servers to touch; empty for all.
    pub only: Vec<String>,
    /// With `--remote`: which remote entries become bridges.
    pub remote: Vec<RemoteVerdict>,
    pub dry_run: bool,
    pub diagnostics: Diagnostics,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Wrap,
    Unwrap,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Changed { before: Vec<String>, after: Vec<String> },
    Unchanged,
    Remote,
    OtherHost,
    Skipped(String),
}

pub struct Change {
    /// `None` for the hooks.
    pub server: Option<String>,
    pub edit: Edit,
    /// The events for which hooks that were there already got a new handler.
    pub added_events: Vec<&'static str>,
}

impl Change {
    /// Whether it puts a recorder in place whose own flags keep no payloads.
    pub fn keeps_only_digests(&self) -> bool {
        let Edit::Changed { after, .. } = &self.edit else { return false };
        !after[..super::own_words(after)].iter().any(|word| Flags::keeps_payloads(word))
    }
}

fn selects(only: &[String], entry: &ServerEntry) -> bool {
    only.is_empty() || only.iter().any(|name| name == entry.name())
}

/// Whether a space in `command` separates arguments, rather than belongs to a path such as `C:\Program Files\x`.
fn holds_arguments(command: &str) -> bool {
    let Some((first_word, _)) = command.split_once(' ') else { return false };
    let starts_like_a_path = first_word.contains(['/', '\\']);
    let has_a_flag = command.contains(" -");
    !starts_like_a_path || has_a_flag || std::path::Path::new(first_word).is_file()
}

impl WrapRequest {
    /// Whether any of these files would name this program after `wrap`. Changes nothing.
    pub fn would_name_program(&self, files: &[ConfigFile]) -> bool {
        let trial = Self { dry_run: true, diagnostics: Diagnostics::default(), ..self.clone() };
        let changes = files.iter().flat_map(|file| Config::update(file, |config| wrap(config, &trial)));
        changes.flatten().any(|change| matches!(change.edit, Edit::Changed { .. } | Edit::Unchanged))
    }

    /// How many words at the front of the entry's command must go, and the words that take their place. An error
    /// is the reason why the entry is skipped.
    fn new_front(&self, entry: &ServerEntry) -> Result<(usize, Vec<String>), String> {
        if let Some(old) = entry.bridge_call() {
            // The bridge's `--server` stays as it is, since its login goes by that name.
            let flags = old.flags.updated(&self.flags);
            let new = BridgeCall { program: self.program.clone(), flags, ..old.clone() };
            return Ok((entry.words.len(), if new == old { entry.words.clone() } else { new.words() }));
        }
        let prefix = Prefix::of(&entry.words).map_err(|error| error.to_string())?;
        if !entry.is_editable() {
            return Err("its \"args\" is not a list; make it one".into());
        }
        if holds_arguments(&entry.words[0]) {
            return Err("its \"command\" holds arguments; move them to \"args\"".into());
        }
        let flags =
            self.flags_for(entry, prefix.as_ref().map(|prefix| prefix.flags.clone()).unwrap_or_default());
        let front = [self.program.clone()].into_iter().chain(flags.words()).chain(["--".into()]).collect();
        Ok((prefix.map_or(0, |prefix| prefix.len), front))
    }

    /// The recording flags of an entry that has these so far.
    fn flags_for(&self, entry: &ServerEntry, mut flags: Flags) -> Flags {
        if flags.get("--server").is_none() {
            flags.0.insert(0, ("--server".into(), Some(entry.name().into())));
        }
        flags.updated(&self.flags)
    }
}

pub fn wrap(config: &Config, request: &WrapRequest) -> Result<Vec<Change>, ConfigError> {
    let mut splices = Vec::new();
    let mut skipped = Vec::new();
    for entry in config.entries.iter().filter(|entry| {
        matches!(entry.transport, Transport::Stdio | Transport::Bridge) && selects(&request.only, entry)
    }) {
        match request.new_front(entry) {
            Ok((old, front)) if entry.words[..old] == front => {}
            Ok((old, front)) => splices.extend(entry.replace_front(&config.text, old, &front, false)),
            Err(reason) => skipped.push((&entry.path, reason)),
        }
    }
    let mut text = spliced(&config.text, splices);
    for entry in &config.entries {
        let Some(verdict) = request.remote.iter().find(|verdict| verdict.is_for(&config.file, entry)) else {
            continue;
        };
        let flags = request.flags_for(entry, Flags::default());
        match verdict.apply(&text, &config.file, entry, &request.program, flags) {
            Ok(bridged) => text = bridged,
            Err(reason) => skipped.push((&entry.path, reason)),
        }
    }
    match config.file.hook_target() {
        Some(target) if config.file.wants_hooks => {
            text = target.install(&text, &request.program, &request.flags)?
        }
        Some(target) if request.only.is_empty() => {
            text = target
                .repoint(&text, &request.program, |old| program::is_portable(old) && program::exists(old))?;
        }
        _ => {}
    }
    let changes = compare(config, &text, request, &skipped)?;
    if !request.dry_run {
        config.gather_copies(request.diagnostics);
    }
    if text != config.text {
        if !request.dry_run {
            config.write_with_backup(&text, new_backup(config).as_deref())?;
        }
        caution(&config.file, request);
    }
    make_needed_folder(&config.file, request)?;
    Ok(changes)
}

fn make_needed_folder(file: &ConfigFile, request: &WrapRequest) -> Result<(), ConfigError> {
    let missing = file.needs_folder.as_ref().filter(|folder| file.wants_hooks && !folder.is_dir());
    let Some(folder) = missing else { return Ok(()) };
    if !request.dry_run {
        made_folders::make(folder).map_err(|error| ConfigError::Folder(folder.clone(), error))?;
    }
    request.diagnostics.emit(format_args!(
        "{} {}, since only then does Codex run the main checkout's hooks in this worktree",
        if request.dry_run { "would make" } else { "made" },
        folder.display()
    ));
    Ok(())
}

/// The backup to keep before `wrap` changes a file. `None` if the present one will do.
fn new_backup(config: &Config) -> Option<String> {
    if untouched_backup(config).is_some() {
        return None;
    }
    // If the file was wrapped before and edited since, `unwrap` must keep those edits. So the new backup is the
    // present text with the recorder taken out.
    if let Some(earlier) = config.backup().filter(Config::exists) {
        return Some(stripped(config, Some(&earlier), &[]));
    }
    // There is no backup of a file that `wrap` made. Its handlers must not come back from the first one.
    let is_from_wrap = config.hooks().is_some_and(|hooks| !program::is_portable(&hooks.call.program));
    match config.file.hook_target().filter(|_| is_from_wrap) {
        Some(target) => Some(target.remove(&config.text)).filter(|text| !target.is_blank(text)),
        None => Some(config.text.clone()),
    }
}

fn caution(file: &ConfigFile, request: &WrapRequest) {
    let path = file.path.display();
    if file.is_shared() {
        request.diagnostics.emit(format_args!(
            "warning: {path} is a project file that a team may share, and gets a personal path ({}); do not commit it, or use --scope user",
            request.program
        ));
    }
    if file.client == Some(Client::Gemini) && request.program.contains('$') {
        request.diagnostics.emit(format_args!(
            "warning: Gemini CLI expands the $ in {}; install this program elsewhere",
            request.program
        ));
    }
}

/// The file's text with our recorder taken out of the servers named in `only`. If that is empty, it is taken out
/// of all servers and of the hooks.
fn stripped(config: &Config, backup: Option<&Config>, only: &[String]) -> String {
    let mut splices = Vec::new();
    let selected = || config.entries.iter().filter(|entry| selects(only, entry));
    for entry in selected() {
        if let Some(prefix) = Prefix::of(&entry.words).ok().flatten().filter(|prefix| !prefix.is_original) {
            let mut earlier = backup.iter().flat_map(|backup| &backup.entries);
            let had_no_list = earlier.any(|old| old.path == entry.path && !old.has_list());
            splices.extend(entry.replace_front(&config.text, prefix.len, &[], had_no_list));
        }
    }
    let mut text = spliced(&config.text, splices);
    for entry in selected() {
        if let Some(remote) = entry.restored(&config.file) {
            text = with_members(text, config, entry, &remote);
        }
    }
    match config.file.hook_target() {
        Some(target) if only.is_empty() && config.hooks().is_some() => target.remove(&text),
        _ => text,
    }
}

pub fn unwrap(config: &Config, request: &WrapRequest) -> Result<Vec<Change>, ConfigError> {
    // `wrap` makes no symbolic link, so a link without a backup has lost it, and its target must be unwrapped.
    let is_link = config.file.path.is_symlink();
    let original =
        untouched_backup(config).filter(|backup| request.only.is_empty() && (backup.exists() || !is_link));
    let text = original.as_ref().map_or_else(
        || stripped(config, config.backup().as_ref(), &request.only),
        |original| original.text.clone(),
    );
    let reason =
        "it has been given flags that its remote entry cannot have; take them out, or edit it by hand";
    let is_stuck = |entry: &&ServerEntry| {
        original.is_none() && entry.was_bridged_by_wrap() && entry.restored(&config.file).is_none()
    };
    let stuck: Vec<_> =
        config.entries.iter().filter(is_stuck).map(|entry| (&entry.path, reason.into())).collect();
    let changes = compare(config, &text, request, &stuck)?;
    if text != config.text && !request.dry_run {
        let was_made = original.as_ref().map_or(is_empty_file_of_ours(config, &text), |file| !file.exists());
        let is_removed = was_made && !is_link;
        if is_removed { config.remove() } else { config.write(&text) }?;
        if is_removed || original.is_some() {
            config.remove_backup(request.diagnostics);
        } else {
            config.gather_copies(request.diagnostics);
        }
        if request.only.is_empty() {
            made_folders::remove_above(&config.file.path);
            if let Some(folder) = &config.file.needs_folder {
                made_folders::remove(folder);
            }
            warn_of_moved_handlers(config, request);
        }
    }
    Ok(changes)
}

fn is_empty_file_of_ours(config: &Config, text: &str) -> bool {
    config.file.path.to_str().is_some_and(has_recorders_name)
        && config.file.hook_target().is_some_and(|target| target.is_blank(text))
}

fn warn_of_moved_handlers(config: &Config, request: &WrapRequest) {
    let any_moved =
        config.hooks().is_some_and(|hooks| hooks.handlers.iter().any(|handler| handler.is_followed));
    if any_moved && config.file.hooks_client() == Some(Client::Codex) {
        request.diagnostics.emit(format_args!(
            "warning: your own hooks have moved up in {}, and Codex trusts a hook by its position; type /hooks in Codex to trust them again",
            config.file.path.display()
        ));
    }
}

/// The backup, if `wrap` is the only thing that has changed the file since. To find out, the same wrapping is
/// applied to the backup, and the result compared with the file.
fn untouched_backup(config: &Config) -> Option<Config> {
    let backup = config.backup().filter(|backup| backup.text != config.text)?;
    let mut splices = Vec::new();
    let mut bridged = Vec::new();
    for old in &backup.entries {
        let now = config.entries.iter().find(|entry| entry.path == old.path)?;
        if now.words == old.words {
            continue;
        }
        if let Some(call) = now.bridge_call() {
            if old.bridge_call().is_some_and(|before| before.server_words == call.server_words) {
                splices.extend(old.replace_front(&backup.text, old.words.len(), &now.words, false));
            } else if now.restored(&config.file).as_ref() == Some(&old.members) {
                bridged.push((old, now));
            } else {
                return None;
            }
        } else {
            let before = Prefix::of(&old.words).ok()?;
            let after = Prefix::of(&now.words).ok()??;
            let front = &now.words[..after.len];
            splices.extend(old.is_editable().then(|| {
                old.replace_front(&backup.text, before.map_or(0, |prefix| prefix.len), front, false)
            })?);
        }
    }
    let bridge =
        |text, (old, now): &(&ServerEntry, &ServerEntry)| with_members(text, &backup, old, &now.members);
    let text = bridged.iter().fold(spliced(&backup.text, splices), bridge);
    let is_explained = text == config.text
        || config.file.hook_target().is_some_and(|target| target.explains(&text, &config.text));
    is_explained.then_some(backup)
}

/// Lists the changes by parsing the new `text`. That also makes sure that nothing is written that cannot be parsed.
fn compare(
    config: &Config,
    text: &str,
    request: &WrapRequest,
    skipped: &[(&Vec<String>, String)],
) -> Result<Vec<Change>, ConfigError> {
    let changed = |before: Vec<String>, after: Vec<String>| {
        if before == after { Edit::Unchanged } else { Edit::Changed { before, after } }
    };
    let mut changes = Vec::new();
    let pairs = config.entries.iter().zip(Config::entries_of(&config.file, text)?);
    for (old, new) in pairs.filter(|(old, _)| selects(&request.only, old)) {
        let edit = match (old.transport, skipped.iter().find(|(path, _)| **path == old.path)) {
            (Transport::Elsewhere, _) => continue,
            (_, Some((_, reason))) => Edit::Skipped(reason.clone()),
            _ if old.transport != new.transport => changed(old.shown_words(), new.shown_words()),
            (Transport::Remote, _) if !old.is_bridgeable() => Edit::Unchanged,
            (Transport::Remote, _) if old.words == new.words => Edit::Remote,
            (Transport::OtherHost, _) if old.words == new.words => Edit::OtherHost,
            _ => changed(old.words.clone(), new.words),
        };
        changes.push(Change { server: Some(old.name().into()), edit, added_events: Vec::new() });
    }
    if request.only.is_empty() || config.file.wants_hooks {
        let after = config.file.hook_target().and_then(|target| target.installed(text));
        changes.extend(hooks_change(config.hooks(), after));
    }
    Ok(changes)
}

fn hooks_change(before: Option<Installed>, after: Option<Installed>) -> Option<Change> {
    let words =
        |hooks: &Option<Installed>| hooks.as_ref().map(|hooks| hooks.call.words()).unwrap_or_default();
    let edit = match (&before, &after) {
        (None, None) => return None,
        _ if before == after => Edit::Unchanged,
        _ => Edit::Changed { before: words(&before), after: words(&after) },
    };
    let added_events = before.zip(after).map_or_else(Vec::new, |(before, after)| {
        before.missing_events.into_iter().filter(|event| !after.missing_events.contains(event)).collect()
    });
    Some(Change { server: None, edit, added_events })
}
