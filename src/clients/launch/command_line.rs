//! The command that `run` is given: which program it names, and that program's options.

use std::borrow::Cow;
use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;

use super::Refusal;

pub struct CommandLine<'a> {
    pub words: &'a [OsString],
    /// The name of the first word, without its folder and extension.
    pub program: String,
    /// The name of the program or, after `npx` and its like, of the package.
    pub name: String,
    /// The index of the first argument of what `name` names.
    pub first_argument: usize,
}

/// One use of an option that takes a value.
pub struct Given {
    pub value: String,
    /// The indices of the option's one or two words.
    pub words: Range<usize>,
}

impl<'a> CommandLine<'a> {
    pub fn new(words: &'a [OsString]) -> Self {
        let name_at = |index: usize| words.get(index).map(|word| name_in(&word.to_string_lossy()));
        let program = name_at(0).unwrap_or_default();
        let is_runner = matches!(&*program, "npx" | "bunx" | "pnpx");
        let mut index = usize::from(is_runner);
        while let Some(flag) =
            words.get(index).filter(|word| is_runner && word.as_encoded_bytes().starts_with(b"-"))
        {
            index += if flag == "-p" || flag == "--package" { 2 } else { 1 };
        }
        Self { words, program, name: name_at(index).unwrap_or_default(), first_argument: index + 1 }
    }

    /// The arguments before any `--`, each with its index.
    pub fn arguments(&self) -> impl Iterator<Item = (usize, Cow<'a, str>)> {
        let words = self.words.iter().map(|word| word.to_string_lossy()).enumerate();
        words.skip(self.first_argument).take_while(|(_, word)| word != "--")
    }

    /// The index at which a further option would be the last.
    pub fn end_of_options(&self) -> usize {
        self.first_argument + self.arguments().count()
    }

    /// The first argument that is neither an option nor the value of one of the options in `with_values`.
    pub fn first_operand(&self, with_values: &str) -> Option<Cow<'a, str>> {
        let mut is_value = false;
        self.arguments().map(|(_, word)| word).find(|word| {
            !std::mem::replace(&mut is_value, is_among(word, with_values)) && !word.starts_with('-')
        })
    }

    /// Whether the command only prints its help or its version, or begins with one of these subcommands.
    pub fn asks_no_model(&self, subcommands: &str) -> bool {
        let words: Vec<_> = self.arguments().map(|(_, word)| word).collect();
        let is_about_itself = match &words[..] {
            [.., before, _] if before.starts_with('-') => false,
            [.., last] => is_among(last, "--help -h --version -v -V"),
            [] => false,
        };
        let first = words.iter().find(|word| !is_among(word, "--verbose --print-logs"));
        is_about_itself || first.is_some_and(|first| is_among(first, subcommands))
    }

    /// The first of these options that is given, with or without a value.
    pub fn find<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let is_given = |name: &&str| self.arguments().any(|(_, word)| word.split('=').next() == Some(name));
        names.iter().copied().find(is_given)
    }

    /// Each use of an option that has these names.
    pub fn uses(&self, names: &[&str]) -> Vec<Given> {
        let given = |index: usize, word: &str, name: &str| {
            let rest = word.strip_prefix(name)?;
            if rest.is_empty() {
                let value = self.words.get(index + 1)?.to_string_lossy().into();
                return Some(Given { value, words: index..index + 2 });
            }
            let value = rest.strip_prefix('=').or((!name.starts_with("--")).then_some(rest))?;
            Some(Given { value: value.into(), words: index..index + 1 })
        };
        let arguments = self.arguments();
        arguments
            .filter_map(|(index, word)| names.iter().find_map(|name| given(index, &word, name)))
            .collect()
    }

    /// The value that an option is last given.
    pub fn value(&self, names: &[&str]) -> Option<String> {
        self.uses(names).pop().map(|given| given.value)
    }

    /// Refuses the options and subcommands with which the model is asked by a process that is not this command's.
    pub fn refuse_out_of_reach(
        &self,
        options: &[&str],
        subcommand: Option<Cow<str>>,
        subcommands: &str,
    ) -> Result<(), Refusal> {
        let subcommand = subcommand.filter(|word| is_among(word, subcommands));
        match self.find(options).or(subcommand.as_deref()) {
            Some(word) => Err(Refusal::OutOfReach(format!("`{word}`"))),
            None => Ok(()),
        }
    }
}

/// The name of a program or a package, without its folder or scope, its extension and its version.
pub fn name_in(word: &str) -> String {
    let stem = Path::new(word).file_stem().unwrap_or_default().to_string_lossy();
    stem.split('@').next().unwrap_or_default().into()
}

/// Whether a word is one of the words of `list`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
