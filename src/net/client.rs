//! The TLS settings of every outgoing connection, and the client for plain requests.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::url::is_loopback;

/// The cryptography of TLS.
#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, which would bring in a much larger C library"
)]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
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
pub fn agent(url: &Uri, timeout: Duration) -> ureq::Agent {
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
        config = config.tls_config(tls.unversioned_rustls_crypto_provider(crypto()).build());
    }
    config.user_agent(concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"))).build().into()
}
