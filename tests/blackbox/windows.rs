//! What is particular to Windows.

use std::io::Read;

use crate::support::*;

#[test]
fn a_cmd_file_is_found_through_pathext() {
    let home = Home::new();
    home.write("tools/npx.cmd", "@echo ran %1\r\n@exit /b 7\r\n");
    let mut command = home.command(&["--ledger", LEDGER, "--", "npx", "server-x"]);
    run(command.env("PATH", home.path("tools")).env("PATHEXT", ".COM;.EXE;.BAT;.CMD"), b"")
        .exits(7)
        .says("ran server-x");
    assert_eq!(pick(&home.verified(), "session_end", &["server", "exit_code"]), ["server-x 7"]);
}

/// The server shares our stderr, which so ends only when it has.
#[test]
fn the_server_does_not_outlive_a_killed_recorder() {
    let home = Home::new();
    let mut live = Live::spawn(home.recorder(&[]).arg("--linger"));
    live.ping();
    let mut stderr = live.child.stderr.take().unwrap();
    live.kill();
    assert_eq!(stderr.read_to_end(&mut Vec::new()).unwrap(), 0);
}
