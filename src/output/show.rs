//! What `show` prints.

use std::collections::BTreeSet;

use clap::builder::styling::Style;
use serde::Serialize;
use serde_json::{Value, json};

use super::detail::{self, Section, fact};
use super::line::{self, Line};
use super::payload::{self, Secrets, Shown};
use super::terminal::{BAD, BOLD, GOOD, UNSURE, safe};
use super::{changes, time, wording};
use crate::audit::coverage::Coverage;
use crate::english::counted;
use crate::format::{self, Key};
use crate::ledger::read::Judgement;
use crate::query::lookup::{Erasure, Lookup};
use crate::query::payloads::{Content, Payload, PayloadReader};
use crate::query::prompts::Relation;
use crate::query::source_row::{Role, SourceRow, short_ref};
use crate::query::{Action, RowTrust, who};

/// The only candidate of a lookup.
pub struct Details<'a> {
    action: &'a Action,
    prompts: Vec<(Relation, &'a Action)>,
    /// One for each of the action's rows.
    coverage: Vec<Coverage<'a>>,
    is_in_broken_ledger: bool,
    erasures: BTreeSet<&'a Erasure>,
    secrets: Secrets,
}

impl<'a> Details<'a> {
    pub fn new(action: &'a Action, lookup: &'a Lookup, secrets: Secrets) -> Self {
        let has_break = |row| lookup.record.ledger_of(row).read.as_ref().is_ok_and(|chain| chain.breaks > 0);
        Self {
            action,
            prompts: lookup.prompts.iter().map(|(relation, prompt)| (*relation, prompt)).collect(),
            coverage: action.rows.iter().map(|row| lookup.record.coverage(row)).collect(),
            is_in_broken_ledger: action.rows.iter().any(has_break),
            erasures: lookup.erasures_of(action),
            secrets,
        }
    }

    /// The facts first, and then each payload as it is.
    pub fn for_pipe(&self, reader: &mut PayloadReader) -> String {
        let sections = detail::sections(self.action, &self.prompts, reader);
        let payloads = sections.iter().flat_map(|section| section.lines(self.secrets, usize::MAX));
        line::paint(
            [detail::headline(self.action)]
                .into_iter()
                .chain(self.facts())
                .chain(self.proof())
                .chain(payloads),
        )
    }

    /// The prompt and the payloads first, and the evidence last.
    pub fn for_terminal(&self, reader: &mut PayloadReader, columns: usize) -> String {
        let sections = detail::sections(self.action, &self.prompts, reader);
        let mut lines = vec![detail::headline(self.action)];
        lines.extend(detail::for_a_person(self.action, &sections, self.secrets, usize::MAX, columns));
        let (rows, facts): (Vec<_>, Vec<_>) =
            self.facts().into_iter().partition(|fact| fact[0].1.trim() == "Row");
        for (heading, facts) in [("About", facts), ("Evidence", [rows, self.proof()].concat())] {
            lines.extend([Line::new(), vec![(BOLD, heading.into())]]);
            lines.extend(facts.into_iter().flat_map(|fact| line::wrap(fact, columns, detail::FACT_INDENT)));
        }
        line::paint(lines)
    }

    fn facts(&self) -> Vec<Line> {
        detail::facts(self.action, |row: &SourceRow| match row.trust {
            RowTrust::Pending => "not in the ledger yet".into(),
            _ => format!("line {} of {}", row.line.number, row.line.file(&row.ledger).display()),
        })
    }

    /// What the chain and the evidence say of the action's rows, and which rows declare its payloads erased.
    fn proof(&self) -> Vec<Line> {
        let erasure = |Erasure { time, chain }: &&Erasure| {
            fact(
                "Erasure",
                Style::new(),
                &format!("declared by {} at {}", short_ref(chain), time::local(*time)),
            )
        };
        [self.chain()].into_iter().chain(self.evidence()).chain(self.erasures.iter().map(erasure)).collect()
    }

    fn chain(&self) -> Line {
        let in_ledger = self.action.rows.iter().filter(|row| row.trust != RowTrust::Pending).count();
        let rows = counted(in_ledger as u64, "row");
        match self.action.trust() {
            RowTrust::Unsound { line } => fact("Chain", BAD, &format!("NOT VERIFIED: it fails at {line}")),
            _ if self.is_in_broken_ledger => {
                fact("Chain", BAD, &format!("holds for its {rows}, but the ledger is BROKEN elsewhere"))
            }
            _ => fact("Chain", GOOD, &format!("holds for its {rows}")),
        }
    }

    /// One line for all its rows, or one for each if they differ.
    fn evidence(&self) -> Vec<Line> {
        let words: Vec<_> = self.coverage.iter().map(coverage_words).collect();
        let differs = words.windows(2).any(|pair| pair[0] != pair[1]);
        let line = |((style, text), row): (&(Style, String), &SourceRow)| {
            let name = row.chain().filter(|_| differs).map(|chain| format!("{}: ", short_ref(&chain)));
            fact("Evidence", *style, &format!("{}{text}", name.unwrap_or_default()))
        };
        words.iter().zip(&self.action.rows).take(if differs { words.len() } else { 1 }).map(line).collect()
    }

