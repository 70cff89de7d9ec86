//! The table of open rows: rows that a session has begun, and that wait for an answer.
//!
//! A protocol adds and removes them. The in-flight file keeps a copy, so that each still gets into the
//! ledger if the recorder is killed.

use std::collections::BTreeMap;

use super::builder::RowBuilder;
use super::fields::{FieldSlice, Fields};
use super::finished::Rows;
use super::gaps::Gaps;
use super::reason::Reason;
use super::row_id::RowId;
use super::time::UnixMs;
use super::words::EndReason;

#[derive(Clone, Debug)]
pub struct OpenRow {
    pub id: RowId,
    pub row: RowBuilder,
    /// Fields that only recovery puts into the row. They hold a client's identity, which a live recorder writes
    /// in an `mcp_initialize` row instead.
    pub if_abandoned: Fields,
}

impl OpenRow {
    pub fn new(id: RowId, row: RowBuilder) -> Self {
        Self { id, row, if_abandoned: Fields::default() }
    }

    /// Everything that the in-flight file keeps of the row.
    pub fn saved_fields(&self) -> [FieldSlice<'_>; 3] {
        [self.row.summary.all(), self.row.details.all(), self.if_abandoned.all()]
    }
}

/// A row's place in the table. Rows that are opened later have greater ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(u64);

/// A row does not change while it is in the table, so a copy of the table is brought up to date by adding
/// the rows from some slot on.
#[derive(Debug, Default)]
pub struct OpenRows {
    rows: BTreeMap<Slot, OpenRow>,
    next_slot: Slot,
}

impl OpenRows {
    pub fn insert(&mut self, row: OpenRow) -> Slot {
        let slot = self.next_slot;
        self.next_slot.0 += 1;
        self.rows.insert(slot, row);
        slot
    }

    pub fn remove(&mut self, slot: Slot) -> Option<OpenRow> {
        self.rows.remove(&slot)
    }

    /// The slot that the next row will get.
    pub fn next_slot(&self) -> Slot {
        self.next_slot
    }

    /// All rows, oldest first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Slot, &OpenRow)> {
        self.rows.iter().map(|(&slot, row)| (slot, row))
    }

    /// The rows from `first` on, oldest first.
    pub fn since(&self, first: Slot) -> impl Iterator<Item = &OpenRow> {
        self.rows.range(first..).map(|(_, row)| row)
    }

    /// Finishes every row for a session that ends without the process that began them. Such a row has no
    /// `ms`, since nobody knows how long its request lasted.
    pub fn abandon(&mut self, reason: EndReason, time: UnixMs, gaps: &Gaps, finished: &mut Rows) {
        for open in std::mem::take(&mut self.rows).into_values() {
            let fields = finished.push(open.id.event(), time, Some(open.id));
            open.row.write_to(fields).extend(open.if_abandoned.all());
            // A task's outcome has its status already. It was only waiting for the result.
            if !matches!(open.id, RowId::Outcome(_)) {
                gaps.mark_unanswered(open.id, Reason::SessionEnded(reason), fields);
            }
        }
    }
}
