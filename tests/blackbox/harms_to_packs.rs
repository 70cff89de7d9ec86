//! The property of `harms.rs`, for a set of packs under a witness: no verdict is green unless the harm lies in what that
//! verdict says is not covered, and the honest set is green.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use sha2::{Digest, Sha256};

use crate::cosigned::{PIN, TRUST, witness};
use crate::support::*;
use crate::verdict::judge;

const KINDS: u64 = 9;
const ROUNDS: u64 = 4 * KINDS;

/// A pack's files, by name.
type Pack = BTreeMap<String, String>;

/// Packs one month of 2026, or with `is_open` all from that month on.
fn pack(home: &Home, month: usize, is_open: bool) -> Pack {
    let since = format!("2026-{month:02}-01");
    let until = format!("2026-{month:02}-{}", [31, 28, 31, 30][month - 1]);
    let end = if is_open { &[][..] } else { &["--until", &until] };
    home.run(&[&["pack", LEDGER, "--out", "out", "--since", &since], end].concat()).exits(0);
    let named =
        |path: std::path::PathBuf| (path.file_name().unwrap().to_str().unwrap().into(), home.read(&path));
    let files = files_below(&home.path("out")).into_iter().map(named).collect();
    std::fs::remove_dir_all(home.path("out")).unwrap();
    files
}

fn four_packs(home: &Home) -> Vec<Pack> {
    (1..=4).map(|month| pack(home, month, month == 4)).collect()
}

/// Changes a pack's rows, and then its manifest and its hashes to match, as a forger would.
fn forge(pack: &mut Pack, change: impl FnOnce(&mut Vec<String>)) {
    let mut lines = pack["rows.jsonl"].split_inclusive('\n').map(String::from).collect();
    change(&mut lines);
    let mut manifest: Value = serde_json::from_str(&pack["pack.json"]).unwrap();
    manifest["lines"] = lines.len().into();
    pack.extend([("rows.jsonl".into(), lines.concat()), ("pack.json".into(), manifest.to_string())]);
    pack.remove("SHA256SUMS");
    let sums = pack.iter().map(|(name, text)| format!("{}  {name}\n", hex::encode(Sha256::digest(text))));
    pack.insert("SHA256SUMS".into(), sums.collect());
}

#[test]
fn no_harm_to_a_set_of_packs_is_green_unless_it_is_said_not_to_be_covered() {
    let [home, fork] = [Home::new(), Home::new()];
    let vkey = home.run(&["keygen", "--origin", "example.com/test", "--out", "key"]).exits(0).out;
    witness(&home, vkey.trim());
    (1..=4).for_each(|month| home.add_month(month));
    home.run(&PIN).exits(0);
    let rolled_back = pack(&home, 4, true);
    home.add_month(5);
    home.run(&PIN).exits(0);
    let honest = four_packs(&home);

    // The key's holder signs a history with another call in January, and no witness sees it.
    let mut rows = home.rows();
    rows[1]["tool"] = json!("other");
    fork.write(LEDGER, chained(&rows));
    fork.write("key", home.read("key"));
    fork.run(&PIN[..4]).exits(0);
    let forked = four_packs(&fork);

    let judge_packs = |packs: &[Pack], evidence: &[&str]| {
        let auditor = Home::new();
        auditor.write("policy", home.read("policy"));
        for (index, pack) in packs.iter().enumerate() {
            pack.iter().for_each(|(name, text)| auditor.write(format!("all/{index}/{name}"), text));
        }
        judge(&auditor, &[&["all"], evidence].concat())
    };
    let evidence = [TRUST, ["--vkey", vkey.trim()]];
    for evidence in &evidence {
        let (_, verdict) = judge_packs(&honest, evidence);
        assert_eq!(verdict["tone"], "good", "{verdict:#}");
    }

    let mut tones = BTreeSet::new();
    for seed in 0..ROUNDS {
        let mut random = Rng::with_seed(seed);
        let evidence = evidence[(seed / KINDS % 2) as usize];
        let mut packs = honest.clone();
        let at = random.usize(..packs.len());
        let line = random.usize(..packs[at]["rows.jsonl"].lines().count() - 1);
        // The exit code that the harm must give, and the words that a verdict must have to be green.
        let (mut code, mut excuse) = (1, None);
        match seed % KINDS {
            0 => {
                forge(&mut packs[at], |lines| lines[line] = lines[line].replacen("mcp-stdio", "mcp-http", 1))
            }
            1 => forge(&mut packs[at], |lines| drop(lines.remove(line))),
            2 => forge(&mut packs[at], |lines| lines.truncate(line + 1)),
            3 => packs[at].clone_from(&forked[at]),
            4 => packs.push(forked[at].clone()),
            5 => {
                packs[at].remove("rows.jsonl.checkpoint");
                forge(&mut packs[at], |_| {});
                code = 3;
            }
            6 => {
                packs.remove(random.usize(1..=2));
                code = 0;
            }
            7 => {
                packs.remove(if random.bool() { 0 } else { 3 });
                (code, excuse) = (0, Some("before the first pack's period, or after the last"));
            }
            _ => {
                packs[3].clone_from(&rolled_back);
                (code, excuse) = (0, (evidence != TRUST).then_some("older checkpoint"));
            }
        }
        let (found, verdict) = judge_packs(&packs, &evidence);
        let is_excused = excuse.is_some_and(|words| verdict["not_covered"].to_string().contains(words));
        assert!(found == code && (verdict["tone"] != "good" || is_excused), "seed {seed}: {verdict:#}");
        tones.insert(verdict["tone"].to_string());
    }
    assert_eq!(tones.len(), 4);
}
