//! Refuses requests from web pages.
//!
//! A server guards against DNS rebinding by checking `Host`. The proxy rewrites that header, so it must check first.

use std::net::IpAddr;

use hyper::header::{HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;

use crate::net::is_loopback;

/// Whether each host that a request names is loopback, the address that it came to, or one of `hosts`.
pub fn admits(request: &Parts, local: Option<IpAddr>, hosts: &[String]) -> bool {
    let is_ours = |authority: &str| {
        authority.parse::<Authority>().is_ok_and(|parsed| {
            let host = parsed.host();
            let is_local = host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|address: IpAddr| Some(address) == local.map(|local| local.to_canonical()));
            !authority.contains('@')
                && (is_loopback(host) || is_local || hosts.iter().any(|name| name.eq_ignore_ascii_case(host)))
        })
    };
    let values =
        |name| request.headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default());
    request.headers.contains_key(HOST)
        && values(HOST).all(is_ours)
        && request.uri.authority().is_none_or(|authority| is_ours(authority.as_str()))
        && values(ORIGIN)
            .all(|origin| origin.split_once("://").is_some_and(|(_, authority)| is_ours(authority)))
}
