//! `wrap`, `unwrap` and `status`.

pub mod backups;
mod gaps;
mod hooks;
#[cfg(target_os = "linux")]
mod managed;
mod program;
mod search;
mod switches;
mod worktrees;
mod writes;

use crate::support::*;

const PLAIN: &str = r#"{
  "mcpServers": {
    "files": {
      "command": "npx",
      "args": [
        "-y",
        "server-files", "--api-key", "swordfish"
      ],
      "env": {"TOKEN": "hunter2"}
    },
    "bare": {
      "command": "bare-server"
    },
    "empty": {"command": "e", "args": []},
    "far": {"type": "http", "url": "https://example.com/mcp?token=hunter2"}
  }
}
"#;
const COMMENTED: &str = "// mine\r\n{\r\n\t\"KEY\": {\r\n\t\t/* a */ \"a\": { \"args\": [ // why\r\n\t\t\t\"${workspaceFolder}\", /* last */\r\n\t\t], \"command\": \"caf\\u00e9\", },\r\n\t},\r\n}";
const TOML: &str = "# mine\nmodel = \"m\"\n\n[mcp_servers.a] # first\ncommand = 'C:\\tools\\a'  # literal\nargs = [\"x\",]\n\n[mcp_servers.\"b c\"]\n  command = \"b\" # none\n\n[mcp_servers]\nd = { command = \"d\" }\ne.command = \"e\"\nfar.url = \"https://example.com\"\n";

/// With these variables, Gemini CLI and Copilot CLI trust whichever folder they are started in.
const TRUST_EVERY_FOLDER: [(&str, &str); 2] =
    [("GEMINI_CLI_TRUST_WORKSPACE", "true"), ("COPILOT_ALLOW_ALL", "true")];

/// Trusts the home folder, as the user would when Gemini CLI asks.
fn gemini_trusts(home: &Home) {
    home.write(
        ".gemini/trustedFolders.json",
        json!({home.path("").to_str().unwrap(): "TRUST_FOLDER"}).to_string(),
    );
}

pub fn app(path: &str) -> String {
    let folder = match std::env::consts::OS {
        "windows" => "AppData/Roaming",
        "macos" => "Library/Application Support",
        _ => ".config",
    };
    format!("{folder}/{path}")
}

/// For each client, a file and its text.
fn samples() -> Vec<(&'static str, String, String)> {
    let opencode =
        r#"{"mcp": {"a": {"type": "local", "command": ["bun", "x", "a"]}, "b": {"enabled": false}}}"#;
    let zed =
        r#"{"context_servers": {"old": {"command": {"path": "o", "args": ["1"]}}, "ext": {"settings": {}}}}"#;
    let claude = r#"{"n":1,"projects":{"/p":{"mcpServers":{"a":{"command":"a","args":["1"]}}}},"mcpServers":{"a":{"command":"b"}}}"#;
    let all: [(_, String, String); 13] = [
        ("claude-desktop", app("Claude/claude_desktop_config.json"), PLAIN.into()),
        ("claude-code", ".claude.json".into(), claude.into()),
        ("claude-code", ".mcp.json".into(), PLAIN.into()),
        ("cursor", ".cursor/mcp.json".into(), PLAIN.replace('\n', "\r\n")),
        ("vscode", app("Code/User/profiles/1a/mcp.json"), COMMENTED.replace("KEY", "servers")),
        ("vscode", ".vscode/mcp.json".into(), COMMENTED.replace("KEY", "servers")),
        ("windsurf", ".codeium/windsurf/mcp_config.json".into(), format!("\u{feff}{PLAIN}")),
        ("gemini", ".gemini/settings.json".into(), PLAIN.into()),
        ("codex", ".codex/config.toml".into(), TOML.into()),
        ("codex", ".codex/config.toml".into(), TOML.replace('\n', "\r\n")),
        ("zed", ".zed/settings.json".into(), COMMENTED.replace("KEY", "context_servers")),
        ("zed", ".zed/settings.json".into(), zed.into()),
        ("opencode", ".config/opencode/opencode.jsonc".into(), opencode.into()),
    ];
    all.into()
}

