//! Pins, signed checkpoints and proofs.

use crate::support::*;

pub const CHECKPOINT: &str = "seam.jsonl.checkpoint";

/// A home with a key and a ledger of five rows, and the verifier key.
pub fn keyed() -> (Home, String) {
    let home = Home::new();
    let vkey = home.run(&["keygen", "--origin", "example.com/test", "--out", "key"]).exits(0).out;
    home.record(&[], (1..=3).map(|n| call(n, "echo", json!({"secret": n}))).collect::<String>());
    (home, vkey.strip_suffix('\n').unwrap().into())
}

/// The ledger with its tail cut, and the ledger with one row changed and the chain made again.
pub fn forgeries(home: &Home) -> [(String, &'static str); 2] {
    let mut rows = home.rows();
    let cut = home.read(LEDGER).split_inclusive('\n').take(rows.len() - 1).collect();
    rows[1]["tool"] = json!("other");
    [(cut, "truncated"), (chained(&rows), "rewritten")]
}

#[test]
fn a_pin_and_a_checkpoint_each_catch_a_cut_and_a_rewrite_and_refuse_to_cover_them() {
    for (means, file) in [(["--witness", "pins"], "pins"), (["--key", "key"], CHECKPOINT)] {
        let (home, vkey) = keyed();
        let trust = if file == "pins" { means } else { ["--vkey", &vkey] };
        let (pin, verify) =
            ([&["pin", LEDGER][..], &means].concat(), [&["verify", LEDGER][..], &trust].concat());
        home.run(&verify).exits(3);
        home.run(&pin).exits(0).says("5 rows");
        let (honest, evidence) = (home.read(LEDGER), home.read(file));
        for (forged, word) in forgeries(&home) {
            home.write(LEDGER, forged);
            home.run(&["verify", LEDGER]).exits(0);
            home.run(&verify).exits(1).says(word);
            home.run(&[&["report"], &verify[1..]].concat()).exits(1).says(word);
            home.run(&pin).exits(1).says(word);
            assert_eq!(home.read(file), evidence);
        }
        home.write(LEDGER, honest.replacen("echo", "edit", 1));
        home.run(&pin).exits(1).says("line 2: chain mismatch");
        home.write(LEDGER, format!("\u{feff}{}", honest.replace('\n', "\r\n\r\n")));
        home.record(&[], "");
        home.run(&verify).exits(0).says("2 rows at the end");
        home.run(&[&["report", "--html", "page"], &verify[1..]].concat()).exits(0);
        assert!(home.read("page").contains("rows 1 to 5 match"));
        home.run(&pin).exits(0);
        assert_eq!(
            home.run(&[&verify[..], &["--json"]].concat()).exits(0).json()["evidence"]["unvouched_rows"],
            0
        );
    }
}

#[test]
fn every_pin_of_the_name_and_the_pin_files_own_chain_are_checked() {
    let (home, _) = keyed();
    let (pin, verify) =
        (["pin", LEDGER, "--witness", "pins", "--ns"], ["verify", LEDGER, "--witness", "pins", "--ns"]);
    let with = |command: &[&str], name| home.run(&[command, &[name]].concat());
    ["café", "b", "café"].into_iter().for_each(|name| drop(with(&pin, name).exits(0)));
    let pins = home.read("pins");
    assert!(pins.starts_with(r#"{"namespace": "caf\u00e9", "rows": 5, "chain": ""#));
    with(&verify, "café").exits(0).says("2 pins");
    with(&verify, "c").exits(3).says("[b, café]");
    let lines: Vec<_> = pins.split_inclusive('\n').collect();
    let old = |chain: &Value| format!("{}\n", json!({"namespace": "b", "rows": 2, "chain": chain}));
    for broken in [
        pins.replacen("5", "4", 1),
        [lines[0], lines[2]].concat(),
        pins.clone() + &old(&home.rows()[1]["chain"]),
        pins.clone() + "{",
    ] {
        home.write("pins", broken);
        with(&verify, "café").exits(1).says("is broken: line");
        with(&pin, "café").exits(1);
    }
    home.write("pins", old(&home.rows()[1]["chain"]));
    with(&pin, "b").exits(0);
    with(&verify, "b").exits(0);
    let last = json!({"namespace": "b", "rows": 5, "chain": home.rows()[4]["chain"]});
    home.write("pins", format!("{}{last}\n", old(&json!("wrong"))));
    with(&verify, "b").exits(1).says("rewritten");
}

#[test]
fn only_the_verifiers_key_counts_and_a_key_is_never_overwritten_or_shown() {
    let ((home, vkey), (_, other)) = (keyed(), keyed());
    let key = home.read("key");
    assert!(
        home.run(&["keygen", "--origin", "x", "--out", "key"]).exits(1).out.is_empty()
            && home.read("key") == key
    );
    home.run(&["keygen", "--origin", "a b", "--out", "new"]).exits(2);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.path("key").metadata().unwrap()) & 0o777, 0o600);
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    home.run(&["verify", LEDGER, "--vkey", &other]).exits(1).says("not signed by the given key");
    assert!(!home.run(&["verify", LEDGER, "--vkey", key.trim()]).exits(2).err.contains("PRIVATE"));
    home.run(&["verify", LEDGER, "--checkpoint", CHECKPOINT]).exits(2);
    home.write("copy", home.read(CHECKPOINT).replace('\n', "\r\n"));
    home.write(CHECKPOINT, home.read(CHECKPOINT).replace("\n5\n", "\n4\n"));
    home.run(&["verify", LEDGER, "--vkey", &vkey]).exits(1);
    home.run(&["verify", LEDGER, "--vkey", &vkey, "--checkpoint", "copy"]).exits(0);
}

#[test]
fn a_key_signs_no_second_ledger() {
    let (home, _) = keyed();
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    home.record(&["--ledger", "other"], call(1, "echo", json!({})).repeat(9));
    home.run(&["pin", "other", "--key", "key"]).exits(1).says("a second ledger needs a new key");
    home.record(&["--ledger", "other", "--auto-pin", "1", "--key", "key"], CALL).says("new key");
    home.write("folder/x", "");
    home.record(&["--ledger", "folder", "--auto-pin", "1", "--key", "key"], CALL).says("--auto-pin is off");
    assert!(
        !home.path("other.checkpoint").exists()
            && !home.default_ledger().with_extension("jsonl.checkpoint").exists()
    );
}

#[test]
fn a_proof_shows_one_row_with_no_ledger_at_hand() {
    let ((home, vkey), (auditor, other)) = (keyed(), keyed());
    let prove = |line: &str| home.run(&["prove", LEDGER, "--line", line, "--out", "proof"]);
    prove("3").exits(3).says("run pin");
    home.write(LEDGER, format!("\n{}", home.read(LEDGER)));
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    home.record(&[], "");
    prove("1").exits(2).says("no row");
    prove("7").exits(3).says("run pin again");
    prove("4").exits(0);
    let proof = home.read("proof");
    auditor.write("p", &proof);
    let verify = |flags: &[&str]| auditor.run(&[&["verify", "p", "--vkey", &vkey], flags].concat());
    verify(&[]).exits(0).says(home.read(LEDGER).lines().nth(3).unwrap());
    let result = json!({"content": [{"type": "text", "text": "{\"secret\":2}"}], "isError": false});
    for (payload, code, role) in
        [(json!({"secret": 2}), 0, "arguments"), (result, 0, "result"), (json!({"secret": 3}), 1, "neither")]
    {
        auditor.write("payload", format!("{payload:#}"));
        assert_eq!(verify(&["--payload", "payload", "--json"]).exits(code).json()["payload"], role);
    }
    auditor.run(&["verify", "p"]).exits(3).says("--vkey");
    auditor.run(&["verify", "p", "--vkey", &other]).exits(1);
    for forged in [proof.replace("index 2", "index 1"), proof.replace("extra eyJl", "extra eyJm")] {
        auditor.write("p", forged);
        assert!(!verify(&[]).exits(1).out.contains("tool_call"));
    }
    home.write(LEDGER, &forgeries(&home)[1].0);
    prove("3").exits(1);
}

#[test]
fn each_row_has_its_own_nonce_and_a_proof_warns_of_a_neighbour_without_one() {
    let (home, _) = keyed();
    let mut rows = home.rows();
    let nonces: std::collections::HashSet<_> =
        rows.iter().map(|row| hex::decode(row["nonce"].as_str().unwrap()).unwrap()).collect();
    assert!(nonces.len() == rows.len() && nonces.iter().all(|nonce| nonce.len() == 16));

    rows[3].as_object_mut().unwrap().remove("nonce");
    home.write(LEDGER, chained(&rows));
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    let prove = |line| home.run(&["prove", LEDGER, "--line", line, "--out", "proof"]).exits(0);
    assert_eq!(prove("2").err, "");
    prove("3").says("can confirm a right guess");
}

#[test]
fn auto_pin_pins_every_n_rows_and_at_exit_for_recorders_that_share_a_key() {
    let (home, vkey) = keyed();
    let flags = ["--auto-pin", "4", "--key", "key", "--witness", "pins"];
    let verify = ["verify", "--json", LEDGER, "--vkey", &vkey, "--witness", "pins"];
    let mut first = home.start(&flags);
    (0..3).for_each(|n| first.echo(n));
    until("a pin", || {
        (home.read(CHECKPOINT).contains("\n9\n") && home.read("pins").contains("\"rows\": 9")).then_some(())
    });
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut live = home.start(&flags);
                for n in 0..40 {
                    live.echo(n);
                    (n == 20).then(|| home.run(&verify).exits(0));
                }
                live.finish().exits(0);
            });
        }
    });
    assert_eq!(first.finish().exits(0).err, "");
    let found = home.run(&verify).exits(0).json();
    assert_eq!([&found["evidence"]["signed_rows"], &found["evidence"]["pinned_rows"]], [&found["rows"]; 2]);
}

