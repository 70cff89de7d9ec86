//! The sections of a conversation's summary, in the order in which a reviewer asks about it.

use super::content::{Call, Counted, Message, Recapped};
use crate::english::counted;
use crate::format::changes::{Commit, FileChange};
use crate::format::time::UnixMs;
use crate::ledger::read::Judgement;
use crate::output::document::{Document, Item, Piece, outside, own};
use crate::output::line::shorten;
use crate::output::terminal::{BAD, BOLD, DIM, GOOD, Paint, UNSURE, safe};
use crate::output::{changes, time, wording};
use crate::query::changes::ConversationChanges;
use crate::query::conversations::Conversation;
use crate::query::who;

/// A longer list is cut, and says so.
const LISTED: usize = 15;
/// How many characters are shown of the last reply, of any other message, and of a command.
const LAST_REPLY: usize = 4000;
const MESSAGE: usize = 500;
const COMMAND: usize = 160;

struct Layout {
    /// A document that is passed on names its days by their dates.
    is_dated: bool,
    spans_days: bool,
}

impl Recapped<'_> {
    pub fn document(&self, conversation: &Conversation, is_passed_on: bool) -> Document {
        let Conversation { id, harness_name, machine, place, first, last, prompts, calls, failures, .. } =
            conversation;
        let layout = Layout { is_dated: is_passed_on, spans_days: time::day(*first) != time::day(*last) };
        let end = if first / 60_000 == last / 60_000 {
            String::new()
        } else {
            format!(" to {}", layout.when(*last))
        };
        let span = layout.day_and_minute(*first) + &end;
        let counts = format!(
            "{}, {}",
            counted(prompts.len() as u64, "prompt"),
            wording::calls_and_failures(*calls, *failures)
        );
        let sections = [
            ("Asked", layout.messages(&self.asked, MESSAGE), "No prompt was recorded."),
            ("Did", self.did(), "No call was carried out."),
            ("Changed during it", self.changes(), ""),
            ("Failed", self.failures(&layout), "Nothing."),
            (
                "Said",
                layout.messages(&self.said, LAST_REPLY),
                "No reply was recorded. Not every harness tells it.",
            ),
            ("Worth a look", self.sightings(&layout), ""),
            ("The record", self.record_state(), ""),
        ];
        let or_else = |(heading, items, none): (_, Vec<Item>, &str)| {
            (heading, if items.is_empty() { vec![Item::new("", vec![own(none)])] } else { items })
        };
        Document {
            title: vec![
                own("Conversation "),
                outside(who::short(id)),
                own(": "),
                outside(wording::on_machine(
                    wording::harness_in(harness_name, place.as_ref()),
                    machine.as_deref(),
                )),
            ],
            subtitle: format!("{span}, {counts}"),
            sections: sections
                .into_iter()
                .filter(|(_, items, none)| !(items.is_empty() && none.is_empty()))
                .map(or_else)
                .collect(),
        }
    }

    /// The last section on a terminal. Its command is not wrapped, so that it can be copied.
    pub fn how_to_resume(&self) -> String {
        let section = |command: &String| format!("\n{}\n  {}\n", Paint(BOLD, "To resume it"), safe(command));
        self.listed.resume.as_ref().map(section).unwrap_or_default()
    }

    fn did(&self) -> Vec<Item> {
        let pieces = |Counted { name, count }: &Counted| {
            let times = (*count > 1).then(|| Piece::Own(DIM, format!(" ({count} times)")));
            [outside(shorten(name, COMMAND))].into_iter().chain(times)
        };
        let list = |label, all: &[Counted]| {
            cut_list(label, all.iter().map(|one| Item::new(label, pieces(one).collect())).collect())
        };
        let tools = Vec::from_iter(
            self.used.iter().flat_map(|tool| [own(", ")].into_iter().chain(pieces(tool))).skip(1),
        );
        let used = (!tools.is_empty()).then(|| Item::new("Used", tools));
        let open = self.open.iter().map(|call| Item::new("Still open", named(call)));
        list("Edited", &self.edited)
            .into_iter()
            .chain(list("Ran", &self.ran))
            .chain(used)
            .chain(open)
            .collect()
    }

    /// Empty for a conversation that was recorded without `--changes`.
    fn changes(&self) -> Vec<Item> {
        let all @ ConversationChanges { list, unlisted_commits } = &self.listed.changes;
        let remark = |is_shared: bool| {
            is_shared.then(|| Piece::Own(DIM, " (another conversation was at work too)".into()))
        };
        let mut items = Vec::new();
        for (kind, label) in changes::KINDS.into_iter().zip(["Deleted", "Created", "Modified"]) {
            let item = |file: &FileChange| {
                Item::new(label, [outside(&file.path)].into_iter().chain(remark(file.shared)).collect())
            };
            items.extend(cut_list(
                label,
                list.changes.iter().filter(|file| file.change == kind).map(item).collect(),
            ));
        }
        let commit = |commit: &Commit| {
            let pieces = [outside(changes::short_id(commit)), own(" "), outside(&commit.subject)];
            Item::new("Commit", pieces.into_iter().chain(remark(commit.shared)).collect())
        };
        items.extend(cut_list("Commit", list.commits.iter().map(commit).collect()));
        let unlisted = [(list.unlisted, "change"), (*unlisted_commits, "commit")]
            .into_iter()
            .filter(|&(count, _)| count > 0);
        let remarks = unlisted
            .map(|(count, noun)| {
                own(format!("{} counted, and not listed. The list may be out of date.", counted(count, noun)))
            })
            .chain((self.listed.calls_compared > 0 && changes::of_conversation(all).is_none()).then(|| {
                own(format!("Nothing, in the {} compared.", counted(self.listed.calls_compared, "call")))
            }))
            .chain(self.not_compared.iter().map(|words| Piece::Own(UNSURE, format!("Not known: {words}."))));
        items.into_iter().chain(remarks.map(|piece| Item::new("", vec![piece]))).collect()
    }

    fn failures(&self, layout: &Layout) -> Vec<Item> {
        let item = |call: &Call| {
            Item::new(
                layout.when(call.time),
                named(call).into_iter().chain([Piece::Own(BAD, format!(", {}", call.outcome))]).collect(),
            )
        };
        let unknown =
            format!("{} may have failed: the harness did not say.", counted(self.outcome_unknown, "call"));
        let unknown = (self.outcome_unknown > 0).then(|| Item::new("", vec![own(unknown)]));
        cut_list("", self.failed.iter().map(item).collect()).into_iter().chain(unknown).collect()
    }

    /// This list is never cut, since each of its items may call for a key to be replaced.
    fn sightings(&self, layout: &Layout) -> Vec<Item> {
        let found = self.worth_a_look.iter().map(|sighting| {
            let what = Piece::Own(UNSURE, format!("{} ", sighting.what));
            Item::new(
                layout.when(sighting.call.time),
                [what].into_iter().chain(named(&sighting.call)).collect(),
            )
        });
        let has_secret = self.worth_a_look.iter().any(|sighting| sighting.kind == "secret");
        let remark = match self.worth_a_look[..] {
            [] => Some("No secret of a known shape, edit of settings or refusal was seen."),
            _ => has_secret.then_some("Take each such secret as sent to the model's vendor, and replace it."),
        };
        let not_seen = Piece::Own(DIM, format!("This cannot see: {}.", self.not_seen.join("; ")));
        found
            .chain(remark.map(own).into_iter().chain([not_seen]).map(|piece| Item::new("", vec![piece])))
            .collect()
    }

    fn record_state(&self) -> Vec<Item> {
        let verdict = match self.record.whole {
            Judgement::Good => {
                Piece::Own(GOOD, "Whole: nothing that a recorder saw is known to be missing.".into())
            }
            Judgement::Unsure => Piece::Own(UNSURE, "Not known to be whole.".into()),
            Judgement::Bad => Piece::Own(BAD, "NOT WHOLE.".into()),
        };
        let remarks = self
            .record
            .remarks
            .iter()
            .map(|(words, text)| [own(words)].into_iter().chain(text.iter().map(outside)).collect());
        [vec![verdict]].into_iter().chain(remarks).map(|pieces| Item::new("", pieces)).collect()
    }
}

