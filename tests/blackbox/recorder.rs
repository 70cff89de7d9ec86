//! The main job: bytes unchanged, and one true row for each call.

use std::io::Write;

use crate::support::*;

#[test]
fn an_honest_run_prints_nothing_and_leaves_the_rows_of_the_format() {
    let home = Home::new();
    let script = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/requests.jsonl")).unwrap();
    let ran = home.record(&["--server", "shop"], &script);
    assert_eq!((ran.err.as_str(), &ran.bytes), ("", &run(&mut home.command(&SERVER[1..]), &script).bytes));
    let rows = home.verified();
    let events: Vec<_> = rows.iter().map(|row| row["evt"].as_str().unwrap()).collect();
    assert_eq!(
        events,
        ["session_begin", "mcp_initialize", "tools_list", "tool_call", "tool_call", "session_end"]
    );
    assert_eq!(
        pick(&rows, "tool_call", &["seq", "server", "tool", "rpc_id", "status", "call"]),
        ["4 shop echo 3 ok 1", "5 shop no-such-tool 4 error 2"]
    );
    assert_eq!(rows[3]["args_digest"], digest(&json!({"message": "hello"})));
    assert_eq!(rows[3]["result_digest"], digest(&ran.lines()[2]["result"]));
    assert_eq!(rows[4]["result_digest"], digest(&ran.lines()[3]["error"]));
    assert_eq!(rows[0]["command_digest"], digest(&json!(SERVER)));
    assert_eq!(
        pick(&rows, "session_end", &["reason", "exit_code", "rows_before_end", "calls", "unanswered"]),
        ["child_exit 0 5 2"]
    );
    let text = home.read(LEDGER);
    assert!(!text.contains("hello") && !text.contains("null") && home.inflight().is_empty());
    let keys: Vec<_> = text
        .lines()
        .nth(3)
        .unwrap()
        .split("\": ")
        .filter_map(|part| Some(part.rsplit_once('"')?.1))
        .collect();
    let order = "evt seam seam_impl session seq server tool rpc_id args_digest result_digest status ms call started nonce ts chain }";
    assert_eq!(keys.join(" "), order);
    home.complete().exits(0);
}

#[test]
fn raw_keeps_the_payloads() {
    let home = Home::new();
    let ran = home.record(&["--raw"], call(1, "echo", json!({"city": "Zürich", "n": [1.5, null]})));
    let rows = home.verified();
    assert_eq!(
        (&rows[1]["args"], &rows[1]["result"]),
        (&json!({"city": "Zürich", "n": [1.5, null]}), &ran.json()["result"])
    );
}

/// Checks that call `n` has one row, `ok`, with its own arguments and its own result.
fn assert_all_paired(home: &Home, count: u64) {
    home.complete().exits(0);
    let (text, mut n) = (home.read(LEDGER), 0);
    for line in text.lines().filter(|line| line.contains("\"tool_call\"")) {
        let result =
            json!({"content": [{"type": "text", "text": json!({"n": n}).to_string()}], "isError": false});
        let (args, result) = (digest(&json!({"n": n})), digest(&result));
        let expected = format!(
            r#""rpc_id": "{n}", "args_digest": "{args}", "result_digest": "{result}", "status": "ok""#
        );
        assert!(line.contains(&expected) && !line.contains("pairing"), "{line}");
        n += 1;
    }
    assert_eq!(n, count);
}

#[test]
fn a_hundred_thousand_calls_one_at_a_time() {
    let home = Home::new();
    let mut live = home.start(&[]);
    (0..100_000).for_each(|n| live.echo(n));
    live.finish().exits(0);
    assert_all_paired(&home, 100_000);
}

#[test]
fn a_hundred_thousand_calls_pipelined() {
    let home = Home::new();
    home.record(&[], (0..100_000).map(|n| call(n, "echo", json!({"n": n}))).collect::<String>());
    assert_all_paired(&home, 100_000);
}

#[test]
fn random_bytes_chopped_at_random_arrive_unchanged_both_ways() {
    for seed in 0..4 {
        let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(seed));
        let alphabet = b"{}[]\",:\\\n\r 01-etu\xff\xef\xbb\xbf";
        let byte = |_| if seed % 2 == 0 { random.u8(..) } else { alphabet[random.usize(..alphabet.len())] };
        let bytes: Vec<u8> = (0..2 << 20).map(byte).collect();
        let mut live = Live::spawn(&mut home.command(&[
            "--ledger",
            LEDGER,
            "--max-frame",
            "999",
            "--",
            BIN,
            "selftest",
            "echo",
        ]));
        let (mut stdin, mut rest) = (live.stdin.take().unwrap(), &bytes[..]);
        let ran = std::thread::scope(|scope| {
            scope.spawn(move || {
                while !rest.is_empty() {
                    let longest = 1 << random.usize(..17);
                    stdin
                        .write_all(rest.split_off(..random.usize(1..=longest).min(rest.len())).unwrap())
                        .unwrap();
                }
            });
            live.finish().exits(0)
        });
        assert!(ran.bytes == bytes, "seed {seed}");
        assert!(home.verified().last().unwrap()["unparsed_client_frames"].as_u64() > Some(100));
    }
}

#[test]
fn a_chunk_is_forwarded_without_waiting_for_a_newline() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.say(b"no newline");
    live.finish().exits(0);
    assert_eq!(home.verified()[1]["unparsed_server_frames"], 1);
}

