//! Judges one changed object.

use std::sync::{Arc, LazyLock};

use super::finding::{Code, Finding, Transition};
use super::knowledge::TYPES;
use super::memory::Trace;
use super::protection::Reason;
use super::rulebook::Rulebook;
use super::{Context, drift::Drift};
use crate::plan::action::Action;
use crate::plan::diff::{Diff, Edit, EditKind};
use crate::plan::json::Json;
use crate::plan::{Plan, ResourceChange};
use crate::policy::rule::{Class, Rule};

const REPLACE_THE_NODE: &str = "keep the old value, or replace the node, one at a time";
static NO_RULE: LazyLock<Arc<str>> = LazyLock::new(|| "no rule says what this does".into());

#[derive(Debug)]
pub struct Change<'p> {
    pub resource: &'p ResourceChange,
    pub class: Option<Class>,
    pub protection: Option<Reason>,
    pub data_loss: bool,
    pub reboot: bool,
    pub reverts_drift: bool,
    /// The attributes whose outside change this update undoes.
    pub undone: Vec<String>,
    /// Deleted, replaced, rebooted or rewired: what a quorum counts.
    pub disruptive: bool,
    /// Worst first.
    pub findings: Vec<Finding>,
}

/// The edits of an update that are real changes, each with its rule.
pub fn real_edits<'d, 'p>(
    plan: &Plan,
    resource: &ResourceChange,
    diff: &'d Diff<'d>,
    rules: &Rulebook<'p>,
) -> Vec<(&'d Edit<'d>, Option<&'p Rule>)> {
    let is_computed = |edit: &Edit<'_>, rule: Option<&Rule>| match rule {
        Some(rule) => rule.class == Class::Computed,
        // Only the provider can make unknown what the configuration does not set.
        None => {
            edit.kind == EditKind::Unknown
                && !edit.before.is_collection()
                && edit.path.steps.len() == 1
                && !rules.classifies(&resource.kind)
                && plan
                    .configuration
                    .block_of(&resource.address)
                    .is_some_and(|block| !block.sets(edit.path.attribute()))
        }
    };
    let ruled = diff.edits.iter().map(|edit| (edit, rules.find(&resource.kind, diff, edit)));
    ruled.filter(|&(edit, rule)| !is_computed(edit, rule)).collect()
}

impl<'p> Change<'p> {
    pub fn judge(
        plan: &Plan,
        resource: &'p ResourceChange,
        fresh_drift: Option<&Drift<'_>>,
        context: &Context<'_>,
        rules: &Rulebook<'_>,
    ) -> Self {
        let mut change = Self {
            resource,
            class: None,
            protection: resource.addresses().find_map(|address| context.protection(address)),
            data_loss: false,
            reboot: false,
            reverts_drift: false,
            undone: Vec::new(),
            disruptive: resource.action.destroys() || resource.action.is_unknown(),
            findings: Vec::new(),
        };
        let remembered = resource.addresses().flat_map(|address| context.memory.drift_at(address));
        let outside: Vec<&Trace> =
            fresh_drift.into_iter().flat_map(|drift| &drift.traces).chain(remembered).collect();
        match &resource.action {
            Action::Update => change.judge_update(plan, &outside, context, rules),
            Action::Create if outside.iter().any(|trace| trace.is_vanishing()) => {
                change.reverts_drift = true;
                let advice = "if it was meant to go, remove it from the code";
                change.findings.push(Finding::new(
                    Code::RevertsDrift,
                    "recreates an object that was deleted outside",
                    advice,
                ));
            }
            Action::Unknown(words) => {
                let message = format!("tf does not know the action {words:?}, so it may destroy the object");
                change.findings.push(Finding::new(
                    Code::UnknownAction,
                    message,
                    "read the engine's own plan",
                ));
            }
            action if action.destroys() => change.judge_destruction(),
            action if action.forgets() => {
                let message = "leaves state; the real object stays, unmanaged";
                change.findings.push(Finding::new(Code::Forgets, message, "import it to manage it again"));
            }
            _ => {}
        }
        if resource.importing && !resource.action.is_idle() {
            let message = format!("the import also {}s the object", resource.verb());
            let advice = "edit the code until `tf audit --expect imports` passes";
            change.findings.push(Finding::new(Code::ImportChanges, message, advice));
        }
        change.findings.sort_by_key(|finding| (finding.code, std::cmp::Reverse(finding.class)));
        change.findings.shrink_to_fit();
        change
    }

