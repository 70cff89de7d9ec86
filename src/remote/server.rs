//! A remote server, with the values of all the variables that its flags name.

use http::Uri;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};

use super::flags::{RemoteFlags, Transport};
use super::login::{Account, Logins, Overrides, Store};
use crate::diagnostics::{CommandError, ErrorKind};
use crate::net;

/// Headers that describe one message or connection. Only the bridge sets them.
const OWN_HEADERS: [HeaderName; 4] =
    [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::CONNECTION, header::HOST];

/// No message repeats a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum BadServer {
    #[error("give the server's URL, or --url-env, but not both")]
    NotOneUrl,
    #[error("{0} is not set; set it to the server's URL")]
    UrlUnset(String),
    #[error("the server's URL is not valid; give one that starts with http:// or https://")]
    Url,
    #[error(
        "the URL holds a login, which other users can see in the list of processes; put it in a variable, and name that with --url-env"
    )]
    LoginInArgument,
    #[error(
        "--header-env takes a header's name and a variable's, as in X-Api-Key=MY_KEY; put the value itself in that variable"
    )]
    HeaderFlag,
    #[error("--bearer-env takes a variable's name, such as MY_TOKEN; put the token itself in that variable")]
    BearerFlag,
    #[error("{0} holds a line break or another control character, which no header can; take it out")]
    HeaderValue(String),
}

impl CommandError for BadServer {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }
}

#[derive(Clone)]
pub struct RemoteServer {
    pub url: Uri,
    pub transport: Transport,
    pub headers: HeaderMap,
    /// The headers that are left out, because their variables are not set.
    pub unset: Vec<UnsetHeader>,
    pub account: Account,
}

#[derive(Clone)]
pub struct UnsetHeader {
    pub header: HeaderName,
    /// As a message may name it.
    pub variable: String,
}

impl RemoteServer {
    /// A server whose flags name this process's own variables.
    pub fn from_environment(
        name: Option<&str>,
        url: Option<&str>,
        flags: &RemoteFlags,
    ) -> Result<Self, BadServer> {
        Self::new(name, url, flags, |variable| std::env::var(variable).ok())
    }

    pub fn new(
        name: Option<&str>,
        url: Option<&str>,
        flags: &RemoteFlags,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, BadServer> {
        let value_of = |name: &str| {
            variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let text = match (url, &flags.url_env) {
            (Some(url), None) => url.to_owned(),
            (None, Some(name)) => {
                value_of(name).ok_or_else(|| BadServer::UrlUnset(shown(name, "--url-env")))?
            }
            _ => return Err(BadServer::NotOneUrl),
        };
        // A URL is read as a browser would, since the clients do so: spaces are encoded, and a host may be in any script.
        let mut normal = url::Url::parse(&text).map_err(|_| BadServer::Url)?;
        normal.set_fragment(None);
        let parsed = net::parse_url(normal.as_str()).map_err(|_| BadServer::Url)?;
        let login = net::basic_login(&parsed);
        if url.is_some() && login.is_some() {
            return Err(BadServer::LoginInArgument);
        }
        let scopes = flags.oauth_scope.iter().flat_map(|scopes| scopes.split_whitespace());
        let account = Account {
            name: name.map(String::from),
            url: normal.into(),
            client_id: flags.client_id.clone(),
            client_secret: flags.client_secret_env.as_deref().and_then(value_of),
            client_metadata_url: flags.client_metadata_url.clone(),
            scopes: scopes.map(String::from).collect(),
            redirect_uri: flags.redirect_uri.clone(),
            overrides: Overrides::default(),
        };
        let headers = login.map(|login| (header::AUTHORIZATION, login)).into_iter().collect();
        let mut server =
            Self { url: parsed, transport: flags.transport, headers, unset: Vec::new(), account };
        for pair in &flags.header_env {
            let (name, variable) =
                pair.split_once('=').filter(|(_, name)| is_name(name)).ok_or(BadServer::HeaderFlag)?;
            let name = name.parse().map_err(|_| BadServer::HeaderFlag)?;
            server.add_header(name, value_of(variable), shown(variable, "--header-env"))?;
        }
        if let Some(variable) = &flags.bearer_env {
            if !is_name(variable) {
                return Err(BadServer::BearerFlag);
            }
            let value = value_of(variable).map(|token| format!("Bearer {token}"));
            server.add_header(header::AUTHORIZATION, value, shown(variable, "--bearer-env"))?;
        }
        Ok(server)
    }

    fn add_header(
        &mut self,
        name: HeaderName,
        value: Option<String>,
        variable: String,
    ) -> Result<(), BadServer> {
        match value.map(HeaderValue::try_from) {
            None => self.unset.push(UnsetHeader { header: name, variable }),
            Some(Err(_)) => return Err(BadServer::HeaderValue(variable)),
            Some(Ok(_)) if OWN_HEADERS.contains(&name) => {}
            Some(Ok(value)) => _ = self.headers.insert(name, value),
        }
        Ok(())
    }

    /// Whether the user gives credentials of their own, so that no login is used.
    pub fn has_authorization(&self) -> bool {
        self.headers.contains_key(header::AUTHORIZATION)
    }

    /// Whether the user gives an `Authorization` header whose variable is not set here.
    pub fn lacks_authorization(&self) -> bool {
        self.unset.iter().any(|unset| unset.header == header::AUTHORIZATION)
    }

    /// `None` if there is no home folder to keep any in.
    pub fn logins(&self) -> Option<Logins> {
        Some(Logins { store: Store::of_user().ok()?, account: self.account.clone() })
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// How a message names a variable. A word with small letters may well be the secret itself, given by mistake.
fn shown(variable: &str, flag: &str) -> String {
    if is_name(variable) && !variable.contains(|char: char| char.is_ascii_lowercase()) {
        format!("the variable {variable}")
    } else {
        format!("the variable that {flag} names")
    }
}
