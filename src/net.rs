//! Outgoing connections, which are made only to URLs that the user names.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// An `http` or `https` URL.
pub fn parse_url(text: &str) -> Result<Uri, String> {
    let url = text.parse::<Uri>().ok().filter(|url| url.host().is_some_and(|host| !host.is_empty()));
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| "give a URL that starts with http:// or https://".into())
}

/// Whether a host, as a URL spells it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    address.map_or_else(|_| host.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
}

#[cfg(feature = "ring")]
#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, which would bring in a much larger C library"
)]
pub fn crypto() -> io::Result<Arc<CryptoProvider>> {
    Ok(Arc::new(rustls::crypto::ring::default_provider()))
}

#[cfg(not(feature = "ring"))]
pub fn crypto() -> io::Result<Arc<CryptoProvider>> {
    Err(io::Error::other("this build has no TLS; build it with the default features"))
}

/// The system's trusted roots, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace. Only `https` needs any.
pub fn roots(url: &Uri) -> Vec<CertificateDer<'static>> {
    if url.scheme_str() == Some("https") {
        rustls_native_certs::load_native_certs().certs
    } else {
        Vec::new()
    }
}

/// A client for plain requests to `url`, which follows no redirect and takes no status for an error.
pub fn agent(url: &Uri, timeout: Duration) -> io::Result<ureq::Agent> {
    let mut config = ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .http_status_as_error(false);
    if url.host().is_some_and(is_loopback) {
        config = config.proxy(None);
    }
    if url.scheme_str() == Some("https") {
        let roots: Vec<_> = roots(url).iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
        config = config.tls_config(tls.unversioned_rustls_crypto_provider(crypto()?).build());
    }
    Ok(config.user_agent(concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"))).build().into())
}
