//! Lets a test make this thread's writes to ledgers and in-flight files fail at any byte, or at any link, rename or removal.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Every write from then on fails.
    Full,
    /// One write fails, and then there is room again.
    BrieflyFull,
    /// The thread unwinds, so no code after the write runs, as after `kill -9`.
    Kill,
}

/// What the thread unwinds with, to tell a kill from a real panic.
struct Killed;

/// Failures in order, each after so many more bytes have been written.
pub type FailureSchedule = VecDeque<(usize, Failure)>;

thread_local! {
    static PLAN: RefCell<FailureSchedule> = const { RefCell::new(FailureSchedule::new()) };
}

/// Runs `work` with the planned failures. `None` if it was killed.
pub fn run<T>(plan: FailureSchedule, work: impl FnOnce() -> T) -> Option<T> {
    PLAN.set(plan);
    let result = catch_unwind(AssertUnwindSafe(work));
    PLAN.take();
    match result {
        Err(panic) if !panic.is::<Killed>() => resume_unwind(panic),
        result => result.ok(),
    }
}

/// How many of the `len` bytes of a write get through.
pub(super) fn allow(len: usize) -> io::Result<usize> {
    PLAN.with_borrow_mut(|plan| match plan.front_mut() {
        None => Ok(len),
        Some((0, Failure::Kill)) => resume_unwind(Box::new(Killed)),
        Some((0, Failure::Full)) => Err(io::ErrorKind::StorageFull.into()),
        Some((0, Failure::BrieflyFull)) => {
            plan.pop_front();
            Err(io::ErrorKind::StorageFull.into())
        }
        Some((left, _)) => {
            let allowed = len.min(*left);
            *left -= allowed;
            Ok(allowed)
        }
    })
}

/// A link, a rename or a removal counts as this many bytes, so that a failure at a random byte often strikes one.
const STEP_BYTES: usize = 150;

pub(super) fn allow_step() -> io::Result<()> {
    let mut left = STEP_BYTES;
    while left > 0 {
        left -= allow(left)?;
    }
    Ok(())
}
