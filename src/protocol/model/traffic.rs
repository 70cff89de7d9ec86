//! What the gateway needs to know of an HTTP request, and of the head of its response.

use bytes::Bytes;

use super::api::Purpose;
use crate::protocol::http::Coding;

pub struct ModelRequest {
    pub purpose: Purpose,
    /// The upstream's host and port.
    pub upstream: String,
    /// The harness's id for the conversation, if a header names it. Only its digest is recorded.
    pub session_id: Option<String>,
    pub coding: Coding,
    /// `None` if it is over the limit.
    pub body: Option<Bytes>,
}

pub struct ModelResponseHead {
    pub status: u16,
    pub coding: Coding,
}
