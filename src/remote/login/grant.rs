//! The tokens of one login, with all that is needed to refresh or revoke them.
//!
//! Nothing is discovered again for a refresh, so a refresh token only ever goes to the endpoint that issued it.

use base64::Engine;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Response};
use serde::{Deserialize, Serialize};
use url::form_urlencoded::{Serializer, byte_serialize};

use super::guard::{Guard, GuardError};
use super::token_response::TokenResponse;
use crate::os::clock;

/// A token is refreshed this many seconds before it expires, or halfway through a shorter life.
const EARLY_SECONDS: f64 = 30.0;

/// What a login has obtained. It has no `Debug`, so that it cannot get into a message.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The authorization server's identifier, or else its token endpoint.
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    /// What the tokens are for, exactly as the server spells it. `None` for a provider that refuses the parameter.
    pub resource: Option<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// The secret goes into a request's body, and not into its `Authorization`.
    pub secret_in_body: bool,
    pub scopes: Vec<String>,
    /// The provider has refused a refresh that named the scopes, and taken one that did not.
    #[serde(default)]
    pub refreshes_without_scope: bool,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In milliseconds since 1970. `None` if the token's life is unknown.
    pub refresh_at: Option<i64>,
    /// In milliseconds since 1970. A login of release 1.1.0 lacks this, and counts as expired once it is due.
    pub expires_at: Option<i64>,
}

impl Grant {
    /// Takes whatever tokens a response has. Returns whether there was an access token that can be used.
    pub(super) fn take_tokens(&mut self, response: &TokenResponse) -> bool {
        // A server that does not rotate refresh tokens sends no new one.
        self.refresh_token = response.text("refresh_token").or(self.refresh_token.take());
        let token = response.text("access_token").filter(|token| HeaderValue::try_from(token).is_ok());
        let Some(token) = token else { return false };
        let after = |seconds: f64| clock::now().saturating_add((seconds * 1000.0) as i64);
        let life = response.seconds_to_live();
        self.access_token = token;
        self.refresh_at = life.map(|life| after(life - EARLY_SECONDS.min(life / 2.0)));
        self.expires_at = life.map(after);
        true
    }

    pub fn bearer(&self) -> Option<HeaderValue> {
        format!("Bearer {}", self.access_token).parse().ok()
    }

    pub fn is_due(&self) -> bool {
        self.refresh_token.is_some() && self.refresh_at.is_some_and(|at| at <= clock::now())
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.or(self.refresh_at).is_some_and(|at| at <= clock::now())
    }

    /// Whether the login will end with its access token.
    pub fn ends_at_expiry(&self) -> bool {
        self.refresh_token.is_none() && self.refresh_at.is_some()
    }

    /// The scopes as one parameter, if there are any.
    pub(super) fn scope(&self) -> Option<String> {
        (!self.scopes.is_empty()).then(|| self.scopes.join(" "))
    }

    /// Spends the refresh token. The standard makes `scope` optional here, but Entra needs it and Salesforce refuses it. So it
    /// is sent until a provider has refused it.
    pub(super) async fn ask_for_refresh(&mut self, guard: &Guard) -> Result<TokenResponse, GuardError> {
        let token = self.refresh_token.clone().unwrap_or_default();
        let fields = [("grant_type", "refresh_token"), ("refresh_token", &token)];
        let Some(scope) = self.scope().filter(|_| !self.refreshes_without_scope) else {
            return self.ask_for_tokens(guard, &fields).await;
        };
        let response = self.ask_for_tokens(guard, &[&fields[..], &[("scope", &scope)]].concat()).await?;
        if !response.refuses_parameters() {
            return Ok(response);
        }
        let response = self.ask_for_tokens(guard, &fields).await?;
        self.refreshes_without_scope = response.text("access_token").is_some();
        Ok(response)
    }

    pub(super) async fn ask_for_tokens(
        &self,
        guard: &Guard,
        fields: &[(&str, &str)],
    ) -> Result<TokenResponse, GuardError> {
        let mut fields = fields.to_vec();
        fields.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        Ok(TokenResponse::of(&self.post(guard, &self.token_endpoint, &fields).await?))
    }

    /// Returns whether the provider has revoked the tokens.
    pub(super) async fn revoke(&self, guard: &Guard) -> bool {
        let Some(endpoint) = &self.revocation_endpoint else { return false };
        let token = self.refresh_token.as_ref().unwrap_or(&self.access_token);
        self.post(guard, endpoint, &[("token", token)])
            .await
            .is_ok_and(|response| response.status().is_success())
    }

    async fn post(
        &self,
        guard: &Guard,
        url: &str,
        fields: &[(&str, &str)],
    ) -> Result<Response<Vec<u8>>, GuardError> {
        let mut request = Request::post(guard.check(url)?.as_str())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json");
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields);
        match &self.client_secret {
            Some(secret) if !self.secret_in_body => {
                let pair =
                    [&self.client_id, secret].map(|part| String::from_iter(byte_serialize(part.as_bytes())));
                let encoded = base64::engine::general_purpose::STANDARD.encode(pair.join(":"));
                request = request.header(AUTHORIZATION, format!("Basic {encoded}"));
            }
            secret => {
                form.append_pair("client_id", &self.client_id);
                form.extend_pairs(secret.iter().map(|secret| ("client_secret", secret)));
            }
        }
        guard.fetch(request.body(form.finish().into()).map_err(|_| GuardError::refused(url))?).await
    }
}
