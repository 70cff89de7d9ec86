//! The path by which `wrap` names this program.
#![cfg(unix)]

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const CONFIG: &str = r#"{"mcpServers": {"a": {"command": "a"}}}"#;
const CELLAR: &str = "Cellar/arcaeon-adapter/1.2.3/bin/arcaeon-adapter";
const UV_CACHE: &str = ".cache/uv/archive-v0/x1/bin/arcaeon-adapter";

/// A home with a config, and with the binary at `path`.
pub fn home_with_binary(path: &str) -> Home {
    let home = Home::new();
    home.write(".cursor/mcp.json", CONFIG);
    fs::create_dir_all(home.path(path).parent().unwrap()).unwrap();
    // Had this process written the copy, a child that another test forks could keep it from being run.
    run(home.program("cp").arg(BIN).arg(path), b"").exits(0);
    home
}

fn link(home: &Home, target: &str) -> PathBuf {
    fs::create_dir_all(home.path("bin")).unwrap();
    std::os::unix::fs::symlink(home.path(target), home.path("bin/arcaeon-adapter")).unwrap();
    home.path("bin/arcaeon-adapter")
}

fn wrap(home: &Home, program: impl AsRef<Path>, flags: &[&str]) -> Ran {
    run(home.program(program.as_ref()).env("PATH", home.path("bin")).arg("wrap").args(flags), b"").exits(0)
}

fn written(home: &Home) -> PathBuf {
    home.rows_of(".cursor/mcp.json")[0]["mcpServers"]["a"]["command"].as_str().unwrap().into()
}

fn copy(home: &Home) -> PathBuf {
    let folder = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    home.path(folder).join("arcaeon-adapter/bin/arcaeon-adapter")
}

#[test]
fn a_link_into_a_versioned_folder_is_written_as_the_link() {
    let home = home_with_binary(CELLAR);
    let link = link(&home, CELLAR);
    for program in [link.clone(), "arcaeon-adapter".into(), home.path(CELLAR)] {
        home.write(".cursor/mcp.json", CONFIG);
        wrap(&home, program, &[]);
        assert_eq!(written(&home), link);
    }
    assert!(!copy(&home).exists());
}

#[test]
fn a_plain_path_is_written_as_it_is() {
    let home = home_with_binary("build/arcaeon-adapter");
    link(&home, "build/arcaeon-adapter");
    let program = home.path("build/arcaeon-adapter").canonicalize().unwrap();
    wrap(&home, &program, &[]);
    assert_eq!(written(&home), program);
}

#[test]
fn a_binary_in_a_folder_that_will_not_last_is_copied() {
    let npx = ".npm/_npx/0a/node_modules/x/arcaeon-adapter";
    for path in [UV_CACHE, npx, CELLAR, ".nvm/versions/node/v22.1.0/bin/arcaeon-adapter"] {
        let home = home_with_binary(path);
        wrap(&home, home.path(path), &["--dry-run"]).says("would be copied");
        wrap(&home, home.path(path), &["zed"]).says("No server was found");
        assert!(!copy(&home).exists());
        wrap(&home, home.path(path), &[]).says("was copied");
        assert_eq!(written(&home), copy(&home));
        fs::remove_file(home.path(path)).unwrap();
        run(home.program(copy(&home)).arg("status"), b"").exits(0);
    }
}

#[test]
fn a_link_into_a_cache_is_not_trusted_and_an_older_copy_is_renewed() {
    let home = home_with_binary(UV_CACHE);
    let link = link(&home, UV_CACHE);
    wrap(&home, &link, &[]);
    assert_eq!(written(&home), copy(&home));
    fs::write(copy(&home), "an older release").unwrap();
    wrap(&home, &link, &[]).says("was copied");
    run(home.program(copy(&home)).arg("status"), b"").exits(0);
}
