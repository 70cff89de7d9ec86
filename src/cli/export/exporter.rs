//! Chooses the actions that a format has, renders them, and hands them to a sink.

use super::sink::{Rendered, Sink};
use crate::cli::outcome::Failure;
use crate::correlate::{FactId, Mark, Outline};
use crate::format::Event;
use crate::output::exported::{Exported, ExportedPayloads};
use crate::output::payload::Secrets;
use crate::output::{csv, jsonl, otlp};
use crate::query::payloads::PayloadReader;
use crate::query::{Action, Record, Search, Timeline};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
    Otlp,
}

impl Format {
    /// Whether it has this kind of action. An outcome that stands without its call is no request.
    pub fn has(self, action: Outline) -> bool {
        let is_model_call = action.fact.is(Event::ModelCall) && action.fact.has(Mark::KnownApi);
        self == Self::Jsonl
            || action.fact.evt.is_some_and(Event::is_request)
            || (self == Self::Otlp && is_model_call)
    }
}

pub struct Exporter {
    pub format: Format,
    pub search: Search,
    pub sink: Sink,
    /// `None` without `--payloads`.
    pub secrets: Option<Secrets>,
}

impl Exporter {
    /// `record` is `None` for a follower.
    pub fn export(
        &mut self,
        timeline: &Timeline,
        leads: &[FactId],
        record: Option<&Record>,
    ) -> Result<(), Failure> {
        let render = |actions: Vec<Action>, reader: &mut PayloadReader| {
            let exported = actions.iter().map(|action| {
                Exported::new(
                    action,
                    record,
                    self.secrets.map(|secrets| ExportedPayloads::of(action, reader, secrets)),
                )
            });
            match self.format {
                Format::Csv => Rendered::Text(csv::records(exported)),
                Format::Jsonl => Rendered::Text(jsonl::lines(exported)),
                Format::Otlp => Rendered::Spans(exported.map(|call| otlp::span(&call).to_string()).collect()),
            }
        };
        self.search.run(timeline, leads, render, |rendered| self.sink.push(rendered))
    }
}
