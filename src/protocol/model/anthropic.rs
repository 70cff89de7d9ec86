//! Anthropic's Messages API.

use super::history::{FedBack, History, ResentCall, label};
use super::json::{self, at, name, sum};
use super::reply::{Proposal, Reply, ReplyReader, Usage, arguments_text};
use crate::json::Value;

pub fn history(request: Value) -> History {
    let mut history = History::new(request);
    history.continues = label(&name(request, &["thread", "previous_message_id"]));
    for message in json::elements(request, "messages") {
        let blocks = json::elements(message, "content");
        if json::is(message, "role", "assistant") {
            history.add_model_item();
            let calls = blocks.filter(|block| json::is(*block, "type", "tool_use"));
            history.calls.extend(calls.map(|call| ResentCall::of(call, "input")));
        } else if json::is(message, "role", "user") {
            history.prompts.extend(message.get("content").into_iter().flat_map(json::texts));
            for block in blocks.filter(|block| json::is(*block, "type", "tool_result")) {
                history.add_result(result(block));
            }
        }
    }
    history
}

fn result(block: Value) -> FedBack {
    FedBack {
        id: name(block, &["tool_use_id"]),
        content: at(block, &["content"]),
        is_error: Some(block.has_true("is_error") || json::is(block, "status", "failed")),
        is_interim: json::is(block, "status", "running"),
        ..FedBack::default()
    }
}

#[derive(Default)]
pub struct AnthropicReader {
    /// The counts of `usage` itself, in the order of [`COUNTS`]. They leave out compaction, advisors and models that declined.
    top_level: Counts,
    /// The sums of `usage.iterations`: of those that wrote the message or declined to, and of all others.
    message_iterations: Counts,
    other_iterations: Counts,
}

/// This API alone counts the input that the cache had no part in apart.
const COUNTS: [&str; 4] =
    ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
type Counts = [Option<u64>; COUNTS.len()];

impl ReplyReader for AnthropicReader {
    fn marks(&self) -> &'static [&'static str] {
        &["type"]
    }

    fn read(&mut self, event: Value, reply: &mut Reply) {
        let position = (0, json::count(event, &["index"]).unwrap_or(0));
        match name(event, &["type"]).unwrap_or_default().as_str() {
            "message" => {
                self.read_message(event, reply);
                reply.is_complete = true;
            }
            // A call that hosted code makes is all in here.
            "message_start" => self.read_message(event.get("message").unwrap_or(event), reply),
            "content_block_start" => match event.get("content_block").and_then(call) {
                Some(call) => reply.begin(position, call),
                None => {
                    reply.cut(position);
                    note_fallback(event.get("content_block").unwrap_or(event), reply);
                }
            },
            "content_block_delta" => {
                reply.append(position, &arguments_text(at(event, &["delta", "partial_json"])))
            }
            "content_block_stop" if event.has_true("incomplete") => reply.cut(position),
            "content_block_stop" => reply.end(position),
            "message_delta" => {
                reply.stop_reason = name(event, &["delta", "stop_reason"]).or(reply.stop_reason.take());
                self.read_usage(event, reply);
            }
            "message_stop" => reply.is_complete = true,
            "error" => reply.fail(event.get("error").unwrap_or(event)),
            _ => {}
        }
    }
}

impl AnthropicReader {
    fn read_message(&mut self, message: Value, reply: &mut Reply) {
        reply.identify(message, "id", "model");
        reply.stop_reason = name(message, &["stop_reason"]);
        for block in json::elements(message, "content") {
            note_fallback(block, reply);
        }
        self.read_usage(message, reply);
        let mut blocks = json::elements(message, "content").peekable();
        while let Some(block) = blocks.next() {
            let is_incomplete = blocks.peek().is_none() && json::is(message, "stop_reason", "max_tokens");
            if let Some(call) = call(block) {
                let arguments = arguments_text(at(block, &["input"]));
                reply.add(Proposal { is_incomplete, arguments, ..call });
            }
        }
    }

    /// Later counts replace earlier ones.
    fn read_usage(&mut self, event: Value, reply: &mut Reply) {
        let Some(usage) = at(event, &["usage"]) else { return };
        for (key, count) in COUNTS.iter().zip(&mut self.top_level) {
            *count = json::count(usage, &[key]).or(*count);
        }
        if let Some(iterations) = at(usage, &["iterations"]) {
            // After an earlier turn's fallback the provider may go straight to that model, and only this entry shows it.
            let served =
                iterations.elements().filter(|entry| json::is(*entry, "type", "fallback_message")).last();
            reply.fallback_model =
                served.and_then(|entry| name(entry, &["model"])).or(reply.fallback_model.take());
            let is_message =
                |entry| ["message", "fallback_message"].iter().any(|kind| json::is(entry, "type", kind));
            [self.message_iterations, self.other_iterations] = [true, false].map(|wanted| {
                let entries = || iterations.elements().filter(|entry| is_message(*entry) == wanted);
                COUNTS.map(|key| sum(entries().map(|entry| json::count(entry, &[key]))))
            });
        }
        let [uncached, cache_read, cache_write, output] = std::array::from_fn(|index| {
            sum([self.top_level[index].max(self.message_iterations[index]), self.other_iterations[index]])
        });
        reply.usage =
            Usage { input: sum([uncached, cache_read, cache_write]), output, cache_read, cache_write };
    }
}

fn note_fallback(block: Value, reply: &mut Reply) {
    if json::is(block, "type", "fallback") {
        reply.fallback_model = name(block, &["to", "model"]).or(reply.fallback_model.take());
    }
}

/// `server_tool_use`, `mcp_tool_use` and any later kinds run at the provider.
fn call(block: Value) -> Option<Proposal> {
    let kind = name(block, &["type"]).filter(|kind| kind.ends_with("tool_use"))?;
    Some(Proposal {
        id: name(block, &["id"]),
        name: name(block, &["name"]),
        namespace: name(block, &["server_name"]),
        initial_arguments: arguments_text(at(block, &["input"])),
        is_hosted: kind != "tool_use",
        ..Proposal::default()
    })
}
