//! Tells a retry from a request that only equals an earlier one, as those of separate conversations may.
//!
//! Only an exchange that has ended without success can be retried, and by one request. A retry need not be the same bytes: it
//! may ask another model, or do without a stream. So it is known by the prompt and the results that it carries again.

use super::history::History;
use crate::protocol::Recent;
use crate::protocol::output::Fingerprint;

const REMEMBERED: usize = 10_000;

#[derive(Default)]
pub struct Retries {
    /// How many failed exchanges have carried each prompt or result, and have not been retried.
    undelivered: Recent<Fingerprint, u64, REMEMBERED>,
    /// The last exchange that succeeded in each conversation that the provider stores. Nothing in a request shows how far
    /// such a conversation has come.
    last_success: Recent<Fingerprint, u64, REMEMBERED>,
}

/// The new prompt and the new results that one exchange takes to the model.
#[derive(Default)]
pub struct Attempt {
    stored_in: Option<Fingerprint>,
    last_success: Option<Fingerprint>,
    carried: Vec<Fingerprint>,
}

impl Attempt {
    fn key(&self, item: Fingerprint) -> Fingerprint {
        Fingerprint::of_all([Some(item), self.last_success])
    }

    pub fn carry(&mut self, item: Fingerprint) {
        self.carried.push(self.key(item));
    }
}

impl Retries {
    pub fn begin(&self, history: &History) -> Attempt {
        let last_success = history.stored_in.and_then(|conversation| self.last_success.get(&conversation));
        Attempt {
            stored_in: history.stored_in,
            last_success: last_success.map(|exchange| Fingerprint::of_bytes(&exchange.to_be_bytes())),
            carried: Vec::new(),
        }
    }

    /// Whether a failed exchange carried this prompt or result. If so, `attempt` carries it now in that one's place.
    pub fn take_over(&mut self, item: Fingerprint, attempt: &mut Attempt) -> bool {
        let Some(count) = self.undelivered.get_mut(&attempt.key(item)).filter(|count| **count > 0) else {
            return false;
        };
        *count -= 1;
        attempt.carry(item);
        true
    }

    pub fn note_success(&mut self, attempt: Attempt, exchange: u64) {
        if let Some(conversation) = attempt.stored_in {
            self.last_success.insert(conversation, exchange);
        }
    }

    pub fn note_failure(&mut self, attempt: Attempt) {
        for key in attempt.carried {
            let earlier = self.undelivered.remove(&key).unwrap_or(0);
            self.undelivered.insert(key, earlier + 1);
        }
    }
}
