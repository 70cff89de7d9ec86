//! A table of rows that wait for another row.

use std::collections::{BTreeMap, BTreeSet};

/// A row's position among all that a reader has read, in whatever order it read them.
pub type Place = u64;

/// Each row can be found by its place and by a key. Keys may repeat, as they do in a copy of a ledger.
pub struct Waiting<K, V> {
    by_place: BTreeMap<Place, (K, V)>,
    by_key: BTreeSet<(K, Place)>,
}

impl<K, V> Default for Waiting<K, V> {
    fn default() -> Self {
        Self { by_place: BTreeMap::new(), by_key: BTreeSet::new() }
    }
}

impl<K: Ord + Clone, V> Waiting<K, V> {
    pub fn insert(&mut self, place: Place, key: K, value: V) {
        self.by_key.insert((key.clone(), place));
        self.by_place.insert(place, (key, value));
    }

    pub fn remove(&mut self, place: Place) -> Option<(K, V)> {
        let (key, value) = self.by_place.remove(&place)?;
        self.by_key.remove(&(key.clone(), place));
        Some((key, value))
    }

    pub fn get(&self, place: Place) -> Option<&V> {
        self.by_place.get(&place).map(|(_, value)| value)
    }

    pub fn key(&self, place: Place) -> Option<&K> {
        self.by_place.get(&place).map(|(key, _)| key)
    }

    pub fn len(&self) -> usize {
        self.by_place.len()
    }

    /// The row that has waited longest.
    pub fn oldest(&self) -> Option<Place> {
        self.by_place.keys().next().copied()
    }

    /// The row that has waited longest among those with this key.
    pub fn find(&self, key: K) -> Option<Place> {
        self.between(key.clone(), key).next()
    }

    /// The rows with keys from `first` to `last`, both included, in the order of the keys.
    pub fn between(&self, first: K, last: K) -> impl DoubleEndedIterator<Item = Place> {
        self.by_key.range((first, Place::MIN)..=(last, Place::MAX)).map(|&(_, place)| place)
    }

    /// All rows, in the order of their keys.
    pub fn places(&self) -> Vec<Place> {
        self.by_key.iter().map(|&(_, place)| place).collect()
    }
}
