//! How `run` points one agent at gateways: where its model traffic would go, and how it is told of a gateway instead.
//!
//! A gateway's upstream is always the address that the agent would have used, reached through the proxy that the agent
//! would have used. Where that cannot be known for sure, the answer is a [`Refusal`].

mod agent;
mod claude;
mod codex;
mod command_line;
mod configs;
mod gemini;
mod opencode;
mod policy;
mod program;
mod proxy;
mod refusal;
mod variables;
mod vendor;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use agent::{Agent, Endpoint};
use command_line::CommandLine;
pub use refusal::Refusal;

use super::{Search, Vendor};
use crate::net::{Destination, parse_url};
use crate::os::process::Invocation;

/// The variables in which agents and SDKs are given a file of further root certificates.
const ROOT_CERTIFICATES: [&str; 4] =
    ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CODEX_CA_CERTIFICATE"];

/// Where one gateway sends its requests.
pub struct Route {
    pub upstream: Destination,
    /// The upstream of the requests that have this header.
    pub upstream_by_header: Option<(&'static str, Destination)>,
}

pub struct Launch {
    /// The `server` of the rows. A harness has the name that its hooks give it.
    pub label: String,
    pub routes: Vec<Route>,
    pub notices: Vec<String>,
    pub starter: Starter,
}

/// What it takes to start the agent, once the gateways' URLs are known.
pub struct Starter {
    agent: Box<dyn Agent>,
    /// The variable or the config key of each route.
    settings: Vec<String>,
    command: Vec<OsString>,
    /// The variables that keep the agent from asking its proxy for a gateway.
    proxy_exemption: Vec<(String, String)>,
}

impl Launch {
    /// `None` for a command of a known agent that asks no model, such as `claude stop`, which is to be run as it is.
    pub fn plan(command: &[OsString], vendors: &[Vendor], search: &Search) -> Result<Option<Self>, Refusal> {
        let line = CommandLine::new(command);
        let (label, agent): (&str, Box<dyn Agent>) = match line.name.as_str() {
            "claude" | "claude-code" if line.asks_no_model(claude::WITHOUT_MODEL) => return Ok(None),
            "codex" if line.asks_no_model(codex::WITHOUT_MODEL) => return Ok(None),
            "gemini" | "gemini-cli" if line.asks_no_model(gemini::WITHOUT_MODEL) => return Ok(None),
            "opencode" | "opencode-ai" if line.asks_no_model(opencode::WITHOUT_MODEL) => return Ok(None),
            "claude" | "claude-code" => ("claude-code", Box::new(claude::ClaudeCode::read(&line, search)?)),
            "codex" => ("codex", Box::new(codex::Codex::read(&line, search)?)),
            "gemini" | "gemini-cli" => ("gemini", Box::new(gemini::Gemini::read(&line, search)?)),
            "opencode" | "opencode-ai" => ("opencode", Box::new(opencode::Opencode::read(&line, search)?)),
            _ => (&line.program, Box::new(program::Program::read(&line, vendors, search)?)),
        };
        let endpoints = agent.endpoints()?;
        let (variables, proxy_rules) = agent.environment();
        Ok(Some(Self {
            label: label.into(),
            routes: endpoints.iter().map(|endpoint| route(endpoint, &*agent)).collect::<Result<_, _>>()?,
            notices: agent.notices(),
            starter: Starter {
                settings: endpoints.into_iter().map(|endpoint| endpoint.setting).collect(),
                proxy_exemption: proxy_rules.exempt_gateway(variables)?,
                command: command.into(),
                agent,
            },
        }))
    }
}

impl Starter {
    /// The invocation that gives each route the gateway at the same index of `urls`.
    pub fn pointed_at(self, urls: &[String]) -> io::Result<Invocation> {
        let mut invocation =
            Invocation { command: self.command, variables: self.proxy_exemption, temporary_file: None };
        self.agent.point(self.settings.into_iter().zip(urls.iter().cloned()).collect(), &mut invocation)?;
        Ok(invocation)
    }
}

fn route(endpoint: &Endpoint, agent: &dyn Agent) -> Result<Route, Refusal> {
    let (variables, proxy_rules) = agent.environment();
    let upstream = |text: &str| {
        let url = parse_url(text.trim())
            .map_err(|cause| Refusal::BadUrl { setting: endpoint.setting.clone(), cause })?;
        let proxy = proxy_rules.proxy_for(&url, variables)?;
        let mut roots = Vec::new();
        for name in ROOT_CERTIFICATES {
            roots.extend(variables.get(name)?.map(PathBuf::from));
        }
        Ok(Destination { url, proxy, roots })
    };
    let usual = upstream(&endpoint.url)?;
    let by_header = endpoint.url_by_header.map(|(header, url)| upstream(url).map(|other| (header, other)));
    Ok(Route { upstream: usual, upstream_by_header: by_header.transpose()? })
}
