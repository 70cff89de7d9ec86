//! The address of the one server that the proxy talks to.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::{Authority, PathAndQuery, Scheme};
use hyper::{Uri, Version};

use crate::command::redact;
use crate::diagnostics::Diagnostics;
use crate::net;
use crate::protocol::Recent;

/// Which paths an upstream's URL stands for. Requests to those get its query and its login.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PathScope {
    OnePath,
    /// The upstream is a base URL, to which a client adds the rest.
    PathsBelow,
}

pub struct Upstream {
    url: Uri,
    scope: PathScope,
    /// The host and port, without any login, and the same as a `Host` header.
    authority: Authority,
    host: HeaderValue,
    /// The `user:password` in the URL, as an `Authorization` header.
    login: Option<HeaderValue>,
    /// The paths to which the upstream has sent its clients on, by a redirect or an `endpoint` event. They get the login too.
    onward_paths: Mutex<Recent<String, (), 16>>,
    diagnostics: Diagnostics,
    has_led_away: AtomicBool,
}

impl Upstream {
    pub fn new(url: &Uri, scope: PathScope, diagnostics: Diagnostics) -> io::Result<Self> {
        let given = url.authority().map_or("", Authority::as_str);
        let host = given.rsplit('@').next().unwrap_or(given);
        let authority = host.parse().map_err(io::Error::other)?;
        let host = host.parse().map_err(io::Error::other)?;
        Ok(Self {
            url: url.clone(),
            scope,
            authority,
            host,
            login: net::basic_login(url),
            onward_paths: Mutex::default(),
            diagnostics,
            has_led_away: AtomicBool::new(false),
        })
    }

    /// The URL as it may be recorded: with no login, no query, and no part of its host or path that might be a secret.
    pub fn shown(&self) -> String {
        redact::url(&self.lasting_name())
    }

    /// What the usual port is derived from. Clients' configs name that port, so this text must never change.
    pub fn lasting_name(&self) -> String {
        let query = if self.url.query().is_some() { format!("?{}", redact::REDACTED) } else { String::new() };
        let scheme = self.url.scheme_str().unwrap_or("http");
        format!("{scheme}://{}{}{query}", self.authority, redact::path(self.url.path()))
    }

    pub fn label(&self) -> String {
        redact::host(self.authority.as_str())
    }

    /// The upstream's path, without a slash at the end.
    pub fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// Whether the upstream's URL stands for this path, rather than the path being that of OAuth metadata or the like.
    pub fn is_endpoint(&self, path: &str) -> bool {
        path.trim_end_matches('/').strip_prefix(self.base_path()).is_some_and(|rest| {
            rest.is_empty() || (self.scope == PathScope::PathsBelow && rest.starts_with('/'))
        })
    }

    /// Readdresses a request. It keeps its path, and at the endpoint gains the query and login of `--upstream`.
    pub fn address(&self, request: &mut Parts) -> Result<(), hyper::http::Error> {
        let mut target =
            request.uri.path_and_query().cloned().unwrap_or_else(|| PathAndQuery::from_static("/"));
        let is_endpoint = self.is_endpoint(target.path());
        let is_missing = |query: &&str| is_endpoint && target.query().is_none_or(|own| !own.contains(query));
        if let Some(query) = self.url.query().filter(is_missing) {
            target =
                format!("{target}{}{query}", if target.query().is_some() { '&' } else { '?' }).parse()?;
        }
        if let Some(login) = &self.login
            && (is_endpoint
                || self.onward_paths.lock().is_ok_and(|paths| paths.get(&target.path().into()).is_some()))
        {
            request.headers.entry(AUTHORIZATION).or_insert_with(|| login.clone());
        }
        let scheme = self.url.scheme().cloned().unwrap_or(Scheme::HTTP);
        request.uri =
            Uri::builder().scheme(scheme).authority(self.authority.clone()).path_and_query(target).build()?;
        request.headers.insert(HOST, self.host.clone());
        request.version = Version::HTTP_11;
        Ok(())
    }

