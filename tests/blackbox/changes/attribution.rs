//! Which call or turn a change is put down to.

use super::*;
use crate::everyday::make_worktree;

#[test]
fn a_script_an_edit_and_a_reading_tool() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("Migrate");
    agent.runs(
        "rm legacy.py .env; echo new >src/cart.py; mkdir -p a/b; ln -s ../../src a/b/link; rm -r build",
    );
    agent.runs("true").writes("src/new.py").calls("Read", json!({"file_path": "x"}), json!(""));
    agent.says("Done").ends();
    let script = "Bash work_tree deleted .env, deleted build/, deleted legacy.py, modified src/cart.py, created a/b/link";
    assert_eq!(recorded(&home), [script, "Bash work_tree", "Write named_files created src/new.py", "Read -"]);
    let rows = own_rows(&home);
    assert_eq!(pick(&rows, "tool_call", &["files_created", "files_modified", "files_deleted"])[0], "1 1 3");
    let cart = &of(&rows, "tool_call")[0]["changes"]["changes"][3];
    assert_eq!(
        (&cart["size"], cart["sha256"].as_str()),
        (&json!(4), byte_digest(b"new\n").rsplit(':').next())
    );
    home.run(&["verify", "--complete", "--strict"]).exits(0);
}

#[test]
fn a_change_outside_any_call_is_the_turns_and_one_between_turns_is_nobodys() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("One");
    agent.runs("true");
    home.write("shop/by-a-background-job", "");
    home.write("shop/src/cart.py", "by the job too");
    agent.writes("src/cart.py").says("Done");
    home.write("shop/by-the-user", "");
    agent.is_asked("Two");
    agent.runs("true").says("Done");
    let expected = [
        "Bash work_tree",
        "turn work_tree modified src/cart.py",
        "Write named_files modified src/cart.py",
        "turn work_tree created by-a-background-job",
        "Bash work_tree",
    ];
    assert_eq!(recorded(&home), expected);
    why(&home, &["src/cart.py"]).says("still as the last one left it");
    assert_eq!(why(&home, &["by-a-background-job", "--json"]).json()["changes"][0]["prompt"], "One");
    why(&home, &["by-the-user"]).exits(0).says("No recorded call changed");
}

#[test]
fn calls_that_overlap_share_only_what_changed_while_both_ran() {
    let home = shop();
    let [one, other] = ["one", "other"].map(|session| Worker::new(&home, session));
    one.is_asked("One");
    other.is_asked("Other");
    let long = one.starts("long");
    home.write("shop/before", "");
    other.runs("touch both");
    let edit = other.begins("Write", json!({"file_path": "edited"}));
    home.write("shop/after", "");
    home.write("shop/edited", "");
    other.ends(edit);
    one.ends(long);
    for agent in [&one, &other] {
        agent.says("Done").ends();
    }
    let long = "Bash work_tree created after, created before, created both*, created edited*";
    assert_eq!(recorded(&home), ["Bash work_tree created both*", "Write named_files created edited*", long]);
    let answer = why(&home, &["both", "--json"]).json();
    let changes = answer["changes"].as_array().unwrap();
    assert_eq!(Vec::from_iter(changes.iter().map(|change| &change["prompt"])), ["One", "Other"]);
    why(&home, &["both"]).says("changed during 2 calls").says("also during Bash, call 1 of conversation");
    home.run(&["show", "one"]).says("both (another conversation was at work too)").says("before\n");
}

#[test]
fn a_call_that_fails_is_interrupted_or_has_no_end_event_keeps_its_changes() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    let endings = [
        ("PostToolUseFailure", "failed"),
        ("Interrupt", "interrupted"),
        ("Stop", "unended"),
        ("SessionEnd", "cut"),
    ];
    for (event, file) in endings {
        agent.is_asked(file);
        let call = agent.starts(file);
        home.write(format!("shop/{file}"), "");
        agent.fire(event, call);
    }
    assert_eq!(recorded(&home), endings.map(|(_, file)| format!("Bash work_tree created {file}")));
}

#[test]
fn what_changes_while_refused_calls_wait_is_the_turns() {
    let home = shop();
    let [agent, other] = ["s", "other"].map(|session| Worker::new(&home, session));
    agent.is_asked("Deploy");
    let calls = ["deploy", "push"].map(|command| agent.starts(command));
    home.write("shop/early", "");
    other.is_asked("Scan the tree meanwhile").ends();
    home.write("shop/late", "");
    calls.into_iter().for_each(|call| _ = agent.fire("PermissionDenied", call));
    agent.says("I may not");
    assert_eq!(
        recorded(&home),
        ["Bash -", "Bash -", "turn work_tree created early", "turn work_tree created late"]
    );
}

