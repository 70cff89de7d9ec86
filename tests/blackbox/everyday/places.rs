//! Where each call was made.

use super::*;

#[test]
fn a_hooks_rows_say_their_directory_repository_and_branch_and_no_remote() {
    let home = Home::new();
    make_repository(&home, "shop", "main");
    home.write("shop/.git/config", "[remote \"origin\"]\nurl = https://me:hunter2@example.com/shop.git\n");
    make_worktree(&home, "shop", "fix", "fix/rounding");
    home.write("detached/.git/HEAD", format!("{}\n", "a".repeat(40)));
    for folder in ["shop/src", "fix", "detached", "notes"] {
        Agent::new(&home, folder, folder).runs("ls");
    }
    let [shop, src, fix, detached, notes] =
        ["shop", "shop/src", "fix", "detached", "notes"].map(|name| spelled(&home, name));
    let expected = [
        json!([src, shop, null, "main"]),
        json!([fix, shop, fix, "fix/rounding"]),
        json!([detached, detached, null, null]),
        json!([notes, null, null, null]),
    ];
    let place = |row: &&Value| json!(["directory", "repository", "work_tree", "branch"].map(|key| &row[key]));
    for evt in ["session_begin", "tool_call"] {
        assert_eq!(Vec::from_iter(of(&own_rows(&home), evt).iter().map(place)), expected);
    }
    assert!(!home.read(home.default_ledger()).contains("example.com"));
}

#[test]
fn a_call_has_the_branch_on_which_it_began_in_every_export() {
    let home = Home::new();
    make_repository(&home, "shop", "main");
    let agent = Agent::new(&home, "s", "shop");
    agent.runs("git switch -c next");
    make_repository(&home, "shop", "next");
    agent.runs("git status");
    let lines = home.run(&["export", "--format", "jsonl", "--tool", "Bash"]).exits(0).lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["branch"])), ["main", "next"]);
    let shop = spelled(&home, "shop");
    assert_eq!([&lines[0]["directory"], &lines[0]["repository"]], [&json!(shop); 2]);
    let csv = home.run(&["export", "--format", "csv", "--payloads"]).exits(0);
    csv.says(",payloads,directory,repository,branch,").says(&format!(",raw,{shop},{shop},next,"));
    home.run(&["export", "--format", "otlp"]).exits(0).says("vcs.ref.head.name").says("arcaeon.directory");
}

#[test]
fn here_in_a_worktree_has_a_repository_that_lies_in_it() {
    let home = Home::new();
    make_repository(&home, "shop", "main");
    make_worktree(&home, "shop", "fix", "fix");
    make_repository(&home, "fix/vendor", "main");
    Agent::new(&home, "s", "fix/vendor").runs("make");
    run_in(&home, "fix", &["log", "--here"]).exits(0).says("make");
}

#[cfg(unix)]
#[test]
fn a_head_that_is_a_pipe_or_huge_holds_no_hook_up() {
    let home = Home::new();
    home.write("huge/.git/HEAD", format!("ref: refs/heads/{}", "a".repeat(100_000)));
    std::fs::create_dir_all(home.path("pipe/.git")).unwrap();
    assert!(home.program("mkfifo").arg("pipe/.git/HEAD").status().unwrap().success());
    for folder in ["huge", "pipe"] {
        Agent::new(&home, folder, folder).runs("ls");
    }
    let rows = own_rows(&home);
    assert_eq!(Vec::from_iter(of(&rows, "tool_call").iter().map(|row| &row["branch"])), [&Value::Null; 2]);
}
