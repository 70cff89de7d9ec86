//! A seeded property test of verdicts. A recorded, pinned set of files is harmed at random. No verdict on it is green
//! unless the harm lies in what that verdict says is not covered, and no unharmed set raises an alarm.
//! `harms_to_packs.rs` does this for packs and witnesses.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::*;
use crate::verdict::judge;

const NAMES: [&str; 3] = ["a", "b", "c"];
const ROUNDS: u64 = 240;

/// Files by name: `a.jsonl`, its checkpoint, and so on, and the pin file.
type Files = BTreeMap<String, String>;

/// The set after each of three sessions in every ledger. The first two were pinned, and the last was not.
struct History {
    stages: [Files; 3],
    keys: Vec<String>,
}

fn ledger(name: &str) -> String {
    format!("all/{name}.jsonl")
}

fn checkpoint(name: &str) -> String {
    ledger(name) + ".checkpoint"
}

fn record() -> History {
    let home = Home::new();
    let keygen =
        |name| home.run(&["keygen", "--origin", &format!("example.com/{name}"), "--out", name]).exits(0).out;
    let keys = NAMES.map(|name| keygen(name).trim().to_owned()).into();
    let stages = [0, 1, 2].map(|stage| {
        for name in NAMES {
            home.record(&["--ledger", &ledger(name)], call(1, "echo", json!({})).repeat(2));
            if stage < 2 {
                home.run(&["pin", &ledger(name), "--key", name, "--witness", "pins"]).exits(0);
            }
        }
        let paths =
            NAMES.into_iter().flat_map(|name| [ledger(name), checkpoint(name)]).chain(["pins".into()]);
        paths.map(|path| (path.clone(), home.read(path))).collect()
    });
    History { stages, keys }
}

/// Harms the files. Returns the words that a green verdict must then have among what is not covered, if one may be green.
fn harm(files: &mut Files, history: &History, uses_pins: bool, random: &mut Rng) -> Option<&'static str> {
    let mut names = NAMES;
    random.shuffle(&mut names);
    let [name, other, _] = names;
    let mut lines: Vec<String> = files[&ledger(name)].split_inclusive('\n').map(String::from).collect();
    let pinned_rows = history.stages[1][&ledger(name)].lines().count();
    let at = random.usize(..lines.len() - 1);
    let after_last_pin = "after the last vouched one";
    // Whole files are harmed with their checkpoints or without.
    let parts = &[ledger, checkpoint][..random.usize(1..=2)];
    match random.u8(..12) {
        0 => lines[at] = lines[at].replacen("mcp-stdio", "mcp-http", 1),
        1 => drop(lines.remove(at)),
        2 => lines.swap(at, at + 1),
        3 => lines.insert(at, lines[at].clone()),
        4 => {
            let mut rows: Vec<Value> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
            rows[at]["server"] = json!("forged");
            lines = vec![chained(&rows)];
        }
        5 => {
            let kept = if lines.len() > pinned_rows && random.bool() { pinned_rows } else { at };
            files.insert(ledger(name), lines[..kept].concat());
            return (kept >= pinned_rows).then_some(after_last_pin);
        }
        6 => {
            parts.iter().for_each(|part| drop(files.remove(&part(name))));
            return None;
        }
        7 => {
            for part in parts {
                let was = files.insert(part(name), files[&part(other)].clone()).unwrap();
                files.insert(part(other), was);
            }
            return (parts.len() == 2 && !uses_pins).then_some("trading file names");
        }
        8 => {
            let target = if random.bool() { other } else { "copy" };
            parts.iter().for_each(|part| drop(files.insert(part(target), files[&part(name)].clone())));
            // A further copy loses nothing, so it need not fail the check. It is still never green.
            return (target == "copy").then_some("no limit has these words");
        }
        9 => {
            parts
                .iter()
                .for_each(|part| drop(files.insert(part(name), history.stages[0][&part(name)].clone())));
            return (parts.len() == 2 && !uses_pins).then_some("older checkpoint");
        }
        10 if !uses_pins => {
            files.remove(&checkpoint(name));
            return None;
        }
        _ => {
            files.clone_from(&history.stages[0]);
            return Some(if uses_pins { "older pin file" } else { "older checkpoint" });
        }
    }
    files.insert(ledger(name), lines.concat());
    None
}

#[test]
fn no_harm_is_green_unless_it_is_said_not_to_be_covered_and_no_honest_set_raises_an_alarm() {
    let history = record();
    let by_keys: Vec<_> = history.keys.iter().flat_map(|key| ["--vkey", key]).collect();
    let by_pins = ["--witness", "pins"];
    let evidence = [Vec::new(), by_pins.into(), by_keys.clone(), [&by_keys[..], &by_pins].concat()];
    let judge_files = |files: &Files, evidence: &[&str]| {
        let home = Home::new();
        // With the pin file alone, the checkpoints would be remarked as unchecked and nothing could be green.
        let is_wanted = |path: &str| evidence != by_pins || !path.ends_with(".checkpoint");
        files.iter().filter(|(path, _)| is_wanted(path)).for_each(|(path, text)| home.write(path, text));
        judge(&home, &[&["all"], evidence].concat())
    };
    for (stage, files) in history.stages.iter().enumerate() {
        for evidence in &evidence {
            let expected = if stage < 2 && !evidence.is_empty() { "good" } else { "calm" };
            assert_eq!(judge_files(files, evidence).1["tone"], expected, "stage {stage}, {evidence:?}");
        }
    }

    let mut tones = BTreeMap::<String, u64>::new();
    for seed in 0..ROUNDS {
        let mut random = Rng::with_seed(seed);
        let is_all_pinned = random.bool();
        let mut files = history.stages[if is_all_pinned { 1 } else { 2 }].clone();
        let evidence = random.choice(&evidence).unwrap();
        let excuse = harm(&mut files, &history, evidence.contains(&"pins"), &mut random);
        let (code, verdict) = judge_files(&files, evidence);
        if verdict["tone"] == "good" {
            let is_excused = excuse.is_some_and(|words| verdict["not_covered"].to_string().contains(words));
            assert!(is_excused, "seed {seed}: {verdict:#}");
        }
        // Where the evidence covers every row, such a harm must also fail the check.
        assert!(
            code != 0 || excuse.is_some() || evidence.is_empty() || !is_all_pinned,
            "seed {seed}: {verdict:#}"
        );
        *tones.entry(verdict["tone"].to_string()).or_default() += 1;
    }
    println!("{tones:?}");
    assert_eq!(tones.len(), 4);
}
