//! A program that `run` does not know.
//!
//! Which variable such a program prefers is unknown. So each one that is set gets a gateway to its own URL, and traffic
//! arrives where it would have, whichever the program takes.

use std::path::PathBuf;

use super::Refusal;
use super::agent::{Agent, Endpoint};
use super::command_line::CommandLine;
use super::proxy::{CONVENTIONAL, ProxyRules};
use super::variables::{Variables, exported};
use super::vendor::possible_dotenvs;
use crate::clients::{Search, Vendor};
use crate::net::parse_url;

const BASE_URLS: [&str; 10] = [
    "ANTHROPIC_BASE_URL",
    "OPENAI_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
    "COPILOT_PROVIDER_BASE_URL",
    // LiteLLM's names.
    "ANTHROPIC_API_BASE",
    "OPENAI_API_BASE",
    "GEMINI_API_BASE",
    "AZURE_API_BASE",
];
const NODE_PROGRAMS: [&str; 7] = ["node", "npm", "npx", "pnpm", "yarn", "tsx", "ts-node"];

pub struct Program {
    name: String,
    vendors: Vec<Vendor>,
    variables: Variables,
    home: PathBuf,
    /// Node uses the proxy variables only if it is told to, or if the program's own code does.
    may_ignore_proxy: bool,
}

impl Program {
    pub fn read(line: &CommandLine, vendors: &[Vendor], search: &Search) -> Self {
        let is_told = exported("NODE_USE_ENV_PROXY").is_some() || line.find(&["--use-env-proxy"]).is_some();
        Self {
            name: line.program.clone(),
            vendors: vendors.into(),
            variables: Variables { defaults: possible_dotenvs(Some(line), search), overrides: Vec::new() },
            home: search.home.clone(),
            may_ignore_proxy: NODE_PROGRAMS.contains(&&*line.program) && !is_told,
        }
    }

    fn refuse_doubtful_proxy(&self, endpoint: &Endpoint) -> Result<(), Refusal> {
        let Some(url) = parse_url(&endpoint.url).ok().filter(|_| self.may_ignore_proxy) else {
            return Ok(());
        };
        match CONVENTIONAL.proxy_for(&url, &self.variables)? {
            Some(_) => Err(Refusal::Other(format!(
                "a proxy is set, and a program on Node may or may not use it. If yours does, export \
                 NODE_USE_ENV_PROXY=1; if not, add {} to NO_PROXY",
                url.host().unwrap_or_default()
            ))),
            None => Ok(()),
        }
    }
}

impl Agent for Program {
    fn variables(&self) -> &Variables {
        &self.variables
    }

    fn proxy_rules(&self) -> &'static ProxyRules {
        &CONVENTIONAL
    }

    fn endpoints(&self) -> Result<Vec<Endpoint>, Refusal> {
        let mut endpoints: Vec<_> =
            BASE_URLS.into_iter().filter_map(|name| Some(Endpoint::new(name, exported(name)?))).collect();
        for vendor in &self.vendors {
            if endpoints.iter().all(|endpoint| endpoint.setting != vendor.variable()) {
                endpoints.push(vendor.endpoint(&self.variables.defaults, &self.home)?);
            }
        }
        if endpoints.is_empty() {
            // A base URL that stands in a `.env` file gives the more exact advice.
            self.variables.first(&BASE_URLS)?;
            return Err(Refusal::UnknownProgram { program: self.name.clone() });
        }
        endpoints.iter().try_for_each(|endpoint| self.refuse_doubtful_proxy(endpoint))?;
        Ok(endpoints)
    }

    fn notices(&self) -> Vec<String> {
        let is_taken_over = |name: &str| self.vendors.iter().any(|vendor| vendor.variable() == name);
        let left_alone = BASE_URLS.into_iter().filter(|name| !is_taken_over(name));
        let notice = |name| match self.variables.get(name) {
            Err(Refusal::Unconfirmed { source_name, .. }) => Some(format!(
                "requests to the {name} in {source_name} are not recorded; export it to record them"
            )),
            _ => None,
        };
        left_alone.filter_map(notice).collect()
    }
}
