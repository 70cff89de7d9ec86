//! Draws the screen: a title, the list, the detail pane, the chain's state and the keys.

use clap::builder::styling::Style;

use super::state::{Narrowing, Viewer};
use crate::english::counted;
use crate::format::Key;
use crate::format::time::UnixMs;
use crate::output::gist::Gist;
use crate::output::line::{Line, cut, pad, shorten, width, width_of, wrap};
use crate::output::listed::Listed;
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::output::timeline::{self, outcome_style, reference};
use crate::output::{changes, detail, time, wording};
use crate::query::live::ChainState;
use crate::query::source_row::SourceRow;
use crate::query::{Action, RowTrust, prompts, who};

/// About how many bytes of each payload the pane has. `show` gives the rest.
const DETAIL_ROOM: usize = 16 << 10;
/// From this many columns on, each line has its `REF`.
const WIDE: usize = 100;

const LIST_KEYS: &str = "↑↓ move|Enter details|/ search|c conversation|s server|t status|q quit";
const DETAIL_KEYS: &str = "↑↓ move|PgUp/PgDn scroll|Enter close|/ search|c/s/t filter|q quit";

impl Viewer {
    /// The text of each of the screen's lines.
    pub fn draw(&mut self, (columns, height): (usize, usize), now: UnixMs) -> Vec<String> {
        let free_height = height.saturating_sub(3);
        let pane_height = if self.detail.is_some() { free_height * 2 / 3 } else { 0 };
        let list_height = free_height - pane_height;
        let parts = [
            (1, vec![self.title_line(columns)]),
            (list_height, self.list((columns, list_height), now)),
            (pane_height, self.pane((columns, pane_height))),
            (2, vec![chain_line(self.chain), self.keys_line()]),
        ];
        let lines = parts.into_iter().flat_map(|(height, mut lines)| {
            lines.resize(height, Line::new());
            lines
        });
        let paint = |(style, text): (Style, String)| {
            Paint(if self.has_colour { style } else { style.fg_color(None) }, text).to_string()
        };
        lines.take(height).map(|line| cut(line, columns).into_iter().map(paint).collect()).collect()
    }

    /// The filters in force, or else what is watched. At the right, where the selection is.
    fn title_line(&self, columns: usize) -> Line {
        let Narrowing { conversation, server, status, search } = &self.narrowing;
        let filters = [
            conversation.as_deref().map(|conversation| format!("conversation {}", who::short(conversation))),
            server.as_ref().map(|server| format!("server {server}")),
            status.map(|status| format!("status {}", status.word())),
            search.as_ref().map(|search| format!("search “{search}”")),
        ];
        let unread =
            (self.unreadable > 0).then(|| format!("{} unread", counted(self.unreadable as u64, "call")));
        let filters: Vec<_> = filters.into_iter().flatten().chain(unread).collect();
        let left = if filters.is_empty() {
            self.title.clone()
        } else {
            format!("Esc clears: {}", filters.join(", "))
        };
        let right = match self.cursor.and(self.selected()) {
            _ if self.unsearched > 0 => format!(" searching, {} to go", self.unsearched),
            Some(place) => format!(" {} of {}, End follows", place + 1, self.shown.len()),
            None => format!(" {} shown, following", self.shown.len()),
        };
        vec![(BOLD, pad(&safe(&left), columns.saturating_sub(width(&right)))), (DIM, right)]
    }

