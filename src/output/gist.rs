//! A few words that say what an action was about.

use super::line::shorten;
use super::payload::{self, Secrets, Shown};
use super::terminal::safe;
use crate::command::redact;
use crate::format::{Event, Place};
use crate::json::Scanner;
use crate::protocol::harness::{Work, edited_paths};
use crate::query::Action;
use crate::query::payloads::PayloadReader;
use crate::query::source_row::Role;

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
    /// The texts have their secrets masked, if that was asked for. `files` has the files of an edit.
    Text { text: String, files: Option<String>, is_command: bool },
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
        let is_command = !named(MEMBERS[0]).is_empty();
        let parts = MEMBERS.into_iter().map(named).find(|parts| !parts.is_empty());
        // A request's parameters are mostly the protocol's own.
        let parts = parts.or_else(|| (payload.named.role != Role::Params).then(|| vec![whole]))?;
        let text = Shown::of_parts(parts, secrets, ROOM).words();
        let files =
            (action.work() == Work::Edit).then(|| edited_paths(whole)).filter(|paths| !paths.is_empty());
        let files = files.map(|paths| one_line(&masked(&paths.join(", "), secrets)));
        (!matches!(text.trim(), "" | "{}")).then_some(Self::Text { text, files, is_command })
    }

    /// For a line that is not fitted to a terminal. It is safe for one.
    pub fn quoted(&self) -> String {
        match self {
            Self::Text { text, .. } => format!("“{}”", shorten(&safe(&one_line(text)), QUOTED_COLUMNS)),
            Self::Unread(state) => format!("({})", state.replace('_', " ")),
        }
    }

    /// For a person: with relative paths, and of an edit only its files. It is not yet safe for a terminal.
    pub fn brief(&self, place: Option<&Place>) -> String {
        match self {
            Self::Text { files: Some(files), .. } => relative(files, place),
            // A line break ends a command, so two commands must not read as one.
            Self::Text { text, is_command: true, .. } => {
                Vec::from_iter(relative_command(text, place).trim().lines().map(one_line)).join(" ⏎ ")
            }
            Self::Text { text, .. } => relative(&one_line(text), place),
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

/// `text`, with each path within a place's work tree given from the root of that.
pub fn relative(text: &str, place: Option<&Place>) -> String {
    place.map_or_else(|| text.into(), |place| from_root(text, place.root(), ""))
}

/// A command that would do the same at the root of its work tree. One that ran elsewhere, or goes elsewhere, stays as it is.
fn relative_command(command: &str, place: Option<&Place>) -> String {
    let words = Vec::from_iter(
        command
            .split(|char: char| char.is_whitespace() || ";&|()\"'".contains(char))
            .filter(|word| !word.is_empty()),
    );
    let stays_at = |root: &str| {
        let moves = |(at, word): (usize, &&str)| {
            ["cd", "pushd", "popd", "-C"].contains(word) && words.get(at + 1) != Some(&root)
        };
        !words.iter().enumerate().any(moves)
    };
    let root = place.filter(|place| place.directory == place.root() && stays_at(place.root()));
    root.map_or_else(|| command.into(), |place| from_root(command, place.root(), "./"))
}

/// Puts `start` in the place of `root` before each plain name. A path that could be misread without its root stays whole.
fn from_root(text: &str, root: &str, start: &str) -> String {
    let is_in_path = |char: char| !char.is_whitespace() && !"\"'`=,;()[]<>|&".contains(char);
    let is_plain = |name: &&str| {
        name.starts_with(|char: char| char.is_alphanumeric() || "._".contains(char))
            && !name.starts_with("..")
    };
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(root).filter(|_| root.len() > 3) {
        out += before;
        let (put, left) = match after.strip_prefix(['/', '\\']).filter(is_plain) {
            _ if out.ends_with(is_in_path) => (root, after),
            Some(below) => (start, below),
            None => (if after.starts_with(is_in_path) { root } else { "." }, after),
        };
        (out, rest) = (out + put, left);
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_with_relative_paths_means_what_it_did() {
        let mut place = Place {
            directory: "/home/me/shop".into(),
            repository: Some("/home/me/shop".into()),
            ..Place::default()
        };
        let command = "cd /home/me/shop && /home/me/shop/ls '/home/me/shop/b c'";
        assert_eq!(relative_command(command, Some(&place)), "cd . && ./ls './b c'");
        let unchanged = [
            "rm -r /home/me/shop2 /old/home/me/shop/a host:/home/me/shop/a",
            "rm -r /home/me/shop/ /home/me/shop/../a /home/me/shop//etc /home/me/shop/~ /home/me/shop/* /home/me/shop/-f",
            "cd /etc && rm /home/me/shop/passwd",
        ];
        for command in unchanged {
            assert_eq!(relative_command(command, Some(&place)), command);
        }
        place.directory += "/src";
        assert_eq!(relative_command(command, Some(&place)), command);
        assert_eq!(relative("/home/me/shop/src/a, /home/me/shop/~", Some(&place)), "src/a, /home/me/shop/~");
    }
}
