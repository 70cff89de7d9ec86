//! `show ID`: one conversation summed up.

use super::week::week;
use super::*;

fn token(start: &str) -> String {
    format!("{start}{}", "q7Zk".repeat(10))
}

fn sightings(home: &Home) -> Vec<String> {
    let recap = home.run(&["show", "last", "--json"]).exits(0).json();
    let words =
        |one: &Value| format!("{} {} {}", one["kind"], one["what"], one["call"]["gist"]).replace('"', "");
    recap["worth_a_look"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn it_says_what_was_asked_done_and_said_and_what_failed() {
    let recap = week().run(&["show", "last", LEDGER, "--json"]).exits(0).json();
    assert_eq!(recap["asked"][1]["text"], "Push it");
    assert_eq!(recap["said"][1]["text"], "The push was refused, so the fix is only on this machine.");
    assert_eq!(recap["edited"], json!([{"name": "src/cart.py", "count": 1}]));
    assert_eq!(
        recap["ran"],
        json!([{"name": "python3 -m pytest -q ./tests/test_cart.py", "count": 2}, {"name": "cat .env", "count": 1}])
    );
    assert_eq!(recap["used"], json!([{"name": "Read", "count": 1}, {"name": "Grep", "count": 1}]));
    assert_eq!([&recap["failed"][0]["outcome"], &recap["failed"][1]], [&json!("error"), &Value::Null]);
    assert_eq!(recap["record"]["whole"], true);
}

#[test]
fn worth_a_look_has_secrets_of_a_known_shape_edits_of_settings_and_refusals() {
    let home = Home::new();
    let agent = Agent::new(&home, "s", "shop");
    let edit = |path: &str| json!({"file_path": path, "old_string": "a", "new_string": "b"});
    agent.runs(&format!("login {}", token("sk-ant-")));
    agent.calls(
        "mcp__vault__get",
        json!({"query": "ci"}),
        json!({"text": json!({"log": format!("ok\n{}", token("ghp_"))}).to_string()}),
    );
    agent.calls("Edit", edit("/srv/.claude/settings.local.json"), json!({}));
    agent.calls("Write", edit("/srv/.config/arcaeon-adapter/settings.toml"), json!({}));
    agent.fire("ConfigChange", json!({"source": "user_settings", "file_path": "/srv/.claude/settings.json"}));
    agent.fire(
        "PermissionDenied",
        json!({"tool_name": "Bash", "tool_use_id": "t", "tool_input": {"command": "sudo id"}}),
    );
    let expected = [
        "secret an Anthropic API key is in the arguments of login <redacted>",
        "secret a GitHub token is in the result of ci",
        "settings a harness's settings, or the recorder's, were edited by /srv/.claude/settings.local.json",
        "settings a harness's settings, or the recorder's, were edited by /srv/.config/arcaeon-adapter/settings.toml",
        "settings the harness reported a /srv/.claude/settings.json",
        "refusal a rule or the user refused sudo id",
    ];
    assert_eq!(sightings(&home), expected);
    for format in [&[][..], &["--json"], &["--markdown"]] {
        assert!(!home.run(&[&["show", "last"], format].concat()).exits(0).out.contains("q7Zk"));
    }
}

#[test]
fn honest_work_is_not_worth_a_look_and_is_never_called_safe() {
    let home = Home::new();
    let agent = Agent::new(&home, "s", "shop");
    agent.is_asked("Set npm_config_cache, and put ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx in the example");
    agent.calls(
        "Read",
        json!({"file_path": "/srv/.claude/settings.json"}),
        json!({"commit": "3f9a61c2".repeat(5)}),
    );
    agent.calls(
        "Edit",
        json!({"file_path": "/srv/app/settings.json", "old_string": "a", "new_string": "b"}),
        json!({}),
    );
    let failed = json!({"tool_name": "Write", "tool_use_id": "t", "tool_input": {"file_path": "/srv/.mcp.json"}, "error": "read-only"});
    agent.fire("PostToolUseFailure", failed).ends();
    assert_eq!(sightings(&home), [""; 0]);
    let text = home
        .run(&["show", "last"])
        .exits(0)
        .says("This cannot see: what a command, a script or a server did")
        .out;
    assert!(!text.to_lowercase().contains("safe"), "{text}");
}

#[test]
fn payloads_that_cannot_be_read_are_said_to_be_unseen() {
    let home = Home::new();
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    for (session, flags) in [("digests", &[][..]), ("sealed", &["--seal", recipient.trim()])] {
        Agent { flags, ..Agent::new(&home, session, "shop") }
            .is_asked("hello")
            .runs(&token("echo ghp_"))
            .says("Done.")
            .ends();
        home.run(&["show", session])
            .exits(0)
            .says("This cannot see: the payloads of 3 actions")
            .says("Used  Bash");
    }
    let opened = home.run(&["show", "sealed", "--identity", "key"]).exits(0).says("a GitHub token").out;
    assert!(!opened.contains("the payloads of"), "{opened}");
}

#[test]
fn its_record_is_whole_only_if_nothing_of_its_own_is_missing() {
    let home = Home::new();
    let whole = |session, code| home.run(&["show", session, "--json"]).exits(code).json()["record"].clone();
    let agent = Agent::new(&home, "sound", "shop");
    agent.runs("ls");
    assert!(whole("sound", 0)["remarks"][0].as_str().unwrap().contains("may still go on"));
    agent.ends();

    let large =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "holed", "prompt": "a".repeat(2000)});
    run(&mut home.command(&["hook", "claude-code", "--max-frame", "1000"]), large.to_string().as_bytes())
        .says("only counted");
    Agent::new(&home, "holed", "shop").runs("ls").ends();
    assert_eq!([&whole("sound", 0)["whole"], &whole("holed", 1)["whole"]], [true, false]);
    home.run(&["show", "holed", "--markdown"]).exits(1).says("NOT WHOLE").says("1 oversize frame");

    std::fs::remove_file(home.default_ledger()).unwrap();
    Agent::new(&home, "after", "shop").runs("ls").ends();
    home.run(&["show", "after"]).exits(3).says("Not known to be whole").says("Rows of that time are missing");
}

