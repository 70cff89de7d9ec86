//! Logging in to a server by OAuth, and keeping that login fresh.
//!
//! Only [`Authorization`] involves a browser, and only `login` uses it. A bridge uses [`Logins`]: it reads the token for each
//! request, so a new login or a logout counts at once, and it refreshes under a lock that all bridges share.

mod account;
mod addresses;
mod authorize;
mod callback;
mod challenge;
mod discovery;
mod grant;
mod guard;
mod logins;
mod loose_json;
mod registration;
mod store;
mod token_response;

pub use account::{Account, Overrides};
pub use authorize::{Authorization, LoginError};
pub use challenge::Challenge;
pub use grant::Grant;
pub use logins::{Logins, RefreshError, log_out};
pub use store::{Store, Wanted};
