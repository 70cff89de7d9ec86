//! What `login` and `logout` do and say.

use std::io::{self, BufRead, Write};

use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::args::{LoginArgs, LogoutArgs};
use super::target;
use crate::cli::outcome::{CommandResult, Exit, Failure};
use crate::cli::stderr::DIAGNOSTICS;
use crate::clients::shown_url;
use crate::net::fetch::Blocking;
use crate::os::browser;
use crate::output::terminal::safe;
use crate::remote::RemoteServer;
use crate::remote::flags::RemoteFlags;
use crate::remote::login::{self, Account, Authorization, LoginError, Logins, Store};
use crate::seam::bridge::probe;

/// A closed stdout is no reason to give up a login.
fn say(text: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "{}", safe(&text.to_string()));
}

fn describe(account: &Account) -> String {
    let url = shown_url(&account.url);
    account.name.as_ref().map_or(url.clone(), |name| format!("{name} ({url})"))
}

pub fn log_in(args: LoginArgs) -> CommandResult {
    let store = Store::of_user()?;
    let server = target::server(&args, &store)?;
    let name = describe(&server.account);
    if server.has_authorization() || server.lacks_authorization() {
        return Err(Failure::usage(format_args!(
            "{name} is given an Authorization header, so a login would not be used; take that out first"
        )));
    }
    let logins = Logins { store, account: server.account.clone() };
    // A server may let anyone shake hands and refuse only calls. Then only a bridge has seen its challenge.
    let noted = logins.wanted();
    let (fresh, trouble) = match probe(&server, None) {
        Ok(()) => (None, None),
        Err(failure) if failure.wanted.is_some() => (failure.wanted, None),
        Err(failure) => (None, Some(failure.message)),
    };
    let is_wanted = fresh.is_some() || noted.is_some();
    let mut wanted = noted.unwrap_or_default();
    wanted.challenge = fresh.and_then(|fresh| fresh.challenge).or(wanted.challenge);

    let failed = |error: LoginError| Failure::bad(format_args!("no login to {name}: {error}"));
    let runtime = Blocking::new().map_err(Failure::could_not_look)?;
    let discovered = runtime.run(Authorization::discover(logins.clone(), wanted.challenge.as_deref()));
    if let Some(trouble) = trouble.filter(|_| !discovered.as_ref().is_ok_and(|found| found.is_published)) {
        return Err(Failure::could_not_look(trouble));
    }
    let authorization = discovered.map_err(failed)?;
    if !authorization.is_published && !is_wanted {
        say(format_args!("{name} asks for no login."));
        return Ok(Exit::Good);
    }
    let show = |page: &url::Url| {
        let is_open = !args.no_browser && browser::open(page.as_str());
        let how = if is_open { "go on in the browser, at this page" } else { "open this page" };
        say(format_args!("To log in to {name}, {how}:"));
        say(format_args!("  {page}"));
        say(
            "If the browser is on another machine, it ends at an address that does not load. Paste that address here.",
        );
    };
    let grant =
        runtime.run(authorization.log_in(&wanted, show, pasted_lines(), DIAGNOSTICS)).map_err(failed)?;
    if let Err(failure) = probe(&server, Some(logins)) {
        return Err(Failure::bad(format_args!("the login is stored, but {}", failure.message)));
    }
    say(format_args!(
        "Logged in to {name}. A running bridge uses this at once; a client that has given up on the server must reconnect."
    ));
    if grant.ends_at_expiry() {
        say(
            "No refresh token was issued, so this login ends when its token expires. Some providers issue one only on request:",
        );
        say(
            "for Google's, log in again with --oauth-param access_type=offline --oauth-param prompt=consent.",
        );
    }
    Ok(Exit::Good)
}

fn pasted_lines() -> UnboundedReceiver<String> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    receiver
}

pub fn log_out(args: LogoutArgs) -> CommandResult {
    let store = Store::of_user()?;
    let stored = store.all();
    let accounts = || stored.iter().map(|login| &login.account);
    let mut chosen: Vec<Account> = if target::is_url(&args.server) {
        let url =
            RemoteServer::from_environment(None, Some(&args.server), &RemoteFlags::default())?.account.url;
        accounts().filter(|account| account.url == url).cloned().collect()
    } else {
        let configured = target::in_configs(&args.server, args.config)?;
        let configured: Vec<_> =
            configured.into_iter().filter_map(|(_, server)| Some(server.ok()?.account)).collect();
        if configured.is_empty() {
            accounts().filter(|account| account.label() == args.server).cloned().collect()
        } else {
            configured
        }
    };
    // Without a login of its own, the name would go on with the one to its URL.
    chosen.extend(chosen.iter().map(Account::unnamed).collect::<Vec<_>>());
    let mut any = false;
    for account in accounts().filter(|account| chosen.iter().any(|chosen| chosen.is_same_as(account))) {
        if let Some(is_revoked) = login::log_out(&store, account)? {
            let fate = if is_revoked { "revoked" } else { "deleted, but its server has not revoked them" };
            say(format_args!("Logged out of {}: the tokens are {fate}.", describe(account)));
            any = true;
        }
    }
    if !any {
        say("There is no such login.");
    }
    Ok(Exit::Good)
}
