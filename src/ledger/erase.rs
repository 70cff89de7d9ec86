//! Erases payloads from a side file, and says so in its ledger.
//!
//! The row comes first. A kill can then leave an erasure that is declared and not done, which the next run completes,
//! but never one that is done and not declared, which would look like tampering.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::collected::Label;
use super::fleet::FleetFolder;
use super::sealed::{Identities, Rewrite, RewriteError};
use super::write::{Blocked, append_standalone};
use super::{Location, names, pack};
use crate::format::sealed::SealedDigest;
use crate::format::{Event, Key, Rows};
use crate::os::{clock, files};

const DIGESTS_IN_A_ROW: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum EraseError {
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
    #[error("it is in a pack, which never changes; delete the pack, and make it again if you need it")]
    InPack,
    #[error("the erasure cannot be written to its ledger: {0}; run this again when it can")]
    Undeclared(#[from] Blocked),
}

/// Returns the ledger that got the row, which is the one that the side file's folder is named after.
/// After an outside rename, that is the new file. At a collector, the roster gets the row.
pub fn erase(
    side_file: &Path,
    digests: &BTreeSet<SealedDigest>,
    identities: &Identities,
) -> Result<PathBuf, EraseError> {
    let ledger = names::ledger_of_sealed_folder(files::folder(side_file)).unwrap_or_default();
    if pack::is_rows(&ledger) {
        return Err(EraseError::InPack);
    }
    let machine = Label::of(&ledger).map(|label| label.machine.to_string());
    let ledger =
        FleetFolder::holding(&ledger).filter(|_| machine.is_some()).map_or(ledger, |fleet| fleet.roster());
    let rewrite = Rewrite::stage(side_file, &digests.iter().map(SealedDigest::tag).collect(), identities)?;
    let texts: Vec<_> = digests.iter().map(SealedDigest::to_string).collect();
    let mut rows = Rows::default();
    for texts in texts.chunks(DIGESTS_IN_A_ROW) {
        let row = rows.push(Event::Erasure, clock::now(), None);
        row.number(Key::Count, texts.len())
            .json(Key::Digests, &texts.into(), false)
            .optional_text(Key::Machine, &machine);
    }
    append_standalone(&Location::new(&ledger), &rows)?;
    rewrite.finish()?;
    Ok(ledger)
}
