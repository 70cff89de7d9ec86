//! Requests to the URLs that a server names for its login. Those are untrusted input.
//!
//! Beyond the server's own origin, a URL must be `https`, unless it and the server are both on this machine. It must not lead
//! to a link-local or reserved address, where clouds keep their credentials, nor from a remote server to this machine.

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, Uri, header};
use rmcp::transport::auth::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use url::Url;

use crate::net::fetch::{FetchError, Fetcher};
use crate::net::is_loopback;

const TIMEOUT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error(
        "the server names {0:.100} for its login, which is refused: that must be https, and no link-local, reserved or foreign loopback address"
    )]
    Refused(String),
    #[error("{host} is out of reach ({cause})")]
    Fetch { host: String, cause: FetchError },
}

#[derive(Clone)]
pub struct Guard {
    server: Url,
    addresses: OAuthAddressPolicy,
}

impl Guard {
    pub fn new(server: &Url) -> Self {
        // A company's server and its identity provider are often both on a private network.
        Self {
            server: server.clone(),
            addresses: OAuthAddressPolicy::new(server).allowing_private_addresses(),
        }
    }

    pub fn check(&self, text: &str) -> Result<Url, GuardError> {
        let is_local = |url: &Url| url.host_str().is_some_and(is_loopback);
        let is_allowed = |url: &Url| match url.scheme() {
            "http" | "https" if url.origin() == self.server.origin() => true,
            "http" | "https" if is_local(url) => is_local(&self.server),
            "https" => self.addresses.allows_url(url),
            _ => false,
        };
        Url::parse(text)
            .ok()
            .filter(is_allowed)
            .ok_or_else(|| GuardError::Refused(text.split('?').next().unwrap_or(text).into()))
    }

    /// Follows no redirect, so a token goes only where it was meant to.
    pub async fn fetch(&self, mut request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, GuardError> {
        let url = self.check(&request.uri().to_string())?;
        let host = url.host_str().unwrap_or_default().to_owned();
        // What was checked is what is fetched, however the two parsers would differ.
        let uri: Uri = url.as_str().parse().map_err(|_| GuardError::Refused(host.clone()))?;
        let addresses = self.addresses;
        let is_own = url.origin() == self.server.origin();
        let fetcher = Fetcher::limited(
            &uri,
            TIMEOUT,
            Arc::new(move |address| is_own || addresses.allows_resolved_ip(address)),
        );
        *request.uri_mut() = uri;
        let fetched = async { fetcher?.fetch(request).await };
        fetched.await.map_err(|cause| GuardError::Fetch { host, cause })
    }
}

impl OAuthHttpClient for Guard {
    fn execute(
        &self,
        OAuthHttpRequest { mut request, redirect_policy, .. }: OAuthHttpRequest,
    ) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut redirects =
                if redirect_policy == OAuthHttpRedirectPolicy::Follow { MOST_REDIRECTS } else { 0 };
            loop {
                let response = self.fetch(request.clone()).await?;
                let location =
                    response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
                let Some(location) =
                    location.filter(|_| redirects > 0 && matches!(response.status().as_u16(), 307 | 308))
                else {
                    return Ok(response);
                };
                *request.uri_mut() =
                    Url::parse(&request.uri().to_string())?.join(location)?.as_str().parse()?;
                redirects -= 1;
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The URLs are only judged, and nothing is contacted.
    #[test]
    fn a_url_must_be_https_and_lead_to_no_special_address() {
        let cases = [
            ("https://shop.test/mcp", "https://login.test/token", true),
            ("https://shop.test/mcp", "https://10.0.0.9/token", true),
            ("https://shop.test/mcp", "http://login.test/token", false),
            ("https://shop.test/mcp", "http://shop.test/token", false),
            ("https://shop.test/mcp", "https://169.254.0.1/", false),
            ("https://shop.test/mcp", "https://[fe80::1]/", false),
            ("https://shop.test/mcp", "https://localhost/", false),
            ("https://shop.test/mcp", "https://0x7f000001/", false),
            ("https://shop.test/mcp", "file:///etc/hosts", false),
            ("https://shop.test/mcp", "javascript:1", false),
            ("https://shop.test/mcp", "--help", false),
            ("http://shop.test/mcp", "http://shop.test/token", true),
            ("http://localhost:1/mcp", "http://127.0.0.1:2/token", true),
            ("http://localhost:1/mcp", "http://login.test/token", false),
        ];
        for (server, url, is_allowed) in cases {
            assert_eq!(Guard::new(&server.parse().unwrap()).check(url).is_ok(), is_allowed, "{server} {url}");
        }
    }
}
