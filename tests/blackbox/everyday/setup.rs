//! `setup`, and the setting `identity`.

use std::path::PathBuf;

use super::*;

const KEYS: [&str; 2] = ["keys/payloads.key", "keys/signing.key"];

fn settings_folder() -> &'static str {
    match std::env::consts::OS {
        "windows" => "AppData/Roaming/arcaeon-adapter",
        "macos" => "Library/Application Support/arcaeon-adapter",
        _ => ".config/arcaeon-adapter",
    }
}

fn own(name: &str) -> String {
    format!("{}/{name}", settings_folder())
}

fn with_claude_code() -> Home {
    let home = Home::new();
    home.write(".claude/settings.json", "{}\n");
    home
}

fn every_file(home: &Home) -> Vec<(PathBuf, String)> {
    files_below(&home.path("")).into_iter().map(|path| (path.clone(), home.read(path))).collect()
}

fn converse(home: &Home) {
    let agent = Agent { flags: &[], ..Agent::new(home, "s", "shop") };
    agent.is_asked("Tidy up").runs("rm notes.txt").says("It is gone.").ends();
}

#[test]
fn from_nothing_to_a_sealed_signed_and_rotating_record_that_no_reader_needs_a_flag_for() {
    let home = with_claude_code();
    let said = home.run(&["setup", "--yes"]).exits(0).says("can read those keys").out;
    assert!(said.split("Next\n").nth(1).unwrap().contains("1. Restart claude-code"), "{said}");
    assert!(home.read(".claude/settings.json").contains("hook claude-code"));
    assert_eq!(home.read(own("keys/.gitignore")), "*\n");
    assert!(home.read(own(KEYS[0])).contains("AGE-SECRET-KEY-1"), "the key is no classic one");
    converse(&home);
    assert!(files_below(&home.path("")).iter().all(|file| !home.read(file).contains("notes.txt")));
    home.run(&["log", "--grep", "notes.txt"]).exits(0).says("“rm notes.txt”");
    let verdict = &home.run(&["verify", "--complete", "--json"]).exits(0).json()["verdict"];
    assert_eq!([&verdict["tone"], &verdict["vouched_rows"]], [&json!("good"), &verdict["rows"]]);
    let status = home.run(&["status"]).exits(0).says("daily").out;
    assert!(status.starts_with("Recording claude-code, and the log is sound.\n\n"), "{status}");
    home.run(&["erase", "--yes", "--tool", "Bash"]).exits(0).says("erased");
}

#[test]
fn a_second_run_changes_no_file() {
    let home = with_claude_code();
    home.run(&["setup", "--yes"]).exits(0);
    converse(&home);
    let before = every_file(&home);
    home.run(&["setup", "--yes"]).exits(0).says("Nothing was added");
    assert_eq!(every_file(&home), before);
}

#[test]
fn keys_that_are_there_are_used_again() {
    let home = with_claude_code();
    home.run(&["setup", "--yes"]).exits(0);
    let [settings, sealing, signing] = ["settings.toml", KEYS[0], KEYS[1]].map(|name| home.read(own(name)));
    std::fs::remove_file(home.path(own("settings.toml"))).unwrap();
    home.run(&["setup", "--yes"]).exits(0);
    assert_eq!(
        ["settings.toml", KEYS[0], KEYS[1]].map(|name| home.read(own(name))),
        [settings, sealing, signing]
    );
}

#[test]
fn no_setting_of_the_users_is_changed_or_overridden() {
    let cases = [
        ("raw = true\r\nrotate = '1G' # mine\r\n", "auto-pin changes key ledger raw rotate"),
        ("\u{feff}seal = false\nkey = false\nchanges = false\nrotate = false", "ledger"),
        ("witness = 'pins'\nauto-pin = 5\n", "auto-pin changes identity rotate seal witness"),
        (
            "ledger = '~/mine.jsonl'\nauto_pin = false\n[authority]\nprincipal = 'me'\n",
            "authority changes identity key ledger rotate seal",
        ),
    ];
    for (text, in_force) in cases {
        let home = with_claude_code();
        home.write(own("settings.toml"), text);
        home.run(&["setup", "--yes"]).exits(0);
        assert!(home.read(own("settings.toml")).ends_with(text.trim_start_matches('\u{feff}')), "{text}");
        let status = home.run(&["status", "--json"]).exits(0).json();
        let mut keys = Vec::from_iter(
            status["settings"]["in_force"].as_array().unwrap().iter().map(|one| one["key"].as_str().unwrap()),
        );
        keys.sort_unstable();
        assert_eq!(keys.join(" "), in_force);
    }
}

#[test]
fn the_users_own_recipient_or_identity_gets_no_second_key() {
    for key in ["seal", "identity"] {
        let home = with_claude_code();
        let recipient = home.run(&["keygen", "--seal", "--out", "mine.key"]).exits(0).out;
        let value = if key == "seal" { recipient.trim() } else { "~/mine.key" };
        home.write(own("settings.toml"), format!("{key} = '{value}'\n"));
        let said = home.run(&["setup", "--yes"]).exits(0).out;
        assert_eq!(said.contains("Set `identity`"), key == "seal");
        assert!(!home.path(own(KEYS[0])).exists());
        converse(&home);
        home.run(&["log", "--identity", "mine.key"]).exits(0).says("rm notes.txt");
    }
}

