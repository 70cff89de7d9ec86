//! The models that were asked and their tokens, for `report`.

use serde_json::{Value, json};

use super::table::{plain, table};
use super::time;
use crate::format;
use crate::query::summary::models::{Asker, ModelUse, Models};
use crate::query::who;

const SHOWN_CONVERSATIONS: usize = 20;

pub fn model_name(model: &str) -> &str {
    if model.is_empty() { "(not named)" } else { model }
}

pub fn asker_name(asker: &Asker) -> String {
    match (&asker.conversation, &asker.session) {
        (Some(conversation), _) => who::short(conversation).into(),
        (None, Some(session)) => format!("session {session:.8}"),
        (None, None) => "(not named)".into(),
    }
}

/// The calls, the failed ones, and the tokens: in, from the cache, and out.
pub fn figures(used: &ModelUse) -> [String; 5] {
    let counts =
        [Some(used.calls), Some(used.failed), used.tokens.input, used.tokens.cache_read, used.tokens.output];
    counts.map(|count| count.map_or("-".into(), |count| count.to_string()))
}

fn uses<'a>(heading: &str, named: impl Iterator<Item = (String, &'a ModelUse)>) -> String {
    let row = |(name, used): (String, &ModelUse)| {
        let [calls, failed, input, cached, output] = figures(used);
        [name, calls, failed, input, cached, output, used.first.map(time::local).unwrap_or_default()]
            .map(plain)
    };
    table(
        [heading, ">calls", ">failed", ">tokens in", ">of them cached", ">tokens out", "first"],
        &Vec::from_iter(named.map(row)),
    )
}

pub fn by_model(models: &Models) -> String {
    uses("model", models.by_model.iter().map(|(model, used)| (model_name(model).into(), used)))
}

pub fn by_conversation(models: &Models) -> String {
    let latest = models.by_conversation().into_iter().take(SHOWN_CONVERSATIONS);
    let mut out = uses("conversation", latest.map(|(asker, used)| (asker_name(asker), used)));
    if let earlier @ 1.. = models.conversation_count().saturating_sub(SHOWN_CONVERSATIONS) {
        out += &format!("  and {earlier} earlier; --json and --html list more\n");
    }
    out
}

fn use_json(used: &ModelUse) -> Value {
    json!({
        "calls": used.calls,
        "failed": used.failed,
        "input_tokens": used.tokens.input,
        "output_tokens": used.tokens.output,
        "cache_read_tokens": used.tokens.cache_read,
        "cache_write_tokens": used.tokens.cache_write,
        "first": used.first.map(format::time::utc),
    })
}

pub fn add_json(models: &Models, report: &mut Value) {
    let model = |(model, used): (&String, &ModelUse)| {
        let mut object = use_json(used);
        object["model"] = (!model.is_empty()).then_some(model.as_str()).into();
        object
    };
    let conversation = |(asker, used): (&Asker, &ModelUse)| {
        let mut object = use_json(used);
        object["conversation"] = asker.conversation.as_deref().map(who::short).into();
        object["session"] = asker.session.as_deref().into();
        object
    };
    report["models"] = models.by_model.iter().map(model).collect();
    report["tokens_by_conversation"] = models.by_conversation().into_iter().map(conversation).collect();
}
