//! One machine of the model test: its honest work, and each harm that can be done to it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;

use super::centre::Wire;
use crate::delivery::shipping::error::ShipError;
use crate::delivery::shipping::link::Link;
use crate::delivery::shipping::now::recover;
use crate::delivery::shipping::shipper::Shipper;
use crate::format::roster_entry::Cause;
use crate::format::sealed::{Record, Records, SealedDigest, Tag};
use crate::format::shipment::Reply;
use crate::format::{
    Common, EndReason, Event, Gaps, Key, OpenRow, OpenRows, PruneScope, Row, RowBuilder, RowId, Rows, Seam,
};
use crate::json::Digest;
use crate::ledger::inflight::{Header, SessionOwner};
use crate::ledger::read::{ChainWalk, Opener};
use crate::ledger::sealed::{self, Recipients};
use crate::ledger::write::rotate::Rotation;
use crate::ledger::write::{End, SessionLog};
use crate::ledger::{Location, names, segments};
use crate::os::{clock, failing_disk, files};
use crate::retention::prune::{PrunePlan, Request};

#[derive(Clone, Copy, Debug)]
pub enum Harm {
    /// A row is changed in place.
    Edit,
    /// The last rows are cut off, and others are chained on.
    Rewrite,
    Rollback,
    Wipe,
    Reimage,
    Clone,
    PruneUnshipped,
    EraseUnshipped,
    WithdrawCall,
}

impl Harm {
    pub const ALL: [Self; 9] = [
        Self::Edit,
        Self::Rewrite,
        Self::Rollback,
        Self::Wipe,
        Self::Reimage,
        Self::Clone,
        Self::PruneUnshipped,
        Self::EraseUnshipped,
        Self::WithdrawCall,
    ];

    /// The findings that it may come to. What follows a harm can hide its kind, as when the segment with an edit is pruned.
    pub fn causes(self) -> &'static [Cause] {
        match self {
            Self::Edit | Self::Rewrite | Self::Clone => &[Cause::LogDiverged, Cause::SegmentsMissing],
            Self::Rollback => {
                &[Cause::LogDiverged, Cause::SegmentsMissing, Cause::LogReplaced, Cause::LogGone]
            }
            Self::Wipe => &[Cause::LogGone, Cause::LogReplaced],
            Self::Reimage => &[Cause::SecondEnrolment],
            Self::PruneUnshipped => &[Cause::SegmentsMissing],
            Self::EraseUnshipped => &[Cause::PayloadsMissing],
            Self::WithdrawCall => &[Cause::CallWithdrawn],
        }
    }
}

pub struct Machine {
    pub name: String,
    secret: String,
    folder: PathBuf,
    pub ledger: PathBuf,
    recipients: Recipients,
    /// Each live session, with its open calls and the number of its last call.
    sessions: Vec<(SessionLog, OpenRows, u64)>,
    shipper: Option<Shipper>,
}

/// Clones have their ledgers at one path, which two folders of one test cannot.
struct OwnLink<'a, 'b> {
    wire: &'a mut Wire<'b>,
    machine: (&'a str, &'a str),
    folder: String,
}

impl Link for OwnLink<'_, '_> {
    fn send(&mut self, message: &[u8]) -> Result<Reply, ShipError> {
        let (line, rest) = message.split_at(memchr::memchr(b'\n', message).unwrap());
        let folder = serde_json::to_string(&self.folder).unwrap();
        let line = String::from_utf8_lossy(line).replace(folder.trim_matches('"'), "/home");
        self.wire.send(self.machine.0, self.machine.1, &[line.as_bytes(), rest].concat())
    }
}

/// Removes each file by itself, which also works under Wine while a shipper has one open.
fn remove_folder(folder: &Path) {
    for path in files::list(folder) {
        if path.is_dir() { remove_folder(&path) } else { fs::remove_file(path).unwrap() }
    }
    files::if_found(fs::remove_dir(folder)).unwrap();
}

fn copy_folder(from: &Path, to: &Path) {
    remove_folder(to);
    fs::create_dir_all(to).unwrap();
    for path in files::list(from) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() { copy_folder(&path, &copy) } else { _ = fs::copy(path, copy).unwrap() }
    }
}

