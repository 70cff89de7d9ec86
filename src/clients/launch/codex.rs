//! Codex takes its endpoint from its config, where a project's file has no say in it, and its proxy from variables.

use std::io;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use super::agent::{Agent, Endpoint};
use super::command_line::CommandLine;
use super::configs::{parse_config, read_config, read_text};
use super::proxy::ProxyRules;
use super::variables::{Layer, Standing, Variables, exported};
use super::{Refusal, policy};
use crate::clients::document::Syntax;
use crate::clients::{Client, Search, Vendor, system};
use crate::os::process::Invocation;

/// The subcommands that ask no model.
pub const WITHOUT_MODEL: &str =
    "archive completion delete doctor features help login logout mcp plugin unarchive update";
const OPTIONS_WITH_VALUES: &str = "-c --config -m --model -p --profile -C --cd -s --sandbox -a --ask-for-approval -i --image \
                                   --enable --disable --local-provider --add-dir";
const PROXY_RULES: ProxyRules = ProxyRules {
    for_https: &["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"],
    for_http: &["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"],
    exemptions: ["NO_PROXY", "no_proxy"],
    is_lenient: false,
};
/// Codex sends this header with a ChatGPT login, which is good only at that address.
const CHATGPT_LOGIN: (&str, &str) = ("chatgpt-account-id", "https://chatgpt.com/backend-api/codex");
/// The ChatGPT plans that have no workspace. For any other, Codex asks OpenAI which region's address to use.
const PERSONAL_PLANS: [&str; 6] = ["free", "go", "plus", "pro", "prolite", "promax"];
/// The built-in providers of local models, with their ports. Only `LOCAL_BASE_URL` can give them another address.
const LOCAL_PROVIDERS: [(&str, &str); 2] = [("ollama", "11434"), ("lmstudio", "1234")];
const LOCAL_BASE_URL: &str = "CODEX_OSS_BASE_URL";

pub struct Codex {
    /// The layers of the config below the administrator's. Each overrides those before it.
    layers: Vec<Value>,
    /// The administrator's layer, which overrides `-c`.
    managed: (PathBuf, Value),
    variables: Variables,
    login_file: PathBuf,
    /// Set by `--oss`, to the provider that `--local-provider` names if it is given.
    local_provider: Option<Option<String>>,
    /// The index at which our `-c` goes. Codex may drop each `-c` before a subcommand if it has others after it.
    last_override: usize,
}

impl Codex {
    pub fn read(line: &CommandLine, search: &Search) -> Result<Self, Refusal> {
        let subcommand = line.first_operand(OPTIONS_WITH_VALUES);
        let elsewhere = "agents cloud queue remote-control";
        line.refuse_out_of_reach(&["--remote", "--cloud"], subcommand.clone(), elsewhere)?;
        if subcommand.is_some_and(|word| word == "app-server") && line.find(&["daemon"]).is_some() {
            return Err(Refusal::OutOfReach("`app-server daemon`".into()));
        }
        let own_folder = search.user_paths("{codex}").pop().unwrap_or_default();
        let system_file = |name| system::file(Client::Codex, name).unwrap_or_default();
        let words = ["base_url", "model_provider", "oss_provider"];
        policy::refuse_mention(&own_folder.join("cloud-config-bundle-cache.json"), &words)?;
        policy::refuse_mention(&system_file("requirements.toml"), &words)?;
        policy::refuse_in_managed_preferences("com.openai.codex", &["config_toml_base64"])?;

        let mut layers = vec![read_config(&system_file("config.toml"))?];
        if line.find(&["--ignore-user-config"]).is_none() {
            let config = read_config(&own_folder.join("config.toml"))?;
            let profile =
                line.value(&["-p", "--profile"]).or_else(|| config["profile"].as_str().map(String::from));
            let profile_table = profile.as_ref().map(|name| config["profiles"][name].clone());
            layers.extend([config].into_iter().chain(profile_table));
            if let Some(name) = profile {
                layers.push(read_config(&own_folder.join(format!("{name}.config.toml")))?);
            }
        }
        let overrides = line.uses(&["-c", "--config"]);
        layers.extend(overrides.iter().map(|given| parse_override(&given.value)));

        let name = "managed_config.toml";
        let managed = if cfg!(windows) { own_folder.join(name) } else { system_file(name) };
        Ok(Self {
            layers,
            managed: (managed.clone(), read_config(&managed)?),
            variables: Variables {
                defaults: Vec::new(),
                overrides: vec![own_dotenv(own_folder.join(".env"))?],
            },
            login_file: own_folder.join("auth.json"),
            local_provider: line.find(&["--oss"]).map(|_| line.value(&["--local-provider"])),
            last_override: overrides.last().map_or(line.first_argument, |given| given.words.end),
        })
    }

