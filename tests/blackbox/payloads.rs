//! How `log`, `export` and `report` read payloads, kept by `--raw` or sealed.

use crate::seal::{KEY, fire, frames, sealing, side_files};
use crate::support::*;

pub const HOSTILE: &str = "=1+1 <script>alert(1)</script>\u{1b}[2J\u{202e}";

/// A prompt, a subagent's command, and three calls through a proxy.
pub fn recorded(home: &Home, flags: &[&str]) {
    let prompt = json!({"prompt": "Tidy up\nthe notes", "prompt_id": "t1"});
    let command = json!({
        "prompt_id": "t1", "agent_id": "a1", "agent_type": "cleaner", "tool_use_id": "a", "tool_name": "Bash",
        "tool_input": {"description": "remove", "command": "DB_PASS=swordfish rm Notes.txt"},
        "tool_response": {"stdout": "removed\ncafé"},
    });
    for (name, members) in [
        ("UserPromptSubmit", &prompt),
        ("PreToolUse", &command),
        ("PostToolUse", &command),
        ("SessionEnd", &prompt),
    ] {
        fire(home, "claude-code", flags, name, members.clone()).exits(0);
    }
    let calls = [
        call(1, "lookup_order", json!({"order": 77, "password": "swordfish"})),
        call(2, "echo", json!({"path": HOSTILE})),
        call(3, "refund", json!({"amount": 40})),
    ];
    home.record(&[flags, &["--server", "shop"]].concat(), calls.concat());
}

pub fn sealed() -> Home {
    let (home, recipient) = sealing();
    recorded(&home, &["--seal", &recipient]);
    home
}

/// The same session kept both ways. Each home has an identity, so that the same commands serve both.
pub fn raw_and_sealed() -> [Home; 2] {
    let (raw, _) = sealing();
    recorded(&raw, &["--raw"]);
    [raw, sealed()]
}

pub fn with_key(home: &Home, verb: &[&str], flags: &[&str]) -> Ran {
    home.run(&[verb, &[LEDGER, "--identity", KEY], flags].concat())
}

/// The side file of the proxy's session.
pub fn proxys_side_file(home: &Home) -> std::path::PathBuf {
    let session = pick(&home.rows(), "session_begin", &["session"]).pop().unwrap();
    side_files(home).into_iter().find(|path| path.to_string_lossy().contains(&session)).unwrap()
}

