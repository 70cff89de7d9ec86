//! `pack`: the evidence for a period, in a folder to hand over.

use std::fs;
use std::io::{self};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::outcome::{self, CommandResult, Failure};
use super::pin::ledger_or_default;
use super::progress::ReadProgress;
use super::query::PeriodFlags;
use super::stderr::warn;
use super::trust::Trust;
use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::audit::omissions::omissions;
use crate::audit::verdict::Tone;
use crate::english::counted;
use crate::evidence::Evidence;
use crate::format::time::Period;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::pack::{self, PAGE, ROWS};
use crate::ledger::read::Opener;
use crate::os::files;
use crate::output::{fleet, html, json, wording};
use crate::query::summary::Summary;
use crate::query::{Filter, Search};
use crate::retention::fleet_pack;
use crate::retention::pack::{PackError, Packed, Request, write};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter pack --out everything
  arcaeon-adapter pack seam.log.jsonl --since 2026-03-01 --until 2026-03-31 --out march --vkey \"$(cat agent.vkey)\"
  arcaeon-adapter verify march --vkey \"$(cat agent.vkey)\"

Pin first, so that a checkpoint covers every row. With evidence, the pack's page shows the result of checking it.")]
pub struct Args {
    /// The ledger, or a collector's folder [default: your per-user ledger]
    ledger: Option<PathBuf>,
    #[command(flatten)]
    period: PeriodFlags,
    /// The folder to make; one that exists must be empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Include the sealed payloads of those rows, encrypted as they are
    #[arg(long)]
    payloads: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    trust: Trust,
}

pub fn run(args: Args) -> CommandResult {
    let period = args.period.nonempty()?;
    if let Some((fleet, None)) =
        args.ledger.as_deref().and_then(FleetFolder::around).filter(|(fleet, _)| !fleet.is_pack)
    {
        return pack_fleet(&fleet, period.in_whole_seconds(), &args);
    }
    let ledger = ledger_or_default(args.ledger.clone())?;
    let (mut evidence, _) = args.trust.evidence_for(std::slice::from_ref(&ledger))?;
    let checkpoint = evidence.as_mut().and_then(|evidence| evidence.checkpoint.take());
    let request = Request {
        ledger: &ledger,
        period,
        out: &args.out,
        checkpoint: checkpoint.as_deref(),
        with_payloads: args.payloads,
        omissions: &omissions(&ledger, period.in_whole_seconds()),
    };
    let (packed, summary) = fill(&args.out, &ledger, || make(&request, evidence.as_ref()))?;
    let checked = &summary.audited.ledgers[0];
    // A pack that tells of a gap is a good pack, and a script should go on to hand it over.
    let exit = summary.verdict.integrity();
    for finding in summary.verdict.findings.iter().filter(|finding| finding.tone > Tone::Calm) {
        warn(&finding.text);
    }
    let Some(report) = &checked.pack else { return Ok(exit.into()) };
    if let Some(uncovered) = report.uncovered() {
        warn(format_args!("{uncovered}; run pin --key first, and pack again"));
    }
    warn_of_limits(&packed, &args, period, report.claimed);
    let line = if args.json {
        json!({"ok": exit, "folder": args.out.to_string_lossy(), "pack": json::pack(report, &checked.log)})
            .to_string()
    } else {
        let from =
            wording::checked_segments(&packed.log).map(|checked| format!("; {checked}")).unwrap_or_default();
        let (lines, out) = (counted(report.lines, "line"), args.out.display());
        format!("packed {lines}, for {}, in {out}{from}", report.claimed)
    };
    outcome::print_line(exit.into(), &line)
}

