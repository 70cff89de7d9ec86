//! `completions`: shell completions and the man page, from the same definitions as `--help`.

use std::io::{self, Write};

use clap_mangen::Man;

use super::{CommandResult, Exit};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  arcaeon-adapter completions bash > ~/.local/share/bash-completion/completions/arcaeon-adapter
  arcaeon-adapter completions --man | man -l -")]
pub struct Args {
    /// The shell to complete for
    #[arg(required_unless_present = "man")]
    shell: Option<clap_complete::Shell>,
    /// Print the man page instead
    #[arg(long, conflicts_with = "shell")]
    man: bool,
}

/// `root` is the definition of the whole command line.
pub fn run(args: Args, mut root: clap::Command) -> CommandResult {
    let mut text = Vec::new();
    match args.shell {
        Some(shell) => clap_complete::generate(shell, &mut root, "arcaeon-adapter", &mut text),
        None => text = man_page(root)?.into_bytes(),
    }
    io::stdout().write_all(&text)?;
    Ok(Exit::Good)
}

/// One page, with a section for each command.
fn man_page(root: clap::Command) -> io::Result<String> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let mut page = Vec::new();
    let man = Man::new(root.clone()).source(concat!("arcaeon-adapter ", env!("CARGO_PKG_VERSION")));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();
    for command in [&root].into_iter().chain(root.get_subcommands()) {
        let mut options = Vec::new();
        let is_root = command.get_name() == root.get_name();
        Man::new(command.clone()).render_options_section(&mut options)?;
        let usage =
            command.clone().render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
        let title = if is_root { "SYNOPSIS".into() } else { command.get_name().to_uppercase() };
        page += &format!(".SH {title}\n{}", verbatim(&usage));
        page += &format!(".PP\n{}.\n", command.get_about().unwrap_or_default());
        page += &String::from_utf8_lossy(&options).replace(".SH OPTIONS\n", "").replace(".SH ", ".SS ");
        page += &format!(".PP\n{}", verbatim(&command.get_after_help().unwrap_or_default().to_string()));
    }
    Ok(page)
}

/// Text as a roff block that keeps its lines and its ASCII punctuation.
fn verbatim(text: &str) -> String {
    format!(".nf\n{}\n.fi\n", text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"))
}
