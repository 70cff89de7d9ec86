//! A developer's ledger with fixed dates: three conversations in two repositories, whose payloads are in the rows.

use super::*;

pub const FIX: &str = "7d1c0a52-93be-4f06-8a41-5c2e9b7f3d18";

/// The rows of one hook session.
pub struct Session {
    rows: Vec<Value>,
    common: Value,
    id: String,
    at: chrono::DateTime<chrono::Utc>,
    calls: u64,
}

impl Session {
    pub fn new(harness: &str, id: &str, project: &str, branch: &str, start: &str) -> Self {
        let root = format!("/home/me/{project}");
        let common = json!({
            "seam": "harness-hook", "server": harness, "session": format!("{id}-{start}"), "harness_session_digest": digest(&json!(id)),
            "directory": root, "repository": root, "branch": branch,
        });
        let mut session =
            Self { rows: Vec::new(), common, id: id.into(), at: start.parse().unwrap(), calls: 0 };
        session.add("session_begin", json!({}), &[]);
        session
    }

    fn add(&mut self, evt: &str, mut row: Value, payloads: &[(&str, Value)]) -> &mut Self {
        self.at += chrono::TimeDelta::seconds(17);
        row.as_object_mut().unwrap().extend(self.common.as_object().unwrap().clone());
        (row["evt"], row["seq"]) = (evt.into(), (self.rows.len() + 1).into());
        (row["ts"], row["started"]) =
            (json!(self.at.format("%FT%TZ").to_string()), json!(self.at.format("%FT%T%.3fZ").to_string()));
        for (key, payload) in payloads {
            (row[format!("{key}_digest")], row[key]) = (digest(payload).into(), payload.clone());
        }
        self.rows.push(row);
        self
    }

    pub fn is_asked(&mut self, prompt: &str) -> &mut Self {
        let id = json!(self.id);
        self.add("user_prompt", json!({}), &[("prompt", prompt.into()), ("resume_id", id)])
    }

    pub fn calls(&mut self, tool: &str, mut fields: Value, arguments: Value, result: Value) -> &mut Self {
        self.calls += 1;
        (fields["tool"], fields["call"]) = (tool.into(), self.calls.into());
        self.add("tool_call", fields, &[("args", arguments), ("result", result)])
    }

    pub fn runs(&mut self, command: &str, status: &str, ms: u64, output: &str) -> &mut Self {
        self.calls(
            "Bash",
            json!({"status": status, "ms": ms}),
            json!({"command": command}),
            json!({"stdout": output}),
        )
    }

    /// Gives the last row what `--changes` would have found. A change is its kind and its path, and a commit its id and its subject.
    #[cfg(unix)]
    pub fn changed(&mut self, files: &[(&str, &str)], commits: &[(&str, &str)]) -> &mut Self {
        let file = |(change, path): &(&str, &str)| {
            let hash = byte_digest(path.as_bytes());
            json!({"path": path, "change": change, "size": 40 * path.len(), "sha256": hash.rsplit(':').next()})
        };
        let commit = |(id, subject): &(&str, &str)| json!({"id": id, "subject": subject, "repository": "", "shared": false});
        let list = json!({
            "root": self.common["repository"], "changes": Value::from_iter(files.iter().map(file)),
            "commits": Value::from_iter(commits.iter().map(commit)),
        });
        let row = self.rows.last_mut().unwrap();
        for kind in ["created", "modified", "deleted"] {
            row[format!("files_{kind}")] = files.iter().filter(|(change, _)| *change == kind).count().into();
        }
        (row["compared"], row["commits_made"]) = ("work_tree".into(), commits.len().into());
        (row["changes_digest"], row["changes"]) = (digest(&list).into(), list);
        self
    }

    pub fn says(&mut self, reply: &str) -> &mut Self {
        self.add("agent_reply", json!({}), &[("reply", reply.into())])
    }

    pub fn ends(&mut self) -> Vec<Value> {
        let end = json!({"reason": "harness_end", "calls": self.calls, "rows_before_end": self.rows.len()});
        std::mem::take(&mut self.add("session_end", end, &[]).rows)
    }
}

