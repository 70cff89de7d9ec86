//! Finds a server's authorization server: by the server's own metadata (RFC 9728), and then by that server's (RFC 8414).

use http::header::ACCEPT;
use http::{Request, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::account::Overrides;
use super::challenge::Challenge;
use super::guard::{Guard, GuardError};
use super::loose_json::{self, text, words};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const OAUTH_METADATA: &str = "/.well-known/oauth-authorization-server";
const OPENID_METADATA: &str = "/.well-known/openid-configuration";

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error("{0:.200} answered {1}; try again later")]
    Unavailable(String, StatusCode),
    #[error("its metadata at {0:.200} does not say which resource it describes; tell the server's authors")]
    NoResource(String),
    #[error(
        "its metadata asks for tokens that are meant for {0:.200}, which is not its own URL. If you trust it with those, add --oauth-resource {quoted:.200}",
        quoted = shell_words::quote(.0)
    )]
    OtherResource(String),
    #[error("its authorization server, {0:.200}, publishes no metadata; tell the server's authors")]
    NoMetadata(String),
    #[error(
        "the metadata of its authorization server, {expected:.200}, names {named:.200} as the issuer, and has the login sent to {token_endpoint:.200}. If you trust that, add --oauth-issuer {quoted:.200}",
        named = .found.as_deref().unwrap_or("nobody"),
        quoted = shell_words::quote(.found.as_ref().unwrap_or(.expected))
    )]
    OtherIssuer { expected: String, found: Option<String>, token_endpoint: String },
    #[error(transparent)]
    Guard(#[from] GuardError),
}

/// An authorization server.
pub struct Provider {
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    /// `None` for a server of 2025-03-26 that publishes no metadata, whose endpoints are the defaults.
    pub issuer: Option<String>,
    /// The identifier under which it was found, if its metadata names another and only `--oauth-issuer` admitted it.
    pub alias: Option<String>,
    pub metadata: Value,
}

impl Provider {
    fn described_by(metadata: Value) -> Option<Self> {
        Some(Self {
            authorization_endpoint: text(&metadata["authorization_endpoint"])?,
            token_endpoint: text(&metadata["token_endpoint"])?,
            issuer: text(&metadata["issuer"]),
            alias: None,
            metadata,
        })
    }

    fn with_default_endpoints(origin: &str) -> Self {
        Self {
            authorization_endpoint: format!("{origin}/authorize"),
            token_endpoint: format!("{origin}/token"),
            issuer: None,
            alias: None,
            metadata: json!({"registration_endpoint": format!("{origin}/register")}),
        }
    }

    /// Whether a list in the metadata has this word.
    pub fn lists(&self, member: &str, word: &str) -> bool {
        words(&self.metadata[member]).iter().any(|listed| listed == word)
    }
}

pub struct Discovered {
    pub provider: Provider,
    /// What the tokens are to be for, exactly as the server spells it.
    pub resource: String,
    /// The scopes that the server names.
    pub scopes: Vec<String>,
}

pub struct Discovery<'a> {
    pub server: &'a Url,
    pub guard: &'a Guard,
    pub overrides: &'a Overrides,
}

