//! `show`: one action in full.

use std::io::Write;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::{self, PayloadFlags};
use super::progress::ReadProgress;
use super::query::Paths;
use super::reading;
use super::stderr::warn;
use super::trust::Trust;
use crate::audit::Audit;
use crate::command::redact::REDACTED;
use crate::output::listed::Listed;
use crate::output::payload::Secrets;
use crate::output::show::Details;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::lookup::{ErasureDoubt, Lookup};
use crate::query::payloads::PayloadReader;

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
    let inputs = args.paths.inputs()?;
    let (evidence, _) = args.trust.evidence_for(&inputs.ledgers)?;
    let mut reader = args.payloads.reader()?;
    let secrets = args.payloads.secrets();
    let progress = ReadProgress::over(&inputs.ledgers);
    let audit = Audit { evidence: evidence.as_ref(), bytes_read: progress.read.clone(), ..Audit::default() };
    let lookup = Lookup::find(&audit, &inputs, &args.reference, &mut reader)?;
    drop(progress);
    let chains = reading::warn_of_ledgers(&lookup.record.audited);
    let action = match lookup.candidates.as_slice() {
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
    let details = Details::new(action, &lookup, secrets);
    let text = if args.json { details.json(&mut reader) } else { details.text(&mut reader) };
    let written = anstream::stdout().write_all(text.as_bytes());
    let has_payloads = action.has_inline_payloads() || action.has_sealed_payloads();
    if !args.json && action.is_tool() && !has_payloads {
        warn("record with --seal RECIPIENT or --raw to keep payloads");
    } else if !args.json && secrets == Secrets::Masked && has_payloads && text.contains(REDACTED) {
        warn("what looks like a secret is masked; --reveal shows it");
    }
    let doubt = lookup.erasure_doubt(action, &mut reader).inspect(|doubt| {
        warn(match doubt {
            ErasureDoubt::Undeclared => {
                "a payload is marked as erased, and no row here declares that; give any later files of the ledger too"
            }
            ErasureDoubt::StillThere => {
                "a payload that was declared erased is still there; erase was stopped or a backup put back, so run it again"
            }
        })
    });
    let exits = reader.troubles.iter().map(payloads::exit_for).chain(doubt.map(|_| Exit::CouldNotLook));
    outcome::printed(exits.fold(chains, Exit::max), written)
}

fn list_candidates(lookup: Lookup, reference: &str, reader: &mut PayloadReader, secrets: Secrets) -> Failure {
    let listed = lookup.candidates.len();
    let layout = Layout { has_whole_refs: true, names_conversations: true, ..Layout::default() };
    let mut writer = TimelineWriter::new(anstream::stderr(), layout);
    let push = |action| writer.push(Listed::new(action, reader, secrets));
    // If stderr cannot be written, neither can the reason.
    let _ = lookup.candidates.into_iter().try_for_each(push).and_then(|()| writer.flush());
    Failure::usage(format_args!(
        "{reference} fits {} actions, {listed} of them above; give more digits",
        lookup.count
    ))
}
