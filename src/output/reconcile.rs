//! `reconcile`, and the same facts for `report`.

use std::fmt::Write;

use clap::builder::styling::Style;
use serde_json::{Map, Value, json};

use super::gist::Gist;
use super::listed::Listed;
use super::table::{plain, table};
use super::terminal::{BAD, BOLD, DIM, Paint};
use super::timeline::reference;
use super::{time, wording};
use crate::correlate::Class;
use crate::english::counted;
use crate::format::Key;
use crate::query::reconciliation::Reconciliation;
use crate::query::source_row::short_ref;
use crate::query::{Action, Note, RowTrust, who};

pub const BLIND_SPOTS: &str =
    "It cannot see what a script or a command does by itself, nor traffic that avoids the gateway.";

pub fn meaning(class: Class) -> &'static str {
    match class {
        Class::Matched => "proposed, and seen to run",
        Class::Refused => "denied or rejected",
        Class::Hosted => "run by the provider",
        Class::Unfinished => "proposed, with no result yet",
        Class::Unrecorded => "a result went back to the model, and no recorder saw the call",
        Class::Unproposed => "it ran, and the model never asked for it",
    }
}

/// What qualifies the counts, in words.
pub fn remarks(found: &Reconciliation) -> Vec<String> {
    let remarks = [
        (found.inferred, "call", "tied to a proposal by inference, for lack of an id"),
        (found.rewritten, "call", "ran with other arguments or another name than the model gave"),
        (
            found.calls_not_compared,
            "call",
            "not compared, since no gateway is known to have read the whole turn",
        ),
        (
            found.proposals_without_hooks,
            "proposal",
            "not compared: a script that made no call, or a tool that fires no hook",
        ),
        (found.reviewer_calls, "call", "of Codex's automatic reviewer not compared, since it fires no hook"),
        (found.lone_results, "result", "not compared, since the proposal is not in the record"),
        (found.unread_exchanges, "exchange", "relayed, but not all read"),
    ];
    let words = |(count, noun, what)| format!("{} {what}", counted(count, noun));
    remarks.into_iter().filter(|&(count, ..)| count > 0).map(words).collect()
}

pub fn counts(found: &Reconciliation) -> String {
    let row = |class: Class| {
        let count = found.count(class);
        let style = match count {
            0 => DIM,
            _ if class.is_finding() => BAD,
            _ => Style::new(),
        };
        [(style, class.word().into()), (style, count.to_string()), (DIM, meaning(class).into())]
    };
    let remarks: String = remarks(found).iter().map(|remark| format!("  {remark}\n")).collect();
    table(["class", ">actions", ""], &Class::ALL.map(row)) + &remarks
}

fn tool(Listed { action, gist, .. }: &Listed) -> String {
    let asked_for = action.notes.iter().filter(|note| matches!(note, Note::ProposedAs(_))).map(wording::note);
    let parts: Vec<_> = [wording::name(action).into()]
        .into_iter()
        .chain(gist.as_ref().map(Gist::quoted))
        .chain(asked_for)
        .collect();
    parts.join(" ")
}

fn table_of(actions: &[Action], list: &mut impl FnMut(Action) -> Listed) -> String {
    let row = |action: &Action| {
        [
            plain(reference(action)),
            plain(time::local(action.began)),
            plain(action.class.map_or("", Class::word)),
            plain(wording::on_machine(action.server().into(), action.machine.as_deref())),
            plain(action.conversation.as_deref().map_or("", who::short)),
            plain(tool(&list(action.clone()))),
        ]
    };
    table(
        ["REF", "began", "class", "server", "conversation", "tool"],
        &Vec::from_iter(actions.iter().map(row)),
    )
}

/// `list` gives an action its gist.
pub fn text(found: &Reconciliation, mut list: impl FnMut(Action) -> Listed) -> String {
    let mut out = counts(found);
    for (title, actions, count) in [
        ("Findings", &found.findings, found.finding_count()),
        ("Rewritten by the harness (no finding)", &found.rewritten_actions, found.rewritten),
    ] {
        if count > 0 {
            let _ = write!(out, "\n{}\n{}", Paint(BOLD, title), table_of(actions, &mut list));
        }
        if count > actions.len() as u64 {
            let _ =
                writeln!(out, "  and {} more; narrow the period to see them", count - actions.len() as u64);
        }
    }
    let verdict = match found.finding_count() {
        0 => "No findings.".into(),
        count => format!("{}; `show REF` prints one in full.", counted(count, "finding")),
    };
    format!("{out}\n{} {BLIND_SPOTS}\n", Paint(BOLD, verdict))
}

fn action_json(action: &Action) -> Value {
    json!({
        "ref": action.chain().as_deref().map(short_ref),
        "class": action.class.map(Class::word),
        "started": time::utc_millis(action.began),
        "server": action.server(),
        "machine": action.machine.as_deref(),
        "tool": action.name(),
        "tool_use_id": action.field(Key::ToolUseId),
        "conversation": action.conversation.as_deref().map(who::short),
        "file": action.lead().ledger.to_string_lossy(),
        "verified": action.trust() == RowTrust::Sound,
    })
}

pub fn json(found: &Reconciliation) -> Value {
    json!({
        "counts": Map::from_iter(Class::ALL.map(|class| (class.word().into(), found.count(class).into()))),
        "inferred": found.inferred,
        "rewritten": found.rewritten,
        "not_compared": {
            "calls": found.calls_not_compared,
            "proposals": found.proposals_without_hooks,
            "reviewer_calls": found.reviewer_calls,
            "results": found.lone_results,
            "unread_exchanges": found.unread_exchanges,
        },
        "findings": Value::from_iter(found.findings.iter().map(action_json)),
        "rewritten_actions": Value::from_iter(found.rewritten_actions.iter().map(action_json)),
    })
}