impl Layout {
    fn day_and_minute(&self, at: UnixMs) -> String {
        if self.is_dated {
            time::local(at).rsplit_once(':').unwrap_or_default().0.into()
        } else {
            time::day_and_minute(at)
        }
    }

    fn when(&self, at: UnixMs) -> String {
        if self.spans_days { self.day_and_minute(at) } else { time::minute(at) }
    }

    /// Of too many messages, the first and the latest are kept. `last_length` is how many characters the last one may have.
    fn messages(&self, messages: &[Message], last_length: usize) -> Vec<Item> {
        let item = |(index, Message { time, reference, text, state }): (usize, &Message)| {
            let length = if index + 1 == messages.len() { last_length } else { MESSAGE };
            let cut_at = text.as_ref().and_then(|text| Some(text.char_indices().nth(length)?.0));
            let pieces = match (text, cut_at.and(reference.as_ref())) {
                (None, _) if *state == "digest_only" => {
                    vec![Piece::Own(DIM, "(only its digest was kept)".into())]
                }
                (None, _) => vec![Piece::Own(DIM, format!("({})", state.replace('_', " ")))],
                (_, Some(reference)) => vec![
                    Piece::Own(DIM, "All of it: ".into()),
                    Piece::Outside(DIM, format!("show {reference}")),
                ],
                (_, None) => Vec::new(),
            };
            let block = text
                .as_ref()
                .map(|text| cut_at.map_or_else(|| text.clone(), |at| format!("{}…", &text[..at])));
            Item { label: self.when(*time), pieces, block }
        };
        let mut items = Vec::from_iter(messages.iter().enumerate().map(item));
        if let Some(left_out @ 2..) = items.len().checked_sub(LISTED) {
            items.splice(1..=left_out, [more("", left_out)]);
        }
        items
    }
}

/// A call's tool, gist and `REF`.
fn named(call: &Call) -> Vec<Piece> {
    let gist = call.gist.iter().flat_map(|gist| [own(": "), outside(shorten(gist, COMMAND))]);
    let reference =
        call.reference.iter().flat_map(|reference| [own(" "), Piece::Outside(DIM, format!("({reference})"))]);
    [outside(&call.tool)].into_iter().chain(gist).chain(reference).collect()
}

fn cut_list(label: &str, mut items: Vec<Item>) -> Vec<Item> {
    if let Some(left_out @ 2..) = items.len().checked_sub(LISTED) {
        items.splice(LISTED.., [more(label, left_out)]);
    }
    items
}

fn more(label: &str, count: usize) -> Item {
    Item::new(label, vec![Piece::Own(DIM, format!("… {count} more, which `log --conversation ID` lists"))])
}
