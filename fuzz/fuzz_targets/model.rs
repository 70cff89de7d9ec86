//! Any exchange with a model gives one `model_call` row, and the same rows however its response was chopped.
//! The input's first line is the request, and the rest is the response. Each API reads it in turn.
#![no_main]

use arcaeon_adapter_fuzz::format::{EndReason, Event, write_object};
use arcaeon_adapter_fuzz::protocol::http::{Closed, Coding, Phase, Traffic};
use arcaeon_adapter_fuzz::protocol::model::{ModelGateway, ModelRequest, ModelResponseHead, Purpose};
use arcaeon_adapter_fuzz::protocol::{ExchangeId, Output, PayloadOptions, Protocol};

/// The exchange is made twice, so that the second request can answer the first response.
fn record(path: &str, request: &[u8], response: &[u8], chunk_size: usize) -> Vec<u8> {
    let mut gateway = ModelGateway::new(10_000);
    let mut out = Output::new(PayloadOptions { raw: true, bind_inputs: true, new_key: None });
    for exchange in (0..2).map(ExchangeId::new) {
        let request = Phase::Request(ModelRequest {
            purpose: Purpose::of(true, path),
            upstream: "models.test".into(),
            session_id: None,
            subagent: None,
            coding: Coding::Identity,
            body: Some(request.to_vec().into()),
        });
        let head = Phase::ResponseHead(ModelResponseHead::new(200, Coding::Identity));
        let body = response.chunks(chunk_size).map(|chunk| Phase::ResponseBody(chunk.into()));
        for phase in [request, head].into_iter().chain(body).chain([Phase::Closed(Closed::Whole)]) {
            gateway.handle_input(Traffic { exchange, phase }, &mut out);
        }
    }
    gateway.finish(EndReason::ChildExit, &mut out);
    assert_eq!(gateway.open_rows().iter().len(), 0);
    assert_eq!(out.rows.iter().filter(|(meta, _)| meta.evt == Event::ModelCall).count(), 2);
    let mut text = Vec::new();
    for (_, fields) in out.rows.iter() {
        let start = text.len();
        write_object(&[fields], &mut text);
        assert!(std::str::from_utf8(&text[start..]).is_ok());
    }
    text
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (request, response) = input.split_at(input.iter().position(|&byte| byte == b'\n').unwrap_or(0));
    for path in ["/messages", "/responses", "/chat/completions", "/models/m:generateContent", "/interactions"]
    {
        assert_eq!(
            record(path, request, response, usize::MAX),
            record(path, request, response, 1 + input.len() % 97)
        );
    }
});
