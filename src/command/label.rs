//! A default label that names the server, not the program that launches it.

use super::REDACTED;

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
    "fastmcp",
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
const VERBS: &[&str] =
    &["run", "exec", "dlx", "x", "tool", "container", "compose", "start", "/c", "/d", "/s", "/q"];
/// The launchers' flags that take the next argument.
const VALUED: &[&str] = &[
    "-e",
    "-p",
    "-w",
    "-r",
    "-W",
    "-X",
    "-cp",
    "-ExecutionPolicy",
    "--env-file",
    "--extra",
    "--from",
    "--group",
    "--import",
    "--index",
    "--index-url",
    "--loader",
    "--package",
    "--python",
    "--registry",
    "--require",
    "--spec",
    "--with",
    "--with-editable",
    "--with-requirements",
];
/// The launchers' flags that name the server's folder, which says more than a script called `server.py`.
const FOLDERS: &[&str] = &["-C", "--cwd", "--directory", "--prefix", "--project"];
/// A container runtime's flags that take no argument. All its others do.
const CONTAINER_SWITCHES: &[&str] = &[
    "-i",
    "-t",
    "-it",
    "-ti",
    "-d",
    "-q",
    "-T",
    "-P",
    "--init",
    "--interactive",
    "--no-deps",
    "--privileged",
    "--quiet",
    "--read-only",
    "--rm",
    "--tty",
];
/// File and folder names that say nothing of which server this is.
const GENERIC: &[&str] = &[
    "",
    ".",
    "..",
    "__main__",
    "app",
    "bin",
    "build",
    "cjs",
    "cli",
    "dist",
    "esm",
    "index",
    "lib",
    "main",
    "mcp",
    "mcp-server",
    "out",
    "server",
    "src",
    "stdio",
];
const EXTENSIONS: &[&str] =
    &["bat", "cjs", "cmd", "dll", "exe", "jar", "js", "mjs", "php", "pl", "ps1", "py", "rb", "sh", "ts"];

/// The label for a command whose secrets are redacted already.
pub fn for_command(words: &[String]) -> String {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let named = server(&words).or_else(|| Some(file_name(words.first()?)));
    named.filter(|name| !name.is_empty() && !name.contains(REDACTED)).unwrap_or("server").into()
}

/// A program's name without its folder, extension and version: `python` for `/usr/bin/python3.12`.
fn program(word: &str) -> String {
    file_name(word).trim_end_matches(|char: char| char.is_ascii_digit() || char == '.').to_ascii_lowercase()
}

pub(super) fn is_launcher(word: &str) -> bool {
    LAUNCHERS.contains(&program(word).as_str())
}

/// Whether the argument after a launcher's flag is surely no value of that flag, and so may name the server.
pub(super) fn is_switch(flag: &str) -> bool {
    CONTAINER_SWITCHES.contains(&flag)
        || ["--", "-y", "--yes", "-m", "-A", "--bun", "--refresh"].contains(&flag)
}

/// Whether the next argument is a script for a shell.
pub(super) fn is_script_flag(word: &str) -> bool {
    ["-c", "-lc", "-ic", "-ec", "-lic", "/c", "-command"].contains(&word.to_ascii_lowercase().as_str())
}

/// Skips launchers with their flags and verbs, and names the first word that is left. `None` if there is none, as
/// in `python -c CODE`.
pub(super) fn server<'a>(words: &[&'a str]) -> Option<&'a str> {
    let mut launcher = String::new();
    let mut folder = None;
    let mut rest = words.iter().copied().peekable();
    while let Some(word) = rest.next() {
        let is_python = launcher.starts_with("py");
        let in_container = matches!(launcher.as_str(), "docker" | "podman");
        let is_verb = VERBS.contains(&word.to_ascii_lowercase().as_str())
            && (word != "x" || matches!(launcher.as_str(), "bun" | "npm"));
        match word {
            _ if in_container && word.starts_with('-') => {
                if !word.contains('=') && !CONTAINER_SWITCHES.contains(&word) {
                    rest.next();
                }
            }
            "-m" if is_python || launcher == "uv" => return rest.next(),
            "-c" | "-e" if is_python || launcher.starts_with("node") => return None,
            _ if is_script_flag(word) && rest.peek().is_some_and(|next| next.contains(' ')) => {
                return script(rest.next()?);
            }
            "-d" if launcher == "wsl" => _ = rest.next(),
            _ if FOLDERS.contains(&word) => folder = rest.next().map(name_of),
            _ if VALUED.contains(&word) && (word != "-e" || launcher == "dotenv") => _ = rest.next(),
            _ if word.starts_with('-')
                || (word.contains('=') && !word.contains("=="))
                || word == REDACTED => {}
            _ if is_verb && !launcher.is_empty() => {}
            _ if is_launcher(word) => launcher = program(word),
            _ if GENERIC.contains(&name_of(word)) && folder.is_some() => break,
            _ => return Some(name_of(word)).filter(|name| !name.starts_with('.')),
        }
    }
    folder
}

/// The server in a shell script: the start of its last pipeline. The `1` that `2>&1` leaves is no pipeline.
fn script(text: &str) -> Option<&str> {
    let last = text.rsplit([';', '&', '\n']).find(|command| {
        command.contains(char::is_alphabetic)
            && !command.trim_start().starts_with(|char: char| char.is_ascii_digit())
    })?;
    let words = last.split('|').next()?.split_whitespace();
    server(&Vec::from_iter(words.map(|word| word.trim_matches(['"', '\'']))))
}

/// The last part of a package, an image or a path that is not generic: `x` for `dir/x/dist/index.js`.
fn name_of(word: &str) -> &str {
    let word = word.split("@sha256:").next().unwrap_or(word);
    let mut parts = word.rsplit(['/', '\\']).map(without_version).map(file_name);
    let last = parts.clone().next().unwrap_or(word);
    parts.find(|part| !GENERIC.contains(part)).unwrap_or(last)
}

fn without_version(part: &str) -> &str {
    if part == REDACTED {
        return part;
    }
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
            ("npx|-y|@playwright/mcp@latest", "playwright"),
            ("bash|-l|-c|npx -y @scope/server-x /data 2>&1", "server-x"),
            ("uv|--directory|/srv/weather|run|server.py", "weather"),
            ("uv|run|fastmcp|run|weather.py", "weather"),
            ("docker|run|--gpus|all|--shm-size|2g|-i|img", "img"),
            ("docker|compose|run|--rm|svc", "svc"),
            ("powershell|-ExecutionPolicy|Bypass|-File|foo.ps1", "foo"),
            ("npm|--prefix|/a/foo|start", "foo"),
            ("go|run|.", "go"),
            ("node|/srv/<redacted>/index.js", "server"),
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
