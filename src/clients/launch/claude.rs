//! Claude Code takes its endpoint and its proxy from variables, and `env` in any of its settings overrides those.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::agent::{Agent, Endpoint};
use super::command_line::CommandLine;
use super::configs::{read_text, set_member};
use super::proxy::ProxyRules;
use super::variables::{Layer, Standing, Variables, exported};
use super::vendor::{leads_to_anthropic, possible_dotenvs};
use super::{Refusal, policy};
use crate::clients::project_hooks::claude_settings;
use crate::clients::{Search, Vendor, system};
use crate::os::files::Staged;
use crate::os::process::Invocation;

const PROXIES: &[&str] =
    &["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
const PROXY_RULES: ProxyRules = ProxyRules {
    for_https: PROXIES,
    for_http: PROXIES,
    exemptions: ["no_proxy", "NO_PROXY"],
    is_lenient: true,
};

/// The base URLs of cloud providers. Without one, the address depends on a region or an account, and is left alone.
const CLOUD_BASE_URLS: [&str; 2] = ["ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_FOUNDRY_BASE_URL"];
/// The variables with which Claude Code connects in a way that a gateway cannot copy.
const UNSUPPORTED: [&str; 6] = [
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CUSTOM_OAUTH_URL",
    "CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER",
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST",
    "CLAUDE_CODE_USE_GATEWAY",
];
/// The subcommands that ask no model.
pub const WITHOUT_MODEL: &str = "accept-program auth doctor gateway import install kill logs mcp plugin plugins purge rm \
                                 setup-token stop update upgrade";

pub struct ClaudeCode {
    variables: Variables,
    dotenvs: Vec<Layer>,
    home: PathBuf,
    given_settings: Option<GivenSettings>,
    end_of_options: usize,
}

/// The user's own `--settings`. Claude Code reads only the last such option, so ours must include it.
struct GivenSettings {
    content: Value,
    file: Option<PathBuf>,
    words: Range<usize>,
}

impl GivenSettings {
    fn read(line: &CommandLine) -> Result<Option<Self>, Refusal> {
        let Some(given) = line.uses(&["--settings"]).pop() else { return Ok(None) };
        let file = (!given.value.trim_start().starts_with('{')).then(|| PathBuf::from(&given.value));
        let content = match &file {
            Some(file) if !file.is_file() => {
                return Err(Refusal::unreadable(file, "--settings names no regular file"));
            }
            Some(file) => read_settings(file)?,
            None => parse_settings(&given.value, "--settings".as_ref())?,
        };
        Ok(Some(Self { content, file, words: given.words }))
    }

    /// Whether a copy in another folder would mean something else. `Read(/x)` counts from the file's own folder.
    fn depends_on_its_folder(&self) -> bool {
        let rules = self.content["permissions"].to_string();
        self.file.is_some()
            && (rules.replace("(//", "").replace("Bash(/", "").contains("(/")
                || self.content["sandbox"]["filesystem"].is_object())
    }
}

impl ClaudeCode {
    pub fn read(line: &CommandLine, search: &Search) -> Result<Self, Refusal> {
        line.refuse_out_of_reach(
            &["--bg", "--background", "--cloud", "--desktop", "--environment", "--tmux"],
            line.arguments().next().map(|(_, first)| first),
            "agents attach respawn ultrareview",
        )?;
        refuse_managed_settings_out_of_sight(search)?;

        let sources = line.value(&["--setting-sources"]).unwrap_or_else(|| "user,project,local".into());
        let is_restricted = line.find(&["--restricted"]).is_some();
        let loads = |source: &str| !is_restricted && sources.split(',').any(|name| name.trim() == source);
        // Claude Code prefers its state file's former name, if that is there.
        let former_state = search.user_paths("{claude}/.config.json").pop().filter(|path| path.exists());
        let state = former_state.or_else(|| search.user_paths("{claude-state}/.claude.json").pop());
        let users = search.user_paths("{claude}/settings.json");
        let [shared, local, main_local] = claude_settings(&search.work_tree());
        let projects = [("project", shared), ("local", local), ("local", main_local)];

        let mut overrides = Vec::new();
        for path in state.iter().chain(users.iter().filter(|_| loads("user"))) {
            overrides.push(layer(path, Standing::Own, &read_settings(path)?));
        }
        for (_, path) in projects.iter().filter(|(source, path)| loads(source) && !users.contains(path)) {
            overrides.push(layer(path, Standing::Unconfirmed, &read_settings(path)?));
        }
        let given_settings = GivenSettings::read(line)?;
        overrides.extend(
            given_settings.iter().map(|given| layer("--settings".as_ref(), Standing::Own, &given.content)),
        );
        for path in system::claude_managed_settings() {
            let settings = read_settings(&path)?;
            if settings["forceLoginGatewayUrl"].is_string() {
                return Err(Refusal::SetByAdministrator { file: path, name: "forceLoginGatewayUrl".into() });
            }
            overrides.push(layer(&path, Standing::Fixed, &settings));
        }
        Ok(Self {
            variables: Variables { defaults: Vec::new(), overrides },
            dotenvs: possible_dotenvs(None, search),
            home: search.home.clone(),
            given_settings,
            end_of_options: line.end_of_options(),
        })
    }

    fn talks_to_anthropic(&self) -> bool {
        let url = self.variables.get(Vendor::Anthropic.variable()).ok().flatten();
        url.is_none_or(|url| url.trim_end_matches('/') == Vendor::Anthropic.url())
    }
}

fn read_settings(path: &Path) -> Result<Value, Refusal> {
    parse_settings(&read_text(path)?, path)
}

/// Claude Code ignores settings that are not strict JSON, as with a comment or a trailing comma.
fn parse_settings(text: &str, source: &Path) -> Result<Value, Refusal> {
    let text = if text.trim().is_empty() { "null" } else { text };
    serde_json::from_str(text).map_err(|error| Refusal::syntax_error(source, error.line()))
}

/// The `env` of one file of settings.
fn layer(source: &Path, standing: Standing, settings: &Value) -> Layer {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let members = settings["env"].as_object().into_iter().flatten();
    let values = members.map(|(name, value)| (name.clone(), text(value))).collect();
    Layer { source: source.into(), standing, values }
}

fn refuse_managed_settings_out_of_sight(search: &Search) -> Result<(), Refusal> {
    for cache in search.user_paths("{claude}/remote-settings.json") {
        // An account without server-managed settings has an empty object here.
        if read_settings(&cache)?.as_object().is_some_and(|settings| !settings.is_empty()) {
            return Err(Refusal::ServerManaged(cache));
        }
    }
    let words = ["_base_url", "_proxy", "_cert", "gatewayurl"];
    policy::refuse_in_managed_preferences("com.anthropic.claudecode", &words)?;
    policy::refuse_in_registry(r"SOFTWARE\Policies\ClaudeCode", &words)
}

impl Agent for ClaudeCode {
    fn environment(&self) -> (&Variables, &'static ProxyRules) {
        (&self.variables, &PROXY_RULES)
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, Refusal> {
        if let Some((name, _)) = self.variables.first(&UNSUPPORTED)? {
            return Err(Refusal::Other(format!(
                "a gateway cannot connect as {name} has Claude Code do; record with `wrap --hooks`"
            )));
        }
        let mut endpoints = Vec::new();
        for name in [Vendor::Anthropic.variable()].into_iter().chain(CLOUD_BASE_URLS) {
            if let Some(file) = self.variables.fixed_in(name) {
                return Err(Refusal::SetByAdministrator { file, name: name.into() });
            }
            let url = self.variables.get(name)?;
            if let Some(layer) =
                self.variables.overriding(name).filter(|_| exported(name).is_some_and(|own| Some(own) != url))
            {
                return Err(Refusal::Other(format!(
                    "{} sets another {name} than you have exported, and Claude Code ignores settings that have any \
                     invalid entry; unset the variable, or make the two agree",
                    layer.source.display()
                )));
            }
            match url {
                Some(url) => endpoints.push(Endpoint::new(name, url)),
                None if CLOUD_BASE_URLS.contains(&name) => {}
                None => endpoints.push(Vendor::Anthropic.endpoint(&self.dotenvs, &self.home)?),
            }
        }
        let ours = endpoints.iter().map(|endpoint| &*endpoint.setting).chain(PROXY_RULES.exemptions);
        let needs_settings = ours.into_iter().any(|name| self.variables.overriding(name).is_some());
        if needs_settings && self.given_settings.as_ref().is_some_and(GivenSettings::depends_on_its_folder) {
            return Err(Refusal::Other(
                "`run` must add to your --settings file in a copy, where its paths would mean something else; export \
                 the base URL and NO_PROXY, and take them out of `env` in your settings"
                    .into(),
            ));
        }
        Ok(endpoints)
    }

    fn notices(&self) -> Vec<String> {
        let notice = "behind a gateway, Claude Code may switch off Remote Control and some beta features";
        self.talks_to_anthropic().then(|| notice.into()).into_iter().collect()
    }

    fn point(&self, urls: Vec<(String, String)>, invocation: &mut Invocation) -> io::Result<()> {
        invocation.variables.extend(urls);
        if self.talks_to_anthropic() {
            invocation.variables.push(leads_to_anthropic());
        }
        if invocation.variables.iter().all(|(name, _)| self.variables.overriding(name).is_none()) {
            return Ok(());
        }
        let given = self.given_settings.as_ref();
        let mut settings = given.map(|given| given.content.clone()).unwrap_or_default();
        for (name, value) in &invocation.variables {
            set_member(&mut settings, &["env", name], value.clone());
        }
        // Other users can read a command line, so what the user kept in a file stays in a file.
        let value = if given.is_some_and(|given| given.file.is_some()) {
            let beside = std::env::temp_dir().join("arcaeon-adapter-settings");
            let file = Staged::write_secret(&beside, settings.to_string().as_bytes())?;
            invocation.temporary_file.insert(file).path().into()
        } else {
            settings.to_string().into()
        };
        // Before the first argument, the option would turn a subcommand into a prompt.
        let words = given.map_or(self.end_of_options..self.end_of_options, |given| given.words.clone());
        invocation.command.splice(words, ["--settings".into(), value]);
        Ok(())
    }
}
