//! One server in a config, and the splices that change the first words of its command.

use super::document::{Content, Member, Node, Splice};
use super::prefix::is_recorder;
use super::search::{ConfigFile, ConfigScope};
use super::shell::{Shell, shell_line};
use super::table::Client;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    Stdio,
    Remote,
    /// A remote server behind our own `connect`.
    Bridge,
    /// A command that Zed runs on the other end of an SSH connection.
    OtherHost,
    /// An extension's server, or part of an entry that another file completes.
    #[default]
    Elsewhere,
}

#[derive(Default)]
pub struct ServerEntry {
    /// The keys that lead to it, its name last.
    pub path: Vec<String>,
    pub transport: Transport,
    /// `None` if the entry does not say.
    pub enabled: Option<bool>,
    /// The program and its arguments, with the client's variables unexpanded.
    pub words: Vec<String>,
    pub members: serde_json::Map<String, serde_json::Value>,
    /// `None` where the command is one list, with the program as its first item.
    program: Option<Program>,
    /// The list of arguments, or else of the whole command.
    list: Option<Member>,
    /// The whole command as one string, in place of `program` and `list`.
    line: Option<Node>,
}

/// A program that stands apart from its arguments, as in `"command": "npx"`.
struct Program {
    member: Member,
    /// The entry's table stands between braces, and not under a TOML `[header]`.
    in_braces: bool,
}

/// The servers in a file.
pub fn find(root: &Node, text: &str, file: &ConfigFile) -> Vec<ServerEntry> {
    let mut entries: Vec<ServerEntry> = Vec::new();
    for pattern in &file.keys {
        for (path, node) in matching(root, &format!("{pattern}/*")) {
            let entry = ServerEntry::new(path, node, text, file);
            // With the keys `mcp` and `mcp/servers`, the second is a server called "servers" only if it looks like one.
            let is_map_of_servers =
                entry.transport == Transport::Elsewhere && file.keys.contains(&entry.path.join("/").as_str());
            let is_new = entries.iter().all(|known| !entry.path.starts_with(&known.path));
            if !node.members().is_empty() && !is_map_of_servers && is_new {
                entries.push(entry);
            }
        }
    }
    // Copilot CLI also takes a project's file that is nothing but the map.
    if entries.is_empty()
        && file.scope == ConfigScope::Project
        && file.readers.contains(&Client::Copilot)
        && !file.keys.is_empty()
    {
        let all =
            matching(root, "*").into_iter().map(|(path, node)| ServerEntry::new(path, node, text, file));
        entries.extend(all.filter(|entry| entry.transport != Transport::Elsewhere));
    }
    if file.readers.contains(&Client::Gemini) {
        entries.extend(ServerEntry::of_server_command(root));
    }
    entries
}

/// The nodes at a path of keys, each with the keys that lead to it. In `pattern`, a `*` stands for any key.
fn matching<'a>(root: &'a Node, pattern: &str) -> Vec<(Vec<String>, &'a Node)> {
    let mut found = vec![(Vec::new(), root)];
    for part in pattern.split('/') {
        let mut deeper = Vec::new();
        for (path, node) in found {
            for member in node.members().iter().filter(|member| part == "*" || member.name == part) {
                // Of duplicate keys, a client sees only the last.
                if node.member(&member.name).is_some_and(|last| last.key == member.key) {
                    let mut path = path.clone();
                    path.push(member.name.clone());
                    deeper.push((path, &member.value));
                }
            }
        }
        found = deeper;
    }
    found
}

/// The program under `key` in a table, and the `args` beside it.
fn program_and_args(table: &Node, key: &str) -> (Option<Program>, Option<Member>) {
    let is_named = |member: &&Member| member.value.text().is_some_and(|text| !text.is_empty());
    let Some(member) = table.member(key).filter(is_named) else { return (None, None) };
    let in_braces = matches!(table.content, Content::Table { has_braces: true, .. });
    (Some(Program { member: member.clone(), in_braces }), table.member("args").cloned())
}

