//! OpenAI's Responses API.

use std::collections::HashSet;

use super::history::{FedBack, History, ResentCall, label};
use super::json::{self, at, name};
use super::reply::{Proposal, Reply, ReplyReader, Usage, arguments_text, is_running};
use crate::json::{Kind, Value};

/// How Codex begins the result of a call that it would not run, or cut short. The API has no flag for an error.
const CODEX_REJECTIONS: [&str; 6] = [
    "unsupported call: ",
    "unsupported custom tool call: ",
    "failed to parse function arguments: ",
    "aborted",
    "exec_command failed: ",
    "Script failed\\n",
];

/// The kinds of call that the provider runs although they have a `call_id`.
const ALWAYS_HOSTED: [&str; 3] = ["clock_call", "multi_agent_call", "program"];
/// The members that stand for arguments in a call about a video.
const VIDEO_ARGUMENTS: [&str; 7] =
    ["file_id", "video_id", "start_seconds", "end_seconds", "modalities", "frames", "compression"];

pub fn history(request: Value) -> History {
    let mut history = History::new(request);
    history.turn_id = name(request, &["client_metadata", "turn_id"]);
    history.continues = label(&name(request, &["previous_response_id"]));
    history.stored_in =
        label(&name(request, &["conversation"]).or_else(|| name(request, &["conversation", "id"])));
    history.prompts.extend(request.get("input").and_then(|input| input.of_kind(Kind::String)));
    let mut hosted_ids = HashSet::new();
    for item in json::elements(request, "input") {
        let kind = name(item, &["type"]).unwrap_or_default();
        if kind == "additional_tools" {
            history.tools = history.tools.or(at(item, &["tools"]));
        } else if kind == "mcp_approval_response"
            && item.get("approve").is_some_and(|approve| approve.raw() == b"false")
        {
            history.add_result(FedBack {
                id: name(item, &["approval_request_id"]),
                content: at(item, &["reason"]),
                is_denial: true,
                ..FedBack::default()
            });
        } else if let Some(kind) = kind.strip_suffix("_output") {
            let is_providers = json::is(item, "execution", "server")
                || ALWAYS_HOSTED.contains(&kind)
                || hosted_ids.contains(&call_id(item));
            if is_providers { history.add_model_item() } else { history.add_result(result(item)) }
        } else if is_call(&kind) && is_hosted(item, &kind) {
            history.add_model_item();
            hosted_ids.extend(name(item, &["call_id"]).map(Some));
        } else if is_call(&kind) {
            history.add_model_item();
            let name = tool_name(item, &kind);
            history.calls.push(ResentCall { id: call_id(item), name, arguments: None });
        } else if kind == "reasoning" || kind == "agent_message" || json::is(item, "role", "assistant") {
            history.add_model_item();
        } else if json::is(item, "role", "user") {
            history.prompts.extend(item.get("content").into_iter().flat_map(json::texts));
        }
    }
    history
}

/// A tool search's result has `tools` and no `output`. Those are not kept, since a definition can hold a token.
fn result(item: Value) -> FedBack {
    let content = at(item, &["output"]);
    let text = content
        .and_then(|content| json::texts(content).next()?.raw().strip_prefix(b"\""))
        .unwrap_or_default();
    let is_rejection = CODEX_REJECTIONS.iter().any(|start| text.starts_with(start.as_bytes()))
        || text.ends_with(b"aborted by user\"");
    let exit_code = codex_exit_code(text);
    let has_failed =
        is_rejection || json::is(item, "status", "failed") || exit_code.is_some_and(|code| code != 0);
    FedBack {
        id: call_id(item),
        content,
        is_error: has_failed.then_some(true),
        exit_code,
        ..FedBack::default()
    }
}

/// Codex tells a command's exit code in the lines before its output. `text` is still spelled as in JSON.
fn codex_exit_code(text: &[u8]) -> Option<i64> {
    let text = text.strip_prefix(b"Chunk ID: ")?;
    let start = String::from_utf8_lossy(&text[..text.len().min(200)]);
    let mut head = start.split("\\n").take_while(|line| *line != "Output:");
    head.find_map(|line| line.strip_prefix("Process exited with code ")?.parse().ok())
}

#[derive(Default)]
pub struct ResponsesReader {
    /// The ids of the calls that have come whole.
    whole_calls: Vec<Option<String>>,
}

impl ReplyReader for ResponsesReader {
    fn marks(&self) -> &'static [&'static str] {
        &["type", "output", "error"]
    }

    fn read(&mut self, event: Value, reply: &mut Reply) {
        let position = (0, json::count(event, &["output_index"]).unwrap_or(0));
        let item = || event.get("item").and_then(call);
        let response = event.get("response").unwrap_or(event);
        match name(event, &["type"]).unwrap_or_default().as_str() {
            "response.created" | "response.queued" | "response.in_progress" => {
                reply.identify(response, "id", "model")
            }
            "response.output_item.added" => {
                if let Some(call) = item() {
                    reply.begin_again(position, call);
                }
            }
            "response.function_call_arguments.delta"
            | "response.custom_tool_call_input.delta"
            | "response.mcp_call_arguments.delta" => reply.append_once(
                position,
                at(event, &["sequence_number"]),
                &arguments_text(at(event, &["delta"])),
            ),
            // This event has the whole item, and may be all that is sent of it. The deltas matter only if it never comes.
            "response.output_item.done" => {
                if let Some(call) = item() {
                    reply.take(position);
                    self.whole_calls.push(call.id.clone());
                    reply.add(call);
                }
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.read_end(response, reply)
            }
            // A response that is not streamed has no type.
            "" if is_still_running(event, reply) => read_running(event, reply),
            "" if event.get("output").is_some() => self.read_end(event, reply),
            "" => at(event, &["error"]).into_iter().for_each(|error| reply.fail(error)),
            "error" => reply.fail(at(event, &["error"]).unwrap_or(event)),
            _ => {}
        }
    }
}

