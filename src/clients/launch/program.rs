//! A program that `run` does not know.
//!
//! Which variable such a program prefers is unknown. So each one that is set gets a gateway to its own URL, and traffic
//! arrives where it would have, whichever the program takes.

use std::io;
use std::path::PathBuf;

use super::Refusal;
use super::agent::{Agent, Endpoint};
use super::command_line::{CommandLine, is_among, name_in};
use super::proxy::{CONVENTIONAL, ProxyRules};
use super::variables::{Variables, exported};
use super::vendor::{leads_to_anthropic, possible_dotenvs};
use crate::clients::{Search, Vendor};
use crate::net::parse_url;
use crate::os::process::Invocation;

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
const NODE_PROGRAMS: &str = "node npm npx pnpm yarn tsx ts-node";
/// Programs whose arguments name another program to start.
const LAUNCHERS: &str = "env nice nohup time timeout stdbuf caffeinate sudo doas sh bash zsh cmd node npm npx pnpm pnpx \
                         yarn bun bunx mise direnv dotenv op doppler aws-vault arcaeon-adapter";
const KNOWN_AGENTS: &str = "claude claude-code codex gemini gemini-cli opencode opencode-ai";

pub struct Program {
    name: String,
    vendors: Vec<Vendor>,
    variables: Variables,
    home: PathBuf,
    /// Node uses the proxy variables only if it is told to, or if the program's own code does.
    may_ignore_proxy: bool,
}

impl Program {
    pub fn read(line: &CommandLine, vendors: &[Vendor], search: &Search) -> Result<Self, Refusal> {
        if let Some(agent) = agent_behind_launcher(line) {
            return Err(Refusal::BehindLauncher { launcher: line.program.clone(), agent });
        }
        let is_told = exported("NODE_USE_ENV_PROXY").is_some() || line.find(&["--use-env-proxy"]).is_some();
        Ok(Self {
            name: line.program.clone(),
            vendors: vendors.into(),
            variables: Variables { defaults: possible_dotenvs(Some(line), search), overrides: Vec::new() },
            home: search.home.clone(),
            may_ignore_proxy: is_among(&line.program, NODE_PROGRAMS) && !is_told,
        })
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

/// The known agent that a command such as `env A=1 claude` starts. A script and an option's value name none.
fn agent_behind_launcher(line: &CommandLine) -> Option<String> {
    let text = line.words.join(" ".as_ref());
    let text = text.to_string_lossy();
    let words: Vec<_> = text.split_whitespace().collect();
    let is_script = |word: &str| [".js", ".mjs", ".cjs", ".ts", ".py"].iter().any(|end| word.ends_with(end));
    let before_script = words.windows(2).take_while(|pair| !is_script(pair[1]));
    let operands =
        before_script.filter(|pair| pair[0] == "--" || !pair[0].starts_with("--") || pair[0].contains('='));
    let agent = operands.map(|pair| name_in(pair[1])).find(|name| is_among(name, KNOWN_AGENTS));
    agent.filter(|_| is_among(&line.program, LAUNCHERS))
}

impl Agent for Program {
    fn environment(&self) -> (&Variables, &'static ProxyRules) {
        (&self.variables, &CONVENTIONAL)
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

    fn point(&self, urls: Vec<(String, String)>, invocation: &mut Invocation) -> io::Result<()> {
        invocation.variables.extend(urls);
        // The program may start Claude Code, as those on its Agent SDK do.
        if self.vendors.contains(&Vendor::Anthropic) && exported(Vendor::Anthropic.variable()).is_none() {
            invocation.variables.push(leads_to_anthropic());
        }
        Ok(())
    }
}
