//! Which settings are in force, given both files and a command line's own flags.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use serde_json::{Value, json};

use super::file::{IDENTITY, Setting, SettingsFile};
use crate::evidence::OwnPinning;
use crate::ledger::location::{self, Location, PathError};
use crate::recorder::flags::{self, PinArgs, Recording};

const FILE_NAME: &str = "settings.toml";
/// A key signs one ledger, and a name in a pin file stands for one.
const PINNING: [&str; 5] = ["auto-pin", "witness", "ns", "key", "trust"];
/// Each of these needs one of the others beside it.
const NEEDS: [(&str, &[&str]); 3] =
    [("ns", &["witness"]), ("trust", &["key"]), ("auto-pin", &["witness", "key"])];

pub struct Defaults {
    /// The settings files that exist, the system's first.
    pub files: Vec<SettingsFile>,
    pub in_force: Vec<Setting>,
}

/// The ledger of a command that names none.
pub fn default_ledger() -> Result<PathBuf, PathError> {
    Defaults::read().ledger()
}

impl Defaults {
    /// The system's file and the user's. No variable but the home folder moves them, since clients pass few on to their servers.
    pub fn paths() -> [Option<PathBuf>; 2] {
        let system = match std::env::consts::OS {
            "windows" => r"C:\ProgramData",
            "macos" => "/Library/Application Support",
            _ => "/etc",
        };
        [Some(Path::new(system).join("arcaeon-adapter").join(FILE_NAME)), Self::users_path().ok()]
    }

    pub fn users_path() -> Result<PathBuf, PathError> {
        let folders = ["AppData/Roaming", "Library/Application Support", ".config"];
        Ok(location::own_folder(location::home()?, folders).join(FILE_NAME))
    }

    pub fn read() -> Self {
        Self::of(Self::paths().into_iter().flatten().filter_map(SettingsFile::read).collect())
    }

    fn of(mut files: Vec<SettingsFile>) -> Self {
        let mut in_force: Vec<Setting> = Vec::new();
        for file in &files {
            // A `ledger` that is switched off has no value, and stands for the usual ledger.
            let ledger = file.settings.iter().find(|setting| setting.key == "ledger").and_then(|setting| {
                setting.values.first().map(PathBuf::from).or_else(|| location::default_path().ok())
            });
            let given = file.settings.iter().map(|setting| (setting.key.as_str(), setting.is_off));
            give_way(&mut in_force, &given.collect::<Vec<_>>(), ledger.as_deref());
            in_force.extend(file.settings.iter().filter(|setting| !setting.is_off).cloned());
        }
        for (key, needed) in NEEDS {
            let is_met = in_force.iter().any(|setting| needed.contains(&setting.key.as_str()));
            for lone in in_force.extract_if(.., |setting| setting.key == key && !is_met) {
                // A user who takes back the system's key has made no mistake.
                let mut all = files.iter().flat_map(|file| &file.settings);
                let is_taken_back = all.any(|setting| needed.contains(&setting.key.as_str()));
                if let Some(file) = files.iter_mut().find(|file| file.path == lone.file && !is_taken_back) {
                    file.add_mistake(Some(lone.line), format!("{key} needs {}", needed.join(" or ")));
                }
            }
        }
        if files.iter().any(|file| !file.mistakes.is_empty()) {
            in_force.retain(|setting| setting.key != "raw");
        }
        Self { files, in_force }
    }

    /// Adds a mistake for each key, trust or identity file that is not there. A recorder finds that out only when it pins.
    pub fn with_missing_files_noted(mut self) -> Self {
        for setting in
            self.in_force.iter().filter(|setting| ["key", "trust", IDENTITY].contains(&setting.key.as_str()))
        {
            let mut paths = setting.values.iter().filter_map(|path| location::expand(Path::new(path)).ok());
            if paths.any(|path| !path.exists())
                && let Some(file) = self.files.iter_mut().find(|file| file.path == setting.file)
            {
                let message = format!("{} names no file; make it, or correct the path", setting.key);
                file.add_mistake(Some(setting.line), message);
            }
        }
        self
    }