#[test]
fn auto_pin_reads_only_new_rows_and_so_never_vouches_for_an_edit() {
    let (home, vkey) = keyed();
    let flags = ["--auto-pin", "100", "--key", "key"];
    home.record(&flags, "");
    home.write(LEDGER, home.read(LEDGER).replacen("echo", "edit", 1));
    assert_eq!(home.record(&flags, "").err, "");
    home.run(&["verify", LEDGER, "--vkey", &vkey]).exits(1).says("rewritten");
    home.write(LEDGER, home.read(LEDGER).replacen("edit", "echo", 1));
    home.run(&["verify", LEDGER, "--vkey", &vkey]).exits(0).says("rows 1 to 9");
}

#[test]
fn after_a_rotation_auto_pin_signs_nothing_and_says_what_to_do() {
    let (home, vkey) = keyed();
    let mut live = home.start(&["--auto-pin", "1", "--key", "key"]);
    until("a pin", || home.read(CHECKPOINT).contains("\n6\n").then_some(()));
    std::fs::rename(home.path(LEDGER), home.path("old")).unwrap();
    (0..9).for_each(|n| live.echo(n));
    assert_eq!(live.finish().exits(0).says("If another program rotated it").err.lines().count(), 1);
    home.run(&["verify", "old", "--vkey", &vkey, "--checkpoint", CHECKPOINT]).exits(0);
}

