//! The whole screen of each everyday command, on terminals of two widths.
//!
//! After a change to a screen, `INSTA_UPDATE=always cargo test screens` rewrites its snapshot. Read that as a user would.

use super::week::{Session, migration, reference_of, week};
use super::*;
use crate::terminal::{answering, on_terminal};

fn assert_screen(name: &str, columns: u16, text: String) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(format!("{name}_at_{columns}"), text);
    });
}

#[test]
fn each_reader_at_80_and_120_columns() {
    let home = week();
    let screens = [
        ("log", "log".to_owned()),
        ("log_grep", "log --grep pass".into()),
        ("log_errors", "log --status error".into()),
        ("conversations", "conversations".into()),
        ("show_last", "show last".into()),
        ("show_last_markdown", "show last --markdown".into()),
        ("show_edit", format!("show {}", reference_of(&home, "Edit"))),
        ("show_patch", format!("show {}", reference_of(&home, "apply_patch"))),
    ];
    assert_screens(&home, &screens);
}

#[test]
fn changes_at_80_and_120_columns() {
    let home = migration();
    let screens = [
        ("changes_log", "log".to_owned()),
        ("changes_conversations", "conversations".into()),
        ("changes_show_last", "show last".into()),
        ("changes_show_call", format!("show {}", reference_of(&home, "Bash"))),
        ("why_file", "why /home/me/shop/legacy.py".into()),
        ("why_commit", "why 5e0f2b7".into()),
    ];
    assert_screens(&home, &screens);
    #[cfg(feature = "viewer")]
    assert_screen(
        "changes_watch",
        120,
        crate::terminal::first_screen(home.command(&["watch", LEDGER]), 120, 12).join("\n"),
    );
}

fn assert_screens(home: &Home, screens: &[(&str, String)]) {
    for ((name, line), columns) in
        screens.iter().flat_map(|screen| [80, 120].map(|columns| (screen, columns)))
    {
        let arguments = Vec::from_iter(line.split(' ').chain([LEDGER]));
        let text = answering(home.command(&arguments), columns, "");
        let widest = text.lines().map(|line| line.chars().count()).max().unwrap();
        assert!(widest <= columns.min(100).into() || name.ends_with("markdown"), "{text}");
        assert_screen(name, columns, format!("$ arcaeon-adapter {line}\n{text}"));
    }
}

#[cfg(feature = "viewer")]
#[test]
fn watch_at_80_and_120_columns() {
    let home = week();
    for columns in [80, 120] {
        assert_screen(
            "watch",
            columns,
            crate::terminal::first_screen(home.command(&["watch", LEDGER]), columns, 24).join("\n"),
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn setup_status_and_unwrap_at_80_and_120_columns() {
    for columns in [80, 120] {
        let home = Home::new();
        home.write(".claude/settings.json", "{}");
        home.write(".codex/config.toml", "[mcp_servers.shop]\ncommand = 'shop'\n");
        for (name, line) in
            [("setup", "setup --yes"), ("status", "status"), ("unwrap", "unwrap --everywhere")]
        {
            let text = answering(home.command(&Vec::from_iter(line.split(' '))), columns, "");
            let text = text
                .replace(BIN, "/usr/local/bin/arcaeon-adapter")
                .replace(home.path("x").parent().unwrap().to_str().unwrap(), "/home/me");
            let without_recipient = |line: &str| {
                line.split_once("age1").map_or(line.into(), |(start, end)| {
                    format!("{start}age1{}{}", "x".repeat(15), &end[15..])
                })
            };
            assert_screen(
                name,
                columns,
                format!(
                    "$ arcaeon-adapter {line}\n{}",
                    Vec::from_iter(text.lines().map(without_recipient)).join("\n")
                ),
            );
        }
    }
}

#[test]
fn log_starts_from_the_latest_hundred_actions_and_all_prints_what_a_pipe_gets() {
    let home = Home::new();
    let mut session = Session::new("claude-code", "s", "shop", "main", "2026-03-02T14:00:00Z");
    session.is_asked("Count to 150");
    (1..=150).for_each(|number| _ = session.runs(&format!("echo {number}"), "ok", 1, ""));
    home.write(LEDGER, chained(&session.ends()));
    let lines = on_terminal(&home, &["log", LEDGER]);
    assert_eq!(lines.iter().filter(|line| line.contains("echo")).count(), 100);
    assert!(lines[1].contains("Count to 150") && lines[2].contains("echo 51 "), "{lines:#?}");
    assert!(lines.last().unwrap().contains("the recent past, from 2026-03-02 14:15."), "{lines:#?}");
    let whole = on_terminal(&home, &["log", LEDGER, "--since", "2026-01-01"]);
    assert!(whole.len() == 152 && whole[151].contains("echo 150"));
    let piped = home.run(&["log", LEDGER]).exits(0).out;
    assert_eq!(on_terminal(&home, &["log", LEDGER, "--all"]), piped.lines().collect::<Vec<_>>());
}

#[test]
fn a_row_that_is_dated_far_ahead_does_not_hide_todays() {
    let home = Home::new();
    let part = |start: &str, command| {
        Session::new("claude-code", "s", "shop", "main", start).runs(command, "ok", 1, "").ends()
    };
    home.write(
        LEDGER,
        chained(
            &[part("2999-01-01T00:00:00Z", "ahead"), part(&chrono::Utc::now().to_rfc3339(), "present")]
                .concat(),
        ),
    );
    let screen = on_terminal(&home, &["log", LEDGER]).join("\n");
    assert!(screen.contains("ahead") && screen.contains("present"), "{screen}");
}

#[test]
fn an_edited_row_shows_on_every_screen() {
    let home = week();
    home.write(LEDGER, home.read(LEDGER).replace("git push --force", "git push"));
    let log = answering(home.command(&["log", LEDGER]), 80, "");
    assert!(log.lines().any(|line| line.contains("NOT VERIFIED") && line.contains("git push")), "{log}");
    for line in ["log", "conversations", "show last", "show last --markdown"] {
        let text = answering(home.command(&Vec::from_iter(line.split(' ').chain([LEDGER]))), 80, "");
        assert!(text.contains("BROKEN") && text.ends_with("[exit 1]") && !text.contains("Whole"), "{text}");
    }
}

#[test]
fn outside_text_stays_text_and_within_the_screen() {
    let hostile = "\u{1b}[2J\u{202e}日本語\r\n".repeat(40);
    let home = Home::new();
    let mut session = Session::new(&hostile, "s", &hostile, &hostile, "2026-03-02T14:00:00Z");
    session
        .is_asked(&hostile)
        .calls(&hostile, json!({"status": "error"}), json!(hostile), json!(hostile))
        .says(&hostile);
    let escaped =
        |char: char| if char.is_ascii() { char.to_string() } else { format!("\\u{:04x}", char as u32) };
    home.write(LEDGER, chained(&session.ends()).chars().map(escaped).collect::<String>());
    for line in ["log", "log --grep 本", "conversations", "show last"] {
        let text = answering(home.command(&Vec::from_iter(line.split(' ').chain([LEDGER]))), 80, "");
        assert!(text.contains("\\u001b[2J") && !text.contains(['\u{1b}', '\u{202e}']), "{text}");
        let is_ours = |line: &&str| !line.starts_with("arcaeon-adapter: ");
        assert!(
            text.lines().filter(is_ours).all(|line| unicode_width::UnicodeWidthStr::width(line) <= 80),
            "{text}"
        );
    }
}
