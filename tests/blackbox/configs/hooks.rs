//! Installing, upgrading and removing each harness's hooks.

use std::fs;
use std::path::{Path, PathBuf};

use super::{TRUST_EVERY_FOLDER, gemini_trusts};
use crate::support::*;

/// Each harness, with the user's file of hooks and the project's.
const HARNESSES: [(&str, &str, &str); 7] = [
    ("claude-code", ".claude/settings.json", ".claude/settings.local.json"),
    ("codex", ".codex/hooks.json", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json", ".gemini/settings.json"),
    ("copilot", ".copilot/hooks/arcaeon-adapter-copilot.json", ".github/hooks/arcaeon-adapter-copilot.json"),
    ("vscode", ".copilot/hooks/arcaeon-adapter-vscode.json", ".github/hooks/arcaeon-adapter-vscode.json"),
    ("cursor", ".cursor/hooks.json", ".cursor/hooks.json"),
    ("opencode", ".config/opencode/plugins/arcaeon-adapter.js", ".opencode/plugins/arcaeon-adapter.js"),
];
const GONE: &str = "/gone/arcaeon-adapter";

/// Each harness in each scope, with the file's path from the home folder.
fn installs() -> impl Iterator<Item = (&'static str, &'static str, String)> {
    HARNESSES.into_iter().flat_map(|(name, user, project)| {
        [(name, "user", user.into()), (name, "project", format!("repo/{project}"))]
    })
}

fn home_with_project() -> Home {
    let home = Home::new();
    home.write("repo/.git/HEAD", "");
    home
}

/// A home whose project Codex trusts. Only Codex has no variable for that, and its file makes it count as installed.
fn home_for(harness: &str) -> Home {
    let home = home_with_project();
    if harness == "codex" {
        home.write(
            ".codex/config.toml",
            format!("projects.{}.trust_level = 'trusted'", json!(home.path("repo"))),
        );
    }
    home
}

fn in_project(home: &Home, arguments: &[&str]) -> Ran {
    run(home.command(arguments).envs(TRUST_EVERY_FOLDER).current_dir(home.path("repo")), b"")
}

/// Every file and folder below `folder`, with the files' contents.
fn tree(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        found.push((path.clone(), fs::read_to_string(&path).unwrap_or_default()));
        if path.is_dir() {
            found.extend(tree(&path));
        }
    }
    found.sort();
    found
}

fn settings(home: &Home, path: &str) -> Value {
    serde_json::from_str(&home.read(path)).unwrap()
}

/// Makes a file's handlers name another program, as if the binary had since been moved.
fn name_a_gone_program(home: &Home, path: &str) {
    let found = in_project(home, &["status", "--json"]).json();
    let program = found["servers"][0]["wrapper"].to_string();
    home.write(path, home.read(path).replace(program.trim_matches('"'), GONE));
}

#[test]
fn hooks_are_installed_seen_and_removed_without_a_trace() {
    for (name, scope, path) in installs() {
        let home = home_for(name);
        // The state folder stays, and so does what git was told to ignore.
        fs::create_dir_all(super::backups::folder(&home).parent().unwrap()).unwrap();
        home.write("repo/.git/info/exclude", ".made-by-arcaeon-adapter\n**/.claude/settings.local.json\n");
        let before = tree(&home.path(""));
        let wrap = ["wrap", name, "--hooks", "--scope", scope];
        in_project(&home, &[&wrap[..], &["--dry-run"]].concat()).exits(0).says("1 change not made");
        assert_eq!(tree(&home.path("")), before);

        in_project(&home, &wrap).exits(0).says("1 change made");
        assert!(home.read(&path).contains("arcaeon-adapter"), "{path}");
        in_project(&home, &wrap).exits(0).says("Nothing to change");
        in_project(&home, &[&wrap[..], &["--raw"]].concat()).exits(0).says("1 change made");
        let found = in_project(&home, &["status", "--json"]).exits(0).json();
        let state = if name == "codex" { "untrusted" } else { "recorded" };
        for list in ["servers", "harnesses"] {
            let [entry] = &found[list].as_array().unwrap()[..] else { panic!("{found}") };
            assert_eq!([&entry["client"], &entry["scope"], &entry["state"]], [name, scope, state]);
        }

        in_project(&home, &["unwrap"]).exits(0).says("1 change made");
        assert_eq!(tree(&home.path("")), before);
    }
}

