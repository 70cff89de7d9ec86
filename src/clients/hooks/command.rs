//! The command of one handler.

use crate::clients::flags::Flags;
use crate::clients::prefix::is_recorder;
use crate::clients::shell::Shell;

/// What the user is told when a guarded hook has failed.
const NOT_RECORDED: &str = "arcaeon-adapter did not record this";

/// A run of `hook`, whichever way it is spelled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookCall {
    pub program: String,
    pub harness: String,
    pub flags: Flags,
}

impl HookCall {
    /// `None` if the words run something else.
    pub fn parse(words: &[String]) -> Option<Self> {
        let [program, verb, harness, rest @ ..] = words else { return None };
        let call =
            || Self { program: program.clone(), harness: harness.clone(), flags: Flags::parse(rest).0 };
        (is_recorder(program) && verb == "hook").then(call)
    }

    pub fn words(&self) -> Vec<String> {
        let front = [self.program.clone(), "hook".into(), self.harness.clone()];
        front.into_iter().chain(self.flags.words()).collect()
    }

    pub fn fails_closed(&self) -> bool {
        self.flags.0.iter().any(|(name, _)| name == "--fail-closed")
    }
}

/// A handler's command, as its file spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookCommand {
    /// One line for a shell. `wrap` writes this form, since every harness runs it.
    Line(String),
    /// A program and its `args`, which Claude Code starts without a shell.
    Words(Vec<String>),
}

impl HookCommand {
    pub fn is_line(&self, text: &str) -> bool {
        matches!(self, Self::Line(line) if line == text)
    }

    /// With `is_guarded`, the line exits 0 and prints valid JSON even if the program is gone or crashes.
    pub fn new(call: &HookCall, shell: Shell, is_guarded: bool) -> Self {
        let line = shell.join(&call.words());
        // PowerShell 5.1 has no `||`, and by itself it turns every failure into exit code 1. Its lines have no double
        // quotes, which would have to survive a Windows command line.
        Self::Line(match shell {
            Shell::Posix if is_guarded => format!(r#"{line} || echo '{{"systemMessage":"{NOT_RECORDED}"}}'"#),
            Shell::PowerShell if is_guarded => format!(
                "{line}; if (-not $?) {{ ConvertTo-Json -Compress @{{ systemMessage = '{NOT_RECORDED}' }} }}; exit 0"
            ),
            Shell::PowerShell if call.fails_closed() => {
                format!("{line}; if (-not $?) {{ exit [Math]::Max(1, [int]$LASTEXITCODE) }}")
            }
            _ => line,
        })
    }

    pub fn call(&self) -> Option<HookCall> {
        match self {
            Self::Line(line) => HookCall::parse(&Shell::of(line).split(line)?),
            Self::Words(words) => HookCall::parse(words),
        }
    }

    pub fn shell(&self) -> Option<Shell> {
        if let Self::Line(line) = self { Some(Shell::of(line)) } else { None }
    }

    pub fn is_guarded(&self) -> bool {
        matches!(self, Self::Line(line) if line.contains(NOT_RECORDED))
    }

    /// The same command with another program. All else keeps its spelling.
    pub fn with_program(&self, old: &str, new: &str) -> Self {
        match self {
            Self::Line(line) => {
                let shell = Shell::of(line);
                let rest = shell.after_words(line, &[old.into()]);
                Self::Line(format!("{} {rest}", shell.join(&[new.into()])))
            }
            Self::Words(words) => Self::Words([&[new.into()], &words[1..]].concat()),
        }
    }
}
