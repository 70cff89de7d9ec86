//! The case of an answer that reaches the observer thread before its request.

use std::io;

use serde_json::json;

use super::lab::{Lab, call, expect_calls};
use super::{Mutation, Seen, fault};
use crate::format::{EndReason, Fields, Seam};
use crate::ledger::write::End;
use crate::protocol::{Options, Side, limits};
use crate::recorder::{self, Recorder, Settings};
use crate::seam::stdio::{Chunk, StdioTap};

/// Plays the two relays by hand against the real observer thread, in the one order that loses the race.
pub fn race(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let (ledger, observe) = (lab.fresh(), Options { fault: fault(mutation), ..Options::default() });
    let settings = Settings { ledger: Some(ledger.clone()), observe, ..Settings::default() };
    let log = recorder::begin(&settings, settings.header(Seam::Stdio, "shop".into()), &Fields::default())
        .map_err(io::Error::other)?;
    let recorder = Recorder::start(log, &settings, StdioTap::new(limits::DEFAULT_MAX_FRAME, false))?;
    let read = |from, text: &str| {
        recorder.queue.park(from, Chunk { from, bytes: text.as_bytes().into() }, text.len())
    };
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
