//! For `log -f` and `export -f`: the rows of some ledgers as they come, with a warning of any damage.

use std::path::PathBuf;
use std::time::Duration;

use super::outcome::Failure;
use super::stderr::warn;
use crate::query::{Entry, Follower, Polled};

/// How long to wait when there is nothing new.
pub const INTERVAL: Duration = Duration::from_millis(100);

/// Refuses what cannot be followed, and says what is yet to come.
pub fn check(ledgers: &[PathBuf]) -> Result<(), Failure> {
    let is_gzipped = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "gz");
    if ledgers.iter().any(|path| path.as_os_str() == "-" || is_gzipped(path)) {
        return Err(Failure::usage(
            "-f follows plain files; leave it out for standard input and gzipped ledgers",
        ));
    }
    for path in ledgers.iter().filter(|path| !path.exists()) {
        warn(format_args!("waiting for {}", path.display()));
    }
    Ok(())
}

/// Reads a little of each ledger, and shows `note` each follower's index and new entries, in its ledger's own order.
/// Returns all the entries in order of time, and whether there may be more to read at once.
pub fn poll(
    followers: &mut [Follower],
    mut note: impl FnMut(usize, &Follower, &[Entry]),
) -> Result<(Vec<Entry>, bool), Failure> {
    let mut entries = Vec::new();
    let mut is_behind = false;
    for (index, follower) in followers.iter_mut().enumerate() {
        let before = entries.len();
        let polled = follower
            .poll(&mut entries)
            .map_err(|error| Failure::could_not_look(format_args!("cannot follow: {error}")))?;
        note(index, follower, &entries[before..]);
        is_behind |= !matches!(polled, Polled::NothingNew | Polled::Replaced);
        let path = follower.path().display();
        match polled {
            Polled::Replaced => warn(format_args!("{path} was replaced; following the new file")),
            Polled::NewBreak(first) => warn(format_args!("{path} is BROKEN ({first})")),
            Polled::NewFault(fault) => warn(format_args!("{path} is BROKEN: {fault}")),
            Polled::NothingNew | Polled::NewLines => {}
        }
    }
    if followers.len() > 1 {
        entries.sort_by_key(|entry| entry.written);
    }
    Ok((entries, is_behind))
}
