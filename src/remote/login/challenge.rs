//! What a server's `WWW-Authenticate` says about its login.

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;

#[derive(Debug, Default, PartialEq)]
pub struct Challenge {
    /// The URL of the server's protected resource metadata.
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    /// The token is good, but a login with more scopes is needed.
    pub lacks_scope: bool,
}

impl Challenge {
    /// All the `WWW-Authenticate` headers of a response, as one.
    pub fn text_in(headers: &HeaderMap) -> Option<String> {
        let values = headers.get_all(WWW_AUTHENTICATE).iter();
        let all: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        (!all.is_empty()).then(|| all.join(", "))
    }

    /// The header may hold several challenges. The first parameter of each name counts.
    pub fn parse(header: &str) -> Self {
        let parameters = parameters(header);
        let get = |wanted: &str| {
            parameters.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
        };
        let scopes = get("scope").map_or("", String::as_str).split_whitespace();
        Self {
            resource_metadata: get("resource_metadata").filter(|url| !url.is_empty()).cloned(),
            scopes: scopes.map(String::from).collect(),
            lacks_scope: get("error").is_some_and(|error| error == "insufficient_scope"),
        }
    }
}

fn parameters(mut rest: &str) -> Vec<(&str, String)> {
    let is_separator = |char: char| char == ',' || char == ';' || char.is_whitespace();
    let mut found = Vec::new();
    while let Some((before, after)) = rest.split_once('=') {
        let name = before.trim_end().rsplit(is_separator).next().unwrap_or_default();
        let after = after.trim_start();
        let mut chars = after.strip_prefix('"').unwrap_or(after).chars();
        let mut value = String::new();
        if after.starts_with('"') {
            while let Some(char) = chars.next().filter(|&char| char != '"') {
                value.extend(if char == '\\' { chars.next() } else { Some(char) });
            }
        } else {
            value.extend(chars.by_ref().take_while(|&char| !is_separator(char)));
        }
        found.push((name, value));
        rest = chars.as_str();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_read_quoted_or_bare_and_never_from_inside_another_value() {
        let expected = Challenge {
            resource_metadata: Some("https://shop.test/m?a=b".into()),
            scopes: vec!["read".into()],
            lacks_scope: true,
        };
        for header in [
            r#"Bearer error="insufficient_scope", scope="read", resource_metadata="https://shop.test/m?a=b""#,
            "bearer Error=insufficient_scope,Scope = read resource_metadata=https://shop.test/m?a=b",
            r#"Negotiate YQ==, Basic realm="é\" scope=admin", Bearer old_scope="x", error="insufficient_scope",
               scope="read", resource_metadata="https://shop.test/m?a=b", scope="later""#,
        ] {
            assert_eq!(Challenge::parse(header), expected, "{header}");
        }
        for header in ["", "Bearer", "=", r#"Bearer realm="\"#, r#"Bearer resource_metadata="""#] {
            assert_eq!(Challenge::parse(header), Challenge::default(), "{header}");
        }
    }
}
