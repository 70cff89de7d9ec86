//! Finished rows that have no `seq` or `chain` yet, in the order in which they will be written.

use serde::{Deserialize, Serialize};

use super::fields::{FieldSlice, Fields};
use super::key::Key;
use super::row_id::RowId;
use super::time::UnixMs;
use super::words::{Event, Notice};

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
    pub fn push(&mut self, evt: Event, time: UnixMs, row_id: Option<RowId>) -> &mut Fields {
        self.metas.push((RowMeta { evt, time, row_id }, self.fields.size()));
        &mut self.fields
    }

    /// Starts a `ledger_notice` row.
    pub fn push_notice(&mut self, kind: Notice, time: UnixMs) -> &mut Fields {
        self.push(Event::LedgerNotice, time, None).text(Key::Kind, kind.word())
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

    pub fn get(&self, index: usize) -> (RowMeta, FieldSlice<'_>) {
        let (meta, start) = self.metas[index];
        (meta, self.fields.between(start, self.start(index + 1)))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (RowMeta, FieldSlice<'_>)> {
        (0..self.len()).map(|index| self.get(index))
    }

    fn start(&self, index: usize) -> usize {
        self.metas.get(index).map_or(self.fields.size(), |&(_, start)| start)
    }

    /// Moves all of `later` to the end.
    ///
    /// Only the shorter list is copied. A session can end with 250,000 rows at once, and they must not be held twice.
    pub fn append(&mut self, later: &mut Self) {
        if self.size() < later.size() {
            later.prepend(self);
            std::mem::swap(self, later);
        } else {
            for (meta, fields) in later.iter() {
                self.push(meta.evt, meta.time, meta.row_id).extend(fields);
            }
        }
        later.drop_first(later.len());
    }

    fn prepend(&mut self, earlier: &Self) {
        for (_, start) in &mut self.metas {
            *start += earlier.fields.size();
        }
        self.metas.splice(..0, earlier.metas.iter().copied());
        self.fields.prepend(earlier.fields.all());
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Key;

    fn numbered(numbers: std::ops::Range<usize>) -> Rows {
        let mut rows = Rows::default();
        for number in numbers {
            rows.push(Event::ToolCall, 0, Some(RowId::Call(number as u64))).number(Key::Call, number);
        }
        rows
    }

    #[test]
    fn appending_keeps_the_order_whichever_list_is_longer() {
        let contents = |rows: &Rows| -> Vec<_> {
            let values = |fields: FieldSlice| fields.map(|field| field.value.to_vec()).collect::<Vec<_>>();
            rows.iter().map(|(meta, fields)| (meta.row_id, values(fields))).collect()
        };
        for split in 0..=12 {
            let (mut rows, mut later) = (numbered(0..split), numbered(split..12));
            rows.append(&mut later);
            assert_eq!(contents(&rows), contents(&numbered(0..12)));
            assert_eq!(later.size(), 0);
        }
    }
}
