//! A change that a harness reports to its own settings. `tests/agents/test_calls.py` has the real Claude Code.

use std::time::{Duration, SystemTime};

use crate::support::*;

fn fire(home: &Home, flags: &[&str], name: &str, path: &str) {
    let event = json!({"session_id": "s", "hook_event_name": name, "prompt": "go", "source": "local_settings", "file_path": path});
    let mut hook = home.command(&[&["hook", "claude-code", "--ledger", LEDGER], flags].concat());
    let ran = run(&mut hook, event.to_string().as_bytes()).exits(0);
    assert_eq!([ran.out, ran.err], ["", ""]);
}

#[test]
fn each_change_has_one_row_that_readers_show_as_text() {
    let home = Home::new();
    let path = "/p/<b>\u{1b}[2J/settings.local.json";
    for _ in 0..2 {
        // Two handlers of ours get each event.
        fire(&home, &[], "ConfigChange", path);
        fire(&home, &["--raw"], "ConfigChange", path);
    }
    fire(&home, &[], "ConfigChange", &"x".repeat(5000));
    fire(&home, &[], "SessionEnd", "");
    let rows = home.verified();
    let paths: Vec<_> = of(&rows, "config_change").iter().map(|row| row["file_path"].as_str()).collect();
    assert_eq!(paths, [Some(path), Some(path), None]);
    home.complete().exits(0);

    let chain = of(&rows, "config_change")[0]["chain"].as_str().unwrap();
    for words in [&["log", "--conversation", "s"][..], &["show", chain], &["report", "--html", "page.html"]] {
        let shown = home
            .run(&[words, &[LEDGER]].concat())
            .exits(0)
            .says("local_settings")
            .says("settings.local.json");
        assert!(!shown.out.contains('\u{1b}'));
    }
    let page = home.read("page.html");
    assert!(page.contains("settings.local.json") && !page.contains("/p/<b>"));
    let report = home.run(&["report", "--json", LEDGER]).exits(0).json();
    assert_eq!([&report["config_change_count"], &report["calls"]], [3, 0]);
    assert_eq!(report["config_changes"][0]["file_path"], path);
}

#[test]
fn a_change_neither_begins_nor_ends_a_turn() {
    let cases: [(&[&str], _); 3] = [
        (&[], "harness_idle"),
        (&["UserPromptSubmit", "Stop"], "harness_idle"),
        (&["UserPromptSubmit"], "abandoned"),
    ];
    for (earlier, reason) in cases {
        let home = Home::new();
        earlier.iter().chain(&["ConfigChange"]).for_each(|name| fire(&home, &[], name, "/p"));
        let file = std::fs::File::options().write(true).open(&home.inflight()[0]).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
        home.record(&[], "");
        let ends = pick(&home.rows(), "session_end", &["reason"]);
        assert!(ends.contains(&reason.into()), "{earlier:?}: {ends:?}");
    }
}

#[test]
fn hooks_without_this_event_are_only_outdated() {
    let home = Home::new();
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    let mut settings: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    settings["hooks"].as_object_mut().unwrap().remove("ConfigChange").unwrap();
    home.write(".claude/settings.json", settings.to_string());
    home.run(&["status"]).exits(0).says("recorded, by outdated hooks");
    home.run(&["wrap", "--hooks"]).exits(0).says("added for ConfigChange");
}
