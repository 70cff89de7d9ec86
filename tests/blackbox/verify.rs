//! `verify` on the chain, and `digest`.

use crate::support::*;

fn vectors(name: &str) -> Vec<Value> {
    Home::new().rows_of(data(name))
}

#[test]
fn each_sample_ledger_gets_its_verdict_and_exit_code() {
    let home = Home::new();
    let verdicts = vectors("verdicts.jsonl");
    assert_eq!(verdicts.len(), 15);
    for expected in verdicts {
        let path = data(expected["file"].as_str().unwrap());
        let code = expected["ok"].as_bool().map_or(3, |ok| i32::from(!ok));
        let found = home.run(&["verify", "--json", path.to_str().unwrap()]).exits(code).json();
        for (key, value) in expected.as_object().unwrap().iter().filter(|(key, _)| *key != "file") {
            assert_eq!(&found[key], value, "{key} of {path:?}");
        }
        let plain = home.run(&["verify", path.to_str().unwrap()]).exits(code);
        plain.says(expected["first_break"].as_str().unwrap_or(if code == 0 {
            "cut from the end"
        } else {
            "COULD NOT"
        }));
    }
}

#[test]
fn strict_makes_an_unchained_start_a_break() {
    let path = data("ledgers/unchained-first.jsonl");
    Home::new().run(&["verify", "--strict", path.to_str().unwrap()]).exits(1).says("line 1: unchained");
}

#[test]
fn of_several_files_the_worst_decides() {
    let home = Home::new();
    let [clean, edited] =
        ["clean", "edited"].map(|name| data(&format!("ledgers/{name}.jsonl")).display().to_string());
    home.run(&["verify", &clean, "missing"]).exits(3).says("no such file");
    let found = home.run(&["verify", "--json", "missing", &edited, &clean]).exits(1).lines();
    assert_eq!(
        found.iter().map(|file| file["ok"].as_bool()).collect::<Vec<_>>(),
        [None, Some(false), Some(true)]
    );
}

#[test]
fn one_edit_anywhere_in_a_long_ledger_is_one_break() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(4000));
    let text = home.read(LEDGER);
    let at_block_edge = text[..512 << 10].lines().count();
    for line in [1, 2, at_block_edge - 1, at_block_edge, at_block_edge + 1, 4002] {
        let edit = |(row, number): (&str, usize)| {
            if number == line { row.replace("mcp-stdio", "mcp-stdi0") } else { row.into() }
        };
        home.write("edited", text.split_inclusive('\n').zip(1..).map(edit).collect::<String>());
        let found = home.run(&["verify", "--json", "edited"]).exits(1).json();
        assert_eq!(
            (&found["first_break"], &found["breaks"]),
            (&json!(format!("line {line}: chain mismatch")), &json!(1))
        );
    }
}

#[test]
fn a_ledger_reads_as_users_save_it() {
    let home = Home::new();
    let clean = std::fs::read_to_string(data("ledgers/clean.jsonl")).unwrap();
    let gzip = gzip(clean.as_bytes());
    for bytes in [format!("\u{feff}{clean}").as_bytes(), clean.replace('\n', "\r\n \r\n").as_bytes(), &gzip] {
        home.write("déjà vu", bytes);
        assert_eq!(home.run(&["verify", "--json", "déjà vu"]).exits(0).json()["rows"], 5);
        assert_eq!(run(&mut home.command(&["verify", "--json", "-"]), bytes).exits(0).json()["rows"], 5);
    }
    home.write("cut", &gzip[..gzip.len() - 20]);
    home.run(&["verify", "cut"]).exits(3);
    home.write(
        "wide",
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    home.run(&["verify", "wide"]).exits(3).says("UTF-16");
}

#[test]
fn nothing_is_appended_to_a_utf16_ledger_or_pin_file() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})));
    home.run(&["pin", LEDGER, "--witness", "pins"]).exits(0);
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide =
            |name| format!("\u{feff}{}", home.read(name)).encode_utf16().flat_map(order).collect::<Vec<_>>();
        home.write("wide-ledger", wide(LEDGER));
        run(&mut home.recorder(&["--ledger", "wide-ledger", "--fail-closed"]), b"").exits(125).says("UTF-16");
        assert_eq!(std::fs::read(home.path("wide-ledger")).unwrap(), wide(LEDGER));
        home.write("wide-pins", wide("pins"));
        home.run(&["pin", LEDGER, "--witness", "wide-pins"]).exits(3).says("UTF-16");
        assert_eq!(std::fs::read(home.path("wide-pins")).unwrap(), wide("pins"));
    }
}

#[test]
fn odd_rows_are_named_and_their_text_stays_text() {
    let home = Home::new();
    let cases: [(&[u8], &str); 4] = [
        (br#"{"chain": 5}"#, "line 1: non-string chain value"),
        (br#"{"a": [{"\u001b[2J": 1, "\u001b[2J": 2}]}"#, r"line 1: duplicate key '\u001b[2J'"),
        (br#"{"chain": "a", "chain": "b"}"#, "line 1: duplicate key 'chain'"),
        (b"{\"server\": \"\xff\", \"chain\": \"a\"}", "line 1: unparseable"),
    ];
    for (row, message) in cases {
        home.write(LEDGER, row);
        assert!(!home.run(&["verify", LEDGER]).exits(1).says(message).out.contains('\x1b'));
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let home = Home::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = home.command(&["verify"]).arg(data("ledgers/edited.jsonl")).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), vec![]));
}

#[test]
fn digest_gives_each_vector() {
    let home = Home::new();
    for vector in vectors("digests.jsonl") {
        let ran = run(&mut home.command(&["digest"]), vector["json"].as_str().unwrap().as_bytes()).exits(0);
        assert_eq!(ran.out.trim_end(), vector["digest"]);
    }
}

#[test]
fn digest_reads_files_as_users_save_them() {
    let home = Home::new();
    let text = "\u{feff}{\r\n \"é\": 1\r\n}\r\n\r\n";
    let wide = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for bytes in [text.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        home.write("päyload", bytes);
        assert_eq!(
            home.run(&["digest", "--json", "päyload"]).exits(0).json()["digest"],
            digest(&json!({"é": 1}))
        );
    }
    home.write("unmarked", &wide(u16::to_le_bytes)[2..]);
    home.run(&["digest", "unmarked"]).exits(3).says("not valid JSON at line 1");
    home.write("cut", &wide(u16::to_le_bytes)[..7]);
    home.run(&["digest", "cut"]).exits(3).says("damaged UTF-16");
    for mark in [&b""[..], b"\xef\xbb\xbf"] {
        home.write("latin", [mark, b"\"caf\xe9\"\n"].concat());
        assert_eq!(home.run(&["digest", "latin"]).exits(0).out.trim_end(), byte_digest(b"\"caf\xe9\""));
    }
    home.write("bad", "{\n  \"a\": 1,\n}");
    home.run(&["digest", "bad"]).exits(3).says("line 3, column 1");
    home.run(&["digest"]).exits(3).says("is empty");
}
