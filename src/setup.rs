//! Gives one person keys and settings for a sealed, signed and rotating record. It only ever adds to what is there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use age::secrecy::{ExposeSecret, SecretString};

use crate::clients::Coverage;
use crate::diagnostics::{CommandError, ErrorKind};
use crate::evidence::{self, Signer};
use crate::ledger::location::{self, PathError};
use crate::ledger::sealed;
use crate::os::{files, git, host, text};
use crate::recorder::defaults::{Defaults, Shipping};

/// The keys' paths, from the folder of the settings.
const SEALING_KEY: &str = "keys/payloads.key";
const SIGNING_KEY: &str = "keys/signing.key";
const TOKEN: &str = "keys/enrol.token";
const CERTIFICATE: &str = "keys/collector.pem";
/// A hook also signs at its session's end, and a proxy within a minute of any row.
const ROWS_BETWEEN_PINS: u64 = 100;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    NoHome(#[from] PathError),
    #[error("nothing was changed, since the settings have a mistake. Fix it, and run setup again. {0}")]
    Mistake(String),
    #[error(
        "nothing was changed, since the settings name another collector or another machine, or lock that key. `arcaeon-adapter status` shows where"
    )]
    OtherCollector,
    #[error("cannot use {}: {}; check that path, and run setup again", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
}

impl CommandError for SetupError {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::Mistake(_) | Self::OtherCollector) {
            ErrorKind::Finding
        } else {
            ErrorKind::CouldNotLook
        }
    }
}

pub struct UserSettings {
    pub path: PathBuf,
    defaults: Defaults,
    /// The ledger that the settings name. If they name none, it is the one that all recorders write, or else the default one.
    pub ledger: PathBuf,
    /// A recorder's own flags sign that ledger.
    is_signed_by_flags: bool,
}

impl UserSettings {
    /// `recorders` are the entries that `wrap` has made before.
    pub fn read(recorders: &[&Coverage]) -> Result<Self, SetupError> {
        let (path, defaults) = (Defaults::users_path()?, Defaults::read());
        defaults.mistakes().next().map_or(Ok(()), |mistake| Err(SetupError::Mistake(mistake)))?;
        let in_use = BTreeSet::from_iter(recorders.iter().filter_map(|entry| entry.ledger.as_ref()));
        let sole = in_use
            .first()
            .filter(|ledger| in_use.len() == 1 && ledger.is_absolute() && !defaults.mentions("ledger"));
        let ledger = sole.map_or_else(|| defaults.ledger(), |&ledger| Ok(ledger.clone()))?;
        let is_signed_by_flags = recorders.iter().any(|entry| {
            entry.ledger.as_ref() == Some(&ledger)
                && entry.pinning.as_ref().is_some_and(|pinning| pinning.key.is_some())
        });
        Ok(Self { path, defaults, ledger, is_signed_by_flags })
    }

    /// Whether a key that the settings do not name signs the ledger. A second key would replace its checkpoints, which others may rely on.
    pub fn has_other_signer(&self) -> bool {
        let first_line = |path: &Path| Some(evidence::read_text(path).ok()?.lines().next()?.to_owned());
        let own = first_line(&self.beside(SIGNING_KEY)).and_then(|text| text.parse::<Signer>().ok());
        let is_others = |origin: String| own.is_none_or(|own| own.verifier.name != origin);
        !self.defaults.mentions("key")
            && (self.is_signed_by_flags
                || first_line(&evidence::checkpoint_path(&self.ledger)).is_some_and(is_others))
    }

    /// Whether the settings leave it open what to keep of payloads.
    pub fn may_seal(&self) -> bool {
        !(self.defaults.mentions("seal") || self.defaults.is_on("raw") || self.defaults.is_on("bind-inputs"))
    }