#[test]
fn once_its_question_is_settled_it_needs_no_terminal() {
    let home = with_claude_code();
    home.run(&["setup", "--yes"]).exits(0);
    home.run(&["setup"]).exits(0).says("Nothing was added");
}

#[test]
fn without_a_terminal_or_with_a_mistake_in_the_settings_nothing_is_changed() {
    let home = with_claude_code();
    let before = every_file(&home);
    home.run(&["setup"]).exits(2).says("--yes");
    assert_eq!(every_file(&home), before);

    home.write(own("settings.toml"), "sael = 'age1'\n");
    let before = every_file(&home);
    home.run(&["setup", "--yes"]).exits(1).says("did you mean 'seal'");
    assert_eq!(every_file(&home), before);
}

#[cfg(unix)]
#[test]
fn its_one_question_decides_whether_payloads_are_kept() {
    for (answer, is_sealed) in [("\n", true), ("n\n", false)] {
        let home = with_claude_code();
        let screen = crate::terminal::answering(home.command(&["setup"]), 100, answer);
        assert_eq!(screen.matches("[Y/n]").count(), 1, "{screen}");
        assert_eq!(screen.contains("Only digests are kept"), !is_sealed, "{screen}");
        assert_eq!(home.read(own("settings.toml")).contains("seal ="), is_sealed);
        assert!(home.path(own(KEYS[1])).exists());
    }
}

#[test]
fn with_no_agent_installed_it_says_so() {
    Home::new().run(&["setup", "--yes"]).exits(0).says("No agent with hooks was found");
}

#[test]
fn the_key_signs_no_ledger_that_a_flag_names() {
    let home = with_claude_code();
    home.run(&["setup", "--yes"]).exits(0);
    assert_eq!(home.record(&[], format!("{CALL}\n")).exits(0).err, "");
    assert!(home.path(LEDGER).exists() && !home.path(format!("{LEDGER}.checkpoint")).exists());
}

#[test]
fn the_settings_identity_is_for_readers_alone_and_raises_no_alarm_on_anothers_ledger() {
    let home = with_claude_code();
    home.run(&["setup", "--yes"]).exits(0);
    let theirs = home.run(&["keygen", "--seal", "--out", "theirs.key"]).exits(0).out;
    home.record(&["--seal", theirs.trim()], format!("{CALL}\n")).exits(0);
    assert_eq!(home.run(&["log", LEDGER]).exits(0).says("(sealed)").err, "");
    home.run(&["erase", LEDGER, "--yes"]).exits(3).says("another key");

    converse(&home);
    home.run(&["prove", "--line", "2", "--out", "proof"]).exits(0);
    assert!(
        !home.run(&["verify", "proof"]).out.contains("Tidy up"),
        "a proof discloses only what it is asked to"
    );
    std::fs::remove_file(home.path(own(KEYS[0]))).unwrap();
    converse(&home);
    home.run(&["log"]).exits(0).says("identity is left out").says("(sealed)");
    home.run(&["status"]).exits(1).says("identity names no file");
}

#[test]
fn flags_that_an_earlier_wrap_wrote_stay_and_are_not_passed_over_in_silence() {
    let home = with_claude_code();
    home.run(&["wrap", "--hooks", "--raw", "--ledger", "~/mine.jsonl"]).exits(0);
    let wrapped = home.read(".claude/settings.json");
    home.run(&["setup", "--yes"]).exits(0).says("NOT ENCRYPTED");
    assert_eq!(home.read(".claude/settings.json"), wrapped);
    Agent { flags: &["--raw", "--ledger", "~/mine.jsonl"], ..Agent::new(&home, "s", "shop") }
        .is_asked("hello")
        .ends();
    home.run(&["show", "last"]).exits(0).says("hello").says("covered by");

    home.run(&["wrap", "--hooks", "--ledger", "~/other.jsonl"]).exits(0);
    home.run(&["setup", "--yes"]).exits(0).says("other.jsonl, so readers need that path");
}

#[test]
fn a_log_that_another_key_signs_keeps_that_keys_checkpoints() {
    let home = with_claude_code();
    converse(&home);
    let vkey = home.run(&["keygen", "--origin", "example.com/me", "--out", "mine.key"]).exits(0).out;
    home.run(&["pin", "--key", "mine.key"]).exits(0);
    home.run(&["setup", "--yes"]).exits(0).says("another key signs this log");
    converse(&home);
    home.run(&["status"]).exits(0);
    home.run(&["verify", "--vkey", vkey.trim()]).exits(0).says("example.com/me");
}

#[cfg(unix)]
#[test]
fn settings_that_are_a_link_stay_one() {
    let home = with_claude_code();
    home.write(own("other"), "");
    std::os::unix::fs::symlink(home.path("dotfiles.toml"), home.path(own("settings.toml"))).unwrap();
    home.run(&["setup", "--yes"]).exits(3).says("settings.toml");
    home.write("dotfiles.toml", "");
    home.run(&["setup", "--yes"]).exits(0);
    assert!(home.path(own("settings.toml")).is_symlink() && home.read("dotfiles.toml").contains("rotate"));
}
