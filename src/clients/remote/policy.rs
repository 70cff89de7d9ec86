//! Lists with which an administrator allows or denies servers by their URLs.
//!
//! A bridged entry has no URL that the client sees. It would miss a list of allowed servers, and escape one of denied servers.

use std::path::{Path, PathBuf};

use crate::clients::config::read_tree;
use crate::clients::document::Node;
use crate::clients::search::{ConfigFile, Search};
use crate::clients::system;
use crate::clients::table::Client;
use crate::os::files;

/// Each client that has such a list, with the file that holds it.
pub struct UrlPolicies(Vec<(Client, PathBuf)>);

impl UrlPolicies {
    pub fn read(search: &Search) -> Self {
        Self::below(Path::new("/"), search)
    }

    fn below(root: &Path, search: &Search) -> Self {
        let managed = |client, name| system::folder(client, root).map(|folder| folder.join(name));
        let mut claude = Vec::from_iter(managed(Client::ClaudeCode, "managed-settings.json"));
        claude.extend(
            managed(Client::ClaudeCode, "managed-settings.d").iter().flat_map(|path| files::list(path)),
        );
        // The first is Claude Code's copy of the settings that an organisation's console sends.
        claude.extend(search.user_paths("{claude}/remote-settings.json"));
        claude.extend(search.user_paths("{claude}/settings.json"));
        claude.retain(|path| read_tree(path).is_some_and(|settings| lists_urls(&settings)));
        let codex = managed(Client::Codex, "requirements.toml").filter(|path| {
            read_tree(path).is_some_and(|requirements| requirements.get("mcp_servers").is_some())
        });
        let claude = claude.into_iter().map(|path| (Client::ClaudeCode, path));
        Self(claude.chain(codex.map(|path| (Client::Codex, path))).collect())
    }

    /// Why the remote entries of this file must stay, if they must.
    pub fn objection(&self, file: &ConfigFile) -> Option<String> {
        let (_, path) = self.0.iter().find(|(client, _)| file.may_be_read_by(*client))?;
        Some(format!("{} allows or denies servers by their URLs, which a bridge would hide", path.display()))
    }
}

fn lists_urls(settings: &Node) -> bool {
    let has = |list, key| {
        settings.get(list).and_then(Node::items).into_iter().flatten().any(|rule| rule.get(key).is_some())
    };
    // Once any command is listed, a stdio server is no longer allowed by its name.
    has("allowedMcpServers", "serverUrl")
        || has("allowedMcpServers", "serverCommand")
        || has("deniedMcpServers", "serverUrl")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_a_bridge_would_upset_is_a_policy() {
        let cases = [
            (
                Client::ClaudeCode,
                "managed-settings.json",
                r#"{"deniedMcpServers": [{"serverUrl": "https://*"}]}"#,
                true,
            ),
            (
                Client::ClaudeCode,
                "managed-settings.d/a.json",
                r#"{"allowedMcpServers": [{"serverUrl": "https://*"}]}"#,
                true,
            ),
            (
                Client::ClaudeCode,
                "managed-settings.json",
                r#"{"allowedMcpServers": [{"serverName": "a"}]}"#,
                false,
            ),
            (
                Client::Codex,
                "requirements.toml",
                "[mcp_servers.a]\nidentity = { url = 'https://a.test' }",
                true,
            ),
            (Client::Codex, "requirements.toml", "[features]\nhooks = true", false),
        ];
        for (client, name, text, is_policy) in cases {
            let root = tempfile::tempdir().unwrap();
            let path = system::folder(client, root.path()).unwrap().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, text).unwrap();
            let search = Search {
                clients: Vec::new(),
                scope: None,
                home: root.path().into(),
                cwd: root.path().into(),
            };
            assert_eq!(
                UrlPolicies::below(root.path(), &search).0.contains(&(client, path)),
                is_policy,
                "{text}"
            );
        }
    }
}
