//! An agent's environment variables: those that are exported, and those that it takes from files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Refusal;

/// How far `run` may go with the values of a layer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The values are the user's own, and `run` has a way to override them.
    Own,
    /// The values are believed, and stay as they are: an administrator set them, or nothing overrides them.
    Fixed,
    /// The agent may or may not use the values, or they may be a stranger's. Such a value counts only if the user has
    /// set the same one.
    Unconfirmed,
}

pub struct Layer {
    /// The file, or a description of where else the values stand.
    pub source: PathBuf,
    pub standing: Standing,
    pub values: HashMap<String, String>,
}

impl Layer {
    /// The assignments of a `.env` file, with or without `export`, quotes and a comment.
    pub fn of_dotenv(source: &Path, standing: Standing, text: &str) -> Self {
        let assignment = |line: &str| {
            let (name, rest) = line.trim().trim_start_matches("export ").split_once(['=', ':'])?;
            let rest = rest.trim();
            let value = match rest.chars().next().filter(|first| "\"'`".contains(*first)) {
                Some(quote) => rest[1..].split(quote).next()?,
                None => rest.split(" #").next()?.trim_end(),
            };
            Some((name.trim().to_owned(), value.to_owned()))
        };
        Self { source: source.into(), standing, values: text.lines().filter_map(assignment).collect() }
    }
}

/// In each list a layer overrides those before it.
#[derive(Default)]
pub struct Variables {
    /// The layers that an exported variable overrides.
    pub defaults: Vec<Layer>,
    /// The layers that override an exported variable.
    pub overrides: Vec<Layer>,
}

impl Variables {
    /// The value that the agent will see, unless that is empty.
    pub fn get(&self, name: &str) -> Result<Option<String>, Refusal> {
        let mut doubts = Vec::new();
        let mut sure = None;
        for (value, layer) in self.values(name) {
            match layer {
                Some(layer) if layer.standing == Standing::Unconfirmed => doubts.push((value, layer)),
                _ => {
                    sure = Some(value);
                    break;
                }
            }
        }
        let sure = sure.unwrap_or_default();
        match doubts.into_iter().find(|(value, _)| *value != sure) {
            Some((_, layer)) => Err(Refusal::Unconfirmed {
                source_name: layer.source.display().to_string(),
                name: name.into(),
            }),
            None => Ok(Some(sure).filter(|value| !value.is_empty())),
        }
    }

    /// The first of these variables that has a value, and that value.
    pub fn first(&self, names: &[&'static str]) -> Result<Option<(&'static str, String)>, Refusal> {
        for &name in names {
            if let Some(value) = self.get(name)? {
                return Ok(Some((name, value)));
            }
        }
        Ok(None)
    }

    /// The layer that would override this variable if `run` exported it.
    pub fn overriding(&self, name: &str) -> Option<&Layer> {
        self.overrides.iter().rfind(|layer| layer.values.contains_key(name))
    }

    /// The file that keeps `run` from changing this variable.
    pub fn fixed_in(&self, name: &str) -> Option<PathBuf> {
        self.overriding(name)
            .filter(|layer| layer.standing == Standing::Fixed)
            .map(|layer| layer.source.clone())
    }

    /// Each value of a variable, the strongest first. The exported one has no layer.
    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (String, Option<&'a Layer>)> {
        let within = move |layers: &'a [Layer]| {
            layers.iter().rev().filter_map(move |layer| Some((layer.values.get(name)?.clone(), Some(layer))))
        };
        let exported = std::env::var_os(name).map(|value| (value.to_string_lossy().into(), None));
        within(&self.overrides).chain(exported).chain(within(&self.defaults))
    }
}

/// The value of an exported variable, unless it is empty.
pub fn exported(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
