//! The settings that are no recording flags. They are defined as flags would be, so that one check serves all settings.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::{Arg, ArgAction, value_parser};
use http::Uri;

use crate::format::{Age, MachineName};
use crate::ledger::location;
use crate::net;

pub const IDENTITY: &str = "identity";
pub const LOCKED: &str = "locked";
pub const COLLECTOR: &str = "collector";
pub const COLLECTOR_TOKEN: &str = "collector-token";
pub const COLLECTOR_CA: &str = "collector-ca";
pub const MACHINE: &str = "machine";
pub const KEEP_ROWS: &str = "keep-rows";
pub const KEEP_PAYLOADS: &str = "keep-payloads";

pub static OTHER_SETTINGS: LazyLock<[Arg; 8]> = LazyLock::new(|| {
    let setting = |name| Arg::new(name).long(name).action(ArgAction::Set);
    [
        setting(IDENTITY).action(ArgAction::Append).value_parser(value_parser!(PathBuf)),
        setting(LOCKED).action(ArgAction::Append),
        setting(COLLECTOR).value_parser(collector_url),
        setting(COLLECTOR_TOKEN).value_parser(value_parser!(PathBuf)),
        setting(COLLECTOR_CA).value_parser(value_parser!(PathBuf)),
        setting(MACHINE).value_parser(value_parser!(MachineName)),
        setting(KEEP_ROWS).value_parser(value_parser!(Age)),
        setting(KEEP_PAYLOADS).value_parser(value_parser!(Age)),
    ]
});

/// Rows and credentials cross a network only under TLS.
pub fn collector_url(text: &str) -> Result<Uri, String> {
    let url = net::parse_url(text)?;
    if url.scheme_str() == Some("http") && !url.host().is_some_and(net::is_loopback) {
        return Err("a collector on another machine needs https://".into());
    }
    if url.query().is_some() || url.authority().is_some_and(|authority| authority.as_str().contains('@')) {
        return Err("give the URL that `collect` printed, with no login and no query".into());
    }
    Ok(url)
}

/// Where a machine ships, and what it keeps of that.
#[derive(Clone, Debug, PartialEq)]
pub struct Shipping {
    pub url: Uri,
    pub token: Option<PathBuf>,
    /// A root certificate to trust for the collector.
    pub ca: Option<PathBuf>,
    pub machine: Option<MachineName>,
    pub keep_rows: Option<Age>,
    pub keep_payloads: Option<Age>,
}

impl Shipping {
    /// `value` gives the settings that are in force, which have been checked. `None` without a collector.
    pub(super) fn of<'a>(value: impl Fn(&str) -> Option<&'a String>) -> Option<Self> {
        let path =
            |key| value(key).map(|path| location::expand(Path::new(path)).unwrap_or_else(|_| path.into()));
        Some(Self {
            url: value(COLLECTOR)?.parse().ok()?,
            token: path(COLLECTOR_TOKEN),
            ca: path(COLLECTOR_CA),
            machine: value(MACHINE).and_then(|name| name.parse().ok()),
            keep_rows: value(KEEP_ROWS).and_then(|age| age.parse().ok()),
            keep_payloads: value(KEEP_PAYLOADS).and_then(|age| age.parse().ok()),
        })
    }

    /// The URL without a slash at its end.
    pub fn collector(&self) -> String {
        self.url.to_string().trim_end_matches('/').into()
    }
}