#[test]
fn log_shows_a_ref_and_a_gist_with_secrets_masked() {
    for home in raw_and_sealed() {
        let ran = with_key(&home, &["log"], &[]).exits(0);
        let chain = &pick(&home.rows(), "tool_call", &["chain"])[0];
        let ran = ran
            .says(&format!("  {}  “DB_PASS=<redacted> rm Notes.txt”", &chain[..8]))
            .says("“Tidy up the notes”")
            .says(r#"“{"order":77,"password":"<redacted>"}”"#)
            .says(r"</script>\u001b[2J\u202e”");
        assert!(
            ran.err.is_empty() && !ran.out.contains("swordfish") && !ran.out.contains(['\u{1b}', '\u{202e}'])
        );
        with_key(&home, &["log"], &["--reveal"]).says("DB_PASS=swordfish rm");
    }
}

#[test]
fn grep_and_payload_find_arguments_results_and_prompts() {
    for home in raw_and_sealed() {
        let found = |flags: &[&str]| -> Vec<String> {
            let out = with_key(&home, &["log"], flags).exits(0).out;
            out.lines().map(|line| line.split_whitespace().nth(4).unwrap().into()).collect()
        };
        assert_eq!(found(&["--grep", "notes"]), ["prompt", "Bash"]);
        assert_eq!(found(&["--grep", "REMOVED\nCAFÉ"]), ["Bash"]);
        assert_eq!(found(&["--grep", "has shipped"]), ["lookup_order"]);
        assert_eq!(found(&["--grep", "swordfish", "--server", "shop"]), ["lookup_order"]);
        assert_eq!(found(&["--grep", "tool_call"]), [""; 0]);
        home.write("payload.json", "{ \"amount\": 40 }");
        assert_eq!(found(&["--payload", "payload.json"]), ["refund"]);
        assert_eq!(with_key(&home, &["log"], &["--json", "--grep", "refunded"]).json()["tool"], "refund");
    }
}

#[test]
fn a_search_says_what_it_could_not_look_into() {
    let home = Home::new();
    recorded(&home, &[]);
    assert_eq!(home.run(&["log", LEDGER]).exits(0).err, "");
    home.run(&["log", LEDGER, "--grep", "notes"])
        .exits(3)
        .says("only digests were kept of 4 calls, and digests cannot be searched")
        .says("--seal")
        .says("--raw");

    let home = sealed();
    assert_eq!(home.run(&["log", LEDGER]).exits(0).says("(sealed)").err, "");
    for reader in [&["log"][..], &["export", "--format", "csv"]] {
        let ran = home.run(&[reader, &[LEDGER, "--grep", "notes"]].concat()).exits(3).says("give --identity");
        assert!(!ran.err.contains("nothing matches"));
    }
    with_key(&home, &["log"], &["--grep", "absent"]).exits(0).says("nothing matches");

    let home = Home::new();
    crate::seal::fire(&home, "claude-code", &[], "UserPromptSubmit", json!({"prompt": "notes"}));
    home.run(&["log", LEDGER, "--grep", "notes"]).exits(3).says("only digests were kept of some prompts");
}

#[test]
fn each_way_to_lose_a_payload_has_its_own_message() {
    let home = sealed();
    let log = || with_key(&home, &["log"], &["--server", "shop"]);
    home.run(&["keygen", "--seal", "--out", "other.key"]).exits(0);
    home.run(&["log", LEDGER, "--identity", "other.key"])
        .exits(3)
        .says("(wrong key)")
        .says("sealed to another key");
    with_key(&home, &["log"], &["--identity", "other.key"]).exits(0);

    let path = proxys_side_file(&home);
    let whole = std::fs::read(&path).unwrap();
    let mut flipped = whole.clone();
    // The first frame holds the server's command.
    flipped[frames(&whole)[1].end - 1] ^= 1;
    home.write(&path, flipped);
    log().exits(1).says("(altered)").says("does not match the row");
    home.write(&path, &whole[..100]);
    log().exits(3).says("not in its side file");
    // Damage costs only the frames that it touches.
    home.write(&path, [&[0xff; 5000][..], &whole].concat());
    log().exits(0).says("“{\"amount\":40}”");
    std::fs::remove_file(&path).unwrap();
    log().exits(3).says("side file is missing");
    home.complete().exits(0);
}

/// The recipient is public, so anybody can make a frame that opens.
#[test]
fn a_forged_frame_is_not_believed() {
    let home = sealed();
    let path = proxys_side_file(&home);
    let whole = std::fs::read(&path).unwrap();
    let forged: Vec<_> = frames(&whole)
        .into_iter()
        .flat_map(|frame| {
            let text = String::from_utf8(crate::seal::decrypt(&home, KEY, &whole[frame.clone()])).unwrap();
            let index = String::from_utf8_lossy(&whole[frame])
                .lines()
                .nth(1)
                .unwrap()
                .rsplit(' ')
                .next()
                .unwrap()
                .into();
            let identity: age::pq::Identity = home.read(KEY).lines().last().unwrap().parse().unwrap();
            let frame =
                age::encrypt(&Indexed(index, identity.to_public()), text.replace(":40}", ":99}").as_bytes())
                    .unwrap();
            [(frame.len() as u64).to_be_bytes().into(), frame].concat()
        })
        .collect();
    home.write(&path, forged);
    let ran = with_key(&home, &["log"], &[]).exits(1).says("(altered)").says("\"order\":77");
    assert!(!ran.out.contains("amount"));
}

struct Indexed(String, age::pq::Recipient);

impl age::Recipient for Indexed {
    fn wrap_file_key(
        &self,
        key: &age_core::format::FileKey,
    ) -> Result<(Vec<age_core::format::Stanza>, std::collections::HashSet<String>), age::EncryptError> {
        let (mut stanzas, labels) = self.1.wrap_file_key(key)?;
        stanzas.insert(
            0,
            age_core::format::Stanza {
                tag: "arcaeon-index".into(),
                args: vec![self.0.clone()],
                body: vec![],
            },
        );
        Ok((stanzas, labels))
    }
}

#[test]
fn side_files_are_found_after_a_rotation_and_through_a_folder_or_a_glob() {
    let home = sealed();
    home.write("seam.jsonl.1.gz", gzip(home.read(LEDGER).as_bytes()));
    std::fs::remove_file(home.path(LEDGER)).unwrap();
    for paths in [&["."][..], &["seam.jsonl.1.gz", "seam.jsonl.lock", "seam.jsonl.sealed"]] {
        assert_eq!(
            home.run(&[&["log", "--identity", KEY], paths].concat()).exits(0).says("rm Notes.txt").err,
            ""
        );
    }
}

#[test]
fn an_identity_opens_as_users_save_it_and_any_other_file_is_named() {
    let home = sealed();
    let text = home.read(KEY);
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [utf16, format!("\u{feff}{}", text.replace('\n', " \r\n")).into_bytes()] {
        home.write(KEY, saved);
        with_key(&home, &["log"], &[]).exits(0).says("rm Notes.txt");
    }
    let recipient = text.split_whitespace().nth(3).unwrap();
    for (saved, cause) in [
        (recipient, "holds a recipient"),
        (&text[..text.len() - 3], "no age identity"),
        ("", "no age identity"),
    ] {
        home.write(KEY, saved);
        assert!(!with_key(&home, &["log"], &[]).exits(2).says(cause).err.contains("AGE-SECRET"));
    }
    home.run(&["log", LEDGER, "--identity", "absent"]).exits(3).says("cannot read absent");
}

#[test]
fn exports_have_payloads_only_when_asked() {
    for home in raw_and_sealed() {
        let export =
            |format, flags: &[&str]| with_key(&home, &["export", "--format", format], flags).exits(0).out;
        assert!(["csv", "otlp"].iter().all(|format| !export(format, &[]).contains("Notes.txt")));

        let text = export("csv", &["--payloads"]);
        let records: Vec<_> =
            csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
        assert!(text.lines().next().unwrap().contains(",permission_mode,arguments,result,payloads,"));
        let cell = |record: usize, column| serde_json::from_str::<Value>(&records[record][column]).unwrap();
        assert_eq!(cell(0, 24)["command"], "DB_PASS=<redacted> rm Notes.txt");
        assert_eq!(cell(0, 25), json!({"stdout": "removed\ncafé"}));
        assert_eq!(cell(2, 24), json!({"path": HOSTILE}));
        assert!(!text.contains('\u{1b}') && !text.contains("swordfish"));

        let spans = export("otlp", &["--payloads", "--reveal", "--tool", "Bash"]);
        assert!(spans.contains("gen_ai.tool.call.arguments") && spans.contains("DB_PASS=swordfish"));
    }
    sealed()
        .run(&["export", "--format", "csv", "--payloads", LEDGER])
        .exits(0)
        .says(",,,sealed,,,,,,,,\n")
        .says("--identity");
}

#[test]
fn the_page_has_payloads_only_when_asked_and_they_stay_text() {
    for home in raw_and_sealed() {
        let page = |flags: &[&str]| {
            with_key(&home, &["report", "--html", "page.html"], flags).exits(0);
            home.read("page.html")
        };
        assert!(!page(&[]).contains("Notes.txt"));
        let masked = page(&["--payloads"]);
        assert!(["rm Notes.txt", "refunded 40", "alert(1)"].iter().all(|text| masked.contains(text)));
        assert!(
            ["swordfish", "<script>alert", "\u{1b}", "\u{202e}"].iter().all(|text| !masked.contains(text))
        );
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&home.path("page.html").metadata().unwrap()) & 0o077,
            0
        );
        assert!(page(&["--payloads", "--reveal"]).contains("swordfish"));
        with_key(&home, &["report"], &["--payloads"]).exits(2).says("--html");
    }
}

