//! How `run` points one agent at a gateway: which base URLs it has, and how each is replaced for this run alone.

mod agent;
mod files;

use std::ffi::OsString;
use std::path::Path;

use agent::Agent;
use files::{LaunchError, in_claudes_settings, in_dotenv, read_settings};

use super::document::Node;
use super::search::Search;

const ANTHROPIC: Variable =
    Variable { name: "ANTHROPIC_BASE_URL", default: Some("https://api.anthropic.com") };
const OPENAI: Variable = Variable { name: "OPENAI_BASE_URL", default: Some(OPENAI_API) };
const GEMINI: Variable =
    Variable { name: "GOOGLE_GEMINI_BASE_URL", default: Some("https://generativelanguage.googleapis.com") };
const CODE_ASSIST: Variable =
    Variable { name: "CODE_ASSIST_ENDPOINT", default: Some("https://cloudcode-pa.googleapis.com") };
// The addresses of these depend on a region or an account.
const VERTEX: Variable = Variable { name: "GOOGLE_VERTEX_BASE_URL", default: None };
const CLAUDE_ON_VERTEX: Variable = Variable { name: "ANTHROPIC_VERTEX_BASE_URL", default: None };
const CLAUDE_ON_FOUNDRY: Variable = Variable { name: "ANTHROPIC_FOUNDRY_BASE_URL", default: None };

const OPENAI_API: &str = "https://api.openai.com/v1";
/// Codex sends this header with a ChatGPT login, which is good only at that address.
const CHATGPT_LOGIN: (&str, &str) = ("chatgpt-account-id", "https://chatgpt.com/backend-api/codex");

/// An environment variable that holds a base URL.
struct Variable {
    name: &'static str,
    default: Option<&'static str>,
}

/// One base URL of the agent.
#[derive(Debug, PartialEq)]
pub struct Route {
    /// The environment variable, or for Codex the config key.
    pub setting: String,
    pub upstream: String,
    /// The upstream of the requests that have this header.
    pub upstream_by_header: Option<(&'static str, &'static str)>,
    /// Claude Code has it in a settings file, which beats the environment.
    is_in_settings: bool,
}

pub struct Launch {
    pub agent: Agent,
    pub routes: Vec<Route>,
    command: Vec<OsString>,
    /// The index of the agent's first argument.
    first_argument: usize,
}

