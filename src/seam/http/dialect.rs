//! What the proxy must be told about the protocol that it carries.

use bytes::Bytes;
use hyper::StatusCode;
use hyper::http::{request, response};

use super::upstream::{PathScope, Upstream};
use crate::format::Seam;
use crate::protocol::Protocol;
use crate::protocol::http::Traffic;

pub type TrafficOf<D> = Traffic<<D as Dialect>::Request, <D as Dialect>::Head>;

pub trait Dialect: Sized + 'static {
    type Request: Send + Unpin;
    type Head: Send;
    type Protocol: Protocol<Input<'static> = TrafficOf<Self>> + Send;

    const SEAM: Seam;
    const SCOPE: PathScope;
    /// Whether calls travel in responses. `--fail-closed` then has each piece recorded before it is passed on.
    const RESPONSES_HOLD_CALLS: bool = false;

    fn protocol(max_frame: usize) -> Self::Protocol;

    /// What the observer thread needs of a request as the client sent it. `body` is `None` if it is oversize.
    fn describe_request(head: &request::Parts, body: Option<Bytes>, upstream: &Upstream) -> Self::Request;

    fn describe_response(head: &response::Parts) -> Self::Head;

    /// The status and the message with which the proxy answers a request itself.
    fn refusal(_: &request::Parts) -> Option<(StatusCode, &'static str)> {
        None
    }

    /// Whether the response may be a stream of HTTP+SSE, whose first event can lead the client past the proxy.
    fn may_name_endpoint(_: &request::Parts) -> bool {
        false
    }
}
