//! Why a recorder could not start, or could not go on.

use std::io;
use std::net::SocketAddr;

use crate::diagnostics::{CommandError, ErrorKind};
use crate::recorder::UnusableLedger;

#[derive(Debug, thiserror::Error)]
pub enum RecorderError {
    #[error("cannot listen on {address}: {cause}; give --listen another address")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("{0}; give --ledger a writable file")]
    Ledger(#[from] UnusableLedger),
    /// The word says what the server is spared: being `started`, or being `contacted`.
    #[error("{0}; with --fail-closed the server is not {1}. Give --ledger a writable file.")]
    ServerHeldBack(#[source] UnusableLedger, &'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl CommandError for RecorderError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::RecorderFailed
    }
}
