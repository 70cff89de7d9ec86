//! Whose login it is, and how to ask for it.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::json::Digest;

/// A login belongs to a name and a URL, so two entries for one server can be two accounts.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// The server's name in a config. A login without one serves each name that has none of its own.
    pub name: Option<String>,
    pub url: String,
    /// The client id of an application that the user has registered.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
    #[serde(default)]
    pub overrides: Overrides,
}

/// What the user has told `login` to do for a provider that departs from the specification. No config can set these, since a
/// project's may be a stranger's, and the first two lift a check.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrides {
    /// An issuer that the metadata may name, although the server names another.
    pub issuer: Option<String>,
    /// The `resource` to send, or [`NO_RESOURCE`].
    pub resource: Option<String>,
    /// More parameters for the authorization page.
    pub parameters: Vec<(String, String)>,
}

const NO_RESOURCE: &str = "none";

impl Overrides {
    /// These overrides, with what they leave open taken from earlier ones.
    pub fn or(mut self, earlier: &Self) -> Self {
        let is_open = |name: &String| self.parameters.iter().all(|(given, _)| given != name);
        let kept: Vec<_> = earlier.parameters.iter().filter(|(name, _)| is_open(name)).cloned().collect();
        self.parameters.extend(kept);
        self.issuer = self.issuer.or_else(|| earlier.issuer.clone());
        self.resource = self.resource.or_else(|| earlier.resource.clone());
        self
    }

    pub(super) fn given_resource(&self) -> Option<&str> {
        self.resource.as_deref().filter(|&resource| resource != NO_RESOURCE)
    }

    pub(super) fn resource_in_place_of(&self, discovered: String) -> Option<String> {
        if self.resource.is_some() { self.given_resource().map(String::from) } else { Some(discovered) }
    }
}

impl Account {
    pub fn unnamed(&self) -> Self {
        Self { name: None, ..self.clone() }
    }

    /// This account, with what it leaves open taken from another. If that is of another application, only its overrides count.
    pub fn or(mut self, other: &Self) -> Self {
        self.overrides = self.overrides.or(&other.overrides);
        if self.client_id.is_some() && self.client_id != other.client_id {
            return self;
        }
        Self {
            client_id: self.client_id.or_else(|| other.client_id.clone()),
            client_secret: self.client_secret.or_else(|| other.client_secret.clone()),
            client_metadata_url: self.client_metadata_url.or_else(|| other.client_metadata_url.clone()),
            scopes: if self.scopes.is_empty() { other.scopes.clone() } else { self.scopes },
            redirect_uri: self.redirect_uri.or_else(|| other.redirect_uri.clone()),
            ..self
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.url == other.url
    }

    /// The URL without a query, which may be a secret and is no part of what a token is for.
    pub fn resource(&self) -> Result<Url, url::ParseError> {
        let mut url = Url::parse(&self.url)?;
        url.set_query(None);
        Ok(url)
    }

    /// Thirty-two hex digits that stand for its name and its URL.
    pub fn key(&self) -> String {
        Digest::short_hex(serde_json::json!([self.name, self.url]).to_string().as_bytes(), 32)
    }

    /// The word by which `login` finds it: its name, or else its server's host and the start of its key.
    pub fn label(&self) -> String {
        let host = || Some(format!("{}-{:.6}", self.resource().ok()?.host_str()?, self.key()));
        self.name.clone().or_else(host).unwrap_or_default()
    }
}
