//! The user's settings file. The system's is tested in `tests/agents/test_managed.py`, in a mount namespace.

use crate::support::*;

pub fn file() -> String {
    let folder = match std::env::consts::OS {
        "windows" => "AppData/Roaming",
        "macos" => "Library/Application Support",
        _ => ".config",
    };
    format!("{folder}/arcaeon-adapter/settings.toml")
}

fn home_with(settings: impl AsRef<[u8]>) -> Home {
    let home = Home::new();
    home.write(file(), settings);
    home
}

fn record(home: &Home, flags: &[&str]) -> Ran {
    run(
        &mut home.command(&[flags, &["--"], &SERVER].concat()),
        call(1, "echo", json!({"word": "hush"})).as_bytes(),
    )
    .exits(0)
}

#[test]
fn settings_are_the_defaults_of_recorders_and_readers_and_are_named_in_the_first_row() {
    let text = "\u{feff}ledger = '~/seam.jsonl'\r\nraw = true\r\n[authority]\r\nprincipal = 'ci'\r\n";
    let home = home_with(text);
    assert_eq!(record(&home, &[]).err, "");
    let rows = home.verified();
    assert_eq!(pick(&rows, "tool_call", &["args"]), [r#"{"word":"hush"}"#]);
    assert_eq!(rows[0]["authority"]["principal"], "ci");
    assert_eq!(rows[0]["settings_files"][0]["digest"], byte_digest(text.as_bytes()));
    home.run(&["log"]).exits(0).says("hush");
    home.run(&["status"]).exits(0).says("settings.toml, line 2");
    let in_force = &home.run(&["status", "--json"]).json()["settings"]["in_force"][2];
    assert_eq!((&in_force["values"], &in_force["line"]), (&json!(["principal=ci"]), &json!(3)));
    assert!(!home.default_ledger().exists());
}

#[test]
fn a_flag_beats_a_setting_and_one_that_cannot_go_with_it() {
    let home = home_with("ledger = '~/other.jsonl'\nraw = true\nmax-frame = 5");
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).out;
    record(&home, &["--ledger", LEDGER, "--max-frame", "9999", "--seal", recipient.trim()]);
    assert_eq!(pick(&home.verified(), "tool_call", &["status", "args"]), ["ok"]);
    home.run(&["log", LEDGER, "--identity", "key"]).says("hush");
}

#[test]
fn the_key_of_the_settings_ledger_signs_no_other() {
    for auto_pin in ["auto-pin = 1", ""] {
        let home = home_with(format!("ledger = '~/seam.jsonl'\nkey = 'agent.key'\n{auto_pin}"));
        let key = home.path(file()).with_file_name("agent.key");
        let vkey = home.run(&["keygen", "--origin", "a", "--out", key.to_str().unwrap()]).out;
        assert_eq!([record(&home, &["--ledger", "other.jsonl"]).err, record(&home, &[]).err], ["", ""]);
        assert_eq!(home.path("seam.jsonl.checkpoint").exists(), !auto_pin.is_empty());
        home.run(&["pin", "other.jsonl"]).exits(2);
        home.run(&["pin"]).exits(0);
        home.run(&["verify", "--vkey", vkey.trim()]).exits(0).says("vouched");
        assert!(!home.path("other.jsonl.checkpoint").exists());
    }
}

#[test]
fn a_bad_file_stops_no_server_and_keeps_nothing_in_the_clear() {
    let cases: [(&[u8], &str); 6] = [
        (b"raw = true\nbind-inputs = true\nbind_inputs = true", "line 3: bind-inputs is given twice"),
        (b"raw = true\nsael = 'age1'", "line 2: there is no setting 'sael'; did you mean 'seal'?"),
        (b"raw = true\n\nseal = 'AGE-SECRET-KEY-hush", "line 3: "),
        (b"raw = true\nseal = ['AGE-SECRET-KEY-hush']", "line 2: seal: that is a private key"),
        (b"raw = true\n[recording]\nseal = 1", "at the top of the file"),
        (b"raw = true # \xff", "not UTF-8"),
    ];
    for (settings, mistake) in cases {
        let home = home_with(settings);
        let ran = record(&home, &["--ledger", LEDGER]).says(mistake).says("result");
        assert!(home.verified()[0]["settings_files"][0]["error"].as_str().unwrap().contains(mistake));
        assert!(
            ![ran.err, home.read(LEDGER), home.run(&["status"]).exits(1).says(mistake).out]
                .concat()
                .contains("hush")
        );
        home.run(&["log", LEDGER]).says("a mistake in");
    }
}

#[test]
fn a_changed_setting_rewrites_no_config_and_reaches_the_next_hook() {
    let home = home_with("");
    home.run(&["wrap", "codex", "--hooks"]).exits(0);
    home.write(file(), "ledger = '~/seam.jsonl'\nfail-closed = true\nmax-frame = 10");
    home.run(&["wrap", "codex", "--hooks"]).exits(0).says("Nothing to change");
    let hook = |harness, name| {
        let event =
            json!({"session_id": "s", "hook_event_name": name, "tool_name": "Bash", "tool_use_id": "a"});
        run(&mut home.command(&["hook", harness]), event.to_string().as_bytes())
    };
    hook("codex", "PreToolUse").exits(2);
    assert_eq!(hook("gemini", "BeforeTool").exits(0).json()["decision"], "deny");
    assert_eq!(pick(&home.rows(), "session_begin", &["fail_closed"]), ["true"; 2]);
}

#[test]
fn the_recorders_that_selftest_starts_ignore_the_settings() {
    let home = home_with("max-frame = 1");
    let mut command = home.command(&["selftest", "record", "--ledger", LEDGER, "--"]);
    run(command.args(SERVER), format!("{CALL}\n").as_bytes()).exits(0);
    assert_eq!(of(&home.verified(), "tool_call").len(), 1);
}

#[test]
fn status_names_the_line_of_a_key_file_that_is_missing() {
    let home = home_with("auto-pin = 9\nkey = '~/agent.key'");
    home.run(&["status"]).exits(1).says("line 2: key names no file");
    home.run(&["keygen", "--origin", "example.test/log", "--out", "agent.key"]).exits(0);
    home.run(&["status"]).exits(0);
}

#[test]
fn a_mistake_in_a_file_that_seals_never_gives_a_digest_that_confirms_a_guess() {
    let keys = Home::new();
    let recipient = keys.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    let recipient = recipient.trim();
    let texts = [
        format!("seal = ['{recipient}]").into_bytes(),
        format!("seal = '{recipient}'\nrotate = 'daily").into(),
        format!("sael = '{recipient}'").into(),
        format!("seal = '{}'", &recipient[..50]).into(),
        format!("[authority]\nprincipal = 'a'\nseal = '{recipient}'").into(),
        [b"# caf\xe9\nseal = '", recipient.as_bytes(), b"'"].concat(),
    ];
    let prompt =
        json!({"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": {"word": "hush"}});
    for text in texts {
        let home = home_with(text);
        record(&home, &[]).says("no usable `seal`");
        run(&mut home.command(&["hook", "claude-code"]), prompt.to_string().as_bytes()).exits(1);
        let ledger = home.read(home.default_ledger());
        assert!(
            !ledger.contains(&digest(&json!({"word": "hush"}))) && ledger.matches("hmac-").count() == 5,
            "{ledger}"
        );
        home.run(&["verify", "--complete"]).exits(1).says("not stored");
    }
    let home = home_with("rotate = 'daily");
    record(&home, &[]);
    assert!(home.read(home.default_ledger()).contains(&digest(&json!({"word": "hush"}))));
}
