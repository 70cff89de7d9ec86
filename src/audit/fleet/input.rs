//! A fleet among a reader's inputs.

use crate::format::{Event, Key, MachineName, Row};
use crate::ledger::fleet::FleetFolder;

#[derive(Clone)]
pub struct FleetInput {
    pub folder: FleetFolder,
    /// The machines that are asked about. `None` stands for all.
    pub only: Option<Vec<String>>,
}

impl FleetInput {
    /// Whether readers show this row of the roster among the machines' rows. They need the erasures, and `fleet` tells the rest.
    pub fn shows(&self, row: Row) -> bool {
        row.evt() == Some(Event::Erasure)
            && row.parse(Key::Machine).is_some_and(|machine| self.asks_about(&machine))
    }

    pub fn asks_about(&self, machine: &MachineName) -> bool {
        self.only.as_ref().is_none_or(|only| only.iter().any(|name| machine.is(name)))
    }
}
