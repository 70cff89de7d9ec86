//! The TLS settings of every outgoing connection, and of the collector.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::diagnostics::Diagnostics;

/// Loading the roots takes some milliseconds, so `extra_roots` is `None` where only plain HTTP is spoken.
pub fn config(extra_roots: Option<&[PathBuf]>, diagnostics: Diagnostics) -> io::Result<ClientConfig> {
    let roots = extra_roots.map_or_else(RootCertStore::empty, |files| roots(files, diagnostics));
    let config = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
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

/// `certificate` is a PEM file with the server's certificate and any intermediate ones, and `key` is one with its private key.
pub fn server_config(certificate: &Path, key: &Path) -> Result<ServerConfig, String> {
    let unread = |path: &Path, error| format!("cannot read {} as PEM: {error}", path.display());
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unread(certificate, error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unread(key, error))?;
    let config = ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions();
    let config = config.and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
    config.map_err(|error| format!("the certificate and the key cannot be used together: {error}"))
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, which would bring in a much larger C library"
)]
fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
