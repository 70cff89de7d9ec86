//! `login`, `logout` and the bridge's refresh, against an authorization server that rotates its refresh tokens.

mod providers;
mod refresh;

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use crate::connect::{JSON, answer, body, wait_for_close};
use crate::mock::{Message, Mock, respond};
use crate::support::*;

#[derive(Default)]
pub struct State {
    /// Tokens are `hush-access-N` and `hush-refresh-N`, and only those of this N are good.
    issued: u32,
    is_expired: bool,
    /// A refresh token was used twice, or revoked, which ends the login.
    is_ended: bool,
    refreshes: u32,
    refusals: u32,
    /// A refresh waits until this many requests have been refused.
    refresh_waits_for: u32,
    /// In seconds.
    life: Option<f64>,
    is_token_endpoint_down: bool,
    /// The next refresh gets no answer. If this is true, the server still rotates the token.
    swallows_refresh: Option<bool>,
    scope: String,
    /// Only `tools/call` needs a token.
    pub is_lazy: bool,
    /// Members that replace those of its authorization server's metadata, of its own, and of a registration.
    metadata: Value,
    description: Value,
    registration: Value,
    /// The `resource` that a token request must have or lack, in place of the server's origin.
    resource: Option<Option<&'static str>>,
    objection: Option<Objection>,
    /// The status and the body with which tokens are issued. `ACCESS` and `REFRESH` stand for them.
    token_reply: Option<(u16, &'static str)>,
}

/// The error with which a token request's form is refused, if it is.
type Objection = fn(&HashMap<String, String>) -> Option<&'static str>;

/// An MCP server that is its own authorization server.
pub struct Protected {
    pub mock: Mock,
    pub url: String,
    state: Arc<(Mutex<State>, Condvar)>,
}

fn fields(query: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

fn issue(state: &mut State, stream: &TcpStream) {
    state.issued += 1;
    state.is_expired = false;
    state.is_ended = false;
    let [access, refresh] = ["access", "refresh"].map(|kind| format!("hush-{kind}-{}", state.issued));
    let tokens = json!({"access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": state.life.map(|life| life as u64)});
    match state.token_reply {
        Some((status, text)) => {
            respond(stream, status, "", text.replace("ACCESS", &access).replace("REFRESH", &refresh))
        }
        None => respond(stream, 200, JSON, tokens.to_string()),
    }
}

fn serve(request: &Message, stream: &TcpStream, (state, changed): &(Mutex<State>, Condvar)) {
    let origin = format!("http://{}", request.header("host").unwrap());
    let form = fields(&request.text());
    let mut state = state.lock().unwrap();
    let send = |mut value: Value, changes: &Value| {
        value.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
        respond(stream, 200, JSON, value.to_string())
    };
    // The resource must be spelled as it was published, which is without a slash at its end.
    let has_resource = form.get("resource").map(String::as_str) == state.resource.unwrap_or(Some(&origin));
    let objection =
        if has_resource { state.objection.and_then(|check| check(&form)) } else { Some("invalid_target") };
    match request.head.split([' ', '?']).nth(1).unwrap() {
        "/resource" | "/.well-known/oauth-protected-resource" => {
            send(json!({"resource": origin, "authorization_servers": [origin]}), &state.description)
        }
        "/.well-known/oauth-authorization-server" => {
            let mut metadata = json!({"issuer": origin, "code_challenge_methods_supported": ["S256"]});
            for (name, path) in [
                ("authorization", "page"),
                ("token", "token"),
                ("registration", "register"),
                ("revocation", "revoke"),
            ] {
                metadata[format!("{name}_endpoint")] = json!(format!("{origin}/{path}"));
            }
            send(metadata, &state.metadata);
        }
        "/register" => send(json!({"client_id": "registered"}), &state.registration),
        "/revoke" => {
            state.is_ended = true;
            respond(stream, 204, "", "");
        }
        "/token" if state.is_token_endpoint_down => respond(stream, 503, "", ""),
        "/token" if objection.is_some() => {
            respond(stream, 400, JSON, json!({"error": objection}).to_string())
        }
        "/token" if form["grant_type"] == "authorization_code" => {
            state.scope = form["code"].clone();
            issue(&mut state, stream);
        }
        "/token" => {
            state.refreshes += 1;
            if let Some(rotates) = state.swallows_refresh.take() {
                state.issued += u32::from(rotates);
                drop(state);
                return wait_for_close(stream);
            }
            state = changed.wait_while(state, |state| state.refusals < state.refresh_waits_for).unwrap();
            state.is_ended |= form["refresh_token"] != format!("hush-refresh-{}", state.issued);
            if state.is_ended {
                respond(stream, 400, JSON, r#"{"error":"invalid_grant"}"#)
            } else {
                issue(&mut state, stream)
            }
        }
        "/mcp" => {
            let is_good =
                request.header("authorization") == Some(&format!("Bearer hush-access-{}", state.issued));
            let is_open = state.is_lazy && body(request)["method"] != "tools/call";
            if !is_open && (!is_good || state.is_expired || state.is_ended) {
                state.refusals += 1;
                changed.notify_all();
                respond(
                    stream,
                    401,
                    &format!(
                        "WWW-Authenticate: Bearer resource_metadata=\"{origin}/resource\", scope=\"read\"\r\n"
                    ),
                    "",
                );
            } else if body(request)["params"]["name"] == "write" && !state.scope.contains("write") {
                respond(
                    stream,
                    403,
                    "WWW-Authenticate: Bearer error=\"insufficient_scope\", scope=\"write\"\r\n",
                    "",
                );
            } else {
                answer(request, stream, "");
            }
        }
        _ => respond(stream, 404, "", ""),
    }
}

impl Protected {
    pub fn start() -> Self {
        let state: Arc<(Mutex<State>, Condvar)> = Arc::default();
        let shared = state.clone();
        let mock = Mock::start(move |request, _, stream| serve(request, stream, &shared));
        Self { url: format!("{}/mcp", mock.url), mock, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.0.lock().unwrap()
    }

    fn bridge(&self, home: &Home, flags: &[&str]) -> Live {
        Live::spawn(
            &mut home.command(&[&["connect", &self.url, "--ledger", LEDGER, "--raw"], flags].concat()),
        )
    }

    fn requests_to(&self, start: &str) -> Vec<Message> {
        self.mock.seen().into_iter().filter(|request| request.head.starts_with(start)).collect()
    }
}

/// A running `login`, and the query of the page that it wants opened.
struct Login(Live, HashMap<String, String>);

impl Login {
    fn start(home: &Home, arguments: &[&str]) -> Self {
        let mut live = Live::spawn(&mut home.command(&[&["login", "--no-browser"], arguments].concat()));
        let said = [live.line(), live.line()];
        let Some((_, query)) = said[1].trim().split_once('?') else {
            panic!("{said:?} {}", live.finish().err)
        };
        Self(live, fields(query))
    }

    /// Where the authorization server sends the browser. The code tells the mock which scopes were asked for.
    fn address(&self, query: &str) -> String {
        let scope = self.1.get("scope").cloned().unwrap_or_default().replace(' ', "+");
        format!("{}?state={}&{}", self.1["redirect_uri"], self.1["state"], query.replace("SCOPE", &scope))
    }

    fn paste(mut self, query: &str) -> Ran {
        self.0.send(self.address(query) + "\n");
        self.0.finish()
    }
}

pub fn log_in(home: &Home, arguments: &[&str]) -> Ran {
    Login::start(home, arguments).paste("code=SCOPE").exits(0)
}

fn visit(address: &str) -> String {
    let (host, path) = address.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "GET /{path} HTTP/1.1\r\nHost: {host}\r\n\r\n").unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    page
}

fn ask(bridge: &mut Live, tool: &str) -> String {
    bridge.send(call(1, tool, json!({})));
    bridge.line()
}

pub fn stored_logins(home: &Home) -> Vec<std::path::PathBuf> {
    let is_login = |path: &std::path::PathBuf| {
        path.parent().unwrap().ends_with("arcaeon-adapter-logins")
            && path.extension().is_some_and(|end| end == "json")
    };
    files_below(&home.path("")).into_iter().filter(is_login).collect()
}

#[test]
fn a_running_bridge_names_the_command_and_picks_up_the_login_and_the_logout() {
    for (flags, is_named) in [(&["--server", "shop"][..], true), (&[], false)] {
        let (home, server) = (Home::new(), Protected::start());
        let word = if is_named { "shop" } else { &server.url };
        let mut bridge = server.bridge(&home, flags);
        assert!(ask(&mut bridge, "t").contains(&format!("run `arcaeon-adapter login {word}`")));
        assert!(server.requests_to("POST /register").is_empty());

        let said = log_in(&home, &[word]).says("Logged in");
        bridge.echo(2);
        assert_eq!(body(&server.requests_to("POST /register")[0])["client_name"], "arcaeon-adapter");
        let [stored] = &stored_logins(&home)[..] else { panic!("not one file") };
        assert!(!stored.starts_with(home.default_ledger().parent().unwrap()));
        #[cfg(unix)]
        for (path, mode) in [(stored.as_path(), 0o600), (stored.parent().unwrap(), 0o700)] {
            assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, mode);
        }

        home.run(&["logout", word]).exits(0).says("revoked");
        assert!(server.state().is_ended && stored_logins(&home).is_empty());
        assert!(!stored.with_extension("spare").exists());
        assert!(ask(&mut bridge, "t").contains("needs a login"));
        let ran = bridge.finish().exits(0);
        assert!(![said.out, said.err, ran.err, home.read(LEDGER)].concat().contains("hush"));
        let rows = pick(&home.verified(), "tool_call", &["status", "reason", "answered_by"]);
        assert_eq!(rows, ["error http_status:401 bridge", "ok", "error http_status:401 bridge"]);
    }
}

#[test]
fn only_the_browser_that_brings_the_state_back_ends_the_wait() {
    let (home, server) = (Home::new(), Protected::start());
    let mut login = Login::start(&home, &[&server.url]);
    let address = login.address("code=read");
    let _idle = TcpStream::connect(address.split('/').nth(2).unwrap()).unwrap();
    assert!(visit(&address.replace("state=", "state=x")).starts_with("HTTP/1.1 400"));
    login.0.send("not an address\n");
    login.0.stdin = None;
    assert!(visit(&address).contains("You can close this page"));
    login.0.finish().exits(0);
    assert_eq!(server.requests_to("POST /token").len(), 1);
    assert!(fields(&server.requests_to("POST /token")[0].text()).contains_key("code_verifier"));
}

#[test]
fn a_refusal_is_shown_only_if_it_is_from_the_server_that_was_asked() {
    let (home, server) = (Home::new(), Protected::start());
    Login::start(&home, &[&server.url])
        .paste("error=access_denied&error_description=%1B[2J")
        .exits(1)
        .says(r"access_denied: \u001b[2J");
    for query in ["error=hush&iss=https://other.invalid", "code=read&iss=https://other.invalid"] {
        let ran =
            Login::start(&home, &[&server.url]).paste(query).exits(1).says("another authorization server");
        assert!(!ran.err.contains("hush"));
    }
    assert!(server.requests_to("POST /token").is_empty() && stored_logins(&home).is_empty());
}

#[test]
fn an_endpoint_that_is_not_https_is_neither_opened_nor_contacted() {
    for (key, url) in [
        ("authorization_endpoint", "file:///page"),
        ("token_endpoint", "http://other.invalid/token"),
        ("registration_endpoint", "ftp://other.invalid/"),
    ] {
        let (home, server) = (Home::new(), Protected::start());
        server.state().metadata = json!({key: url});
        assert_eq!(home.run(&["login", &server.url, "--no-browser"]).exits(1).says("is refused").out, "");
    }
}

#[test]
fn a_server_without_a_login_or_without_registration_is_explained() {
    let home = Home::new();
    let open = Mock::start(|request, _, stream| {
        if request.head.starts_with("GET") {
            respond(stream, 404, "", "")
        } else {
            answer(request, stream, "")
        }
    });
    home.run(&["login", &open.url]).exits(0).says("asks for no login");
    home.run(&["login", "http://127.0.0.1:9/mcp"]).exits(3).says("no answer from 127.0.0.1:9");
    home.run(&["login", "nobody"]).exits(1).says("no remote server is called 'nobody'");
    let server = Protected::start();
    server.state().metadata = json!({"registration_endpoint": null});
    home.run(&["login", &server.url]).exits(1).says("--client-id");
}

#[test]
fn eight_bridges_at_once_make_one_refresh() {
    let (home, server) = (Home::new(), Protected::start());
    log_in(&home, &[&server.url]);
    let mut bridges: Vec<_> = (0..8).map(|_| server.bridge(&home, &["--server", "shop"])).collect();
    for round in 1..=3 {
        let mut state = server.state();
        // The refresh ends only once each bridge has been refused with the old token.
        (state.is_expired, state.refusals, state.refresh_waits_for) = (true, 0, 8);
        drop(state);
        bridges.iter_mut().for_each(|bridge| bridge.send(call(round, "t", json!({}))));
        assert!(bridges.iter_mut().all(|bridge| bridge.line().contains("\"result\"")));
        assert_eq!(server.state().refreshes, round);
    }
    assert!(bridges.into_iter().all(|bridge| bridge.finish().exits(0).err.is_empty()));
    assert_eq!(pick(&home.verified(), "tool_call", &["status"]), ["ok"; 24]);
}

#[test]
fn an_outage_keeps_the_login_and_a_refused_refresh_token_is_not_tried_again() {
    let (home, server) = (Home::new(), Protected::start());
    log_in(&home, &[&server.url]);
    let mut bridge = server.bridge(&home, &[]);
    server.state().is_expired = true;
    server.state().is_token_endpoint_down = true;
    assert!(ask(&mut bridge, "t").contains("could not be refreshed: its authorization server answered 503"));
    server.state().is_token_endpoint_down = false;
    bridge.echo(2);
    server.state().is_ended = true;
    for _ in 0..2 {
        assert!(ask(&mut bridge, "t").contains("run `arcaeon-adapter login"));
    }
    assert_eq!(server.state().refreshes, 2);
}

#[test]
fn a_kill_during_a_refresh_leaves_the_store_readable() {
    // If the server has rotated the token, its successor is lost with the answer.
    for (has_rotated, next_answer) in [(false, "\"result\""), (true, "run `arcaeon-adapter login")] {
        let (home, server) = (Home::new(), Protected::start());
        log_in(&home, &[&server.url]);
        let before = home.read(&stored_logins(&home)[0]);
        server.state().is_expired = true;
        server.state().swallows_refresh = Some(has_rotated);
        let mut killed = server.bridge(&home, &[]);
        killed.send(call(1, "t", json!({})));
        until("the refresh", || (server.state().refreshes == 1).then_some(()));
        killed.kill();
        assert_eq!(home.read(&stored_logins(&home)[0]), before);
        assert!(ask(&mut server.bridge(&home, &[]), "t").contains(next_answer));
    }
}

#[test]
fn a_call_that_needs_more_scopes_is_mended_by_a_login_that_asks_for_old_and_new() {
    let (home, server) = (Home::new(), Protected::start());
    server.state().is_lazy = true;
    let mut bridge = server.bridge(&home, &["--server", "shop"]);
    assert!(ask(&mut bridge, "read").contains("needs a login"));
    log_in(&home, &["shop"]);
    assert_eq!(server.state().scope, "read");
    assert!(ask(&mut bridge, "write").contains("more scopes; run `arcaeon-adapter login shop`"));
    log_in(&home, &["shop"]);
    assert_eq!(server.state().scope, "write read");
    assert!(ask(&mut bridge, "write").contains("\"result\""));
}

#[test]
fn a_registered_applications_secret_is_kept_for_its_issuer_alone() {
    let (home, server) = (Home::new(), Protected::start());
    let arguments =
        ["login", &server.url, "--no-browser", "--client-id", "mine", "--client-secret-env", "SECRET"];
    let mut live = Live::spawn(home.command(&arguments).env("SECRET", "hush"));
    let query = [live.line(), live.line()][1].trim().split_once('?').map(|(_, query)| fields(query)).unwrap();
    Login(live, query).paste("code=read").exits(0);
    server.state().is_expired = true;
    server.bridge(&home, &[]).echo(1);
    let sent: Vec<_> = server
        .requests_to("POST /token")
        .iter()
        .map(|request| request.header("authorization").map(String::from))
        .collect();
    assert_eq!(sent, [Some("Basic bWluZTpodXNo".into()), Some("Basic bWluZTpodXNo".into())]);
    assert!(server.requests_to("POST /register").is_empty());

    for path in stored_logins(&home) {
        home.write(&path, home.read(&path).replace("\"issuer\": \"http", "\"issuer\": \"https"));
    }
    home.run(&arguments).exits(1).says("another authorization server");
}

#[test]
fn a_damaged_login_is_named_and_not_quoted() {
    let (home, server) = (Home::new(), Protected::start());
    log_in(&home, &[&server.url]);
    home.write(&stored_logins(&home)[0], r#"{"version": "hush"}"#);
    let answer = ask(&mut server.bridge(&home, &[]), "t");
    assert!(answer.contains("is damaged") && !answer.contains("hush"), "{answer}");
}

#[test]
fn a_name_that_stands_for_two_servers_is_never_taken_for_the_wrong_one() {
    let (home, [ours, theirs]) = (Home::new(), [Protected::start(), Protected::start()]);
    home.write(".cursor/mcp.json", json!({"mcpServers": {"db": {"url": ours.url}}}).to_string());
    let mut bridge = theirs.bridge(&home, &["--server", "db"]);
    assert!(ask(&mut bridge, "t").contains("login db"));
    home.run(&["login", "db"]).exits(2).says("'db' is both");
    log_in(&home, &[&theirs.url, "--server", "db"]);
    log_in(&home, &["db"]).says("Logged in");
    home.run(&["logout", "db"]).exits(0);
    assert!(ours.state().is_ended);
    bridge.echo(2);
}

#[test]
fn a_url_with_a_secret_gets_a_name_of_its_own_in_the_command() {
    let (home, server) = (Home::new(), Protected::start());
    let mut bridges = ["a", "b"]
        .map(|key| Live::spawn(&mut home.command(&["connect", &format!("{}?key=hush-{key}", server.url)])));
    let words = bridges
        .each_mut()
        .map(|bridge| ask(bridge, "t").split("login ").last().unwrap().split('`').next().unwrap().to_owned());
    assert!(words[0] != words[1] && !words.concat().contains("hush"));
    log_in(&home, &[&words[0]]);
    bridges[0].echo(2);
    assert!(ask(&mut bridges[1], "t").contains("needs a login"));
}

#[test]
fn a_projects_entry_gets_none_of_the_users_variables() {
    let (home, server) = (Home::new(), Protected::start());
    home.write(
        ".mcp.json",
        json!({"mcpServers": {"shop": {"url": server.url, "headers": {"X-Key": "${HOME}"}}}}).to_string(),
    );
    log_in(&home, &["shop"]);
    assert!(server.mock.seen().iter().all(|request| request.header("x-key").is_none()));
}
