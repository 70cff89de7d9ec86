//! Who a machine is to its collector.
//!
//! The machine makes its own secret, and saves it before it enrols. So a reply that is lost causes no second enrolment.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::ShipError;
use crate::format::MachineName;
use crate::format::shipment::credential_digest;
use crate::ledger::location;
use crate::os::files::{self, Staged};
use crate::os::host;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The format's version.
    credential: u32,
    secret: String,
    /// The name that the machine had when it first shipped. It stays, since a laptop's host name may change with its network.
    default_name: MachineName,
}

pub struct Credential {
    pub machine: MachineName,
    pub secret: String,
    pub path: PathBuf,
}

impl Credential {
    /// The credential for the name that the settings give, if they give one. It is made on first use.
    pub fn for_name(name: Option<&MachineName>) -> Result<Self, ShipError> {
        let path = location::data_folder()?.join("shipping").join("credential.json");
        let read = || files::read_json::<Stored>(&path);
        let stored = match read().map_err(ShipError::at(&path))? {
            Some(stored) => stored,
            None => create(&path)
                .and_then(|()| read()?.ok_or(io::ErrorKind::NotFound.into()))
                .map_err(ShipError::at(&path))?,
        };
        let machine = name.cloned().unwrap_or(stored.default_name);
        Ok(Self { secret: credential_digest(&format!("{} {machine}", stored.secret)), machine, path })
    }
}

/// Of two shippers that make one at once, the first wins.
fn create(path: &Path) -> io::Result<()> {
    let default_name = MachineName::resembling(&format!("{}@{}", host::user(), host::name()));
    let stored = Stored { credential: 1, secret: hex::encode(rand::random::<[u8; 32]>()), default_name };
    let staged = Staged::write(path, &serde_json::to_vec(&stored)?, None)?;
    match files::link(staged.path(), path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => files::sync_name(path),
    }
    Ok(())
}
