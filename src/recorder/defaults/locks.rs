//! `locked` in the system's settings: the keys that neither a user's file nor a flag may change.

use std::path::PathBuf;

use super::file::{Setting, SettingsFile};
use super::other::LOCKED;
use crate::recorder::flags;

/// A key signs one ledger, and a name in a pin file stands for one.
pub const PINNING: [&str; 5] = ["auto-pin", "witness", "ns", "key", "trust"];

#[derive(Default)]
pub struct Locks {
    /// Each locked key, with the system's setting of it. Without one, it is locked off.
    keys: Vec<(String, Option<Setting>)>,
    file: PathBuf,
}

impl Locks {
    pub fn of(system: &SettingsFile) -> Self {
        let setting =
            |key: &str| system.settings.iter().find(|setting| setting.key == key && !setting.is_off);
        let locked = setting(LOCKED).into_iter().flat_map(|locked| &locked.values);
        let mut keys = Vec::from_iter(locked.map(|key| key.replace('_', "-")));
        // Pinning stops if any of its other settings changes, or its ledger.
        if keys.iter().any(|key| PINNING.contains(&key.as_str()) && setting(key).is_some()) {
            keys.extend(PINNING.into_iter().chain(["ledger"]).map(String::from));
        }
        Self {
            keys: keys.iter().map(|key| (key.clone(), setting(key).cloned())).collect(),
            file: system.path.clone(),
        }
    }

    pub fn holds(&self, key: &str) -> bool {
        self.keys.iter().any(|(locked, _)| locked == key)
    }

    /// Whether giving this key could change a locked one: it is locked, or it would drop a locked setting, as `raw` drops `seal`.
    pub fn forbids(&self, key: &str) -> bool {
        self.keys
            .iter()
            .any(|(locked, setting)| locked == key || (setting.is_some() && flags::conflict(locked, key)))
    }

    /// Takes all that is forbidden out of the user's file. That is a mistake there, unless it says what the system's file does.
    pub fn enforce_on(&self, user: &mut SettingsFile) {
        let is_barred = |setting: &mut Setting| setting.key == LOCKED || self.forbids(&setting.key);
        for Setting { key, values, is_off, line, .. } in
            Vec::from_iter(user.settings.extract_if(.., is_barred))
        {
            let own =
                self.keys.iter().find(|(locked, _)| *locked == key).and_then(|(_, setting)| setting.as_ref());
            if key == LOCKED {
                user.add_mistake(
                    Some(line),
                    "locked counts only in the system's settings; move it there".into(),
                );
            } else if own.map_or(!is_off, |own| is_off || own.values != values) {
                user.add_mistake(
                    Some(line),
                    format!("{key} is ignored, since {} locks it; take it out", self.file.display()),
                );
            }
        }
    }
}
