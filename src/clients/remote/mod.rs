//! Remote servers' entries: turning one into an entry that runs `connect`, and back.

mod call;
mod members;
mod policy;
pub mod reasons;
#[cfg(feature = "network")]
mod resolve;
mod translate;

pub use call::BridgeCall;
pub use members::{Members, edit};
pub use policy::UrlPolicies;
pub use translate::{Bridged, OUR_PREFIX, has_way_back, restored, shown_url, url_of};