#[test]
fn a_sealed_call_that_a_hook_and_a_proxy_saw_without_an_id_counts_once() {
    let (home, recipient) = sealing();
    let members =
        json!({"tool_name": "mcp_shop_echo", "tool_input": {"n": 1}, "tool_response": {}, "timestamp": "t"});
    fire(&home, "gemini", &["--seal", &recipient], "BeforeTool", members.clone()).exits(0);
    home.record(&["--seal", &recipient], call(1, "echo", json!({"n": 1})));
    fire(&home, "gemini", &["--seal", &recipient], "AfterTool", members).exits(0);
    let report = home.run(&["report", "--json", LEDGER]).exits(0).json();
    assert_eq!([&report["calls"], &report["joined_by_inference"]], [1, 1]);
}

#[test]
fn a_search_that_follows_says_so_too() {
    use std::io::BufRead;

    let home = Home::new();
    recorded(&home, &[]);
    let mut live = Live::spawn(&mut home.command(&["log", "-f", LEDGER, "--grep", "notes"]));
    let said = std::io::BufReader::new(live.child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.contains("only digests"), "{said}");
}

#[test]
fn payloads_open_when_more_sessions_are_interleaved_than_files_stay_open() {
    let (home, recipient) = sealing();
    for round in ["first", "second"] {
        for session in 0..70 {
            let prompt =
                json!({"session_id": session.to_string(), "prompt": format!("{round} of {session}.")});
            crate::seal::fire(&home, "claude-code", &["--seal", &recipient], "UserPromptSubmit", prompt);
        }
    }
    let shown = with_key(&home, &["log"], &[]).exits(0).out;
    assert!((0..70).all(|session| {
        ["first", "second"].iter().all(|round| shown.contains(&format!("{round} of {session}.")))
    }));
}
