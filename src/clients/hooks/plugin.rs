//! Our plugin, for a harness that has no hooks that are commands. The whole file is ours.

use std::ops::Range;

use super::command::HookCall;

#[derive(Clone, Copy)]
pub struct Plugin {
    pub source: &'static str,
    /// What stands in `source` for the JSON array of the hook's words.
    pub placeholder: &'static str,
}

impl Plugin {
    pub fn text(self, call: &HookCall) -> String {
        self.source.replacen(self.placeholder, &array(call), 1)
    }

    /// The hook that a file runs, and where its array stands. That is after the same words as in our source.
    pub fn find(self, text: &str) -> Option<(HookCall, Range<usize>)> {
        let lead = self.source.split_once(self.placeholder)?.0.lines().next_back()?;
        let start = text.find(lead)? + lead.len();
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Vec<String>>();
        let call = HookCall::parse(&values.next()?.ok()?)?;
        Some((call, start..start + values.byte_offset()))
    }
}

pub fn array(call: &HookCall) -> String {
    serde_json::json!(call.words()).to_string()
}