fn pack_fleet(fleet: &FleetFolder, period: Period, args: &Args) -> CommandResult {
    let (evidence, _) = args.trust.evidence_for(&[])?;
    let (packed, summary) = fill(&args.out, &fleet.root, || {
        if evidence.as_ref().is_some_and(|evidence| evidence.shows_rollback(&fleet.roster())) {
            return Err(PackError::RolledBack);
        }
        let packed =
            fleet_pack::write(fleet, period, (&args.out, args.payloads), |ledger| omissions(ledger, period))?;
        let inputs = Inputs::expand(std::slice::from_ref(&args.out)).map_err(io::Error::other)?;
        Ok((packed, add_page(&args.out, &inputs, evidence.as_ref())?))
    })?;
    for (ledger, error) in &packed.failures {
        warn(format_args!("cannot pack {}: {error}", ledger.display()));
    }
    summary
        .verdict
        .findings
        .iter()
        .filter(|finding| finding.tone > Tone::Calm)
        .for_each(|finding| warn(&finding.text));
    warn_of_raw_rows(packed.raw_rows);
    let (exit, machines) = (summary.verdict.judgement(false), &summary.audited.machines);
    let line = if args.json {
        json!({"ok": exit, "folder": args.out.to_string_lossy(), "machines": Value::from_iter(machines.iter().map(fleet::report_json))}).to_string()
    } else {
        format!(
            "packed the roster and {}, from {period}, in {}",
            counted(packed.logs, "log"),
            args.out.display()
        )
    };
    outcome::print_line(exit.into(), &line)
}

/// Has `make` fill an empty folder with a pack of `source`. After a failure, the folder is as it was.
fn fill<T>(out: &Path, source: &Path, make: impl FnOnce() -> Result<T, PackError>) -> Result<T, Failure> {
    let was_there = out.exists();
    make_empty_folder(out)?;
    make().map_err(|error| {
        // The folder was empty, so all that is in it now is ours.
        let _ = fs::remove_dir_all(out).and_then(|()| if was_there { fs::create_dir(out) } else { Ok(()) });
        Failure::because(format_args!("cannot pack {}", source.display()), error)
    })
}

fn make_empty_folder(path: &Path) -> Result<(), Failure> {
    let name = path.display();
    if path.exists() && !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Failure::usage(format_args!("{name} holds something else; name a new folder")));
    }
    files::make_folders(path).map_err(|error| Failure::of_file("make", path, &error))
}

/// Writes the pack, checks it as its reader will, and adds the page that shows the result.
fn make(request: &Request, evidence: Option<&Evidence>) -> Result<(Packed, Summary), PackError> {
    // Only here can a witness that is ahead be told from a log that has grown since it was packed.
    if request.checkpoint.is_none()
        && evidence.is_some_and(|evidence| evidence.shows_rollback(request.ledger))
    {
        return Err(PackError::RolledBack);
    }
    let paths = [request.ledger.into()];
    let progress = ReadProgress::over(&paths);
    let packed = write(request, &Opener::of(&paths, progress.read.clone()))?;
    let summary = add_page(request.out, &Inputs::one(request.out.join(ROWS)), evidence)?;
    pack::write_sums(request.out)?;
    Ok((packed, summary))
}

fn add_page(out: &Path, inputs: &Inputs, evidence: Option<&Evidence>) -> io::Result<Summary> {
    let audit = Audit { evidence, hashes_files: true, ..Audit::default() };
    let mut search = Search::new(Filter { period: audit.period, ..Filter::default() }, Default::default());
    let summary = Summary::read(&audit, inputs, &mut search).map_err(io::Error::other)?;
    let page = html::render(&summary, None, "arcaeon-adapter verify --complete . --vkey KEY")
        .map_err(io::Error::other)?;
    files::replace(&out.join(PAGE), page.as_bytes(), None)?;
    Ok(summary)
}

fn warn_of_raw_rows(count: u64) {
    if count > 0 {
        warn(format_args!("--raw has put payloads in the clear into {} of the pack", counted(count, "row")));
    }
}

fn warn_of_limits(packed: &Packed, args: &Args, asked: Period, held: Period) {
    if asked.until().is_some() && held.until().is_none() {
        warn(
            "no row comes after the period, so the pack cannot show that it is over; once it is, run rotate and pin, and pack again",
        );
    }
    if let Some(expired) = &packed.log.expired {
        warn(expired);
    }
    warn_of_raw_rows(packed.raw_rows);
    if packed.missing_side_files > 0 {
        let sessions = counted(packed.missing_side_files, "session");
        warn(format_args!("the payloads of {sessions} have expired or are missing"));
    }
    if args.payloads && !packed.has_sealed_payloads {
        warn("these rows have no sealed payloads, so --payloads adds nothing");
    }
}
