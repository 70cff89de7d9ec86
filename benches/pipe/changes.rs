//! What `--changes` adds to a hook's events, beside `git status` in the same work tree.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::hooks::deliver_event;
use crate::table::{Table, compared, plain};
use crate::tools::time_with_input;
use crate::{BIN, Bench};

const FILES_A_FOLDER: usize = 20;
const IGNORE_RULES: &str =
    "/target\n/dist\nnode_modules/\n__pycache__/\n.venv/\n*.egg-info/\n*.pyc\n*.log\n.env\n";

fn git(bench: &Bench, tree: &Path, words: &str) -> Command {
    let mut git = bench.command("git");
    git.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]);
    git.args(words.split(' ')).current_dir(tree).stdout(Stdio::null());
    git
}

fn microseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.status().unwrap().success());
    start.elapsed().as_secs_f64() * 1e6
}

/// A work tree of small files in two levels of folders.
fn work_tree(bench: &Bench, files: usize) -> PathBuf {
    let tree = bench.path(&format!("tree of {files}"));
    for number in 0..files {
        let folder =
            tree.join(format!("package_{}/module_{}", number / 1000, number % 1000 / FILES_A_FOLDER));
        if number % FILES_A_FOLDER == 0 {
            std::fs::create_dir_all(&folder).unwrap();
        }
        std::fs::write(folder.join(format!("source_file_{number}.py")), "").unwrap();
    }
    std::fs::write(tree.join(".gitignore"), IGNORE_RULES).unwrap();
    microseconds(&mut git(bench, &tree, "init -q"));
    tree
}

fn hook(bench: &Bench, has_changes: bool) -> Command {
    let mut hook = bench.command(BIN);
    hook.args(["hook", "claude-code", "--ledger"]).arg(bench.path(&format!("changes-{has_changes}.jsonl")));
    hook.args(has_changes.then_some("--changes"));
    hook
}

/// The reads have a session of their own, which is as long with the flag as without it.
fn event(tree: &Path, name: &str, tool: &str, call: u64) -> Value {
    json!({
        "session_id": tree.join(if tool == "Read" { tool } else { "" }), "hook_event_name": name, "cwd": tree, "prompt": "Work", "tool_use_id": format!("toolu_{call:024}"),
        "tool_name": tool, "tool_input": {"file_path": tree.join("edited")},
    })
}

/// What the last row of the ledger says was compared.
fn last_compared(bench: &Bench) -> Value {
    let ledger = std::fs::read_to_string(bench.path("changes-true.jsonl")).unwrap();
    serde_json::from_str::<Value>(ledger.lines().next_back().unwrap()).unwrap()["compared"].clone()
}

fn beside_git(bench: &Bench, files: usize) {
    let tree = work_tree(bench, files);
    // Git reads a file again for as long as it is no older than the index, in whole seconds.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    ["add -A", "commit -qm First", "status --porcelain"]
        .into_iter()
        .for_each(|words| _ = microseconds(&mut git(bench, &tree, words)));
    for (flag, tool) in [(false, "Read"), (true, "Read"), (true, "")] {
        deliver_event(&mut hook(bench, flag), &event(&tree, "UserPromptSubmit", tool, 0));
    }
    let mut calls = 0;
    let mut call = |has_changes: bool, tool: &str| {
        calls += 1;
        let fire = |name| deliver_event(&mut hook(bench, has_changes), &event(&tree, name, tool, calls));
        let before = fire("PreToolUse");
        if tool != "Read" {
            std::fs::write(tree.join("edited"), calls.to_string()).unwrap();
        }
        vec![before, fire("PostToolUse")]
    };
    let (columns, rounds) = (["before, us", "after, us"].map(compared), 7 * bench.options.rounds);
    let title = format!("A call that changes one of {files} files");
    let names = vec!["git status", "Bash", "Write"];
    Table { title: &title, columns: &columns, names: names.clone(), baseline: names[0], rounds }.measure(
        |index| {
            if index == 0 {
                return vec![microseconds(&mut git(bench, &tree, "status --porcelain")); 2];
            }
            let times = call(true, names[index]);
            assert_eq!(last_compared(bench), ["work_tree", "named_files"][index - 1]);
            times
        },
    );
    let (title, names) = (format!("A call that reads one of {files} files"), vec!["without", "--changes"]);
    Table { title: &title, columns: &columns, names, baseline: "without", rounds }
        .measure(|index| call(index == 1, "Read"));
}

fn over_the_budget(bench: &Bench, files: usize) {
    let tree = work_tree(bench, files);
    let names = vec!["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
    let (title, columns) = (format!("A turn among {files} files"), [plain("ms"), plain("peak MiB")]);
    let mut turns = 0;
    // Each event needs those before it, so a whole turn is run for each figure.
    Table { title: &title, columns: &columns, names: names.clone(), baseline: names[0], rounds: 3 }.measure(
        |index| {
            turns += 1;
            let mut figures = Vec::from_iter(names.iter().map(|name| {
                let figures = time_with_input(
                    &mut hook(bench, true),
                    event(&tree, name, "Bash", turns).to_string().as_bytes(),
                );
                match *name {
                    "PreToolUse" => std::fs::write(tree.join("edited"), turns.to_string()).unwrap(),
                    "PostToolUse" => assert_eq!(last_compared(bench), "over_budget"),
                    "Stop" => assert_eq!(last_compared(bench), "work_tree"),
                    _ => {}
                }
                figures
            }));
            figures.swap_remove(index)
        },
    );
}

pub fn run(bench: &Bench) {
    if bench.wants("changes") {
        [2000, 50_000].into_iter().for_each(|files| beside_git(bench, files));
    }
    if bench.wants("monorepo") {
        over_the_budget(bench, 500_000);
    }
}