impl Machine {
    pub fn new(name: &str, folder: PathBuf) -> Self {
        let recipients = Recipients::parse(&[sealed::generate_classic().1]).unwrap();
        let (secret, ledger) = (uuid::Uuid::new_v4().to_string(), folder.join("seam.jsonl"));
        Self { name: name.into(), secret, folder, ledger, recipients, sessions: Vec::new(), shipper: None }
    }

    fn begin_session(&mut self) {
        let common = Common::new(Seam::Stdio, "shop".into(), None, uuid::Uuid::new_v4());
        let mut log =
            SessionLog::new(Location::new(&self.ledger), Header::new(common, SessionOwner::Process, false));
        let mut rows = Rows::default();
        rows.push(Event::SessionBegin, clock::now(), None);
        log.add(&mut rows, Gaps::default());
        log.commit(&OpenRows::default());
        self.sessions.push((log, OpenRows::default(), 0));
    }

    fn begin_call(&mut self, index: usize) {
        let (log, open, calls) = &mut self.sessions[index];
        let key = rand::random();
        let (digest, mut records) = (SealedDigest::new(&key, Digest::of_bytes(b"{}")), Records::default());
        records.push(Record { digest, key, payload: b"{}" });
        log.seal(&records, &self.recipients).unwrap();
        *calls += 1;
        let mut row = RowBuilder::new();
        row.summary.number(Key::Call, *calls).text(Key::ArgsDigest, &digest.to_string());
        open.insert(OpenRow::new(RowId::Call(*calls), row));
        log.commit(open);
    }

    /// Finishes the oldest open call, if there is one. Its row is not committed yet.
    fn answer_call(&mut self, index: usize) {
        let (log, open, _) = &mut self.sessions[index];
        let slot = open.iter().map(|(slot, _)| slot).next();
        if let Some(call) = slot.and_then(|slot| open.remove(slot)) {
            let mut rows = Rows::default();
            call.row
                .write_to(rows.push(Event::ToolCall, clock::now(), Some(call.id)))
                .text(Key::Status, "ok");
            log.add(&mut rows, Gaps::default());
        }
    }

    pub fn work(&mut self, random: &mut Rng) {
        if self.sessions.is_empty() || (self.sessions.len() < 3 && random.u8(..6) == 0) {
            return self.begin_session();
        }
        let index = random.usize(..self.sessions.len());
        match random.u8(..10) {
            0..=3 => self.begin_call(index),
            4..=7 => {
                self.answer_call(index);
                let (log, open, _) = &mut self.sessions[index];
                if failing_disk::run(super::failures(random), || log.commit(open)).is_none() {
                    self.sessions.swap_remove(index);
                }
            }
            8 => drop(self.sessions.swap_remove(index)),
            _ => assert!(recover(&self.ledger, false).is_empty()),
        }
    }

    /// Kills all recorders, and has recovery end their sessions.
    pub fn end_sessions(&mut self) {
        self.sessions.clear();
        assert!(recover(&self.ledger, false).is_empty());
    }

    pub fn write_session(&mut self) {
        self.begin_session();
        let index = self.sessions.len() - 1;
        self.begin_call(index);
        self.answer_call(index);
        let (mut log, open, _) = self.sessions.remove(index);
        log.end(&End::new(EndReason::ChildExit));
        log.commit(&open);
        log.close().unwrap();
    }

    fn try_rotating(&self) {
        let _ = Rotation::begin(&Location::new(&self.ledger), Duration::ZERO)
            .and_then(|rotation| rotation.finish(Duration::ZERO));
    }

    pub fn rotate(&self, random: &mut Rng) {
        failing_disk::run(super::failures(random), || self.try_rotating());
    }

    pub fn prune(&self, force: bool) {
        let request = Request {
            scope: PruneScope::Segments,
            cutoff: i64::MAX,
            older_than: "0s".into(),
            force,
            has_collector: true,
        };
        if let Ok(PrunePlan { removal: Some(removal), .. }) =
            PrunePlan::make(&self.ledger, &request, 0, &Opener::default())
        {
            removal.carry_out().unwrap();
        }
    }

