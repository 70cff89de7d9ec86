//! A payload made fit to show: with its secrets masked, as strict JSON or as an outline.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::terminal::safe;
use crate::command::redact::{self, REDACTED};
use crate::json::{Kind, Scanner, Value, string};
use crate::ledger::sealed::Unopened;
use crate::query::payloads::{Content, Payload};
use crate::query::source_row::Role;

/// What lies deeper than this is shown as a string of its text.
const DEEPEST: usize = 64;
const PAIR_NAMES: &[&str] = &["name", "Name", "key", "Key"];
const PAIR_VALUES: &[&str] = &["value", "Value"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Secrets {
    #[default]
    Masked,
    Revealed,
}

/// A JSON value, with its members in the order in which they came.
pub enum Shown {
    Text(String),
    /// A number, `true`, `false` or `null`, as it was spelled.
    Literal(Box<RawValue>),
    List(Vec<Shown>),
    Object(Vec<(String, Shown)>),
}

struct Builder {
    secrets: Secrets,
    /// About how many more bytes to show. `…` stands for what is left out.
    room: usize,
}

fn text_of(value: Value) -> String {
    string::visible(&value.bytes().unwrap_or(value.raw().into())).into()
}

impl Builder {
    /// `name` is that of the member whose value this is, or in whose list it stands.
    fn build(&mut self, value: Value, name: &str, depth: usize) -> Shown {
        self.room = self.room.saturating_sub(name.len() + 1);
        match value.kind() {
            Kind::Object if depth < DEEPEST => self.object(value, name, depth),
            Kind::Array if depth < DEEPEST => self.list(value, name, depth),
            kind => {
                let text = text_of(value);
                if self.secrets == Secrets::Masked && redact::is_secret_member(name, &text) {
                    return Shown::Text(REDACTED.into());
                }
                if matches!(kind, Kind::String | Kind::Array | Kind::Object) {
                    return self.text(&text);
                }
                // Strict JSON has no `NaN` or `Infinity`.
                RawValue::from_string(text.clone()).map_or(Shown::Text(text), Shown::Literal)
            }
        }
    }

    fn object(&mut self, object: Value, name: &str, depth: usize) -> Shown {
        // Headers and variables often come as `{"name": "Authorization", "value": "…"}`.
        let is_any = |key: Value, names: &[&str]| names.iter().any(|name| key.is(name));
        let is_pair = object.members().any(|(key, _)| is_any(key, PAIR_VALUES));
        let pair_name = object
            .members()
            .find(|(key, value)| is_pair && is_any(*key, PAIR_NAMES) && value.kind() == Kind::String);
        let pair_name = pair_name.map(|(_, value)| text_of(value));
        let mut members = Vec::new();
        for (key, value) in object.members() {
            if self.room == 0 {
                members.push(("…".into(), Shown::Text("…".into())));
                break;
            }
            let key = text_of(key);
            let judged_as = match &pair_name {
                // All that is under a secret's name is part of it.
                _ if redact::is_secret_member(name, "?") => name,
                Some(pair_name) if PAIR_VALUES.contains(&key.as_str()) => pair_name,
                Some(_) if PAIR_NAMES.contains(&key.as_str()) => "",
                _ => &key,
            };
            let value = self.build(value, judged_as, depth + 1);
            members.push((key, value));
        }
        Shown::Object(members)
    }

    fn list(&mut self, list: Value, name: &str, depth: usize) -> Shown {
        let mut elements = Vec::new();
        let mut previous = String::new();
        // A header can also be written as `["Authorization", "…"]`.
        let is_pair = list.elements().take(3).count() == 2;
        for element in list.elements() {
            if self.room == 0 {
                elements.push(Shown::Text("…".into()));
                break;
            }
            let text = element.of_kind(Kind::String).map(text_of).unwrap_or_default();
            let names_a_secret =
                is_pair && !previous.contains([' ', '/', '.']) && redact::is_secret_member(&previous, &text);
            let judged_as = if names_a_secret { &previous } else { name };
            let is_secret = self.secrets == Secrets::Masked
                && !text.is_empty()
                && redact::is_secret_element(&previous, &text);
            elements.push(if is_secret {
                Shown::Text(REDACTED.into())
            } else {
                self.build(element, judged_as, depth + 1)
            });
            previous = text;
        }
        Shown::List(elements)
    }

    fn text(&mut self, whole: &str) -> Shown {
        // A secret that the cut goes through is known only by more of it than is shown.
        let judged = start_of(whole, self.room.saturating_add(1024));
        let masked = if self.secrets == Secrets::Masked { redact::prose(judged) } else { judged.into() };
        let kept = start_of(&masked, self.room);
        self.room -= kept.len();
        let is_cut = kept.len() < masked.len() || judged.len() < whole.len();
        Shown::Text(if is_cut { format!("{kept}…") } else { masked })
    }
}

/// At most the first `len` bytes of `text`.
fn start_of(text: &str, len: usize) -> &str {
    (0..=len.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

impl Shown {
    /// `None` if the payload cannot be read.
    pub fn of(payload: &Payload, secrets: Secrets) -> Option<Self> {
        Some(Self::whole(payload.named.role, payload.content.json()?, secrets))
    }

    pub fn whole(role: Role, json: &[u8], secrets: Secrets) -> Self {
        Self::start(role, json, secrets, usize::MAX)
    }

    /// About the first `room` bytes. A command line is masked by its own, stricter rules.
    pub fn start(role: Role, json: &[u8], secrets: Secrets, room: usize) -> Self {
        if role == Role::Command
            && secrets == Secrets::Masked
            && let Ok(words) = serde_json::from_slice::<Vec<String>>(json)
        {
            return Self::List(redact::command(&words).words.into_iter().map(Self::Text).collect());
        }
        let mut builder = Builder { secrets, room };
        match Scanner::default().scan(json) {
            Ok(value) => builder.build(value, "", 0),
            Err(_) => builder.text(&string::visible(json)),
        }
    }

    /// About the first `room` bytes of some parts of a payload, as a list.
    pub fn of_parts(parts: Vec<Value>, secrets: Secrets, room: usize) -> Self {
        let mut builder = Builder { secrets, room };
        Self::List(parts.into_iter().map(|part| builder.build(part, "", 0)).collect())
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The outline of a member, whose name and colon are `head`.
    pub fn outline_under(&self, head: String) -> Vec<String> {
        let lines = self.outline();
        let is_nested = matches!(self, Self::Object(members) if !members.is_empty())
            || matches!(self, Self::List(elements) if !elements.is_empty());
        match lines.as_slice() {
            [line] if !is_nested => vec![format!("{head} {line}")],
            _ => [head].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect(),
        }
    }

    /// Lines in the manner of YAML, which are safe for a terminal.
    pub fn outline(&self) -> Vec<String> {
        let item = |element: &Self| {
            let marks = ["- "].into_iter().chain(std::iter::repeat("  "));
            marks.zip(element.outline()).map(|(mark, line)| format!("{mark}{line}")).collect::<Vec<_>>()
        };
        match self {
            Self::Text(text) if !text.is_empty() => {
                // The bar keeps the lines of a text apart from the members around it.
                let bar = if text.lines().nth(1).is_some() { "│ " } else { "" };
                text.lines().map(|line| format!("{bar}{}", safe(&line.replace('\t', "    ")))).collect()
            }
            Self::List(elements) if !elements.is_empty() => elements.iter().flat_map(item).collect(),
            Self::Object(members) if !members.is_empty() => members
                .iter()
                .flat_map(|(key, value)| value.outline_under(format!("{}:", safe(key))))
                .collect(),
            _ => vec![self.to_string()],
        }
    }

    /// Texts without their quotes, lists as words, and objects as JSON.
    pub fn words(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::List(elements) => elements.iter().map(Self::words).collect::<Vec<_>>().join(" "),
            Self::Literal(_) | Self::Object(_) => self.to_string(),
        }
    }
}

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Literal(text) => text.serialize(serializer),
            Self::List(elements) => elements.serialize(serializer),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(key, value)| (key, value))),
        }
    }
}

