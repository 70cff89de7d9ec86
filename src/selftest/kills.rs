//! The cases of a recorder that is killed while a call is with its server.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde_json::json;

use super::case::{Mutation, Seen, fault};
use super::lab::{Lab, Run, call, converse, expect_calls, request};
use crate::ledger::{names, sealed};
use crate::os::files;

/// Kills the recorder once a call that is never answered is with the server. `before_call` runs once the session has begun.
fn kill_in_mid_call(
    lab: &Lab,
    ledger: &Path,
    run: &Run,
    before_call: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let mut recorder = lab.recorder(ledger, run).stderr(std::process::Stdio::null()).spawn()?;
    let mut stdin = recorder.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut stdout = BufReader::new(recorder.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
    stdin.write_all(request(0, "ping", json!({})).as_bytes())?;
    stdout.read_line(&mut String::new())?;
    before_call()?;
    // The answer to this ping shows that the call is with the server.
    stdin.write_all([call(1, "hang", json!({})), request(2, "ping", json!({}))].concat().as_bytes())?;
    stdout.read_line(&mut String::new())?;
    recorder.kill()?;
    recorder.wait().map(drop)
}

pub fn in_flight(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.fresh();
    let run = Run { fault: fault(mutation), flags: &["--fail-closed"], ..Run::default() };
    kill_in_mid_call(lab, &ledger, &run, || Ok(()))?;
    recover_twice(lab, &ledger, "the call in flight at a kill has one row after two more recorders")
}

/// The kill must come before the observer thread has saved the call. Holding the lock of the sealed payloads sees to that.
pub fn before_commit(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.fresh();
    let (_, recipient) = sealed::generate();
    let lock = files::open_lock(&names::append_lock(&names::sealed_folder(&ledger)))?;
    let run = Run { fault: fault(mutation), flags: &["--seal", &recipient], ..Run::default() };
    // A recorder that found the lock taken at its start, when it seals the command, would not wait for it again.
    kill_in_mid_call(lab, &ledger, &run, || lock.lock())?;
    files::unlock(&lock);
    recover_twice(lab, &ledger, "a call that the recorder had only just forwarded at its kill has one row")
}

/// Runs two more recorders, of which the second must find nothing left to write, and expects the one row of the call.
fn recover_twice(lab: &Lab, ledger: &Path, holds: &str) -> io::Result<Seen> {
    (0..2).try_for_each(|_| converse(lab.recorder(ledger, &Run::default()).spawn()?, b"").map(drop))?;
    expect_calls(ledger, &["hang unanswered"], holds)
}