    fn value(&self, keys: &[&str]) -> Option<&str> {
        let mut strongest_first = self.layers.iter().chain([&self.managed.1]).rev();
        strongest_first.find_map(|layer| member(layer, keys).as_str()).filter(|text| !text.is_empty())
    }

    /// The URL at a key that `run` is about to override.
    fn replaceable(&self, keys: &[&str]) -> Result<Option<Endpoint>, Refusal> {
        let (file, managed) = &self.managed;
        if member(managed, keys).is_string() {
            return Err(Refusal::SetByAdministrator { file: file.clone(), name: keys.join(".") });
        }
        Ok(self.value(keys).map(|url| Endpoint::new(keys.join("."), url)))
    }

    fn provider(&self) -> Result<&str, Refusal> {
        match &self.local_provider {
            Some(given) => given.as_deref().or_else(|| self.value(&["oss_provider"])).ok_or_else(|| {
                Refusal::Other(
                    "--oss alone does not say which provider Codex will use; add --local-provider".into(),
                )
            }),
            None => Ok(self.value(&["model_provider"]).unwrap_or("openai")),
        }
    }

    fn openai_endpoint(&self) -> Result<Endpoint, Refusal> {
        let setting = "openai_base_url";
        if let Some(endpoint) = self.replaceable(&[setting])? {
            return Ok(endpoint);
        }
        if self.variables.get(Vendor::Openai.variable())?.is_some() {
            return Err(Refusal::Other(format!(
                "OPENAI_BASE_URL is set, which some releases of Codex use and others ignore; unset it, or give Codex \
                 -c {setting}=URL"
            )));
        }
        if self.may_use_workspace()? {
            return Err(Refusal::Other(format!(
                "Codex may be logged in to a ChatGPT workspace, whose requests may have to go to one region. Behind a \
                 gateway Codex does not look that up. Record with `wrap --hooks`, or name the address: give Codex \
                 -c {setting}={} if no region applies, or -c {setting}={} for an API key",
                CHATGPT_LOGIN.1,
                Vendor::Openai.url()
            )));
        }
        Ok(Endpoint { url_by_header: Some(CHATGPT_LOGIN), ..Endpoint::new(setting, Vendor::Openai.url()) })
    }

    /// Whether Codex's login is that of a ChatGPT workspace, or cannot be read.
    fn may_use_workspace(&self) -> Result<bool, Refusal> {
        let is_in_keyring = matches!(self.value(&["cli_auth_credentials_store"]), Some("keyring" | "auto"));
        if is_in_keyring || exported("CODEX_ACCESS_TOKEN").is_some() {
            return Ok(true);
        }
        let login = read_config(&self.login_file)?;
        let Some(token) = login["tokens"]["id_token"].as_str() else { return Ok(false) };
        let claims =
            token.split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part).ok()).unwrap_or_default();
        let claims: Value = serde_json::from_slice(&claims).unwrap_or_default();
        let plan = claims["https://api.openai.com/auth"]["chatgpt_plan_type"].as_str();
        Ok(!plan.is_some_and(|plan| PERSONAL_PLANS.contains(&plan))
            || self.value(&["chatgpt_base_url"]).is_some())
    }
}

