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

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|&char| char.is_alphanumeric() || " -_".contains(char));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn each_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = files_below(&root.join("docs")).into_iter().filter(|path| path.extension().unwrap() == "md");
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(|name| root.join(name))) {
        let text = std::fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (file, wanted) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let has_heading = |text: String| {
                text.lines()
                    .filter_map(|line| line.strip_prefix('#'))
                    .any(|line| anchor(line.trim_start_matches('#')) == wanted)
            };
            links += 1;
            if !(path.exists()
                && (wanted.is_empty() || std::fs::read_to_string(&path).is_ok_and(has_heading)))
            {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(links > 100 && broken.is_empty(), "{broken:#?}");
}
