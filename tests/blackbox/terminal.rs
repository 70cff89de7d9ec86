//! What commands print when their output is a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::ptr::null_mut;

use crate::conversations::two_conversations;
use crate::support::*;

/// The side of a new pseudo-terminal that a test reads, and the side that a command gets. A size of zero is unknown.
fn open_terminal(columns: u16, lines: u16) -> (File, File) {
    let [mut ours, mut theirs] = [0; 2];
    let mut size = libc::winsize { ws_row: lines, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointers are to locals or null, and each new descriptor gets one owner.
    unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    }
}

/// The lines of the first screen that `watch` draws on a terminal of this size. It must then quit at `q`, with exit 0.
#[cfg(feature = "viewer")]
pub fn first_screen(mut watch: std::process::Command, columns: u16, lines: u16) -> Vec<String> {
    use std::os::unix::process::CommandExt;

    let (mut screen, terminal) = open_terminal(columns, lines);
    // In a session of its own, it cannot take the size of the terminal that the tests run in.
    // SAFETY: the closure makes one system call.
    unsafe { watch.pre_exec(|| Ok(_ = libc::setsid())) };
    let mut child = watch.stdin(terminal.try_clone().unwrap()).stdout(terminal).spawn().unwrap();
    let mut keyboard = screen.try_clone().unwrap();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(len @ 1..) = screen.read(&mut buffer) {
            let _ = sender.send(buffer[..len].to_vec());
        }
    });
    let mut bytes = Vec::new();
    let drawn = until("the last line of watch", || {
        assert_eq!(child.try_wait().unwrap(), None);
        bytes.extend(receiver.try_iter().flatten());
        String::from_utf8_lossy(&bytes).split_once("quit").map(|(start, _)| format!("{start}quit"))
    });
    keyboard.write_all(b"q").unwrap();
    assert!(child.wait().unwrap().success());

    // Of the control sequences, only those that move the cursor matter.
    let (mut cells, mut place) = (vec![vec![' '; columns.into()]; lines.into()], [0; 2]);
    for piece in drawn.split("\x1b[").skip(1) {
        let (sequence, text) =
            piece.split_at(piece.find(|char: char| char.is_ascii_alphabetic()).unwrap() + 1);
        if let Some((line, column)) = sequence.strip_suffix('H').and_then(|both| both.split_once(';')) {
            place = [line, column].map(|number| number.parse::<usize>().unwrap() - 1);
        }
        for char in text.chars() {
            cells[place[0]][place[1]] = char;
            place[1] += 1;
        }
    }
    cells.into_iter().map(|line| String::from_iter(line).trim_end().into()).collect()
}

/// All that a command prints on a terminal of this width, without colour, while `keys` are typed. It ends with the exit code.
pub fn answering(command: std::process::Command, columns: u16, keys: &str) -> String {
    let (mut screen, terminal) = open_terminal(columns, 24);
    // The command's end is known by a marker, since a process of another test may inherit the terminal and hold it open.
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#""$@"; printf '[exit %s]\4' $?"#, "sh", BIN]).args(command.get_args());
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(command.get_current_dir().unwrap()).env("NO_COLOR", "1");
    let [input, errors] = [0; 2].map(|_| terminal.try_clone().unwrap());
    let mut child = shell.stdin(input).stderr(errors).stdout(terminal).spawn().unwrap();
    screen.write_all(keys.as_bytes()).unwrap();
    let mut text = Vec::new();
    while !text.ends_with(b"\x04") {
        let mut buffer = [0; 4096];
        let len = screen.read(&mut buffer).unwrap();
        text.extend_from_slice(&buffer[..len]);
    }
    child.wait().unwrap();
    // A line of progress, which only a slow run gets, is written over after a carriage return.
    let text = String::from_utf8(text).unwrap().replace('\x04', "");
    text.lines().map(|line| line.rsplit('\r').next().unwrap()).collect::<Vec<_>>().join("\n")
}

/// The lines that a command prints on a terminal, if it exits 0.
pub fn on_terminal(home: &Home, arguments: &[&str]) -> Vec<String> {
    let text = answering(home.command(arguments), 100, "");
    text.strip_suffix("[exit 0]").unwrap_or_else(|| panic!("{text}")).lines().map(String::from).collect()
}

#[test]
fn log_leaves_out_the_routine_of_a_session_and_keeps_what_failed() {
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
    let lines = on_terminal(&home, &["log", LEDGER]);
    assert!(lines[0].starts_with("The server arcaeon-adapter, "), "{lines:#?}");
    assert_eq!(
        Vec::from_iter(lines[1..3].iter().map(|line| line.split_whitespace().nth(2).unwrap())),
        ["resources/list", "t"]
    );
    assert!(lines.len() == 4 && lines[3].contains("only digests were kept"), "{lines:#?}");
    assert_eq!(home.run(&["log", LEDGER]).exits(0).out.lines().count(), 8);
}

#[test]
fn a_conversation_has_its_prompt_above_its_calls_and_its_subagents_marked() {
    let lines = on_terminal(&two_conversations(), &["log", ".", "--conversation", "first"]);
    assert!(lines[0].starts_with("codex, ") && lines[1].contains("  Prompt "), "{lines:#?}");
    let indented: Vec<_> = lines.iter().filter(|line| line.contains('↳')).collect();
    assert!(indented.len() == 1 && indented[0].contains("↳ shop: echo"), "{lines:#?}");
}
