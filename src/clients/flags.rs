//! Recording flags as words in a config.
//!
//! Which flags exist, and which take a value, is read from clap's definition of [`flags::Recording`].

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches};

use crate::ledger::location;
use crate::recorder::flags;

/// Each recording flag, with its dashes, and its definition. They are in the order in which `wrap` writes them.
static DEFINITIONS: LazyLock<Vec<(String, Arg)>> = LazyLock::new(|| {
    let mut definitions: Vec<_> = flags::definitions()
        .filter_map(|arg| Some((format!("--{}", arg.get_long()?), arg.clone())))
        .collect();
    definitions.sort_by_key(|(_, arg)| Group::of(arg));
    definitions
});

/// Flags are written group by group, and within a group in the order of their fields. This order must never change:
/// Codex trusts a hook by its text, and would ask its user again.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    ServerName,
    OneValue,
    Repeatable,
    Switch,
}

impl Group {
    fn of(arg: &Arg) -> Self {
        match arg.get_action() {
            _ if arg.get_id() == "server" => Self::ServerName,
            ArgAction::Set => Self::OneValue,
            ArgAction::Append => Self::Repeatable,
            _ => Self::Switch,
        }
    }
}

/// Recording flags in order: each one's name with its dashes, and its value unless it is a switch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub Vec<(String, Option<String>)>);

impl Flags {
    pub fn keeps_payloads(flag: &str) -> bool {
        matches!(flag, "--raw" | "--seal")
    }

    /// The recording flags that were given on our own command line, as they are to stand in a config.
    pub fn from_matches(matches: &ArgMatches) -> Self {
        let mut flags = Vec::new();
        for (name, arg) in DEFINITIONS.iter() {
            let id = arg.get_id().as_str();
            if matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            if arg.get_action().takes_values() {
                flags.extend(values(matches, id).into_iter().map(|value| (name.clone(), Some(value))));
            } else {
                flags.push((name.clone(), None));
            }
        }
        Self(flags)
    }

    /// Adapts the flags to the hooks of all users, on the system whose root is the folder `root`. A path in that folder
    /// loses its start, and one in this user's home folder comes to be in each user's own.
    pub fn for_all_users(mut self, root: &Path) -> Self {
        let home = location::home().unwrap_or_default();
        let starts = [(root, std::path::MAIN_SEPARATOR_STR), (home.as_path(), "~")];
        for value in self.0.iter_mut().filter_map(|(_, value)| value.as_mut()) {
            let mut folders = starts.iter().filter(|(folder, _)| folder.parent().is_some());
            let moved = folders.find_map(|(folder, new)| {
                Some(Path::new(new).join(Path::new(value).strip_prefix(folder).ok()?))
            });
            if let Some(path) = moved {
                *value = path.to_string_lossy().into_owned();
            }
        }
        self
    }

    /// Reads flags from a config's words, up to the first word that is not one. Also returns how many words they took.
    ///
    /// Values are not checked, since they may hold variables that only the client can expand.
    pub fn parse(words: &[String]) -> (Self, usize) {
        let mut flags = Vec::new();
        let mut taken = 0;
        while let Some((name, value, len)) = first_flag(&words[taken..]) {
            flags.push((name.into(), value.map(String::from)));
            taken += len;
        }
        (Self(flags), taken)
    }

    /// The last value given for a flag.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(found, _)| found == name)?.1.as_deref()
    }

    /// These flags, with those of `newer` in place of any that has the same name or cannot go with them. If `newer`
    /// changes nothing, the order stays too.
    pub fn updated(&self, newer: &Self) -> Self {
        let is_replaced =
            |name: &String| newer.0.iter().any(|(other, _)| other == name || conflict(name, other));
        // A key that is no longer named must stop receiving payloads.
        let drops_a_recipient =
            |flag: &(String, _)| flag.0 == "--seal" && is_replaced(&flag.0) && !newer.0.contains(flag);
        if newer.0.iter().all(|flag| self.0.contains(flag)) && !self.0.iter().any(drops_a_recipient) {
            return self.clone();
        }
        Self(self.0.iter().filter(|(name, _)| !is_replaced(name)).chain(&newer.0).cloned().collect())
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(name, value)| match value {
            // As a word of its own, this value would be taken for a flag.
            Some(value) if value.starts_with('-') => vec![format!("{name}={value}")],
            Some(value) => vec![name.clone(), value.clone()],
            None => vec![name.clone()],
        })
    }
}

