//! Which names and shapes give a secret away.

/// A name with one of these words in it holds a secret.
const SECRET_WORDS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "credential",
    "credentials",
    "creds",
    "jwt",
    "key",
    "keys",
    "pass",
    "passcode",
    "pat",
    "pw",
    "pwd",
    "sig",
    "signature",
];
/// These count also at the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: &[&str] = &[
    "accesskey",
    "apikey",
    "authkey",
    "dbpass",
    "pgpass",
    "sshpass",
    "passwords",
    "secrets",
    "tokens",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "sessionid",
    "token",
];
/// A name that ends in one of these, such as `--token-file`, is about a secret and does not hold one.
const ABOUT_WORDS: &[&str] = &[
    "budget", "cache", "cmd", "command", "count", "dir", "disabled", "domain", "enabled", "endpoint", "env",
    "expiry", "file", "flow", "format", "helper", "host", "length", "limit", "method", "mode", "name",
    "path", "port", "prefix", "provider", "required", "scheme", "scope", "scopes", "server", "size",
    "source", "stdin", "store", "through", "timeout", "ttl", "type", "uri", "url", "user", "username", "var",
];
/// A name that starts with one of these is a switch or a limit, such as `--no-auth` or `--max-tokens`.
const SWITCH_WORDS: &[&str] = &["allow", "disable", "enable", "max", "no", "require", "skip", "use"];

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

/// The lower-case words of `API_KEY`, `--api-key` or `apiKey`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for (at, char) in name.char_indices() {
        let ends_acronym = previous.is_ascii_uppercase()
            && name[at..].chars().nth(1).is_some_and(|next| next.is_ascii_lowercase());
        if char.is_ascii_uppercase() && (previous.is_ascii_lowercase() || ends_acronym) {
            spaced.push(' ');
        }
        spaced.push(if char.is_ascii_alphabetic() { char.to_ascii_lowercase() } else { ' ' });
        previous = char;
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let is_in = |list: &[&str], word: Option<&String>| word.is_some_and(|word| list.contains(&word.as_str()));
    let is_secret = |word: &String| {
        is_in(SECRET_WORDS, Some(word)) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    let is_session_id = words.ends_with(&["session".into(), "id".into()]);
    (is_session_id || words.iter().any(is_secret))
        && !is_in(ABOUT_WORDS, words.last())
        && !is_in(SWITCH_WORDS, words.first())
}

/// Whether a value under a secret's name is a setting, or names a variable that a client will expand.
pub fn is_harmless(value: &str) -> bool {
    let settings =
        ["", "none", "true", "false", "null", "on", "off", "yes", "no", "oauth", "oauth2", "basic", "bearer"];
    let variable = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    settings.contains(&value.to_ascii_lowercase().as_str())
        || variable.is_some_and(|name| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte))
        })
}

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
