//! Tells changes made outside from the noise of a refresh.

use serde::Serialize;

use super::finding::Transition;
use super::memory::Trace;
use super::rulebook::Rulebook;
use crate::plan::action::Action;
use crate::plan::diff::{Diff, Edit, EditKind};
use crate::plan::{Plan, ResourceChange};
use crate::policy::Policy;
use crate::policy::rule::{Class, DriftRule, Rule};

/// One object that was changed outside.
#[derive(Debug)]
pub struct Drift<'p> {
    pub resource: &'p ResourceChange,
    pub vanished: bool,
    pub attributes: Vec<Drifted>,
    /// Attributes that drifted but that the policy mutes.
    pub muted: Vec<String>,
    pub traces: Vec<Trace>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Drifted {
    pub attribute: String,
    #[serde(flatten)]
    pub values: Option<Transition>,
    /// Where no rule covers it, the attribute of the resource that it is in: only a schema can tell if that is computed.
    #[serde(skip)]
    pub unruled: Option<String>,
}

impl<'p> Drift<'p> {
    /// `planned` is what the same plan does to the object. `None` if all of it is noise.
    pub fn judge(
        plan: &Plan,
        resource: &'p ResourceChange,
        planned: Option<&ResourceChange>,
        policy: &Policy,
        rules: &Rulebook<'_>,
    ) -> Option<Self> {
        resource.address.managed_type()?;
        let vanished = resource.action == Action::Delete;
        let mut drift =
            Self { resource, vanished, attributes: Vec::new(), muted: Vec::new(), traces: Vec::new() };
        if vanished {
            drift.traces.push(Trace::vanishing());
            return Some(drift);
        }
        let diff = Diff::of(&resource.kind, resource.values.as_ref()?);
        let updated = planned.filter(|planned| planned.action == Action::Update);
        let planned_diff =
            std::cell::LazyCell::new(|| Some(Diff::of(&resource.kind, updated?.values.as_ref()?)));
        let block = std::cell::LazyCell::new(|| plan.configuration.block_of(&resource.address));
        for edit in &diff.edits {
            let attribute = edit.path.attribute();
            let is_configured = || block.map(|block| block.sets(attribute));
            let is_overwritten = || {
                let mut edits = planned_diff.iter().flat_map(|diff| &diff.edits);
                edits
                    .any(|planned| planned.path.attribute() == attribute && planned.kind != EditKind::Unknown)
            };
            let rule = rules.find(&resource.kind, &diff, edit);
            let is_noise = match rule.map(|rule| (rule.drift, rule.class)) {
                Some((Some(DriftRule::Real), _)) => false,
                // An expression can be null, so what the plan does counts for more than what is written.
                Some((Some(DriftRule::IfConfigured), _)) if planned.is_some() => !is_overwritten(),
                Some((Some(DriftRule::IfConfigured), _)) => is_configured() != Some(true),
                Some((None, class)) => class == Class::Computed,
                // With no rule, a plain value that the code does not set and the plan leaves alone is the provider's.
                None => {
                    let is_plain = edit.path.steps.len() == 1
                        && !edit.before.is_collection()
                        && !edit.after.is_collection();
                    let left_in_place = planned
                        .is_some_and(|planned| matches!(planned.action, Action::NoOp | Action::Update));
                    is_plain && left_in_place && is_configured() == Some(false) && !is_overwritten()
                }
            };
            if !is_noise {
                drift.add(edit, rule, policy);
            }
        }
        (!drift.traces.is_empty()).then_some(drift)
    }

    fn add(&mut self, edit: &Edit<'_>, rule: Option<&Rule>, policy: &Policy) {
        self.traces.push(Trace::of(edit));
        let attribute = edit.path.shown();
        if policy.mutes(&self.resource.kind, &edit.path.dotted()) {
            self.muted.push(attribute);
        } else if self.attributes.last().is_none_or(|last| last.attribute != attribute) {
            self.attributes.push(Drifted {
                attribute,
                values: Transition::of(edit, rule),
                unruled: rule.is_none().then(|| edit.path.attribute().to_owned()),
            });
        }
    }

    pub fn is_real(&self) -> bool {
        self.vanished || !self.attributes.is_empty()
    }
}
