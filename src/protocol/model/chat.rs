//! OpenAI's Chat Completions API, as it and the many servers that imitate it speak it.
//!
//! A stream has no mark for the end of a call, and servers differ on how they begin one. Some leave `index` out, or give
//! 0 for every call. Some repeat the id and the name in each piece, some cut those into pieces too, and some give each piece
//! a new id. So a piece begins a call if its index is new, or if it has a name and cannot be more of the call before.
//!
//! A call ends as soon as its arguments close, since some clients run it at that moment. The exception is `{}`, which some
//! servers send as a placeholder before the real arguments. Such a call ends when the model has gone on to a later call.

use std::collections::{HashMap, HashSet};

use sha2::{Digest as _, Sha256};

use super::history::{FedBack, History, ResentCall};
use super::json::{self, LONGEST_NAME, at, name};
use super::reply::{Position, Proposal, Reply, ReplyReader, Usage, arguments_text};
use crate::json::Nesting;
use crate::json::Value;

pub fn history(request: Value) -> History {
    let mut history = History::new(request);
    history.tools = history.tools.or(at(request, &["functions"]));
    for message in json::elements(request, "messages") {
        let content = at(message, &["content"]);
        match name(message, &["role"]).unwrap_or_default().as_str() {
            "assistant" => {
                history.add_model_item();
                let call = |Piece { id, name, .. }| ResentCall { id, name, arguments: None };
                history.calls.extend(pieces(message).map(call));
            }
            "tool" | "function" => history.add_result(FedBack {
                id: name(message, &["tool_call_id"]),
                name: name(message, &["name"]),
                content,
                ..FedBack::default()
            }),
            "user" => history.prompts.extend(content.into_iter().flat_map(json::texts)),
            _ => {}
        }
    }
    history
}

/// A call, or in a stream a part of one.
struct Piece<'a> {
    index: Option<u64>,
    id: Option<String>,
    has_type: bool,
    name: Option<String>,
    arguments: Option<Value<'a>>,
    is_free_text: bool,
}

/// The calls of a message or a delta. `function_call` is the form that the API had first. Some servers send every member
/// that the API has, and leave the unused ones empty.
fn pieces(message: Value) -> impl Iterator<Item = Piece> {
    let mut pieces: Vec<_> = json::elements(message, "tool_calls").filter_map(piece).collect();
    let old_form = at(message, &["function_call"]).and_then(piece);
    let is_copy = |old: &Piece| {
        let text = arguments_text(old.arguments);
        pieces.iter().any(|new| new.name == old.name && arguments_text(new.arguments) == text)
    };
    let old_form = old_form.filter(|old| !is_copy(old));
    pieces.extend(old_form);
    pieces.into_iter()
}

fn piece(call: Value) -> Option<Piece> {
    let kind = name(call, &["type"]);
    let is_custom = kind.as_deref() == Some("custom");
    let is_filled = |tool: &Value| name(*tool, &["name"]).is_some() || arguments_of(*tool).is_some();
    let [function, custom] = ["function", "custom"].map(|key| at(call, &[key]).filter(is_filled));
    let custom = custom.filter(|_| is_custom || function.is_none());
    let tool = custom.or(function).unwrap_or(call);
    let id = name(call, &["id"]);
    (id.is_some() || is_filled(&tool)).then(|| Piece {
        index: json::count(call, &["index"]),
        id,
        has_type: kind.is_some(),
        name: name(tool, &["name"]),
        arguments: arguments_of(tool),
        is_free_text: custom.is_some() || (is_custom && function.is_none()),
    })
}

fn arguments_of(tool: Value) -> Option<Value> {
    ["arguments", "input"].iter().find_map(|key| at(tool, &[key]).filter(|text| !text.is("")))
}

/// How far the arguments of a streamed call have come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    NoText,
    /// The arguments are `{}`, which the real arguments may yet replace.
    Placeholder,
    Open,
    Closed,
}

