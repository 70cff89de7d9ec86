//! Being a process. The oracle is the same client and server without the recorder: each scenario runs both
//! ways, and must see the same.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use crate::support::*;

/// Runs a shell script as the server, directly and wrapped. Returns what the client saw, and the rows.
#[track_caller]
fn both<T: PartialEq + Debug>(script: &str, client: impl Fn(&mut Command) -> T) -> (T, Vec<Value>) {
    let (script, home) = (script.replace("RES", &format!("'{RES}'")), Home::new());
    let client = |command: &mut Command| client(heeding_signals(command));
    let direct = client(Home::new().program("sh").args(["-c", &script]));
    let wrapped = client(&mut home.command(&["--ledger", LEDGER, "--", "sh", "-c", &script]));
    assert_eq!(wrapped, direct);
    (wrapped, home.verified())
}

fn signal(pid: i32, signal: i32) -> bool {
    // SAFETY: touches no memory. The id is that of a process, or a group, that the test started.
    unsafe { libc::kill(pid, signal) == 0 }
}

#[cfg(target_os = "linux")]
fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    !state.is_empty() && !state.contains(&b'Z')
}

/// Waits until the other end of a descriptor is closed.
fn wait_for_hangup(fd: &impl AsRawFd) {
    let mut watched = libc::pollfd { fd: fd.as_raw_fd(), events: 0, revents: 0 };
    // SAFETY: the pointer is to one local.
    assert_eq!(unsafe { libc::poll(&mut watched, 1, 120_000) }, 1);
}

#[test]
fn every_exit_code_is_passed_on() {
    let home = Home::new();
    for code in 0..=255 {
        home.run(&["--ledger", LEDGER, "--", "sh", "-c", &format!("exit {code}")]).exits(code);
    }
    assert_eq!(
        pick(&home.verified(), "session_end", &["exit_code"]),
        (0..=255).map(|code| code.to_string()).collect::<Vec<_>>()
    );
}

#[test]
fn a_server_that_dies_of_a_signal_takes_the_recorder_with_it() {
    for number in [libc::SIGKILL, libc::SIGTERM, libc::SIGSEGV, libc::SIGPIPE, libc::SIGINT] {
        let (seen, rows) = both(&format!("ulimit -c 0; kill -{number} $$"), |command| {
            Live::spawn(command).wait().0.signal()
        });
        assert_eq!((seen, &rows[1]["exit_code"]), (Some(number), &json!(-number)));
    }
}

#[test]
fn a_signal_reaches_the_server_and_its_last_answer_arrives() {
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1] {
        let script = format!(
            "last() {{ echo RES; exit 7; }}; trap last {number}; read call; echo ready >&2; while :; do sleep 0.02; done"
        );
        let (seen, rows) = both(&script, |command| {
            let mut live = Live::spawn(command);
            live.send(format!("{CALL}\n"));
            BufReader::new(live.child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
            signal(live.child.id() as i32, number);
            let (status, rest) = live.wait();
            (status.code(), String::from_utf8(rest).unwrap())
        });
        assert_eq!(seen, (Some(7), format!("{RES}\n")));
        assert_eq!(pick(&rows, "tool_call", &["status"]), ["ok"]);
        assert_eq!(rows[2]["reason"], if number == libc::SIGUSR1 { "child_exit" } else { "signal" });
    }
}

