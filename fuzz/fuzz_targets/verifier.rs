//! Any file gets a verdict, and the same one whether it is judged in one block or line by line.
#![no_main]

use std::io::Cursor;

use arcaeon_adapter_fuzz::json::strip_bom;
use arcaeon_adapter_fuzz::ledger::read::{self, ChainWalk, Source};
use arcaeon_adapter_fuzz::sessions::SessionCheck;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(mut source) = Source::from_reader(Cursor::new(text.to_vec())) else { return };
    source.len = Some(0);
    let mut audit = SessionCheck::default();
    audit.begin_file(&[]);
    let Ok(verdict) = read::walk(&mut source, ChainWalk::new(false), |line| audit.visit(line)) else {
        return;
    };
    audit.end_file(&Default::default());
    audit.finish(Vec::new).findings.iter().for_each(|finding| assert!(!finding.to_string().is_empty()));
    if !text.starts_with(&[0x1f, 0x8b]) {
        let mut walk = ChainWalk::new(false);
        strip_bom(text).split_inclusive(|&byte| byte == b'\n').for_each(|line| walk.feed(line, &mut |_| {}));
        assert_eq!(format!("{:?}", walk.verdict()), format!("{verdict:?}"));
    }
});
