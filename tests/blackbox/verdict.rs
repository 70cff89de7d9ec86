//! One verdict: the terminal, JSON and the page agree, and are green only for what was checked.

use crate::evidence::{CHECKPOINT, keyed};
use crate::support::*;

/// Runs every output on the same arguments, checks that they agree, and returns the exit code of `verify --complete`
/// with the verdict.
pub fn judge(home: &Home, arguments: &[&str]) -> (i32, Value) {
    let report = home.run(&[&["report", "--json", "--html", "page.html"], arguments].concat());
    let verdict = report.json()["verdict"].take();
    let (tone, headline) = (verdict["tone"].as_str().unwrap(), verdict["headline"].as_str().unwrap());
    let page = home.read("page.html");
    assert!(
        page.contains(&format!("<div class=\"verdict {tone}\">\n    <h1>{headline}</h1>")),
        "{verdict:#}"
    );
    assert_eq!(page.contains("None, within what was checked"), verdict["findings"] == json!([]));

    let verify = [&["verify", "--complete"], arguments].concat();
    let terminal = run(home.command(&verify).env("CLICOLOR_FORCE", "1"), b"").says(headline);
    assert_eq!(terminal.out.contains(&format!("\x1b[32m{headline}")), tone == "good");
    let code = terminal.code.unwrap();
    assert_eq!(
        code,
        [("good", 0), ("calm", 0), ("unsure", 3), ("bad", 1)].iter().find(|pair| pair.0 == tone).unwrap().1
    );
    let lines = home.run(&[&verify[..], &["--json"]].concat()).exits(code).lines();
    assert_eq!(lines.iter().all(|line| line["ok"] == true), code == 0);
    (code, verdict)
}

fn has(verdict: &Value, part: &str, text: &str) -> bool {
    verdict[part].to_string().contains(text)
}

/// Records and signs `all/NAME.jsonl`, and returns its verifier key.
fn signed(home: &Home, name: &str) -> String {
    let (ledger, key) = (format!("all/{name}.jsonl"), format!("{name}.key"));
    let vkey = home.run(&["keygen", "--origin", &format!("example.com/{name}"), "--out", &key]).exits(0).out;
    home.record(&["--ledger", &ledger], call(1, "echo", json!({})));
    home.run(&["pin", &ledger, "--key", &key, "--witness", "pins"]).exits(0);
    vkey.trim().into()
}

#[test]
fn green_needs_a_voucher_for_every_row_and_a_ledger_without_one_is_calm() {
    let (home, vkey) = keyed();
    let (_, bare) = judge(&home, &[LEDGER]);
    assert_eq!([&bare["tone"], &bare["headline"]], ["calm", "Chain intact; nothing vouches for it"]);
    home.run(&["pin", LEDGER, "--key", "key", "--witness", "pins"]).exits(0);
    let (_, unchecked) = judge(&home, &[LEDGER, "--witness", "pins"]);
    assert!(unchecked["tone"] == "calm" && has(&unchecked, "findings", CHECKPOINT));

    let (_, whole) = judge(&home, &[LEDGER, "--vkey", &vkey]);
    assert_eq!([&whole["tone"], &whole["headline"]], ["good", "Intact and vouched for up to row 5"]);
    assert!(has(&whole, "vouched", "example.com/test") && has(&whole, "not_covered", "older checkpoint"));
    home.record(&[], call(1, "echo", json!({})));
    let (_, partly) = judge(&home, &[LEDGER, "--vkey", &vkey]);
    assert_eq!(
        [&partly["tone"], &partly["headline"]],
        ["calm", "Chain intact; nothing vouches for 3 of 8 rows"]
    );
    assert!(has(
        &partly,
        "vouched",
        &format!("up to row 5 of 8 ({})", home.rows()[4]["ts"].as_str().unwrap())
    ));
}