#[test]
fn only_harnesses_that_are_installed_get_hooks_unless_named() {
    let home = Home::new();
    home.run(&["wrap", "vscode", "cursor", "--hooks"]).exits(0);
    home.write(".gemini/settings.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    gemini_trusts(&home);
    fs::create_dir_all(home.path(".config/opencode/plugins")).unwrap();
    let changes = home.run(&["wrap", "--hooks", "--json"]).exits(0).json()["changes"].take();
    let hooks = changes.as_array().unwrap().iter().filter(|change| change["server"].is_null());
    let clients: Vec<_> = hooks.map(|change| change["client"].as_str().unwrap()).collect();
    assert_eq!(clients, ["cursor", "vscode", "gemini", "opencode"]);
    home.run(&["status", "--strict"]).exits(0);

    home.write(".copilot/hooks/mine.json", "{}");
    home.run(&["unwrap"]).exits(0);
    assert_eq!(home.read(".gemini/settings.json"), r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    assert!(home.path(".config/opencode/plugins").is_dir() && !home.path(".cursor").exists());
    assert_eq!(tree(&home.path(".copilot")).len(), 2);
}

#[test]
fn each_harness_gets_its_own_layout_beside_the_users_handlers() {
    let home = Home::new();
    let cursor = "{\"version\": 1, \"hooks\": {\"stop\": [{\"command\": \"mine\"}]}}";
    home.write(".cursor/hooks.json", cursor);
    home.run(&["wrap", "cursor", "gemini", "copilot", "--hooks"]).exits(0);
    assert_eq!(
        settings(&home, ".gemini/settings.json")["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"],
        10_000
    );
    let copilot = settings(&home, HARNESSES[3].1);
    let handler = &copilot["hooks"]["preToolUse"][0];
    assert_eq!([&copilot["version"], &handler["timeoutSec"]], [1, 10]);
    assert!(handler[if cfg!(windows) { "powershell" } else { "bash" }].is_string());
    let stop = settings(&home, ".cursor/hooks.json")["hooks"]["stop"].take();
    assert_eq!([&stop[0]["command"], &stop[1]["timeout"]], [&json!("mine"), &json!(10)]);
    home.run(&["unwrap"]).exits(0);
    assert_eq!(home.read(".cursor/hooks.json"), cursor);
}

#[test]
fn a_file_of_servers_gets_no_hooks() {
    let home = Home::new();
    home.write("other/.cursor/mcp.json", "{}");
    home.run(&["wrap", "--hooks", "--config", "other/.cursor/mcp.json"]).exits(2).says("no file for hooks");
    home.run(&["wrap", "--hooks", "--config", "other/.cursor/hooks.json"]).exits(0).says("hook cursor");
}

#[test]
fn after_the_binary_has_moved_plain_wrap_mends_the_hooks_of_every_scope() {
    for (name, scope, path) in installs() {
        let home = home_for(name);
        in_project(&home, &["wrap", name, "--hooks", "--scope", scope, "--raw"]).exits(0);
        let installed = tree(&home.path(""));
        name_a_gone_program(&home, &path);
        in_project(&home, &["status"]).exits(1).says("wrapper is missing").says("run `arcaeon-adapter wrap`");
        in_project(&home, &["wrap", "--fail-closed"]).exits(0).says("1 change made");
        assert_eq!(tree(&home.path("")), installed);
        in_project(&home, &["status"]).exits(0);
    }
}

#[test]
fn handlers_do_not_come_back_when_a_file_that_wrap_made_was_edited_and_wrapped_again() {
    let (home, path) = (home_with_project(), ".claude/settings.json");
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    name_a_gone_program(&home, path);
    home.write(path, home.read(path).replacen('{', "{\n  \"model\": \"m\",", 1));
    for verb in ["wrap", "unwrap"] {
        home.run(&[verb]).exits(0).says("1 change made");
    }
    assert_eq!(settings(&home, path), json!({"model": "m"}));
}

#[test]
fn the_example_is_complete_and_plain_wrap_leaves_its_bare_name() {
    let home = Home::new();
    let example = include_str!("../../../examples/claude_code_hooks/settings.json");
    home.write(".claude/settings.json", example);
    let with_path =
        |arguments| run(home.command(arguments).env("PATH", Path::new(BIN).parent().unwrap()), b"");
    with_path(&["status", "--strict"]).exits(0);
    with_path(&["wrap"]).exits(0).says("Nothing to change");
    with_path(&["wrap", "--hooks"]).exits(0).says("1 change made");
    with_path(&["unwrap"]).exits(0);
    assert_eq!(home.read(".claude/settings.json"), example);
}

#[test]
fn a_plugin_of_another_release_is_outdated_until_it_is_renewed() {
    let (home, path) = (Home::new(), HARNESSES[6].1);
    home.run(&["wrap", "opencode", "--hooks", "--raw"]).exits(0);
    let plugin = home.read(path);
    home.append(path, "// older\n");
    home.run(&["status", "--strict"]).exits(1).says("outdated").says("wrap opencode --hooks");
    home.run(&["wrap", "--hooks"]).exits(0).says("brought up to date");
    assert_eq!(home.read(path), plugin);
    home.run(&["unwrap"]).exits(0);
    assert_eq!(files_below(&home.path("")), Vec::<PathBuf>::new());
    assert!(!home.path(".config").exists());
}

#[cfg(unix)]
#[test]
fn a_missing_binary_blocks_no_tool_unless_the_user_asked_for_that() {
    let guarded = installs().filter(|&(name, scope, _)| {
        ["gemini", "copilot", "vscode"].contains(&name) || (name, scope) == ("claude-code", "project")
    });
    for (name, scope, path) in guarded {
        let home = home_with_project();
        in_project(&home, &["wrap", name, "--hooks", "--scope", scope]).exits(0);
        name_a_gone_program(&home, &path);
        for list in settings(&home, &path)["hooks"].as_object().unwrap().values() {
            let handler = list[0].get("hooks").map_or(&list[0], |group| &group[0]);
            let line = handler.get("bash").unwrap_or(&handler["command"]).as_str().unwrap();
            let answer = run(home.program("sh").args(["-c", line]), b"{}").exits(0).json();
            assert_eq!(answer, json!({"systemMessage": "arcaeon-adapter did not record this"}));
        }
        in_project(&home, &["wrap", name, "--hooks", "--scope", scope, "--fail-closed"]).exits(0);
        assert!(!home.read(&path).contains("||"));
    }
}

#[test]
fn a_guard_that_would_defeat_fail_closed_is_reported_and_taken_out() {
    let (home, path) = (Home::new(), ".gemini/settings.json");
    home.run(&["wrap", "gemini", "--hooks"]).exits(0);
    home.write(path, home.read(path).replace("hook gemini", "hook gemini --fail-closed"));
    home.run(&["status", "--strict"]).exits(1).says("wrap gemini --hooks");
    home.run(&["wrap", "gemini", "--hooks"]).exits(0);
    assert!(home.read(path).contains("--fail-closed") && !home.read(path).contains("systemMessage"));
}

/// What release 1.0.0 wrote for Codex, where the user had one hook of their own.
#[cfg(unix)]
fn install_of_1_0_0(program: &str) -> [String; 2] {
    let own = r#"      {"hooks": [{"type": "command", "command": "mine"}]}"#;
    let group = |timeout| {
        let command = json!(format!("{} hook codex --raw", shell_words::quote(program)));
        format!(
            "      {{\n        \"hooks\": [\n          {{\n            \"type\": \"command\",\n            \"command\": {command},\n            \"timeout\": {timeout}\n          }}\n        ]\n      }}"
        )
    };
    let file = |events: &[(&str, String)]| {
        let lists: Vec<_> =
            events.iter().map(|(event, list)| format!("    \"{event}\": [\n{list}\n    ]")).collect();
        format!("{{\n  \"hooks\": {{\n{}\n  }}\n}}\n", lists.join(",\n"))
    };
    let wrapped = [
        ("Stop", own.into()),
        ("SessionStart", group(10)),
        ("PreToolUse", group(10)),
        ("PostToolUse", group(10)),
        ("SessionEnd", group(3)),
    ];
    [file(&wrapped[..1]), file(&wrapped)]
}

#[cfg(unix)]
#[test]
fn an_install_of_1_0_0_is_upgraded_in_place_and_still_restored() {
    let path = ".codex/hooks.json";
    let [original, wrapped] = install_of_1_0_0(Path::new(BIN).canonicalize().unwrap().to_str().unwrap());
    let with_later_hook =
        wrapped.replacen("}\n    ],\n    \"PostToolUse", "},\n{\"hooks\": []}],\"PostToolUse", 1);
    for (text, is_upgraded) in [(&wrapped, false), (&wrapped, true), (&with_later_hook, true)] {
        let home = Home::new();
        home.write(path, text);
        home.write(format!("{path}.arcaeon-backup"), &original);
        let old = settings(&home, path);
        let wrap = |flags: &[&str]| {
            run(home.program(Path::new(BIN).canonicalize().unwrap()).arg("wrap").args(flags), b"")
        };
        wrap(&[]).exits(0).says("Nothing to change").says("wrap codex --hooks");
        if is_upgraded {
            wrap(&["--hooks"]).exits(0).says("added for UserPromptSubmit").says("1 change made");
            let new = settings(&home, path);
            for (event, list) in old["hooks"].as_object().unwrap() {
                assert!(
                    new["hooks"][event].as_array().unwrap().starts_with(list.as_array().unwrap()),
                    "{event}"
                );
            }
            assert_eq!(new["hooks"]["Stop"][1], old["hooks"]["PostToolUse"][0]);
        }
        assert_eq!(home.run(&["status", "--json"]).exits(0).json()["servers"][0]["outdated"], !is_upgraded);
        let unwrapped = home.run(&["unwrap"]).exits(0);
        if text == &wrapped {
            assert_eq!((home.read(path), tree(&home.path(".codex")).len()), (original.clone(), 1));
        } else {
            unwrapped.says("your own hooks have moved up");
        }
    }
}
