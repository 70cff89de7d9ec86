//! Folder trust, settings and variables that keep installed hooks from running.
//!
//! `tests/agents/test_status.py` compares `status` with the real harnesses, also for the system's own files.

use crate::support::*;

/// What is set up beside the hooks. In a file's text, `@` stands for the home folder. A name in capitals is a variable.
type Setup<'a> = &'a [(&'a str, &'a str)];

/// Installs hooks in the project `repo`, and checks the state and the advice that `status` gives there.
#[track_caller]
fn check(name: &str, scope: &str, setup: Setup, state: &str, advice: &str) {
    let home = Home::new();
    home.write("repo/.git/HEAD", "");
    let folder = home.path("repo").parent().unwrap().to_str().unwrap().replace('\\', "/");
    let is_variable = |name: &str| name.starts_with(char::is_uppercase);
    for (path, text) in setup.iter().filter(|(name, _)| !is_variable(name)) {
        home.write(path, text.replace('@', &folder));
    }
    let in_repo = |arguments: &[&str]| {
        let variables = setup.iter().filter(|(name, _)| is_variable(name));
        let variables = variables.map(|(name, value)| (name, value.replace('@', &folder)));
        run(home.command(arguments).envs(variables).current_dir(home.path("repo")), b"")
    };
    in_repo(&["wrap", name, "--hooks", "--scope", scope]).exits(0).says(advice);
    let code = i32::from(!["recorded", "untrusted"].contains(&state));
    let found = in_repo(&["status", name, "--json"]).exits(code).json()["harnesses"][0].take();
    assert_eq!(
        (&found["state"], &found["recorded"]),
        (&json!(state), &json!(state == "recorded")),
        "{setup:?}"
    );
    in_repo(&["status", name]).exits(code).says(advice);
}

#[test]
fn gemini_runs_even_the_users_hooks_only_in_a_trusted_folder() {
    const RULES: &str = ".gemini/trustedFolders.json";
    let untrusted: [Setup; 4] = [
        &[],
        &[(RULES, r#"{"@": "TRUST_FOLDER", "@/repo": "DO_NOT_TRUST"}"#)],
        &[(RULES, r#"{"@/rep": "TRUST_FOLDER", "@/repo/.git": "TRUST_FOLDER"}"#)],
        &[("repo/.gemini/settings.json", r#"{"security": {"folderTrust": {"enabled": false}}}"#)],
    ];
    for setup in untrusted {
        check("gemini", "user", setup, "folder_untrusted", "trust that folder");
    }
    let restricted = [(RULES, r#"{"@": "TRUST_FOLDER"}"#), ("GEMINI_RESTRICTED_MODE", "true")];
    check("gemini", "user", &restricted, "folder_untrusted", "unset GEMINI_RESTRICTED_MODE");
    let trusted: [Setup; 5] = [
        &[(RULES, r#"{"@": "DO_NOT_TRUST", "@/repo": "TRUST_FOLDER"}"#)],
        &[(RULES, r#"{"@/other": "TRUST_PARENT"}"#)],
        &[("rules.json", r#"{"@": "TRUST_FOLDER"}"#), ("GEMINI_CLI_TRUSTED_FOLDERS_PATH", "@/rules.json")],
        &[(".gemini/settings.json", r#"{"security": {"folderTrust": {"enabled": false}}}"#)],
        &[("GEMINI_CLI_TRUST_WORKSPACE", "true")],
    ];
    for setup in trusted {
        check("gemini", "user", setup, "recorded", "");
    }
}

#[test]
fn codex_and_copilot_run_a_projects_hooks_only_if_it_is_trusted() {
    let codex = |text| [(".codex/config.toml", text)];
    check("codex", "project", &[], "folder_untrusted", "when Codex asks");
    check(
        "codex",
        "project",
        &codex("projects.'@'.trust_level = 'trusted'"),
        "folder_untrusted",
        "trust_level",
    );
    check("codex", "project", &codex("projects.'@/repo'.trust_level = 'untrusted'"), "folder_untrusted", "");
    check("codex", "project", &codex("projects.'@/repo'.trust_level = 'trusted'"), "untrusted", "/hooks");
    check("copilot", "user", &[], "recorded", "");
    check("copilot", "project", &[], "folder_untrusted", "remember that you trust");
    check(
        "copilot",
        "project",
        &[(".copilot/config.json", "// x\n{\"trustedFolders\": [\"@\"]}")],
        "recorded",
        "",
    );
}

#[test]
fn in_claude_code_a_teams_file_cannot_switch_hooks_on_again_and_the_users_local_one_can() {
    let off = (".claude/settings.json", r#"{"disableAllHooks": true}"#);
    let on = r#"{"disableAllHooks": false}"#;
    check(
        "claude-code",
        "user",
        &[off, ("repo/.claude/settings.json", on)],
        "switched_off",
        "disableAllHooks",
    );
    check("claude-code", "user", &[off, ("repo/.claude/settings.local.json", on)], "recorded", "");
}

#[test]
fn a_variable_can_switch_hooks_off() {
    let in_settings = (".claude/settings.json", r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#);
    check("claude-code", "user", &[in_settings], "switched_off", "CLAUDE_CODE_SIMPLE in");
    check("claude-code", "user", &[("CLAUDE_CODE_SAFE_MODE", "True")], "switched_off", "in the environment");
    check("claude-code", "user", &[("CLAUDE_CODE_SAFE_MODE", "0")], "recorded", "");
    check("opencode", "user", &[("OPENCODE_PURE", "1")], "switched_off", "OPENCODE_PURE");
    check("opencode", "user", &[("OPENCODE_DISABLE_PROJECT_CONFIG", "1")], "recorded", "");
    check("opencode", "project", &[("OPENCODE_DISABLE_PROJECT_CONFIG", "1")], "switched_off", "");
}

#[test]
fn codex_obeys_the_older_name_of_its_switch_and_only_a_trusted_projects_switch() {
    let user = |text| (".codex/config.toml", text);
    let project = ("repo/.codex/config.toml", "features.hooks = false");
    check("codex", "user", &[user("features.codex_hooks = false")], "switched_off", "features.codex_hooks");
    check("codex", "user", &[user("features = { codex_hooks = false, hooks = true }")], "untrusted", "");
    check("codex", "user", &[project], "untrusted", "");
    check("codex", "user", &[project, user("projects.'@/repo'.trust_level = 'trusted'")], "switched_off", "");
}

#[test]
fn a_file_with_a_comment_is_not_read_by_a_harness_that_wants_plain_json() {
    let commented = |path| [(path, "// mine\n{}\n"), ("GEMINI_CLI_TRUST_WORKSPACE", "true")];
    check("claude-code", "user", &commented(".claude/settings.json"), "not_read", "take the comments");
    check("codex", "user", &commented(".codex/hooks.json"), "not_read", "take the comments");
    check("gemini", "user", &commented(".gemini/settings.json"), "recorded", "");
}

#[test]
fn a_handler_that_gemini_lists_as_disabled_is_switched_off() {
    let home = Home::new();
    super::gemini_trusts(&home);
    home.run(&["wrap", "gemini", "--hooks"]).exits(0);
    let mut settings: Value = serde_json::from_str(&home.read(".gemini/settings.json")).unwrap();
    let ours = settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"].clone();
    for (listed, code) in [(json!("another"), 0), (ours, 1)] {
        settings["hooksConfig"] = json!({"disabled": [listed]});
        home.write(".gemini/settings.json", settings.to_string());
        assert_eq!(home.run(&["status"]).exits(code).out.contains("hooksConfig.disabled"), code == 1);
    }
}