    /// Why this change needs the typed confirmation, if it does.
    pub fn guard_cause(&self) -> Option<&'static str> {
        let action = &self.resource.action;
        self.protection.as_ref()?;
        Some(match self.class {
            _ if action.destroys() && self.resource.deposed.is_some() => "its deposed object is deleted",
            _ if action.replaces() => "replaced",
            _ if action.destroys() => "deleted",
            _ if action.forgets() => "forgotten",
            _ if action.is_unknown() => "unknown action",
            _ if *action != Action::Update => return None,
            _ if self.data_loss => "update with data loss",
            _ if self.reverts_drift => "update that undoes an outside change",
            Some(Class::Unsafe) => "unsafe update",
            Some(Class::Replace) => "update of class replace",
            _ => return None,
        })
    }

    /// What a disrupted object is called now, or a new machine will be, for hooks to find its node.
    pub fn node_name(&self) -> Option<String> {
        let is_new_machine =
            self.resource.action == Action::Create && TYPES.machines.contains(&*self.resource.kind);
        let values = self.resource.values.as_ref().filter(|_| self.disruptive || is_new_machine)?;
        let object = if is_new_machine { values.after() } else { values.before() }.object();
        let mut naming = ["name", "private_dns"].into_iter().filter(|name| !values.is_sensitive(name));
        naming.find_map(|name| object.get(name).as_str()).map(String::from)
    }

    fn judge_update(&mut self, plan: &Plan, outside: &[&Trace], context: &Context<'_>, rules: &Rulebook<'_>) {
        let resource = self.resource;
        self.class = Some(Class::Unclassified);
        let Some(values) = &resource.values else { return };
        let diff = Diff::of(&resource.kind, values);
        let edits = real_edits(plan, resource, &diff, rules);
        for &(edit, rule) in &edits {
            self.add_edit(edit, rule);
        }
        let paths_where = |is_meant: &dyn Fn(&Edit<'_>) -> bool| -> Vec<String> {
            edits.iter().filter(|(edit, _)| is_meant(edit)).map(|(edit, _)| edit.path.shown()).collect()
        };
        self.undone = paths_where(&|edit| outside.iter().any(|trace| trace.is_undone_by(edit)));
        if !self.undone.is_empty() {
            let paths = self.undone.join(", ");
            self.reverts_drift = true;
            let advice = "adopt the present value in code, or list the attribute in ignore_changes";
            self.findings.push(Finding::new(
                Code::RevertsDrift,
                format!("undoes an outside change to {paths}"),
                advice,
            ));
        }
        let applied = context.memory.applied_at(&resource.address);
        let paths = paths_where(&|edit| applied.iter().any(|trace| trace.is_repeated_by(edit))).join(", ");
        if !paths.is_empty() {
            let message =
                format!("never settles: the last apply made this same change to {paths}, and it came back");
            let advice = "look for a provider bug or another system that owns it, or use ignore_changes";
            self.findings.push(Finding::new(Code::NeverSettles, message, advice));
        }
        let is_off = matches!(diff.before.get("power_state").as_str().as_deref(), Some("off" | "suspended"));
        let reconfigures = edits.iter().any(|(_, rule)| rule.is_none_or(|rule| !rule.state_only));
        if is_off && reconfigures && &*resource.kind == "vsphere_virtual_machine" {
            let message = "the VM is powered off, and any reconfigure powers it on";
            let finding = Finding::new(Code::PowersOn, message, "wait until it is meant to run");
            self.findings.push(Finding { class: Some(Class::Maintenance), ..finding });
        }
        let worst = self.findings.iter().filter_map(|finding| finding.class).max();
        self.class = worst.or(rules.classifies(&resource.kind).then_some(Class::Metadata)).or(self.class);
    }

    fn add_edit(&mut self, edit: &Edit<'_>, rule: Option<&Rule>) {
        let mut finding = Finding {
            code: Code::Attribute,
            attribute: Some(edit.path.shown().into()),
            class: Some(Class::Unclassified),
            message: Arc::clone(&NO_RULE),
            advice: None,
            values: Transition::of(edit, rule).map(Box::new),
        };
        if let Some(rule) = rule {
            self.data_loss |= rule.data_loss;
            self.reboot |= rule.reboot;
            self.disruptive |= rule.reboot || rule.disrupts;
            if edit.kind == EditKind::Unknown && rule.class.is_safe() {
                finding.message = "its new value is not known until apply".into();
            } else {
                finding.class = Some(rule.class);
                finding.message = rule
                    .effect
                    .clone()
                    .unwrap_or_else(|| format!("the policy classes this {}", rule.class.name()).into());
                finding.advice =
                    rule.advice.clone().or((rule.class == Class::Replace).then(|| REPLACE_THE_NODE.into()));
            }
        }
        self.findings.push(finding);
    }

    fn judge_destruction(&mut self) {
        let resource = self.resource;
        let known = TYPES.deleting.get(&*resource.kind);
        self.data_loss = known.is_some_and(|known| known.data_loss);
        self.class = known.filter(|_| resource.action.replaces()).map(|_| Class::Replace);
        let effect = known.map_or("destroys the object", |known| &known.effect);
        let sequel = match resource.action {
            Action::DeleteThenCreate => ", then creates a new one",
            Action::CreateThenDelete => ", after creating a new one",
            _ if resource.deposed.is_some() => " (a deposed object, left by an earlier replace)",
            _ => "",
        };
        let cause = cause(resource).map(|cause| format!(", because {cause}")).unwrap_or_default();
        let is_node = resource.action.replaces() && TYPES.machines.contains(&*resource.kind);
        self.findings.push(Finding {
            advice: is_node.then(|| "replace nodes one at a time, as tf roll does".into()),
            ..Finding::new(Code::Destroys, format!("{effect}{sequel}{cause}"), "")
        });
    }
}