impl Program {
    /// What goes between this member and a new one after it, laid out as this one is.
    fn separator(&self, text: &str) -> String {
        let start = self.member.key.start;
        if self.in_braces {
            return comma_as_before(text, start);
        }
        // Under a TOML header each member has its own line. What precedes the key there, such as `name.`, is repeated.
        let lead = text[..start].rsplit('\n').next().unwrap_or_default();
        format!("{}{lead}", newline(text))
    }

    /// Adds an `args` member with these items after this one.
    fn add_args(&self, text: &str, literals: &[String]) -> Splice {
        let Member { key, value, .. } = &self.member;
        let is_json = text[key.end..value.span.start].contains(':');
        let args = if is_json { "\"args\": " } else { "args = " };
        let after = value.span.end;
        // Under a TOML header, a comment at the end of the line stays with the program.
        let end_of_line = text[after..].find(['\r', '\n']).map_or(text.len(), |end| after + end);
        let at = if self.in_braces { after } else { end_of_line };
        (at..at, format!("{}{args}[{}]", self.separator(text), literals.join(", ")))
    }
}

impl ServerEntry {
    fn new(path: Vec<String>, node: &Node, text: &str, file: &ConfigFile) -> Self {
        let (program, list) = match node.member("command") {
            Some(command) if command.value.items().is_some() => (None, Some(command.clone())),
            // Zed's older form.
            Some(command) if command.value.get("path").is_some() => program_and_args(&command.value, "path"),
            _ => program_and_args(node, "command"),
        };
        let flag = |name| node.get(name).and_then(Node::flag);
        let enabled = if flag("disabled") == Some(true) { Some(false) } else { flag("enabled") };
        let members = node.members().iter().map(|member| (member.name.clone(), member.value.to_json(text)));
        let mut entry = Self { path, enabled, members: members.collect(), program, list, ..Self::default() };
        entry.words =
            entry.nodes().map(|word| word.text().unwrap_or(&text[word.span.clone()]).into()).collect();
        let is_remote_type =
            node.get("type").and_then(Node::text).is_some_and(|kind| !matches!(kind, "stdio" | "local"));
        let has_url = ["url", "serverUrl", "httpUrl"].iter().any(|name| node.get(name).is_some());
        let url_wins = is_remote_type || file.readers.contains(&Client::Gemini);
        if has_url && (entry.words.is_empty() || url_wins) {
            entry.transport = Transport::Remote;
        } else if entry.path[0] == "context_servers" && flag("remote") == Some(true) {
            entry.transport = Transport::OtherHost;
        } else if matches!(&entry.words[..], [program, verb, ..] if is_recorder(program) && verb == "connect")
        {
            entry.transport = Transport::Bridge;
        } else if !entry.words.is_empty() {
            entry.transport = Transport::Stdio;
        }
        entry
    }

    /// The server of Gemini CLI's `mcp.serverCommand`, which it calls "mcp".
    fn of_server_command(root: &Node) -> Option<Self> {
        let line = root.at(&["mcp", "serverCommand"])?;
        let command = line.text().filter(|command| !command.trim().is_empty())?;
        let words = shell_words::split(command).unwrap_or_default();
        let transport = if words.is_empty() { Transport::Elsewhere } else { Transport::Stdio };
        Some(Self { path: vec!["mcp".into()], transport, words, line: Some(line.clone()), ..Self::default() })
    }

    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    /// Claude Code keeps each project's local servers in the user's file, under the project's path.
    pub fn project(&self) -> Option<&str> {
        match &self.path[..] {
            [projects, project, _, _] if projects == "projects" => Some(project),
            _ => None,
        }
    }

    pub fn has_list(&self) -> bool {
        self.list.is_some()
    }

    /// False if `args` is there and is no list.
    pub fn is_editable(&self) -> bool {
        self.list.as_ref().is_none_or(|list| list.value.items().is_some())
    }

