//! Whether Codex will run a handler. It skips each one, in silence, until the user has trusted it in `/hooks`.
//!
//! The user's `config.toml` then has a hash of the handler, under a key made of its file, event and position. This
//! program only reads that: to trust a command is the user's decision.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::document::Node;
use super::hooks::Handler;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Trusted,
    /// The handler is new, or has changed or moved since it was trusted.
    Untrusted,
    /// The user has switched it off.
    Disabled,
}

/// `config` is the user's `config.toml`, and `hooks` the file at `path`, which holds the handler.
pub fn of(handler: &Handler, path: &Path, hooks: &Node, config: &Node) -> Trust {
    let (group, index) = handler.position;
    let suffix = format!(":{}:{group}:{index}", snake_case(&handler.event));
    let states = config.at(&["hooks", "state"]).map(Node::members).unwrap_or_default();
    let is_this_file = |file: &str| same_file::is_same_file(file, path).unwrap_or(false);
    let state = states.iter().find(|state| state.name.strip_suffix(&suffix).is_some_and(is_this_file));
    let Some(state) = state.map(|state| &state.value) else { return Trust::Untrusted };
    if state.get("enabled").and_then(Node::flag) == Some(false) {
        return Trust::Disabled;
    }
    match state.get("trusted_hash").and_then(Node::text).zip(hash(handler, hooks)) {
        Some((trusted, present)) if trusted == present => Trust::Trusted,
        _ => Trust::Untrusted,
    }
}

/// Codex hashes a handler with its defaults filled in, as compact JSON with sorted keys.
fn hash(handler: &Handler, hooks: &Node) -> Option<String> {
    let event = handler.event.as_str();
    let group = hooks.at(&["hooks", event])?.items()?.get(handler.position.0)?;
    let node = group.get("hooks")?.items()?.get(handler.position.1)?;
    let timeout = match event {
        "SessionEnd" | "Interrupt" => handler.timeout.unwrap_or(1).clamp(1, 3),
        _ => handler.timeout.unwrap_or(600).max(1),
    };
    let mut settings = json!({
        "async": node.get("async").and_then(Node::flag).unwrap_or(false),
        "command": node.get("command")?.text()?,
        "timeout": timeout,
        "type": "command",
    });
    if let Some(message) = node.get("statusMessage").and_then(Node::text) {
        settings["statusMessage"] = message.into();
    }
    let mut identity = json!({"event_name": snake_case(event), "hooks": Value::Array(vec![settings])});
    let has_nothing_to_match = matches!(event, "UserPromptSubmit" | "Stop" | "Interrupt");
    if let Some(matcher) = group.get("matcher").and_then(Node::text).filter(|_| !has_nothing_to_match) {
        identity["matcher"] = matcher.into();
    }
    Some(format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string()))))
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for char in name.chars() {
        if char.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(char.to_ascii_lowercase());
    }
    snake
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::document::Syntax;
    use crate::clients::hooks::HookTarget;
    use crate::clients::shell::Shell;
    use crate::protocol::harness::{Codex, Harness};

    // Every hash here is what `hooks/list` of Codex 0.177.3 gave for the same handler.
    const INSTALLED: [(&str, &str); 8] = [
        ("SessionStart", "8a472f62aafc46a64dee5acc80d91f81a0347cb864294baed4d236967b1a761b"),
        ("PreToolUse", "f143b5264f557793ba888fc3824417efc66a9a2a38df40c3e64c093457232d60"),
        ("PostToolUse", "4c1ab9704f245bc423578a4d60b596c76f8cea59d88a652276ef765a401372db"),
        ("SessionEnd", "8b7741081ab4b11da49ffaecb259ed12991ab6fa7119f0ac9582f82c3f72f215"),
        ("UserPromptSubmit", "0552041bc0f8b5abbb8cee21f6e236ee4d1d5387bc86136af0da77c3a4a10750"),
        ("Interrupt", "c65d43c26def569bfcf6228fc17bdda8c008da7597ee213ae7b987356dce6245"),
        ("Stop", "c8007095aa12ffc9f083ae7a2d20ec1ec0fa902bf914eba980560ae3b402c85d"),
        ("SubagentStop", "25d9093939d9328e1d1ea65a56fa735c7d9e2bdaa888393cfa48bc89f4b48038"),
    ];
    const TARGET: HookTarget =
        HookTarget { syntax: Syntax::Json, harness: &Codex, shell: Shell::Posix, needs_guard: false };

    fn hashes(text: &str) -> Vec<(String, String)> {
        let hooks = Node::parse(text, Syntax::Json).unwrap();
        let handlers = TARGET.installed(text).unwrap().handlers;
        handlers
            .iter()
            .map(|handler| (handler.event.clone(), hash(handler, &hooks).unwrap().replace("sha256:", "")))
            .collect()
    }

    #[test]
    fn each_handler_that_is_installed_has_the_hash_that_codex_gives_it() {
        let text = TARGET.install("{}", "/opt/bin/arcaeon-adapter", &Default::default()).unwrap();
        assert_eq!(Codex.profile().events.split_whitespace().count(), INSTALLED.len());
        assert_eq!(hashes(&text), INSTALLED.map(|(event, hash)| (event.into(), hash.into())));
    }

    #[test]
    fn handlers_written_by_hand_have_the_hashes_that_codex_gives_them() {
        let command = "'/opt/hôme x/arcaeon-adapter' hook codex";
        let cases = [
            (
                "PreToolUse",
                Some("*"),
                json!({}),
                "52db4827b57622d58062649e4773b72f8d91a176b5af07df1fc28a481565643f",
            ),
            (
                "PreToolUse",
                Some("*"),
                json!({"timeout": 5, "statusMessage": "x"}),
                "1b314f757f680c8ca666c83e8a7685641c37a2e79626f76a3ed12aae8058a5e6",
            ),
            (
                "SessionEnd",
                None,
                json!({}),
                "68f119a1b37f4cbbda980f147f43adfc20be70f95124cf051f11eb1a4b49780d",
            ),
            (
                "Interrupt",
                None,
                json!({"timeout": 10}),
                "11e7a59b876cfe82565801a8517e89ea7796ef00cd68a96e3dead875090a894b",
            ),
            (
                "Stop",
                Some("x"),
                json!({}),
                "190ccd10cd914d96b7655f2bc06bc4e6efce88087b6543ec05b11c0ecc5e2be7",
            ),
        ];
        for (event, matcher, mut handler, expected) in cases {
            handler["command"] = command.into();
            let text = json!({"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}}).to_string();
            assert_eq!(hashes(&text)[0].1, expected, "{text}");
        }
    }
}
