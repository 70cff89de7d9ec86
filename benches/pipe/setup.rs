//! What the settings of `setup` cost: the time of a hook's events, and the disk that a small call takes.

use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::hooks::deliver_event;
use crate::table::{Table, compared, plain};
use crate::{BIN, Bench, own_ledger};

const EVENTS: [&str; 6] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];
const CALLS: u64 = 200;

/// Runs the hook for one event in a repository, and returns how many microseconds that took.
fn fire(bench: &Bench, home: &Path, name: &str, call: u64) -> f64 {
    let event = json!({
        "session_id": "0b7e1c52-93be-4f06-8a41-5c2e9b7f3d18", "hook_event_name": name, "cwd": home.join("shop"),
        "prompt_id": "5c2e9b7f-93be-4f06-8a41-0b7e1c523d18", "permission_mode": "default", "prompt": "", "last_assistant_message": "done",
        "tool_use_id": format!("toolu_{call:024}"), "tool_name": "Bash", "tool_input": {}, "tool_response": {},
    });
    deliver_event(bench.command(BIN).args(["hook", "claude-code"]).env("HOME", home), &event)
}

fn bytes_below(path: &Path) -> u64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| bytes_below(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}

pub fn run(bench: &Bench) {
    if !bench.wants("setup") {
        return;
    }
    let names = ["default", "setup", "no changes"];
    let homes = names.map(|name| bench.path(name));
    for home in &homes {
        std::fs::create_dir_all(home.join("shop/.git")).unwrap();
        std::fs::write(home.join("shop/.git/HEAD"), "ref: refs/heads/main\n").unwrap();
    }
    // `setup` must not reach the configs of whoever runs this, by their variables or in a folder above.
    let above = homes[1].ancestors().map(|folder| folder.join(".mcp.json")).find(|path| path.exists());
    assert!(above.is_none(), "`setup` would edit {above:?}; set CARGO_TARGET_DIR to a folder elsewhere");
    // `setup` leaves a setting that is there as it is.
    let settings = homes[2].join(".config/arcaeon-adapter/settings.toml");
    std::fs::create_dir_all(settings.with_file_name("")).unwrap();
    std::fs::write(settings, "changes = false\n").unwrap();
    for home in &homes[1..] {
        let mut setup = bench.command(BIN);
        setup.args(["setup", "--yes"]).env_clear().env("HOME", home).current_dir(home.join("shop"));
        assert!(setup.stdout(Stdio::null()).status().unwrap().success());
    }
    let table =
        |title, columns, rounds| Table { title, columns, names: names.into(), baseline: names[0], rounds };

    let columns =
        ["start, us", "prompt, us", "before, us", "after, us", "reply, us", "end, us"].map(compared);
    table("One hook event in a repository", &columns, 7 * bench.options.rounds)
        .measure(|index| EVENTS.map(|name| fire(bench, &homes[index], name, 0)).into());

    let columns = [plain("bytes on disk")];
    table("One call with empty arguments and an empty result", &columns, 1).measure(|index| {
        let (home, folder) = (&homes[index], own_ledger(&homes[index]).with_file_name(""));
        let before = bytes_below(&folder);
        for call in 0..CALLS {
            ["PreToolUse", "PostToolUse"].into_iter().for_each(|name| _ = fire(bench, home, name, call));
        }
        fire(bench, home, "SessionEnd", 0);
        vec![(bytes_below(&folder) - before) as f64 / CALLS as f64]
    });
}