impl ResponsesReader {
    fn read_end(&self, response: Value, reply: &mut Reply) {
        reply.identify(response, "id", "model");
        reply.stop_reason =
            name(response, &["incomplete_details", "reason"]).or_else(|| name(response, &["status"]));
        (reply.is_complete, reply.has_ended) = (true, true);
        reply.usage = Usage {
            input: json::count(response, &["usage", "input_tokens"]),
            output: json::count(response, &["usage", "output_tokens"]),
            cache_read: json::count(response, &["usage", "input_tokens_details", "cached_tokens"]),
            cache_write: json::count(response, &["usage", "input_tokens_details", "cache_write_tokens"]),
        };
        if let Some(error) = at(response, &["error"]) {
            reply.fail(error);
        }
        // A compaction's output is the history that it keeps.
        if json::is(response, "object", "response.compaction") {
            return;
        }
        let items = (0..).zip(json::elements(response, "output"));
        // Most of them have come before. A server may give those new ids here, so their number counts too.
        let calls: Vec<_> = items.filter_map(|(index, item)| Some((index, call(item)?))).collect();
        let unseen = calls.len().saturating_sub(self.whole_calls.len());
        let seen: HashSet<_> = self.whole_calls.iter().collect();
        for (index, call) in calls.into_iter().filter(|(_, call)| !seen.contains(&call.id)).take(unseen) {
            reply.take((0, index));
            reply.add(call);
        }
    }
}

/// A client that did not ask for the background runs the calls that it gets, whatever the status says.
fn is_still_running(response: Value, reply: &Reply) -> bool {
    is_running(name(response, &["status"]).as_deref())
        && (reply.is_background || json::elements(response, "output").next().is_none())
}

/// Takes the finished calls of a response that is still being written. An item without a status is finished once another
/// follows it.
fn read_running(response: Value, reply: &mut Reply) {
    reply.identify(response, "id", "model");
    reply.set_status(name(response, &["status"]));
    let mut items = json::elements(response, "output").peekable();
    while let Some(item) = items.next() {
        let is_finished = name(item, &["status"])
            .map_or(items.peek().is_some(), |status| status == "completed" || status == "failed");
        if let Some(call) = call(item).filter(|_| is_finished) {
            reply.add(call);
        }
    }
}

fn is_call(kind: &str) -> bool {
    kind.ends_with("_call") || kind == "mcp_approval_request" || kind == "program"
}

fn call_id(item: Value) -> Option<String> {
    name(item, &["call_id"]).or_else(|| name(item, &["id"]))
}

/// Built-in tools have no name but that of their kind. The tools for subagents are told apart by their `action`.
fn tool_name(item: Value, kind: &str) -> Option<String> {
    let key = if kind == "multi_agent_call" { "action" } else { "name" };
    name(item, &[key]).or_else(|| Some(kind.trim_end_matches("_call").into()))
}

fn is_hosted(item: Value, kind: &str) -> bool {
    if let Some(place) = name(item, &["execution"]) {
        return place == "server";
    }
    match kind {
        "function_call" | "custom_tool_call" => false,
        "shell_call" => {
            name(item, &["environment", "type"]).is_some_and(|place| place.starts_with("container"))
        }
        "tool_search_call" => true,
        // Only the provider reads an uploaded file.
        "video_read_call" => at(item, &["file_id"]).is_some(),
        // Only a call that the client is to answer needs a `call_id`.
        _ => ALWAYS_HOSTED.contains(&kind) || name(item, &["call_id"]).is_none(),
    }
}

fn call(item: Value) -> Option<Proposal> {
    let kind = name(item, &["type"]).filter(|kind| is_call(kind))?;
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| at(item, &[key]));
    let free_text = first_of(&["input", "code"]);
    let arguments = match kind.as_str() {
        "image_generation_call" => json::pick(item, &["action", "revised_prompt"]),
        "video_metadata_call" | "video_read_call" => json::pick(item, &VIDEO_ARGUMENTS),
        _ => arguments_text(
            free_text.or_else(|| first_of(&["arguments", "action", "actions", "operation", "queries"])),
        ),
    };
    let group = (kind == "multi_agent_call").then(|| "multi_agent".into());
    Some(Proposal {
        id: call_id(item),
        item_id: name(item, &["id"]),
        name: tool_name(item, &kind),
        namespace: name(item, &["namespace"]).or_else(|| name(item, &["server_label"])).or(group),
        arguments,
        is_free_text: free_text.is_some() || kind == "custom_tool_call",
        is_hosted: is_hosted(item, &kind),
        needs_approval: kind == "mcp_approval_request",
        approved_as: name(item, &["approval_request_id"]),
        has_failed: at(item, &["error"]).is_some() || json::is(item, "status", "failed"),
        is_incomplete: json::is(item, "status", "incomplete"),
        ..Proposal::default()
    })
}
