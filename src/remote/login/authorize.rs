//! One login in a browser. `rmcp` does the discovery, the registration, PKCE and the exchange of the code.

use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataSource, OAuthClientConfig,
};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use super::account::Account;
use super::callback::{Callback, CallbackError, Returned};
use super::grant::Grant;
use super::guard::{Guard, GuardError};
use super::logins::Logins;
use super::store::{StoreError, Wanted};
use crate::diagnostics::Diagnostics;
use crate::net::pool::root_cause;

const OUR_NAME: &str = "arcaeon-adapter";
const PATIENCE: Duration = Duration::from_secs(600);
/// The scope for which some servers keep their refresh tokens.
const OFFLINE: &str = "offline_access";

#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("its authorization server cannot be used: {0:.400}")]
    Discovery(String),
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
    #[error("no token was issued: {0:.300}. If the application has a secret, give --client-secret-env")]
    Exchange(String),
    #[error(
        "the browser came back from another authorization server than the one that was asked, or does not say from which; nothing was sent"
    )]
    MixUp,
    #[error("the browser did not come back in ten minutes; try again")]
    TimedOut,
    #[error(transparent)]
    Guard(#[from] GuardError),
    #[error(transparent)]
    Callback(#[from] CallbackError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

fn discovery_failed(error: AuthError) -> LoginError {
    LoginError::Discovery(root_cause(&error))
}

/// A server's authorization server, as far as it has been discovered.
pub struct Authorization {
    logins: Logins,
    guard: Guard,
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    /// False if the server publishes nothing about a login. The endpoints are then the defaults of 2025-03-26.
    pub is_published: bool,
}

impl Authorization {
    pub async fn discover(logins: Logins, challenge: Option<&str>) -> Result<Self, LoginError> {
        let server = logins.account.resource().map_err(|error| discovery_failed(error.into()))?;
        let guard = Guard::new(&server);
        let manager = AuthorizationManager::new_with_oauth_http_client(server, Arc::new(guard.clone())).await;
        let mut manager = manager.map_err(discovery_failed)?;
        // As in the specification, `iss` is required only of a server that says that it sends one.
        manager.set_allow_missing_response_issuer(true);
        let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(discovery_failed)?;
        manager.set_metadata(found.metadata.clone());
        let is_published = found.source != AuthorizationMetadataSource::LegacyEndpointFallback;
        Ok(Self { logins, guard, manager, metadata: found.metadata, is_published })
    }

    /// Has the user log in, and stores the grant. `show` gets the page to open. The browser comes back to a port of ours, or
    /// else the user pastes the address at which it ended up.
    pub async fn log_in(
        mut self,
        wanted: &Wanted,
        show: impl FnOnce(&Url),
        pasted: UnboundedReceiver<String>,
        diagnostics: Diagnostics,
    ) -> Result<(), LoginError> {
        self.guard.check(&self.metadata.authorization_endpoint)?;
        self.guard.check(&self.metadata.token_endpoint)?;
        let callback = Callback::bind(self.account().redirect_uri.as_deref()).await?;
        let scopes = self.scopes(wanted).await;
        let scope_names: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = self.choose_client(&callback.redirect_uri, &scope_names).await?;
        let page = self
            .guard
            .check(&self.manager.get_authorization_url(&scope_names).await.map_err(discovery_failed)?)?;
        // The endpoint's own query comes first, so the last of a name is ours.
        let sent = |name: &str| {
            page.query_pairs().filter(|(key, _)| key == name).last().unwrap_or_default().1.into_owned()
        };
        let state = sent("state");
        let from_browser = callback.serve(&state);
        show(&page);

        let returned =
            tokio::time::timeout(PATIENCE, first_return(from_browser, pasted, &state, diagnostics)).await;
        let tokens = self.exchange(&returned.map_err(|_| LoginError::TimedOut)?, &state).await?;
        let granted =
            tokens["scope"].as_str().map(|scope| scope.split_whitespace().map(String::from).collect());
        let grant =
            Grant { resource: sent("resource"), scopes: granted.unwrap_or(scopes), ..self.grant_for(client) };
        let grant = grant
            .with_tokens(&tokens)
            .ok_or_else(|| LoginError::Exchange("it cannot be sent in a header".into()))?;
        let mut locked = self.logins.store.lock(self.account())?;
        locked.login.account = self.account().clone();
        locked.login.grant = Some(grant);
        locked.login.wanted = None;
        Ok(locked.save()?)
    }

    fn account(&self) -> &Account {
        &self.logins.account
    }

    fn issuer(&self) -> &str {
        self.metadata.issuer.as_ref().unwrap_or(&self.metadata.token_endpoint)
    }

    /// A member of the metadata that `rmcp` has no field for.
    fn published(&self, name: &str) -> &Value {
        self.metadata.additional_fields.get(name).unwrap_or(&Value::Null)
    }

    /// The user's scopes or else the server's choice, and whatever it has asked of a bridge since.
    async fn scopes(&self, wanted: &Wanted) -> Vec<String> {
        let mut scopes = self.account().scopes.clone();
        if scopes.is_empty() {
            scopes = self.manager.select_initial_scopes(&[]).await;
        }
        let offers_offline = self.metadata.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE);
        let asks_for_any = !scopes.is_empty() || !wanted.scopes.is_empty();
        for scope in
            wanted.scopes.iter().cloned().chain((offers_offline && asks_for_any).then(|| OFFLINE.into()))
        {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }

    /// The user's own application, or else a new registration. That is made for each login, since servers forget old ones.
    async fn choose_client(
        &mut self,
        redirect_uri: &str,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, LoginError> {
        let Account { client_id, client_secret, client_metadata_url, .. } = self.account().clone();
        let takes_documents = self.published("client_id_metadata_document_supported") == true;
        let mut client = match (client_id, client_metadata_url) {
            (Some(id), _) => OAuthClientConfig::new(id, redirect_uri),
            (None, Some(document)) if takes_documents => OAuthClientConfig::new(document, redirect_uri),
            _ => {
                return self.manager.register_client(OUR_NAME, redirect_uri, scopes).await.map_err(|error| {
                    match error {
                        AuthError::RegistrationFailed(cause) => LoginError::Registration(cause),
                        other => discovery_failed(other),
                    }
                });
            }
        };
        if self.account().client_id.is_some() {
            let before = self.logins.grant()?.filter(|before| before.client_id == client.client_id);
            if before.as_ref().is_some_and(|before| before.issuer != self.issuer()) {
                return Err(LoginError::OtherIssuer(self.issuer().into()));
            }
            client.client_secret = client_secret.or_else(|| before?.client_secret);
        }
        self.manager.configure_client(client.clone()).map_err(discovery_failed)?;
        Ok(client)
    }

    /// Trades the code that the browser brought for the token endpoint's response.
    async fn exchange(&self, returned: &Returned, state: &str) -> Result<Value, LoginError> {
        let issuer = returned.get("iss");
        let Some(code) = returned.get("code") else {
            // An error's text is shown only if it is from the server that was asked.
            let must_name_itself = self.published("authorization_response_iss_parameter_supported") == true;
            if issuer.map_or(must_name_itself, |issuer| issuer != self.issuer()) {
                return Err(LoginError::MixUp);
            }
            let said: Vec<_> =
                ["error", "error_description"].into_iter().filter_map(|name| returned.get(name)).collect();
            return Err(LoginError::Denied(said.join(": ")));
        };
        match self.manager.exchange_code_for_token_with_issuer(code, state, issuer).await {
            Ok(tokens) => Ok(serde_json::to_value(tokens).unwrap_or_default()),
            Err(
                AuthError::AuthorizationServerMismatch { .. }
                | AuthError::AuthorizationServerMissingIssuer { .. },
            ) => Err(LoginError::MixUp),
            Err(error) => Err(LoginError::Exchange(error.to_string())),
        }
    }

    /// A grant from this server to this client, as yet without tokens.
    fn grant_for(&self, client: OAuthClientConfig) -> Grant {
        let methods = self.published("token_endpoint_auth_methods_supported").as_array();
        let takes = |method: &str| methods.is_some_and(|methods| methods.iter().any(|known| known == method));
        Grant {
            issuer: self.issuer().into(),
            token_endpoint: self.metadata.token_endpoint.clone(),
            revocation_endpoint: self.published("revocation_endpoint").as_str().map(String::from),
            client_id: client.client_id,
            client_secret: client.client_secret,
            // As `rmcp` chose for the exchange.
            secret_in_body: takes("client_secret_post") && !takes("client_secret_basic"),
            ..Grant::default()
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
