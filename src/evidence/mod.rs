//! Evidence that a ledger was neither cut nor rewritten: pins, signed checkpoints, witnesses and proofs.
//!
//! The formats are those of transparency logs (RFC 6962 and C2SP), so other people's tools can check them.
//! A leaf is a ledger line that is not blank, without its line ending. Trusted keys come only from the person
//! who verifies, never from the evidence. `docs/reference/evidence.md` gives the threat model.

mod collected;
mod consistency;
mod cosign;
mod given;
mod keys;
mod note;
mod of_settings;
mod owners;
mod pin;
mod pinfile;
mod policy;
mod proof;
mod report;
mod state;
mod stored;
mod syntax;
mod tracker;
mod vouch;
mod witness;
mod witnessed;

pub use collected::{Receipt, sign_roster};
pub use consistency::{ConsistencyProofs, ConsistencyProver};
pub use given::{Evidence, Matcher, Unmatched};
pub use keys::{Signer, Verifier};
pub use note::{Checkpoint, Signed};
pub use of_settings::OwnPinning;
pub use pin::{Depth, PinError, Pinning, SignedHead};
pub use pinfile::Pin;
pub use policy::{Policy, Postdated};
pub use proof::Proof;
pub use report::{EvidenceFailure, EvidenceReport, VouchedBy, Voucher};
pub use stored::{
    CheckpointError, checkpoint_path, checkpoint_to_read, last_cosigned, read_checkpoint, read_text,
};
pub use tracker::Tracker;
pub use witnessed::furthest_behind;

#[cfg(test)]
mod tests;