#[test]
fn a_harness_that_hides_interrupts_is_not_given_what_the_user_does_before_quitting() {
    let home = shop();
    let agent = Worker::of(Agent { harness: "gemini", flags: FLAGS, ..Agent::new(&home, "s", "shop") });
    agent.fire("BeforeTool", json!({"tool_name": "run_shell_command", "tool_input": {}}));
    home.write("shop/by-the-user", "");
    agent.agent.ends();
    assert_eq!(recorded(&home), ["run_shell_command no_end"]);
}

#[test]
fn a_call_that_missed_the_lock_is_still_named_by_those_that_it_overlaps() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    let innocent = agent.starts("innocent");
    let lock =
        snapshot_files(&home).into_iter().find(|path| path.extension().unwrap() == "watchers").unwrap();
    let lock = std::fs::File::open(lock).unwrap();
    lock.lock().unwrap();
    let writer = agent.starts("writer");
    lock.unlock().unwrap();
    home.write("shop/file", "");
    [writer, innocent].into_iter().for_each(|call| agent.ends(call));
    assert_eq!(recorded(&home), ["Bash no_snapshot", "Bash work_tree created file*"]);
    why(&home, &["file"]).says("also during call 2 of conversation");
}

#[test]
fn a_killed_harness_is_not_given_what_the_user_does_afterwards() {
    for (event, members) in
        [("SessionStart", json!({"source": "resume"})), ("UserPromptSubmit", json!({"prompt": "Go on"}))]
    {
        let home = shop();
        let [agent, other] = ["s", "other"].map(|session| Worker::new(&home, session));
        agent.is_asked("Work");
        agent.starts("never ends");
        home.write("shop/by-the-user", "");
        why(&home, &["by-the-user"]).exits(3).says("1 call (today").says("still open");
        other.is_asked("Scan the tree meanwhile").says("Done");
        agent.fire(event, members);
        assert_eq!(recorded(&home), ["Bash no_end"]);
        why(&home, &["by-the-user"]).exits(3).says("did not report its end");
    }
}

#[test]
fn a_call_is_compared_where_it_began_and_in_the_turns_trees_that_nest_with_that() {
    let home = shop();
    make_repository(&home, "shop/vendor/lib", "main");
    make_repository(&home, "elsewhere", "main");
    let at = |folder| Worker::of(Agent { flags: FLAGS, ..Agent::new(&home, "s", folder) });
    let (top, nested) = (at("shop"), at("shop/vendor/lib"));
    nested.calls.set(100);
    top.is_asked("Work");
    let call = top.starts("cd vendor/lib");
    shell(&home, "shop/vendor/lib", &format!("touch inner ../../outer && {}", commit('a', "Inner")));
    nested.ends(call);
    nested.runs("rm inner ../../outer");
    top.writes("../elsewhere/file").says("Done");
    let edit = "Write files_elsewhere created file";
    let moved = ["created", "deleted"]
        .map(|change| format!("Bash work_tree {change} outer, {change} vendor/lib/inner"));
    assert_eq!(recorded(&home), [&moved[0], &moved[1], edit]);
    why(&home, &["aaaaaaa"]).exits(0).says("Inner  (in vendor/lib/)");
    why(&home, &["../elsewhere/file"]).exits(0).says("Write");
}

#[test]
fn a_linked_work_tree_is_its_own_also_inside_another() {
    let home = shop();
    let main = Worker::new(&home, "main");
    main.is_asked("Work");
    let call = main.starts("git worktree add trees/side");
    make_worktree(&home, "shop", "shop/trees/side", "side");
    main.ends(call);
    let side = Worker::of(Agent { flags: FLAGS, ..Agent::new(&home, "side", "shop/trees/side") });
    let call = main.starts("long");
    side.is_asked("Work");
    side.runs("touch file");
    main.ends(call);
    assert_eq!(
        recorded(&home),
        ["Bash work_tree created trees/side/", "Bash work_tree created file", "Bash work_tree"]
    );
    why(&home, &["trees/side/file"]).exits(0).says("side");
}

#[test]
fn an_edit_is_seen_in_an_ignored_folder_and_in_gits_own_and_only_once() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("Work");
    agent.writes("build/out").writes("build/new").writes(".git/hooks/pre-commit").writes("../outside");
    agent.runs("true").says("Done");
    let edits = ["modified build/out", "created build/new", "created .git/hooks/pre-commit"];
    assert_eq!(recorded(&home)[..3], edits.map(|edit| format!("Write named_files {edit}")));
    assert_eq!(recorded(&home)[3..], ["Write no_work_tree", "Bash work_tree"]);
}

#[test]
fn a_list_is_bounded_and_its_counts_are_true() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    let call = agent.starts("checkout");
    (0..1200).for_each(|number| home.write(format!("shop/many/{number}"), ""));
    home.write("shop/top", "");
    agent.ends(call);
    let row = of(&own_rows(&home), "tool_call")[0].clone();
    assert_eq!((&row["files_created"], &row["changes"]["unlisted"]), (&json!(1201), &json!(201)));
    assert_eq!(row["changes"]["changes"][0]["path"], "top");
    why(&home, &["many/999"]).exits(3).says("more changes than a list holds");
    home.run(&["log"]).says("1201 files created");
}

