//! Where a proxy sends its requests.

use std::io;
use std::sync::Arc;

use hyper::Uri;
use hyper::http::request::Parts;

use super::request::RequestBody;
use super::upstream::{Scope, Upstream};
use crate::diagnostics::Diagnostics;
use crate::net::pool::Pool;

pub struct Target {
    pub upstream: Arc<Upstream>,
    pub pool: Pool<RequestBody>,
}

impl Target {
    pub fn new(url: &Uri, scope: Scope, diagnostics: Diagnostics) -> io::Result<Self> {
        Ok(Self {
            upstream: Upstream::new(url, scope, diagnostics)?.into(),
            pool: Pool::new(url, diagnostics)?,
        })
    }
}

pub struct Targets {
    pub usual: Target,
    /// Where the requests with this header go instead. It tells which of two logins the client uses.
    pub by_header: Option<(&'static str, Target)>,
}

impl Targets {
    /// The target of a request. If it is not the usual one, the request's path gets that target's base.
    pub fn choose(&self, request: &mut Parts) -> &Target {
        let Some((_, other)) =
            self.by_header.as_ref().filter(|(name, _)| request.headers.contains_key(*name))
        else {
            return &self.usual;
        };
        let path = request.uri.path_and_query().map_or("", |path| path.as_str());
        let rest = path.strip_prefix(self.usual.upstream.base_path()).unwrap_or(path);
        if let Ok(moved) = format!("{}{rest}", other.upstream.base_path()).parse() {
            request.uri = moved;
        }
        other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_moves_a_request_to_the_other_base() {
        let target = |url: &str| {
            Target::new(&url.parse().unwrap(), Scope::PathsBelow, Diagnostics::default()).unwrap()
        };
        let targets = Targets {
            usual: target("http://keys.test/v1"),
            by_header: Some(("account", target("http://logins.test/backend/agent"))),
        };
        for (header, expected) in [
            ("other", "http://keys.test/v1/models?v=1"),
            ("account", "http://logins.test/backend/agent/models?v=1"),
        ] {
            let (mut head, ()) =
                hyper::Request::get("/v1/models?v=1").header(header, "1").body(()).unwrap().into_parts();
            targets.choose(&mut head).upstream.address(&mut head).unwrap();
            assert_eq!(head.uri, expected);
        }
    }
}
