//! Why a collector cannot run, and why it may refuse a request.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::diagnostics::{CommandError, ErrorKind};
use crate::evidence::PinError;
use crate::format::shipment::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum CollectorError {
    #[error("cannot use {}: {}; check that path, and run this as the collector's user", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
    #[error("another collector is running in {}; stop it first", .0.display())]
    Running(PathBuf),
    #[error("{} holds something else; name a new folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is no collector's folder; give the folder that `collect` was given", .0.display())]
    NoCollector(PathBuf),
    #[error("the collector's key, {}, is gone; restore it, or run `collect --new-key`", .0.display())]
    NoKey(PathBuf),
    #[error("the collector's roster, {}, is gone; restore it from a backup", .0.display())]
    NoRoster(PathBuf),
    #[error("the roster cannot be signed: {0}")]
    Roster(#[from] PinError),
    #[error("no machine is called {0}; `fleet` lists them")]
    NoMachine(String),
    #[error("cannot serve: {0}")]
    Serve(String),
}

impl CollectorError {
    /// For `map_err`.
    pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::File(path.into(), error)
    }
}

impl CommandError for CollectorError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotEmpty(_) | Self::NoMachine(_) => ErrorKind::Usage,
            Self::NoRoster(_) => ErrorKind::Finding,
            Self::Roster(error) => error.kind(),
            _ => ErrorKind::CouldNotLook,
        }
    }
}

/// Why a request is refused. The text goes to the machine, so it names no path and no other machine.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the request is malformed: {0}")]
    Malformed(#[from] Malformed),
    #[error("this credential is not enrolled")]
    NotEnrolled,
    #[error("the enrolment token is wrong, or has been replaced")]
    WrongToken,
    #[error("this machine's credential has been revoked")]
    Revoked,
    #[error("a request has at most 1 MiB")]
    TooLarge,
    #[error("too many requests")]
    Busy(Duration),
    #[error("this machine has used its quota for now")]
    OverQuota(Duration),
    #[error("it cannot store anything: {0}")]
    Storage(#[from] io::Error),
}

impl Refusal {
    pub fn status(&self) -> u16 {
        match self {
            Self::Malformed(_) => 400,
            Self::NotEnrolled => 401,
            Self::WrongToken | Self::Revoked => 403,
            Self::TooLarge => 413,
            Self::Busy(_) | Self::OverQuota(_) => 429,
            Self::Storage(_) => 503,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Busy(wait) | Self::OverQuota(wait) = self { Some(*wait) } else { None }
    }
}
