//! How much of a ledger each witness has seen, kept beside the ledger since `prune` is given no key and no policy.
//!
//! A witness's next cosignature takes a proof from the tree that it saw last, and so all the rows since.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::policy::Policy;
use super::state::PinState;
use super::stored::published;
use crate::ledger::{Location, names};
use crate::os::files;

/// Notes what the witnesses of `policy` have cosigned. Any other witness is forgotten.
pub(super) fn write(ledger: &Path, policy: &Policy, state: &PinState) -> io::Result<()> {
    let sizes = policy.witnesses.iter().filter_map(|witness| {
        Some((&witness.name, state.witnesses.get(&witness.key.to_string())?.tree.size()))
    });
    let text = serde_json::to_vec(&BTreeMap::from_iter(sizes))?;
    let path = names::witnessed(&Location::new(ledger).path);
    if std::fs::read(&path).is_ok_and(|stored| stored == text) {
        return Ok(());
    }
    files::replace(&path, &text, ledger.metadata().ok())
}

/// The witness that has seen least of a ledger, in words, and the size of the tree that it saw.
pub fn furthest_behind(ledger: &Path) -> Option<(String, u64)> {
    let stored = std::fs::read(names::witnessed(ledger)).ok();
    let Some(sizes) = stored.and_then(|text| serde_json::from_slice::<BTreeMap<String, u64>>(&text).ok())
    else {
        // Release 1.0.0 kept no such file.
        let last = published(ledger).ok()??;
        return last.is_cosigned().then(|| ("a witness".into(), last.size));
    };
    sizes.into_iter().map(|(name, size)| (format!("witness {name}"), size)).min_by_key(|(_, size)| *size)
}
