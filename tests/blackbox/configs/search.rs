//! Servers are seen as their clients see them: in each file that they read, and not where they are switched off.

use crate::support::*;

const SERVERS: &str = r#"{"mcpServers": {"a": {"command": "a"}}}"#;

/// A home with a git project, in whose subfolder the commands run.
struct Project(Home);

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Home::new();
        home.write("work/repo/.git/HEAD", "");
        home.write("work/repo/sub/x", "");
        // A client stores a project's path as the system reports it.
        let root = home.path("work").join("repo");
        let root = if cfg!(unix) { root.canonicalize().unwrap() } else { root };
        for (path, text) in files {
            home.write(path, text.replace("\"ROOT\"", &json!(root).to_string()));
        }
        Self(home)
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        let mut command = self.0.command(arguments);
        command.current_dir(self.0.path("work/repo/sub")).env("OPENCODE_CONFIG_DIR", self.0.path("extra"));
        run(&mut command, b"")
    }

    /// One field of each server that `status` lists.
    #[track_caller]
    fn status(&self, clients: &[&str], field: &str, code: i32) -> Vec<Value> {
        let found = self.run(&[&["status", "--json"], clients].concat()).exits(code).json();
        found["servers"].as_array().unwrap().iter().map(|server| server[field].clone()).collect()
    }
}

