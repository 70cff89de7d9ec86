//! `--changes`: tells `changes/` what a hook's event has begun and ended, and adds what that finds to the event's rows.

use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::changes::{self, Ending, NewCall, SessionEvent, TurnEdge, WatchedTrees};
use crate::format::changes::Comparison;
use crate::format::time::UnixMs;
use crate::format::{EndReason, Event, FieldSlice, Key, Place, Reason, RowBuilder, RowId};
use crate::json::{Digest, Scanner};
use crate::ledger::elsewhere;
use crate::os::files;
use crate::protocol::harness::{Harness, HookInput, HookSession, Step, Work, edited_paths, is_name, spelled};
use crate::protocol::{Output, Payload};
use crate::recorder::Settings;

/// What every event of one hook process has in common.
pub struct Comparer<'a> {
    pub settings: &'a Settings,
    pub ledger: PathBuf,
    pub conversation: Digest,
    pub place: Option<Place>,
    /// When the hook began, by the wall clock and by the one that deadlines use.
    pub time: UnixMs,
    pub began: Instant,
    pub is_brief: bool,
}

/// What an event would mean to a comparison, unless its session finds it to be a repeat.
pub struct Intent {
    call: Option<NewCall>,
    turn: Option<TurnEdge>,
    turn_id: Option<String>,
    is_subagents: bool,
    is_sessions_last: bool,
    /// The user may have been at work since the calls ended that this event settles.
    comes_late: bool,
}

impl Intent {
    /// `next_call` is the number that a new call would get.
    pub fn of_step(input: &HookInput, next_call: u64) -> Self {
        let is_subagents = input.origin.agent_id.is_some();
        let (call, turn) = match input.step {
            Step::Before(call) | Step::After { call, .. } => (Some(call.tool), None),
            Step::Prompt(_) | Step::Notification(_) => (None, Some(TurnEdge::Begins)),
            Step::TurnEnd(_) | Step::Interrupt { .. } => (None, Some(TurnEdge::Ends(Ending::Seen))),
            Step::Reply(_) | Step::Batch(_) | Step::ConfigChange { .. } => (None, None),
        };
        let call = call.and_then(|call| {
            let tool = spelled(call.name).unwrap_or_default();
            let files = match Work::of(input.harness, &tool) {
                Work::Read => return None,
                Work::Edit => call.arguments.map(edited_paths).unwrap_or_default(),
                Work::Command | Work::Other => Vec::new(),
            };
            Some(NewCall { number: next_call, tool: tool.chars().take(100).collect(), files })
        });
        let turn = turn.filter(|_| !is_subagents);
        let comes_late = turn == Some(TurnEdge::Begins);
        let turn_id = spelled(input.origin.turn_id.filter(|id| !comes_late && is_name(*id)));
        Self { call, turn, turn_id, is_subagents, is_sessions_last: false, comes_late }
    }

    /// A harness that quits with a call open was at work until now, unless it hides interrupts. Any other may have been idle for long.
    pub fn of_session_end(reason: EndReason, harness: &dyn Harness, has_open_calls: bool) -> Self {
        let comes_late = reason != EndReason::HarnessEnd || !has_open_calls || harness.hides_interrupts();
        let turn = Some(TurnEdge::Ends(if comes_late { Ending::Unseen } else { Ending::Seen }));
        Self { call: None, turn, turn_id: None, is_subagents: false, is_sessions_last: true, comes_late }
    }
}

impl Comparer<'_> {
    /// `out` has the rows that the event has finished in `protocol`.
    pub fn compare(
        &self,
        intent: Intent,
        session: &str,
        protocol: &HookSession,
        trees: &mut WatchedTrees,
        out: &mut Output,
    ) {
        let has_message = out.rows.iter().any(|(meta, _)| meta.evt.is_message());
        let ended_calls = out.rows.iter().filter_map(|(meta, fields)| match meta.row_id {
            Some(RowId::Call(number)) => Some((number, ending_of(fields, intent.comes_late))),
            _ => None,
        });
        let mut found = trees.handle(&SessionEvent {
            conversation: self.conversation.to_string(),
            session,
            directory: self.place.as_ref().map(|place| Path::new(&place.directory)),
            own_paths: &|| self.own_paths(),
            time: self.time,
            began: self.began,
            is_brief: self.is_brief,
            is_subagents: intent.is_subagents,
            is_sessions_last: intent.is_sessions_last,
            turn: intent.turn.filter(|&edge| edge != TurnEdge::Begins || has_message),
            new_call: intent.call.filter(|call| call.number <= protocol.call_count()),
            ended_calls: ended_calls.collect(),
        });
        let finished = std::mem::take(&mut out.rows);
        for (meta, fields) in finished.iter() {
            // The turn's row comes before its reply, and before the prompt of the next turn.
            if meta.evt.is_message() {
                self.add_turn_row(found.turn.take(), &intent.turn_id, out);
            }
            let mut row = RowBuilder::new();
            row.summary.extend(fields);
            if let Some(RowId::Call(number)) = meta.row_id
                && let Some(comparison) = found.calls.get(&number)
            {
                add_comparison(comparison, &mut row, out);
            }
            row.write_to(out.rows.push(meta.evt, meta.time, meta.row_id));
        }
        self.add_turn_row(found.turn, &intent.turn_id, out);
    }

    /// The files that recording itself writes, which may lie in a work tree.
    fn own_paths(&self) -> Vec<PathBuf> {
        let pinning = self.settings.auto_pin.as_ref().map(|auto_pin| &auto_pin.pinning);
        let pins = pinning.into_iter().flat_map(|pinning| [&pinning.pin_file, &pinning.key]).flatten();
        let folders = [changes::snapshots_folder().ok(), elsewhere::notes_folder()];
        let named = [&self.ledger].into_iter().chain(pins).cloned();
        named.chain(folders.into_iter().flatten()).map(|path| files::resolve(&path)).collect()
    }

    fn add_turn_row(&self, found: Option<(UnixMs, Comparison)>, turn_id: &Option<String>, out: &mut Output) {
        let Some((time, found)) = found else { return };
        let mut row = RowBuilder::new();
        add_comparison(&found, &mut row, out);
        out.add_started_at(time, &mut row.details);
        row.details.digest(Key::HarnessSessionDigest, &self.conversation).optional_text(Key::TurnId, turn_id);
        self.place.iter().for_each(|place| place.add_to(&mut row.details));
        out.finish_row(Event::TurnChanges, None, &row);
    }
}

fn ending_of(call: FieldSlice, comes_late: bool) -> Ending {
    let has = |reason: Reason| call.word(Key::Reason) == Some(reason.to_string().as_bytes());
    match comes_late {
        _ if has(Reason::PermissionDenied) || has(Reason::Rejected) => Ending::NeverRan,
        true => Ending::Unseen,
        false => Ending::Seen,
    }
}

fn add_comparison(
    Comparison { compared, counts, list }: &Comparison,
    row: &mut RowBuilder,
    out: &mut Output,
) {
    counts.add_to(row.details.text(Key::Compared, compared.word()));
    if !counts.is_empty()
        && let Ok(text) = serde_json::to_vec(list)
        && let Ok(list) = Scanner::default().scan(&text)
    {
        out.payload(Payload::Changes, list, row);
    }
}
