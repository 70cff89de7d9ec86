//! A map that forgets its oldest entry when it is full.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

pub struct Recent<K, V, const CAPACITY: usize = { super::limits::REMEMBERED }> {
    entries: HashMap<K, (u64, V)>,
    order: BTreeMap<u64, K>,
    inserted: u64,
}

impl<K, V, const CAPACITY: usize> Default for Recent<K, V, CAPACITY> {
    fn default() -> Self {
        Self { entries: HashMap::new(), order: BTreeMap::new(), inserted: 0 }
    }
}

impl<K: Hash + Eq + Clone, V, const CAPACITY: usize> Recent<K, V, CAPACITY> {
    /// Adds or replaces an entry. Returns the one that had to go to make room.
    pub fn insert(&mut self, key: K, value: V) -> Option<(K, V)> {
        self.remove(&key);
        self.inserted += 1;
        self.order.insert(self.inserted, key.clone());
        self.entries.insert(key, (self.inserted, value));
        let oldest = self.order.values().next().filter(|_| self.entries.len() > CAPACITY)?.clone();
        self.remove(&oldest).map(|value| (oldest, value))
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(_, value)| value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (age, value) = self.entries.remove(key)?;
        self.order.remove(&age);
        Some(value)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }
}
