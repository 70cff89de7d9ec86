//! `log` for people: one aligned line for each entry.

use std::io::{self, Write};

use clap::builder::styling::Style;

use super::table::{pad, shorten, width};
use super::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use super::{time, wording};
use crate::format::Status;
use crate::query::{Entry, RowTrust};

/// Columns are measured over this many entries at a time, and only ever grow.
const BATCH: usize = 2000;
/// The greatest widths of the server, the name and the status.
const LONGEST: [usize; 3] = [28, 44, 14];

pub struct TimelineWriter<W> {
    out: W,
    batch: Vec<Entry>,
    /// Of the server, the name and the status.
    widths: [usize; 3],
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Ok => GOOD,
        Status::Error | Status::Unanswered => BAD,
        Status::Cancelled | Status::InputRequired | Status::Task => UNSURE,
    }
}

fn cells(entry: &Entry) -> [&str; 3] {
    let shows_status = |status: &Status| entry.is_traffic() || *status != Status::Ok;
    [&entry.server, wording::name(entry), entry.status.filter(shows_status).map_or("", Status::word)]
}

impl<W: Write> TimelineWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, batch: Vec::new(), widths: [0, 0, 2] }
    }

    pub fn push(&mut self, entry: Entry) -> io::Result<()> {
        for ((widest, cell), longest) in self.widths.iter_mut().zip(cells(&entry)).zip(LONGEST) {
            *widest = width(&safe(cell)).min(longest).max(*widest);
        }
        self.batch.push(entry);
        if self.batch.len() < BATCH { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let text: String = self.batch.iter().map(|entry| self.line(entry)).collect();
        self.batch.clear();
        self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush())
    }

    fn line(&self, entry: &Entry) -> String {
        let [server, name, status] =
            std::array::from_fn(|column| pad(&safe(cells(entry)[column]), self.widths[column]));
        let plain = if entry.is_traffic() { Style::new() } else { DIM };
        let name = Paint(if entry.is_tool() { BOLD } else { plain }, name);
        let status = Paint(entry.status.map_or(plain, status_style), status);
        let ms = format!("{:>7}", entry.ms.map(time::duration).unwrap_or_default());
        let mut line = format!(
            "{}  {}  {}  {name}  {status}  {ms}",
            Paint(DIM, time::local(entry.time)),
            Paint(DIM, pad(wording::short_seam(entry.seam), 5)),
            Paint(plain, server)
        );
        match entry.trust {
            RowTrust::Sound => {}
            RowTrust::Pending => line += &format!("  {}", Paint(UNSURE, "not in the ledger yet")),
            RowTrust::Unsound { line: number } => {
                line += &format!("  {}", Paint(BAD, format_args!("NOT VERIFIED (line {number})")))
            }
        }
        if !entry.notes.is_empty() {
            line += &format!("  {}", Paint(DIM, shorten(&safe(&wording::notes(entry, ", ")), 100)));
        }
        line.trim_end().to_owned() + "\n"
    }
}
