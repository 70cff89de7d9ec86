//! Sends a request with the user's credentials: a header that they give, or the token of a login.

use std::rc::Rc;

use hyper::body::Incoming;
use hyper::header::AUTHORIZATION;
use hyper::{Response, StatusCode};

use super::failure::Failure;
use super::link::{Call, ServerLink};
use super::refresher::Refresher;
use crate::format::Reason;
use crate::remote::login::{Challenge, Grant, Logins, Wanted};

pub struct SignedIn {
    link: Rc<ServerLink>,
    /// `None` if no login is to be used.
    refresher: Option<Refresher>,
}

fn stored(logins: &Logins) -> Result<Option<Grant>, Failure> {
    logins.grant().map_err(|error| Failure::new(Reason::NotForwarded, error.to_string()))
}

impl SignedIn {
    pub fn new(link: Rc<ServerLink>, logins: Option<Logins>) -> Self {
        Self { refresher: logins.filter(|_| !link.server.has_authorization()).map(Refresher::new), link }
    }

    /// A response of 401, or of 403 for want of a scope, is a failure. Both say that the request did not run, so it is
    /// first sent once more if there is a newer token to be had.
    pub async fn send(&self, call: &Call) -> Result<Response<Incoming>, Failure> {
        let Some(refresher) = &self.refresher else {
            let response = self.send_with(call, None).await?;
            let is_refused = response.status() == StatusCode::UNAUTHORIZED;
            return if is_refused { Err(self.refusal(&response, None)) } else { Ok(response) };
        };
        let mut grant = stored(&refresher.logins)?;
        // The session's last request must start no refresh that it can do without, since the exit would wait for that.
        if let Some(due) =
            grant.as_ref().filter(|grant| grant.is_due() && (!call.is_background || grant.has_expired()))
        {
            refresher.keep_fresh(due).await;
            grant = stored(&refresher.logins)?;
        }
        let mut response = self.send_with(call, grant.as_ref()).await?;
        let mut trouble = None;
        if wants_login(&response) {
            let may_refresh = response.status() == StatusCode::UNAUTHORIZED && !call.is_background;
            if let Some(refused) = grant.as_ref().filter(|_| may_refresh) {
                trouble = refresher.replace(refused).await.err();
            }
            // A refresh, or a login since the request was sent, may have brought another token.
            let refused =
                std::mem::replace(&mut grant, stored(&refresher.logins)?).and_then(|grant| grant.bearer());
            if grant.as_ref().is_some_and(|grant| grant.bearer() != refused) {
                response = self.send_with(call, grant.as_ref()).await?;
            }
        }
        if !wants_login(&response) {
            return Ok(response);
        }
        if !call.is_background {
            trouble = trouble.or(refresher.note_refusal(challenge_of(&response), grant).await.err());
        }
        Err(self.refusal(&response, trouble))
    }

    async fn send_with(&self, call: &Call, grant: Option<&Grant>) -> Result<Response<Incoming>, Failure> {
        let mut headers = self.link.server.headers.clone();
        headers.extend(grant.and_then(Grant::bearer).map(|bearer| (AUTHORIZATION, bearer)));
        self.link.send(call, &headers).await
    }

    /// Waits until no refresh is under way. The error says why its tokens are lost.
    pub async fn finish(&self) -> Result<(), String> {
        match &self.refresher {
            Some(refresher) => refresher.finish().await,
            None => Ok(()),
        }
    }

    fn refusal(&self, response: &Response<Incoming>, trouble: Option<String>) -> Failure {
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
