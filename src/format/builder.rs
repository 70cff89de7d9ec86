//! A row under construction.

use super::fields::Fields;
use super::key::Key;

/// The fields of a row that is built in two steps: when its request is made, and when that ends.
///
/// Each step adds to both parts. So the fields that a person looks for (the tool, the digests, the status)
/// stand together at the front of the line, in the order that the Python original gives them.
#[derive(Clone, Debug, Default)]
pub struct RowBuilder {
    pub summary: Fields,
    pub details: Fields,
}

impl RowBuilder {
    /// With room for an ordinary call, so that adding its fields allocates nothing more.
    pub fn new() -> Self {
        Self { summary: Fields::with_capacity(320), details: Fields::with_capacity(80) }
    }

    /// Goes on with a row that an in-flight file kept as one list of fields.
    ///
    /// An open call's summary ends with `args_digest`. Other rows are only ever written as they are, so it does
    /// not matter where they are split.
    pub fn from_saved(mut fields: Fields) -> Self {
        let details = fields.split_after(Key::ArgsDigest);
        Self { summary: fields, details }
    }

    /// The size of the fields in bytes.
    pub fn size(&self) -> usize {
        self.summary.size() + self.details.size()
    }

    /// Appends all the fields to `row`.
    pub fn write_to<'a>(&self, row: &'a mut Fields) -> &'a mut Fields {
        row.extend(self.summary.all()).extend(self.details.all())
    }
}
