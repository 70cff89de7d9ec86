//! What `show` prints.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::styling::Style;
use serde::Serialize;
use serde_json::{Value, json};

use super::detail::{self, Line, Section, fact};
use super::payload::{self, Secrets, Shown};
use super::terminal::{BAD, GOOD, Paint, UNSURE, safe};
use super::{time, wording};
use crate::english::counted;
use crate::format::{self, Key};
use crate::ledger::read::Judgement;
use crate::query::coverage::Coverage;
use crate::query::lookup::Erasure;
use crate::query::payloads::{Content, Payload, PayloadReader};
use crate::query::prompts::Relation;
use crate::query::source_row::{Role, SourceRow, short_ref};
use crate::query::{Entry, RowTrust, who};

pub struct Action<'a> {
    pub entry: &'a Entry,
    pub prompts: Vec<(Relation, &'a Entry)>,
    /// One for each of the entry's rows.
    pub coverage: Vec<Coverage>,
    /// The ledgers whose chain has a break.
    pub broken: Vec<PathBuf>,
    pub erasures: BTreeSet<&'a Erasure>,
    pub secrets: Secrets,
}

impl Action<'_> {
    pub fn text(&self, reader: &mut PayloadReader) -> String {
        let place = |row: &SourceRow| match row.trust {
            RowTrust::Pending => "not in the ledger yet".into(),
            _ => format!("line {} of {}", row.line.number, row.line.file(&row.ledger).display()),
        };
        let mut lines = vec![detail::headline(self.entry)];
        lines.extend(detail::facts(self.entry, place));
        lines.push(self.chain());
        lines.extend(self.evidence());
        for Erasure { time, chain } in &self.erasures {
            lines.push(fact(
                "Erasure",
                Style::new(),
                &format!("declared by {} at {}", short_ref(chain), time::local(*time)),
            ));
        }
        for section in detail::sections(self.entry, &self.prompts, reader) {
            lines.extend(section.lines(self.secrets, usize::MAX));
        }
        let paint = |line: Line| {
            line.iter().map(|(style, text)| Paint(*style, text).to_string()).collect::<String>() + "\n"
        };
        lines.into_iter().map(paint).collect()
    }

    fn is_in_broken_ledger(&self) -> bool {
        self.entry.rows.iter().any(|row| self.broken.iter().any(|path| *path == *row.ledger))
    }

    fn chain(&self) -> Line {
        let in_ledger = self.entry.rows.iter().filter(|row| row.trust != RowTrust::Pending).count();
        let rows = counted(in_ledger as u64, "row");
        match self.entry.trust {
            RowTrust::Unsound { line } => fact("Chain", BAD, &format!("NOT VERIFIED: it fails at {line}")),
            _ if self.is_in_broken_ledger() => {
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
        words.iter().zip(&self.entry.rows).take(if differs { words.len() } else { 1 }).map(line).collect()
    }

    pub fn json(&self, reader: &mut PayloadReader) -> String {
        let entry = self.entry;
        let shown = |payload: Option<Payload>| Shown::of(&payload?, self.secrets);
        let users_prompt = self.prompts.iter().find(|(relation, _)| *relation != Relation::ToSubagent);
        let input = shown(reader.input(entry));
        let (prompt, arguments) = match users_prompt {
            Some((_, prompt)) => (shown(reader.input(prompt)), input),
            None if entry.is_traffic() => (None, input),
            None => (input, None),
        };
        let result = shown(reader.result(entry));
        let sections = detail::sections(entry, &self.prompts, reader);
        let who = &entry.who;
        let facts = json!({
            "ref": entry.ids.chain.as_deref().map(short_ref),
            "chain": entry.ids.chain,
            "evt": entry.evt,
            "seam": entry.seam,
            "server": entry.server,
            "session": entry.session,
            "tool": entry.name.as_ref().filter(|_| entry.is_tool()),
            "method": entry.name.as_ref().filter(|_| entry.evt == Some(format::Event::McpRequest)),
            "status": entry.status,
            "reason": entry.reason(),
        "class": entry.class.map(|class| class.word()),
            "note": wording::notes(entry, "; "),
            "started": time::utc_millis(entry.time),
            "ts": format::time::utc(entry.written),
            "ms": entry.ms,
            "conversation": who.conversation.as_deref().map(who::short),
            "turn_id": who.turn_id,
            "agent_id": who.agent_id,
            "agent_type": who.agent_type,
            "model": who.model,
            "permission_mode": who.permission_mode,
            "principal": who.principal,
            "prompt_is_of_its_turn": users_prompt.map(|(relation, _)| *relation == Relation::SameTurn),
            "verified": entry.trust == RowTrust::Sound && !self.is_in_broken_ledger(),
            "erasures": Value::from_iter(self.erasures.iter().map(|erasure| erasure.chain.as_str())),
            "rows": Value::from_iter(entry.rows.iter().zip(&self.coverage).map(row_json)),
        });
        let payloads =
            sections.iter().map(|Section { payload, .. }| PayloadJson::of(payload, self.secrets)).collect();
        let text = serde_json::to_string(&ActionJson { facts, prompt, arguments, result, payloads });
        format!("{}\n", safe(&text.expect("its keys are strings")))
    }
}

fn coverage_words(coverage: &Coverage) -> (Style, String) {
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
        "vouched": match coverage {
            Coverage::Covered(_) => Some(true),
            Coverage::NotYet | Coverage::Doubted(Judgement::Bad, _) => Some(false),
            Coverage::NotAsked | Coverage::Doubted(..) => None,
        },
        "evidence": coverage_words(coverage).1,
    })
}

/// Payloads stay out of `Value`, which would sort their members and round their numbers.
#[derive(Serialize)]
struct ActionJson {
    #[serde(flatten)]
    facts: Value,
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
            row: payload.row.chain(),
            role: payload.named.role,
            digest: payload.named.digest.clone(),
            state: payload::state(&payload.content),
            message: if let Content::Unopened(why) = &payload.content { Some(why.to_string()) } else { None },
            value: Shown::of(payload, secrets),
        }
    }
}
