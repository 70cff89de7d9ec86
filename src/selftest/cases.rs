//! One case for each guarantee.

use std::io;

use serde_json::json;

use super::case::{Mutation, Seen, fault};
use super::lab::{self, Lab, Run, call, converse, expect_calls, request};
use super::lost_log::lost_log;
use super::race::race;
use super::{kills, retention, sealing};
use crate::audit::Audited;
use crate::evidence::{Evidence, EvidenceFailure};
use crate::fault::Fault;
use crate::json::{Canon, Scanner};
use crate::ledger::read::Judgement;
use crate::output::verdict;
use Mutation::Injected;

type RunCase = fn(&mut Lab, Option<Mutation>) -> io::Result<Seen>;

pub struct Case {
    pub name: &'static str,
    pub mutations: &'static [Mutation],
    pub run: RunCase,
}

const fn case(name: &'static str, run: RunCase, mutations: &'static [Mutation]) -> Case {
    Case { name, mutations, run }
}

pub const ALL: &[Case] = &[
    case("passthrough_fidelity", passthrough, &[Injected(Fault::Reserialize), Injected(Fault::DropByte)]),
    case("one_row_per_call", one_row, &[Injected(Fault::LogOnRequest)]),
    case("unanswered_call_logged", unanswered, &[Injected(Fault::NoFlush)]),
    case("tamper_detected", tamper, &[Mutation::EditArgsDigest]),
    case("digest_recipe_frozen", frozen, &[Injected(Fault::UnsortedKeys)]),
    case("answer_overtakes_request", race, &[Injected(Fault::ArrivalOrder)]),
    case("kill_recovery", kills::in_flight, &[Injected(Fault::NoInflight)]),
    case("kill_before_commit", kills::before_commit, &[Injected(Fault::NoSpool)]),
    case("secrets_redacted", redaction, &[Injected(Fault::NoRedaction)]),
    case("truncation_detected", vouched, &[Mutation::CutTail]),
    case("rechaining_detected", vouched, &[Mutation::Rechain]),
    case("payloads_sealed", sealing::sealed, &[Injected(Fault::PlainDigests), Mutation::AlterSideFile]),
    case("payloads_erased", sealing::erased, &[Mutation::PutSideFileBack]),
    case("missing_segment_detected", retention::segments, &[Mutation::DeleteSegment]),
    case("lost_log_noticed", lost_log, &[Mutation::DeleteFolder, Mutation::PutBackupBack]),
    case("trimmed_pack_detected", retention::pack, &[Mutation::TrimStart, Mutation::TrimEnd]),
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
    let holds = "3 calls gave 3 rows, each with its true status";
    expect_calls(&ledger, &["echo ok", "refund error", "echo ok"], holds)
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
    let judgement = match verdict.first_breaks.first() {
        Some(found) => Err(found.to_string()),
        None => Ok(format!("{} untouched rows verify", verdict.rows)),
    };
    Ok(Seen { evidence: column(&rows, "args_digest"), judgement })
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
    Ok(Seen { evidence: column(&lab::read(&ledger)?.1, "command"), judgement })
}

/// Cutting the tail and re-chaining both leave a chain that holds. The pin alone must show either, and so must
/// the checkpoint alone.
fn vouched(lab: &mut Lab, mutation: Option<Mutation>) -> io::Result<Seen> {
    let ledger = lab.record(&Run::default(), &three_calls())?;
    let pin_file = Some(lab.fresh());
    let signed = lab.sign(&ledger, pin_file.clone())?;
    let text = std::fs::read_to_string(&ledger)?;
    let (text, expected) = match mutation {
        None => (text, None),
        Some(Mutation::CutTail) => {
            (text.split_inclusive('\n').take(2).collect(), Some(EvidenceFailure::Truncated))
        }
        Some(_) => (lab::rechain(&text.replace("\"error\"", "\"ok\""))?, Some(EvidenceFailure::Rewritten)),
    };
    std::fs::write(&ledger, text)?;
    let pinned = Evidence { pin_file, ..Evidence::default() };
    let found = [pinned, signed].map(|evidence| lab::examine(&ledger, Some(&evidence)));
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
    Ok(Seen { evidence: column(&lab::read(&ledger)?.1, "status"), judgement })
}

/// One field of all rows, as a case's evidence.
fn column(rows: &[serde_json::Value], field: &str) -> Vec<u8> {
    rows.iter().map(|row| row[field].to_string()).collect::<String>().into()
}
