//! What `why` and `--file` answer, and what they say where they cannot.

use super::*;

#[test]
fn a_path_may_be_relative_a_folder_or_gone_and_the_newest_call_comes_first() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("First");
    agent.runs("echo 1 >src/cart.py; rm legacy.py").says("Done").is_asked("Second");
    agent.runs("echo 2 >src/cart.py").runs("touch src-other").says("Done");
    let prompts = |ran: Ran| {
        Vec::from_iter(
            ran.exits(0).json()["changes"].as_array().unwrap().iter().map(|one| one["prompt"].clone()),
        )
    };
    let absolute = home.path("shop/src/cart.py");
    for (folder, path) in [
        ("shop", "src/cart.py"),
        ("shop/src", "./cart.py"),
        ("shop", "src/"),
        (".", absolute.to_str().unwrap()),
    ] {
        assert_eq!(prompts(run_in(&home, folder, &["why", path, "--json"])), ["Second", "First"], "{path}");
    }
    assert_eq!(prompts(run_in(&home, "shop/src", &["why", "../legacy.py", "--json"])), ["First"]);
    why(&home, &["src", "-n", "1"]).says("during 2 calls").says("And 1 earlier");
    std::fs::remove_dir_all(home.path("shop")).unwrap();
    home.run(&["why", "shop/legacy.py"]).exits(0).says("It is still gone");
}

#[test]
fn it_says_whether_the_file_is_still_as_it_was_left() {
    let home = shop();
    Worker::new(&home, "s").runs("echo 1 >file; rm legacy.py").runs("echo 2 >file");
    let cases = [
        ("true", "file", "still as the last one left it"),
        ("echo 3 >file", "file", "has changed since"),
        ("echo 1 >file", "file", "which was not the last"),
        ("rm file", "file", "has been deleted since"),
        ("touch legacy.py", "legacy.py", "has come back since"),
        ("echo 2 >file", ".", "1 still as left, 1 changed since"),
    ];
    for (command, path, words) in cases {
        shell(&home, "shop", command);
        why(&home, &[path]).exits(0).says(words);
    }
}

#[test]
fn a_commit_leads_to_its_call_and_to_the_work_since_the_commit_before() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("First");
    agent.runs("touch early").runs(&commit('a', "Early")).says("Done").is_asked("Second");
    agent.runs("touch wanted").runs(&commit('b', "Wanted")).runs("touch late").says("Done");
    for name in ["bbbbbbb", &"B".repeat(40), "HEAD"] {
        let answer = why(&home, &[name, "--json"]).exits(0).json();
        assert_eq!(
            (listed(&answer), &answer["commits"][0]["prompt"]),
            ("created wanted".into(), &json!("Second"))
        );
    }
    why(&home, &["ccccccc"]).exits(0).says("No recorded call made commit ccccccc");
    agent.runs("mkdir -p .git/refs/heads && echo cccc >.git/refs/heads/main");
    why(&home, &["ccccccc"]).exits(3).says("could not be compared");
    why(&home, &["legacy.py"]).exits(0).says("No recorded call changed");
    why(&home, &["main"]).exits(0).says("For a commit, give HEAD or seven digits");
    std::fs::remove_dir_all(home.path("shop/.git/logs")).unwrap();
    for revision in ["HEAD", "HEAD~1", "HEAD^", "@"] {
        why(&home, &[revision]).exits(2).says("git rev-parse");
    }
}

#[test]
fn an_ignored_folders_entry_is_no_answer_about_a_file_in_it() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.runs("touch build/new");
    why(&home, &["build/never"])
        .exits(3)
        .says("Could not look")
        .says("The folder around it changed during 1 call");
    why(&home, &["build"]).exits(0).says("build changed during 1 call");
    agent.runs("rm -r build");
    why(&home, &["build/out"]).exits(0).says("The folder around build/out was deleted").says("rm -r build");
}

#[test]
fn a_files_history_outlasts_a_link_in_its_folders_place() {
    let home = shop();
    Worker::new(&home, "s").runs("echo new >src/cart.py").runs("mv src lib && ln -s lib src");
    why(&home, &["src/cart.py"]).exits(0).says("modified  src/cart.py").says("deleted   src/cart.py");
}