#[test]
fn each_clients_config_is_wrapped_once_and_restored_byte_for_byte() {
    for (client, path, text) in samples() {
        let home = Home::new();
        home.write(&path, &text);
        home.run(&["status"]).exits(1).says("NOT RECORDED");
        home.run(&["wrap", "--dry-run"]).exits(0).says("Dry run");
        assert_eq!((home.read(&path), backups::texts(&home)), (text.clone(), vec![]));
        let ran = home.run(&["wrap", client, "--json"]).exits(0);
        assert!(!ran.out.contains("swordfish") && !ran.out.contains("hunter2"));
        for change in
            ran.json()["changes"].as_array().unwrap().iter().filter(|change| change["action"] != "remote")
        {
            let front = [json!(BIN), json!("--server"), change["server"].clone(), json!("--")];
            let after = change["after"].as_array().unwrap();
            assert_eq!(
                (&after[1..4], &after[4..]),
                (&front[1..], &change["before"].as_array().unwrap()[..]),
                "{path}"
            );
            assert!(std::path::Path::new(after[0].as_str().unwrap()).is_absolute());
        }
        let wrapped = home.read(&path);
        assert_eq!(
            wrapped.matches('\n').count() == wrapped.matches("\r\n").count(),
            text.matches('\n').count() == text.matches("\r\n").count()
        );
        home.run(&["status"]).exits(0).says("recorded");
        home.run(&["wrap"]).exits(0).says("Nothing to change");
        assert_eq!((home.read(&path), backups::texts(&home)), (wrapped, vec![text.clone()]));
        home.run(&["unwrap"]).exits(0);
        assert_eq!(home.read(&path), text);
    }
}

#[test]
fn a_secret_without_a_name_is_in_no_row_no_label_and_no_message() {
    let home = Home::new();
    let words = ["/srv/Hunter2/server", "-pHunter2", "https://Hunter2.example.com/u/Hunter2?k=Hunter2"];
    home.write("c.json", json!({"mcpServers": {"a": {"command": words[0], "args": words[1..]}}}).to_string());
    let runs = [
        home.run(&[&["--ledger", LEDGER, "--"], &words[..]].concat()).exits(127),
        home.run(&["wrap", "--config", "c.json"]).exits(0).says("-p<redacted>"),
        home.run(&["status", "--config", "c.json", "--json"]).exits(0),
        home.run(&["unwrap", "--config", "c.json", "--json"]).exits(0),
    ];
    let texts = runs.map(|ran| ran.out + &ran.err).concat() + &home.read(LEDGER);
    assert!(!texts.contains("Hunter2"), "{texts}");
    assert_eq!(pick(&home.verified(), "session_begin", &["server", "command_redactions"]), ["server 5"]);
}

#[test]
fn unwrap_keeps_later_edits() {
    for (_, path, text) in samples() {
        let home = Home::new();
        let later = if path.ends_with("toml") { "\n# later\n" } else { "\n// later\n" };
        home.write(&path, &text);
        home.run(&["wrap", "--raw"]).exits(0);
        home.append(&path, later);
        home.run(&["unwrap"]).exits(0);
        assert_eq!(home.read(&path), text + later);
    }
    let home = Home::new();
    home.write("c.json", PLAIN);
    home.run(&["wrap", "--config", "c.json"]).exits(0);
    home.write(
        "c.json",
        home.read("c.json")
            .replacen("\"--server\",", "\"--server\", /* a, b */", 1)
            .replace("\"-y\"", "\"--yes\""),
    );
    home.run(&["unwrap", "--config", "c.json"]).exits(0);
    assert!(
        ["/* a, b */", "\"--yes\"", "\"command\": \"npx\""]
            .iter()
            .all(|kept| home.read("c.json").contains(kept))
    );
    home.run(&["status", "--config", "c.json"]).exits(1).says("3 servers not recorded");
}

#[test]
fn a_wrapped_entry_runs_and_status_sees_it() {
    let home = Home::new();
    home.write(
        ".cursor/mcp.json",
        json!({"mcpServers": {"-shop": {"command": BIN, "args": SERVER[1..]}, "other": {"command": "x"}}})
            .to_string(),
    );
    home.run(&["wrap", "--only=-shop", "--ledger", LEDGER, "--authority", "principal=ci"]).exits(0);
    let entry =
        serde_json::from_str::<Value>(&home.read(".cursor/mcp.json")).unwrap()["mcpServers"]["-shop"].clone();
    let mut command = home.program(entry["command"].as_str().unwrap());
    command
        .args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()))
        .current_dir(home.path(".cursor"));
    run(&mut command, CALL.as_bytes()).exits(0);
    let rows = home.verified();
    assert_eq!((&rows[1]["server"], &rows[1]["authority"]["principal"]), (&json!("-shop"), &json!("ci")));
    let found = home.run(&["status", "--json"]).exits(1).json();
    assert_eq!(
        (&found["servers"][0]["last_seen"], &found["servers"][1]["state"]),
        (&rows[2]["ts"], &json!("unrecorded"))
    );
    home.run(&["wrap", "--only", "nobody"]).exits(1).says("nobody");
}

