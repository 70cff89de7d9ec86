//! One server in a config, and the splices that change the first words of its command.

use super::document::{Content, Member, Node, Splice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio,
    Remote,
    /// An extension's server, or part of an entry that another file completes.
    Elsewhere,
}

pub struct ServerEntry {
    /// The keys that lead to it, its name last.
    pub path: Vec<String>,
    pub transport: Transport,
    pub enabled: bool,
    /// The program and its arguments, with the client's variables unexpanded.
    pub words: Vec<String>,
    /// The program, where it stands apart from the list, and whether its table has braces.
    program: Option<(Member, bool)>,
    list: Option<Member>,
}

/// The entries under each of the key paths.
pub fn find(root: &Node, text: &str, keys: &[&str]) -> Vec<ServerEntry> {
    let mut entries: Vec<ServerEntry> = Vec::new();
    for pattern in keys {
        let mut found = vec![(Vec::new(), root)];
        for part in pattern.split('/').chain(["*"]) {
            let mut deeper = Vec::new();
            for (path, node) in found {
                let is_last =
                    |member: &&Member| node.member(&member.name).is_some_and(|last| last.key == member.key);
                let members =
                    node.members().iter().filter(|member| part == "*" || member.name == part).filter(is_last);
                deeper.extend(
                    members.map(|member| {
                        ([&path[..], std::slice::from_ref(&member.name)].concat(), &member.value)
                    }),
                );
            }
            found = deeper;
        }
        for (path, node) in found {
            let is_map_of_servers = keys.contains(&path.join("/").as_str());
            if !node.members().is_empty()
                && !is_map_of_servers
                && entries.iter().all(|entry| entry.path != path)
            {
                entries.push(ServerEntry::new(path, node, text));
            }
        }
    }
    entries
}

impl ServerEntry {
    fn new(path: Vec<String>, node: &Node, text: &str) -> Self {
        let apart = |table: &Node, name| {
            let program = table
                .member(name)
                .filter(|program| program.value.text().is_some_and(|text| !text.is_empty()));
            let braces = matches!(table.content, Content::Table(_, true));
            program.map_or((None, None), |program| {
                (Some((program.clone(), braces)), table.member("args").cloned())
            })
        };
        let (program, list) = match node.member("command") {
            Some(command) if command.value.items().is_some() => (None, Some(command.clone())),
            // Zed's older form.
            Some(command) if command.value.get("path").is_some() => apart(&command.value, "path"),
            _ => apart(node, "command"),
        };
        let flag = |name| node.get(name).and_then(Node::flag);
        let enabled = flag("enabled") != Some(false) && flag("disabled") != Some(true);
        let mut entry =
            Self { path, transport: Transport::Elsewhere, enabled, words: Vec::new(), program, list };
        entry.words =
            entry.nodes().map(|word| word.text().unwrap_or(&text[word.span.clone()]).into()).collect();
        let is_remote_type =
            node.get("type").and_then(Node::text).is_some_and(|kind| !matches!(kind, "stdio" | "local"));
        let has_url = ["url", "serverUrl", "httpUrl"].iter().any(|name| node.get(name).is_some());
        if has_url && (entry.words.is_empty() || is_remote_type) {
            entry.transport = Transport::Remote;
        } else if !entry.words.is_empty() {
            entry.transport = Transport::Stdio;
        }
        entry
    }

    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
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
        self.program.iter().map(|(program, _)| &program.value).chain(self.items())
    }

    /// Puts `new` in place of the first `old` words. A word that moves keeps its spelling.
    /// With `drop_empty`, a list of arguments that is left empty goes too.
    pub fn replace_front(&self, text: &str, old: usize, new: &[String], drop_empty: bool) -> Vec<Splice> {
        // JSON's spelling of a string is valid TOML too.
        let mut front: Vec<String> = new.iter().map(|word| serde_json::json!(word).to_string()).collect();
        let Some((program, braces)) = &self.program else { return self.replace_items(text, old, &front) };
        let replaced = if new.is_empty() { old + 1 } else { old.max(1) };
        front.extend(self.nodes().take(replaced).skip(old).map(|word| text[word.span.clone()].to_owned()));
        let mut splices = vec![(program.value.span.clone(), front.remove(0))];
        let after = program.value.span.end;
        let separator = match (*braces, line_start(text, program.key.start)) {
            (true, lead) => lead.map_or(", ".into(), |lead| format!(",{lead}")),
            // In a TOML table each member has its line, which may start with dotted keys.
            (false, _) => format!(
                "{}{}",
                newline(text),
                text[..program.key.start].rsplit('\n').next().unwrap_or_default()
            ),
        };
        match &self.list {
            None if front.is_empty() => {}
            None => {
                let quote =
                    if text[program.key.end..program.value.span.start].contains(':') { "\"" } else { "" };
                let assign = if quote.is_empty() { " = " } else { ": " };
                let at = if *braces {
                    after
                } else {
                    text[after..].find(['\r', '\n']).map_or(text.len(), |end| after + end)
                };
                splices
                    .push((at..at, format!("{separator}{quote}args{quote}{assign}[{}]", front.join(", "))));
            }
            Some(list)
                if drop_empty
                    && front.is_empty()
                    && replaced > self.items().len()
                    && text[..list.key.start].ends_with(&separator) =>
            {
                splices.push((list.key.start - separator.len()..list.value.span.end, String::new()));
            }
            Some(_) => splices.extend(self.replace_items(text, replaced - 1, &front)),
        }
        splices
    }

    /// Puts `literals` in place of the list's first `count` items, laid out as the list is.
    fn replace_items(&self, text: &str, count: usize, literals: &[String]) -> Vec<Splice> {
        let (Some(list), items) = (&self.list, self.items()) else { return Vec::new() };
        let start = items.first().map_or(list.value.span.start + 1, |first| first.span.start);
        let separator = line_start(text, start).map_or(", ".into(), |lead| format!(",{lead}"));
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
                // A comment of the user's stays.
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

/// The line break and the indentation before `at`, if it is first on its line.
fn line_start(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches([' ', '\t']).strip_suffix('\n')?;
    Some(&text[before.strip_suffix('\r').unwrap_or(before).len()..at])
}
