//! Dynamic client registration (RFC 7591).

use http::Request;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde_json::json;

use super::discovery::Provider;
use super::guard::Guard;
use super::loose_json::{self, text};

const OUR_NAME: &str = "arcaeon-adapter";

/// The application as which a login is made.
pub struct Application {
    pub id: String,
    pub secret: Option<String>,
    /// How the secret is to be sent, if the registration says so.
    pub auth_method: Option<String>,
}

/// Registers this program. The error says why that failed.
pub async fn register(
    guard: &Guard,
    provider: &Provider,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Application, String> {
    let endpoint = text(&provider.metadata["registration_endpoint"]).ok_or("it offers no registration")?;
    let endpoint = guard.check(&endpoint).map_err(|refusal| refusal.to_string())?;
    let mut asked = json!({
        "client_name": OUR_NAME,
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    if !scopes.is_empty() {
        asked["scope"] = scopes.join(" ").into();
    }
    let request = Request::post(endpoint.as_str())
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json")
        .body(asked.to_string().into())
        .map_err(|error| error.to_string())?;
    let response = guard.fetch_following(request).await.map_err(|error| error.to_string())?;
    if !response.status().is_success() {
        return Err(format!("{}: {}", response.status(), String::from_utf8_lossy(response.body())));
    }
    let registered = loose_json::parse(response.body());
    Ok(Application {
        id: text(&registered["client_id"]).ok_or("its answer has no client_id")?,
        secret: text(&registered["client_secret"]),
        auth_method: text(&registered["token_endpoint_auth_method"]),
    })
}
