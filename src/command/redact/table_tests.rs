//! Redaction measured both ways on the tables in `tests/data/command-lines/`, and on seeded random tokens.
//!
//! A table has one command line a line, as a JSON array of words. «…» marks a secret. A word without one is harmless.

use std::fs;
use std::path::Path;

use super::{REDACTED, command, prose};
use crate::command::label;

#[derive(Debug, Default)]
struct Measured {
    /// The secrets with a digit, a capital or a symbol. A plain word without a name cannot be told from any other.
    secrets: usize,
    leaked: Vec<String>,
    harmless: usize,
    hidden: Vec<String>,
}

/// Whether four characters in a row of a secret are shown, which the text around it does not have.
fn shows(shown: &str, secret: &str, around: &str) -> bool {
    let chars: Vec<_> = secret.chars().collect();
    let mut parts = chars.windows(chars.len().min(4)).map(String::from_iter);
    parts.any(|part| shown.replace(REDACTED, "\n").contains(&part) && !around.contains(&part))
}

fn measure(table: &str) -> Measured {
    let mut measured = Measured::default();
    for line in table.lines().filter(|line| line.starts_with('[')) {
        let marked: Vec<String> = serde_json::from_str(line).unwrap();
        let words: Vec<_> = marked.iter().map(|word| word.replace(['«', '»'], "")).collect();
        let shown = command(&words).words;
        // Readers redact a stored command again.
        assert_eq!(command(&shown).words, shown);
        let label = label::for_command(&shown);
        let around: String = marked.join(" ").split(['«', '»']).step_by(2).collect::<String>() + " server";
        for (word, shown) in marked.iter().zip(&shown) {
            let own_text: String = word.split(['«', '»']).step_by(2).collect();
            let secrets = word.split(['«', '»']).skip(1).step_by(2);
            for secret in secrets.filter(|secret| !secret.chars().all(char::is_lowercase)) {
                measured.secrets += 1;
                let leaks = shows(shown, secret, &own_text) || shows(&label, secret, &around);
                measured.leaked.extend(leaks.then(|| format!("{word} as {shown}")));
            }
            if !word.contains('«') {
                measured.harmless += 1;
                measured.hidden.extend((shown != word).then(|| format!("{word} as {shown}")));
            }
        }
    }
    measured
}

#[test]
fn on_each_table_no_secret_leaks_and_at_most_a_twentieth_of_the_harmless_words_are_hidden() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/command-lines");
    let tables: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let all: Vec<_> = tables.iter().map(|path| (path, measure(&fs::read_to_string(path).unwrap()))).collect();
    assert!(!all.is_empty());
    // `--nocapture` shows the figures for docs/reference/recording.md.
    println!("{all:#?}");
    for (path, Measured { secrets, leaked, harmless, hidden }) in all {
        assert!(secrets > 0 && leaked.is_empty(), "{path:?} leaks {leaked:#?}");
        assert!(hidden.len() * 20 <= harmless, "{path:?} hides {} of {harmless}", hidden.len());
    }
}

/// For each of six usual alphabets, 500 tokens of one of these lengths.
fn random_tokens(lengths: [usize; 6]) -> Vec<Vec<String>> {
    let (digits, small) = ("0123456789", "abcdefghijklmnopqrstuvwxyz");
    let mixed = format!("{digits}{small}{}", small.to_uppercase());
    let alphabets = [
        format!("{digits}abcdef"),
        format!("{digits}{small}"),
        mixed.clone(),
        mixed.clone(),
        format!("{mixed}+/"),
        format!("{mixed}-_"),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let tokens = |(alphabet, length): (&String, usize)| {
        let mut token =
            || (0..length).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())).collect();
        (0..500).map(|_| token()).collect()
    };
    alphabets.iter().zip(lengths).map(tokens).collect()
}

#[test]
fn random_tokens_without_a_name_are_hidden_in_each_part_of_a_command_line() {
    let tokens = random_tokens([16, 16, 12, 24, 40, 22]).concat();
    let places =
        ["§", "-k§", "--region=§", "/srv/§/index.js", "https://example.com/§/mcp", "https://§.example.com"];
    let leaks = places.map(|place| {
        let shown = |token: &String| command(&["server", &place.replace('§', token)]).words.remove(1);
        tokens.iter().filter(|token| shows(&shown(token), token, place)).count()
    });
    println!("{leaks:?} of {}", tokens.len());
    assert!(leaks.iter().all(|count| count * 100 <= tokens.len()), "{leaks:?}");
}

#[test]
fn nearly_every_long_random_token_is_masked_in_a_payload() {
    let leaks = |tokens: &Vec<String>| tokens.iter().filter(|token| prose(token) != REDACTED).count();
    let leaked: Vec<_> = random_tokens([32, 32, 24, 32, 40, 64]).iter().map(leaks).collect();
    // At most 1% of any kind.
    assert!(leaked.iter().all(|&count| count <= 5), "{leaked:?}");
}