#[test]
fn a_key_or_a_pin_without_its_ledger_is_a_finding_unless_one_file_is_asked_about() {
    let home = Home::new();
    let keys = ["a", "b", "c", "d"].map(|name| signed(&home, name));
    let by_keys: Vec<_> = keys.iter().flat_map(|key| ["--vkey", key]).collect();
    let on = |path: &str, evidence: &[&str]| judge(&home, &[&[path], evidence].concat());
    assert_eq!(on("all", &by_keys).1["tone"], "good");
    let (code, one) = on("all/a.jsonl", &by_keys);
    assert!(code == 0 && one["tone"] == "calm" && has(&one, "findings", "example.com/d"));

    home.write("all/b.jsonl", home.read("all/a.jsonl"));
    home.write("all/b.jsonl.checkpoint", home.read("all/a.jsonl.checkpoint"));
    let (code, copied) = on("all", &by_keys);
    assert!(code == 1 && has(&copied, "findings", "is a copy") && has(&copied, "findings", "example.com/b"));
    for name in ["all/a.jsonl", "all/b.jsonl"] {
        home.record(&["--ledger", name], "");
    }
    let (code, forked) = on("all", &by_keys);
    assert!(code == 1 && has(&forked, "findings", "same signer") && has(&forked, "findings", "count twice"));

    for name in ["b.jsonl", "b.jsonl.checkpoint", "c.jsonl"] {
        std::fs::remove_file(home.path("all").join(name)).unwrap();
    }
    for evidence in [&by_keys[..], &["--witness", "pins"]] {
        let (code, deleted) = on("all", evidence);
        assert_eq!((code, &deleted["headline"]), (1, &json!("A ledger that the evidence names is missing")));
    }
    let (code, bare) = on("all", &[]);
    assert!(code == 0 && has(&bare, "findings", "c.jsonl.checkpoint has no ledger"));
}

#[test]
fn a_ledger_that_is_not_pinned_yet_is_no_lost_ledger() {
    let home = Home::new();
    let keys = ["a", "b"].map(|name| signed(&home, name));
    std::fs::remove_file(home.path("all/b.jsonl.checkpoint")).unwrap();
    assert_eq!(judge(&home, &["all", "--vkey", &keys[0], "--vkey", &keys[1]]).0, 3);
}

#[test]
fn no_part_of_an_output_is_at_ease_when_the_verdict_is_not() {
    let (home, vkey) = keyed();
    home.run(&["pin", LEDGER, "--key", "key", "--witness", "pins"]).exits(0);
    let honest = home.read(LEDGER);
    home.write(LEDGER, honest.split_inclusive('\n').take(4).collect::<String>());
    let (_, cut) = judge(&home, &[LEDGER, "--vkey", &vkey]);
    assert!(
        cut["findings"][0]["text"].as_str().unwrap().contains("truncated") && cut["missing"]["tone"] == "bad"
    );
    let report = home.run(&["report", LEDGER]).exits(0).says("1 session whose end was never recorded");
    assert!(report.out.starts_with("INTACT") && !report.out.contains("nothing missing"));

    home.write(LEDGER, honest.replacen("echo", "ohce", 1));
    let (_, edited) = judge(&home, &[LEDGER, "--witness", "pins"]);
    assert_eq!((&edited["vouched_rows"], &edited["missing"]["tone"]), (&json!(0), &json!("bad")));
}

#[test]
fn dates_that_run_backwards_are_remarked_and_a_late_recovery_is_not() {
    let home = Home::new();
    let dated = |ts: &str, fields: Value| row("tools_list", ts, fields);
    let mut rows = vec![
        dated("2026-03-01T10:00:00Z", json!({})),
        dated("2026-03-01T09:59:00Z", json!({})),
        dated("2026-02-01T00:00:00Z", json!({"recovered": true})),
    ];
    home.write(LEDGER, chained(&rows));
    assert_eq!(judge(&home, &[LEDGER]).1["findings"], json!([]));
    rows.push(dated("2026-01-05T00:00:00Z", json!({})));
    home.write(LEDGER, chained(&rows));
    let (code, verdict) = judge(&home, &[LEDGER]);
    assert!(code == 0 && has(&verdict, "findings", "line 4 is dated 2026-01-05T00:00:00Z"));
}