#[test]
fn the_call_in_flight_at_a_shutdown_has_its_row() {
    for to_group in [false, true] {
        let (seen, rows) = both("read call; echo '{\"method\":\"working\"}'; exec sleep 100", |command| {
            let mut live = Live::spawn(command.process_group(0));
            live.send(format!("{CALL}\n"));
            live.line();
            live.stdin = None;
            signal(live.child.id() as i32 * if to_group { -1 } else { 1 }, libc::SIGTERM);
            live.wait().0.signal()
        });
        assert_eq!(seen, Some(libc::SIGTERM));
        assert_eq!(pick(&rows, "tool_call", &["status", "reason"]), ["unanswered session_ended:signal"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_to_the_whole_group_arrives_once() {
    let script = "trap 'echo int' INT; trap 'echo term; exit' TERM; echo ready; while :; do read line; done";
    let (seen, _) = both(script, |command| {
        let is_wrapped = command.get_program() == BIN;
        let mut live = Live::spawn(command.process_group(0));
        let pid = live.child.id() as i32;
        live.line();
        let children = || std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        let is_cat = |child: &str| {
            std::fs::read_to_string(format!("/proc/{child}/cmdline")).is_ok_and(|name| name == "cat\0")
        };
        until("the witness", || (!is_wrapped || children().split(' ').any(is_cat)).then_some(()));
        // With the recorder stopped, the server has had the signal before it could be passed on.
        if is_wrapped {
            signal(pid, libc::SIGSTOP);
        }
        signal(-pid, libc::SIGINT);
        signal(pid, libc::SIGCONT);
        let first = live.line();
        signal(pid, libc::SIGTERM);
        first + &String::from_utf8(live.wait().1).unwrap()
    });
    assert_eq!(seen, "int\nterm\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_server_does_not_outlive_a_killed_recorder() {
    let home = Home::new();
    let mut live = Live::spawn(&mut home.command(&[
        "--ledger",
        LEDGER,
        "--",
        "sh",
        "-c",
        "trap '' TERM HUP; echo $$; exec sleep 1000",
    ]));
    let server = live.line();
    assert!(is_running(&server));
    live.kill();
    until("the server's end", || (!is_running(&server)).then_some(()));
}

#[cfg(target_os = "linux")]
#[test]
fn the_server_inherits_the_signals_descriptors_and_environment_that_it_would_have() {
    let ignore = || {
        // SAFETY: only sets a disposition, between fork and exec.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
        Ok(())
    };
    let script = "ls /proc/$$/fd; env | grep -vE '^(PWD|HOME|USERPROFILE)=' | sort; exec grep -E 'SigBlk|SigIgn' /proc/self/status";
    // SAFETY: `ignore` makes one call that is safe in a signal handler.
    let (seen, _) = both(script, |command| run(unsafe { command.pre_exec(ignore) }, b"").out);
    assert!(seen.starts_with("0\n1\n") && seen.contains("SigIgn"), "{seen}");
}

#[test]
fn after_a_half_close_the_answer_arrives_and_stderr_is_the_servers_own() {
    let (seen, rows) = both("cat >/dev/null; echo note >&2; echo RES", |command| {
        let ran = run(command, format!("{CALL}\n").as_bytes());
        (ran.out, ran.err)
    });
    assert_eq!(seen, (format!("{RES}\n"), "note\n".into()));
    assert_eq!(pick(&rows, "tool_call", &["status"]), ["ok"]);
}

#[test]
fn a_server_that_closes_stdout_and_lives_on_gives_eof() {
    let (seen, _) = both("exec >&-; read line; exit 3", |command| {
        let mut live = Live::spawn(command);
        let eof = live.line();
        live.send("\n");
        (eof, live.wait().0.code())
    });
    assert_eq!(seen, (String::new(), Some(3)));
}

#[test]
fn a_server_that_closes_stdin_and_lives_on_gives_epipe() {
    let (seen, _) = both("exec <&-; exec sleep 100", |command| {
        let mut live = Live::spawn(command);
        wait_for_hangup(live.stdin.as_ref().unwrap());
        let error = live.stdin.as_mut().unwrap().write(b"\n").unwrap_err().kind();
        signal(live.child.id() as i32, libc::SIGTERM);
        (error, live.wait().0.signal())
    });
    assert_eq!(seen, (ErrorKind::BrokenPipe, Some(libc::SIGTERM)));
}

#[test]
fn a_client_that_closes_its_reading_end_gives_the_server_sigpipe() {
    let (seen, _) = both("while :; do echo RES; done", |command| {
        let mut live = Live::spawn(command);
        live.stdout = None;
        live.wait().0.signal()
    });
    assert_eq!(seen, Some(libc::SIGPIPE));
}

#[test]
fn every_byte_reaches_a_client_that_reads_long_after_the_server_has_exited() {
    let home = Home::new();
    let script = "sleep 1.5 && echo late >&2 & exec head -c 100000 /dev/zero";
    let mut live = Live::spawn(&mut home.command(&["--ledger", LEDGER, "--", "sh", "-c", script]));
    BufReader::new(live.child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let (status, bytes) = live.wait();
    assert_eq!((status.code(), bytes.len()), (Some(0), 100_000));
}

#[test]
fn a_grandchild_that_holds_stdout_does_not_hold_the_recorder() {
    for grandchild in ["exec sleep 1000", "while echo; do :; done"] {
        let home = Home::new();
        let script = format!("({grandchild}) 2>&- & echo $! >pid; echo last; exit 5");
        let ran = home.run(&["--ledger", LEDGER, "--", "sh", "-c", &script]).exits(5);
        assert_eq!(ran.out.trim(), "last");
        if grandchild.contains("sleep") {
            assert!(signal(home.read("pid").trim().parse().unwrap(), libc::SIGKILL));
        }
    }
}

/// `npx` and `sh -c 'a | b'` exit on a signal and leave a grandchild that holds stdout. The recorder must not wait for its
/// end. `tests/agents/` shows that it is quick enough for the real clients.
#[test]
fn a_stop_signal_ends_the_session_although_a_grandchild_lives_on() {
    let home = Home::new();
    let script = "sleep 1000 2>&- & echo $!; wait";
    let mut live = Live::spawn(&mut home.command(&["--ledger", LEDGER, "--", "sh", "-c", script]));
    let grandchild = live.line().trim().parse().unwrap();
    signal(live.child.id() as i32, libc::SIGTERM);
    assert_eq!(live.wait().0.signal(), Some(libc::SIGTERM));
    assert!(signal(grandchild, libc::SIGKILL));
    assert_eq!(pick(&home.verified(), "session_end", &["reason"]), ["signal"]);
}

#[test]
fn sockets_and_non_blocking_descriptors_work_and_keep_their_flags() {
    for non_blocking in [false, true] {
        let (home, (mut client, theirs)) = (Home::new(), UnixStream::pair().unwrap());
        theirs.set_nonblocking(non_blocking).unwrap();
        let copy = || OwnedFd::from(theirs.try_clone().unwrap());
        let mut child = home.recorder(&[]).stdin(copy()).stdout(copy()).spawn().unwrap();
        for id in 0..2 {
            client.write_all(call(id, "echo", json!({"text": "x".repeat(3 << 20)})).as_bytes()).unwrap();
            assert!(BufReader::new(&client).read_line(&mut String::new()).unwrap() > 3 << 20);
        }
        // SAFETY: only reads the flags of an open descriptor.
        let flags = unsafe { libc::fcntl(theirs.as_raw_fd(), libc::F_GETFL) };
        assert_eq!(flags & libc::O_NONBLOCK != 0, non_blocking);
        drop(theirs);
        client.shutdown(std::net::Shutdown::Write).unwrap();
        assert!(client.read(&mut [0]).unwrap() == 0 && child.wait().unwrap().success());
        assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"; 2]);
    }
}

#[test]
fn arguments_are_passed_on_exactly() {
    let arguments = [&b"sh"[..], b"", b"two words", b"--", b"--raw", b"\xff\xfe"].map(OsStr::from_bytes);
    let (seen, rows) = both("printf '%s|' \"$@\"", |command| run(command.args(arguments), b"").bytes);
    assert_eq!(seen, b"|two words|--|--raw|\xff\xfe|");
    assert_eq!(
        (&rows[0]["command"][8], &rows[0]["record_repair"]),
        (&json!("\\xff\\xfe"), &json!(["command"]))
    );
}

#[test]
fn a_file_that_may_not_be_run_is_126() {
    let home = Home::new();
    home.write("server", "");
    home.run(&["--ledger", LEDGER, "--", "./server"]).exits(126).says("./server");
    assert_eq!(pick(&home.verified(), "session_end", &["reason", "exit_code"]), ["spawn_failed 126"]);
}

#[test]
fn a_hundred_thousand_open_calls_have_their_rows_after_sigterm() {
    let home = Home::new();
    let mut live = home.start(&[]);
    live.send((0..100_000).map(|n| call(n, "hang", json!({}))).collect::<String>());
    live.ping();
    signal(live.child.id() as i32, libc::SIGTERM);
    assert_eq!(live.wait().0.signal(), Some(libc::SIGTERM));
    assert_eq!(home.read(LEDGER).matches("session_ended:signal").count(), 100_000);
    home.complete().exits(0);
}

#[test]
fn a_signal_ends_the_recorder_though_the_client_has_stopped_reading() {
    let script = "read call; echo RES; head -c 150000 /dev/zero & exec sleep 100";
    let (seen, rows) = both(script, |command| {
        let mut live = Live::spawn(command);
        live.send(format!("{CALL}\n"));
        live.line();
        signal(live.child.id() as i32, libc::SIGTERM);
        live.child.wait().unwrap().signal()
    });
    assert_eq!((seen, pick(&rows, "tool_call", &["status"])), (Some(libc::SIGTERM), vec!["ok".into()]));
}

#[test]
fn an_answer_at_the_front_of_a_write_that_stays_blocked_is_recorded() {
    let home = Home::new();
    home.write("burst", format!("{RES}\n{}", "{\"method\":\"note\"}\n".repeat(10_000)));
    let mut live = Live::spawn(&mut home.command(&[
        "--ledger",
        LEDGER,
        "--",
        "sh",
        "-c",
        "read call; cat burst; read end",
    ]));
    live.send(format!("{CALL}\n"));
    home.wait_for_calls(1);
    assert_eq!(pick(&home.rows(), "tool_call", &["status"]), ["ok"]);
}

#[test]
fn a_further_descriptor_is_the_servers_to_close() {
    let home = Home::new();
    let wrapped = "exec \"$0\" --ledger seam.jsonl -- sh -c 'exec 3>&-; read end' 3>&1 >/dev/null";
    let mut live = Live::spawn(home.program("sh").args(["-c", wrapped, BIN]));
    assert_eq!((live.line().as_str(), live.child.try_wait().unwrap()), ("", None));
}
