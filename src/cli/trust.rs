//! The evidence flags that `verify`, `report`, `show`, `export` and `pack` share.

use std::path::PathBuf;

use super::outcome::Failure;
use super::stderr::warn;
use crate::clients::Flags;
use crate::evidence::{self, Evidence, OwnPinning, Policy, Verifier};
use crate::recorder::defaults::Defaults;

#[derive(clap::Args)]
#[command(next_help_heading = "Evidence", group = clap::ArgGroup::new("keys").multiple(true))]
pub struct Trust {
    /// Check the pins in this pin file
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,
    /// The ledger's name in the pin file [default: its file name, or for one ledger the only name there]
    #[arg(long, value_name = "NAME", requires = "witness")]
    ns: Option<String>,
    /// Check the checkpoint's signature with this verifier key; may be repeated
    #[arg(long, group = "keys")]
    vkey: Vec<String>,
    /// Check it against this C2SP policy, and ask its witnesses for anything newer
    #[arg(long, value_name = "FILE", group = "keys")]
    trust: Option<PathBuf>,
    /// The checkpoint [default: <ledger>.checkpoint]
    #[arg(long, value_name = "FILE", requires = "keys")]
    checkpoint: Option<PathBuf>,
    /// Count the cosignatures, but ask no witness
    #[arg(long, requires = "keys")]
    offline: bool,
}

impl Trust {
    /// The flags as they were given.
    pub fn words(&self) -> Vec<String> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let single = [
            ("--witness", path(&self.witness)),
            ("--ns", self.ns.clone()),
            ("--trust", path(&self.trust)),
            ("--checkpoint", path(&self.checkpoint)),
        ];
        let keys = self.vkey.iter().map(|key| ("--vkey", key.trim().to_owned()));
        let given = single.into_iter().filter_map(|(flag, value)| Some((flag, value?))).chain(keys);
        let flags = Flags(given.map(|(flag, value)| (flag.into(), Some(value))).collect());
        flags.words().chain(self.offline.then(|| "--offline".into())).collect()
    }

    /// The evidence that the flags name. Without any, and for the user's own ledger alone, it is that of the settings.
    pub fn evidence_for(
        &self,
        ledgers: &[PathBuf],
    ) -> Result<(Option<Evidence>, Option<OwnPinning>), Failure> {
        let given = self.evidence()?;
        let ([ledger], None) = (ledgers, &given) else { return Ok((given, None)) };
        let own = Defaults::read().own_pinning(ledger);
        Ok((own.as_ref().and_then(|own| own.evidence(ledger)), own))
    }

    fn evidence(&self) -> Result<Option<Evidence>, Failure> {
        let read = |path: &PathBuf| {
            let text = evidence::read_text(path).map_err(|error| {
                Failure::could_not_look(format_args!("cannot read {}: {error}", path.display()))
            })?;
            text.parse::<Policy>().map_err(|error| {
                Failure::usage(format_args!("cannot use the policy {}: {error}", path.display()))
            })
        };
        let mut policy = self.trust.as_ref().map(read).transpose()?;
        warn_of_ignored_keys(policy.as_ref());
        for text in &self.vkey {
            // The value is not echoed, since it may be the private key by mistake.
            let added = text.parse::<Verifier>().and_then(|key| policy.get_or_insert_default().add_log(key));
            added.map_err(|error| Failure::usage(format_args!("--vkey: {error}")))?;
        }
        if policy.as_ref().is_some_and(|policy| policy.logs.is_empty()) {
            return Err(Failure::usage("the policy names no log; add a line 'log VKEY', or give --vkey"));
        }
        let (pin_file, namespace, checkpoint) =
            (self.witness.clone(), self.ns.clone(), self.checkpoint.clone());
        Ok(Evidence { pin_file, namespace, policy, checkpoint, offline: self.offline }.unless_empty())
    }
}

pub fn warn_of_ignored_keys(policy: Option<&Policy>) {
    for key in policy.iter().flat_map(|policy| &policy.ignored) {
        warn(format_args!("{key}; it is ignored"));
    }
}