    fn items(&self) -> &[Node] {
        self.list.as_ref().and_then(|list| list.value.items()).unwrap_or_default()
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.program.iter().map(|program| &program.member.value).chain(self.items())
    }

    /// Puts `new` in place of the first `old` words. A word that moves keeps its spelling.
    /// With `drop_empty`, a list of arguments that is left empty goes too.
    pub fn replace_front(&self, text: &str, old: usize, new: &[String], drop_empty: bool) -> Vec<Splice> {
        if let Some(line) = &self.line {
            let rest = Shell::Posix.after_words(line.text().unwrap_or_default(), &self.words[..old]);
            let command = if new.is_empty() { rest.into() } else { format!("{} {rest}", shell_line(new)) };
            return vec![(line.span.clone(), serde_json::json!(command).to_string())];
        }
        // JSON's spelling of a string is valid TOML too.
        let mut front: Vec<String> = new.iter().map(|word| serde_json::json!(word).to_string()).collect();
        let Some(program) = &self.program else { return self.replace_items(text, old, &front) };
        // The program's place must be filled. Without new words, the first word that stays moves into it. If no word
        // goes, the old program moves into the list.
        let replaced = if new.is_empty() { old + 1 } else { old.max(1) };
        front.extend(self.nodes().take(replaced).skip(old).map(|word| text[word.span.clone()].to_owned()));
        let mut splices = vec![(program.member.value.span.clone(), front.remove(0))];
        let Some(list) = &self.list else {
            if !front.is_empty() {
                splices.push(program.add_args(text, &front));
            }
            return splices;
        };
        let separator = program.separator(text);
        let is_left_empty = front.is_empty() && replaced > self.items().len();
        if drop_empty && is_left_empty && text[..list.key.start].ends_with(&separator) {
            splices.push((list.key.start - separator.len()..list.value.span.end, String::new()));
        } else {
            splices.extend(self.replace_items(text, replaced - 1, &front));
        }
        splices
    }

    /// Puts `literals` in place of the list's first `count` items, laid out as the list is.
    fn replace_items(&self, text: &str, count: usize, literals: &[String]) -> Vec<Splice> {
        let Some(list) = &self.list else { return Vec::new() };
        let items = self.items();
        let start = items.first().map_or(list.value.span.start + 1, |first| first.span.start);
        let separator = comma_as_before(text, start);
        let mut new = literals.join(&separator);
        if count < items.len() && !literals.is_empty() {
            new += &separator;
        }
        let mut splices = vec![(start..start, new)];
        for (index, item) in items.iter().enumerate().take(count) {
            let next = items.get(index + 1).map(|next| next.span.start);
            let gap = &text[item.span.end..next.unwrap_or(list.value.span.end - 1)];
            let kept = match next {
                Some(_) if gap.trim() == "," => String::new(),
                None if !literals.is_empty() => gap.into(),
                // The gap may hold a comment of the user's, which must stay.
                _ => without_comma(gap),
            };
            splices.push((item.span.start..item.span.end + gap.len(), kept));
        }
        splices
    }
}

/// The text between two items of a list, without the one comma that is in no comment.
fn without_comma(gap: &str) -> String {
    let mut rest = gap.trim_start();
    while !rest.is_empty() && !rest.starts_with(',') {
        let end = if rest.starts_with("/*") { "*/" } else { "\n" };
        rest = rest.split_once(end).map_or("", |(_, after)| after).trim_start();
    }
    [&gap[..gap.len() - rest.len()], rest.strip_prefix(',').unwrap_or(rest)].concat()
}

fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A comma, and then the line break and indentation that the item at `at` has before it, or else a space.
fn comma_as_before(text: &str, at: usize) -> String {
    format!(",{}", line_start(text, at).unwrap_or(" "))
}

/// The line break and the indentation before `at`, if it is first on its line.
fn line_start(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches([' ', '\t']).strip_suffix('\n')?;
    Some(&text[before.strip_suffix('\r').unwrap_or(before).len()..at])
}
