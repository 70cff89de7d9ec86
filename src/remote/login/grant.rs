//! The tokens of one login, with all that is needed to refresh or revoke them.
//!
//! `rmcp` would discover the authorization server again for each refresh. Here a refresh token only ever goes to the endpoint
//! that issued it.

use base64::Engine;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use crate::os::clock;

/// A token is refreshed this many seconds before it expires, or halfway through a shorter life.
const EARLY_SECONDS: f64 = 30.0;

/// It has no `Debug`, so that it cannot get into a message.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The authorization server's identifier, or else its token endpoint.
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// What the tokens are for, exactly as the server spells it.
    pub resource: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// The secret goes into a request's body, and not into its `Authorization`.
    pub secret_in_body: bool,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In milliseconds since 1970. `None` if the token's life is unknown.
    pub refresh_at: Option<i64>,
}

impl Grant {
    /// Takes the tokens of a token endpoint's response. `None` if it has none that can be used.
    pub fn with_tokens(&self, response: &Value) -> Option<Self> {
        let text = |name: &str| response[name].as_str().filter(|text| !text.is_empty()).map(String::from);
        let life = response["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let refresh_at =
            |life: f64| clock::now().saturating_add(((life - EARLY_SECONDS.min(life / 2.0)) * 1000.0) as i64);
        let grant = Self {
            access_token: text("access_token")?,
            // A server that does not rotate refresh tokens sends no new one.
            refresh_token: text("refresh_token").or_else(|| self.refresh_token.clone()),
            refresh_at: life.filter(|&life| life > 0.0).map(refresh_at),
            ..self.clone()
        };
        grant.bearer().map(|_| grant)
    }

    pub fn bearer(&self) -> Option<HeaderValue> {
        format!("Bearer {}", self.access_token).parse().ok()
    }

    pub fn is_due(&self) -> bool {
        self.refresh_token.is_some() && self.refresh_at.is_some_and(|at| at <= clock::now())
    }

    pub(super) fn refresh_request(&self) -> Option<Request<Vec<u8>>> {
        let token = self.refresh_token.as_ref()?;
        self.post(
            &self.token_endpoint,
            &[("grant_type", "refresh_token"), ("refresh_token", token), ("resource", &self.resource)],
        )
    }

    pub(super) fn revocation_request(&self) -> Option<Request<Vec<u8>>> {
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);
        self.post(self.revocation_endpoint.as_ref()?, &[("token", token)])
    }

    fn post(&self, url: &str, fields: &[(&str, &str)]) -> Option<Request<Vec<u8>>> {
        let mut request = Request::post(url)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields);
        match &self.client_secret {
            Some(secret) if !self.secret_in_body => {
                let pair = [&self.client_id, secret]
                    .map(|part| byte_serialize(part.as_bytes()).collect::<String>())
                    .join(":");
                request = request.header(
                    AUTHORIZATION,
                    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair)),
                );
            }
            secret => {
                form.append_pair("client_id", &self.client_id);
                form.extend_pairs(secret.iter().map(|secret| ("client_secret", secret)));
            }
        }
        request.body(form.finish().into()).ok()
    }
}