#[test]
fn an_edit_is_a_blind_spot_only_where_its_file_may_lie() {
    let home = shop();
    make_repository(&home, "other", "main");
    let at = |folder| Worker::of(Agent { flags: &["--changes"], ..Agent::new(&home, folder, folder) });
    at("shop").runs("true").writes("../plan.md");
    why(&home, &["legacy.py"]).exits(0).says("No recorded call");
    at("other").writes("../shop/legacy.py");
    why(&home, &["legacy.py"]).exits(3).says("only counted");
    run_in(&home, "shop", &["log", "--file", "legacy.py"]).exits(3);
}

#[test]
fn no_recorded_call_is_told_from_could_not_look() {
    let home = shop();
    let cannot = |path: &str, words: &str| {
        why(&home, &[path]).exits(3).says("Could not look").says(words);
        assert_eq!(why(&home, &[path, "--json"]).exits(3).json()["answer"], "could_not_look");
        run_in(&home, "shop", &["log", "--file", path]).exits(3);
    };
    cannot("legacy.py", "does not exist yet");
    make_repository(&home, "other", "main");
    Worker::of(Agent::new(&home, "without the flag", "other")).runs("true");
    cannot("legacy.py", "no hook has recorded a call");
    Worker::new(&home, "s").runs("true").calls("Read", json!({}), json!(""));
    why(&home, &["legacy.py"])
        .exits(0)
        .says("No recorded call changed legacy.py, among 1 call in its work tree.");
    assert_eq!(why(&home, &["legacy.py", "--json"]).exits(0).json()["answer"], "no_recorded_call");
    run_in(&home, "shop", &["log", "--file", "legacy.py"]).exits(0).says("nothing matches");
    cannot("build/out", "which git ignores");
    make_repository(&home, "shop/build/dependency", "main");
    cannot("build/dependency/file", "no hook has recorded a call");
    cannot("../other/file", "recorded without --changes");
    cannot("../plain/file", "in no git work tree");

    let ledger = home.default_ledger();
    let text = home.read(&ledger);
    home.write(&ledger, &text[..text.trim_end().rfind('\n').unwrap() + 1]);
    why(&home, &["legacy.py"]).exits(3).says("rows that are lost");
}

#[test]
fn outside_git_nothing_is_scanned_and_each_reader_says_so() {
    let home = Home::new();
    let agent = Worker::new(&home, "s");
    agent.is_asked("Work");
    agent.runs("touch file").runs("true").says("Done");
    assert_eq!((recorded(&home), snapshot_files(&home).len()), (vec!["Bash no_work_tree".to_owned(); 2], 0));
    let reference = of(&own_rows(&home), "tool_call")[0]["chain"].as_str().unwrap().to_owned();
    for arguments in [&["log"][..], &["show", "last"], &["show", &reference], &["why", "shop/file"]] {
        home.run(arguments).says("outside a git work tree");
    }
    home.run(&["conversations"]).says("files not compared for 2 calls");
    assert_eq!(home.run(&["conversations", "--json"]).json()["changes"], Value::Null);
    assert_eq!(home.run(&["show", &reference, "--json"]).json()["changes"], Value::Null);
    assert_eq!(
        crate::terminal::on_terminal(&home, &["log"]).concat().matches("outside a git work tree").count(),
        1
    );
}

#[test]
fn a_sealed_list_without_its_key_is_not_an_empty_one() {
    let home = shop();
    let recipient = home.run(&["keygen", "--seal", "--out", "key"]).exits(0).out;
    let flags = ["--changes", "--seal", recipient.trim()];
    Worker::of(Agent { flags: &flags, ..Agent::new(&home, "s", "shop") }).runs("rm legacy.py");
    why(&home, &["legacy.py"]).exits(3).says("--identity FILE");
    why(&home, &["legacy.py", "--identity", "../key"]).exits(0).says("rm legacy.py");
}
