//! The arguments of a call that edits a file, as a diff.

use clap::builder::styling::{AnsiColor, Style};

use super::gist::relative;
use super::payload::Shown;
use super::terminal::{BOLD, GOOD, safe};
use crate::format::Place;
use crate::protocol::harness::{PATCH_MEMBERS, PATH_MEMBERS};

const REMOVED: Style = AnsiColor::Red.on_default();
/// The members that hold the text which is replaced, and those that hold the text which is put in.
const OLD: [&str; 3] = ["old_string", "oldString", "old_str"];
const NEW: [&str; 6] = ["new_string", "newString", "new_str", "new_source", "content", "file_text"];

type Diff = Vec<(Style, String)>;

/// `None` if the arguments have no shape that is known. Members that are no part of the diff follow it, so none is left out.
pub fn of_edit(arguments: &Shown, place: Option<&Place>) -> Option<Diff> {
    let Shown::Object(members) = arguments else { return patch(arguments.text()?, place) };
    let (mut diff, mut others, mut texts) = (Diff::new(), Vec::new(), [None; 2]);
    let mut is_known = false;
    for (name, value) in members {
        let is_among = |names: &[&str]| names.contains(&name.as_str());
        let nested = match value {
            Shown::Text(text) if is_among(&PATCH_MEMBERS) => patch(text, place),
            Shown::List(edits) if name == "edits" => edits
                .iter()
                .map(|edit| of_edit(edit, place))
                .collect::<Option<Vec<_>>>()
                .map(|all| all.concat()),
            _ => None,
        };
        is_known |= nested.is_some();
        match (value.text(), nested) {
            (_, Some(nested)) => diff.extend(nested),
            (Some(path), _) if is_among(&PATH_MEMBERS) => {
                diff.insert(0, (BOLD, shown(&relative(path, place))))
            }
            (Some(text), _) if is_among(&OLD) && texts[0].is_none() => texts[0] = Some(text),
            (Some(text), _) if is_among(&NEW) && texts[1].is_none() => texts[1] = Some(text),
            _ => others.extend(value.outline_under(format!("{}:", safe(name)))),
        }
    }
    let [old, new] = texts.map(Option::unwrap_or_default);
    diff.extend(replacement(old, new));
    diff.extend(others.into_iter().map(|line| (Style::new(), line)));
    (is_known || texts[1].is_some()).then_some(diff)
}

fn shown(text: &str) -> String {
    safe(&text.replace('\t', "    ")).into()
}

/// The lines that both texts begin and end with are context.
fn replacement(old: &str, new: &str) -> Diff {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let start = old.iter().zip(&new).take_while(|(one, other)| one == other).count();
    let end = old[start..]
        .iter()
        .rev()
        .zip(new[start..].iter().rev())
        .take_while(|(one, other)| one == other)
        .count();
    let parts = [
        (Style::new(), ' ', &old[..start]),
        (REMOVED, '-', &old[start..old.len() - end]),
        (GOOD, '+', &new[start..new.len() - end]),
        (Style::new(), ' ', &old[old.len() - end..]),
    ];
    let marked = |(style, mark, lines): (Style, char, &[&str])| {
        Vec::from_iter(
            lines
                .iter()
                .map(|line| (style, format!("{mark} {}", shown(line.trim_end_matches(['\r', '\n']))))),
        )
    };
    parts.into_iter().flat_map(marked).collect()
}

/// A patch of `apply_patch` is a diff already.
fn patch(text: &str, place: Option<&Place>) -> Option<Diff> {
    let line = |line: &str| match line.as_bytes() {
        [b'*', b'*', b'*', ..] => (BOLD, shown(&relative(line, place))),
        [b'-', ..] => (REMOVED, shown(line)),
        [b'+', ..] => (GOOD, shown(line)),
        _ => (Style::new(), shown(line)),
    };
    let body = text.trim().strip_prefix("*** Begin Patch")?;
    Some(
        body.strip_suffix("*** End Patch")
            .unwrap_or(body)
            .trim_matches(['\r', '\n'])
            .lines()
            .map(line)
            .collect(),
    )
}
