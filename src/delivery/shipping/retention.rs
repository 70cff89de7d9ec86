//! `keep-rows` and `keep-payloads`: removes from a machine what its collector has, once that is old enough.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::shipper::Shipper;
use crate::format::{Age, PruneScope};
use crate::ledger::read::Opener;
use crate::ledger::sealed::{self, Rewrite, RewriteError};
use crate::ledger::{inflight, names};
use crate::os::{clock, files};
use crate::recorder::defaults::Shipping;
use crate::retention::prune::{PruneError, PrunePlan, Request};

/// The side files of a ledger, as they were before a shipment that left nothing out.
pub struct SideFiles(Vec<SideFile>);

struct SideFile {
    session: String,
    path: PathBuf,
    is_open: bool,
    version: Option<files::FileVersion>,
}

impl SideFiles {
    pub fn list(ledger: &Path, shipping: &Shipping) -> Self {
        if shipping.keep_payloads.is_none() {
            return Self(Vec::new());
        }
        let sessions = sealed::sessions_of(ledger);
        let open =
            HashSet::<_>::from_iter(inflight::open_sessions(ledger).into_iter().map(|session| session.id));
        let side_file = |session: String| {
            let path = names::side_file(&names::sealed_folder(ledger), &session);
            SideFile { version: files::version(&path), path, is_open: open.contains(&session), session }
        };
        Self(sessions.into_iter().map(side_file).collect())
    }

    /// Call this once `shipper` has finished without a failure.
    pub fn drop_what_is_shipped(self, shipper: &mut Shipper, shipping: &Shipping) -> Result<(), PruneError> {
        if shipper.shipped.acknowledged.is_none() {
            return Ok(());
        }
        for side_file in self.0 {
            let written = files::version(&side_file.path).map(|(_, time)| clock::of(time));
            let age = written.map_or(i64::MIN, |written| (clock::now() - written).max(0));
            if shipping.keep_payloads.as_ref().is_some_and(|keep| age >= keep.millis) {
                // Readers must know why a payload is gone before it is.
                shipper.shipped.has_dropped_payloads = true;
                shipper.save()?;
                side_file.drop_shipped_frames(shipper)?;
            }
        }
        shipping.keep_rows.as_ref().map_or(Ok(()), |age| prune(&shipper.ledger, age))
    }
}

impl SideFile {
    fn drop_shipped_frames(&self, shipper: &Shipper) -> Result<(), RewriteError> {
        // A session that begins has its side file a moment before its in-flight file, and so it is looked for once more.
        let has_begun_since =
            || inflight::open_sessions(&shipper.ledger).iter().any(|open| open.id == self.session);
        if !self.is_open && !has_begun_since() && files::version(&self.path) == self.version {
            return sealed::remove(&self.path);
        }
        let file = files::private().read(true).open(&self.path)?;
        let Some(mark) = shipper.shipped.side_files.get(&self.session).filter(|mark| mark.holds_in(&file))
        else {
            return Ok(());
        };
        let (mut tags, mut offset) = (HashSet::new(), 0);
        while let Some(found) = sealed::next_frame(&file, offset, mark.len)? {
            tags.extend(found.index().map(|listed| listed.tag));
            offset = found.range.end;
        }
        drop(file);
        Rewrite::stage_without_frames(&self.path, &tags)?.finish()
    }
}

fn prune(ledger: &Path, age: &Age) -> Result<(), PruneError> {
    let request = Request { has_collector: true, ..Request::new(PruneScope::Segments, age) };
    PrunePlan::make(ledger, &request, 0, &Opener::default())?
        .removal
        .map_or(Ok(()), |removal| removal.carry_out())
}
