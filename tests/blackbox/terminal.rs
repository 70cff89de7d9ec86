//! What commands print when their output is a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::null_mut;

use crate::conversations::two_conversations;
use crate::support::*;

/// The lines that a command prints on a pseudo-terminal, without colour.
fn on_terminal(home: &Home, arguments: &[&str]) -> Vec<String> {
    let [mut ours, mut theirs] = [0; 2];
    // SAFETY: the pointers are to locals or null, and each new descriptor gets one owner.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    // The command's end is known by a marker, since a process of another test may inherit the terminal and hold it open.
    let mut shell = home.program("sh");
    shell.args(["-c", r#""$@" && echo exited 0; printf '\4'"#, "sh", BIN]).args(arguments);
    let mut child = shell.env("NO_COLOR", "1").stdout(terminal).spawn().unwrap();
    let mut text = Vec::new();
    while !text.ends_with(b"\x04") {
        let mut buffer = [0; 4096];
        let len = screen.read(&mut buffer).unwrap();
        text.extend_from_slice(&buffer[..len]);
    }
    child.wait().unwrap();
    let text = String::from_utf8(text).unwrap();
    text.strip_suffix("exited 0\r\n\x04").unwrap().lines().map(String::from).collect()
}

#[test]
fn a_routine_start_is_one_line_and_all_else_keeps_its_own() {
    let home = Home::new();
    home.play(
        &[],
        &[
            r#"> {"id":1,"method":"initialize"}"#,
            r#"< {"id":1,"result":{}}"#,
            r#"> {"id":2,"method":"tools/list"}"#,
            r#"< {"id":2,"result":{"tools":[{"name":"t"}]}}"#,
            r#"> {"id":3,"method":"prompts/list"}"#,
            r#"< {"id":3,"result":{"prompts":[]}}"#,
            r#"> {"id":4,"method":"resources/list"}"#,
            r#"< {"id":4,"error":{"code":-32603,"message":"broken"}}"#,
            &format!("> {CALL}"),
            &format!("< {RES}"),
            r#"> {"id":5,"method":"tools/list"}"#,
            r#"< {"id":5,"result":{"tools":[]}}"#,
        ],
    );
    let folded = on_terminal(&home, &["log", LEDGER]);
    let names: Vec<_> = folded.iter().map(|line| line.split_whitespace().nth(4).unwrap()).collect();
    assert_eq!(names, ["session", "resources/list", "t", "tools/list", "session"]);
    assert!(folded[0].contains("3 start-up rows") && folded[0].contains("1 tool,"), "{}", folded[0]);

    let piped = home.run(&["log", LEDGER]).exits(0).out;
    assert_eq!(piped.lines().count(), 8);
    assert_eq!(on_terminal(&home, &["log", LEDGER, "--all"]), piped.lines().collect::<Vec<_>>());
}

#[test]
fn a_conversation_has_its_prompts_as_headings_and_its_subagents_indented() {
    let lines = on_terminal(&two_conversations(), &["log", ".", "--conversation", "first"]);
    let heading = lines.iter().position(|line| line.contains("Prompt to codex")).unwrap();
    assert_eq!(lines[heading - 1], "");
    let indented: Vec<_> = lines.iter().filter(|line| line.contains('↳')).collect();
    assert!(indented.len() == 1 && indented[0].contains("↳ echo"), "{lines:#?}");
}
