//! A few words that say what an action was about.

use super::line::shorten;
use super::payload::{self, Secrets, Shown};
use super::terminal::safe;
use crate::command::redact;
use crate::format::{Event, Place};
use crate::json::Scanner;
use crate::query::Action;
use crate::query::payloads::PayloadReader;
use crate::query::source_row::Role;
use crate::query::work::{self, Work};

const QUOTED_COLUMNS: usize = 80;
/// About how many bytes of a payload a gist is made from.
const ROOM: usize = 640;
/// The members that say what a call did. A gist has all that are there of the first group that has any.
const MEMBERS: [&[&str]; 3] = [
    &["command", "cmd"],
    &[
        "query",
        "sql",
        "pattern",
        "url",
        "uri",
        "file_path",
        "filePath",
        "absolute_path",
        "dir_path",
        "path",
        "paths",
        "source",
        "destination",
    ],
    &["prompt", "message"],
];

#[derive(Clone)]
pub enum Gist {
    /// Each is one line, with secrets masked if that was asked for. `files` has the files of an edit.
    Text { text: String, files: Option<String> },
    /// The payload cannot be read, for this reason.
    Unread(&'static str),
}

impl Gist {
    /// From the arguments, the prompt or the reply. `None` if only a digest was kept, or if there is nothing to say.
    pub fn of(action: &Action, reader: &mut PayloadReader, secrets: Secrets) -> Option<Self> {
        let payload =
            if action.evt == Some(Event::AgentReply) { reader.result(action) } else { reader.input(action) }?;
        let Some(json) = payload.content.json() else {
            return Some(Self::Unread(payload::state(&payload.content)));
        };
        let mut scanner = Scanner::default();
        let whole = scanner.scan(json).ok()?;
        // A harness sends its own texts to the model ahead of the user's.
        let is_sent_prompt = action.evt == Some(Event::ModelCall);
        let whole = whole.elements().last().filter(|_| is_sent_prompt).unwrap_or(whole);
        let named =
            |names: &[&str]| names.iter().filter_map(|name| whole.get(name)?.non_null()).collect::<Vec<_>>();
        let parts = MEMBERS.into_iter().map(named).find(|parts| !parts.is_empty());
        // A request's parameters are mostly the protocol's own.
        let parts = parts.or_else(|| (payload.named.role != Role::Params).then(|| vec![whole]))?;
        let text = one_line(&Shown::of_parts(parts, secrets, ROOM).words());
        let files = (Work::of(action) == Work::Edit)
            .then(|| work::edited_paths(whole))
            .filter(|paths| !paths.is_empty());
        let files = files.map(|paths| one_line(&masked(&paths.join(", "), secrets)));
        (!matches!(text.as_str(), "" | "{}")).then_some(Self::Text { text, files })
    }

    /// For a line that is not fitted to a terminal. It is safe for one.
    pub fn quoted(&self) -> String {
        match self {
            Self::Text { text, .. } => format!("“{}”", shorten(&safe(text), QUOTED_COLUMNS)),
            Self::Unread(state) => format!("({})", state.replace('_', " ")),
        }
    }

    /// For a person: with relative paths, and of an edit only its files. It is not yet safe for a terminal.
    pub fn brief(&self, place: Option<&Place>) -> String {
        match self {
            Self::Text { text, files } => relative(files.as_ref().unwrap_or(text), place),
            Self::Unread(_) => self.quoted(),
        }
    }
}

pub fn masked(text: &str, secrets: Secrets) -> String {
    if secrets == Secrets::Masked { redact::prose(text) } else { text.into() }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text`, with each path within a place's work tree given from the root of that. One that leads out of it again stays whole.
pub fn relative(text: &str, place: Option<&Place>) -> String {
    let Some(root) = place.map(Place::root).filter(|root| root.len() > 3) else { return text.into() };
    let is_in_path = |char: char| !char.is_whitespace() && !"\"'`=,;()[]<>|&".contains(char);
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(root) {
        out += before;
        let below = after
            .strip_prefix(['/', '\\'])
            .filter(|below| below.starts_with(is_in_path) && !below.starts_with(".."));
        match below {
            _ if out.ends_with(is_in_path) => out += root,
            Some(_) => {}
            None => out += if after.starts_with(is_in_path) { root } else { "." },
        }
        rest = below.filter(|_| !out.ends_with(root)).unwrap_or(after);
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_lies_in_the_work_tree_becomes_relative() {
        let place = Place {
            directory: "/work/shop/src".into(),
            repository: Some("/work/shop".into()),
            ..Place::default()
        };
        let cases = [
            ("cp /work/shop/a '/work/shop/b c'", "cp a 'b c'"),
            ("cd /work/shop && ls", "cd . && ls"),
            (
                "rm -r /work/shop2 /old/work/shop/a host:/work/shop/a",
                "rm -r /work/shop2 /old/work/shop/a host:/work/shop/a",
            ),
            ("rm -r /work/shop/ /work/shop/../a", "rm -r /work/shop/ /work/shop/../a"),
        ];
        for (text, expected) in cases {
            assert_eq!(relative(text, Some(&place)), expected);
        }
    }
}
