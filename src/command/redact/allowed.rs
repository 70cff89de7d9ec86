//! Takes a command line apart, keeps each part that is [harmless](super::harmless) where it stands, and hides the rest.
//!
//! Text that fits no syntax here is judged, and hidden, as a whole. A password may hold any sign, so cutting text at
//! every sign would show pieces of it.

use super::harmless::{
    after_variable, is_commit, is_evident, is_familiar, is_name, is_tag, is_usual_number, is_variable,
    is_wordy,
};
use super::names::{is_auth_scheme, is_header_flag, is_secret_name};
use super::text::{HIDDEN, has, humps, is_name_part, is_number, is_quote, offset, words_of};
use super::vocabulary::{is_known, is_setting};
use crate::command::label::{self, is_script_flag};

/// What is known of a value from its place.
#[derive(Clone, Copy, PartialEq)]
enum ValueContext<'a> {
    Unknown,
    /// The value of an option or a variable whose name ends in this word, such as `region`.
    Setting(&'a str),
    /// The program, package or image that is run.
    Program,
}

impl<'a> ValueContext<'a> {
    fn after(name: &'a str) -> Self {
        let word = humps(name).pop().unwrap_or_default();
        if is_setting(word) && !is_secret_name(name) { Self::Setting(word) } else { Self::Unknown }
    }
}

fn kept_if(is_harmless: bool, text: &str) -> String {
    if is_harmless || text.is_empty() { text.into() } else { HIDDEN.into() }
}

pub fn arguments(words: &[&str]) -> Vec<String> {
    let server = label::server(words).map(str::as_ptr);
    let show = |(index, &word): (usize, &&str)| {
        let previous = index.checked_sub(1).map_or("", |before| words[before]);
        let is_option = previous.starts_with('-') && !previous.contains('=');
        let names_server = server.is_some_and(|name| word.as_bytes().as_ptr_range().contains(&name));
        let names_variable = (has("-e --env export unset", previous) || previous.ends_with("-env"))
            && !word.contains(char::is_lowercase);
        let is_port = previous == "-p" && word.parse::<u16>().is_ok();
        if is_script_flag(previous) && word.contains(char::is_whitespace) {
            script(word)
        } else if index == 0 || (names_server && (!is_option || label::is_switch(previous))) {
            value(word, ValueContext::Program)
        } else if is_port || ((names_variable || is_header_flag(previous)) && is_key(word)) {
            word.into()
        } else {
            value(word, if is_option { ValueContext::after(previous) } else { ValueContext::Unknown })
        }
    };
    words.iter().enumerate().map(show).collect()
}

fn value(text: &str, place: ValueContext) -> String {
    let is_command = |(program, rest): (&str, &str)| {
        label::is_launcher(program) || rest.starts_with("--") || rest.contains(" --") || rest.contains("&& ")
    };
    let opening = text.trim_start_matches(['{', '[', ' ', '\n', '\\']);
    if let Some(quote) = text.chars().next().filter(|&char| is_quote(char))
        && let Some(inner) = text[1..].strip_suffix(quote)
    {
        format!("{quote}{}{quote}", value(inner, place))
    } else if text.starts_with(['{', '[']) && opening.starts_with(['"', '}']) {
        json(text)
    } else if text.split_once(' ').is_some_and(is_command) {
        script(text)
    } else if text.starts_with('-') {
        option(text)
    } else {
        pairs(text).or_else(|| url(text)).unwrap_or_else(|| colon_list(text, place))
    }
}

/// `text` with each of `parts`, which are slices of it in order, replaced.
fn with_parts(text: &str, parts: &[&str], shown: impl IntoIterator<Item = String>) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (part, shown) in parts.iter().zip(shown) {
        out += &text[copied..offset(text, part)];
        out += &shown;
        copied = offset(text, part) + part.len();
    }
    out + &text[copied..]
}

fn script(text: &str) -> String {
    let commands = words_of(text, |char| matches!(char, ';' | '&' | '|'));
    let show = |command: &&str| {
        let words = words_of(command, |char| char.is_whitespace() || "<>()".contains(char));
        // Text with an open quote is one word, and would be taken for a script again.
        if words == [text] { HIDDEN.into() } else { with_parts(command, &words, arguments(&words)) }
    };
    with_parts(text, &commands, commands.iter().map(show))
}

fn json(text: &str) -> String {
    let tokens = words_of(text, |char| char.is_whitespace() || "{}[],:\\".contains(char));
    let tokens: Vec<_> = tokens.iter().map(|token| token.trim_matches(['"', '\\'])).collect();
    let mut place = ValueContext::Unknown;
    let shown = tokens.iter().map(|token| {
        let after = text[offset(text, token) + token.len()..].trim_start_matches(['"', '\\', ' ']);
        if !after.starts_with(':') {
            return value(token, place);
        }
        place = ValueContext::after(token);
        kept_if(is_wordy(token), token)
    });
    with_parts(text, &tokens, shown)
}

