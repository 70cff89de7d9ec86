//! Which names give a secret away.

/// A name with one of these words in it holds a secret.
const SECRET_WORDS: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "creds",
    "jwt",
    "key",
    "keys",
    "mnemonic",
    "otp",
    "pass",
    "passcode",
    "pat",
    "phrase",
    "pw",
    "pwd",
    "sig",
    "signature",
    "totp",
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
    "budget", "cache", "checking", "cmd", "command", "count", "dir", "disabled", "domain", "enabled",
    "endpoint", "env", "expiry", "file", "flow", "format", "helper", "host", "length", "limit", "method",
    "mode", "name", "path", "port", "prefix", "provider", "required", "scheme", "scope", "scopes", "server",
    "size", "source", "stdin", "store", "through", "timeout", "ttl", "type", "uri", "url", "user",
    "username", "var",
];
/// A name that starts with one of these is a switch or a limit, such as `--no-auth` or `--max-tokens`.
const SWITCH_WORDS: &[&str] = &["allow", "disable", "enable", "max", "no", "require", "skip", "use"];

/// A name that ends in one of these holds an identifier or a checksum.
const PUBLIC_WORDS: &[&str] = &[
    "account",
    "branch",
    "bucket",
    "checksum",
    "commit",
    "database",
    "digest",
    "dir",
    "directory",
    "file",
    "id",
    "ids",
    "image",
    "model",
    "org",
    "path",
    "project",
    "ref",
    "rev",
    "revision",
    "root",
    "sha",
    "subscription",
    "tenant",
    "version",
    "workspace",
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
    // `--auth-user` names a user, but `SLACK_TOKEN_USER` is a user's token.
    let is_users_token = words.ends_with(&["token".into(), "user".into()]);
    (is_session_id || words.iter().any(is_secret))
        && (is_users_token || !is_in(ABOUT_WORDS, words.last()))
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

/// Whether a name is that of something public, though its value may look random: `--project-id`, `--commit`.
pub fn is_public_name(name: &str) -> bool {
    words(name).last().is_some_and(|last| PUBLIC_WORDS.contains(&last.as_str())) && !is_secret_name(name)
}

/// Whether the next argument is an HTTP header. Any header may hold a credential, whatever it is called.
pub fn is_header_flag(word: &str) -> bool {
    word == "-H" || (word.starts_with("--") && (word.ends_with("-header") || word.ends_with("-headers")))
}

/// Whether a word is the first of the two in an `Authorization` header, such as `Bearer`.
pub fn is_auth_scheme(word: &str) -> bool {
    ["bearer", "basic", "token", "bot", "apikey", "key"]
        .iter()
        .any(|scheme| word.eq_ignore_ascii_case(scheme))
}

/// Whether the arguments `before` a word end with the name of a secret.
pub fn follows_its_name(before: &[&str], word: &str, is_container: bool) -> bool {
    let is_name = |name: &str| !name.contains(['=', ' ', ':']) && is_secret_name(name);
    let is_value = !word.starts_with('-');
    match before {
        [.., program, "-p"] if program.ends_with("sshpass") => true,
        [.., flag] if flag.starts_with('-') => is_name(flag),
        // Some programs take a variable as two arguments: its name, then its value.
        [.., "-e" | "--env", name] => is_value && !is_container && is_name(name),
        [.., scheme] => is_value && scheme.eq_ignore_ascii_case("bearer"),
        [] => false,
    }
}
