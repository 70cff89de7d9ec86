//! `report`: coverage across many ledgers.

use std::io::Write;
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Failure};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{Filters, Paths};
use super::reading;
use super::stderr::warn;
use super::trust::Trust;
use crate::audit::Audit;
use crate::format::time::Period;
use crate::output::html::ListedPayloads;
use crate::output::terminal::safe;
use crate::output::time::utc_millis;
use crate::output::{html, json, report};
use crate::query::Search;
use crate::query::summary::Summary;
use crate::recorder::defaults::default_ledger;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter report
  arcaeon-adapter report --html report.html ledgers/
  arcaeon-adapter report --here --html report.html --payloads
  arcaeon-adapter report --since 2026-03-01 --until 2026-03-31
  arcaeon-adapter report --json --trust policy.txt seam.log.jsonl")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Put the start of each listed call's arguments and result on the page, and each conversation's first prompt
    #[arg(long, requires = "html")]
    payloads: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payload_flags: PayloadFlags,
    #[command(flatten)]
    trust: Trust,
}

pub fn run(args: Args) -> CommandResult {
    let inputs = if args.payloads { args.paths.files("--payloads")? } else { args.paths.inputs()? };
    let period = args.filters.period.nonempty()?;
    let command = repeat_command(&args, period);
    let mut search = Search::new(args.filters.filter(&inputs)?, args.payload_flags.reader()?);
    let (evidence, own_pinning) = args.trust.evidence_for(&inputs.ledgers)?;
    if let Some(page) = &args.html {
        outcome::refuse_to_overwrite(page, b"<")?;
    }
    let progress = ReadProgress::over(&inputs.ledgers);
    let hashes_files = args.json || args.html.is_some();
    let audit = Audit {
        evidence: evidence.as_ref(),
        own_pinning: own_pinning.as_ref(),
        hashes_files,
        period,
        bytes_read: progress.read.clone(),
        ..Audit::default()
    };
    let summary = Summary::read(&audit, &inputs, &mut search)?;
    let list = || ListedPayloads::read(&summary, &mut search.payloads, args.payload_flags.secrets());
    let listed = args.payloads.then(list).transpose()?;
    drop(progress);
    if let Some(page) = &args.html {
        let written = html::render(&summary, listed.as_ref(), &command)
            .map_err(std::io::Error::other)
            .and_then(|text| outcome::write_output(page, &text, args.payloads));
        written.map_err(|error| {
            Failure::could_not_look(format_args!("cannot write {}: {error}; check the path", page.display()))
        })?;
        warn(format_args!("wrote {}", page.display()));
    }
    let text = if args.json {
        format!("{}\n", safe(&json::report(&summary).to_string()))
    } else {
        report::text(&summary)
    };
    let exit = reading::warn_of_search(&search, true).max(summary.verdict.judgement(false).into());
    outcome::printed(exit, anstream::stdout().write_all(text.as_bytes()))
}

/// The command line that checks the same files against the same evidence.
fn repeat_command(args: &Args, period: Period) -> String {
    let mut words: Vec<String> = ["arcaeon-adapter", "verify", "--complete"].map(String::from).into();
    for (flag, time) in [("--since", period.since()), ("--until", period.until())] {
        words.extend(time.into_iter().flat_map(|time| [flag.into(), utc_millis(time)]));
    }
    words.extend(args.trust.words());
    words.extend(args.paths.machine.iter().map(|machine| format!("--machine={machine}")));
    let default = args.paths.paths.is_empty().then(|| default_ledger().ok()).flatten();
    let paths: Vec<_> =
        args.paths.paths.iter().chain(&default).map(|path| path.display().to_string()).collect();
    if paths.iter().any(|path| path.starts_with('-') && path != "-") {
        words.push("--".into());
    }
    shell_words::join(words.into_iter().chain(paths))
}