#[test]
fn a_call_whose_start_is_unseen_or_whose_snapshot_is_lost_is_never_without_changes() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.is_asked("Work");
    home.write("shop/unannounced", "");
    agent.ends(json!({"tool_name": "Bash", "tool_use_id": "late", "tool_input": {}}));
    agent.says("Done").is_asked("More");
    for damaged in ["snapshot", "watchers"] {
        let call = agent.starts("work");
        home.write(format!("shop/{damaged}"), "");
        let file =
            snapshot_files(&home).into_iter().find(|path| path.extension().unwrap() == damaged).unwrap();
        std::fs::write(file, "torn").unwrap();
        agent.ends(call);
        why(&home, &[damaged]).exits(3);
    }
    let expected =
        ["Bash no_start", "turn work_tree created unannounced*", "Bash work_tree", "Bash no_snapshot"];
    assert_eq!(recorded(&home), expected);
    assert_eq!(of(&own_rows(&home), "tool_call")[1]["changes"]["unread"], json!(["./"]));
}

#[test]
fn a_handler_that_is_installed_twice_records_each_change_once() {
    let home = shop();
    let handlers =
        [FLAGS, &["--changes", "--raw"]].map(|flags| Agent { flags, ..Agent::new(&home, "s", "shop") });
    let call = json!({"tool_name": "Bash", "tool_use_id": "a", "tool_input": {}, "prompt": "Work"});
    for (event, file) in [
        ("UserPromptSubmit", "in-turn"),
        ("PreToolUse", "in-call"),
        ("PostToolUse", "later"),
        ("Stop", "users"),
    ] {
        handlers.iter().for_each(|handler| _ = handler.fire(event, call.clone()));
        home.write(format!("shop/{file}"), "");
    }
    assert_eq!(
        recorded(&home),
        ["turn work_tree created in-turn", "Bash work_tree created in-call", "turn work_tree created later"]
    );
}

#[test]
fn a_ledger_in_the_work_tree_and_a_home_that_is_one_show_none_of_our_own_writing() {
    let home = Home::new();
    make_repository(&home, ".", "main");
    let agent = Worker::of(Agent { flags: FLAGS, ..Agent::new(&home, "s", ".") });
    agent.is_asked("Work");
    agent.runs("true").runs("touch .profile").says("Done");
    assert_eq!(recorded(&home), ["Bash work_tree", "Bash work_tree created .profile"]);
}

#[test]
fn a_deleted_repository_is_listed() {
    let home = shop();
    make_repository(&home, "shop/nested", "main");
    Worker::new(&home, "s").runs("rm -r .git nested");
    assert_eq!(recorded(&home), ["Bash work_tree deleted .git/, deleted nested/.git/"]);
}

#[test]
fn a_moved_repository_makes_no_commit() {
    let home = shop();
    make_repository(&home, "shop/nested", "main");
    shell(&home, "shop/nested", &commit('a', "Old"));
    Worker::new(&home, "s").runs("mv nested moved");
    why(&home, &["aaaaaaa"]).exits(0).says("No recorded call made");
}

#[test]
fn a_folder_cannot_be_hidden_as_a_linked_work_tree_in_silence() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.runs("mkdir src/.git && touch src/.git/HEAD src/.git/commondir src/one");
    assert_eq!(recorded(&home), ["Bash work_tree created src/one"]);
    agent.runs("mv src/.git .git/other && echo gitdir: ../.git/other >src/.git && touch src/two");
    why(&home, &["."]).says("could not be compared");
    home.run(&["log"]).says("could not compare src/");
}

#[test]
fn neither_slow_ignore_rules_nor_an_endless_path_costs_a_call_its_row() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    agent.ends(agent.begins("Write", json!({"file_path": "a/".repeat(500_000)})));
    let call = agent.starts("plant");
    home.write("shop/.gitignore", "d*\n".to_owned() + &"*[x]y\n".repeat(150_000));
    (0..3000).for_each(|number| std::fs::create_dir(home.path(format!("shop/d{number}"))).unwrap());
    agent.ends(call);
    assert_eq!(recorded(&home), ["Write work_tree", "Bash over_budget"]);
}

#[test]
fn an_edit_whose_snapshot_is_lost_has_not_created_its_file() {
    let home = shop();
    let agent = Worker::new(&home, "s");
    let edit = agent.begins("Edit", json!({"file_path": "legacy.py"}));
    let snapshot = snapshot_files(&home).into_iter().find(|path| path.extension().unwrap() == "snapshot");
    std::fs::remove_file(snapshot.unwrap()).unwrap();
    agent.ends(edit);
    assert_eq!(recorded(&home), ["Edit named_files"]);
    why(&home, &["legacy.py"]).exits(3).says("could not be compared");
}
