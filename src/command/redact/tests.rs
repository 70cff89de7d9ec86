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
    "x|root:§@tcp(h:3306)/db|jdbc:oracle:thin:scott/§@h",
    r#"x|--api-keys|§|API_TOKENS=§|SECRETS=§|{"apiKeys":§}|PGPASS=§|--SSHKey|§"#,
    "sh|-c|x --api-key \\\n  § --token\t§ -u admin:§ h",
    "x|--x|Bearer §",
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
        "x|--api-key|--verbose|--token=${TOKEN}|--auth-url|https://h:8443/a@b",
        "docker|run|-u|1000:1000|-e|GITHUB_TOKEN|-v|/a/key:/b|ghcr.io/x/mcp-auth:1.2|vault-auth:latest",
        "npx|-y|@scope/server-auth@1|git+ssh://git@h/r|npm_config_prefix=/x|PWD=/x|monkey=1|sk-learn",
    ];
    for case in cases {
        assert_eq!(command(&words(case, "")), Redacted { words: words(case, ""), count: 0 });
    }
}

#[test]
fn no_text_makes_it_panic() {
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
    for _ in 0..60_000 {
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
