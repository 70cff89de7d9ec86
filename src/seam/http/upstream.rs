//! The one server that the proxy talks to.

use std::io;
use std::time::Duration;

use base64::Engine;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Uri, Version};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use super::body::{BUFFER, RequestBody};
use crate::command::redact;
use crate::net;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Upstream {
    pub client: Client<HttpsConnector<HttpConnector>, RequestBody>,
    url: Uri,
    /// The host and port, without any login, and the same as a `Host` header.
    authority: Authority,
    host: HeaderValue,
    /// The `user:password` in the URL, as an `Authorization` header.
    login: Option<HeaderValue>,
}

impl Upstream {
    pub fn new(url: &Uri) -> io::Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(net::roots(url));
        let tls =
            rustls::ClientConfig::builder_with_provider(net::crypto()).with_safe_default_protocol_versions();
        let tls = tls.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = hyper_rustls::HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        let client = Client::builder(TokioExecutor::new())
            .http1_preserve_header_case(true)
            .http1_max_buf_size(BUFFER)
            .build(connector);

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
        Ok(Self { client, url: url.clone(), authority, host, login: login.and_then(basic) })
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
