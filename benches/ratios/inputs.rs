//! Stacks and plans of any size.

use std::io::{BufWriter, Write};

use serde_json::{Value, json};

use crate::measure::Bench;

/// Creates `machines` stand-in VMs whose every later read takes `latency` ms. `-var note=` edits the first `edited`.
pub fn cluster(bench: &Bench, folder: &str, machines: usize, edited: usize, latency: usize) {
    let configuration = |latency: usize| {
        format!(
            r#"terraform {{
              required_providers {{ vsphere = {{ source = "example.com/test/vsphere" }} }}
            }}
            provider "vsphere" {{
              inventory       = "inventory"
              read_latency_ms = {latency}
            }}
            variable "note" {{ default = "node" }}
            resource "vsphere_virtual_machine" "node" {{
              count      = {machines}
              name       = "node-${{count.index}}"
              annotation = count.index < {edited} ? var.note : "node"
              disk {{
                label = "disk0"
                size  = 20
              }}
              network_interface {{ network_id = "network-1" }}
            }}"#
        )
    };
    bench.write(&format!("{folder}/main.tf"), configuration(0));
    bench.run(&format!("ENGINE -chdir={folder} init"));
    bench.run(&format!("ENGINE -chdir={folder} apply -auto-approve"));
    bench.write(&format!("{folder}/main.tf"), configuration(latency));
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// Machines as the real provider describes them; one in this many changes.
    Machines(usize),
    /// Many small objects; one in this many changes.
    Records(usize),
    /// Machines that are all deleted.
    Teardown,
}

/// Writes `show -json` output of about `megabytes`, with each object in all the places that the engine puts it.
pub fn plan(bench: &Bench, name: &str, shape: Shape, megabytes: f64) {
    let captured = |name: &str| -> Value {
        let path = format!("{}/tests/fixtures/vsphere/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let plan: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        plan["resource_changes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["change"]["actions"][0] != "no-op")
            .unwrap()["change"]
            .clone()
    };
    let record = |actions: Value, value: &str| {
        let values = |value: &str| json!({"id": "Z0123456789_host_A", "name": "host.example.com", "records": [value], "ttl": 300, "type": "A"});
        json!({"actions": actions, "before": values("192.0.2.1"), "after": values(value), "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {}})
    };
    let (kind, every, changes) = match shape {
        Shape::Machines(every) => {
            let edits = [
                "annotation",
                "grow-no-hot-add",
                "disk-removed",
                "import-drift",
                "network-change",
                "replace-template",
                "guestinfo-default-reboot",
            ];
            ("vsphere_virtual_machine", every, edits.map(captured).to_vec())
        }
        Shape::Teardown => ("vsphere_virtual_machine", 1, vec![captured("destroy")]),
        Shape::Records(every) => (
            "aws_route53_record",
            every,
            vec![record(json!(["update"]), "192.0.2.2"), record(json!(["delete", "create"]), "192.0.2.3")],
        ),
    };
    let mut idle = changes[0].clone();
    (idle["actions"], idle["after"]) = (json!(["no-op"]), idle["before"].clone());
    let (values, idle, changes) =
        (idle["before"].to_string(), idle.to_string(), Vec::from_iter(changes.iter().map(Value::to_string)));

    let head = |index: usize| {
        format!(
            r#""address":"module.site[\"site-{}\"].{kind}.this[{index}]","mode":"managed","type":"{kind}","name":"this","index":{index}"#,
            index % 97
        )
    };
    let entry = if every == 1 { changes[0].len() } else { idle.len() };
    let count =
        (megabytes * 1e6 / (2 * values.len() + entry + 3 * head(1000).len() + 40) as f64).ceil() as usize;
    let mut out = BufWriter::new(std::fs::File::create(bench.path(name)).unwrap());
    let mut list = |opening: &str, field: &str, text: &dyn Fn(usize) -> String| {
        out.write_all(opening.as_bytes()).unwrap();
        (0..count).for_each(|index| {
            write!(
                out,
                r#"{}{{{},"{field}":{}}}"#,
                if index == 0 { "" } else { "," },
                head(index),
                text(index)
            )
            .unwrap()
        });
    };
    list(r#"{"format_version":"1.2","planned_values":{"root_module":{"resources":["#, "values", &|_| {
        values.clone()
    });
    list(r#"]}},"resource_changes":["#, "change", &|index| {
        if index % every == 0 { changes[index / every % changes.len()].clone() } else { idle.clone() }
    });
    list(r#"],"prior_state":{"values":{"root_module":{"resources":["#, "values", &|_| values.clone());
    out.write_all(b"]}}}}").unwrap();
}
