//! `export`: calls and other requests, for a spreadsheet or a tracing system.

mod exporter;
mod follow;
#[cfg_attr(not(feature = "network"), path = "no_receiver.rs")]
mod receiver;
mod sink;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use exporter::{Exporter, LeftOut};
use http::Uri;
use receiver::Receiver;
use sink::{Sink, Stop};

use super::outcome::{self, CommandResult, Failure};
use super::payloads::PayloadFlags;
use super::progress::ReadProgress;
use super::query::{self, Filters, Paths};
use super::selection::Selection;
use super::stderr::{DIAGNOSTICS, warn};
use crate::english::counted;
use crate::output::csv::Csv;
use crate::output::otlp::{Batch, Resource};
use crate::query::reconcile::Release;
use crate::query::{RoundsAs, Timeline, stream};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Csv,
    Otlp,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter export --format csv --since 7d > week.csv
  arcaeon-adapter export --format otlp --endpoint http://localhost:4318 ledgers/
  arcaeon-adapter export -f --format otlp --endpoint http://localhost:4318")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// CSV, or OTLP/JSON with one request a line
    #[arg(long)]
    format: Format,
    /// Post the spans to this OTLP/HTTP receiver, as OTEL_EXPORTER_OTLP_HEADERS, _PROTOCOL, _COMPRESSION and _TIMEOUT say
    #[arg(long, value_name = "URL", value_parser = crate::net::parse_url)]
    endpoint: Option<Uri>,
    /// Keep sending spans as rows are written; with --endpoint, go on where the last run stopped
    #[arg(long, short)]
    follow: bool,
    /// Include arguments and results, as far as they were kept
    #[arg(long)]
    payloads: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    payload_flags: PayloadFlags,
}

pub fn run(args: Args) -> CommandResult {
    if args.format != Format::Otlp && (args.endpoint.is_some() || args.follow) {
        let flag = if args.follow { "-f" } else { "--endpoint" };
        return Err(Failure::usage(format_args!("{flag} goes with --format otlp")));
    }
    let ledgers = args.paths.inputs()?.originals();
    let selection = Selection::new(args.filters, args.payload_flags.reader()?, args.payload_flags.secrets())?;
    let resource = || Resource::from_environment(DIAGNOSTICS);
    let sink = match (args.format, &args.endpoint) {
        (Format::Csv, _) => Sink::Csv(Csv::new(io::stdout(), args.payloads)?.into()),
        (Format::Otlp, None) => {
            Sink::Printed { batch: Batch::default(), resource: resource(), has_printed: false }
        }
        (Format::Otlp, Some(url)) => Sink::Posted {
            batch: Batch::default(),
            resource: resource(),
            receiver: Receiver::new(url, args.follow)?.into(),
        },
    };
    let timeline = Timeline::new(RoundsAs::SeparateCalls);
    let exporter =
        Exporter { timeline, selection, sink, has_payloads: args.payloads, left_out: LeftOut::default() };
    if args.follow {
        return follow::run(&ledgers, args.endpoint.as_ref(), exporter);
    }
    // On a terminal the output itself shows the progress, and a line about it would garble that.
    let is_shown = args.endpoint.is_none() && io::stdout().is_terminal();
    once(&ledgers, exporter, if is_shown { ReadProgress::default() } else { ReadProgress::over(&ledgers) })
}

fn once(ledgers: &[PathBuf], mut exporter: Exporter, progress: ReadProgress) -> CommandResult {
    let filter = exporter.selection.filter.clone();
    let (verdicts, taken) = stream(ledgers, &filter, progress.read.clone(), |arrival| exporter.take(arrival));
    let finished = taken.and_then(|()| {
        exporter.timeline.flush(Release::All);
        exporter.export_ready(|_| true)?;
        exporter.sink.finish()
    });
    drop(progress);
    let written = match finished {
        Ok(()) => Ok(()),
        Err(Stop::Output(error)) => Err(error),
        Err(Stop::Receiver(failure)) => return Err(failure),
    };
    let exit = exporter.sink.judge()?;
    let LeftOut { pending, open } = exporter.left_out;
    if pending > 0 {
        warn(format_args!(
            "{} of a killed recorder are not in the ledger yet, and were left out",
            counted(pending, "row")
        ));
    }
    if open > 0 {
        warn(format_args!("left out {} still open; log and --format csv show them", counted(open, "call")));
    }
    let exit = exit.max(query::judge(&verdicts)).max(exporter.selection.judge_search(exporter.has_payloads));
    outcome::printed(exit, written)
}
