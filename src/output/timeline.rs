//! `log` for people: one aligned line for each entry.

use std::borrow::Cow;
use std::io::{self, Write};

use clap::builder::styling::Style;

use super::table::{pad, shorten, width};
use super::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use super::{time, wording};
use crate::format::{Event, Status};
use crate::protocol::Recent;
use crate::query::class::Class;
use crate::query::source_row::{SourceRow, short_ref};
use crate::query::{Entry, RowTrust, StartupFolder, who};

/// Columns are measured over this many entries at a time, and only ever grow.
const BATCH: usize = 2000;
/// The greatest widths of the server, the name and the status.
const LONGEST: [usize; 3] = [28, 44, 14];

/// What the lines show beyond their columns.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// Each session's routine start-up is one line.
    pub folds_startup: bool,
    /// Prompts are headings, and a subagent's lines are indented.
    pub is_outline: bool,
    pub names_conversations: bool,
    pub names_ledgers: bool,
    /// Each line has the whole chain value of each of its rows, in place of the short `REF`.
    pub has_whole_refs: bool,
}

pub struct TimelineWriter<W> {
    out: W,
    layout: Layout,
    folder: StartupFolder,
    /// By conversation: the model and the permission mode that were shown last.
    settings_shown: Recent<String, [Option<String>; 2]>,
    batch: Vec<Entry>,
    /// Of the server, the name and the status.
    widths: [usize; 3],
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Ok => GOOD,
        Status::Error | Status::Unanswered => BAD,
        Status::Unknown => Style::new(),
        Status::Cancelled | Status::InputRequired | Status::Task | Status::Open => UNSURE,
    }
}

/// The style of an entry's status cell.
pub fn outcome_style(entry: &Entry) -> Option<Style> {
    if entry.class.is_some_and(Class::is_finding) { Some(BAD) } else { entry.status.map(status_style) }
}

/// The entry's `REF`, or as many spaces.
pub fn reference(entry: &Entry) -> String {
    pad(&safe(entry.ids.chain.as_deref().map_or("", short_ref)), 8)
}

/// The server, the name and the status.
pub fn cells(entry: &Entry, indents_subagents: bool) -> [Cow<'_, str>; 3] {
    let shows_status = |status: &Status| entry.is_traffic() || *status != Status::Ok;
    let name = safe(wording::name(entry));
    let is_indented = indents_subagents && entry.who.agent_id.is_some();
    let name = if is_indented { format!("↳ {name}").into() } else { name };
    // What only the gateway saw has often no status, and its class matters more.
    let class = entry.class.filter(|_| entry.evt == Some(Event::ToolProposed)).map(Class::word);
    let status = class.or(entry.status.filter(shows_status).map(Status::word));
    [safe(&entry.server), name, status.unwrap_or_default().into()]
}

impl<W: Write> TimelineWriter<W> {
    pub fn new(out: W, layout: Layout) -> Self {
        let settings_shown = Recent::new(BATCH);
        Self {
            out,
            layout,
            folder: StartupFolder::new(),
            settings_shown,
            batch: Vec::new(),
            widths: [0, 0, 2],
        }
    }

    pub fn push(&mut self, entry: Entry) -> io::Result<()> {
        self.batch.push(entry);
        if self.batch.len() < BATCH { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let entries = if self.layout.folds_startup { self.folder.fold(batch) } else { batch };
        for entry in &entries {
            for ((widest, cell), longest) in
                self.widths.iter_mut().zip(cells(entry, self.layout.is_outline)).zip(LONGEST)
            {
                *widest = width(&cell).min(longest).max(*widest);
            }
        }
        let text: String = entries.iter().map(|entry| self.line(entry)).collect();
        self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush())
    }

    fn line(&mut self, entry: &Entry) -> String {
        let is_prompt = entry.evt == Some(Event::UserPrompt) && entry.who.agent_id.is_none();
        let mut line = if self.layout.is_outline && is_prompt {
            format!(
                "\n{}",
                Paint(BOLD, format_args!("{}  Prompt to {}", time::local(entry.time), safe(&entry.server)))
            )
        } else {
            self.columns(entry)
        };
        let whole_refs =
            || safe(&entry.rows.iter().filter_map(SourceRow::chain).collect::<Vec<_>>().join(" ")).into();
        let reference = if self.layout.has_whole_refs { whole_refs() } else { reference(entry) };
        line += &format!("  {}", Paint(DIM, reference));
        match entry.trust {
            RowTrust::Sound => {}
            RowTrust::Pending => line += &format!("  {}", Paint(UNSURE, "not in the ledger yet")),
            RowTrust::Unsound { line: place } => {
                line += &format!("  {}", Paint(BAD, format_args!("NOT VERIFIED ({place})")))
            }
        }
        if let Some(gist) = &entry.gist {
            line += &format!("  {gist}");
        }
        if !entry.notes.is_empty() {
            line += &format!("  {}", Paint(DIM, shorten(&safe(&wording::notes(entry, ", ")), 100)));
        }
        let origin = self.origin(entry);
        if !origin.is_empty() {
            line += &format!("  {}", Paint(DIM, format_args!("[{}]", safe(&origin.join(", ")))));
        }
        line.trim_end().to_owned() + "\n"
    }

    /// Who made the entry, and where it was read. The model and the mode are named only when they change.
    fn origin(&mut self, entry: &Entry) -> Vec<String> {
        let who = &entry.who;
        let mut parts = Vec::new();
        let mut add = |label, value: Option<&str>| {
            parts.extend(value.map(|value| format!("{label} {}", shorten(value, 200))))
        };
        let conversation = who.conversation.as_deref().filter(|_| self.layout.names_conversations);
        add("conversation", conversation.map(who::short));
        add("subagent", who.agent_id.as_deref().map(|id| who.agent_type.as_deref().unwrap_or(id)));
        if let Some(conversation) = &who.conversation {
            let mut shown = self.settings_shown.remove(conversation).unwrap_or_default();
            for ((label, now), shown) in
                [("model", &who.model), ("mode", &who.permission_mode)].into_iter().zip(&mut shown)
            {
                if now.is_some() && now != shown {
                    add(label, now.as_deref());
                    shown.clone_from(now);
                }
            }
            self.settings_shown.insert(conversation.clone(), shown);
        }
        add("principal", who.principal.as_deref());
        add("ledger", self.layout.names_ledgers.then(|| entry.ledger.to_string_lossy()).as_deref());
        parts
    }

    fn columns(&self, entry: &Entry) -> String {
        let cells = cells(entry, self.layout.is_outline);
        let [server, name, status] = std::array::from_fn(|column| pad(&cells[column], self.widths[column]));
        let plain = if entry.is_traffic() { Style::new() } else { DIM };
        let name = Paint(if entry.is_tool() { BOLD } else { plain }, name);
        let status = Paint(outcome_style(entry).unwrap_or(plain), status);
        let ms = format!("{:>7}", entry.ms.map(time::duration).unwrap_or_default());
        format!(
            "{}  {}  {}  {name}  {status}  {ms}",
            Paint(DIM, time::local(entry.time)),
            Paint(DIM, pad(wording::short_seam(entry.seam), 5)),
            Paint(plain, server)
        )
    }
}
