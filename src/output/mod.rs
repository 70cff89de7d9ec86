//! Formats what `query/` found: for a terminal, as HTML, as CSV and as OTLP.

pub mod csv;
pub mod detail;
pub mod exported;
pub mod html;
pub mod json;
mod models;
pub mod otlp;
pub mod payload;
pub mod proof;
pub mod reconcile;
pub mod report;
pub mod show;
pub mod table;
pub mod terminal;
pub mod time;
pub mod timeline;
pub mod verdict;
#[cfg(feature = "viewer")]
pub mod viewer;
pub mod wording;
