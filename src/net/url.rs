//! URLs as the user gives them.

use http::Uri;

/// An `http` or `https` URL.
pub fn parse_url(text: &str) -> Result<Uri, String> {
    let url = text.parse::<Uri>().ok().filter(|url| url.host().is_some_and(|host| !host.is_empty()));
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| "give a URL that starts with http:// or https://".into())
}

/// Whether a host, as a URL spells it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    address.map_or_else(|_| host.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
}

/// The `user:password` in a URL, as an `Authorization` header.
#[cfg(feature = "network")]
pub fn basic_login(url: &Uri) -> Option<http::HeaderValue> {
    use base64::Engine;

    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let pair = percent_encoding::percent_decode_str(login).chain((!login.contains(':')).then_some(b':'));
    let encoded = base64::engine::general_purpose::STANDARD.encode(pair.collect::<Vec<_>>());
    format!("Basic {encoded}").parse().ok()
}
