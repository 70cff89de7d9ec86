//! Sends OTLP requests over HTTP, in JSON or protobuf, and reads the receiver's replies.

mod options;
mod protobuf;
mod receiver;
mod reply;
mod send;

pub use receiver::Receiver;