fn conflict(one: &str, other: &str) -> bool {
    flags::conflict(one.trim_start_matches('-'), other.trim_start_matches('-'))
}

/// The recording flag that `words` start with, if any: its name, its value, and the number of words that it takes.
fn first_flag(words: &[String]) -> Option<(&str, Option<&str>, usize)> {
    let word = words.first()?;
    let (name, attached) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
    let (_, arg) = DEFINITIONS.iter().find(|(known, _)| known == name)?;
    match (arg.get_action().takes_values(), attached) {
        (false, Some(_)) => None,
        (true, None) => Some((name, Some(words.get(1)?), 2)),
        _ => Some((name, attached, 1)),
    }
}

/// The values given for a flag. Paths are made absolute, numbers are spelled plainly, and the rest stay as typed.
fn values(matches: &ArgMatches, id: &str) -> Vec<String> {
    if let Ok(Some(paths)) = matches.try_get_many::<PathBuf>(id) {
        paths.map(|path| absolute(path).to_string_lossy().into_owned()).collect()
    } else if let Ok(Some(numbers)) = matches.try_get_many::<u64>(id) {
        numbers.map(u64::to_string).collect()
    } else {
        matches.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy().into_owned()).collect()
    }
}

/// A client may start its servers in any folder, so a relative path would not do. One that starts with a variable is
/// left for the client or the recorder to expand.
fn absolute(path: &Path) -> PathBuf {
    if path.to_string_lossy().starts_with(['$', '%']) {
        return path.into();
    }
    let expanded = location::expand(path).ok().and_then(|expanded| std::path::absolute(expanded).ok());
    expanded.unwrap_or_else(|| path.into())
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command};

    use super::*;
    use crate::recorder::flags::Recording;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    fn given(words: &[String]) -> Flags {
        let command = Recording::augment_args(Command::new("test")).no_binary_name(true);
        Flags::from_matches(&command.try_get_matches_from(words).unwrap())
    }

    /// `unwrap` would not know an entry with a flag that `Flags` cannot read.
    #[test]
    fn every_flag_is_written_into_configs_and_read_back() {
        for kept in ["--raw", "--seal"] {
            let mut all = Vec::new();
            for (name, arg) in DEFINITIONS.iter().filter(|(name, _)| !conflict(name, kept)) {
                all.push(name.clone());
                if arg.get_action().takes_values() {
                    all.push(if arg.get_id() == "authority" { "principal=x" } else { "1" }.into());
                }
            }
            let flags = given(&all);
            assert_eq!(Flags::parse(&flags.words().collect::<Vec<_>>()), (flags, all.len()));
        }
    }

    #[test]
    fn a_newer_flag_replaces_those_that_cannot_go_with_it() {
        let cases = [
            ("--raw --fail-closed --bind-inputs", "--seal a", "--fail-closed --seal a"),
            ("--seal a", "--raw", "--raw"),
            ("--seal a --seal b", "--seal b", "--seal b"),
            ("--seal a --fail-closed", "--fail-closed", "--seal a --fail-closed"),
        ];
        for (old, newer, expected) in cases {
            let updated = given(&words(old)).updated(&given(&words(newer)));
            assert_eq!(updated.words().collect::<Vec<_>>(), words(expected));
        }
    }

    #[test]
    fn flags_are_written_in_one_order_and_spelling_however_they_were_typed() {
        let typed = "--bind-inputs --authority time_source=t --trust $T --fail-closed --key $K --raw --ns=-n --witness $W \
            --auto-pin +5 --authority=principal=p --max-frame 010 --session s --ledger %L% --server a";
        let written = "--server a --ledger %L% --session s --max-frame 10 --auto-pin 5 --witness $W --ns=-n --key $K \
            --trust $T --authority time_source=t --authority principal=p --raw --fail-closed --bind-inputs";
        assert_eq!(given(&words(typed)).words().collect::<Vec<_>>(), words(written));
    }

    #[test]
    fn reading_stops_before_the_first_word_that_is_no_whole_flag() {
        let cases = [
            ("--raw --ledger=a --max-frame ${SIZE} -- x", 4),
            ("--raw --unknown --raw", 1),
            ("--raw=yes", 0),
            ("--raw --ledger", 1),
            ("--help", 0),
        ];
        for (line, taken) in cases {
            assert_eq!(Flags::parse(&words(line)).1, taken, "{line}");
        }
    }
}
