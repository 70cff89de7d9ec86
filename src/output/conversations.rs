//! What `conversations` prints.

use clap::builder::styling::Style;
use serde::Serialize;

use super::gist::Gist;
use super::line::{self, Line, cut, width_of};
use super::payload::{Secrets, Shown};
use super::terminal::{BAD, BOLD, DIM, safe};
use super::{changes, time, wording};
use crate::clients::shell_line;
use crate::english::counted;
use crate::query::changes::ConversationChanges;
use crate::query::conversations::Conversation;
use crate::query::payloads::PayloadReader;
use crate::query::{RecordError, Timeline, who};

/// A conversation as it is listed. `docs/guides/my-machine.md` has the fields of the JSON.
#[derive(Serialize)]
pub struct ListedConversation<'a> {
    id: &'a str,
    harness: &'a str,
    machine: Option<&'a str>,
    directory: Option<&'a str>,
    repository: Option<&'a str>,
    branch: Option<&'a str>,
    first: String,
    last: String,
    prompts: usize,
    calls: u64,
    failures: u64,
    prompt: Option<Shown>,
    #[serde(flatten)]
    changes_json: serde_json::Value,
    pub(super) calls_compared: u64,
    calls_not_compared: u64,
    #[serde(skip)]
    pub(super) changes: ConversationChanges,
    /// The shell command that resumes it.
    pub resume: Option<String>,
    #[serde(skip)]
    gist: Option<Gist>,
    #[serde(skip)]
    conversation: &'a Conversation,
}

impl<'a> ListedConversation<'a> {
    pub fn new(
        conversation: &'a Conversation,
        timeline: &Timeline,
        reader: &mut PayloadReader,
        secrets: Secrets,
    ) -> Result<Self, RecordError> {
        let first_prompt = timeline.load(&conversation.prompts[..conversation.prompts.len().min(1)])?.pop();
        let place = conversation.place.as_ref();
        let mut changes =
            ConversationChanges::read(timeline, &conversation.rows_with_changes, place, reader)?;
        changes.list = changes::with_secrets(changes.list, secrets);
        let (calls_compared, calls_not_compared) = conversation.calls_compared(timeline);
        // With nothing compared, an empty list would claim that nothing changed.
        let list =
            (calls_compared > 0 || !conversation.rows_with_changes.is_empty()).then_some(&changes.list);
        Ok(Self {
            changes_json: serde_json::json!({
                "changes": list.map(|list| &list.changes),
                "commits": list.map(|list| &list.commits),
                "unlisted_changes": changes.list.unlisted,
                "unlisted_commits": changes.unlisted_commits,
            }),
            calls_compared,
            calls_not_compared,
            changes,
            id: who::short(&conversation.id),
            harness: &conversation.harness_name,
            machine: conversation.machine.as_deref(),
            directory: place.map(|place| &*place.directory),
            repository: place.and_then(|place| place.repository.as_deref()),
            branch: place.and_then(|place| place.branch.as_deref()),
            first: time::utc_millis(conversation.first),
            last: time::utc_millis(conversation.last),
            prompts: conversation.prompts.len(),
            calls: conversation.calls,
            failures: conversation.failures,
            prompt: first_prompt.as_ref().and_then(|prompt| Shown::of(&reader.input(prompt)?, secrets)),
            resume: conversation.resume_id(timeline, reader)?.and_then(|id| resume_command(conversation, id)),
            gist: first_prompt.and_then(|prompt| Gist::of(&prompt, reader, secrets)),
            conversation,
        })
    }

    fn changes_in_brief(&self) -> Option<String> {
        let gaps = (self.calls_not_compared > 0)
            .then(|| format!("files not compared for {}", counted(self.calls_not_compared, "call")));
        changes::of_conversation(&self.changes)
            .into_iter()
            .chain(gaps)
            .reduce(|found, gaps| format!("{gaps}; {found}"))
    }

    fn facts(&self, columns: usize) -> Line {
        let last = &self.conversation.last;
        let start = vec![
            (BOLD, format!("{}  ", safe(self.id))),
            (Style::new(), format!("{}  ", time::day_and_minute(*last))),
        ];
        let failures = (self.failures > 0).then(|| (BAD, format!(", {} failed", self.failures)));
        let counts = Line::from_iter(
            [(Style::new(), format!(", {}", counted(self.calls, "call")))].into_iter().chain(failures),
        );
        let who = vec![(Style::new(), safe(&who_had(self.conversation)).into())];
        let room = columns.saturating_sub(width_of(&start) + width_of(&counts));
        [start, cut(who, room), counts].concat()
    }
}

/// `claude-code in shop (main)`, with the machine if the conversation was read from a collector.
fn who_had(Conversation { harness_name, place, machine, .. }: &Conversation) -> String {
    wording::on_machine(wording::harness_in(harness_name, place.as_ref()), machine.as_deref())
}

/// A harness looks for a conversation among those of the working directory, so the command goes there first.
fn resume_command(conversation: &Conversation, id: String) -> Option<String> {
    // An id comes from outside, and must not become an option of the harness.
    let id = Some(id).filter(|id| id.starts_with(|char: char| char.is_ascii_alphanumeric()))?;
    // The transcript that the harness would resume is on the other machine.
    let id = Some(id).filter(|_| conversation.machine.is_none())?;
    let resume = format!("{} {}", conversation.harness?.profile().resume?, shell_line(&[id]));
    let cd = conversation
        .place
        .as_ref()
        .map(|place| format!("{} && ", shell_line(&["cd".into(), place.directory.clone()])));
    Some(cd.unwrap_or_default() + &resume)
}

/// Up to three lines for each conversation, and then what to do with one.
pub fn for_terminal(listed: &[ListedConversation], columns: usize) -> String {
    let mut lines = Vec::new();
    for one in listed {
        lines.push(one.facts(columns));
        let prompt = one.gist.as_ref().map(|gist| gist.brief(one.conversation.place.as_ref()));
        lines.extend(
            prompt.map(|prompt| cut(vec![(Style::new(), format!("{:10}{}", "", safe(&prompt)))], columns)),
        );
        let changes = one.changes_in_brief();
        lines.extend(changes.map(|words| cut(vec![(DIM, format!("{:10}{}", "", safe(&words)))], columns)));
    }
    lines.extend([
        Line::new(),
        vec![(DIM, "`arcaeon-adapter show ID` sums one up, and says how to resume it.".into())],
    ]);
    if let Some(resume) = listed.first().and_then(|latest| latest.resume.as_ref()) {
        lines.extend([
            vec![(DIM, "To resume the latest:".into())],
            vec![(Style::new(), format!("  {}", safe(resume)))],
        ]);
    }
    line::paint(lines)
}

pub fn for_pipe(listed: &[ListedConversation]) -> String {
    let line = |one: &ListedConversation| {
        let last = &one.conversation.last;
        let (who, counts) = (who_had(one.conversation), wording::calls_and_failures(one.calls, one.failures));
        let prompt = one.gist.as_ref().map(|gist| format!("  {}", gist.quoted())).unwrap_or_default();
        let changes = one.changes_in_brief().map(|words| format!("  ({})", safe(&words))).unwrap_or_default();
        format!("{}  {}  {}  {counts}{prompt}{changes}\n", safe(one.id), time::local(*last), safe(&who))
    };
    listed.iter().map(line).collect()
}

pub fn json_line(value: &impl Serialize) -> String {
    format!("{}\n", safe(&serde_json::to_string(value).expect("its keys are strings")))
}
