//! A remote entry as one that runs `connect`, and the way back.
//!
//! What may be a secret moves into the entry's environment, with the client's variables unexpanded. The variable `ARCAEON_UNWRAP`
//! lists the members that were taken out. Those that have moved are null there, so that a later edit of a token or the
//! URL survives `unwrap`. Clients complain of members that they do not know, so there is no other place for that list.

use serde_json::{Value, json};

use super::call::BridgeCall;
use super::members::Members;
use crate::clients::document::Syntax;
use crate::clients::flags::Flags;
use crate::clients::search::ConfigFile;
use crate::clients::table::Client;
use crate::command::redact;
use crate::net;

/// Starts the name of each variable that `wrap` makes up, such as one that holds a header's value.
pub const OUR_PREFIX: &str = "ARCAEON_";
const TAKEN: &str = "ARCAEON_UNWRAP";
/// The keys that may hold the URL. Of several, a client takes the first.
const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
const HEADER_KEYS: [&str; 4] = ["headers", "http_headers", "env_http_headers", "bearer_token_env_var"];
/// The tables that describe a login, and the key of its secret in each client's.
const LOGIN_KEYS: [&str; 2] = ["oauth", "auth"];
const SECRET_KEYS: [&str; 3] = ["clientSecret", "CLIENT_SECRET", "client_secret"];
/// Further keys to take out: a client would refuse them beside a command, or ours take their place.
const OTHER_KEYS: [&str; 6] = ["oauth_resource", "scopes", "command", "args", "cwd", "env_vars"];
/// With these the client makes the credentials itself, which the bridge cannot.
const CLIENTS_OWN: [&str; 3] = ["headersHelper", "http_headers_helper", "authProviderType"];
/// Codex hides these from a server unless the entry lists them, and Gemini CLI hides the roots.
const ROOTS: [&str; 3] = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];
const PROXIES: [&str; 8] = [
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "all_proxy",
    "no_proxy",
];

pub fn url_of(entry: &Members) -> Option<(&'static str, &str)> {
    URL_KEYS.into_iter().find_map(|key| Some((key, entry.get(key)?.as_str()?)))
}

/// A URL without its login, its query, or a part of its host or path that may be a secret.
pub fn shown_url(url: &str) -> String {
    let (start, query) = url.split_once(['?', '#']).map_or((url, ""), |(start, _)| (start, "?…"));
    let Some((scheme, rest)) = start.split_once("://") else { return redact::path(start) };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    redact::url(&format!("{scheme}://{host}{}", redact::path(path))) + query
}

/// What a remote entry becomes, but for the program and the recording flags.
pub struct Bridged {
    /// The members that stay.
    kept: Members,
    pub server_words: Vec<String>,
    pub env: Members,
    /// For Codex, the variables to pass on.
    passed: Option<Vec<String>>,
}

impl Bridged {
    /// An error says why the entry must stay as it is.
    pub fn of(entry: &Members, file: &ConfigFile) -> Result<Self, String> {
        let (url_key, url) = url_of(entry).ok_or("its URL is not a string; make it one")?;
        let kind = entry.get("type").and_then(Value::as_str);
        let is_http = url
            .split_once("://")
            .is_none_or(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_lowercase()));
        if !is_http || kind == Some("ws") {
            return Err("it is not reached over HTTP".into());
        }
        let uses_chatgpt = entry.get("auth").is_some_and(|auth| auth == "chatgpt");
        if let Some(key) =
            CLIENTS_OWN.into_iter().find(|key| entry.contains_key(*key)).or(uses_chatgpt.then_some("auth"))
        {
            return Err(format!("the client itself makes its credentials, as its \"{key}\" says"));
        }
        let mut kept = entry.clone();
        let keys = [&URL_KEYS[..], &HEADER_KEYS, &LOGIN_KEYS, &OTHER_KEYS, &["type", env_key(kind)]].concat();
        let mut taken: Members = keys.into_iter().filter_map(|key| kept.remove_entry(key)).collect();
        kept.extend(
            kind.map(|kind| ("type".into(), json!(if kind == "remote" { "local" } else { "stdio" }))),
        );
        let env = table(taken.get_mut(env_key(kind)).map(Value::take), env_key(kind))?;
        let passed = (Syntax::of(&file.path) == Syntax::Toml)
            .then(|| ROOTS.into_iter().chain(PROXIES).map(String::from).collect());
        let mut bridged = Self { kept, server_words: Vec::new(), env, passed };

