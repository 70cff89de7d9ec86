//! `login` and `logout`: OAuth for a server that `connect` reaches.

mod args;
#[cfg(feature = "network")]
mod steps;
#[cfg(feature = "network")]
mod target;

pub use args::{LoginArgs, LogoutArgs};
#[cfg(feature = "network")]
pub use steps::{log_in, log_out};

#[cfg(not(feature = "network"))]
pub fn log_in(_: LoginArgs) -> super::CommandResult {
    Err(super::Failure::usage(format_args!("login: {}", crate::net::NoNetwork)))
}

#[cfg(not(feature = "network"))]
pub fn log_out(_: LogoutArgs) -> super::CommandResult {
    Err(super::Failure::usage(format_args!("logout: {}", crate::net::NoNetwork)))
}
