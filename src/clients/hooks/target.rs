//! What `wrap`, `unwrap` and `status` do with a file of hooks, whatever its layout.

use super::command::{HookCall, HookCommand};
use super::json::{self, BadHooks, Handler};
use super::plugin::{self, Plugin};
use super::toml;
use crate::clients::document::{Syntax, spliced};
use crate::clients::flags::Flags;
use crate::clients::shell::Shell;
use crate::protocol::harness::{Harness, HookLayout, timeout_seconds};

/// How our handlers are to be written in one file.
#[derive(Clone, Copy)]
pub struct HookTarget {
    pub harness: &'static dyn Harness,
    pub shell: Shell,
    pub syntax: Syntax,
    /// A harness that runs this file's hooks blocks the tool if one fails.
    pub needs_guard: bool,
}

/// What a file has of ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    /// The call that the first handler makes.
    pub call: HookCall,
    /// Empty for a plugin.
    pub handlers: Vec<Handler>,
    /// The harness's events that have no handler of ours.
    pub missing_events: Vec<&'static str>,
    /// Events are missing, a command is in a form that is unfit for this file, or the plugin is not this release's.
    pub is_outdated: bool,
}

impl HookTarget {
    fn plugin(self) -> Option<Plugin> {
        let HookLayout::Plugin { source, placeholder } = self.harness.profile().layout else { return None };
        Some(Plugin { source, placeholder })
    }

    pub fn is_plugin(self) -> bool {
        self.plugin().is_some()
    }

    fn find(self, text: &str) -> Vec<Handler> {
        match self.syntax {
            Syntax::Json => json::find(text),
            Syntax::Toml => toml::find(text),
        }
    }

    fn put(self, text: &str, handlers: &[Handler]) -> Result<String, BadHooks> {
        match self.syntax {
            Syntax::Json => json::put(text, self.harness, handlers),
            Syntax::Toml => toml::put(text, handlers),
        }
    }

    pub fn installed(self, text: &str) -> Option<Installed> {
        if let Some(plugin) = self.plugin() {
            let (call, _) = plugin.find(text)?;
            let is_outdated = text != plugin.text(&call);
            return Some(Installed { call, handlers: Vec::new(), missing_events: Vec::new(), is_outdated });
        }
        let handlers = self.find(text);
        let missing_events: Vec<_> = self.missing_from(&handlers).collect();
        Some(Installed {
            call: handlers.first()?.call.clone(),
            is_outdated: !missing_events.is_empty() || !handlers.iter().all(|handler| self.is_fit(handler)),
            missing_events,
            handlers,
        })
    }