#[test]
fn the_servers_exit_code_is_ours_even_with_stdin_open() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send(call(1, "hang", json!({})) + "{\"method\":\"script/exit\",\"params\":{\"code\":42}}\n");
    assert_eq!(live.wait().0.code(), Some(42));
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_call", &["status", "reason"]), ["unanswered session_ended:child_exit"]);
    assert_eq!(pick(&rows, "session_end", &["exit_code", "unanswered"]), ["42 1"]);
}

#[test]
fn a_missing_command_is_127_and_names_the_path() {
    let home = Home::new();
    let mut command = home.command(&["--ledger", LEDGER, "--", "no-such-server", "--token", "swordfish"]);
    let ran =
        run(command.env("PATH", "short-path"), b"").exits(127).says("no-such-server").says("short-path");
    assert_eq!(pick(&home.verified(), "session_end", &["reason", "exit_code"]), ["spawn_failed 127"]);
    assert!(!(ran.err + &home.read(LEDGER)).contains("swordfish"));
}

#[test]
fn secrets_reach_the_server_and_no_row() {
    let home = Home::new();
    let mut command = home.recorder(&[]);
    run(command.args(["--api-key", "swordfish", "https://swordfish@h", "--token-limit", "4096"]), b"")
        .exits(0);
    let begin = &home.verified()[0];
    assert_eq!(
        begin["command"].as_array().unwrap()[3..],
        ["--api-key", "<redacted>", "https://<redacted>@h", "--token-limit", "4096"]
    );
    assert_eq!(
        (&begin["command_redactions"], &begin["command_digest"]),
        (&json!(2), &json!(digest(&begin["command"])))
    );
}

#[test]
fn the_dashes_may_be_left_out_but_not_before_a_verb() {
    let home = Home::new();
    run(
        &mut home.command(&["--ledger", LEDGER, BIN, "selftest", "serve", "--raw", "--help"]),
        CALL.as_bytes(),
    )
    .exits(0);
    assert_eq!(
        pick(&home.verified(), "session_begin", &["server", "raw_payloads"]),
        ["arcaeon-adapter false"]
    );
    for verb in ["verify", "show"] {
        home.run(&["--ledger", LEDGER, verb]).exits(2).says("put -- before it");
    }
    home.run(&["--ledger", LEDGER, "--", "verify"]).exits(127);
    home.run(&["--ledger", LEDGER]).exits(2);
    home.run(&["--max-frame", "big", "--", "x"]).exits(2).says("--max-frame");
    assert_eq!(
        home.run(&["--version"]).exits(0).out,
        concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[test]
fn a_given_session_may_be_used_twice() {
    let home = Home::new();
    let mut first = home.start(&["--session", "nightly"]);
    home.record(&["--session", "nightly"], CALL);
    first.echo(1);
    first.finish().exits(0);
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_call", &["session", "seq"]), ["nightly 2", "nightly 2"]);
    assert_ne!(rows[0]["run"], rows[1]["run"]);
    home.complete().exits(0).says("2 sessions");
}

#[test]
fn selftest_shows_each_case_green_and_red() {
    let ran = Home::new().run(&["selftest"]).exits(0).says(", 0 failed");
    assert_eq!(ran.err, "");
    let cases = [
        "passthrough_fidelity RED on reserialize",
        "passthrough_fidelity RED on drop_byte",
        "one_row_per_call RED on log_on_request",
        "unanswered_call_logged RED on no_flush",
        "tamper_detected RED on edit_args_digest",
        "digest_recipe_frozen RED on unsorted_keys",
        "answer_overtakes_request RED on arrival_order",
        "kill_recovery RED on no_inflight",
        "secrets_redacted RED on no_redaction",
        "truncation_detected RED on cut_tail",
        "rechaining_detected RED on rechain",
        "payloads_sealed RED on plain_digests",
        "payloads_sealed RED on alter_side_file",
        "payloads_erased RED on put_side_file_back",
    ];
    for case in cases {
        let name = case.split(' ').next().unwrap();
        assert!(
            ran.out.contains(&format!("PASS {case}: ")) && ran.out.contains(&format!("PASS {name} GREEN: ")),
            "{case}"
        );
    }
}

#[test]
fn the_demo_records_reads_and_proves() {
    let home = Home::new();
    let ran = home.run(&["demo"]).exits(0).says("unanswered").says("8 rows").says("BROKEN");
    assert_eq!(ran.says("line 7: chain mismatch").says("rewritten").err, "");
    assert!(!home.default_ledger().exists());
}

#[test]
fn policy_files_are_pinned_at_the_start_and_one_that_cannot_be_read_stops_nothing() {
    let home = Home::new();
    home.write("prompt.md", "Be brief.\n");
    home.write("large.md", vec![0; (16 << 20) + 1]);
    let flags = ["~/prompt.md", "gone.md", "large.md", "."].map(|path| ["--policy", path]).concat();
    home.record(&flags, call(1, "echo", json!({}))).says("cannot read gone.md").says("\"result\"");
    let pins = &home.verified()[0]["policy_pins"];
    let digest = byte_digest(b"Be brief.\n");
    let sha256 = digest.rsplit(':').next().unwrap();
    assert_eq!(pins[0], json!({"path": "~/prompt.md", "bytes": 10, "sha256": sha256, "digest": digest}));
    assert_eq!([1, 2, 3].map(|at| &pins[at]["reason_word"]), ["missing", "unreadable", "unreadable"]);
    home.run(&["log", LEDGER]).says(&format!("policy ~/prompt.md ({sha256:.8}), gone.md (unread)"));
}
