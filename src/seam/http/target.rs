//! Where a proxy sends its requests.

use std::io;
use std::sync::Arc;

use hyper::http::request::Parts;

use super::request::RequestBody;
use super::upstream::{PathScope, Upstream};
use crate::diagnostics::Diagnostics;
use crate::net::Destination;
use crate::net::pool::Pool;

pub struct Target {
    pub upstream: Arc<Upstream>,
    pub pool: Pool<RequestBody>,
}

impl Target {
    pub fn new(destination: &Destination, scope: PathScope, diagnostics: Diagnostics) -> io::Result<Self> {
        Ok(Self {
            upstream: Upstream::new(&destination.url, scope, diagnostics)?.into(),
            pool: Pool::new(destination, None, diagnostics)?,
        })
    }

    /// Whether a path lacks the `/v1` that the Vercel AI SDK adds to Anthropic's own address, and to no other.
    fn lacks_version(&self, path: &str) -> bool {
        ["/messages", "/files", "/skills"].iter().any(|start| path.starts_with(start))
            && self.upstream.shown().trim_end_matches('/') == "https://api.anthropic.com"
    }
}

pub struct Targets {
    pub usual: Target,
    /// Where the requests with this header go instead. It tells which of two logins the client uses.
    pub by_header: Option<(&'static str, Target)>,
}

impl Targets {
    /// The target of a request, whose path becomes the one that the client would have asked that target for.
    pub fn choose(&self, request: &mut Parts) -> &Target {
        let path = request.uri.path_and_query().map_or("", |path| path.as_str());
        let other = self.by_header.as_ref().filter(|(name, _)| request.headers.contains_key(*name));
        let (target, moved) = match other {
            Some((_, other)) => {
                let rest = path.strip_prefix(self.usual.upstream.base_path()).unwrap_or(path);
                (other, format!("{}{rest}", other.upstream.base_path()))
            }
            None if self.usual.lacks_version(path) => (&self.usual, format!("/v1{path}")),
            None => return &self.usual,
        };
        if let Ok(moved) = moved.parse() {
            request.uri = moved;
        }
        target
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_moves_a_request_to_the_other_base() {
        let target = |url: &str| {
            let destination = Destination { url: url.parse().unwrap(), proxy: None, roots: Vec::new() };
            Target::new(&destination, PathScope::PathsBelow, Diagnostics::default()).unwrap()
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
