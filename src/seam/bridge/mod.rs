//! The bridge: a stdio server for the client, and an HTTP client for the real server.
//!
//! ```text
//! client ──► from-client thread ──► runtime: a task for each line ──► POST
//! client ◄── to-client thread   ◄── runtime: bodies and events    ◄── responses, and the GET stream
//! ```
//!
//! Each line is shown to the recorder before it goes on, so cause comes before effect. Every request gets one answer: the
//! server's, or else an error of ours. A request is sent again only if the server has said that it did not run it.

mod client;
mod cookies;
mod dispatch;
mod exchange;
mod failure;
mod link;
mod probe;
mod receive;
mod refresher;
mod serve;
mod session;
mod signed_in;
mod state;
mod streams;

pub use probe::probe;
pub use serve::record;
