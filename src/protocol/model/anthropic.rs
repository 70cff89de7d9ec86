//! Anthropic's Messages API.

use super::history::{FedBack, History, ResentCall, label};
use super::json::{self, at, name};
use super::reply::{Proposal, Reply, ReplyReader, Usage, arguments_text};
use crate::json::Value;

pub fn history(request: Value) -> History {
    let mut history = History::new(request);
    history.continues = label(&name(request, &["thread", "previous_message_id"]));
    for message in json::elements(request, "messages") {
        let blocks = json::elements(message, "content");
        if json::is(message, "role", "assistant") {
            history.add_model_item();
            history.calls.extend(blocks.filter(|block| json::is(*block, "type", "tool_use")).map(|block| {
                ResentCall {
                    id: name(block, &["id"]),
                    name: name(block, &["name"]),
                    arguments: at(block, &["input"]),
                }
            }));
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
        exit_code: None,
        is_interim: json::is(block, "status", "running"),
        ..FedBack::default()
    }
}

#[derive(Default)]
pub struct Reader {
    /// The input that the cache had no part in. This API alone counts it apart.
    uncached_input: Option<u64>,
}

impl ReplyReader for Reader {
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
                None => reply.cut(position),
            },
            "content_block_delta" => {
                reply.append(position, &arguments_text(at(event, &["delta", "partial_json"])))
            }
            "content_block_stop" if event.has_true("incomplete") => reply.cut(position),
            "content_block_stop" => reply.end(position),
            "message_delta" => {
                reply.stop_reason = name(event, &["delta", "stop_reason"]).or(reply.stop_reason.take());
                self.read_usage(event, &mut reply.usage);
            }
            "message_stop" => reply.is_complete = true,
            "error" => reply.fail(event.get("error").unwrap_or(event)),
            _ => {}
        }
    }
}

impl Reader {
    fn read_message(&mut self, message: Value, reply: &mut Reply) {
        reply.identify(message, "id", "model");
        reply.stop_reason = name(message, &["stop_reason"]);
        self.read_usage(message, &mut reply.usage);
        let mut blocks = json::elements(message, "content").peekable();
        while let Some(block) = blocks.next() {
            let is_incomplete = blocks.peek().is_none() && json::is(message, "stop_reason", "max_tokens");
            if let Some(call) = call(block) {
                reply.add(Proposal {
                    is_incomplete,
                    arguments: arguments_text(at(block, &["input"])),
                    ..call
                });
            }
        }
    }

    /// Later counts replace earlier ones.
    fn read_usage(&mut self, event: Value, usage: &mut Usage) {
        let count = |key| json::count(event, &["usage", key]);
        self.uncached_input = count("input_tokens").or(self.uncached_input);
        usage.output = count("output_tokens").or(usage.output);
        usage.cache_read = count("cache_read_input_tokens").or(usage.cache_read);
        usage.cache_write = count("cache_creation_input_tokens").or(usage.cache_write);
        let parts = [self.uncached_input, usage.cache_read, usage.cache_write];
        usage.input = parts.into_iter().flatten().reduce(u64::saturating_add);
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
