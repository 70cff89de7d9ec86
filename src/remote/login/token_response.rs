//! What a token endpoint has answered.

use http::{Response, StatusCode};
use serde_json::Value;

use super::loose_json::{self, text, words};

/// Tokens count whatever the status and the `token_type` are: servers issue them with 201, and refuse with 200.
/// The type has no `Debug`, so that it cannot get into a message.
pub struct TokenResponse {
    pub status: StatusCode,
    members: Value,
}

impl TokenResponse {
    pub fn of(response: &Response<Vec<u8>>) -> Self {
        let members = match loose_json::parse(response.body()) {
            // The drafts of OAuth 2 had a form here, and some servers still send one.
            Value::Null => url::form_urlencoded::parse(response.body().trim_ascii()).collect(),
            json => json,
        };
        Self { status: response.status(), members }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        text(&self.members[name])
    }

    pub fn scopes(&self) -> Vec<String> {
        words(&self.members["scope"])
    }

    /// The access token's life, if that is known.
    pub fn seconds_to_live(&self) -> Option<f64> {
        self.text("expires_in")?.trim().parse().ok().filter(|&seconds| seconds > 0.0)
    }

    fn has_token(&self) -> bool {
        self.text("access_token").or_else(|| self.text("refresh_token")).is_some()
    }

    /// Whether the application's credentials were refused. The code or the refresh token is then not used up.
    pub fn refuses_application(&self) -> bool {
        !self.has_token()
            && (self.status == StatusCode::UNAUTHORIZED
                || self.text("error").as_deref() == Some("invalid_client"))
    }

    /// Whether the refresh token will never be taken again. The last of these errors is GitHub's.
    pub fn ends_login(&self) -> bool {
        let endings = ["invalid_grant", "invalid_client", "unauthorized_client", "bad_refresh_token"];
        !self.has_token() && self.text("error").is_some_and(|error| endings.contains(&error.as_str()))
    }

    /// Whether the request was refused for its parameters, and not for its refresh token.
    pub fn refuses_parameters(&self) -> bool {
        let is_refusal = matches!(self.status.as_u16(), 400 | 401 | 403 | 422)
            || (self.status.is_success() && self.text("error").is_some());
        is_refusal && !self.has_token() && !self.ends_login()
    }
}
