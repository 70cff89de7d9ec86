//! The model's side: what a model asked for, and which results went back to it.
//!
//! Each API has one file, with a function that reads a request into a `History` and a reader that turns the events of
//! a response into a `Reply`. `exchange` and `turn` make rows of those. `results` tells a new result from one that is only
//! sent again, with the proposals in `awaiting` and the failed exchanges in `retries`. `stored` does the same for a
//! response that is fetched again.

mod anthropic;
mod api;
mod awaiting;
mod chat;
mod exchange;
mod gateway;
mod gemini;
mod grounding;
mod history;
mod interactions;
mod json;
mod reply;
mod responses;
mod results;
mod retries;
mod rows;
mod shared;
mod stored;
#[cfg(test)]
mod tests;
mod traffic;
mod turn;

pub use api::Purpose;
pub use gateway::ModelGateway;
pub use traffic::{ModelRequest, ModelResponseHead, Subagent};
