//! Google's Gemini API, also as Vertex AI and Code Assist serve it.

use serde_json::json;

use super::grounding::Grounding;
use super::history::{FedBack, History, ResentCall};
use super::json::{at, count, elements, is, name, pick, sum};
use super::reply::{Position, Proposal, Reply, ReplyReader, Usage, arguments_text};
use crate::json::Value;

/// The most steps in the path of a streamed argument.
const DEEPEST_PATH: usize = 100;

pub fn history(outer: Value) -> History {
    // Code Assist wraps the request.
    let request = at(outer, &["request"]).unwrap_or(outer);
    let mut history = History::new(request);
    history.model = name(outer, &["model"]);
    history.session_id = name(request, &["session_id"]);
    for content in elements(request, "contents") {
        if is(content, "role", "model") {
            history.add_model_item();
            let calls =
                elements(content, "parts").filter_map(|part| either(part, "functionCall", "function_call"));
            history.calls.extend(calls.map(|call| ResentCall::of(call, "args")));
            continue;
        }
        for part in elements(content, "parts") {
            history.prompts.extend(at(part, &["text"]));
            if let Some(result) = either(part, "functionResponse", "function_response") {
                history.add_result(FedBack {
                    id: name(result, &["id"]),
                    name: name(result, &["name"]),
                    content: at(result, &["response"]),
                    // It is only a custom to report errors so. The lack of one says nothing.
                    is_error: at(result, &["response", "error"]).map(|_| true),
                    is_interim: result.has_true("willContinue"),
                    ..FedBack::default()
                });
            }
        }
    }
    history
}

/// The API takes both spellings of a key in a request.
fn either<'a>(object: Value<'a>, camel_case: &str, snake_case: &str) -> Option<Value<'a>> {
    at(object, &[camel_case]).or_else(|| at(object, &[snake_case]))
}

#[derive(Default)]
pub struct GeminiReader {
    grounding: Grounding,
}

impl ReplyReader for GeminiReader {
    fn marks(&self) -> &'static [&'static str] {
        &["candidates", "response", "promptFeedback", "usageMetadata", "error"]
    }

    fn read(&mut self, outer: Value, reply: &mut Reply) {
        let event = at(outer, &["response"]).unwrap_or(outer);
        reply.identify(event, "responseId", "modelVersion");
        if let Some(error) = at(event, &["error"]) {
            reply.fail(error);
        }
        let tokens = |key| count(event, &["usageMetadata", key]);
        if let Some(input) = tokens("promptTokenCount") {
            reply.usage = Usage {
                input: Some(input.saturating_add(tokens("toolUsePromptTokenCount").unwrap_or(0))),
                output: sum([tokens("candidatesTokenCount"), tokens("thoughtsTokenCount")]),
                cache_read: tokens("cachedContentTokenCount"),
                cache_write: None,
            };
        }
        let mut stop_reason = name(event, &["promptFeedback", "blockReason"]);
        for candidate in elements(event, "candidates") {
            let position = (count(candidate, &["index"]).unwrap_or(0), 0);
            for part in candidate.get("content").into_iter().flat_map(|content| elements(content, "parts")) {
                self.grounding.has_tool_calls |= at(part, &["toolCall"]).is_some();
                read_part(part, position, reply);
            }
            self.grounding.read(candidate, reply);
            stop_reason = name(candidate, &["finishReason"]).or(stop_reason);
        }
        if stop_reason.is_some() {
            reply.stop_reason = stop_reason;
            reply.is_complete = true;
        }
    }
}

fn read_part(part: Value, position: Position, reply: &mut Reply) {
    let hosted = |call: Value, tool, arguments| Proposal {
        id: name(call, &["id"]),
        name: tool,
        arguments: arguments_text(arguments),
        is_hosted: true,
        ..Proposal::default()
    };
    if let Some(call) = at(part, &["functionCall"]) {
        read_call(call, position, reply);
    } else if let Some(code) = at(part, &["executableCode"]) {
        let arguments = pick(code, &["language", "code"]);
        reply.add(Proposal { arguments, ..hosted(code, Some("code_execution".into()), None) });
    } else if let Some(call) = at(part, &["toolCall"]) {
        reply.add(hosted(call, name(call, &["toolType"]), at(call, &["args"])));
    }
}

/// A call is whole in one part, except that Vertex AI may stream it: first its name, and then pieces of its arguments,
/// each with a path. Until the call ends, its text is those pieces as they came.
fn read_call(call: Value, position: Position, reply: &mut Reply) {
    if let Some(tool) = name(call, &["name"]) {
        let initial_arguments = arguments_text(at(call, &["args"]));
        let id = name(call, &["id"]);
        reply.begin(position, Proposal { id, name: Some(tool), initial_arguments, ..Proposal::default() });
    }
    for piece in elements(call, "partialArgs") {
        reply.append(position, piece.raw());
    }
    if call.has_true("willContinue") {
        return;
    }
    let Some(mut ended) = reply.take(position) else { return };
    if !ended.arguments.is_empty() {
        match join_pieces(&ended.arguments) {
            Some(arguments) => ended.arguments = arguments.to_string().into(),
            None => ended.is_incomplete = true,
        }
    }
    reply.ended.push(ended);
}

fn join_pieces(pieces: &[u8]) -> Option<serde_json::Value> {
    let mut arguments = json!({});
    for piece in serde_json::Deserializer::from_slice(pieces).into_iter::<serde_json::Value>() {
        let piece = piece.ok()?;
        let place = place_at(&mut arguments, piece["jsonPath"].as_str()?)?;
        let value = ["stringValue", "numberValue", "boolValue"].iter().find_map(|key| piece.get(key));
        match (place, piece["stringValue"].as_str(), value) {
            (serde_json::Value::String(so_far), Some(more), _) => so_far.push_str(more),
            (place, _, Some(value)) => *place = value.clone(),
            (.., None) => {}
        }
    }
    Some(arguments)
}

/// The place that a path such as `$.stops[0]['first name']` names. It is made, as null, if it is not there yet.
fn place_at<'a>(mut place: &'a mut serde_json::Value, path: &str) -> Option<&'a mut serde_json::Value> {
    let mut rest = path.strip_prefix('$')?;
    for _ in 0..DEEPEST_PATH {
        let key;
        if rest.is_empty() {
            return Some(place);
        } else if let Some(after) = rest.strip_prefix('.') {
            (key, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
        } else if let Some(after) = rest.strip_prefix("['") {
            (key, rest) = after.split_once("']")?;
        } else if let Some(after) = rest.strip_prefix("[\"") {
            (key, rest) = after.split_once("\"]")?;
        } else {
            (key, rest) = rest.strip_prefix('[')?.split_once(']')?;
            place = element(place, key.parse().ok()?)?;
            continue;
        }
        if place.is_null() {
            *place = json!({});
        }
        place = place.as_object_mut()?.entry(key).or_insert(json!(null));
    }
    None
}

/// An array grows by one element at a time, so a large index takes no memory.
fn element(array: &mut serde_json::Value, index: usize) -> Option<&mut serde_json::Value> {
    if array.is_null() {
        *array = json!([]);
    }
    let elements = array.as_array_mut()?;
    if index == elements.len() {
        elements.push(json!(null));
    }
    elements.get_mut(index)
}
