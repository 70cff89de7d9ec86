//! Columns of text for a terminal.

use std::fmt::Write;

use clap::builder::styling::Style;

use super::line::{self, pad, width};
use super::terminal::{DIM, Paint, safe};

const WIDEST_CELL: usize = 60;
const LEAST_ROOM: usize = 20;

/// An indented table, or nothing without rows.
/// A `>` before a heading aligns its column to the right. The last column is never cut.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[(Style, String); N]]) -> String {
    table_within(usize::MAX, headings, rows)
}

/// A [`table`] whose last column is wrapped to fit, unless the others leave too little room for that.
pub fn table_within<const N: usize>(
    columns: usize,
    headings: [&str; N],
    rows: &[[(Style, String); N]],
) -> String {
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
                let start: usize = widths[..column].iter().map(|width| width + 2).sum::<usize>() + 2;
                let room =
                    columns.checked_sub(start).filter(|&room| room >= LEAST_ROOM).unwrap_or(usize::MAX);
                let lines = line::wrap(vec![(Style::new(), safe(text).into())], room, 0);
                line::paint(lines).trim_end().replace('\n', &format!("\n{:start$}", ""))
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