fn option(text: &str) -> String {
    let (name, given) = text.split_at(text.find('=').unwrap_or(text.len()));
    let letters = name.trim_start_matches('-');
    let is_jvm_size =
        ["Xmx", "Xms", "Xss"].iter().any(|size| letters.strip_prefix(size).is_some_and(is_evident));
    let is_jvm_switch = name.strip_prefix("-XX:").is_some_and(|rest| {
        rest.replace("G1", "").chars().all(|char| char.is_ascii_alphabetic() || "+-".contains(char))
    });
    let is_property = name.strip_prefix("-D").is_some_and(|key| !given.is_empty() && is_key(key));
    // After one dash may come a letter and its value, as in `-pV`.
    let starts_with_term =
        |word: &&str| word.len() > 1 && (is_known(word) || has("auth key password secret token", word));
    let is_whole_name =
        name.starts_with("--") || letters.len() <= 3 || humps(letters).first().is_some_and(starts_with_term);
    let is_readable = (is_whole_name && is_wordy(letters)) || is_jvm_size || is_jvm_switch || is_property;
    match (given.strip_prefix('='), letters.chars().next()) {
        (Some(given), _) if is_readable => format!("{name}={}", value(given, ValueContext::after(name))),
        _ if is_readable => text.into(),
        (_, Some(letter)) if letter.is_ascii_alphabetic() && !name.starts_with("--") => {
            let attached = &text[2..];
            format!("-{letter}{}", kept_if(!"pPakw".contains(letter) && is_evident(attached), attached))
        }
        _ => HIDDEN.into(),
    }
}

/// The name in `NAME=value`. A capital at its start alone is as likely the start of a password.
fn is_key(text: &str) -> bool {
    let is_capitalized = text.starts_with(char::is_uppercase) && text.contains(char::is_lowercase);
    text.starts_with(|char: char| char.is_ascii_alphabetic() || char == '_')
        && text.chars().all(|char| is_name_part(char) || char == ' ')
        && is_wordy(text)
        && (!is_capitalized || is_secret_name(text) || humps(text).len() > 1 || is_known(text))
}

/// One `NAME=value` or more, as in a connection string, or a header whose value is hidden already.
fn pairs(text: &str) -> Option<String> {
    if let Some((name, rest)) = text.split_once(':').filter(|(name, _)| is_key(name)) {
        let mut words = rest.split_whitespace();
        if words.all(|word| word.chars().eq([HIDDEN]) || is_variable(word) || is_auth_scheme(word)) {
            return Some(format!("{name}:{rest}"));
        }
    }
    let key_of = |text| {
        str::split_once(text, '=').filter(|(key, rest)| is_key(key.trim_start()) && !rest.starts_with('='))
    };
    let (key, rest) = key_of(text)?;
    // A URL's query is the URL's own.
    let mut ends =
        rest.match_indices([';', ',', ' ', '&']).filter(|&(at, end)| end != "&" || !rest[..at].contains('?'));
    let next = ends.find(|(at, _)| key_of(&rest[at + 1..]).is_some()).map(|(at, _)| at);
    let (own, others) = rest.split_at(next.unwrap_or(rest.trim_end_matches(';').len()));
    let others =
        if next.is_some() { format!("{}{}", &others[..1], pairs(&others[1..])?) } else { others.into() };
    Some(format!("{key}={}{others}", value(own, ValueContext::after(key))))
}

/// `None` if `text` is no URL.
pub fn url(text: &str) -> Option<String> {
    let (scheme, rest) =
        text.split_once("://").filter(|(scheme, _)| scheme.split(['+', ':']).all(is_evident))?;
    let (rest, query) = rest.split_at(rest.find(['?', ';', '#']).unwrap_or(rest.len()));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (login, place) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let user = login.trim_end_matches(['@', ':', HIDDEN]);
    let user = kept_if(is_name(user), user) + &login[user.len()..];
    // A web server's path may itself be the credential. That of a repository or a database is a name.
    let is_web = has("http https ws wss", scheme) && !place.contains("git") && !path.ends_with(".git");
    let path = if is_web {
        let is_api_version = |part: &str| part.len() <= 4 && is_tag(part);
        segments(path, |part, before| (is_evident(part) || is_api_version(part)) && !is_secret_name(before))
    } else {
        segments(path, |part, _| is_name(part))
    };
    let (mark, query) = query.split_at(query.len().min(1));
    let query = pairs(query)
        .unwrap_or_else(|| kept_if(is_evident(query) || (mark == "#" && is_commit(query)), query));
    Some(format!("{scheme}://{user}{}{path}{mark}{query}", host(place)))
}

/// A host and its port, or a list of those, without the labels that are no names.
pub fn host(text: &str) -> String {
    let is_ipv6 = |(address, port): (&str, &str)| {
        address.chars().all(|char| char.is_ascii_hexdigit() || "[:.".contains(char))
            && port.chars().all(|char| char.is_ascii_digit() || char == ':')
    };
    if is_variable(text) || text.split_once(']').is_some_and(is_ipv6) {
        return text.into();
    }
    let labels: Vec<_> = text.split(['.', ':', ',']).collect();
    let is_label =
        |label: &str| is_name(label) && (is_familiar(label) || !label.contains(char::is_uppercase));
    with_parts(text, &labels, labels.iter().map(|label| kept_if(is_label(label), label)))
}

