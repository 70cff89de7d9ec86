//! Formats what `query/` found: for a terminal, as HTML, as CSV and as OTLP.

pub mod csv;
pub mod html;
pub mod otlp;
mod progress;
pub mod proof;
pub mod text;
pub mod timeline;

pub use progress::ReadProgress;
