//! `keygen`: a signing key for one ledger.

use std::io::{self, Write};
use std::path::PathBuf;

use super::{CommandResult, Exit, Failure};
use crate::evidence::Signer;
use crate::os::files;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  arcaeon-adapter keygen --origin example.com/agent-7 --out agent.key > agent.vkey"
)]
pub struct Args {
    /// A name that no other ledger has, such as example.com/agent-7
    #[arg(long, value_name = "NAME")]
    origin: String,
    /// Where to write the private key; never over an existing file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Print {"vkey": …}
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> CommandResult {
    let signer =
        Signer::generate(&args.origin).map_err(|error| Failure::usage(format_args!("--origin: {error}")))?;
    let out = args.out.display();
    let unwritable = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Failure::bad(format_args!("{out} exists, and a key is never overwritten; name another file"))
        }
        _ => Failure::could_not_look(format_args!("cannot write {out}: {error}; check the path")),
    };
    let mut file = files::open_making_folders(files::private().write(true).create_new(true), &args.out)
        .map_err(unwritable)?;
    let written =
        file.write_all(format!("{}\n", signer.private_text()).as_bytes()).and_then(|()| file.sync_all());
    if let Err(error) = written {
        // Half a key is useless, and would stand in the way of the next attempt.
        let _ = std::fs::remove_file(&args.out);
        return Err(unwritable(error));
    }
    files::sync_name(&args.out);
    let vkey = signer.verifier.to_string();
    let line = if args.json { serde_json::json!({"vkey": vkey}).to_string() } else { vkey };
    writeln!(io::stdout(), "{line}")?;
    Ok(Exit::Good)
}
