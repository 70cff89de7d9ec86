//! The searches that a Gemini response shows only in a candidate's metadata.
//!
//! A stream may repeat the metadata in several chunks, or add to it. Each query and each URL is recorded once.

use super::json::{at, elements, name};
use super::reply::{Proposal, Reply};
use crate::json::Value;
use crate::protocol::Recent;
use crate::protocol::output::Fingerprint;

/// How many queries and URLs of one response are remembered.
const REMEMBERED: usize = 10_000;
/// The members of `groundingMetadata` that list queries, each with the name of its tool.
const QUERIES: [(&str, &str); 3] = [
    ("webSearchQueries", "google_search"),
    ("imageSearchQueries", "image_search"),
    ("retrievalQueries", "retrieval"),
];
/// The kinds of source in `groundingChunks`, each with the name of its tool.
const SOURCES: [(&str, &str); 4] = [
    ("web", "google_search"),
    ("image", "image_search"),
    ("retrievedContext", "retrieval"),
    ("maps", "google_maps"),
];

#[derive(Default)]
pub struct Grounding {
    /// The response shows its searches as `toolCall` parts, which the metadata only repeats.
    pub has_tool_calls: bool,
    recorded: Recent<Fingerprint, (), REMEMBERED>,
    /// The tool behind the first source that the response cites.
    source_tool: Option<&'static str>,
}

impl Grounding {
    pub fn read(&mut self, candidate: Value, reply: &mut Reply) {
        if self.has_tool_calls {
            return;
        }
        let list = |metadata, key| {
            at(candidate, &[metadata]).into_iter().flat_map(move |metadata| elements(metadata, key))
        };
        for (key, tool) in QUERIES {
            self.add_new(tool, "queries", list("groundingMetadata", key), reply);
        }
        let urls = list("urlContextMetadata", "urlMetadata").filter_map(|url| at(url, &["retrievedUrl"]));
        self.add_new("url_context", "urls", urls, reply);

        let tool_of = |chunk| Some(SOURCES.iter().find(|(kind, _)| at(chunk, &[kind]).is_some())?.1);
        self.source_tool =
            self.source_tool.or_else(|| list("groundingMetadata", "groundingChunks").find_map(tool_of));
        // A search of files names no query, and only its sources show that it ran.
        let has_ended = reply.is_complete || name(candidate, &["finishReason"]).is_some();
        if let Some(tool) = self.source_tool.filter(|_| has_ended && self.recorded.len() == 0) {
            self.recorded.insert(Fingerprint::of_bytes(tool.as_bytes()), ());
            reply.add(search(tool, Vec::new()));
        }
    }

    fn add_new<'a>(
        &mut self,
        tool: &str,
        key: &str,
        values: impl Iterator<Item = Value<'a>>,
        reply: &mut Reply,
    ) {
        let is_new = |value: &&[u8]| {
            let label = Fingerprint::of_bytes(&[tool.as_bytes(), value].concat());
            let is_new = self.recorded.get(&label).is_none();
            self.recorded.insert(label, ());
            is_new
        };
        let new: Vec<_> = values.map(Value::raw).filter(is_new).collect();
        if !new.is_empty() {
            reply.add(search(tool, [b"{\"", key.as_bytes(), b"\":[", &new.join(&b','), b"]}"].concat()));
        }
    }
}

fn search(tool: &str, arguments: Vec<u8>) -> Proposal {
    Proposal { name: Some(tool.into()), arguments, is_hosted: true, ..Proposal::default() }
}
