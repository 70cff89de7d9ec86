//! Redaction measured both ways on `tests/data/command-lines.txt`, and on seeded random tokens.

use super::{REDACTED, command};

const TABLE: &str = include_str!("../../../tests/data/command-lines.txt");
/// The lines after this one are those that are known to come out wrong.
const KNOWN_MISSES: &str = "# Known misses";

#[derive(Debug, Default, PartialEq)]
struct Measured {
    secrets: usize,
    leaked: Vec<String>,
    harmless: usize,
    hidden: Vec<String>,
}

fn measure(table: &str) -> Measured {
    let mut measured = Measured::default();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let marked = shell_words::split(line).unwrap();
        let words: Vec<_> = marked.iter().map(|word| word.replace(['«', '»', '‹', '›'], "")).collect();
        for (word, shown) in marked.iter().zip(command(&words).words) {
            let secrets: Vec<_> =
                word.split('«').skip(1).map(|rest| rest.split('»').next().unwrap()).collect();
            for secret in &secrets {
                // Any four characters in a row count as a leak, unless the rest of the argument has them too.
                let rest = word.replace(secret, "") + REDACTED;
                let mut parts = (0..=secret.len() - 4).map(|at| &secret[at..at + 4]);
                if parts.any(|part| shown.contains(part) && !rest.contains(part)) {
                    measured.leaked.push(shown.clone());
                }
            }
            measured.secrets += secrets.len();
            if secrets.is_empty() && !word.contains('‹') {
                measured.harmless += 1;
                measured.hidden.extend((shown != *word).then(|| word.clone()));
            }
        }
    }
    measured
}

#[test]
fn no_secret_leaks_and_nothing_harmless_is_hidden_but_the_known_misses() {
    let (sound, _) = TABLE.split_once(KNOWN_MISSES).unwrap();
    let found = measure(sound);
    assert_eq!((found.leaked, found.hidden), (vec![], vec![]));
    // docs/recording.md gives these figures.
    let all = measure(TABLE);
    assert_eq!([all.leaked.len(), all.secrets, all.hidden.len(), all.harmless], [5, 64, 4, 375], "{all:#?}");
}

#[test]
fn nearly_every_random_token_is_hidden_without_a_name() {
    let digits = "0123456789";
    let small = "abcdefghijklmnopqrstuvwxyz";
    let capitals = small.to_uppercase();
    let mut random = fastrand::Rng::with_seed(1);
    let mut leaked = Vec::new();
    for (alphabet, length) in [
        (format!("{digits}abcdef"), 32),
        (format!("{digits}{small}"), 32),
        (format!("{digits}{small}{capitals}"), 24),
        (format!("{digits}{small}{capitals}"), 32),
        (format!("{digits}{small}{capitals}+/"), 40),
        (format!("{digits}{small}{capitals}-_"), 64),
    ] {
        let mut token =
            || (0..length).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())).collect::<String>();
        leaked.push((0..2000).filter(|_| command(&["server".into(), token()]).words[1] != REDACTED).count());
    }
    // At most 1% of any kind.
    assert!(leaked.iter().all(|&count| count <= 20), "{leaked:?}");
}