/// Why the engine deletes or replaces an object.
fn cause(resource: &ResourceChange) -> Option<String> {
    let values = resource.values.as_ref()?;
    let forcing = Json::new(values.replace_paths.as_deref()).list().into_iter().filter_map(|path| {
        let steps = path.list();
        let mut names = steps.iter().filter_map(|step| step.as_str());
        let attribute = names.next()?;
        let below = names.take(if values.is_sensitive(&attribute) { 0 } else { usize::MAX });
        Some(std::iter::once(attribute).chain(below).collect::<Vec<_>>().join("."))
    });
    let forcing: Vec<String> = forcing.collect();
    if !forcing.is_empty() {
        return Some(format!("{} changed", forcing.join(", ")));
    }
    let reason = match resource.reason.as_deref()? {
        "replace_because_tainted" => "it is tainted",
        "replace_by_request" => "-replace names it",
        "replace_by_triggers" => "replace_triggered_by fired",
        "delete_because_no_resource_config" => "its block is gone",
        "delete_because_no_module" => "its module instance is gone",
        "delete_because_no_move_target" => "it was moved to an address that is not declared",
        "delete_because_wrong_repetition" => "count or for_each was added or removed",
        "delete_because_count_index" => "its index is past count",
        "delete_because_each_key" => "its key left for_each",
        "delete_because_enabled_false" => "enabled is false",
        _ => return None,
    };
    Some(reason.to_owned())
}
