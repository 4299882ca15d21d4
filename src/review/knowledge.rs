//! The built-in rule tables, parsed on first use.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use crate::glob::Glob;
use crate::plan::read::version_numbers;
use crate::policy::rule::Rule;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Types {
    stateful: HashSet<String>,
    probably_stateful: Vec<Glob>,
    pub machines: HashSet<String>,
    pub deleting: HashMap<String, Deleting>,
    pub overwrites: HashMap<String, String>,
    pub provider_bug: Vec<ProviderBug>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deleting {
    #[serde(default)]
    pub data_loss: bool,
    pub effect: Arc<str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderBug {
    provider: String,
    affected: Vec<[String; 2]>,
    fixed: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub attribute: Glob,
    effect: String,
}

#[derive(Deserialize)]
struct Rules {
    rule: Vec<Rule>,
}

pub static TYPES: LazyLock<Types> = LazyLock::new(|| {
    toml::from_str(include_str!("data/types.toml")).expect("types.toml is built in and tested")
});

pub static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    toml::from_str::<Rules>(include_str!("data/vsphere.toml"))
        .expect("vsphere.toml is built in and tested")
        .rule
});

impl Types {
    pub fn is_stateful(&self, kind: &str) -> bool {
        self.stateful.contains(kind) || self.machines.contains(kind)
    }

    /// Too loose to protect by default, but worth a word from `tf doctor`.
    pub fn looks_stateful(&self, kind: &str) -> bool {
        self.is_stateful(kind) || self.probably_stateful.iter().any(|glob| glob.matches(kind))
    }
}

impl ProviderBug {
    /// A description, if the locked `providers` (by `namespace/name`) have this bug.
    pub fn found_in(&self, providers: &HashMap<String, String>) -> Option<String> {
        let version = providers.get(&self.provider)?;
        let locked = version_numbers(version);
        let is_affected =
            |[first, last]: &[String; 2]| (version_numbers(first)..=version_numbers(last)).contains(&locked);
        self.affected.iter().any(is_affected).then(|| {
            format!(
                "{} {version} has a known bug: it {}. Upgrade to {}.",
                self.provider, self.effect, self.fixed
            )
        })
    }
}
