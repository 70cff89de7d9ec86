use super::note::{Checkpoint, Signed};
use super::syntax::{decode_hash, encode};
use super::*;
use crate::format::merkle::{Edge, Hash, Prover, extends, includes, leaf};

const PRIVATE: &str = "PRIVATE+KEY+example.com/ledger+3481d542+AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
const LOG: &str = "example.com/ledger+3481d542+AYqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c";
const WITNESS: &str = "example.com/witness+21457d9f+BIE5dw6ofRdfVqNUZsNMfszLjYqRtO43ol32D1uPybOU";
const PROOF: &str = include_str!("../../tests/data/seq-2.tlog-proof");

fn nth(index: u64) -> Hash {
    leaf(format!("{{\"seq\": {index}}}").as_bytes())
}

fn tree(size: u64) -> Edge {
    let mut edge = Edge::default();
    for index in 0..size {
        edge.push(nth(index));
    }
    edge
}

fn prove(mut prover: Prover, leaves: std::ops::Range<u64>) -> Vec<Hash> {
    for index in leaves {
        prover.push(nth(index));
    }
    prover.finish().unwrap()
}

/// The proof with each hash changed in turn, with one fewer, and with one more.
fn spoiled(proof: &[Hash]) -> impl Iterator<Item = Vec<Hash>> {
    let flip = |at: usize| {
        let mut proof = proof.to_vec();
        proof[at][at % 32] ^= 1;
        proof
    };
    (0..proof.len()).map(flip).chain(proof.split_last().map(|(_, fewer)| fewer.into())).chain([[
        proof,
        &[[0; 32]],
    ]
    .concat()])
}

#[test]
fn roots_and_proofs_match_the_vectors() {
    let roots = [
        (0, "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="),
        (1, "BiGAWa0UhHuuGTEr/noemCAmc6WvETBYkHo7oZsulWs="),
        (2, "SGZhzSvnJPk/0pJyEdVysqH1jM0/FeWPTEnKWM5vIoA="),
        (3, "ad6C+viuz6G5YoWiRySrrQqfh8/2tCad960gahmFvxU="),
        (4, "d1W88exKgLl4pvH+fwX3lVMj79Y/6mDie+UZrNoDTxA="),
        (7, "w5FqaE+qOm+jt1fbWpEVNt+o+ZdO2QXTbNAeH/mB5hY="),
    ];
    for (size, root) in roots {
        assert_eq!(encode(tree(size).root()), root);
    }
    let [two, three, sub45, sub456] = [
        "r4lMRd5kC5Y7nn4laoX58ROOJkAri7VHsp4kmHSs+jM=",
        "XxvMlXWFfuiLUcX5fvPD3UB0lucOkXwONPS7Bc7cgkg=",
        "muS5OVcTIQVaIZH9B/5Es8MRV/28UrcxFXJt9IyHJdU=",
        "rPmtouDG0FWo4FurL7KNsHtGFpg7gA/zNf2vGv5yoN4=",
    ]
    .map(|hash| decode_hash(hash).unwrap());
    assert_eq!(prove(Prover::inclusion(2, 7, Edge::default()), 0..7), [three, tree(2).root(), sub456]);
    assert_eq!(prove(Prover::inclusion(6, 7, Edge::default()), 0..7), [sub45, tree(4).root()]);
    assert_eq!(prove(Prover::consistency(3, 7, tree(0)), 0..7), [two, three, tree(2).root(), sub456]);
    assert_eq!(prove(Prover::consistency(4, 7, tree(0)), 0..7), [sub456]);
    assert!(prove(Prover::consistency(0, 7, tree(0)), 0..7).is_empty());
}

#[test]
fn every_inclusion_proof_up_to_100_holds_and_fails_when_changed() {
    for size in 1..=100 {
        let root = tree(size).root();
        for index in 0..size {
            let proof = prove(Prover::inclusion(index, size, Edge::default()), 0..size + 2);
            assert!(includes(nth(index), index, &proof, (size, &root)));
            assert!(
                !includes(nth(index + 1), index, &proof, (size, &root))
                    && !includes(nth(index), index + 1, &proof, (size, &root))
            );
            assert!(spoiled(&proof).all(|proof| !includes(nth(index), index, &proof, (size, &root))));
        }
    }
}

