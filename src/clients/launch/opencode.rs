//! opencode takes each provider's endpoint from its config, a project's included, and asks for no trust first.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::agent::{Agent, Endpoint};
use super::command_line::CommandLine;
use super::configs::{parse_config, read_config, read_text, set_member};
use super::proxy::{CONVENTIONAL, ProxyRules};
use super::variables::{Variables, exported};
use super::{Refusal, policy};
use crate::clients::document::Syntax;
use crate::clients::table::Climb;
use crate::clients::{Client, Search, Vendor, system};
use crate::os::process::Invocation;

/// The subcommands that ask no model.
pub const WITHOUT_MODEL: &str =
    "auth completion db export import mcp models plugin providers session stats uninstall upgrade";
const OPTIONS_WITH_VALUES: &str = "--agent -m --model -s --session --prompt --port --hostname --log-level";
/// The variable that holds a config which overrides all of the user's and the project's files.
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// A provider whose address is known without a config.
struct BuiltIn {
    id: &'static str,
    /// The variables that may hold its key. Without a key or a login, opencode does not offer the provider.
    keys: &'static [&'static str],
    /// The vendor whose variable can give it another base URL.
    vendor: Option<Vendor>,
    url: &'static str,
}

const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        id: "anthropic",
        keys: &["ANTHROPIC_API_KEY"],
        vendor: Some(Vendor::Anthropic),
        url: "https://api.anthropic.com/v1",
    },
    BuiltIn {
        id: "openai",
        keys: &["OPENAI_API_KEY"],
        vendor: Some(Vendor::Openai),
        url: "https://api.openai.com/v1",
    },
    BuiltIn {
        id: "google",
        keys: &["GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"],
        vendor: None,
        url: "https://generativelanguage.googleapis.com/v1beta",
    },
];

pub struct Opencode {
    /// The layers of the config below the administrator's. Each overrides those before it, and the inline one is last.
    layers: Vec<Value>,
    managed: Vec<(PathBuf, Value)>,
    logins: Value,
    variables: Variables,
}

impl Opencode {
    pub fn read(line: &CommandLine, search: &Search) -> Result<Self, Refusal> {
        line.refuse_out_of_reach(&["--attach"], line.first_operand(OPTIONS_WITH_VALUES), "attach")?;
        refuse_other_projects(line, search)?;
        policy::refuse_in_managed_preferences("ai.opencode.managed", &["provider"])?;

        let mut layers =
            config_files(search).iter().map(|path| read_filled_in(path)).collect::<Result<Vec<_>, _>>()?;
        layers.push(parse_config(&exported(INLINE_CONFIG).unwrap_or_default(), Syntax::Json, INLINE_CONFIG)?);
        let system_folder = system::folder(Client::Opencode, Path::new("/")).unwrap_or_default();
        let managed = in_folder(&system_folder).map(|path| Ok((path.clone(), read_filled_in(&path)?)));
        let logins = match exported("OPENCODE_AUTH_CONTENT") {
            Some(text) => parse_config(&text, Syntax::Json, "OPENCODE_AUTH_CONTENT")?,
            None => {
                let data =
                    exported("XDG_DATA_HOME").map_or_else(|| search.home.join(".local/share"), PathBuf::from);
                read_config(&data.join("opencode/auth.json"))?
            }
        };
        if members(&logins).any(|(_, login)| login["type"] == "wellknown") {
            return Err(Refusal::Opaque("the config that opencode fetches from your organisation".into()));
        }
        let managed = managed.into_iter().collect::<Result<_, Refusal>>()?;
        Ok(Self { layers, managed, logins, variables: Variables::default() })
    }

    /// The layers of the config, the strongest first.
    fn all_layers(&self) -> impl Iterator<Item = &Value> {
        self.layers.iter().chain(self.managed.iter().map(|(_, layer)| layer)).rev()
    }

    /// Each provider that opencode offers by its config, a key or a login, with its base URL if that is known.
    fn providers(&self) -> impl Iterator<Item = (&str, Option<String>)> {
        let is_offered = |provider: &&BuiltIn| {
            self.logins[provider.id].is_object() || provider.keys.iter().any(|name| exported(name).is_some())
        };
        let configured = self.all_layers().flat_map(|layer| members(&layer["provider"])).map(|(id, _)| &**id);
        let ids: BTreeSet<_> =
            configured.chain(BUILT_IN.iter().filter(is_offered).map(|provider| provider.id)).collect();
        // Bedrock's requests are signed for their host, and a ChatGPT login ignores the base URL.
        let is_out_of_reach =
            |id: &str| id == "amazon-bedrock" || (id == "openai" && self.logins[id]["type"] == "oauth");
        // A URL may have a place that only opencode can fill, such as `{file:PATH}`.
        ids.into_iter()
            .map(move |id| (id, self.base_url(id).filter(|url| !url.contains('{') && !is_out_of_reach(id))))
    }

