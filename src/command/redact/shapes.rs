//! Which shapes give a secret away, with no help from a name.

/// Shorter runs cannot be told from names.
const SHORTEST_RANDOM: usize = 20;

/// How the tokens of well-known services begin.
const TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "rk_test_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxs-",
    "xoxc-",
    "xoxd-",
    "xoxe-",
    "xapp-",
    "AIza",
    "ya29.",
    "hf_",
    "npm_",
    "pypi-AgE",
    "sbp_",
    "ntn_",
    "lin_api_",
    "tvly-",
    "pplx-",
    "gsk_",
    "dop_v1_",
    "shpat_",
    "sntrys_",
    "figd_",
    "ATATT",
];

/// Whether a word has the shape of a well-known kind of token.
pub fn is_token(word: &str) -> bool {
    // Names such as `npm_config_prefix` share a prefix with tokens, and have no digit or capital.
    let is_random = |rest: &str| {
        rest.len() >= 8
            && (rest.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
                || rest.len() >= 16 && !rest.contains(['_', '-']))
    };
    let is_aws = (word.starts_with("AKIA") || word.starts_with("ASIA")) && word.len() >= 16;
    let is_jwt = word.starts_with("eyJ") && word.contains('.');
    is_aws || is_jwt || TOKEN_PREFIXES.iter().any(|prefix| word.strip_prefix(prefix).is_some_and(is_random))
}

/// Whether a part of a URL's path or query looks made by a random generator, as in a webhook's URL, which is itself
/// the credential.
pub fn is_opaque(part: &str) -> bool {
    let count = |test: fn(&u8) -> bool| part.bytes().filter(test).count();
    let is_mixed = count(u8::is_ascii_digit) >= 3 || count(u8::is_ascii_uppercase) >= 6;
    part.len() >= 20
        && is_mixed
        && count(|byte| byte.is_ascii_alphanumeric() || b"-_=%".contains(byte)) == part.len()
}

/// Whether a run of letters, digits and base64's signs is long and looks made by a random generator.
///
/// Names are made of words and numbers. Random text keeps changing between digits, small letters and capitals, and
/// has strings of consonants that no word has. Each such place counts as a jolt.
pub fn looks_random(run: &str) -> bool {
    let count = |test: fn(&u8) -> bool| run.bytes().filter(test).count();
    let length = count(u8::is_ascii_alphanumeric);
    let is_hex = count(u8::is_ascii_hexdigit) == length && count(u8::is_ascii_alphabetic) > 0;
    let mut jolts = 0;
    let mut consonants = 0;
    let mut before = b' ';
    for (at, byte) in run.bytes().enumerate() {
        let begins_word =
            byte.is_ascii_uppercase() && run.as_bytes()[at + 1..].first_chunk().is_some_and(is_syllable);
        consonants = if begins_word {
            1
        } else if is_consonant(byte) {
            consonants + 1
        } else {
            0
        };
        let changes_kind = (before.is_ascii_lowercase() && byte.is_ascii_uppercase() && !begins_word)
            || (before.is_ascii_alphabetic() && byte.is_ascii_digit())
            || (before.is_ascii_digit() && byte.is_ascii_alphabetic());
        jolts += usize::from(changes_kind || consonants > 3);
        before = byte;
    }
    length >= SHORTEST_RANDOM && (is_hex || jolts * 4 >= length)
}

fn is_consonant(byte: u8) -> bool {
    byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte.to_ascii_lowercase())
}

fn is_syllable(letters: &[u8; 3]) -> bool {
    letters.iter().all(u8::is_ascii_lowercase) && !letters.iter().all(|&letter| is_consonant(letter))
}
