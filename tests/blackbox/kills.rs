//! With no flags, a call that reached its server has one row after any `kill -9`, and the kill is no finding.

use std::fs;
use std::process::Command;

use crate::support::*;

/// A recorder around a server that answers `answered` calls, and kills the recorder on the next.
fn doomed(home: &Home, flags: &[&str], answered: u32) -> Command {
    let script = format!(
        r#"for id in $(seq {answered}); do read call; echo '{{"id":'$id',"result":{{}}}}'; done; head -n 1 >/dev/null; kill -9 $PPID"#
    );
    home.command(&[&["--ledger", LEDGER], flags, &["--", "sh", "-c", &script]].concat())
}

/// The fatal call follows another closely, so that it finds the observer thread at rest.
fn kill_by_call(command: &mut Command, fatal: &str) {
    let mut live = Live::spawn(command);
    live.send(call(1, "first", json!({})));
    live.line();
    live.send(fatal);
    assert_eq!(live.wait().0.code(), None);
}

fn recovered(home: &Home) -> Vec<Value> {
    home.record(&[], "");
    home.complete().exits(0);
    assert_eq!((home.inflight(), home.spools()), (vec![], vec![]));
    home.verified()
}

#[test]
fn a_call_that_kills_the_recorder_has_its_row_with_or_without_a_spool() {
    let fatal = call(2, "fatal", json!({"n": 2}));
    for (flags, size_limit) in
        [(&[][..], u64::MAX), (&[], SPOOL_SIZE as u64 / 2), (&["--fail-closed"], u64::MAX)]
    {
        let home = Home::new();
        (0..15).for_each(|_| {
            kill_by_call(&mut with_file_size_limit(doomed(&home, flags, 1), size_limit), &fatal)
        });
        let calls = pick(&recovered(&home), "tool_call", &["call", "tool", "args_digest"]);
        let expected =
            [format!("1 first {}", digest(&json!({}))), format!("2 fatal {}", digest(&json!({"n": 2})))];
        let counts = expected.map(|expected| calls.iter().filter(|call| **call == expected).count());
        assert_eq!((counts, calls.len()), ([15, 15], 30), "{flags:?} {size_limit}");
    }
}

#[test]
fn a_call_of_any_size_that_kills_the_recorder_has_its_row() {
    for size in [SPOOL_SIZE - 500, SPOOL_SIZE, 10 << 20] {
        let home = Home::new();
        let arguments = json!({"text": "x".repeat(size)});
        kill_by_call(&mut doomed(&home, &[], 1), &call(2, "fatal", arguments.clone()));
        assert_eq!(pick(&recovered(&home), "tool_call", &["args_digest"])[1], digest(&arguments));
    }
}

#[test]
fn a_call_without_its_newline_has_its_row_and_half_a_call_is_no_gap() {
    for size in [10, 2 << 20] {
        let whole = call(1, "fatal", json!({"text": "x".repeat(size)}));
        for (cut, calls) in [(1, 1), (9, 0)] {
            let home = Home::new();
            let sent = &whole[..whole.len() - cut];
            let script = format!("head -c {} >/dev/null; kill -9 $PPID", sent.len());
            let mut live = Live::spawn(&mut home.command(&["--ledger", LEDGER, "--", "sh", "-c", &script]));
            live.send(sent);
            assert_eq!(live.wait().0.code(), None);
            assert_eq!(of(&recovered(&home), "tool_call").len(), calls, "{size} {cut}");
        }
    }
}

