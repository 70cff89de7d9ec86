//! Exchanges with a model, on a virtual clock.

mod background;
mod endings;
mod hosted;
mod interactions;
mod quirks;
mod results;

use serde_json::{Value, json};

use super::*;
use crate::protocol::http::{Closed, Coding, Phase, Traffic};
use crate::protocol::simulation::{NO_ROWS, Simulation};
use crate::protocol::{ExchangeId, Output, PayloadOptions};

type Gateway = Simulation<ModelGateway>;

const MESSAGES: &str = "/v1/messages";
const RESPONSES: &str = "/v1/responses";
const CHAT: &str = "/v1/chat/completions";
const INTERACTIONS: &str = "/v1beta/interactions";
const GEMINI: &str = "/v1beta/models/g-1:streamGenerateContent";

fn gateway() -> Gateway {
    let out = Output::new(PayloadOptions { raw: true, ..PayloadOptions::default() });
    Simulation { protocol: ModelGateway::new(1 << 20), out }
}

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn model_request(purpose: Purpose, body: impl ToString) -> ModelRequest {
    ModelRequest {
        purpose,
        upstream: "models.test".into(),
        session_id: None,
        subagent: None,
        coding: Coding::Identity,
        body: Some(body.to_string().into()),
    }
}

impl Gateway {
    fn phase(&mut self, phase: Phase<ModelRequest, ModelResponseHead>) {
        self.input(Traffic { exchange: ExchangeId::new(0), phase });
    }

    fn ask(&mut self, path: &str, body: impl ToString) {
        self.request(Purpose::of(true, path), body);
    }

    fn request(&mut self, purpose: Purpose, body: impl ToString) {
        self.phase(Phase::Request(model_request(purpose, body)));
    }

    fn head(&mut self, status: u16) {
        self.phase(Phase::ResponseHead(ModelResponseHead::new(status, Coding::Identity)));
    }

    fn body(&mut self, bytes: impl AsRef<[u8]>) {
        self.phase(Phase::ResponseBody(bytes.as_ref().into()));
    }

    fn exchange(&mut self, path: &str, request: Value, response: impl ToString) {
        self.ask(path, request);
        self.head(200);
        self.body(response.to_string());
        self.phase(Phase::Closed(Closed::Whole));
    }

    fn refuse(&mut self, path: &str, request: Value) {
        self.ask(path, request);
        self.head(503);
        self.phase(Phase::Closed(Closed::Whole));
    }

    /// Like `take`, for one kind of row.
    fn take_only(&mut self, evt: &str, keys: &str) -> Vec<String> {
        let lines = self.take(&format!("evt {keys}"));
        lines.iter().filter_map(|line| Some(line.strip_prefix(evt)?.trim().into())).collect()
    }
}

#[test]
fn a_path_tells_the_api() {
    let vertex = "/v1/projects/p/locations/l/publishers";
    for (path, expected) in [
        ("/anthropic/v1/messages/".into(), "Turn { wire: Anthropic, model: None }"),
        (
            format!("{vertex}/anthropic/models/c@1:streamRawPredict"),
            r#"Turn { wire: Anthropic, model: Some("c@1") }"#,
        ),
        (format!("{vertex}/google/models/g:generateContent"), r#"Turn { wire: Gemini, model: Some("g") }"#),
        ("/v1internal:streamGenerateContent".into(), "Turn { wire: Gemini, model: None }"),
        ("/backend-api/codex/responses/compact".into(), "Turn { wire: Responses, model: None }"),
        ("/openai/deployments/d/chat/completions".into(), "Turn { wire: Chat, model: None }"),
        ("/v1/responses/r/cancel".into(), r#"Fetch { wire: Responses, id: "r" }"#),
        ("/v1/messages/count_tokens".into(), "NoTurn"),
        (format!("{vertex}/anthropic/models/count-tokens:rawPredict"), "NoTurn"),
        ("/v1internal:loadCodeAssist".into(), "NoTurn"),
        ("/model/m/converse".into(), "Unknown"),
        ("/v1/threads/t/messages".into(), "Unknown"),
    ] {
        assert_eq!(format!("{:?}", Purpose::of(true, &path)), expected);
    }
    for path in [RESPONSES, "/v1/responses/r/input_items", "/v1/models/m"] {
        assert_eq!(Purpose::of(false, path), Purpose::NoTurn);
    }
}
