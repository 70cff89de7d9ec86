//! A running collector, apart from HTTP: who may send, and whose turn it is.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use super::error::{CollectorError, Refusal};
use super::findings;
use super::folder::OpenFolder;
use super::limits::Bucket;
use super::sender::Sender;
use super::store::{Store, locked};
use super::upload::Upload;
use crate::diagnostics::Diagnostics;
use crate::evidence;
use crate::format::MachineName;
use crate::format::roster::{Log, Roster};
use crate::format::roster_entry::RosterEntry;
use crate::format::shipment::{EnrolRequest, Malformed, Message, Part, Reply, credential_digest};
use crate::ledger::fleet::FleetFolder;
use crate::ledger::receive::Received;

pub struct Hub {
    pub(super) store: Store,
    quota: u64,
    /// By machine and enrolment: all that have been heard from since the start, or have an open log.
    peers: Mutex<HashMap<(MachineName, usize), Arc<Peer>>>,
    enrolments: Mutex<Bucket>,
    /// Held while a message that came in parts is in memory.
    large_message: Mutex<()>,
}

/// An enrolment that has shown its credential.
pub struct Peer {
    pub machine: MachineName,
    pub enrolment: usize,
    pub(super) sender: Mutex<Sender>,
    /// For the server: one request at a time has this permit, so that a machine can occupy only one thread.
    #[cfg(feature = "network")]
    pub(super) turn: Arc<tokio::sync::Semaphore>,
}

impl Peer {
    pub(super) fn sender(&self) -> MutexGuard<'_, Sender> {
        locked(&self.sender)
    }
}

impl Hub {
    /// `quota` is how many bytes a day each enrolment may send.
    pub fn open(root: &Path, quota: u64, diagnostics: Diagnostics) -> Result<Self, CollectorError> {
        let store = Store::new(OpenFolder::open(root)?, diagnostics)?;
        let (peers, large_message) = Default::default();
        Ok(Self { store, quota, peers, enrolments: Mutex::new(Bucket::of_enrolments()), large_message })
    }

    pub fn folder(&self) -> &FleetFolder {
        self.store.folder()
    }

    /// The token is read each time, so that one which has been replaced stops working at once.
    pub fn check_token(&self, token: &str) -> Result<(), Refusal> {
        let own = evidence::read_text(&self.store.folder().token())?;
        // Comparing digests takes a time that tells nothing of the token.
        let is_right = !token.is_empty() && credential_digest(token) == credential_digest(own.trim());
        if is_right { Ok(()) } else { Err(Refusal::WrongToken) }
    }

    /// Enrols a machine that has shown the token. Enrolling again with the same credential changes nothing.
    pub fn enrol(&self, body: &[u8]) -> Result<Reply, Refusal> {
        let request = serde_json::from_slice::<EnrolRequest>(body).ok();
        let request = request
            .filter(|request| request.credential.len() == 64 && hex::decode(&request.credential).is_ok());
        let request = request.ok_or(Malformed("it has no machine's name, or no credential"))?;
        locked(&self.enrolments).take(1.0).map_err(Refusal::Busy)?;
        self.store.record(|roster| self.enrolment_entries(roster, request))?;
        Ok(Reply::default())
    }

    fn enrolment_entries(
        &self,
        roster: &Roster,
        EnrolRequest { machine, credential }: EnrolRequest,
    ) -> Vec<(MachineName, RosterEntry)> {
        if roster.by_credential(&credential).is_some() {
            return Vec::new();
        }
        let enrolled = RosterEntry::Enrolled { credential };
        let Some(known) = roster.machine(machine.as_str()) else { return vec![(machine, enrolled)] };
        let complete = |log: &Log| Received::complete_until(self.store.folder(), &known.name, log);
        let since = known.owing(complete).map(|(_, known)| known).min().unwrap_or_else(crate::os::clock::now);
        let finding = RosterEntry::Finding(findings::second_enrolment(known.enrolments.len() + 1, since));
        [finding, enrolled].map(|entry| (known.name.clone(), entry)).into()
    }

    /// The enrolment that has this secret. It touches no file.
    pub fn authenticate(&self, secret: &str) -> Result<Arc<Peer>, Refusal> {
        let digest = credential_digest(secret);
        let found = self.store.with_roster(|roster| {
            roster
                .by_credential(&digest)
                .map(|(machine, enrolment)| (machine.name.clone(), enrolment.number, enrolment.is_revoked))
        });
        match found.ok_or(Refusal::NotEnrolled)? {
            (.., true) => Err(Refusal::Revoked),
            (machine, enrolment, false) => Ok(self.peer(machine, enrolment)),
        }
    }

    pub(super) fn peer(&self, machine: MachineName, enrolment: usize) -> Arc<Peer> {
        let new = |(machine, _): &(MachineName, usize)| {
            Arc::new(Peer {
                machine: machine.clone(),
                enrolment,
                sender: Mutex::new(Sender::new(machine.clone(), enrolment, self.quota)),
                #[cfg(feature = "network")]
                turn: tokio::sync::Semaphore::new(1).into(),
            })
        };
        locked(&self.peers).entry((machine, enrolment)).or_insert_with_key(new).clone()
    }

    pub(super) fn peers(&self) -> Vec<Arc<Peer>> {
        locked(&self.peers).values().cloned().collect()
    }

    /// Takes a message, or a part of one. What the reply acknowledges is on disk.
    pub fn receive(&self, peer: &Peer, part: Option<Part>, body: &[u8]) -> Result<Reply, Refusal> {
        let store = &self.store;
        store.refresh()?;
        if store.with_machine(&peer.machine, |machine| machine.enrolments[peer.enrolment - 1].is_revoked) {
            return Err(Refusal::Revoked);
        }
        let mut sender = peer.sender();
        sender.allowance.admit(body.len())?;
        store.metrics.bytes.fetch_add(body.len() as u64, Relaxed);
        let Some(part) = part else { return sender.handle(store, Message::parse(body)?) };
        let Some(upload) = Upload::add(&mut sender.upload, &store.folder().private(), part, body)? else {
            return Ok(Reply::default());
        };
        let _turn = locked(&self.large_message);
        sender.handle(store, Message::parse(&upload.read()?)?)
    }
}