#[test]
fn every_consistency_proof_up_to_100_holds_and_fails_when_changed() {
    let trees: Vec<_> = (0..=100).map(tree).collect();
    let head = |size: u64| (size, trees[size as usize].root());
    for (old, size) in (1..=100).flat_map(|size| (1..=size).map(move |old| (old, size))) {
        let proof = prove(Prover::consistency(old, size, tree(0)), 0..size);
        assert!(extends(&proof, head(old), head(size)), "{old} to {size}");
        assert!(spoiled(&proof).all(|proof| !extends(&proof, head(old), head(size))));
        for known in [old / 2, old] {
            assert_eq!(
                prove(Prover::consistency(old, size, trees[known as usize].clone()), known..size),
                proof
            );
        }
    }
}

#[test]
fn too_few_leaves_give_no_proof() {
    let mut prover = Prover::inclusion(2, 7, Edge::default());
    for index in 0..6 {
        prover.push(nth(index));
    }
    assert!(prover.finish().is_none());
}

#[test]
fn keys_match_the_vectors() {
    let signer = Signer::from_seed("example.com/ledger", &[1; 32]).unwrap();
    assert_eq!((signer.private_text().as_str(), signer.verifier.to_string().as_str()), (PRIVATE, LOG));
    assert_eq!(PRIVATE.parse::<Signer>().unwrap().verifier, LOG.parse().unwrap());
    let with_plus = Signer::from_seed("example.com/ledger", &[8; 32]).unwrap().verifier;
    assert!(with_plus.to_string().matches('+').count() > 2);
    assert_eq!(with_plus.to_string().parse(), Ok(with_plus));
    for bad in [&LOG.replace("3481", "3482"), &LOG.replace("ledger", "other"), PRIVATE, "", "a+b+"] {
        assert!(bad.parse::<Verifier>().is_err(), "{bad}");
    }
}

#[test]
fn the_proof_vector_is_reproduced_and_verifies_and_no_changed_byte_does() {
    assert_eq!(
        hex::encode(crate::json::Digest::of_bytes(PROOF.as_bytes()).hash()),
        "dd986c9957cf578b199ec39fd25e8c67a763adb260e8e0674f9724468e6cb584"
    );
    let proof: Proof = PROOF.parse().unwrap();
    assert_eq!(proof.to_string(), PROOF);
    assert_eq!(
        proof.checkpoint.only(&LOG.parse().unwrap()),
        Checkpoint::sign(&tree(7), &PRIVATE.parse().unwrap())
    );
    assert_eq!(proof.checkpoint.signed_by(&WITNESS.parse().unwrap()), Signed::Yes(1_700_000_000));
    let policy: Policy = format!("log {LOG}\nwitness w {WITNESS}\nquorum w\n").parse().unwrap();
    let holds =
        |text: &str| text.parse::<Proof>().is_ok_and(|proof| proof.check(b"{\"seq\": 2}", &policy).is_ok());
    assert!(holds(PROOF));
    for (at, char) in PROOF.char_indices() {
        let changed =
            [&PROOF[..at], if char == '3' { "4" } else { "3" }, &PROOF[at + char.len_utf8()..]].concat();
        assert!(!holds(&changed), "byte {at}");
    }
}

#[test]
fn a_quorum_follows_its_groups() {
    let checkpoint = PROOF.parse::<Proof>().unwrap().checkpoint;
    let other = Verifier {
        purpose: keys::Purpose::Witness,
        ..Signer::from_seed("other", &[3; 32]).unwrap().verifier
    };
    let policy = |rest: &str| {
        format!("# ours\n\nwitness a {WITNESS} http://localhost/\n\twitness  b {other}\n{rest}")
            .parse::<Policy>()
    };
    let met = [
        ("quorum none", true),
        ("quorum a", true),
        ("quorum b", false),
        ("group g any a b\nquorum g", true),
        ("group g all a b\nquorum g", false),
        ("group g 1 b\ngroup h 2 g a\nquorum h", false),
    ];
    for (rest, expected) in met {
        assert_eq!(policy(rest).unwrap().has_quorum(&checkpoint), expected, "{rest}");
    }
    let twice = format!("witness c {WITNESS}\nquorum c");
    for rest in [
        "",
        "quorum c",
        "quorum a\nquorum b",
        "group g 2 a a\nquorum g",
        "group g 0 a\nquorum g",
        "group g 3 a b\nquorum g",
        "group g all\nquorum g",
        "group a any b\nquorum a",
        &twice,
    ] {
        assert!(policy(rest).is_err(), "{rest}");
    }
}
