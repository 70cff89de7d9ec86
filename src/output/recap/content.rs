//! What is said of a conversation. As JSON it is the output of `show ID --json`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::audit::coverage::Coverage;
use crate::clients::is_settings_file;
use crate::english::counted;
use crate::format::changes::ChangeList;
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Reason, Status};
use crate::ledger::read::Judgement;
use crate::output::conversations::ListedConversation;
use crate::output::gist::{self, Gist};
use crate::output::payload::{self, Secrets, Shown};
use crate::output::show::coverage_words;
use crate::output::{changes, detail, time, wording};
use crate::protocol::harness::Work;
use crate::query::Action;
use crate::query::changes::BlindSpot;
use crate::query::payloads::PayloadReader;
use crate::query::recap::{Doubt, Recap, Step};
use crate::query::source_row::short_ref;

#[derive(Serialize)]
pub struct Recapped<'a> {
    #[serde(flatten)]
    pub(super) listed: ListedConversation<'a>,
    pub(super) asked: Vec<Message>,
    pub(super) said: Vec<Message>,
    pub(super) edited: Vec<Counted>,
    pub(super) ran: Vec<Counted>,
    /// The tools of all other calls that were carried out.
    pub(super) used: Vec<Counted>,
    /// The calls that have begun, and have no outcome yet.
    pub(super) open: Vec<Call>,
    pub(super) failed: Vec<Call>,
    pub(super) outcome_unknown: u64,
    /// Why some changes on disk may be missing.
    pub(super) not_compared: Vec<String>,
    pub(super) worth_a_look: Vec<Sighting>,
    pub(super) not_seen: Vec<String>,
    pub(super) record: RecordState,
}

#[derive(Serialize)]
pub(super) struct Message {
    #[serde(serialize_with = "as_utc")]
    pub(super) time: UnixMs,
    #[serde(rename = "ref")]
    pub(super) reference: Option<String>,
    pub(super) text: Option<String>,
    pub(super) state: &'static str,
}

#[derive(Serialize)]
pub(super) struct Counted {
    pub(super) name: String,
    pub(super) count: u64,
}

#[derive(Serialize)]
pub(super) struct Call {
    #[serde(serialize_with = "as_utc")]
    pub(super) time: UnixMs,
    #[serde(rename = "ref")]
    pub(super) reference: Option<String>,
    pub(super) tool: String,
    pub(super) gist: Option<String>,
    pub(super) outcome: &'static str,
}

#[derive(Serialize)]
pub(super) struct Sighting {
    /// `secret`, `settings` or `refusal`.
    pub(super) kind: &'static str,
    pub(super) what: String,
    pub(super) call: Call,
}

#[derive(Serialize)]
pub(super) struct RecordState {
    pub(super) whole: Judgement,
    /// Our own words, each with any text from outside that goes after them.
    #[serde(serialize_with = "as_sentences")]
    pub(super) remarks: Vec<(String, Option<String>)>,
}

fn as_utc<S: serde::Serializer>(time: &UnixMs, serializer: S) -> Result<S::Ok, S::Error> {
    time::utc_millis(*time).serialize(serializer)
}

