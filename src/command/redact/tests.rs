use super::*;

/// Arguments are parted by `|`; each `§` stands for a secret.
const CASES: &[&str] = &[
    "x|--api-key|§|--port|80",
    "x|--password|§",
    "x|--accessToken=§",
    "x|--key|§|--client-secret=§|-token|§",
    "env|PGPASSWORD=§|DB_PASS=§|OPENAI_KEY=§|SECRET_KEY_BASE=§|x",
    "docker|run|-e|GITHUB_PERSONAL_ACCESS_TOKEN=§|--env=MYSQL_PWD=§|img",
    "x|--header|Authorization: §",
    "x|--header=Authorization: §",
    "x|-H|X-Api-Key:§|-H|Cookie: §",
    "x|postgres://u:§@h/db",
    "x|https://§@h/p",
    "x|DATABASE_URL=redis://:§@h:6379",
    "x|https://h/mcp?token=§&v=2",
    "x|https://h/mcp?v=2&api_key=§",
    r#"x|--config|{"apiKey":"§","n":1,"db":{"password": "§"}}"#,
    r#"x|"{\"token\": \"§\", \"n\": 1}""#,
    r#"x|{"args":["--token","§"]}"#,
    "sh|-c|cd /srv && TOKEN=§ exec x --api-key § --port 1",
    "sh|-c|TOKEN=§ x",
    "sh|-c|export API_KEY='§'; curl -H \"Authorization: §\" h",
    "x|Server=h;Password=§;Database=d",
    "curl|-u|me:§|--user=me:§",
    "x|Server=h;UID=sa;PWD=§|/password:§",
    "x|--headers|X-API-Key|§|-e|API_TOKEN|§|--auth|bearer|§",
    "x|me:§@proxy.example.com|-p§",
    r#"x|--api-keys|§|API_TOKENS=§|SECRETS=§|{"apiKeys":§}|PGPASS=§|--SSHKey|§"#,
    "sh|-c|x --api-key \\\n  § --token\t§ -u admin:§ h",
    "sh|-c|x bearer §",
];

fn words(case: &str, secret: &str) -> Vec<String> {
    case.split('|').map(|word| word.replace('§', secret)).collect()
}

#[test]
fn each_kind_of_secret_goes_and_the_rest_stays() {
    for case in CASES {
        for secret in ["swordfish", "Zm9v+YmFy_1==", "123456", "pässwörd"] {
            let expected =
                Redacted { words: words(case, REDACTED), count: case.matches('§').count() as u64 };
            assert_eq!(command(&words(case, secret)), expected);
        }
    }
}