    /// The path and query of a URL that the upstream gives at the path `base`, if it leads to the upstream itself.
    pub fn own_target(&self, url: &str, base: &str) -> Option<PathAndQuery> {
        let is_own = |url: &Uri| {
            let port = |url: &Uri| {
                url.port_u16().unwrap_or(if url.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 })
            };
            // A server behind a TLS front may not know of it, and then calls itself `http`.
            let has_our_scheme = url.scheme() == self.url.scheme() || url.scheme() == Some(&Scheme::HTTP);
            let has_our_port = url.port_u16() == self.url.port_u16() || port(url) == port(&self.url);
            has_our_scheme
                && has_our_port
                && url.host().is_some_and(|host| host.eq_ignore_ascii_case(self.authority.host()))
        };
        let target = match url.strip_prefix("//") {
            Some(rest) => return self.own_target(&format!("{}://{rest}", self.url.scheme_str()?), base),
            None if url.starts_with('/') => url.parse().ok()?,
            None if url.starts_with('?') => format!("{base}{url}").parse().ok()?,
            None if !url.contains("://") && !url.contains("../") => {
                format!("{}/{}", base.rsplit_once('/')?.0, url.trim_start_matches("./")).parse().ok()?
            }
            None => url.parse::<Uri>().ok().filter(is_own)?.path_and_query()?.clone(),
        };
        // A client would take `//host/path` and `/\host/path` for another server.
        Some(target)
            .filter(|target| !target.path().get(1..).is_some_and(|rest| rest.starts_with(['/', '\\'])))
    }

    /// A URL for the client that leads to `target` through the proxy. It lacks the query that `address` adds.
    fn for_client(&self, target: &PathAndQuery) -> String {
        let added = self.url.query().filter(|_| self.is_endpoint(target.path())).unwrap_or_default();
        let pairs = target.query().into_iter().flat_map(|query| query.split('&'));
        let kept: Vec<_> = pairs.filter(|pair| added.split('&').all(|own| own != *pair)).collect();
        format!("{}{}{}", target.path(), if kept.is_empty() { "" } else { "?" }, kept.join("&"))
    }

    /// Takes a URL to which the upstream sends a client on from the path `base`. Returns one to give the client instead, if
    /// it names the upstream and so would lead past the proxy. If it names another server, there is one warning.
    pub fn keep_on_proxy(&self, url: &str, base: &str) -> Option<String> {
        let is_absolute = url.split('?').next().is_some_and(|start| start.contains("//"));
        let Some(target) = self.own_target(url, base) else {
            if is_absolute && !self.has_led_away.swap(true, Relaxed) {
                self.diagnostics.emit(
                    "the upstream sends its clients to another address, where they are not recorded; give --upstream that one",
                );
            }
            return None;
        };
        let mut onward = self.onward_paths.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_endpoint(base) || onward.get(&base.into()).is_some() {
            onward.insert(target.path().into(), ());
        }
        let own = self.for_client(&target);
        (is_absolute || own != target.as_str()).then_some(own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_upstreams_own_urls_are_led_through_the_proxy() {
        let upstream = Upstream::new(
            &"https://shop.test/mcp?key=secret".parse().unwrap(),
            PathScope::OnePath,
            Diagnostics::default(),
        )
        .unwrap();
        let cases = [
            ("https://SHOP.test:443/mcp/?key=secret&page=2", Some("/mcp/?page=2")),
            ("http://shop.test/mcp/?key=secret", Some("/mcp/")),
            ("//shop.test/login", Some("/login")),
            ("/v2?key=secret", Some("/v2?key=secret")),
            ("https://shop.test:8443/mcp", None),
            ("https://shop.test.other.test/mcp", None),
            ("https://shop.test//other.test/", None),
            ("//other.test/mcp", None),
            ("next/", Some("/api/next/")),
            ("?id=1", Some("/api/sse?id=1")),
            ("../up", None),
        ];
        for (url, expected) in cases {
            assert_eq!(
                upstream.own_target(url, "/api/sse").map(|target| upstream.for_client(&target)).as_deref(),
                expected,
                "{url}"
            );
        }
    }
}
