//! The shapes that are known to be harmless: words, numbers, versions, and the names that are made of those.

use core::net::Ipv4Addr;

use super::names::is_secret_name;
use super::text::{HIDDEN, has, humps, is_number};
use super::vocabulary::{is_domain, is_extension, is_known};

const USUAL_PORTS: &str = "1433 1521 2222 2375 3128 3306 3333 4317 4318 5173 5432 5672 6333 6379 7474 7687 8123 8443 \
    8888 9222 9229 9999 11434 27017";
const UNITS: &str = "b d g gb gi h k kb m mb mi ms s";

/// Whether letters could be said aloud. Random ones have few vowels, and long rows of consonants.
fn is_speakable(letters: &str, most_consonants: usize) -> bool {
    let is_vowel = |char: char| !char.is_ascii() || "aeiouyAEIOUY".contains(char);
    letters.chars().all(char::is_alphabetic)
        && letters.split(is_vowel).all(|row| row.len() <= most_consonants)
        && letters.matches(is_vowel).count() * 5 + 2 >= letters.len()
}

/// Whether a part of `camelCase` text is a word beyond doubt, as few parts of random text are.
pub fn is_sure_word(hump: &str) -> bool {
    let is_long = hump.len() >= if hump.contains(char::is_lowercase) { 4 } else { 5 };
    let start = hump.get(..2).unwrap_or_default().to_ascii_lowercase();
    let starts_well = start.contains(|char| "aeiouy".contains(char))
        || start.starts_with('s')
        || start.ends_with(['h', 'l', 'r', 'w']);
    (is_long && (starts_well || !hump.is_ascii()) && is_speakable(hump, 3 + hump.len() / 9))
        || (hump.len() > 1 && is_known(hump))
}

fn is_word(letters: &str) -> bool {
    let is_short = letters.len() <= 5 && letters.chars().all(char::is_alphabetic);
    let is_short_or_known = is_short || is_known(letters);
    let letters = &letters.replace("mcp", "a").replace("sql", "a");
    is_short_or_known || (letters.chars().count() <= 24 && is_speakable(letters, 4))
}

/// `30s` or `512m`.
fn is_quantity(text: &str) -> bool {
    let unit = text.trim_start_matches(|char: char| char.is_ascii_digit());
    (1..=4).contains(&(text.len() - unit.len())) && has(UNITS, unit)
}

/// A known word with a number, such as `utf8` or `Python312`. Any other word with a number is a typical password.
fn is_numbered(text: &str) -> bool {
    let stem = text.trim_end_matches(|char: char| char.is_ascii_digit());
    is_known(stem) && text.len() - stem.len() <= if has("python py", stem) { 3 } else { 2 }
}

/// Whether a run of letters and digits is a number, a word, or words in `camelCase`.
fn is_piece(piece: &str) -> bool {
    match humps(piece)[..] {
        _ if is_number(piece) => {
            piece.parse::<u16>().is_ok() || (piece.len() == 8 && piece.starts_with("20"))
        }
        _ if piece.len() <= 3 && !piece.contains(char::is_lowercase) => true,
        [] | [_] => piece.len() <= 3 || is_word(piece) || is_quantity(piece) || is_numbered(piece),
        ref humps => {
            let doubtful: Vec<_> =
                humps.iter().filter(|hump| !is_sure_word(hump) && !is_numbered(hump)).collect();
            doubtful.len() <= 1 && doubtful.iter().all(|hump| hump.len() <= 4 && is_word(hump))
        }
    }
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char: char| !char.is_alphanumeric()).filter(|piece| !piece.is_empty())
}

/// Whether text is words and small numbers, with the signs that names have between them.
pub fn is_wordy(text: &str) -> bool {
    text.chars().all(|char| char.is_alphanumeric() || char == HIDDEN || " -_.,()[]~*".contains(char))
        && pieces(text).all(is_piece)
        && pieces(text).filter(|piece| piece.len() > 3 && is_number(piece)).count() <= 1
}

/// Whether text may be the name of a file, a folder, a host or a package, with any version after it.
pub fn is_name(text: &str) -> bool {
    let text = text.strip_prefix('@').unwrap_or(text);
    let pinned = ["@", "#", "==", ">="].iter().find_map(|mark| text.split_once(mark));
    let (name, pin) = pinned.unwrap_or((text, ""));
    let words = || pieces(name).filter(|piece| !is_number(piece));
    let is_passphrase = words().count() > 2 && !name.contains(' ') && !words().any(is_known);
    is_variable(text)
        || (is_wordy(name)
            && !is_passphrase
            && (pin.is_empty() || is_tag(pin) || is_commit(pin) || is_host(pin)))
}

pub fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// `1.2`, `v2025.7.1` or an IPv4 address.
fn is_version(text: &str) -> bool {
    let numbers: Vec<_> = text.trim_start_matches(['v', '^', '~']).split('.').collect();
    let is_small = |(at, number): (usize, &&str)| {
        is_number(number) && (number.len() <= 3 || (at == 0 && number.len() == 4 && number.starts_with("20")))
    };
    (2..=4).contains(&numbers.len()) && numbers.iter().enumerate().all(is_small)
}

