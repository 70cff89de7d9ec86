//! One action in full, as lines of styled text. `show` prints them, and `watch` has them in its pane.

use std::mem::discriminant;

use clap::builder::styling::Style;

use super::line::{self, Line};
use super::payload::{Secrets, Shown};
use super::terminal::{BAD, BOLD, DIM, UNSURE, safe};
use super::timeline::{reference, status_style};
use super::{changes, diff};
use super::{time, wording};
use crate::correlate::{Basis, Part};
use crate::format::{Key, Status};
use crate::ledger::sealed::Unopened;
use crate::protocol::harness::Work;
use crate::query::changes::Changes;
use crate::query::payloads::{Content, Payload, PayloadReader};
use crate::query::prompts::Relation;
use crate::query::source_row::{Role, SourceRow, View, short_ref};
use crate::query::{Action, who};

/// The column at which the value of a [`fact`] begins.
pub const FACT_INDENT: usize = 16;
/// About how long a line in a list of changes is.
const BYTES_A_FILE: usize = 80;

pub fn fact(label: &str, style: Style, value: &str) -> Line {
    vec![(DIM, format!("  {label:<0$}", FACT_INDENT - 2)), (style, safe(value).into())]
}

pub fn headline(action: &Action) -> Line {
    let status = action.status.map_or((DIM, ""), |status| (status_style(status), Status::word(status)));
    let ms = action.ms.map(time::duration).unwrap_or_default();
    let reference = reference(action);
    let name = wording::name(action);
    let parts = [(DIM, reference.trim()), (BOLD, &safe(&name)), status, (Style::new(), &ms)];
    parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .enumerate()
        .map(|(index, (style, text))| (style, format!("{}{text}", if index == 0 { "" } else { "  " })))
        .collect()
}

/// When it happened, who did it, and which seams saw it. `place` says where a row stands.
pub fn facts(action: &Action, place: impl Fn(&SourceRow) -> String) -> Vec<Line> {
    let conversation = action.conversation.as_deref().map(|conversation| {
        let turn = action.callers(Key::TurnId).map(|turn| format!(", turn {turn}")).unwrap_or_default();
        format!("{}{turn}", who::short(conversation))
    });
    let subagent = action.callers(Key::AgentId).map(|id| match action.callers(Key::AgentType) {
        Some(kind) => format!("{kind} ({id})"),
        None => id.into(),
    });
    let facts = [
        ("Began", Some(time::local(action.began))),
        ("Recorded", action.chain().map(|_| time::local(action.written))),
        ("Server", Some(action.server().into())),
        ("Session", action.field(Key::Session).map(String::from)),
        ("Conversation", conversation),
        ("Directory", action.place.as_ref().map(|place| place.directory.clone())),
        ("Branch", action.place.as_ref().and_then(|place| place.branch.clone())),
        ("Changes", Changes::counts_of(action).map(changes::fact)),
        ("Subagent", subagent),
        ("Model", action.model().map(String::from)),
        ("Mode", action.callers(Key::PermissionMode).map(String::from)),
        ("Machine", action.machine.as_deref().map(String::from)),
        ("Principal", action.principal.as_deref().map(String::from)),
        ("Reconciled", action.class.map(|class| class.word().into())),
        ("Notes", Some(wording::notes(action, ", "))),
    ];
    let seen = action.rows.iter().map(|row| {
        let [seam, evt, tool] = [Key::Seam, Key::Evt, Key::Tool].map(|key| row.field(key));
        let chain = row.chain().map(|chain| short_ref(&chain).to_owned().into());
        let parts = [seam, evt, tool, chain].into_iter().flatten().collect::<Vec<_>>();
        ("Row", Some(format!("{}, {}", parts.join(" "), place(row))))
    });
    let known = facts.into_iter().chain(seen).filter_map(|(label, value)| Some((label, value?)));
    known
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| fact(label, Style::new(), &value))
        .collect()
}

/// A payload under its heading.
pub struct Section<'a> {
    pub heading: String,
    pub payload: Payload<'a>,
}

/// The prompts behind an action, and then its own payloads. Those that would only repeat another are left out.
pub fn sections<'a>(
    action: &'a Action,
    prompts: &[(Relation, &'a Action)],
    reader: &mut PayloadReader,
) -> Vec<Section<'a>> {
    let mut sections = Vec::new();
    for &(relation, prompt) in prompts {
        let name = match relation {
            Relation::SameTurn => "Prompt",
            Relation::LatestBefore => "Latest prompt before it",
            Relation::ToSubagent => "Prompt to the subagent",
        };
        let heading = format!("{name} ({}, {})", reference(prompt), time::local(prompt.began));
        let text = reader.all(prompt).into_iter().find(|payload| payload.named.role == Role::Prompt);
        sections.extend(text.map(|payload| Section { heading, payload }));
    }
    let first_own = sections.len();
    for payload in reader.all(action) {
        if !sections[first_own..].iter().any(|earlier| repeats(&payload, &earlier.payload)) {
            let view = match (payload.row.view, payload.named.role) {
                (View::Own, _) => "",
                (_, Role::Changes) if payload.row.part != Part::Hook(Basis::Ambiguous) => "",
                _ if payload.row.part == Part::Hook(Basis::Ambiguous) => {
                    ", as a hook saw it or another such call"
                }
                (View::Hook, _) => ", as the hook saw it",
                (View::Model, Role::Result) => ", as it went back to the model",
                (View::Model, _) => ", as the model gave them",
            };
            sections.push(Section { heading: format!("{}{view}", role_name(payload.named.role)), payload });
        }
    }
    sections
}

