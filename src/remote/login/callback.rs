//! The port on this machine to which the browser is sent back.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use http::{Request, Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use url::{Host, Url};

const USUAL: &str = "http://localhost:0/callback";

#[derive(Debug, thiserror::Error)]
pub enum CallbackError {
    #[error("--redirect-uri must be on this machine, such as http://localhost:8765/callback")]
    NotLocal,
    #[error(
        "cannot listen on port {0} for the browser: {1}; end what uses it, or give another --redirect-uri"
    )]
    Listen(u16, io::Error),
}

pub struct Callback {
    pub redirect_uri: String,
    listeners: Vec<TcpListener>,
}

impl Callback {
    /// Listens at a registered address, or else on any free port.
    pub async fn bind(given: Option<&str>) -> Result<Self, CallbackError> {
        let url = Url::parse(given.unwrap_or(USUAL)).ok().filter(|url| url.scheme() == "http");
        let mut url = url.ok_or(CallbackError::NotLocal)?;
        let address: IpAddr = match url.host() {
            Some(Host::Domain("localhost")) => Ipv4Addr::LOCALHOST.into(),
            Some(Host::Ipv4(address)) if address.is_loopback() => address.into(),
            Some(Host::Ipv6(address)) if address.is_loopback() => address.into(),
            _ => return Err(CallbackError::NotLocal),
        };
        let asked = url.port().unwrap_or(80);
        let failed = |error| CallbackError::Listen(asked, error);
        let mut listeners = vec![TcpListener::bind((address, asked)).await.map_err(failed)?];
        let port = listeners[0].local_addr().map_err(failed)?.port();
        if url.host_str() == Some("localhost") {
            // A browser may try this one first. Not every machine has it.
            listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await);
        }
        url.set_port(Some(port)).map_err(|()| CallbackError::NotLocal)?;
        // A registered address must be sent exactly as it is spelled.
        let redirect_uri = given.filter(|_| asked != 0).map_or_else(|| url.into(), String::from);
        Ok(Self { redirect_uri, listeners })
    }

    /// Serves the browser from now on. Each request that brings `state` back comes out of the channel, once it is answered.
    pub fn serve(self, state: &str) -> UnboundedReceiver<Returned> {
        let (sender, receiver) = mpsc::unbounded_channel();
        for listener in self.listeners {
            let (sender, state) = (sender.clone(), state.to_owned());
            tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(answer(stream, state.clone(), sender.clone()));
                }
            });
        }
        receiver
    }
}

async fn answer(stream: tokio::net::TcpStream, state: String, sender: UnboundedSender<Returned>) {
    let returned = std::sync::OnceLock::new();
    let page = |request: Request<_>| {
        let found = Returned::of(&request.uri().to_string(), &state);
        let (status, text) = match found {
            Some(_) => {
                (StatusCode::OK, "You can close this page. The terminal says whether the login worked.\n")
            }
            None => (StatusCode::BAD_REQUEST, "This is not the login that arcaeon-adapter is waiting for.\n"),
        };
        returned.get_or_init(|| found);
        let mut response = Response::new(text.to_owned());
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain"));
        std::future::ready(Ok::<_, Infallible>(response))
    };
    // Whatever became of the page, the login goes on.
    let _ = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service_fn(page))
        .await;
    if let Some(Some(returned)) = returned.into_inner() {
        let _ = sender.send(returned);
    }
}

/// The query of the address to which the authorization server sent the browser.
pub struct Returned(Vec<(String, String)>);

impl Returned {
    /// `None` unless the address brings `state` back. Any web page can send a browser to this machine.
    pub fn of(address: &str, state: &str) -> Option<Self> {
        let query = address.trim().split('#').next()?.split_once('?')?.1;
        let returned = Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect());
        (returned.get("state")? == state).then_some(returned)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}