    fn missing_from(self, handlers: &[Handler]) -> impl Iterator<Item = &'static str> {
        let events = self.harness.profile().events.split_whitespace();
        events.filter(|event| handlers.iter().all(|handler| handler.event != *event))
    }

    fn wants_guard(self, call: &HookCall) -> bool {
        self.needs_guard && !call.fails_closed()
    }

    fn is_fit(self, Handler { command, call, .. }: &Handler) -> bool {
        // A line that starts with a bare name means the same to both shells.
        let is_bare = !call.program.contains(['/', '\\']);
        let is_for_this_shell = is_bare || command.shell().is_none_or(|shell| shell == self.shell);
        // A guard would hide the exit code by which `--fail-closed` blocks a tool.
        let is_guard_right =
            if command.is_guarded() { !call.fails_closed() } else { !self.wants_guard(call) };
        is_for_this_shell && is_guard_right
    }

    /// Installs our handler for each event. One that is there keeps its place, its flags unless `flags` has others,
    /// and its very text if nothing about it has to change.
    pub fn install(self, text: &str, program: &str, flags: &Flags) -> Result<String, BadHooks> {
        let call_from = |old: Option<&HookCall>| HookCall {
            program: program.into(),
            harness: self.harness.name().into(),
            flags: old.map(|old| old.flags.clone()).unwrap_or_default().updated(flags),
        };
        let installed = self.installed(text);
        let call = call_from(installed.as_ref().map(|installed| &installed.call));
        if let Some(plugin) = self.plugin() {
            return Ok(plugin.text(&call));
        }
        let command = |call: &HookCall| HookCommand::new(call, self.shell, self.wants_guard(call));
        let mut handlers = installed.map(|installed| installed.handlers).unwrap_or_default();
        for handler in &mut handlers {
            let call = call_from(Some(&handler.call));
            if call != handler.call || !self.is_fit(handler) {
                handler.command = command(&call);
            }
        }
        let is_in_ms = self.harness.profile().layout == HookLayout::Groups { timeout_in_ms: true };
        let new_handler = |event: &str| Handler {
            event: event.into(),
            command: command(&call),
            call: call.clone(),
            timeout: Some(timeout_seconds(event) * if is_in_ms { 1000 } else { 1 }),
            position: (0, 0),
            is_followed: false,
            narrowing: None,
        };
        let added: Vec<_> = self.missing_from(&handlers).map(new_handler).collect();
        self.put(text, &[handlers, added].concat())
    }

    /// Makes the handlers that are there run `program`, unless `may_stay` says that theirs will do. Adds nothing.
    pub fn repoint(self, text: &str, program: &str, may_stay: fn(&str) -> bool) -> Result<String, BadHooks> {
        let must_change = |call: &HookCall| call.program != program && !may_stay(&call.program);
        if let Some(plugin) = self.plugin() {
            let stale = plugin.find(text).filter(|(call, _)| must_change(call));
            let splice = stale
                .map(|(call, span)| (span, plugin::array(&HookCall { program: program.into(), ..call })));
            return Ok(spliced(text, Vec::from_iter(splice)));
        }
        let mut handlers = self.find(text);
        for handler in handlers.iter_mut().filter(|handler| must_change(&handler.call)) {
            handler.command = handler.command.with_program(&handler.call.program, program);
        }
        if handlers.is_empty() { Ok(text.into()) } else { self.put(text, &handlers) }
    }

    /// Whether installing what `now` has of ours into `earlier` gives exactly `now`.
    pub fn explains(self, earlier: &str, now: &str) -> bool {
        let Some(installed) = self.installed(now) else { return earlier == now };
        // Release 1.0.0 took out any handlers of ours before it added its own.
        let starts = [earlier.to_owned(), self.remove(earlier)];
        self.is_plugin()
            || starts.iter().any(|start| self.put(start, &installed.handlers).is_ok_and(|text| text == now))
    }

    pub fn remove(self, text: &str) -> String {
        match self.plugin() {
            Some(plugin) if plugin.find(text).is_some() => String::new(),
            Some(_) => text.into(),
            None if self.syntax == Syntax::Toml => toml::remove(text),
            None => json::remove(text),
        }
    }

    /// Whether a text has nothing worth keeping.
    pub fn is_blank(self, text: &str) -> bool {
        match self.syntax {
            _ if self.is_plugin() => text.is_empty(),
            Syntax::Json => json::is_blank(text),
            Syntax::Toml => toml::is_blank(text),
        }
    }

    pub fn has_only_ours(self, text: &str) -> bool {
        self.installed(text).is_some() && self.is_blank(&self.remove(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::harness::{self, ClaudeCode, Codex, Copilot};

    const PROGRAM: &str = r"C:\Ann O'Neil\arcaeon-adapter.exe";

    fn flags(line: &str) -> Flags {
        Flags::parse(&line.split(' ').map(String::from).collect::<Vec<_>>()).0
    }

    fn for_powershell(harness: &'static dyn Harness, needs_guard: bool, given: &str) -> serde_json::Value {
        let target = HookTarget { harness, syntax: Syntax::Json, shell: Shell::PowerShell, needs_guard };
        let text = target.install("{}", PROGRAM, &flags(given)).unwrap();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["hooks"].take()
    }

    #[test]
    fn what_is_installed_is_read_back_for_each_harness_and_shell() {
        for harness in harness::ALL {
            for (shell, needs_guard, given) in [
                (Shell::Posix, true, "--ledger a'b"),
                (Shell::Posix, true, "--fail-closed"),
                (Shell::PowerShell, false, "--raw"),
                (Shell::PowerShell, true, "--ledger a';b"),
                (Shell::PowerShell, true, "--fail-closed"),
            ] {
                let target = HookTarget { harness, syntax: Syntax::Json, shell, needs_guard };
                let text = target.install("{}\n", PROGRAM, &flags(given)).unwrap();
                let Installed { call, is_outdated, .. } = target.installed(&text).unwrap();
                assert_eq!((call.program.as_str(), call.flags, is_outdated), (PROGRAM, flags(given), false));
                assert_eq!(target.install(&text, PROGRAM, &Flags::default()).unwrap(), text);
                assert!(target.explains("{}\n", &text) && target.has_only_ours(&text), "{text}");

                let moved = r"D:\a b\arcaeon-adapter.exe";
                let afresh = target.install("{}\n", moved, &flags(given)).unwrap();
                assert_eq!(target.repoint(&text, moved, |_| false).unwrap(), afresh);
            }
        }
    }

    #[test]
    fn lines_for_powershell_use_its_call_operator_and_keep_the_exit_code() {
        let start = r"& 'C:\Ann O''Neil\arcaeon-adapter.exe' hook";
        let codex = for_powershell(&Codex, false, "");
        assert_eq!(codex["PreToolUse"][0]["hooks"][0]["command"], format!("{start} codex"));

        let claude = &for_powershell(&ClaudeCode, true, "--fail-closed")["PreToolUse"][0]["hooks"][0];
        let ending = "if (-not $?) { exit [Math]::Max(1, [int]$LASTEXITCODE) }";
        assert_eq!(claude["command"], format!("{start} claude-code --fail-closed; {ending}"));
        assert_eq!(claude["shell"], "powershell");

        let guard = "ConvertTo-Json -Compress @{ systemMessage = 'arcaeon-adapter did not record this' }";
        assert_eq!(
            for_powershell(&Copilot, true, "")["preToolUse"][0]["powershell"],
            format!("{start} copilot; if (-not $?) {{ {guard} }}; exit 0")
        );
    }

    #[test]
    fn a_posix_line_is_outdated_where_powershell_runs_it() {
        let posix = HookTarget {
            harness: &ClaudeCode,
            syntax: Syntax::Json,
            shell: Shell::Posix,
            needs_guard: false,
        };
        let windows = HookTarget { shell: Shell::PowerShell, ..posix };
        let old = posix.install("{}\n", PROGRAM, &Flags::default()).unwrap();
        assert!(windows.installed(&old).unwrap().is_outdated);
        let new = windows.install(&old, PROGRAM, &Flags::default()).unwrap();
        assert!(!windows.installed(&new).unwrap().is_outdated && new.contains(r#""shell": "powershell""#));
        assert!(windows.explains("{}\n", &new), "{new}");
    }
}
