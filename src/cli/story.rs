//! `log` on a terminal, without `--all`.

use std::io::Write;

use super::outcome::{self, CommandResult, Exit, Failure};
use super::progress::ReadProgress;
use super::reading;
use super::stderr::warn;
use crate::audit::Audit;
use crate::audit::inputs::Inputs;
use crate::correlate::{FactId, Joining};
use crate::format::time::{Period, UnixMs};
use crate::os::clock;
use crate::output::line;
use crate::output::listed::Listed;
use crate::output::payload::Secrets;
use crate::output::startup::is_routine_request;
use crate::output::story::{StoryLine, StoryWriter, excerpt};
use crate::output::terminal::DIM;
use crate::output::time::day_and_minute;
use crate::query::payloads::PayloadReader;
use crate::query::story::{self, Prompts};
use crate::query::{Action, DAY_MS, Record, RecordError, Search, Timeline};

struct Printer {
    writer: StoryWriter<anstream::Stdout>,
    secrets: Secrets,
    shown: usize,
}

impl Printer {
    /// A search through payloads prints every match, and any other leaves the routine out.
    fn print(
        &mut self,
        timeline: &Timeline,
        mut leads: Vec<FactId>,
        search: &mut Search,
    ) -> Result<(), Failure> {
        let (is_search, needle, secrets) =
            (search.filter.reads_payloads(), search.filter.grep.clone(), self.secrets);
        leads.retain(|&lead| is_search || !story::is_routine(timeline.outline(lead)));
        story::group(timeline, &mut leads);
        let prompts = Prompts::new(timeline);
        let list = |actions: Vec<Action>, reader: &mut PayloadReader| {
            let mut lines = Vec::<StoryLine>::new();
            for action in actions.into_iter().filter(|action| is_search || !is_routine_request(action)) {
                let prompt_id = prompts.before(action.lead().id);
                let is_new = |&id: &FactId| {
                    id != action.lead().id && lines.last().is_none_or(|last| last.prompt_id != prompt_id)
                };
                let prompt = timeline.load(prompt_id.filter(is_new).as_slice())?.pop();
                let prompt = prompt.map(|prompt| Listed::new(prompt, reader, secrets));
                let excerpt = needle.as_ref().map(|needle| excerpt(&action, needle, reader, secrets));
                lines.push(StoryLine {
                    listed: Listed::new(action, reader, secrets),
                    prompt_id,
                    prompt,
                    excerpt,
                });
            }
            Ok::<_, RecordError>(lines)
        };
        search.run(timeline, &leads, list, |lines| {
            let lines = lines?;
            self.shown += lines.len();
            Ok(self.writer.write(&lines)?)
        })
    }
}

pub fn run(
    inputs: &Inputs,
    mut search: Search,
    secrets: Secrets,
    columns: usize,
    follows: bool,
) -> CommandResult {
    let mut printer = Printer { writer: StoryWriter::new(anstream::stdout(), columns), secrets, shown: 0 };
    let filter = &mut search.filter;
    let says_where_to_start =
        filter.period.since().is_some() || !filter.conversations.is_empty() || !filter.sessions.is_empty();
    let starts_recently = !says_where_to_start && !filter.reads_payloads();
    if follows {
        if starts_recently {
            filter.period.first = clock::now() - DAY_MS;
            say_start(filter.period.first, "", columns)?;
        }
        return reading::follow(&inputs.originals(), Joining::Requests, search, |timeline, leads, search| {
            printer.print(timeline, leads, search)
        });
    }
    let asked = filter.period;
    let (record, read) = if starts_recently {
        open_recent(inputs, &mut search)?
    } else {
        (reading::open(Audit::default(), inputs, &mut search, Joining::Requests)?, asked)
    };
    let (timeline, mut leads) = (&record.timeline, search.select(&record.timeline, |_| true));
    let (matches, began) = (leads.len(), |lead: &FactId| timeline.facts[*lead].began);
    let telling = Vec::from_iter(
        leads
            .iter()
            .filter(|&&lead| starts_recently && !story::is_routine(timeline.outline(lead)))
            .map(began),
    );
    let start = story::recent_start(telling.iter().copied()).unwrap_or(UnixMs::MIN);
    leads.retain(|lead| began(lead) >= start);
    let progress = search.filter.reads_payloads().then(|| ReadProgress::of_search(&search, leads.len()));
    let mut written = printer.print(timeline, leads, &mut search);
    drop(progress);
    let has_unread = read != asked && record.audited.ledgers.iter().any(|ledger| ledger.log.is_cut_at_start);
    if has_unread || telling.iter().any(|&time| time < start) {
        let first_shown = telling.into_iter().filter(|&time| time >= start).min().unwrap_or(start);
        written = written.and_then(|()| say_start(first_shown, "\n", columns));
    }
    let exit = reading::warn_of_ledgers(&record.audited).max(reading::warn_of_search(&search, true));
    if printer.shown == 0 && exit == Exit::Good && written.is_ok() {
        let is_routine = matches > 0 && !search.filter.reads_payloads();
        warn(if is_routine {
            "only rows of sessions and models match; --all shows them"
        } else {
            "nothing matches"
        });
    }
    outcome::printed(exit, written)
}

fn open_recent(inputs: &Inputs, search: &mut Search) -> Result<(Record, Period), Failure> {
    let progress = ReadProgress::over(&inputs.ledgers);
    let audit = Audit { bytes_read: progress.read.clone(), ..Audit::default() };
    let (record, period) = Record::open_recent(audit, inputs, search, story::has_recent_past)?;
    search.calls_without_place = record.calls_without_place(&search.filter);
    Ok((record, period))
}

fn say_start(start: UnixMs, gap: &str, columns: usize) -> Result<(), Failure> {
    let words =
        format!("This is the recent past, from {}. For more, give --since WHEN.", day_and_minute(start));
    Ok(write!(anstream::stdout(), "{gap}{}", line::paint(line::wrap(vec![(DIM, words)], columns, 0)))?)
}
