//! `conversations`, the names of a conversation, and `--here`.

use super::week::{FIX, Session, week};
use super::*;

fn ids(ran: Ran) -> Vec<String> {
    ran.exits(0).lines().iter().map(|line| line["id"].as_str().unwrap().into()).collect()
}

#[test]
fn it_lists_the_latest_first_with_all_that_tells_them_apart() {
    let lines = week().run(&["conversations", LEDGER, "--json"]).exits(0).lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["harness"])), ["claude-code", "codex", "gemini"]);
    let mut latest = lines[0].clone();
    assert!(latest["prompt"].take().as_str().unwrap().starts_with("The total of the cart"));
    let expected = json!({
        "id": short_id(FIX), "harness": "claude-code", "directory": "/home/me/shop", "repository": "/home/me/shop", "branch": "fix/rounding",
        "first": "2026-03-02T14:00:34.000Z", "last": "2026-03-02T14:03:24.000Z", "prompts": 2, "calls": 7, "failures": 1, "prompt": null,
        "changes": null, "commits": null, "unlisted_changes": 0, "unlisted_commits": 0, "calls_compared": 0, "calls_not_compared": 0,
        "machine": null, "resume": format!("cd /home/me/shop && claude --resume {FIX}"),
    });
    assert_eq!(latest, expected);
}

#[test]
fn a_filter_chooses_conversations_and_leaves_their_counts_whole() {
    let home = week();
    for filter in [
        ["--status", "error"],
        ["--grep", "pytest"],
        ["--since", "2026-03-02T14:03:00Z"],
        ["--conversation", "last"],
        ["-n", "1"],
    ] {
        let lines = home.run(&[&["conversations", LEDGER, "--json"], &filter[..]].concat()).exits(0).lines();
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| (&line["id"], &line["calls"]))),
            [(&json!(short_id(FIX)), &json!(7))]
        );
    }
    home.run(&["conversations", LEDGER, "-n", "2"]).exits(0).says("these are the latest 2");
    home.run(&["conversations", LEDGER, "--tool", "none"]).exits(0).says("no conversation matches");
}

#[test]
fn its_id_the_harnesss_own_and_last_name_it_everywhere() {
    let home = week();
    let commands: [&[&str]; 5] = [
        &["show"],
        &["log", "--conversation"],
        &["conversations", "--conversation"],
        &["export", "--format", "csv", "--conversation"],
        &["report", "--json", "--conversation"],
    ];
    for command in commands {
        let [by_id, by_own, by_last] = [&short_id(FIX), FIX, "last"]
            .map(|name| home.run(&[command, &[name, LEDGER]].concat()).exits(0).out);
        assert!(by_id.contains("claude-code") && !by_id.contains("codex"), "{by_id}");
        assert_eq!([&by_own, &by_last], [&by_id; 2]);
    }
    home.run(&["show", "0123abcd", LEDGER]).exits(2).says("no call or conversation is called 0123abcd");
    home.run(&["show", "last"]).exits(3).says("run `arcaeon-adapter setup`");
}

#[test]
fn a_session_in_which_nothing_happened_is_no_conversation() {
    let home = Home::new();
    Agent::new(&home, "busy", "shop").runs("ls");
    Agent::new(&home, "idle", "shop").fire("SessionStart", json!({})).ends();
    assert_eq!(ids(home.run(&["conversations", "--json"])), [short_id("busy")]);
}

#[test]
fn the_command_that_resumes_is_quoted_and_needs_the_id_to_have_been_kept() {
    let home = Home::new();
    Agent { flags: &[], ..Agent::new(&home, "digests", "shop") }.is_asked("hello");
    Agent::new(&home, "--dangerously-skip-permissions", "shop").is_asked("hello");
    Agent::new(&home, "a; rm x", "it's").is_asked("hello");
    let lines = home.run(&["conversations", "--json"]).exits(0).lines();
    assert_eq!([&lines[1]["resume"], &lines[2]["resume"]], [&Value::Null; 2]);
    #[cfg(unix)]
    assert_eq!(
        shell_words::split(lines[0]["resume"].as_str().unwrap()).unwrap(),
        ["cd", &spelled(&home, "it's"), "&&", "claude", "--resume", "a; rm x"]
    );
}

/// A conversation in each of some places, sealed, and a call that only a proxy saw.
fn all_over() -> Home {
    let home = Home::new();
    make_repository(&home, "shop", "main");
    make_repository(&home, "shop2", "main");
    make_worktree(&home, "shop", "fix", "fix");
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    for folder in ["shop/src", "fix", "shop2", "notes/old", "notes2"] {
        Agent { flags: &["--seal", recipient.trim()], ..Agent::new(&home, folder, folder) }
            .is_asked("hello")
            .runs(&format!("ls {folder}."))
            .ends();
    }
    run(&mut home.command(&[&["--raw", "--"], &SERVER[..]].concat()), format!("{CALL}\n").as_bytes())
        .exits(0);
    home
}

