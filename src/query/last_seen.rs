//! For `status`: how the latest part of a log stands, and when each server last wrote a row there.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

use super::record::DAY_MS;
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, LedgerReport};
use crate::format::time::UnixMs;
use crate::format::{Key, Row};
use crate::ledger::read::search::{files_newest_first, search};
use crate::os::clock;

/// The segments that were closed longer ago than this must be there, and are not read.
const RECENT_MS: i64 = 7 * DAY_MS;

/// The time of each server's last row.
pub type LastSeen = HashMap<String, UnixMs>;

/// Any of `servers` that has no recent row is looked for in the earlier segments.
pub fn check(audit: Audit, ledger: &Path, servers: &[&str]) -> (LastSeen, LedgerReport) {
    let note = |times: &mut LastSeen, row: Row| {
        let server = row.text(Key::Server).filter(|server| servers.contains(&&**server));
        times.extend(server.zip(row.time(Key::Ts)).map(|(server, time)| (server.into(), time)));
    };
    let mut times = LastSeen::new();
    let audit = Audit { closed_since: Some(clock::now() - RECENT_MS), ..audit };
    let mut audited = audit.run(&Inputs::one(ledger.into()), |_, line| {
        line.row.into_iter().for_each(|row| note(&mut times, row))
    });
    let report = audited.ledgers.remove(0);

    // A row may spell the characters of a name that are not plain in more than one way.
    let plain_start = |server: &&str| {
        server
            .chars()
            .take_while(|char| char.is_ascii_alphanumeric() || "-_. ".contains(*char))
            .collect::<String>()
    };
    let unseen = servers.iter().filter(|server| !times.contains_key(**server));
    let texts: Vec<_> = unseen.map(|server| format!("\"{}", plain_start(server))).collect();
    let first_read = report.log.checked().map_or(0, |numbers| *numbers.0.start());
    let is_earlier =
        |segment: Option<u64>| !texts.is_empty() && segment.is_some_and(|segment| segment < first_read);
    let earlier = files_newest_first(ledger)
        .into_iter()
        .filter_map(|(segment, path)| is_earlier(segment).then_some(path));
    // A segment that cannot be searched only leaves a time out.
    let add = |times: &mut LastSeen, row: Row| {
        note(times, row);
        ControlFlow::Continue(())
    };
    let _ = search(&Vec::from_iter(earlier), &texts, add, |mut found| {
        found.extend(times.drain());
        times = found;
        servers.iter().any(|server| !times.contains_key(*server))
    });
    (times, report)
}
