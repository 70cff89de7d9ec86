//! Formats what `query/` found: for a terminal, as HTML, as CSV, as JSON and as OTLP.

pub mod conversations;
pub mod csv;
pub mod detail;
mod diff;
pub mod document;
pub mod exported;
pub mod gist;
pub mod harnesses;
pub mod html;
pub mod json;
pub mod jsonl;
pub mod line;
pub mod listed;
mod models;
pub mod otlp;
pub mod payload;
pub mod proof;
pub mod recap;
pub mod reconcile;
pub mod report;
pub mod screen;
mod settings;
pub mod setup;
pub mod show;
pub mod startup;
pub mod status;
mod status_line;
pub mod story;
pub mod table;
pub mod terminal;
pub mod time;
pub mod timeline;
pub mod verdict;
#[cfg(feature = "viewer")]
pub mod viewer;
pub mod wording;
pub mod wrap;