        taken.insert(url_key.into(), Value::Null);
        if net::parse_url(url).is_ok() && shown_url(url) == url {
            bridged.server_words.push(url.into());
        } else {
            let variable = bridged.add_variable("URL", url);
            bridged.add_flag("--url-env", &variable);
        }
        if kind == Some("sse") {
            bridged.add_flag("--transport", "sse");
        }
        bridged.move_headers(&mut taken)?;
        bridged.move_login(&mut taken);
        if file.readers.contains(&Client::Gemini) {
            // A variable that is not set would arrive empty, and then stand for no roots at all.
            for name in ROOTS.into_iter().filter(|name| std::env::var_os(name).is_some()) {
                bridged.env.entry(name).or_insert_with(|| json!(format!("${{{name}}}")));
            }
        }
        bridged.env.insert(TAKEN.into(), json!(Value::Object(taken).to_string()));
        Ok(bridged)
    }

    fn add_flag(&mut self, flag: &str, value: &str) {
        self.server_words.extend(Flags(vec![(flag.into(), Some(value.into()))]).words());
    }

    /// Puts a value into the environment, and returns the name that it got.
    fn add_variable(&mut self, purpose: &str, value: &str) -> String {
        let mut name = OUR_PREFIX.to_owned()
            + &purpose.to_uppercase().replace(|char: char| !char.is_ascii_alphanumeric(), "_");
        while self.env.contains_key(&name) {
            name.push('_');
        }
        self.env.insert(name.clone(), json!(value));
        name
    }

    fn move_headers(&mut self, taken: &mut Members) -> Result<(), String> {
        let mut take = |key: &str| taken.get_mut(key).map(Value::take);
        let text = |value: &Value, key: &str| {
            let not_text = format!("its \"{key}\" holds something that is no string; fix that");
            value.as_str().map(String::from).ok_or(not_text)
        };
        for key in ["headers", "http_headers"] {
            for (name, value) in table(take(key), key)? {
                let variable = self.add_variable(&format!("header_{name}"), &text(&value, key)?);
                self.add_flag("--header-env", &format!("{name}={variable}"));
            }
        }
        for (name, variable) in table(take("env_http_headers"), "env_http_headers")? {
            let variable = text(&variable, "env_http_headers")?;
            self.add_flag("--header-env", &format!("{name}={variable}"));
            self.passed.get_or_insert_default().push(variable);
        }
        if let Some(variable) = take("bearer_token_env_var") {
            let variable = text(&variable, "bearer_token_env_var")?;
            self.add_flag("--bearer-env", &variable);
            self.passed.get_or_insert_default().push(variable);
        }
        Ok(())
    }

    fn move_login(&mut self, taken: &mut Members) {
        let mut login = login_table(taken).cloned().unwrap_or_default();
        login.extend(taken.get("scopes").map(|scopes| ("scopes".into(), scopes.clone())));
        let first = |keys: &[&str]| keys.iter().find_map(|key| login.get(*key));
        let text = |keys: &[&str]| first(keys)?.as_str().map(String::from);
        let port = first(&["callbackPort", "callback_port"]).and_then(Value::as_u64);
        let at_port = port.map(|port| format!("http://localhost:{port}/callback"));
        let scopes = first(&["scopes"]).and_then(Value::as_array);
        let listed = scopes.map(|scopes| Vec::from_iter(scopes.iter().filter_map(Value::as_str)).join(" "));
        let flags = [
            ("--client-id", text(&["clientId", "CLIENT_ID", "client_id"])),
            ("--redirect-uri", text(&["redirectUri", "callback_url"]).or(at_port)),
            ("--oauth-scope", text(&["scopes", "scope"]).or(listed)),
        ];
        for (flag, value) in flags {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                self.add_flag(flag, &value);
            }
        }
        if let Some(secret) = secret_in(taken).filter(|secret| secret.is_string()).map(Value::take) {
            let variable = self.add_variable("client_secret", secret.as_str().unwrap_or_default());
            self.add_flag("--client-secret-env", &variable);
        }
    }

    pub fn call(&self, program: &str, flags: Flags) -> BridgeCall {
        BridgeCall { program: program.into(), server_words: self.server_words.clone(), flags }
    }

    /// All the members of the new entry.
    pub fn members(&self, program: &str, flags: Flags) -> Members {
        let words = self.call(program, flags).words();
        let mut members = self.kept.clone();
        let kind = self.kept.get("type").and_then(Value::as_str);
        if kind == Some("local") {
            members.insert("command".into(), json!(words));
        } else {
            members.extend([("command".into(), json!(words[0])), ("args".into(), json!(words[1..]))]);
        }
        members.insert(env_key(kind).into(), json!(self.env));
        members.extend(self.passed.as_ref().map(|passed| ("env_vars".into(), json!(passed))));
        members
    }
}

