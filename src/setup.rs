//! Gives one person keys and settings for a sealed, signed and rotating record. It only ever adds to what is there.

use std::path::{Path, PathBuf};
use std::{fs, io};

use age::secrecy::{ExposeSecret, SecretString};

use crate::diagnostics::{CommandError, ErrorKind};
use crate::evidence::{self, Signer};
use crate::ledger::location::{self, PathError};
use crate::ledger::sealed;
use crate::os::{files, git, host, text};
use crate::recorder::defaults::Defaults;

/// The keys' paths, from the folder of the settings.
const SEALING_KEY: &str = "keys/payloads.key";
const SIGNING_KEY: &str = "keys/signing.key";
/// A hook also signs at its session's end, and a proxy within a minute of any row.
const ROWS_BETWEEN_PINS: u64 = 100;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    NoHome(#[from] PathError),
    #[error("nothing was changed, since the settings have a mistake. Fix it, and run setup again. {0}")]
    Mistake(String),
    #[error("cannot use {}: {}; check that path, and run setup again", .0.display(), .1)]
    File(PathBuf, #[source] io::Error),
}

impl CommandError for SetupError {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::Mistake(_)) { ErrorKind::Finding } else { ErrorKind::CouldNotLook }
    }
}

pub struct UserSettings {
    pub path: PathBuf,
    defaults: Defaults,
}

impl UserSettings {
    pub fn read() -> Result<Self, SetupError> {
        let (path, defaults) = (Defaults::users_path()?, Defaults::read());
        let mistake = defaults.mistakes().next();
        mistake.map_or(Ok(Self { path, defaults }), |mistake| Err(SetupError::Mistake(mistake)))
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

    /// Adds each setting that neither file mentions, and makes the keys that those name. Returns the names of the new settings.
    pub fn complete(&self, seals: bool) -> Result<Vec<&'static str>, SetupError> {
        let mut settings = if seals && self.may_seal() { self.for_sealing()? } else { Vec::new() };
        settings.push(("rotate", quoted("daily")));
        settings.extend(self.for_signing()?);
        settings.retain(|(key, _)| !self.defaults.mentions(key));
        if !settings.is_empty() {
            prepend(&self.path, &settings).map_err(|error| SetupError::File(self.path.clone(), error))?;
        }
        Ok(settings.into_iter().map(|(key, _)| key).collect())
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
        // A key signs one ledger, so the settings must name that. Otherwise it would sign each that a flag names.
        let ledger = ("ledger", quoted(&location::default_path_in("~".into()).to_string_lossy()));
        if self.defaults.mentions("key") {
            return Ok(if self.defaults.is_on("key") { vec![ledger, auto_pin] } else { Vec::new() });
        }
        self.key(SIGNING_KEY, || {
            let host = host::name().replace(|char: char| !char.is_ascii_alphanumeric() && char != '.', "-");
            let signer = Signer::generate(&format!("{host}/{:08x}", rand::random::<u32>()));
            Ok(format!("{}\n", signer.map_err(io::Error::other)?.private_text()).into())
        })?;
        Ok(vec![ledger, ("key", quoted(SIGNING_KEY)), auto_pin])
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
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let saved = files::if_found(fs::read(&path))?.unwrap_or_default();
    let file = text::decode(&saved).map_err(io::Error::other)?;
    let line_end = if file.text.contains("\r\n") { "\r\n" } else { "\n" };
    let lines: String = settings.iter().map(|(key, value)| format!("{key} = {value}{line_end}")).collect();
    files::make_folders(files::folder(&path))?;
    files::replace(&path, &file.encoding.encode(&(lines + &file.text)), path.metadata().ok())
}
