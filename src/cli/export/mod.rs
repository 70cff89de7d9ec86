//! `export`: calls and other events, for a spreadsheet, a query engine or a tracing system.

mod exporter;
mod follow;
mod sink;

use std::io::{self, Write};

use exporter::{Exporter, Format};
use http::Uri;
use sink::Sink;

use super::outcome::{self, CommandResult, Failure};
use super::payloads::PayloadFlags;
use super::query::{Filters, Paths};
use super::reading;
use super::stderr::{DIAGNOSTICS, warn};
use super::trust::Trust;
use crate::audit::Audit;
use crate::correlate::Joining;
use crate::delivery::otlp::Receiver;
use crate::delivery::request::Resource;
use crate::english::counted;
use crate::format::Status;
use crate::output::csv;
use crate::query::{Record, Search};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter export --format csv --since 7d > week.csv
  arcaeon-adapter export --format jsonl --trust policy.txt fleet/ > actions.jsonl
  arcaeon-adapter export --format otlp --endpoint http://localhost:4318 ledgers/
  arcaeon-adapter export -f --format otlp --endpoint http://localhost:4318")]
pub struct Args {
    #[command(flatten)]
    paths: Paths,
    /// CSV; JSON with one action or event a line; or OTLP/JSON with one request a line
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
    #[command(flatten)]
    trust: Trust,
}

pub fn run(args: Args) -> CommandResult {
    if args.format != Format::Otlp && (args.endpoint.is_some() || args.follow) {
        let flag = if args.follow { "-f" } else { "--endpoint" };
        return Err(Failure::usage(format_args!("{flag} goes with --format otlp")));
    }
    let has_evidence_flags = !args.trust.words().is_empty();
    if args.follow && has_evidence_flags {
        return Err(Failure::usage(
            "-f checks no evidence, since none covers rows that are still to come; leave those flags out",
        ));
    }
    let inputs = args.paths.inputs()?;
    let search = Search::new(args.filters.filter(&inputs)?, args.payload_flags.reader()?);
    let resource = (args.format == Format::Otlp).then(|| Resource::from_environment(DIAGNOSTICS));
    let receiver =
        args.endpoint.as_ref().map(|url| Receiver::new(url, args.follow, DIAGNOSTICS)).transpose()?;
    let secrets = args.payloads.then(|| args.payload_flags.secrets());
    let mut exporter = Exporter { format: args.format, search, sink: Sink::new(resource, receiver), secrets };
    if args.follow {
        return follow::run(&inputs.originals(), args.endpoint.as_ref(), exporter);
    }
    // Only JSON lines tell of evidence unasked. They use that of the settings, without asking its witnesses.
    let mut evidence = args
        .trust
        .evidence_for(&inputs.ledgers)?
        .0
        .filter(|_| has_evidence_flags || args.format == Format::Jsonl);
    evidence.iter_mut().for_each(|evidence| evidence.offline |= !has_evidence_flags);
    let audit = Audit { evidence: evidence.as_ref(), ..Audit::default() };
    let record = reading::open(audit, &inputs, &mut exporter.search, Joining::Calls)?;
    let written = once(&record, &mut exporter);
    let exit = reading::warn_of_ledgers(&record.audited)
        .max(reading::warn_of_search(&exporter.search, args.payloads));
    outcome::printed(exit, written)
}

fn once(record: &Record, exporter: &mut Exporter) -> Result<(), Failure> {
    let (timeline, format) = (&record.timeline, exporter.format);
    let mut leads = exporter.search.select(timeline, |action| format.has(action));
    let unrecovered = leads.extract_if(.., |lead| timeline.outline(*lead).is_unrecovered()).count() as u64;
    // A span needs an end.
    let is_open =
        |lead: &mut _| format == Format::Otlp && timeline.outline(*lead).status() == Some(Status::Open);
    let open = leads.extract_if(.., is_open).count() as u64;
    if unrecovered > 0 {
        warn(format_args!(
            "left out {} of a killed recorder, not in the ledger yet",
            counted(unrecovered, "row")
        ));
    }
    if open > 0 {
        warn(format_args!("left out {} still open; log and --format csv show them", counted(open, "call")));
    }
    if format == Format::Csv {
        io::stdout().write_all(csv::header(exporter.secrets.is_some()).as_bytes())?;
    }
    exporter.export(timeline, &leads, Some(record))?;
    exporter.sink.finish()
}
