//! Which server and account a name or a URL stands for.

use std::path::PathBuf;

use super::args::LoginArgs;
use crate::cli::configs::Configs;
use crate::cli::outcome::Failure;
use crate::clients::{Config, ConfigFile, ConfigScope, shown_url};
use crate::remote::RemoteServer;
use crate::remote::login::{Account, Overrides, Store};

/// A config's file with one of its servers, or why the bridge cannot reach that.
type Configured = (ConfigFile, Result<RemoteServer, String>);

pub fn is_url(word: &str) -> bool {
    word.contains("://")
}

/// The server to log in to. What the flags say wins over its entry, and that over what an earlier login or a bridge has said.
pub fn server(args: &LoginArgs, store: &Store) -> Result<RemoteServer, Failure> {
    let mut server = match args.word.as_deref() {
        Some(name) if !is_url(name) && args.remote.url_env.is_none() => {
            let mut server = named(name, args, store)?;
            let Account { name, url, .. } = &server.account;
            let given = RemoteServer::from_environment(name.as_deref(), Some(url), &args.remote)?;
            server.account = given.account.or(&server.account);
            server
        }
        url => RemoteServer::from_environment(args.server.as_deref(), url, &args.remote)?,
    };
    server.account.overrides = Overrides {
        issuer: args.oauth_issuer.clone(),
        resource: args.oauth_resource.clone(),
        parameters: args.oauth_param.clone(),
    };
    if let Some(earlier) = store.read(&server.account)? {
        server.account = server.account.or(&earlier.account);
    }
    // A login to the URL serves each name that has none of its own, and its provider is the same.
    if let Some(unnamed) = store.read(&server.account.unnamed())? {
        server.account.overrides = server.account.overrides.or(&unnamed.account.overrides);
    }
    Ok(server)
}

/// The remote servers of this name in the clients' configs. A project's file may be a stranger's, so it gets no variables.
pub fn in_configs(name: &str, config: Option<PathBuf>) -> Result<Vec<Configured>, Failure> {
    let is_given = config.is_some();
    let mut found = Vec::new();
    for file in Configs::all_or(config).select()?.files(false) {
        let config = match Config::read(file.clone()) {
            Err(error) if is_given => {
                return Err(Failure::could_not_look(format_args!("{} {error}", file.path.display())));
            }
            Err(_) => continue,
            Ok(config) => config,
        };
        let entries =
            config.entries.iter().filter(|entry| entry.is_remote_or_bridged() && entry.answers_to(name));
        let is_trusted = file.scope == ConfigScope::User;
        found.extend(entries.map(|entry| (file.clone(), entry.remote_server(&file, is_trusted))));
    }
    Ok(found)
}

/// The one server of this name, in the configs or among those for which a bridge has asked a login.
fn named(name: &str, args: &LoginArgs, store: &Store) -> Result<RemoteServer, Failure> {
    let configured = in_configs(name, args.config.clone())?;
    let mut servers: Vec<_> = configured.iter().filter_map(|(_, server)| server.clone().ok()).collect();
    let mut stored = store.all();
    stored.retain(|login| login.account.label() == name);
    let is_asked = |account: &Account| {
        stored.iter().any(|login| login.wanted.is_some() && login.account.is_same_as(account))
    };
    let has_entry = !servers.is_empty();
    if !has_entry || (args.config.is_none() && !servers.iter().any(|server| is_asked(&server.account))) {
        for account in
            stored.iter().map(|login| &login.account).filter(|account| !has_entry || is_asked(account))
        {
            let server = RemoteServer::from_environment(None, Some(&account.url), &args.remote)?;
            servers.push(RemoteServer { account: account.clone(), ..server });
        }
    }
    if !has_entry && servers.iter().any(|server| is_asked(&server.account)) {
        servers.retain(|server| is_asked(&server.account));
    }
    let Some(first) = servers.first() else {
        return Err(Failure::bad(match configured.first() {
            Some((file, Err(why))) => {
                format!("'{name}' in {}: {why}; give its URL, with --server {name}", file.path.display())
            }
            _ => format!(
                "no remote server is called '{name}'; status lists them. Run this in its project, or give --config FILE or its URL"
            ),
        }));
    };
    match servers.iter().find(|other| !other.account.is_same_as(&first.account)) {
        None => Ok(first.clone()),
        Some(other) => {
            let [first, other] = [first, other].map(|server| shown_url(&server.account.url));
            Err(Failure::usage(format_args!(
                "'{name}' is both {first} and {other}; give --config FILE, or the URL with --server {name}"
            )))
        }
    }
}