/// The latest call in one position.
struct Streamed {
    id: Option<String>,
    name: Option<String>,
    is_free_text: bool,
    nesting: Nesting,
    /// The hash of the arguments so far.
    hash: Sha256,
    progress: Progress,
}

fn differs(new: &Option<String>, old: &Option<String>) -> bool {
    new.is_some() && old.is_some() && new != old
}

fn is_empty_object(text: &[u8]) -> bool {
    text.iter().filter(|byte| !byte.is_ascii_whitespace()).eq(b"{}")
}

/// Adds a piece to an id or a name, unless it only repeats what has come.
fn join(so_far: &mut Option<String>, piece: &Option<String>) {
    let Some(piece) = piece else { return };
    let so_far = so_far.get_or_insert_default();
    if so_far != piece && so_far.len() + piece.len() <= LONGEST_NAME {
        so_far.push_str(piece);
    }
}

impl Streamed {
    fn has_id_of(&self, piece: &Piece) -> bool {
        piece.id.is_some() && piece.id == self.id
    }

    /// After a call's parts, some servers send the call once more in one piece, or send a placeholder.
    fn is_repeated_by(&self, piece: &Piece, text: &[u8]) -> bool {
        let is_copy = || self.has_id_of(piece) && self.hash.clone().finalize() == Sha256::digest(text);
        let is_placeholder = is_empty_object(text)
            && (piece.name.is_none() || (self.has_id_of(piece) && piece.name == self.name));
        matches!(self.progress, Progress::Placeholder | Progress::Closed) && (is_placeholder || is_copy())
    }

    /// A piece that begins a call has a `type`, and a piece with more of an id has none.
    fn has_more_id_in(&self, piece: &Piece) -> bool {
        self.progress == Progress::NoText && piece.index.is_some() && !piece.has_type
    }

    fn is_continued_by(&self, piece: &Piece, text: &[u8]) -> bool {
        let has_text = !text.trim_ascii().is_empty();
        let has_other_id = piece.name.is_some() && differs(&piece.id, &self.id);
        let has_other_name = differs(&piece.name, &self.name);
        match self.progress {
            Progress::NoText | Progress::Open if has_other_id => self.has_more_id_in(piece),
            Progress::NoText | Progress::Open => {
                !has_other_name || self.has_id_of(piece) || (piece.index.is_some() && piece.id.is_none())
            }
            _ if has_other_id || has_other_name => false,
            // Without ids, a name that comes again with arguments is a second call of the tool.
            Progress::Placeholder => {
                !has_text || piece.name.is_none() || self.name.is_none() || self.id.is_some()
            }
            // Text after the end of the arguments is never dropped, even if it makes no sense as a call.
            Progress::Closed => !has_text,
        }
    }

    /// Takes a piece that continues the call, and brings the open proposal up to date.
    fn add(&mut self, piece: &Piece, text: &[u8], proposal: &mut Proposal) {
        if self.id.is_none() || self.has_more_id_in(piece) {
            join(&mut self.id, &piece.id);
        }
        join(&mut self.name, &piece.name);
        self.is_free_text |= piece.is_free_text && self.progress == Progress::NoText;
        proposal.id.clone_from(&self.id);
        proposal.name.clone_from(&self.name);
        proposal.is_free_text = self.is_free_text;
        let has_text = !text.trim_ascii().is_empty();
        if has_text && self.progress == Progress::Placeholder {
            proposal.arguments.clear();
            self.hash = Sha256::new();
        }
        self.hash.update(text);
        proposal.arguments.extend_from_slice(text);
        self.progress = match self.progress {
            unchanged if !has_text => unchanged,
            _ if self.is_free_text => Progress::Open,
            Progress::NoText if is_empty_object(text) => Progress::Placeholder,
            _ if self.nesting.find_end(text).is_some() => Progress::Closed,
            _ => Progress::Open,
        };
    }
}

#[derive(Default)]
pub struct ChatReader {
    calls: HashMap<Position, Streamed>,
    /// The choices whose whole message has come.
    whole_choices: HashSet<u64>,
    /// The index of the last piece, which one without an index continues.
    last_index: u64,
}

