//! One listening port, with the upstream behind it.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use super::dialect::{Dialect, TrafficOf};
use super::forward::Proxy;
use super::listen;
use super::response::OnRefusal;
use super::target::{Target, Targets};
use super::upstream::PathScope;
use crate::diagnostics::Diagnostics;
use crate::format::{Fields, Key, Seam};
use crate::net::Destination;
use crate::recorder::queue::QueueSender;
use crate::recorder::{NewSession, Settings};
use crate::seam::RecorderError;

pub struct Options {
    pub upstream: Destination,
    /// The upstream of the requests that have this header.
    pub upstream_by_header: Option<(&'static str, Destination)>,
    pub listen: Option<SocketAddr>,
    /// Names by which clients may reach the proxy, beside its own address.
    pub hosts: Vec<String>,
}

pub struct Port {
    /// The URL to give the client.
    pub url: String,
    listener: TcpListener,
    targets: Targets,
    hosts: Vec<String>,
}

impl Port {
    pub fn bind(options: Options, scope: PathScope, diagnostics: Diagnostics) -> Result<Self, RecorderError> {
        let usual = Target::new(&options.upstream, scope, diagnostics)?;
        let by_header = match options.upstream_by_header {
            Some((header, other)) => Some((header, Target::new(&other, scope, diagnostics)?)),
            None => None,
        };
        let listener = match options.listen {
            Some(address) => {
                TcpListener::bind(address).map_err(|cause| RecorderError::Listen { address, cause })?
            }
            None => listen::bind_usual_port(&usual.upstream, diagnostics)?,
        };
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            diagnostics.emit(format_args!(
                "warning: {address} is not loopback. Whoever reaches it reaches the upstream, in plain HTTP and with any secret in --upstream"
            ));
        }
        let path = match scope {
            PathScope::OnePath => options.upstream.url.path(),
            PathScope::PathsBelow => usual.upstream.base_path(),
        };
        let url = format!("http://{address}{path}");
        Ok(Self { url, listener, targets: Targets { usual, by_header }, hosts: options.hosts })
    }

    /// The session that records these ports. It is named after the first one's upstream.
    pub fn session(ports: &[Self], seam: Seam) -> NewSession {
        let first = ports.first().map(|port| &port.targets.usual.upstream);
        let mut subject = Fields::default();
        if let Some(upstream) = first {
            subject.text(Key::Upstream, &upstream.shown());
        }
        NewSession::new(seam, first.map(|upstream| upstream.label()).unwrap_or_default(), subject)
    }

    /// Accepts clients from now on, whenever the current runtime is being driven.
    pub fn serve<D: Dialect>(
        self,
        queue: QueueSender<TrafficOf<D>>,
        on_refusal: OnRefusal,
        settings: &Settings,
    ) -> io::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let proxy = Proxy::<D>::new(self.targets, self.hosts, queue, on_refusal, settings);
        tokio::spawn(listen::accept(listener, Arc::new(proxy), settings.diagnostics));
        Ok(())
    }
}
