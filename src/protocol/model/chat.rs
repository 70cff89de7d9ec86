//! OpenAI's Chat Completions API, as it and the many servers that imitate it speak it.
//!
//! A stream has no mark for the end of a call, and servers differ on how they begin one. Some leave `index` out, or give
//! 0 for every call. Some repeat the id and the name in each piece, and some give each piece a new id. So a piece
//! begins a call if its index is new, or if it has a name and cannot be more of the call before. A call ends as soon
//! as its arguments close, since some clients run it at that moment.

use std::collections::{HashMap, HashSet};

use sha2::{Digest as _, Sha256};

use super::history::{FedBack, History, ResentCall};
use super::json::{self, at, name};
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
                history.calls.extend(pieces(message).map(|piece| ResentCall {
                    id: piece.id,
                    name: piece.name,
                    arguments: None,
                }));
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
    name: Option<String>,
    arguments: Option<Value<'a>>,
    is_free_text: bool,
}

/// The calls of a message or a delta. `function_call` is the form that the API had first.
fn pieces(message: Value) -> impl Iterator<Item = Piece> {
    json::elements(message, "tool_calls").chain(at(message, &["function_call"])).map(|call| {
        let custom = at(call, &["custom"]);
        let tool = custom.or(at(call, &["function"])).unwrap_or(call);
        Piece {
            index: json::count(call, &["index"]),
            id: name(call, &["id"]),
            name: name(tool, &["name"]),
            arguments: at(tool, &["arguments"]).or(at(tool, &["input"])),
            is_free_text: custom.is_some(),
        }
    })
}

impl Piece<'_> {
    fn proposal(&self) -> Proposal {
        Proposal {
            id: self.id.clone(),
            name: self.name.clone(),
            is_free_text: self.is_free_text,
            ..Proposal::default()
        }
    }
}

/// The latest call in one position.
struct Streamed {
    id: Option<String>,
    name: Option<String>,
    is_free_text: bool,
    nesting: Nesting,
    /// Of its arguments so far.
    hash: Sha256,
    has_ended: bool,
}

impl Streamed {
    /// Some servers send a call once more in one piece, after its parts.
    fn is_repeated_by(&self, piece: &Piece, text: &[u8]) -> bool {
        self.has_ended
            && piece.id.is_some()
            && piece.id == self.id
            && self.hash.clone().finalize() == Sha256::digest(text)
    }

    fn is_continued_by(&self, piece: &Piece, text: &[u8]) -> bool {
        let differs =
            |new: &Option<String>, old: &Option<String>| new.is_some() && old.is_some() && new != old;
        let is_other =
            piece.name.is_some() && (differs(&piece.id, &self.id) || differs(&piece.name, &self.name));
        // Text after the end of the arguments is never dropped, even if it makes no sense as a call.
        let is_surplus = self.has_ended && !text.trim_ascii().is_empty();
        !is_other && !is_surplus
    }
}

#[derive(Default)]
pub struct Reader {
    calls: HashMap<Position, Streamed>,
    /// The choices whose whole message has come.
    whole_choices: HashSet<u64>,
    /// The index of the last piece, which one without an index continues.
    last_index: u64,
}

impl ReplyReader for Reader {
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

impl Reader {
    fn read_choice(&mut self, choice: Value, reply: &mut Reply) {
        let number = json::count(choice, &["index"]).unwrap_or(0);
        let streamed: Vec<_> = at(choice, &["delta"]).into_iter().flat_map(pieces).collect();
        for piece in &streamed {
            self.read_piece(number, piece, reply);
        }
        // Some servers put an empty `delta` beside a whole message, and some repeat a stream's calls in one.
        if let Some(message) = at(choice, &["message"]).filter(|_| self.calls.is_empty()) {
            let is_new = pieces(message).next().is_some() && self.whole_choices.insert(number);
            reply.is_complete = true;
            for piece in pieces(message).filter(|_| is_new) {
                reply.add(Proposal { arguments: arguments_text(piece.arguments), ..piece.proposal() });
            }
        }
        let Some(reason) = name(choice, &["finish_reason"]) else { return };
        for position in reply.open_positions().into_iter().filter(|position| position.0 == number) {
            if matches!(reason.as_str(), "length" | "content_filter" | "error") {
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
        if !self.calls.get(&position).is_some_and(|call| call.is_continued_by(piece, &text)) {
            self.begin(position, piece, reply);
        }
        let Some(call) = self.calls.get_mut(&position) else { return };
        call.id = call.id.take().or_else(|| piece.id.clone());
        call.name = call.name.take().or_else(|| piece.name.clone());
        reply.name_open_call(position, &call.id, &call.name);
        call.hash.update(&text);
        reply.append(position, &text);
        if !call.is_free_text && call.nesting.find_end(&text).is_some() {
            call.has_ended = true;
            reply.end(position);
        }
    }

    fn begin(&mut self, position: Position, piece: &Piece, reply: &mut Reply) {
        reply.end(position);
        let name = piece.name.clone().or_else(|| self.calls.remove(&position)?.name);
        reply.begin(position, Proposal { name: name.clone(), ..piece.proposal() });
        let call = Streamed {
            id: piece.id.clone(),
            name,
            is_free_text: piece.is_free_text,
            nesting: Nesting::default(),
            hash: Sha256::new(),
            has_ended: false,
        };
        self.calls.insert(position, call);
    }
}
