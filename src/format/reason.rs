//! The `reason` of a call or request that got no ordinary answer.

use std::fmt;

use super::words::EndReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    SessionEnded(EndReason),
    /// A call without an id, which a server runs but cannot answer.
    NoId,
    OpenRequestLimit,
    Interrupted,
    PermissionDenied,
    /// The harness did not run the call: it has no such tool, or the input was invalid.
    Rejected,
    /// The call's turn ended, and the harness had not said how the call did.
    NoEndEvent,
    HttpStatus(u16),
    NoAnswerInResponse,
    StreamEnded,
    ClientDisconnected,
    UpstreamUnreachable,
    UpstreamDisconnected,
    /// `--fail-closed` held the request back.
    NotForwarded,
}

impl Reason {
    /// Whether a server may have taken a request that ended so, and may yet answer it on another stream.
    pub fn leaves_doubt(self) -> bool {
        matches!(
            self,
            Self::HttpStatus(500..)
                | Self::NoAnswerInResponse
                | Self::StreamEnded
                | Self::UpstreamDisconnected
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SessionEnded(end) => write!(f, "session_ended:{}", end.word()),
            Self::NoId => f.write_str("no_id"),
            Self::OpenRequestLimit => f.write_str("limit:open_requests"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::PermissionDenied => f.write_str("permission_denied"),
            Self::Rejected => f.write_str("rejected"),
            Self::NoEndEvent => f.write_str("no_end_event"),
            Self::HttpStatus(status) => write!(f, "http_status:{status}"),
            Self::NoAnswerInResponse => f.write_str("no_answer_in_response"),
            Self::StreamEnded => f.write_str("stream_ended"),
            Self::ClientDisconnected => f.write_str("client_disconnected"),
            Self::UpstreamUnreachable => f.write_str("upstream_unreachable"),
            Self::UpstreamDisconnected => f.write_str("upstream_disconnected"),
            Self::NotForwarded => f.write_str("not_forwarded"),
        }
    }
}