pub fn week() -> Home {
    let ok = |ms: u64| json!({"status": "ok", "ms": ms});
    let cart = "/home/me/shop/src/cart.py";
    let earlier = Session::new(
        "gemini",
        "c41f6e09-27aa-4d53-b1c8-0e9d3a7b5f62",
        "shop",
        "main",
        "2026-02-10T09:00:00Z",
    )
    .is_asked("What does the checkout do when a card is declined?")
    .calls("read_file", ok(3), json!({"file_path": cart}), json!("def total(lines): ..."))
    .says("It keeps the cart, and shows the bank's message.")
    .ends();
    let patch = "*** Begin Patch\n*** Update File: /home/me/website/pages/index.html\n@@\n-<h1>Welcom</h1>\n+<h1>Welcome</h1>\n*** End Patch\n";
    let typo = Session::new(
        "codex",
        "019c3b7e-5a10-7c22-9f4d-6b8e1d0a2c37",
        "website",
        "main",
        "2026-03-02T11:30:00Z",
    )
    .is_asked("Fix the typo in the heading of the home page")
    .runs("rg -n Welcom", "ok", 60, "pages/index.html:12:<h1>Welcom</h1>")
    .calls("apply_patch", ok(9), json!({"command": patch}), json!("Success."))
    .says("The heading now reads Welcome.")
    .ends();
    let (old, new) = (
        "def total(lines):\n    return sum(round(line.price * line.count, 2) for line in lines)\n",
        "def total(lines):\n    return round(sum(line.price * line.count for line in lines), 2)\n",
    );
    let tests = "python3 -m pytest -q /home/me/shop/tests/test_cart.py";
    let fix = Session::new("claude-code", FIX, "shop", "fix/rounding", "2026-03-02T14:00:00Z")
        .is_asked("The total of the cart is off by a cent when there are many cheap items. Find out why, fix it, and run the tests.")
        .runs(tests, "error", 1240, "1 failed, 11 passed")
        .calls("Read", ok(4), json!({"file_path": cart}), json!({"content": old}))
        .calls("Grep", json!({"status": "ok", "ms": 31, "agent_id": "a1", "pairing": "inferred"}), json!({"pattern": "round(", "path": "/home/me/shop/src"}), json!("cart.py"))
        .calls("Edit", ok(12), json!({"file_path": cart, "old_string": old, "new_string": new}), json!({"oldString": old, "newString": new}))
        .runs(tests, "ok", 1180, "12 passed")
        .says("Each line was rounded before the lines were summed, so the errors added up.\n\nThe total is now rounded once, and all 12 tests pass.")
        .is_asked("Push it")
        .runs("cat .env", "ok", 8, &format!("DEBUG=1\nGITHUB_TOKEN=ghp_{}", "q7Zk".repeat(9)))
        .calls("Bash", json!({"status": "cancelled", "reason": "permission_denied", "ms": 2100}), json!({"command": "git push --force origin HEAD"}), json!(null))
        .says("The push was refused, so the fix is only on this machine.")
        .ends();
    let home = Home::new();
    home.write(LEDGER, chained(&[earlier, typo, fix].concat()));
    home
}

/// One conversation that was recorded with `--changes`.
#[cfg(unix)]
pub fn migration() -> Home {
    let models = ["cart", "order", "price", "stock", "user"].map(|name| format!("src/models/{name}.py"));
    let created = models.iter().map(|path| ("created", path.as_str()));
    let files =
        Vec::from_iter([("deleted", "legacy.py"), ("modified", "src/app.py")].into_iter().chain(created));
    let mut session = Session::new("claude-code", FIX, "shop", "main", "2026-03-02T14:00:00Z");
    session.is_asked("Move the models into a package, and commit");
    session.runs("python3 tools/migrate.py", "ok", 310, "").changed(&files, &[]);
    session.add("turn_changes", json!({}), &[]).changed(&[("modified", "server.log")], &[]);
    let commit = ("5e0f2b7c41d9a8e36b1c07d2f4a9e85b3c6d1f70", "Move the models into a package");
    session
        .runs("git add -A && git commit -qm 'Move the models into a package'", "ok", 45, "")
        .changed(&[], &[commit]);
    let home = Home::new();
    home.write(LEDGER, chained(&session.says("The models are in src/models now.").ends()));
    home
}

/// The `REF` of the first call of a tool.
#[cfg(unix)]
pub fn reference_of(home: &Home, tool: &str) -> String {
    home.rows().iter().find(|row| row["tool"] == tool).unwrap()["chain"].as_str().unwrap()[..8].into()
}
