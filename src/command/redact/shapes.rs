//! Which shapes give a secret away, with no help from a name.

use super::harmless::{is_commit, is_sure_word};
use super::text::{Span, has, humps, is_number, is_quote, pieces, until};

/// Shorter runs cannot be told from names.
const SHORTEST_RANDOM: usize = 20;

/// A name that ends in one of these holds an identifier or a checksum.
const PUBLIC_WORDS: &str = "account branch bucket checksum commit database digest dir directory file id ids \
    image model org path project ref rev revision root sha subscription tenant version workspace";

/// How the tokens of well-known services begin.
const TOKEN_PREFIXES: &str = "sk- sk_live_ sk_test_ rk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ \
    glpat- xoxb- xoxp- xoxa- xoxs- xoxc- xoxd- xoxe- xapp- AIza ya29. hf_ npm_ pypi-AgE sbp_ ntn_ lin_api_ \
    tvly- pplx- gsk_ dop_v1_ shpat_ sntrys_ figd_ ATATT";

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
    is_aws
        || is_jwt
        || TOKEN_PREFIXES.split(' ').any(|prefix| word.strip_prefix(prefix).is_some_and(is_random))
}

/// The long runs of letters, digits and base64's signs that are mostly not words. Paths, commit hashes, checksums and
/// identifiers have none.
pub fn random_runs(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    for (at, word) in pieces(text, |char| char.is_whitespace() || is_quote(char) || ",;&?".contains(char)) {
        let (name, value) = word
            .split_once('=')
            .filter(|(_, value)| !value.trim_matches('=').is_empty())
            .unwrap_or(("", word));
        // Base64 may begin with a slash too.
        let is_base64 = !value.contains(['-', '_', '.'])
            && (value.contains(['+', '=']) || value.matches('/').count() == 1);
        let is_path = (value.starts_with(['/', '~', '.']) && !is_base64) || value.contains('\\');
        let is_public = humps(name).pop().is_some_and(|last| has(PUBLIC_WORDS, last));
        // A webhook's URL is itself a credential, and the parts of its path are judged one by one.
        let is_url = word.contains("://");
        if !is_url && (is_path || is_public) {
            continue;
        }
        let signs = if is_url { "_-+" } else { "_-+/" };
        for (start, run) in pieces(word, |char| !char.is_ascii_alphanumeric() && !signs.contains(char)) {
            let is_hash = run.split('/').any(|part| is_commit(part.trim_start_matches(['-', '+'])))
                || ["sha256:", "sha512:", "commit "].iter().any(|label| text[..at + start].ends_with(label));
            if !is_hash && looks_random(run) {
                spans.push((at + start, at + until(word, start + run.len(), |char| char != '=')));
            }
        }
    }
    spans
}

fn looks_random(run: &str) -> bool {
    let length = |humps: &[&str]| humps.iter().map(|hump| hump.len()).sum::<usize>();
    run.len() >= SHORTEST_RANDOM && {
        let (words, rest): (Vec<_>, Vec<_>) =
            humps(run).into_iter().filter(|hump| !is_number(hump)).partition(|hump| is_sure_word(hump));
        length(&rest) >= length(&words).max(SHORTEST_RANDOM * 2 / 3)
    }
}