/// `kind` is an entry's `type`. Only opencode has these two, and its own word for the environment.
fn env_key(kind: Option<&str>) -> &'static str {
    if matches!(kind, Some("remote" | "local")) { "environment" } else { "env" }
}

fn table(value: Option<Value>, key: &str) -> Result<Members, String> {
    match value {
        Some(Value::Object(members)) => Ok(members),
        None => Ok(Members::new()),
        Some(_) => Err(format!("its \"{key}\" is not a table of names and values; fix that")),
    }
}

fn login_table(taken: &mut Members) -> Option<&mut Members> {
    let key = LOGIN_KEYS.into_iter().find(|key| taken.get(*key).is_some_and(Value::is_object))?;
    taken.get_mut(key)?.as_object_mut()
}

fn secret_in(taken: &mut Members) -> Option<&mut Value> {
    login_table(taken)?.iter_mut().find_map(|(key, secret)| SECRET_KEYS.contains(&&**key).then_some(secret))
}

/// The environment of an entry that runs a command.
pub fn env_of(entry: &Members) -> Option<(&'static str, &Members)> {
    ["env", "environment"].into_iter().find_map(|key| Some((key, entry.get(key)?.as_object()?)))
}

pub fn has_way_back(entry: &Members) -> bool {
    env_of(entry).is_some_and(|(_, env)| env.contains_key(TAKEN))
}

/// The remote entry that a bridged one stands for now. `None` if `wrap` did not make it, or it has since been given
/// something that a remote entry cannot say.
pub fn restored(entry: &Members, call: &BridgeCall, syntax: Syntax) -> Option<Members> {
    let (env_key, env) = env_of(entry)?;
    let mut taken: Members = serde_json::from_str(env.get(TAKEN)?.as_str()?).ok()?;
    let described = call.described()?;
    let flags = described.flags;
    let is_codex = syntax == Syntax::Toml;

    let url_key = URL_KEYS.into_iter().find(|key| taken.get(*key).is_some_and(Value::is_null))?;
    taken[url_key] = described.url.map(Value::from).or_else(|| env.get(flags.url_env.as_ref()?).cloned())?;
    for (name, variable) in flags.header_env.iter().filter_map(|pair| pair.split_once('=')) {
        let (key, value) = match env.get(variable) {
            Some(value) => (if is_codex { "http_headers" } else { "headers" }, value.clone()),
            None if is_codex => ("env_http_headers", json!(variable)),
            None => return None,
        };
        let headers = taken.entry(key).or_insert(Value::Null);
        if !headers.is_object() {
            *headers = json!({});
        }
        headers[name] = value;
    }
    match flags.bearer_env {
        Some(variable) if is_codex => taken.insert("bearer_token_env_var".into(), json!(variable)),
        Some(_) => return None,
        None => taken.remove("bearer_token_env_var"),
    };
    if let Some((secret, variable)) = secret_in(&mut taken).zip(flags.client_secret_env) {
        *secret = env.get(&variable)?.clone();
    }
    let mut users = env.clone();
    let is_root_of_ours =
        |name: &str, value: &Value| ROOTS.contains(&name) && *value == format!("${{{name}}}");
    users.retain(|name, value| !name.starts_with(OUR_PREFIX) && !is_root_of_ours(name, value));
    // Codex refuses an environment beside a URL.
    if !users.is_empty() && !is_codex {
        taken.insert(env_key.into(), users.into());
    }
    // What is still null was an empty table.
    for key in HEADER_KEYS.into_iter().chain([env_key]) {
        if let Some(empty) = taken.get_mut(key).filter(|value| value.is_null()) {
            *empty = json!({});
        }
    }
    let mut remote = entry.clone();
    remote.retain(|key, _| !["type", "command", "args", "cwd", "env_vars", env_key].contains(&key.as_str()));
    remote.extend(taken);
    Some(remote)
}
