//! `export -f`: ships calls as they come. The ledger is its only queue, and a bookmark says how far it has got.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use http::Uri;

use super::exporter::Exporter;
use crate::cli::following::{self, Following};
use crate::cli::outcome::{CommandResult, Failure};
use crate::cli::stderr::DIAGNOSTICS;
use crate::delivery::bookmark::Bookmark;
use crate::format::time::Period;
use crate::query::reconcile::Release;

/// How long a call waits for the rows that may join it, such as a hook's.
const JOIN_TIME: Duration = Duration::from_secs(2);
/// Once a task has waited this long for its end, all that waits is sent as it stands.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// Runs until it is stopped, or fails.
pub fn run(ledgers: &[PathBuf], endpoint: Option<&Uri>, mut exporter: Exporter) -> CommandResult {
    following::check(ledgers)?;
    let period = &mut exporter.selection.filter.period;
    let open = |ledger: &PathBuf| match endpoint {
        Some(url) => Bookmark::open(ledger, &url.to_string(), period.since(), DIAGNOSTICS),
        None => Ok(Bookmark::unsaved(ledger, period.since())),
    };
    let mut bookmarks =
        ledgers.iter().map(open).collect::<Result<Vec<_>, _>>().map_err(Failure::could_not_look)?;
    // A later `--since`, such as `1h` after a night's outage, must not skip what an earlier run had yet to send.
    *period = Period::between(bookmarks.iter().map(Bookmark::since).min().flatten(), period.until());
    let mut following = Following::new(bookmarks.iter().map(Bookmark::follower));
    // How many entries the timeline had been given, at each of the last moments when there was no more to read.
    let mut pauses = VecDeque::new();
    loop {
        let entries = following.poll(|index, follower, new| bookmarks[index].note_read(new, follower))?;
        let is_behind = following.is_behind();
        entries.into_iter().for_each(|entry| exporter.timeline.push(entry));
        if !is_behind {
            pauses.push_back((Instant::now(), exporter.timeline.pushed()));
        }
        while let Some(&(_, pushed)) = pauses.front().filter(|(at, _)| at.elapsed() >= JOIN_TIME) {
            exporter.timeline.stop_waiting_before(pushed);
            pauses.pop_front();
        }
        let is_overdue = !is_behind && bookmarks.iter().any(|bookmark| bookmark.has_waited(LONGEST_WAIT));
        if is_overdue {
            exporter.timeline.flush(Release::All);
        }
        exporter.export_ready(|entry| Bookmark::take_all(&mut bookmarks, entry))?;
        exporter.sink.flush()?;
        for bookmark in &mut bookmarks {
            if is_overdue {
                bookmark.note_all_sent();
            }
            bookmark.save().map_err(Failure::could_not_look)?;
        }
        if !is_behind {
            exporter.selection.judge(exporter.has_payloads);
            std::thread::sleep(following::INTERVAL);
        }
    }
}
