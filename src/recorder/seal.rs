//! Takes sealed payloads from a protocol's output to the session's side file.

use std::io;
use std::path::PathBuf;

use crate::ledger::sealed::Recipients;
use crate::ledger::write::SessionLog;
use crate::protocol::Output;

#[derive(Debug, thiserror::Error)]
#[error("cannot store sealed payloads in {}: {cause}", path.display())]
pub struct Unstored {
    path: PathBuf,
    cause: io::Error,
}

/// Stores the payloads that `out` has gathered. If that fails they are counted as a gap, and dropped.
pub fn store_sealed(
    out: &mut Output,
    recipients: Option<&Recipients>,
    log: &mut SessionLog,
) -> Result<(), Unstored> {
    let count = out.sealed.lengths().len() as u64;
    let Some(recipients) = recipients.filter(|_| count > 0) else { return Ok(()) };
    let stored = log.seal(&out.sealed, recipients);
    out.sealed.clear();
    stored.map_err(|cause| {
        out.gaps.payloads_unstored += count;
        Unstored { path: log.side_file_path().into(), cause }
    })
}
