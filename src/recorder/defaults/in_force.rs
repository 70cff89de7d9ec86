//! Which settings are in force, given both files and a command line's own flags.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde_json::{Value, json};

use super::file::{Setting, SettingsFile};
use super::locks::{Locks, PINNING};
use super::other::{COLLECTOR, COLLECTOR_CA, IDENTITY, KEEP_PAYLOADS, KEEP_ROWS, LOCKED, Shipping};
use crate::evidence::OwnPinning;
use crate::ledger::location::{self, Location, PathError};
use crate::recorder::flags::{self, PinArgs, Recording};

const FILE_NAME: &str = "settings.toml";
/// Each of these needs one of the others beside it.
const NEEDS: [(&str, &[&str]); 5] = [
    ("ns", &["witness"]),
    ("trust", &["key"]),
    ("auto-pin", &["witness", "key"]),
    (KEEP_ROWS, &[COLLECTOR]),
    (KEEP_PAYLOADS, &[COLLECTOR]),
];

pub struct Defaults {
    /// The settings files that exist, the system's first.
    pub files: Vec<SettingsFile>,
    pub in_force: Vec<Setting>,
    locks: Locks,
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
        let [system, user] = Self::paths().map(|path| SettingsFile::read(path?));
        Self::of(system, user)
    }

    fn of(system: Option<SettingsFile>, mut user: Option<SettingsFile>) -> Self {
        let locks = system.as_ref().map(Locks::of).unwrap_or_default();
        user.iter_mut().for_each(|user| locks.enforce_on(user));
        let mut files = Vec::from_iter(system.into_iter().chain(user));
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
            in_force.retain(|setting| setting.key != "raw" || locks.holds("raw"));
        }
        Self { files, in_force, locks }
    }

    /// Adds a mistake for each file of a key, a policy or a certificate that is not there. A recorder finds that out only when it pins.
    pub fn with_missing_files_noted(mut self) -> Self {
        for setting in self
            .in_force
            .iter()
            .filter(|setting| ["key", "trust", IDENTITY, COLLECTOR_CA].contains(&setting.key.as_str()))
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

    /// Whether either file has this key, even if only to switch it off or to lock it.
    pub fn mentions(&self, key: &str) -> bool {
        self.locks.forbids(key)
            || self.files.iter().flat_map(|file| &file.settings).any(|setting| setting.key == key)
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

    pub fn shipping(&self) -> Option<Shipping> {
        Shipping::of(|key| self.value(key))
    }

    /// The flags of a command line that would change a locked setting, and so are left out.
    pub fn locked_flags(&self, given: &ArgMatches) -> Vec<&'static str> {
        given_flags(given).map(|(key, _)| key).filter(|key| self.locks.forbids(key)).collect()
    }

    /// What is left of the flags and the settings if they do not go together: the flags that name things, and all that is locked.
    pub fn locked_beneath(&self, given: &ArgMatches) -> Option<Recording> {
        let mut settings = self.in_force.clone();
        settings.retain(|setting| self.locks.forbids(&setting.key));
        let flags = given_flags(given).filter(|(key, _)| ["ledger", "server", "session"].contains(key));
        self.merge(flags, settings).ok().filter(|_| self.is_on(LOCKED))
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
        self.merge(given_flags(given), self.in_force.clone())
    }

    fn merge<'a>(
        &self,
        flags: impl Iterator<Item = (&'static str, Vec<&'a OsStr>)>,
        mut settings: Vec<Setting>,
    ) -> Result<Recording, clap::Error> {
        let (mut words, mut keys, mut ledger) = (vec![OsString::new()], Vec::new(), None);
        for (key, values) in flags.filter(|(key, _)| !self.locks.forbids(key)) {
            ledger = ledger.or(values.first().filter(|_| key == "ledger").map(|&path| Path::new(path)));
            words.extend(as_words(key, values));
            keys.push((key, false));
        }
        give_way(&mut settings, &keys, ledger);
        if !settings.iter().any(|setting| setting.key == "auto-pin") && !keys.contains(&("auto-pin", false)) {
            // Without `auto-pin`, the pinning settings are only for `pin`.
            settings.retain(|setting| !PINNING.contains(&setting.key.as_str()));
        }
        for Setting { key, values, .. } in
            settings.iter().filter(|setting| flags::definition(&setting.key).is_some())
        {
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

/// The recording flags that a command line gives, each with its values.
fn given_flags(given: &ArgMatches) -> impl Iterator<Item = (&'static str, Vec<&OsStr>)> {
    let is_given = |flag: &&Arg| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    flags::definitions().filter(is_given).filter_map(|flag| {
        let values = given.get_raw(flag.get_id().as_str()).into_iter().flatten();
        Some((flag.get_long()?, values.filter(|_| flag.get_action().takes_values()).collect()))
    })
}

fn as_words(key: &str, values: Vec<&OsStr>) -> Vec<OsString> {
    if values.is_empty() {
        return vec![format!("--{key}").into()];
    }
    values.into_iter().map(|value| OsString::from_iter([format!("--{key}=").as_ref(), value])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn defaults(system: &str, user: &str) -> Defaults {
        let folder = tempfile::tempdir().unwrap();
        let file = |(name, text): (&str, &str)| {
            std::fs::write(folder.path().join(name), text).unwrap();
            SettingsFile::read(folder.path().join(name)).unwrap()
        };
        let [system, user] = [("system", system), ("user", user)].map(file);
        Defaults::of(Some(system), Some(user))
    }

    /// The keys in force, each with its first value, and then the mistakes.
    fn outcome(system: &str, user: &str) -> String {
        let defaults = defaults(system, user);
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

    const LOCKING: &str = "locked = ['collector', 'raw', 'auto_pin']\ncollector = 'https://a'\nraw = true\n";

    #[test]
    fn the_users_file_cannot_change_a_locked_key() {
        let in_force = "locked collectorrawauto_pin; collector https://a; raw";
        assert_eq!(outcome(LOCKING, "collector = 'https://a'\nauto-pin = false"), in_force);
        let recipient = crate::ledger::sealed::generate_classic().1;
        for user in [
            "collector = false",
            "collector = 'https://b'",
            "auto-pin = 1",
            "locked = []",
            &format!("seal = '{recipient}'"),
        ] {
            let defaults = defaults(LOCKING, user);
            assert_eq!(defaults.shipping().unwrap().collector(), "https://a", "{user}");
            assert!(
                defaults.is_on("raw") && !defaults.is_on("seal") && !defaults.is_on("auto-pin"),
                "{user}"
            );
            assert_eq!(defaults.mistakes().count(), 1, "{user}");
        }
        assert!(outcome("locked = ['colector']", "").contains("did you mean 'collector'?"));
    }

    #[test]
    fn locked_pinning_keeps_its_ledger_and_all_its_settings() {
        let system = "locked = ['auto-pin']\nledger = '~/a'\nwitness = '~/w'\nauto-pin = 9";
        for user in ["ledger = '~/b'", "witness = false", "ns = 'other'"] {
            let in_force = "locked auto-pin; ledger ~/a; witness ~/w; auto-pin 9; line 1: ";
            assert!(outcome(system, user).starts_with(in_force), "{}", outcome(system, user));
        }
    }

    #[test]
    fn no_flag_changes_a_locked_key_or_drops_it() {
        let recipient = crate::ledger::sealed::generate_classic().1;
        let defaults = defaults(
            &format!("locked = ['seal', 'key', 'ledger']\nseal = '{recipient}'\nledger = '~/a'"),
            "",
        );
        let given = |flags: &[&str]| {
            Recording::augment_args(Command::new("")).no_binary_name(true).get_matches_from(flags)
        };
        let flags = given(&["--raw", "--ledger", "b", "--server", "shop"]);
        assert_eq!(defaults.locked_flags(&flags), ["ledger", "raw"]);
        // Without its key, `--auto-pin` does not go with the settings at all.
        let clashing = given(&["--raw", "--server", "shop", "--auto-pin", "1", "--key", "k"]);
        assert!(defaults.beneath(&clashing).is_err());
        for merged in [defaults.beneath(&flags).unwrap(), defaults.locked_beneath(&clashing).unwrap()] {
            assert_eq!(
                (merged.raw, merged.seal, merged.ledger),
                (false, vec![recipient.clone()], Some("~/a".into()))
            );
            assert_eq!(merged.server.unwrap(), "shop");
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
