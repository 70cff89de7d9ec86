//! `wrap --remote`, and `unwrap` and `status` on what it writes.

use crate::connect::{JSON, answer, body};
use crate::login::{Protected, log_in};
use crate::mock::{Mock, respond};
use crate::support::*;

/// A server that wants the token `hush`, and has nothing but its endpoint.
fn keyed_server() -> Mock {
    Mock::start(|request, _, stream| match request.header("authorization") {
        _ if request.head.contains("/.well-known/") => respond(stream, 404, "", ""),
        Some("Bearer hush") => answer(request, stream, ""),
        _ => respond(stream, 401, "", ""),
    })
}

fn with_token(home: &Home, arguments: &[&str]) -> Ran {
    run(home.command(arguments).env("TOKEN", "hush"), b"")
}

fn json_file(home: &Home, name: &str) -> Value {
    serde_json::from_str(&home.read(name)).unwrap()
}

fn status_of(home: &Home, keys: &[&str]) -> Vec<String> {
    let mut servers = home.run(&["status", "--json"]).json()["servers"].as_array().unwrap().clone();
    servers.retain_mut(|server| {
        server["evt"] = json!("server");
        server["hooks"] == false
    });
    pick(&servers, "server", keys)
}

/// Each client's file, its key of servers, and an entry in its own manner.
fn samples(url: &str) -> Vec<(&'static str, &'static str, Value)> {
    let header = |value: &str| json!({"Authorization": value});
    let oauth = json!({"clientId": "mine", "clientSecret": "hush", "scopes": ["a", "b"], "enabled": true});
    vec![
        (
            ".claude.json",
            "mcpServers",
            json!({"type": "streamable-http", "url": url, "headers": header("Bearer ${TOKEN}"), "oauth": {"callbackPort": 8080}}),
        ),
        (
            ".cursor/mcp.json",
            "mcpServers",
            json!({"url": format!("{url}?key=hush"), "headers": header("Bearer ${env:TOKEN}"), "env": {"A": "1"}}),
        ),
        (
            ".vscode/mcp.json",
            "servers",
            json!({"type": "http", "url": url, "headers": header("Bearer ${input:token}")}),
        ),
        (
            ".codeium/windsurf/mcp_config.json",
            "mcpServers",
            json!({"serverUrl": url, "headers": header("Bearer hush")}),
        ),
        (
            ".gemini/settings.json",
            "mcpServers",
            json!({"httpUrl": url, "command": "old", "headers": header("Bearer $TOKEN"), "oauth": oauth, "trust": true}),
        ),
        (
            ".zed/settings.json",
            "context_servers",
            json!({"url": url, "headers": header("Bearer hush"), "enabled": true}),
        ),
        (
            ".config/opencode/opencode.json",
            "mcp",
            json!({"type": "remote", "url": url, "headers": header("Bearer {env:TOKEN}"), "oauth": false}),
        ),
        (
            ".copilot/mcp-config.json",
            "mcpServers",
            json!({"type": "http", "url": url, "headers": header("Bearer hush"), "tools": ["*"]}),
        ),
    ]
}

