//! An administrator's settings in forms that `run` does not parse: device management, and caches of an agent's own.

use std::path::{Path, PathBuf};

use super::Refusal;

/// Refuses if a file mentions any of these lower-case words, in either case.
pub fn refuse_mention(path: &Path, words: &[&str]) -> Result<(), Refusal> {
    let may_mention = match std::fs::read(path) {
        Ok(bytes) => mentions(&bytes, words),
        Err(_) => path.exists(),
    };
    if may_mention { Err(Refusal::Opaque(path.display().to_string())) } else { Ok(()) }
}

/// Refuses if macOS's managed preferences for this domain mention any of these words, for the machine or for this user.
pub fn refuse_in_managed_preferences(domain: &str, words: &[&str]) -> Result<(), Refusal> {
    if !cfg!(target_os = "macos") {
        return Ok(());
    }
    let folder = PathBuf::from("/Library/Managed Preferences");
    let users_folder = folder.join(std::env::var_os("USER").unwrap_or_default());
    [folder, users_folder]
        .iter()
        .try_for_each(|folder| refuse_mention(&folder.join(format!("{domain}.plist")), words))
}

/// Refuses if this key of Windows's registry mentions any of these words, for the machine or for this user.
pub fn refuse_in_registry(key: &str, words: &[&str]) -> Result<(), Refusal> {
    if !cfg!(windows) {
        return Ok(());
    }
    ["HKLM", "HKCU"].into_iter().map(|root| format!(r"{root}\{key}")).try_for_each(|key| {
        match std::process::Command::new("reg").args(["query", &key]).output() {
            Ok(listing) if !mentions(&listing.stdout, words) => Ok(()),
            _ => Err(Refusal::Opaque(key)),
        }
    })
}

fn mentions(bytes: &[u8], words: &[&str]) -> bool {
    let text = bytes.to_ascii_lowercase();
    words.iter().any(|word| memchr::memmem::find(&text, word.as_bytes()).is_some())
}
