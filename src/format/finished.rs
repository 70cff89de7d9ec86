//! Finished rows that have no `seq` or `chain` yet, in the order in which they will be written.

use serde::{Deserialize, Serialize};

use super::fields::{FieldSlice, Fields};
use super::row_id::RowId;
use super::time::UnixMs;
use super::words::Event;

/// What is known of a finished row beside its fields.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RowMeta {
    pub evt: Event,
    #[serde(rename = "unix_ms")]
    pub time: UnixMs,
    #[serde(rename = "ticket", default, skip_serializing_if = "Option::is_none")]
    pub row_id: Option<RowId>,
}

/// A list of finished rows, with all their fields in one buffer.
#[derive(Default)]
pub struct Rows {
    fields: Fields,
    /// Each row's meta, and where its fields start.
    metas: Vec<(RowMeta, usize)>,
}

impl Rows {
    /// Starts a row. The fields added to the result, until the next row starts, are its own.
    #[inline]
    pub fn push(&mut self, evt: Event, time: UnixMs, row_id: Option<RowId>) -> &mut Fields {
        self.metas.push((RowMeta { evt, time, row_id }, self.fields.size()));
        &mut self.fields
    }

    pub fn len(&self) -> usize {
        self.metas.len()
    }

    pub fn is_empty(&self) -> bool {
        self.metas.is_empty()
    }

    /// The memory that the rows take, in bytes.
    pub fn size(&self) -> usize {
        self.fields.size() + self.len() * size_of::<(RowMeta, usize)>()
    }

    #[inline]
    pub fn get(&self, index: usize) -> (RowMeta, FieldSlice<'_>) {
        let (meta, start) = self.metas[index];
        (meta, self.fields.between(start, self.start(index + 1)))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (RowMeta, FieldSlice<'_>)> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    fn start(&self, index: usize) -> usize {
        self.metas.get(index).map_or(self.fields.size(), |&(_, start)| start)
    }

    /// Moves all of `later` to the end.
    pub fn append(&mut self, later: &mut Self) {
        if self.is_empty() {
            return std::mem::swap(self, later);
        }
        for (meta, fields) in later.iter() {
            self.push(meta.evt, meta.time, meta.row_id).extend(fields);
        }
        later.drop_first(later.len());
    }

    pub fn drop_first(&mut self, count: usize) {
        let position = self.start(count);
        self.fields.drop_before(position);
        self.metas.drain(..count);
        for (_, start) in &mut self.metas {
            *start -= position;
        }
    }
}
