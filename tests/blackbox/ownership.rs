//! A command that runs as root, as under `sudo`, leaves a user's files to that user.

use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use crate::support::*;

/// Root works in the home of a made-up user. Any other user can only show that its own files stay its own.
fn owner_of(home: &Home) -> u32 {
    let own = home.path("").metadata().unwrap().uid();
    if own == 0 { 54_321 } else { own }
}

fn all_below(folder: &Path) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| [if path.is_dir() { all_below(&path) } else { vec![] }, vec![path]].concat())
        .collect()
}

#[test]
fn every_file_that_a_command_makes_beside_a_users_ledger_or_key_is_that_users() {
    let home = Home::new();
    let owner = owner_of(&home);
    let recipient = home.run(&["keygen", "--seal", "--out", "payloads.key"]).exits(0).out;
    home.run(&["keygen", "--origin", "example.com/a", "--out", "agent.key"]).exits(0);
    for path in all_below(&home.path("")).into_iter().chain([home.path("")]) {
        chown(path, Some(owner), None).unwrap();
    }
    let ledger = "new/folder/seam.jsonl";
    let record = |text| {
        home.record(&["--ledger", ledger, "--seal", recipient.trim()], call(1, "echo", json!({"text": text})))
    };
    let steps: [&[&str]; 5] = [
        &["erase", ledger, "--identity", "payloads.key", "--grep", "one", "--yes"],
        &["pin", ledger, "--key", "agent.key", "--witness", "pins.jsonl"],
        &["rotate", ledger],
        &["pin", ledger, "--key", "agent.key"],
        &["wrap", "claude-code", "--hooks"],
    ];
    for step in steps {
        record("one");
        home.run(step).exits(0);
        let owned = all_below(&home.path("")).into_iter().map(|path| (path.metadata().unwrap().uid(), path));
        assert_eq!(owned.filter(|(uid, _)| *uid != owner).collect::<Vec<_>>(), [], "after {step:?}");
    }
}

#[test]
fn a_key_its_state_and_a_page_with_payloads_stay_with_whoever_made_them() {
    let home = Home::new();
    let maker = home.path("").metadata().unwrap().uid();
    chown(home.path(""), Some(owner_of(&home)), None).unwrap();
    home.record(&["--raw"], CALL);
    home.run(&["keygen", "--origin", "example.com/a", "--out", "agent.key"]).exits(0);
    home.run(&["pin", LEDGER, "--key", "agent.key"]).exits(0);
    home.run(&["report", LEDGER, "--payloads", "--html", "page.html"]).exits(0);
    for name in ["agent.key", "agent.key.state", "page.html"] {
        assert_eq!(home.path(name).metadata().unwrap().uid(), maker, "{name}");
    }
}
