//! Turns the paths that a user gave into the ledgers to read.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use super::copies;
use super::fleet::FleetInput;
use crate::diagnostics::{CommandError, ErrorKind};
use crate::ledger::fleet::FleetFolder;
use crate::ledger::location::PathError;
use crate::ledger::read::Source;
use crate::ledger::roster_file::RosterFile;
use crate::ledger::{collected, names, segments};
use crate::recorder::defaults::default_ledger;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("no ledger (a file with .jsonl in its name) is in {}", .0.display())]
    NoLedgers(PathBuf),
    #[error("no machine there is called {0}; give a collector's folder, and a name that `fleet` lists")]
    NoMachine(String),
}

impl CommandError for InputError {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::NoMachine(_)) { ErrorKind::Usage } else { ErrorKind::CouldNotLook }
    }

    fn hint(&self) -> Option<String> {
        matches!(self, Self::NoLedgers(_)).then(|| "check the path".into())
    }
}

#[derive(Default)]
pub struct Inputs {
    /// No file comes twice.
    pub ledgers: Vec<PathBuf>,
    /// The ledgers that only repeat another, each with that other.
    pub copies: HashMap<PathBuf, PathBuf>,
    /// A folder or several files were given, and so stand for all that there is.
    pub is_set: bool,
    /// What a folder has that might have held rows, and is not read: a file that is named like a ledger and holds other
    /// data, a link to a folder, or a link to nothing.
    pub left_out: Vec<PathBuf>,
    /// Checkpoints in a folder whose ledger is not there, rotated or otherwise.
    pub lone_checkpoints: Vec<PathBuf>,
    /// The collectors' folders among the inputs, and the packs of such folders. Their rosters are among the ledgers.
    pub fleets: Vec<FleetInput>,
    /// A row that two logs of a fleet share is shown for each.
    pub shows_repeats: bool,
}

impl Inputs {
    pub fn one(ledger: PathBuf) -> Self {
        Self { ledgers: vec![ledger], ..Self::default() }
    }

    /// The ledgers whose rows count.
    pub fn originals(&self) -> Vec<PathBuf> {
        self.ledgers.iter().filter(|path| !self.copies.contains_key(*path)).cloned().collect()
    }

    /// Whether any can be read only once.
    pub fn has_pipe(&self) -> bool {
        self.ledgers
            .iter()
            .any(|path| path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_file()))
    }

    /// Whether any has been rotated.
    pub fn has_segments(&self) -> bool {
        self.ledgers.iter().any(|path| File::open(path).is_ok_and(|file| segments::number(&file) > 1))
    }

    /// Keeps only the logs of these machines, with the rosters that name them.
    pub fn narrow_to_machines(&mut self, names: &[String]) -> Result<(), InputError> {
        let mut known = HashSet::new();
        for fleet in &mut self.fleets {
            let roster = RosterFile::read(&fleet.folder).map(|file| file.roster).unwrap_or_default();
            let enrolled = names
                .iter()
                .filter(|name| roster.machine(name).is_some_and(|machine| fleet.asks_about(&machine.name)));
            let enrolled = Vec::from_iter(enrolled.cloned());
            known.extend(enrolled.clone());
            fleet.only = Some(enrolled);
        }
        self.ledgers.retain(|path| {
            let named =
                collected::machine_of(path).and_then(|machine| names.iter().find(|name| machine.is(name)));
            known.extend(named.cloned());
            named.is_some() || self.fleets.iter().any(|fleet| fleet.folder.roster() == *path)
        });
        names
            .iter()
            .find(|name| !known.contains(*name))
            .map_or(Ok(()), |name| Err(InputError::NoMachine(name.clone())))
    }

    /// The default ledger for no paths, and for a folder all the ledgers below it.
    pub fn expand(paths: &[PathBuf]) -> Result<Self, InputError> {
        let Some(first) = paths.first() else { return Ok(Self::one(default_ledger()?)) };
        let mut inputs = Self::default();
        for path in paths {
            // A glob such as `seam.log.jsonl*` brings the sidecars along.
            if paths.len() > 1 && names::is_sidecar(path) {
                continue;
            }
            if path.is_dir() {
                let before = inputs.ledgers.len();
                inputs.is_set = true;
                search(path, &mut inputs);
                if inputs.ledgers.len() == before {
                    return Err(InputError::NoLedgers(path.clone()));
                }
            } else {
                inputs.ledgers.push(path.clone());
            }
        }
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let mut seen = HashSet::new();
        inputs.ledgers.retain(|path| seen.insert(real(path)));
        // A segment that is given together with its ledger is read as a part of that.
        inputs.ledgers.retain(|path| {
            names::split_segment(path).is_none_or(|(ledger, _)| !seen.contains(&real(&ledger)))
        });
        let is_of_fleet =
            |path: &PathBuf| inputs.fleets.iter().any(|fleet| path.starts_with(&fleet.folder.root));
        inputs.copies =
            copies::find(&Vec::from_iter(inputs.ledgers.iter().filter(|path| !is_of_fleet(path)).cloned()));
        inputs.is_set |= inputs.ledgers.len() > 1;
        let rotated = rotated_ledgers(&inputs.ledgers);
        inputs.lone_checkpoints.retain(|path| {
            names::ledger_of_checkpoint(path).is_some_and(|ledger| !rotated.contains(&ledger))
        });
        if inputs.ledgers.is_empty() { Err(InputError::NoLedgers(first.clone())) } else { Ok(inputs) }
    }
}

