//! What a developer uses every day: `setup`, and the readers that answer questions about conversations.

mod conversations;
mod places;
mod recap;
mod replies;
#[cfg(unix)]
mod screens;
mod setup;
mod status;
mod uninstall;
mod week;

use crate::support::*;

/// One conversation of a harness, whose events go to `hook`.
pub struct Agent<'a> {
    pub home: &'a Home,
    pub harness: &'a str,
    pub session: &'a str,
    /// Where it works, from the home folder.
    pub folder: &'a str,
    pub flags: &'a [&'a str],
}

impl<'a> Agent<'a> {
    /// Claude Code, with its payloads in the rows of the user's own ledger.
    pub fn new(home: &'a Home, session: &'a str, folder: &'a str) -> Self {
        Self { home, harness: "claude-code", session, folder, flags: &["--raw"] }
    }

    pub fn fire(&self, name: &str, mut event: Value) -> &Self {
        std::fs::create_dir_all(self.home.path(self.folder)).unwrap();
        (event["hook_event_name"], event["session_id"]) = (name.into(), self.session.into());
        event["cwd"] = json!(self.home.path(self.folder));
        let mut hook = self.home.command(&[&["hook", self.harness], self.flags].concat());
        assert_eq!(run(&mut hook, event.to_string().as_bytes()).exits(0).err, "");
        self
    }

    pub fn is_asked(&self, prompt: &str) -> &Self {
        self.fire("UserPromptSubmit", json!({"prompt": prompt}))
    }

    pub fn calls(&self, tool: &str, input: Value, response: Value) -> &Self {
        let id = format!("toolu_{}", uuid::Uuid::new_v4().simple());
        let event =
            json!({"tool_name": tool, "tool_use_id": id, "tool_input": input, "tool_response": response});
        self.fire("PreToolUse", event.clone()).fire("PostToolUse", event)
    }

    pub fn runs(&self, command: &str) -> &Self {
        self.calls("Bash", json!({"command": command}), json!({"stdout": ""}))
    }

    pub fn says(&self, reply: &str) -> &Self {
        self.fire("Stop", json!({"last_assistant_message": reply}))
    }

    pub fn ends(&self) -> &Self {
        self.fire("SessionEnd", json!({}))
    }
}

/// Makes as much of a git repository as tells its root and its branch.
pub fn make_repository(home: &Home, root: &str, branch: &str) {
    home.write(format!("{root}/.git/HEAD"), format!("ref: refs/heads/{branch}\n"));
}

pub fn make_worktree(home: &Home, main: &str, root: &str, branch: &str) {
    let own = format!("{main}/.git/worktrees/{root}");
    home.write(format!("{own}/HEAD"), format!("ref: refs/heads/{branch}\n"));
    home.write(format!("{own}/commondir"), "../..\n");
    home.write(format!("{root}/.git"), format!("gitdir: {}\n", home.path(own).display()));
}

/// A path in the home folder, as rows spell it.
pub fn spelled(home: &Home, name: &str) -> String {
    home.path(name).canonicalize().unwrap().to_str().unwrap().trim_start_matches(r"\\?\").into()
}

pub fn run_in(home: &Home, folder: &str, arguments: &[&str]) -> Ran {
    run(home.command(arguments).current_dir(home.path(folder)), b"")
}

pub fn own_rows(home: &Home) -> Vec<Value> {
    home.rows_of(home.default_ledger())
}

/// The id that readers print for the conversation with this session id.
pub fn short_id(session: &str) -> String {
    digest(&json!(session)).rsplit(':').next().unwrap()[..8].into()
}
