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
        let name_at = |index: usize| {
            let stem = Path::new(words.get(index)?).file_stem()?.to_string_lossy();
            stem.split('@').next().map(String::from)
        };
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

    /// The first argument that is no option and follows none, so that it cannot be an option's value.
    pub fn subcommand(&self) -> Option<Cow<'a, str>> {
        let mut may_be_value = false;
        self.arguments().map(|(_, word)| word).find(|word| {
            let is_option = word.starts_with('-');
            !std::mem::replace(&mut may_be_value, is_option && !word.contains('=')) && !is_option
        })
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
    pub fn refuse_out_of_reach(&self, options: &[&str], subcommands: &[&str]) -> Result<(), Refusal> {
        let subcommand = self.subcommand().filter(|word| subcommands.contains(&&**word));
        match self.find(options).or(subcommand.as_deref()) {
            Some(word) => Err(Refusal::OutOfReach(format!("`{word}`"))),
            None => Ok(()),
        }
    }
}