    /// Each mistake, with its file.
    pub fn mistakes(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|file| {
            file.mistakes.iter().map(|mistake| format!("{}: {mistake}", file.path.display()))
        })
    }

    fn value(&self, key: &str) -> Option<&String> {
        self.in_force.iter().find(|setting| setting.key == key)?.values.first()
    }

    pub fn ledger(&self) -> Result<PathBuf, PathError> {
        self.value("ledger").map_or_else(location::default_path, |path| location::expand(Path::new(path)))
    }

    /// Whether the user has asked for sealed digests, or may have meant to.
    pub fn may_want_seal(&self) -> bool {
        self.value("seal").is_some() || self.files.iter().any(SettingsFile::may_have_lost_seal)
    }

    pub fn keeps_payloads(&self) -> bool {
        self.is_on("seal") || self.is_on("raw")
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.in_force.iter().any(|setting| setting.key == key)
    }

    /// Whether either file has this key, even if only to switch it off.
    pub fn mentions(&self, key: &str) -> bool {
        self.files.iter().flat_map(|file| &file.settings).any(|setting| setting.key == key)
    }

    /// The files with which readers open payloads, unless they are given others.
    pub fn identities(&self) -> Vec<PathBuf> {
        let paths = self
            .in_force
            .iter()
            .filter(|setting| setting.key == IDENTITY)
            .flat_map(|setting| &setting.values);
        paths.filter_map(|path| location::expand(Path::new(path)).ok()).collect()
    }

    pub fn names_ledger(&self) -> bool {
        self.value("ledger").is_some()
    }

    /// Whether `path` is that of [`Defaults::ledger`], which need not exist.
    pub fn is_own(&self, path: &Path) -> bool {
        let is_at = |own: PathBuf| {
            Location::new(&own).path == Location::new(path).path
                || same_file::is_same_file(own, path).unwrap_or(false)
        };
        self.ledger().is_ok_and(is_at)
    }

    /// How `pin` is to pin this ledger when it is given no flags.
    pub fn pinning_of(mut self, ledger: &Path) -> PinArgs {
        give_way(&mut self.in_force, &[], Some(ledger));
        self.pin_args()
    }

    /// `None` unless `ledger` is the user's own, and the settings name a key or a pin file for it.
    pub fn own_pinning(&self, ledger: &Path) -> Option<OwnPinning> {
        let pinning = self.pin_args().pinning(Duration::ZERO);
        let has_target = pinning.key.is_some() || pinning.pin_file.is_some();
        (has_target && self.is_own(ledger))
            .then(|| OwnPinning { pinning, is_automatic: self.value("auto-pin").is_some() })
    }

    fn pin_args(&self) -> PinArgs {
        let path = |key| self.value(key).map(PathBuf::from);
        let ns = self.value("ns").cloned();
        PinArgs { witness: path("witness"), ns, key: path("key"), trust: path("trust") }
    }

    /// The recording flags of a command line, with the settings that they leave open.
    pub fn beneath(&self, given: &ArgMatches) -> Result<Recording, clap::Error> {
        let mut words = vec![OsString::new()];
        let mut keys = Vec::new();
        for (key, flag) in flags::definitions().filter_map(|flag| Some((flag.get_long()?, flag))) {
            let id = flag.get_id().as_str();
            if given.value_source(id) == Some(ValueSource::CommandLine) {
                let values =
                    given.get_raw(id).into_iter().flatten().filter(|_| flag.get_action().takes_values());
                words.extend(as_words(key, values.collect()));
                keys.push((key, false));
            }
        }
        let mut settings = self.in_force.clone();
        give_way(&mut settings, &keys, given.get_one::<PathBuf>("ledger").map(PathBuf::as_path));
        if !settings.iter().any(|setting| setting.key == "auto-pin") && !keys.contains(&("auto-pin", false)) {
            // Without `auto-pin`, the pinning settings are only for `pin`.
            settings.retain(|setting| !PINNING.contains(&setting.key.as_str()));
        }
        for Setting { key, values, .. } in settings.iter().filter(|setting| setting.key != IDENTITY) {
            words.extend(as_words(key, values.iter().map(AsRef::as_ref).collect()));
        }
        let matches = Recording::augment_args(Command::new("settings")).try_get_matches_from(words)?;
        Recording::from_arg_matches(&matches)
    }

    /// The value of `settings_files` in `session_begin`. `None` without any.
    pub fn declaration(&self) -> Option<Value> {
        let declare = |file: &SettingsFile| {
            let mut declared = json!({"path": file.path.to_string_lossy()});
            if let Some(digest) = file.digest {
                declared["digest"] = json!(digest.to_string());
            }
            if let Some(mistake) = file.mistakes.first() {
                declared["error"] = json!(mistake.to_string());
            }
            declared
        };
        (!self.files.is_empty()).then(|| self.files.iter().map(declare).collect())
    }
}