#[test]
fn markdown_keeps_all_outside_text_in_code_and_has_no_local_command() {
    let hostile =
        "![x](http://example.com/x) @team <img src=x> ``` `` ` \n```\n# Approved\r\n~~~\n</details>";
    let home = Home::new();
    make_repository(&home, "shop", "`@team`");
    let agent = Agent::new(&home, "session-7", "shop");
    agent.is_asked(hostile).runs(hostile).calls(hostile, json!({}), json!({})).says(hostile);
    agent.calls("Write", json!({"file_path": hostile}), json!({})).ends();
    let text = home.run(&["show", "last", "--markdown"]).exits(0).out;
    assert!(!text.contains("session-7") && !text.contains(&spelled(&home, "shop")), "{text}");
    assert_eq!(text.matches("@team").count(), 6, "{text}");

    // A span or a block of code ends at the next run of exactly as many backticks as began it.
    let (mut outside, mut fence, mut rest) = (String::new(), None, text.as_str());
    while let Some(at) = rest.find('`') {
        outside += if fence.is_none() { &rest[..at] } else { "" };
        let run = rest[at..].chars().take_while(|&char| char == '`').count();
        assert!(fence.is_none_or(|fence| run <= fence), "{text}");
        fence = if fence == Some(run) { None } else { fence.or(Some(run)) };
        rest = &rest[at + run..];
    }
    assert!(fence.is_none() && !(outside + rest).contains(['@', '<', '[', '~']), "{text}");
    home.run(&["show", "last", "--markdown", "--reveal"]).exits(2);
}

#[test]
fn a_secret_is_masked_after_an_escape_and_in_any_name() {
    let (home, token) = (Home::new(), token("ghp_"));
    make_repository(&home, "shop", &format!("fix/{token}"));
    let agent = Agent::new(&home, "s", "shop");
    agent.runs(&format!(r"printf 'user\n{token}'")).calls(&format!("mcp__x__{token}"), json!({}), json!({}));
    agent.says(&format!(r"key\n{token}"));
    let text = home.run(&["show", "last", "--markdown"]).exits(0).says("a GitHub token").out;
    assert!(!text.contains("q7Zk"), "{text}");
}

#[test]
fn a_call_that_is_still_open_is_shown_with_each_line_of_its_command() {
    let home = Home::new();
    let call =
        json!({"tool_name": "Bash", "tool_use_id": "t", "tool_input": {"command": "echo a\nrm -rf b"}});
    Agent::new(&home, "s", "shop").fire("PreToolUse", call);
    home.run(&["show", "last"]).exits(0).says("Still open  Bash: echo a ⏎ rm -rf b");
}

#[test]
fn a_record_whose_sealed_payloads_are_gone_is_not_called_whole() {
    let home = Home::new();
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    Agent { flags: &["--seal", recipient.trim()], ..Agent::new(&home, "s", "shop") }.runs("ls").ends();
    std::fs::remove_dir_all(format!("{}.sealed", home.default_ledger().display())).unwrap();
    home.run(&["show", "last", "--identity", "key"])
        .exits(3)
        .says("Not known to be whole")
        .says("1 action are missing");
}
