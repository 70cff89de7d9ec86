//! The case of the user's own log, which loses rows while no recorder runs.

use std::{fs, io};

use serde_json::{Value, json};

use super::case::{Mutation, Seen};
use super::lab::{Lab, call, converse};
use crate::ledger::location;
use crate::os::files;

/// Only the default ledger has a note, so this runs in a home folder of its own, and so does its reader.
pub fn lost_log(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let home = lab.fresh();
    let ledger = location::default_path_in(home.clone());
    let command = || {
        let mut command = lab.command();
        command.env("HOME", &home).env("USERPROFILE", &home);
        command
    };
    let record = || {
        let mut recorder = command();
        recorder.args(["selftest", "record", "--"]).arg(std::env::current_exe()?).args(["selftest", "serve"]);
        converse(recorder.spawn()?, call(1, "echo", json!({})).as_bytes())
    };
    record()?;
    let backup = fs::read(&ledger)?;
    record()?;
    match mutation {
        Some(Mutation::DeleteFolder) => fs::remove_dir_all(files::folder(&ledger))?,
        Some(_) => fs::write(&ledger, backup)?,
        None => {}
    }
    record()?;
    let verdict: Value =
        serde_json::from_slice(&command().args(["verify", "--json"]).arg(&ledger).output()?.stdout)?;
    let judgement = match verdict["losses"][0]["rows"].as_u64() {
        Some(rows) => Err(format!("the chain holds, and verify says that {rows} rows were lost")),
        None => Ok(format!("{} rows of three sessions raise no alarm", verdict["rows"])),
    };
    Ok(Seen { evidence: verdict["rows"].to_string().into(), judgement })
}
