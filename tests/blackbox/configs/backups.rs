//! Where backups are kept, and how they are found again. `tests/interop/test_git.py` has the real git.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

/// Only a backup can tell that this entry had no `args`.
const CONFIG: &str = r#"{"mcpServers": {"a": {"command": "a", "env": {"TOKEN": "hunter2"}}}}"#;

pub fn folder(home: &Home) -> PathBuf {
    home.default_ledger().parent().unwrap().with_file_name("arcaeon-adapter-backups")
}

/// The texts of all backups.
pub fn texts(home: &Home) -> Vec<String> {
    let files = if folder(home).exists() { files_below(&folder(home)) } else { Vec::new() };
    let backups = files.iter().filter(|path| path.extension().is_some_and(|end| end == "backup"));
    backups.map(|path| home.read(path)).collect()
}

fn within(home: &Home, project: &str, verb: &str) -> Ran {
    run(home.command(&[verb]).current_dir(home.path(project)), b"").exits(0)
}

fn wrapped_project() -> Home {
    let home = Home::new();
    home.write("old/.mcp.json", CONFIG);
    within(&home, "old", "wrap");
    home
}

/// The paths that the folder of backups names, relative to the home folder.
fn listed(home: &Home) -> Vec<PathBuf> {
    let origins = files_below(&folder(home)).into_iter().filter_map(|path| {
        let origin: Value = serde_json::from_str(&home.read(path)).ok()?;
        PathBuf::from(origin["path"].as_str()?).canonicalize().ok()
    });
    let root = home.path("").canonicalize().unwrap();
    let mut paths: Vec<PathBuf> = origins.map(|path| path.strip_prefix(&root).unwrap().into()).collect();
    paths.sort();
    paths
}

#[test]
fn the_folder_of_backups_names_each_edited_file_and_goes_with_the_last_unwrap() {
    let home = wrapped_project();
    home.run(&["wrap", "codex", "--hooks"]).exits(0);
    assert_eq!(files_below(&home.path("old")), [home.path("old/.mcp.json")]);
    assert_eq!(listed(&home), [".codex/hooks.json", "old/.mcp.json"].map(PathBuf::from));
    assert_eq!(texts(&home), [CONFIG]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder(&home).metadata().unwrap()) & 0o777, 0o700);
    within(&home, "old", "unwrap").says("2 changes");
    assert!(!folder(&home).exists());
}

#[test]
fn a_project_that_was_moved_is_restored_byte_for_byte() {
    for wraps_again in [false, true] {
        let home = wrapped_project();
        fs::rename(home.path("old"), home.path("new")).unwrap();
        if wraps_again {
            within(&home, "new", "wrap").says("Nothing to change");
            assert_eq!((listed(&home), texts(&home).len()), (vec!["new/.mcp.json".into()], 1));
        }
        within(&home, "new", "unwrap");
        assert_eq!((home.read("new/.mcp.json").as_str(), folder(&home).exists()), (CONFIG, false));
    }
}

#[test]
fn unwrapping_a_copy_of_a_project_leaves_the_original_its_backup() {
    let home = wrapped_project();
    home.write("copy/.mcp.json", home.read("old/.mcp.json"));
    for project in ["copy", "old"] {
        within(&home, project, "unwrap");
        assert_eq!(home.read(format!("{project}/.mcp.json")), CONFIG);
    }
}

#[test]
fn without_the_folder_of_backups_unwrap_takes_the_recorder_out_and_wrap_is_refused() {
    let home = wrapped_project();
    fs::remove_dir_all(folder(&home)).unwrap();
    home.write(folder(&home), "a file in the folder's way");
    within(&home, "old", "unwrap").says("1 change");
    let unwrapped = home.read("old/.mcp.json");
    let expected = json!({"command": "a", "args": [], "env": {"TOKEN": "hunter2"}});
    assert_eq!(home.rows_of("old/.mcp.json")[0]["mcpServers"]["a"], expected);
    home.run(&["wrap", "--config", "old/.mcp.json"]).exits(3).says("arcaeon-adapter-backups");
    assert_eq!((home.read("old/.mcp.json"), files_below(&home.path("old")).len()), (unwrapped, 1));
}

#[test]
fn the_backup_of_a_deleted_file_does_not_come_back_in_place_of_one_that_wrap_made() {
    let home = Home::new();
    home.write(".codex/hooks.json", "{}\n");
    home.run(&["wrap", "codex", "--hooks"]).exits(0);
    fs::remove_file(home.path(".codex/hooks.json")).unwrap();
    home.run(&["wrap", "codex", "--hooks"]).exits(0);
    home.run(&["unwrap"]).exits(0);
    assert!(!home.path(".codex/hooks.json").exists());
}

#[cfg(unix)]
#[test]
fn a_linked_config_has_one_backup_under_both_names_and_stays_a_link_without_it() {
    let home = Home::new();
    home.write("dotfiles/hooks.json", "{}\n");
    fs::create_dir(home.path(".codex")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/hooks.json", home.path(".codex/hooks.json")).unwrap();
    home.run(&["wrap", "codex", "--hooks"]).exits(0);
    home.run(&["wrap", "--hooks", "--raw", "--config", "dotfiles/hooks.json"]).exits(0);
    assert_eq!((texts(&home), files_below(&home.path("dotfiles")).len()), (vec!["{}\n".into()], 1));
    fs::remove_dir_all(folder(&home)).unwrap();
    home.run(&["unwrap"]).exits(0);
    assert!(home.path(".codex/hooks.json").is_symlink());
    assert_eq!(home.read("dotfiles/hooks.json"), "{}\n");
}
