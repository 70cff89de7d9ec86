//! Pruning at a collector. The roster declares it, since a machine's log is never written to there.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::evidence;
use crate::format::PruneScope;
use crate::format::expiry::{Expiry, Prune};
use crate::format::roster::{Log, Machine};
use crate::format::roster_entry::{Pruned, RosterEntry};
use crate::format::time::{Period, UnixMs};
use crate::ledger::collected::Label;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::read::{Contents, Source};
use crate::ledger::receive::Received;
use crate::ledger::{names, roster_file, sealed, segments};
use crate::os::files;

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// Has the signed roster, and then the log's label, say that this has expired.
pub(super) fn declare(ledger: &Path, mut label: Label, prune: &Prune, is_whole: bool) -> io::Result<()> {
    let folder = FleetFolder::holding(ledger)
        .ok_or_else(|| io::Error::other("the log is not in its collector's folder"))?;
    let (last, before) = (*prune.segments.end(), label.expired);
    label.expired = match prune.scope {
        PruneScope::Segments if last > before.segments => {
            Expiry { segments: last, period: Some(prune.period), payloads: before.payloads.max(last) }
        }
        _ => Expiry { payloads: before.payloads.max(last), ..before },
    };
    let (older_than, forced) = (prune.older_than.clone(), prune.forced.clone());
    let entry = RosterEntry::Pruned(Pruned {
        log: label.log,
        expired: label.expired,
        whole: is_whole,
        older_than,
        forced,
    });
    roster_file::append(&folder, [(Some(&label.machine), entry)])?;
    evidence::sign_roster(&folder).map_err(io::Error::other)?;
    label.write(ledger)
}

/// A log that its machine has closed or no longer has, and whose rows are all old enough. Nothing rotates it any more, so its active
/// file expires too.
pub struct EndedLog {
    ledger: PathBuf,
    /// The active file as it was when its rows were looked at.
    version: Option<files::FileVersion>,
    pub prune: Prune,
}

impl EndedLog {
    /// `None` unless such a log has something of this scope left to remove.
    pub fn find(
        folder: &FleetFolder,
        (machine, log): (&Machine, &Log),
        scope: PruneScope,
        cutoff: UnixMs,
        older_than: &str,
    ) -> Option<Self> {
        let ledger = folder.log(&machine.name, log.start.log);
        let (version, received) = (files::version(&ledger), Received::saved(&ledger)?);
        let is_closed =
            machine.enrolments.iter().any(|own| own.number == log.start.enrolment && own.closed.is_some());
        let has_any = scope == PruneScope::Segments || !sealed::sessions_of(&ledger).is_empty();
        if !has_any || (!is_closed && log.is_live(received.complete_until_ms)) {
            return None;
        }
        // A prune that was killed may have removed the active file already.
        let declared =
            log.pruned.as_ref().filter(|pruned| pruned.whole).and_then(|pruned| pruned.expired.period);
        let period = declared.or_else(|| Some(period_of(&ledger)?.join(received.period)))?;
        let is_old =
            period.last - 999 <= cutoff || received.last_contact_ms.is_some_and(|contact| contact <= cutoff);
        let segments = log.start.first_segment..=received.position.segment;
        let prune = Prune { scope, segments, period, older_than: older_than.into(), forced: None };
        (is_old || declared.is_some()).then_some(Self { ledger, version, prune })
    }

    pub fn carry_out(&self) -> io::Result<()> {
        let ledger = &self.ledger;
        let lock = files::take_lock(&names::lock(ledger), LOCK_TIMEOUT)?
            .filter(|_| files::version(ledger) == self.version);
        let lock = lock.ok_or_else(|| io::Error::other("its machine has just shipped more"))?;
        let is_whole = self.prune.scope == PruneScope::Segments;
        Label::of(ledger).map_or(Ok(()), |label| declare(ledger, label, &self.prune, is_whole))?;
        for session in sealed::sessions_of(ledger) {
            sealed::remove(&names::side_file(&names::sealed_folder(ledger), &session))
                .map_err(io::Error::other)?;
        }
        if is_whole {
            files::if_found(std::fs::remove_dir_all(names::sealed_folder(ledger)))?;
            let closed = segments::list(ledger).into_iter().map(|number| names::segment(ledger, number));
            for file in closed.chain([ledger.clone()]) {
                [names::checkpoint(&file), names::gzipped(&file), file]
                    .iter()
                    .try_for_each(|path| files::remove(path))?;
            }
            drop(lock);
            // The state goes last, so that a run after a kill still finds what is left.
            let rest = [names::begun, names::collected, names::rotation_lock, names::lock, names::received];
            rest.into_iter().try_for_each(|sidecar| files::remove(&sidecar(ledger)))?;
        }
        files::sync_name(ledger);
        Ok(())
    }
}

/// From a log's first row to its last.
fn period_of(ledger: &Path) -> Option<Period> {
    let contents = Contents::of(Source::open_closed(ledger).ok()?).ok()?;
    Some(contents.next_opening(Default::default(), crate::os::clock::now())?.earlier_period)
}
