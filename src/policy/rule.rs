//! A rule: what one kind of edit does to one kind of resource. Built-in rules and a policy's share this shape.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::glob::Glob;

/// How much an in-place change can hurt, mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// The provider sets this attribute; an edit to it is noise.
    Computed,
    Metadata,
    Compute,
    /// No rule covers it, so it is never safe.
    Unclassified,
    Maintenance,
    Unsafe,
    /// Build a new node instead.
    Replace,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Computed => "computed",
            Self::Metadata => "metadata",
            Self::Compute => "compute",
            Self::Unclassified => "unclassified",
            Self::Maintenance => "maintenance",
            Self::Unsafe => "unsafe",
            Self::Replace => "replace",
        }
    }

    pub fn is_safe(self) -> bool {
        self <= Self::Compute
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum When {
    /// The named block itself is added, removed, or (disks) detached or recreated.
    Added,
    Removed,
    Detached,
    Recreated,
    /// The named attribute or block as a whole is not known until apply.
    Unknown,
    /// It had no value before.
    Set,
    Increased,
    Decreased,
    /// A limit is new or lower, where a negative value means none.
    Tightened,
}

/// How drift in an attribute is judged, where its class does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftRule {
    Real,
    /// Another system owns it unless the configuration sets it.
    IfConfigured,
}

/// Attribute names with the values they must have.
pub type Conditions = BTreeMap<String, serde_json::Value>;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "type", deserialize_with = "one_or_many")]
    pub types: Vec<Glob>,
    /// Dotted paths without indexes. A path covers all below it.
    #[serde(alias = "attribute", deserialize_with = "one_or_many")]
    pub attributes: Vec<Glob>,
    pub when: Option<When>,
    /// The new value must match this.
    pub to: Option<Glob>,
    #[serde(default)]
    pub before: Conditions,
    #[serde(default)]
    pub after: Conditions,
    /// Conditions on the enclosing block, before or after.
    #[serde(default)]
    pub block: Conditions,
    /// Another attribute that must change in the same plan.
    pub alongside: Option<String>,

    pub class: Class,
    #[serde(default)]
    pub reboot: bool,
    #[serde(default)]
    pub data_loss: bool,
    /// Can take a quorum member out without a reboot, as rewiring does.
    #[serde(default)]
    pub disrupts: bool,
    /// The provider changes it without reconfiguring the machine.
    #[serde(default)]
    pub state_only: bool,
    /// Print the old and new value, unless they are marked sensitive.
    #[serde(default)]
    pub show_values: bool,
    pub drift: Option<DriftRule>,
    /// What will happen to the machine.
    pub effect: Option<Arc<str>>,
    /// What to do instead.
    pub advice: Option<Arc<str>>,
}

pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Glob>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        One(Glob),
        Many(Vec<Glob>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}
