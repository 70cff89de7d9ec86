//! Which names give a secret away.

use super::text::{has, humps};

/// A name with one of these words in it holds a secret.
const SECRET_WORDS: &str = "auth authorization bearer cookie cookies credential credentials creds jwt key \
    keys mnemonic otp pass passcode pat phrase pw pwd sig signature totp";
/// Words that mark a secret also at the end of a longer word, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str = "accesskey apikey authkey dbpass pgpass sshpass passwords secrets tokens \
    passphrase passwd password privatekey secret secretkey sessionid token";
/// A name that ends in one of these, such as `--token-file`, is about a secret and does not hold one.
pub const ABOUT_WORDS: &str = "budget cache checking cmd command count dir disabled domain enabled endpoint env \
    expiry file flow format helper host length limit method mode name path port prefix provider required \
    scheme scope scopes server size source stdin store through timeout ttl type uri url user username var";
/// A name that starts with one of these is a switch or a limit, such as `--no-auth` or `--max-tokens`.
const SWITCH_WORDS: &str = "allow disable enable max no require skip use";

pub fn is_secret_name(name: &str) -> bool {
    let letters = name.replace(|char: char| char.is_ascii_digit(), " ");
    let words: Vec<_> = humps(&letters).into_iter().map(str::to_ascii_lowercase).collect();
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return false };
    let is_secret =
        |word: &String| has(SECRET_WORDS, word) || SECRET_ENDINGS.split(' ').any(|end| word.ends_with(end));
    let is_session_id = words.ends_with(&["session".into(), "id".into()]);
    // `--auth-user` names a user, but `SLACK_TOKEN_USER` is a user's token.
    let is_users_token = words.ends_with(&["token".into(), "user".into()]);
    (is_session_id || words.iter().any(is_secret))
        && (is_users_token || !has(ABOUT_WORDS, last))
        && !has(SWITCH_WORDS, first)
}

/// Whether a value under a secret's name is a setting, a file of keys, or a variable that a client will expand.
pub fn is_no_secret(value: &str) -> bool {
    let token =
        value.split_once(' ').filter(|(scheme, _)| is_auth_scheme(scheme)).map_or(value, |parts| parts.1);
    let variable = token.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let is_file = value.starts_with(['/', '~', '.'])
        && (value.contains("/.ssh/") || value.rsplit_once('.').is_some_and(|(_, end)| has("json pem", end)));
    value.is_empty()
        || is_file
        || has("none true false null on off yes no oauth oauth2 basic bearer", value)
        || variable
            .is_some_and(|name| name.chars().all(|char| char.is_ascii_alphanumeric() || "_:".contains(char)))
}

/// Whether the next argument is an HTTP header. Any header may hold a credential, whatever it is called.
pub fn is_header_flag(word: &str) -> bool {
    word == "-H" || (word.starts_with("--") && (word.ends_with("-header") || word.ends_with("-headers")))
}

/// Whether a word is the first of the two in an `Authorization` header, such as `Bearer`.
pub fn is_auth_scheme(word: &str) -> bool {
    has("bearer basic token bot apikey key", word)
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
