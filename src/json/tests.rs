use super::*;

fn text(json: &[u8], style: Style) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    Canon::default().write(Scanner::default().scan(json).unwrap(), style, &mut out).ok().map(|()| out)
}

fn digest(json: &[u8]) -> Digest {
    Canon::default().digest(Scanner::default().scan(json).unwrap())
}

#[test]
fn every_vector_gives_its_text_and_digest() {
    let vectors = include_str!("../../tests/data/digests.jsonl");
    assert_eq!(vectors.lines().count(), 27);
    for line in vectors.lines() {
        let vector: serde_json::Value = serde_json::from_str(line).unwrap();
        let json = vector["json"].as_str().unwrap().as_bytes();
        assert_eq!(text(json, Style::Compact).as_deref(), vector["canonical"].as_str().map(str::as_bytes));
        assert_eq!(digest(json).to_string(), vector["digest"]);
        let mut written = Vec::new();
        digest(json).write(&mut written);
        assert_eq!(written, digest(json).to_string().as_bytes());
    }
}

#[test]
fn what_python_rejects_is_rejected() {
    let texts = [
        "",
        " ",
        "{",
        "[1,]",
        "{\"a\":1,}",
        "{\"a\"}",
        "{1:2}",
        "01",
        "1.",
        ".5",
        "1e",
        "1e+",
        "-",
        "+1",
        "tru",
        "nul",
        "\"a",
        "\"\\x\"",
        "\"\\u12\"",
        "\"\\",
        "\"\t\"",
        "[1}",
        "{\"a\":1]",
        "1 2",
        "-NaN",
        "[,]",
        "{,}",
        "\u{a0}1",
    ];
    for json in texts {
        assert!(Scanner::default().scan(json.as_bytes()).is_err(), "{json:?}");
    }
}

#[test]
fn a_million_levels_need_no_stack() {
    let nest =
        |open: &str, close: &str| [open.repeat(1_000_000), "0".into(), close.repeat(1_000_000)].concat();
    let wire = nest("{\"b\": [", "], \"a\": 1}");
    let canonical = nest("{\"a\":1,\"b\":[", "]}");
    assert_eq!(digest(wire.as_bytes()).hash(), Digest::of_bytes(canonical.as_bytes()).hash());
}

#[test]
fn a_shadowed_value_does_not_cost_the_canonical_text() {
    assert_eq!(digest(br#"{"a":NaN,"a":1}"#), digest(br#"{"a":1}"#));
}

#[test]
fn invalid_utf8_gets_the_byte_digest_of_its_span() {
    assert_eq!(digest(b" [\"\xc4\xe3\"] "), Digest::of_bytes(b"[\"\xc4\xe3\"]"));
}

#[test]
fn long_spans_hash_as_their_text_does() {
    let long = "x\\n".repeat(9000);
    let json = format!("{{\"z\":\"{long}\\/{long}\",\"a\":[\"{long}\",1.50]}}");
    let canonical = text(json.as_bytes(), Style::Compact).unwrap();
    let (digest, len) = Canon::default().measure(Scanner::default().scan(json.as_bytes()).unwrap());
    assert_eq!((digest.hash(), len), (Digest::of_bytes(&canonical).hash(), canonical.len() as u64));
}

#[test]
fn embedding_stops_where_python_could_not_read_back() {
    let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
    assert!(text(nested(200).as_bytes(), Style::Embedded).is_some());
    assert!(text(nested(201).as_bytes(), Style::Embedded).is_none());
    assert!(text("9".repeat(4000).as_bytes(), Style::Embedded).is_some());
    assert!(text("9".repeat(4001).as_bytes(), Style::Embedded).is_none());
}

#[test]
fn the_chain_style_lets_foreign_values_through() {
    let printed = text(br#"{"b":[NaN,1e999,-Infinity],"a":"\ud83d"}"#, Style::Chain).unwrap();
    assert_eq!(printed, b"{\"a\": \"\xed\xa0\xbd\", \"b\": [NaN, Infinity, -Infinity]}");
}

#[test]
fn bytes_that_are_not_text_are_spelled_out() {
    assert_eq!(string::visible(b"a\xed\xa0\xbd\xffb\xc3"), r"a\ud83d\xffb\xc3");
}

#[test]
fn the_index_has_a_limit() {
    assert_eq!(Scanner::with_limit(3).scan(b"[1,2,3,4]").err(), Some(ScanError::TooLarge));
}
