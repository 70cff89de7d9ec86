//! The list of the ledgers that this user's recorders have begun to ship. It outlasts each of them, so `ship` reports one that is gone.

use std::path::{Path, PathBuf};

use crate::ledger::{Location, elsewhere, location};
use crate::os::files;
use crate::recorder::defaults::default_ledger;

fn folder() -> Option<PathBuf> {
    Some(location::data_folder().ok()?.join("shipping").join("ledgers"))
}

fn entry(ledger: &Path) -> Option<PathBuf> {
    Some(folder()?.join(elsewhere::stem(ledger)))
}

/// A ledger that cannot be listed is still shipped whenever it is written, so a failure is ignored.
pub fn remember(ledger: &Path) {
    if let Some(entry) = entry(ledger).filter(|entry| !entry.exists()) {
        let _ = files::replace_json(&entry, &ledger);
    }
}

/// Takes a ledger off the list, once the collector knows that it is gone.
pub fn forget(ledger: &Path) {
    entry(ledger).map(std::fs::remove_file);
}

/// The listed ledgers of this host, and last the user's own.
pub fn all() -> Vec<PathBuf> {
    let listed =
        |path: PathBuf| files::read_json::<PathBuf>(&path).ok()?.filter(|ledger| entry(ledger) == Some(path));
    let mut ledgers =
        Vec::from_iter(folder().iter().flat_map(|folder| files::list(folder)).filter_map(listed));
    let own = default_ledger().ok().map(|own| real_path(&own));
    ledgers.retain(|ledger| Some(ledger) != own.as_ref());
    ledgers.sort();
    ledgers.into_iter().chain(own).collect()
}

/// The one path by which the collector knows a ledger, however it was named.
pub fn real_path(ledger: &Path) -> PathBuf {
    files::resolve(&Location::new(ledger).path)
}
