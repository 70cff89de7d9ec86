//! What the gateway needs to know of an HTTP request, and of the head of its response.

use bytes::Bytes;

use super::api::Purpose;
use crate::protocol::http::{Coding, Withholding};

pub struct ModelRequest {
    pub purpose: Purpose,
    /// The upstream's host and port.
    pub upstream: String,
    /// The harness's id for the conversation, if a header names it. Only its digest is recorded.
    pub session_id: Option<String>,
    pub subagent: Option<Subagent>,
    pub coding: Coding,
    /// `None` if it is over the limit.
    pub body: Option<Bytes>,
}

/// The subagent that makes a request, where the harness's headers name one.
pub struct Subagent {
    pub kind: String,
    pub id: Option<String>,
}

pub struct ModelResponseHead {
    pub status: u16,
    pub coding: Coding,
    pub withholding: Withholding,
}

impl ModelResponseHead {
    pub fn new(status: u16, coding: Coding) -> Self {
        Self { status, coding, withholding: Withholding::default() }
    }
}
