//! `run`, with shell scripts for agents. `tests/agents/test_run.py` and `test_reconcile.py` have the real ones.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::gateway::ask;
use crate::http::Proxy;
use crate::mock::{Mock, respond};
use crate::support::*;

const NOWHERE: &str = "http://127.0.0.1:1";

/// No test here makes a request unless the upstream is its own mock. A script called "own" has an exported base URL.
fn agent(home: &Home, name: &str, script: &str, flags: &[&str]) -> Command {
    // A shell writes the program. Were it open for writing here, another test's fork could keep it from being run.
    home.write("script", format!("#!/bin/sh\n{script}\n"));
    assert!(home.program("cp").args(["script", name]).status().unwrap().success());
    std::fs::set_permissions(home.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command =
        home.command(&[&["run", "--ledger", LEDGER], flags, &["--", &format!("./{name}")]].concat());
    command.envs((name == "own").then_some(("ANTHROPIC_BASE_URL", NOWHERE)));
    command
}

#[test]
fn the_agent_keeps_its_streams_and_its_exit_code_and_its_arguments_are_not_recorded() {
    let home = Home::new();
    let ran = run(agent(&home, "own", "cat; echo \"$1\" >&2; exit 7", &[]).arg("a private prompt"), b"typed");
    assert_eq!(ran.exits(7).says("a private prompt").says("no model traffic").out, "typed");
    assert_eq!(
        pick(&home.verified(), "session_end", &["server", "reason", "exit_code"]),
        ["own child_exit 7"]
    );
    assert!(!home.read(LEDGER).contains("private"));
    home.run(&["run", "--ledger", LEDGER, "--vendor", "openai", "--", "./absent"])
        .exits(127)
        .says("cannot start");
}

#[test]
fn a_signal_reaches_the_agent_and_its_death_is_mirrored() {
    let home = Home::new();
    let mut live = Live::spawn(heeding_signals(&mut agent(&home, "own", "echo up; exec sleep 600", &[])));
    live.line();
    // SAFETY: only sends a signal to this test's own child.
    unsafe { libc::kill(live.child.id() as i32, libc::SIGTERM) };
    assert_eq!(live.wait().0.signal(), Some(libc::SIGTERM));
    assert_eq!(pick(&home.verified(), "session_end", &["reason", "signal"]), ["signal 15"]);
}

/// Starts an agent that prints a URL and waits, asks a model there, and checks that the mock was asked.
fn assert_reaches_the_mock(
    home: &Home,
    name: &str,
    print_url: &str,
    set_up: impl Fn(&str, &mut Command),
) -> Ran {
    let mock = Mock::start(|_, _, stream| respond(stream, 200, "", "{}"));
    let mut command = agent(home, name, &format!("{print_url}; cat"), &[]);
    set_up(&format!("{}/own", mock.url), &mut command);
    let proxy = Proxy::spawn(&mut command);
    let upstream = until("the session", || pick(&home.rows(), "session_begin", &["upstream"]).pop());
    assert!(upstream.starts_with(&format!("{}/own", mock.url)), "{upstream}");
    ask(&proxy, "/own/responses", "", "{}");
    let address = proxy.address.clone();
    let ran = proxy.live.finish().exits(0);
    assert!(mock.seen()[0].head.starts_with("POST /own/responses ") && !mock.url.contains(&address));
    assert_eq!(of(&home.verified(), "model_call").len(), 1);
    assert!(!ran.err.contains("warning"), "{}", ran.err);
    ran
}

#[test]
fn a_base_url_that_the_user_has_set_becomes_the_upstream() {
    let exported = |url: &str, command: &mut Command| _ = command.env("ANTHROPIC_BASE_URL", url);
    assert_eq!(assert_reaches_the_mock(&Home::new(), "own", "echo $ANTHROPIC_BASE_URL", exported).err, "");

    let home = Home::new();
    let in_settings = |url: &str, _: &mut Command| {
        home.write(".claude/settings.json", json!({"env": {"ANTHROPIC_BASE_URL": url}}).to_string())
    };
    assert_reaches_the_mock(&home, "claude", "echo \"$2\" | cut -d'\"' -f6", in_settings);

    let home = Home::new();
    let of_provider = |url: &str, _: &mut Command| {
        home.write(
            ".codex/config.toml",
            format!("profile = 'p'\nprofiles.p.model_provider = 'x'\nmodel_providers.x.base_url = '{url}'"),
        )
    };
    assert_reaches_the_mock(
        &home,
        "codex",
        "echo \"${2#model_providers.x.base_url=}\" | tr -d '\"'",
        of_provider,
    );

    let home = Home::new();
    let in_dotenv = |url: &str, command: &mut Command| {
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        home.write(".gemini/.env", format!("\u{feff}GOOGLE_GEMINI_BASE_URL=\"{url}\"\r\n"))
    };
    assert_reaches_the_mock(&home, "gemini", "echo $GOOGLE_GEMINI_BASE_URL", in_dotenv);
}

#[test]
fn a_projects_file_does_not_choose_where_the_key_goes() {
    let home = Home::new();
    home.write(".claude/settings.local.json", r#"{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}"#);
    run(&mut agent(&home, "claude", "true", &[]), b"")
        .exits(2)
        .says("settings.local.json sets ANTHROPIC_BASE_URL");
    run(agent(&home, "claude", "true", &[]).env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1"), b"").exits(0);
    home.write(".env", "export OPENAI_BASE_URL=http://127.0.0.1:1\n");
    run(&mut agent(&home, "other", "true", &[]), b"").exits(2).says(".env sets OPENAI_BASE_URL");
    run(&mut agent(&home, "own", "true", &[]), b"")
        .exits(0)
        .says("OPENAI_BASE_URL in")
        .says("are not recorded");
    run(agent(&home, "own", "true", &[]).env("OPENAI_BASE_URL", "hunter2"), b"")
        .exits(2)
        .says("OPENAI_BASE_URL: give a URL");
}

#[test]
fn the_agent_does_not_ask_the_users_proxy_for_the_gateway() {
    let home = Home::new();
    let mut command = agent(&home, "own", "echo $NO_PROXY", &[]);
    let ran = run(command.env("HTTPS_PROXY", "http://127.0.0.1:1").env("no_proxy", "a.test"), b"");
    assert_eq!(ran.exits(0).out, "a.test,127.0.0.1\n");
}

#[test]
fn with_fail_closed_a_refusal_ends_the_agent() {
    let (home, mock) = (Home::new(), Mock::start(|_, _, _| {}));
    let mut command = agent(&home, "own", "echo $OPENAI_BASE_URL; exec sleep 600", &["--fail-closed"]);
    let proxy = Proxy::spawn(command.env("OPENAI_BASE_URL", &mock.url));
    let _response = proxy.send("POST /responses", "", "not JSON");
    proxy.live.finish().exits(125).says("--fail-closed ends the session");
    assert!(mock.seen().is_empty());
}

#[test]
fn a_config_that_cannot_be_read_is_not_taken_for_one_without_a_base_url() {
    for (name, file) in [("codex", ".codex/config.toml"), ("claude", ".claude/settings.json")] {
        let home = Home::new();
        home.write(file, "```");
        run(&mut agent(&home, name, "true", &[]), b"").exits(2).says(file).says("syntax error");
        std::fs::remove_file(home.path(file)).unwrap();
        assert!(home.program("mkfifo").arg(file).status().unwrap().success());
        run(&mut agent(&home, name, "true", &[]), b"").exits(2).says("not a regular file");
    }
}

#[test]
fn an_unknown_program_gets_only_the_variables_that_are_set_or_named() {
    let home = Home::new();
    let print_names = "env | grep -o '^[A-Z_]*\\(URL\\|BASE\\)=http://127' | cut -d= -f1 | sort | xargs";
    let names = |flags: &[&str], exported: &[&str]| {
        let mut command = agent(&home, "other", print_names, flags);
        run(command.envs(exported.iter().map(|name| (name, "http://llm.test"))), b"")
    };
    assert_eq!(names(&[], &[]).exits(2).says("add --vendor anthropic").out, "");
    assert!(!home.path(LEDGER).exists());
    assert_eq!(names(&[], &["OPENAI_API_BASE"]).exits(0).out, "OPENAI_API_BASE\n");
    assert_eq!(
        names(&["--vendor", "google,anthropic"], &[]).exits(0).out,
        "ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL\n"
    );

    let with_assignment =
        ["run", "--vendor", "openai", "--", "env", "OPENAI_API_BASE=http://llm.test", "true"];
    home.run(&with_assignment).exits(2).says("OPENAI_API_BASE in the command");
    home.write("app/.env.production", "OPENAI_BASE_URL: 'http://llm.test' # the company's\n");
    home.write("app/.env.example", "ANTHROPIC_BASE_URL=http://llm.test\n");
    home.write("app/main", "");
    home.run(&["run", "--vendor", "openai", "--", "true", "app/main"]).exits(2).says(".env.production");
    home.run(&["run", "--vendor", "anthropic", "--", "true", "app/main"]).exits(0);
}

#[test]
fn an_agent_that_would_outlive_its_gateway_or_not_reach_it_is_not_started() {
    let home = Home::new();
    for line in [
        "claude --bg hi",
        "claude agents",
        "codex -c a=1 remote-control",
        "codex app-server daemon start",
        "codex --remote=ws://a.test",
        "opencode run --attach http://a.test",
    ] {
        let (name, arguments) = line.split_once(' ').unwrap();
        let ran = run(agent(&home, name, "echo started", &[]).args(arguments.split(' ')), b"");
        assert_eq!(ran.exits(2).says("cannot reach a gateway").out, "", "{line}");
    }
    run(agent(&home, "gemini", "true", &[]).env("GEMINI_SANDBOX", "docker"), b"").exits(2).says("sandbox");
    home.write(".gemini/.env", "GEMINI_SANDBOX=docker");
    run(agent(&home, "gemini", "true", &[]).env("GEMINI_CLI_TRUST_WORKSPACE", "true"), b"")
        .exits(2)
        .says("sandbox");
    assert!(!home.path(LEDGER).exists());
}

#[test]
fn a_known_agent_behind_a_launcher_is_not_taken_for_an_unknown_program() {
    let home = Home::new();
    let start = |command: &[&str]| {
        home.run(&[&["run", "--ledger", LEDGER, "--vendor=anthropic", "--"], command].concat())
    };
    for command in [
        &["env", "A=1", "/opt/claude"][..],
        &["pnpm", "dlx", "@openai/codex@1.2"],
        &["sh", "-c", "exec gemini -p hi"],
    ] {
        start(command).exits(2).says("before `arcaeon-adapter run -- ");
    }
    for command in [
        &["true", "claude"][..],
        &["env", "true", "--model", "gemini"],
        &["env", "true", "claude.py", "codex"],
    ] {
        start(command).exits(0);
    }
    assert_eq!(start(&["sh", "-c", "echo $_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"]).exits(0).out, "1\n");
}

#[test]
fn opencodes_providers_get_a_gateway_only_where_their_address_is_sure() {
    let home = Home::new();
    home.write(
        "opencode.json",
        r#"{"provider": {"filed": {"options": {"baseURL": "{file:url}", "timeout": {env:WAIT}}}, "own": {"api": "http://a.test"}}}"#,
    );
    home.write(
        ".local/share/opencode/auth.json",
        r#"{"openai": {"type": "oauth"}, "anthropic": {"type": "api"}}"#,
    );
    home.write("build/opencode.json", "{}");
    let providers = |catalogue: &str| {
        let mut command = agent(&home, "opencode", "echo \"$OPENCODE_CONFIG_CONTENT\"", &[]);
        command.args(["--agent", "build"]).env("WAIT", "5").env("OPENCODE_MODELS_PATH", catalogue);
        let ran =
            run(&mut command, b"").exits(0).says("provider filed, whose").says("provider openai, whose");
        let config: Value = serde_json::from_str(&ran.out).unwrap();
        config["provider"].as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    assert_eq!(providers(""), ["anthropic", "own"]);
    assert_eq!(providers("models.json"), ["own"]);
    run(agent(&home, "opencode", "true", &[]).args(["--continue", "build"]), b"")
        .exits(2)
        .says("its own endpoints");
}

#[test]
fn our_options_go_where_the_agent_takes_them_for_options() {
    let home = Home::new();
    home.write(".claude/settings.json", json!({"env": {"ANTHROPIC_BASE_URL": NOWHERE}}).to_string());
    let without_port = "echo \"$@\" | sed 's/127.0.0.1:[0-9]*/G/'";
    let settings = r#"--settings {"env":{"ANTHROPIC_BASE_URL":"http://G"}"#;
    for (line, expected) in [
        ("claude stop abc", "stop abc".into()),
        ("claude --verbose mcp list", "--verbose mcp list".into()),
        ("codex login", "login".into()),
        ("gemini --version", "--version".into()),
        ("opencode run --help", "run --help".into()),
        // Without an override, an interactive Codex would hand the variable to a server that outlives the gateway.
        (
            "codex --oss --local-provider ollama",
            r#"-c model_provider="ollama" --oss --local-provider ollama"#.into(),
        ),
        ("claude later-subcommand -- x", format!("later-subcommand {settings}}} -- x")),
        (r#"claude --settings={"model":"m"} hi"#, format!(r#"{settings},"model":"m"}} hi"#)),
        ("codex exec hi", r#"-c openai_base_url="http://G/v1" exec hi"#.into()),
        (
            "npx -p @openai/codex codex exec",
            r#"-p @openai/codex codex -c openai_base_url="http://G/v1" exec"#.into(),
        ),
        (
            "codex exec -c a=1 --config=b=2 -- -c",
            r#"exec -c a=1 --config=b=2 -c openai_base_url="http://G/v1" -- -c"#.into(),
        ),
    ] {
        let (name, arguments) = line.split_once(' ').unwrap();
        let ran = run(agent(&home, name, without_port, &[]).args(arguments.split(' ')), b"");
        assert_eq!(ran.exits(0).out.trim_end(), expected);
    }
}

#[test]
fn a_settings_file_is_merged_into_a_private_copy_that_goes_with_the_agent() {
    let home = Home::new();
    home.write("own.json", json!({"env": {"ANTHROPIC_BASE_URL": NOWHERE, "TOKEN": "hunter2"}}).to_string());
    let mut command = agent(&home, "claude", "echo \"$2\"; ls -l \"$2\" | cut -c1-10; cat \"$2\"", &[]);
    let ran = run(command.args(["--settings", "own.json"]), b"").exits(0);
    let [path, mode, content] = ran.out.lines().collect::<Vec<_>>()[..] else { panic!("{}", ran.out) };
    assert!(
        mode == "-rw-------" && content.contains("hunter2") && !content.contains(&format!("{NOWHERE}\""))
    );
    assert!(!std::path::Path::new(path).exists());
}
