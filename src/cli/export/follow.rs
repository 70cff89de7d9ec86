//! `export -f`: ships calls as they come. The ledger is its only queue, and a bookmark says how far it has got.

use std::path::PathBuf;

use http::Uri;

use super::exporter::Exporter;
use crate::cli::outcome::CommandResult;
use crate::cli::reading::{self, BlindSpots};
use crate::cli::stderr::DIAGNOSTICS;
use crate::correlate::Joining;
use crate::delivery::bookmark::Bookmarks;
use crate::format::time::Period;
use crate::query::Follower;

/// During a long backlog, the bookmarks are saved after this many actions.
const SAVED_AFTER: usize = 5000;

/// Runs until it is stopped, or fails.
pub fn run(ledgers: &[PathBuf], endpoint: Option<&Uri>, mut exporter: Exporter) -> CommandResult {
    reading::check_followed(ledgers)?;
    let period = &mut exporter.search.filter.period;
    let mut bookmarks = Bookmarks::open(ledgers, endpoint.map(Uri::to_string), period.since(), DIAGNOSTICS)?;
    *period = Period::between(bookmarks.since(), period.until());
    let mut follower = Follower::new(ledgers, bookmarks.extents(), Joining::Calls);
    let mut blind_spots = BlindSpots::default();
    loop {
        let update =
            follower.poll(&mut exporter.search.payloads, |ledger, line| bookmarks.note_read(ledger, line))?;
        update.notices.iter().for_each(reading::warn_of_notice);
        if let Some(timeline) = &update.timeline {
            for due in update.due.chunks(SAVED_AFTER) {
                let mut leads = exporter.search.select_among(timeline, due);
                leads.retain(|&lead| exporter.format.has(timeline.outline(lead)));
                exporter.export(timeline, &leads, None)?;
                exporter.sink.flush()?;
                if due.len() == SAVED_AFTER {
                    bookmarks.save_up_to(&follower, &timeline.last_of_each_ledger(due)?)?;
                }
            }
            bookmarks.save_all(&follower)?;
            blind_spots.warn(&exporter.search, exporter.secrets.is_some());
        }
        std::thread::sleep(update.pause);
    }
}
