//! The whole screen of each reading command, on one conversation that a hook, a proxy and a gateway recorded.
//!
//! After a change to a screen, `INSTA_UPDATE=always cargo test screens` rewrites its snapshot. Read that as a user would.

use crate::support::*;

/// What a user sees of a command: its output, its messages and its exit code.
fn screen(home: &Home, line: &str) -> String {
    let arguments: Vec<_> = line.split(' ').collect();
    let output = home.command(&arguments).output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    format!("$ arcaeon-adapter {line}\n{out}{err}[exit {}]", output.status.code().unwrap())
}

fn assert_screens(ledger: impl Fn(String) -> String, screens: &[(&str, &str)]) {
    let home = Home::new();
    home.write(LEDGER, ledger(std::fs::read_to_string(data("screens.jsonl")).unwrap()));
    for (name, line) in screens {
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(*name, screen(&home, line));
        });
    }
}

#[test]
fn each_reader_on_a_sound_ledger() {
    assert_screens(
        |ledger| ledger,
        &[
            ("log", "log seam.jsonl"),
            ("log_of_failures", "log seam.jsonl --status error"),
            ("show_of_a_joined_call", "show 4f0f21a0 seam.jsonl"),
            ("show_of_an_unrecorded_call", "show e8f23147 seam.jsonl"),
            ("verify", "verify --complete seam.jsonl"),
            ("report", "report seam.jsonl"),
            ("reconcile", "reconcile seam.jsonl"),
            ("export_as_csv", "export --format csv seam.jsonl"),
            ("export_as_jsonl", "export --format jsonl seam.jsonl --tool Bash"),
        ],
    );
}

#[test]
fn each_reader_on_a_ledger_with_an_edited_row() {
    assert_screens(
        |ledger| ledger.replacen("2 failed", "0 failed", 1),
        &[
            ("edited_log", "log seam.jsonl --tool Bash"),
            ("edited_show", "show c2f45285 seam.jsonl"),
            ("edited_verify", "verify seam.jsonl"),
        ],
    );
}

#[cfg(feature = "viewer")]
#[test]
fn watch_on_a_sound_ledger() {
    let home = Home::new();
    home.write(LEDGER, std::fs::read(data("screens.jsonl")).unwrap());
    let lines = crate::terminal::first_screen(home.command(&["watch", LEDGER]), 100, 24);
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("watch", lines.join("\n"));
    });
}
