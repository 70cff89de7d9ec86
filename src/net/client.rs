//! The TLS settings of every outgoing connection, and the client for plain requests.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use rustls::crypto::CryptoProvider;
use rustls_native_certs::CertificateResult;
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

/// The system's trusted roots, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace, and those in `NODE_EXTRA_CA_CERTS`.
/// Only `https` needs any. A file that cannot be read is among the errors.
pub fn roots(url: &Uri) -> CertificateResult {
    if url.scheme_str() != Some("https") {
        return CertificateResult::default();
    }
    let mut roots = rustls_native_certs::load_native_certs();
    if let Some(path) = std::env::var_os("NODE_EXTRA_CA_CERTS").filter(|path| !path.is_empty()) {
        let extra = rustls_native_certs::load_certs_from_paths(Some(path.as_ref()), None);
        roots.certs.extend(extra.certs);
        roots.errors.extend(extra.errors);
    }
    roots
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
        let roots: Vec<_> =
            roots(url).certs.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots));
        config = config.tls_config(tls.unversioned_rustls_crypto_provider(crypto()).build());
    }
    config.user_agent(concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"))).build().into()
}
