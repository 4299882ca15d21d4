//! Where a backend keeps state, told from how it logs in there.

use std::collections::BTreeMap;

/// The settings that choose a state, over all the built-in backends. Credentials rotate, so they are not among them.
#[rustfmt::skip]
const LOCATING: &[&str] = &[
    "address", "bucket", "container_name", "hostname", "key", "namespace", "organization", "path", "prefix",
    "schema_name", "secret_suffix", "storage_account_name", "workspace_dir", "workspace_key_prefix",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    kind: String,
    settings: BTreeMap<String, String>,
}

impl Location {
    pub fn new<'a>(kind: &str, settings: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let locating = settings.filter(|(name, value)| LOCATING.contains(name) && !value.is_empty());
        Self {
            kind: kind.to_owned(),
            settings: locating.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        }
    }

    /// Text that is equal for equal locations.
    pub fn key(&self) -> String {
        self.settings.iter().fold(self.kind.clone(), |key, (name, value)| format!("{key}\n{name}={value}"))
    }

    /// How the backend of a plan differs from the one `here`. An address can hold a password, so no value is named.
    pub fn difference(&self, here: &Self) -> Option<String> {
        if self.kind != here.kind {
            return Some(format!("it was planned for backend {}, and this is {}", self.kind, here.kind));
        }
        let name = LOCATING.iter().find(|&&name| self.settings.get(name) != here.settings.get(name))?;
        Some(format!("it would write to another state: the {name} of the {} backend differs", self.kind))
    }
}
