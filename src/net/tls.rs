//! The TLS settings of every outgoing connection.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::{ClientConfig, RootCertStore};

use crate::diagnostics::Diagnostics;

/// Loading the roots takes some milliseconds, so `extra_roots` is `None` where only plain HTTP is spoken.
pub fn config(extra_roots: Option<&[PathBuf]>, diagnostics: Diagnostics) -> io::Result<ClientConfig> {
    #[expect(
        deprecated,
        reason = "it lacks post-quantum key exchange, which would bring in a much larger C library"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let roots = extra_roots.map_or_else(RootCertStore::empty, |files| roots(files, diagnostics));
    let config = ClientConfig::builder_with_provider(crypto).with_safe_default_protocol_versions();
    Ok(config.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth())
}

/// The system's trusted roots, which `SSL_CERT_FILE` and `SSL_CERT_DIR` replace, and those in these files.
fn roots(files: &[PathBuf], diagnostics: Diagnostics) -> RootCertStore {
    let mut found = rustls_native_certs::load_native_certs();
    for path in files {
        let extra = rustls_native_certs::load_certs_from_paths(Some(path), None);
        found.certs.extend(extra.certs);
        found.errors.extend(extra.errors);
    }
    if let Some(error) = found.errors.first() {
        diagnostics.emit(format_args!(
            "some trusted roots were not read: {error}; check SSL_CERT_FILE and NODE_EXTRA_CA_CERTS"
        ));
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    roots
}
