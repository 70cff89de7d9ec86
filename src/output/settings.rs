//! For `status`: each setting in force and where it comes from, and each mistake.

use clap::builder::styling::Style;
use serde_json::{Value, json};

use super::line::shorten;
use super::screen::Screen;
use super::table::plain;
use super::terminal::BAD;
use crate::recorder::defaults::{Defaults, Setting};

pub fn describe(defaults: &Defaults, screen: &Screen) -> String {
    if defaults.files.is_empty() {
        let paths: Vec<_> =
            Defaults::paths().into_iter().flatten().rev().map(|path| path.display().to_string()).collect();
        return screen.prose(Style::new(), &format!("There are no settings in {}.", paths.join(" or ")))
            + "\n";
    }
    // A terminal has no room to name one file again and again.
    let only_file = defaults.files.first().filter(|_| screen.is_terminal() && defaults.files.len() == 1);
    let row = |setting: &Setting| {
        let value = if setting.values.is_empty() { "true".into() } else { setting.values.join(", ") };
        let value = if screen.is_terminal() && setting.key == "seal" { shorten(&value, 20) } else { value };
        let file = if only_file.is_some() { String::new() } else { format!("{}, ", setting.file.display()) };
        [plain(&setting.key), plain(value), plain(format!("{file}line {}", setting.line))]
    };
    let rows: Vec<_> = defaults.in_force.iter().map(row).collect();
    let values = if rows.is_empty() {
        "  None is in force.\n".into()
    } else {
        screen.table(["setting", "value", "from"], &rows)
    };
    let mistakes: String = defaults.mistakes().map(|mistake| screen.prose(BAD, &mistake)).collect();
    let file = only_file.map(|file| format!(" in {}", file.path.display())).unwrap_or_default();
    format!(
        "{}{values}{mistakes}\n",
        screen.heading(&format!("Settings{file}, where no flag says otherwise"))
    )
}

pub fn to_json(defaults: &Defaults) -> Value {
    let file = |(scope, path): (&str, Option<std::path::PathBuf>)| {
        let read = defaults.files.iter().find(|file| Some(&file.path) == path.as_ref());
        let mistakes = read.iter().flat_map(|file| &file.mistakes);
        let mistakes: Vec<_> =
            mistakes.map(|mistake| json!({"line": mistake.line, "message": mistake.message})).collect();
        Some(
            json!({"scope": scope, "path": path?.to_string_lossy(), "exists": read.is_some(), "mistakes": mistakes}),
        )
    };
    let value = |setting: &Setting| json!({"key": setting.key, "values": setting.values, "file": setting.file.to_string_lossy(), "line": setting.line});
    let files: Vec<_> = ["system", "user"].into_iter().zip(Defaults::paths()).filter_map(file).collect();
    let in_force: Vec<_> = defaults.in_force.iter().map(value).collect();
    json!({"files": files, "in_force": in_force})
}
