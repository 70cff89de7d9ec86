//! The model test's collector, the unreliable way to it, and what it has promised.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;

use super::machine::Machine;
use crate::collector::{DEFAULT_QUOTA, Hub};
use crate::delivery::shipping::error::ShipError;
use crate::diagnostics::Diagnostics;
use crate::format::sealed::Tag;
use crate::format::shipment::{EnrolRequest, Message, Reply, Request, credential_digest};
use crate::ledger::fleet::FleetFolder;
use crate::ledger::{names, sealed, segments};
use crate::os::{failing_disk, files};

pub struct Centre {
    pub folder: FleetFolder,
    hub: Option<Hub>,
    /// Each message that has arrived, with its secret.
    seen: Vec<(String, Vec<u8>)>,
    acknowledged_lines: HashSet<Vec<u8>>,
    acknowledged_payloads: HashSet<Tag>,
    /// By its path: each log's text up to the last acknowledged position.
    promised: BTreeMap<PathBuf, Vec<u8>>,
    pub mishaps: BTreeSet<&'static str>,
}

/// The way to the collector. With a source of chance, things go wrong on it.
pub struct Wire<'a>(&'a mut Centre, Option<Rng>);

/// All the files of a log, one after another.
fn text_of(ledger: &Path) -> Vec<u8> {
    let active = fs::File::open(ledger).map_or(0, |file| segments::number(&file));
    let closed = segments::list(ledger)
        .into_iter()
        .filter(|&number| number < active)
        .map(|number| names::segment(ledger, number));
    closed.chain([ledger.into()]).flat_map(|path| fs::read(path).unwrap_or_default()).collect()
}

fn tags_in(frames: &[u8]) -> impl Iterator<Item = Tag> {
    sealed::frames_in(frames).flat_map(|(_, listed)| listed).map(|listed| listed.tag)
}

impl Centre {
    pub fn new(root: &Path) -> Self {
        let (seen, acknowledged_lines, acknowledged_payloads, promised, mishaps) = Default::default();
        let folder = FleetFolder { root: root.into(), is_pack: false };
        let mut centre =
            Self { folder, hub: None, seen, acknowledged_lines, acknowledged_payloads, promised, mishaps };
        centre.hub();
        centre
    }

    fn hub(&mut self) -> &Hub {
        // The quota is no part of this test.
        self.hub.get_or_insert_with(|| {
            Hub::open(&self.folder.root, 1000 * DEFAULT_QUOTA, Diagnostics::default()).unwrap()
        })
    }

    pub fn link(&mut self, chance: Option<Rng>) -> Wire<'_> {
        Wire(self, chance)
    }

    pub fn restart_or_sign(&mut self, random: &mut Rng) {
        let failures = super::failures(random);
        let hub = self.hub();
        let work = || {
            hub.open_unclosed_logs();
            hub.keep_up();
        };
        if random.bool() || failing_disk::run(failures, work).is_none() {
            self.hub = None;
        }
    }

    /// A shipment that a proxy or the network has held back arrives once more.
    pub fn repeat_a_message(&mut self, random: &mut Rng) {
        if let Some((secret, message)) = random.choice(&self.seen).cloned() {
            let hub = self.hub();
            hub.receive(&hub.authenticate(&secret).unwrap(), None, &message).unwrap();
            self.mishaps.insert("repeat");
        }
    }

    fn note_acknowledged(&mut self, name: &str, message: &[u8], reply: &Reply) {
        let Message { request: Request::Shipment(shipment), side_files, rows } =
            Message::parse(message).unwrap()
        else {
            return;
        };
        if !reply.is_stale && shipment.log.is_some() {
            self.acknowledged_lines.extend(rows.split_inclusive(|&byte| byte == b'\n').map(Vec::from));
            self.acknowledged_payloads.extend(side_files.iter().flat_map(|(_, frames)| tags_in(frames)));
        }
        for (number, position) in &reply.logs {
            let path = self.folder.log(&name.parse().unwrap(), *number);
            let text = text_of(&path);
            assert_eq!(fs::metadata(&path).unwrap().len(), position.offset);
            assert!(text.starts_with(self.promised.get(&path).map_or(&[], Vec::as_slice)));
            self.promised.insert(path, text);
        }
    }

    pub fn check_nothing_changed(&self) {
        for (path, promised) in &self.promised {
            assert!(text_of(path).starts_with(promised), "{path:?}");
        }
    }

    pub fn check_keeps_all_it_acknowledged(&self) {
        let text = Vec::from_iter(self.promised.keys().flat_map(|path| text_of(path)));
        let lines = HashSet::<_>::from_iter(text.split_inclusive(|&byte| byte == b'\n').map(Vec::from));
        assert!(self.acknowledged_lines.is_subset(&lines));
        let side_files = self.promised.keys().flat_map(|path| files::list(&names::sealed_folder(path)));
        let tags = side_files.flat_map(|path| Vec::from_iter(tags_in(&fs::read(path).unwrap())));
        assert!(self.acknowledged_payloads.is_subset(&tags.collect()));
    }

    /// One of a machine's logs ends with all the whole lines of its active file, and each payload that those name has come.
    pub fn check_has_all_of(&self, machine: &Machine) {
        let own =
            files::whole_lines(&mut &fs::read(&machine.ledger).unwrap_or_default()[..], usize::MAX).unwrap();
        let is_copy = |path: &PathBuf| {
            path.starts_with(self.folder.machines().join(&machine.name)) && fs::read(path).unwrap() == own
        };
        assert!(own.is_empty() || self.promised.keys().any(is_copy));
        assert!(machine.payloads_named_in(&own).all(|tag| self.acknowledged_payloads.contains(&tag)));
    }
}

impl Wire<'_> {
    fn strikes(&mut self, mishap: &'static str) -> bool {
        let strikes = self.1.as_mut().is_some_and(|chance| chance.u8(..12) == 0);
        self.0.mishaps.extend(strikes.then_some(mishap));
        strikes
    }

    pub fn send(&mut self, name: &str, secret: &str, message: &[u8]) -> Result<Reply, ShipError> {
        let lost = || ShipError::Unavailable("lost".into(), Duration::ZERO);
        if self.strikes("outage") {
            return Err(lost());
        }
        let failures = self
            .1
            .as_mut()
            .and_then(|chance| (chance.u8(..3) == 0).then(|| super::failures(chance)))
            .unwrap_or_default();
        let may_fail = !failures.is_empty();
        let hub = self.0.hub();
        let deliver = || {
            if hub.authenticate(secret).is_err() {
                let request =
                    EnrolRequest { machine: name.parse().unwrap(), credential: credential_digest(secret) };
                hub.enrol(&serde_json::to_vec(&request).unwrap())?;
            }
            hub.receive(&*hub.authenticate(secret)?, None, message)
        };
        let reply = match failing_disk::run(failures, deliver) {
            Some(Ok(reply)) => reply,
            Some(Err(refusal)) => {
                assert!(may_fail && refusal.status() == 503, "{refusal}");
                self.0.mishaps.insert("full disk");
                return Err(lost());
            }
            None => {
                self.0.hub = None;
                self.0.mishaps.insert("killed collector");
                return Err(lost());
            }
        };
        if matches!(Message::parse(message).unwrap().request, Request::Shipment(shipment) if shipment.version != 0)
        {
            self.0.seen.push((secret.into(), message.into()));
        }
        self.0.note_acknowledged(name, message, &reply);
        if self.strikes("lost reply") { Err(lost()) } else { Ok(reply) }
    }
}
