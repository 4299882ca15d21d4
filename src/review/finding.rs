//! One thing worth knowing about a change, and the only door through which a value gets printed.

use std::sync::Arc;

use serde::Serialize;

use crate::plan::diff::{Edit, EditKind};
use crate::plan::json::Json;
use crate::policy::rule::{Class, Rule};

/// These hold secrets that the provider does not mark, so no rule can show them.
const NEVER_SHOWN: [&str; 2] = ["extra_config", "vapp"];
/// What identifies a disk or a network card to an operator.
const BLOCK_SUMMARY: [(&str, &str); 3] = [("label", ""), ("size", " GB"), ("network_id", "")];
const LONGEST_VALUE: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Destroys,
    Forgets,
    UnknownAction,
    RevertsDrift,
    NeverSettles,
    ImportChanges,
    PowersOn,
    Attribute,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: Code,
    pub attribute: Option<Box<str>>,
    pub class: Option<Class>,
    /// What will happen.
    pub message: Arc<str>,
    /// What to do instead.
    pub advice: Option<Arc<str>>,
    #[serde(flatten)]
    pub values: Option<Box<Transition>>,
}

/// An old and a new value that are safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Transition {
    pub before: String,
    pub after: String,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<Arc<str>>, advice: &str) -> Self {
        Self {
            code,
            attribute: None,
            class: None,
            message: message.into(),
            advice: Some(advice.into()),
            values: None,
        }
    }

    /// Whether a brief review has to mention it.
    pub fn needs_attention(&self) -> bool {
        self.advice.is_some() || self.class.is_some_and(|class| class > Class::Unclassified)
    }
}

impl Transition {
    /// Engines have left sensitivity marks out, so only a rule that asks for it gets a value shown.
    pub fn of(edit: &Edit<'_>, rule: Option<&Rule>) -> Option<Self> {
        let may_show = rule?.show_values && !edit.sensitive && !NEVER_SHOWN.contains(&edit.path.attribute());
        may_show.then(|| Self {
            before: render(edit.before),
            after: match edit.kind {
                // The vSphere provider's own word for unknown.
                _ if edit.kind == EditKind::Unknown
                    || edit.after.as_str().as_deref() == Some("<computed>") =>
                {
                    "(known after apply)".to_owned()
                }
                EditKind::Changed | EditKind::Added | EditKind::Unknown => render(edit.after),
                EditKind::Removed => "(gone)".to_owned(),
                EditKind::Detached => "(detached)".to_owned(),
                EditKind::Recreated => "(an empty disk)".to_owned(),
            },
        })
    }
}

fn render(value: Json<'_>) -> String {
    if value.is_null() {
        "(none)".to_owned()
    } else if value.is_object() {
        let block = value.object();
        let known = BLOCK_SUMMARY
            .iter()
            .filter(|(name, _)| !block.get(name).is_null() && !block.get(name).is_collection());
        let parts: Vec<String> = known.map(|(name, unit)| render(block.get(name)) + unit).collect();
        if parts.is_empty() { "(a block)".to_owned() } else { parts.join(", ") }
    } else if value.is_list() {
        format!("(a list of {})", value.list().len())
    } else {
        let text = value.as_str().filter(|text| !text.is_empty()).unwrap_or(value.text().into());
        match text.char_indices().nth(LONGEST_VALUE) {
            Some((cut, _)) => format!("{}...", &text[..cut]),
            None => text.into_owned(),
        }
    }
}
