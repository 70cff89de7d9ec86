//! `keygen`: the public half of a key that exists, and keys in a git work tree.

use crate::support::*;

const KINDS: [&[&str]; 2] = [&["--origin", "example.com/a"], &["--seal"]];

#[test]
fn the_public_half_is_printed_by_a_second_run_and_on_request() {
    for (kind, format) in KINDS.into_iter().flat_map(|kind| [(kind, &[][..]), (kind, &["--json"][..])]) {
        let home = Home::new();
        let command = [&["keygen", "--out", "new/key"], kind, format].concat();
        let first = home.run(&command).exits(0);
        let key = home.read("new/key");
        assert_eq!(first.err, "");
        assert_eq!(home.run(&command).exits(1).says("never overwritten").out, first.out);
        assert_eq!(home.run(&[&["keygen", "--public", "new/key"], format].concat()).exits(0).out, first.out);
        assert_eq!(home.read("new/key"), key);
    }
}

#[test]
fn nothing_is_printed_for_a_file_that_holds_another_kind_of_key_or_none() {
    let home = Home::new();
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    assert_eq!(home.run(&["keygen", "--origin", "a", "--out", "key"]).exits(1).says("--public").out, "");
    home.write("public", recipient);
    assert_eq!(home.run(&["keygen", "--seal", "--out", "public"]).exits(1).out, "");
    home.run(&["keygen", "--public", "public"]).exits(2).says("holds no private key");
    home.run(&["keygen", "--public", "absent"]).exits(3).says("check the path");
}

#[test]
#[expect(deprecated, reason = "classic keys are what most users of age have")]
fn the_recipient_comes_from_the_private_key_and_not_from_its_comment() {
    use age::secrecy::ExposeSecret;

    let (home, identity) = (Home::new(), age::x25519::Identity::generate());
    home.write("key", format!("# public key: age1other\r\n{}\r\n", identity.to_string().expose_secret()));
    assert_eq!(
        home.run(&["keygen", "--public", "key"]).exits(0).out.trim(),
        identity.to_public().to_string()
    );
}

#[cfg(unix)]
fn git(home: &Home, folder: &str, arguments: &[&str]) -> String {
    let mut git = home.program("git");
    git.env("GIT_CONFIG_NOSYSTEM", "1").args([
        "-C",
        folder,
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@a.test",
    ]);
    run(git.args(arguments), b"").exits(0).out
}

#[cfg(unix)]
#[test]
fn git_neither_stages_nor_cleans_a_key_or_its_state_files() {
    let home = Home::new();
    home.record(&[], "");
    git(&home, ".", &["init", "main"]);
    git(&home, "main", &["commit", "--allow-empty", "-m", "first"]);
    git(&home, "main", &["worktree", "add", "../linked"]);
    git(&home, ".", &["init", "--separate-git-dir", "apart.git", "apart"]);
    home.write("main/.git/info/exclude", "no-line-break");
    std::fs::remove_dir_all(home.path("apart.git/info")).unwrap();
    std::os::unix::fs::symlink("main", home.path("link")).unwrap();
    for (tree, name) in [("main", "a.key"), ("linked", "in [here]/#b*\\\n "), ("apart", "!c"), ("link", "d")]
    {
        let key = format!("{tree}/{name}");
        home.run(&["keygen", "--origin", "a", "--out", &key]).exits(0).says("git work tree");
        let _ = std::fs::remove_file(home.path("seam.jsonl.checkpoint"));
        home.run(&["pin", LEDGER, "--key", &key]).exits(0);
        git(&home, tree, &["clean", "-fd"]);
        assert!(home.path(&key).exists() && home.path(format!("{key}.state")).exists(), "{key}");
        home.write(format!("{tree}/a.key.pub"), "");
        git(&home, tree, &["add", "-A"]);
        assert_eq!(git(&home, tree, &["ls-files"]), "a.key.pub\n", "{key}");
    }
}

#[cfg(unix)]
#[test]
fn a_second_run_lists_a_key_that_git_could_see_and_no_key_is_made_where_that_fails() {
    let home = Home::new();
    let keygen = |key| home.run(&["keygen", "--seal", "--out", key]);
    keygen("tree/key").exits(0);
    git(&home, "tree", &["init"]);
    for _ in 0..2 {
        keygen("tree/key").exits(1);
    }
    assert_eq!(git(&home, "tree", &["status", "--porcelain"]), "");
    assert_eq!(home.read("tree/.git/info/exclude").matches("/key\n").count(), 1);

    std::fs::remove_dir_all(home.path("tree/.git/info")).unwrap();
    home.write("tree/.git/info", "");
    keygen("tree/other").exits(3).says("keep the key outside");
    assert!(!home.path("tree/other").exists());
}
