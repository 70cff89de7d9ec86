//! A server's URL, and the way to it.

use std::path::PathBuf;

use http::Uri;
pub use hyper_util::client::proxy::matcher::Intercept as Proxy;
use hyper_util::client::proxy::matcher::Matcher;

use super::url::is_loopback;

pub struct Destination {
    pub url: Uri,
    pub proxy: Option<Proxy>,
    /// Files of root certificates to trust beside the system's.
    pub roots: Vec<PathBuf>,
}

impl Destination {
    /// `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` decide the way to `url`, unless it is on this machine.
    /// `NODE_EXTRA_CA_CERTS` adds roots.
    pub fn by_environment(url: Uri) -> Self {
        let proxy = Matcher::from_env().intercept(&url).filter(|_| !url.host().is_some_and(is_loopback));
        let roots = std::env::var_os("NODE_EXTRA_CA_CERTS").filter(|path| !path.is_empty());
        Self { url, proxy, roots: roots.into_iter().map(PathBuf::from).collect() }
    }
}

/// A proxy, as `HTTPS_PROXY` would name it.
pub fn parse_proxy(text: &str) -> Option<Proxy> {
    Matcher::builder().all(text.trim().to_owned()).build().intercept(&Uri::from_static("https://example.com"))
}

/// Whether a list in the form of `NO_PROXY` covers a URL's host.
pub fn is_exempt(list: &str, url: &Uri) -> bool {
    Matcher::builder().all("http://example.com").no(list.to_owned()).build().intercept(url).is_none()
}
