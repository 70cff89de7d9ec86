//! The server's cookies, by which a load balancer keeps a session on one machine.
//!
//! The bridge speaks to one origin and keeps them in memory only, so no attribute but `Max-Age` matters.

use std::collections::BTreeMap;

use hyper::header::{COOKIE, HeaderMap, HeaderValue, SET_COOKIE};

const MOST_COOKIES: usize = 50;

#[derive(Default)]
pub struct Cookies(BTreeMap<String, String>);

impl Cookies {
    pub fn take_from(&mut self, response: &HeaderMap) {
        for header in response.get_all(SET_COOKIE).iter().filter_map(|header| header.to_str().ok()) {
            let mut parts = header.split(';').map(str::trim);
            let Some((name, value)) = parts.next().and_then(|pair| pair.split_once('=')) else { continue };
            let is_expired = parts.any(|attribute| attribute.eq_ignore_ascii_case("max-age=0"));
            self.0.remove(name);
            if !is_expired && !value.is_empty() && self.0.len() < MOST_COOKIES {
                self.0.insert(name.into(), value.into());
            }
        }
    }

    /// Adds them after any that the user gives.
    pub fn add_to(&self, request: &mut HeaderMap) {
        if self.0.is_empty() {
            return;
        }
        let given = request.get(COOKIE).and_then(|given| given.to_str().ok()).map(String::from);
        let all: Vec<_> =
            given.into_iter().chain(self.0.iter().map(|(name, value)| format!("{name}={value}"))).collect();
        if let Ok(header) = HeaderValue::try_from(all.join("; ")) {
            request.insert(COOKIE, header);
        }
    }
}
