//! One case for each guarantee.

use std::io;

use serde_json::json;

use super::case::{Mutation, Seen, fault};
use super::lab::{self, Lab, Run, call, converse, expect_calls, request};
use super::lost_log::lost_log;
use super::race::race;
use super::{kills, retention, sealing};
use crate::audit::inputs::Inputs;
use crate::audit::{Audit, Audited};
use crate::evidence::{Depth, Evidence, EvidenceFailure, Pinning, Policy, Signer};
use crate::fault::Fault;
use crate::json::{Canon, Scanner};
use crate::ledger::read::Judgement;
use crate::output::verdict;
use Mutation::Injected;

pub struct Case {
    pub name: &'static str,
    pub mutations: &'static [(&'static str, Mutation)],
    pub run: fn(&mut Lab, Option<Mutation>) -> io::Result<Seen>,
}

pub const ALL: &[Case] = &[
    Case {
        name: "passthrough_fidelity",
        mutations: &[("reserialize", Injected(Fault::Reserialize)), ("drop_byte", Injected(Fault::DropByte))],
        run: passthrough,
    },
    Case {
        name: "one_row_per_call",
        mutations: &[("log_on_request", Injected(Fault::LogOnRequest))],
        run: one_row,
    },
    Case {
        name: "unanswered_call_logged",
        mutations: &[("no_flush", Injected(Fault::NoFlush))],
        run: unanswered,
    },
    Case {
        name: "tamper_detected",
        mutations: &[("edit_args_digest", Mutation::EditedArgsDigest)],
        run: tamper,
    },
    Case {
        name: "digest_recipe_frozen",
        mutations: &[("unsorted_keys", Injected(Fault::UnsortedKeys))],
        run: frozen,
    },
    Case {
        name: "answer_overtakes_request",
        mutations: &[("arrival_order", Injected(Fault::ArrivalOrder))],
        run: race,
    },
    Case {
        name: "kill_recovery",
        mutations: &[("no_inflight", Injected(Fault::NoInflight))],
        run: kills::in_flight,
    },
    Case {
        name: "kill_before_commit",
        mutations: &[("no_spool", Injected(Fault::NoSpool))],
        run: kills::before_commit,
    },
    Case {
        name: "secrets_redacted",
        mutations: &[("no_redaction", Injected(Fault::NoRedaction))],
        run: redaction,
    },
    Case { name: "truncation_detected", mutations: &[("cut_tail", Mutation::CutTail)], run: vouched },
    Case { name: "rechaining_detected", mutations: &[("rechain", Mutation::Rechain)], run: vouched },
    Case {
        name: "payloads_sealed",
        mutations: &[
            ("plain_digests", Injected(Fault::PlainDigests)),
            ("alter_side_file", Mutation::AlteredSideFile),
        ],
        run: sealing::sealed,
    },
    Case {
        name: "payloads_erased",
        mutations: &[("put_side_file_back", Mutation::SideFilePutBack)],
        run: sealing::erased,
    },
    Case {
        name: "missing_segment_detected",
        mutations: &[("delete_segment", Mutation::DeletedSegment)],
        run: retention::segments,
    },
    Case {
        name: "lost_log_noticed",
        mutations: &[
            ("delete_folder", Mutation::DeletedFolder),
            ("put_backup_back", Mutation::BackupPutBack),
        ],
        run: lost_log,
    },
    Case {
        name: "trimmed_pack_detected",
        mutations: &[("trim_start", Mutation::TrimmedPackStart), ("trim_end", Mutation::TrimmedPackEnd)],
        run: retention::pack,
    },
];

fn passthrough(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let input = [
        "{ \"method\": \"tools/call\", \"id\": 1, \"params\": {\"name\": \"é\\u00e9 🔒\", \"arguments\": {\"n\": 1.50}} }\r\n".as_bytes(),
        call(2, "echo", json!({"text": "x".repeat(4 << 20)})).as_bytes(),
        b"not JSON\n{\"cut\": \n\xff\xfe\0\n\n{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n",
        request(3, "ping", json!({})).trim_end().as_bytes(),
    ]
    .concat();
    let direct = converse(lab.command().args(["selftest", "echo"]).spawn()?, &input)?;
    let ledger = lab.fresh();
    let run = Run { fault: fault(mutation), echo: true, ..Run::default() };
    // The recorder rightly warns of the lines that are not JSON, which would only worry whoever runs the selftest.
    let proxied = converse(lab.recorder(&ledger, &run).stderr(std::process::Stdio::null()).spawn()?, &input)?;
    let same = direct.iter().zip(&proxied).take_while(|(a, b)| a == b).count();
    let judgement = if direct == proxied && direct == input {
        Ok(format!("{same} bytes went there and back exactly as without the recorder"))
    } else {
        Err(format!("the streams differ from byte {same}"))
    };
    Ok(Seen { evidence: proxied, judgement })
}

fn three_calls() -> Vec<u8> {
    [call(1, "echo", json!({})), call(2, "refund", json!({"amount": 500})), call(3, "echo", json!({"n": 3}))]
        .concat()
        .into()
}

fn one_row(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.record(&Run { fault: fault(mutation), ..Run::default() }, &three_calls())?;
    expect_calls(
        &ledger,
        &["echo ok", "refund error", "echo ok"],
        "3 calls gave 3 rows, each with its true status",
    )
}