#[test]
fn authority_and_artefacts_are_stamped() {
    let home = Home::new();
    home.record(
        &["--authority", "principal=ci", "--authority", "capability_version=2", "--bind-inputs"],
        call(1, "echo", json!({"é": 1})),
    );
    let rows = home.verified();
    assert!(rows.iter().all(|row| row["authority"]
        == json!({"principal": "ci", "capability_version": "2", "time_source": "local"})));
    assert!(home.read(LEDGER).lines().all(|line| line.contains("\"local\"}, \"ts\": ")));
    let (digest, bound_at) =
        (digest(&json!({"é": 1})), format!("{}Z", &rows[1]["started"].as_str().unwrap()[..19]));
    let subject = json!({"name": "echo", "digest": {"sha256": digest[20..]}});
    let expected = json!({"subject": subject, "recipe": "sha256:json-c14n:v1", "digest": digest, "bound_at": bound_at, "source_meta": {"kind": "json", "content_length": 8}});
    assert_eq!(rows[1]["artefact"], expected);
    for flags in [
        &["--authority", "role=x"][..],
        &["--authority", "time_source=x"],
        &["--auto-pin", "5"],
        &["--key", "k"],
        &["--auto-pin", "0", "--key", "k"],
    ] {
        run(&mut home.recorder(flags), b"").exits(2);
    }
}

#[test]
fn a_proof_discloses_one_calls_sealed_payloads_to_somebody_without_the_key() {
    use base64::prelude::*;

    use crate::payloads::{sealed, with_key};

    let home = sealed();
    let vkey = home.run(&["keygen", "--origin", "example.com/a", "--out", "key"]).out;
    home.run(&["pin", LEDGER, "--key", "key"]).exits(0);
    let line = (home.rows().iter().position(|row| row["tool"] == "lookup_order").unwrap() + 1).to_string();
    let prove = ["prove", "--line", &line, "--out", "proof"];
    let stranger = Home::new();
    stranger.write("right", r#"{"password": "swordfish", "order": 77}"#);
    stranger.write("wrong", r#"{"order": 78}"#);
    let verify = |flags: &[&str]| stranger.run(&[&["verify", "proof", "--vkey", &vkey], flags].concat());

    home.run(&[&prove[..], &[LEDGER]].concat()).exits(0);
    stranger.write("proof", home.read("proof"));
    verify(&[]).exits(0);
    verify(&["--payload", "right"]).exits(3).says("not disclosed");

    with_key(&home, &prove, &[]).exits(0).says("2 payloads in the clear");
    let proof = home.read("proof");
    stranger.write("proof", &proof);
    verify(&[]).exits(0).says("password: <redacted>").says("order 77 has shipped");
    assert_eq!(verify(&["--json", "--reveal"]).json()["disclosed"][0]["value"]["password"], "swordfish");
    verify(&["--payload", "right"]).exits(0).says("was its arguments");
    verify(&["--payload", "wrong"]).exits(1).says("neither");

    let extra = proof.lines().nth(1).unwrap().strip_prefix("extra ").unwrap();
    let text = String::from_utf8(BASE64_STANDARD.decode(extra).unwrap()).unwrap();
    assert!(!text.contains("amount"), "another call of the same frame is in the proof");
    stranger.write("proof", proof.replace(extra, &BASE64_STANDARD.encode(text.replace(":77", ":78"))));
    assert!(!verify(&[]).exits(1).says("does not match its row").out.contains("order"));

    home.run(&["keygen", "--seal", "--out", "other.key"]);
    home.run(&[&prove[..], &[LEDGER, "--identity", "other.key"]].concat()).exits(3).says("another key");
    assert_eq!(home.read("proof"), proof);
}
