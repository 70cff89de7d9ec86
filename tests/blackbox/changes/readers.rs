//! What each reader shows of changes. `everyday/screens.rs` has their whole screens.

use super::*;

fn worked_in(home: &Home, command: &str) -> String {
    let agent = Worker::new(home, "s");
    agent.is_asked("Work");
    agent.runs("touch unrelated");
    let call = agent.starts("./script");
    shell(home, "shop", command);
    agent.ends(call);
    agent.says("Done").ends();
    of(&own_rows(home), "tool_call")[1]["chain"].as_str().unwrap().into()
}

#[test]
fn each_reader_has_the_files_and_the_commits_and_takes_the_filter() {
    let home = shop();
    let reference = worked_in(&home, &format!("rm legacy.py unrelated && {}", commit('a', "Drop it")));
    let read = |arguments: &[&str]| run_in(&home, "shop", arguments).exits(0);
    let call = read(&["show", &reference, "--json"]).json();
    assert_eq!(
        (listed(&call), &call["commits"][0]["subject"]),
        ("deleted legacy.py, deleted unrelated".into(), &json!("Drop it"))
    );
    for conversation in [read(&["show", "last", "--json"]).json(), read(&["conversations", "--json"]).json()]
    {
        assert_eq!(
            (listed(&conversation), &conversation["commits"]),
            ("deleted legacy.py".into(), &call["commits"])
        );
    }
    read(&["show", "last", "--markdown"]).says("- Deleted `legacy.py`\n- Commit `aaaaaaa` `Drop it`");

    let filtered = |arguments: &[&str]| read(&[arguments, &["--file", "legacy.py"]].concat());
    assert_eq!(
        filtered(&["log"]).says("(deleted legacy.py, unrelated; commit aaaaaaa)").out.lines().count(),
        1
    );
    assert_eq!(filtered(&["log", "--json"]).json()["chain"], reference);
    assert_eq!(filtered(&["report", "--json"]).json()["calls"], 1);
    assert_eq!(filtered(&["conversations", "--json"]).lines().len(), 1);
    assert_eq!(read(&["conversations", "--json", "--file", "src"]).out, "");
    let exported = filtered(&["export", "--format", "jsonl", "--payloads"]).json();
    assert_eq!((&exported["files_changed"], &exported["commits_made"]), (&json!(2), &json!(1)));
    assert_eq!(listed(&serde_json::from_str(exported["changes"].as_str().unwrap()).unwrap()), listed(&call));
    for format in ["csv", "jsonl", "otlp"] {
        read(&["export", "--format", format, "--payloads"]).says("legacy.py");
        assert!(!read(&["export", "--format", format]).says("work_tree").out.contains("legacy.py"));
    }
    read(&["report", "--html", "../counts.html"]);
    read(&["report", "--html", "../lists.html", "--payloads"]);
    assert!(
        home.read("counts.html").contains("3 file changes · 1 commit")
            && !home.read("counts.html").contains("legacy")
    );
    assert!(home.read("lists.html").contains("<summary>deleted legacy.py; commit aaaaaaa</summary>"));
}

#[test]
fn a_script_that_changes_a_harnesss_settings_is_worth_a_look() {
    let home = shop();
    worked_in(&home, "mkdir .claude && echo {} >.claude/settings.json");
    home.run(&["show", "last"]).exits(0).says("settings, or the recorder's, changed during Bash: ./script");
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_stays_text_and_one_that_is_not_utf_8_is_found_by_its_bytes() {
    use std::os::unix::ffi::OsStrExt;
    let home = shop();
    let names = r#"touch "$(printf '\033[2J<img>`x`')" "$(printf 'caf\351')" 'caf\xe9' "#;
    let reference = worked_in(&home, &format!("{names} && {}", commit('a', "\\033[2J<img>")));
    let html = ["report", "--html", "page.html", "--payloads"];
    for arguments in
        [&["log"][..], &["show", &reference], &["show", "last"], &["conversations"], &["why", "shop"], &html]
    {
        let text = home.run(arguments).exits(0).out + &home.read("page.html");
        assert!(
            text.contains("\\u001b[2J") && text.contains("caf\\xe9") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert!(!home.read("page.html").contains("<img"));
    home.run(&["show", "last", "--markdown"]).says("`` \\u001b[2J<img>`x` ``");
    let found = run(home.command(&["why", "--json"]).arg(std::ffi::OsStr::from_bytes(b"shop/caf\xe9")), b"")
        .exits(0)
        .json();
    assert_eq!(
        (found["changes"].as_array().unwrap().len(), &found["changes"][0]["path_hex"]),
        (1, &json!("636166e9"))
    );
    assert_eq!(listed(&home.run(&["show", "last", "--json"]).json()).matches("caf\\xe9").count(), 2);
}

#[test]
fn a_conversations_net_changes_hold_with_overlaps_and_with_changes_outside_calls() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("Work");
    home.write("shop/by-a-job", "");
    agent.runs("rm by-a-job; touch again twice");
    shell(&home, "shop", "rm again");
    let long = agent.starts("long");
    home.write("shop/early", "");
    agent.runs("rm twice; touch again; echo more >early");
    agent.ends(long);
    home.write("shop/last", "");
    agent.says("Done");
    assert_eq!(
        listed(&home.run(&["show", "last", "--json"]).json()),
        "created again, created early, created last"
    );
}

#[test]
fn only_a_secret_of_a_known_shape_is_masked_in_a_path() {
    let home = shop();
    let (hashed, token) =
        ("src/index-4f3a9c1be27d4f3a9c1be27d4f3a9c1b.js", format!("ghp_{}", "q7Zk".repeat(9)));
    worked_in(&home, &format!("touch {hashed} src/{token}"));
    let summary = home.run(&["show", "last", "--markdown"]).exits(0).says(hashed).says("src/<redacted>").out;
    assert!(!summary.contains(&token) && !summary.contains("model's vendor"), "{summary}");
    why(&home, &["src", "--reveal"]).says(&token);
}

#[cfg(target_os = "linux")]
#[test]
fn status_says_if_no_snapshot_can_be_kept() {
    let home = shop();
    home.write(".claude/settings.json", "{}");
    home.run(&["setup", "--yes"]).exits(0);
    home.write(".cache", "");
    home.run(&["status"]).exits(1).says("To fix: no changes on disk are recorded");
}
