use serde_json::{Value, json};

use super::{Session, session};
use crate::format::RowId;
use crate::protocol::simulation::NO_ROWS;
use crate::protocol::{Protocol, Side};

/// A session in which call 1 has become the task `t`, in the form of 2025-11-25.
fn with_task() -> Session {
    let mut session = session();
    session.call(1, "a");
    session.answer(1, json!({"task": {"taskId": "t", "status": "working"}}));
    assert_eq!(session.take("evt status"), ["tool_call task"]);
    session
}

fn poll(session: &mut Session, state: Value) {
    session.request(9, "tasks/get", json!({"taskId": "t"}));
    session.answer(9, state);
}

fn fetch_result(session: &mut Session, result: Value) {
    session.request(9, "tasks/result", json!({"taskId": "t"}));
    session.answer(9, result);
}

#[test]
fn a_status_with_its_result_is_written_at_once_and_only_once() {
    let mut session = with_task();
    session.advance(700);
    poll(&mut session, json!({"taskId": "t", "status": "working"}));
    assert_eq!(session.out.gaps.open_tasks, 1);
    for _ in 0..2 {
        poll(&mut session, json!({"taskId": "t", "status": "completed", "result": {"isError": true}}));
    }
    assert_eq!(session.take("evt call tool via status ms"), ["tool_outcome 1 a task error 700"]);
    assert_eq!(session.out.gaps.open_tasks, 0);
}

#[test]
fn a_success_without_its_result_is_held_for_as_long_as_the_client_takes() {
    let mut session = with_task();
    poll(&mut session, json!({"taskId": "t", "status": "completed"}));
    assert_eq!(session.protocol.next_timeout(), None);
    assert_eq!(session.open_rows(), [RowId::Outcome(1)]);
    session.advance(3_600_000);
    fetch_result(&mut session, json!({"content": []}));
    let rows = session.take_rows();
    assert!(rows.len() == 1 && rows[0]["status"] == "ok" && rows[0]["result_digest"].is_string(), "{rows:?}");
    assert_eq!(session.open_rows(), []);
}

#[test]
fn a_held_success_is_written_without_a_digest_at_the_end() {
    let mut session = with_task();
    poll(&mut session, json!({"taskId": "t", "status": "completed"}));
    session.finish();
    assert_eq!(session.take("evt status result_digest"), ["tool_outcome ok"]);
}

#[test]
fn a_failure_is_held_for_five_seconds() {
    let mut session = with_task();
    session.advance(40);
    poll(&mut session, json!({"taskId": "t", "status": "failed"}));
    session.advance(4999);
    assert_eq!(session.take("evt"), NO_ROWS);
    session.advance(1);
    assert_eq!(session.take("evt status ms"), ["tool_outcome error 40"]);
    fetch_result(&mut session, json!({}));
    assert_eq!(session.take("evt"), NO_ROWS);
}

#[test]
fn a_result_that_comes_in_time_ends_the_hold_and_leaves_the_failure_a_failure() {
    let mut session = with_task();
    poll(&mut session, json!({"taskId": "t", "status": "failed"}));
    session.advance(4999);
    fetch_result(&mut session, json!({"content": []}));
    session.advance(60_000);
    let rows = session.take_rows();
    assert!(
        rows.len() == 1 && rows[0]["status"] == "error" && rows[0]["result_digest"].is_string(),
        "{rows:?}"
    );
}

#[test]
fn a_status_that_overtakes_the_handle_is_kept_for_it() {
    for (status, held_ms, written) in [("failed", 5000, "error"), ("cancelled", 0, "cancelled")] {
        let mut session = session();
        session.call(1, "a");
        let state = json!({"taskId": "t", "status": status});
        session.send(Side::Server, json!({"method": "notifications/tasks/status", "params": state}));
        session.answer(1, json!({"task": {"taskId": "t", "status": "working"}}));
        session.advance(held_ms);
        assert_eq!(
            session.take("evt call status"),
            ["tool_call 1 task".into(), format!("tool_outcome 1 {written}")]
        );
    }
}

#[test]
fn a_task_of_another_process_has_the_digest_that_joins_it_and_no_call() {
    let mut first = session();
    first.call(1, "a");
    first.answer(1, json!({"resultType": "task", "taskId": "t", "status": "working"}));
    let digest = first.take("task_digest").remove(0);
    let mut second = session();
    fetch_result(&mut second, json!({}));
    assert_eq!(second.take("evt call task_digest"), [format!("tool_outcome {digest}")]);
}

#[test]
fn a_fetch_that_fails_is_not_the_tasks_end() {
    let fail = |session: &mut Session, code: i64| {
        session.request(9, "tasks/result", json!({"taskId": "t"}));
        session.send(Side::Server, json!({"id": 9, "error": {"code": code}}));
    };
    for code in [-32602, -32603] {
        let mut session = with_task();
        fail(&mut session, code);
        assert_eq!(session.take("evt"), NO_ROWS);
        fetch_result(&mut session, json!({"content": []}));
        assert_eq!(session.take("evt tool status"), ["tool_outcome a ok"]);
    }
    let mut with_own_error = with_task();
    fail(&mut with_own_error, -32000);
    assert_eq!(with_own_error.take("evt status"), ["tool_outcome error"]);
    let mut known_to_have_failed = with_task();
    poll(&mut known_to_have_failed, json!({"taskId": "t", "status": "failed"}));
    fail(&mut known_to_have_failed, -32603);
    assert_eq!(known_to_have_failed.take("evt status"), ["tool_outcome error"]);
}