#[test]
fn every_clients_entry_becomes_a_bridge_that_works_and_comes_back() {
    let server = keyed_server();
    for (file, key, entry) in samples(&format!("{}/mcp", server.url)) {
        let home = Home::new();
        let original = format!("{:#}\n", json!({key: {"shop": entry}}));
        home.write(file, &original);
        with_token(&home, &["wrap"]).exits(0).says("wrap --remote");
        assert_eq!(home.read(file), original);

        let ran = with_token(&home, &["wrap", "--remote", "--ledger", LEDGER])
            .exits(0)
            .says("1 change made")
            .says("Authorization=ARCAEON_HEADER_AUTHORIZATION");
        let bridged = json_file(&home, file)[key]["shop"].clone();
        let words = if key == "mcp" {
            bridged["command"].clone()
        } else {
            json!([[bridged["command"].clone()].as_slice(), bridged["args"].as_array().unwrap()].concat())
        };
        let words: Vec<String> = serde_json::from_value(words).unwrap();
        assert!(![words.concat(), ran.out].concat().contains("hush"), "{file}");
        assert!(
            ["url", "httpUrl", "serverUrl", "headers", "oauth"].iter().all(|key| bridged.get(key).is_none()),
            "{bridged}"
        );

        // The test plays the client, which expands its variables.
        let mut command = home.program(&words[0]);
        for (name, value) in bridged[if key == "mcp" { "environment" } else { "env" }].as_object().unwrap() {
            command.env(
                name,
                if name.ends_with("AUTHORIZATION") { "Bearer hush" } else { value.as_str().unwrap() },
            );
        }
        run(command.args(&words[1..]), CALL.as_bytes()).exits(0);
        assert_eq!(pick(&home.verified(), "tool_call", &["server", "status"]), ["shop ok"], "{file}");
        assert_eq!(status_of(&home, &["state", "via"]), ["recorded connect"]);
        with_token(&home, &["wrap", "--remote"]).exits(0).says("Nothing to change");

        with_token(&home, &["wrap", "--fail-closed"]).exits(0).says("--fail-closed");
        let wrapped = home.read(file);
        home.run(&["unwrap"]).exits(0);
        assert_eq!(home.read(file), original, "{file}");

        // Without the backup, and after the user has changed the token and added a member.
        home.write(
            file,
            wrapped.replace("Bearer ", "Bearer new-").replacen(
                "\"command\":",
                "\"timeout\": 5, \"command\":",
                1,
            ),
        );
        home.run(&["unwrap"]).exits(0);
        let mut expected: Value =
            serde_json::from_str(&entry.to_string().replace("Bearer ", "Bearer new-")).unwrap();
        expected["timeout"] = json!(5);
        assert_eq!(json_file(&home, file)[key]["shop"], expected, "{file}");
    }
}

#[test]
fn codex_gets_no_key_beside_a_command_that_would_break_its_file() {
    let server = keyed_server();
    let url = format!("{}/mcp", server.url);
    let tables = format!(
        "# mine\r\n[mcp_servers.shop]\r\n  # the shop\r\n  url = \"{url}\"\r\nbearer_token_env_var = \"TOKEN\"\r\nstartup_timeout_sec = 1_0\r\n\
         env_http_headers = {{ X-Team = \"TEAM\" }}\r\nscopes = [\"a\"]\r\n\r\n[mcp_servers.shop.http_headers]\r\nX-Key = \"hush\"\r\n\r\n[other]\r\nkept = 1\r\n"
    );
    let members = format!("url = \"{url}\", bearer_token_env_var = \"TOKEN\"");
    let dotted = members.split(", ").map(|member| format!("mcp_servers.shop.{member}\n")).collect();
    for original in [tables, format!("mcp_servers = {{ shop = {{ {members} }} }}\n"), dotted] {
        let (home, file) = (Home::new(), ".codex/config.toml");
        home.write(file, &original);
        with_token(&home, &["wrap", "--remote"]).exits(0);
        let wrapped = home.read(file);
        let document: toml_edit::DocumentMut = wrapped.parse().unwrap();
        let entry = &document["mcp_servers"]["shop"];
        let mut keys: Vec<_> = entry.as_table_like().unwrap().iter().map(|(key, _)| key).collect();
        keys.retain(|key| *key != "startup_timeout_sec");
        assert_eq!(keys, ["command", "args", "env", "env_vars"]);
        assert!(
            ["\"TOKEN\"", "\"HTTPS_PROXY\"", "\"SSL_CERT_FILE\""]
                .iter()
                .all(|name| entry["env_vars"].to_string().contains(name))
        );
        assert_eq!(wrapped.replace("\r\n", "").contains('\n'), !original.contains('\r'));
        home.run(&["unwrap"]).exits(0);
        assert_eq!(home.read(file), original);

        home.write(file, format!("later = true\n{wrapped}"));
        home.run(&["unwrap"]).exits(0);
        let restored = home.read(file);
        let kept = [
            "url = ",
            "bearer_token_env_var = \"TOKEN\"",
            "  # the shop",
            "1_0",
            "X-Key = \"hush\"",
            "X-Team = \"TEAM\"",
            "scopes = [\"a\"]",
        ];
        assert!(kept.iter().all(|text| restored.contains(text) == original.contains(text)), "{restored}");
        assert!(
            restored.contains("later") && !restored.contains("env_vars") && !restored.contains("ARCAEON"),
            "{restored}"
        );
    }
}

