//! Which server and account a name or a URL stands for.

use std::path::PathBuf;

use crate::cli::configs::Configs;
use crate::cli::outcome::Failure;
use crate::clients::{Config, ConfigFile};
use crate::remote::RemoteServer;
use crate::remote::flags::RemoteFlags;
use crate::remote::login::{Account, Store};

pub fn is_url(word: &str) -> bool {
    word.contains("://")
}

pub fn with_flags(
    name: Option<&str>,
    url: Option<&str>,
    flags: &RemoteFlags,
) -> Result<RemoteServer, Failure> {
    RemoteServer::new(name, url, flags, |variable| std::env::var(variable).ok()).map_err(Failure::usage)
}

/// The server to log in to. What the flags say wins over what a config or a bridge has said.
pub fn server(
    word: Option<&str>,
    config: Option<PathBuf>,
    flags: &RemoteFlags,
    store: &Store,
) -> Result<RemoteServer, Failure> {
    let Some(name) = word.filter(|word| !is_url(word) && flags.url_env.is_none()) else {
        let (url, name) = if word.is_some_and(is_url) { (word, None) } else { (None, word) };
        let mut server = with_flags(name, url, flags)?;
        let given = &server.account;
        let fits = |known: &Account| {
            known.url == given.url && (given.client_id.is_none() || given.client_id == known.client_id)
        };
        if let Some(known) = stored(store, fits) {
            server.account = server.account.or(&known);
        }
        return Ok(server);
    };
    let mut server = named(name, config, flags, store)?;
    let given = with_flags(server.account.name.as_deref(), Some(&server.account.url), flags)?.account;
    server.account = given.or(&server.account);
    Ok(server)
}

/// The stored account that fits. One that a bridge has asked a login for comes first.
fn stored(store: &Store, fits: impl Fn(&Account) -> bool) -> Option<Account> {
    let fitting = store.all().into_iter().filter(|login| fits(&login.account));
    fitting.min_by_key(|login| login.wanted.is_none()).map(|login| login.account)
}

/// A config's file with one of its servers, or why the bridge cannot reach that.
type Configured = (ConfigFile, Result<RemoteServer, String>);

/// The remote servers of this name in the clients' configs.
pub fn in_configs(name: &str, config: Option<PathBuf>) -> Result<Vec<Configured>, Failure> {
    let is_given = config.is_some();
    let mut found = Vec::new();
    for file in Configs::all_or(config).files(false)? {
        let config = match Config::read(file.clone()) {
            Err(error) if is_given => {
                return Err(Failure::could_not_look(format_args!("{} {error}", file.path.display())));
            }
            Err(_) => continue,
            Ok(config) => config,
        };
        let entries =
            config.entries.iter().filter(|entry| entry.is_remote_or_bridged() && entry.answers_to(name));
        found.extend(entries.map(|entry| (file.clone(), entry.remote_server(&file, true))));
    }
    Ok(found)
}

/// The server of this name in the configs, or else the one for which a bridge of this name was refused.
fn named(
    name: &str,
    config: Option<PathBuf>,
    flags: &RemoteFlags,
    store: &Store,
) -> Result<RemoteServer, Failure> {
    let found = in_configs(name, config)?;
    let usable: Vec<_> =
        found.iter().filter_map(|(file, server)| Some((file, server.as_ref().ok()?))).collect();
    let asked = stored(store, |known| known.label() == name);
    match usable[..] {
        [(_, first), ..] if usable.iter().all(|(_, other)| other.account.is_same_as(&first.account)) => {
            Ok(first.clone())
        }
        [] => match (asked, found.first()) {
            (Some(account), _) => {
                Ok(RemoteServer { account: account.clone(), ..with_flags(None, Some(&account.url), flags)? })
            }
            (None, Some((file, Err(why)))) => {
                Err(Failure::bad(format_args!("'{name}' in {}: {why}", file.path.display())))
            }
            _ => Err(Failure::bad(format_args!(
                "no remote server is called '{name}'; status lists them. Run this in its project, or give --config FILE or its URL"
            ))),
        },
        _ => {
            let is_asked =
                |server: &RemoteServer| asked.as_ref().is_some_and(|asked| asked.is_same_as(&server.account));
            let files: Vec<_> = usable.iter().map(|(file, _)| file.path.display().to_string()).collect();
            let ambiguous = || {
                Failure::usage(format_args!(
                    "'{name}' is not the same server in {}; give --config one of those",
                    files.join(" and ")
                ))
            };
            usable
                .iter()
                .find(|(_, server)| is_asked(server))
                .map(|(_, server)| (*server).clone())
                .ok_or_else(ambiguous)
        }
    }
}