fn unanswered(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger =
        lab.record(&Run { fault: fault(mutation), ..Run::default() }, call(1, "hang", json!({})).as_bytes())?;
    expect_calls(&ledger, &["hang unanswered"], "a call that was never answered has its row")
}

fn tamper(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.record(&Run::default(), &three_calls())?;
    if mutation.is_some() {
        lab::tamper(&ledger, &ledger)?;
    }
    let (verdict, rows) = lab::read(&ledger)?;
    let judgement = verdict
        .first_breaks
        .first()
        .map(ToString::to_string)
        .map_or_else(|| Ok(format!("{} untouched rows verify", verdict.rows)), Err);
    Ok(Seen {
        evidence: rows.iter().map(|row| row["args_digest"].to_string()).collect::<String>().into(),
        judgement,
    })
}

fn frozen(_: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    const VECTORS: [(&str, &str); 3] = [
        (r#"{"b": 2, "a": 1}"#, "43258cff783fe7036d8a43033f830adfc60ec037382473548ac742b888292777"),
        (
            r#"{"claim": "X said Y", "unicode": "éü—🔒"}"#,
            "03b6bc1350e72d1da527a6c729dd8bb3be1b0f8dd3e82000da68d32e21cc2cf6",
        ),
        (
            r#"[1, "two", null, true, {"k": [3.5]}]"#,
            "bc0d62567f92e63b16aa724fb3d17141713d486780f41458197d8f7d539f33d5",
        ),
    ];
    let mut seen =
        Seen { evidence: Vec::new(), judgement: Ok("the 3 frozen vectors give their digests".into()) };
    for (json, expected) in VECTORS {
        let mut scanner = Scanner::default();
        let value = scanner.scan(json.as_bytes()).map_err(io::Error::other)?;
        let digest = Canon::with_fault(fault(mutation)).digest(value);
        digest.write(&mut seen.evidence);
        if digest.to_string() != format!("sha256:json-c14n:v1:{expected}") {
            seen.judgement = Err(format!("{json} gave {digest}"));
        }
    }
    Ok(seen)
}

fn redaction(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let server_arguments =
        &["--api-key", "swordfish", "DB_PASS=swordfish", "postgres://app:swordfish@db/shop"];
    let ledger = lab.record(&Run { fault: fault(mutation), server_arguments, ..Run::default() }, b"")?;
    let judgement = match std::fs::read_to_string(&ledger)?.matches("swordfish").count() {
        0 => Ok("3 secrets in the command line are not in the ledger".into()),
        found => Err(format!("the secret is in the ledger {found} times")),
    };
    Ok(Seen {
        evidence: lab::read(&ledger)?
            .1
            .first()
            .map(|row| row["command"].to_string())
            .unwrap_or_default()
            .into(),
        judgement,
    })
}

/// Cutting the tail and chaining anew both leave a chain that holds. The pin alone must show either, and so must
/// the checkpoint alone.
fn vouched(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.record(&Run::default(), &three_calls())?;
    let key = lab.fresh();
    let pin_file = lab.fresh();
    let signer = Signer::generate("selftest").map_err(std::io::Error::other)?;
    std::fs::write(&key, signer.private_text())?;
    let pinning = Pinning { pin_file: Some(pin_file.clone()), key: Some(key), ..Pinning::default() };
    pinning
        .check_and_sign(&ledger, Depth::Whole)
        .and_then(|head| pinning.publish(&head))
        .map_err(io::Error::other)?;
    let text = std::fs::read_to_string(&ledger)?;
    let (text, expected) = match mutation {
        None => (text, None),
        Some(Mutation::CutTail) => {
            (text.split_inclusive('\n').take(2).collect(), Some(EvidenceFailure::Truncated))
        }
        Some(_) => (lab::rechain(&text.replace("\"error\"", "\"ok\""))?, Some(EvidenceFailure::Rewritten)),
    };
    std::fs::write(&ledger, text)?;
    let mut policy = Policy::default();
    policy.add_log(signer.verifier).map_err(io::Error::other)?;
    let examine = |evidence: Evidence| {
        Audit { strict: true, evidence: Some(&evidence), ..Audit::default() }
            .run(&Inputs::one(ledger.clone()), |_, _| {})
    };
    let found = [
        Evidence { pin_file: Some(pin_file), ..Evidence::default() },
        Evidence { policy: Some(policy), ..Evidence::default() },
    ]
    .map(examine);
    let shows = |found: &Audited, failure| {
        found.ledgers[0].chain() == Judgement::Good && found.ledgers[0].evidence_failure() == Some(failure)
    };
    let judgement = if let Some(failure) = expected
        && found.iter().all(|found| shows(found, failure))
    {
        Err(format!("the chain holds, and the pin and the checkpoint both say {}", failure.words()))
    } else if found.iter().all(|found| found.verdict().judgement(true) == Judgement::Good) {
        Ok("an untouched ledger matches its pin and its checkpoint".into())
    } else {
        let headlines = found.map(|found| verdict::headline(&found.ledgers[0], &found.verdict(), true));
        return Err(io::Error::other(format!("unexpected verdicts: {headlines:?}")));
    };
    Ok(Seen {
        evidence: lab::read(&ledger)?
            .1
            .iter()
            .map(|row| row["status"].to_string())
            .collect::<String>()
            .into(),
        judgement,
    })
}
