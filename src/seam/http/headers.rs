//! Reads headers, and removes those that concern only one connection.

use hyper::header::{self, HeaderMap};
use hyper::http::response;

use crate::protocol::http::{Coding, ContentType};

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub fn is_plain_stream(head: &response::Parts) -> bool {
    ContentType::of(value(&head.headers, "content-type")) == ContentType::EventStream
        && Coding::of(value(&head.headers, "content-encoding")) == Coding::Identity
}

pub fn value<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a [u8]> {
    headers.get(name).map(|value| value.as_bytes())
}

pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .into_iter()
        .flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let listed: Vec<_> = listed.map(str::trim).collect();
    let is_hop = |name: &&header::HeaderName| {
        HOP_BY_HOP.contains(&name.as_str())
            || listed.iter().any(|hop| hop.eq_ignore_ascii_case(name.as_str()))
    };
    for name in headers.keys().filter(is_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