#[test]
fn a_call_from_the_spool_is_sealed_or_kept_raw_as_its_session_was() {
    let home = Home::new();
    let recipient = home.run(&["keygen", "--seal", "--out", "payloads.key"]).exits(0).out;
    kill_by_call(
        &mut doomed(&home, &["--seal", recipient.trim()], 1),
        &call(2, "fatal", json!({"word": "swordfish"})),
    );
    assert_eq!(home.run(&["log", "--tool", "fatal", LEDGER]).out.lines().count(), 1);
    recovered(&home);
    let plain = digest(&json!({"word": "swordfish"}));
    for text in files_below(&home.path("")).iter().map(|path| home.read(path)) {
        assert!(!text.contains("swordfish") && !text.contains(&plain));
    }
    home.run(&["log", "--grep", "swordfish", "--identity", "payloads.key", LEDGER]).exits(0).says("fatal");

    kill_by_call(&mut doomed(&home, &["--raw"], 1), &call(2, "raw", json!({"n": 2})));
    assert_eq!(pick(&recovered(&home), "tool_call", &["tool", "args"])[3], r#"raw {"n":2}"#);
}

#[test]
fn a_kill_between_calls_is_no_finding_even_before_recovery() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.echo(1);
    home.wait_for_inflight(r#""seq":2,"calls":1"#);
    live.kill();
    assert!(!home.complete().exits(0).out.contains("running"));
    let whole = home.read(LEDGER);
    home.write(LEDGER, &whole[..=whole.trim_end().rfind('\n').unwrap()]);
    home.complete().exits(3);
    home.write(LEDGER, whole);
    recovered(&home);
    home.run(&["log", LEDGER]).says("recorder_killed, with every call saved");
}

#[test]
fn after_a_restart_of_the_machine_a_killed_session_may_have_lost_its_last_calls() {
    for size_limit in [u64::MAX, SPOOL_SIZE as u64 / 2] {
        let home = Home::new();
        kill_by_call(
            &mut with_file_size_limit(doomed(&home, &[], 1), size_limit),
            &call(2, "fatal", json!({})),
        );
        home.spools().iter().for_each(|spool| fs::remove_file(spool).unwrap());
        let path = &home.inflight()[0];
        home.write(path, home.read(path).replace(r#""boot":""#, r#""boot":"earlier "#));
        home.record(&[], "");
        home.complete().exits(3).says("may have missed its last moment");
    }
}

#[cfg(target_os = "linux")]
mod spool {
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_spool_is_private_is_wiped_once_a_call_is_saved_and_goes_with_its_session() {
        let home = Home::new();
        let mut live = home.start(&[]);
        let spool = home.spools().remove(0);
        assert_eq!(spool.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        // These go round the ring several times.
        for id in 0..30 {
            live.send(call(id, "echo", json!({"text": "swordfish".repeat(3000)})));
            live.line();
        }
        until("the wipe", || (!home.read(&spool).contains("swordfish")).then_some(()));
        live.finish().exits(0);
        assert!(!spool.exists());
    }

    #[test]
    fn the_spool_keeps_the_calls_of_a_recorder_that_is_killed_while_the_disk_is_full() {
        let home = Home::new();
        let mut live = home.start(&[]);
        limit_file_size(&live, 1);
        (1..=3).for_each(|id| live.echo(id));
        live.kill();
        assert_eq!(pick(&recovered(&home), "tool_call", &["rpc_id"]), ["1", "2", "3"]);
    }

    #[test]
    fn a_call_that_is_in_it_and_in_the_ledger_gets_no_second_row() {
        let home = Home::new();
        let mut live = home.start(&["--raw"]);
        // The open call makes the in-flight file the longer one, so that the limit stops the marks and not the rows.
        live.send(call(0, "hang", json!({"text": "x".repeat(20_000)})));
        home.wait_for_inflight("hang");
        limit_file_size(&live, 20_000);
        live.send(call(1, "hang", json!({})));
        live.echo(2);
        live.send("{\"id\":3,\"method\":\"tools/list\"}\n");
        live.line();
        until("the rows", || of(&home.rows(), "tools_list").first().map(drop));
        live.kill();
        let rows = recovered(&home);
        assert_eq!(pick(&rows, "tool_call", &["rpc_id", "status"]), ["2 ok", "0 unanswered", "1 unanswered"]);
        assert!(of(&rows, "mcp_request").is_empty());
    }

    #[test]
    fn a_copy_of_a_running_sessions_folder_neither_recovers_it_nor_takes_its_spool() {
        let home = Home::new();
        let live = home.start(&[]);
        for path in [home.path(LEDGER), home.inflight().remove(0)] {
            home.write(home.path("copy").join(path.file_name().unwrap()), home.read(&path));
        }
        home.record(&["--ledger", "copy/seam.jsonl"], "");
        assert_eq!(pick(&home.rows_of("copy/seam.jsonl"), "session_end", &["reason"]), ["child_exit"]);
        live.kill();
        recovered(&home);
    }

    #[test]
    fn one_that_nobody_has_come_for_in_a_day_is_recovered_by_any_recorder() {
        let home = Home::new();
        kill_by_call(&mut doomed(&home, &[], 1), &call(2, "fatal", json!({})));
        home.record(&["--ledger", "other.jsonl"], "");
        let spool = fs::File::options().write(true).open(home.spools().remove(0)).unwrap();
        spool.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
        home.record(&["--ledger", "other.jsonl"], "");
        // A recorder of another test may be the one that does it.
        until("the recovery", || (home.spools().is_empty() && home.inflight().is_empty()).then_some(()));
        assert_eq!(pick(&home.verified(), "tool_call", &["tool"]), ["first", "fatal"]);
        home.complete().exits(0);
    }

    #[test]
    fn a_damaged_one_is_taken_for_a_missing_one() {
        for (start, end) in [(u64::MAX, 0), (0, u64::MAX), (0, 7u64)] {
            let home = Home::new();
            kill_by_call(&mut doomed(&home, &[], 1), &call(2, "fatal", json!({})));
            let mut spool = fs::File::options().write(true).open(home.spools().remove(0)).unwrap();
            std::io::Write::write_all(&mut spool, &[start, end].map(u64::to_ne_bytes).concat()).unwrap();
            home.record(&[], "");
            home.complete().exits(3).says("last moment");
        }
    }
}

#[cfg(feature = "network")]
#[test]
fn a_call_through_connect_or_http_is_saved_before_its_server_has_it() {
    use crate::mock::Mock;

    let (arrived, arrivals) = std::sync::mpsc::channel();
    let server = Mock::start(move |_, _, stream| {
        arrived.send(()).unwrap();
        crate::connect::wait_for_close(stream);
    });
    let home = Home::new();
    for _ in 0..10 {
        let mut bridge = Live::spawn(&mut home.command(&["connect", &server.url, "--ledger", LEDGER]));
        bridge.send(format!("{CALL}\n"));
        arrivals.recv().unwrap();
        bridge.kill();
        let proxy = crate::http::Proxy::start(&home, &server.url, &[]);
        let _client = proxy.send("POST /", "", CALL);
        arrivals.recv().unwrap();
        proxy.live.kill();
    }
    assert_eq!(pick(&recovered(&home), "tool_call", &["status"]), ["unanswered"; 20]);
}