    /// The base URL of all of a provider's models, if they surely have one in common.
    fn base_url(&self, id: &str) -> Option<String> {
        let entries = || self.all_layers().map(|layer| &layer["provider"][id]);
        let text = |pointer| {
            let text = entries().find_map(|entry| entry.pointer(pointer)?.as_str())?;
            Some(with_variables(text)).filter(|text| !text.is_empty())
        };
        if let Some(url) = text("/options/baseURL") {
            return Some(url);
        }
        let built_in = BUILT_IN.iter().find(|provider| provider.id == id);
        let exported_url = built_in.and_then(|provider| exported(provider.vendor?.variable()));
        let has_own_catalogue =
            ["OPENCODE_MODELS_PATH", "OPENCODE_MODELS_URL"].into_iter().any(|name| exported(name).is_some());
        let mut models = entries().flat_map(|entry| members(&entry["models"]));
        match (text("/api"), exported_url) {
            _ if models.any(|(_, model)| model["provider"].is_object()) => None,
            (Some(_), Some(_)) => None,
            (Some(url), None) => Some(url),
            (None, _) if has_own_catalogue || text("/npm").is_some() => None,
            (None, exported_url) => exported_url.or(built_in.map(|provider| provider.url.into())),
        }
    }
}

fn read_filled_in(path: &Path) -> Result<Value, Refusal> {
    parse_config(&with_variables(&read_text(path)?), Syntax::Json, path)
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Replaces each `{env:NAME}` with that variable's value.
fn with_variables(text: &str) -> String {
    let mut pieces = text.split("{env:");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
        done + &exported(name).unwrap_or_default() + rest
    })
}

/// Refuses a command that may open another folder than this one, whose config could give a provider another endpoint.
fn refuse_other_projects(line: &CommandLine, search: &Search) -> Result<(), Refusal> {
    let subcommand = line.first_operand(OPTIONS_WITH_VALUES).unwrap_or_default();
    if ["acp", "serve", "web"].contains(&&*subcommand) {
        return Err(Refusal::Other(format!(
            "`opencode {subcommand}` opens any project, and each may have its own endpoints; record with `wrap --hooks`"
        )));
    }
    let is_other_folder =
        |word: &str| Path::new(word).is_dir() && !same_file::is_same_file(word, &search.cwd).unwrap_or(false);
    let folder = if subcommand == "run" { line.value(&["--dir"]) } else { Some(subcommand.into()) };
    match folder.filter(|folder| is_other_folder(folder)) {
        Some(folder) => Err(Refusal::Other(format!(
            "{folder} may have its own endpoints; change to it, and start `run` there"
        ))),
        None => Ok(()),
    }
}

fn in_folder(folder: &Path) -> [PathBuf; 2] {
    ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name))
}

/// The user's and the project's files, in the order in which opencode merges them.
fn config_files(search: &Search) -> Vec<PathBuf> {
    let mut nearest_first: Vec<_> = search.project_folders(Climb::GitRootOrTop).collect();
    if exported("OPENCODE_DISABLE_PROJECT_CONFIG")
        .is_some_and(|value| ["1", "true"].contains(&&*value.to_lowercase()))
    {
        nearest_first.clear();
    }
    let in_users = |pattern| search.user_paths(pattern).into_iter().flat_map(|folder| in_folder(&folder));
    let mut paths = search.user_paths("{dot-config}/opencode/config.json");
    paths.extend(in_users("{dot-config}/opencode"));
    paths.extend(search.user_paths("{opencode}"));
    paths.extend(nearest_first.iter().rev().flat_map(|folder| in_folder(folder)));
    paths.extend(nearest_first.iter().flat_map(|folder| in_folder(&folder.join(".opencode"))));
    paths.extend(in_users("{home}/.opencode").chain(in_users("{opencode-folder}")));
    paths
}

impl Agent for Opencode {
    fn environment(&self) -> (&Variables, &'static ProxyRules) {
        (&self.variables, &CONVENTIONAL)
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, Refusal> {
        let mut endpoints = Vec::new();
        for (id, url) in self.providers().filter_map(|(id, url)| Some((id, url?))) {
            let setting = format!("provider.{id}.options.baseURL");
            let sets_url =
                |entry: &Value| entry["options"]["baseURL"].is_string() || entry["api"].is_string();
            if let Some((file, _)) = self.managed.iter().find(|(_, layer)| sets_url(&layer["provider"][id])) {
                return Err(Refusal::SetByAdministrator { file: file.clone(), name: setting });
            }
            endpoints.push(Endpoint::new(setting, url));
        }
        if endpoints.is_empty() {
            return Err(Refusal::Other(
                "none of opencode's providers has an address that `run` knows; set provider.ID.options.baseURL in its \
                 config"
                    .into(),
            ));
        }
        Ok(endpoints)
    }

    fn notices(&self) -> Vec<String> {
        let notice = |id| {
            format!(
                "`run` cannot get between opencode and its provider {id}, whose requests are not recorded"
            )
        };
        self.providers().filter(|(_, url)| url.is_none()).map(|(id, _)| notice(id)).collect()
    }

    fn point(&self, urls: Vec<(String, String)>, invocation: &mut Invocation) -> io::Result<()> {
        let mut config = self.layers.last().cloned().unwrap_or_default();
        for ((id, _), (_, url)) in self.providers().filter(|(_, url)| url.is_some()).zip(urls) {
            set_member(&mut config, &["provider", id, "options", "baseURL"], url);
        }
        invocation.variables.push((INLINE_CONFIG.into(), config.to_string()));
        Ok(())
    }
}
