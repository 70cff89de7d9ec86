//! The memory that request bodies may take together. A body is read whole before it is forwarded.
//!
//! A body gets all its room at once, so that half-read bodies cannot wait for each other. Small ones need none, and
//! middling ones have a share of their own, so large uploads hold up no ordinary call. Middling bodies also use the
//! share of the large ones while that has room.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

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
    /// How many bodies wait for room in this share.
    waiting: watch::Sender<usize>,
}

/// Room for one body, until it is dropped.
pub struct Room {
    pub size: usize,
    pub demand: Demand,
    permit: Option<OwnedSemaphorePermit>,
}

/// Tells whether other bodies wait for the share that a body's room is in. Nobody waits for a small body's.
#[derive(Clone, Default)]
pub struct Demand(Option<watch::Receiver<usize>>);

impl Demand {
    pub fn exists(&self) -> bool {
        self.0.as_ref().is_some_and(|waiting| *waiting.borrow() > 0)
    }

    /// Returns as soon as another body waits.
    pub async fn arises(self) {
        match self.0 {
            Some(mut waiting) => drop(waiting.wait_for(|count| *count > 0).await),
            None => std::future::pending().await,
        }
    }
}

/// Counts one waiting body, also if its client leaves and its future is dropped.
struct Waiting<'a>(&'a watch::Sender<usize>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Default for Room {
    fn default() -> Self {
        Self { size: SMALL, demand: Demand::default(), permit: None }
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

impl Share {
    fn room(&self, size: usize, permit: Option<OwnedSemaphorePermit>) -> Room {
        Room { size, demand: Demand(Some(self.waiting.subscribe())), permit }
    }
}

impl Budget {
    pub fn new() -> Self {
        let share = |bytes| Share { bytes: Semaphore::new(bytes).into(), waiting: watch::Sender::new(0) };
        Self { middling: share(FOR_MIDDLING), large: share(FOR_LARGE) }
    }

    /// Takes room where there is some, or else waits for it in the body's own share, in the order of asking.
    pub async fn reserve(&self, size: usize) -> Room {
        let own = if size <= MIDDLING { &self.middling } else { &self.large };
        let bytes = size.min(FOR_LARGE) as u32;
        for share in [own, &self.large] {
            if let Ok(permit) = share.bytes.clone().try_acquire_many_owned(bytes) {
                return share.room(size, Some(permit));
            }
        }
        own.waiting.send_modify(|count| *count += 1);
        let _waiting = Waiting(&own.waiting);
        own.room(size, own.bytes.clone().acquire_many_owned(bytes).await.ok())
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    fn poll<T>(future: impl Future<Output = T>) -> Poll<T> {
        pin!(future).poll(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn middling_bodies_fill_both_shares_and_a_body_that_waits_is_noticed_at_once() {
        let budget = Budget::new();
        let take = || if let Poll::Ready(room) = poll(budget.reserve(1 << 20)) { Some(room) } else { None };
        let mut rooms: Vec<_> = std::iter::from_fn(take).collect();
        assert_eq!(rooms.len(), 256);
        assert!(poll(rooms[0].demand.clone().arises()).is_pending());

        let mut waiting = pin!(budget.reserve(1 << 20));
        assert!(poll(&mut waiting).is_pending());
        assert!(poll(rooms[0].demand.clone().arises()).is_ready());
        rooms.remove(0);
        assert!(poll(&mut waiting).is_ready());
        assert!(!rooms[0].demand.exists());
    }
}
