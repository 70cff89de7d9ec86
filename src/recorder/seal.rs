//! Takes sealed payloads from a protocol's output to the session's side file.

use std::io;
use std::path::PathBuf;

use crate::format::Gaps;
use crate::format::sealed::Records;
use crate::ledger::sealed::Recipients;
use crate::ledger::write::SessionLog;
use crate::protocol::Output;

#[derive(Debug, thiserror::Error)]
pub enum Unstored {
    #[error("cannot store sealed payloads in {}: {cause}; check the disk", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("cannot store sealed payloads: the settings have no usable `seal`; run `arcaeon-adapter status`")]
    NoRecipient,
}

/// Stores the payloads that `out` has gathered. If that fails they are counted as a gap, and dropped.
pub fn store_sealed(
    out: &mut Output,
    recipients: Option<&Recipients>,
    log: &mut SessionLog,
) -> Result<(), Unstored> {
    let stored = store(&out.sealed, recipients, log, &mut out.gaps);
    out.sealed.clear();
    stored
}

/// Stores payloads, or else counts them in `gaps`.
pub(super) fn store(
    records: &Records,
    recipients: Option<&Recipients>,
    log: &mut SessionLog,
    gaps: &mut Gaps,
) -> Result<(), Unstored> {
    let count = records.lengths().len() as u64;
    if count == 0 {
        return Ok(());
    }
    let stored = match recipients {
        Some(recipients) => log
            .seal(records, recipients)
            .map_err(|cause| Unstored::Unwritable { path: log.side_file_path().into(), cause }),
        None => Err(Unstored::NoRecipient),
    };
    stored.inspect_err(|_| gaps.payloads_unstored += count)
}
