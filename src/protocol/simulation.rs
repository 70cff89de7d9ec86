//! Drives a protocol on a virtual clock, for tests.

use std::time::Duration;

use serde_json::Value;

use super::clock::{Moment, Uptime};
use super::contract::Protocol;
use super::output::Output;
use crate::format::{EndReason, RowId, write_object};

pub struct Simulation<P> {
    pub protocol: P,
    pub out: Output,
}

impl<P: Protocol> Simulation<P> {
    pub fn new(protocol: P) -> Self {
        Self { protocol, out: Output::default() }
    }

    pub fn input(&mut self, input: P::Input<'_>) {
        self.protocol.handle_input(input, &mut self.out);
    }

    /// Lets time pass, handling each timeout at the very moment that it is due.
    pub fn advance(&mut self, ms: u64) {
        let until = self.out.now.uptime + Duration::from_millis(ms);
        while let Some(due) = self.protocol.next_timeout().filter(|&due| due <= until) {
            self.set_clock(due);
            self.protocol.handle_timeout(&mut self.out);
            assert!(self.protocol.next_timeout().is_none_or(|next| next > due), "a timeout stayed due");
        }
        self.set_clock(until);
    }

    fn set_clock(&mut self, uptime: Uptime) {
        self.out.now = Moment { uptime, unix_ms: uptime.0.as_millis() as i64 };
    }

    pub fn finish(&mut self) {
        self.protocol.finish(EndReason::ChildExit, &mut self.out);
        assert_eq!(self.open_rows(), []);
    }

    pub fn open_rows(&self) -> Vec<RowId> {
        self.protocol.open_rows().iter().map(|(_, open)| open.id).collect()
    }

    /// Takes the rows that were finished since the last call.
    pub fn take_rows(&mut self) -> Vec<Value> {
        let parse = |(meta, fields): (crate::format::RowMeta, _)| {
            let mut text = Vec::new();
            write_object(&[fields], &mut text);
            let mut row: Value = serde_json::from_slice(&text).unwrap();
            row["evt"] = meta.evt.word().into();
            row
        };
        std::mem::take(&mut self.out.rows).iter().map(parse).collect()
    }

    /// Takes the finished rows, each as those of the given fields that it has, parted by spaces.
    pub fn take(&mut self, keys: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let line = |row: &Value| {
            keys.split(' ').filter_map(|key| row.get(key)).map(text).collect::<Vec<_>>().join(" ")
        };
        self.take_rows().iter().map(line).collect()
    }
}

/// What [`Simulation::take`] gives when no row has been finished.
pub const NO_ROWS: [&str; 0] = [];