#[test]
fn a_server_is_found_wrapped_and_restored_in_each_file_that_its_client_reads() {
    let opencode = r#"{"mcp": {"a": {"type": "local", "command": ["a"]}}}"#;
    let nested = r#"{"mcp": {"servers": {"a": {"type": "local", "command": ["a"]}}}}"#;
    let named_servers = r#"{"mcp": {"servers": {"command": ["a"], "environment": {"A": "1"}}}}"#;
    let vscode = r#"{"servers": {"a": {"command": "a"}}}"#;
    let insiders = super::app("Code - Insiders/User/profiles/1a/mcp.json");
    let cases = [
        ("opencode", ".config/opencode/config.json", opencode),
        ("opencode", ".opencode/opencode.json", opencode),
        ("opencode", "extra/opencode.jsonc", opencode),
        ("opencode", "work/repo/.opencode/opencode.json", nested),
        ("opencode", "work/repo/opencode.json", named_servers),
        ("claude-code", "work/.mcp.json", SERVERS),
        ("claude-code", ".mcp.json", SERVERS),
        ("gemini", ".gemini/settings.json", r#"{"mcp": {"serverCommand": "a  'b c' $D"}}"#),
        ("vscode", ".vscode-server/data/User/mcp.json", vscode),
        ("vscode", ".vscode-server-insiders/data/User/mcp.json", vscode),
        ("vscode", &insiders, vscode),
        ("vscode", ".copilot/mcp-config.json", SERVERS),
        ("copilot", ".copilot/mcp-config.json", SERVERS),
        ("copilot", "work/repo/.mcp.json", SERVERS),
        ("copilot", "work/repo/.github/mcp.json", r#"{"a": {"command": "a"}, "other": {"b": 1}}"#),
    ];
    for (client, path, text) in cases {
        let project = Project::with(&[(path, text)]);
        assert_eq!(project.status(&[client], "client", 1), [client], "{path}");
        project.run(&["wrap", client]).exits(0).says("1 change");
        assert_eq!(project.status(&[], "state", 0), ["recorded"], "{path}");
        project.run(&["wrap"]).exits(0).says("Nothing to change");
        project.run(&["unwrap"]).exits(0);
        assert_eq!(project.0.read(path), text);
    }
}

#[test]
fn a_file_that_several_clients_read_keeps_its_first_client() {
    let project = Project::with(&[(".copilot/mcp-config.json", SERVERS), ("work/repo/.mcp.json", SERVERS)]);
    assert_eq!(project.status(&[], "client", 1), ["vscode", "claude-code"]);
}

#[test]
fn a_command_in_one_string_keeps_its_own_spelling() {
    let path = ".gemini/settings.json";
    let project = Project::with(&[(path, r#"{"mcp": {"serverCommand": "a  'b c' $D"}}"#)]);
    project.run(&["wrap"]).exits(0);
    project.0.append(path, "// later");
    project.run(&["wrap", "--raw"]).exits(0);
    assert!(project.0.read(path).contains(" --server mcp --raw -- a  'b c' $D\""));
    project.0.append(path, " still");
    project.run(&["unwrap"]).exits(0);
    assert_eq!(project.0.read(path), r#"{"mcp": {"serverCommand": "a  'b c' $D"}}// later still"#);
}

#[test]
fn a_server_that_is_switched_off_is_disabled() {
    let mcp_json = ("work/repo/.mcp.json", SERVERS);
    let gemini = (".gemini/settings.json", SERVERS);
    let refused = r#"{"disabledMcpjsonServers": ["a"]}"#;
    let local =
        r#"{"projects": {"/p": {"mcpServers": {"a": {"command": "a"}}, "disabledMcpServers": ["a"]}}}"#;
    let cases: [&[_]; 9] = [
        &[(".claude.json", local)],
        &[mcp_json, (".claude.json", r#"{"projects": {"ROOT": {"disabledMcpServers": ["a"]}}}"#)],
        &[mcp_json, (".claude.json", r#"{"projects": {"ROOT": {"disabledMcpjsonServers": ["a"]}}}"#)],
        &[mcp_json, (".claude/settings.json", refused)],
        &[mcp_json, ("work/repo/.claude/settings.local.json", refused)],
        &[gemini, ("work/repo/sub/.gemini/settings.json", r#"{"mcp": {"excluded": ["a"]}}"#)],
        &[gemini, ("work/repo/sub/.gemini/settings.json", r#"{"mcp": {"allowed": ["b"]}}"#)],
        &[gemini, (".gemini/mcp-server-enablement.json", r#"{"a": {"enabled": false}}"#)],
        &[
            (".copilot/mcp-config.json", SERVERS),
            (".copilot/settings.json", r#"{"disabledMcpServers": ["a"]}"#),
        ],
    ];
    for files in cases {
        assert_eq!(Project::with(files).status(&[], "state", 0), ["disabled"], "{files:?}");
    }
}

#[test]
fn a_switch_counts_only_for_its_own_client_and_project() {
    let mcp_json = ("work/repo/.mcp.json", SERVERS);
    let elsewhere = (".claude.json", r#"{"projects": {"/p": {"disabledMcpServers": ["a"]}}}"#);
    assert_eq!(Project::with(&[mcp_json, elsewhere]).status(&[], "state", 1), ["unrecorded"]);

    let refused = (".claude/settings.json", r#"{"disabledMcpjsonServers": ["a"]}"#);
    let with_copilot = Project::with(&[mcp_json, refused, (".copilot/config.json", "{}")]);
    assert_eq!(with_copilot.status(&[], "state", 1), ["unrecorded"]);
    assert_eq!(with_copilot.status(&["claude-code"], "state", 0), ["disabled"]);
}

#[test]
fn in_opencode_a_project_switches_the_users_server() {
    for (enabled, state, code) in [(false, "disabled", 0), (true, "unrecorded", 1)] {
        let user = json!({"mcp": {"a": {"command": ["a"], "enabled": !enabled}}}).to_string();
        let own = json!({"mcp": {"a": {"enabled": enabled}}}).to_string();
        let project =
            Project::with(&[(".config/opencode/opencode.json", &user), ("work/repo/opencode.json", &own)]);
        assert_eq!(project.status(&[], "state", code)[0], state);
    }
}

#[test]
fn a_command_that_does_not_run_here_gets_no_local_path() {
    let cases = [
        (".gemini/settings.json", r#"{"mcpServers": {"a": {"command": "a", "url": "https://example.com"}}}"#),
        ("work/repo/.zed/settings.json", r#"{"context_servers": {"a": {"command": "a", "remote": true}}}"#),
    ];
    for (path, text) in cases {
        let project = Project::with(&[(path, text)]);
        project.run(&["wrap"]).exits(0).says("not covered");
        assert_eq!(project.0.read(path), text);
        assert_eq!(project.status(&[], "state", 0), ["remote"]);

        project.0.write(path, text.replace(r#": "a""#, r#": "/bin/arcaeon-adapter", "args": ["--", "a"]"#));
        project.run(&["unwrap"]).exits(0).says("1 change");
    }
}

#[test]
fn zed_follows_xdg_config_home_only_on_linux() {
    let home = Home::new();
    home.write("xdg/zed/settings.json", r#"{"context_servers": {"a": {"command": "a"}}}"#);
    run(home.command(&["status", "zed"]).env("XDG_CONFIG_HOME", home.path("xdg")), b"")
        .exits(if cfg!(any(windows, target_os = "macos")) { 0 } else { 1 });
}
