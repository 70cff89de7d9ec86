//! Checks the recording flags, and turns them into a recorder's settings or into words for a config.

use std::collections::BTreeMap;

use clap::{ArgMatches, Command, FromArgMatches};

use super::Failure;
use super::stderr::{DIAGNOSTICS, warn};
use crate::clients::Flags;
use crate::ledger::sealed::Recipients;
use crate::protocol::{self, limits};
use crate::recorder::defaults::Defaults;
use crate::recorder::flags::Recording;
use crate::recorder::{AutoPin, Settings};

impl Recording {
    fn settings(self) -> Result<Settings, Failure> {
        if self.auto_pin.is_none() && (self.pin_args.witness.is_some() || self.pin_args.key.is_some()) {
            return Err(Failure::usage("--witness and --key go with --auto-pin N"));
        }
        let mut authority: BTreeMap<_, _> = self.authority.into_iter().collect();
        if !authority.is_empty() {
            if !authority.contains_key("principal") {
                return Err(Failure::usage("--authority needs principal=NAME too"));
            }
            authority.entry("time_source".into()).or_insert_with(|| "local".into());
        }
        // The scanner's offsets have 32 bits, so no frame can be larger. 0 asks for that largest size.
        let max_frame = self
            .max_frame
            .map(|bytes| u32::try_from(bytes).ok().filter(|&bytes| bytes > 0).unwrap_or(u32::MAX) as usize);
        // Clap would repeat a bad value, which may be the private key.
        let recipients = (!self.seal.is_empty())
            .then(|| Recipients::parse(&self.seal))
            .transpose()
            .map_err(|error| Failure::usage(format_args!("--seal: {error}")))?;
        let new_key = recipients.is_some().then_some(rand::random as fn() -> _);
        Ok(Settings {
            ledger: self.ledger,
            settings_ledger: None,
            server: self.server,
            session: self.session,
            max_frame: max_frame.unwrap_or(limits::DEFAULT_MAX_FRAME),
            fail_closed: self.fail_closed,
            changes: self.changes,
            diagnostics: DIAGNOSTICS,
            authority,
            policy_files: self.policy,
            files: None,
            rotate: self.rotate,
            auto_pin: self
                .auto_pin
                .map(|every| AutoPin { every, pinning: self.pin_args.pinning(crate::recorder::PIN_TIMEOUT) }),
            payloads: protocol::PayloadOptions { raw: self.raw, bind_inputs: self.bind_inputs, new_key },
            recipients,
            ships: false,
            fault: None,
        })
    }
}

/// The recording flags of one command line.
pub struct RecordingArgs {
    parsed: Recording,
    matches: ArgMatches,
}

impl RecordingArgs {
    /// What the flags ask for, with the settings files' defaults. Only a flag can be an error, so that no file stops a server.
    pub fn settings(self) -> Result<Settings, Failure> {
        let alone = self.parsed.settings()?;
        let defaults = Defaults::read();
        let Some(files) = defaults.declaration() else { return Ok(alone) };
        for mistake in defaults.mistakes() {
            warn(format_args!("{mistake} (recording goes on without it)"));
        }
        let locked_flags = defaults.locked_flags(&self.matches);
        for flag in &locked_flags {
            warn(format_args!("--{flag} is ignored, since the system's settings lock it"));
        }
        let merged = defaults.beneath(&self.matches).ok().and_then(|merged| merged.settings().ok());
        let flags_drop_seal = [("raw", alone.payloads.raw), ("bind-inputs", alone.payloads.bind_inputs)];
        let flags_drop_seal =
            flags_drop_seal.iter().any(|(flag, is_given)| *is_given && !locked_flags.contains(flag));
        let mut settings = merged.unwrap_or_else(|| {
            warn("the settings do not go with these flags, and are left out; `arcaeon-adapter status` lists them");
 defaults.locked_beneath(&self.matches).and_then(|locked| locked.settings().ok()).unwrap_or(alone)
        });
        if defaults.may_want_seal() && !flags_drop_seal {
            // A plain digest confirms a guess, and can never be erased. Without a recipient, the key of each digest is thrown away.
            settings.payloads.new_key = Some(rand::random);
        }
        Ok(Settings {
            files: Some(files),
            settings_ledger: defaults.ledger().ok(),
            ships: defaults.shipping().is_some(),
            ..settings
        })
    }

    /// For `selftest`, whose scratch ledgers must not be sealed or signed as the real one is.
    pub fn settings_of_flags_alone(self) -> Result<Settings, Failure> {
        self.parsed.settings()
    }

    /// The flags as `wrap` writes them into configs. It refuses those that a recorder would, and so cannot leave a server unable to start.
    pub fn flags(self) -> Result<Flags, Failure> {
        self.parsed.settings()?;
        Ok(Flags::from_matches(&self.matches))
    }
}

impl FromArgMatches for RecordingArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { parsed: Recording::from_arg_matches(matches)?, matches: matches.clone() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for RecordingArgs {
    fn augment_args(command: Command) -> Command {
        Recording::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Recording::augment_args_for_update(command)
    }
}
