//! `kill -9`, and `--fail-closed`.

use std::fs;

use crate::support::*;

/// Leaves a killed session with one answered call and `open` calls in flight.
fn killed(home: &Home, open: u64) {
    let mut live = home.start(&["--fail-closed", "--server", "victim"]);
    live.echo(0);
    home.wait_for_calls(1);
    live.send((1..=open).map(|n| call(n, "hang", json!({}))).collect::<String>());
    live.ping();
    live.kill();
}

fn assert_recovered_once(home: &Home, open: u64) {
    let rows: Vec<_> = home.verified().into_iter().filter(|row| row["server"] == "victim").collect();
    let unanswered = (2..open + 2).map(|n| format!("{n} unanswered session_ended:recorder_killed"));
    assert_eq!(
        pick(&rows, "tool_call", &["call", "status", "reason"]),
        ["1 ok".into()].into_iter().chain(unanswered).collect::<Vec<_>>()
    );
    assert_eq!(pick(&rows, "session_end", &["reason", "calls"]), [format!("recorder_killed {}", open + 1)]);
    assert!(home.inflight().is_empty());
    home.complete().exits(0);
}

#[test]
fn the_next_recorder_closes_a_killed_session_and_readers_change_nothing() {
    let home = Home::new();
    killed(&home, 3);
    let before = (home.read(LEDGER), home.read(&home.inflight()[0]));
    home.complete().exits(3).says(".inflight");
    home.run(&["verify", LEDGER]).exits(0).says(".inflight");
    assert_eq!(before, (home.read(LEDGER), home.read(&home.inflight()[0])));
    home.record(&[], "");
    assert_recovered_once(&home, 3);
}

#[test]
fn recorders_that_race_to_recover_do_it_once() {
    let home = Home::new();
    killed(&home, 500);
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| home.record(&[], "")))));
    home.record(&[], "");
    assert_recovered_once(&home, 500);
}

#[test]
fn a_recovery_that_is_cut_off_anywhere_is_finished_by_the_next() {
    let home = Home::new();
    killed(&home, 2);
    let path = home.inflight().remove(0);
    let (inflight, start) = (home.read(&path), home.read(LEDGER).len());
    home.record(&[], "");
    let mut rows = home.rows();
    rows.retain(|row| row["server"] == "victim");
    let whole = home.read(LEDGER);
    // The recovered rows stand between the first and the last row of the recorder that wrote them.
    let (first, last) =
        (whole[start..].find('\n').unwrap() + start + 1, whole.trim_end().rfind('\n').unwrap() + 1);
    let line_ends = whole.match_indices('\n').map(|(at, _)| at).filter(|at| (first..last).contains(at));
    for cut in line_ends.flat_map(|at| [at - 100, at - 1, at, at + 1]) {
        home.write(LEDGER, &whole.as_bytes()[..cut]);
        home.write(&path, &inflight);
        home.record(&[], "");
        let mut again = home.verified();
        again.retain(|row| row["server"] == "victim");
        for evt in ["tool_call", "session_end"] {
            assert_eq!(
                pick(&again, evt, &["call", "status", "calls"]),
                pick(&rows, evt, &["call", "status", "calls"]),
                "cut at {cut}"
            );
        }
        let found = home.run(&["verify", "--json", LEDGER]).json();
        assert!(
            found["findings"].as_array().unwrap().iter().all(|finding| finding["server"] != "victim")
                && home.inflight().is_empty()
        );
    }
}

#[test]
fn a_session_killed_after_a_rotation_is_closed_in_the_new_file() {
    let home = Home::new();
    killed(&home, 1);
    fs::rename(home.path(LEDGER), home.path("old")).unwrap();
    home.record(&[], "");
    assert_eq!(pick(&home.verified(), "tool_call", &["call", "status"]), ["2 unanswered"]);
    home.run(&["verify", "--complete", "old", LEDGER]).exits(0);
}

#[test]
fn a_live_recorder_is_neither_recovered_nor_a_finding() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send(call(1, "hang", json!({})));
    home.record(&[], "");
    home.complete().exits(0).says("1 session still running");
    live.finish().exits(0);
    assert_eq!(pick(&home.verified(), "session_end", &["reason"]), ["child_exit"; 2]);
}

