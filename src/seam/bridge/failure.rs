//! Why a message did not get the server's answer.

use hyper::StatusCode;

use crate::format::Reason;
use crate::remote::login::Wanted;

#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: Reason,
    /// The cause and the next step. It holds no header's value, and nothing of the URL that may be a secret.
    pub message: String,
    /// Set if the server wants other credentials.
    pub wanted: Option<Wanted>,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), wanted: None }
    }

    pub fn status(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(Reason::HttpStatus(status.as_u16()), message)
    }

    /// For a request that the server may have taken, and whose answer has not come.
    pub fn may_have_run(reason: Reason, cause: impl std::fmt::Display) -> Self {
        Self::new(reason, format!("{cause}; the request may have run, so it was not sent again"))
    }

    /// Whether this is how a server of an earlier revision or transport refuses a later one's first request.
    pub fn may_mean_older_server(&self) -> bool {
        matches!(self.reason, Reason::HttpStatus(status) if means_older_server(status))
    }
}

pub fn means_older_server(status: u16) -> bool {
    matches!(status, 400 | 404 | 405)
}
