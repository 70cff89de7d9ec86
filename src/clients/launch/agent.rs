//! What each kind of agent tells `run` of itself.

use std::io;

use super::Refusal;
use super::proxy::ProxyRules;
use super::variables::Variables;
use crate::os::process::Invocation;

pub trait Agent {
    /// The variables as the agent will see them, those from its files included, and how it picks a proxy by them.
    fn environment(&self) -> (&Variables, &'static ProxyRules);

    fn endpoints(&self) -> Result<Vec<Endpoint>, Refusal>;

    /// What the user should know before the agent starts.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }

    /// Changes the invocation so that each endpoint's setting has the URL that is paired with it.
    fn point(&self, urls: Vec<(String, String)>, invocation: &mut Invocation) -> io::Result<()> {
        invocation.variables.extend(urls);
        Ok(())
    }
}

/// One base URL of an agent.
pub struct Endpoint {
    /// The variable or the config key that holds the URL.
    pub setting: String,
    pub url: String,
    /// The base URL of the requests that have this header.
    pub url_by_header: Option<(&'static str, &'static str)>,
}

impl Endpoint {
    pub fn new(setting: impl Into<String>, url: impl Into<String>) -> Self {
        Self { setting: setting.into(), url: url.into(), url_by_header: None }
    }
}
