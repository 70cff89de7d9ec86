//! `--scope managed`, under a scratch root. `tests/agents/test_managed.py` has the real clients read these files.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const REQUIREMENTS: &str = "root/etc/codex/requirements.toml";

fn managed(home: &Home, words: &[&str]) -> Ran {
    home.run(&[words, &["--scope", "managed", "--root", "root"]].concat())
}

#[test]
fn all_three_clients_get_files_that_every_user_can_read_and_unwrap_removes() {
    let home = Home::new();
    home.write("root/etc/other", "");
    managed(&home, &["wrap", "--hooks", "--dry-run"]).exits(0).says("3 changes not made");
    assert_eq!(files_below(&home.path("root/etc")).len(), 1);
    managed(&home, &["wrap", "--hooks"]).exits(0).says("(codex, managed)");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let mut files = files_below(&home.path("root/etc"));
    files.retain(|path| !path.ends_with("other"));
    assert_eq!(files.len(), 3);
    for file in &files {
        assert_eq!((mode(file), mode(file.parent().unwrap())), (0o644, 0o755), "{file:?}");
        assert!(home.read(file).contains("/arcaeon-adapter hook "), "{file:?}");
    }
    managed(&home, &["wrap", "--hooks"]).exits(0).says("Nothing to change");
    managed(&home, &["wrap", "--hooks", "--fail-closed"]).exits(0).says("3 changes made");
    managed(&home, &["unwrap"]).exits(0).says("3 changes made");
    assert_eq!(files_below(&home.path("root/etc")), [home.path("root/etc/other")]);
}

#[test]
fn an_administrators_requirements_are_kept_however_they_are_spelled() {
    let theirs = r#"{ matcher = "Bash", hooks = [{ type = "command", command = "/srv/audit" }] }"#;
    for text in [
        "\u{feff}# IT\r\n[features]\r\nhooks = false\r\n\r\n[[hooks.PreToolUse]]\r\n[[hooks.PreToolUse.hooks]]\r\ncommand = '/srv/audit'\r\n".into(),
        format!("# IT\nfeatures.apps = false\nhooks.managed_dir = '/srv'\nhooks.PreToolUse = [{theirs}]\n"),
        format!("# IT\nfeatures = {{ apps = false }}\nhooks = {{ Stop = [], PreToolUse = [{theirs}] }}"),
    ] {
        let home = Home::new();
        home.write(REQUIREMENTS, &text);
        managed(&home, &["wrap", "codex", "--hooks"]).exits(0);
        let wrapped = home.read(REQUIREMENTS);
        let tree: toml_edit::DocumentMut = wrapped.trim_start_matches('\u{feff}').parse().unwrap();
        let command = |group: usize| tree["hooks"]["PreToolUse"][group]["hooks"][0]["command"].as_str().unwrap();
        assert!(command(0) == "/srv/audit" && command(1).ends_with("/arcaeon-adapter hook codex"), "{wrapped}");
        assert_eq!(tree["features"]["hooks"].as_bool(), Some(true));
        assert_eq!(tree["hooks"]["managed_dir"].as_str().unwrap() == "/srv", text.contains("managed_dir"));
        assert!(wrapped.contains("# IT"), "{wrapped}");
        assert_eq!(wrapped.matches('\r').count() > 0, text.contains('\r'));
        managed(&home, &["unwrap"]).exits(0);
        assert_eq!(home.read(REQUIREMENTS), text);

        managed(&home, &["wrap", "codex", "--hooks"]).exits(0);
        home.append(REQUIREMENTS, "[later]\n");
        managed(&home, &["unwrap"]).exits(0);
        let left = home.read(REQUIREMENTS);
        assert!(left.contains("/srv/audit") && left.contains("[later]") && !left.contains(" hook codex"), "{left}");
    }
}

#[test]
fn a_program_that_only_its_user_can_reach_is_copied_and_no_hook_names_the_root() {
    for (place, named) in [
        ("bin/arcaeon-adapter", "/opt/arcaeon-adapter/bin/arcaeon-adapter"),
        ("root/usr/bin/arcaeon-adapter", "/usr/bin/arcaeon-adapter"),
    ] {
        let home = super::program::home_with_binary(place);
        let words = ["wrap", "codex", "--hooks", "--scope", "managed", "--root", "root"];
        run(home.program(home.path(place)).args(words), b"").exits(0);
        assert!(
            home.read(REQUIREMENTS).contains(&format!("\"{named} hook codex\"")),
            "{}",
            home.read(REQUIREMENTS)
        );
        assert!(home.path(format!("root{named}")).is_file());
    }
}

#[test]
fn wrap_names_the_command_that_undoes_it_and_judges_no_package_by_this_machines_settings() {
    let home = Home::new();
    home.write("servers.json", r#"{"mcpServers": {"shop": {"command": "shop"}}}"#);
    let packaged = managed(&home, &["wrap", "--hooks"]).exits(0).out;
    assert!(!packaged.contains("Only digests"), "{packaged}");
    let of_file = home.run(&["wrap", "--config", "servers.json"]).exits(0).out;
    for (said, undone) in [(packaged, "3 changes made"), (of_file, "1 change made")] {
        let command = said.split_once("made; `arcaeon-adapter ").unwrap().1.split_once('`').unwrap().0;
        run(home.program("sh").args(["-c", &format!("\"$0\" {command}"), BIN]), b"").exits(0).says(undone);
    }
}

#[test]
fn what_cannot_be_managed_is_refused() {
    let home = Home::new();
    managed(&home, &["wrap", "gemini", "codex", "--hooks"]).exits(2).says("claude-code, codex, copilot");
    managed(&home, &["wrap"]).exits(2).says("--hooks");
    home.run(&["wrap", "--hooks", "--scope", "user", "--root", "root"]).exits(2).says("--scope managed");
    assert!(!home.path("root").exists());
    home.write(REQUIREMENTS, "hooks = 1\n");
    managed(&home, &["wrap", "codex", "--hooks"]).exits(3).says("is left alone");
    assert_eq!(home.read(REQUIREMENTS), "hooks = 1\n");
}

#[test]
fn paths_in_flags_are_those_of_each_user_on_the_other_machine() {
    let home = Home::new();
    managed(&home, &["wrap", "codex", "--hooks", "--ledger", "~/a.jsonl", "--policy", "root/etc/rules.md"])
        .exits(0);
    let text = home.read(REQUIREMENTS);
    assert!(text.contains("~/a.jsonl") && text.contains(" --policy /etc/rules.md"), "{text}");
}
