//! The server that an entry describes, with its client's variables expanded as far as this process can.

use super::call::BridgeCall;
use super::members::Members;
use super::translate::{Bridged, env_of};
use crate::clients::document::Syntax;
use crate::clients::entry::{ServerEntry, Transport};
use crate::clients::flags::Flags;
use crate::clients::search::ConfigFile;
use crate::clients::table::Client;
use crate::remote::RemoteServer;

impl ServerEntry {
    /// For an entry that is remote or runs `connect`. Unless it `may_read_variables`, this process's own count as unset.
    /// An error says why the bridge cannot reach it.
    pub fn remote_server(&self, file: &ConfigFile, may_read_variables: bool) -> Result<RemoteServer, String> {
        let (call, env) = if self.transport == Transport::Bridge {
            let env = env_of(&self.members).map(|(_, env)| env.clone());
            (BridgeCall::of(&self.words), env.unwrap_or_default())
        } else {
            let bridged = Bridged::of(&self.members, file)?;
            (bridged.call("", Flags(vec![("--server".into(), Some(self.name().into()))])), bridged.env)
        };
        resolve(call, &env, file, &|name| std::env::var(name).ok().filter(|_| may_read_variables))
    }
}

fn resolve(
    mut call: BridgeCall,
    env: &Members,
    file: &ConfigFile,
    own: &dyn Fn(&str) -> Option<String>,
) -> Result<RemoteServer, String> {
    let expands = Syntax::of(&file.path) == Syntax::Json && file.client != Some(Client::Zed);
    let has_bare_names = matches!(file.client, Some(Client::Gemini | Client::Copilot));
    let expand = |text: &str| if expands { expand(text, has_bare_names, own) } else { Some(text.into()) };
    let unknown = || "its URL or client id has a variable that is not known here".to_owned();
    call.server_words =
        call.server_words.iter().map(|word| expand(word)).collect::<Option<_>>().ok_or_else(unknown)?;
    let described = call.described().ok_or("its command has words that this release does not know")?;
    let variable = |name: &str| env.get(name).map_or_else(|| own(name), |value| expand(value.as_str()?));
    if described.flags.url_env.as_deref().is_some_and(|name| variable(name).is_none()) {
        return Err(unknown());
    }
    RemoteServer::new(call.flags.get("--server"), described.url.as_deref(), &described.flags, variable)
        .map_err(|error| error.to_string())
}

/// Expands `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `{env:NAME}`, and with `has_bare_names` also `$NAME`. `None` if
/// one is not set, or is of a kind that only the client knows, such as `${input:token}`.
fn expand(mut rest: &str, has_bare_names: bool, variable: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let mut expanded = String::new();
    while let Some(char) = rest.chars().next() {
        let enclosed =
            ["${env:", "${", "{env:"].into_iter().find_map(|open| rest.strip_prefix(open)?.split_once('}'));
        let bare = rest.strip_prefix('$').filter(|_| has_bare_names).map(|after| {
            let end = after.find(|char: char| !char.is_ascii_alphanumeric() && char != '_');
            after.split_at(end.unwrap_or(after.len()))
        });
        if let Some((reference, after)) = enclosed.or(bare.filter(|(name, _)| !name.is_empty())) {
            let (name, default) = reference
                .split_once(":-")
                .map_or((reference, None), |(name, default)| (name, Some(default.into())));
            expanded += &variable(name).or(default)?;
            rest = after;
        } else if rest.starts_with("{file:") {
            return None;
        } else {
            expanded.push(char);
            rest = &rest[char.len_utf8()..];
        }
    }
    Some(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clients_way_to_name_a_variable_is_expanded() {
        let variable = |name: &str| (name == "A").then(|| "1".to_owned());
        let cases = [
            ("é ${A} ${env:A} {env:A} $A $ ${B:-2}", false, Some("é 1 1 1 $A $ 2")),
            ("$A/$", true, Some("1/$")),
            ("${B}", false, None),
            ("${input:token}", false, None),
            ("{file:~/key}", false, None),
        ];
        for (text, has_bare_names, expected) in cases {
            assert_eq!(expand(text, has_bare_names, &variable).as_deref(), expected, "{text}");
        }
    }
}
