//! The flags with which readers open and show payloads, and what they say of those that they could not.

use std::path::PathBuf;

use super::outcome::{Exit, Failure};
use super::stderr::warn;
use crate::evidence;
use crate::ledger::sealed::{Identities, Unopened};
use crate::output::payload::Secrets;
use crate::query::payloads::PayloadReader;
use crate::recorder::defaults::Defaults;

#[derive(clap::Args)]
#[command(next_help_heading = "Payloads")]
pub struct PayloadFlags {
    /// Open sealed payloads with the age identity in this file; may be repeated [default: the settings']
    #[arg(long, value_name = "FILE")]
    pub identity: Vec<PathBuf>,
    /// Do not mask what looks like a secret
    #[arg(long)]
    reveal: bool,
}

impl PayloadFlags {
    pub fn secrets(&self) -> Secrets {
        if self.reveal { Secrets::Revealed } else { Secrets::Masked }
    }

    pub fn reader(&self) -> Result<PayloadReader, Failure> {
        if !self.identity.is_empty() {
            return reader(&self.identity);
        }
        // Rows can be read without a key, so a key that was not asked for stops no reader.
        let mut own = reader(&Defaults::read().identities()).unwrap_or_else(|failure| {
            warn(format_args!(
                "the settings' identity is left out: {}",
                failure.message().unwrap_or_default()
            ));
            PayloadReader::default()
        });
        own.expects_other_keys = true;
        Ok(own)
    }
}

pub fn reader(identity_files: &[PathBuf]) -> Result<PayloadReader, Failure> {
    let mut identities = Identities::default();
    for path in identity_files {
        if path.to_string_lossy().starts_with("AGE-SECRET-KEY") {
            return Err(Failure::usage("--identity takes the name of a file, not the key itself"));
        }
        let name = path.display();
        let text = evidence::read_text(path).map_err(|error| Failure::of_file("read", path, &error))?;
        identities.add(&text).map_err(|error| Failure::usage(format_args!("cannot use {name}: {error}")))?;
    }
    Ok(PayloadReader::new(identities))
}

pub fn exit_for(unopened: &Unopened) -> Exit {
    match unopened {
        Unopened::NoIdentity | Unopened::Erased | Unopened::Expired | Unopened::Shipped => Exit::Good,
        Unopened::Altered(_) => Exit::Bad,
        _ => Exit::CouldNotLook,
    }
}

/// Says what has gone wrong with payloads, each kind once, and returns the worst of it. `were_asked_for` is false if the
/// user may have had no wish to open any.
pub fn judge(troubles: &[Unopened], were_asked_for: bool) -> Exit {
    for trouble in troubles {
        match trouble {
            Unopened::NoIdentity if were_asked_for => {
                warn("some payloads are sealed; give --identity FILE to open them")
            }
            Unopened::Shipped if were_asked_for => {
                warn("some payloads were removed here once they were shipped; only the collector has them")
            }
            Unopened::NoIdentity | Unopened::Erased | Unopened::Expired | Unopened::Shipped => {}
            _ => warn(format_args!("a payload could not be opened: {trouble}")),
        }
    }
    troubles.iter().map(exit_for).max().unwrap_or(Exit::Good)
}
