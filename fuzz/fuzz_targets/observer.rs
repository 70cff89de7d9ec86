//! Any traffic gives one row for each call, in a ledger that verifies, however the bytes were chopped.
//! The input is a transcript: a line that starts with `< ` is the server's.
#![no_main]

use std::io::Cursor;

use arcaeon_adapter_fuzz::format::{ChainValue, Common, Counts, EndReason, Event, Gaps, Key, Renderer, Seam};
use arcaeon_adapter_fuzz::ledger::read::{self, ChainWalk, Line, Source};
use arcaeon_adapter_fuzz::protocol::mcp::stdio::{Chunk, McpStdio};
use arcaeon_adapter_fuzz::protocol::{Output, PayloadOptions, Protocol, Side};

fn record(transcript: &[u8], chunk_size: usize) -> (Vec<u8>, Gaps) {
    let mut protocol = McpStdio::new(2000, false, None);
    let mut out = Output::new(PayloadOptions { raw: true, bind_inputs: true, new_key: None });
    for line in transcript.split_inclusive(|&byte| byte == b'\n') {
        let (from, bytes) = match line {
            [b'<', b' ', rest @ ..] => (Side::Server, rest),
            [b'>', b' ', rest @ ..] | rest => (Side::Client, rest),
        };
        for bytes in bytes.chunks(chunk_size) {
            protocol.handle_input(Chunk::new(from, bytes), &mut out);
        }
    }
    protocol.finish(EndReason::ChildExit, &mut out);
    assert_eq!(protocol.open_rows().iter().len(), 0);

    let common = Common::new(Seam::Stdio, "s".into(), None, Default::default());
    let mut renderer = Renderer::new(&common, Default::default);
    let mut chain = ChainValue::genesis();
    let mut counts = Counts::default();
    let mut text = Vec::new();
    for row in out.rows.iter() {
        renderer.render(row, &mut chain, &mut counts, &mut text);
    }
    (text, out.gaps)
}

libfuzzer_sys::fuzz_target!(|transcript: &[u8]| {
    let (text, gaps) = record(transcript, usize::MAX);
    assert_eq!(record(transcript, 1 + transcript.len() % 97), (text.clone(), gaps));
    let mut source = Source::from_reader(Cursor::new(text)).unwrap();
    // A short length keeps the walk on one thread.
    source.len = Some(0);
    let mut calls = Vec::new();
    let visit = |line: Line| {
        if let Some(row) = line.row.filter(|row| row.evt() == Some(Event::ToolCall)) {
            calls.push(row.number(Key::Call).unwrap());
        }
    };
    assert_eq!(read::walk(&mut source, ChainWalk::new(true), visit).unwrap().breaks, 0);
    calls.sort_unstable();
    assert!(calls.iter().copied().eq(1..=calls.len() as u64));
});