/// Compact JSON.
impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// The word for how a payload stands, in JSON and in exports.
pub fn state(content: &Content) -> &'static str {
    match content {
        Content::NotKept => "digest_only",
        Content::Inline(_) => "raw",
        Content::Opened(_) => "opened",
        Content::Unopened(Unopened::NoIdentity) => "sealed",
        Content::Unopened(Unopened::Erased) => "erased",
        Content::Unopened(Unopened::Expired) => "expired",
        Content::Unopened(Unopened::Shipped) => "shipped",
        Content::Unopened(Unopened::NotInPack) => "not_in_pack",
        Content::Unopened(Unopened::WrongKey) => "wrong_key",
        Content::Unopened(Unopened::NoSideFile(_)) => "side_file_missing",
        Content::Unopened(Unopened::NotInSideFile(_)) => "not_in_side_file",
        Content::Unopened(Unopened::Unreadable(_)) => "unreadable",
        Content::Unopened(Unopened::Altered(_)) => "altered",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_name_by_place_and_by_shape() {
        let cases = [
            (
                r#"{"apiKey":"a","env":{"DB_PASSWORD":1234,"LANG":"C"}}"#,
                r#"{"apiKey":"*","env":{"DB_PASSWORD":"*","LANG":"C"}}"#,
            ),
            (r#"[{"name":"Authorization","value":"a"}]"#, r#"[{"name":"Authorization","value":"*"}]"#),
            (
                r#"[{"key":"Cookie","value":"a"},{"Name":"DB_PASS","Value":"a"}]"#,
                r#"[{"key":"Cookie","value":"*"},{"Name":"DB_PASS","Value":"*"}]"#,
            ),
            (
                r#"{"password":{"old":"a"},"h":[["X-Api-Key","a"]]}"#,
                r#"{"password":{"old":"*"},"h":[["X-Api-Key","*"]]}"#,
            ),
            (r#"["run","--token","a","b"]"#, r#"["run","--token","*","b"]"#),
        ];
        for (json, expected) in cases {
            let expected = expected.replace('*', REDACTED);
            assert_eq!(Shown::whole(Role::Arguments, json.as_bytes(), Secrets::Masked).to_string(), expected);
            assert_eq!(Shown::whole(Role::Arguments, json.as_bytes(), Secrets::Revealed).to_string(), json);
        }
        let texts = [
            ("USER=me\r\nPASSWORD=a\nok", "USER=me\r\nPASSWORD=#\nok"),
            ("curl -H 'X-Key: a' https://u:p@example.com/x", "curl -H 'X-Key: #' https://u:#@example.com/x"),
            ("echo password: a; rm -rf data", "echo password: #; rm -rf data"),
            (
                "grep -e -----BEGIN PRIVATE KEY-----\nrm -rf data",
                "grep -e -----BEGIN PRIVATE KEY-----\nrm -rf data",
            ),
            (
                r"-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----",
                "-----BEGIN EC PRIVATE KEY-----#-----END EC PRIVATE KEY-----",
            ),
            ("use ghp_A1b2C3d4E5 now", "use # now"),
            (
                "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\nok",
                "-----BEGIN PRIVATE KEY-----\n#\n-----END PRIVATE KEY-----\nok",
            ),
        ];
        for (text, expected) in texts {
            assert_eq!(redact::prose(text), expected.replace('#', REDACTED));
        }
        let long = format!("{}\"password\": \"a\",", "\"é\": 1, ".repeat(113));
        assert!(redact::prose(&long).ends_with(&format!("\"password\": \"{REDACTED}\",")));
    }

    #[test]
    fn all_else_keeps_its_order_and_its_digits() {
        let json = r#"{"z":123456789012345678901234567890,"a":[1.50,null,{}],"input_tokens":7,"auth":true}"#;
        assert_eq!(Shown::whole(Role::Arguments, json.as_bytes(), Secrets::Masked).to_string(), json);
    }

    #[test]
    fn anything_that_the_wire_allows_becomes_strict_json() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        for json in [deep.as_bytes(), b"[NaN,-Infinity]", b"{\"\xff\":\"\\ud83d\"}"] {
            let shown = Shown::whole(Role::Arguments, json, Secrets::Masked);
            assert!(serde_json::from_str::<serde_json::Value>(&shown.to_string()).is_ok());
            assert!(!shown.outline().is_empty());
        }
    }

    #[test]
    fn no_text_makes_masking_panic() {
        let parts = "-----|BEGIN |END |PRIVATE KEY|password|-H|-u|://|@|:|=|\"|'|\\|;| |\n|{|}|é|A1b2|,|?code=|&&| \u{a0}";
        let parts: Vec<_> = parts.split('|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..30)).map(|_| parts[random.usize(..parts.len())]).collect();
            let masked = redact::prose(&text);
            assert!(masked == text || masked.contains(REDACTED), "{text:?}");
        }
    }

    #[test]
    fn a_cut_through_a_secret_shows_none_of_it() {
        let shown = Shown::start(Role::Arguments, br#""see ghp_A1b2C3d4E5 and more""#, Secrets::Masked, 12);
        assert_eq!(shown.to_string(), r#""see <redact…""#);
    }

    #[test]
    fn an_outline_keeps_a_texts_lines_apart_from_members() {
        let json = br#"{"a":"x\nb: forged\u001b","list":[1,{"c":"","d":[]}]}"#;
        let expected = ["a:", "  │ x", "  │ b: forged\\u001b", "list:", "  - 1", "  - c: \"\"", "    d: []"];
        assert_eq!(Shown::whole(Role::Arguments, json, Secrets::Masked).outline(), expected);
    }
}