#[test]
fn a_last_seen_that_may_be_another_clients_is_marked_as_shared() {
    let home = Home::new();
    for path in [".cursor/mcp.json", ".gemini/settings.json"] {
        home.write(path, r#"{"mcpServers": {"shop": {"command": "x"}}}"#);
    }
    home.run(&["wrap", "--ledger", LEDGER]).exits(0);
    home.record(&["--server", "shop"], CALL);
    let is_shared =
        || home.run(&["status", "cursor", "--json"]).json()["servers"][0]["last_seen_shared"].clone();
    home.run(&["status", "cursor"]).exits(0).says("(shared)");
    assert_eq!(is_shared(), true);
    home.run(&["wrap", "gemini", "--only", "shop", "--server", "other"]).exits(0);
    assert!(!home.run(&["status"]).exits(0).says("never").out.contains("shared"));
    assert_eq!(is_shared(), false);
}

#[test]
fn two_wraps_are_undone_by_one_unwrap() {
    let home = Home::new();
    home.write("c.json", PLAIN);
    for flags in [&["--only", "bare"][..], &[], &["--fail-closed"]] {
        home.run(&[&["wrap", "--config", "c.json"], flags].concat()).exits(0);
    }
    home.run(&["unwrap", "--config", "c.json"]).exits(0);
    assert_eq!(home.read("c.json"), PLAIN);
}

#[test]
fn the_originals_wrapper_is_taken_over_with_its_flags() {
    let launchers = [
        json!(["python3", "-m", "arcaeon_adapter"]),
        json!(["uvx", "--from", "arcaeon-adapter", "arcaeon-adapter"]),
        json!(["arcaeon-adapter"]),
        json!(["arcaeon", "proxy"]),
    ];
    for launcher in launchers {
        let home = Home::new();
        let launcher = launcher.as_array().unwrap();
        let args = [
            &launcher[1..],
            json!(["--ledger=old.jsonl", "--raw", "--", "srv", "--raw"]).as_array().unwrap(),
        ]
        .concat();
        let text = json!({"mcpServers": {"a": {"command": launcher[0], "args": args}}}).to_string();
        home.write("c.json", &text);
        home.run(&["wrap", "--config", "c.json"]).exits(0);
        assert_eq!(
            home.rows_of("c.json")[0]["mcpServers"]["a"]["args"],
            json!(["--server", "a", "--ledger", "old.jsonl", "--raw", "--", "srv", "--raw"])
        );
        home.run(&["unwrap", "--config", "c.json"]).exits(0);
        assert_eq!(home.read("c.json"), text);
    }
}

#[test]
fn a_missing_wrapper_is_shown_and_mended() {
    let home = Home::new();
    home.write("c.json", r#"{"servers": {"a": {"command": "/gone/arcaeon-adapter", "args": ["--raw", "--", "a"]}, "b": {"url": "x"}}}"#);
    home.run(&["status", "--config", "c.json"])
        .exits(1)
        .says("/gone/arcaeon-adapter does not exist")
        .says("remote, not covered");
    home.run(&["wrap", "--config", "c.json"]).exits(0);
    home.run(&["status", "--config", "c.json"]).exits(0).says("never");
}

#[test]
fn what_cannot_be_parsed_or_wrapped_is_left_alone_and_named() {
    let cases: [(_, &[u8], _, _); 7] = [
        ("c.json", b"{\n\"mcpServers\": {\n\"a\" 1}}", 3, "line 3"),
        ("c.toml", b"a = 1\n[mcp_servers.a\n", 3, "line 2"),
        ("c.json", b"{\n\"caf\xe9\": 1}", 3, "line 2: it is not UTF-8"),
        ("c.json", b"\xff\xfe\"\0\x00\xd8\"\0", 3, "damaged UTF-16"),
        ("c.json", b"{\0}\0", 3, "line 1"),
        ("c.json", br#"{"mcpServers": {"a": {"command": "npx -y a"}}}"#, 1, "holds arguments"),
        ("c.json", br#"{"mcpServers": {"a": {"command": "a", "args": "-y"}}}"#, 1, "not a list"),
    ];
    for (name, bytes, code, message) in cases {
        let home = Home::new();
        home.write(name, bytes);
        home.run(&["wrap", "--config", name]).exits(code).says(message);
        assert_eq!(std::fs::read(home.path(name)).unwrap(), bytes);
    }
}

#[test]
fn a_toml_config_is_known_by_its_extension_in_any_case() {
    let home = Home::new();
    home.write("C.TOML", TOML);
    home.run(&["wrap", "--config", "C.TOML"]).exits(0).says("4 changes");
}

#[test]
fn a_utf16_config_stays_utf16() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let home = Home::new();
        let wide: Vec<u8> = format!("\u{feff}{PLAIN}").encode_utf16().flat_map(order).collect();
        home.write("c.json", &wide);
        home.run(&["wrap", "--config", "c.json"]).exits(0).says("3 changes");
        assert!(std::fs::read(home.path("c.json")).unwrap().starts_with(&wide[..20]));
        home.run(&["unwrap", "--config", "c.json"]).exits(0);
        assert_eq!(std::fs::read(home.path("c.json")).unwrap(), wide);
    }
}

#[test]
fn a_project_file_is_found_from_a_subfolder_and_gets_a_warning() {
    let home = Home::new();
    home.write("repo/.git/HEAD", "");
    home.write("repo/sub/x", "");
    home.write("repo/.mcp.json", PLAIN);
    let wrap = |scope| {
        run(home.command(&["wrap", "--scope", scope]).current_dir(home.path("repo/sub")), b"").exits(0)
    };
    assert_eq!(wrap("user").says("No server was found").err, "");
    wrap("project").says("3 changes").says("a team may share");
}

#[cfg(unix)]
#[test]
fn mode_and_symlink_survive() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
    let home = Home::new();
    home.write("dotfiles/claude.json", PLAIN);
    std::fs::set_permissions(home.path("dotfiles/claude.json"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("dotfiles/claude.json", home.path(".claude.json")).unwrap();
    for (verb, is_wrapped) in [("wrap", true), ("unwrap", false)] {
        home.run(&[verb]).exits(0);
        assert!(
            home.path(".claude.json").is_symlink()
                && home.read("dotfiles/claude.json").contains("--server") == is_wrapped
        );
        assert_eq!(home.path(".claude.json").metadata().unwrap().mode() & 0o777, 0o640);
    }
}

#[test]
fn hooks_go_beside_the_users_own_and_come_out_again() {
    let own = "{\n    \"hooks\": {\n        \"PreToolUse\": [\n            {\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}\n        ]\n    }\n}\n";
    let home = Home::new();
    let path = ".claude/settings.json";
    home.run(&["wrap", "--hooks"]).exits(2).says("name a harness (claude-code, codex");
    home.write(path, own);
    home.run(&["wrap", "claude-code", "codex", "--hooks", "--ledger", LEDGER]).exits(0).says("2 changes");
    let wrapped = home.read(path);
    let groups = serde_json::from_str::<Value>(&wrapped).unwrap()["hooks"]["PreToolUse"].clone();
    assert_eq!(groups[0]["hooks"][0]["command"], "mine");
    assert!(groups[1]["hooks"][0]["command"].as_str().unwrap().contains(" hook claude-code --ledger "));
    home.run(&["wrap", "--hooks"]).exits(0).says("Nothing to change");
    assert_eq!(home.run(&["status", "--json"]).exits(0).json()["servers"].as_array().unwrap().len(), 2);
    home.run(&["unwrap"]).exits(0);
    assert_eq!((home.read(path), home.path(".codex/hooks.json").exists()), (own.into(), false));
    home.write(path, wrapped.replace("mine", "edited"));
    home.run(&["unwrap"]).exits(0);
    assert_eq!(home.read(path), own.replace("mine", "edited"));
}

#[test]
fn an_argument_that_only_names_this_program_is_no_recorder() {
    let home = Home::new();
    let args =
        json!(["run", "--project", "/src/arcaeon-adapter", "server.py", "/src/arcaeon-adapter", "--raw"]);
    home.write("c.json", json!({"mcpServers": {"a": {"command": "uv", "args": args}}}).to_string());
    home.run(&["wrap", "--config", "c.json"]).exits(0);
    assert_eq!(
        home.rows_of("c.json")[0]["mcpServers"]["a"]["args"].as_array().unwrap()[4..],
        args.as_array().unwrap()[..]
    );
}

#[test]
fn after_an_edit_and_an_upgrade_unwrap_brings_back_no_dead_wrapper() {
    let home = Home::new();
    home.write("c.json", PLAIN);
    let program = home.run(&["wrap", "--config", "c.json", "--json"]).exits(0).json()["changes"][0]["after"]
        [0]
    .to_string();
    home.write("c.json", home.read("c.json").replace(&program, "\"/gone/arcaeon-adapter\"") + "// later");
    for verb in ["wrap", "unwrap"] {
        home.run(&[verb, "--config", "c.json"]).exits(0);
    }
    assert_eq!(home.read("c.json"), format!("{PLAIN}// later"));
}

#[test]
fn hooks_that_cannot_record_are_not_called_recorded() {
    let home = Home::new();
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    let settings = home.read(".claude/settings.json");
    for crippled in
        [settings.replace("PreToolUse", "Stop"), settings.replacen('{', "{\"disableAllHooks\": true,", 1)]
    {
        home.write(".claude/settings.json", crippled);
        home.run(&["status"]).exits(1).says("NOT RECORDED");
    }
}
