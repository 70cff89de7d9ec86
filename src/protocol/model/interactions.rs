//! Google's Interactions API, in which a conversation is a list of steps.

use std::collections::HashSet;

use super::history::{FedBack, History, ResentCall, label};
use super::json::{self, at, name};
use super::reply::{Position, Proposal, Reply, ReplyReader, Usage, arguments_text, is_running};
use crate::json::{Kind, Value};

pub fn history(request: Value) -> History {
    let mut history = History::new(request);
    history.model = history.model.or_else(|| name(request, &["agent"]));
    history.continues = label(&name(request, &["previous_interaction_id"]));
    history.repeats_prompt = at(request, &["continuation_token"]).is_some();
    // The input is a text, one step or one piece of content, or a list of those.
    let input = at(request, &["input"]);
    history.prompts.extend(input.and_then(|input| input.of_kind(Kind::String)));
    for step in json::elements(request, "input").chain(input.and_then(|input| input.of_kind(Kind::Object))) {
        match kind_of(step).as_str() {
            "text" => history.prompts.extend(at(step, &["text"])),
            "user_input" => history.prompts.extend(step.get("content").into_iter().flat_map(json::texts)),
            "function_result" => history.add_result(FedBack {
                id: name(step, &["call_id"]),
                name: name(step, &["name"]),
                content: at(step, &["result"]),
                is_error: Some(step.has_true("is_error")),
                ..FedBack::default()
            }),
            "function_call" => {
                history.add_model_item();
                history.calls.push(ResentCall::of(step, "arguments"));
            }
            "model_output" | "thought" => history.add_model_item(),
            hosted if hosted.ends_with("_call") || hosted.ends_with("_result") => history.add_model_item(),
            _ => {}
        }
    }
    history
}

fn kind_of(step: Value) -> String {
    name(step, &["type"]).unwrap_or_default()
}

#[derive(Default)]
pub struct InteractionsReader {
    /// The ids of the calls that this stream has ended.
    streamed: HashSet<Option<String>>,
}

impl ReplyReader for InteractionsReader {
    fn marks(&self) -> &'static [&'static str] {
        &["event_type", "status", "error"]
    }

    fn read(&mut self, event: Value, reply: &mut Reply) {
        let position = (0, json::count(event, &["index"]).unwrap_or(0));
        let interaction = event.get("interaction").unwrap_or(event);
        match name(event, &["event_type"]).unwrap_or_default().as_str() {
            "interaction.created" => identify(interaction, reply),
            "step.start" => {
                let step = event.get("step").unwrap_or(event);
                note_result(step, reply);
                if let Some(call) = call(step) {
                    reply.begin_again(position, call);
                }
            }
            "step.delta" => read_delta(event, position, reply),
            "step.stop" => self.end(position, reply),
            "interaction.status_update" if is_running(name(event, &["status"]).as_deref()) => {}
            "interaction.status_update" | "interaction.completed" => self.read_whole(interaction, reply),
            // An interaction that is not streamed has no type of event.
            "" if event.get("status").is_some() => self.read_whole(event, reply),
            "" | "error" => reply.fail(at(event, &["error"]).unwrap_or(event)),
            // The API's first version streamed its calls in events of other names.
            _ => reply.has_missed_a_call |= kind_of(event.get("delta").unwrap_or(event)).ends_with("_call"),
        }
    }
}

impl InteractionsReader {
    fn end(&mut self, position: Position, reply: &mut Reply) {
        if let Some(call) = reply.take(position) {
            self.streamed.insert(call.id.clone());
            reply.ended.push(call);
        }
    }

