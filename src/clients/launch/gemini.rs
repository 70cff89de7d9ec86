//! Gemini CLI takes its endpoints and its proxy from variables, and those that are not exported from one `.env` file.

use std::path::PathBuf;

use super::Refusal;
use super::agent::{Agent, Endpoint};
use super::command_line::CommandLine;
use super::configs::read_text;
use super::proxy::ProxyRules;
use super::variables::{Layer, Standing, Variables, exported};
use super::vendor::possible_dotenvs;
use crate::clients::document::Node;
use crate::clients::folder_trust::{gemini_settings, gemini_trusts};
use crate::clients::layers::Layers;
use crate::clients::{Search, Vendor};

/// The subcommands that ask no model.
pub const WITHOUT_MODEL: &str = "extensions hooks mcp skills";
const PROXIES: &[&str] =
    &["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const PROXY_RULES: ProxyRules = ProxyRules {
    for_https: PROXIES,
    for_http: PROXIES,
    exemptions: ["NO_PROXY", "no_proxy"],
    is_lenient: true,
};
/// The endpoint of a Google login.
const CODE_ASSIST: (&str, &str) = ("CODE_ASSIST_ENDPOINT", "https://cloudcode-pa.googleapis.com");
/// Without this variable, Vertex AI's address depends on a region, and is left alone.
const VERTEX: &str = "GOOGLE_VERTEX_BASE_URL";

pub struct Gemini {
    variables: Variables,
    dotenvs: Vec<Layer>,
    home: PathBuf,
    saved_login_method: Option<String>,
}

impl Gemini {
    pub fn read(line: &CommandLine, search: &Search) -> Result<Self, Refusal> {
        let is_trusted = gemini_trusts(search);
        let settings = Layers::read(gemini_settings(search, is_trusted));
        let defaults = dotenv(line, &settings, is_trusted, search)?.into_iter().collect();
        let variables = Variables { defaults, overrides: Vec::new() };
        if runs_in_container(line, &settings, variables.get("GEMINI_SANDBOX")?) {
            return Err(Refusal::OutOfReach("Gemini CLI's sandbox".into()));
        }
        Ok(Self {
            variables,
            dotenvs: possible_dotenvs(None, search),
            home: search.home.clone(),
            saved_login_method: settings
                .values(&["security", "auth", "selectedType"])
                .find_map(|(method, _)| method.text())
                .map(String::from),
        })
    }

    /// Whether Gemini CLI will use a key for Gemini's own API. With no method saved or chosen by a variable, it takes
    /// `GOOGLE_GEMINI_BASE_URL` for the choice of a method, and then rejects that method.
    fn uses_key(&self) -> Result<bool, Refusal> {
        let is_on = |name| matches!(self.variables.get(name), Ok(Some(value)) if value == "true");
        match &self.saved_login_method {
            Some(method) => Ok(method == "gemini-api-key"),
            None if is_on("GOOGLE_GENAI_USE_GCA") || is_on("GOOGLE_GENAI_USE_VERTEXAI") => Ok(false),
            None => Err(Refusal::Other(
                "behind a gateway, Gemini CLI needs a saved login method; start it once and choose one, or set \
                 security.auth.selectedType in its settings.json, to \"gemini-api-key\" for a key"
                    .into(),
            )),
        }
    }
}

/// The one `.env` file that Gemini CLI loads: the first that exists, from the working directory up to the user's own.
fn dotenv(
    line: &CommandLine,
    settings: &Layers,
    is_trusted: bool,
    search: &Search,
) -> Result<Option<Layer>, Refusal> {
    let is_for_gemini = |path: &PathBuf| path.ends_with(".gemini/.env");
    let skips_others = line.find(&["--ignore-env"]).is_some()
        || matches!(settings.flag(&["advanced", "ignoreLocalEnv"]), Some((true, _)));
    let users = [search.user_paths("{gemini}/.gemini/.env"), search.user_paths("{gemini}/.env")].concat();
    let nearest_first =
        search.cwd.ancestors().flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
    let is_loaded =
        |path: &PathBuf| path.exists() && (!skips_others || is_for_gemini(path) || users.contains(path));
    // A folder of that name, such as a Python environment, ends the search too.
    let Some(path) = nearest_first.chain(users.clone()).find(is_loaded).filter(|path| !path.is_dir()) else {
        return Ok(None);
    };
    // In a folder that is not trusted, Gemini CLI takes only keys from the file, until the user answers its question.
    let standing = if is_trusted && users.contains(&path) { Standing::Own } else { Standing::Unconfirmed };
    let mut layer = Layer::of_dotenv(&path, standing, &read_text(&path)?);
    let excluded =
        settings.values(&["advanced", "excludedEnvVars"]).filter_map(|(names, _)| names.items()).flatten();
    for name in excluded.filter_map(Node::text).filter(|_| !is_for_gemini(&path)) {
        layer.values.remove(name);
    }
    Ok(Some(layer))
}

/// Whether Gemini CLI moves itself into a container, whose loopback is not ours. On macOS its usual sandbox is none.
fn runs_in_container(line: &CommandLine, settings: &Layers, by_variable: Option<String>) -> bool {
    let in_settings = || {
        let (sandbox, _) = settings.values(&["tools", "sandbox"]).next()?;
        let is_on = sandbox.get("enabled").unwrap_or(sandbox).flag();
        let command = sandbox.get("command").unwrap_or(sandbox).text().filter(|_| is_on != Some(false));
        command.map(String::from).or(is_on.map(|is_on| is_on.to_string()))
    };
    let by_option = || match line.find(&["--no-sandbox", "-s", "--sandbox"])? {
        "--no-sandbox" => Some("false".into()),
        _ => {
            Some(line.value(&["--sandbox"]).filter(|value| value == "false").unwrap_or_else(|| "true".into()))
        }
    };
    let choice = by_variable.or_else(by_option).or_else(in_settings).unwrap_or_default();
    let is_inside_already = exported("SANDBOX").is_some();
    match &*choice.to_lowercase() {
        "" | "0" | "false" | "sandbox-exec" | "windows-native" => false,
        "1" | "true" if cfg!(target_os = "macos") => false,
        _ => !is_inside_already,
    }
}

impl Agent for Gemini {
    fn environment(&self) -> (&Variables, &'static ProxyRules) {
        (&self.variables, &PROXY_RULES)
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, Refusal> {
        let with_key = match self.variables.get(Vendor::Google.variable())? {
            Some(url) => Some(Endpoint::new(Vendor::Google.variable(), url)),
            None if self.uses_key()? => Some(Vendor::Google.endpoint(&self.dotenvs, &self.home)?),
            None => None,
        };
        let (name, usual) = CODE_ASSIST;
        let with_login = Endpoint::new(name, self.variables.get(name)?.unwrap_or_else(|| usual.into()));
        let on_vertex = self.variables.get(VERTEX)?.map(|url| Endpoint::new(VERTEX, url));
        Ok([with_key, on_vertex, Some(with_login)].into_iter().flatten().collect())
    }
}
