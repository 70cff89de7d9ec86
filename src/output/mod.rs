//! Formats what `query/` found: for a terminal, as HTML, as CSV, as JSON and as OTLP.

pub mod csv;
pub mod detail;
pub mod exported;
pub mod harnesses;
pub mod html;
pub mod json;
pub mod jsonl;
pub mod listed;
mod models;
pub mod otlp;
pub mod payload;
pub mod proof;
pub mod reconcile;
pub mod report;
mod settings;
pub mod setup;
pub mod show;
mod startup;
pub mod status;
mod status_line;
pub mod table;
pub mod terminal;
pub mod time;
pub mod timeline;
pub mod verdict;
#[cfg(feature = "viewer")]
pub mod viewer;
pub mod wording;
pub mod wrap;