    pub fn gzip_a_segment(&self) {
        let active = fs::File::open(&self.ledger).map_or(0, |file| segments::number(&file));
        let plain = names::segment(&self.ledger, active.saturating_sub(1));
        if let Ok(text) = fs::read(&plain) {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
            gzip.write_all(&text).unwrap();
            fs::write(names::gzipped(&plain), gzip.finish().unwrap()).unwrap();
            fs::remove_file(plain).unwrap();
        }
    }

    fn with_shipper<T>(&mut self, wire: &mut Wire, work: impl FnOnce(&mut Shipper, &mut dyn Link) -> T) -> T {
        let shipper = self.shipper.get_or_insert_with(|| Shipper::new(self.ledger.clone(), "centre".into()));
        let folder = self.folder.to_string_lossy().into();
        work(shipper, &mut OwnLink { wire, machine: (&self.name, &self.secret), folder })
    }

    /// The shipper may then fail to save its state, or be killed.
    pub fn ship(&mut self, wire: &mut Wire, random: &mut Rng) -> Result<(), ShipError> {
        let shipped = self.with_shipper(wire, Shipper::catch_up);
        let mut shipper = self.shipper.take().unwrap();
        let is_alive =
            random.bool() || failing_disk::run(super::failures(random), || shipper.save()).is_some();
        self.shipper = Some(shipper).filter(|_| is_alive && random.u8(..4) > 0);
        shipped
    }

    pub fn ship_all(&mut self, wire: &mut Wire) {
        self.with_shipper(wire, |shipper, link| {
            shipper.finish(link).unwrap();
            let _ = shipper.save();
        });
    }

    pub fn payloads_named_in(&self, rows: &[u8]) -> impl Iterator<Item = Tag> {
        let mut named = Vec::new();
        ChainWalk::new(false).feed(rows, &mut |line| {
            let side_file = |row: Row| {
                names::side_file(
                    &names::sealed_folder(&self.ledger),
                    &row.text(Key::Session).unwrap_or_default(),
                )
            };
            let with_file = line.row.filter(|&row| side_file(row).exists());
            named.extend(
                with_file.into_iter().flat_map(|row| row.sealed_digests()).map(|digest| digest.tag()),
            );
        });
        named.into_iter()
    }

    fn backup(&self) -> PathBuf {
        self.folder.with_extension("backup")
    }

    pub fn take_backup(&self) {
        copy_folder(&self.folder, &self.backup());
    }

    /// The machine has no live session, and has just shipped one that is whole in its active file. Returns its twin, if it gets one.
    pub fn suffer(&mut self, harm: Harm, wire: &mut Wire, random: &mut Rng) -> Option<Self> {
        let text = fs::read_to_string(&self.ledger).unwrap();
        match harm {
            Harm::Edit => {
                let at = text.rfind("\"ok\"").unwrap();
                fs::write(&self.ledger, [&text[..at], "\"no\"", &text[at + 4..]].concat()).unwrap();
            }
            Harm::Rewrite => {
                fs::write(&self.ledger, &text[..text.trim_end().rfind('\n').unwrap() + 1]).unwrap();
                self.write_session();
            }
            Harm::Rollback => copy_folder(&self.backup(), &self.folder),
            Harm::Wipe => remove_folder(&self.folder),
            Harm::Reimage => {
                remove_folder(&self.folder);
                *self = Self::new(&self.name, self.folder.clone());
            }
            Harm::Clone => {
                let folder = self.folder.with_file_name(format!("twin{}", random.u64(..)));
                copy_folder(&self.folder, &folder);
                let mut twin = Self { secret: self.secret.clone(), ..Self::new(&self.name, folder) };
                twin.write_session();
                self.write_session();
                return Some(twin);
            }
            Harm::PruneUnshipped => {
                self.shipper = None;
                self.write_session();
                self.try_rotating();
                self.prune(true);
            }
            Harm::EraseUnshipped => {
                self.write_session();
                fs::remove_dir_all(names::sealed_folder(&self.ledger)).unwrap();
            }
            Harm::WithdrawCall => {
                self.begin_session();
                self.begin_call(0);
                self.ship_all(wire);
                fs::remove_file(self.sessions.remove(0).0.inflight_path()).unwrap();
            }
        }
        None
    }
}