#[test]
fn here_is_this_repository_with_its_worktrees_or_else_this_folder_for_every_reader() {
    let home = all_over();
    let (key, all) = (spelled(&home, "key"), ["shop/src", "fix", "shop2", "notes/old", "notes2"]);
    for (folder, expected) in [
        ("shop", &all[..2]),
        ("shop/src", &all[..2]),
        ("fix", &all[..2]),
        ("shop2", &all[2..3]),
        ("notes", &all[3..4]),
    ] {
        let here = |arguments: &[&str]| {
            run_in(&home, folder, &[arguments, &["--here", "--identity", &key]].concat()).exits(0)
        };
        let named = |text: String| {
            Vec::from_iter(all.into_iter().filter(|name| text.contains(&format!("ls {name}."))))
        };
        assert_eq!(named(here(&["log"]).says("--here leaves out 1 call whose directory").out), expected);
        assert_eq!(named(here(&["export", "--format", "jsonl", "--payloads"]).out), expected);
        assert_eq!(named(here(&["show", "last"]).out), expected[expected.len() - 1..]);
        assert_eq!(named(here(&["log", "--conversation", "last"]).out), expected[expected.len() - 1..]);
        assert_eq!(
            ids(here(&["conversations", "--json"])),
            Vec::from_iter(expected.iter().rev().map(|name| short_id(name)))
        );
        let report = here(&["report", "--json", "--html", "page.html", "--payloads"]).json();
        assert_eq!(
            [&report["calls"], &report["conversation_count"], &report["sessions"]],
            [&json!(expected.len()); 3]
        );
        let page = home.read(format!("{folder}/page.html"));
        assert_eq!(Vec::from_iter(all.into_iter().filter(|name| page.contains(&short_id(name)))), expected);
        assert!(
            page.contains("Only what matches")
                && page.find("id=\"conversations\"") < page.find("id=\"findings\"")
        );
        assert_eq!(named(page), expected);
    }
    run_in(&home, "shop2", &["show", &short_id("fix"), "--here"])
        .exits(2)
        .says("no call or conversation here");
    run_in(&home, "fix", &["erase", "--here", "--yes", "--identity", &key]).exits(0);
    let left = home.run(&["log", "--identity", "key"]).exits(0).out;
    assert_eq!(
        Vec::from_iter(all.into_iter().filter(|name| left.contains(&format!("ls {name}.")))),
        all[2..]
    );
}

/// A log of one segment for each list of rows.
fn rotated(segments: &[Vec<Value>]) -> Home {
    let home = Home::new();
    for rows in segments {
        let mut opening = home.rows();
        opening.iter_mut().for_each(|row| row["ts"] = rows[0]["ts"].clone());
        home.write(LEDGER, chained(&[&opening[..], rows].concat()));
        home.run(&["rotate", LEDGER]).exits(0);
    }
    home
}

#[test]
fn a_conversation_that_was_resumed_months_later_is_counted_whole() {
    let part = |id: &str, start: &str| {
        Session::new("claude-code", id, "shop", "main", start).is_asked(start).runs("ls", "ok", 1, "").ends()
    };
    let today = (chrono::Utc::now() - chrono::TimeDelta::hours(1)).to_rfc3339();
    let home = rotated(&[
        part("other", "2025-01-10T09:00:00Z"),
        part("long", "2025-03-10T09:00:00Z"),
        part("between", "2025-05-10T09:00:00Z"),
        part("short", &today),
        part("long", &today.replace("+00:00", "-00:10")),
    ]);
    let latest = home.run(&["conversations", LEDGER, "-n", "1", "--json"]).exits(0).json();
    assert_eq!(
        [&latest["id"], &latest["calls"], &latest["prompt"]],
        [&json!(short_id("long")), &json!(2), &json!("2025-03-10T09:00:00Z")]
    );
    assert_eq!(home.run(&["show", "last", LEDGER, "--json"]).exits(0).json()["calls"], 2);
    assert_eq!(
        ids(home.run(&["conversations", LEDGER, "--json"])),
        ["long", "short", "between", "other"].map(short_id)
    );
    assert_eq!(
        home.run(&["conversations", LEDGER, "--until", "2025-04-01", "--json"]).exits(0).lines()[0]["calls"],
        2
    );
}
