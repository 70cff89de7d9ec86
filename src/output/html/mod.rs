//! `report --html`: one page that needs nothing else, and loads nothing. The template escapes all text.

mod chart;
mod payloads;

use askama::Template;
use chart::Chart;
pub use payloads::ListedPayloads;

use super::terminal::safe;
use super::time::duration;
use super::{fleet, models, reconcile};
use super::{line, report, verdict, wording};
use crate::audit::LedgerReport;
use crate::audit::fleet::MachineReport;
use crate::audit::verdict::{Tone, Topic, Verdict};
use crate::correlate::Class;
use crate::english::counted;
use crate::evidence::VouchedBy;
use crate::format::Key;
use crate::format::time::{self, UnixMs};
use crate::format::{Seam, Status};
use crate::ledger::read::Judgement;
use crate::os::clock;
use crate::query::Action;
use crate::query::source_row::short_ref;
use crate::query::summary::Summary;
use crate::query::summary::calls::{CountedCall, Tool};
use crate::query::summary::conversations::ConversationSummary;
use crate::query::who;

const LISTED_FINDINGS: usize = 200;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    summary: &'a Summary,
    whole: &'a Verdict,
    cards: Vec<Card<'a>>,
    chart: Chart,
    payloads: Option<&'a ListedPayloads>,
    command: &'a str,
    made: UnixMs,
}

/// One ledger on the page.
struct Card<'a> {
    /// Its index among the ledgers.
    file: usize,
    ledger: &'a LedgerReport,
    verdict: Verdict,
    principals: Vec<&'a str>,
}

/// `command` is the command line that repeats the check.
pub fn render(
    summary: &Summary,
    payloads: Option<&ListedPayloads>,
    command: &str,
) -> Result<String, askama::Error> {
    let card = |(file, (ledger, verdict))| Card { file, ledger, verdict, principals: Vec::new() };
    let mut cards: Vec<_> = summary.audited.each().enumerate().map(card).collect();
    for principal in &summary.calls.principals {
        for &file in &principal.files {
            cards[file].principals.push(&principal.name);
        }
    }
    cards.sort_by_key(|card| std::cmp::Reverse(card.verdict.tone.max(Tone::Calm)));
    Page {
        summary,
        whole: &summary.verdict,
        cards,
        chart: Chart::of(summary),
        payloads,
        command,
        made: clock::now(),
    }
    .render()
}

fn utc(time: UnixMs) -> String {
    time::utc(time).replace('T', " ").replace('Z', "")
}

/// Helpers for the template, which passes some values by reference and some not.
impl Page<'_> {
    fn utc(&self, time: impl std::borrow::Borrow<UnixMs>) -> String {
        utc(*time.borrow())
    }

    /// Text from a ledger, made safe and kept short.
    fn shown(&self, text: &str) -> String {
        line::shorten(&safe(text), 300)
    }

    /// The `REF` of each row of one kind in an action.
    fn refs(&self, action: &Action, evt: &str) -> String {
        let rows = action.rows.iter().filter(|row| row.field(Key::Evt).as_deref() == Some(evt));
        let refs: Vec<_> = rows
            .map(|row| row.chain().map_or("open".into(), |chain| self.shown(short_ref(&chain))))
            .collect();
        if refs.is_empty() { "–".into() } else { refs.join(" ") }
    }

    fn facts_of(&self, conversation: &ConversationSummary) -> String {
        let ConversationSummary { prompts, calls, subagents, models, principals, files, .. } = conversation;
        let if_any = |count, noun| if count == 0 { String::new() } else { counted(count, noun) };
        let facts = [
            counted(*prompts, "prompt"),
            counted(*calls, "call"),
            if_any(conversation.file_changes, "file change"),
            if_any(conversation.commits, "commit"),
            if_any(subagents.len() as u64, "subagent"),
            report::joined(models),
            report::joined(principals),
            if self.has_many_ledgers() { report::ledger_names(self.summary, files) } else { String::new() },
        ];
        Vec::from_iter(facts.iter().filter(|fact| !fact.is_empty()).map(|fact| self.shown(fact))).join(" · ")
    }

    /// The machines of a fleet, those that are not proven first.
    fn machines(&self) -> Vec<&MachineReport> {
        let mut machines = Vec::from_iter(&self.summary.audited.machines);
        machines.sort_by_key(|machine| std::cmp::Reverse(machine.judgement));
        machines
    }

    fn standing_class(&self, machine: &MachineReport) -> &'static str {
        let is_plain = machine.has_accepted_gaps && machine.judgement == Judgement::Good;
        if is_plain { "" } else { self.class(&machine.judgement.into()) }
    }

    fn disagreements(&self) -> u64 {
        self.summary.reconciliation.as_ref().map_or(0, |found| found.finding_count())
    }

    fn class_style(&self, class: &Class) -> &'static str {
        if class.is_finding() { "bad" } else { "calm" }
    }

    fn seam(&self, seam: &Option<Seam>) -> &'static str {
        seam.map_or("", Seam::word)
    }

    fn took(&self, ms: impl std::borrow::Borrow<Option<u64>>) -> String {
        ms.borrow().map_or("–".into(), duration)
    }

    fn number(&self, number: impl std::borrow::Borrow<u64>) -> String {
        let digits = number.borrow().to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(",")
    }

    fn class(&self, tone: &Tone) -> &'static str {
        match tone {
            Tone::Good => "good",
            Tone::Calm => "calm",
            Tone::Unsure => "unsure",
            Tone::Bad => "bad",
        }
    }

    fn topic(&self, topic: &Topic) -> &'static str {
        match topic {
            Topic::Chain => "chain",
            Topic::Evidence => "evidence",
            Topic::Missing => "missing",
            Topic::Unchecked(_) => "not checked",
            Topic::Remark => "remark",
        }
    }

    /// Text that is made safe, and must not be cut.
    fn whole_text(&self, text: &str) -> String {
        safe(text).into()
    }

    fn ledger_name(&self, file: &usize) -> String {
        self.shown(&self.summary.audited.ledgers[*file].title())
    }

    fn status(&self, status: &Option<Status>) -> &'static str {
        status.map_or("unknown", Status::word)
    }

    /// A tool's failed and unanswered calls, each with its class.
    fn troubles(&self, tool: &Tool) -> [(&'static str, String); 2] {
        [Status::Error, Status::Unanswered]
            .map(|status| tool.count(status))
            .map(|count| (if count == 0 { "quiet" } else { "alarm" }, self.number(count)))
    }

    /// Whether a call is in a pack, on a line that the pack's checkpoint does not cover.
    fn is_uncovered(&self, call: &CountedCall) -> bool {
        let pack = self.summary.audited.ledgers[call.file].pack.as_ref();
        pack.zip(call.line).is_some_and(|(pack, line)| line.number > pack.covered_lines)
    }

    fn has_principals(&self) -> bool {
        !self.summary.calls.principals.is_empty()
    }

    fn has_many_ledgers(&self) -> bool {
        self.cards.len() > 1
    }
}