fn as_sentences<S: serde::Serializer>(
    remarks: &[(String, Option<String>)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(
        remarks.iter().map(|(own, outside)| format!("{own}{}", outside.as_deref().unwrap_or_default())),
    )
}

fn reference(action: &Action) -> Option<String> {
    action.chain().map(|chain| short_ref(&chain).into())
}

impl Message {
    fn of(action: &Action, reader: &mut PayloadReader, secrets: Secrets) -> Self {
        let payload =
            if action.evt == Some(Event::AgentReply) { reader.result(action) } else { reader.input(action) };
        let text = payload
            .as_ref()
            .and_then(|payload| Shown::of(payload, secrets))
            .map(|shown| gist::relative(&shown.words(), action.place.as_deref()));
        let state = payload.map_or("digest_only", |payload| payload::state(&payload.content));
        Self { time: action.began, reference: reference(action), text, state }
    }
}

impl Call {
    fn of(action: &Action, reader: &mut PayloadReader, secrets: Secrets) -> Self {
        let gist = Gist::of(action, reader, secrets).filter(|gist| matches!(gist, Gist::Text { .. }));
        let gist = gist
            .map(|gist| gist.brief(action.place.as_deref()))
            .or_else(|| action.field(Key::FilePath).map(String::from));
        Self {
            time: action.began,
            reference: reference(action),
            tool: wording::name_with_server(action),
            gist,
            outcome: wording::outcome(action),
        }
    }
}

/// Each name once, in the order of their first coming.
fn counted_names(names: Vec<String>) -> Vec<Counted> {
    let (mut all, mut indexes) = (Vec::<Counted>::new(), foldhash::HashMap::default());
    for name in names {
        let index = *indexes.entry(name.clone()).or_insert(all.len());
        all.extend((index == all.len()).then_some(Counted { name, count: 0 }));
        all[index].count += 1;
    }
    all
}

impl<'a> Recapped<'a> {
    pub fn new(
        listed: ListedConversation<'a>,
        recap: &Recap,
        reader: &mut PayloadReader,
        secrets: Secrets,
    ) -> Self {
        let (mut asked, mut said, mut failed, mut worth_a_look) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut open = Vec::new();
        let [mut edited, mut ran, mut used] = [const { Vec::new() }; 3];
        for step @ Step { action, .. } in &recap.steps {
            worth_a_look.extend(sightings(step).into_iter().map(|(kind, what)| Sighting {
                kind,
                what,
                call: Call::of(action, reader, secrets),
            }));
            match action.evt {
                Some(Event::UserPrompt) if action.field(Key::AgentId).is_none() => {
                    asked.push(Message::of(action, reader, secrets))
                }
                Some(Event::AgentReply) => said.push(Message::of(action, reader, secrets)),
                _ if !step.is_call || action.is_refused() => {}
                _ if action.status == Some(Status::Open) => open.push(Call::of(action, reader, secrets)),
                _ => {
                    let call = Call::of(action, reader, secrets);
                    let shown =
                        |path: &String| gist::relative(&gist::masked(path, secrets), action.place.as_deref());
                    match (step.work, &call.gist) {
                        (Work::Command, Some(command)) if step.has_returned() || call.outcome == "error" => {
                            ran.push(command.clone())
                        }
                        (Work::Edit, _) if step.has_returned() && !step.edited.is_empty() => {
                            edited.extend(step.edited.iter().map(shown))
                        }
                        _ if !step.has_failed() => used.push(call.tool.clone()),
                        _ => {}
                    }
                    failed.extend(step.has_failed().then_some(call));
                }
            }
        }
        let [edited, ran, used] = [edited, ran, used].map(counted_names);
        let outcome_unknown =
            recap.steps.iter().filter(|step| step.action.status == Some(Status::Unknown)).count() as u64;
        let record = RecordState { whole: recap.wholeness(), remarks: remarks(recap) };
        Self {
            listed,
            asked,
            said,
            edited,
            ran,
            used,
            open,
            failed,
            outcome_unknown,
            not_compared: not_compared(recap),
            worth_a_look,
            not_seen: not_seen(recap),
            record,
        }
    }
}

/// What is sure to be worth a look about one action, each with its kind.
fn sightings(step @ Step { action, .. }: &Step) -> Vec<(&'static str, String)> {
    let secret =
        |&(kind, role)| ("secret", format!("{kind} is in the {} of", detail::role_name(role).to_lowercase()));
    let mut found = Vec::from_iter(step.secrets.iter().map(secret));
    if step.has_returned() && step.edited.iter().any(|path| is_settings_file(path)) {
        found.push(("settings", "a harness's settings, or the recorder's, were edited by".into()));
    }
    let list = step.changes.as_ref().and_then(|changes| changes.list.as_ref().ok());
    let is_settings =
        |list: &ChangeList, change| is_settings_file(&list.absolute_path(change).to_string_lossy());
    if step.edited.is_empty()
        && list.is_some_and(|list| list.changes.iter().any(|change| is_settings(list, change)))
    {
        let when = if step.is_call { "during" } else { "in a turn," };
        found.push(("settings", format!("a harness's settings, or the recorder's, changed {when}")));
    }
    if action.evt == Some(Event::ConfigChange) {
        found.push(("settings", "the harness reported a".into()));
    }
    found.extend(
        (step.is_call && action.is_refused()).then(|| ("refusal", "a rule or the user refused".into())),
    );
    found
}

/// Says nothing of a conversation that was recorded without `--changes`.
fn not_compared(recap: &Recap) -> Vec<String> {
    let mut counts = BTreeMap::new();
    let has_changes = recap.steps.iter().any(|step| step.changes.is_some());
    for step in recap.steps.iter().filter(|step| has_changes && step.action.may_write()) {
        let blind_spot = BlindSpot::of_any_change(&step.action, step.changes.as_ref());
        blind_spot
            .into_iter()
            .for_each(|blind_spot| *counts.entry((!step.is_call, blind_spot)).or_default() += 1);
    }
    let words = |((is_turn, blind_spot), count)| {
        format!(
            "{}, {}",
            counted(count, if is_turn { "turn" } else { "call" }),
            changes::blind_spot(blind_spot)
        )
    };
    counts.into_iter().map(words).collect()
}

fn not_seen(recap: &Recap) -> Vec<String> {
    let count = |test: &dyn Fn(&Step) -> bool| recap.steps.iter().filter(|step| test(step)).count() as u64;
    let unread = count(&|step| step.is_unread && (step.is_call || step.action.is_message()));
    let unended = count(&|step| {
        step.action.reason() == Some(&Reason::NoEndEvent.to_string()) && !step.action.is_refused()
    });
    let all = [
        (unread > 0).then(|| {
            format!("the payloads of {}, which were not kept or cannot be opened", counted(unread, "action"))
        }),
        (unended > 0).then(|| format!("whether {} had been refused", counted(unended, "unanswered call"))),
        Some(if recap.steps.iter().any(Step::is_compared) {
            "what a command or a server did outside the work tree, or in a folder that git ignores".into()
        } else {
            "what a command, a script or a server did by itself".into()
        }),
        Some("secrets of any other shape, such as passwords".into()),
    ];
    all.into_iter().flatten().collect()
}

fn remarks(recap: &Recap) -> Vec<(String, Option<String>)> {
    let of_doubt = |doubt: &Doubt| match doubt {
        Doubt::Chain(Judgement::Bad) => {
            ("The chain of its ledger is BROKEN, so none of this can be trusted.".into(), None)
        }
        Doubt::Chain(_) => ("The chain of its ledger could not be checked in full.".into(), None),
        Doubt::Session(cause) => ("Of one of its sessions: ".into(), Some(cause.to_string())),
        Doubt::Loss(loss) => ("Rows of that time are missing: ".into(), Some(loss.to_string())),
        Doubt::Disagreements(count) => (
            format!("The model's side disagrees on {}; `reconcile` lists which.", counted(*count, "call")),
            None,
        ),
        Doubt::LostPayloads(count, _) => (
            format!(
                "The sealed payloads of {} are missing or altered, and no row declares that.",
                counted(*count, "action")
            ),
            None,
        ),
        Doubt::LacksStart => ("It began before the first row that is here.".into(), None),
        Doubt::LacksHooks => ("No hook recorded it, so only the model's side is here.".into(), None),
        Doubt::GoesOn => ("Its end is not recorded, so it may still go on.".into(), None),
    };
    let holds = !recap.doubts.iter().any(|doubt| matches!(doubt, Doubt::Chain(_)));
    let chain = holds.then(|| (format!("The chain holds for its {}.", counted(recap.rows, "row")), None));
    let evidence = match &recap.coverage {
        Coverage::NotAsked => {
            ("No evidence was checked: nothing has signed the log yet, or no key was given.".into(), None)
        }
        coverage => ("Evidence: ".into(), Some(coverage_words(coverage).1)),
    };
    recap.doubts.iter().map(of_doubt).chain(chain).chain([evidence]).collect()
}
