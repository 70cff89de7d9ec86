//! Tells whether two ledgers or packs come from one folder on one machine, without naming either.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::collected::Label;
use super::location::Location;
use super::pack;
use crate::os::{files, host};

/// A collected log has the id that its collector gave it. A pack has the id that its ledger had. One that does not say has the id of its log.
pub fn folder_id(ledger: &Path) -> String {
    if let Some(manifest) = pack::is_rows(ledger).then(|| pack::read_manifest(ledger).ok()).flatten() {
        return manifest.folder.unwrap_or(manifest.log.0);
    }
    if let Some(label) = Label::of(ledger) {
        return label.folder;
    }
    let folder = files::folder(&Location::new(ledger).path).to_path_buf();
    hex::encode(&Sha256::digest(format!("{} {}", host::name(), folder.display()))[..8])
}
