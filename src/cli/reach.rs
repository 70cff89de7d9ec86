//! For `wrap --remote`: which remote entries may become bridges. One may only once the bridge has reached its server.

use std::io::IsTerminal;
use std::process::Command;

use super::configs::Configs;
use super::confirm::is_confirmed;
use super::outcome::Failure;
use super::stderr::warn;
use crate::clients::{
    Config, ConfigFile, RemoteVerdict, Scope, ServerEntry, Switches, UrlPolicies, WrapRequest, reasons,
    shell_line,
};
use crate::english::counted;
use crate::net::fetch::Blocking;
use crate::output::terminal::safe;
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
pub fn verdicts(
    configs: &Configs,
    files: &[ConfigFile],
    request: &WrapRequest,
) -> Result<Vec<RemoteVerdict>, Failure> {
    let search = configs.search()?;
    let (policies, switches) = (UrlPolicies::read(&search), Switches::read(&search));
    // A file that cannot be read is reported when it is to be rewritten.
    let read: Vec<_> = files.iter().filter_map(|file| Config::read(file.clone()).ok()).collect();
    let mut candidates = Vec::new();
    for Config { file, entries, .. } in &read {
        for entry in entries.iter().filter(|entry| entry.is_bridgeable()) {
            let is_named = request.only.iter().any(|name| name == entry.name());
            if is_named || (request.only.is_empty() && !switches.is_off(file, entry)) {
                candidates.push(Candidate {
                    file,
                    entry,
                    is_named,
                    objection: entry.objection(file, &policies),
                });
            }
        }
    }
    if request.dry_run {
        return Ok(candidates
            .iter()
            .map(|candidate| candidate.verdict(candidate.objection.clone()))
            .collect());
    }
    let to_try = candidates.iter().filter(|candidate| candidate.objection.is_none()).count();
    if to_try > 0 && std::io::stderr().is_terminal() {
        warn(format_args!("trying {}", counted(to_try as u64, "remote server")));
    }
    let mut verdicts = Vec::new();
    let mut has_logged_in = false;
    for group in candidates.chunks(SIDE_BY_SIDE) {
        for (candidate, mut reached) in group.iter().zip(reach_all(group)) {
            // An earlier entry's login may serve this one too.
            if has_logged_in && matches!(reached, Err(Refusal::NeedsLogin(_))) {
                reached = candidate.reach();
            }
            if matches!(reached, Err(Refusal::NeedsLogin(_))) && !configs.json && candidate.offer_login() {
                has_logged_in = true;
                reached = candidate.reach();
            }
            let reason = reached.err().map(|(Refusal::NeedsLogin(reason) | Refusal::Other(reason))| reason);
            reasons::note(candidate.file, candidate.entry, reason.as_deref());
            verdicts.push(candidate.verdict(reason));
        }
    }
    Ok(verdicts)
}

fn reach_all(group: &[Candidate]) -> Vec<Result<(), Refusal>> {
    std::thread::scope(|scope| {
        let tries: Vec<_> = group.iter().map(|candidate| scope.spawn(|| candidate.reach())).collect();
        tries
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Candidate<'_> {
    fn verdict(&self, refusal: Option<String>) -> RemoteVerdict {
        RemoteVerdict::new(self.file, self.entry, refusal)
    }

    fn reach(&self) -> Result<(), Refusal> {
        if let Some(objection) = &self.objection {
            return Err(Refusal::Other(objection.clone()));
        }
        let name = shell_line(&[self.entry.name().into()]);
        // A project's file may be a stranger's, and must not get the user's variables sent to a server of its choice.
        let is_trusted = self.is_named || self.file.scope == Scope::User;
        let if_trusted = if is_trusted {
            String::new()
        } else {
            format!(". A project's entry gets your variables only with --only {name}")
        };
        let server = self
            .entry
            .remote_server(self.file, is_trusted)
            .map_err(|why| Refusal::Other(why + &if_trusted))?;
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

    /// On a terminal, asks whether to run `login`. True if that was done and worked.
    fn offer_login(&self) -> bool {
        let has_terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        let url = self.entry.shown_words().concat();
        let question = format!(
            "{} ({}) takes a login. Run `login` for it now? [y/N] ",
            safe(self.entry.name()),
            safe(&url)
        );
        let log_in = |program| {
            Command::new(program)
                .args(["login", "--config"])
                .arg(&self.file.path)
                .arg("--")
                .arg(self.entry.name())
                .status()
        };
        has_terminal
            && is_confirmed(&question)
            && std::env::current_exe().and_then(log_in).is_ok_and(|status| status.success())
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
