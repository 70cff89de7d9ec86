//! The recording flags, which every seam takes. [`Recording`] is the only list of them.
//!
//! To add a flag, add a field here and have `cli/recording.rs` put its value into `Settings`. The help, the man page
//! and the completions follow from the field. So does `clients/flags.rs`, which writes flags into configs and reads
//! them back, and so does `defaults/`, which reads them from the settings files.
//!
//! The structs have no doc comments, because clap would print those as a command's description.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clap::{Arg, Args, Command};

use super::autorotate::RotateWhen;
use crate::evidence::Pinning;
use crate::ledger::location;

#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct Recording {
    /// The ledger to append to [default: your per-user ledger]
    #[arg(long, value_name = "PATH")]
    pub ledger: Option<PathBuf>,
    /// The server's name in each row [default: taken from its command]
    #[arg(long, value_name = "NAME")]
    pub server: Option<String>,
    /// The session's id [default: a new UUID]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Keep arguments and results in the rows, not only their digests
    #[arg(long)]
    pub raw: bool,
    /// Keep payloads beside the ledger, encrypted to this age recipient; may be repeated
    #[arg(long, value_name = "RECIPIENT", conflicts_with_all = ["raw", "bind_inputs"])]
    pub seal: Vec<String>,
    /// For hooks: record which files of the git work tree change during each call
    #[arg(long)]
    pub changes: bool,
    /// Larger frames are relayed and counted, not recorded [default: 67108864]
    #[arg(long, value_name = "BYTES")]
    pub max_frame: Option<u64>,
    /// Record each request on disk before the server sees it, and stop if that fails
    #[arg(long)]
    pub fail_closed: bool,
    /// Stamp each row with principal=NAME, and optionally capability_version= and time_source=
    #[arg(long, value_name = "KEY=VALUE", value_parser = authority)]
    pub authority: Vec<(String, String)>,
    /// Add to each call an artefact that binds its arguments
    #[arg(long)]
    pub bind_inputs: bool,
    /// Note this prompt or settings file, with its digest, when the session begins; may be repeated
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// Close the ledger's file as a segment at a size such as 100M, or daily or monthly (UTC)
    #[arg(long, value_name = "SIZE|daily|monthly")]
    pub rotate: Option<RotateWhen>,
    /// Pin every N rows, within a minute of any row, and at exit
    #[arg(long, value_name = "N", requires = "pin_target", value_parser = clap::value_parser!(u64).range(1..))]
    pub auto_pin: Option<u64>,
    #[command(flatten)]
    pub pin_args: PinArgs,
}

static COMMAND: LazyLock<Command> = LazyLock::new(|| Recording::augment_args(Command::new("recording")));

pub fn definitions() -> impl Iterator<Item = &'static Arg> {
    COMMAND.get_arguments()
}

/// `name` is without its dashes.
pub fn definition(name: &str) -> Option<&'static Arg> {
    definitions().find(|flag| flag.get_long() == Some(name))
}

/// Whether a recorder would refuse these two flags together.
pub fn conflict(one: &str, other: &str) -> bool {
    let bars = |flag, barred| {
        let conflicts = definition(flag).map(|flag| COMMAND.get_arg_conflicts_with(flag)).unwrap_or_default();
        conflicts.iter().any(|flag| flag.get_long() == Some(barred))
    };
    bars(one, other) || bars(other, one)
}

fn authority(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key @ ("principal" | "capability_version" | "time_source"), value)) if !value.is_empty() => {
            Ok((key.into(), value.into()))
        }
        _ => Err("give principal=NAME, capability_version=VERSION or time_source=SOURCE"),
    }
}

// The `pin` command takes these too.
#[derive(clap::Args)]
#[command(next_help_heading = "Pinning", group = clap::ArgGroup::new("pin_target").multiple(true))]
pub struct PinArgs {
    /// Append the head to this pin file, which the agent must not be able to write
    #[arg(long, value_name = "FILE", group = "pin_target")]
    pub witness: Option<PathBuf>,
    /// The ledger's name in the pin file [default: its file name]
    #[arg(long, value_name = "NAME", requires = "witness")]
    pub ns: Option<String>,
    /// Sign <ledger>.checkpoint with this private key
    #[arg(long, value_name = "FILE", group = "pin_target")]
    pub key: Option<PathBuf>,
    /// Have the witnesses in this C2SP policy cosign the checkpoint
    #[arg(long, value_name = "FILE", requires = "key")]
    pub trust: Option<PathBuf>,
}

impl PinArgs {
    pub fn pinning(self, lock_timeout: Duration) -> Pinning {
        // A path that cannot be expanded is tried as it is, and named in the error.
        let expand = |path: PathBuf| location::expand(&path).unwrap_or(path);
        Pinning {
            pin_file: self.witness.map(expand),
            namespace: self.ns,
            key: self.key.map(expand),
            policy: self.trust.map(expand),
            lock_timeout,
        }
    }
}
