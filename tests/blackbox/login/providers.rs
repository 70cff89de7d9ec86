//! Providers that depart from the standards, and the flags of `login` that admit them.

use base64::Engine;
use sha2::{Digest, Sha256};

use super::*;

const OTHER_ISSUER: &str = "https://other.invalid/{tenant}";

/// Has the token refused once, and checks that a bridge fixes that by a refresh.
fn refreshes(home: &Home, server: &Protected) {
    server.state().is_expired = true;
    server.bridge(home, &[]).echo(1);
}

#[test]
fn tokens_are_taken_however_loosely_their_response_is_typed() {
    let replies = [
        (
            201,
            r#"{"access_token":"ACCESS","refresh_token":"REFRESH","token_type":"BEARER","expires_in":"3600"}"#,
        ),
        (200, r#"{"access_token":"ACCESS","refresh_token":"REFRESH","expires_in":3600.0,"scope":["read"]}"#),
        (
            200,
            "\u{feff}{\"access_token\":\"ACCESS\",\"refresh_token\":\"REFRESH\",\"token_type\":null,\"scope\":null,\"error\":null,\"expires_in\":3600}",
        ),
        (200, "access_token=ACCESS&refresh_token=REFRESH&token_type=user&expires_in=3600&scope=\n"),
    ];
    for reply in replies {
        let (home, server) = (Home::new(), Protected::start());
        server.state().token_reply = Some(reply);
        log_in(&home, &[&server.url]);
        refreshes(&home, &server);
        let grant = &serde_json::from_str::<Value>(&home.read(&stored_logins(&home)[0])).unwrap()["grant"];
        assert_eq!([&grant["refresh_token"], &grant["scopes"]], [&json!("hush-refresh-2"), &json!(["read"])]);
        assert!(grant["refresh_at"].is_i64(), "{reply:?}");
    }
}

#[test]
fn a_refresh_token_is_kept_even_from_a_response_without_an_access_token() {
    let (home, server) = (Home::new(), Protected::start());
    log_in(&home, &[&server.url]);
    server.state().is_expired = true;
    server.state().token_reply = Some((200, r#"{"access_token":null,"refresh_token":"REFRESH"}"#));
    assert!(ask(&mut server.bridge(&home, &[]), "t").contains("could not be refreshed"));
    server.state().token_reply = None;
    refreshes(&home, &server);
}

#[test]
fn a_secret_is_sent_as_its_registration_says_or_else_in_the_way_that_is_taken() {
    for (method, token_requests) in [(json!("client_secret_post"), 2), (Value::Null, 3)] {
        let (home, server) = (Home::new(), Protected::start());
        let mut state = server.state();
        state.metadata =
            json!({"token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"]});
        state.registration =
            json!({"client_id": 7, "client_secret": "hush", "token_endpoint_auth_method": method});
        state.objection = Some(|form| (!form.contains_key("client_secret")).then_some("invalid_client"));
        drop(state);
        log_in(&home, &[&server.url]);
        refreshes(&home, &server);
        assert_eq!(server.requests_to("POST /token").len(), token_requests);
    }
}

#[test]
fn a_refresh_names_its_scopes_unless_the_provider_has_refused_that() {
    let needs_scope: Objection =
        |form| form.get("scope").is_none_or(|scope| scope != "read").then_some("invalid_request");
    let refuses_scope: Objection = |form| form.contains_key("scope").then_some("invalid_request");
    for (objection, token_requests) in [(needs_scope, 3), (refuses_scope, 4)] {
        let (home, server) = (Home::new(), Protected::start());
        log_in(&home, &[&server.url]);
        server.state().objection = Some(objection);
        refreshes(&home, &server);
        refreshes(&home, &server);
        assert_eq!(server.requests_to("POST /token").len(), token_requests);
    }
}

#[test]
fn another_issuer_is_refused_until_its_flag_names_it_and_is_then_remembered() {
    let (home, server) = (Home::new(), Protected::start());
    server.state().metadata = json!({"issuer": OTHER_ISSUER});
    for flags in [&[][..], &["--oauth-issuer", "https://third.invalid"]] {
        let ran = home.run(&[&["login", &server.url], flags].concat()).exits(1);
        assert_eq!(ran.says(&format!("add --oauth-issuer {OTHER_ISSUER}")).out, "");
    }
    assert!(server.requests_to("POST /register").is_empty());
    log_in(&home, &[&server.url, "--oauth-issuer", OTHER_ISSUER, "--client-id", "mine"]);
    refreshes(&home, &server);

    Login::start(&home, &[&server.url]).paste("code=read&iss=https://third.invalid").exits(1);
    Login::start(&home, &[&server.url]).paste(&format!("code=read&iss={OTHER_ISSUER}")).exits(0);
    log_in(&home, &[&server.url, "--server", "shop"]);
    server.state().metadata["token_endpoint"] = json!(format!("{}/elsewhere", server.mock.url));
    home.run(&["login", &server.url]).exits(1).says("must not get this client's credentials");
    home.run(&["logout", &server.url]).exits(0);
    home.run(&["login", &server.url]).exits(1).says("--oauth-issuer");
}

#[test]
fn a_resource_that_is_refused_can_be_left_out_of_every_request_and_every_later_login() {
    let (home, server) = (Home::new(), Protected::start());
    server.state().resource = Some(None);
    for query in ["error=invalid_target", "code=read"] {
        Login::start(&home, &[&server.url]).paste(query).exits(1).says("add --oauth-resource none");
    }
    for flags in [&["--oauth-resource", "none"][..], &[]] {
        let login = Login::start(&home, &[&[server.url.as_str()], flags].concat());
        assert!(!login.1.contains_key("resource"));
        login.paste("code=read").exits(0);
        refreshes(&home, &server);
    }
}

#[test]
fn tokens_for_another_resource_are_asked_for_only_if_the_flag_names_it() {
    let (home, server) = (Home::new(), Protected::start());
    server.state().description = json!({"resource": "api://shop"});
    server.state().resource = Some(Some("api://shop"));
    for flags in [&[][..], &["--oauth-resource", "none"]] {
        home.run(&[&["login", &server.url], flags].concat()).exits(1).says("add --oauth-resource api://shop");
    }
    let login = Login::start(&home, &[&server.url, "--oauth-resource", "api://shop"]);
    assert_eq!(login.1["resource"], "api://shop");
    login.paste("code=read").exits(0);
    refreshes(&home, &server);
}

#[test]
fn a_login_without_a_refresh_token_names_the_parameter_that_brings_one() {
    let (home, server) = (Home::new(), Protected::start());
    let log_in = |flags: &[&str]| {
        let login = Login::start(&home, &[&[server.url.as_str()], flags].concat());
        let is_offline = login.1.get("access_type").is_some_and(|kind| kind == "offline");
        server.state().token_reply =
            (!is_offline).then_some((200, r#"{"access_token":"ACCESS","expires_in":60}"#));
        login.paste("code=read").exits(0)
    };
    log_in(&[]).says("--oauth-param access_type=offline");
    for flags in [&["--oauth-param", "access_type=offline"][..], &["--oauth-param", "prompt=consent"], &[]] {
        assert!(!log_in(flags).out.contains("--oauth-param"));
        refreshes(&home, &server);
    }
    for own in ["state=1", "code_challenge_method=plain", "redirect_uri=x", "offline"] {
        home.run(&["login", &server.url, "--oauth-param", own]).exits(2);
    }
}

#[test]
fn each_login_has_a_new_state_and_a_verifier_that_fits_its_challenge() {
    let (home, server) = (Home::new(), Protected::start());
    let pages = [(); 2].map(|()| {
        let login = Login::start(&home, &[&server.url]);
        let page = login.1.clone();
        login.paste("code=read").exits(0);
        let verifier = &fields(&server.requests_to("POST /token").last().unwrap().text())["code_verifier"];
        let challenge = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        assert_eq!([&page["code_challenge"], &page["code_challenge_method"]], [&challenge, "S256"]);
        assert!(verifier.len() >= 43 && *verifier != page["state"]);
        page
    });
    assert!(["state", "code_challenge"].iter().all(|&name| pages[0][name] != pages[1][name]));
}

#[test]
fn a_provider_without_s256_or_without_an_issuer_or_that_withholds_its_promised_iss_gets_no_code() {
    let (home, server) = (Home::new(), Protected::start());
    for (metadata, message) in [
        (json!({"code_challenge_methods_supported": ["plain"]}), "PKCE with S256"),
        (json!({"issuer": null}), "names nobody as the issuer"),
    ] {
        server.state().metadata = metadata;
        assert_eq!(home.run(&["login", &server.url]).exits(1).says(message).out, "");
    }
    server.state().metadata = json!({"authorization_response_iss_parameter_supported": true});
    Login::start(&home, &[&server.url]).paste("code=read").exits(1).says("does not say from which");
    assert!(server.requests_to("POST /token").is_empty());
}

#[test]
fn neither_a_code_nor_a_request_for_metadata_follows_a_redirect_to_another_origin() {
    let (home, server) = (Home::new(), Protected::start());
    let elsewhere = Mock::start(|_, _, stream| respond(stream, 404, "", ""));
    let location = format!("Location: {}/\r\n", elsewhere.url);
    let redirecting = Mock::start(move |_, _, stream| respond(stream, 307, &location, ""));
    server.state().metadata = json!({"token_endpoint": redirecting.url});
    Login::start(&home, &[&server.url]).paste("code=read").exits(1).says("307");
    server.state().description = json!({"authorization_servers": [redirecting.url]});
    home.run(&["login", &server.url]).exits(1).says("redirects");
    assert!(elsewhere.seen().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_stored_login_of_1_2_0_is_refreshed_as_its_provider_wants() {
    const FILE: &str = "logins/7e0d68dd158a95ef30fa51973bb7cb4f.json";
    let home = Home::new();
    home.write(
        format!(".local/share/arcaeon-adapter-{FILE}"),
        home.read(data(&format!("stored/1.2.0/{FILE}"))),
    );
    // As the outer proxy, the mock gets the requests for the sample's host.
    let proxy = Mock::start(|request, before, stream| match before {
        0 => respond(stream, 200, JSON, r#"{"access_token":"new"}"#),
        _ => answer(request, stream, ""),
    });
    let mut command = home.command(&["connect", "http://shop.test/mcp", "--server", "shop"]);
    Live::spawn(command.env("HTTP_PROXY", &proxy.url)).echo(1);
    let form = fields(&proxy.seen()[0].text());
    assert_eq!(form["refresh_token"], "sample-refresh-token");
    assert!(!form.contains_key("resource") && !form.contains_key("scope"));
    assert!(home.read(&stored_logins(&home)[0]).contains("access_type"));
}

#[test]
fn a_server_whose_calls_need_a_login_at_another_issuer_is_not_converted_without_one() {
    let (home, server) = (Home::new(), Protected::start());
    server.state().is_lazy = true;
    server.state().metadata = json!({"issuer": OTHER_ISSUER});
    home.write(".cursor/mcp.json", json!({"mcpServers": {"shop": {"url": server.url}}}).to_string());
    home.run(&["wrap", "--remote"]).exits(1).says("arcaeon-adapter login shop");
}
