//! Which proxy an agent would use for a URL, and how to keep it from using one for the gateway.
//!
//! There is no standard for these variables, so each agent has its own rules.

use http::Uri;

use super::Refusal;
use super::variables::Variables;
use crate::net::{self, Proxy};

const GATEWAY_HOST: &str = "127.0.0.1";

/// Each list has the names of variables, of which the first that has a value counts.
pub struct ProxyRules {
    pub for_https: &'static [&'static str],
    pub for_http: &'static [&'static str],
    pub exemptions: [&'static str; 2],
    /// Whether an exemption may be written `*.host` or `host:port`, and be set off by blanks.
    pub is_lenient: bool,
}

/// The rules of curl, which Python and Bun follow.
pub const CONVENTIONAL: ProxyRules = ProxyRules {
    for_https: &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
    for_http: &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
    exemptions: ["no_proxy", "NO_PROXY"],
    is_lenient: true,
};

impl ProxyRules {
    /// A URL on this machine gets no proxy.
    pub fn proxy_for(&self, url: &Uri, variables: &Variables) -> Result<Option<Proxy>, Refusal> {
        let is_https = url.scheme_str() == Some("https");
        let Some((name, proxy)) = variables.first(if is_https { self.for_https } else { self.for_http })?
        else {
            return Ok(None);
        };
        let list = variables.first(&self.exemptions)?.map(|(_, list)| list).unwrap_or_default();
        if url.host().is_some_and(net::is_loopback) || self.exempts(&list, url) {
            return Ok(None);
        }
        net::parse_proxy(&proxy).map(Some).ok_or_else(|| Refusal::BadUrl {
            setting: name.into(),
            cause: "give a proxy's URL, such as http://proxy.example.com:3128".into(),
        })
    }

    /// The variables to set, so that the agent's requests to a gateway do not go to its proxy in plain HTTP.
    pub fn exempt_gateway(&self, variables: &Variables) -> Result<Vec<(String, String)>, Refusal> {
        let proxies_plain_http = variables.first(self.for_http)?.is_some();
        if !proxies_plain_http && variables.first(self.for_https)?.is_none() {
            return Ok(Vec::new());
        }
        let (name, list) = variables.first(&self.exemptions)?.unwrap_or((self.exemptions[0], String::new()));
        if list == "*" || list.split(',').any(|entry| entry.trim() == GATEWAY_HOST) {
            return Ok(Vec::new());
        }
        if let Some(file) = variables.fixed_in(name) {
            return if proxies_plain_http {
                Err(Refusal::GatewayNotExempt { file, name })
            } else {
                Ok(Vec::new())
            };
        }
        let with_gateway = |name: &str| {
            let own = variables.get(name)?.unwrap_or_else(|| list.clone());
            Ok((name.into(), format!("{own},{GATEWAY_HOST}").trim_start_matches(',').into()))
        };
        self.exemptions.into_iter().map(with_gateway).collect()
    }

    fn exempts(&self, list: &str, url: &Uri) -> bool {
        if !self.is_lenient {
            return net::is_exempt(list, url);
        }
        let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
        let own_port = format!(":{port}");
        list.split([',', ' ']).any(|entry| {
            let host = entry.strip_suffix(&own_port).unwrap_or(entry);
            net::is_exempt(host.strip_prefix("*.").unwrap_or(host), url)
        })
    }
}
