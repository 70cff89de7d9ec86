//! A default label that names the server, not the program that launches it.

use super::redact::{REDACTED, is_script_flag};

/// Programs that run what a later argument names.
const LAUNCHERS: &[&str] = &[
    "bash",
    "bun",
    "bunx",
    "cargo",
    "cmd",
    "dash",
    "deno",
    "dnx",
    "docker",
    "dotenv",
    "dotnet",
    "env",
    "exec",
    "go",
    "java",
    "nice",
    "node",
    "nodejs",
    "nohup",
    "npm",
    "npx",
    "perl",
    "php",
    "pipx",
    "pnpm",
    "pnpx",
    "podman",
    "poetry",
    "powershell",
    "pwsh",
    "py",
    "python",
    "pythonw",
    "ruby",
    "sh",
    "sudo",
    "ts-node",
    "tsx",
    "uv",
    "uvx",
    "wsl",
    "yarn",
    "zsh",
];
/// The launchers' own verbs and switches.
const VERBS: &[&str] = &["run", "exec", "dlx", "x", "tool", "container", "/c", "/d", "/s", "/q"];
/// The launchers' flags that take the next argument.
const VALUED: &[&str] = &[
    "-e",
    "-p",
    "-v",
    "-w",
    "-u",
    "-r",
    "-l",
    "-h",
    "-C",
    "-X",
    "-W",
    "-cp",
    "--add-host",
    "--cap-add",
    "--cap-drop",
    "--cpus",
    "--cwd",
    "--device",
    "--directory",
    "--dns",
    "--entrypoint",
    "--env",
    "--env-file",
    "--extra",
    "--from",
    "--group",
    "--hostname",
    "--import",
    "--index",
    "--index-url",
    "--label",
    "--loader",
    "--memory",
    "--mount",
    "--name",
    "--net",
    "--network",
    "--package",
    "--platform",
    "--prefix",
    "--project",
    "--publish",
    "--pull",
    "--python",
    "--registry",
    "--require",
    "--security-opt",
    "--spec",
    "--tmpfs",
    "--user",
    "--volume",
    "--with",
    "--with-editable",
    "--with-requirements",
    "--workdir",
];
/// File and folder names that say nothing of which server this is.
const GENERIC: &[&str] = &[
    "", ".", "..", "__main__", "app", "bin", "build", "cjs", "cli", "dist", "esm", "index", "lib", "main",
    "out", "server", "src", "stdio",
];
const EXTENSIONS: &[&str] =
    &["bat", "cjs", "cmd", "dll", "exe", "jar", "js", "mjs", "php", "pl", "ps1", "py", "rb", "sh", "ts"];

/// The label for a command whose secrets are redacted already.
pub fn for_command(words: &[String]) -> String {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let named = server(&words).or_else(|| Some(file_name(words.first()?)));
    named.filter(|name| !name.is_empty() && !name.contains(REDACTED)).unwrap_or("server").into()
}

fn server<'a>(words: &[&'a str]) -> Option<&'a str> {
    let (mut launcher, mut rest) = (String::new(), words.iter().copied().peekable());
    while let Some(word) = rest.next() {
        let program = file_name(word)
            .trim_end_matches(|char: char| char.is_ascii_digit() || char == '.')
            .to_ascii_lowercase();
        let is_python = launcher.starts_with("py");
        let in_container = matches!(launcher.as_str(), "docker" | "podman");
        match word {
            "-m" if is_python || launcher == "uv" => return rest.next(),
            "-c" | "-e" if is_python || launcher.starts_with("node") => return None,
            _ if is_script_flag(word)
                && !in_container
                && rest.peek().is_some_and(|next| next.contains(' ')) =>
            {
                let last = rest.next()?.rsplit([';', '&', '|']).find(|command| command.trim().len() > 1)?;
                return server(
                    &last.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect::<Vec<_>>(),
                );
            }
            "-u" if is_python => {}
            "-d" if launcher == "wsl" => drop(rest.next()),
            "-m" if in_container => drop(rest.next()),
            _ if VALUED.contains(&word) => drop(rest.next()),
            _ if word.starts_with('-')
                || (word.contains('=') && !word.contains("=="))
                || word == REDACTED => {}
            _ if !launcher.is_empty()
                && VERBS.contains(&word.to_ascii_lowercase().as_str())
                && (word != "x" || matches!(launcher.as_str(), "bun" | "npm")) => {}
            _ if LAUNCHERS.contains(&program.as_str()) => launcher = program,
            _ => return Some(name_of(word)),
        }
    }
    None
}

/// The telling part of a package, an image or a path.
fn name_of(word: &str) -> &str {
    let word = word.split("@sha256:").next().unwrap_or(word);
    let mut parts = word.rsplit(['/', '\\']).map(without_version).map(file_name);
    let last = parts.clone().next().unwrap_or(word);
    parts.find(|part| !GENERIC.contains(part)).unwrap_or(last)
}

fn without_version(part: &str) -> &str {
    let part = part.trim_start_matches("npm:").trim_start_matches('@');
    part.split(['@', ':', '[', '=', '>', '<']).next().unwrap_or(part)
}

/// The last part of a path, without the extension of a program or a script.
fn file_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let known = name
        .rsplit_once('.')
        .filter(|(_, extension)| EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str()));
    known.map_or(name, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_label_names_the_server() {
        let cases = [
            ("npx|-y|@scope/server-x@1|/data", "server-x"),
            ("uvx|x", "x"),
            ("uvx|--from|git+https://h/r|--python|3.12|mcp-x", "mcp-x"),
            ("uvx|mcp-x==1.2|--local", "mcp-x"),
            ("uv|--directory|/srv/w|run|weather.py", "weather"),
            ("node|dir/x/dist/index.js", "x"),
            ("node|index.js", "index"),
            ("/usr/bin/python3.11|-u|-m|a.b", "a.b"),
            ("python|billing/server.py", "billing"),
            ("python3|-c|import x", "python3"),
            ("docker|run|-i|--rm|-e|TOKEN|-v|/a:/b|ghcr.io/o/img:1.2|stdio", "img"),
            ("env|A=b|x", "x"),
            ("cmd|/c|npx|x", "x"),
            (r"C:\Program Files\nodejs\npx.cmd|-y|pkg@latest", "pkg"),
            ("sh|-c|cd /srv && TOKEN=<redacted> exec npx -y pkg", "pkg"),
            ("java|-jar|/opt/tools.jar", "tools"),
            ("/opt/bin/github-mcp-server|stdio", "github-mcp-server"),
            ("<redacted>", "server"),
            ("", "server"),
        ];
        for (command, label) in cases {
            assert_eq!(
                for_command(&command.split('|').map(String::from).collect::<Vec<_>>()),
                label,
                "{command}"
            );
        }
    }
}
