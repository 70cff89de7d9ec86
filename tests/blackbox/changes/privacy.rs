//! Where the names of changed files are kept, and for how long.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn holders_of(home: &Home, folder: &std::path::Path, text: &str) -> Vec<std::path::PathBuf> {
    files_below(folder).into_iter().filter(|path| home.read(folder.join(path)).contains(text)).collect()
}

#[test]
fn after_setup_no_path_is_in_the_clear_and_erase_removes_the_lists() {
    let home = shop();
    home.run(&["setup", "--yes"]).exits(0);
    let agent = Worker::of(Agent { flags: &[], ..Agent::new(&home, "s", "shop") });
    agent.is_asked("Work");
    let call = agent.starts("./script");
    shell(&home, "shop", &format!("touch merger-plan && {}", commit('a', "merger")));
    agent.ends(call);
    home.write("shop/merger-notes", "");
    agent.writes("merger-draft").runs("touch other").says("Done");
    let state = home.default_ledger().with_file_name("");
    assert_eq!(holders_of(&home, &state, "merger"), [""; 0].map(std::path::PathBuf::from));
    why(&home, &["merger-plan"]).exits(0).says("./script");

    agent.agent.ends();
    home.run(&["pack", "--out", "pack", "--payloads"]).exits(0);
    let elsewhere = holders_of(&home, &home.path(""), "merger");
    assert!(elsewhere.iter().all(|path| path.ends_with(".git/logs/HEAD")), "{elsewhere:?}");

    run_in(&home, "shop", &["erase", "--file", "merger-plan", "--yes"]).exits(0);
    why(&home, &["merger-plan"]).exits(3).says("was erased");
    why(&home, &["other"]).exits(0).says("touch other");
    home.run(&["erase", "--conversation", "s", "--yes"]).exits(0);
    assert!(!home.run(&["export", "--format", "jsonl", "--payloads"]).exits(0).out.contains("merger"));
    home.run(&["verify", "--complete"]).exits(0);
}

#[test]
fn by_default_a_row_has_only_counts_and_a_digest() {
    let home = shop();
    let agent = Worker::of(Agent { flags: &["--changes"], ..Agent::new(&home, "s", "shop") });
    agent.runs("rm legacy.py").says("Done").ends();
    assert!(!home.read(home.default_ledger()).contains("legacy"));
    assert!(of(&own_rows(&home), "tool_call")[0]["changes_digest"].is_string());
    home.run(&["log"]).exits(0).says("(1 file deleted)");
    home.run(&["show", "last"]).exits(0).says("1 change counted, and not listed");
    why(&home, &["legacy.py"]).exits(3).says("only counted");
}

#[test]
fn the_snapshot_is_private_and_goes_with_its_last_conversation() {
    let home = shop();
    let [one, other] = ["one", "other"].map(|session| Worker::new(&home, session));
    one.is_asked("Work");
    other.is_asked("Work");
    let modes =
        snapshot_files(&home).into_iter().map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o600; 2]);
    one.agent.ends();
    assert_eq!(snapshot_files(&home).len(), 2);
    other.agent.ends();
    assert_eq!(snapshot_files(&home).len(), 0);
}

#[test]
fn the_snapshot_of_a_killed_conversation_goes_after_a_day() {
    let home = shop();
    Worker::new(&home, "killed").is_asked("Work");
    let elsewhere = Agent { flags: FLAGS, ..Agent::new(&home, "next", "elsewhere") };
    elsewhere.fire("SessionStart", json!({}));
    assert_eq!(snapshot_files(&home).len(), 2);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(25 * 3600);
    snapshot_files(&home)
        .iter()
        .for_each(|path| std::fs::File::open(path).unwrap().set_modified(long_ago).unwrap());
    elsewhere.fire("SessionStart", json!({}));
    assert_eq!(snapshot_files(&home).len(), 0);
}

#[test]
fn fifos_and_links_in_the_place_of_gits_files_are_not_opened() {
    let home = shop();
    home.write("private/secret", "src/\n");
    let agent = Worker::new(&home, "s");
    agent.is_asked("Work");
    agent.runs("mkdir .git/logs .git/info && mkfifo .git/logs/HEAD .git/info/exclude src/.gitignore && ln -s ../private out");
    agent.runs("rm .gitignore && ln -s ../private/secret .gitignore").runs("touch src/new ../private/new");
    assert_eq!(recorded(&home)[0], "Bash work_tree created out, created src/.gitignore");
    assert_eq!(recorded(&home)[2], "Bash work_tree created src/new");
}
