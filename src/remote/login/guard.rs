//! Requests to the URLs that a server names for its login. Those are untrusted input.
//!
//! Beyond the server's own origin, a URL must be `https`, unless it and the server are both on this machine. It must not lead
//! to a link-local or reserved address, where clouds keep their credentials, nor from a remote server to this machine.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response, Uri, header};
use url::Url;

use super::addresses::AddressKind;
use crate::net::fetch::{FetchError, Fetcher};
use crate::net::is_loopback;

const TIMEOUT: Duration = Duration::from_secs(20);
const MOST_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error(
        "the server names {0:.100} for its login, which is refused: that must be https, and no link-local, reserved, or foreign private or loopback address"
    )]
    Refused(String),
    #[error("{host} is out of reach ({cause})")]
    Fetch { host: String, cause: FetchError },
    #[error("{0} redirects too often, or to a place that is not followed; tell the server's authors")]
    Redirect(String),
}

impl GuardError {
    /// The query is left out, since it may hold a secret.
    pub fn refused(url: &str) -> Self {
        Self::Refused(url.split('?').next().unwrap_or(url).into())
    }
}

#[derive(Clone)]
pub struct Guard {
    server: Url,
}

impl Guard {
    pub fn new(server: &Url) -> Self {
        Self { server: server.clone() }
    }

    /// A company's server and its identity provider are often both on a private network.
    fn allows(&self, kind: AddressKind) -> bool {
        match kind {
            AddressKind::Public | AddressKind::Private => true,
            AddressKind::Loopback => AddressKind::of_host(&self.server) == AddressKind::Loopback,
            AddressKind::Special => false,
        }
    }

    pub fn check(&self, text: &str) -> Result<Url, GuardError> {
        let is_local = |url: &Url| url.host_str().is_some_and(is_loopback);
        let is_allowed = |url: &Url| match url.scheme() {
            "http" | "https" if url.origin() == self.server.origin() => true,
            "http" | "https" if is_local(url) => is_local(&self.server),
            "https" => self.allows(AddressKind::of_host(url)),
            _ => false,
        };
        Url::parse(text).ok().filter(is_allowed).ok_or_else(|| GuardError::refused(text))
    }

    /// Metadata is fetched before the user has seen anything. So its URL must also not be a bare private address, unless
    /// that is the server's own.
    pub fn check_for_metadata(&self, url: &Url) -> Result<(), GuardError> {
        if AddressKind::of_host(url) == AddressKind::Private && url.host() != self.server.host() {
            return Err(GuardError::refused(url.as_str()));
        }
        self.check(url.as_str()).map(drop)
    }

    /// Follows no redirect, so a token goes only where it was meant to.
    pub async fn fetch(&self, mut request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, GuardError> {
        let url = self.check(&request.uri().to_string())?;
        let host = url.host_str().unwrap_or_default().to_owned();
        // What was checked is what is fetched, however the two parsers would differ.
        let uri: Uri = url.as_str().parse().map_err(|_| GuardError::Refused(host.clone()))?;
        let (guard, is_own) = (self.clone(), url.origin() == self.server.origin());
        let filter = Arc::new(move |address| is_own || guard.allows(AddressKind::of(address)));
        let fetcher = Fetcher::limited(&uri, TIMEOUT, Some(filter));
        *request.uri_mut() = uri;
        let fetched = async { fetcher?.fetch(request).await };
        fetched.await.map_err(|cause| GuardError::Fetch { host, cause })
    }

    /// For requests that carry no secret. A GET is for metadata, which only its own origin can vouch for, so it follows
    /// redirects only there. A POST follows 307 and 308.
    pub async fn fetch_following(
        &self,
        mut request: Request<Vec<u8>>,
    ) -> Result<Response<Vec<u8>>, GuardError> {
        let mut url = self.check(&request.uri().to_string())?;
        for _ in 0..=MOST_REDIRECTS {
            let response = self.fetch(request.clone()).await?;
            let location =
                response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let next = location.and_then(|location| url.join(location).ok());
            let Some(next) = next.filter(|_| response.status().is_redirection()) else { return Ok(response) };
            let may_follow = match *request.method() {
                Method::GET => next.origin() == url.origin(),
                _ => matches!(response.status().as_u16(), 307 | 308),
            };
            let Some(uri) = next.as_str().parse().ok().filter(|_| may_follow) else { break };
            (url, *request.uri_mut()) = (next, uri);
        }
        Err(GuardError::Redirect(url.host_str().unwrap_or_default().into()))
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

    #[test]
    fn metadata_is_fetched_from_no_bare_private_address_but_the_servers_own() {
        let url = "https://10.0.0.9:8443/".parse().unwrap();
        let is_allowed = |server: &str| Guard::new(&server.parse().unwrap()).check_for_metadata(&url).is_ok();
        assert!(is_allowed("https://10.0.0.9/mcp") && !is_allowed("https://shop.test/mcp"));
    }
}
