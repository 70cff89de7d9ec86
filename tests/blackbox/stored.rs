//! What users stored with each release opens in this one. The samples are never regenerated.

use crate::support::*;

fn home_with(release: &str) -> Home {
    let home = Home::new();
    for entry in std::fs::read_dir(data("stored").join(release)).unwrap().map(Result::unwrap) {
        home.write(entry.file_name(), std::fs::read(entry.path()).unwrap());
    }
    home
}

#[test]
fn a_ledger_and_inflight_file_of_1_0_0() {
    let home = home_with("1.0.0");
    home.run(&["verify", "killed.jsonl"]).exits(0).says("torn").says(".inflight");
    home.record(&["--ledger", "killed.jsonl"], "");
    home.run(&["verify", "--complete", "killed.jsonl"]).exits(3).says("recorder_killed");
    let calls = pick(&home.rows_of("killed.jsonl"), "tool_call", &["tool", "status", "args"]);
    assert_eq!(
        calls,
        [
            "echo ok",
            r#"refund ok {"amount":1}"#,
            r#"echo ok {"amount":3}"#,
            r#"hang unanswered {"amount":2}"#
        ]
    );
}
