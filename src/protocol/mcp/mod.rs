//! MCP: framing, JSON-RPC messages, pairing, and the rows that they give.

mod answer;
mod frame;
pub mod http;
mod identity;
mod message;
mod observer;
mod pairing;
mod request;
mod rounds;
mod scribe;
mod session;
mod tasks;
mod tools;

pub use answer::{Answer, Ending};
pub use frame::Pipes;
pub use observer::Observer;
pub use scribe::{Call, Options};
