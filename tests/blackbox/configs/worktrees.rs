//! Project hooks in a linked git worktree and in a subfolder. `tests/agents/test_status.py` has the real harnesses.

use std::path::PathBuf;

use super::TRUST_EVERY_FOLDER;
use crate::support::*;

/// A home with the checkout `main` and its linked worktree `tree`, in git's own layout.
fn home_with_worktree() -> Home {
    let home = Home::new();
    home.write("main/.git/worktrees/tree/gitdir", format!("{}\n", home.path("tree/.git").display()));
    home.write("tree/.git", format!("gitdir: {}\n", home.path("main/.git/worktrees/tree").display()));
    home.write("tree/sub/file", "");
    let main = json!(home.path("main"));
    home.write(".codex/config.toml", format!("[projects.{main}]\ntrust_level = 'trusted'\n"));
    home
}

fn within(home: &Home, folder: &str, arguments: &[&str]) -> Ran {
    run(home.command(arguments).envs(TRUST_EVERY_FOLDER).current_dir(home.path(folder)), b"")
}

fn install(home: &Home, folder: &str, name: &str) -> Ran {
    within(home, folder, &["wrap", name, "--hooks", "--scope", "project"]).exits(0)
}

#[track_caller]
fn state(home: &Home, folder: &str, name: &str, code: i32) -> Value {
    within(home, folder, &["status", name, "--json"]).exits(code).json()["harnesses"][0]["state"].take()
}

fn all_files(home: &Home) -> Vec<PathBuf> {
    let mut files = files_below(&home.path(""));
    files.sort();
    files
}

#[test]
fn in_a_worktree_hooks_go_into_the_file_that_the_harness_reads() {
    for (name, path, expected) in [
        ("claude-code", "main/.claude/settings.local.json", "recorded"),
        ("codex", "main/.codex/hooks.json", "untrusted"),
        ("gemini", "tree/sub/.gemini/settings.json", "recorded"),
        ("copilot", "tree/.github/hooks/arcaeon-adapter-copilot.json", "recorded"),
        ("opencode", "tree/.opencode/plugins/arcaeon-adapter.js", "recorded"),
    ] {
        let home = home_with_worktree();
        let before = all_files(&home);
        within(&home, "tree/sub", &["wrap", name, "--hooks", "--scope", "project", "--dry-run"]).exits(0);
        assert_eq!(all_files(&home), before);
        install(&home, "tree/sub", name).says("1 change made");
        assert!(home.path(path).exists(), "{path}");
        assert_eq!(state(&home, "tree/sub", name, 0), expected);
        within(&home, "tree/sub", &["unwrap"]).exits(0).says("1 change made");
        assert_eq!(all_files(&home), before);
    }
}

#[test]
fn codex_reads_the_main_checkouts_hooks_only_in_a_worktree_that_has_its_folder() {
    let home = home_with_worktree();
    install(&home, "main", "codex");
    assert_eq!(state(&home, "tree", "codex", 1), "not_read");
    within(&home, "tree", &["status"]).says("run `arcaeon-adapter wrap codex --hooks --scope project`");
    install(&home, "tree", "codex").says("only then does Codex run");
    assert_eq!(state(&home, "tree", "codex", 0), "untrusted");
}

#[test]
fn codex_hooks_in_the_worktrees_own_file_are_not_read_and_are_still_unwrapped() {
    let home = home_with_worktree();
    let before = all_files(&home);
    within(&home, "tree", &["wrap", "--hooks", "--config", ".codex/hooks.json"]).exits(0);
    assert_eq!(state(&home, "tree", "codex", 1), "not_read");
    let advice = install(&home, "tree", "codex").says("/hooks in Codex").out;
    assert!(!advice.contains("in this folder"), "{advice}");
    within(&home, "tree", &["unwrap"]).exits(0).says("2 changes made");
    assert_eq!(all_files(&home), before);
}

#[test]
fn a_file_that_is_not_read_in_a_subfolder_is_a_finding_unless_the_users_hooks_record() {
    let home = home_with_worktree();
    install(&home, "tree", "gemini");
    assert_eq!(state(&home, "tree", "gemini", 0), "recorded");
    assert_eq!(state(&home, "tree/sub", "gemini", 1), "not_read");
    within(&home, "tree/sub", &["wrap", "gemini", "--hooks"]).exits(0);
    let found = within(&home, "tree/sub", &["status", "gemini", "--json", "--strict"]).exits(0).json();
    assert_eq!([&found["harnesses"][0]["scope"], &found["servers"][1]["state"]], ["user", "disabled"]);
}

#[test]
fn a_server_that_claude_code_has_disabled_for_the_main_checkout_is_disabled_in_its_worktrees() {
    let home = home_with_worktree();
    let projects = json!({home.path("main").to_str().unwrap(): {"disabledMcpServers": ["a"]}});
    home.write(
        ".claude.json",
        json!({"mcpServers": {"a": {"command": "a"}}, "projects": projects}).to_string(),
    );
    assert_eq!(
        within(&home, "tree", &["status", "--json"]).exits(0).json()["servers"][0]["state"],
        "disabled"
    );
}

#[test]
fn only_a_worktree_that_its_repository_knows_leads_to_another_checkout() {
    let back_link = "main/.git/worktrees/tree/gitdir";
    let cases: [(&[(&str, &str)], &str); 5] = [
        (
            &[
                ("tree/.git", "gitdir: ../main/.git/worktrees/tree\r\n"),
                (back_link, "../../../../tree/.git\n"),
            ],
            "main",
        ),
        (&[(back_link, "/elsewhere/.git\n")], "tree"),
        (
            &[("tree/.git", "gitdir: ../main/.git/modules/tree\n"), ("main/.git/modules/tree/HEAD", "")],
            "tree",
        ),
        (
            &[
                ("tree/.git", "gitdir: ../bare/worktrees/tree\n"),
                ("bare/worktrees/tree/gitdir", "../../../tree/.git"),
            ],
            "tree",
        ),
        (&[("tree/.git", "\0")], "tree"),
    ];
    for (files, checkout) in cases {
        let home = home_with_worktree();
        files.iter().for_each(|(path, text)| home.write(path, text));
        install(&home, "tree", "claude-code");
        assert!(home.path(checkout).join(".claude/settings.local.json").exists(), "{files:?}");
    }
}