#[cfg(unix)]
#[test]
fn by_default_open_calls_and_waiting_rows_survive_a_kill() {
    let home = Home::new();
    let mut live = home.start(&["--raw"]);
    // Enough saves to compact the file, with one call open all the while.
    live.send(call(0, "hang", json!({"first": true})));
    for n in 1..=40 {
        live.send(call(n, "hang", json!({"pad": "x".repeat(4000)})));
        home.wait_for_inflight(&format!("{{\"call\":{}}},\"fields\"", n + 1));
        live.say(format!("{{\"id\":{n},\"result\":{{}}}}\n").as_bytes());
    }
    home.wait_for_calls(40);
    assert!(home.read(&home.inflight()[0]).len() < 100_000);
    let lock = home.lock();
    live.echo(99);
    home.wait_for_inflight("\"row\":");
    live.kill();
    drop(lock);
    home.record(&[], "");
    let rows = home.verified();
    assert_eq!(
        pick(&rows, "tool_call", &["status", "args"])[40..],
        [r#"ok {"n":99}"#, r#"unanswered {"first":true}"#]
    );
    home.complete().exits(0);
}

#[test]
fn a_kill_in_a_flood_of_calls_gives_each_of_them_one_row() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.flood(u64::MAX, 30_000);
    live.kill();
    home.record(&[], "");
    let ids = pick(&home.verified(), "tool_call", &["rpc_id"]);
    let mut ids: Vec<usize> = ids.iter().map(|id| id.parse().unwrap()).collect();
    ids.sort_unstable();
    assert!(ids.len() >= 30_000 && ids.iter().copied().eq(0..ids.len()), "{} rows", ids.len());
    home.complete().exits(0);
}

#[test]
fn a_damaged_or_newer_inflight_file_is_left_alone_and_named() {
    for (text, cause) in [("{\"inflight\":99}\n", "a newer release"), ("junk\n", "damaged")] {
        let home = Home::new();
        let name = "seam.jsonl.8aede135-0000-4000-8000-000000000000.inflight";
        home.write(name, text);
        home.record(&[], "").says(cause).says(name);
        assert_eq!(home.read(name), text);
    }
}

#[cfg(unix)]
#[test]
fn half_a_frame_at_the_end_is_a_hole_only_if_it_was_forwarded() {
    for (flags, code) in [(&[][..], 1), (&["--fail-closed"], 0)] {
        let home = Home::new();
        let mut live = Live::spawn(
            &mut home.command(&[&["--ledger", LEDGER], flags, &["--", "sh", "-c", "read call"]].concat()),
        );
        live.send(format!("{CALL}\n{}", &CALL[..20]));
        assert!(live.wait().0.success());
        home.complete().exits(code);
    }
}

#[test]
fn fail_closed_does_not_start_the_server_or_fall_back() {
    let home = Home::new();
    home.write("folder/x", "");
    let ran = run(&mut home.recorder(&["--ledger", "folder", "--fail-closed"]), CALL.as_bytes())
        .exits(125)
        .says("folder");
    assert!(ran.out.is_empty() && !home.default_ledger().exists());
}