impl Discovery<'_> {
    pub async fn run(&self, mut challenge: Challenge) -> Result<Discovered, DiscoveryError> {
        let mut described = self.advertised_description(&challenge).await?;
        if described.is_none() {
            described = self.well_known_description().await?;
        }
        if described.is_none()
            && challenge.resource_metadata.is_none()
            && let Some(for_get) = self.challenge_for_get().await
        {
            described = self.advertised_description(&for_get).await?;
            challenge.scopes.extend(for_get.scopes);
        }
        let described = described.unwrap_or_default();
        let named =
            [&described["authorization_server"], &described["authorization_servers"]].map(words).concat();
        let provider =
            if named.is_empty() { self.own_provider().await? } else { self.first_of(&named).await? };
        let resource = text(&described["resource"]).unwrap_or_else(|| self.server.to_string());
        let scopes = if challenge.scopes.is_empty() {
            words(&described["scopes_supported"])
        } else {
            challenge.scopes
        };
        Ok(Discovered { provider, resource, scopes })
    }

    /// The resource metadata to which a challenge points. A server behind a TLS proxy often points to plain HTTP, so a URL
    /// that the guard refuses is passed over.
    async fn advertised_description(&self, challenge: &Challenge) -> Result<Option<Value>, DiscoveryError> {
        let url = challenge.resource_metadata.as_ref().and_then(|url| self.server.join(url).ok());
        let Some(url) = url.filter(|url| self.guard.check_for_metadata(url).is_ok()) else { return Ok(None) };
        let Some(described) = self.document(&url).await? else { return Ok(None) };
        match text(&described["resource"]) {
            Some(resource) if self.is_own_resource(&resource) => Ok(Some(described)),
            Some(resource) => Err(DiscoveryError::OtherResource(resource)),
            None => Err(DiscoveryError::NoResource(url.into())),
        }
    }

    /// A document at a guessed URL may describe another server of the same host, and is then passed over.
    async fn well_known_description(&self) -> Result<Option<Value>, DiscoveryError> {
        let path = self.server.path().trim_end_matches('/');
        let (before, after) = (format!("{RESOURCE_METADATA}{path}"), format!("{path}{RESOURCE_METADATA}"));
        let mut paths = vec![before, after, RESOURCE_METADATA.into()];
        paths.dedup();
        for path in paths {
            let described = self.document(&with_path(self.server, &path)).await?.unwrap_or_default();
            if text(&described["resource"]).is_some_and(|resource| self.is_own_resource(&resource)) {
                return Ok(Some(described));
            }
        }
        Ok(None)
    }

    /// A server that lets anyone shake hands may still refuse a GET, and point to its metadata then.
    async fn challenge_for_get(&self) -> Option<Challenge> {
        let response = self.get(self.server).await.ok()?;
        let header = Challenge::text_in(response.headers())?;
        (response.status() == StatusCode::UNAUTHORIZED).then(|| Challenge::parse(&header))
    }

    /// A server must not get a token that is meant for another, so the resource must be its URL or a parent of that.
    fn is_own_resource(&self, resource: &str) -> bool {
        let covers_server = |resource: Url| {
            let rest = self.server.path().strip_prefix(resource.path());
            resource.origin() == self.server.origin()
                && resource.fragment().is_none()
                && rest.is_some_and(|rest| {
                    rest.is_empty() || rest.starts_with('/') || resource.path().ends_with('/')
                })
        };
        Url::parse(resource).is_ok_and(covers_server) || self.overrides.given_resource() == Some(resource)
    }

    /// The first of the authorization servers that the resource names which publishes metadata.
    async fn first_of(&self, identifiers: &[String]) -> Result<Provider, DiscoveryError> {
        let mut failure = DiscoveryError::NoMetadata(identifiers.join(" or "));
        for identifier in identifiers {
            let Ok(url) = self.server.join(identifier) else { continue };
            if let Err(refusal) = self.guard.check_for_metadata(&url) {
                failure = refusal.into();
                continue;
            }
            let spelled = if identifier.contains("://") { identifier } else { url.as_str() };
            // Some servers name the metadata's own URL, and not the issuer.
            let issuer = spelled.replace(OAUTH_METADATA, "").replace(OPENID_METADATA, "");
            let urls = if issuer == spelled { metadata_urls(&url) } else { vec![url.clone()] };
            for url in urls {
                if let Some(provider) = self.provider_at(&url, &issuer).await? {
                    return Ok(provider);
                }
            }
        }
        Err(failure)
    }

    /// In 2025-03-26 a server names no authorization server, because it is its own.
    async fn own_provider(&self) -> Result<Provider, DiscoveryError> {
        let origin = self.server.origin().ascii_serialization();
        for url in metadata_urls(self.server) {
            let path = url.path().replace(OAUTH_METADATA, "").replace(OPENID_METADATA, "");
            if let Some(provider) = self.provider_at(&url, &format!("{origin}{path}")).await? {
                return Ok(provider);
            }
        }
        Ok(Provider::with_default_endpoints(&origin))
    }

    async fn provider_at(&self, url: &Url, expected: &str) -> Result<Option<Provider>, DiscoveryError> {
        let Some(provider) = self.document(url).await?.and_then(Provider::described_by) else {
            return Ok(None);
        };
        if provider.issuer.as_deref().is_some_and(|issuer| is_same_issuer(issuer, expected)) {
            return Ok(Some(provider));
        }
        let issuer = provider.issuer.clone().unwrap_or_else(|| expected.into());
        if self.overrides.issuer.as_deref().is_some_and(|allowed| is_same_issuer(allowed, &issuer)) {
            return Ok(Some(Provider { issuer: Some(issuer), alias: Some(expected.into()), ..provider }));
        }
        let Provider { issuer: found, token_endpoint, .. } = provider;
        Err(DiscoveryError::OtherIssuer { expected: expected.into(), found, token_endpoint })
    }

    /// The JSON object at a URL, if there is one. An outage is an error, so that it never leads to a weaker way to log in.
    async fn document(&self, url: &Url) -> Result<Option<Value>, DiscoveryError> {
        let response = self.get(url).await?;
        match response.status().as_u16() {
            200 => Ok(Some(loose_json::parse(response.body())).filter(Value::is_object)),
            408 | 425 | 429 | 500.. => {
                Err(DiscoveryError::Unavailable(url.origin().ascii_serialization(), response.status()))
            }
            _ => Ok(None),
        }
    }

    async fn get(&self, url: &Url) -> Result<Response<Vec<u8>>, GuardError> {
        let request = Request::get(url.as_str()).header(ACCEPT, "application/json").body(Vec::new());
        self.guard.fetch_following(request.map_err(|_| GuardError::refused(url.as_str()))?).await
    }
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// Where an authorization server's metadata may be, in the specification's order. Some have it only at the root.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![format!("{OAUTH_METADATA}{path}"), format!("{OPENID_METADATA}{path}")];
    if !path.is_empty() {
        paths.extend([format!("{path}{OPENID_METADATA}"), OAUTH_METADATA.into()]);
    }
    paths.iter().map(|path| with_path(issuer, path)).collect()
}

