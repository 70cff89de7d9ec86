//! `keygen`: a signing key for one ledger, or an identity for sealed payloads.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;

use super::{CommandResult, Exit, Failure};
use crate::evidence::Signer;
use crate::ledger::sealed;
use crate::os::files;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter keygen --origin example.com/agent-7 --out agent.key > agent.vkey
  arcaeon-adapter keygen --seal --out payloads.key > payloads.pub")]
pub struct Args {
    /// For a signing key: a name that no other ledger has, such as example.com/agent-7
    #[arg(long, value_name = "NAME", required_unless_present = "seal")]
    origin: Option<String>,
    /// Make a post-quantum age identity instead, and print the recipient to give --seal
    #[arg(long, conflicts_with = "origin")]
    seal: bool,
    /// Where to write the private key; never over an existing file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Print {"vkey": …}, or {"recipient": …}
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let (name, public) = if let Some(origin) = &args.origin {
        let signer =
            Signer::generate(origin).map_err(|error| Failure::usage(format_args!("--origin: {error}")))?;
        write_private(&args.out, &format!("{}\n", signer.private_text()))?;
        ("vkey", signer.verifier.to_string())
    } else {
        let (identity, recipient) = sealed::generate();
        write_private(&args.out, identity.expose_secret())?;
        ("recipient", recipient)
    };
    let line = if args.json { serde_json::json!({name: public}).to_string() } else { public };
    writeln!(io::stdout(), "{line}")?;
    Ok(Exit::Good)
}

fn write_private(path: &Path, text: &str) -> Result<(), Failure> {
    let out = path.display();
    let unwritable = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Failure::bad(format_args!("{out} exists, and a key is never overwritten; name another file"))
        }
        _ => Failure::could_not_look(format_args!("cannot write {out}: {error}; check the path")),
    };
    let mut file = files::open_making_folders(files::private().write(true).create_new(true), path)
        .map_err(unwritable)?;
    if let Err(error) = file.write_all(text.as_bytes()).and_then(|()| files::sync(&file)) {
        // Half a key is useless, and would stand in the way of the next attempt.
        let _ = std::fs::remove_file(path);
        return Err(unwritable(error));
    }
    files::sync_name(path);
    Ok(())
}