/// The version of a package or an image: `latest`, `16-alpine` or `1.2.0-rc1`.
pub fn is_tag(text: &str) -> bool {
    let is_part = |part: &str| {
        is_version(part)
            || pieces(part).all(|piece| piece.len() <= 2 || is_known(piece) || is_numbered(piece))
    };
    is_wordy(text) && text.split('-').all(is_part)
}

fn is_host(text: &str) -> bool {
    let is_named = is_wordy(text) && text.rsplit_once('.').is_some_and(|(_, end)| is_domain(end));
    (is_named && !text.contains(|char: char| char.is_uppercase() || char == ' '))
        || text.parse::<Ipv4Addr>().is_ok()
}

/// A number that is no PIN: a small one, a round one, or a usual port.
pub fn is_usual_number(text: &str) -> bool {
    let is_usual = matches!(text.as_bytes(), [b'3'..=b'9', b'0', _, _]) || has(USUAL_PORTS, text);
    is_number(text) && (text.trim_end_matches("00").len() <= 3 || is_usual)
}

/// What follows the variable that `text` starts with: `${NAME}`, `$NAME`, `%NAME%` or `$(pwd)`.
pub fn after_variable(text: &str) -> Option<&str> {
    let enclosed = |open, close| text.strip_prefix(open)?.split_once(close);
    let in_capitals = || {
        let bare = text
            .strip_prefix('$')
            .map(|rest| rest.split_at(rest.find(['/', '\\', ':']).unwrap_or(rest.len())));
        enclosed("%", '%').or(bare).filter(|(name, _)| !name.contains(char::is_lowercase))
    };
    let (name, rest) = enclosed("${", '}').or_else(|| enclosed("$(", ')')).or_else(in_capitals)?;
    (!name.is_empty() && !name.contains(['-', ' ']) && name.split(':').all(is_wordy)).then_some(rest)
}

pub fn is_variable(text: &str) -> bool {
    after_variable(text) == Some("") || has("$ $@ $*", text)
}

/// How many more of a name's words are known than unknown. `None` if it has a number, as passwords do.
fn lead_of_known(text: &str) -> Option<isize> {
    let words: Vec<_> = humps(text).into_iter().filter(|word| word.len() > 2 || is_known(word)).collect();
    (is_wordy(text) && !words.is_empty() && !words.iter().any(|word| is_number(word)))
        .then(|| words.iter().map(|word| if is_known(word) { 1 } else { -1 }).sum())
}

pub fn is_familiar(text: &str) -> bool {
    lead_of_known(text) > Some(0)
}

/// Whether a value is harmless by its shape alone, with no help from an option's name or its place.
pub fn is_evident(text: &str) -> bool {
    let is_plain_word = text.bytes().all(|byte| byte.is_ascii_lowercase()) && is_word(text);
    let is_side =
        |side: &str| side.len() > 2 && side.parse::<u16>().is_ok_and(|side| side % 8 == 0 || side % 10 == 0);
    let is_size =
        text.split_once(['x', ',']).is_some_and(|(width, height)| is_side(width) && is_side(height));
    let is_number = is_usual_number(text) || is_quantity(text) || is_size || is_version(text);
    let parts = || text.split(['/', '\\', ',']);
    let is_file = |part: &str| part.rsplit_once('.').is_some_and(|(_, end)| is_extension(end));
    let is_java_class = text.matches('.').count() > 1 && text.split('.').next().is_some_and(is_domain);
    let is_relative_path = text.split_once(['/', '\\']).is_some_and(|(first, _)| is_known(first));
    let is_lower_case = !text.contains(char::is_uppercase);
    let is_pinned =
        |(_, tag): (&str, &str)| tag == "latest" || (is_version(tag) && tag.matches('.').count() > 1);
    let is_package = (text.starts_with('@') && text.contains('/'))
        || text.rsplit_once('@').is_some_and(is_pinned)
        || (pieces(text).any(|piece| has("mcp server", piece))
            && !is_secret_name(text)
            && lead_of_known(&text.replace(['/', '@'], "-")).is_some());
    let is_term = |part: &str| {
        let is_sign = part.chars().all(|char| ".*".contains(char) || char == HIDDEN);
        let is_known_enough = if is_lower_case {
            lead_of_known(part) >= Some(0)
        } else {
            is_familiar(part) && !part.contains(char::is_numeric)
        };
        is_sign || (is_known_enough && !is_secret_name(part))
    };
    let is_of_a_known_kind = (is_package && is_lower_case)
        || is_java_class
        || is_relative_path
        || parts().any(|part| is_file(part) || is_host(part.rsplit('@').next().unwrap_or(part)))
        || parts().all(is_term);
    is_plain_word || is_number || (is_of_a_known_kind && parts().all(is_name))
}