/// Gives the value of an environment variable, unless it is empty.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Launch {
    pub fn plan(
        command: Vec<OsString>,
        search: &Search,
        environment: Environment,
    ) -> Result<Self, LaunchError> {
        let (agent, index) = Agent::of(&command);
        let mut launch = Self { agent, routes: Vec::new(), command, first_argument: index + 1 };
        let variables: &[Variable] = match agent {
            Agent::ClaudeCode => &[ANTHROPIC, CLAUDE_ON_VERTEX, CLAUDE_ON_FOUNDRY],
            Agent::Gemini => &[GEMINI, CODE_ASSIST, VERTEX],
            Agent::Other => &[ANTHROPIC, OPENAI, GEMINI, VERTEX],
            Agent::Codex => {
                launch.routes.push(launch.codex_route(search, environment)?);
                &[]
            }
        };
        for variable in variables {
            let exported = environment(variable.name);
            let (set, is_in_settings) = match agent {
                Agent::ClaudeCode => in_claudes_settings(variable.name, exported, search)?,
                _ => (in_dotenv(agent, variable.name, exported, search)?, false),
            };
            launch.routes.extend(set.or(variable.default.map(String::from)).map(|upstream| Route {
                setting: variable.name.into(),
                upstream,
                upstream_by_header: None,
                is_in_settings,
            }));
        }
        Ok(launch)
    }

    /// The `server` of its rows. The harnesses have the names that their hooks give them.
    pub fn label(&self) -> String {
        match self.agent {
            Agent::ClaudeCode => "claude-code".into(),
            Agent::Codex => "codex".into(),
            Agent::Gemini => "gemini".into(),
            Agent::Other => {
                Path::new(&self.command[0]).file_stem().unwrap_or_default().to_string_lossy().into()
            }
        }
    }

    /// Each value of an option among the agent's arguments, with the index of the word after it.
    fn option(&self, short: &str, long: &str) -> Vec<(String, usize)> {
        let words =
            self.command.iter().map(|word| word.to_string_lossy()).enumerate().skip(self.first_argument);
        let values = words.take_while(|(_, word)| word != "--").filter_map(|(index, word)| {
            if word == short || word == long {
                return Some((self.command.get(index + 1)?.to_string_lossy().into(), index + 2));
            }
            let attached = word.strip_prefix(long).and_then(|rest| rest.strip_prefix('='));
            Some((attached.or_else(|| word.strip_prefix(short))?.trim_start_matches('=').into(), index + 1))
        });
        values.collect()
    }

    fn codex_route(&self, search: &Search, environment: Environment) -> Result<Route, LaunchError> {
        let path = search.user_paths("{codex}/config.toml").pop().unwrap_or_default();
        let file = |name: &str| read_settings(&path.with_file_name(name));
        let text = |tree: Option<&Node>, key: &str| {
            Some(tree?.at(&Vec::from_iter(key.split('.')))?.text()?.to_owned())
        };
        let overrides = self.option("-c", "--config");
        let overridden = |key: &str| {
            let mut pairs = overrides.iter().rev().filter_map(|(pair, _)| pair.split_once('='));
            pairs
                .find(|(name, _)| name.trim() == key)
                .map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned())
        };
        let config = file("config.toml")?;
        let profile = self
            .option("-p", "--profile")
            .pop()
            .map(|(name, _)| name)
            .or_else(|| text(config.as_ref(), "profile"));
        let profile_file =
            profile.as_ref().map(|name| file(&format!("{name}.config.toml"))).transpose()?.flatten();
        let profile_table = profile.as_ref().and_then(|name| config.as_ref()?.at(&["profiles", name]));
        let layers = [profile_file.as_ref(), profile_table, config.as_ref()];
        let value =
            |key: &str| overridden(key).or_else(|| layers.into_iter().find_map(|tree| text(tree, key)));

        if let Some(provider) = value("model_provider").filter(|provider| provider != "openai") {
            let setting = format!("model_providers.{provider}.base_url");
            let upstream = value(&setting).ok_or_else(|| LaunchError::NoAddress(setting.clone()))?;
            return Ok(Route { setting, upstream, upstream_by_header: None, is_in_settings: false });
        }
        let set = value("openai_base_url").or_else(|| environment(OPENAI.name));
        Ok(Route {
            setting: "openai_base_url".into(),
            upstream_by_header: set.is_none().then_some(CHATGPT_LOGIN),
            upstream: set.unwrap_or_else(|| OPENAI_API.into()),
            is_in_settings: false,
        })
    }

    /// The command and the variables that give each route the URL in the same place of `urls`.
    pub fn pointed_at(&self, urls: &[String]) -> (Vec<OsString>, Vec<(String, String)>) {
        let pairs =
            || self.routes.iter().zip(urls).map(|(route, url)| (route, (route.setting.clone(), url.clone())));
        let mut command = self.command.clone();
        if self.agent == Agent::Codex {
            // The last `-c` wins, and Codex may drop those before a subcommand if it has others after it.
            let at = self.option("-c", "--config").last().map_or(self.first_argument, |(_, after)| *after);
            let words = pairs().flat_map(|(_, (key, url))| ["-c".into(), format!("{key}=\"{url}\"").into()]);
            command.splice(at..at, words);
            return (command, Vec::new());
        }
        let in_settings: serde_json::Value =
            pairs().filter(|(route, _)| route.is_in_settings).map(|(_, pair)| pair).collect();
        if self.routes.iter().any(|route| route.is_in_settings) {
            let words = ["--settings".into(), serde_json::json!({"env": in_settings}).to_string().into()];
            command.splice(self.first_argument..self.first_argument, words);
        }
        (command, pairs().map(|(_, pair)| pair).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(line: &str) -> Launch {
        let home = tempfile::tempdir().unwrap();
        let search =
            Search { clients: Vec::new(), scope: None, home: home.path().into(), cwd: home.path().into() };
        Launch::plan(line.split(' ').map(OsString::from).collect(), &search, &|_| None).unwrap()
    }

    #[test]
    fn without_a_base_url_the_upstream_is_the_vendors() {
        let upstreams = |line| plan(line).routes.into_iter().map(|route| route.upstream).collect::<Vec<_>>();
        let [anthropic, openai, google] = [
            "https://api.anthropic.com",
            "https://api.openai.com/v1",
            "https://generativelanguage.googleapis.com",
        ];
        assert_eq!(upstreams("/bin/claude.exe -p hi"), [anthropic]);
        assert_eq!(upstreams("npx -y @openai/codex@1.2 exec"), [openai]);
        assert_eq!(upstreams("gemini"), [google, "https://cloudcode-pa.googleapis.com"]);
        assert_eq!(upstreams("python claude"), [anthropic, openai, google]);
        let login = |line| plan(line).routes[0].upstream_by_header;
        assert_eq!(login("codex"), Some(("chatgpt-account-id", "https://chatgpt.com/backend-api/codex")));
        assert_eq!(login("codex -c openai_base_url=http://own.test"), None);
    }

    #[test]
    fn codex_gets_its_url_after_the_users_last_override() {
        for (line, expected) in [
            ("npx -p @openai/codex codex exec", "npx -p @openai/codex codex -c openai_base_url=\"U\" exec"),
            ("codex exec hi", "codex -c openai_base_url=\"U\" exec hi"),
            (
                "codex exec -c a=1 --config=b=2 -- -c",
                "codex exec -c a=1 --config=b=2 -c openai_base_url=\"U\" -- -c",
            ),
        ] {
            assert_eq!(plan(line).pointed_at(&["U".into()]).0.join(" ".as_ref()), expected);
        }
    }
}
