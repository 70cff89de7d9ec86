//! How `status` opens, and what it says of sandboxes.

use super::*;

fn first_line(home: &Home) -> String {
    home.run(&["status"]).out.lines().next().unwrap().into()
}

#[test]
fn its_first_line_is_the_first_thing_to_fix_and_then_that_all_is_sound() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}");
    assert_eq!(first_line(&home), "To fix: nothing is recorded; run `arcaeon-adapter setup`.");
    home.run(&["wrap", "--hooks"]).exits(0);
    assert_eq!(first_line(&home), "Set up to record claude-code. The log has no row yet.");
    Agent::new(&home, "s", "shop").runs("ls");
    assert_eq!(first_line(&home), "Recording claude-code, and the log is sound.");

    home.write(".gemini/settings.json", "{}");
    assert_eq!(
        first_line(&home),
        "To fix: gemini is not recorded; run `arcaeon-adapter wrap gemini --hooks`."
    );
    home.write(".mcp.json", r#"{"mcpServers": {"shop": {"command": "shop"}}}"#);
    assert_eq!(first_line(&home), "To fix: 1 server not recorded; run `arcaeon-adapter wrap`.");
    home.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    assert!(first_line(&home).starts_with("To fix: claude-code is not recorded; switch hooks on again"));
    home.write(".mcp.json", "{");
    assert!(first_line(&home).contains(".mcp.json is left alone"));
    home.write(home.default_ledger(), home.read(home.default_ledger()).replace("Bash", "Read"));
    assert!(first_line(&home).contains("it is BROKEN"));
}

#[test]
fn wrap_and_status_say_up_front_when_only_digests_are_kept() {
    for (flags, is_said) in [(&[][..], true), (&["--raw"], false)] {
        let home = Home::new();
        let wrapped = home.run(&[&["wrap", "claude-code", "--hooks"], flags].concat()).exits(0).out;
        assert_eq!(wrapped.starts_with("Only digests are kept"), is_said);
        let status = home.run(&["status"]).exits(0).out;
        assert_eq!(status.lines().nth(1).unwrap().starts_with("Only digests are kept"), is_said);
    }
}

#[cfg(unix)]
#[test]
fn it_says_whether_a_sandbox_keeps_the_shell_from_the_log() {
    let strict = r#""enabled": true, "allowUnsandboxedCommands": false"#;
    let claude =
        |members: &str| ("claude-code", ".claude/settings.json", format!(r#"{{"sandbox": {{{members}}}}}"#));
    let codex = |text: &str| ("codex", ".codex/config.toml", text.to_owned());
    let cases = [
        (claude(""), "off"),
        (claude(r#""enabled": true"#), "with_exceptions"),
        (claude(strict), "on"),
        (claude(&format!(r#"{strict}, "excludedCommands": ["docker"]"#)), "with_exceptions"),
        (claude(&format!(r#"{strict}, "filesystem": {{"allowWrite": ["/var/lib/**"]}}"#)), "reaches_ledger"),
        (codex(""), "with_exceptions"),
        (codex("approval_policy = 'never'"), "on"),
        (codex("sandbox_mode = 'danger-full-access'"), "off"),
        (codex("sandbox_workspace_write.writable_roots = ['/var']"), "reaches_ledger"),
        (codex("profile = 'mine'"), "unknown"),
        (("copilot", ".copilot/config.json", "{}".into()), "unknown"),
    ];
    // Every sandbox lets the shell write temporary files, so this ledger is named elsewhere. It is never written.
    let elsewhere = "/var/lib/arcaeon-adapter-absent/seam.jsonl";
    for ((client, file, text), expected) in cases {
        let home = Home::new();
        home.write(file, &text);
        home.run(&["wrap", client, "--hooks", "--ledger", elsewhere]).exits(0);
        assert_eq!(
            home.run(&["status", client, "--json"]).json()["harnesses"][0]["sandbox"],
            expected,
            "{text}"
        );
    }
    let home = Home::new();
    home.write(".claude/settings.json", claude(strict).2);
    home.run(&["wrap", "--hooks"]).exits(0);
    home.run(&["status"]).says("yes: its sandbox lets it write the log's folder");
}