#[test]
fn fail_closed_stops_at_a_frame_that_it_cannot_record() {
    let oversize = call(2, "echo", json!({"text": "x".repeat(2000)}));
    for (frame, cause) in [("junk\n", "not JSON-RPC"), (&oversize, "--max-frame")] {
        let home = Home::new();
        let mut live = Live::spawn(&mut home.command(&[
            "--ledger",
            LEDGER,
            "--fail-closed",
            "--max-frame",
            "999",
            "--",
            BIN,
            "selftest",
            "echo",
        ]));
        live.send(format!("{CALL}\n"));
        assert_eq!(live.line().trim_end(), CALL);
        live.send(frame);
        assert_eq!(live.wait().1, b"");
        live.finish().exits(125).says(cause);
        assert_eq!(pick(&home.verified(), "session_end", &["reason"]), ["fail_closed"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn fail_closed_stops_when_the_disk_is_full() {
    let home = Home::new();
    let mut live = home.start(&["--fail-closed"]);
    limit_file_size(&live, 1);
    live.send(call(1, "echo", json!({})));
    assert_eq!(live.finish().exits(125).says("cannot record").out, "");
}

#[test]
fn a_kill_loses_no_other_request_and_no_open_task() {
    let home = Home::new();
    let mut live = Live::spawn(home.recorder(&["--fail-closed"]).arg("--mute"));
    live.send(format!(
        "{CALL}\n{{\"id\":2,\"method\":\"tools/list\"}}\n{{\"id\":3,\"method\":\"resources/read\"}}\n"
    ));
    live.say(b"{\"id\":1,\"result\":{\"resultType\":\"task\",\"taskId\":\"t\"}}\n");
    live.say(b"\n");
    live.kill();
    home.record(&[], "");
    let rows = home.verified();
    assert_eq!(
        pick(&rows, "mcp_request", &["method", "status"]),
        ["tools/list unanswered", "resources/read unanswered"]
    );
    assert!(pick(&rows, "session_end", &["reason", "open_tasks"]).contains(&"recorder_killed 1".into()));
}

#[cfg(unix)]
#[test]
fn a_fail_closed_start_that_is_refused_leaves_no_open_session() {
    let (home, name) = (Home::new(), "x".repeat(220));
    run(&mut home.recorder(&["--ledger", &name, "--fail-closed"]), b"").exits(125);
    assert_eq!(pick(&home.rows_of(&name), "session_end", &["reason"]), ["fail_closed"]);
}

#[cfg(unix)]
#[test]
fn a_call_without_its_newline_is_saved_once_traffic_pauses() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send(CALL);
    home.wait_for_inflight("\"tool\": \"t\"");
}

#[cfg(unix)]
#[test]
fn the_rows_that_recovery_writes_say_so_and_no_others() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send(call(1, "hang", json!({})));
    home.wait_for_inflight("hang");
    live.kill();
    home.record(&[], call(1, "echo", json!({})));
    let rows = home.verified();
    let recovered: Vec<_> =
        rows.iter().filter(|row| row["recovered"] == true).map(|row| &row["reason"]).collect();
    assert_eq!(recovered, ["session_ended:recorder_killed", "recorder_killed"]);
    home.run(&["log", LEDGER]).says("written by recovery");
}

#[cfg(unix)]
#[test]
fn a_sync_tools_copies_of_an_inflight_file_are_neither_recovered_nor_read() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send(call(1, "hang", json!({})));
    home.wait_for_inflight("hang");
    let original = home.inflight().remove(0);
    let endings = [
        " (conflicted copy 2026-03-01).inflight",
        " 2.inflight",
        "-LAPTOP.inflight",
        ".sync-conflict-20260301-120000-ABCDEFG.inflight",
        ".inflight~",
        ".inflight.conflict1",
    ];
    for ending in endings {
        fs::copy(&original, format!("{}{ending}", original.with_extension("").display())).unwrap();
    }
    assert_eq!(home.record(&[], "").err, "");
    assert_eq!(home.run(&["log", "--tool", "hang", "."]).exits(0).out.lines().count(), 1);
    live.finish().exits(0);
    assert_eq!(pick(&home.verified(), "tool_call", &["reason"]), ["session_ended:child_exit"]);
    home.run(&["verify", "--complete", "."]).exits(0);
}

#[test]
fn a_row_that_landed_just_before_the_kill_is_found_in_a_ledger_that_logrotate_has_renamed() {
    let home = Home::new();
    let mut live = home.start(&["--fail-closed"]);
    live.echo(0);
    home.wait_for_calls(1);
    live.send(call(1, "hang", json!({})));
    live.ping();
    let path = home.inflight().remove(0);
    let before_the_answer = home.read(&path);
    live.say(b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
    home.wait_for_calls(2);
    live.kill();
    home.write(&path, before_the_answer);
    fs::rename(home.path(LEDGER), home.path(format!("{LEDGER}.1"))).unwrap();
    home.record(&[], "");
    assert_eq!(pick(&home.rows(), "tool_call", &["call"]), [""; 0]);
    home.run(&["verify", "--complete", LEDGER, &format!("{LEDGER}.1")]).exits(0);
}
