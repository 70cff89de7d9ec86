//! The start of a session: choosing its ledger, and writing `session_begin`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::command::redact;
use crate::diagnostics::Diagnostics;
use crate::fault::Fault;
use crate::format::{Common, Event, Fields, Key, RowId, Seam};
use crate::json::{Canon, Scanner, string};
use crate::ledger::inflight::{Header, SessionOwner};
use crate::ledger::write::{Blocked, SessionLog};
use crate::ledger::{Location, location};
use crate::os::clock;
use crate::protocol;

/// What the recording flags ask for, on any seam.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub ledger: Option<PathBuf>,
    pub server: Option<String>,
    pub session: Option<String>,
    pub max_frame: usize,
    pub fail_closed: bool,
    pub authority: BTreeMap<String, String>,
    pub auto_pin: Option<super::AutoPin>,
    pub diagnostics: Diagnostics,
    pub observe: protocol::Options,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot record to {}: {cause}", path.display())]
pub struct Unusable {
    pub path: PathBuf,
    pub cause: String,
}

/// The ledger that a session writes to.
pub struct Chosen {
    pub location: Location,
    /// It is the default one, because the one asked for is unusable.
    pub fell_back: bool,
}

fn usable(path: Result<PathBuf, location::PathError>, asked: &Path) -> Result<Location, Unusable> {
    let location =
        Location::new(&path.map_err(|error| Unusable { path: asked.into(), cause: error.to_string() })?);
    location.probe().map_err(|error| Unusable { path: location.path.clone(), cause: error.to_string() })?;
    Ok(location)
}

impl Settings {
    /// The ledger asked for or, unless `fail_closed`, the default one in its place.
    pub fn choose_ledger(&self) -> Result<Chosen, Unusable> {
        let default = || usable(location::default_path(), Path::new("the default ledger"));
        let Some(asked) = &self.ledger else {
            return default().map(|location| Chosen { location, fell_back: false });
        };
        let in_root = |path: &PathBuf| {
            path.is_relative() && std::env::current_dir().is_ok_and(|cwd| cwd.parent().is_none())
        };
        let chosen = match location::expand(asked) {
            // GUI clients start servers in `/`, and nobody who wrote a relative path meant that folder.
            Ok(path) if in_root(&path) => {
                Err(Unusable { path, cause: "it is relative, and the working directory is the root".into() })
            }
            path => usable(path, asked),
        };
        match chosen {
            Ok(location) => Ok(Chosen { location, fell_back: false }),
            Err(unusable) if self.fail_closed => Err(unusable),
            Err(unusable) => {
                let Ok(location) = default() else { return Err(unusable) };
                self.diagnostics.emit(format_args!(
                    "{unusable}; recording to {} instead. Give --ledger a full path to a writable file.",
                    location.path.display()
                ));
                Ok(Chosen { location, fell_back: true })
            }
        }
    }

    fn asked(&self) -> Option<Location> {
        self.ledger
            .as_deref()
            .map_or_else(location::default_path, location::expand)
            .ok()
            .map(|path| Location::new(&path))
    }

    /// The ledgers that [`Settings::choose_ledger`] may choose, untouched.
    pub fn ledgers(&self) -> impl Iterator<Item = Location> {
        self.asked().into_iter().chain(location::default_path().ok().map(|path| Location::new(&path)))
    }

    /// How to pin `location`. Keys and pins belong to the ledger that was asked for, so a fallback gets none.
    pub fn auto_pin_for(&self, location: &Location) -> Option<super::AutoPin> {
        let auto_pin = self.auto_pin.clone()?;
        if self.asked().is_some_and(|asked| asked.path == location.path) {
            return Some(auto_pin);
        }
        self.diagnostics.emit(
            "--auto-pin is off for this session: its key and pins belong to the ledger that could not be used",
        );
        None
    }

    /// The header of a new session, under `label` unless the user named the server.
    pub fn header(&self, seam: Seam, label: String) -> Header {
        let common = Common::new(seam, self.server.clone().unwrap_or(label), self.session.clone());
        let owner = if seam == Seam::Hook { SessionOwner::Harness } else { SessionOwner::Process };
        Header::new(Common { authority: self.authority.clone(), ..common }, owner, self.fail_closed)
    }

    /// Adds `session_begin`, with the seam's own fields in `subject`.
    pub fn push_begin(&self, log: &mut SessionLog, subject: &Fields, fell_back: bool) {
        let row = log.rows.push(Event::SessionBegin, clock::now(), None);
        row.text(Key::AdapterVersion, env!("CARGO_PKG_VERSION")).text(Key::LedgerBackend, "rust-native/1");
        row.extend(subject.all());
        if let Ok(cwd) = std::env::current_dir() {
            row.bytes(Key::Cwd, cwd.as_os_str().as_encoded_bytes());
        }
        row.number(Key::Pid, std::process::id()).flag(Key::RawPayloads, self.observe.raw);
        if self.fail_closed {
            row.flag(Key::FailClosed, true);
        }
        if let Some(asked) = self.ledger.as_ref().filter(|_| fell_back) {
            row.bytes(Key::LedgerRequested, asked.as_os_str().as_encoded_bytes());
        }
    }

    /// A command line as it may be recorded, and the fields that record it.
    pub fn describe(&self, command: &[OsString]) -> (Vec<String>, Fields) {
        let words: Vec<_> = command.iter().map(|word| string::visible(word.as_encoded_bytes())).collect();
        let mut redacted = redact::command(&words);
        if self.observe.fault == Some(Fault::NoRedaction) {
            redacted.words = words.iter().map(|word| word.to_string()).collect();
        }
        let mut fields = Fields::default();
        let repaired = command.iter().any(|word| word.to_str().is_none());
        let recorded = serde_json::json!(redacted.words);
        fields.json(Key::Command, &recorded, repaired);
        if let Ok(value) = Scanner::default().scan(recorded.to_string().as_bytes()) {
            fields.digest(Key::CommandDigest, &Canon::default().digest(value));
        }
        fields.number(Key::CommandRedactions, redacted.count);
        (redacted.words, fields)
    }
}

/// Opens a session and writes its first row. Fails only with `fail_closed`: otherwise rows wait for a ledger
/// that cannot be written yet, and the observer thread says so.
pub fn begin(settings: &Settings, header: Header, subject: &Fields) -> Result<SessionLog, Unusable> {
    let chosen = match settings.choose_ledger() {
        // A path that cannot be worked out must not be made as it is spelled.
        Err(_) if !settings.fail_closed => {
            Chosen { location: settings.asked().unwrap_or_else(Location::nowhere), fell_back: false }
        }
        chosen => chosen?,
    };
    let mut log = SessionLog::new(chosen.location, header);
    settings.push_begin(&mut log, subject, chosen.fell_back);
    let reach = log.commit(&BTreeMap::<RowId, Fields>::new());
    let failure = match (reach.ledger, reach.inflight) {
        (Err(Blocked::Io(error)), _) | (_, Err(error)) if settings.fail_closed => error,
        _ => return Ok(log),
    };
    let path = log.location().path.clone();
    log.withdraw();
    Err(Unusable { path, cause: failure.to_string() })
}
