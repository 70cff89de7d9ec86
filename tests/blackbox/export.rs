//! `export`. `tests/interop/test_exports.py` has other people's programs decode it.

#[cfg(feature = "network")]
mod receivers;

#[cfg(feature = "network")]
use crate::mock::{Mock, respond};
use crate::support::*;

fn spans(request: &Value) -> &Vec<Value> {
    request["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap()
}

#[test]
fn a_formula_stays_text_in_csv() {
    let home = Home::new();
    home.record(
        &[],
        ["=1+1", "+1", "-1", "@a", " =1", "\t=1", "a,\"b\"\n"].map(|name| call(1, name, json!({}))).concat(),
    );
    let ran = home.run(&["export", "--format", "csv", LEDGER]).exits(0);
    let mut reader = csv::Reader::from_reader(&ran.bytes[..]);
    assert_eq!(&reader.headers().unwrap()[4], "tool");
    let tools: Vec<_> = reader.records().map(|record| record.unwrap()[4].to_owned()).collect();
    assert_eq!(tools, ["'=1+1", "'+1", "'-1", "'@a", "' =1", "\\u0009=1", "a,\"b\"\\u000a"]);
}

#[test]
fn spans_have_stable_ids_final_outcomes_and_the_callers_trace() {
    let home = Home::new();
    home.transcript("2026-tasks", &[]);
    let traced = json!({"id": 1, "method": "tools/call", "params": {"name": "echo", "_meta": {"traceparent": format!("00-{}-{}-01", "a".repeat(32), "b".repeat(16))}}});
    home.record(&[], traced.to_string());
    let export =
        |flags: &[&str]| home.run(&[&["export", "--format", "otlp", LEDGER], flags].concat()).exits(0).json();
    let all = export(&[]);
    let deploys: Vec<_> = spans(&all).iter().filter(|span| span["name"] == "tools/call deploy").collect();
    assert_eq!(
        deploys.iter().map(|span| span["status"]["code"] == 2).collect::<Vec<_>>(),
        [false, true, true, false, true]
    );
    assert!(
        deploys[0]["attributes"]
            .as_array()
            .unwrap()
            .contains(&json!({"key": "mcp.protocol.version", "value": {"stringValue": "2026-07-28"}}))
    );
    assert_eq!(
        spans(&all)
            .iter()
            .map(|span| span["spanId"].as_str().unwrap())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        8
    );
    let echo = spans(&export(&["--tool", "echo"]))[0].clone();
    assert_eq!(
        (&echo, &echo["traceId"], &echo["parentSpanId"]),
        (spans(&all).last().unwrap(), &json!("a".repeat(32)), &json!("b".repeat(16)))
    );
}

#[cfg(feature = "network")]
#[test]
fn batches_are_posted_and_only_the_right_failures_retried() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(2500));
    let export = |mock: &Mock| {
        let mut command = home.command(&["export", "--format", "otlp", "--endpoint", &mock.url, LEDGER]);
        run(command.env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b"), b"")
    };
    let flaky = Mock::start(|_, before, stream| match before {
        0 => {}
        1 => respond(stream, 429, "Retry-After: 0\r\n", ""),
        2 => respond(stream, 503, "Retry-After: Wed, 21 Oct 2015 07:28:00 GMT\r\n", ""),
        _ => respond(stream, 200, "", r#"{"partialSuccess":{}}"#),
    });
    export(&flaky).exits(0).says("sent 2500 spans");
    let seen = flaky.seen();
    assert_eq!(
        seen.iter()
            .map(|request| spans(&serde_json::from_slice(&request.body).unwrap()).len())
            .collect::<Vec<_>>(),
        [1000, 1000, 1000, 1000, 1000, 500]
    );
    assert!(
        seen[0].head.starts_with("POST /v1/traces ")
            && seen[0].body == seen[3].body
            && seen[0].header("x-key") == Some("a b")
    );

    let replies = [
        (500, r#"{"message":"no room"}"#, 1, "no room"),
        (200, r#"{"partialSuccess":{"rejectedSpans":"2"}}"#, 3, "rejected 6 of 2500"),
        (200, r#"{"partialSuccess":{"rejectedSpans":1,"errorMessage":"too old"}}"#, 3, "says: too old"),
    ];
    for (status, body, requests, message) in replies {
        let mock = Mock::start(move |_, _, stream| respond(stream, status, "", body));
        export(&mock).exits(1).says(message);
        assert_eq!(mock.seen().len(), requests);
    }
    let oversize = format!("{{\"a\":\"{}\"}}", "x".repeat(4 << 20));
    for (headers, body) in [("Content-Type: text/html\r\n", "<html>Sign in".to_owned()), ("", oversize)] {
        let mock = Mock::start(move |_, _, stream| respond(stream, 200, headers, &body));
        assert!(!export(&mock).exits(1).says("may not have arrived").err.contains("sent 2500"));
    }
    export(&Mock::start(|_, _, stream| respond(stream, 200, "", ""))).exits(0);
    export(&Mock::start(|_, _, stream| respond(stream, 502, "Retry-After: 0\r\n", "")))
        .exits(3)
        .says("out of reach");
}

#[test]
fn characters_that_print_as_nothing_are_spelled_out_by_every_reader() {
    let home = Home::new();
    let name = "a\u{61c}\u{200b}\u{e0041}\u{3164}é中🔒";
    home.record(&[], call(1, name, json!({})));
    let spelled = r"a\u061c\u200b\udb40\udc41\u3164é中🔒";
    for reader in
        [&["log"][..], &["log", "--json"], &["report", "--html", "page"], &["export", "--format", "csv"]]
    {
        home.run(&[reader, &[LEDGER]].concat()).exits(0).says(spelled);
    }
    assert!(home.read("page").contains(spelled));
    assert_eq!(home.run(&["report", "--json", LEDGER]).json()["tools"][0]["tool"], name);
}

/// Records and signs a call to the server `NAME` in the folder `NAME`. Returns the verifier key.
fn signed_machine(home: &Home, name: &str) -> String {
    let (ledger, key) = (format!("{name}/{LEDGER}"), format!("{name}.key"));
    let vkey = home.run(&["keygen", "--origin", &format!("example.com/{name}"), "--out", &key]).exits(0).out;
    home.record(&["--ledger", &ledger, "--server", name], call(1, "echo", json!({})));
    home.run(&["pin", &ledger, "--key", &key]).exits(0);
    vkey.trim().into()
}

#[test]
fn a_pack_that_was_chained_anew_is_not_verified_under_its_key() {
    let home = Home::new();
    let vkey = signed_machine(&home, "a");
    home.run(&["pack", "a/seam.jsonl", "--out", "out"]).exits(0);
    let export = |code| {
        let lines = home.run(&["export", "--format", "jsonl", "out", "--vkey", &vkey]).exits(code).lines();
        pick(&lines, "tool_call", &["tool", "signer", "verified", "vouched"])
    };
    assert_eq!(export(0), ["echo example.com/a true true"]);
    let mut rows = home.rows_of("out/rows.jsonl");
    rows[1]["tool"] = json!("other");
    home.write("out/rows.jsonl", chained(&rows));
    crate::pack::mend_sums(&home);
    assert_eq!(export(1), ["other example.com/a false false"]);
}

#[test]
fn a_call_is_put_down_to_its_signer_when_two_machines_folders_are_swapped() {
    let home = Home::new();
    let [a, b] = ["a", "b"].map(|name| signed_machine(&home, name));
    for [from, to] in [["a", "c"], ["b", "a"], ["c", "b"]] {
        std::fs::rename(home.path(from), home.path(to)).unwrap();
    }
    for (folder, expected) in [("a", "b example.com/b true"), ("b", "a example.com/a true")] {
        let mut lines =
            home.run(&["export", "--format", "jsonl", "a", "b", "--vkey", &a, "--vkey", &b]).exits(0).lines();
        lines.retain(|line| line["ledger"].as_str().unwrap().starts_with(folder));
        assert_eq!(pick(&lines, "tool_call", &["server", "signer", "vouched"]), [expected]);
    }
}
