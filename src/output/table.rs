//! Columns of text for a terminal.

use std::fmt::Write;

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::terminal::{DIM, Paint, safe};

const WIDEST_CELL: usize = 60;

pub fn width(text: &str) -> usize {
    text.width()
}

/// `text` in at most `columns` columns.
pub fn shorten(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.into();
    }
    let mut used = 0;
    let fits = |char: &char| {
        used += char.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// `text` in exactly `columns` columns.
pub fn pad(text: &str, columns: usize) -> String {
    let text = shorten(text, columns);
    let spaces = columns.saturating_sub(width(&text));
    text + &" ".repeat(spaces)
}

/// An indented table, or nothing without rows.
/// A `>` before a heading aligns its column to the right. The last column is never cut.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[(Style, String); N]]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let heading = headings.map(|heading| (DIM, heading.trim_start_matches('>').to_owned()));
    let all = || [&heading].into_iter().chain(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all().map(|row| width(&safe(&row[column].1))).max().unwrap_or(0).min(WIDEST_CELL)
    });
    let mut out = String::new();
    for row in all() {
        for (column, (style, text)) in row.iter().enumerate() {
            let cell = if headings[column].starts_with('>') {
                format!("{text:>0$}", widths[column])
            } else if column + 1 == N {
                safe(text).into_owned()
            } else {
                pad(&safe(text), widths[column])
            };
            let _ = write!(out, "  {}", Paint(*style, cell));
        }
        out.push('\n');
    }
    out
}

pub fn plain(text: impl ToString) -> (Style, String) {
    (Style::new(), text.to_string())
}
