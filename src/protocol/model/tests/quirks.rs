//! The responses in `tests/data/model-streams.json`, which the official SDKs read in `tests/interop/test_gateway.py`.

use std::io::Write;

use super::*;

fn cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../../../tests/data/model-streams.json")).unwrap()
}

fn body_of(case: &Value) -> Vec<u8> {
    let end = case["line_end"].as_str().unwrap_or("\n");
    let event = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(text), _) => text.into(),
        (_, Some(kind)) => format!("event: {kind}{end}data: {event}{end}{end}"),
        _ => format!("data: {event}{end}{end}"),
    };
    let streamed = case["events"].as_array().map(|events| events.iter().map(event).collect::<String>());
    streamed.unwrap_or_else(|| case["body"].to_string()).into()
}

fn rows<'a>(case: &Value, coding: Coding, chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Value> {
    let mut gateway = gateway();
    gateway.ask(case["path"].as_str().unwrap(), "{}");
    gateway.phase(Phase::ResponseHead(ModelResponseHead::new(200, coding)));
    for chunk in chunks {
        gateway.body(chunk);
    }
    gateway.phase(Phase::Closed(Closed::Whole));
    gateway.finish();
    assert_eq!(gateway.out.gaps, Default::default(), "{}", case["name"]);
    gateway.take_rows()
}

fn only(row: &Value, keys: &str) -> Value {
    keys.split(' ').filter_map(|key| Some((key.to_owned(), row.get(key)?.clone()))).collect()
}

fn assert_as_expected(case: &Value, rows: &[Value]) {
    let (call, proposals) = rows.split_last().unwrap();
    let proposals: Value = proposals
        .iter()
        .map(|row| only(row, "tool namespace tool_use_id args hosted incomplete fallback_model"))
        .collect();
    assert_eq!(proposals, case["calls"], "{}", case["name"]);
    let outcome =
        only(call, "status stop_reason error input_tokens output_tokens cache_read_tokens fallback_model");
    assert_eq!(outcome, case["outcome"], "{}", case["name"]);
}

#[test]
fn each_response_gives_its_calls_wherever_it_is_split() {
    for case in cases() {
        let body = body_of(&case);
        let whole = rows(&case, Coding::Identity, [&body[..]]);
        assert_as_expected(&case, &whole);
        assert_eq!(rows(&case, Coding::Identity, body.chunks(1)), whole);
        for at in 0..body.len() {
            assert_eq!(rows(&case, Coding::Identity, [&body[..at], &body[at..]]), whole, "at {at}");
        }
    }
}

#[test]
fn a_compressed_response_gives_the_same() {
    for case in cases() {
        let body = body_of(&case);
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(&body).unwrap();
        assert_as_expected(&case, &rows(&case, Coding::Gzip, gzip.finish().unwrap().chunks(1)));
        assert_as_expected(
            &case,
            &rows(&case, Coding::Zstd, zstd::encode_all(&body[..], 1).unwrap().chunks(1)),
        );
    }
}

#[test]
fn a_response_cut_anywhere_has_no_whole_call_that_the_model_did_not_make() {
    for case in cases() {
        let body = body_of(&case);
        for at in 0..body.len() {
            let mut gateway = gateway();
            gateway.ask(case["path"].as_str().unwrap(), "{}");
            gateway.head(200);
            gateway.body(&body[..at]);
            gateway.phase(Phase::Closed(Closed::Broken));
            let rows = gateway.take_rows();
            assert_eq!(rows.last().unwrap()["proposals"], rows.len() - 1);
            for (row, expected) in rows[..rows.len() - 1].iter().zip(case["calls"].as_array().unwrap()) {
                assert!(
                    row["incomplete"] == true || row["args"] == expected["args"],
                    "{} at {at}",
                    case["name"]
                );
            }
        }
    }
}