/// Takes out the settings that yield to a higher layer. That gives these keys, each with whether it is off, and maybe a ledger.
fn give_way(settings: &mut Vec<Setting>, given: &[(&str, bool)], ledger: Option<&Path>) {
    let resolved = |path: &Path| location::expand(path).ok().and_then(|path| std::path::absolute(path).ok());
    let own_ledger =
        settings.iter().find(|setting| setting.key == "ledger").and_then(|setting| setting.values.first());
    let is_other_ledger =
        own_ledger.zip(ledger).is_some_and(|(own, other)| resolved(Path::new(own)) != resolved(other));
    settings.retain(|Setting { key, .. }| {
        let is_replaced =
            given.iter().any(|&(other, is_off)| other == key || (!is_off && flags::conflict(key, other)));
        !(is_replaced || (is_other_ledger && PINNING.contains(&key.as_str())))
    });
}

fn as_words(key: &str, values: Vec<&std::ffi::OsStr>) -> Vec<OsString> {
    if values.is_empty() {
        return vec![format!("--{key}").into()];
    }
    values.into_iter().map(|value| OsString::from_iter([format!("--{key}=").as_ref(), value])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The keys in force, each with its first value, and then the mistakes.
    fn outcome(system: &str, user: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let file = |(name, text): (&str, &str)| {
            std::fs::write(folder.path().join(name), text).unwrap();
            SettingsFile::read(folder.path().join(name)).unwrap()
        };
        let defaults = Defaults::of([("system", system), ("user", user)].map(file).into());
        let settings = defaults
            .in_force
            .iter()
            .map(|setting| format!("{} {}", setting.key, setting.values.concat()).trim().to_owned());
        let mistakes = defaults.files.iter().flat_map(|file| &file.mistakes).map(ToString::to_string);
        settings.chain(mistakes).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn the_users_file_beats_the_systems() {
        let cases = [
            ("rotate = 'daily'\nraw = true", "rotate = '1G'", "raw; rotate 1G"),
            ("raw = true\nrotate = 'daily'", "raw = false\nrotate = false", ""),
            ("ledger = '~/a'\nkey = '~/k'\nauto-pin = 9", "ledger = '~/b'", "ledger ~/b"),
            ("ledger = '~/a'\nkey = '~/k'\nauto-pin = 9", "ledger = false", ""),
            ("key = '~/k'\nauto_pin = 9", "key = false", ""),
            ("", "auto-pin = 9", "line 1: auto-pin needs witness or key"),
        ];
        for (system, user, expected) in cases {
            assert_eq!(outcome(system, user), expected, "{system} {user}");
        }
    }

    #[test]
    fn a_mistake_in_either_file_keeps_nothing_in_the_clear() {
        let cases = [
            ("\nsael = 'age1'", "line 2: there is no setting 'sael'; did you mean 'seal'?"),
            (
                "seal = 'AGE-SECRET-KEY-1'",
                "line 1: seal: that is a private key; give its recipient, which starts with age1",
            ),
            ("raw = 'false'", "line 1: raw must be true or false, without quotes"),
            ("authority = { time_source = 'a' }", "line 1: authority: give a principal too"),
            ("rotate = 'weekly'", "line 1: rotate: give daily, monthly, or a size such as 100M or 1GB"),
            ("server = 'a'", "line 1: server is not the same for every server, so give it as a flag"),
        ];
        for (user, mistake) in cases {
            assert_eq!(outcome("raw = true\nfail-closed = true", user), format!("fail-closed; {mistake}"));
        }
    }
}
