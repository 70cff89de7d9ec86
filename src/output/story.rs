//! `log` on a terminal: each conversation under a heading, each prompt above its calls, and one fitted line for each action.

use std::io::{self, Write};
use std::sync::Arc;

use clap::builder::styling::Style;

use super::line::{self, Line, cut, pad, width, width_of};
use super::listed::Listed;
use super::payload::{Secrets, Shown};
use super::terminal::{BAD, BOLD, DIM, UNSURE, safe};
use super::timeline::{outcome_style, reference};
use super::{detail, time, wording};
use crate::correlate::FactId;
use crate::format::{Compared, Event, Key, Reason, Seam};
use crate::query::changes::Changes;
use crate::query::payloads::{Needle, PayloadReader};
use crate::query::source_row::Role;
use crate::query::{Action, Note, RowTrust, who};

/// Names are padded to the longest under their prompt, unless that is longer than this.
const WIDEST_NAME: usize = 20;
/// How many characters of its line an excerpt has before the text that matched.
const LEAD_IN: usize = 24;

pub struct StoryLine {
    pub listed: Listed,
    /// The prompt that the action follows, which may be the action itself.
    pub prompt_id: Option<FactId>,
    /// That prompt, if the line before may not have had the same.
    pub prompt: Option<Listed>,
    pub excerpt: Option<Line>,
}

/// What the lines under one heading share.
#[derive(PartialEq)]
struct Heading {
    conversation: Option<Arc<str>>,
    day: String,
    who: String,
    machine: Option<Arc<str>>,
}

pub struct StoryWriter<W> {
    out: W,
    columns: usize,
    heading: Option<Heading>,
    /// The prompt that was printed last under this heading.
    prompt: Option<FactId>,
    name_width: usize,
    has_said_outside: bool,
}

impl<W: Write> StoryWriter<W> {
    pub fn new(out: W, columns: usize) -> Self {
        Self { out, columns, heading: None, prompt: None, name_width: 0, has_said_outside: false }
    }

    pub fn write(&mut self, batch: &[StoryLine]) -> io::Result<()> {
        let mut lines = Vec::new();
        for turn in batch.chunk_by(|one, next| one.prompt_id == next.prompt_id) {
            let names = turn
                .iter()
                .map(|line| &line.listed.action)
                .filter(|action| action.is_traffic())
                .map(|action| width(&name(action)));
            self.name_width = names.filter(|&width| width <= WIDEST_NAME).max().unwrap_or(0);
            turn.iter().for_each(|line| self.add(line, &mut lines));
        }
        self.out.write_all(line::paint(lines).as_bytes()).and_then(|()| self.out.flush())
    }

    fn add(&mut self, StoryLine { listed, prompt_id, prompt, excerpt }: &StoryLine, lines: &mut Vec<Line>) {
        let action = &listed.action;
        let heading = self.heading_of(action);
        let is_new = self.heading.as_ref() != Some(&heading);
        if is_new {
            lines.extend(self.heading.is_some().then(Line::new));
            lines.push(self.heading_line(&heading));
            (self.heading, self.has_said_outside) = (Some(heading), false);
        }
        let is_prompt = *prompt_id == Some(action.lead().id);
        if std::mem::replace(&mut self.prompt, *prompt_id) != *prompt_id && (is_prompt || prompt.is_some()) {
            lines.extend((!is_new).then(Line::new));
            lines.extend(prompt.as_ref().filter(|_| !is_prompt).map(|prompt| self.action_line(prompt)));
        }
        lines.push(self.action_line(listed));
        // Outside git every call would say the same, so that is said once under a heading.
        let is_outside =
            Changes::counts_of(action).is_some_and(|(compared, _)| compared == Compared::NoWorkTree);
        let changes = listed
            .changes
            .as_ref()
            .filter(|_| !is_outside || !std::mem::replace(&mut self.has_said_outside, true));
        lines
            .extend(changes.map(|words| cut(vec![(DIM, format!("{:11}{}", "", safe(words)))], self.columns)));
        lines.extend(
            excerpt
                .iter()
                .map(|excerpt| cut([vec![(DIM, " ".repeat(11))], excerpt.clone()].concat(), self.columns)),
        );
    }

    fn heading_of(&self, action: &Action) -> Heading {
        let (conversation, place) = (action.conversation.clone(), action.place.as_deref());
        let current = self.heading.as_ref().filter(|current| {
            conversation.is_some()
                && current.conversation == conversation
                && current.machine == action.machine
        });
        let who = match (current, action.seam) {
            // A row that says nothing of its place stays under its conversation's heading.
            (Some(current), _) if place.is_none() => current.who.clone(),
            (_, None) => "The log itself".into(),
            (_, Some(Seam::Stdio | Seam::Http)) if conversation.is_none() => {
                format!("The server {}", action.server())
            }
            _ => wording::harness_in(&action.callers(Key::Server).unwrap_or_default(), place),
        };
        Heading { conversation, day: time::day(action.began), who, machine: action.machine.clone() }
    }

