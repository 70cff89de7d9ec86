//! A bridge's use of the store. All of it blocks.

use super::account::Account;
use super::challenge::Challenge;
use super::grant::Grant;
use super::guard::Guard;
use super::store::{Store, StoreError, Wanted};
use crate::net::fetch::Blocking;

#[derive(Debug, thiserror::Error)]
pub enum RefreshError {
    #[error("the login has ended")]
    LoginNeeded,
    /// The refresh token is kept, and is tried again at the next request.
    #[error("the login could not be refreshed: {0}")]
    Failed(String),
    #[error("the login could not be refreshed: {0}")]
    Store(#[from] StoreError),
}

/// The logins that may serve one account.
#[derive(Clone)]
pub struct Logins {
    pub store: Store,
    pub account: Account,
}

impl Logins {
    /// The account's own grant, or else that of a login to its URL without a name. Also returns whose it is.
    fn find(&self) -> Result<Option<(Account, Grant)>, StoreError> {
        let unnamed = self.account.name.is_some().then(|| self.account.unnamed());
        for account in std::iter::once(&self.account).chain(&unnamed) {
            if let Some(grant) = self.store.read(account)?.and_then(|login| login.grant) {
                return Ok(Some((account.clone(), grant)));
            }
        }
        Ok(None)
    }

    pub fn grant(&self) -> Result<Option<Grant>, StoreError> {
        Ok(self.find()?.map(|(_, grant)| grant))
    }

    /// Puts another grant in place of `stale`. If another process has done so meanwhile, nothing is sent.
    ///
    /// A server that rotates refresh tokens takes a second use of one for theft, and ends the login. So the lock is held from
    /// reading the token until its successor is on disk, and the token is spent only if there is room for that successor.
    pub fn refresh(&self, stale: &Grant) -> Result<(), RefreshError> {
        let (owner, _) = self.find()?.ok_or(RefreshError::LoginNeeded)?;
        let mut locked = self.store.lock(&owner)?;
        let stored = locked.login.grant.clone().ok_or(RefreshError::LoginNeeded)?;
        if (&stored.access_token, stored.refresh_at) != (&stale.access_token, stale.refresh_at) {
            return Ok(());
        }
        if stored.refresh_token.is_none() {
            return Err(RefreshError::LoginNeeded);
        }
        locked.make_room()?;
        let mut grant = stored.clone();
        let response = with_guard(&owner, async |guard| grant.ask_for_refresh(guard).await)
            .and_then(|response| response.map_err(|error| error.to_string()))
            .map_err(RefreshError::Failed)?;
        let outcome = if grant.take_tokens(&response) {
            Ok(())
        } else if response.ends_login() {
            // The access token may be good for a while yet.
            grant.refresh_token = None;
            Err(RefreshError::LoginNeeded)
        } else {
            let status = response.status.as_u16();
            Err(RefreshError::Failed(format!("its authorization server answered {status}, with no token")))
        };
        if grant != stored {
            locked.login.grant = Some(grant);
            self.store.keep(locked);
        }
        outcome
    }

    /// Leaves `login` what it needs to know: the account, and what the server asked for when it refused `used`.
    pub fn note_refusal(&self, challenge: Option<String>, used: Option<&Grant>) -> Result<(), StoreError> {
        let mut locked = self.store.lock(&self.account)?;
        let mut wanted = Wanted { challenge, ..locked.login.wanted.clone().unwrap_or_default() };
        let asked = Challenge::parse(wanted.challenge.as_deref().unwrap_or_default());
        if asked.lacks_scope {
            wanted.scopes.extend(used.into_iter().flat_map(|grant| grant.scopes.clone()));
            wanted.scopes.extend(asked.scopes);
            wanted.scopes.sort();
            wanted.scopes.dedup();
        }
        // The user may have given `login` an application of which the entry says nothing.
        let account = self.account.clone().or(&locked.login.account);
        if locked.login.wanted.as_ref() == Some(&wanted) && locked.login.account == account {
            return Ok(());
        }
        locked.login.wanted = Some(wanted);
        locked.login.account = account;
        locked.save()
    }

    /// What the server has asked of the bridges that this account's login would serve.
    pub fn wanted(&self) -> Option<Wanted> {
        let served = self.store.all().into_iter().filter(|login| {
            login.account.is_same_as(&self.account)
                || (login.grant.is_none() && login.account.unnamed().is_same_as(&self.account))
        });
        served.filter_map(|login| login.wanted).reduce(|mut newest, older| {
            newest.scopes.extend(older.scopes);
            newest
        })
    }
}

/// Removes an account's login, and asks its server to revoke the tokens. Returns `None` if it had none, and otherwise whether
/// they were revoked.
pub fn log_out(store: &Store, account: &Account) -> Result<Option<bool>, StoreError> {
    let locked = store.lock(account)?;
    locked.remove()?;
    let is_revoked = |grant: &Grant| with_guard(account, async |guard| grant.revoke(guard).await) == Ok(true);
    Ok(locked.login.grant.as_ref().map(is_revoked))
}

/// Makes requests to an account's authorization server, and waits for their end.
fn with_guard<T>(account: &Account, requests: impl AsyncFnOnce(&Guard) -> T) -> Result<T, String> {
    let guard = Guard::new(&account.resource().map_err(|error| error.to_string())?);
    Ok(Blocking::new().map_err(|error| error.to_string())?.run(requests(&guard)))
}
