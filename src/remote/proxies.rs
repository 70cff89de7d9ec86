//! The ports on which `http` runs or has run, so that `status` knows an entry that points at one without contacting it.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ledger::location;
use crate::net;
use crate::os::files;

/// `status` takes the lock for a moment.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct KnownProxy {
    /// The path of its endpoint, as a digest, since it may hold a secret.
    path_digest: String,
    pub ledger: PathBuf,
    /// The `server` of its rows.
    pub label: String,
    #[serde(skip)]
    pub is_running: bool,
}

/// For a URL on this machine: the file for its port, and the digest of its path.
fn place_of(url: &str) -> Option<(PathBuf, String)> {
    let url = net::parse_url(url).ok().filter(|url| url.scheme_str() == Some("http"))?;
    let host = url.host()?;
    let port = url.port_u16().filter(|_| net::is_loopback(host) || ["0.0.0.0", "[::]"].contains(&host))?;
    let digest = crate::json::Digest::of_bytes(url.path().trim_end_matches('/').as_bytes());
    Some((location::data_folder().ok()?.join("proxies").join(port.to_string()), digest.to_string()))
}

impl KnownProxy {
    /// Says that a proxy runs at `url` until the result is dropped. Only `status` depends on that, so a failure is ignored.
    pub fn announce(url: &str, ledger: PathBuf, label: String) -> Option<File> {
        let (path, path_digest) = place_of(url)?;
        let lock = files::take_lock(&path.with_extension("lock"), LOCK_TIMEOUT).ok()??;
        let note = serde_json::to_vec(&Self { path_digest, ledger, label, is_running: true }).ok()?;
        files::replace(&path, &note, None).ok()?;
        Some(lock)
    }

    pub fn at(url: &str) -> Option<Self> {
        let (path, path_digest) = place_of(url)?;
        let known: Self = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
        let attempt = File::open(path.with_extension("lock")).ok()?.try_lock_shared();
        let is_running = matches!(attempt, Err(TryLockError::WouldBlock));
        (known.path_digest == path_digest).then_some(Self { is_running, ..known })
    }
}