    fn heading_line(&self, Heading { conversation, day, who, machine }: &Heading) -> Line {
        let machine = machine.as_ref().map(|machine| format!(" on {}", safe(machine))).unwrap_or_default();
        let id = conversation
            .as_deref()
            .map(|id| format!(", conversation {}", safe(who::short(id))))
            .unwrap_or_default();
        let tail = vec![(BOLD, format!("{machine}, {day}")), (DIM, id)];
        [cut(vec![(BOLD, safe(who).into())], self.columns.saturating_sub(width_of(&tail))), tail].concat()
    }

    /// The time, what it was, and at the right how it ended and its `REF`. What it was gets the room that is left.
    fn action_line(&self, Listed { action, gist, .. }: &Listed) -> Line {
        let is_users_prompt = action.evt == Some(Event::UserPrompt) && action.callers(Key::AgentId).is_none();
        let gist = gist.as_ref().map(|gist| safe(&gist.brief(action.place.as_deref())).into_owned());
        let mut what = match (is_users_prompt, action.is_traffic()) {
            (true, _) => vec![(BOLD, format!("{}  ", name(action))), (BOLD, gist.unwrap_or_default())],
            (_, true) => vec![
                (
                    Style::new(),
                    format!("  {}  ", pad(&name(action), self.name_width.max(width(&name(action))))),
                ),
                (Style::new(), gist.unwrap_or_default()),
            ],
            _ => vec![(DIM, format!("  {}  ", name(action))), (Style::new(), gist.unwrap_or_default())],
        };
        match action.trust() {
            RowTrust::Unsound { .. } => what.insert(0, (BAD, "NOT VERIFIED ".into())),
            RowTrust::Pending if !action.is_open() => {
                what.insert(1, (UNSURE, "(not in the ledger yet) ".into()))
            }
            _ => {}
        }
        let notes =
            Vec::from_iter(action.notes.iter().filter(|note| is_everyday(note, action)).map(wording::note));
        let gap = if what.last().is_some_and(|(_, gist)| gist.is_empty()) { "" } else { "  " };
        what.extend((!notes.is_empty()).then(|| (DIM, format!("{gap}{}", safe(&notes.join(", "))))));

        let outcome = Some(wording::outcome(action)).filter(|word| !word.is_empty()).map(|word| {
            let took = action.ms.map(time::duration).unwrap_or_default();
            [(outcome_style(action).unwrap_or_default(), format!("  {word}")), (DIM, format!(" {took:>7}"))]
        });
        let tail =
            Line::from_iter(outcome.into_iter().flatten().chain([(DIM, format!("  {}", reference(action)))]));
        let start = vec![(DIM, format!("{}  ", time::minute(action.began)))];
        let room = self.columns.saturating_sub(width_of(&start) + width_of(&tail));
        let what = cut(what, room);
        let fill = vec![(Style::new(), " ".repeat(room.saturating_sub(width_of(&what))))];
        [start, what, fill, tail].concat()
    }
}

/// An action's name, marked if a subagent made it. It is safe for a terminal.
fn name(action: &Action) -> String {
    let mut name = safe(&wording::name_with_server(action)).into_owned();
    if action.is_message() || action.evt == Some(Event::TurnChanges) {
        name[..1].make_ascii_uppercase();
    }
    if action.callers(Key::AgentId).is_some() { format!("↳ {name}") } else { name }
}

/// Notes on how rows were matched come with `--all`, and so does a reason that the outcome's word gives already.
fn is_everyday(note: &Note, action: &Action) -> bool {
    match note {
        Note::Pairing(_) | Note::JoinInferred | Note::JoinAmbiguous | Note::ProposalInferred => false,
        Note::MadeByScript(_) | Note::FailureSeenByGateway | Note::Recovered => false,
        Note::Reason(reason) if *reason == Reason::NoEndEvent.to_string() => false,
        Note::Reason(_) => !matches!(wording::outcome(action), "refused" | "interrupted" | "rejected"),
        _ => true,
    }
}

/// The first line of an action's payloads that holds the needle, from a little before that.
pub fn excerpt(action: &Action, needle: &Needle, reader: &mut PayloadReader, secrets: Secrets) -> Line {
    let mut payloads = reader.all(action);
    payloads.retain(|payload| {
        payload.named.role != Role::ResumeId
            && payload.content.json().is_some_and(|json| needle.is_in_json(json))
    });
    let Some(payload) = payloads.first() else { return Line::new() };
    let label = (DIM, format!("{}: ", detail::role_name(payload.named.role).to_lowercase()));
    let lines = Shown::of(payload, secrets).map(|shown| shown.outline()).unwrap_or_default();
    let Some((found, line)) = lines.iter().find_map(|line| Some((needle.find_in(line)?, line))) else {
        return vec![
            label,
            (DIM, "(the text is masked or escaped there; `show REF --reveal` has it)".into()),
        ];
    };
    let before = line[..found.start].trim_start_matches([' ', '│']);
    let kept = before.char_indices().rev().nth(LEAD_IN).map_or(before.into(), |(at, _)| {
        format!("…{}", before[at..].split_once(' ').map_or(&before[at..], |(_, words)| words))
    });
    vec![
        label,
        (Style::new(), kept),
        (UNSURE.bold(), line[found.clone()].into()),
        (Style::new(), line[found.end..].into()),
    ]
}
