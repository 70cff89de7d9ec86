//! The paths and filters that the readers share.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use super::outcome::Failure;
use super::reading::{self, LAST};
use super::stderr::warn;
use super::text;
use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::format::time::Period;
use crate::format::{Place, Status};
use crate::query::changes::FileSubject;
use crate::query::conversations::Listing;
use crate::query::payloads::{Needle, PayloadReader};
use crate::query::who::ConversationName;
use crate::query::{Filter, Search, when};
use crate::recorder::place;

#[derive(clap::Args)]
pub struct Paths {
    /// Ledgers, plain or gzipped, or folders of them; - is standard input [default: your per-user ledger]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// In a collector's folder, only this machine; may be repeated
    #[arg(long, value_name = "NAME")]
    pub machine: Vec<String>,
}

impl Paths {
    pub fn inputs(&self) -> Result<Inputs, Failure> {
        let mut inputs = Inputs::expand(&self.paths)?;
        if !self.machine.is_empty() {
            inputs.narrow_to_machines(&self.machine)?;
        }
        for path in &inputs.left_out {
            let why = if path.is_dir() { "is a link to a folder" } else { "has no ledger rows" };
            warn(format_args!("{} {why}, and is left out", path.display()));
        }
        Ok(inputs)
    }

    /// The inputs of a job that cannot use a pipe. `job` names it in the refusal.
    pub fn files(&self, job: &str) -> Result<Inputs, Failure> {
        if self.paths.iter().any(|path| path.as_os_str() == "-") {
            return Err(Failure::usage(format_args!(
                "{job} cannot use standard input; give the ledger's path"
            )));
        }
        self.inputs()
    }
}

#[derive(clap::Args)]
pub struct PeriodFlags {
    /// From this time on: a date, a time, an age such as 2h, today, yesterday or a weekday
    #[arg(long, value_name = "WHEN", value_parser = period)]
    since: Option<Period>,
    /// Up to this time; a date includes that whole local day
    #[arg(long, value_name = "WHEN", value_parser = period)]
    until: Option<Period>,
}

impl PeriodFlags {
    fn period(&self) -> Period {
        Period::between(self.since.map(|since| since.first), self.until.map(|until| until.last))
    }

    /// For a command that would pass, if it were given no time at all to look at.
    pub fn nonempty(&self) -> Result<Period, Failure> {
        let period = Some(self.period()).filter(|period| period.first <= period.last);
        period.ok_or_else(|| Failure::usage("--since is later than --until; swap them"))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    #[command(flatten)]
    pub period: PeriodFlags,
    /// Only what was done in this repository and its worktrees, or outside git in this folder
    #[arg(long)]
    here: bool,
    /// Only this server; may be repeated
    #[arg(long, value_name = "NAME")]
    server: Vec<String>,
    /// Only calls of this tool; may be repeated
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Only this outcome: ok, error, unknown, unanswered, cancelled, input_required, task or open; may be repeated
    #[arg(long, value_delimiter = ',', value_parser = status)]
    status: Vec<Status>,
    /// Only this session, by its id or the first 8 digits of a UUID; may be repeated
    #[arg(long, value_name = "ID")]
    session: Vec<String>,
    /// Only this conversation, by the id that conversations prints, by the harness's own, or `last`; may be repeated
    #[arg(long, value_name = "ID")]
    conversation: Vec<String>,
    /// Only what was recorded with --authority principal=NAME; may be repeated
    #[arg(long, value_name = "NAME")]
    principal: Vec<String>,
    /// Only rows whose arguments, result or prompt are the JSON in this file
    #[arg(long, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// Only rows whose arguments, result or prompt hold this text, in upper or lower case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    grep: Option<String>,
    /// Only calls and turns during which this file, or any in this folder, changed
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

fn period(text: &str) -> Result<Period, &'static str> {
    when::parse(text).ok_or(
        "give a date (2026-08-19), a time (14:30, \"2026-08-19 14:30\", 2026-08-19T14:30:00Z), an age (30m, 2h, 7d), \
         today, yesterday or a weekday",
    )
}

fn status(word: &str) -> Result<Status, &'static str> {
    Status::from_word(word.as_bytes())
        .ok_or("give ok, error, unknown, unanswered, cancelled, input_required, task or open")
}

impl Filters {
    pub fn filter(self, inputs: &Inputs) -> Result<Filter, Failure> {
        let here = self.here.then(here).transpose()?;
        let name = |given: String| {
            if given == LAST {
                last_conversation(inputs, here.clone())
            } else {
                Ok(ConversationName::new(given))
            }
        };
        Ok(Filter {
            period: self.period.period(),
            servers: self.server,
            tools: self.tool,
            statuses: self.status,
            sessions: self.session,
            conversations: self.conversation.into_iter().map(name).collect::<Result<_, _>>()?,
            principals: self.principal,
            here,
            payload: self.payload.map(|path| text::digest_of(&path)).transpose()?,
            grep: self.grep.as_deref().map(Needle::new),
            file: self.file.as_deref().map(FileSubject::new),
        })
    }
}

pub fn here() -> Result<Place, Failure> {
    let place = std::env::current_dir().ok().and_then(|directory| place::locate(&directory));
    place.ok_or_else(|| {
        Failure::could_not_look("--here: the working directory is gone; change to one that exists")
    })
}

fn last_conversation(inputs: &Inputs, here: Option<Place>) -> Result<ConversationName, Failure> {
    if inputs.has_pipe() {
        return Err(Failure::usage(
            "`last` needs a ledger that can be read twice; give its path, or the conversation's id",
        ));
    }
    let mut search = Search::new(Filter { here, ..Filter::default() }, PayloadReader::default());
    let Listing { record, conversations, .. } = Listing::read(Audit::default(), inputs, &mut search, 1)?;
    let last = conversations.first().ok_or_else(|| reading::no_conversation(&record, LAST, &search))?;
    Ok(ConversationName::new(last.id.to_string()))
}
