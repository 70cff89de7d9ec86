//! `report`: coverage across many ledgers.

use std::io::Write;
use std::path::PathBuf;

use super::outcome::{self, CommandResult, Failure};
use super::progress::ReadProgress;
use super::query::Paths;
use super::stderr::warn;
use super::trust::Trust;
use crate::output::terminal::safe;
use crate::output::{html, json, report};
use crate::query::Survey;
use crate::query::summary::Summary;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter report
  arcaeon-adapter report --html report.html ledgers/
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
    #[command(flatten)]
    trust: Trust,
}

pub fn run(args: Args) -> CommandResult {
    let ledgers = args.paths.ledgers()?;
    let evidence = args.trust.evidence()?;
    if let Some(page) = &args.html {
        outcome::refuse_to_overwrite(page, b"<")?;
    }
    let progress = ReadProgress::over(&ledgers);
    let survey = Survey { strict: false, evidence: evidence.as_ref(), bytes_read: progress.read.clone() };
    let summary = Summary::read(&survey, &ledgers);
    drop(progress);
    if let Some(page) = &args.html {
        let written =
            html::render(&summary).map_err(std::io::Error::other).and_then(|text| std::fs::write(page, text));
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
    outcome::printed(summary.judgement().into(), anstream::stdout().write_all(text.as_bytes()))
}