#[test]
fn an_entry_that_the_bridge_cannot_reach_stays_and_status_says_why() {
    let refusing = Mock::start(|_, _, stream| respond(stream, 403, "", ""));
    let listing_nothing = Mock::start(|request, _, stream| {
        let (key, value) = match body(request)["method"] == "initialize" {
            true => ("result", json!({"capabilities": {"tools": {}}})),
            false => ("error", json!({"code": -32000})),
        };
        respond(stream, 200, JSON, json!({"id": body(request)["id"], key: value}).to_string());
    });
    let (keyed, protected) = (keyed_server(), Protected::start());
    let http = |url: &str| json!({"type": "http", "url": url});
    let cases = [
        (http(&refusing.url), "403 Forbidden"),
        (http(&listing_nothing.url), "refuses this program's tools/list"),
        (http("http://127.0.0.1:9/mcp"), "no answer from 127.0.0.1:9"),
        (http(&protected.url), "run `arcaeon-adapter login shop`"),
        (http("${UNSET}/mcp"), "a variable that is not known here"),
        (
            json!({"type": "http", "url": keyed.url, "headers": {"Authorization": "Bearer wrong"}}),
            "refuses the credentials",
        ),
        (json!({"type": "ws", "url": "wss://shop.invalid"}), "not reached over HTTP"),
        (json!({"type": "http", "url": keyed.url, "headersHelper": "helper"}), "headersHelper"),
    ];
    for (entry, reason) in cases {
        let home = Home::new();
        let original = json!({"mcpServers": {"shop": entry}}).to_string();
        home.write(".claude.json", &original);
        home.run(&["wrap", "--remote"]).exits(1).says(reason);
        assert_eq!(home.read(".claude.json"), original);
        home.run(&["status"]).exits(0).says(reason).says("No hooks record its calls");
        home.run(&["wrap", "claude-code", "--hooks"]).exits(0);
        home.run(&["status"]).exits(0).says("The hooks of claude-code record its calls");
        assert_eq!(status_of(&home, &["state", "covered_by_hooks"]), ["remote true"]);
    }
}

#[test]
fn an_entry_that_needs_a_login_is_converted_once_there_is_one() {
    for is_lazy in [false, true] {
        let (home, server) = (Home::new(), Protected::start());
        server.state().is_lazy = is_lazy;
        home.write(
            ".cursor/mcp.json",
            json!({"mcpServers": {"shop": {"url": server.url, "headers": {"X-Team": "blue"}}}}).to_string(),
        );
        home.run(&["wrap", "--remote"]).exits(1).says("arcaeon-adapter login shop");
        log_in(&home, &["shop"]);
        home.run(&["wrap", "--remote"]).exits(0);
        assert_eq!(status_of(&home, &["state", "reason"]), ["recorded null"]);
        assert!(server.mock.seen().iter().all(|request| !request.text().contains("tools/call")));
        home.run(&["logout", "shop"]).exits(0).says("Logged out of shop");
    }
}

