//! Reads one settings file, and finds its mistakes.

use std::error::Error;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command};
use toml_edit::{Document, Item, Value};

use super::other::{IDENTITY, LOCKED, OTHER_SETTINGS};
use crate::json::Digest;
use crate::ledger::sealed::Recipients;
use crate::os::{files, text};
use crate::recorder::flags;

const LARGEST_MIB: u64 = 1;
/// Flags that differ from one server or run to the next.
const NOT_SETTINGS: [&str; 2] = ["server", "session"];

pub struct SettingsFile {
    pub path: PathBuf,
    /// `None` if it could not be read.
    pub digest: Option<Digest>,
    pub settings: Vec<Setting>,
    pub mistakes: Vec<Mistake>,
    /// False only if the file was read, and has neither the word `seal` nor a recipient.
    may_mention_seal: bool,
}

#[derive(Clone)]
pub struct Setting {
    /// The flag's name, without its dashes.
    pub key: String,
    /// The flag's values, each for one use of it. A switch has none.
    pub values: Vec<String>,
    /// The value is `false` or an empty list, which only takes back what the system's file says.
    pub is_off: bool,
    pub file: PathBuf,
    pub line: usize,
}

/// An error in a settings file. It never repeats a value, which may be a private key.
pub struct Mistake {
    pub line: Option<usize>,
    pub message: String,
}

impl std::fmt::Display for Mistake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.line.map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(&self.message)
    }
}

impl SettingsFile {
    /// `None` if there is no such file.
    pub fn read(path: PathBuf) -> Option<Self> {
        let read = files::read_regular(&path, LARGEST_MIB);
        let mut file =
            Self { path, digest: None, settings: Vec::new(), mistakes: Vec::new(), may_mention_seal: true };
        match read {
            Err(error) if files::is_absent(&error) => return None,
            Err(error) => file.add_mistake(None, format!("it cannot be read: {error}")),
            Ok(bytes) => {
                file.digest = Some(Digest::of_bytes(&bytes));
                let decoded = text::decode(&bytes);
                if let Ok(decoded) = &decoded {
                    let letters = decoded.text.to_lowercase().replace('\0', "");
                    file.may_mention_seal = letters.contains("seal") || letters.contains("age1");
                }
                match decoded {
                    Ok(decoded) if decoded.invalid_utf8_at.is_none() => file.parse(&decoded.text),
                    _ => file.add_mistake(None, "it is not UTF-8; save it as that".into()),
                }
            }
        }
        Some(file)
    }

    /// Whether a mistake may be all that keeps this file from setting `seal`.
    pub fn may_have_lost_seal(&self) -> bool {
        self.may_mention_seal
            && !self.mistakes.is_empty()
            && self.settings.iter().all(|setting| setting.key != "seal")
    }

    pub fn add_mistake(&mut self, line: Option<usize>, message: String) {
        self.mistakes.push(Mistake { line, message });
    }

    fn parse(&mut self, text: &str) {
        let line_at = |span: Option<std::ops::Range<usize>>| {
            text::line_of(text.as_bytes(), span.map_or(0, |span| span.start))
        };
        let document = match Document::parse(text) {
            Ok(document) => document,
            Err(error) => {
                let message = format!("{}, so none of the file counts", error.message());
                return self.add_mistake(Some(line_at(error.span())), message);
            }
        };
        for (name, item) in document.iter() {
            let line = line_at(document.key(name).and_then(toml_edit::Key::span));
            let key = name.replace('_', "-");
            match self.values_of(&key, item) {
                Ok(_) if self.settings.iter().any(|setting| setting.key == key) => {
                    self.add_mistake(Some(line), format!("{key} is given twice; take one out"))
                }
                Ok(values) => {
                    let is_off =
                        item.as_bool() == Some(false) || item.as_array().is_some_and(|list| list.is_empty());
                    self.settings.push(Setting { key, values, is_off, file: self.path.clone(), line });
                }
                Err(message) => self.add_mistake(Some(line), message),
            }
        }
        let is_on = |key: &str| self.settings.iter().any(|setting| setting.key == key && !setting.is_off);
        let has_seal = is_on("seal");
        let clashes =
            |setting: &mut Setting| has_seal && !setting.is_off && flags::conflict(&setting.key, "seal");
        for Setting { key, line, .. } in self.settings.extract_if(.., clashes).collect::<Vec<_>>() {
            self.add_mistake(Some(line), format!("{key} cannot go with seal; take one out"));
        }
    }

