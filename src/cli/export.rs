//! `export`: calls and other requests, for a spreadsheet or a tracing system.

use std::io::{self, IsTerminal, Write};

use http::Uri;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{self, Filters, Paths};
use super::selection::Selection;
use super::stderr::warn;
use crate::english::counted;
use crate::output::csv::Csv;
use crate::output::exported::{Exported, ExportedPayloads};
use crate::output::otlp::Batch;
#[cfg(feature = "network")]
use crate::output::otlp::{Endpoint, SendError};
use crate::output::terminal::safe;
use crate::query::{Merged, RoundsAs, RowTrust, Timeline};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Csv,
    Otlp,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter export --format csv --since 7d > week.csv
  arcaeon-adapter export --format otlp --endpoint http://localhost:4318 ledgers/")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// CSV, or OTLP/JSON with one request a line
    #[arg(long)]
    format: Format,
    /// Post the spans to this OTLP/HTTP receiver, with the headers in OTEL_EXPORTER_OTLP_HEADERS
    #[arg(long, value_name = "URL", value_parser = crate::net::parse_url)]
    endpoint: Option<Uri>,
    /// Include arguments and results, as far as they were kept
    #[arg(long)]
    payloads: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payload_flags: PayloadFlags,
}

pub fn run(args: Args) -> CommandResult {
    if args.endpoint.is_some() && args.format != Format::Otlp {
        return Err(Failure::usage("--endpoint goes with --format otlp"));
    }
    let ledgers = args.paths.inputs()?.originals();
    let mut selection =
        Selection::new(args.filters, args.payload_flags.reader()?, args.payload_flags.secrets())?;
    // On a terminal the output itself shows the progress, and a bar would garble it.
    let is_shown = args.endpoint.is_none() && io::stdout().is_terminal();
    let progress = if is_shown { ReadProgress::default() } else { ReadProgress::over(&ledgers) };
    let mut merged = Merged::new(&ledgers, selection.filter.period, progress.read.clone());
    let mut pending = 0;
    let mut open = 0;
    let rows = merged.by_ref().filter(|entry| {
        let awaits_recovery = entry.trust == RowTrust::Pending && !entry.is_open();
        pending += u64::from(awaits_recovery);
        !awaits_recovery
    });
    let entries = Timeline::new(RoundsAs::SeparateCalls).over(rows).filter_map(|entry| {
        let is_model_call = entry.model_side.as_ref().is_some_and(|side| side.api.is_some());
        let is_exported = entry.is_request() || (is_model_call && args.format == Format::Otlp);
        if !is_exported || !selection.accepts(&entry) {
            return None;
        }
        // A span needs an end, so only CSV has the open calls.
        if entry.is_open() && args.format == Format::Otlp {
            open += 1;
            return None;
        }
        let payloads =
            args.payloads.then(|| ExportedPayloads::of(&entry, &mut selection.reader, selection.secrets));
        Some(Exported { entry, payloads })
    });
    let (exit, written) = match (args.format, &args.endpoint) {
        (Format::Csv, _) => (Exit::Good, csv(entries, args.payloads)),
        (Format::Otlp, None) => (
            Exit::Good,
            batches(entries, true)
                .try_for_each(|batch| writeln!(io::stdout(), "{}", safe(&batch.into_request()))),
        ),
        (Format::Otlp, Some(url)) => (send(entries, url)?, Ok(())),
    };
    drop(progress);
    if pending > 0 {
        warn(format_args!(
            "{} of a killed recorder are not in the ledger yet, and were left out",
            counted(pending, "row")
        ));
    }
    if open > 0 {
        warn(format_args!("left out {} still open; log and --format csv show them", counted(open, "call")));
    }
    outcome::printed(exit.max(query::judge(&merged.verdicts())).max(selection.judge(args.payloads)), written)
}

fn csv(mut entries: impl Iterator<Item = Exported>, has_payloads: bool) -> io::Result<()> {
    let mut csv = Csv::new(io::stdout().lock(), has_payloads)?;
    entries.try_for_each(|entry| csv.push(&entry)).and_then(|()| csv.flush())
}

/// With `at_least_one`, no entries give one empty batch.
fn batches(
    mut entries: impl Iterator<Item = Exported>,
    mut at_least_one: bool,
) -> impl Iterator<Item = Batch> {
    std::iter::from_fn(move || {
        let mut batch = Batch::default();
        while !batch.is_full()
            && let Some(entry) = entries.next()
        {
            batch.push(&entry);
        }
        (std::mem::take(&mut at_least_one) || batch.len > 0).then_some(batch)
    })
}

#[cfg(not(feature = "network"))]
fn send(_: impl Iterator<Item = Exported>, _: &Uri) -> CommandResult {
    Err(Failure::usage(format_args!(
        "--endpoint: {}, or leave it out to print the spans",
        crate::net::NoNetwork
    )))
}

#[cfg(feature = "network")]
fn send(entries: impl Iterator<Item = Exported>, url: &Uri) -> CommandResult {
    let mut endpoint = Endpoint::new(url).map_err(Failure::could_not_look)?;
    let mut sent = 0;
    for batch in batches(entries, false) {
        let len = batch.len as u64;
        let remark = endpoint.send(&batch.into_request()).map_err(|error| {
            let message = format!("after {}, {error}", counted(sent, "span"));
            if matches!(error, SendError::Refused(..) | SendError::NotOtlp(..)) {
                Failure::bad(message)
            } else {
                Failure::could_not_look(message)
            }
        })?;
        if let Some(remark) = remark {
            warn(format_args!("the receiver says: {remark}"));
        }
        sent += len;
    }
    if endpoint.rejected > 0 {
        return Err(Failure::bad(format_args!(
            "the receiver rejected {} of {}; see its own log",
            endpoint.rejected,
            counted(sent, "span")
        )));
    }
    warn(format_args!("sent {}", counted(sent, "span")));
    Ok(Exit::Good)
}