/// The ledgers of which a rotated file is among `paths`.
pub fn rotated_ledgers<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> HashSet<PathBuf> {
    paths.into_iter().filter_map(|path| names::rotated_from(path)).collect()
}

fn search(folder: &Path, inputs: &mut Inputs) {
    let Some((fleet, machine)) = FleetFolder::around(folder) else {
        return search_entries(folder, inputs, search);
    };
    inputs.ledgers.push(fleet.roster());
    let logs = machine.as_ref().map_or_else(|| fleet.machines(), |machine| fleet.machine(machine));
    if logs.exists() {
        search_logs(&logs, inputs);
    }
    let only = machine.map(|machine| vec![machine.to_string()]);
    match inputs.fleets.iter_mut().find(|known| known.folder == fleet) {
        Some(known) => {
            known.only = known.only.take().zip(only).map(|(earlier, more)| [earlier, more].concat())
        }
        None => inputs.fleets.push(FleetInput { folder: fleet, only }),
    }
}

fn search_logs(folder: &Path, inputs: &mut Inputs) {
    search_entries(folder, inputs, search_logs);
}

/// Adds the ledgers in a folder, and has `search` add those of each folder in it.
fn search_entries(folder: &Path, inputs: &mut Inputs, search: fn(&Path, &mut Inputs)) {
    // A folder that cannot be listed is passed on, and so reported as unreadable.
    let Ok(entries) = std::fs::read_dir(folder) else { return inputs.ledgers.push(folder.into()) };
    let mut entries: Vec<_> = entries.flatten().collect();
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            search(&path, inputs);
        } else if names::ledger_of_checkpoint(&path).is_some_and(|ledger| is_lost(&ledger)) {
            inputs.lone_checkpoints.push(path);
        } else if let Some((ledger, _)) = names::split_segment(&path) {
            // Its active file may be lost, and the log must be reported all the same.
            inputs.ledgers.push(ledger);
        } else if path.is_dir() {
            inputs.left_out.push(path);
        } else if entry.file_name().to_string_lossy().contains(".jsonl")
            && !names::is_sidecar(&path)
            && !names::is_copy_of_sidecar(&path)
            && path.extension().is_none_or(|extension| extension != "tlog-proof")
        {
            if !path.is_file() || is_other_data(&path) {
                inputs.left_out.push(path);
            } else {
                inputs.ledgers.push(path);
            }
        }
    }
}

/// A segment does not count: it may have been gzipped, and if it is missing its log says so.
fn is_lost(ledger: &Path) -> bool {
    !ledger.exists() && names::split_segment(ledger).is_none()
}

/// Whether a file is plainly something else, such as a pin file or a script of requests.
pub fn is_other_data(path: &Path) -> bool {
    let Some(mut source) = File::open(path).ok().and_then(|file| Source::from_reader(file).ok()) else {
        return false;
    };
    let mut buffer = Vec::new();
    let Ok(start) = source.next_block(&mut buffer, 64 << 10) else { return false };
    let has = |word: &str| memchr::memmem::find(start, word.as_bytes()).is_some();
    // A file with a recorder's sidecar is a ledger even if it is wrecked, and must be reported as broken.
    let was_recorded = names::lock(path).exists() || names::checkpoint(path).exists();
    !has("\"evt\"") && (has("\"namespace\"") || !(start.is_empty() || has("\"chain\"") || was_recorded))
}
