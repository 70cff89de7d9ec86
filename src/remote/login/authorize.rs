//! One login in a browser: the authorization code flow, with PKCE.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use super::account::Account;
use super::callback::{Callback, CallbackError, Returned};
use super::challenge::Challenge;
use super::discovery::{Discovered, Discovery, DiscoveryError, Provider};
use super::grant::Grant;
use super::guard::{Guard, GuardError};
use super::logins::Logins;
use super::loose_json::{text, words};
use super::registration::{Application, register};
use super::store::{StoreError, Wanted};
use super::token_response::TokenResponse;
use crate::diagnostics::Diagnostics;

const BROWSER_TIMEOUT: Duration = Duration::from_secs(600);
/// The scope for which some servers keep their refresh tokens.
const OFFLINE: &str = "offline_access";
const LEAVE_RESOURCE_OUT: &str = "add --oauth-resource none, or give that flag the URI that it expects";

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(
        "its authorization server does not offer {0}, which a safe login needs; give it a key with --bearer-env"
    )]
    Unsupported(&'static str),
    #[error(
        "it does not register this program ({0:.300}). Register an application with it and give --client-id, or give it a key with --bearer-env"
    )]
    Registration(String),
    #[error(
        "it now names another authorization server, {0:.200}, which must not get this client's credentials; if you expect that, log out first"
    )]
    OtherIssuer(String),
    #[error("its authorization server refused: {0:.300}")]
    Denied(String),
    #[error(
        "its authorization server refused: {0:.300}. If it does not take the resource parameter, {LEAVE_RESOURCE_OUT}"
    )]
    ResourceRefused(String),
    #[error("no token was issued: {0:.300}. If the application has a secret, give --client-secret-env")]
    Exchange(String),
    #[error(
        "the browser came back from another authorization server than the one that was asked, or does not say from which; nothing was sent"
    )]
    MixUp,
    #[error(
        "the browser did not come back in ten minutes; try again. If the page objects to the resource parameter, {LEAVE_RESOURCE_OUT}"
    )]
    TimedOut,
    #[error(transparent)]
    Discovery(#[from] DiscoveryError),
    #[error(transparent)]
    Guard(#[from] GuardError),
    #[error(transparent)]
    Callback(#[from] CallbackError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl LoginError {
    /// Whether the server does publish a login, and only its metadata was not accepted.
    pub fn is_about_metadata(&self) -> bool {
        use DiscoveryError::{NoMetadata, NoResource, OtherIssuer, OtherResource};
        matches!(self, Self::Discovery(NoResource(_) | OtherResource(_) | NoMetadata(_) | OtherIssuer { .. }))
    }
}

/// A server's authorization server, as far as it has been discovered.
pub struct Authorization {
    logins: Logins,
    guard: Guard,
    provider: Provider,
    /// The `resource` to send, if any.
    resource: Option<String>,
    servers_scopes: Vec<String>,
    /// False if the server publishes nothing about a login. The endpoints are then the defaults of 2025-03-26.
    pub is_published: bool,
}

impl Authorization {
    pub async fn discover(logins: Logins, challenge: Option<&str>) -> Result<Self, LoginError> {
        let account = &logins.account;
        let server = account.resource().map_err(|_| GuardError::refused(&account.url))?;
        let guard = Guard::new(&server);
        let discovery = Discovery { server: &server, guard: &guard, overrides: &account.overrides };
        let Discovered { provider, resource, scopes } =
            discovery.run(Challenge::parse(challenge.unwrap_or_default())).await?;
        Ok(Self {
            resource: account.overrides.resource_in_place_of(resource),
            servers_scopes: scopes,
            is_published: provider.issuer.is_some(),
            logins,
            guard,
            provider,
        })
    }

    /// Has the user log in, and stores the grant. `show` gets the page to open. The browser comes back to a port of ours, or
    /// else the user pastes the address at which it ended up.
    pub async fn log_in(
        self,
        wanted: &Wanted,
        show: impl FnOnce(&Url),
        pasted: UnboundedReceiver<String>,
        diagnostics: Diagnostics,
    ) -> Result<Grant, LoginError> {
        let endpoint = self.guard.check(&self.provider.authorization_endpoint)?;
        self.guard.check(&self.provider.token_endpoint)?;
        self.check_support()?;
        let callback = Callback::bind(self.account().redirect_uri.as_deref()).await?;
        let redirect_uri = callback.redirect_uri.clone();
        let scopes = self.scopes(wanted);
        let grant = self.grant_for(self.choose_application(&redirect_uri, &scopes).await?, scopes);
        let [state, verifier] = [(); 2].map(|()| URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
        let from_browser = callback.serve(&state);
        show(&self.page(endpoint, &grant, &redirect_uri, &state, &verifier));

        let returned = first_return(from_browser, pasted, &state, diagnostics);
        let returned =
            tokio::time::timeout(BROWSER_TIMEOUT, returned).await.map_err(|_| LoginError::TimedOut)?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", self.code_in(&returned)?),
            ("code_verifier", &verifier),
            ("redirect_uri", &redirect_uri),
        ];
        let mut locked = self.logins.store.lock(self.account())?;
        locked.make_room()?;
        let grant = self.exchange(grant, &fields).await?;
        locked.login.account = self.account().clone();
        locked.login.grant = Some(grant.clone());
        locked.login.wanted = None;
        locked.save()?;
        Ok(grant)
    }

    fn account(&self) -> &Account {
        &self.logins.account
    }

    fn issuer(&self) -> &str {
        self.provider.issuer.as_ref().unwrap_or(&self.provider.token_endpoint)
    }

    /// Many servers that have PKCE do not list their methods, so only a list that lacks ours is a reason to stop.
    fn check_support(&self) -> Result<(), LoginError> {
        for (member, word, feature) in [
            ("response_types_supported", "code", "the authorization code flow"),
            ("code_challenge_methods_supported", "S256", "PKCE with S256"),
        ] {
            if !self.provider.metadata[member].is_null() && !self.provider.lists(member, word) {
                return Err(LoginError::Unsupported(feature));
            }
        }
        Ok(())
    }

    /// The user's scopes or else the server's choice, and whatever it has asked of a bridge since.
    fn scopes(&self, wanted: &Wanted) -> Vec<String> {
        let given = &self.account().scopes;
        let mut all =
            [if given.is_empty() { &self.servers_scopes } else { given }, &wanted.scopes[..]].concat();
        if !all.is_empty() && self.provider.lists("scopes_supported", OFFLINE) {
            all.push(OFFLINE.into());
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|scope| seen.insert(scope.clone()));
        all
    }

    /// The user's own application, or else a new registration. That is made for each login, since servers forget old ones.
    async fn choose_application(
        &self,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Application, LoginError> {
        let Account { client_id, client_secret, client_metadata_url, .. } = self.account().clone();
        let takes_documents = self.provider.metadata["client_id_metadata_document_supported"] == true;
        match (client_id, client_metadata_url) {
            (Some(id), _) => {
                let before = self.logins.grant()?.filter(|before| before.client_id == id);
                if let Some(before) = &before {
                    self.check_same_provider(before)?;
                }
                let secret = client_secret.or_else(|| before?.client_secret);
                Ok(Application { id, secret, auth_method: None })
            }
            (None, Some(id)) if takes_documents => Ok(Application { id, secret: None, auth_method: None }),
            _ => register(&self.guard, &self.provider, redirect_uri, scopes)
                .await
                .map_err(LoginError::Registration),
        }
    }

    /// An application's credentials go only to the server that had them before. Any metadata can claim the issuer that
    /// `--oauth-issuer` admits, so there the token endpoint must be the same too.
    fn check_same_provider(&self, before: &Grant) -> Result<(), LoginError> {
        if before.issuer != self.issuer() {
            Err(LoginError::OtherIssuer(self.issuer().into()))
        } else if self.provider.alias.is_some() && before.token_endpoint != self.provider.token_endpoint {
            Err(LoginError::OtherIssuer(self.provider.token_endpoint.clone()))
        } else {
            Ok(())
        }
    }

    /// A grant from this server to this application, as yet without tokens.
    fn grant_for(&self, application: Application, scopes: Vec<String>) -> Grant {
        let methods = match application.auth_method {
            Some(method) if method.starts_with("client_secret_") => vec![method],
            _ => words(&self.provider.metadata["token_endpoint_auth_methods_supported"]),
        };
        let takes = |method: &str| methods.iter().any(|known| known == method);
        Grant {
            issuer: self.issuer().into(),
            token_endpoint: self.provider.token_endpoint.clone(),
            revocation_endpoint: text(&self.provider.metadata["revocation_endpoint"]),
            resource: self.resource.clone(),
            client_id: application.id,
            client_secret: application.secret,
            secret_in_body: takes("client_secret_post") && !takes("client_secret_basic"),
            scopes,
            ..Grant::default()
        }
    }

    fn page(&self, mut endpoint: Url, grant: &Grant, redirect_uri: &str, state: &str, verifier: &str) -> Url {
        endpoint
            .query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &grant.client_id)
            .append_pair("redirect_uri", redirect_uri)
            .append_pair("state", state)
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(grant.resource.iter().map(|resource| ("resource", resource)))
            .extend_pairs(grant.scope().map(|scope| ("scope", scope)))
            .extend_pairs(&self.account().overrides.parameters);
        endpoint
    }

    /// The code that the browser brought. Neither a code nor an error's text is taken from another server than the one that
    /// was asked (RFC 9207).
    fn code_in<'a>(&self, returned: &'a Returned) -> Result<&'a str, LoginError> {
        let Provider { issuer, alias, metadata, .. } = &self.provider;
        let is_from_provider = match returned.get("iss") {
            Some(sender) => issuer.iter().chain(alias).any(|name| name == sender),
            None => metadata["authorization_response_iss_parameter_supported"] != true,
        };
        if !is_from_provider {
            return Err(LoginError::MixUp);
        }
        returned
            .get("code")
            .ok_or_else(|| self.refusal(|name| returned.get(name).map(String::from), LoginError::Denied))
    }

    /// Trades the code for tokens.
    async fn exchange(&self, mut grant: Grant, fields: &[(&str, &str)]) -> Result<Grant, LoginError> {
        let mut response = grant.ask_for_tokens(&self.guard, fields).await?;
        if grant.client_secret.is_some() && response.refuses_application() {
            // The metadata lists the ways that the server knows, and an application may be registered for only one.
            grant.secret_in_body = !grant.secret_in_body;
            response = grant.ask_for_tokens(&self.guard, fields).await?;
        }
        if !grant.take_tokens(&response) {
            return Err(self.no_token(&response));
        }
        grant.scopes = Some(response.scopes()).filter(|granted| !granted.is_empty()).unwrap_or(grant.scopes);
        Ok(grant)
    }

    fn no_token(&self, response: &TokenResponse) -> LoginError {
        if response.text("error").is_some() {
            self.refusal(|name| response.text(name), LoginError::Exchange)
        } else {
            LoginError::Exchange(format!("the answer, {}, has none that can be used", response.status))
        }
    }

    /// The error for a refusal whose members `get` gives.
    fn refusal(&self, get: impl Fn(&str) -> Option<String>, usual: fn(String) -> LoginError) -> LoginError {
        let said = ["error", "error_description"].into_iter().filter_map(get).collect::<Vec<_>>().join(": ");
        let blames_resource = said.starts_with("invalid_target") || said.to_lowercase().contains("resource");
        if blames_resource && self.resource.is_some() && !said.starts_with("access_denied") {
            LoginError::ResourceRefused(said)
        } else {
            usual(said)
        }
    }
}

async fn first_return(
    mut from_browser: UnboundedReceiver<Returned>,
    mut pasted: UnboundedReceiver<String>,
    state: &str,
    diagnostics: Diagnostics,
) -> Returned {
    loop {
        tokio::select! {
            Some(returned) = from_browser.recv() => return returned,
            Some(line) = pasted.recv() => match Returned::of(&line, state) {
                Some(returned) => return returned,
                None if line.trim().is_empty() => {}
                None => diagnostics.emit("that is not this login's address; paste all of the one that the browser ends up at"),
            },
            else => std::future::pending().await,
        }
    }
}
