//! Refreshes while the token endpoint is down, or the disk takes nothing.

use super::*;

/// A bridge whose token is good for an hour, but is due for a refresh.
fn bridge_with_due_token(home: &Home, server: &Protected) -> Live {
    server.state().life = Some(3600.0);
    log_in(home, &[&server.url]);
    let mut bridge = server.bridge(home, &[]);
    bridge.echo(1);
    assert_eq!(server.state().refreshes, 0);
    turn_back(home, "refresh_at", 3_570_000);
    server.state().refusals = 0;
    bridge
}

fn turn_back(home: &Home, time: &str, milliseconds: i64) {
    let path = &stored_logins(home)[0];
    let mut login: Value = serde_json::from_str(&home.read(path)).unwrap();
    login["grant"][time] = json!(login["grant"][time].as_i64().unwrap() - milliseconds);
    home.write(path, login.to_string());
}

fn wait_until_stored(home: &Home, token: &str) {
    until(token, || home.read(&stored_logins(home)[0]).contains(token).then_some(()));
}

/// Lets a refresh that waits for refusals go on.
fn release_refresh(server: &Protected) {
    server.state().refresh_waits_for = 0;
    server.state.1.notify_all();
}

#[test]
fn calls_go_on_with_a_good_token_while_its_refresh_gets_no_answer() {
    let (home, server) = (Home::new(), Protected::start());
    let mut bridge = bridge_with_due_token(&home, &server);
    server.state().refresh_waits_for = u32::MAX;
    bridge.echo(2);
    until("the refresh", || (server.state().refreshes == 1).then_some(()));
    (3..6).for_each(|id| bridge.echo(id));
    // A bridge whose client has gone still waits for the new tokens.
    bridge.stdin = None;
    until("the session's end", || of(&home.rows(), "session_end").pop().map(drop));
    release_refresh(&server);
    bridge.finish().exits(0);
    server.bridge(&home, &[]).echo(6);
    let state = server.state();
    assert_eq!((state.refreshes, state.refusals), (1, 0));
}

#[test]
fn a_token_that_has_expired_is_refreshed_before_it_is_refused() {
    let (home, server) = (Home::new(), Protected::start());
    let mut bridge = bridge_with_due_token(&home, &server);
    turn_back(&home, "expires_at", 3_600_000);
    server.state().is_expired = true;
    bridge.echo(2);
    let state = server.state();
    assert_eq!((state.refreshes, state.refusals), (1, 0));
}

#[test]
fn once_a_refresh_has_failed_calls_try_even_an_expired_token_without_waiting_for_the_next() {
    let (home, server) = (Home::new(), Protected::start());
    let mut bridge = bridge_with_due_token(&home, &server);
    turn_back(&home, "expires_at", 3_600_000);
    server.state().is_token_endpoint_down = true;
    (2..22).for_each(|id| bridge.echo(id));
    assert!(server.requests_to("POST /token").len() < 20);
    server.state().is_token_endpoint_down = false;
    server.state().is_expired = true;
    bridge.echo(22);
    wait_until_stored(&home, "hush-refresh-2");
}

#[cfg(target_os = "linux")]
#[test]
fn a_refresh_token_is_not_spent_while_its_successor_could_not_be_saved() {
    let (home, server) = (Home::new(), Protected::start());
    log_in(&home, &[&server.url]);
    let mut bridge = server.bridge(&home, &[]);
    bridge.echo(1);
    server.state().is_expired = true;
    limit_file_size(&bridge, 0);
    assert!(ask(&mut bridge, "t").contains("make room on that disk"));
    assert_eq!(server.state().refreshes, 0);
    limit_file_size(&bridge, libc::RLIM_INFINITY);
    bridge.echo(3);
}

/// A bridge that has made a call with new tokens, which it could not save.
#[cfg(target_os = "linux")]
fn bridge_with_unsaved_tokens(home: &Home, server: &Protected) -> Live {
    log_in(home, &[&server.url]);
    let mut bridge = server.bridge(home, &[]);
    server.state().is_expired = true;
    server.state().refresh_waits_for = u32::MAX;
    bridge.send(call(1, "t", json!({})));
    until("the refresh", || (server.state().refreshes == 1).then_some(()));
    limit_file_size(&bridge, 0);
    release_refresh(server);
    assert!(bridge.line().contains("\"result\""));
    assert!(home.read(&stored_logins(home)[0]).contains("hush-refresh-1"));
    bridge
}

#[cfg(target_os = "linux")]
#[test]
fn tokens_whose_saving_fails_are_used_and_saved_later_and_no_other_bridge_sends_the_spent_one() {
    let (home, server) = (Home::new(), Protected::start());
    let bridge = bridge_with_unsaved_tokens(&home, &server);
    let refusals = server.state().refusals;
    let mut other = server.bridge(&home, &[]);
    other.send(call(1, "t", json!({})));
    until("the other bridge's refusal", || (server.state().refusals > refusals).then_some(()));
    limit_file_size(&bridge, libc::RLIM_INFINITY);
    assert!(other.line().contains("\"result\""));
    wait_until_stored(&home, "hush-refresh-2");
    assert_eq!(server.state().refreshes, 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_bridge_that_must_end_with_unsaved_tokens_says_so_and_leaves_no_spent_one() {
    let (home, server) = (Home::new(), Protected::start());
    bridge_with_unsaved_tokens(&home, &server).finish().says("the refreshed login is lost");
    assert!(ask(&mut server.bridge(&home, &[]), "t").contains("needs a login"));
    assert_eq!(server.state().refreshes, 1);
}