    fn list(&mut self, (columns, height): (usize, usize), now: UnixMs) -> Vec<Line> {
        let height = height.max(1);
        self.page = height;
        let Some(selected) = self.selected() else {
            let why = if self.lines.is_empty() {
                "Waiting for rows."
            } else if self.unsearched > 0 {
                "Searching."
            } else if self.unreadable > 0 {
                "No match. Payloads can be searched with --raw, or with --seal and --identity."
            } else {
                "None of the latest rows matches. log searches them all."
            };
            return vec![vec![(DIM, format!("  {why}"))]];
        };
        self.top = self
            .top
            .min(self.shown.len().saturating_sub(height))
            .clamp((selected + 1).saturating_sub(height), selected);
        let visible: Vec<_> =
            self.shown[self.top..].iter().take(height).map(|&index| &self.lines[index]).collect();
        let widest = |column: usize, most: usize| {
            let actions =
                visible.iter().map(|line| &line.action).filter(|action| column == 0 || action.is_traffic());
            actions.map(|action| width(&cells(action)[column])).max().unwrap_or(0).min(most)
        };
        // The status has room for the usual words, so that the columns stay put as a call settles.
        let widths = [widest(0, columns / 7), widest(1, columns / 5), widest(2, 14).max("error".len())];
        let project_width =
            visible.iter().map(|line| width(&project(line))).max().unwrap_or(0).min(columns / 7);
        let mut lines = Vec::new();
        for (place, listed) in (self.top..).zip(visible) {
            let gist = Gist::of(&listed.action, &mut self.reader, self.secrets);
            let gist = gist.map(|gist| gist.brief(listed.action.place.as_deref()));
            let changes = changes::summary(&listed.action, &mut self.reader, self.secrets)
                .map(|words| format!("({words})"));
            let gist = gist
                .into_iter()
                .chain(changes)
                .reduce(|gist, changes| format!("{} {changes}", shorten(&gist, columns / 3)));
            let gist = gist.map(|words| safe(&words).into());
            let mut line = action_line(listed, gist, widths, columns >= WIDE, now);
            if project_width > 0 {
                line.insert(1, (Style::new(), format!(" {}", pad(&project(listed), project_width))));
            }
            line.insert(0, (BOLD, if place == selected { ">" } else { " " }.into()));
            line = cut(line, columns);
            if place == selected {
                line.push((Style::new(), " ".repeat(columns.saturating_sub(width_of(&line)))));
                line.iter_mut().for_each(|(style, _)| *style = Style::new().invert());
            }
            lines.push(line);
        }
        lines
    }

    fn pane(&mut self, (columns, height): (usize, usize)) -> Vec<Line> {
        let (Some(scroll), Some(selected)) = (self.detail, self.selected()) else { return Vec::new() };
        let action = &self.lines[self.shown[selected]].action;
        let behind = prompts::behind(action, self.lines.iter().map(|line| &line.action));
        // The pane is small, so the payloads come first.
        let mut lines = vec![detail::headline(action)];
        let sections = detail::sections(action, &behind, &mut self.reader);
        lines.extend(
            detail::for_a_person(action, &sections, self.secrets, DETAIL_ROOM, usize::MAX)
                .into_iter()
                .filter(|line| !line.is_empty()),
        );
        lines.push(vec![(BOLD, "About".into())]);
        // Line numbers are not known, since reading may have begun in the middle of the file.
        let place = |row: &SourceRow| match row.trust {
            RowTrust::Sound => format!("in {}", row.ledger.display()),
            RowTrust::Pending => "not in the ledger yet".into(),
            RowTrust::Unsound { .. } => "NOT VERIFIED".into(),
        };
        lines.extend(detail::facts(action, place));

        let lines: Vec<_> = lines.into_iter().flat_map(|line| wrap(line, columns, 4)).collect();
        self.page = height.saturating_sub(1).max(1);
        let scroll = scroll.min(lines.len().saturating_sub(self.page));
        self.detail = Some(scroll);
        let position = format!(
            " lines {} to {} of {} ──",
            scroll + 1,
            (scroll + self.page).min(lines.len()),
            lines.len()
        );
        let rule = vec![(DIM, format!("{position:─>columns$}"))];
        [rule].into_iter().chain(lines.into_iter().skip(scroll).take(self.page)).collect()
    }

