//! Odd frames and odd ids.

use crate::support::*;

fn calls(frames: &[String], keys: &[&str]) -> Vec<String> {
    pick(&Home::new().play(&[], frames), "tool_call", keys)
}

fn ask(id: &str, tool: &str) -> String {
    format!(r#"{{"id":{id},"method":"tools/call","params":{{"name":"{tool}"}}}}"#)
}

fn answer(id: &str) -> String {
    format!(r#"{{"id":{id},"result":{{}}}}"#)
}

#[test]
fn log_lines_are_counted_and_a_glued_answer_is_no_success() {
    for glued in [format!("\x1b[0m{RES}"), format!("{RES} was sent")] {
        let rows = Home::new().play(
            &[],
            &[
                format!("< Server ready\n{}", "{log}\n".repeat(9999)),
                format!("> {CALL}"),
                format!("< {glued}"),
            ],
        );
        assert_eq!(pick(&rows, "tool_call", &["status", "answer_may_be_unlogged"]), ["unanswered true"]);
        assert_eq!((rows.len(), &rows[2]["unparsed_server_frames"]), (3, &json!(10_001)));
    }
}

#[test]
fn a_banner_before_a_call_casts_no_doubt_on_it() {
    assert_eq!(
        calls(&["< ready".into(), format!("> {CALL}")], &["status", "answer_may_be_unlogged"]),
        ["unanswered"]
    );
}

#[test]
fn two_calls_have_two_rows_however_they_are_framed() {
    let shapes =
        ["\u{feff}A\n\u{feff}B", "A\r\nB\r", "A\rB", "AB", "A \t B", "[A,B]", "[A]\n\n[\rB\r]", "junk\rA\rB"];
    for shape in shapes {
        let fill = |a: String, b: String| shape.replace('A', &a).replace('B', &b);
        let frames = [
            format!("> {}", fill(ask("1", "a"), ask("2", "b"))),
            format!("< {}", fill(answer("1"), answer("2"))),
        ];
        let rows = Home::new().play(&[], &frames);
        assert_eq!(pick(&rows, "tool_call", &["tool", "status"]), ["a ok", "b ok"], "{shape:?}");
        assert_eq!(
            rows.last().unwrap().get("unparsed_client_frames").is_some(),
            shape.contains("junk"),
            "{shape:?}"
        );
    }
}

#[test]
fn a_call_that_only_a_cr_sets_apart_inside_another_message_has_its_row() {
    assert_eq!(calls(&[format!("> {{\"method\":\"ping\",\"id\":9,\"x\":\r{CALL}\r}}")], &["tool"]), ["t"]);
}

#[test]
fn a_last_frame_needs_no_newline() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).trim_end());
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"]);
}

#[test]
fn a_call_answered_before_its_newline_is_paired() {
    let home = Home::new();
    let mut live =
        Live::spawn(&mut home.command(&["--ledger", LEDGER, "--", BIN, "selftest", "serve", "--mute"]));
    live.send(format!(
        "{{\"method\":\"script/say\",\"params\":{{\"hex\":\"{}0a\"}}}}\n{CALL}",
        hex::encode(RES)
    ));
    live.line();
    live.send("\n");
    live.finish().exits(0);
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"]);
}

#[test]
fn other_framings_are_counted_and_later_frames_are_unaffected() {
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<Value>(RES).unwrap()).unwrap();
    let frames = [
        format!("> Content-Length: 84\r\n\r\n{CALL}"),
        format!("< {pretty}"),
        format!("> {}", ask("2", "b")),
        format!("< {}", answer("2")),
    ];
    let rows = Home::new().play(&[], &frames);
    assert_eq!(
        pick(&rows, "tool_call", &["tool", "status", "answer_may_be_unlogged"]),
        ["b ok", "t unanswered true"]
    );
    assert_eq!(pick(&rows, "session_end", &["unparsed_client_frames", "unparsed_server_frames"]), ["1 7"]);
}

