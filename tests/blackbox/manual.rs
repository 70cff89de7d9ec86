//! Help, completions and the man page.

use crate::support::*;

#[test]
fn each_command_has_examples_completions_and_a_section_in_the_man_page() {
    let home = Home::new();
    let help = home.run(&["--help"]).exits(0).says("Examples:").out;
    assert!(!help.contains("Commands:"), "a command is in no group: {help}");
    let listed = help
        .split("Every day:\n")
        .nth(1)
        .unwrap()
        .split("\nArguments:")
        .next()
        .unwrap()
        .split("\nOptions:")
        .next()
        .unwrap();
    let verbs: Vec<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|verb| !["", "help"].contains(verb))
        .collect();
    assert!(verbs.len() >= 28);
    let page = home.run(&["completions", "--man"]).exits(0).out;
    let scripts =
        ["bash", "zsh", "fish", "powershell"].map(|shell| home.run(&["completions", shell]).exits(0).out);
    for verb in verbs {
        home.run(&[verb, "--help"]).exits(0).says("Examples:");
        assert!(
            page.contains(&format!(".SH {}\n", verb.to_uppercase()))
                && scripts.iter().all(|script| script.contains(verb)),
            "{verb}"
        );
    }
}
