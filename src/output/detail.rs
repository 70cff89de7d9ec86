//! One entry in full, as lines of styled text. `show` prints them, and `watch` has them in its pane.

use std::mem::discriminant;

use clap::builder::styling::Style;

use super::payload::{Secrets, Shown};
use super::terminal::{BAD, BOLD, DIM, UNSURE, safe};
use super::timeline::{reference, status_style};
use super::{time, wording};
use crate::format::{Key, Status};
use crate::ledger::sealed::Unopened;
use crate::query::payloads::{Content, Payload, PayloadReader};
use crate::query::prompts::Relation;
use crate::query::source_row::{Role, SourceRow, View, short_ref};
use crate::query::{Entry, who};

/// Pieces of text that are safe for a terminal.
pub type Line = Vec<(Style, String)>;

pub fn fact(label: &str, style: Style, value: &str) -> Line {
    vec![(DIM, format!("  {label:<14}")), (style, safe(value).into())]
}

pub fn headline(entry: &Entry) -> Line {
    let status = entry.status.map_or((DIM, ""), |status| (status_style(status), Status::word(status)));
    let ms = entry.ms.map(time::duration).unwrap_or_default();
    let reference = reference(entry);
    let parts = [(DIM, reference.trim()), (BOLD, &safe(wording::name(entry))), status, (Style::new(), &ms)];
    parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .enumerate()
        .map(|(index, (style, text))| (style, format!("{}{text}", if index == 0 { "" } else { "  " })))
        .collect()
}

/// When it happened, who did it, and which seams saw it. `place` says where a row stands.
pub fn facts(entry: &Entry, place: impl Fn(&SourceRow) -> String) -> Vec<Line> {
    let who = &entry.who;
    let conversation = who.conversation.as_deref().map(|conversation| {
        let turn = who.turn_id.as_ref().map(|turn| format!(", turn {turn}")).unwrap_or_default();
        format!("{}{turn}", who::short(conversation))
    });
    let subagent = who.agent_id.as_ref().map(|id| match &who.agent_type {
        Some(kind) => format!("{kind} ({id})"),
        None => id.clone(),
    });
    let facts = [
        ("Began", Some(time::local(entry.time))),
        ("Recorded", entry.ids.chain.as_ref().map(|_| time::local(entry.written))),
        ("Server", Some(entry.server.clone())),
        ("Session", Some(entry.session.clone())),
        ("Conversation", conversation),
        ("Subagent", subagent),
        ("Model", who.model.clone()),
        ("Mode", who.permission_mode.clone()),
        ("Principal", who.principal.clone()),
        ("Reconciled", entry.class.map(|class| class.word().into())),
        ("Notes", Some(wording::notes(entry, ", "))),
    ];
    let seen = entry.rows.iter().map(|row| {
        let [seam, evt, tool] = [Key::Seam, Key::Evt, Key::Tool].map(|key| row.field(key));
        let chain = row.chain().map(|chain| short_ref(&chain).to_owned());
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

/// The prompts behind an entry, and then its own payloads. Those that would only repeat another are left out.
pub fn sections<'a>(
    entry: &'a Entry,
    prompts: &[(Relation, &'a Entry)],
    reader: &mut PayloadReader,
) -> Vec<Section<'a>> {
    let mut sections = Vec::new();
    for &(relation, prompt) in prompts {
        let name = match relation {
            Relation::SameTurn => "Prompt",
            Relation::LatestBefore => "Latest prompt before it",
            Relation::ToSubagent => "Prompt to the subagent",
        };
        let heading = format!("{name} ({}, {})", reference(prompt), time::local(prompt.time));
        sections.extend(
            reader.all(prompt).into_iter().map(|payload| Section { heading: heading.clone(), payload }),
        );
    }
    let first_own = sections.len();
    for payload in reader.all(entry) {
        if !sections[first_own..].iter().any(|earlier| repeats(&payload, &earlier.payload)) {
            let view = match (payload.row.view, payload.named.role) {
                (View::Own, _) => "",
                (View::Hook, _) => ", as the hook saw it",
                (View::Model, Role::Result) => ", as it went back to the model",
                (View::Model, _) => ", as the model gave them",
            };
            sections.push(Section { heading: format!("{}{view}", role_name(payload.named.role)), payload });
        }
    }
    sections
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
        let indented = body.into_iter().map(|(style, text)| vec![(style, format!("  {text}"))]);
        [Vec::new(), vec![(BOLD, self.heading.clone())]].into_iter().chain(indented).collect()
    }
}
