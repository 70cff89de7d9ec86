//! The flags that every seam shares, and that `wrap` writes into configs.

use std::path::PathBuf;

use super::Failure;
use super::pin::PinArgs;
use crate::clients::Flags;
use crate::protocol::{self, limits};
use crate::recorder::{AutoPin, Settings};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Recording")]
pub struct Recording {
    /// The ledger to append to [default: your per-user ledger]
    #[arg(long, value_name = "PATH")]
    ledger: Option<PathBuf>,
    /// The server's name in each row [default: taken from its command]
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The session's id [default: a new UUID]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Keep arguments and results in the rows, not only their digests
    #[arg(long)]
    raw: bool,
    /// Larger frames are relayed and counted, not recorded [default: 67108864]
    #[arg(long, value_name = "BYTES")]
    max_frame: Option<u64>,
    /// Record each request on disk before the server sees it, and stop if that fails
    #[arg(long)]
    fail_closed: bool,
    /// Stamp each row with principal=NAME, and optionally capability_version= and time_source=
    #[arg(long, value_name = "KEY=VALUE", value_parser = authority)]
    authority: Vec<(String, String)>,
    /// Add to each call an artefact that binds its arguments
    #[arg(long)]
    bind_inputs: bool,
    /// Pin every N rows, within a minute of any row, and at exit
    #[arg(long, value_name = "N", requires = "pin_target", value_parser = clap::value_parser!(u64).range(1..))]
    auto_pin: Option<u64>,
    #[command(flatten)]
    pin_args: PinArgs,
}

fn authority(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key @ ("principal" | "capability_version" | "time_source"), value)) if !value.is_empty() => {
            Ok((key.into(), value.into()))
        }
        _ => Err("give principal=NAME, capability_version=VERSION or time_source=SOURCE"),
    }
}

impl Recording {
    pub fn settings(self) -> Result<Settings, Failure> {
        if self.auto_pin.is_none() && (self.pin_args.witness.is_some() || self.pin_args.key.is_some()) {
            return Err(Failure::usage("--witness and --key go with --auto-pin N"));
        }
        let mut authority: std::collections::BTreeMap<_, _> = self.authority.into_iter().collect();
        if !authority.is_empty() {
            authority
                .get("principal")
                .ok_or_else(|| Failure::usage("--authority needs principal=NAME too"))?;
            authority.entry("time_source".into()).or_insert_with(|| "local".into());
        }
        // The scanner's offsets have 32 bits, and 0 stands for as much as can be.
        let max_frame = self
            .max_frame
            .map(|bytes| u32::try_from(bytes).ok().filter(|&bytes| bytes > 0).unwrap_or(u32::MAX) as usize);
        Ok(Settings {
            ledger: self.ledger,
            server: self.server,
            session: self.session,
            max_frame: max_frame.unwrap_or(limits::DEFAULT_MAX_FRAME),
            fail_closed: self.fail_closed,
            authority,
            auto_pin: self.auto_pin.map(|every| AutoPin {
                every,
                pinning: self.pin_args.pinning(crate::recorder::PIN_PATIENCE),
            }),
            observe: protocol::Options { raw: self.raw, bind_inputs: self.bind_inputs, fault: None },
        })
    }

    /// The same flags, to stand in a config. Paths become absolute, since a client starts servers anywhere.
    pub fn flags(self) -> Result<Flags, Failure> {
        self.clone().settings()?;
        let absolute = |path: PathBuf| {
            let starts_with_variable = path.to_string_lossy().starts_with(['$', '%']);
            let expanded = || std::path::absolute(crate::ledger::location::expand(&path).ok()?).ok();
            (!starts_with_variable).then(expanded).flatten().unwrap_or(path).to_string_lossy().into_owned()
        };
        let number = |number: Option<u64>| number.map(|number| number.to_string());
        let valued = [
            ("--server", self.server),
            ("--ledger", self.ledger.map(absolute)),
            ("--session", self.session),
            ("--max-frame", number(self.max_frame)),
            ("--auto-pin", number(self.auto_pin)),
            ("--witness", self.pin_args.witness.map(absolute)),
            ("--ns", self.pin_args.ns),
            ("--key", self.pin_args.key.map(absolute)),
            ("--trust", self.pin_args.trust.map(absolute)),
        ];
        let authority =
            self.authority.into_iter().map(|(key, value)| ("--authority", Some(format!("{key}={value}"))));
        let switches =
            [("--raw", self.raw), ("--fail-closed", self.fail_closed), ("--bind-inputs", self.bind_inputs)];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| (name, None));
        let all = valued.into_iter().filter(|(_, value)| value.is_some()).chain(authority).chain(switches);
        Ok(Flags(all.map(|(name, value)| (name.into(), value)).collect()))
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    /// `unwrap` would not know an entry with a flag that `Flags` cannot read.
    #[test]
    fn every_flag_is_written_into_configs_and_read_back() {
        let command = Recording::augment_args(clap::Command::new("test"));
        let words = |flag: &clap::Arg| {
            let value = if flag.get_id() == "authority" { "principal=x" } else { "1" };
            [format!("--{}", flag.get_long().unwrap())]
                .into_iter()
                .chain(flag.get_action().takes_values().then(|| value.into()))
        };
        let given: Vec<String> = command.get_arguments().flat_map(words).collect();
        let matches = command.clone().no_binary_name(true).get_matches_from(&given);
        let flags = Recording::from_arg_matches(&matches).unwrap().flags().unwrap();
        assert_eq!(Flags::parse(&flags.words().collect::<Vec<_>>()), (flags, given.len()));
    }
}