    pub fn keys_folder(&self) -> PathBuf {
        files::folder(&self.beside(SIGNING_KEY)).into()
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// Checks, before anything is changed, that the settings can be made to say this.
    pub fn check_shipping(&self, shipping: &Shipping) -> Result<(), SetupError> {
        let in_force = self.defaults.shipping().map(|in_force| in_force.collector());
        let name = self.defaults.shipping().and_then(|in_force| in_force.machine);
        let is_renamed = name.zip(shipping.machine.as_ref()).is_some_and(|(name, wanted)| name != *wanted);
        if is_renamed || (self.defaults.mentions("collector") && in_force != Some(shipping.collector())) {
            return Err(SetupError::OtherCollector);
        }
        let mut files = shipping.token.iter().chain(&shipping.ca);
        files.try_for_each(|path| {
            path.metadata().map(drop).map_err(|error| SetupError::File(path.clone(), error))
        })
    }

    /// The token and the certificate are copied beside the keys, since the user may well delete the files that they were handed in.
    fn for_shipping(&self, shipping: &Shipping) -> Result<Vec<(&'static str, String)>, SetupError> {
        let mut settings = vec![("collector", quoted(&shipping.collector()))];
        for (key, name, given) in
            [("collector-token", TOKEN, &shipping.token), ("collector-ca", CERTIFICATE, &shipping.ca)]
        {
            if let Some(given) = given {
                let text =
                    evidence::read_text(given).map_err(|error| SetupError::File(given.clone(), error))?;
                let copy = self.beside(name);
                let copied = git::make_ignored_folder(files::folder(&copy))
                    .and_then(|()| files::replace(&copy, text.as_bytes(), None));
                copied.map_err(|error| SetupError::File(copy, error))?;
                settings.push((key, quoted(name)));
            }
        }
        settings.extend(shipping.machine.as_ref().map(|machine| ("machine", quoted(machine.as_str()))));
        Ok(settings)
    }

    /// Adds each setting that neither file mentions, and makes the keys that those name. Returns the names of the new settings.
    pub fn complete(
        &self,
        seals: bool,
        shipping: Option<&Shipping>,
    ) -> Result<Vec<&'static str>, SetupError> {
        let mut settings = if seals && self.may_seal() { self.for_sealing()? } else { Vec::new() };
        settings.extend([("changes", true.to_string()), ("rotate", quoted("daily"))]);
        // Settings that pin and name no ledger do so for every ledger, and would stop once they named one.
        if self.defaults.mentions("ledger") || !self.defaults.is_on("auto-pin") {
            settings.push(("ledger", quoted(&self.ledger_from_home()?)));
            settings.extend(self.for_signing()?);
        }
        settings
            .extend(shipping.map(|shipping| self.for_shipping(shipping)).transpose()?.into_iter().flatten());
        settings.retain(|(key, _)| !self.defaults.mentions(key));
        if !settings.is_empty() {
            prepend(&self.path, &settings).map_err(|error| SetupError::File(self.path.clone(), error))?;
        }
        Ok(settings.into_iter().map(|(key, _)| key).collect())
    }

    /// A key signs one ledger, so the settings must name that. Otherwise it would sign each that a flag names.
    fn ledger_from_home(&self) -> Result<String, PathError> {
        let short = self.ledger.strip_prefix(location::home()?).map(|rest| Path::new("~").join(rest));
        Ok(short.as_ref().unwrap_or(&self.ledger).to_string_lossy().into())
    }

    /// If the user has named an identity, payloads are sealed to that.
    fn for_sealing(&self) -> Result<Vec<(&'static str, String)>, SetupError> {
        let path = match self.defaults.identities().into_iter().next() {
            Some(named) => named,
            None => self.key(SEALING_KEY, || Ok(sealed::generate_classic().0))?,
        };
        let recipient = evidence::read_text(&path).and_then(|text| {
            sealed::recipients_of(&text)
                .into_iter()
                .next()
                .ok_or_else(|| io::Error::other("it holds no age identity"))
        });
        let recipient = recipient.map_err(|error| SetupError::File(path, error))?;
        Ok(vec![("seal", quoted(&recipient)), ("identity", quoted(SEALING_KEY))])
    }

    fn for_signing(&self) -> Result<Vec<(&'static str, String)>, SetupError> {
        let auto_pin = ("auto-pin", ROWS_BETWEEN_PINS.to_string());
        if self.defaults.mentions("key") || self.has_other_signer() {
            return Ok(Vec::from_iter(self.defaults.is_on("key").then_some(auto_pin)));
        }
        self.key(SIGNING_KEY, || {
            let host = host::name().replace(|char: char| !char.is_ascii_alphanumeric() && char != '.', "-");
            let signer = Signer::generate(&format!("{host}/{:08x}", rand::random::<u32>()));
            Ok(format!("{}\n", signer.map_err(io::Error::other)?.private_text()).into())
        })?;
        Ok(vec![("key", quoted(SIGNING_KEY)), auto_pin])
    }

    /// The path of one of the keys. The key is made unless it is there.
    fn key(
        &self,
        name: &str,
        generate: impl FnOnce() -> io::Result<SecretString>,
    ) -> Result<PathBuf, SetupError> {
        let path = self.beside(name);
        let made = git::make_ignored_folder(files::folder(&path))
            .and_then(|()| files::write_key(&path, generate()?.expose_secret()));
        match made {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists || !path.is_file() => {
                Err(SetupError::File(path, error))
            }
            _ => Ok(path),
        }
    }
}

fn quoted(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

/// Puts settings at the top of a file, where they cannot fall into a table. The rest keeps its bytes, and a link stays one.
fn prepend(path: &Path, settings: &[(&str, String)]) -> io::Result<()> {
    let path = if path.is_symlink() { path.canonicalize()? } else { path.into() };
    let saved = files::if_found(fs::read(&path))?.unwrap_or_default();
    let file = text::decode(&saved).map_err(io::Error::other)?;
    let line_end = if file.text.contains("\r\n") { "\r\n" } else { "\n" };
    let lines: String = settings.iter().map(|(key, value)| format!("{key} = {value}{line_end}")).collect();
    files::make_folders(files::folder(&path))?;
    files::replace(&path, &file.encoding.encode(&(lines + &file.text)), path.metadata().ok())
}