#[test]
fn a_secret_goes_whole_whatever_it_holds() {
    let cases = [
        ("x|--password=§", "two words&more;\"x"),
        ("x|--password|§", "-starts-with-a-dash"),
        ("x|--header|Authorization: §", "Bearer abc def"),
        ("x|postgres://u:§@h/db", "p@ss"),
        ("x|postgres://u:§@h/db", "p/ss#1"),
        ("x|postgres://u:§@h/db", "2024/a@b#c"),
        (r#"x|{"password":"§"}"#, r#"a\"b c"#),
        (r#"x|{"credentials":§,"n":1}"#, r#"{"a":["b"]}"#),
        ("x|--x|§", "Bearer swordfish"),
        ("x|§", "root:swordfish@tcp(h:3306)/db"),
        ("x|§", "jdbc:oracle:thin:scott/swordfish@h"),
        ("x|§", "tiger&lily;rose"),
        ("x|https://h/s/§/mcp", "NjQ3YTk0ZDItMWI5Zi00ZjE4"),
    ];
    for (case, secret) in cases {
        assert_eq!(command(&words(case, secret)).words, words(case, REDACTED));
    }
}

#[test]
fn well_known_tokens_go_wherever_they_stand() {
    let tokens = [
        "sk-proj-abc123def456",
        "ghp_abcdefghijklmnopqrstuvwxyz",
        "AKIAEXAMPLEEXAMPLE00",
        "eyJhbGciOi.eyJzdWIi.c2ln",
    ];
    for token in tokens {
        for case in ["x|§", "x|--opt=§", "sh|-c|x § y"] {
            assert_eq!(command(&words(case, token)).words, words(case, REDACTED));
        }
    }
}

#[test]
fn what_only_speaks_of_secrets_stays_readable() {
    let cases = [
        "x|--token-limit|4096|--key-file|p|--auth|none|--max-tokens|9|--no-auth|dir|--auth=none",
        "x|--api-key|--verbose|--token=${TOKEN}|--auth-url|https://h:8443/a@latest",
        "docker|run|-u|1000:1000|-e|GITHUB_TOKEN|-v|/a/key:/b|ghcr.io/x/mcp-auth:1.2",
        "docker|run|vault-auth:latest",
        "npx|-y|@scope/server-auth@1|git+ssh://git@h/r|npm_config_prefix=/x|PWD=/x|monkey=1",
        "uvx|sk-learn",
    ];
    for case in cases {
        assert_eq!(command(&words(case, "")), Redacted { words: words(case, ""), count: 0 });
    }
}

#[test]
fn no_text_makes_redaction_panic() {
    let parts = [
        "token",
        "--key",
        "://",
        "https",
        "@",
        ":",
        "=",
        "\"",
        "'",
        "\\",
        " ",
        "é",
        "{",
        "]",
        ",",
        "/",
        "?",
        "Bearer",
        "-c",
        "-u",
        "\n",
        "@tcp(",
        "jdbc:oracle:",
        "-H",
        "--header",
        ";",
        "}",
        "code=",
        "a1B2c3D4e5F6g7H8i9J0k",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let words: Vec<String> = (0..2)
            .map(|_| (0..random.usize(..9)).map(|_| parts[random.usize(..parts.len())]).collect())
            .collect();
        assert_eq!(command(&words).words.len(), 2);
    }
}

#[test]
fn of_a_path_only_plain_words_stay() {
    for (case, secret) in
        [("/api/v1/§/mcp/", "id1:Ab3"), ("/token/§/mcp", "swordfish"), ("/§", "abcdefghijklmnop")]
    {
        assert_eq!(path(&case.replace('§', secret)), case.replace('§', REDACTED));
    }
}

#[test]
fn the_deepest_nesting_fits_a_threads_stack_and_a_longer_argument_is_hidden() {
    for level in ["a=", "-a=", "\"", "a=1;", "sh -c "] {
        let nested = |length: usize| command(&["x".into(), level.repeat(length / level.len())]);
        assert_eq!(nested(LONGEST).words.len(), 2);
        assert_eq!(nested(1 << 20).words, ["x", REDACTED]);
    }
}

#[test]
fn a_url_and_a_host_keep_their_names_and_lose_their_tokens() {
    assert_eq!(
        url("https://k3x9q2mz.example.com:8443/v1/blue-falcon/mcp"),
        "https://§.example.com:8443/v1/§/mcp".replace('§', REDACTED)
    );
    for name in ["api.openai.com", "127.0.0.1:41873", "[::1]:80", "bedrock-runtime.us-east-1.amazonaws.com"] {
        assert_eq!(host(name), name);
    }
}

#[test]
fn in_a_payload_a_commit_hash_stays_readable_unless_it_has_a_secrets_name() {
    let hash = "4f9a1c7e2b8d6053a1f4c9e7b2d8605f3a1c4e9b";
    for case in [
        "§",
        "git diff §..§ -- src",
        "-§ vendor",
        "https://example.com/o/r/commit/§",
        "commit §0123456789abcdef01234567",
    ] {
        assert_eq!(prose(&case.replace('§', hash)), case.replace('§', hash));
    }
    for case in ["GITHUB_TOKEN=§", "Authorization: §", "https://§@example.com"] {
        assert_eq!(prose(&case.replace('§', hash)), case.replace('§', REDACTED));
    }
    assert_eq!(prose(&format!("use dop_v1_{hash} or key_{hash}")), format!("use {REDACTED} or {REDACTED}"));
}

#[test]
fn in_a_payload_long_identifiers_and_paths_stay_readable() {
    let text = "getUserByIdOrNullIfMissing convertUtf16ToUtf8Buffer XMLHttpRequestEventTarget \
        test_2fa_login_rejects_bad_input src/components/SignInForm/index.tsx backup-20261230T045102Z \
        x86_64-unknown-linux-musl claude-sonnet-4-5-20250929 /tmp/9833c18b2d85bc599833c18b/out --project=qwhzkdtnvbmxrplscgjf";
    assert_eq!(prose(text), text);
}

#[test]
fn in_a_payload_a_random_token_is_masked_in_a_url_and_under_any_name_but_an_identifiers() {
    let cases = [
        "WEBHOOK_URL=https://example.com/services/incoming/notifications/§?wait=true",
        "PROJECT=https://example.com/§",
        "https://example.com/mcp?k=§&v=2",
        "CONFIG=§",
    ];
    for case in cases {
        assert_eq!(prose(&case.replace('§', "Jq7Vd2Xw9LmT4bRz8Nc1KyH5")), case.replace('§', REDACTED));
    }
}
