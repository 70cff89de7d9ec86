//! `log`.

use crate::support::*;

/// The timeline's lines for one tool, from the tool's name on, without the time taken and the `REF`.
fn lines(home: &Home, tool: &str, flags: &[&str]) -> Vec<String> {
    let out = home.run(&[&["log", LEDGER, "--tool", tool], flags].concat()).exits(0).out;
    let is_time = |word: &&str| matches!(*word, "ms" | "s") || word.parse::<f64>().is_ok();
    let rows = home.rows();
    let is_ref = |word: &str| rows.iter().any(|row| row["chain"].as_str().unwrap()[..8] == *word);
    out.lines()
        .map(|line| {
            line.split_whitespace()
                .skip(4)
                .filter(|word| !is_time(word) && !is_ref(word))
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect()
}

#[test]
fn a_task_shows_its_final_outcome() {
    let home = Home::new();
    home.transcript("2026-tasks", &[]);
    assert_eq!(
        lines(&home, "deploy", &[]),
        ["ok", "error", "error", "ok", "cancelled"].map(|status| format!("deploy {status} task"))
    );
    assert_eq!(lines(&home, "deploy", &["--status", "error"]).len(), 2);
    home.write("error.json", r#"{"message": "rollout failed", "code": -32603}"#);
    assert_eq!(lines(&home, "deploy", &["--payload", "error.json"]), ["deploy error task"]);
}

#[test]
fn the_rounds_of_an_action_are_one_line() {
    let home = Home::new();
    home.transcript("2026-input-required", &[]);
    assert_eq!(
        lines(&home, "refund", &[]),
        ["refund ok rounds", "refund error rounds", "refund input_required never resumed"]
    );
    home.run(&["log", LEDGER]).says("3 rounds");
    assert_eq!(home.run(&["log", "--json", LEDGER]).exits(0).out, home.read(LEDGER));
}

#[test]
fn a_late_answer_does_not_make_a_cancelled_call_a_success() {
    let home = Home::new();
    home.play(
        &[],
        &[
            format!("> {CALL}"),
            r#"> {"method":"notifications/cancelled","params":{"requestId":1}}"#.into(),
            format!("< {RES}"),
        ],
    );
    assert_eq!(lines(&home, "t", &[]), ["t cancelled answered late: ok"]);
}

#[test]
fn a_bare_date_is_that_whole_local_day_at_both_ends() {
    let home = Home::new();
    let times = [
        "2026-08-18T23:59:59Z",
        "2026-08-19T00:00:00Z",
        "2026-08-19T15:00:00Z",
        "2026-08-19T23:59:59Z",
        "2026-08-20T00:00:00Z",
    ];
    home.write(LEDGER, chained(&times.map(|ts| row("tool_call", ts, json!({"tool": "t"})))));
    let found = |zone| {
        let ran = run(
            home.command(&["log", LEDGER, "--json", "--since", "2026-08-19", "--until", "2026-08-19"])
                .env("TZ", zone),
            b"",
        );
        pick(&ran.exits(0).lines(), "tool_call", &["ts"])
    };
    assert_eq!(found("UTC"), times[1..4]);
    // Windows takes its zone from the system.
    #[cfg(unix)]
    assert_eq!(found("JST-9"), times[..2]);
    home.run(&["log", LEDGER, "--since", "19/08/2026"]).exits(2).says("2026-08-19");
}

#[test]
fn filters_combine() {
    let home = Home::new();
    home.record(
        &["--server", "a", "--session", "one"],
        call(1, "echo", json!({"b": 1, "a": "é"})) + &call(2, "refund", json!({})),
    );
    home.record(&["--server", "b"], call(1, "echo", json!({})));
    home.write("päyload", "\u{feff}{\r\n\"a\": \"\\u00e9\",\r\n\"b\": 1}\r\n");
    let uuid = home.rows().pop().unwrap()["session"].as_str().unwrap()[..8].to_owned();
    let cases: [(&[&str], &[&str]); 7] = [
        (&["--server", "b"], &["b echo"]),
        (&["--tool", "echo", "--since", "1h"], &["a echo", "b echo"]),
        (&["--status", "error,unanswered"], &["a refund"]),
        (&["--session", "one", "--status", "ok"], &["a echo"]),
        (&["--session", &uuid], &["b echo"]),
        (&["--payload", "päyload"], &["a echo"]),
        (&["--until", "2h"], &[]),
    ];
    for (flags, expected) in cases {
        assert_eq!(
            pick(
                &home.run(&[&["log", "--json", LEDGER], flags].concat()).exits(0).lines(),
                "tool_call",
                &["server", "tool"]
            ),
            expected
        );
    }
}

#[test]
fn folders_gzip_and_stdin_merge_into_one_timeline() {
    let home = Home::new();
    let ledger = |seconds: &[u32]| {
        chained(
            &seconds
                .iter()
                .map(|n| row("tool_call", &format!("2026-01-01T00:00:0{n}Z"), json!({"tool": n.to_string()})))
                .collect::<Vec<_>>(),
        )
    };
    home.write("all/a.jsonl", ledger(&[2, 5]));
    home.write("all/a.jsonl.lock", "");
    home.write("all/deep/b.jsonl.1.gz", gzip(ledger(&[1, 4, 6]).as_bytes()));
    home.write("all/pins.jsonl", "{\"namespace\": \"a\"}\n");
    let ran = run(&mut home.command(&["log", "--json", "all", "-", "all/a.jsonl"]), ledger(&[3]).as_bytes())
        .exits(0)
        .says("pins.jsonl has no ledger rows");
    assert_eq!(pick(&ran.lines(), "tool_call", &["tool"]), ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn no_reader_shows_a_broken_ledger_as_sound() {
    let home = Home::new();
    let path = data("ledgers/edited.jsonl").display().to_string();
    let readers: [&[&str]; 7] = [
        &["log"],
        &["log", "--json"],
        &["log", "--tool", "none"],
        &["report"],
        &["report", "--json"],
        &["export", "--format", "csv"],
        &["export", "--format", "otlp"],
    ];
    for reader in readers {
        home.run(&[reader, &[&path]].concat()).exits(1).says("line 3: chain mismatch");
        home.run(&[reader, &["missing"]].concat()).exits(3).says("no such file");
    }
    home.run(&["log", &path]).says("NOT VERIFIED (line 3)");
    home.run(&["report", "--html", "page", &path]).exits(1);
    assert!(home.read("page").contains("<h1>Broken"));
}

#[test]
fn text_from_the_wire_stays_text_and_columns_align() {
    let home = Home::new();
    let names = ["\x1b]0;x\x07\x1b[2J", "a\nb\u{9b}2J\u{202e}", "日本語", "t"];
    home.record(&["--server", "\x1b[31m"], names.map(|name| call(1, name, json!({}))).concat());
    for reader in [
        &["log"][..],
        &["log", "--json"],
        &["report"],
        &["report", "--json"],
        &["export", "--format", "csv"],
        &["export", "--format", "otlp"],
    ] {
        let out = home.run(&[reader, &[LEDGER]].concat()).exits(0).out;
        assert!(!out.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{reader:?}");
    }
    let out = home.run(&["log", LEDGER]).out;
    let columns: Vec<_> = out
        .lines()
        .filter_map(|line| Some(line[..line.find(" error ")?].replace("日本語", "123456").len()))
        .collect();
    assert_eq!(columns, [columns[0]; 4]);
    let coloured =
        |name| run(home.command(&["log", LEDGER]).env("CLICOLOR_FORCE", "1").env(name, "1"), b"").out;
    assert!(
        coloured("OTHER").contains("\x1b[1m")
            && !coloured("OTHER").contains("\x1b[2J")
            && !coloured("NO_COLOR").contains('\x1b')
    );
}

#[test]
fn a_killed_recorders_open_call_is_shown_and_its_file_unchanged() {
    let home = Home::new();
    let mut live = home.start(&["--fail-closed"]);
    live.send(call(1, "hang", json!({})));
    live.ping();
    live.kill();
    let before = home.read(&home.inflight()[0]);
    assert_eq!(
        lines(&home, "hang", &[]),
        ["hang unanswered not in the ledger yet session_ended:recorder_killed"]
    );
    home.run(&["report", LEDGER]).exits(0).says(".inflight");
    assert_eq!(home.read(&home.inflight()[0]), before);
}

#[test]
fn follow_goes_on_through_creation_and_rotation() {
    let home = Home::new();
    let mut follower = Live::spawn(&mut home.command(&["log", "-f", "--json", "--tool", "echo", LEDGER]));
    for n in 1..=4 {
        home.record(&[], call(n, "echo", json!({})));
        assert!(follower.line().contains(&format!("\"rpc_id\": \"{n}\"")));
        match n {
            2 => std::fs::rename(home.path(LEDGER), home.path("old")).unwrap(),
            3 => home.write(LEDGER, ""),
            _ => {}
        }
    }
}

#[test]
fn a_closed_pipe_ends_each_reader_quietly() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(3000));
    for reader in [
        &["log"][..],
        &["log", "--json"],
        &["log", "-f"],
        &["report"],
        &["export", "--format", "csv"],
        &["export", "--format", "otlp"],
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = home.command(reader).arg(LEDGER).stdout(closed).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]), "{reader:?}");
    }
}

#[test]
fn a_break_that_was_read_counts_even_if_the_pipe_closes() {
    let home = Home::new();
    home.record(&[], call(1, "echo", json!({})).repeat(3000));
    home.write(LEDGER, home.read(LEDGER).replacen("echo", "edit", 1));
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(
        home.command(&["log", "--json", LEDGER]).stdout(closed).output().unwrap().status.code(),
        Some(1)
    );
}

#[test]
fn a_wrecked_ledger_in_a_folder_is_not_passed_over() {
    let home = Home::new();
    for ledger in ["all/a.jsonl", "all/b.jsonl"] {
        home.record(&["--ledger", ledger], "");
    }
    for (text, code) in [("", 3), ("junk\n", 1)] {
        home.write("all/b.jsonl", text);
        home.run(&["verify", "all"]).exits(code).says("b.jsonl");
    }
}

#[test]
fn without_a_terminal_watch_points_to_log() {
    assert_eq!(Home::new().run(&["watch"]).exits(2).says("log -f").out, "");
}

#[cfg(unix)]
#[test]
fn no_row_is_dropped_on_a_day_when_the_clocks_change() {
    // In the first zone the clocks change at 02:00 and 03:00, and in the second at midnight.
    let (at_night, at_midnight) = ("CET-1CEST,M3.5.0,M10.5.0/3", "AAA4BBB,M9.1.6/24,M4.1.6/24");
    let cases = [
        (at_night, "2026-10-25 02:30", "2026-10-25 02:30", "2026-10-25T00:30:00Z", "2026-10-25T01:30:59Z"),
        (at_night, "2026-03-29 02:30", "2026-03-29 03:10", "2026-03-29T01:00:00Z", "2026-03-29T01:10:59Z"),
        (at_night, "2026-03-29 01:00", "2026-03-29 02:30", "2026-03-29T00:00:00Z", "2026-03-29T00:59:59Z"),
        (at_night, "2026-10-25", "2026-10-25", "2026-10-24T22:00:00Z", "2026-10-25T22:59:59Z"),
        (at_midnight, "2026-04-04", "2026-04-04", "2026-04-04T03:00:00Z", "2026-04-05T03:59:59Z"),
        (at_midnight, "2026-09-06", "2026-09-06", "2026-09-06T04:00:00Z", "2026-09-07T02:59:59Z"),
    ];
    for (zone, since, until, first, last) in cases {
        let call = |tool: &str, time: &str, later: i64| {
            let time =
                chrono::DateTime::parse_from_rfc3339(time).unwrap() + chrono::TimeDelta::seconds(later);
            row("tool_call", &time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true), json!({"tool": tool}))
        };
        let home = Home::new();
        home.write(
            LEDGER,
            chained(&[
                call("early", first, -1),
                call("first", first, 0),
                call("last", last, 0),
                call("late", last, 1),
            ]),
        );
        let mut log = home.command(&["log", LEDGER, "--json", "--since", since, "--until", until]);
        let shown = run(log.env("TZ", zone), b"").exits(0).lines();
        assert_eq!(pick(&shown, "tool_call", &["tool"]), ["first", "last"], "{since} to {until}");
    }
}

#[test]
fn a_slip_gets_a_hint_at_what_was_meant() {
    let home = Home::new();
    home.run(&["log"]).exits(3).says("does not exist yet; run `arcaeon-adapter setup`");
    home.run(&["lgo", "--since", "2h"]).exits(2).says("did you mean `arcaeon-adapter log`?");
    home.run(&["stauts"]).exits(2).says("did you mean `arcaeon-adapter status`?");
    assert!(!home.default_ledger().exists());
    home.run(&["--", "lgo"]).exits(127);
    home.write("src/my cart.py", "total = 0\n");
    home.run(&["log", "src/my cart.py"]).exits(2).says("log --grep 'src/my cart.py'");
    home.run(&["show", "fedcba98"]).exits(2).says("no call or conversation is called fedcba98");
    home.run(&["show", "3f9a61c2-0000"]).exits(2).says("an id that conversations does");
}
