//! Plan JSON to review without an engine: captured from the real provider, or built here.

use serde_json::{Value, json};

use crate::support::{Lab, PROJECT, Run};

pub fn captured(name: &str) -> Value {
    let path = format!("{PROJECT}/tests/fixtures/vsphere/{name}.json");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn plan_of(changes: impl IntoIterator<Item = Value>) -> Value {
    json!({"format_version": "1.2", "resource_changes": Vec::from_iter(changes)})
}

/// The type is taken from the address, whose keys therefore must hold no dot.
pub fn change(address: &str, actions: &[&str], before: Value, after: Value) -> Value {
    let kind = address.rsplit('.').nth(1).unwrap();
    json!({"address": address, "type": kind, "change": {"actions": actions, "before": before, "after": after}})
}

pub fn update(address: &str, before: Value, after: Value) -> Value {
    change(address, &["update"], before, after)
}

/// `base` with `patch` laid over it. Keys such as `/disk/0/size` reach inside.
pub fn patched(base: &Value, patch: &Value) -> Value {
    let mut patched = base.clone();
    for (key, value) in patch.as_object().unwrap() {
        match key.rsplit_once('/') {
            Some((parent, name)) => patched.pointer_mut(parent).unwrap()[name] = value.clone(),
            None => patched[key] = value.clone(),
        }
    }
    patched
}

/// A machine as the real provider describes it: two disks, two cards, no hot-add.
pub fn machine() -> Value {
    captured("annotation")["resource_changes"][0]["change"]["before"].clone()
}

/// A lab whose engine is never needed.
pub fn desk() -> Lab {
    let lab = Lab::new("terraform");
    lab.does("rm -r \"$LAB/engine\"");
    lab
}

impl Lab {
    pub fn audit(&self, plan: &Value, flags: &str) -> Run {
        self.write("plan.json", plan.to_string()).run(&format!("tf audit {flags} plan.json"))
    }

    pub fn review(&self, plan: &Value) -> Value {
        self.audit(plan, "--format json").json()
    }
}

/// `class flag flag...` of one change in a review.
pub fn judgement(change: &Value) -> String {
    let flags = ["data_loss", "reboot", "reverts_drift"].into_iter().filter(|&flag| change[flag] == true);
    let class = change["class"].as_str().or(change["action"].as_str());
    class.into_iter().chain(flags).collect::<Vec<_>>().join(" ")
}
