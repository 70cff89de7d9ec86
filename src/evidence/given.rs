//! The evidence that the person who verifies has given, and which ledger each piece of it belongs to.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::keys::Verifier;
use super::owners;
use super::pinfile::{PinFile, PinFileError, default_namespace};
use super::policy::Policy;
use super::report::{EvidenceFailure, Level};
use super::stored::{checkpoint_to_read, read_checkpoint, read_text};
use super::vouch::{Asking, EvidenceCheck};
use crate::ledger::read::log::Cursor;
use crate::ledger::{names, pack};

#[derive(Debug, Default)]
pub struct Evidence {
    pub pin_file: Option<PathBuf>,
    pub namespace: Option<String>,
    pub policy: Option<Policy>,
    pub checkpoint: Option<PathBuf>,
    pub offline: bool,
}

/// A key or a name in the pin file that belongs to none of the ledgers that were read.
#[derive(Clone, Debug)]
pub struct Unmatched {
    pub owner: Owner,
    /// More of these are left over than there are ledgers without evidence, so some ledger is not there.
    pub lacks_a_ledger: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Owner {
    #[error("the key {0} has signed none of the ledgers given")]
    Key(String),
    #[error("the pins of '{0}' belong to none of the ledgers given")]
    Pins(String),
}

/// Hands the evidence out to one ledger after another.
pub struct Matcher<'a> {
    evidence: &'a Evidence,
    /// Read before any ledger. A pin made after we had read a live ledger would make it look truncated.
    pin_file: Option<(&'a Path, Result<PinFile, PinFileError>)>,
    /// With a single ledger, `--ns` is not needed if the pin file has one name.
    is_alone: bool,
    /// The ledgers whose pins were found by their rows and not by their names.
    owners: HashMap<PathBuf, String>,
    /// The namespaces of `owners`, which no other ledger then gets by its name.
    owned: BTreeSet<String>,
    used_namespaces: BTreeSet<String>,
    /// By a key's text: the first ledger that it has signed.
    used_keys: HashMap<String, PathBuf>,
    /// The keys that have signed a collected log. Each signs any number of those.
    collectors_keys: BTreeSet<String>,
    without_pins: usize,
    without_checkpoint: usize,
}

impl Evidence {
    /// `None` if there is neither a pin file nor a key to check against.
    pub fn unless_empty(self) -> Option<Self> {
        (self.pin_file.is_some() || self.policy.is_some()).then_some(self)
    }

    /// Asks the witnesses whether any has seen a later checkpoint than the ledger's own.
    pub fn shows_rollback(&self, ledger: &Path) -> bool {
        self.matcher(&[]).check_checkpoint(ledger, false).has_witness_ahead()
    }

    pub fn matcher(&self, ledgers: &[PathBuf]) -> Matcher<'_> {
        let pin_file = self.pin_file.as_deref().map(|path| (path, PinFile::read(path)));
        let owners = match &pin_file {
            Some((_, Ok(file))) if ledgers.len() > 1 => {
                owners::by_content(ledgers, &file.pins, self.namespace.as_deref())
            }
            _ => HashMap::new(),
        };
        Matcher {
            evidence: self,
            pin_file,
            is_alone: ledgers.len() == 1,
            owned: owners.values().cloned().collect(),
            owners,
            used_namespaces: BTreeSet::new(),
            used_keys: HashMap::new(),
            collectors_keys: BTreeSet::new(),
            without_pins: 0,
            without_checkpoint: 0,
        }
    }
}