#[test]
fn any_payload_has_its_row_and_a_defined_digest() {
    let deep = ["[".repeat(100_000), "]".repeat(100_000)].concat();
    let long = format!("[{}]", "7".repeat(5000));
    let cases: [(&[u8], bool); 6] = [
        (b"{\"t\": \"\xc4\xe3\xba\xc3\"}", false),
        (br#"{"t": "\ud83d"}"#, false),
        (b"[NaN, -Infinity]", false),
        (b"[1e999]", false),
        (long.as_bytes(), true),
        (deep.as_bytes(), true),
    ];
    for (payload, has_canonical_text) in cases {
        let expected = byte_digest(payload)
            .replace("raw-bytes", if has_canonical_text { "json-c14n" } else { "raw-bytes" });
        let request =
            [br#"> {"id":1,"method":"tools\/call","params":{"name":"t","arguments":"#, payload, b"}}"]
                .concat();
        let frames = [request, [br#"< {"id":1,"result":"#, payload, b"}"].concat()];
        for flags in [&[][..], &["--raw"]] {
            let row = &Home::new().play(flags, &frames)[1];
            assert_eq!(
                [&row["args_digest"], &row["result_digest"], &row["status"]],
                [&expected, &expected, "ok"]
            );
            if !flags.is_empty() {
                assert_eq!(
                    (row["args"].is_string(), &row["record_repair"]),
                    (true, &json!(["args", "result"]))
                );
            }
        }
    }
}

#[test]
fn a_name_that_is_no_text_is_spelled_out() {
    let rows = Home::new().play(
        &[],
        &[b"> {\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"a\xff\\ud83d\\u001b\"}}"],
    );
    assert_eq!(
        (&rows[1]["tool"], &rows[1]["record_repair"]),
        (&json!("a\\xff\\ud83d\u{1b}"), &json!(["tool"]))
    );
}

#[test]
fn of_duplicate_keys_the_last_wins() {
    let frame = r#"> {"id":1,"method":"ping","method":"tools/call","params":{"name":"a","name":"b","arguments":{"k":1,"k":2}}}"#;
    assert_eq!(calls(&[frame.into()], &["tool", "args_digest"]), [format!("b {}", digest(&json!({"k": 2})))]);
}

#[test]
fn a_call_has_a_row_whatever_its_id() {
    let frames = [
        r#"> {"method":"tools/call","params":{"name":"none"}}"#.into(),
        format!("> {}{}{}", ask("null", "null"), ask("true", "true"), ask(r#"{"b":1, "a":2}"#, "object")),
        format!("< {}{}{}", answer("null"), answer("true"), answer(r#"{"a":2,"b":1}"#)),
    ];
    let expected =
        ["none unanswered no_id", "null unanswered no_id", "true true ok", r#"object {"a":2,"b":1} ok"#];
    assert_eq!(calls(&frames, &["tool", "rpc_id", "status", "reason"]), expected);
}

#[test]
fn an_exact_id_comes_before_a_loose_one_and_duplicates_go_oldest_first() {
    let cases: [(&[&str], &[&str], &[&str]); 5] = [
        (&["\"1\""], &["1"], &["1 loose"]),
        (&["0", "7"], &["0.0", "\"7\""], &["1 loose", "2 loose"]),
        (&["1", "\"1\""], &["\"1\"", "1"], &["2", "1"]),
        (&["1", "1", "1"], &["1", "1", "1", "1"], &["1 ambiguous", "2 ambiguous", "3 ambiguous"]),
        (&["\"\\u0061\""], &["\"a\""], &["1"]),
    ];
    for (asked, answered, expected) in cases {
        let asks = asked.iter().map(|id| format!("> {}", ask(id, "t")));
        let frames: Vec<_> = asks.chain(answered.iter().map(|id| format!("< {}", answer(id)))).collect();
        assert_eq!(calls(&frames, &["call", "pairing", "reason"]), expected);
    }
}

#[test]
fn each_direction_has_its_own_ids() {
    let frames = [format!("> {CALL}"), r#"< {"id":1,"method":"ping"}"#.into(), format!("> {}", answer("1"))];
    assert_eq!(calls(&frames, &["status"]), ["unanswered"]);
}

#[test]
fn a_null_error_is_no_error() {
    assert_eq!(
        calls(&[format!("> {CALL}"), r#"< {"id":1,"result":{},"error":null}"#.into()], &["status"]),
        ["ok"]
    );
}

#[test]
fn an_oversize_frame_is_relayed_and_counted_once() {
    for size in [2000, 1 << 20] {
        let home = Home::new();
        let input = call(1, "hang", json!({"text": "x".repeat(size)})) + &call(2, "echo", json!({}));
        assert_eq!(home.record(&["--max-frame", "1000"], input).lines().len(), 1);
        let rows = home.verified();
        assert_eq!(
            (pick(&rows, "tool_call", &["rpc_id"]), &rows.last().unwrap()["oversize_frames_unlogged"]),
            (vec!["2".into()], &json!(1))
        );
        home.complete().exits(1).says("oversize");
    }
}

#[test]
fn a_frame_of_exactly_the_limit_is_recorded() {
    let home = Home::new();
    let frame = call(1, "hang", json!({}));
    home.record(&["--max-frame", &(frame.len() - 1).to_string()], frame);
    home.complete().exits(0);
}
