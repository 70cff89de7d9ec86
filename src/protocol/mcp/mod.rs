//! MCP, from 2024-11-05 to 2026-07-28.
//!
//! Each transport ([`stdio`], [`http`], [`bridge`]) is a `Protocol` that cuts its traffic into frames. `frames` finds the
//! JSON-RPC messages in a frame, and `requests` decides what each one means, with the help of the other files.

mod answer;
#[cfg(feature = "network")]
pub mod bridge;
mod frames;
#[cfg(feature = "network")]
pub mod http;
mod identity;
mod message;
mod pairing;
mod request;
mod requests;
mod revision;
mod rounds;
mod route;
pub mod stdio;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;
