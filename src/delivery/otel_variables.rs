//! The variables of the OpenTelemetry specification. As it says, an empty one counts as unset, and one that cannot be used is
//! passed over with a warning.

use crate::diagnostics::Diagnostics;

pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    pub fn read(name: &str) -> Option<Self> {
        let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then(|| Self { name: name.into(), value })
    }

    /// An option of the exporter. Its variable for traces replaces its variable for all signals.
    #[cfg(feature = "network")]
    pub fn of_exporter(option: &str) -> Option<Self> {
        Self::read(&format!("OTEL_EXPORTER_OTLP_TRACES_{option}"))
            .or_else(|| Self::read(&format!("OTEL_EXPORTER_OTLP_{option}")))
    }

    /// The entries of `name=value,name=value`, percent-decoded, and as `parse` makes them. No warning quotes an entry,
    /// which may be a secret.
    pub fn entries<T>(
        &self,
        diagnostics: Diagnostics,
        parse: impl Fn(String, String) -> Option<T>,
    ) -> Vec<T> {
        let decode =
            |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let mut entries = Vec::new();
        for (index, entry) in self.value.split(',').enumerate().filter(|(_, entry)| !entry.trim().is_empty())
        {
            let pair = entry.split_once('=').filter(|(name, _)| !name.trim().is_empty());
            match pair.and_then(|(name, value)| parse(decode(name), decode(value))) {
                Some(entry) => entries.push(entry),
                None => diagnostics.emit(format_args!(
                    "warning: entry {} of {} is left out; write it as name=value, with %2C for a comma",
                    index + 1,
                    self.name
                )),
            }
        }
        entries
    }
}
