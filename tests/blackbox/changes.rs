//! `--changes`, `why` and `--file`. The repositories here are only git's files; `tests/interop/` has those of the real git.

mod attribution;
mod model;
mod privacy;
mod readers;
mod why;

use std::cell::Cell;

use crate::everyday::{Agent, make_repository, own_rows, run_in};
use crate::support::*;

const FLAGS: &[&str] = &["--raw", "--changes"];

/// A home with the repository `shop`.
fn shop() -> Home {
    let home = Home::new();
    make_repository(&home, "shop", "main");
    home.write("shop/.gitignore", ".env\nbuild/\n");
    for name in ["legacy.py", "src/cart.py", ".env", "build/out"] {
        home.write(format!("shop/{name}"), "old\n");
    }
    home
}

/// A conversation in `shop`, whose calls may overlap.
struct Worker<'a> {
    agent: Agent<'a>,
    calls: Cell<u32>,
}

impl<'a> Worker<'a> {
    fn new(home: &'a Home, session: &'a str) -> Self {
        Self::of(Agent { flags: FLAGS, ..Agent::new(home, session, "shop") })
    }

    fn of(agent: Agent<'a>) -> Self {
        Self { agent, calls: Cell::new(0) }
    }

    /// Returns the event that [`Worker::ends`] needs.
    fn begins(&self, tool: &str, input: Value) -> Value {
        self.calls.set(self.calls.get() + 1);
        let id = format!("{}-{}", self.agent.session, self.calls.get());
        let event = json!({"tool_name": tool, "tool_use_id": id, "tool_input": input});
        self.agent.fire("PreToolUse", event.clone());
        event
    }

    fn starts(&self, command: &str) -> Value {
        self.begins("Bash", json!({"command": command}))
    }

    fn ends(&self, call: Value) {
        self.agent.fire("PostToolUse", call);
    }

    /// Reports a command, and really runs it between its two events.
    fn runs(&self, command: &str) -> &Self {
        let call = self.starts(command);
        shell(self.agent.home, self.agent.folder, command);
        self.ends(call);
        self
    }

    /// Reports an edit, and makes it.
    fn writes(&self, path: &str) -> &Self {
        let real = self.agent.home.path(self.agent.folder).join(path);
        let call = self.begins("Write", json!({"file_path": real, "content": "written\n"}));
        self.agent.home.write(real, "written\n");
        self.ends(call);
        self
    }
}

impl<'a> std::ops::Deref for Worker<'a> {
    type Target = Agent<'a>;

    fn deref(&self) -> &Agent<'a> {
        &self.agent
    }
}

fn shell(home: &Home, folder: &str, command: &str) {
    run(home.program("sh").args(["-c", command]).current_dir(home.path(folder)), b"").exits(0);
}

/// A command that adds to the reflog of the repository here what `git commit` would.
fn commit(digit: char, subject: &str) -> String {
    let entry = format!(
        "{} {} A <a@example.com> 1 +0000\\tcommit: {subject}",
        "0".repeat(40),
        digit.to_string().repeat(40)
    );
    format!("mkdir -p .git/logs && printf '{entry}\\n' >>.git/logs/HEAD")
}

/// `created a, deleted b*`, where a star marks a shared change.
fn listed(list: &Value) -> String {
    let one = |change: &Value| {
        let [kind, path] = ["change", "path"].map(|key| change[key].as_str().unwrap());
        format!("{kind} {path}{}", if change["shared"] == true { "*" } else { "" })
    };
    Vec::from_iter(list["changes"].as_array().into_iter().flatten().map(one)).join(", ")
}

/// For each row of a call or a turn: its tool, what was compared, and its list.
fn recorded(home: &Home) -> Vec<String> {
    let line = |row: &Value| {
        let (tool, compared) =
            (row["tool"].as_str().unwrap_or("turn"), row["compared"].as_str().unwrap_or("-"));
        format!("{tool} {compared} {}", listed(&row["changes"])).trim_end().to_owned()
    };
    own_rows(home)
        .iter()
        .filter(|row| row["evt"] == "tool_call" || row["evt"] == "turn_changes")
        .map(line)
        .collect()
}

fn snapshot_files(home: &Home) -> Vec<std::path::PathBuf> {
    let folder = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let entries = std::fs::read_dir(home.path(folder).join("arcaeon-adapter/snapshots"));
    entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn why(home: &Home, arguments: &[&str]) -> Ran {
    run_in(home, "shop", &[&["why"], arguments].concat())
}