    pub fn json(&self, reader: &mut PayloadReader) -> String {
        let (action, place) = (self.action, self.action.place.as_deref());
        let shown = |payload: Option<Payload>| Shown::of(&payload?, self.secrets);
        let users_prompt = self.prompts.iter().find(|(relation, _)| *relation != Relation::ToSubagent);
        let input = shown(reader.input(action));
        let (prompt, arguments) = match users_prompt {
            Some((_, prompt)) => (shown(reader.input(prompt)), input),
            None if action.follows_a_prompt() => (None, input),
            None => (input, None),
        };
        let result = shown(reader.result(action));
        let sections = detail::sections(action, &self.prompts, reader);
        let facts = json!({
            "ref": action.chain().as_deref().map(short_ref),
            "chain": action.chain(),
            "evt": action.evt,
            "seam": action.seam,
            "server": action.server(),
            "session": action.field(Key::Session).unwrap_or_default(),
            "tool": action.name().filter(|_| action.is_tool()),
            "method": action.name().filter(|_| action.evt == Some(format::Event::McpRequest)),
            "status": action.status,
            "reason": action.reason(),
            "class": action.class.map(|class| class.word()),
            "note": wording::notes(action, "; "),
            "started": time::utc_millis(action.began),
            "ts": format::time::utc(action.written),
            "ms": action.ms,
            "conversation": action.conversation.as_deref().map(who::short),
            "directory": place.map(|place| &place.directory),
            "repository": place.and_then(|place| place.repository.as_ref()),
            "branch": place.and_then(|place| place.branch.as_ref()),
            "turn_id": action.callers(Key::TurnId),
            "agent_id": action.callers(Key::AgentId),
            "agent_type": action.callers(Key::AgentType),
            "model": action.model(),
            "permission_mode": action.callers(Key::PermissionMode),
            "machine": action.machine.as_deref(),
            "principal": action.principal.as_deref(),
            "prompt_is_of_its_turn": users_prompt.map(|(relation, _)| *relation == Relation::SameTurn),
            "verified": action.trust() == RowTrust::Sound && !self.is_in_broken_ledger,
            "erasures": Value::from_iter(self.erasures.iter().map(|erasure| erasure.chain.as_str())),
            "rows": Value::from_iter(action.rows.iter().zip(&self.coverage).map(row_json)),
        });
        let payloads =
            sections.iter().map(|Section { payload, .. }| PayloadJson::of(payload, self.secrets)).collect();
        let changes = changes::json(changes::of(action, reader, self.secrets));
        let text =
            serde_json::to_string(&DetailsJson { facts, changes, prompt, arguments, result, payloads });
        format!("{}\n", safe(&text.expect("its keys are strings")))
    }
}

pub fn coverage_words(coverage: &Coverage) -> (Style, String) {
    match coverage {
        Coverage::NotAsked => (Style::new(), "not checked; give --vkey, --trust or --witness".into()),
        Coverage::Covered(by) => (
            GOOD,
            format!("covered by {}", by.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")),
        ),
        Coverage::NotYet => (Style::new(), "nothing vouches for it yet; run pin".into()),
        Coverage::Doubted(Judgement::Bad, why) => (BAD, format!("FAILS: {why}")),
        Coverage::Doubted(_, why) => (UNSURE, format!("could not be checked: {why}")),
    }
}

fn row_json((row, coverage): (&SourceRow, &Coverage)) -> Value {
    json!({
        "file": row.line.file(&row.ledger).to_string_lossy(),
        "line": (row.trust != RowTrust::Pending).then_some(row.line.number),
        "chain": row.chain(),
        "evt": row.field(Key::Evt),
        "seam": row.field(Key::Seam),
        "tool": row.field(Key::Tool),
        "verified": row.trust == RowTrust::Sound,
        "vouched": coverage.is_vouched_for(),
        "evidence": coverage_words(coverage).1,
    })
}

/// Payloads stay out of `Value`, which would sort their members and round their numbers.
#[derive(Serialize)]
struct DetailsJson {
    #[serde(flatten)]
    facts: Value,
    #[serde(flatten)]
    changes: Value,
    prompt: Option<Shown>,
    arguments: Option<Shown>,
    result: Option<Shown>,
    payloads: Vec<PayloadJson>,
}

#[derive(Serialize)]
struct PayloadJson {
    /// The chain value of the row that names it.
    row: Option<String>,
    role: Role,
    digest: String,
    state: &'static str,
    message: Option<String>,
    value: Option<Shown>,
}

impl PayloadJson {
    fn of(payload: &Payload, secrets: Secrets) -> Self {
        Self {
            row: payload.row.chain().map(String::from),
            role: payload.named.role,
            digest: payload.named.digest.to_string(),
            state: payload::state(&payload.content),
            message: if let Content::Unopened(why) = &payload.content { Some(why.to_string()) } else { None },
            value: Shown::of(payload, secrets),
        }
    }
}