impl ReplyReader for ChatReader {
    fn marks(&self) -> &'static [&'static str] {
        &["choices", "usage", "error"]
    }

    fn read(&mut self, event: Value, reply: &mut Reply) {
        reply.identify(event, "id", "model");
        if let Some(error) = at(event, &["error"]) {
            reply.fail(error);
        }
        if let Some(usage) = at(event, &["usage"]) {
            reply.usage = Usage {
                input: json::count(usage, &["prompt_tokens"]),
                output: json::count(usage, &["completion_tokens"]),
                cache_read: json::count(usage, &["prompt_tokens_details", "cached_tokens"]),
                cache_write: json::count(usage, &["prompt_tokens_details", "cache_write_tokens"]),
            };
        }
        for choice in json::elements(event, "choices") {
            self.read_choice(choice, reply);
        }
    }
}

impl ChatReader {
    fn read_choice(&mut self, choice: Value, reply: &mut Reply) {
        let number = json::count(choice, &["index"]).unwrap_or(0);
        for piece in at(choice, &["delta"]).into_iter().flat_map(pieces) {
            self.read_piece(number, &piece, reply);
        }
        // Some servers put an empty `delta` beside a whole message, and some repeat a stream's calls in one.
        if let Some(message) = at(choice, &["message"]).filter(|_| self.calls.is_empty()) {
            let is_new = pieces(message).next().is_some() && self.whole_choices.insert(number);
            reply.is_complete = true;
            for piece in pieces(message).filter(|_| is_new) {
                let (arguments, Piece { id, name, is_free_text, .. }) =
                    (arguments_text(piece.arguments), piece);
                reply.add(Proposal { id, name, arguments, is_free_text, ..Proposal::default() });
            }
        }
        let Some(reason) = name(choice, &["finish_reason"]) else { return };
        for position in reply.open_positions().into_iter().filter(|position| position.0 == number) {
            let is_cut = matches!(reason.as_str(), "length" | "content_filter" | "error");
            if is_cut && !reply.placeholders.contains(&position) {
                reply.cut(position);
            } else {
                reply.end(position);
            }
        }
        reply.stop_reason = Some(reason);
        reply.is_complete = true;
    }

    fn read_piece(&mut self, choice: u64, piece: &Piece, reply: &mut Reply) {
        self.last_index = piece.index.unwrap_or(self.last_index);
        let position = (choice, self.last_index);
        let text = arguments_text(piece.arguments);
        if self.calls.get(&position).is_some_and(|call| call.is_repeated_by(piece, &text)) {
            return;
        }
        // The call may have its row already, because of a later call or an early `finish_reason`.
        let is_lost = reply.open_call(position).is_none() && !text.trim_ascii().is_empty();
        if is_lost || !self.calls.get(&position).is_some_and(|call| call.is_continued_by(piece, &text)) {
            self.begin(position, piece, reply);
        }
        let Some(call) = self.calls.get_mut(&position) else { return };
        reply.update(position, |proposal| call.add(piece, &text, proposal));
        match call.progress {
            Progress::NoText => {}
            Progress::Placeholder => reply.note_placeholder(position),
            Progress::Open | Progress::Closed => {
                reply.placeholders.remove(&position);
                reply.end_placeholders((choice, 0)..position);
            }
        }
        // No client can run a call before its name has come.
        if call.progress == Progress::Closed && call.name.is_some() {
            reply.end(position);
        }
    }

    fn begin(&mut self, position: Position, piece: &Piece, reply: &mut Reply) {
        reply.end(position);
        let name = piece.name.clone().or_else(|| self.calls.remove(&position)?.name);
        reply.begin(position, Proposal::default());
        let call = Streamed {
            id: piece.id.clone(),
            name,
            is_free_text: piece.is_free_text,
            nesting: Nesting::default(),
            hash: Sha256::new(),
            progress: Progress::NoText,
        };
        self.calls.insert(position, call);
    }
}
