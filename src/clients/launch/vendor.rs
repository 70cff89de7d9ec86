//! Pointing an SDK's variable at its vendor, when the user has not set it.
//!
//! Every program that the agent starts inherits that variable, and prefers it to an endpoint that it would otherwise
//! take from a `.env` file or from another variable. Such a program's key would then go to the vendor.

use std::path::{Path, PathBuf};

use super::Refusal;
use super::agent::Endpoint;
use super::command_line::CommandLine;
use super::configs::read_config;
use super::variables::{Layer, Standing, exported};
use crate::clients::Vendor;
use crate::clients::search::{Search, text_of};
use crate::os::files;

impl Vendor {
    /// The variable from which the vendor's SDKs take a base URL.
    pub(super) fn variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::Openai => "OPENAI_BASE_URL",
            Self::Google => "GOOGLE_GEMINI_BASE_URL",
        }
    }

    /// The vendor's own base URL, as that variable would hold it.
    pub(super) fn url(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::Openai => "https://api.openai.com/v1",
            Self::Google => "https://generativelanguage.googleapis.com",
        }
    }

    /// The variables that choose another endpoint only while the vendor's variable is not set: in LiteLLM, in
    /// openai-node, and in Google's SDKs.
    fn weaker_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &[],
            Self::Openai => &["OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT"],
            Self::Google => &["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"],
        }
    }

    /// The vendor's own endpoint, unless there is a sign that some program here uses another.
    pub(super) fn endpoint(self, dotenvs: &[Layer], home: &Path) -> Result<Endpoint, Refusal> {
        let name = self.variable();
        let weaker = || self.weaker_variables().iter().copied();
        let is_other = |value: &str| {
            !["", "0", "false", self.url()].contains(&&*value.trim_end_matches('/').to_lowercase())
        };
        let in_file = |layer: &Layer| {
            let sets_other = |name: &&str| layer.values.get(*name).is_some_and(|url| is_other(url));
            Some(format!("{} in {}", weaker().chain([name]).find(sets_other)?, layer.source.display()))
        };
        let in_profile = |path: &PathBuf| {
            self == Self::Anthropic
                && read_config(path).is_ok_and(|profile| profile["base_url"].as_str().is_some_and(is_other))
        };
        let in_environment = weaker().find(|name| exported(name).is_some_and(|url| is_other(&url)));
        let rival = in_environment
            .map(String::from)
            .or_else(|| dotenvs.iter().find_map(in_file))
            .or_else(|| Some(anthropic_profiles(home).into_iter().find(in_profile)?.display().to_string()));
        rival.map_or(Ok(Endpoint::new(name, self.url())), |rival| Err(Refusal::WouldOverride { rival, name }))
    }
}

/// The variable which tells Claude Code that its base URL leads to Anthropic. Without it, Claude Code leaves features
/// out of its requests, and does not fetch an organisation's server-managed settings.
pub fn leads_to_anthropic() -> (String, String) {
    ("_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL".into(), "1".into())
}

/// The profiles of Anthropic's SDKs, each of which may have a base URL.
fn anthropic_profiles(home: &Path) -> Vec<PathBuf> {
    let folder = |name| exported(name).map(PathBuf::from);
    let usual = [
        folder("XDG_CONFIG_HOME").map(|config| config.join("anthropic")),
        folder("APPDATA").map(|config| config.join("Anthropic")),
        Some(home.join(".config/anthropic")),
    ];
    let folders = usual.into_iter().chain([folder("ANTHROPIC_CONFIG_DIR")]).flatten();
    folders.flat_map(|folder| files::list(&folder.join("configs"))).collect()
}

/// The `.env` files that a program started here might load: those of the working directory, of each file that `line`
/// names, and of the folders above them. Assignments on the command line, as after `env`, are one more layer.
pub fn possible_dotenvs(line: Option<&CommandLine>, search: &Search) -> Vec<Layer> {
    let words: Vec<_> = line.iter().flat_map(|line| line.words).map(|word| word.to_string_lossy()).collect();
    let named = words.iter().filter_map(|word| word.rsplit('=').next()).map(|word| search.cwd.join(word));
    let named: Vec<_> = named.filter(|path| path.is_file()).collect();
    let starts = named.iter().filter_map(|path| path.parent()).chain([&*search.cwd]);
    let mut folders: Vec<_> = starts.flat_map(Path::ancestors).collect();
    folders.sort();
    folders.dedup();
    let mut paths: Vec<_> =
        folders.into_iter().flat_map(files::list).filter(|path| is_dotenv(path)).collect();
    paths.extend(named.iter().filter(|path| path.extension().is_some_and(|end| end == "env")).cloned());

    let layer = |source: &Path, text: &str| Layer::of_dotenv(source, Standing::Unconfirmed, text);
    let assignments = words.iter().flat_map(|word| word.split_whitespace()).collect::<Vec<_>>().join("\n");
    let on_command_line = layer("the command".as_ref(), &assignments);
    paths.iter().map(|path| layer(path, &text_of(path))).chain([on_command_line]).collect()
}

/// Whether a file is `.env` or one like `.env.local`. No program loads a template or a backup.
fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_unused = ["example", "sample", "template", "dist", "bak", "backup", "old", "orig"]
        .iter()
        .any(|word| name.split('.').any(|part| part == *word));
    (name == ".env" || name.starts_with(".env.")) && !is_unused && path.is_file()
}
