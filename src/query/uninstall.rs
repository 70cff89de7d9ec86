//! For `unwrap --everywhere`: each file that `wrap` may have edited, and what stays on the machine afterwards.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::changes;
use crate::clients::{Client, ConfigFile, ConfigScope, Search, backups, managed};
use crate::format::{Event, Key, Row};
use crate::ledger::location;
use crate::ledger::read::search::{files_newest_first, search};
use crate::os::files;
use crate::recorder::defaults::{Defaults, default_ledger};

/// The user's own files, those of every project that is known, and any other that `wrap` has a note of.
pub fn wrapped_files(here: &Search) -> Vec<ConfigFile> {
    let noted = Vec::from_iter(backups::edited_configs().into_iter().filter(|(path, _)| path.is_file()));
    let mut folders = recorded_folders();
    folders.extend(noted.iter().map(|(path, _)| files::folder(path).to_owned()));
    let in_project =
        |cwd| Search { cwd, scope: Some(ConfigScope::Project), ..here.narrowed_to(Vec::new()) }.files(false);
    let named =
        noted.into_iter().map(|(path, client)| here.narrowed_to(Vec::from_iter(client)).given(&path, false));
    let mut seen = BTreeSet::from_iter(managed_files().into_iter().map(|file| file.path));
    let all = here.files(false).into_iter().chain(folders.into_iter().flat_map(in_project)).chain(named);
    all.filter(|file| seen.insert(file.path.canonicalize().unwrap_or_else(|_| file.path.clone()))).collect()
}

/// The folders in which the user's recorders were started. Releases up to 1.1.0 kept no other trace of the projects that they edited.
fn recorded_folders() -> BTreeSet<PathBuf> {
    let files = default_ledger().iter().flat_map(|ledger| files_newest_first(ledger)).collect::<Vec<_>>();
    let add = |found: &mut Vec<PathBuf>, row: Row| {
        found.extend(row.text(Key::Cwd).map(|cwd| PathBuf::from(&*cwd)));
        ControlFlow::Continue(())
    };
    let mut folders = BTreeSet::new();
    for (_, file) in files {
        // A file that cannot be read only leaves its folders out, and the output says which projects cannot be known.
        let _ = search(&[file], &[Event::SessionBegin.word().into()], add, |found| {
            folders.extend(found.into_iter().filter(|folder| folder.is_absolute() && folder.is_dir()));
            true
        });
    }
    folders
}

fn managed_files() -> Vec<ConfigFile> {
    managed::files(&Vec::from_iter(Client::all()), Path::new("/"), false)
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Leftover {
    Record,
    Settings,
    Backups,
    Logins,
    Data,
    Snapshots,
    SystemSettings,
    ManagedHooks,
    Program,
}

/// All that exists of what this program keeps.
pub fn leftovers() -> Vec<(Leftover, PathBuf)> {
    let (own, usual) = (default_ledger().ok(), location::default_path().ok());
    let [system, user] = Defaults::paths();
    let folder = |path: &Option<PathBuf>| path.as_deref().map(|path| files::folder(path).to_owned());
    let data = location::data_folder().ok();
    let paths = [
        (Leftover::Record, folder(&usual)),
        (Leftover::Record, own.filter(|own| Some(own) != usual.as_ref())),
        (Leftover::Settings, folder(&user)),
        (Leftover::Backups, Some(backups::own_folder())),
        (Leftover::Logins, location::logins_folder().ok()),
        (Leftover::Data, data),
        (Leftover::Snapshots, changes::snapshots_folder().ok()),
        (Leftover::SystemSettings, folder(&system)),
    ];
    let managed = managed_files().into_iter().map(|file| (Leftover::ManagedHooks, Some(file.path)));
    let all = paths.into_iter().chain(managed).chain([(Leftover::Program, std::env::current_exe().ok())]);
    all.filter_map(|(kind, path)| Some((kind, path.filter(|path| path.exists())?))).collect()
}
