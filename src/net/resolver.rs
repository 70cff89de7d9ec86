//! Looks a name up, and leaves out the addresses that a connection must not go to.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper_util::client::legacy::connect::dns::{GaiResolver, Name};
use tower_service::Service;

/// True of an address that may be connected to.
pub type AddressFilter = Arc<dyn Fn(IpAddr) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Resolver(pub Option<AddressFilter>);

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let filter = self.0.clone();
        Box::pin(async move {
            let found = GaiResolver::new().call(name).await?;
            let allowed: Vec<_> =
                found.filter(|address| filter.as_ref().is_none_or(|allows| allows(address.ip()))).collect();
            if allowed.is_empty() {
                let cause = "its name leads to no address that is allowed";
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
            }
            Ok(allowed.into_iter())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::fetch::Blocking;

    #[test]
    fn a_name_whose_addresses_are_all_barred_is_refused() {
        let look_up =
            |filter| Blocking::new().unwrap().run(Resolver(filter).call("localhost".parse().unwrap()));
        assert!(look_up(None).unwrap().all(|address| address.ip().is_loopback()));
        let barred = look_up(Some(Arc::new(|address| !address.is_loopback())));
        assert_eq!(barred.unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    }
}