/// The lines of an action's sections for a person, who sees an edit once and as a diff. `room` is about how many bytes of each payload to show.
/// Only prose is wrapped to `columns`, so that a command can be copied.
pub fn for_a_person(
    action: &Action,
    sections: &[Section],
    secrets: Secrets,
    room: usize,
    columns: usize,
) -> Vec<Line> {
    let (mut lines, mut shown_diff) = (Vec::new(), None);
    for section @ Section { payload, .. } in sections {
        let role = payload.named.role;
        let is_edit = action.work() == Work::Edit && matches!(role, Role::Arguments | Role::RanArguments);
        let json = payload.content.json().filter(|_| is_edit);
        match json
            .and_then(|json| diff::of_edit(&Shown::start(role, json, secrets, room), action.place.as_deref()))
        {
            Some(diff) if shown_diff.as_ref() == Some(&diff) => {}
            Some(diff) => {
                let heading = if shown_diff.is_none() { "Edit" } else { &section.heading };
                lines.extend(under(heading, diff.clone()));
                shown_diff = Some(diff);
            }
            // The result of an edit that went well only tells the edit again.
            None if role == Role::Result
                && shown_diff.is_some()
                && action.status == Some(Status::Ok)
                && payload.content.json().is_some() => {}
            None if matches!(role, Role::Prompt | Role::Reply) => lines.extend(
                section.lines(secrets, room).into_iter().flat_map(|line| line::wrap(line, columns, 2)),
            ),
            None => lines.extend(section.lines(secrets, room)),
        }
    }
    lines
}

fn under(heading: &str, body: Vec<(Style, String)>) -> Vec<Line> {
    let indented = body.into_iter().map(|(style, text)| vec![(style, format!("  {text}"))]);
    [Vec::new(), vec![(BOLD, heading.into())]].into_iter().chain(indented).collect()
}

pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Command => "Command",
        Role::Prompt => "Prompt",
        Role::Arguments => "Arguments",
        Role::Params => "Parameters",
        Role::RanArguments => "Arguments that it ran with",
        Role::InputResponses => "Input responses",
        Role::RequestState => "Request state",
        Role::Uri => "URI",
        Role::TaskId => "Task id",
        Role::Result => "Result",
        Role::Reply => "Reply",
        Role::Changes => "Changes during it",
        Role::ResumeId => "The harness's id of the conversation",
    }
}

fn repeats(later: &Payload, earlier: &Payload) -> bool {
    let is_alike = match (&earlier.content, &later.content) {
        (Content::Opened(one), Content::Opened(other)) => one.plain_digest == other.plain_digest,
        (Content::Unopened(one), Content::Unopened(other)) => discriminant(one) == discriminant(other),
        _ => {
            earlier.named.digest == later.named.digest
                && (earlier.content.json().is_some() || later.content.json().is_none())
        }
    };
    match (earlier.named.role, later.named.role) {
        (Role::Arguments, Role::RanArguments) => is_alike,
        // These are parts of the parameters.
        (
            Role::Params,
            Role::Arguments | Role::Uri | Role::TaskId | Role::InputResponses | Role::RequestState,
        ) => later.content.json().is_none() || earlier.content.json().is_some(),
        (one, other) => one == other && is_alike && (later.row.view != View::Own || one != Role::Result),
    }
}

impl Section<'_> {
    /// `room` is about how many bytes of the payload to show.
    pub fn lines(&self, secrets: Secrets, room: usize) -> Vec<Line> {
        let list = self.payload.content.json().filter(|_| self.payload.named.role == Role::Changes);
        if let Some(list) = list.and_then(|json| serde_json::from_slice(json).ok()) {
            return under(
                &self.heading,
                changes::lines(&changes::with_secrets(list, secrets), room / BYTES_A_FILE),
            );
        }
        let body = match (&self.payload.content, self.payload.content.json()) {
            (_, Some(json)) => Shown::start(self.payload.named.role, json, secrets, room)
                .outline()
                .into_iter()
                .map(|line| (Style::new(), line))
                .collect(),
            (Content::Unopened(why @ Unopened::Altered(_)), _) => vec![(BAD, safe(&why.to_string()).into())],
            (Content::Unopened(why), _) => vec![(UNSURE, safe(&why.to_string()).into())],
            _ => vec![(DIM, format!("only its digest was kept: {}", safe(&self.payload.named.digest)))],
        };
        under(&self.heading, body)
    }
}
