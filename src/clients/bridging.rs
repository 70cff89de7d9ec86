//! The part of `wrap` and `unwrap` that concerns remote servers.

use std::path::PathBuf;

use super::config::Config;
use super::document::Syntax;
use super::entry::{ServerEntry, Transport};
use super::flags::Flags;
use super::remote::{self, BridgeCall, Bridged, Members, UrlPolicies};
use super::search::ConfigFile;
use crate::remote::proxies::KnownProxy;

/// Whether one remote entry may become a bridge. It holds only for the entry as it was when its server was tried.
#[derive(Clone)]
pub struct RemoteVerdict {
    file: PathBuf,
    path: Vec<String>,
    members: Members,
    refusal: Option<String>,
}

impl RemoteVerdict {
    pub fn new(file: &ConfigFile, entry: &ServerEntry, refusal: Option<String>) -> Self {
        Self { file: file.path.clone(), path: entry.path.clone(), members: entry.members.clone(), refusal }
    }

    pub fn is_for(&self, file: &ConfigFile, entry: &ServerEntry) -> bool {
        self.file == file.path && self.path == entry.path
    }

    /// The text with the entry made a bridge, or why it stays.
    pub fn apply(
        &self,
        text: &str,
        file: &ConfigFile,
        entry: &ServerEntry,
        program: &str,
        flags: Flags,
    ) -> Result<String, String> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let changed = || "it was changed meanwhile; try again".to_owned();
        if self.members != entry.members {
            return Err(changed());
        }
        let bridged = Bridged::of(&entry.members, file)?.members(program, flags);
        remote::edit(text, Syntax::of(&file.path), &entry.path, &entry.members, &bridged).ok_or_else(changed)
    }
}

impl ServerEntry {
    pub fn is_remote_or_bridged(&self) -> bool {
        matches!(self.transport, Transport::Remote | Transport::Bridge)
    }

    /// Whether the entry is remote, and does not go through a running `http` already.
    pub fn is_bridgeable(&self) -> bool {
        self.transport == Transport::Remote && !self.proxy().is_some_and(|proxy| proxy.is_running)
    }

    /// The `http` that its URL points at.
    pub(super) fn proxy(&self) -> Option<KnownProxy> {
        KnownProxy::at(remote::url_of(&self.members)?.1)
    }

    pub(super) fn bridge_call(&self) -> Option<BridgeCall> {
        (self.transport == Transport::Bridge).then(|| BridgeCall::of(&self.words))
    }

    /// Whether this is the entry's name, or the name that its bridge goes by.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name() == name || self.bridge_call().is_some_and(|call| call.flags.get("--server") == Some(name))
    }

    /// Why a remote entry must stay as it is, whatever its server would say.
    pub fn objection(&self, file: &ConfigFile, policies: &UrlPolicies) -> Option<String> {
        Bridged::of(&self.members, file).err().or_else(|| policies.objection(file))
    }

    /// The entry's command, or for a remote entry its URL without secrets.
    pub fn shown_words(&self) -> Vec<String> {
        match remote::url_of(&self.members) {
            Some((_, url)) if self.transport == Transport::Remote => vec![remote::shown_url(url)],
            _ => self.words.clone(),
        }
    }

    pub(super) fn was_bridged_by_wrap(&self) -> bool {
        self.transport == Transport::Bridge && remote::has_way_back(&self.members)
    }

    /// The remote entry that `wrap` made this bridge of, with any later edits.
    pub(super) fn restored(&self, file: &ConfigFile) -> Option<Members> {
        remote::restored(&self.members, &self.bridge_call()?, Syntax::of(&file.path))
    }
}

/// The text with one of the config's entries given these members. It stays as it is if that cannot be done.
pub fn with_members(text: String, config: &Config, entry: &ServerEntry, members: &Members) -> String {
    remote::edit(&text, Syntax::of(&config.file.path), &entry.path, &entry.members, members).unwrap_or(text)
}
