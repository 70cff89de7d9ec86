//! Configs that are hard to write: mounted ones, and ones that a client is writing too.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::support::*;

const CONFIG: &str = r#"{"mcpServers": {"a": {"command": "a"}}, "note": "before"}"#;

/// The names of all files, in whichever folder.
fn names(home: &Home) -> Vec<String> {
    let files = files_below(&home.path("")).into_iter();
    let mut names: Vec<_> = files.map(|path| path.file_name().unwrap().to_str().unwrap().into()).collect();
    names.sort();
    names
}

fn is_staging(home: &Home) -> bool {
    let entries = fs::read_dir(super::backups::folder(home)).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).any(|path| path.is_dir())
}

#[test]
fn a_change_that_a_client_makes_during_wrap_is_kept() {
    for attempt in 0..60 {
        let home = Home::new();
        home.write("c.json", CONFIG);
        let mut wrap = home.command(&["wrap", "--config", "c.json"]).stdout(Stdio::null()).spawn().unwrap();
        // The client writes while the new config is being staged, which is the worst moment.
        while !is_staging(&home) && wrap.try_wait().unwrap().is_none() {}
        let changed = home.read("c.json").replace("before", "after");
        if attempt % 2 == 0 {
            home.write("c.json", changed);
        } else {
            home.write("new", changed);
            fs::rename(home.path("new"), home.path("c.json")).unwrap();
        }
        wrap.wait().unwrap();
        assert!(home.read("c.json").contains("after"), "attempt {attempt}: {:?}", names(&home));
        assert!(names(&home).iter().all(|name| !name.ends_with(".tmp")));
    }
}

#[test]
fn a_mounted_config_is_written_in_place_or_refused_with_the_cause() {
    let home = Home::new();
    home.write("host.json", CONFIG);
    home.write("c.json", "");
    let mounted = |mode: &str, verb: &str| {
        let script = format!("mount --bind -o {mode} host.json c.json && exec \"$0\" {verb} --config c.json");
        home.program("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script, BIN]).output()
    };
    if !mounted("rw", "wrap --help").is_ok_and(|output| output.status.success()) {
        // Unlike `eprintln!`, this is shown for a test that passes.
        return writeln!(std::io::stderr(), "SKIPPED: this system allows no mount namespace").unwrap();
    }
    let refused = mounted("ro", "wrap").unwrap();
    assert_eq!(refused.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("mount it for writing"), "{refused:?}");
    assert_eq!(names(&home), ["c.json", "host.json"]);

    assert!(mounted("rw", "wrap").unwrap().status.success());
    assert!(home.read("host.json").contains("--server"));
    assert!(mounted("rw", "unwrap").unwrap().status.success());
    assert_eq!(home.read("host.json"), CONFIG);
    assert_eq!(names(&home), ["c.json", "host.json"]);
}