    fn read_whole(&mut self, interaction: Value, reply: &mut Reply) {
        identify(interaction, reply);
        reply.set_status(name(interaction, &["status"]));
        let steps = own_steps(interaction, reply.has_ended);
        for call in steps.iter().filter_map(|step| call(*step)) {
            if !self.streamed.contains(&call.id) {
                reply.add(call);
            }
        }
        for step in &steps {
            note_result(*step, reply);
        }
        if !reply.has_ended {
            return;
        }
        let listed: HashSet<_> =
            steps.iter().map(|step| name(*step, &["id"])).filter(Option::is_some).collect();
        // A client runs the calls that the interaction waits for, also if their steps were never stopped.
        let is_waiting = json::is(interaction, "status", "requires_action");
        for position in reply.open_positions() {
            if reply.open_call(position).is_some_and(|call| listed.contains(&call.id)) {
                reply.take(position);
            } else if is_waiting {
                self.end(position, reply);
            }
        }
        self.streamed.extend(listed);
        if json::is(interaction, "status", "failed") {
            reply.fail(json::elements(interaction, "errors").next().unwrap_or(interaction));
        }
        if let Some(usage) = at(interaction, &["usage"]) {
            let sum = |keys: [&str; 2]| json::sum(keys.map(|key| json::count(usage, &[key])));
            reply.usage = Usage {
                input: sum(["total_input_tokens", "total_tool_use_tokens"]),
                output: sum(["total_output_tokens", "total_thought_tokens"]),
                cache_read: json::count(usage, &["total_cached_tokens"]),
                cache_write: None,
            };
        }
    }
}

fn identify(interaction: Value, reply: &mut Reply) {
    reply.identify(interaction, "id", if at(interaction, &["model"]).is_some() { "model" } else { "agent" });
}

/// The finished steps that the model has added. The list may begin with the request's input, and the calls at its end may
/// still grow. A result in it is the client's, except that an agent also runs functions itself.
fn own_steps(interaction: Value, has_ended: bool) -> Vec<Value> {
    // `outputs` is the name that the API's first version had for the list.
    let mut steps: Vec<_> =
        json::elements(interaction, "steps").chain(json::elements(interaction, "outputs")).collect();
    let is_agent = at(interaction, &["agent"]).is_some();
    let is_input = |kind: String| kind == "user_input" || (kind == "function_result" && !is_agent);
    let inputs = steps.iter().rposition(|step| is_input(kind_of(*step))).map_or(0, |last| last + 1);
    steps.drain(..inputs);
    while !has_ended && steps.pop_if(|step| kind_of(*step).ends_with("_call")).is_some() {}
    steps
}

fn read_delta(event: Value, position: Position, reply: &mut Reply) {
    let delta = event.get("delta").unwrap_or(event);
    if json::is(delta, "type", "arguments_delta") {
        // A stream may be resumed in the middle of a call whose start this gateway does not have.
        reply.has_missed_a_call |= !reply.has_begun(position);
        reply.append_once(position, at(event, &["event_id"]), &arguments_text(at(delta, &["arguments"])));
    } else if let Some(more) = call(delta) {
        // The delta of a hosted call has whole members.
        reply.update(position, |call| {
            call.name = name(delta, &["name"]).or(call.name.take());
            call.namespace = more.namespace.or(call.namespace.take());
            if !more.initial_arguments.is_empty() {
                call.initial_arguments = more.initial_arguments;
            }
        });
    }
}

fn note_result(step: Value, reply: &mut Reply) {
    if json::is(step, "type", "function_result") {
        reply.run_by_provider.push((name(step, &["call_id"]), step.has_true("is_error")));
    }
}

/// Every kind of call but `function_call` runs at the provider, and most have no name but that of their kind.
fn call(step: Value) -> Option<Proposal> {
    let kind = kind_of(step);
    let tool = kind.strip_suffix("_call")?;
    Some(Proposal {
        id: name(step, &["id"]),
        name: name(step, &["name"]).or_else(|| Some(tool.into())),
        namespace: name(step, &["server_name"]),
        initial_arguments: arguments_text(at(step, &["arguments"])),
        is_hosted: tool != "function",
        ..Proposal::default()
    })
}
