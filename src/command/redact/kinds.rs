//! The secrets that are known for certain by their shape, and what each is called.

use super::text::{Span, pieces};

/// For each kind: how it begins, with spaces between the ways, and how many characters follow at least.
const KINDS: [(&str, &str, usize); 15] = [
    ("an Anthropic API key", "sk-ant-", 24),
    ("an OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", 24),
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", 30),
    ("a GitLab token", "glpat-", 20),
    ("a Slack token", "xoxb- xoxp- xoxa- xoxs- xapp-", 20),
    ("a Stripe key", "sk_live_ rk_live_", 20),
    ("a Google API key", "AIza", 35),
    ("a Google access token", "ya29.", 30),
    ("a Hugging Face token", "hf_", 30),
    ("an npm token", "npm_", 36),
    ("a PyPI token", "pypi-AgE", 30),
    ("a Supabase token", "sbp_", 40),
    ("a Linear key", "lin_api_", 40),
    ("a DigitalOcean token", "dop_v1_", 64),
    ("a Shopify token", "shpat_", 32),
];

const AWS_STARTS: [&str; 2] = ["AKIA", "ASIA"];
/// The length of the shortest kind, which is an AWS access key.
const SHORTEST: usize = 20;

/// The kind of each secret in a text, each kind once.
pub fn known_secrets(text: &str) -> Vec<&'static str> {
    let words = text.split(ends_word);
    let has_private_key = private_keys(text).iter().any(|(start, end)| end - start >= 32);
    let mut kinds =
        Vec::from_iter(words.filter_map(kind_of).chain(has_private_key.then_some("a private key")));
    kinds.sort_unstable();
    kinds.dedup();
    kinds
}

/// The bodies of PEM private keys, whose line breaks may be spelled `\n`.
pub(super) fn private_keys(text: &str) -> Vec<Span> {
    let is_base64 = |char: char| char.is_ascii_alphanumeric() || "+/=\\".contains(char);
    let body = |(at, marker): (usize, &str)| {
        let start = at + marker.len();
        let up_to_end_marker = text[start..].split("-----").next().unwrap_or_default();
        // The body ends at the first line that is anything else, so that a mention of a key hides no commands.
        let lines =
            up_to_end_marker.split_inclusive('\n').take_while(|line| line.trim().chars().all(is_base64));
        let end = start + lines.map(str::len).sum::<usize>();
        let body = &text[start..end];
        (!body.trim().is_empty()).then(|| (end - body.trim_start().len(), start + body.trim_end().len()))
    };
    text.match_indices("PRIVATE KEY-----")
        .filter(|(at, _)| !is_end_marker(&text[..*at]))
        .filter_map(body)
        .collect()
}

fn is_end_marker(before: &str) -> bool {
    before.rsplit("-----").next().is_some_and(|label| label.starts_with("END"))
}

/// Each secret of a known kind that ends a word, whatever it is glued to, such as the `n` of an escape.
pub fn known_spans(text: &str) -> Vec<Span> {
    let secret_in = |(at, word): (usize, &str)| {
        let starts = KINDS.iter().flat_map(|(_, starts, _)| starts.split(' ')).chain(AWS_STARTS);
        let found =
            starts.filter_map(|start| word.find(start)).filter(|&start| kind_of(&word[start..]).is_some());
        Some((at + found.min()?, at + word.trim_end_matches('.').len()))
    };
    pieces(text, ends_word).filter(|(_, word)| word.len() >= SHORTEST).filter_map(secret_in).collect()
}

fn ends_word(char: char) -> bool {
    !char.is_ascii_alphanumeric() && !"_-.".contains(char)
}

fn kind_of(word: &str) -> Option<&'static str> {
    let word = word.trim_matches(['.', '-']);
    // A name such as `npm_package_config_…` has only one case and no digit, and a placeholder has one character again and again.
    let is_random = |rest: &str| {
        let has = |test: fn(&u8) -> bool| rest.as_bytes().iter().any(test);
        let kinds = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase].map(has);
        kinds.iter().filter(|&&has| has).count() > 1 && rest.matches('_').count() < 4 + rest.len() / 20
    };
    let aws_id = AWS_STARTS.iter().find_map(|start| word.strip_prefix(start));
    if aws_id.is_some_and(|id| {
        id.len() == 16
            && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && id.contains(|char| char != 'X')
    }) {
        return Some("an AWS access key");
    }
    let fits = |&&(_, starts, least): &&(&str, &str, usize)| {
        word.len() > least
            && starts
                .split(' ')
                .filter_map(|start| word.strip_prefix(start))
                .any(|rest| rest.len() >= least && is_random(rest))
    };
    KINDS.iter().find(fits).map(|&(kind, ..)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::redact::prose;

    #[test]
    fn each_kind_is_found_and_is_masked_too() {
        for (kind, starts, least) in KINDS {
            for start in starts.split(' ') {
                let rest = &"q7Zk".repeat(20)[..least];
                let text = format!("it is '{start}{rest}'.");
                assert_eq!(known_secrets(&text), [kind]);
                for before in ["it is '", r"user\n", r"\u000a", "mcp__x__", "fix/"] {
                    assert!(!prose(&format!("{before}{start}{rest}.")).contains(rest), "{before}{start}");
                }
                assert_eq!(known_secrets(&format!("{start}{}", &rest[1..])), [""; 0]);
            }
        }
        let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "q7Zk".repeat(16));
        assert_eq!(
            known_secrets(&format!("{key} AKIA{}", "Q7ZK".repeat(4))),
            ["a private key", "an AWS access key"]
        );
    }

    #[test]
    fn names_placeholders_and_mentions_are_no_secrets() {
        let texts = [
            "npm_package_config_some_very_long_name_of_a_setting_v2",
            "hf_hub_download_with_retries_and_backoff",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx AKIAXXXXXXXXXXXXXXXX",
            "sk-ant-your-key-goes-right-here-please",
            "grep -- '-----BEGIN PRIVATE KEY-----' *.pem",
            "3f9a61c23f9a61c23f9a61c23f9a61c23f9a61c2",
        ];
        for text in texts {
            assert_eq!(known_secrets(text), [""; 0], "{text}");
        }
    }
}
