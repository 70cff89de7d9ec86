//! Long answers, and a client that does not read them.

use super::*;

fn long_answer(request: &Message, len: usize) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"result":"{}"}}"#, body(request)["id"], "x".repeat(len))
}

#[cfg(target_os = "linux")]
#[test]
fn answers_that_the_client_does_not_read_are_not_all_held_in_memory() {
    const CALLS: usize = 64;
    const ANSWER_MIB: usize = 2;
    let all_ready = Barrier::new(CALLS);
    let server = Mock::start(move |request, _, mut stream| {
        let answer = long_answer(request, ANSWER_MIB << 20);
        let (start, rest) = answer.as_bytes().split_at(1 << 10);
        write!(stream, "HTTP/1.1 200 OK\r\n{JSON}Content-Length: {}\r\n\r\n", answer.len()).unwrap();
        stream.write_all(start).unwrap();
        all_ready.wait();
        stream.write_all(rest).unwrap();
    });
    let home = Home::new();
    let mut bridge = Live::spawn(&mut command(&home, &server, &[]));
    (0..CALLS).for_each(|id| bridge.send(call(id, "t", json!({}))));
    home.wait_for_calls(2);
    assert!((0..CALLS).all(|_| bridge.line().len() > ANSWER_MIB << 20));
    let status = home.read(format!("/proc/{}/status", bridge.child.id()));
    let peak_kib: usize =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kib >> 10 < CALLS * ANSWER_MIB * 3 / 4, "{peak_kib} KiB");
}

#[test]
fn long_answers_that_stall_hold_up_no_other() {
    const STALLING: usize = 8;
    let all_begun = Barrier::new(STALLING + 1);
    let server = Mock::start(move |request, _, stream| {
        let answer = long_answer(request, 1 << 18);
        if body(request)["id"] == STALLING {
            all_begun.wait();
            respond(stream, 200, JSON, answer);
        } else {
            begin_stream(stream, &format!("data: {}", &answer[..1 << 16]));
            all_begun.wait();
            wait_for_close(stream);
        }
    });
    let home = Home::new();
    let mut bridge = Live::spawn(&mut command(&home, &server, &[]));
    (0..=STALLING).for_each(|id| bridge.send(call(id, "t", json!({}))));
    assert!(bridge.line().contains(&format!(r#""id":{STALLING},"result""#)));
}
