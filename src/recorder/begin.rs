//! The start of a session: its common fields, and its `session_begin` row.

use super::settings::{ChosenLedger, Settings, UnusableLedger};
use super::{policy_pins, seal};
use crate::format::sealed::Records;
use crate::format::{Common, Event, Fields, Gaps, Key, OpenRows, Rows, Seam};
use crate::json::Digest;
use crate::ledger::Location;
use crate::ledger::inflight::{Header, SessionOwner};
use crate::ledger::spool::Spool;
use crate::ledger::write::{Blocked, SessionLog};
use crate::os::{clock, host};

/// What a seam says of the session that it begins.
pub struct NewSession {
    pub seam: Seam,
    /// The `server` of its rows, unless `--server` names one.
    pub label: String,
    /// The fields of `session_begin` that say what is recorded, such as the server's command.
    pub subject: Fields,
    /// The sealed payloads that `subject` names.
    pub sealed: Records,
}

/// How a seam keeps a kill from losing a call that it has forwarded. `--fail-closed` does that by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterKill {
    /// The seam copies the client's bytes to a spool. Where there can be none, it saves first.
    Spools,
    /// The seam forwards a call only once that is saved.
    SavesFirst,
    MayLoseCalls,
}

impl NewSession {
    pub fn new(seam: Seam, label: String, subject: Fields) -> Self {
        Self { seam, label, subject, sealed: Records::default() }
    }

    /// Opens a session that lasts as long as this process, and commits its first row.
    ///
    /// This fails only with `fail_closed`. Otherwise rows wait for a ledger that cannot be written yet, and the
    /// observer thread says so.
    pub fn open(self, settings: &Settings, after_kill: AfterKill) -> Result<SessionLog, UnusableLedger> {
        let chosen = match settings.choose_ledger(&settings.source(self.seam, &self.label, None)) {
            // `--ledger '${UNSET}/a'` must not make a folder of that name, so it goes nowhere.
            Err(_) if !settings.fail_closed => ChosenLedger {
                location: settings.requested_ledger().unwrap_or_else(Location::nowhere),
                is_fallback: false,
            },
            chosen => chosen?,
        };
        let mut log = self.new_log(settings, chosen.location.clone(), after_kill);
        self.add_begin_row(settings, &chosen, &mut log);
        let result = log.commit(&OpenRows::default());
        let cause = match (result.ledger, result.inflight) {
            (Err(Blocked::Io(error)), _) if settings.fail_closed => error.to_string(),
            (_, Err(error)) if settings.fail_closed => error.to_string(),
            _ => return Ok(log),
        };
        log.withdraw();
        Err(UnusableLedger::new(&chosen.location.path, cause))
    }

    fn new_log(&self, settings: &Settings, location: Location, after_kill: AfterKill) -> SessionLog {
        let mut header = self.header(settings, SessionOwner::Process);
        if settings.fail_closed || after_kill == AfterKill::MayLoseCalls {
            return SessionLog::new(location, header);
        }
        let create = || Spool::create(&location.path, header.common.id(), settings.recipe()).ok();
        match (after_kill == AfterKill::Spools).then(create).flatten() {
            Some(spool) => SessionLog::new(location, header).with_spool(spool),
            None => {
                header.boot = host::boot_id();
                SessionLog::new(location, header)
            }
        }
    }

    pub fn header(&self, settings: &Settings, owner: SessionOwner) -> Header {
        let server = settings.server.as_ref().unwrap_or(&self.label).clone();
        let mut common = Common::new(self.seam, server, settings.session.clone(), uuid::Uuid::new_v4());
        common.authority = settings.authority.clone();
        Header::new(common, owner, settings.fail_closed)
    }

    pub fn add_begin_row(&self, settings: &Settings, ledger: &ChosenLedger, log: &mut SessionLog) {
        let mut rows = Rows::default();
        let row = rows.push(Event::SessionBegin, clock::now(), None);
        row.text(Key::AdapterVersion, env!("CARGO_PKG_VERSION")).text(Key::LedgerBackend, "rust-native/1");
        row.extend(self.subject.all());
        if let Ok(cwd) = std::env::current_dir() {
            row.bytes(Key::Cwd, cwd.as_os_str().as_encoded_bytes());
        }
        row.number(Key::Pid, std::process::id()).flag(Key::RawPayloads, settings.payloads.raw);
        if let Some(recipients) = &settings.recipients {
            // A post-quantum recipient is three times as long as a row.
            let digests = recipients.texts.iter().map(|text| Digest::of_bytes(text.as_bytes()).to_string());
            row.json(Key::SealedTo, &digests.collect(), false);
        }
        if !settings.policy_files.is_empty() {
            row.json(Key::PolicyPins, &policy_pins::of(&settings.policy_files, settings.diagnostics), false);
        }
        if let Some(files) = &settings.files {
            row.json(Key::SettingsFiles, files, false);
        }
        row.flag_if(Key::FailClosed, settings.fail_closed);
        if let Some(requested) = settings.ledger.as_ref().filter(|_| ledger.is_fallback) {
            row.bytes(Key::LedgerRequested, requested.as_os_str().as_encoded_bytes());
        }
        let mut gaps = Gaps::default();
        // The observer thread explains a side file that cannot be written, at the first call that it affects.
        let _ = seal::store(&self.sealed, settings.recipients.as_ref(), log, &mut gaps);
        log.add(&mut rows, gaps);
    }
}
