//! Receivers with a limit or with one encoding, and the variables of OpenTelemetry. `tests/interop/test_collector.py` has a
//! real Collector decode the spans.

use std::io::Read;
use std::sync::{Arc, Mutex};

use super::*;

const PROTOBUF: &str = "application/x-protobuf";

fn export(home: &Home, receiver: &Mock, flags: &[&str]) -> std::process::Command {
    home.command(&[&["export", "--format", "otlp", "--endpoint", &receiver.url, LEDGER], flags].concat())
}

/// A receiver that answers 413 to a longer body, and the spans that it has taken.
fn limited_to(bytes: usize) -> (Mock, Arc<Mutex<Vec<Value>>>) {
    let taken = Arc::<Mutex<Vec<_>>>::default();
    let shared = taken.clone();
    let receiver = Mock::start(move |request, _, stream| {
        if request.body.len() > bytes {
            return respond(stream, 413, "Content-Type: text/html\r\n", "<h1>No</h1>");
        }
        shared.lock().unwrap().extend(spans(&serde_json::from_slice(&request.body).unwrap()).clone());
        respond(stream, 200, "", "{}");
    });
    (receiver, taken)
}

/// Five calls. The second has long arguments, and the fourth a long name.
fn record_two_long_calls(home: &Home) {
    let long = "word ".repeat(4000);
    let calls = [("a", ""), ("b", &long), ("c", ""), (&long, ""), ("e", "")];
    home.record(&["--raw"], calls.map(|(tool, text)| call(1, tool, json!({"text": text}))).concat());
}

#[test]
fn batches_shrink_to_the_receivers_limit_and_each_span_arrives_once_and_in_order() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(200));
    let (receiver, taken) = limited_to(30_000);
    run(&mut export(&home, &receiver, &[]), b"").exits(0).says("sent 200 spans");
    assert_eq!(&*taken.lock().unwrap(), spans(&home.run(&["export", "--format", "otlp", LEDGER]).json()));
    assert!(receiver.seen().iter().filter(|request| request.body.len() > 30_000).count() <= 5);
}

#[test]
fn a_span_that_is_too_large_alone_loses_its_payloads_or_is_skipped_and_either_is_said() {
    let home = Home::new();
    record_two_long_calls(&home);
    let (receiver, taken) = limited_to(10_000);
    let ran = run(&mut export(&home, &receiver, &["--payloads"]), b"").exits(1);
    let ran = ran.says("and was not sent").says("sent 4 spans").says("2 spans did not arrive whole");
    let taken = taken.lock().unwrap();
    let names: Vec<_> = taken.iter().map(|span| span["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["tools/call a", "tools/call b", "tools/call c", "tools/call e"]);
    assert!(
        taken[1].to_string().contains("too_large_to_send") && taken[2].to_string().contains("call.arguments")
    );
    ran.says(taken[1]["spanId"].as_str().unwrap()).says("without its arguments and result");
}

#[test]
fn following_goes_on_past_a_span_that_is_too_large_but_skips_no_ordinary_one() {
    let home = Home::new();
    record_two_long_calls(&home);
    let (refuses_all, _) = limited_to(100);
    let ran = run(&mut export(&home, &refuses_all, &["-f"]), b"").exits(1).says("after 0 spans");
    assert!(!ran.says("raise its limit").err.contains("was not sent"));

    let (receiver, taken) = limited_to(10_000);
    let _export = Live::spawn(&mut export(&home, &receiver, &["-f"]));
    until("the last span", || (taken.lock().unwrap().last()?["name"] == "tools/call e").then_some(()));
}

#[test]
fn a_receiver_that_hangs_up_on_long_requests_alone_gets_shorter_ones() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(40));
    let whole = home.run(&["export", "--format", "otlp", LEDGER]).out.len();
    let receiver = Mock::start(move |request, _, stream| {
        if request.body.len() < whole * 3 / 4 {
            respond(stream, 200, "", "{}");
        }
    });
    run(&mut export(&home, &receiver, &[]), b"").exits(0).says("sent 40 spans");
}

#[test]
fn a_receiver_that_refuses_one_encoding_gets_the_other_from_then_on() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(1001));
    for (protocol, refused, taken) in
        [("", "application/json", PROTOBUF), ("http/protobuf", PROTOBUF, "application/json")]
    {
        let receiver = Mock::start(move |request, _, stream| {
            respond(stream, if request.header("content-type") == Some(taken) { 200 } else { 415 }, "", "")
        });
        let ran = run(export(&home, &receiver, &[]).env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol), b"");
        assert_eq!(ran.exits(0).err, "arcaeon-adapter: sent 1001 spans\n");
        let seen = receiver.seen();
        let media_types: Vec<_> = seen.iter().filter_map(|request| request.header("content-type")).collect();
        assert_eq!(media_types, [refused, taken, taken]);
    }
}

#[test]
fn a_reply_in_protobuf_is_read_for_rejected_spans_and_for_its_message() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})));
    let replies: [(_, &[u8], _); 3] = [
        (200, b"\x0a\x07\x08\x01\x12\x03old", "rejected 1 of 1 span"),
        (403, b"\x08\x07\x12\x06no key", "403: no key"),
        (200, b"<html>", "may not have arrived"),
    ];
    for (status, body, message) in replies {
        let header = format!("Content-Type: {PROTOBUF}\r\n");
        let receiver = Mock::start(move |_, _, stream| respond(stream, status, &header, body));
        run(&mut export(&home, &receiver, &[]), b"").exits(1).says(message);
    }
}

#[test]
fn the_variables_for_traces_replace_the_general_ones_and_a_bad_one_is_named_but_not_quoted() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})));
    let receiver = Mock::start(|_, _, stream| respond(stream, 200, "", "{}"));
    let variables = [
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-general=1"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", " x-key = a%2Cb=c ,hush,x-bad=hush%0A,"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP"),
        ("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", ""),
        ("OTEL_RESOURCE_ATTRIBUTES", "team=a%20b,service.name=listed"),
    ];
    let ran =
        run(export(&home, &receiver, &[]).envs(variables), b"").exits(0).says("TRACES_PROTOCOL is not used");
    assert!(
        !ran.says("entry 2 of OTEL_EXPORTER_OTLP_TRACES_HEADERS").says("entry 3 of").err.contains("hush")
    );
    let request = &receiver.seen()[0];
    let headers = ["x-key", "x-general", "content-encoding"].map(|name| request.header(name));
    assert_eq!(headers, [Some("a,b=c"), None, Some("gzip")]);
    let mut text = String::new();
    flate2::read::GzDecoder::new(&request.body[..]).read_to_string(&mut text).unwrap();
    let mut printing = home.command(&["export", "--format", "otlp", LEDGER]);
    assert_eq!(text, run(printing.envs(variables), b"").out.trim());
    assert!(text.contains(r#"{"key":"service.name","value":{"stringValue":"listed"}},{"key":"team","value":{"stringValue":"a b"}}"#));
    assert!(!run(printing.env("OTEL_SERVICE_NAME", "named"), b"").says("\"named\"").out.contains("listed"));
}

#[test]
fn giving_up_names_the_variables_timeout_and_admits_that_a_second_export_may_duplicate() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})));
    let receiver = Mock::start(|_, before, stream| match before {
        0..5 => respond(stream, 503, "Retry-After: 0\r\n", ""),
        _ => crate::connect::wait_for_close(stream),
    });
    let ran = run(export(&home, &receiver, &[]).env("OTEL_EXPORTER_OTLP_TIMEOUT", "1500"), b"");
    ran.exits(3).says("no answer in 1.5 s").says("sent twice");
}
