//! The evidence that a user's own pinning has made so far, and whether that pinning can go on. Nothing here changes a file.

use std::path::Path;

use super::given::Evidence;
use super::pin::{Depth, PinError, Pinning, about};
use super::stored::{checkpoint_path, checkpoint_to_read};
use super::tracker::Divergence;
use crate::diagnostics::{CommandError, ErrorKind};
use crate::ledger::names;
use crate::ledger::read::ReadError;
use crate::os::files;

/// How the user's own settings, or the flags in a client's config, have a ledger pinned.
#[derive(Clone, Debug)]
pub struct OwnPinning {
    pub pinning: Pinning,
    /// Recorders do the pinning. Otherwise `pin` does, perhaps as a user who may use files that this one may not.
    pub is_automatic: bool,
}

impl OwnPinning {
    /// What there is to check. Until a first pin there is nothing, and that is no finding.
    pub fn evidence(&self, ledger: &Path) -> Option<Evidence> {
        let pinning = &self.pinning;
        let key = pinning.read_signer().ok().flatten().filter(|_| checkpoint_to_read(ledger).exists());
        let policy = key.map(|signer| {
            let mut policy = pinning.read_policy().ok().flatten().unwrap_or_default();
            // The policy may name the key already.
            let _ = policy.add_log(signer.verifier);
            policy
        });
        let is_broken = matches!(pinning.read_pins(), Err(PinError::BrokenEvidence { .. }));
        let pin_file = pinning.pin_file.clone().filter(|_| is_broken || self.pinned_rows(ledger).is_some());
        let namespace = pin_file.as_ref().map(|_| pinning.namespace(ledger));
        Evidence { pin_file, namespace, policy, ..Evidence::default() }.unless_empty()
    }

    fn pinned_rows(&self, ledger: &Path) -> Option<u64> {
        Some(self.pinning.read_pins().ok()?.pins.get(&self.pinning.namespace(ledger))?.last()?.rows)
    }

    /// Why the next pin would fail, if it would. A broken chain is left out, since every reader reports that by itself.
    pub fn why_stopped(&self, ledger: &Path) -> Option<PinError> {
        let error = self.check_ledger(ledger).and_then(|()| self.check_files(ledger)).err()?;
        let is_news = !matches!(error, PinError::Broken(_) | PinError::Unreadable(_));
        (is_news && (self.is_automatic || error.kind() == ErrorKind::Finding)).then_some(error)
    }

    fn check_ledger(&self, ledger: &Path) -> Result<(), PinError> {
        let pinning = &self.pinning;
        let vkey = pinning.read_signer()?.map(|signer| signer.verifier.to_string());
        let state = pinning.read_state(ledger)?.filter(|state| vkey.is_some() && state.vkey == vkey);
        let has_nothing = |by: &Path, had| PinError::Diverged {
            by: by.into(),
            divergence: Divergence::Truncated { has: 0, had },
        };
        let Some(state) = state else {
            let pins = pinning.pin_file.as_deref().zip(self.pinned_rows(ledger));
            return pins.filter(|_| !ledger.exists()).map_or(Ok(()), |(by, had)| Err(has_nothing(by, had)));
        };
        // The pins are compared as evidence, and reading them here would take their lock.
        match (Pinning { pin_file: None, ..pinning.clone() }).check(ledger, Some(&state), Depth::NewRows) {
            Err(PinError::Unreadable(ReadError::Missing)) => {
                Err(has_nothing(&pinning.state_path(ledger), state.position.rows))
            }
            checked => checked.map(drop),
        }
    }

    fn check_files(&self, ledger: &Path) -> Result<(), PinError> {
        let pinning = &self.pinning;
        pinning.read_policy()?;
        pinning.read_pins()?;
        let state = pinning.key.as_ref().map(|_| pinning.state_path(ledger));
        let locks = state.iter().chain(&pinning.pin_file).map(|path| names::lock(path));
        for path in locks.chain(pinning.pin_file.clone()) {
            files::may_write(&path).map_err(about(&path))?;
        }
        // The state file and the checkpoint are replaced by a rename.
        for path in state.into_iter().flat_map(|state| [state, checkpoint_path(ledger)]) {
            files::may_create_in(files::folder(&path)).map_err(about(&path))?;
        }
        Ok(())
    }
}
