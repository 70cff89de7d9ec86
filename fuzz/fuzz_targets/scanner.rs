//! Whatever `serde_json` reads, the scanner reads; canonical text means the same, and is its own canonical text.
#![no_main]

use arcaeon_adapter_fuzz::json::{Canon, Digest, Scanner, Style};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let (mut scanner, mut canon) = (Scanner::default(), Canon::default());
    let theirs = serde_json::from_slice::<Value>(text);
    let Ok(value) = scanner.scan(text) else { return assert!(theirs.is_err()) };
    let (digest, mut canonical) = (canon.digest(value), Vec::new());
    if canon.write(value, Style::Chain, &mut Vec::new()).is_ok() {
        assert_eq!(canon.saw_duplicate(), value.duplicate_key().is_some());
    }
    if canon.write(value, Style::Compact, &mut canonical).is_err() {
        assert!(theirs.is_err());
        return assert_eq!(digest, Digest::of_bytes(value.raw()));
    }
    assert_eq!(digest, Digest::Json(*Digest::of_bytes(&canonical).hash()));
    // `serde_json` takes the integer -0 for a float.
    if let (Ok(theirs), false) = (theirs, text.windows(2).any(|pair| pair == b"-0")) {
        assert_eq!(serde_json::from_slice::<Value>(&canonical).unwrap(), theirs);
    }
    // White space at each bracket keeps the second pass off the path that copies canonical spans.
    let mut spaced = Vec::new();
    canon.write(scanner.scan(&canonical).unwrap(), Style::Chain, &mut spaced).unwrap();
    assert_eq!(canon.digest(scanner.scan(&spaced).unwrap()), digest);
});
