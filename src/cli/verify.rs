//! `verify`: the chain of each ledger, and the completeness of their sessions.

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use super::{Exit, Failure, Outcome, outcome};
use crate::ledger::complete::{Audit, FileTally, Finding};
use crate::ledger::{self, ReadError, Scope, Source, Verdict, location};
use crate::terminal::{BAD, DIM, GOOD, Paint, UNSURE, counted, safe};

/// Findings past this many for one file are left to `--json`.
const SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter verify
  arcaeon-adapter verify --complete seam.log.jsonl.1 seam.log.jsonl
  arcaeon-adapter verify --json --strict seam.log.jsonl")]
pub struct Args {
    /// Ledgers, plain or gzipped; - is standard input [default: your per-user ledger]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Count rows from before the chain began as breaks
    #[arg(long)]
    strict: bool,
    /// Also fail if a session has a hole, or declares something unlogged
    #[arg(long)]
    complete: bool,
    /// Print one JSON object a line, for each file
    #[arg(long)]
    json: bool,
}

struct Checked<'a> {
    path: PathBuf,
    verdict: Result<Verdict, ReadError>,
    tally: FileTally,
    findings: Vec<&'a Finding>,
}

pub fn run(mut args: Args) -> Outcome {
    if args.paths.is_empty() {
        args.paths.push(location::default_path().map_err(Failure::could_not_look)?);
    }
    let mut audit = Audit::default();
    let mut read = |path: &PathBuf| {
        let source = Source::open(path);
        audit.begin_file(source.as_ref().map_or(&[], |source| &source.open_sessions));
        let verdict =
            source.and_then(|mut source| ledger::walk(&mut source, args.strict, |line| audit.visit(line)));
        audit.end_file(verdict.as_ref().ok());
        verdict
    };
    let verdicts: Vec<_> = args.paths.iter().map(&mut read).collect();
    let completeness = audit.finish();
    let checked = |(file, (path, verdict))| {
        let findings = completeness.findings.iter().filter(|finding| finding.file == file).collect();
        Checked { path, verdict, tally: completeness.files[file], findings }
    };
    let files: Vec<_> =
        std::mem::take(&mut args.paths).into_iter().zip(verdicts).enumerate().map(checked).collect();
    let exit = files.iter().map(|file| file.exit(&args)).max().unwrap_or(Exit::Good);
    outcome::printed(exit, print(&files, &args))
}

fn print(files: &[Checked], args: &Args) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    for file in files {
        if args.json {
            writeln!(out, "{}", safe(&file.to_json(args).to_string()))?
        } else {
            file.describe(args, &mut out)?
        }
    }
    if !args.json
        && files.iter().any(|file| file.verdict.as_ref().is_ok_and(|verdict| verdict.ok() == Some(true)))
    {
        let limit = "A chain alone cannot show that nothing was cut from the end, or that the file was not rewritten whole.";
        writeln!(out, "{}", Paint(DIM, limit))?;
    }
    Ok(())
}

impl Checked<'_> {
    fn exit(&self, args: &Args) -> Exit {
        let chain = Exit::from(self.verdict.as_ref().ok().and_then(Verdict::ok));
        if args.complete { chain.max(self.tally.complete().into()) } else { chain }
    }

    fn to_json(&self, args: &Args) -> serde_json::Value {
        let unread = Verdict::default();
        let verdict = self.verdict.as_ref().unwrap_or(&unread);
        json!({
            "file": self.path.to_string_lossy(),
            "ok": match self.exit(args) { Exit::CouldNotLook => None, exit => Some(exit == Exit::Good) },
            "chain_ok": verdict.ok(),
            "rows": verdict.rows,
            "chained": verdict.chained,
            "prechain": verdict.prechain,
            "first_break": verdict.first_breaks.first(),
            "breaks": verdict.breaks,
            "verified_scope": if self.verdict.is_ok() { verdict.scope() } else { Scope::Unreadable },
            "error": self.verdict.as_ref().err().map(ReadError::to_string),
            "head": verdict.head,
            "torn_lines": verdict.torn,
            "sessions": self.tally.sessions,
            "running": self.tally.running,
            "complete": self.tally.complete().filter(|_| self.verdict.is_ok()),
            "findings": self.findings.iter().map(|finding| finding.to_json()).collect::<Vec<_>>(),
        })
    }

    fn describe(&self, args: &Args, out: &mut impl Write) -> io::Result<()> {
        let path = self.path.to_string_lossy();
        let verdict = match &self.verdict {
            Ok(verdict) => verdict,
            Err(error) => {
                return writeln!(out, "{} {}: {error}", Paint(UNSURE, "COULD NOT LOOK"), safe(&path));
            }
        };
        let rows = counted(verdict.rows, "row");
        let (word, summary) = match (verdict.ok(), self.exit(args)) {
            (Some(false), _) => {
                (Paint(BAD, "BROKEN"), format!("{} in {rows}", counted(verdict.breaks, "break")))
            }
            (None, _) if verdict.rows == 0 => (Paint(UNSURE, "COULD NOT VOUCH"), "it is empty".into()),
            (None, _) => {
                let (unchained, rest) = (counted(verdict.prechain, "row"), verdict.chained);
                (
                    Paint(UNSURE, "COULD NOT VOUCH"),
                    format!("no chain covers the first {unchained}; the other {rest} hold"),
                )
            }
            (_, Exit::Good) => (Paint(GOOD, "OK"), format!("{rows}, chain intact")),
            (_, Exit::CouldNotLook) => (
                Paint(UNSURE, "COULD NOT VOUCH"),
                format!("{rows}, chain intact, but something may be missing"),
            ),
            _ => (Paint(BAD, "INCOMPLETE"), format!("{rows}, chain intact, but something is missing")),
        };
        writeln!(out, "{word} {}: {summary}", safe(&path))?;
        self.details(verdict, args).iter().try_for_each(|detail| writeln!(out, "  {}", safe(detail)))
    }

    fn details(&self, verdict: &Verdict, args: &Args) -> Vec<String> {
        let explain = |found: &String| match found.ends_with("chain mismatch") {
            true => {
                format!("{found} (this row was changed, or a row just before it was removed, added or moved)")
            }
            false => found.clone(),
        };
        let mut details: Vec<_> = verdict.first_breaks.iter().map(explain).collect();
        let unlisted = verdict.breaks - details.len() as u64;
        details.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
        details.extend(
            verdict
                .first_torn
                .iter()
                .map(|line| format!("line {line}: torn by an interrupted write, as the next row declares")),
        );
        details.extend(self.findings.iter().take(SHOWN).map(ToString::to_string));
        let unlisted = (self.tally.incomplete + self.tally.unsure).saturating_sub(SHOWN as u64);
        details.extend((unlisted > 0).then(|| format!("and {} more about sessions", unlisted)));
        if args.complete && self.findings.is_empty() && verdict.ok() == Some(true) {
            details.push(format!("{}, nothing missing", counted(self.tally.sessions, "session")));
        }
        details.extend(
            (self.tally.running > 0)
                .then(|| format!("{} still running", counted(self.tally.running, "session"))),
        );
        details
    }
}
