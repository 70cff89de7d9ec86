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
    middling: Share,
    large: Share,
}

struct Share {
    bytes: Arc<Semaphore>,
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
        let share = |bytes| Share { bytes: Semaphore::new(bytes).into(), waiting: 0.into() };
        Self { middling: share(FOR_MIDDLING), large: share(FOR_LARGE) }
    }

    fn share(&self, size: usize) -> &Share {
        if size <= MIDDLING { &self.middling } else { &self.large }
    }

    /// Waits for room, in the order of asking.
    pub async fn reserve(&self, size: usize) -> Room {
        let share = self.share(size);
        share.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&share.waiting);
        Room { size, permit: share.bytes.clone().acquire_many_owned(size.min(FOR_LARGE) as u32).await.ok() }
    }

    /// Whether another body is waiting for the room that one of this size has.
    pub fn is_wanted(&self, size: usize) -> bool {
        self.share(size).waiting.load(Relaxed) > 0
    }
}
