//! What `status` and `wrap` say of built-in tools that are not recorded, and `status --strict`.

use sha2::{Digest, Sha256};

use super::gemini_trusts;
use crate::support::*;

/// The state of the one harness, and whether it is recorded.
#[track_caller]
fn harness(home: &Home, code: i32) -> (String, bool) {
    let found = home.run(&["status", "--json"]).exits(code).json();
    let [entry] = &found["harnesses"].as_array().unwrap()[..] else { panic!("{found}") };
    (entry["state"].as_str().unwrap().into(), entry["recorded"] == true)
}

/// Trusts every handler, as the user would in Codex's `/hooks`.
fn trust(home: &Home) {
    let path = home.path(".codex").join("hooks.json");
    let hooks: Value = serde_json::from_str(&home.read(&path)).unwrap();
    let mut config = String::new();
    for (event, groups) in hooks["hooks"].as_object().unwrap() {
        let parts =
            event.chars().map(|char| if char.is_uppercase() { format!("_{char}") } else { char.into() });
        let event = parts.collect::<String>()[1..].to_lowercase();
        let mut handler = groups[0]["hooks"][0].clone();
        handler["async"] = false.into();
        let hash = hex::encode(Sha256::digest(json!({"event_name": event, "hooks": [handler]}).to_string()));
        let key = json!(format!("{}:{event}:0:0", path.display()));
        config += &format!("[hooks.state.{key}]\ntrusted_hash = \"sha256:{hash}\"\n");
    }
    home.write(".codex/config.toml", config);
}

#[test]
fn missing_hooks_are_named_and_fail_only_a_strict_status() {
    let home = Home::new();
    home.write(".gemini/settings.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    gemini_trusts(&home);
    home.run(&["wrap"]).exits(0).says("built-in tools of gemini are not recorded").says("wrap --hooks");
    let found = home.run(&["status", "--json"]).exits(0).json();
    assert_eq!((found["servers"].as_array().unwrap().len(), &found["unrecorded"]), (1, &json!(0)));
    assert_eq!(harness(&home, 0), ("missing".into(), false));
    home.run(&["status", "--strict"]).exits(1).says("run `arcaeon-adapter wrap gemini --hooks`");

    assert!(!home.run(&["wrap", "gemini", "--hooks"]).exits(0).out.contains("not recorded"));
    assert_eq!(harness(&home, 0), ("recorded".into(), true));
    home.run(&["status", "--strict", "--scope", "project"]).exits(0);
    home.write(".gemini/settings.json", "{");
    assert_eq!(harness(&home, 3), ("unknown".into(), false));
}

#[test]
fn a_server_that_is_not_covered_fails_a_strict_status() {
    let cases = [
        (json!({"url": "https://example.com"}), 1),
        (json!({"settings": {}}), 1),
        (json!({"url": "https://example.com", "enabled": false}), 0),
    ];
    for (entry, code) in cases {
        let home = Home::new();
        home.write(".zed/settings.json", json!({"context_servers": {"a": entry}}).to_string());
        home.run(&["status"]).exits(0);
        home.run(&["status", "--strict"]).exits(code);
    }
}

#[test]
fn hooks_with_only_the_events_of_1_0_0_are_recorded_and_outdated() {
    let home = Home::new();
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    let mut settings: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    let old =
        ["SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionDenied", "SessionEnd"];
    settings["hooks"].as_object_mut().unwrap().retain(|event, _| old.contains(&event.as_str()));
    home.write(".claude/settings.json", settings.to_string());
    let found = home.run(&["status", "--json"]).exits(0).json()["servers"][0].take();
    assert_eq!((&found["state"], &found["outdated"]), (&json!("recorded"), &json!(true)));
    assert_eq!(harness(&home, 0), ("outdated".into(), true));
    home.run(&["status", "--strict"]).exits(1).says("wrap claude-code --hooks");
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0).says("1 change made");
    home.run(&["status", "--strict"]).exits(0);
}

#[test]
fn codex_hooks_are_untrusted_until_the_user_trusts_them_and_again_after_a_change() {
    let home = Home::new();
    home.run(&["wrap", "codex", "--hooks"]).exits(0).says("/hooks in Codex");
    assert!(!home.path(".codex/config.toml").exists());
    let found = home.run(&["status", "--json"]).exits(0).json()["servers"][0].take();
    assert_eq!((&found["state"], &found["recorded"]), (&json!("untrusted"), &json!(false)));
    home.run(&["status", "--strict"]).exits(1).says("/hooks in Codex");

    trust(&home);
    home.run(&["status", "--strict"]).exits(0);
    assert!(!home.run(&["wrap", "--hooks"]).exits(0).out.contains("/hooks in Codex"));
    home.run(&["wrap", "--hooks", "--raw"]).exits(0).says("/hooks in Codex");
    assert_eq!(harness(&home, 0), ("untrusted".into(), false));

    trust(&home);
    home.append(".codex/config.toml", "enabled = false\n");
    assert_eq!(harness(&home, 1), ("switched_off".into(), false));
}

#[test]
fn hooks_that_a_setting_switches_off_are_not_recorded() {
    let cases = [
        ("claude-code", ".claude/settings.local.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("copilot", ".copilot/settings.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("copilot", ".github/copilot/settings.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig.enabled"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
    ];
    for (name, path, text, setting) in cases {
        let home = Home::new();
        home.write(path, text);
        home.run(&["wrap", name, "--hooks"]).exits(0).says(setting);
        home.run(&["status"]).exits(1).says(setting);
        assert_eq!(harness(&home, 1), ("switched_off".into(), false));
    }
    // Copilot CLI also obeys a project's settings for Claude Code.
    let home = Home::new();
    home.write("repo/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    home.run(&["wrap", "copilot", "--hooks"]).exits(0);
    home.run(&["status"]).exits(0);
    run(home.command(&["status"]).current_dir(home.path("repo")), b"").exits(1).says("disableAllHooks");
}

#[test]
fn a_matcher_on_our_handler_is_a_gap() {
    let home = Home::new();
    home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
    let mut settings: Value = serde_json::from_str(&home.read(".claude/settings.json")).unwrap();
    for (matcher, code, state) in [("*", 0, "recorded"), ("Bash", 1, "incomplete")] {
        settings["hooks"]["PreToolUse"][0]["matcher"] = matcher.into();
        home.write(".claude/settings.json", settings.to_string());
        assert_eq!(harness(&home, code), (state.into(), code == 0));
    }
    home.run(&["status"]).says("take the matcher 'Bash' off our PreToolUse handler");
}

#[test]
fn with_no_harness_installed_hooks_are_left_out_and_servers_are_still_wrapped() {
    let home = Home::new();
    home.write(".config/zed/settings.json", r#"{"context_servers": {"a": {"command": "a"}}}"#);
    home.write("AppData/Roaming/Zed/settings.json", home.read(".config/zed/settings.json"));
    home.run(&["wrap", "--hooks"]).exits(0).says("no harness with hooks was found").says("1 change made");
    home.run(&["wrap", "zed", "--hooks"]).exits(2).says("name a harness");
}
