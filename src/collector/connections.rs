//! The collector's open connections. At the limit, the one that has been idle longest makes way, so holding connections open
//! keeps nobody out.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::task::JoinHandle;

use super::store::locked;

/// Since when a connection has had no request of an enrolled machine. `None` while it has one.
#[derive(Clone)]
pub struct IdleSince(Arc<Mutex<Option<Instant>>>);

/// Keeps its connection from being closed for another.
pub struct InUse(IdleSince);

impl IdleSince {
    pub fn now() -> Self {
        Self(Arc::new(Mutex::new(Some(Instant::now()))))
    }

    pub fn begin_use(&self) -> InUse {
        *locked(&self.0) = None;
        InUse(self.clone())
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        *locked(&self.0.0) = Some(Instant::now());
    }
}

pub struct Connections {
    limit: usize,
    open: Vec<(IdleSince, JoinHandle<()>)>,
}

impl Connections {
    pub fn new(limit: usize) -> Self {
        Self { limit, open: Vec::new() }
    }

    /// Returns false if there is no room, since every connection is in use.
    pub async fn make_room(&mut self) -> bool {
        if self.open.len() >= self.limit {
            self.open.retain(|(_, task)| !task.is_finished());
        }
        if self.open.len() < self.limit {
            return true;
        }
        let idle = self
            .open
            .iter()
            .enumerate()
            .filter_map(|(index, (since, _))| Some(((*locked(&since.0))?, index)));
        let Some((_, index)) = idle.min() else { return false };
        let (_, task) = self.open.swap_remove(index);
        task.abort();
        // The connection's descriptor is free only once the task has been dropped.
        let _ = task.await;
        true
    }

    pub fn add(&mut self, idle_since: IdleSince, task: JoinHandle<()>) {
        self.open.push((idle_since, task));
    }
}