impl Matcher<'_> {
    /// Reads a ledger's evidence and asks the witnesses, before the ledger itself is read.
    ///
    /// `is_in_roster` says that a collector's roster names this ledger, and is checked too.
    pub fn begin(&mut self, ledger: &Path, is_in_roster: bool) -> EvidenceCheck {
        let mut check = self.check_checkpoint(ledger, names::split_segment(ledger).is_some());
        if let Some(key) = check.collectors_key() {
            self.collectors_keys.insert(key.to_string());
            if !is_in_roster
                && self.evidence.policy.as_ref().is_some_and(|policy| !policy.witnesses.is_empty())
            {
                let limit = "witnesses cosign only the roster of this log's collector; give that collector's folder, or its whole pack";
                check.report.say(Level::Unsure, limit.into());
            }
            self.find_pins(ledger, &mut check);
            return check;
        }
        match check.signer().map(|key| self.used_keys.entry(key.to_string()).or_insert_with(|| ledger.into()))
        {
            Some(first) if first != ledger && !is_part(first) && !is_part(ledger) => {
                let problem = format!(
                    "its checkpoint has the same signer as that of {}, and a key signs one ledger: one of the two is a copy",
                    first.display()
                );
                check.report.say(Level::Failed(EvidenceFailure::SharedKey), problem);
            }
            Some(_) => {}
            None => self.without_checkpoint += 1,
        }
        self.find_pins(ledger, &mut check);
        check
    }

    /// Where reading stops before the log's end, a checkpoint that was kept with a segment spares reading up to the newest.
    pub fn prefer_kept_checkpoint(&self, check: &mut EvidenceCheck, log: &Cursor) {
        let policy = self.evidence.policy.as_ref().filter(|_| self.evidence.checkpoint.is_none());
        if let Some((policy, (end, segments))) = policy.zip(log.early_end()) {
            let kept = segments.filter_map(|segment| read_checkpoint(&names::checkpoint(&segment)).ok()?);
            check.prefer_earlier(policy, kept.filter(|kept| kept.size >= end.tree.size()));
        }
    }

    /// Begins the check of a copy of another ledger. Only a checkpoint that stands beside it is its own.
    pub fn begin_copy(&self, copy: &Path) -> Option<EvidenceCheck> {
        let has_own = self.evidence.checkpoint.is_none() && checkpoint_to_read(copy).is_file();
        has_own.then(|| self.check_checkpoint(copy, true))
    }

    /// Witnesses are not asked about a checkpoint that `is_old` by nature.
    fn check_checkpoint(&self, ledger: &Path, is_old: bool) -> EvidenceCheck {
        let Some(policy) = &self.evidence.policy else { return EvidenceCheck::default() };
        let path = self.evidence.checkpoint.clone().unwrap_or_else(|| checkpoint_to_read(ledger));
        let asking = if is_old || self.evidence.offline {
            Asking::Nobody
        } else if pack::is_rows(ledger) {
            Asking::ForPack {
                has_end: pack::read_manifest(ledger).is_ok_and(|pack| pack.period.until().is_some()),
            }
        } else {
            Asking::ForLedger
        };
        let mut tries = 0;
        loop {
            let mut check = EvidenceCheck::default();
            let note = read_text(&path);
            check.read_checkpoint(policy, &path, &note);
            if check.collectors_key().is_some() {
                return check;
            }
            check.consult(policy, &path, asking);
            if self.evidence.offline && !is_old && check.signer().is_some() && !policy.witnesses.is_empty() {
                let limit = "offline: no witness was asked, so an old ledger put back with its old checkpoint would pass";
                check.report.say(Level::Note, limit.into());
            }
            tries += 1;
            // A witness that is ahead suggests a rollback. But if the checkpoint has changed meanwhile, a running
            // recorder has merely pinned again, so start over with the new one.
            if !check.has_witness_ahead() || tries == 5 || read_text(&path).ok() == note.ok() {
                return check;
            }
        }
    }

    fn find_pins(&mut self, ledger: &Path, check: &mut EvidenceCheck) {
        let Some((path, file)) = &self.pin_file else { return };
        let (level, problem) = match file {
            Ok(PinFile { pins, .. }) => {
                let only = pins.keys().next().filter(|_| self.is_alone && pins.len() == 1).cloned();
                let by_name =
                    self.evidence.namespace.clone().or(only).unwrap_or_else(|| default_namespace(ledger));
                let namespace =
                    self.owners.get(ledger).or(Some(&by_name).filter(|name| !self.owned.contains(*name)));
                if let Some((namespace, pins)) = namespace.and_then(|namespace| pins.get_key_value(namespace))
                {
                    self.used_namespaces.insert(namespace.clone());
                    return check.set_pins(namespace.clone(), pins);
                }
                let names: Vec<_> = pins.keys().take(20).map(String::as_str).collect();
                let more = if pins.len() > names.len() { ", …" } else { "" };
                let problem = if self.is_alone {
                    format!("has no pin for '{by_name}'; give --ns one of [{}{more}]", names.join(", "))
                } else {
                    "has no pin for this ledger, by its name or by its rows; run pin".into()
                };
                (Level::Unsure, problem)
            }
            Err(PinFileError::Io(error)) => (Level::Unsure, format!("cannot be read: {error}")),
            Err(broken) => (Level::Failed(EvidenceFailure::BrokenPins), format!("is broken: {broken}")),
        };
        self.without_pins += 1;
        check.report.say(level, format!("the pin file {} {problem}", path.display()));
    }

    /// What is left over once every ledger has had its turn. With `--ns`, the other names in the pin file are not asked about.
    /// `new_files` ledgers were found without evidence only because a rotation has just begun them.
    pub fn unmatched(self, new_files: usize) -> Vec<Unmatched> {
        let keys = self.evidence.policy.iter().flat_map(|policy| &policy.logs);
        let unused = keys.filter(|key| {
            !self.used_keys.contains_key(&key.to_string()) && !self.collectors_keys.contains(&key.to_string())
        });
        let unused: BTreeSet<_> = unused.map(Verifier::fingerprint).collect();
        let file =
            self.pin_file.and_then(|(_, file)| file.ok()).filter(|_| self.evidence.namespace.is_none());
        let mut namespaces: Vec<_> = file.into_iter().flat_map(|file| file.pins.into_keys()).collect();
        namespaces.retain(|namespace| !self.used_namespaces.contains(namespace));

        let lacks_signed = unused.len() > self.without_checkpoint.saturating_sub(new_files);
        let lacks_pinned = namespaces.len() > self.without_pins.saturating_sub(new_files);
        let keys =
            unused.into_iter().map(|key| Unmatched { owner: Owner::Key(key), lacks_a_ledger: lacks_signed });
        let pins = namespaces
            .into_iter()
            .map(|name| Unmatched { owner: Owner::Pins(name), lacks_a_ledger: lacks_pinned });
        keys.chain(pins).collect()
    }
}

/// Whether a file is only a part of a log. Other parts have the same signer, and witnesses have seen later checkpoints.
fn is_part(path: &Path) -> bool {
    names::split_segment(path).is_some() || pack::is_rows(path)
}