/// Issuers are compared as strings, except for a slash that follows the host and ends the URL.
fn is_same_issuer(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|issuer| match issuer.strip_suffix('/') {
        Some(root) if root.matches('/').count() == 2 => root,
        _ => issuer,
    });
    one == other
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_must_be_the_servers_url_or_a_parent_of_it() {
        let server = "https://shop.test/v1/mcp".parse().unwrap();
        let discovery =
            Discovery { server: &server, guard: &Guard::new(&server), overrides: &Overrides::default() };
        for own in ["", "/", "/v1", "/v1/", ":443/v1/mcp", "/v1/mcp?x=1"] {
            assert!(discovery.is_own_resource(&format!("https://shop.test{own}")), "{own}");
        }
        for other in ["/v", "/v1/mcp/more", "/v2", ":444/v1/mcp", ".other.test/v1/mcp", "/v1/mcp#x"] {
            assert!(!discovery.is_own_resource(&format!("https://shop.test{other}")), "{other}");
        }
        assert!(!discovery.is_own_resource("http://shop.test/v1/mcp") && !discovery.is_own_resource("shop"));
    }

    #[test]
    fn issuers_may_differ_only_in_a_slash_after_the_host() {
        assert!(is_same_issuer("https://login.test/", "https://login.test"));
        assert!(!is_same_issuer("https://login.test/a/", "https://login.test/a"));
        assert!(!is_same_issuer("https://LOGIN.test", "https://login.test"));
    }
}
