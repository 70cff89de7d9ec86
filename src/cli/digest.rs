//! `digest`: the value that a row would hold for some JSON.

use std::io::Write;
use std::path::PathBuf;

use super::stderr::warn;
use super::{CommandResult, Exit, text};
use crate::json::Digest;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  echo '{\"path\": \"notes.txt\"}' | arcaeon-adapter digest
  arcaeon-adapter digest arguments.json")]
pub struct Args {
    /// A file that holds one JSON value; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print {"digest": …}
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let digest = text::digest_of(&args.file)?;
    if matches!(digest, Digest::Bytes(_)) {
        warn(
            "this value has no canonical text (invalid UTF-8, a lone surrogate, NaN or an infinity), so its exact bytes are digested",
        );
    }
    let line = if args.json {
        serde_json::json!({"digest": digest.to_string()}).to_string()
    } else {
        digest.to_string()
    };
    writeln!(std::io::stdout(), "{line}")?;
    Ok(Exit::Good)
}
