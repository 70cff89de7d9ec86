//! Sends a request with the user's credentials: a header that they give, or the token of a login.

use std::rc::Rc;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::AUTHORIZATION;
use hyper::{Response, StatusCode};
use tokio::sync::Mutex;

use super::failure::Failure;
use super::link::{Call, Link};
use crate::format::Reason;
use crate::remote::login::{Challenge, Grant, Logins, RefreshError, Wanted};

pub struct SignedIn {
    link: Rc<Link>,
    /// `None` if no login is to be used.
    logins: Option<Logins>,
    /// Held while the store is being changed.
    busy: Arc<Mutex<()>>,
}

/// One request's use of a login.
struct Attempt<'a> {
    logins: &'a Logins,
    grant: Option<Grant>,
    /// A request refreshes once at most.
    has_refreshed: bool,
    /// Why that failed, if a later try may work.
    trouble: Option<RefreshError>,
}

fn stored(logins: &Logins) -> Result<Option<Grant>, Failure> {
    logins.grant().map_err(|error| Failure::new(Reason::NotForwarded, error.to_string()))
}

impl SignedIn {
    pub fn new(link: Rc<Link>, logins: Option<Logins>) -> Self {
        Self { logins: logins.filter(|_| !link.server.has_authorization()), link, busy: Default::default() }
    }

    /// A response of 401, or of 403 for want of a scope, is a failure. Both say that the request did not run, so it is
    /// first sent once more if there is a newer token to be had.
    pub async fn send(&self, call: &Call) -> Result<Response<Incoming>, Failure> {
        let Some(logins) = &self.logins else {
            let response = self.send_with(call, None).await?;
            return if response.status() == StatusCode::UNAUTHORIZED {
                Err(self.refusal(&response, None))
            } else {
                Ok(response)
            };
        };
        let mut attempt = Attempt { logins, grant: stored(logins)?, has_refreshed: false, trouble: None };
        if attempt.grant.as_ref().is_some_and(Grant::is_due) {
            // If this fails, the old token may do for a while yet.
            self.refresh(&mut attempt).await;
        }
        let mut response = self.send_with(call, attempt.grant.as_ref()).await?;
        if wants_login(&response) {
            let may_refresh = response.status() == StatusCode::UNAUTHORIZED && !call.is_background;
            if self.find_newer_token(&mut attempt, may_refresh).await? {
                response = self.send_with(call, attempt.grant.as_ref()).await?;
            }
        }
        if !wants_login(&response) {
            return Ok(response);
        }
        let Attempt { grant, mut trouble, .. } = attempt;
        if !call.is_background {
            let (logins, challenge) = (logins.clone(), challenge_of(&response));
            let noted = self.in_turn(move || Ok(logins.note_refusal(challenge, grant.as_ref())?)).await;
            trouble = trouble.or(noted.err());
        }
        Err(self.refusal(&response, trouble))
    }

    /// After a refusal: whether a refresh, or a login since the request was sent, has brought another token.
    async fn find_newer_token(&self, attempt: &mut Attempt<'_>, may_refresh: bool) -> Result<bool, Failure> {
        let refused = attempt.grant.as_ref().map(|grant| grant.access_token.clone());
        if may_refresh && !attempt.has_refreshed {
            self.refresh(attempt).await;
        }
        attempt.grant = stored(attempt.logins)?;
        Ok(attempt.grant.as_ref().is_some_and(|grant| Some(&grant.access_token) != refused.as_ref()))
    }

    async fn send_with(&self, call: &Call, grant: Option<&Grant>) -> Result<Response<Incoming>, Failure> {
        let mut headers = self.link.server.headers.clone();
        headers.extend(grant.and_then(Grant::bearer).map(|bearer| (AUTHORIZATION, bearer)));
        self.link.send(call, &headers).await
    }

    async fn refresh(&self, attempt: &mut Attempt<'_>) {
        let Some(stale) = attempt.grant.clone() else { return };
        let logins = attempt.logins.clone();
        attempt.has_refreshed = true;
        match self.in_turn(move || logins.refresh(&stale)).await {
            Ok(fresh) => attempt.grant = Some(fresh),
            Err(RefreshError::LoginNeeded) => {}
            Err(trouble) => attempt.trouble = Some(trouble),
        }
    }

    /// Runs work on the store, on a thread of its own. It goes on to its end even if its request is cancelled, since a
    /// rotated refresh token that is not saved is lost.
    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, RefreshError> + Send + 'static,
    ) -> Result<T, RefreshError> {
        let turn = self.busy.clone().lock_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        done.unwrap_or_else(|defect| Err(RefreshError::Failed(defect.to_string())))
    }

    /// Waits until no refresh is under way.
    pub async fn at_rest(&self) {
        drop(self.busy.lock().await);
    }

    fn refusal(&self, response: &Response<Incoming>, trouble: Option<RefreshError>) -> Failure {
        let server = &self.link.server;
        let label = self.link.upstream.label();
        let has_plain_url = server.account.name.is_none() && self.link.upstream.shown() == server.account.url;
        let word = if has_plain_url { server.account.url.clone() } else { server.account.label() };
        let log_in = format!("run `arcaeon-adapter login {}`", shell_words::quote(&word));
        let message = match (trouble, server.unset.first().map(|unset| &unset.variable)) {
            (Some(trouble), _) => {
                format!("{label} refuses the request, and {trouble}. Try again later, or {log_in}")
            }
            (None, Some(variable)) => {
                format!("{label} refuses the request, and {variable} is not set; set it, or {log_in}")
            }
            _ if server.has_authorization() => {
                format!("{label} refuses the credentials that it is given; check them")
            }
            _ if response.status() == StatusCode::FORBIDDEN => {
                format!("{label} needs a login with more scopes; {log_in}")
            }
            _ if server.headers.is_empty() => format!("{label} needs a login; {log_in}"),
            _ => format!("{label} refuses the request; check its headers, or {log_in}"),
        };
        let wanted = Wanted { challenge: challenge_of(response), scopes: Vec::new() };
        Failure { wanted: Some(wanted), ..Failure::status(response.status(), message) }
    }
}

fn challenge_of(response: &Response<Incoming>) -> Option<String> {
    Challenge::text_in(response.headers())
}

fn wants_login(response: &Response<Incoming>) -> bool {
    match response.status() {
        StatusCode::UNAUTHORIZED => true,
        StatusCode::FORBIDDEN => {
            challenge_of(response).is_some_and(|header| Challenge::parse(&header).lacks_scope)
        }
        _ => false,
    }
}
