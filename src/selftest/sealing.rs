//! The cases for sealed payloads.

use std::fs;
use std::io;
use std::path::PathBuf;

use age::secrecy::ExposeSecret;
use serde_json::json;

use super::case::{Mutation, Seen, fault};
use super::lab::{self, Lab, Run, call, converse};
use crate::format::sealed::SealedDigest;
use crate::json::Digest;
use crate::ledger::names;
use crate::ledger::sealed::{self, Identities, SideFiles, Unopened};

const SECRET: &str = "swordfish";

/// A sealed session of two calls. The first has the secret in its arguments.
struct Sealed {
    key: PathBuf,
    ledger: PathBuf,
    session: String,
    side_file: PathBuf,
}

impl Sealed {
    fn record(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Self> {
        let (identity, recipient) = sealed::generate();
        let key = lab.fresh();
        fs::write(&key, identity.expose_secret())?;
        let input = [call(1, "echo", json!(SECRET)), call(2, "refund", json!({"amount": 40}))].concat();
        let run = Run { fault: fault(mutation), flags: &["--seal", &recipient], ..Run::default() };
        let ledger = lab.record(&run, input.as_bytes())?;
        let session: String =
            lab::read(&ledger)?.1.first().and_then(|row| row["session"].as_str()).unwrap_or_default().into();
        let side_file = names::side_file(&names::sealed_folder(&ledger), &session);
        Ok(Self { key, ledger, session, side_file })
    }

    /// What the key's holder gets for the arguments of each call that has a sealed digest.
    fn arguments(&self) -> io::Result<Vec<String>> {
        let mut identities = Identities::default();
        identities.add(&fs::read_to_string(&self.key)?).map_err(io::Error::other)?;
        let mut side_files = SideFiles::new(identities);
        let rows = lab::read(&self.ledger)?.1;
        let digests =
            rows.iter().filter_map(|row| SealedDigest::parse(row["args_digest"].as_str()?.as_bytes()));
        let open = |digest| match side_files.open(&self.ledger, &self.session, digest) {
            Ok(opened) => String::from_utf8_lossy(&opened.payload).into(),
            Err(Unopened::Altered(_)) => "altered".into(),
            Err(why) => why.to_string(),
        };
        Ok(digests.map(open).collect())
    }
}

/// Judges the two calls' arguments as the key's holder finds them. `first` is what must be found of the first.
fn expect_arguments(found: &[String], first: &str, holds: &str) -> Seen {
    let judgement = if found == [first, r#"{"amount":40}"#] {
        Ok(holds.into())
    } else {
        Err(format!("the key's holder finds [{}]", found.join(", ")))
    };
    Seen { evidence: found.join("\n").into(), judgement }
}

fn end_of_frame(side_file: &[u8], start: usize) -> Option<usize> {
    let length = u64::from_be_bytes(*side_file.get(start..)?.first_chunk()?);
    Some(start + 8 + length as usize)
}

pub fn sealed(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let session = Sealed::record(lab, mutation)?;
    let json = json!(SECRET).to_string();
    let plain_digest = hex::encode(Digest::of_bytes(json.as_bytes()).hash());
    let mut side_file = fs::read(&session.side_file).unwrap_or_default();
    let written = format!("{}{}", fs::read_to_string(&session.ledger)?, String::from_utf8_lossy(&side_file));
    if let Some(found) = [SECRET, &plain_digest].into_iter().find(|text| written.contains(text)) {
        return Ok(Seen { evidence: found.into(), judgement: Err(format!("the files hold {found}")) });
    }
    // The first frame holds the server's command, and the second the first call's arguments.
    if mutation == Some(Mutation::AlterSideFile)
        && let Some(end) = end_of_frame(&side_file, 0).and_then(|start| end_of_frame(&side_file, start))
        && let Some(byte) = side_file.get_mut(end - 1)
    {
        *byte ^= 1;
        fs::write(&session.side_file, side_file)?;
    }
    let holds = "no file holds a payload or its plain digest, and the key opens both calls' arguments";
    Ok(expect_arguments(&session.arguments()?, &json, holds))
}

pub fn erased(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let session = Sealed::record(lab, None)?;
    let rows_before = fs::read(&session.ledger)?;
    let side_file_before = fs::read(&session.side_file)?;
    let mut erase = lab.command();
    erase.args(["erase", "--yes", "--grep", SECRET, "--identity"]).args([&session.key, &session.ledger]);
    converse(erase.spawn()?, b"")?;
    if mutation.is_some() {
        fs::write(&session.side_file, side_file_before)?;
    }
    let (verdict, rows) = lab::read(&session.ledger)?;
    let is_declared = rows.last().is_some_and(|row| row["evt"] == "erasure");
    let holds =
        "one call's payloads are gone for the key's holder, a row says so, and no earlier row has changed";
    let mut seen = expect_arguments(&session.arguments()?, "erased", holds);
    if verdict.breaks > 0 || !is_declared || !fs::read(&session.ledger)?.starts_with(&rows_before) {
        seen.judgement = Err("the ledger is not the old one with an erasure row added".into());
    }
    Ok(seen)
}
