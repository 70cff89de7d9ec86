//! `show`: one action in full.

use std::io::Write;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::{self, PayloadFlags};
use super::progress::ReadProgress;
use super::query::{self, Paths};
use super::stderr::warn;
use super::trust::Trust;
use crate::command::redact::REDACTED;
use crate::format::time::Period;
use crate::ledger::sealed::Unopened;
use crate::output::payload::{self, Secrets};
use crate::output::show::Action;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::coverage::Coverage;
use crate::query::lookup::{Candidate, Lookup};
use crate::query::payloads::{Content, Payload, PayloadReader};
use crate::query::{Checked, Merged, RoundsAs, Timeline};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter show 3f9a61c2
  arcaeon-adapter show 3f9a61c2 --identity ~/.keys/payloads.key
  arcaeon-adapter show 3f9a61c2 seam.log.jsonl --vkey \"$(cat agent.vkey)\" --json")]
pub struct Args {
    /// The start of a row's chain value, as log prints it
    #[arg(value_name = "REF", value_parser = reference)]
    reference: String,
    #[command(flatten)]
    paths: Paths,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    payloads: PayloadFlags,
    #[command(flatten)]
    trust: Trust,
}

fn reference(text: &str) -> Result<String, &'static str> {
    let is_hex = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hex
        .then(|| text.to_ascii_lowercase())
        .ok_or("give the hex digits that log prints after a call's duration, or for a conversation run `log --conversation ID`")
}

pub fn run(args: Args) -> CommandResult {
    let inputs = if args.trust.words().is_empty() {
        args.paths.inputs()?
    } else {
        args.paths.files("checking evidence")?
    };
    let (evidence, _) = args.trust.evidence_for(&inputs.ledgers)?;
    let mut reader = args.payloads.reader()?;
    let secrets = args.payloads.secrets();
    let progress = ReadProgress::over(&inputs.ledgers);
    let mut merged = Merged::new(&inputs.originals(), Period::ALL, progress.read.clone());
    let mut lookup = Lookup::among(Timeline::new(RoundsAs::OneEntry).over(&mut merged), &args.reference);
    drop(progress);
    for candidate in &mut lookup.candidates {
        reader.check_join(&mut candidate.entry);
    }
    let verdicts = merged.verdicts();
    let chains = query::judge(&verdicts);
    let Candidate { entry, prompts } = match lookup.candidates.as_slice() {
        [found] => found,
        [] => {
            warn(format_args!(
                "no row's chain value starts with {}; give a REF that log prints for the same ledgers, or for a conversation run `log --conversation {0}`",
                args.reference
            ));
            return Ok(if chains == Exit::Good { Exit::Usage } else { chains });
        }
        _ => return Err(list_candidates(lookup, &args.reference, &mut reader, secrets)),
    };

    let is_broken =
        |checked: Checked| checked.read.is_ok_and(|found| found.breaks > 0).then_some(checked.path);
    let action = Action {
        entry,
        prompts: prompts.iter().map(|(relation, prompt)| (*relation, prompt)).collect(),
        coverage: Coverage::of(&entry.rows, evidence.as_ref(), &inputs),
        broken: verdicts.into_iter().filter_map(is_broken).collect(),
        erasures: lookup.erasures_of(entry),
        secrets,
    };
    let text = if args.json { action.json(&mut reader) } else { action.text(&mut reader) };
    let written = anstream::stdout().write_all(text.as_bytes());
    let has_payloads = entry.has_inline_payloads() || entry.has_sealed_payloads();
    if !args.json && entry.is_tool() && !has_payloads {
        warn("record with --seal RECIPIENT or --raw to keep payloads");
    } else if !args.json && secrets == Secrets::Masked && has_payloads && text.contains(REDACTED) {
        warn("what looks like a secret is masked; --reveal shows it");
    }
    let erasures = judge_erasures(&reader.all(entry), &lookup);
    let exits = reader
        .troubles
        .iter()
        .map(payloads::exit_for)
        .chain(action.coverage.iter().map(|found| found.judgement().into()));
    outcome::printed(exits.fold(chains.max(erasures), Exit::max), written)
}

/// Nothing signs a side file, so only the ledger can show that a payload was erased on purpose.
fn judge_erasures(payloads: &[Payload], lookup: &Lookup) -> Exit {
    let problem = |payload: &Payload| match (
        &payload.content,
        lookup.erasures.contains_key(&payload.named.sealed()?),
    ) {
        (Content::Unopened(Unopened::Erased), false) => Some(
            "a payload is marked as erased, and no row here declares that; give any later files of the ledger too",
        ),
        (Content::Opened(_), true) => Some(
            "a payload that was declared erased is still there; erase was stopped or a backup put back, so run it again",
        ),
        _ => None,
    };
    payloads.iter().find_map(problem).map(warn).map_or(Exit::Good, |()| Exit::CouldNotLook)
}

fn list_candidates(lookup: Lookup, reference: &str, reader: &mut PayloadReader, secrets: Secrets) -> Failure {
    let listed = lookup.candidates.len();
    let layout = Layout { has_whole_refs: true, names_conversations: true, ..Layout::default() };
    let mut writer = TimelineWriter::new(anstream::stderr(), layout);
    let push = |Candidate { mut entry, .. }| {
        entry.gist = payload::gist(&entry, reader, secrets);
        writer.push(entry)
    };
    // If stderr cannot be written, neither can the reason.
    let _ = lookup.candidates.into_iter().try_for_each(push).and_then(|()| writer.flush());
    Failure::usage(format_args!(
        "{reference} fits {} entries, {listed} of them above; give more digits",
        lookup.count
    ))
}
