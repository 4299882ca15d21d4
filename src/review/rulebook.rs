//! Finds the rule for an edit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::knowledge::RULES;
use crate::plan::diff::{Diff, Edit, EditKind};
use crate::plan::json::{Json, Object};
use crate::plan::path::Step;
use crate::policy::Policy;
use crate::policy::rule::{Class, Conditions, Rule, When};

type Rules<'p> = Rc<[&'p Rule]>;

/// The policy's rules, then the built-in ones.
pub struct Rulebook<'p> {
    policy: &'p Policy,
    /// Large plans ask about the same few types and paths many times.
    by_type: RefCell<HashMap<String, ForType<'p>>>,
}

struct ForType<'p> {
    all: Vec<&'p Rule>,
    by_path: HashMap<String, Rules<'p>>,
}

impl<'p> Rulebook<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self { policy, by_type: RefCell::default() }
    }

    fn with_type<T>(&self, kind: &str, look: impl FnOnce(&mut ForType<'p>) -> T) -> T {
        let mut by_type = self.by_type.borrow_mut();
        if let Some(known) = by_type.get_mut(kind) {
            return look(known);
        }
        let rules = self.policy.rules.iter().chain(RULES.iter());
        let all = rules.filter(|rule| rule.types.iter().any(|glob| glob.matches(kind))).collect();
        look(by_type.entry(kind.to_owned()).or_insert(ForType { all, by_path: HashMap::new() }))
    }

    /// Whether the rules say more about a type than which attributes are computed.
    pub fn classifies(&self, kind: &str) -> bool {
        self.with_type(kind, |rules| rules.all.iter().any(|rule| rule.class != Class::Computed))
    }

    fn covering(&self, kind: &str, path: &str) -> Rules<'p> {
        self.with_type(kind, |ForType { all, by_path }| {
            let covers = |rule: &&Rule| rule.attributes.iter().any(|glob| glob.covers(path));
            Rc::clone(
                by_path
                    .entry(path.to_owned())
                    .or_insert_with(|| all.iter().copied().filter(covers).collect()),
            )
        })
    }

    pub fn find(&self, kind: &str, diff: &Diff<'_>, edit: &Edit<'_>) -> Option<&'p Rule> {
        let path = edit.path.dotted();
        self.covering(kind, &path).iter().copied().find(|rule| fits(rule, &path, diff, edit))
    }
}

fn fits(rule: &Rule, path: &str, diff: &Diff<'_>, edit: &Edit<'_>) -> bool {
    let new_text = || edit.after.as_str().unwrap_or(edit.after.text().into());
    rule.when.is_none_or(|when| happens(when, rule, path, edit))
        && rule.to.as_ref().is_none_or(|glob| glob.matches(&new_text()))
        && hold(&rule.before, &diff.before)
        && hold(&rule.after, &diff.after)
        && (rule.block.is_empty() || edit.block.iter().any(|block| hold(&rule.block, &block.object())))
        && rule
            .alongside
            .as_ref()
            .is_none_or(|other| diff.edits.iter().any(|edit| edit.path.attribute() == other))
}

fn happens(when: When, rule: &Rule, path: &str, edit: &Edit<'_>) -> bool {
    let whole = |kind| edit.kind == kind && rule.attributes.iter().any(|glob| glob.matches(path));
    let numbers = edit.before.as_number().zip(edit.after.as_number());
    match when {
        When::Added => whole(EditKind::Added),
        When::Removed => whole(EditKind::Removed),
        When::Detached => whole(EditKind::Detached),
        When::Recreated => whole(EditKind::Recreated),
        When::Unknown => whole(EditKind::Unknown),
        When::Set => edit.before.is_null() && matches!(edit.path.steps.last(), Some(Step::Key(_))),
        When::Increased => numbers.is_some_and(|(before, after)| after > before),
        When::Decreased => numbers.is_some_and(|(before, after)| after < before),
        When::Tightened => edit.after.as_number().is_some_and(|after| {
            after >= 0.0 && edit.before.as_number().is_none_or(|before| before < 0.0 || after < before)
        }),
    }
}

fn hold(conditions: &Conditions, object: &Object<'_>) -> bool {
    let equals = |actual: Json<'_>, wanted: &serde_json::Value| {
        serde_json::from_str::<serde_json::Value>(actual.text()).is_ok_and(|actual| actual == *wanted)
    };
    conditions.iter().all(|(name, wanted)| equals(object.get(name), wanted))
}
