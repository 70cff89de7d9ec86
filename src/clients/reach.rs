//! For `wrap --remote`: which remote entries may become bridges. One may only once the bridge has reached its server.

use std::panic::resume_unwind;

use super::bridging::RemoteVerdict;
use super::config::Config;
use super::entry::ServerEntry;
use super::remote::{UrlPolicies, reasons};
use super::rewrite::WrapRequest;
use super::search::{ConfigFile, ConfigScope, Search};
use super::shell::shell_line;
use super::switches::Switches;
use crate::net::fetch::Blocking;
use crate::remote::RemoteServer;
use crate::remote::login::Authorization;
use crate::seam::bridge::probe;

/// Servers are tried this many at a time.
const SIDE_BY_SIDE: usize = 16;

struct Candidate<'a> {
    file: &'a ConfigFile,
    entry: &'a ServerEntry,
    /// The user has asked for it by its name.
    is_named: bool,
    /// Why it must stay, whatever its server would say.
    objection: Option<String>,
}

enum Refusal {
    NeedsLogin(String),
    Other(String),
}

/// A verdict for each remote entry that is selected, is not switched off, and is not recorded by `http` already.
///
/// `on_start` gets the number of servers that are about to be tried. `offer_login` returns whether the user has logged in.
pub fn verdicts(
    search: &Search,
    files: &[ConfigFile],
    request: &WrapRequest,
    on_start: impl FnOnce(usize),
    offer_login: impl Fn(&ConfigFile, &ServerEntry) -> bool,
) -> Vec<RemoteVerdict> {
    let (policies, switches) = (UrlPolicies::read(search), Switches::read(search));
    // A file that cannot be read is reported when it is to be rewritten.
    let read: Vec<_> = files.iter().filter_map(|file| Config::read(file.clone()).ok()).collect();
    let mut candidates = Vec::new();
    for Config { file, entries, .. } in &read {
        for entry in entries.iter().filter(|entry| entry.is_bridgeable()) {
            let is_named = request.only.iter().any(|name| name == entry.name());
            if is_named || (request.only.is_empty() && !switches.is_off(file, entry)) {
                let objection = entry.objection(file, &policies);
                candidates.push(Candidate { file, entry, is_named, objection });
            }
        }
    }
    if request.dry_run {
        let untried = |Candidate { file, entry, objection, .. }| RemoteVerdict::new(file, entry, objection);
        return candidates.into_iter().map(untried).collect();
    }
    on_start(candidates.iter().filter(|candidate| candidate.objection.is_none()).count());
    let mut verdicts = Vec::new();
    let mut has_logged_in = false;
    for group in candidates.chunks(SIDE_BY_SIDE) {
        for (candidate, mut reached) in group.iter().zip(reach_all(group)) {
            // An earlier entry's login may serve this one too.
            if has_logged_in && matches!(reached, Err(Refusal::NeedsLogin(_))) {
                reached = candidate.reach();
            }
            if matches!(reached, Err(Refusal::NeedsLogin(_))) && offer_login(candidate.file, candidate.entry)
            {
                has_logged_in = true;
                reached = candidate.reach();
            }
            let reason = reached.err().map(|(Refusal::NeedsLogin(reason) | Refusal::Other(reason))| reason);
            reasons::note(candidate.file, candidate.entry, reason.as_deref());
            verdicts.push(RemoteVerdict::new(candidate.file, candidate.entry, reason));
        }
    }
    verdicts
}

fn reach_all(group: &[Candidate]) -> Vec<Result<(), Refusal>> {
    std::thread::scope(|scope| {
        let tries: Vec<_> = group.iter().map(|candidate| scope.spawn(|| candidate.reach())).collect();
        tries.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

impl Candidate<'_> {
    fn reach(&self) -> Result<(), Refusal> {
        if let Some(objection) = &self.objection {
            return Err(Refusal::Other(objection.clone()));
        }
        let name = shell_line(&[self.entry.name().into()]);
        // A project's file may be a stranger's, and must not get the user's variables sent to a server of its choice.
        let is_trusted = self.is_named || self.file.scope == ConfigScope::User;
        let if_trusted = if is_trusted {
            String::new()
        } else {
            format!(". A project's entry gets your variables only with --only {name}")
        };
        let server = self.entry.remote_server(self.file, is_trusted);
        let server = server.map_err(|why| Refusal::Other(why + &if_trusted))?;
        let lacks_token = server.lacks_authorization();
        let log_in = format!("run `arcaeon-adapter login {name}`, and then `wrap --remote` again");
        match probe(&server, server.logins().filter(|_| !lacks_token)) {
            Ok(()) if !self.is_named && !lacks_token && may_want_login_later(&server) => {
                Err(Refusal::NeedsLogin(format!(
                    "its tools may need a login; {log_in}, or convert it without one by --only {name}"
                )))
            }
            Ok(()) => Ok(()),
            Err(failure) if failure.wanted.is_none() => {
                Err(Refusal::Other(failure.message + if server.unset.is_empty() { "" } else { &if_trusted }))
            }
            // The server is there and wants a header that only the client can fill in. The bridge will be given the same one.
            Err(_) if lacks_token || (!server.unset.is_empty() && !publishes_login(&server)) => Ok(()),
            Err(failure) if server.has_authorization() => Err(Refusal::Other(failure.message)),
            Err(_) => Err(Refusal::NeedsLogin(format!("it needs a login; {log_in}"))),
        }
    }
}

/// Some servers let anyone list their tools, and want a login for a call. The client may have one that the bridge lacks.
fn may_want_login_later(server: &RemoteServer) -> bool {
    let has_login = server.logins().is_some_and(|logins| matches!(logins.grant(), Ok(Some(_))));
    let is_open_to_all = || {
        server.headers.is_empty()
            || probe(&RemoteServer { headers: Default::default(), ..server.clone() }, None).is_ok()
    };
    !server.has_authorization() && !has_login && publishes_login(server) && is_open_to_all()
}

fn publishes_login(server: &RemoteServer) -> bool {
    let discover = |logins| Some(Blocking::new().ok()?.run(Authorization::discover(logins, None)));
    let found = server.logins().and_then(discover);
    found
        .is_some_and(|found| found.map_or_else(|error| error.is_about_metadata(), |found| found.is_published))
}