    fn keys_line(&self) -> Line {
        if let Some(typed) = &self.typing {
            return vec![(BOLD, format!("/{}▏", safe(typed))), (DIM, "  Enter search  Esc cancel".into())];
        }
        let keys = if self.detail.is_some() { DETAIL_KEYS } else { LIST_KEYS };
        let pairs = keys.split('|').filter_map(|pair| pair.split_once(' '));
        pairs.flat_map(|(key, what)| [(BOLD, key.to_owned()), (DIM, format!(" {what}  "))]).collect()
    }
}

/// The server with any machine, the name and the status. A subagent's actions are marked.
fn cells(action: &Action) -> [String; 3] {
    let [server, name, status] = timeline::cells(action);
    let server =
        action.machine.as_ref().map(|machine| format!("{} {server}", safe(machine))).unwrap_or(server);
    [server, if action.callers(Key::AgentId).is_some() { format!("↳ {name}") } else { name }, status]
}

fn project(listed: &Listed) -> String {
    safe(listed.action.place.as_deref().map_or("", wording::project)).into()
}

fn action_line(
    listed: &Listed,
    gist: Option<String>,
    widths: [usize; 3],
    is_wide: bool,
    now: UnixMs,
) -> Line {
    let action = &listed.action;
    let cells = cells(action);
    // A row that is no call has no outcome or time to line up, and needs the room for its words.
    let cell = |column: usize| {
        if column == 0 || action.is_traffic() {
            pad(&cells[column], widths[column])
        } else {
            cells[column].clone()
        }
    };
    let [server, name, status] = std::array::from_fn(cell);
    let name = if action.is_traffic() { name } else { name + ":" };
    let plain = if action.is_traffic() { Style::new() } else { DIM };
    let took = if action.is_open() {
        let seconds = (now - action.began).max(0) / 1000;
        (UNSURE, format!("{:>4}:{:02}", seconds / 60, seconds % 60))
    } else {
        let columns = if action.is_traffic() { 7 } else { 0 };
        (Style::new(), format!("{:>columns$}", action.ms.map(time::duration).unwrap_or_default()))
    };
    let trust = match action.trust() {
        RowTrust::Unsound { .. } => Some((BAD, "NOT VERIFIED".into())),
        RowTrust::Pending if !action.is_open() => Some((UNSURE, "pending".into())),
        _ => None,
    };
    let notes = Some(listed.notes(", "))
        .filter(|notes| !notes.is_empty())
        .map(|notes| (DIM, shorten(&safe(&notes), 200)));
    let columns = [
        (DIM, time::local(action.began).rsplit(' ').next().unwrap_or_default().into()),
        (plain, server),
        (if action.is_tool() { BOLD } else { plain }, name),
        (outcome_style(action).unwrap_or(plain), status),
        took,
    ];
    let rest =
        [is_wide.then(|| (DIM, reference(action))), trust, gist.map(|gist| (Style::new(), gist)), notes];
    columns
        .into_iter()
        .chain(rest.into_iter().flatten())
        .filter(|(_, text)| !text.is_empty())
        .map(|(style, text)| (style, format!(" {text}")))
        .collect()
}

fn chain_line(chain: ChainState) -> Line {
    let rows = counted(chain.rows, "row");
    let extent = match chain.since {
        Some(since) => format!("the last {rows}, back to {}", time::local(since)),
        None if chain.rows == 1 => "the only row".into(),
        None => format!("all {rows}"),
    };
    let state = match chain {
        ChainState { breaks: 1.., .. } => {
            (BAD, format!("Chain BROKEN: {} in {extent}", counted(chain.breaks, "break")))
        }
        ChainState { rows: 0, .. } => (DIM, "Chain: no rows yet".into()),
        ChainState { unchained: 1.., .. } => {
            (UNSURE, format!("No chain covers {} of {extent}", chain.unchained))
        }
        _ => (GOOD, format!("Chain holds in {extent}")),
    };
    let replaced =
        (chain.replacements > 0).then(|| (DIM, format!("; {}", counted(chain.replacements, "new file"))));
    [state].into_iter().chain(replaced).collect()
}
