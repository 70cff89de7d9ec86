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
    /// Of an application that the user has registered.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub scopes: Vec<String>,
    pub redirect_uri: Option<String>,
}

impl Account {
    pub fn unnamed(&self) -> Self {
        Self { name: None, ..self.clone() }
    }

    /// This account, with what it leaves open taken from another, unless that is of another application.
    pub fn or(self, other: &Self) -> Self {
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
        hex::encode(
            &Digest::of_bytes(serde_json::json!([self.name, self.url]).to_string().as_bytes()).hash()[..16],
        )
    }

    /// The word by which `login` finds it: its name, or else its server's host and the start of its key.
    pub fn label(&self) -> String {
        let host = || Some(format!("{}-{:.6}", self.resource().ok()?.host_str()?, self.key()));
        self.name.clone().or_else(host).unwrap_or_default()
    }
}
