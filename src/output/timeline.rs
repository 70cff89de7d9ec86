//! Every action in full, each on one aligned line: `log` in a pipe or with `--all`.

use std::io::{self, Write};
use std::sync::Arc;

use clap::builder::styling::Style;

use super::line::{pad, shorten, width};
use super::listed::Listed;
use super::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use super::{time, wording};
use crate::correlate::Class;
use crate::format::{Event, Key, Status};
use crate::protocol::Recent;
use crate::query::source_row::{SourceRow, short_ref};
use crate::query::{Action, RowTrust, who};

/// Columns are measured over this many actions at a time, and only ever grow.
const BATCH: usize = 2000;
/// The greatest widths of the server, the name and the status.
const LONGEST: [usize; 3] = [28, 44, 14];

/// What the lines show beyond their columns.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub names_conversations: bool,
    pub names_ledgers: bool,
    /// Each line has the whole chain value of each of its rows, in place of the short `REF`.
    pub has_whole_refs: bool,
}

pub struct TimelineWriter<W> {
    out: W,
    layout: Layout,
    /// By conversation: the model and the permission mode that were shown last.
    settings_shown: Recent<Arc<str>, [Option<String>; 2], BATCH>,
    batch: Vec<Listed>,
    /// The widths of the server, the name and the status.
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

/// The style of an action's status cell.
pub fn outcome_style(action: &Action) -> Option<Style> {
    if action.class.is_some_and(Class::is_finding) { Some(BAD) } else { action.status.map(status_style) }
}

/// The action's `REF`, or as many spaces.
pub fn reference(action: &Action) -> String {
    pad(&safe(short_ref(&action.chain().unwrap_or_default())), 8)
}

/// The server, the name and the status.
pub fn cells(action: &Action) -> [String; 3] {
    let shows_status = |status: &Status| action.is_traffic() || *status != Status::Ok;
    let name = safe(&wording::name(action)).into_owned();
    // What only the gateway saw has often no status, and its class matters more.
    let class = action.class.filter(|_| action.evt == Some(Event::ToolProposed)).map(Class::word);
    let status = class.or(action.status.filter(shows_status).map(Status::word));
    [safe(&action.server()).into(), name, status.unwrap_or_default().into()]
}

impl<W: Write> TimelineWriter<W> {
    pub fn new(out: W, layout: Layout) -> Self {
        Self { out, layout, settings_shown: Recent::default(), batch: Vec::new(), widths: [0, 0, 2] }
    }

    pub fn push(&mut self, line: Listed) -> io::Result<()> {
        self.batch.push(line);
        if self.batch.len() < BATCH { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.batch);
        for Listed { action, .. } in &lines {
            for ((widest, cell), longest) in self.widths.iter_mut().zip(cells(action)).zip(LONGEST) {
                *widest = width(&cell).min(longest).max(*widest);
            }
        }
        let text: String = lines.iter().map(|line| self.line(line)).collect();
        self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush())
    }

    fn line(&mut self, listed: &Listed) -> String {
        let action = &listed.action;
        let mut line = self.columns(action);
        let whole_refs =
            || safe(&action.rows.iter().filter_map(SourceRow::chain).collect::<Vec<_>>().join(" ")).into();
        let reference = if self.layout.has_whole_refs { whole_refs() } else { reference(action) };
        line += &format!("  {}", Paint(DIM, reference));
        match action.trust() {
            RowTrust::Sound => {}
            RowTrust::Pending => line += &format!("  {}", Paint(UNSURE, "not in the ledger yet")),
            RowTrust::Unsound { line: place } => {
                line += &format!("  {}", Paint(BAD, format_args!("NOT VERIFIED ({place})")))
            }
        }
        if let Some(gist) = &listed.gist {
            line += &format!("  {}", gist.quoted());
        }
        if let Some(changes) = &listed.changes {
            line += &format!("  ({})", shorten(&safe(changes), 200));
        }
        let notes = listed.notes(", ");
        if !notes.is_empty() {
            line += &format!("  {}", Paint(DIM, shorten(&safe(&notes), 100)));
        }
        let origin = self.origin(action);
        if !origin.is_empty() {
            line += &format!("  {}", Paint(DIM, format_args!("[{}]", safe(&origin.join(", ")))));
        }
        line.trim_end().to_owned() + "\n"
    }

    /// Who made the action, and where it was read. The model and the mode are named only when they change.
    fn origin(&mut self, action: &Action) -> Vec<String> {
        let mut parts = Vec::new();
        let mut add = |label, value: Option<&str>| {
            parts.extend(value.map(|value| format!("{label} {}", shorten(value, 200))))
        };
        let conversation = action.conversation.as_deref().filter(|_| self.layout.names_conversations);
        add("conversation", conversation.map(who::short));
        add(
            "subagent",
            action.callers(Key::AgentId).map(|id| action.callers(Key::AgentType).unwrap_or(id)).as_deref(),
        );
        if let Some(conversation) = &action.conversation {
            let mut shown = self.settings_shown.remove(conversation).unwrap_or_default();
            let settings = [("model", action.model()), ("mode", action.callers(Key::PermissionMode))];
            for ((label, now), shown) in settings.into_iter().zip(&mut shown) {
                if now.is_some() && now.as_deref() != shown.as_deref() {
                    add(label, now.as_deref());
                    *shown = now.map(String::from);
                }
            }
            self.settings_shown.insert(conversation.clone(), shown);
        }
        add("principal", action.principal.as_deref());
        add("machine", action.machine.as_deref());
        add(
            "ledger",
            (self.layout.names_ledgers && action.machine.is_none())
                .then(|| action.lead().ledger.to_string_lossy())
                .as_deref(),
        );
        parts
    }

    fn columns(&self, action: &Action) -> String {
        let cells = cells(action);
        let [server, name, status] = std::array::from_fn(|column| pad(&cells[column], self.widths[column]));
        let plain = if action.is_traffic() { Style::new() } else { DIM };
        let name = Paint(if action.is_tool() { BOLD } else { plain }, name);
        let status = Paint(outcome_style(action).unwrap_or(plain), status);
        let ms = format!("{:>7}", action.ms.map(time::duration).unwrap_or_default());
        format!(
            "{}  {}  {}  {name}  {status}  {ms}",
            Paint(DIM, time::local(action.began)),
            Paint(DIM, pad(wording::short_seam(action.seam), 5)),
            Paint(plain, server)
        )
    }
}