#[test]
fn a_rename_under_an_idle_recorder_raises_no_alarm_and_an_emptied_ledger_does() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.echo(1);
    home.wait_for_calls(1);
    let rows = home.read(LEDGER);
    std::fs::rename(home.path(LEDGER), home.path("old.jsonl")).unwrap();
    for paths in [&["old.jsonl"][..], &["."], &["old.jsonl", LEDGER]] {
        assert_eq!(judge(&home, paths).0, 0);
    }
    home.write(LEDGER, "");
    assert_eq!(judge(&home, &["."]).0, 0);
    std::fs::remove_file(home.path("old.jsonl")).unwrap();
    assert_eq!(judge(&home, &["."]).0, 3);
    home.write("old.jsonl", rows);
    live.finish().exits(0);
    assert_eq!(judge(&home, &["."]).0, 0);

    let rotated = Home::new();
    rotated.record(&["--ledger", "seam.jsonl.1"], "");
    rotated.write(LEDGER, "");
    assert_eq!((judge(&rotated, &["."]).0, judge(&rotated, &[LEDGER]).0), (0, 3));
    rotated.run(&["log", "."]).exits(0);
}

#[test]
fn the_page_has_what_an_auditor_compares_and_the_command_that_repeats_the_check() {
    let home = Home::new();
    let vkey = home.run(&["keygen", "--origin", "example.com/test", "--out", "key"]).exits(0).out;
    home.record(&["--ledger", "my seam.jsonl", "--authority", "principal=ci"], call(1, "echo", json!({})));
    home.run(&["pin", "my seam.jsonl", "--key", "key", "--witness", "pins"]).exits(0);
    judge(&home, &["my seam.jsonl", "--vkey", vkey.trim(), "--witness", "pins"]);
    let page = home.read("page.html").replace("&#39;", "'");
    let hash = byte_digest(home.read("my seam.jsonl").as_bytes());
    let checkpoint = home.read("my seam.jsonl.checkpoint");
    let fingerprint = &vkey[.."example.com/test+12345678".len()];
    for shown in [hash.rsplit(':').next().unwrap(), checkpoint.lines().nth(2).unwrap(), fingerprint] {
        assert!(page.contains(&format!("<code>{shown}</code>")), "{shown}");
    }
    assert!(page.contains("<dt>Principal</dt><dd>ci</dd>"));
    let command = page.split("<pre><code>").nth(1).unwrap().split("</code>").next().unwrap();
    assert_eq!(
        shell_words::split(command).unwrap()[1..],
        ["verify", "--complete", "--witness", "pins", "--vkey", vkey.trim(), "my seam.jsonl"]
    );
}

#[test]
fn the_page_tells_an_idle_day_from_an_unrecorded_one() {
    let home = Home::new();
    let session = |id: &str, first: u32, last: u32| {
        [("session_begin", first, 1), ("session_end", last, 2)].map(|(evt, day, seq)| {
            row(evt, &format!("2026-03-0{day}T00:00:00Z"), json!({"session": id, "seq": seq}))
        })
    };
    home.write(LEDGER, chained(&[session("idle", 1, 4), session("later", 6, 7)].concat()));
    judge(&home, &[LEDGER]);
    let page = home.read("page.html");
    assert!(page.contains("<ul><li>2026-03-04 00:00:00 to 2026-03-06 00:00:00 UTC (2.0 days)</li></ul>"));
    assert_eq!(page.matches("<i style=\"left:").count(), 2);
}

