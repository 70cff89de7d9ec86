//! Whatever an enrolled machine sends, the collector changes nothing that it has acknowledged, and opens its folder again.
//! The input is some messages, with a line `--` between two. In each, `@` stands for the version of the last reply.
#![no_main]

use std::collections::BTreeMap;
use std::path::Path;

use arcaeon_adapter_fuzz::collector::Hub;
use arcaeon_adapter_fuzz::diagnostics::Diagnostics;
use arcaeon_adapter_fuzz::format::shipment::{Part, credential_digest};
use arcaeon_adapter_fuzz::ledger::read::Opener;
use arcaeon_adapter_fuzz::ledger::read::log::Cursor;
use arcaeon_adapter_fuzz::ledger::{names, segments};

const SEPARATOR: &[u8] = b"\n--\n";

/// All the files of a log, one after another.
fn text_of(ledger: &Path) -> Vec<u8> {
    let closed = segments::list(ledger).into_iter().map(|number| names::segment(ledger, number));
    closed.chain([ledger.into()]).flat_map(|path| std::fs::read(path).unwrap()).collect()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let scratch = tempfile::tempdir().unwrap();
    let open = || Hub::open(scratch.path(), u64::MAX, Diagnostics::default()).unwrap();
    let hub = open();
    let enrolment = format!(r#"{{"machine": "m", "credential": "{}"}}"#, credential_digest("secret"));
    hub.enrol(enrolment.as_bytes()).unwrap();
    let peer = hub.authenticate("secret").unwrap();
    let (mut version, mut acknowledged) = (0, BTreeMap::new());
    let mut start = 0;
    for end in memchr::memmem::find_iter(input, SEPARATOR).take(12).chain([input.len()]) {
        let message = &input[std::mem::replace(&mut start, end + SEPARATOR.len())..end];
        let mut message =
            Vec::from_iter(message.splitn(2, |&byte| byte == b'@')).join(version.to_string().as_bytes());
        // No line of a message begins with a digit, so such a one stands for the header of a part.
        let header = message.iter().position(|&byte| byte == b'\n').filter(|_| message[0].is_ascii_digit());
        let part = header
            .and_then(|end| Part::parse(std::str::from_utf8(message.drain(..=end).as_slice()).ok()?.trim()));
        let _ = hub.enrol(&message);
        match hub.receive(&peer, part, &message) {
            Ok(reply) => {
                version = reply.version;
                for ledger in reply.logs.iter().map(|(number, _)| hub.folder().log(&peer.machine, *number)) {
                    let text = text_of(&ledger);
                    assert!(
                        acknowledged
                            .insert(ledger, text.clone())
                            .is_none_or(|before| text.starts_with(&before))
                    );
                }
            }
            Err(refusal) => assert!(refusal.status() < 500, "{refusal}"),
        }
    }
    hub.finish();
    drop((hub, peer));
    open().open_unclosed_logs();
    for (ledger, before) in acknowledged {
        assert_eq!(text_of(&ledger), before);
        let mut log = Cursor::open(&ledger, &Opener::default(), Default::default()).unwrap();
        log.visit(&Opener::default(), |_| {}).unwrap();
    }
});
