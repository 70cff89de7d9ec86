//! HTTP to the one server: the user's headers, cookies and redirects.

use std::cell::RefCell;
use std::fmt::Display;
use std::io;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap};
use hyper::http::uri::PathAndQuery;
use hyper::{Method, Request, Response};

use super::cookies::Cookies;
use super::failure::Failure;
use crate::diagnostics::Diagnostics;
use crate::format::Reason;
use crate::net::fetch::OUR_USER_AGENT;
use crate::net::pool::Pool;
use crate::remote::RemoteServer;
use crate::seam::http::{PathScope, Upstream};

const MOST_REDIRECTS: usize = 5;

/// One request, in a form that can be sent twice.
#[derive(Default)]
pub struct Call {
    pub method: Method,
    /// `None` for the server's own URL.
    pub target: Option<PathAndQuery>,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// No request of the client's depends on it, so a refusal is no reason to refresh a login or ask for one.
    pub is_background: bool,
}

pub struct ServerLink {
    pub server: RemoteServer,
    pub upstream: Upstream,
    pool: Pool<Full<Bytes>>,
    cookies: RefCell<Cookies>,
}

impl ServerLink {
    pub fn new(server: RemoteServer, diagnostics: Diagnostics) -> io::Result<Self> {
        Ok(Self {
            upstream: Upstream::new(&server.url, PathScope::OnePath, diagnostics)?,
            pool: Pool::new(&crate::net::Destination::by_environment(server.url.clone()), None, diagnostics)?,
            cookies: RefCell::default(),
            server,
        })
    }

    /// A failure whose message is the server's name, and then `fault`.
    pub fn blame(&self, reason: Reason, fault: impl Display) -> Failure {
        Failure::new(reason, format!("{} {fault}", self.upstream.label()))
    }

    /// Sends a request with these headers of the user's, and follows the server's redirects to itself.
    pub async fn send(&self, call: &Call, given: &HeaderMap) -> Result<Response<Incoming>, Failure> {
        let own =
            || self.server.url.path_and_query().cloned().unwrap_or_else(|| PathAndQuery::from_static("/"));
        let mut target = call.target.clone().unwrap_or_else(own);
        let mut redirects = 0;
        loop {
            let sent = self.pool.send(self.request(call, given, target.clone())?).await;
            let response = sent.map_err(|error| {
                let reason = if error.is_connect() {
                    Reason::UpstreamUnreachable
                } else {
                    Reason::UpstreamDisconnected
                };
                let cause = self.pool.explain(&error, "the URL");
                Failure::new(reason, format!("no answer from {}: {cause}", self.upstream.label()))
            })?;
            self.cookies.borrow_mut().take_from(response.headers());
            let status = response.status();
            if !status.is_redirection() {
                return Ok(response);
            }
            // After any other redirect, a POST may have run.
            let may_follow = matches!(status.as_u16(), 307 | 308) || call.method == Method::GET;
            let location =
                response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let next = location.and_then(|location| self.upstream.own_target(location, target.path()));
            target = next.filter(|_| may_follow && redirects < MOST_REDIRECTS).ok_or_else(|| {
                let fault =
                    format!("answered {status}, which is not followed; give the URL that it leads to");
                self.blame(Reason::HttpStatus(status.as_u16()), fault)
            })?;
            redirects += 1;
        }
    }

    fn request(
        &self,
        call: &Call,
        given: &HeaderMap,
        target: PathAndQuery,
    ) -> Result<Request<Full<Bytes>>, Failure> {
        let (mut head, ()) = Request::new(()).into_parts();
        head.method = call.method.clone();
        head.uri = target.into();
        head.headers = given.clone();
        head.headers.extend(call.headers.clone());
        head.headers.entry(header::USER_AGENT).or_insert(OUR_USER_AGENT);
        self.cookies.borrow().add_to(&mut head.headers);
        self.upstream.address(&mut head).map_err(|error| {
            let message = format!("the server gave a URL that cannot be used: {error}");
            Failure::new(Reason::UpstreamUnreachable, message)
        })?;
        Ok(Request::from_parts(head, Full::new(call.body.clone())))
    }
}