#[test]
fn what_a_folder_leaves_out_keeps_it_from_being_green() {
    let home = Home::new();
    let key = signed(&home, "a");
    std::fs::rename(home.path("pins"), home.path("all/pins.jsonl")).unwrap();
    let evidence = ["all", "--vkey", &key, "--witness", "all/pins.jsonl"];
    assert_eq!(judge(&home, &evidence).1["tone"], "good");
    home.write("all/wrecked.jsonl", "garbage");
    #[cfg(unix)]
    for (target, link) in [("nothing", "all/dangling.jsonl"), ("..", "all/folder")] {
        std::os::unix::fs::symlink(target, home.path(link)).unwrap();
    }
    let (_, verdict) = judge(&home, &evidence);
    assert!(verdict["tone"] == "calm" && has(&verdict, "findings", "wrecked.jsonl"));
    assert_eq!(verdict["findings"].as_array().unwrap().len(), if cfg!(unix) { 3 } else { 1 });
}

#[test]
fn the_last_ledger_left_is_not_blamed_for_a_lost_one() {
    let home = Home::new();
    for name in ["a", "b"] {
        signed(&home, name);
    }
    std::fs::remove_file(home.path("all/b.jsonl")).unwrap();
    let lines = home.run(&["verify", "--json", "all", "--witness", "pins"]).exits(1).lines();
    assert_eq!([&lines[0]["ok"], &lines[0]["complete"], &lines[1]["ok"]], [true, true, false]);
}

#[test]
fn two_keys_of_one_name_are_told_apart() {
    let home = Home::new();
    let keys = ["a", "b"].map(|name| {
        let ledger = format!("all/{name}.jsonl");
        home.record(&["--ledger", &ledger], "");
        let vkey = home.run(&["keygen", "--origin", "example.com/fleet", "--out", name]).exits(0).out;
        home.run(&["pin", &ledger, "--key", name]).exits(0);
        vkey
    });
    let evidence = ["all", "--vkey", &keys[0], "--vkey", &keys[1]];
    assert_eq!(judge(&home, &evidence).1["tone"], "good");
    std::fs::remove_file(home.path("all/b.jsonl")).unwrap();
    assert_eq!(judge(&home, &evidence).0, 1);
}

#[test]
fn a_ledger_keeps_its_evidence_when_it_is_rotated_or_gzipped() {
    let home = Home::new();
    let keys = ["a", "b"].map(|name| signed(&home, name));
    for suffix in ["", ".checkpoint"] {
        std::fs::rename(
            home.path(format!("all/a.jsonl{suffix}")),
            home.path(format!("all/a-20260301.jsonl{suffix}")),
        )
        .unwrap();
    }
    home.write("all/a.jsonl", "");
    home.write("all/b.jsonl.gz", gzip(home.read("all/b.jsonl").as_bytes()));
    std::fs::remove_file(home.path("all/b.jsonl")).unwrap();
    let evidence = ["all", "--vkey", &keys[0], "--vkey", &keys[1], "--witness", "pins"];
    assert_eq!(judge(&home, &evidence).1["tone"], "good");
    assert!(has(&judge(&home, &["all"]).1, "findings", "b.jsonl.checkpoint was not checked"));
    home.record(&["--ledger", "all/a.jsonl"], "");
    assert_eq!(judge(&home, &evidence).0, 3, "the new file is not pinned, and is not rewritten");
}

#[test]
fn ledgers_that_share_a_file_name_find_their_own_pins() {
    let home = Home::new();
    for host in ["one", "two"] {
        let ledger = format!("all/{host}/seam.jsonl");
        home.record(&["--ledger", &ledger], "");
        home.run(&["pin", &ledger, "--witness", "pins", "--ns", host]).exits(0);
    }
    assert_eq!(judge(&home, &["all", "--witness", "pins"]).1["tone"], "good");
    assert_eq!(judge(&home, &["all", "--witness", "pins", "--ns", "two"]).0, 3);
}
