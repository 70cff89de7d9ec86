//! Makes a collector's folder, and replaces its key or its token.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::error::CollectorError;
use crate::evidence::{self, Signed, Signer, Verifier};
use crate::format::MachineName;
use crate::format::roster_entry::RosterEntry;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::roster_file::{self, RosterFile};
use crate::ledger::{names, segments};
use crate::os::{files, host};

/// A collector that is being restarted may still be signing its last rows.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// A collector's folder, with the lock that keeps a second collector out of it.
pub struct OpenFolder {
    pub folder: FleetFolder,
    pub signer: Signer,
    _lock: File,
}

/// The folder of a collector that has run before.
pub fn existing(root: &Path) -> Result<FleetFolder, CollectorError> {
    std::fs::read_dir(root).map_err(CollectorError::at(root))?;
    let folder = FleetFolder::at(root).filter(|folder| !folder.is_pack);
    let folder = folder.ok_or_else(|| CollectorError::NoCollector(root.into()))?;
    if folder.roster().exists() { Ok(folder) } else { Err(CollectorError::NoRoster(folder.roster())) }
}

fn lock(folder: &FleetFolder) -> Result<File, CollectorError> {
    let path = names::lock(&folder.private().join("collect"));
    let lock = files::take_lock(&path, LOCK_TIMEOUT).map_err(CollectorError::at(&path))?;
    lock.ok_or_else(|| CollectorError::Running(folder.root.clone()))
}

impl OpenFolder {
    /// Makes whatever a first start needs. Each step can be done again after a kill, and the public key comes last.
    pub fn open(root: &Path) -> Result<Self, CollectorError> {
        let folder = FleetFolder { root: root.into(), is_pack: false };
        let is_ours = |path: &Path| {
            path.file_name().is_some_and(|name| name == "lost+found" || name.as_encoded_bytes()[0] == b'.')
        };
        if !folder.private().exists()
            && !folder.vkey().exists()
            && !files::list(root).iter().all(|path| is_ours(path))
        {
            return Err(CollectorError::NotEmpty(root.into()));
        }
        let lock = lock(&folder)?;
        if folder.vkey().exists() && !folder.roster().exists() {
            return Err(CollectorError::NoRoster(folder.roster()));
        }
        if !folder.key().exists() {
            if folder.roster().exists() {
                return Err(CollectorError::NoKey(folder.key()));
            }
            let origin =
                format!("{}/collector-{:08x}", MachineName::resembling(&host::name()), rand::random::<u32>());
            write_key(&folder, &generate(&folder, &origin)?)?;
        }
        let read_key = || evidence::read_text(&folder.key())?.parse::<Signer>().map_err(io::Error::other);
        let signer = read_key().map_err(CollectorError::at(&folder.key()))?;
        files::make_folders(&folder.machines()).map_err(CollectorError::at(&folder.machines()))?;
        if !folder.token().exists() {
            write_token(&folder)?;
        }
        announce_key(&folder, &signer)?;
        Ok(Self { folder, signer, _lock: lock })
    }
}

fn generate(folder: &FleetFolder, origin: &str) -> Result<Signer, CollectorError> {
    Signer::generate(origin).map_err(io::Error::other).map_err(CollectorError::at(&folder.key()))
}

fn write_key(folder: &FleetFolder, signer: &Signer) -> Result<(), CollectorError> {
    let text = signer.private_text() + "\n";
    files::replace(&folder.key(), text.as_bytes(), None).map_err(CollectorError::at(&folder.key()))
}

fn write_token(folder: &FleetFolder) -> Result<(), CollectorError> {
    let text = hex::encode(rand::random::<[u8; 32]>()) + "\n";
    files::replace(&folder.token(), text.as_bytes(), None).map_err(CollectorError::at(&folder.token()))
}

/// Has the roster and `collector.vkey` name the key, and signs the roster with it.
fn announce_key(folder: &FleetFolder, signer: &Signer) -> Result<(), CollectorError> {
    let (vkey, path) = (signer.verifier.to_string(), folder.roster());
    let known = files::if_found(RosterFile::read(folder)).map_err(CollectorError::at(&path))?;
    if known.and_then(|file| file.roster.vkey).as_ref() != Some(&vkey) {
        let entry = RosterEntry::Key { vkey: vkey.clone() };
        roster_file::append(folder, [(None, entry)]).map_err(CollectorError::at(&path))?;
    }
    evidence::sign_roster(folder)?;
    if evidence::read_text(&folder.vkey()).is_ok_and(|stored| stored.trim() == vkey) {
        return Ok(());
    }
    files::replace(&folder.vkey(), (vkey + "\n").as_bytes(), None).map_err(CollectorError::at(&folder.vkey()))
}

/// Machines that have enrolled are not affected. A running collector takes the new token at once.
pub fn replace_token(folder: &FleetFolder) -> Result<(), CollectorError> {
    write_token(folder)?;
    roster_file::append(folder, [(None, RosterEntry::TokenReplaced)])
        .map_err(CollectorError::at(&folder.roster()))?;
    Ok(evidence::sign_roster(folder)?)
}

/// Makes a new key of the same name, which adds its signature to each checkpoint that the old key has signed. So the new key alone
/// proves all. The old private key is not needed. Returns the new public key.
pub fn replace_key(folder: &FleetFolder) -> Result<Verifier, CollectorError> {
    let _lock = lock(folder)?;
    let roster = RosterFile::read(folder).map_err(CollectorError::at(&folder.roster()))?.roster;
    let old = roster.vkey.as_deref().unwrap_or_default().parse::<Verifier>().map_err(io::Error::other);
    let old = old.map_err(CollectorError::at(&folder.roster()))?;
    let signer = generate(folder, &old.name)?;
    for machine in roster.machines() {
        for ledger in machine.logs.iter().map(|log| folder.log(&machine.name, log.start.log)) {
            let closed = segments::list(&ledger).into_iter().map(|number| names::segment(&ledger, number));
            for path in closed.chain([ledger.clone()]).map(|file| names::checkpoint(&file)) {
                endorse(&path, &old, &signer).map_err(CollectorError::at(&path))?;
            }
        }
    }
    write_key(folder, &signer)?;
    announce_key(folder, &signer)?;
    Ok(signer.verifier)
}

/// A checkpoint that is damaged, or that the old key has not signed, stays as it is for `verify` to report.
fn endorse(path: &Path, old: &Verifier, signer: &Signer) -> io::Result<()> {
    let checkpoint = files::if_found(evidence::read_text(path))?
        .and_then(|text| text.parse::<evidence::Checkpoint>().ok());
    let Some(mut checkpoint) =
        checkpoint.filter(|checkpoint| matches!(checkpoint.signed_by(old), Signed::Yes(_)))
    else {
        return Ok(());
    };
    checkpoint.add_signature(signer);
    files::replace(path, checkpoint.to_string().as_bytes(), None)
}
