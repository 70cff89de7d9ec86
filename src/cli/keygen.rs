//! `keygen`: a signing key for one ledger, or an identity for sealed payloads.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use age::secrecy::{ExposeSecret, SecretString};

use super::stderr::warn;
use super::{CommandResult, Exit, Failure};
use crate::evidence::{self, Signer, Verifier};
use crate::ledger::{names, sealed};
use crate::os::files;
use crate::os::git::WorkTree;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter keygen --origin example.com/agent-7 --out ~/.keys/agent.key > agent.vkey
  arcaeon-adapter keygen --seal --out ~/.keys/payloads.key > payloads.pub
  arcaeon-adapter keygen --public ~/.keys/agent.key

Keep a private key outside the projects that an agent works in.")]
pub struct Args {
    /// For a signing key: a name that no other ledger has, such as example.com/agent-7
    #[arg(long, value_name = "NAME", required_unless_present_any = ["seal", "public"])]
    origin: Option<String>,
    /// Make a post-quantum age identity instead, and print the recipient to give --seal
    #[arg(long, conflicts_with = "origin")]
    seal: bool,
    /// Where to write the private key; never over an existing file
    #[arg(long, value_name = "FILE", required_unless_present = "public")]
    out: Option<PathBuf>,
    /// Make no key, and print the public half of the private key in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["origin", "seal", "out"])]
    public: Option<PathBuf>,
    /// Print {"vkey": …}, or {"recipient": …}
    #[arg(long)]
    json: bool,
}

enum PublicKey {
    Signing(Verifier),
    /// An identity file may hold several keys.
    Sealing(Vec<String>),
}

pub fn run(args: Args) -> CommandResult {
    let Some(out) = &args.out else {
        PublicKey::of_file(&args.public.unwrap_or_default())?.print(args.json)?;
        return Ok(Exit::Good);
    };
    let (private, public) = generate(args.origin.as_deref())?;
    let name = out.display();
    if out.symlink_metadata().is_err() {
        keep_out_of_git(out)?;
    }
    match files::write_key(out, private.expose_secret()) {
        Ok(()) => {
            public.print(args.json)?;
            Ok(Exit::Good)
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let existing = out.is_file().then(|| PublicKey::of_file(out).ok()).flatten();
            let advice = match existing {
                // If the same command has run before, the shell has just emptied the file that held its output.
                Some(existing) if existing.has_purpose_of(&public) => {
                    existing.print(args.json)?;
                    keep_out_of_git(out)?;
                    "its public key was printed again. For a new key, name another file"
                }
                Some(_) => "name another file. `keygen --public FILE` prints the public half of a key",
                None => "name another file",
            };
            Err(Failure::bad(format_args!("{name} exists, and a key is never overwritten; {advice}")))
        }
        Err(error) => Err(Failure::of_file("write", out, &error)),
    }
}

/// A signing key for `origin`, or without one an identity. Returns the text of its file, and its public half.
fn generate(origin: Option<&str>) -> Result<(SecretString, PublicKey), Failure> {
    let Some(origin) = origin else {
        let (identity, recipient) = sealed::generate();
        return Ok((identity, PublicKey::Sealing(vec![recipient])));
    };
    let signer =
        Signer::generate(origin).map_err(|error| Failure::usage(format_args!("--origin: {error}")))?;
    Ok((format!("{}\n", signer.private_text()).into(), PublicKey::Signing(signer.verifier)))
}

impl PublicKey {
    fn of_file(path: &Path) -> Result<Self, Failure> {
        let name = path.display();
        let text = evidence::read_text(path).map_err(|error| Failure::of_file("read", path, &error))?;
        let sealing = || Some(sealed::recipients_of(&text)).filter(|all| !all.is_empty()).map(Self::Sealing);
        let signing = text.parse().ok().map(|signer: Signer| Self::Signing(signer.verifier));
        signing.or_else(sealing).ok_or_else(|| {
            Failure::usage(format_args!("{name} holds no private key; give a file that `keygen --out` wrote"))
        })
    }

    /// Whether both keys seal, or both sign under one origin.
    fn has_purpose_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Signing(one), Self::Signing(other)) => one.name == other.name,
            (Self::Sealing(_), Self::Sealing(_)) => true,
            _ => false,
        }
    }

    fn print(self, as_json: bool) -> io::Result<()> {
        let (field, keys) = match self {
            Self::Signing(verifier) => ("vkey", vec![verifier.to_string()]),
            Self::Sealing(recipients) => ("recipient", recipients),
        };
        let line = |key: String| if as_json { serde_json::json!({field: key}).to_string() } else { key };
        keys.into_iter().try_for_each(|key| writeln!(io::stdout(), "{}", line(key)))
    }
}

/// If the key is in a git work tree, has git ignore it and its state files. The key need not exist yet.
fn keep_out_of_git(key: &Path) -> Result<(), Failure> {
    let real_path = || {
        let file_name = key.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        files::make_folders(files::folder(key))?;
        let in_real_folder = files::folder(key).canonicalize()?.join(file_name);
        Ok(key.canonicalize().unwrap_or(in_real_folder))
    };
    let real = real_path().map_err(|error| Failure::of_file("write", key, &error))?;
    let Some(tree) = WorkTree::around(files::folder(&real)) else { return Ok(()) };
    let (name, list) = (key.display(), tree.exclude_file.display());
    tree.ignore(&real, &names::key_state(Path::new("")).to_string_lossy()).map_err(|error| {
        Failure::could_not_look(format_args!(
            "{name} is in a git work tree, and cannot be listed in {list}: {error}; keep the key outside {}",
            tree.root.display()
        ))
    })?;
    warn(format_args!(
        "{name} is in a git work tree, so {list} now keeps it out of commits. An agent that works there can still read it, \
         and `git clean -x` deletes it; better move it outside {}",
        tree.root.display()
    ));
    Ok(())
}
