use serde_json::json;

use super::param_headers::header_value;
use super::*;
use crate::format::Reason;
use crate::json::Scanner;
use crate::protocol::Side;
use crate::protocol::simulation::Simulation;

fn outgoing(text: &str) -> Outgoing {
    Outgoing::read(text.to_owned().into(), &mut Scanner::default())
}

fn listing(schemas: &[serde_json::Value]) -> Vec<u8> {
    let tool = |(number, schema)| json!({"name": format!("t{number}"), "inputSchema": schema});
    json!({"id": 1, "result": {"tools": schemas.iter().enumerate().map(tool).collect::<Vec<_>>()}})
        .to_string()
        .into()
}

#[test]
fn a_body_becomes_one_line_with_its_numbers_as_they_were() {
    let body =
        "\u{feff}{\r\n \"id\": 1.0,\n \"result\": [1e400, 0.10, 12345678901234567890123, \"a\\nb\"]\n}\n";
    let incoming = Incoming::read(body.as_bytes(), &mut Scanner::default()).unwrap();
    assert_eq!(
        incoming.line,
        br#"{   "id": 1.0,  "result": [1e400, 0.10, 12345678901234567890123, "a\nb"] }"#
    );
    assert_eq!(incoming.answers, [outgoing(r#"{"id":1,"method":"ping"}"#).requests[0].key.clone()]);
}

#[test]
fn what_is_no_message_does_not_reach_the_client() {
    for text in [
        "<html>",
        "[]",
        "{}",
        r#"{"error":"no"}"#,
        "{\"id\":1,\"result\":\"a\nb\"}",
        r#"{"id":1,"result":1} x"#,
    ] {
        assert!(Incoming::read(text.as_bytes(), &mut Scanner::default()).is_err(), "{text}");
    }
}

#[test]
fn an_error_of_ours_has_the_id_as_the_client_spelled_it() {
    let batch =
        outgoing(r#"[{"id":9007199254740993,"method":"initialize"},{"id":"\u0061","method":"ping"}]"#);
    assert_eq!(batch.purpose, Purpose::Other);
    let answers: Vec<_> = batch.requests.iter().map(|id| answer_with_error(Some(id), b"{}")).collect();
    let expected = [
        r#"{"jsonrpc":"2.0","id":9007199254740993,"error":{}}"#,
        r#"{"jsonrpc":"2.0","id":"\u0061","error":{}}"#,
    ];
    assert_eq!(answers, expected.map(str::as_bytes));
}

#[test]
fn text_that_a_header_cannot_hold_travels_in_base64() {
    let cases = [
        ("a b", "a b"),
        ("", ""),
        (" a", "=?base64?IGE=?="),
        ("é", "=?base64?w6k=?="),
        ("a\r\nb", "=?base64?YQ0KYg==?="),
        ("=?base64?x?=", "=?base64?PT9iYXNlNjQ/eD89?="),
    ];
    for (text, expected) in cases {
        assert_eq!(header_value(text.as_bytes()), expected);
    }
}

#[test]
fn annotated_arguments_become_headers() {
    let typed = |kind: &str, header: &str| json!({"type": kind, "x-mcp-header": header});
    let schema = json!({"properties": {
        "a": {"properties": {"b": typed("string", "Deep")}}, "n": typed("integer", "N"), "f": typed("boolean", "F"),
        "none": typed("string", "None"), "x-mcp-header": {"type": "string", "default": {"x-mcp-header": ""}},
    }});
    let mut headers = ParamHeaders::default();
    let mut line = listing(&[schema]);
    let before = line.clone();
    assert_eq!(headers.learn(&mut line, &mut Scanner::default()), []);
    assert_eq!(line, before);
    let call =
        br#"{"params":{"name":"t0","arguments":{"a":{"b":"x"},"n":9007199254740993,"f":false,"none":null}}}"#;
    let mut found: Vec<_> = headers
        .of_call(call, &mut Scanner::default())
        .iter()
        .map(|(name, value)| format!("{name}: {value}"))
        .collect();
    found.sort();
    assert_eq!(found, ["Mcp-Param-Deep: x", "Mcp-Param-F: false", "Mcp-Param-N: 9007199254740993"]);

    headers.learn(&mut listing(&[json!({})]), &mut Scanner::default());
    assert_eq!(headers.of_call(call, &mut Scanner::default()), []);
}

#[test]
fn a_tool_with_an_invalid_annotation_is_cut_out_of_the_list() {
    let named = |header: &str| json!({"type": "string", "x-mcp-header": header});
    let schemas = [
        json!({"properties": {"a": named("A")}}),
        json!({"properties": {"a": named("")}}),
        json!({"properties": {"a": named("a b")}}),
        json!({"properties": {"a": named("A"), "b": named("a")}}),
        json!({"properties": {"a": {"type": "number", "x-mcp-header": "A"}}}),
        json!({"properties": {"a": {"items": named("A")}}}),
        json!({"anyOf": [{"properties": {"a": named("A")}}]}),
        json!({"$defs": {"a": named("A")}}),
        named("A"),
    ];
    let mut line = listing(&schemas);
    assert_eq!(ParamHeaders::default().learn(&mut line, &mut Scanner::default()).len(), schemas.len() - 1);
    assert_eq!(line, listing(&schemas[..1]));
}

#[test]
fn an_error_of_ours_is_recorded_as_ours_and_has_no_digest() {
    let mut simulation = Simulation::new(McpBridge::new(1000));
    for (id, reason) in [(1, Reason::HttpStatus(401)), (2, Reason::UpstreamDisconnected)] {
        let call = outgoing(&json!({"id": id, "method": "tools/call", "params": {"name": "t"}}).to_string());
        simulation.input(BridgeInput::Line(Side::Client, call.body));
        simulation.input(BridgeInput::OwnError(call.requests[0].clone(), reason));
    }
    simulation.finish();
    let expected = ["1 error http_status:401 bridge", "2 unanswered upstream_disconnected bridge"];
    assert_eq!(simulation.take("rpc_id status reason answered_by result_digest"), expected);
}