#[test]
fn nothing_is_contacted_in_a_dry_run_or_for_a_server_that_is_off_or_under_a_policy() {
    let (home, server) = (Home::new(), keyed_server());
    let config = |more: &str| {
        format!(r#"{{"mcpServers": {{"shop": {{"type": "http", "url": "{}"{more}}}}}}}"#, server.url)
    };
    home.write(".claude.json", config(""));
    home.run(&["wrap", "--remote", "--dry-run"])
        .exits(0)
        .says(&format!("connect {}", server.url))
        .says("No server was contacted");
    assert_eq!(files_below(&home.path("")), [home.path(".claude.json")]);

    home.write(
        ".claude/remote-settings.json",
        r#"{"allowedMcpServers": [{"serverUrl": "http://127.0.0.1:*"}]}"#,
    );
    home.run(&["status"]).says("allows or denies servers by their URLs");
    home.run(&["wrap", "--remote"]).exits(1).says("allows or denies servers by their URLs");
    home.write(".claude.json", config(r#", "disabled": true"#));
    home.run(&["wrap", "--remote"]).exits(0).says("switched off");
    assert!(server.seen().is_empty());
}

#[test]
fn a_projects_entry_gets_the_users_variables_only_when_it_is_named() {
    let server = keyed_server();
    let entry = json!({"type": "http", "url": server.url, "headers": {"Authorization": "Bearer ${TOKEN}"}});
    for (flags, is_sent) in [(&[][..], false), (&["--only", "shop"], true)] {
        let home = Home::new();
        home.write(".mcp.json", json!({"mcpServers": {"shop": entry}}).to_string());
        with_token(&home, &[&["wrap", "--remote"], flags].concat()).exits(0).says("1 change made");
        assert_eq!(server.seen().iter().any(|request| request.head.contains("hush")), is_sent);
    }
}

#[test]
fn a_bridge_that_was_written_by_hand_is_known_and_is_left_by_unwrap() {
    let home = Home::new();
    // Under Wine, `BIN` has no drive.
    let program = std::path::absolute(BIN).unwrap();
    let original = json!({"mcpServers": {"shop": {"command": program, "args": ["connect", "--raw", "https://shop.invalid/mcp"]}}}).to_string();
    home.write(".cursor/mcp.json", &original);
    assert_eq!(status_of(&home, &["state", "via"]), ["recorded connect"]);
    home.run(&["wrap"]).exits(0).says("Nothing to change");
    home.run(&["unwrap"]).exits(0).says("Nothing to change");
    assert_eq!(home.read(".cursor/mcp.json"), original);
}

#[test]
fn an_entry_that_points_at_http_is_recorded_while_that_runs() {
    let (home, server) = (Home::new(), keyed_server());
    let mut proxy = Live::spawn(&mut home.command(&[
        "http",
        "--upstream",
        &format!("{}/mcp", server.url),
        "--listen",
        "0",
        "--ledger",
        LEDGER,
    ]));
    home.write(".cursor/mcp.json", json!({"mcpServers": {"shop": {"url": proxy.line().trim()}}}).to_string());
    assert_eq!(status_of(&home, &["state", "via"]), ["recorded http"]);
    home.run(&["status"]).exits(0).says("recorded, through http").says(LEDGER);
    home.run(&["wrap", "--remote"]).exits(0).says("Nothing to change");
    proxy.kill();
    assert_eq!(status_of(&home, &["state", "via"]), ["remote http"]);
    home.run(&["status"]).says("is not running");
    assert!(server.seen().is_empty());
}

#[test]
fn the_last_of_duplicate_keys_is_changed_and_a_bridge_with_no_way_back_is_named() {
    let (home, server, file) = (Home::new(), keyed_server(), ".claude.json");
    let entry = format!(
        r#"{{"type": "sse", "url": "{}", "type": "http", "headers": {{"Authorization": "Bearer hush"}}}}"#,
        server.url
    );
    home.write(file, format!(r#"{{"mcpServers": {{"shop": {entry}}}}}"#));
    home.run(&["wrap", "--remote"]).exits(0);
    assert_eq!(json_file(&home, file)["mcpServers"]["shop"]["type"], "stdio");
    home.write(file, home.read(file).replace(r#""--server""#, r#""--bearer-env", "TOKEN", "--server""#));
    home.run(&["unwrap"]).exits(1).says("shop: skipped: it has been given flags");
}
