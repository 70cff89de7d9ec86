//! For `status`: each setting in force and where it comes from, and each mistake.

use serde_json::{Value, json};

use super::table::{plain, table};
use super::terminal::{BAD, BOLD, Paint, safe};
use crate::recorder::defaults::{Defaults, Setting};

pub fn describe(defaults: &Defaults) -> String {
    if defaults.files.is_empty() {
        let paths: Vec<_> =
            Defaults::paths().into_iter().flatten().rev().map(|path| path.display().to_string()).collect();
        return format!("There are no settings in {}.\n\n", safe(&paths.join(" or ")));
    }
    let row = |setting: &Setting| {
        let value = if setting.values.is_empty() { "true".into() } else { setting.values.join(", ") };
        let origin = format!("{}, line {}", setting.file.display(), setting.line);
        [plain(&setting.key), plain(value), plain(origin)]
    };
    let rows: Vec<_> = defaults.in_force.iter().map(row).collect();
    let values = if rows.is_empty() {
        "  None is in force.\n".into()
    } else {
        table(["setting", "value", "from"], &rows)
    };
    let mistakes: String =
        defaults.mistakes().map(|mistake| format!("{}\n", Paint(BAD, safe(&mistake)))).collect();
    format!("{}\n{values}{mistakes}\n", Paint(BOLD, "Settings, where no flag says otherwise"))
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