    fn values_of(&self, key: &str, item: &Item) -> Result<Vec<String>, String> {
        let flag = definitions().find(|flag| flag.get_long() == Some(key)).ok_or_else(|| no_such_key(key))?;
        let is_switch = !flag.get_action().takes_values();
        let is_repeatable = matches!(flag.get_action(), ArgAction::Append);
        let plain = |value: &Value| {
            value.as_str().map(String::from).or_else(|| Some(value.as_integer()?.to_string()))
        };
        let values = match (item.as_bool(), item.as_array(), item.as_table_like()) {
            (Some(is_on), ..) if is_switch || !is_on => return Ok(Vec::new()),
            _ if is_switch => return Err(format!("{key} must be true or false, without quotes")),
            (_, Some(list), _) if is_repeatable => list.iter().map(plain).collect(),
            (.., Some(table)) if key == "authority" => table
                .iter()
                .map(|(name, value)| Some(format!("{name}={}", plain(value.as_value()?)?)))
                .collect(),
            _ => item.as_value().and_then(plain).map(|value| vec![value]),
        };
        let or_list = if is_repeatable { ", or a list of them" } else { "" };
        let values = values.ok_or_else(|| format!("{key} must be a string or a whole number{or_list}"))?;
        let values = values.into_iter().map(|value| self.checked(flag, value)).collect::<Result<Vec<_>, _>>();
        let values = values.and_then(|values| check_together(key, &values).map(|()| values));
        values.map_err(|cause| format!("{key}: {cause}"))
    }

    /// Has the flag's own parser check a value. A relative path counts from the file's folder, since a recorder may start anywhere.
    fn checked(&self, flag: &Arg, value: String) -> Result<String, String> {
        let alone =
            Command::new("setting").arg(Arg::new("value").value_parser(flag.get_value_parser().clone()));
        let matches = alone
            .try_get_matches_from(["setting", "--", &value])
            .map_err(|error| error.source().map_or("give it a value".into(), ToString::to_string))?;
        let is_relative_path =
            matches.try_get_one::<PathBuf>("value").is_ok() && !value.starts_with(['~', '$', '%']);
        let in_folder = files::folder(&self.path).join(&value);
        Ok(if is_relative_path { in_folder.to_string_lossy().into_owned() } else { value })
    }
}

fn definitions() -> impl Iterator<Item = &'static Arg> {
    let is_setting = |flag: &&Arg| flag.get_long().is_some_and(|name| !NOT_SETTINGS.contains(&name));
    flags::definitions().filter(is_setting).chain(&*OTHER_SETTINGS)
}

fn check_together(key: &str, values: &[String]) -> Result<(), String> {
    match key {
        _ if values.is_empty() => Ok(()),
        "seal" => Recipients::parse(values).map(drop).map_err(|error| error.to_string()),
        IDENTITY if values.iter().any(|path| path.contains("AGE-SECRET-KEY")) => {
            Err("give the name of a file, not the key itself".into())
        }
        LOCKED => {
            let is_known =
                |key: &String| definitions().any(|flag| flag.get_long() == Some(&key.replace('_', "-")));
            values.iter().find(|key| !is_known(key)).map_or(Ok(()), |key| Err(no_such_key(key)))
        }
        "authority" if !values.iter().any(|pair| pair.starts_with("principal=")) => {
            Err("give a principal too".into())
        }
        _ => Ok(()),
    }
}

fn no_such_key(key: &str) -> String {
    if NOT_SETTINGS.contains(&key) {
        return format!("{key} is not the same for every server, so give it as a flag");
    }
    let keys = || definitions().filter_map(Arg::get_long);
    let likeness = |known: &str| strsim::normalized_damerau_levenshtein(&key.to_lowercase(), known);
    let best = keys().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    let all = keys().collect::<Vec<_>>().join(", ");
    match best.filter(|best| likeness(best) >= 0.5) {
        Some(best) => format!("there is no setting '{key:.30}'; did you mean '{best}'?"),
        None => format!("there is no setting '{key:.30}'; there are {all}, at the top of the file"),
    }
}
