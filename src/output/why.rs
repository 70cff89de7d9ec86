//! What `why` prints.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::styling::Style;
use serde::Serialize;

use super::conversations::json_line;
use super::gist::Gist;
use super::line::{self, Line, cut, width_of};
use super::payload::{Secrets, Shown};
use super::terminal::{BOLD, DIM, UNSURE, safe};
use super::timeline::reference;
use super::{changes, time, wording};
use crate::english::counted;
use crate::format::changes::{Activity, ChangeList, Commit, FileChange};
use crate::format::{Event, Key, Status};
use crate::query::changes::{FileSubject, Subject};
use crate::query::payloads::PayloadReader;
use crate::query::prompts::Relation;
use crate::query::why::{FileNow, Finding, Hit, Why};
use crate::query::{Action, who};

/// How many files are shown of one call.
const FILES: usize = 10;

pub struct Answer<'a> {
    pub why: &'a Why,
    pub subject: &'a Subject,
    /// The subject as the user gave it.
    pub given: &'a str,
    /// Filters have left some calls out.
    pub is_narrowed: bool,
    pub secrets: Secrets,
}

impl Answer<'_> {
    pub fn text(&self, reader: &mut PayloadReader, columns: usize) -> String {
        let wrapped =
            |style, text: &str, indent| line::wrap(vec![(style, safe(text).into())], columns, indent);
        let mut lines = wrapped(BOLD, &self.headline(), 0);
        lines.extend(self.hit_lines(&self.why.hits, reader, columns));
        if !self.why.led_to_it.is_empty() {
            lines.push(Line::new());
            lines.extend(wrapped(BOLD, "What changed before it in that conversation, newest first:", 0));
            lines.extend(self.hit_lines(&self.why.led_to_it, reader, columns));
        }
        let more =
            (self.why.more > 0).then(|| format!("And {} earlier; --limit N lists more.", self.why.more));
        let unseen = self.unseen();
        let heading = (!unseen.is_empty()).then_some("This could not look into:");
        lines.extend((!self.why.hits.is_empty() && (more.is_some() || heading.is_some())).then(Line::new));
        lines.extend(more.iter().flat_map(|more| wrapped(DIM, more, 0)));
        lines.extend(heading.into_iter().flat_map(|heading| wrapped(UNSURE, heading, 0)));
        lines.extend(unseen.iter().flat_map(|words| wrapped(Style::new(), &format!("  {words}"), 4)));
        if self.why.hits.is_empty() {
            lines.extend(wrapped(DIM, &self.limits(), 0));
            // A branch's name, or too few digits, is taken for a file's.
            if matches!(self.subject, Subject::File(file) if !file.path.exists() && !self.given.contains(['/', '.']))
            {
                lines.extend(wrapped(
                    DIM,
                    "No file has that name now. For a commit, give HEAD or seven digits of its id.",
                    0,
                ));
            }
        }
        line::paint(lines)
    }

    fn headline(&self) -> String {
        let (given, Why { hits, more, compared, .. }) = (self.given, self.why);
        let among = if self.is_narrowed { " that the filters accept" } else { "" };
        let is_turn = |hit: &&Hit| hit.action.evt == Some(Event::TurnChanges);
        let what = match hits.iter().filter(is_turn).count() {
            0 => counted(hits.len() as u64 + more, "call"),
            turns if turns == hits.len() && *more == 0 => counted(turns as u64, "turn"),
            _ => format!("{} calls and turns", hits.len() as u64 + more),
        };
        let calls = counted(*compared, "call");
        match (self.subject, self.why.finding(self.subject)) {
            (Subject::Commit(..), Finding::Found | Finding::FolderDeleted) => {
                format!("Commit {given} was made during {what}.")
            }
            (Subject::Commit(..), Finding::NoRecordedCall) => {
                format!("No recorded call made commit {given}, among {calls}{among}.")
            }
            (Subject::Commit(..), Finding::CouldNotLook) => {
                format!("Could not look: it is not known whether a call made commit {given}.")
            }
            (Subject::File(_), Finding::Found) => {
                format!("{given} changed during {what}. {}", self.state_now())
            }
            (Subject::File(_), Finding::FolderDeleted) => {
                format!("The folder around {given} was deleted, with whatever it held.")
            }
            (Subject::File(_), Finding::NoRecordedCall) => {
                format!("No recorded call changed {given}, among {calls} in its work tree{among}.")
            }
            (Subject::File(_), Finding::CouldNotLook) => {
                let hint = if hits.is_empty() {
                    String::new()
                } else {
                    format!(" The folder around it changed during {what}.")
                };
                format!("Could not look: it is not known whether a call changed {given}.{hint}")
            }
        }
    }

    fn state_now(&self) -> String {
        let all = Vec::from_iter(self.why.files_now.values().copied());
        let is_itself = |path: &PathBuf| matches!(self.subject, Subject::File(file) if file.path == *path);
        let count = |test: &dyn Fn(&FileNow) -> bool| all.iter().filter(|now| test(now)).count();
        match all[..] {
            [now] if self.why.files_now.keys().all(is_itself) => match now {
                FileNow::AsLeft => "It is still as the last one left it.".into(),
                FileNow::StillGone => "It is still gone.".into(),
                FileNow::Gone => "It has been deleted since.".into(),
                FileNow::Back => "It has come back since.".into(),
                FileNow::Changed => "It has changed since.".into(),
                FileNow::AsLeftEarlier(index) => {
                    format!(
                        "It is now as {} left it, which was not the last.",
                        reference(&self.why.hits[index].action)
                    )
                }
                FileNow::Unknown => "Whether it has changed since is not known.".into(),
            },
            _ => {
                let (same, unknown) = (
                    count(&|now| matches!(now, FileNow::AsLeft | FileNow::StillGone)),
                    count(&|now| *now == FileNow::Unknown),
                );
                let parts = [
                    (same, "still as left"),
                    (all.len() - same - unknown, "changed since"),
                    (unknown, "not known"),
                ];
                let parts = parts
                    .into_iter()
                    .filter(|&(count, _)| count > 0)
                    .map(|(count, words)| format!("{count} {words}"));
                format!("Of the paths below: {}.", Vec::from_iter(parts).join(", "))
            }
        }
    }

    /// Each thing that may hide a change.
    fn unseen(&self) -> Vec<String> {
        let Why { hits, blind_spots, compared, lacks_rows, .. } = self.why;
        let is_settled = matches!(self.subject, Subject::Commit(..)) && !hits.is_empty();
        let calls =
            blind_spots.iter().filter(|_| !is_settled).map(|(&(blind_spot, is_call), &(count, latest))| {
                let when = format!(
                    "{}{}",
                    if count == 1 { "" } else { "the latest " },
                    time::day_and_minute(latest)
                );
                format!(
                    "{} ({when}), {}",
                    counted(count, if is_call { "call" } else { "turn" }),
                    changes::blind_spot(blind_spot)
                )
            });
        let has_no_calls = hits.is_empty() && blind_spots.is_empty() && *compared == 0;
        let place = match self.subject {
            Subject::File(file) if file.roots.is_empty() && hits.is_empty() => {
                Some(format!("{}, which is in no git work tree", file.path.display()))
            }
            Subject::File(FileSubject { ignored_folder: Some(folder), .. }) => Some(format!(
                "{}, which git ignores or keeps for itself, and which no scan enters",
                folder.display()
            )),
            _ => has_no_calls
                .then(|| "that repository, where no hook has recorded a call that can write".into()),
        };
        let lost = (*lacks_rows && !is_settled)
            .then(|| "rows that are lost, altered or expired; `verify --complete` says which".into());
        place.into_iter().chain(calls).chain(lost).collect()
    }

    fn limits(&self) -> String {
        let elsewhere = match self.why.without_place {
            0 => String::new(),
            count => format!(", {} that no hook has given a directory", counted(count, "call")),
        };
        format!(
            "Never compared: what happens between turns{elsewhere}, and what a command does outside its own work tree."
        )
    }

    /// A heading and a prompt are given once for the hits that share them.
    fn hit_lines(&self, hits: &[Hit], reader: &mut PayloadReader, columns: usize) -> Vec<Line> {
        let (mut lines, mut last_prompts) = (Vec::new(), None);
        for Hit { action, prompts, list } in hits {
            let ids = Vec::from_iter(prompts.iter().map(|(_, prompt)| prompt.lead().id));
            if last_prompts.replace((&action.conversation, ids.clone())) != Some((&action.conversation, ids))
            {
                let who = wording::harness_in(
                    &action.callers(Key::Server).unwrap_or_default(),
                    action.place.as_deref(),
                );
                let id = who::short(action.conversation.as_deref().unwrap_or_default());
                let who = wording::on_machine(who, action.machine.as_deref());
                let heading = format!("{who}, {}, conversation {id}", time::day(action.began));
                lines.extend([Line::new(), cut(vec![(BOLD, safe(&heading).into())], columns)]);
                for (relation, prompt) in prompts {
                    let label = if *relation == Relation::ToSubagent { "↳ Prompt" } else { "Prompt" };
                    lines.push(self.action_line(prompt, label, reader, columns));
                }
            }
            lines.push(self.action_line(
                action,
                &format!("  {}", wording::name_with_server(action)),
                reader,
                columns,
            ));
            let listed = changes::lines(&changes::with_secrets(list.clone(), self.secrets), FILES);
            lines.extend(listed.into_iter().flat_map(|(style, text)| {
                line::wrap(vec![(style, format!("{:11}{text}", ""))], columns, 21)
            }));
        }
        lines
    }

    fn action_line(&self, action: &Action, label: &str, reader: &mut PayloadReader, columns: usize) -> Line {
        let gist = Gist::of(action, reader, self.secrets).map(|gist| gist.brief(action.place.as_deref()));
        let outcome = Some(wording::outcome(action))
            .filter(|_| !matches!(action.status, None | Some(Status::Ok | Status::Unknown)));
        let tail = vec![
            (UNSURE, outcome.map(|word| format!("  {word}")).unwrap_or_default()),
            (DIM, format!("  {}", reference(action))),
        ];
        let words = format!("{label}  {}", gist.unwrap_or_default());
        let what = vec![
            (DIM, format!("{}  ", time::minute(action.began))),
            (Style::new(), safe(words.trim_end()).into()),
        ];
        let room = columns.saturating_sub(width_of(&tail));
        let fill = if columns == usize::MAX { 0 } else { room.saturating_sub(width_of(&what)) };
        [cut(what, room), vec![(Style::new(), " ".repeat(fill))], tail].concat()
    }

    pub fn json(&self, reader: &mut PayloadReader) -> String {
        let Why { hits, led_to_it, more, compared, files_now, .. } = self.why;
        let all = hits.iter().chain(led_to_it).map(|hit| {
            (changes::with_secrets(hit.list.clone(), self.secrets), During::of(hit, reader, self.secrets))
        });
        let all: Vec<(ChangeList, During)> = all.collect();
        let now = files_now
            .iter()
            .map(|(path, now)| (changes::masked_path(&path.to_string_lossy(), self.secrets), now_word(*now)));
        json_line(&Json {
            answer: self.why.finding(self.subject),
            changes: all
                .iter()
                .flat_map(|(list, during)| list.changes.iter().map(move |what| With { what, during }))
                .collect(),
            commits: all
                .iter()
                .flat_map(|(list, during)| list.commits.iter().map(move |what| With { what, during }))
                .collect(),
            now: now.collect(),
            more: *more,
            calls_compared: *compared,
            not_seen: self.unseen(),
        })
    }
}

