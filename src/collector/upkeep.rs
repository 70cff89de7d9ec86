//! What a collector does between requests: it signs logs, names their heads in the roster, and has witnesses cosign that.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::hub::Hub;
use super::kept_log::{HeadRule, KeptLog};
use crate::evidence::{Depth, PinError, Pinning};
use crate::format::roster::Machine;

/// A signing takes four syncs, so in a busy fleet each log gets one only every so many rounds.
const SIGNINGS_A_ROUND: usize = 100;
/// A witness that gave no cosignature is asked again after this long.
const WITNESS_RETRY: Duration = Duration::from_secs(30);

impl Hub {
    /// Opens the logs of all machines that have not closed them. The last collector may have been killed before it signed them.
    pub fn open_unclosed_logs(&self) {
        let open = |machine: &Machine| {
            let open = machine.enrolments.iter().filter(|enrolment| enrolment.closed.is_none());
            Vec::from_iter(open.map(|enrolment| (machine.name.clone(), enrolment.number)))
        };
        for (machine, enrolment) in
            self.store.with_roster(|roster| Vec::from_iter(roster.machines().flat_map(open)))
        {
            let peer = self.peer(machine, enrolment);
            let mut sender = peer.sender();
            for number in sender.numbers(&self.store, |_| true) {
                if let Err(error) = sender.open(&self.store, number) {
                    self.store
                        .note_trouble(format_args!("cannot open log {number} of {}: {error}", peer.machine));
                }
            }
        }
    }

    /// One round, which is due about once a second. It waits for no machine that is being served.
    pub fn keep_up(&self) {
        self.sign_logs(SIGNINGS_A_ROUND, KeptLog::due_head);
    }

    /// Signs all that has come, once no more requests are served.
    pub fn finish(&self) {
        self.sign_logs(usize::MAX, KeptLog::new_head);
    }

    fn sign_logs(&self, most: usize, head: HeadRule) {
        let (store, peers) = (&self.store, self.peers());
        store
            .refresh()
            .unwrap_or_else(|error| store.note_trouble(format_args!("cannot read the roster: {error}")));
        let (mut unsigned, mut heads) = (Vec::new(), Vec::new());
        for peer in &peers {
            let Ok(mut sender) = peer.sender.try_lock() else { continue };
            sender.upload.take_if(|upload| upload.is_given_up());
            if sender.logs.is_empty() {
                continue;
            }
            store.with_machine(&peer.machine, |machine| {
                sender.logs.retain(|&number, kept| {
                    machine.log(number).is_some_and(|log| !log.is_pruned_whole() && !kept.is_idle(log))
                });
                heads.extend(
                    sender.heads(machine, head).into_iter().map(|entry| (peer.machine.clone(), entry)),
                );
            });
            unsigned.extend(
                sender.logs.iter().filter_map(|(&number, kept)| Some((kept.unsigned_since?, peer, number))),
            );
        }
        unsigned.sort_by_key(|&(since, ..)| since);
        for (_, peer, number) in unsigned.into_iter().take(most) {
            if let Some(Err(error)) =
                peer.sender().logs.get_mut(&number).map(|kept| kept.sign(store, &peer.machine))
            {
                store.note_trouble(format_args!("cannot sign a log: {error}; check the disk"));
            }
        }
        if let Err(error) = store.record(|_| heads) {
            store.note_trouble(format_args!("cannot write the roster: {error}; check the disk"));
        }
        store.sign_roster();
    }
}

/// Has the witnesses of a policy cosign the roster.
pub struct Cosigner {
    pinning: Pinning,
    /// The roster's length when the witnesses were last asked.
    asked_len: u64,
    retry_at: Option<Instant>,
    /// What went wrong then.
    complaints: Vec<String>,
}

impl Cosigner {
    pub fn new(hub: &Hub, policy: PathBuf) -> Result<Self, PinError> {
        let pinning = Pinning::of_roster(hub.store.folder(), Some(policy));
        pinning.read_policy()?;
        Ok(Self { pinning, asked_len: 0, retry_at: None, complaints: Vec::new() })
    }

    /// Asks the witnesses if the roster has grown, or if it is time to ask one again.
    pub fn keep_up(&mut self, hub: &Hub) {
        let roster = hub.store.folder().roster();
        let len = roster.metadata().map_or(0, |file| file.len());
        if len == self.asked_len && self.retry_at.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let complaints = self.cosign(&roster).unwrap_or_else(|error| vec![error.to_string()]);
        hub.store.metrics.witness_errors.fetch_add(complaints.len() as u64, Relaxed);
        complaints
            .iter()
            .filter(|new| !self.complaints.contains(new))
            .for_each(|new| hub.store.diagnostics.emit(new));
        self.retry_at = (!complaints.is_empty()).then(|| Instant::now() + WITNESS_RETRY);
        (self.asked_len, self.complaints) = (len, complaints);
    }

    fn cosign(&self, roster: &Path) -> Result<Vec<String>, PinError> {
        let mut head = self.pinning.check_and_sign(roster, Depth::NewRows)?;
        let cosigned = self.pinning.cosign(&mut head)?.unwrap_or_default();
        self.pinning.publish(&head)?;
        let missed = cosigned
            .missed
            .iter()
            .map(|(name, why)| format!("witness {name} did not cosign the roster: {why}"));
        let refused = cosigned
            .refused
            .iter()
            .map(|(name, divergence)| format!("witness {name} refuses: the roster was {divergence}"));
        Ok(missed.chain(refused).collect())
    }
}
