//! `unwrap --everywhere`.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;

const SERVERS: &str = "{\"mcpServers\": {\"shop\": {\"command\": \"shop\"}}}\n";

#[test]
fn every_edit_in_every_project_is_undone_and_what_stays_is_listed() {
    let home = Home::new();
    let originals = [
        (".claude/settings.json", "{ }"),
        ("one/.mcp.json", SERVERS),
        ("two/.cursor/mcp.json", SERVERS),
        ("odd.json", SERVERS),
    ];
    originals.iter().for_each(|(name, text)| home.write(name, text));
    home.write("gone/.mcp.json", SERVERS);
    home.run(&["setup", "--yes"]).exits(0);
    for project in ["one", "two", "gone"] {
        run_in(&home, project, &["wrap", "codex", "claude-code", "cursor", "--hooks", "--scope", "project"])
            .exits(0);
    }
    home.run(&["wrap", "--config", "odd.json"]).exits(0);
    std::fs::remove_dir_all(home.path("gone")).unwrap();
    Agent { flags: &[], ..Agent::new(&home, "s", "one") }.runs("ls").ends();

    home.run(&["unwrap", "--everywhere", "--dry-run"]).exits(0).says("not made");
    assert!(originals.iter().all(|(name, text)| home.read(name) != *text));
    let stays = home.run(&["unwrap", "--everywhere"]).exits(0).says("What stays, and how to remove it").out;
    assert!(stays.contains("The record") && stays.contains("Your settings and keys"), "{stays}");
    assert!(originals.iter().all(|(name, text)| home.read(name) == *text));
    assert_eq!([files_below(&home.path("one")).len(), files_below(&home.path("two")).len()], [1, 1]);

    // What the list names is all that is left beside the user's own files.
    let again = home.run(&["unwrap", "--everywhere", "--json"]).exits(0).json();
    let folders = again["stays"].as_array().unwrap().iter().filter(|leftover| leftover["kind"] != "program");
    for path in BTreeSet::from_iter(folders.map(|leftover| Path::new(leftover["path"].as_str().unwrap()))) {
        assert!(path.starts_with(home.path("")), "{path:?}");
        std::fs::remove_dir_all(path).unwrap();
    }
    assert_eq!(files_below(&home.path("")).len(), originals.len(), "{:?}", files_below(&home.path("")));
}

#[test]
fn a_project_that_release_1_1_0_wrapped_is_found_by_the_ledger() {
    let home = Home::new();
    let wrapped =
        json!({"mcpServers": {"shop": {"command": BIN, "args": ["--server", "shop", "--", "shop"]}}});
    home.write("old/.mcp.json", wrapped.to_string());
    home.write("old/.mcp.json.arcaeon-backup", SERVERS);
    run(home.command(&[&["--"], &SERVER[..]].concat()).current_dir(home.path("old")), b"").exits(0);
    home.run(&["unwrap", "--everywhere"]).exits(0);
    assert!(!home.read("old/.mcp.json").contains("arcaeon"));
    assert_eq!(files_below(&home.path("old")).len(), 1);
}
