//! `show`: one action in full, or one conversation summed up.

use std::io::Write;

use clap::builder::NonEmptyStringValueParser;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::{self, PayloadFlags};
use super::progress::ReadProgress;
use super::query::{self, Paths};
use super::reading::{self, LAST};
use super::stderr::warn;
use super::trust::Trust;
use crate::audit::Audit;
use crate::command::redact::REDACTED;
use crate::output::conversations::{self, ListedConversation};
use crate::output::listed::Listed;
use crate::output::payload::Secrets;
use crate::output::recap::Recapped;
use crate::output::show::Details;
use crate::output::timeline::{Layout, TimelineWriter};
use crate::query::conversations::Listing;
use crate::query::lookup::{ErasureDoubt, Lookup};
use crate::query::payloads::PayloadReader;
use crate::query::recap::Recap;
use crate::query::who::{self, ConversationName};
use crate::query::{Action, Filter, Search};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter show last
  arcaeon-adapter show last --here --markdown
  arcaeon-adapter show 3f9a61c2
  arcaeon-adapter show 3f9a61c2 seam.log.jsonl --vkey \"$(cat agent.vkey)\" --json")]
pub struct Args {
    /// A call's REF as log prints it; or a conversation's id, its harness's own id, or `last`
    #[arg(value_name = "REF|ID|last", value_parser = NonEmptyStringValueParser::new())]
    name: String,
    #[command(flatten)]
    paths: Paths,
    /// Look only in this repository and its worktrees, or outside git in this folder
    #[arg(long)]
    here: bool,
    /// Summarize a conversation as Markdown, fit to paste into a pull request
    #[arg(long, conflicts_with_all = ["json", "reveal"])]
    markdown: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    payloads: PayloadFlags,
    #[command(flatten)]
    trust: Trust,
}

pub fn run(args: Args) -> CommandResult {
    if args.name.contains(".jsonl") {
        let ledger = shell_words::quote(&args.name);
        return Err(Failure::usage(format_args!(
            "say what to show before the ledger, as in `show last {ledger}`"
        )));
    }
    let inputs = args.paths.inputs()?;
    let (evidence, _) = args.trust.evidence_for(&inputs.ledgers)?;
    let conversations = Vec::from_iter((args.name != LAST).then(|| ConversationName::new(args.name.clone())));
    let filter =
        Filter { conversations, here: args.here.then(query::here).transpose()?, ..Filter::default() };
    let mut search = Search::new(filter, args.payloads.reader()?);
    let progress = ReadProgress::over(&inputs.ledgers);
    let audit = Audit { evidence: evidence.as_ref(), bytes_read: progress.read.clone(), ..Audit::default() };
    let listing = if args.name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let mut lookup =
            Lookup::find(&audit, &inputs, &args.name.to_ascii_lowercase(), &mut search.payloads)?;
        let is_here = |action: &Action| {
            search
                .filter
                .here
                .as_ref()
                .is_none_or(|here| action.place.as_ref().is_some_and(|place| place.is_within(here)))
        };
        lookup.candidates.retain(is_here);
        if !lookup.candidates.is_empty() {
            drop(progress);
            return show_action(&args, lookup, search.payloads);
        }
        Listing::of(lookup.record, &mut search, 1)?
    } else {
        Listing::read(audit, &inputs, &mut search, 1)?
    };
    drop(progress);
    sum_up(&args, &listing, search)
}

fn sum_up(
    args: &Args,
    Listing { record, conversations, has_more }: &Listing,
    mut search: Search,
) -> CommandResult {
    let conversation =
        conversations.first().ok_or_else(|| reading::no_conversation(record, &args.name, &search))?;
    if *has_more && args.name != LAST {
        return Err(Failure::usage(format_args!(
            "{} fits several conversations; give the harness's own id, or --machine",
            args.name
        )));
    }
    let (recap, secrets) = (Recap::new(record, conversation, &mut search)?, args.payloads.secrets());
    let listed = ListedConversation::new(conversation, &record.timeline, &mut search.payloads, secrets)?;
    let recapped = Recapped::new(listed, &recap, &mut search.payloads, secrets);
    let text = if args.json {
        conversations::json_line(&recapped)
    } else if args.markdown {
        recapped.document(conversation, true).markdown()
    } else {
        recapped.document(conversation, false).for_terminal(reading::terminal_columns().unwrap_or(usize::MAX))
            + &recapped.how_to_resume()
    };
    let written = anstream::stdout().write_all(text.as_bytes());
    let exit =
        reading::warn_of_ledgers(&record.audited).max(payloads::judge(&search.payloads.troubles, true));
    outcome::printed(exit.max(recap.wholeness().into()), written)
}

fn show_action(args: &Args, lookup: Lookup, mut reader: PayloadReader) -> CommandResult {
    let (chains, secrets) = (reading::warn_of_ledgers(&lookup.record.audited), args.payloads.secrets());
    let [action] = lookup.candidates.as_slice() else {
        return Err(list_candidates(lookup, &args.name, &mut reader, secrets));
    };
    if args.markdown {
        let id = action.conversation.as_deref().map_or(LAST, who::short);
        return Err(Failure::usage(format_args!(
            "--markdown sums up a conversation, and this is one row; run `show {id} --markdown`"
        )));
    }
    let details = Details::new(action, &lookup, secrets);
    let text = match reading::terminal_columns() {
        _ if args.json => details.json(&mut reader),
        Some(columns) => details.for_terminal(&mut reader, columns),
        None => details.for_pipe(&mut reader),
    };
    let written = anstream::stdout().write_all(text.as_bytes());
    let has_payloads = action.has_inline_payloads() || action.has_sealed_payloads();
    if !args.json && action.is_tool() && !has_payloads {
        warn("`setup` keeps payloads from now on, as --seal RECIPIENT and --raw do");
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