fn now_word(now: FileNow) -> &'static str {
    match now {
        FileNow::AsLeft | FileNow::StillGone => "as_left",
        FileNow::Gone | FileNow::Back | FileNow::Changed | FileNow::AsLeftEarlier(_) => "changed",
        FileNow::Unknown => "unknown",
    }
}

/// `docs/reference/changes.md` lists the fields.
#[derive(Serialize)]
struct Json<'a> {
    answer: Finding,
    changes: Vec<With<'a, FileChange>>,
    commits: Vec<With<'a, Commit>>,
    now: BTreeMap<String, &'static str>,
    more: u64,
    calls_compared: u64,
    not_seen: Vec<String>,
}

#[derive(Serialize)]
struct With<'a, T> {
    #[serde(flatten)]
    what: &'a T,
    #[serde(flatten)]
    during: &'a During,
}

#[derive(Serialize)]
struct During {
    root: String,
    during: &'static str,
    #[serde(rename = "ref")]
    reference: Option<String>,
    started: String,
    conversation: Option<String>,
    machine: Option<String>,
    tool: Option<String>,
    gist: Option<String>,
    prompt: Option<Shown>,
    overlaps: Vec<Activity>,
}

impl During {
    fn of(Hit { action, prompts, list }: &Hit, reader: &mut PayloadReader, secrets: Secrets) -> Self {
        let users = prompts.iter().find(|(relation, _)| *relation != Relation::ToSubagent);
        let gist = Gist::of(action, reader, secrets).filter(|gist| matches!(gist, Gist::Text { .. }));
        Self {
            root: changes::masked_path(&list.root, secrets),
            during: if action.is_tool() { "call" } else { "turn" },
            reference: action.chain().map(|_| reference(action)),
            started: time::utc_millis(action.began),
            conversation: action.conversation.as_deref().map(|id| who::short(id).into()),
            machine: action.machine.as_deref().map(String::from),
            tool: action.name().map(String::from),
            gist: gist.map(|gist| gist.brief(action.place.as_deref())),
            prompt: users.and_then(|(_, prompt)| Shown::of(&reader.input(prompt)?, secrets)),
            overlaps: list.overlaps.clone(),
        }
    }
}
