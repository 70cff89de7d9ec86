//! The evidence that a collector makes: a checkpoint for each machine's log, and one for its roster.
//!
//! One key signs them all. Only the roster goes to witnesses, since each origin must be registered with them and a fleet has a new
//! one for each CI job. The roster names the head of each log, so its cosignature covers those too.

use std::path::PathBuf;
use std::time::Duration;

use super::keys::Signer;
use super::note::Checkpoint;
use super::pin::{Depth, PinError, Pinning, about};
use crate::format::MachineName;
use crate::format::merkle::Edge;
use crate::format::time::{self, UnixMs};
use crate::ledger::fleet::FleetFolder;
use crate::ledger::roster_file;

/// What a collector's checkpoint says beyond its tree. Both times are by the collector's clock.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub time: UnixMs,
    /// When the machine last said that it had no further row.
    pub complete_until: Option<UnixMs>,
}

impl Receipt {
    /// The checkpoint of a machine's log with this number.
    pub fn sign(self, tree: &Edge, (machine, log): (&MachineName, usize), signer: &Signer) -> Checkpoint {
        let complete = self.complete_until.map(|time| format!("complete-until {}\n", time::utc_millis(time)));
        let lines = format!(
            "machine {machine}\ntime {}\n{}",
            time::utc_millis(self.time),
            complete.unwrap_or_default()
        );
        Checkpoint::sign_as(format!("{}/{machine}/{log}", signer.verifier.name), tree, &lines, signer)
    }

    /// `None` unless a collector has made the checkpoint. Its signature is not checked here.
    pub fn of(checkpoint: &Checkpoint) -> Option<Self> {
        let time = |name| time::parse(checkpoint.extension(name)?.as_bytes());
        Some(Self { time: time("time")?, complete_until: time("complete-until") })
    }

    /// Whether a checkpoint is that of the machine's log with this number.
    pub fn is_for(checkpoint: &Checkpoint, (machine, log): (&MachineName, usize)) -> bool {
        checkpoint.origin.ends_with(&format!("/{machine}/{log}"))
    }
}

impl Pinning {
    /// How a collector's roster is signed, and cosigned by the witnesses of `policy`.
    pub fn of_roster(folder: &FleetFolder, policy: Option<PathBuf>) -> Self {
        Self { key: Some(folder.key()), policy, lock_timeout: Duration::from_secs(30), ..Self::default() }
    }
}

/// Signs all that a collector's roster has so far.
pub fn sign_roster(folder: &FleetFolder) -> Result<(), PinError> {
    let sign = || Pinning::of_roster(folder, None).pin_alone(&folder.roster(), Depth::NewRows).map(drop);
    match sign() {
        Err(PinError::Broken(_)) => {
            roster_file::declare_torn_line(folder).map_err(about(&folder.roster()))?;
            sign()
        }
        signed => signed,
    }
}