fn member<'a>(layer: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().fold(layer, |parent, key| &parent[key])
}

/// The layer that one `-c KEY=VALUE` makes. A value that is not TOML is a string.
fn parse_override(pair: &str) -> Value {
    let (key, text) = pair.split_once('=').unwrap_or((pair, ""));
    let value = match parse_config(&format!("value={text}"), Syntax::Toml, "-c") {
        Ok(mut parsed) => parsed["value"].take(),
        Err(_) => text.trim().trim_matches(['"', '\'']).into(),
    };
    key.trim().rsplit('.').fold(value, |value, name| serde_json::json!({name: value}))
}

/// Codex's own `.env`, which overrides the environment. Codex ignores the names in it that start with `CODEX_`.
fn own_dotenv(path: PathBuf) -> Result<Layer, Refusal> {
    let text = read_text(&path)?;
    let has_mark =
        std::fs::read(&path).is_ok_and(|bytes| bytes.first().is_some_and(|first| !first.is_ascii()));
    let is_plain = |line: &str| {
        !has_mark && !line.contains('$') && line.split_once('=').is_some_and(|(name, _)| !name.contains(':'))
    };
    let mut of_proxies =
        text.lines().filter(|line| !line.starts_with('#') && line.to_lowercase().contains("_proxy"));
    if !of_proxies.all(is_plain) {
        let cause = "it must set a proxy as NAME=VALUE, without `$`, in UTF-8 without a byte order mark";
        return Err(Refusal::unreadable(&path, cause));
    }
    let mut layer = Layer::of_dotenv(&path, Standing::Fixed, &text);
    layer.values.retain(|name, _| !name.starts_with("CODEX_"));
    Ok(layer)
}

impl Agent for Codex {
    fn environment(&self) -> (&Variables, &'static ProxyRules) {
        (&self.variables, &PROXY_RULES)
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, Refusal> {
        let provider = self.provider()?;
        let endpoint = match LOCAL_PROVIDERS.into_iter().find(|(name, _)| *name == provider) {
            Some((_, usual_port)) => {
                let port = exported("CODEX_OSS_PORT").unwrap_or_else(|| usual_port.into());
                let url = exported(LOCAL_BASE_URL).unwrap_or_else(|| format!("http://localhost:{port}/v1"));
                Endpoint::new(LOCAL_BASE_URL, url)
            }
            None if provider == "openai" => self.openai_endpoint()?,
            None if provider.starts_with("amazon-bedrock") => {
                let why = "Bedrock's requests are signed for their host, and fail behind a gateway";
                return Err(Refusal::Other(format!("{why}; record with `wrap --hooks`")));
            }
            None => self.replaceable(&["model_providers", provider, "base_url"])?.ok_or_else(|| {
                Refusal::Other(format!(
                    "Codex's model provider has no known address; give it one with -c model_providers.{provider}.base_url=URL"
                ))
            })?,
        };
        Ok(vec![endpoint])
    }

    fn notices(&self) -> Vec<String> {
        vec!["behind this gateway, Codex uses HTTP in place of its WebSocket".into()]
    }

    fn point(&self, urls: Vec<(String, String)>, invocation: &mut Invocation) -> io::Result<()> {
        for (setting, url) in urls {
            let pair = if setting == LOCAL_BASE_URL {
                invocation.variables.push((setting, url));
                // Any `-c` keeps Codex from its shared background server, which would ignore the variable or outlive it.
                format!("model_provider=\"{}\"", self.provider().map_err(io::Error::other)?)
            } else {
                format!("{setting}=\"{url}\"")
            };
            invocation.command.splice(self.last_override..self.last_override, ["-c".into(), pair.into()]);
        }
        Ok(())
    }
}
