//! The case of an answer that reaches the observer thread before its request.

use std::io;

use serde_json::json;

use super::case::{Mutation, Seen, fault};
use super::lab::{Lab, call, expect_calls};
use crate::format::{EndReason, Fields, Seam};
use crate::ledger::write::End;
use crate::protocol::mcp::stdio::{Chunk, McpStdio};
use crate::protocol::{Side, limits};
use crate::recorder::{AfterKill, NewSession, Recorder, Settings};

/// Plays the two relays by hand against the real observer thread, in the order that puts the answer first.
pub fn race(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.fresh();
    let settings = Settings { ledger: Some(ledger.clone()), fault: fault(mutation), ..Settings::default() };
    let session = NewSession::new(Seam::Stdio, "shop".into(), Fields::default());
    let log = session.open(&settings, AfterKill::MayLoseCalls).map_err(io::Error::other)?;
    let recorder = Recorder::start(log, &settings, McpStdio::new(limits::DEFAULT_MAX_FRAME, false, None))?;
    let read = |from, text: &str| recorder.queue.stash(from, Chunk::new(from, text.as_bytes()), text.len());
    read(Side::Client, &call(1, "echo", json!({})));
    read(Side::Server, "{\"id\":1,\"result\":{}}\n");
    recorder.queue.hand_over(Side::Server);
    recorder.queue.hand_over(Side::Client);
    recorder.finish(End::new(EndReason::ChildExit));
    expect_calls(
        &ledger,
        &["echo ok"],
        "an answer that reached the observer before its request was paired with it",
    )
}
