//! The address of the one server that the proxy talks to.

use std::io;

use base64::Engine;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Uri, Version};

use crate::command::redact;

pub struct Upstream {
    url: Uri,
    /// The host and port, without any login, and the same as a `Host` header.
    authority: Authority,
    host: HeaderValue,
    /// The `user:password` in the URL, as an `Authorization` header.
    login: Option<HeaderValue>,
}

impl Upstream {
    pub fn new(url: &Uri) -> io::Result<Self> {
        let given = url.authority().map_or("", Authority::as_str);
        let (login, host) = given.rsplit_once('@').map_or((None, given), |(login, host)| (Some(login), host));
        let basic = |login: &str| {
            let pair =
                percent_encoding::percent_decode_str(login).chain((!login.contains(':')).then_some(b':'));
            format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair.collect::<Vec<_>>()))
                .parse()
                .ok()
        };
        let authority = host.parse().map_err(io::Error::other)?;
        let host = host.parse().map_err(io::Error::other)?;
        Ok(Self { url: url.clone(), authority, host, login: login.and_then(basic) })
    }

    /// The URL as it may be recorded: with no login, no query, and no part of its path that might be a secret.
    pub fn shown(&self) -> String {
        let query = if self.url.query().is_some() { format!("?{}", redact::REDACTED) } else { String::new() };
        format!(
            "{}://{}{}{query}",
            self.url.scheme_str().unwrap_or("http"),
            self.authority,
            redact::path(self.url.path())
        )
    }

    pub fn label(&self) -> String {
        self.authority.to_string()
    }

    /// Whether a path is the MCP endpoint's, rather than that of OAuth metadata or the like.
    pub fn is_endpoint(&self, path: &str) -> bool {
        path.trim_end_matches('/') == self.url.path().trim_end_matches('/')
    }

    /// Readdresses a request. It keeps its path, and at the endpoint gains the query and login of `--upstream`.
    pub fn address(&self, request: &mut Parts) -> Result<(), hyper::http::Error> {
        let mut target = request
            .uri
            .path_and_query()
            .cloned()
            .unwrap_or_else(|| hyper::http::uri::PathAndQuery::from_static("/"));
        if self.is_endpoint(target.path()) {
            if let Some(query) =
                self.url.query().filter(|query| target.query().is_none_or(|own| !own.contains(query)))
            {
                target =
                    format!("{target}{}{query}", if target.query().is_some() { '&' } else { '?' }).parse()?;
            }
            if let Some(login) = &self.login {
                request.headers.entry(AUTHORIZATION).or_insert_with(|| login.clone());
            }
        }
        let scheme = self.url.scheme().cloned().unwrap_or(hyper::http::uri::Scheme::HTTP);
        request.uri =
            Uri::builder().scheme(scheme).authority(self.authority.clone()).path_and_query(target).build()?;
        request.headers.insert(HOST, self.host.clone());
        request.version = Version::HTTP_11;
        Ok(())
    }
}
