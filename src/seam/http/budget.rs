//! The memory that request bodies may take together. A body is read whole before it is forwarded.
//!
//! A body gets all its room at once, so that half-read bodies cannot wait for each other. Small ones need none, and
//! middling ones have a share of their own, so large uploads hold up no ordinary call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body up to this size needs no room: each connection has at most one.
pub const SMALL: usize = 64 << 10;
pub const MIDDLING: usize = 4 << 20;
const FOR_MIDDLING: usize = 32 << 20;
/// A body that is larger than this takes all of it.
pub const FOR_LARGE: usize = 224 << 20;

pub struct Budget {
    middling: Arc<Semaphore>,
    large: Arc<Semaphore>,
    waiting: AtomicUsize,
}

/// Room for one body, until it is dropped.
pub struct Room {
    pub size: usize,
    permit: Option<OwnedSemaphorePermit>,
}

/// Counts one waiting body, also if its client leaves and its future is dropped.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Default for Room {
    fn default() -> Self {
        Self { size: SMALL, permit: None }
    }
}

impl Room {
    /// Gives back what a body of `size` bytes turned out not to need.
    pub fn shrink_to(&mut self, size: usize) {
        if let Some(permit) = &mut self.permit {
            drop(permit.split(permit.num_permits().saturating_sub(size)));
        }
    }
}

impl Budget {
    pub fn new() -> Self {
        Self {
            middling: Semaphore::new(FOR_MIDDLING).into(),
            large: Semaphore::new(FOR_LARGE).into(),
            waiting: 0.into(),
        }
    }

    /// Waits for room, in the order of asking.
    pub async fn reserve(&self, size: usize) -> Room {
        let share = if size <= MIDDLING { &self.middling } else { &self.large };
        self.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.waiting);
        Room { size, permit: share.clone().acquire_many_owned(size.min(FOR_LARGE) as u32).await.ok() }
    }

    /// Whether any body is waiting for room.
    pub fn is_short(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }
}
