//! Refreshes a login beside the requests that use it, so that a request waits only if it has no token that may be good.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use crate::remote::login::{Grant, Logins, RefreshError};

/// Requests whose token has expired wait this long for a refresh. Then they try the old token, which a server may still take.
const WAIT_WHEN_EXPIRED: Duration = Duration::from_secs(5);
/// After a failure, only a refusal of the token starts another refresh sooner than this.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// One refresh, which all the requests that hold the same token share.
#[derive(Clone)]
struct Refresh {
    of_token: String,
    started: Instant,
    /// `None` while it runs. The error says why it failed, if a later try may work.
    outcome: watch::Receiver<Option<Result<(), String>>>,
}

impl Refresh {
    fn is_running(&self) -> bool {
        self.outcome.borrow().is_none()
    }

    async fn end(mut self) -> Result<(), String> {
        let outcome = self.outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or(Ok(()))
    }
}

pub struct Refresher {
    pub logins: Logins,
    latest: RefCell<Option<Refresh>>,
    /// Each thread that works on the store holds a receiver of this channel.
    workers: watch::Sender<()>,
    /// Held while a refusal is noted, so that many refusals take one thread.
    noting: Mutex<()>,
}

impl Refresher {
    pub fn new(logins: Logins) -> Self {
        Self { logins, latest: RefCell::default(), workers: Default::default(), noting: Mutex::new(()) }
    }

    /// Has a token that is due refreshed. Waits only if the token has expired, and its last refresh has not failed.
    pub async fn keep_fresh(&self, grant: &Grant) {
        let earlier = self.latest_of(grant);
        let has_failed =
            earlier.as_ref().is_some_and(|earlier| matches!(*earlier.outcome.borrow(), Some(Err(_))));
        let refresh = match earlier {
            Some(earlier) if earlier.is_running() || earlier.started.elapsed() < RETRY_AFTER => earlier,
            _ => self.start(grant),
        };
        if grant.has_expired() && !has_failed {
            // The caller reads the store next, which tells the outcome.
            let _ = timeout_at(refresh.started + WAIT_WHEN_EXPIRED, refresh.end()).await;
        }
    }

    /// Has a token that the server has refused refreshed, and waits for that.
    pub async fn replace(&self, refused: &Grant) -> Result<(), String> {
        self.latest_of(refused).filter(Refresh::is_running).unwrap_or_else(|| self.start(refused)).end().await
    }

    fn latest_of(&self, grant: &Grant) -> Option<Refresh> {
        self.latest.borrow().clone().filter(|latest| latest.of_token == grant.access_token)
    }

    fn start(&self, stale: &Grant) -> Refresh {
        let (ended, outcome) = watch::channel(None);
        let refresh = Refresh { of_token: stale.access_token.clone(), started: Instant::now(), outcome };
        let stale = stale.clone();
        self.on_thread(move |logins| {
            ended.send_replace(Some(match logins.refresh(&stale) {
                Ok(()) | Err(RefreshError::LoginNeeded) => Ok(()),
                Err(trouble) => Err(trouble.to_string()),
            }));
        });
        self.latest.replace(Some(refresh.clone()));
        refresh
    }

    /// See [`Logins::note_refusal`].
    pub async fn note_refusal(&self, challenge: Option<String>, used: Option<Grant>) -> Result<(), String> {
        let _turn = self.noting.lock().await;
        let noted = self.on_thread(move |logins| logins.note_refusal(challenge, used.as_ref())).await;
        noted.map_err(|defect| defect.to_string())?.map_err(|error| error.to_string())
    }

    /// The work goes on to its end even if its request is cancelled, since a rotated refresh token that is not saved is lost.
    fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Logins) -> T + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        let (logins, working) = (self.logins.clone(), self.workers.subscribe());
        tokio::task::spawn_blocking(move || (work(&logins), working).0)
    }

    /// Waits until no work on the store is under way. The error says why new tokens are lost.
    pub async fn finish(&self) -> Result<(), String> {
        self.workers.closed().await;
        let closed = self.logins.store.close();
        closed.map_err(|error| format!("the refreshed login is lost: {error}. Then log in again"))
    }
}
