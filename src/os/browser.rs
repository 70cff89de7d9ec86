//! Opens a page in the user's browser.

use std::env;
use std::process::{Command, Stdio};

/// Starts `BROWSER`, or else the system's opener, with no shell in between. False if there is none to start.
pub fn open(url: &str) -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let named = env::var("BROWSER").ok().filter(|browser| !browser.trim().is_empty());
    let mut words = match (named, env::consts::OS) {
        (Some(path), _) if std::path::Path::new(&path).is_file() => vec![path],
        (Some(line), _) => shell_words::split(&line).unwrap_or_default(),
        // A browser would open on a screen that the user is not at.
        _ if is_set("SSH_CONNECTION") && !is_set("DISPLAY") => return false,
        (_, "windows") => vec!["rundll32".into(), "url.dll,FileProtocolHandler".into()],
        (_, "macos") => vec!["open".into()],
        _ => vec!["xdg-open".into()],
    };
    words.retain(|word| word != "%s");
    let Some((program, arguments)) = words.split_first() else { return false };
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.args(arguments).arg(url).spawn().is_ok()
}
