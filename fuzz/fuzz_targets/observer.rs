//! Any traffic gives one row for each call, in a ledger that verifies, however the bytes were chopped.
//! The input is a transcript: a line that starts with `< ` is the server's.
#![no_main]

use std::io::Cursor;

use arcaeon_adapter_fuzz::ledger::{self, Common, Counts, Event, Gaps, Key, Renderer, Rows, Seam, Source};
use arcaeon_adapter_fuzz::observe::{Moment, Observer, Options, Pipes, Side, Step};

fn record(transcript: &[u8], chunk: usize) -> (Vec<u8>, Gaps) {
    let (mut rows, mut gaps, mut pipes) = (Rows::default(), Gaps::default(), Pipes::new(2000));
    let mut observer = Observer::new(Options { raw: true, bind_inputs: true, fault: None });
    let step = &mut Step::new(Moment::default(), (&mut rows, &mut gaps));
    for line in transcript.split_inclusive(|&byte| byte == b'\n') {
        let (from, bytes) = match line {
            [b'<', b' ', rest @ ..] => (Side::Server, rest),
            [b'>', b' ', rest @ ..] | rest => (Side::Client, rest),
        };
        bytes.chunks(chunk).for_each(|bytes| pipes.feed(from, bytes, &mut observer, step));
    }
    pipes.end_line(Side::Client, &mut observer, step);
    pipes.end_line(Side::Server, &mut observer, step);
    observer.finish("end", step);

    let mut renderer =
        Renderer::new(&Common { session: "s".into(), ..Common::new(Seam::Stdio, "s".into(), None) });
    let (mut text, mut previous, mut counts) = (Vec::new(), b"genesis".to_vec(), Counts::default());
    for index in 0..rows.len() {
        previous = renderer.render(rows.get(index), &previous, &mut counts, &mut text).into();
    }
    (text, gaps)
}

libfuzzer_sys::fuzz_target!(|transcript: &[u8]| {
    let (text, gaps) = record(transcript, usize::MAX);
    assert_eq!(record(transcript, 1 + transcript.len() % 97), (text.clone(), gaps));
    let (mut source, mut calls) =
        (Source::from_reader(Cursor::new(text), Default::default()).unwrap(), Vec::new());
    source.len = Some(0);
    let visit = |line: ledger::Line| {
        calls.extend(
            line.row
                .filter(|row| row.evt() == Some(Event::ToolCall))
                .map(|row| row.number(Key::Call).unwrap()),
        );
    };
    assert_eq!(ledger::walk(&mut source, ledger::Walk::new(true), visit).unwrap().breaks, 0);
    calls.sort_unstable();
    assert!(calls.iter().copied().eq(1..=calls.len() as u64));
});