/// Hides a path from its first segment that is not harmless to its last, since a secret may hold slashes. The test
/// gets a segment and the one before it.
fn segments(path: &str, is_harmless: impl Fn(&str, &str) -> bool) -> String {
    let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !part.is_empty()).collect();
    let fails = |at: &usize| !is_harmless(parts[*at], at.checked_sub(1).map_or("", |before| parts[before]));
    let is_scrap = |part: &&&str| part.len() <= 5 && part.contains(char::is_uppercase) && !is_known(part);
    let (Some(first), Some(last)) = ((0..parts.len()).find(fails), (0..parts.len()).rfind(fails)) else {
        return path.into();
    };
    // The ends of base64 text may be short enough to pass for names.
    let first = parts[..first].iter().rev().take_while(is_scrap).last().unwrap_or(&parts[first]);
    let last = parts[last + 1..].iter().take_while(is_scrap).last().unwrap_or(&parts[last]);
    format!("{}{HIDDEN}{}", &path[..offset(path, first)], &path[offset(path, last) + last.len()..])
}

/// A path from the root, the home folder or the working directory. Base64 may start with a slash too.
fn is_rooted(text: &str) -> bool {
    let Some((start, rest)) = text.split_once(['/', '\\']) else { return text == "~" };
    let first = rest.split(['/', '\\']).next().unwrap_or(rest);
    let is_folder = is_known(first) || !first.contains(|char: char| char.is_uppercase() || char == '+');
    has(". .. ~", start) || (start.is_empty() && (is_folder || text.starts_with('\\')))
}

/// A value, or values with colons between them: a host and a port, an image and a tag, or the paths of a volume.
fn colon_list(text: &str, place: ValueContext) -> String {
    let is_digest =
        |(_, hash): &(&str, &str)| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    let end = text.split_once("@sha256:").filter(is_digest).map_or(text.len(), |(image, _)| image.len());
    let list = &text[..end];
    let list = after_variable(list)
        .filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\', ':']))
        .unwrap_or(list);
    let parts: Vec<_> = list.split(':').collect();
    let mut shown = Vec::new();
    for (index, &part) in parts.iter().enumerate() {
        let follows_drive = index > 0 && parts[index - 1].len() == 1 && part.starts_with(['/', '\\']);
        let follows_variable = index == 0 && offset(text, part) > 0;
        let names_volume = parts.get(index + 1).is_some_and(|next| is_rooted(next) || part.len() == 1);
        if is_rooted(part) || follows_drive || follows_variable {
            let is_program = |segment: &str| {
                place == ValueContext::Program && part.ends_with(segment) && is_product(segment)
            };
            shown.push(segments(part, |segment, _| is_name(segment) || is_program(segment)));
        } else if place == ValueContext::Program && (index == 0 || has("npm jsr github", parts[0])) {
            shown.push(segments(part, |segment, _| is_name(segment) || is_product(segment)));
        } else if (names_volume && is_name(part))
            || is_variable(part)
            || is_part(part, &parts[..index], place)
        {
            shown.push(part.into());
        } else if place == ValueContext::Program {
            shown.push(HIDDEN.into());
        } else {
            return HIDDEN.into();
        }
    }
    with_parts(text, &parts, shown)
}

/// Whether a segment of what is run is a lower-case name that may have a number in it, such as `context7`.
fn is_product(segment: &str) -> bool {
    let (name, version) = segment.split_at(segment.rfind('@').filter(|&at| at > 0).unwrap_or(segment.len()));
    let numbers: Vec<_> =
        name.split(|char: char| !char.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    let letters = name.replace(|char: char| char.is_ascii_digit() || char == '@', "");
    matches!(numbers[..], [] | [_] if numbers.concat().len() <= 2)
        && letters.chars().all(|char| char.is_ascii_lowercase() || "-_.".contains(char))
        && is_wordy(&letters)
        && is_name(&format!("name{version}"))
}

/// Whether one part of a [`colon_list`] is harmless after the parts `before` it.
fn is_part(part: &str, before: &[&str], place: ValueContext) -> bool {
    let is_id = |names| matches!(place, ValueContext::Setting(name) if has(names, name));
    match before.last() {
        None if place == ValueContext::Unknown => is_evident(part),
        None => {
            part.split(['/', '\\', ',']).all(is_name)
                || (is_number(part) && part.len() <= 12)
                || (is_id("commit ref rev revision sha") && is_commit(part))
                || (is_id("id tenant subscription")
                    && part.len() == 36
                    && uuid::Uuid::try_parse(part).is_ok())
        }
        // After a plain word, a number or another plain word may be that user's password.
        Some(previous) => {
            let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase()) && !is_known(word);
            let is_port =
                part.parse::<u16>().is_ok() && (place != ValueContext::Unknown || !is_plain(previous));
            is_port || is_usual_number(part) || is_tag(part) || (is_evident(part) && !is_plain(part))
        }
    }
}
