//! The scripts in `hooks/`, run against a recording `kubectl` and real git repositories.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const KUBERNETES_HOOKS: [(&str, &str); 5] = [
    ("kube-api-health", "pre_apply"),
    ("etcd-health", "pre_apply"),
    ("drain-nodes", "pre_apply"),
    ("uncordon-nodes", "post_apply"),
    ("cloud-leftovers", "pre_apply"),
];

fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn tool(name: &str) -> PathBuf {
    let path = repository_file(".tools/bin").join(name);
    assert!(path.exists(), "{name} is missing: run scripts/tools test");
    path
}

/// A scratch folder whose `bin` is the whole `PATH`, so that no real `kubectl` can be reached.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        fs::create_dir(sandbox.path("bin")).unwrap();
        let utilities = "awk bash cat dirname git grep mktemp od paste rm sleep tr uniq";
        for name in utilities.split(' ') {
            sandbox.install(name, &on_path(name));
        }
        sandbox.install("jq", &tool("jq"));
        sandbox.install("kubectl", &repository_file("tests/fixtures/kubectl"));
        sandbox
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn install(&self, name: &str, program: &Path) {
        symlink(program, self.path("bin").join(name)).unwrap();
    }

    fn uninstall(&self, name: &str) {
        fs::remove_file(self.path("bin").join(name)).unwrap();
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", self.path("bin"))
            .env("HOME", self.0.path());
        command
    }
}

fn on_path(name: &str) -> PathBuf {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join(name))
        .find(|candidate| candidate.is_file())
        .unwrap_or_else(|| panic!("{name} is not on PATH"))
}

#[must_use]
struct Run(Output);

impl Run {
    fn said(&self) -> String {
        String::from_utf8_lossy(&[&self.0.stdout[..], &self.0.stderr[..]].concat()).into_owned()
    }

    #[track_caller]
    fn passes_quietly(self) {
        assert_eq!((self.0.status.code(), &*self.said()), (Some(0), ""));
    }

    #[track_caller]
    fn fails_saying(self, expected: &str) {
        let said = self.said();
        assert_eq!(self.0.status.code(), Some(1), "{said}");
        assert!(said.contains(expected), "no {expected:?} in: {said}");
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}

/// What `kubectl` will answer, and what `tf` will hand to the hook.
struct Cluster {
    sandbox: Sandbox,
    replies: usize,
    review: String,
    settings: Vec<(&'static str, &'static str)>,
}

impl Cluster {
    fn facing(changes: &[Value]) -> Self {
        let review = json!({"format_version": "1.0", "verdict": "review", "destroys_stack": false, "changes": changes});
        Self {
            sandbox: Sandbox::new(),
            replies: 0,
            review: review.to_string(),
            settings: vec![("TF_GUARD_HEALTH_INTERVAL", "0")],
        }
    }

    fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.settings.push((name, value));
        self
    }

    fn in_a_targeted_destroy(self) -> Self {
        self.with("TF_GUARD_MODE", "destroy")
    }

    /// Leaves the mode normal, as when every resource is taken out of the code.
    fn destroying_the_stack(mut self) -> Self {
        let mut review: Value = serde_json::from_str(&self.review).unwrap();
        review["destroys_stack"] = json!(true);
        self.review = review.to_string();
        self
    }

    fn reply(mut self, pattern: &str, status: u8, stdout: &str, stderr: &str) -> Self {
        self.replies += 1;
        fs::create_dir_all(self.last_reply()).unwrap();
        let status = status.to_string();
        for (file, content) in
            [("pattern", pattern), ("status", &status), ("stdout", stdout), ("stderr", stderr)]
        {
            fs::write(self.last_reply().join(file), content).unwrap();
        }
        self
    }

    fn last_reply(&self) -> PathBuf {
        self.sandbox.path(format!("replies/{:02}", self.replies))
    }

    fn once(self) -> Self {
        fs::write(self.last_reply().join("once"), "").unwrap();
        self
    }

    fn answers(self, pattern: &str, stdout: &str) -> Self {
        self.reply(pattern, 0, stdout, "")
    }

    fn lists(self, resource: &str, items: &[Value]) -> Self {
        let list = json!({ "items": items }).to_string();
        self.answers(&format!("get {resource}"), &list)
    }

    fn refuses(self, pattern: &str, stderr: &str) -> Self {
        self.reply(pattern, 1, "", stderr)
    }

    fn accepts_the_rest(self) -> Self {
        self.answers("", "done\n")
    }

    fn run(&self, hook: &str, phase: &str) -> Run {
        let review = self.sandbox.path("review.json");
        fs::write(&review, &self.review).unwrap();
        let mut command = self.sandbox.command(repository_file("hooks").join(hook));
        command
            .env("KUBECTL_STAGE", self.sandbox.path(""))
            .env("TF_GUARD_HOOK", phase)
            .env("TF_GUARD_MODE", "normal")
            .envs(self.settings.iter().copied())
            .stdin(File::open(review).unwrap());
        Run(command.output().unwrap())
    }

    fn before(&self, hook: &str) -> Run {
        self.run(hook, "pre_apply")
    }

    fn after(&self, hook: &str) -> Run {
        self.run(hook, "post_apply")
    }

    fn calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.sandbox.path("calls")).unwrap_or_default();
        calls
            .lines()
            .map(|call| call.replace("--request-timeout=20s\t", ""))
            .map(|call| call.replace('\t', " "))
            .collect()
    }

    fn calls_other_than_get(&self) -> Vec<String> {
        let mut calls = self.calls();
        calls.retain(|call| !call.starts_with("get "));
        calls
    }
}

fn change(kind: &str, action: &str, name: Option<&str>, disruptive: bool) -> Value {
    json!({
        "address": format!("{kind}.this"),
        "type": kind,
        "action": action,
        "name": name,
        "disruptive": disruptive,
    })
}

fn disrupted(action: &str, name: &str) -> Value {
    change("vsphere_virtual_machine", action, Some(name), true)
}

fn created(name: &str) -> Value {
    change("vsphere_virtual_machine", "create", Some(name), false)
}

/// A disruption of no machine, which is enough to have health checked.
fn bystander() -> Value {
    change("dns_a_record_set", "replace", Some("cp-2"), true)
}

/// Plans that may go ahead while cp-2 is down and cp-1 is up.
fn repairs_of_cp_2() -> [Vec<Value>; 4] {
    [
        vec![disrupted("replace", "cp-2")],
        vec![disrupted("replace", "CP-2.lab.test"), disrupted("delete", "bastion")],
        vec![created("cp-2"), bystander()],
        vec![disrupted("replace", "cp-2"), change("aws_instance", "create", None, false)],
    ]
}

/// Plans that may not.
fn non_repairs_of_cp_2() -> [Vec<Value>; 8] {
    [
        vec![bystander()],
        vec![disrupted("update", "cp-2")],
        vec![disrupted("delete", "cp-2")],
        vec![disrupted("replace", "cp-1")],
        vec![disrupted("replace", "cp-*"), created("cp-20"), created("")],
        vec![disrupted("replace", "cp-2"), disrupted("update", "cp-1")],
        vec![created("cp-2"), disrupted("delete", "cp-1")],
        vec![disrupted("replace", "cp-2"), change("aws_instance", "delete", None, true)],
    ]
}

fn node_with_readiness(name: &str, status: &str) -> Value {
    json!({
        "metadata": {"name": name},
        "spec": {},
        "status": {"conditions": [
            {"type": "DiskPressure", "status": "True"},
            {"type": "Ready", "status": status},
        ]},
    })
}

fn node(name: &str) -> Value {
    node_with_readiness(name, "True")
}

fn cordoned_node(name: &str) -> Value {
    let mut node = node(name);
    node["spec"]["unschedulable"] = json!(true);
    node
}

mod every_kubernetes_hook {
    use super::*;

    fn losing_a_node_and_a_cluster() -> Cluster {
        let cluster = change("aws_eks_cluster", "delete", Some("prod"), true);
        Cluster::facing(&[disrupted("replace", "cp-1"), cluster]).with("TF_GUARD_HEALTH_WAIT", "0")
    }

    #[test]
    fn fails_without_kubectl_or_jq() {
        for program in ["kubectl", "jq"] {
            let cluster = losing_a_node_and_a_cluster();
            cluster.sandbox.uninstall(program);
            for (hook, phase) in KUBERNETES_HOOKS {
                let message = format!("{hook}: {program} is not on PATH");
                cluster.run(hook, phase).fails_saying(&message);
            }
        }
    }

    #[test]
    fn fails_when_kubectl_fails() {
        let cluster = losing_a_node_and_a_cluster().refuses("", "noise\nconnection refused\n");
        for (hook, phase) in KUBERNETES_HOOKS {
            cluster.run(hook, phase).fails_saying("connection refused");
        }
    }

    #[test]
    fn fails_when_kubectl_prints_no_list() {
        for printed in ["<html>", "", "{}"] {
            let cluster = losing_a_node_and_a_cluster().answers("", printed);
            for (hook, phase) in KUBERNETES_HOOKS {
                cluster.run(hook, phase).fails_saying("jq failed");
            }
        }
    }

    #[test]
    fn fails_on_a_review_it_cannot_read() {
        let mut cluster = Cluster::facing(&[]);
        for review in [
            "",
            "{",
            "{}",
            r#"{"format_version":"2.0","destroys_stack":false,"changes":[]}"#,
            r#"{"format_version":"1.0","changes":[]}"#,
            r#"{"format_version":"1.0","destroys_stack":"true","changes":[]}"#,
        ] {
            cluster.review = review.to_owned();
            for (hook, phase) in KUBERNETES_HOOKS {
                cluster.run(hook, phase).fails_saying("no review");
            }
        }
        assert_eq!(cluster.calls(), [""; 0]);
    }

    #[test]
    fn lets_drift_be_recorded() {
        let cluster = losing_a_node_and_a_cluster().with("TF_GUARD_MODE", "refresh-only");
        for (hook, phase) in KUBERNETES_HOOKS {
            cluster.run(hook, phase).passes_quietly();
        }
        assert_eq!(cluster.calls(), [""; 0]);
    }

    #[test]
    fn checks_no_health_before_a_harmless_plan_or_after_the_stack_is_gone() {
        let harmless = Cluster::facing(&[created("cp-2"), change("aws_instance", "update", None, false)]);
        let gone = losing_a_node_and_a_cluster().destroying_the_stack();
        for hook in ["kube-api-health", "etcd-health"] {
            harmless.before(hook).passes_quietly();
            gone.after(hook).passes_quietly();
        }
        assert_eq!([harmless.calls(), gone.calls()].concat(), [""; 0]);
    }

    #[test]
    fn checks_health_after_a_targeted_destroy() {
        let cluster = Cluster::facing(&[disrupted("delete", "worker-1")])
            .in_a_targeted_destroy()
            .with("TF_GUARD_HEALTH_WAIT", "0")
            .refuses("", "connection refused");
        for hook in ["kube-api-health", "etcd-health"] {
            cluster.after(hook).fails_saying("connection refused");
        }
    }

    #[test]
    fn uses_the_chosen_context() {
        let cluster = losing_a_node_and_a_cluster()
            .with("TF_GUARD_KUBE_CONTEXT", "prod east")
            .refuses("--context=prod east ", "no such context");
        for (hook, phase) in KUBERNETES_HOOKS {
            cluster.run(hook, phase).fails_saying("no such context");
        }
    }

    #[test]
    fn says_when_it_is_listed_in_the_wrong_phase() {
        let cluster = losing_a_node_and_a_cluster();
        cluster.after("drain-nodes").fails_saying("to pre_apply");
        cluster.after("cloud-leftovers").fails_saying("to pre_apply");
        cluster.before("uncordon-nodes").fails_saying("to post_apply");
    }
}

mod kube_api_health {
    use super::*;

    const HOOK: &str = "kube-api-health";

    fn with_cp_2_down(changes: &[Value]) -> Cluster {
        let nodes = [node("cp-1"), node_with_readiness("cp-2", "Unknown")];
        Cluster::facing(changes).answers("/readyz", "ok").lists("nodes", &nodes)
    }

    #[test]
    fn passes_a_ready_cluster() {
        let cluster = Cluster::facing(&[bystander()])
            .answers("/readyz", "ok")
            .lists("nodes", &[node("cp-1"), cordoned_node("cp-2")]);
        cluster.before(HOOK).passes_quietly();
        let expected = ["get --raw=/readyz", "get nodes --output=json"];
        assert_eq!(cluster.calls(), expected);
    }

    #[test]
    fn refuses_an_unready_node_without_waiting() {
        let cluster = with_cp_2_down(&[bystander()]);
        cluster.before(HOOK).fails_saying("not Ready: cp-2;");
        assert_eq!(cluster.calls().len(), 2);
    }

    #[test]
    fn refuses_a_cluster_without_nodes() {
        let cluster = Cluster::facing(&[bystander()]).answers("/readyz", "ok");
        let cluster = cluster.lists("nodes", &[]);
        cluster.before(HOOK).fails_saying("no nodes");
    }

    #[test]
    fn waits_for_health_after_an_apply() {
        let cluster = Cluster::facing(&[bystander()])
            .refuses("/readyz", "connection refused")
            .once()
            .answers("/readyz", "ok")
            .lists("nodes", &[node_with_readiness("cp-1", "False")])
            .once()
            .lists("nodes", &[node("cp-1")]);
        cluster.after(HOOK).passes_quietly();
        assert_eq!(cluster.calls().len(), 5);
    }

    #[test]
    fn stops_waiting_at_the_limit() {
        with_cp_2_down(&[disrupted("replace", "cp-2")])
            .with("TF_GUARD_HEALTH_WAIT", "1")
            .with("TF_GUARD_HEALTH_INTERVAL", "600")
            .after(HOOK)
            .fails_saying("after 1s, these nodes are not Ready: cp-2;");
    }

    #[test]
    fn does_not_wait_for_what_was_deleted() {
        let shrunk = with_cp_2_down(&[disrupted("delete", "cp-2")]);
        shrunk.after(HOOK).passes_quietly();
    }

    #[test]
    fn tolerates_an_unready_node_only_before_its_repair() {
        for plan in repairs_of_cp_2() {
            let cluster = with_cp_2_down(&plan).with("TF_GUARD_HEALTH_WAIT", "0");
            cluster.before(HOOK).passes_quietly();
            cluster.after(HOOK).fails_saying("not Ready: cp-2;");
        }
        for plan in non_repairs_of_cp_2() {
            with_cp_2_down(&plan).before(HOOK).fails_saying("not Ready: cp-2;");
        }
    }

    #[test]
    fn lets_a_repair_excuse_no_other_node() {
        let down = ["cp-1.east", "cp-1.west", "cp-2", "cp-3"].map(|name| node_with_readiness(name, "False"));
        Cluster::facing(&[disrupted("replace", "cp-1"), disrupted("replace", "cp-2")])
            .answers("/readyz", "ok")
            .lists("nodes", &down)
            .before(HOOK)
            .fails_saying("not Ready: cp-1.east, cp-1.west, cp-3;");
    }

    #[test]
    fn rejects_a_limit_that_is_not_seconds() {
        let cluster = Cluster::facing(&[bystander()]).with("TF_GUARD_HEALTH_WAIT", "5m");
        cluster.after(HOOK).fails_saying("not a number of seconds");
    }
}

mod etcd_health {
    use super::*;

    const HOOK: &str = "etcd-health";

    fn pod(name: &str) -> Value {
        json!({"metadata": {"name": name}, "status": {"phase": "Running"}})
    }

    fn member(name: &str) -> Value {
        json!({"name": name, "clientURLs": [format!("https://{name}.test:2379")]})
    }

    fn three_members() -> Vec<Value> {
        ["cp-1", "cp-2", "cp-3"].map(member).into()
    }

    impl Cluster {
        fn has_etcd(self, members: &[Value]) -> Self {
            self.lists("pods", &[pod("etcd-cp-1"), pod("etcd-cp-2")])
                .answers("member list", &json!({ "members": members }).to_string())
        }

        fn reports_health(self, health: [bool; 3]) -> Self {
            let report: Value = std::iter::zip(three_members(), health)
                .map(|(member, up)| json!({"endpoint": member["clientURLs"][0], "health": up}))
                .collect();
            let status = health.contains(&false).into();
            self.reply("endpoint health --cluster", status, &report.to_string(), "")
        }
    }

    #[test]
    fn passes_when_every_member_is_healthy() {
        let cluster = Cluster::facing(&[bystander()]).has_etcd(&three_members());
        let cluster = cluster.reports_health([true; 3]);
        cluster.before(HOOK).passes_quietly();
        assert!(cluster.calls()[1].contains("--cacert=/etc/kubernetes/pki/etcd/ca.crt"));
    }

    #[test]
    fn refuses_a_bare_quorum() {
        Cluster::facing(&[bystander()])
            .has_etcd(&three_members())
            .reports_health([true, false, true])
            .before(HOOK)
            .fails_saying("not healthy: cp-2;");
    }

    #[test]
    fn tolerates_an_unhealthy_member_only_before_its_repair() {
        let with_cp_2_down = |plan: &[Value]| {
            Cluster::facing(plan).has_etcd(&three_members()).reports_health([true, false, true])
        };
        for plan in repairs_of_cp_2() {
            let cluster = with_cp_2_down(&plan).with("TF_GUARD_HEALTH_WAIT", "0");
            cluster.before(HOOK).passes_quietly();
            cluster.after(HOOK).fails_saying("not healthy: cp-2;");
        }
        for plan in non_repairs_of_cp_2() {
            with_cp_2_down(&plan).before(HOOK).fails_saying("not healthy: cp-2;");
        }
    }

    #[test]
    fn lets_a_repair_excuse_no_other_member() {
        let mut members = three_members();
        members.push(json!({"peerURLs": ["https://cp-4.test:2380"]}));
        Cluster::facing(&[disrupted("replace", "cp-2")])
            .has_etcd(&members)
            .reports_health([true, false, false])
            .before(HOOK)
            .fails_saying("not healthy: cp-3, https://cp-4.test:2380;");
    }

    #[test]
    fn matches_an_rke2_member_without_its_suffix() {
        let mut rke2 = pod("etcd-cp-1");
        rke2["spec"] = json!({"volumes": [{"hostPath": {"path": "/var/lib/rancher/rke2/server/db/etcd"}}]});
        let mut members = three_members();
        members[1]["name"] = json!("cp-2-8a3f2c1d");
        let repair = || Cluster::facing(&[disrupted("replace", "cp-2")]);
        let run =
            |cluster: Cluster| cluster.has_etcd(&members).reports_health([true, false, true]).before(HOOK);
        run(repair().lists("pods", &[rke2])).passes_quietly();
        run(repair()).fails_saying("not healthy: cp-2-8a3f2c1d;");
    }

    #[test]
    fn refuses_a_learner_and_a_member_that_never_started() {
        let mut members = three_members();
        members[2]["isLearner"] = json!(true);
        members.push(json!({"peerURLs": ["https://cp-4.test:2380"]}));
        Cluster::facing(&[bystander()])
            .has_etcd(&members)
            .reports_health([true; 3])
            .before(HOOK)
            .fails_saying("not healthy: cp-3, https://cp-4.test:2380;");
    }

    #[test]
    fn asks_the_next_pod_when_one_does_not_answer() {
        Cluster::facing(&[bystander()])
            .refuses("pod/etcd-cp-1", "error dialing backend")
            .has_etcd(&three_members())
            .reports_health([false, true, true])
            .before(HOOK)
            .fails_saying("not healthy: cp-1;");
    }

    #[test]
    fn refuses_when_no_pod_answers_or_exists() {
        let silent = Cluster::facing(&[bystander()]).has_etcd(&three_members());
        let silent = silent.refuses("endpoint health", "deadline exceeded");
        silent.before(HOOK).fails_saying("deadline exceeded");
        let absent = Cluster::facing(&[bystander()]).lists("pods", &[]);
        absent.before(HOOK).fails_saying("no running pod");
    }

    #[test]
    fn waits_for_a_member_to_return_after_an_apply() {
        let cluster = Cluster::facing(&[bystander()])
            .has_etcd(&three_members())
            .reports_health([true, false, true])
            .once()
            .reports_health([true; 3]);
        cluster.after(HOOK).passes_quietly();
        assert_eq!(cluster.calls().len(), 6);
    }

    #[test]
    fn takes_certificates_from_settings_then_from_the_distribution() {
        let mut rke2 = pod("etcd-cp-1");
        rke2["spec"] = json!({"containers": [
            {"command": ["etcd", "--config-file=/var/lib/rancher/rke2/server/db/etcd/config"]},
        ]});
        let cluster = Cluster::facing(&[bystander()])
            .with("TF_GUARD_ETCD_KEY", "/keys/own.key")
            .lists("pods", &[rke2])
            .has_etcd(&three_members())
            .reports_health([true; 3]);
        cluster.before(HOOK).passes_quietly();
        let expected = "rke2/server/tls/etcd/server-client.crt --key=/keys/own.key";
        assert!(cluster.calls()[1].contains(expected));
    }
}

mod drain_nodes {
    use super::*;

    const HOOK: &str = "drain-nodes";
    const DRAIN: &str = "drain --timeout=240s --ignore-daemonsets --delete-emptydir-data --";

    fn three_nodes(changes: &[Value]) -> Cluster {
        let nodes = [node("cp-1"), node("cp-10"), node("cp-2.lab.test")];
        Cluster::facing(changes).lists("nodes", &nodes)
    }

    #[test]
    fn cordons_every_disrupted_node_before_draining_any() {
        let changes = [disrupted("replace", "cp-1"), disrupted("update", "CP-2")];
        let cluster = three_nodes(&changes).accepts_the_rest();
        cluster.before(HOOK).passes_quietly();
        let expected = [
            "annotate --overwrite -- node/cp-1 tf-guard/cordoned=true",
            "cordon -- cp-1",
            "annotate --overwrite -- node/cp-2.lab.test tf-guard/cordoned=true",
            "cordon -- cp-2.lab.test",
            &format!("{DRAIN} cp-1"),
            &format!("{DRAIN} cp-2.lab.test"),
        ];
        assert_eq!(cluster.calls_other_than_get(), expected);
    }

    #[test]
    fn skips_live_changes_other_types_and_machines_that_are_not_nodes() {
        let cluster = three_nodes(&[
            change("vsphere_virtual_machine", "update", Some("cp-1"), false),
            change("dns_a_record_set", "replace", Some("cp-1"), true),
            disrupted("delete", "bastion"),
        ]);
        cluster.before(HOOK).passes_quietly();
        assert_eq!(cluster.calls(), ["get nodes --output=json"]);
    }

    #[test]
    fn treats_odd_names_as_plain_text() {
        let names = ["--all", "cp-*", "cp-.", "", "a \"b\" $HOME", "cp-1\ncp-10"];
        let cluster = three_nodes(&names.map(|name| disrupted("delete", name)));
        cluster.before(HOOK).passes_quietly();
        assert_eq!(cluster.calls(), ["get nodes --output=json"]);
    }

    #[test]
    fn follows_its_settings_and_leaves_an_earlier_cordon_unmarked() {
        let cluster = Cluster::facing(&[change("libvirt_domain", "delete", Some("cp-1"), true)])
            .with("TF_GUARD_MACHINE_TYPES", "proxmox_vm_qemu libvirt_domain")
            .with("TF_GUARD_DRAIN_TIMEOUT", "30")
            .with("TF_GUARD_DRAIN_FLAGS", "--force")
            .lists("nodes", &[cordoned_node("cp-1")])
            .accepts_the_rest();
        cluster.before(HOOK).passes_quietly();
        let expected = ["drain --timeout=30s --force -- cp-1"];
        assert_eq!(cluster.calls_other_than_get(), expected);
    }

    #[test]
    fn refuses_a_machine_it_cannot_match_to_one_node() {
        three_nodes(&[change("vsphere_virtual_machine", "delete", None, true)])
            .before(HOOK)
            .fails_saying("which node runs on vsphere_virtual_machine.this");
        Cluster::facing(&[disrupted("delete", "cp-1")])
            .lists("nodes", &[node("cp-1.east"), node("cp-1.west")])
            .before(HOOK)
            .fails_saying("several nodes (cp-1.east, cp-1.west)");
    }

    #[test]
    fn stops_at_the_first_drain_that_fails() {
        let cluster = three_nodes(&[disrupted("delete", "cp-1"), disrupted("delete", "cp-10")])
            .refuses("drain", "would violate the pod's disruption budget")
            .accepts_the_rest();
        let way_back = "kubectl uncordon cp-1 cp-10";
        cluster.before(HOOK).fails_saying(way_back);
        assert_eq!(cluster.calls().pop(), Some(format!("{DRAIN} cp-1")));
    }

    #[test]
    fn skips_the_drain_only_when_the_stack_and_every_node_go() {
        let changes = ["cp-1", "cp-10", "cp-2"].map(|name| disrupted("delete", name));
        let whole = three_nodes(&changes).destroying_the_stack();
        whole.before(HOOK).passes_quietly();
        assert_eq!(whole.calls_other_than_get(), [""; 0]);

        let targeted = three_nodes(&changes).in_a_targeted_destroy().accepts_the_rest();
        targeted.before(HOOK).passes_quietly();
        assert_eq!(targeted.calls().pop(), Some(format!("{DRAIN} cp-2.lab.test")));

        let part = three_nodes(&changes[..1]).destroying_the_stack();
        let part = part.accepts_the_rest();
        part.before(HOOK).passes_quietly();
        assert_eq!(part.calls().pop(), Some(format!("{DRAIN} cp-1")));
    }
}

mod uncordon_nodes {
    use super::*;

    const HOOK: &str = "uncordon-nodes";

    fn drained_node(name: &str) -> Value {
        let mut node = cordoned_node(name);
        node["metadata"]["annotations"] = json!({"tf-guard/cordoned": "true"});
        node
    }

    #[test]
    fn releases_only_the_surviving_nodes_that_were_drained_for_this_plan() {
        let changes = [
            disrupted("update", "rebooted"),
            disrupted("update", "cordoned-by-hand"),
            disrupted("delete", "deleted"),
        ];
        let nodes = [
            drained_node("rebooted"),
            cordoned_node("cordoned-by-hand"),
            drained_node("deleted"),
            drained_node("of-another-plan"),
        ];
        let cluster = Cluster::facing(&changes)
            .refuses("get nodes", "connection refused")
            .once()
            .lists("nodes", &nodes)
            .accepts_the_rest();
        cluster.after(HOOK).passes_quietly();
        let expected = ["uncordon -- rebooted", "annotate -- node/rebooted tf-guard/cordoned-"];
        assert_eq!(cluster.calls_other_than_get(), expected);
    }

    #[test]
    fn releases_the_drained_node_of_a_created_machine() {
        let cluster = Cluster::facing(&[created("cp-1"), created("cp-2")])
            .lists("nodes", &[drained_node("cp-1"), cordoned_node("cp-2"), drained_node("cp-3")])
            .accepts_the_rest();
        cluster.after(HOOK).passes_quietly();
        let expected = ["uncordon -- cp-1", "annotate -- node/cp-1 tf-guard/cordoned-"];
        assert_eq!(cluster.calls_other_than_get(), expected);
    }

    #[test]
    fn gives_the_command_when_it_cannot_uncordon() {
        Cluster::facing(&[disrupted("replace", "cp-1")])
            .lists("nodes", &[drained_node("cp-1")])
            .refuses("uncordon", "forbidden")
            .after(HOOK)
            .fails_saying("(forbidden); run: kubectl uncordon cp-1");
    }
}

mod cloud_leftovers {
    use super::*;

    const HOOK: &str = "cloud-leftovers";

    fn object(name: &str, service_type: &str) -> Value {
        json!({"metadata": {"namespace": "shop", "name": name}, "spec": {"type": service_type}})
    }

    fn emptied(cluster: Cluster) -> Cluster {
        cluster
            .lists("services", &[object("internal", "ClusterIP")])
            .lists("ingresses", &[])
            .lists("persistentvolumeclaims", &[])
            .answers("get customresourcedefinitions*--ignore-not-found", "")
    }

    fn being_destroyed() -> Cluster {
        Cluster::facing(&[]).destroying_the_stack()
    }

    #[test]
    fn ignores_a_targeted_destroy_of_a_worker() {
        let cluster = Cluster::facing(&[disrupted("delete", "worker-1")]).in_a_targeted_destroy();
        cluster.before(HOOK).passes_quietly();
        assert_eq!(cluster.calls(), [""; 0]);
    }

    #[test]
    fn lists_everything_that_would_be_left_behind() {
        let services = [object("web", "LoadBalancer"), object("db", "ClusterIP")];
        let run = being_destroyed()
            .lists("services", &services)
            .lists("ingresses", &[object("front", "")])
            .lists("persistentvolumeclaims", &[object("data", "")])
            .answers("get customresourcedefinitions", "nodepools.karpenter.sh")
            .lists("nodepools", &[json!({"metadata": {"name": "spot"}})])
            .before(HOOK);
        let expected = [
            "  LoadBalancer Service shop/web",
            "  Ingress shop/front",
            "  PersistentVolumeClaim shop/data",
            "  NodePool spot",
        ];
        assert_eq!(run.said().lines().skip(1).collect::<Vec<_>>(), expected);
        assert_eq!(run.0.status.code(), Some(1));
    }

    #[test]
    fn passes_an_emptied_cluster_without_karpenter() {
        let cluster = emptied(being_destroyed());
        cluster.before(HOOK).passes_quietly();
        assert_eq!(cluster.calls().len(), 4);
    }

    #[test]
    fn looks_only_when_a_cluster_is_deleted_or_replaced() {
        for (kind, action, looks) in [
            ("aws_eks_cluster", "delete", true),
            ("google_container_cluster", "replace", true),
            ("aws_eks_cluster", "update", false),
            ("aws_eks_cluster", "forget", false),
            ("aws_eks_addon", "delete", false),
        ] {
            let cluster = emptied(Cluster::facing(&[change(kind, action, None, true)]));
            cluster.before(HOOK).passes_quietly();
            assert_eq!(!cluster.calls().is_empty(), looks, "{action} {kind}");
        }
    }

    #[test]
    fn refuses_when_any_one_look_up_fails() {
        for resource in ["services", "ingresses", "persistent", "customresource"] {
            emptied(being_destroyed().refuses(&format!("get {resource}"), "forbidden"))
                .before(HOOK)
                .fails_saying(&format!("cannot list {resource}"));
        }
    }
}

mod pre_commit {
    use super::*;

    const STATE: &str = r#"{"version":4,"serial":1,"lineage":"a","resources":[]}"#;
    const CONFIGURATION: &str = r#"resource "terraform_data" "a" { input = "secret" }"#;
    const ENCRYPTION: &str = r#"
        key_provider "pbkdf2" "key" { passphrase = "only ever used in this test" }
        method "aes_gcm" "cipher" { keys = key_provider.pbkdf2.key }
        plan { method = method.aes_gcm.cipher }
        state { method = method.aes_gcm.cipher }
    "#;

    struct Repository(Sandbox);

    impl Repository {
        fn new() -> Self {
            let repository = Self(Sandbox::new());
            repository.git(&["init", "--quiet", "--template="]);
            fs::create_dir(repository.0.path(".git/hooks")).unwrap();
            let installed = repository.0.path(".git/hooks/pre-commit");
            symlink(repository_file("hooks/pre-commit"), installed).unwrap();
            repository
        }

        fn try_git(&self, arguments: &[&str]) -> Run {
            let mut git = self.0.command("git");
            git.env("GIT_CONFIG_NOSYSTEM", "1")
                .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
                .args(arguments);
            Run(git.output().unwrap())
        }

        fn git(&self, arguments: &[&str]) {
            let run = self.try_git(arguments);
            assert!(run.0.status.success(), "{}", run.said());
        }

        fn write(&self, name: &str, content: impl AsRef<[u8]>) {
            fs::write(self.0.path(name), content).unwrap();
        }

        fn stage(&self, name: &str, content: impl AsRef<[u8]>) {
            self.write(name, content);
            self.git(&["--literal-pathspecs", "add", "--", name]);
        }

        fn commit(&self) -> Run {
            self.try_git(&["commit", "--quiet", "--message=change"])
        }
    }

    struct Stack {
        sandbox: Sandbox,
        engine: &'static str,
        encryption: &'static str,
    }

    impl Stack {
        fn applied(engine: &'static str, encryption: &'static str) -> Self {
            let sandbox = Sandbox::new();
            fs::write(sandbox.path("main.tf"), CONFIGURATION).unwrap();
            let stack = Self { sandbox, engine, encryption };
            stack.run(&["plan", "-out=plan"]);
            stack.run(&["apply", "plan"]);
            stack
        }

        fn run(&self, arguments: &[&str]) -> Vec<u8> {
            let mut engine = self.sandbox.command(tool(self.engine));
            engine.env("CHECKPOINT_DISABLE", "1").env("TF_ENCRYPTION", self.encryption);
            let run = Run(engine.args(arguments).output().unwrap());
            assert!(run.0.status.success(), "{}", run.said());
            run.0.stdout
        }

        fn file(&self, name: &str) -> Vec<u8> {
            fs::read(self.sandbox.path(name)).unwrap()
        }
    }

    #[track_caller]
    fn assert_stopped_as(kind: &str, content: impl AsRef<[u8]>) {
        let repository = Repository::new();
        repository.stage("notes.txt", content);
        let expected = format!("notes.txt is {kind}");
        repository.commit().fails_saying(&expected);
    }

    #[test]
    fn stops_what_each_engine_writes() {
        for engine in ["terraform", "terraform-1.5", "tofu"] {
            let stack = Stack::applied(engine, "");
            assert_stopped_as("a saved plan", stack.file("plan"));
            assert_stopped_as("a state file", stack.file("terraform.tfstate"));
            assert_stopped_as("a plan as JSON", stack.run(&["show", "-json", "plan"]));
            assert_stopped_as("a state as JSON", stack.run(&["show", "-json"]));
        }
    }

    #[test]
    fn stops_encrypted_plans_and_state() {
        let stack = Stack::applied("tofu", ENCRYPTION);
        assert_stopped_as("an encrypted", stack.file("plan"));
        assert_stopped_as("an encrypted", stack.file("terraform.tfstate"));
    }

    #[test]
    fn stops_cut_off_state_and_backend_settings() {
        assert_stopped_as("a state file", &STATE[..STATE.len() - 5]);
        let backend = json!({
            "version": 3,
            "terraform_version": "1.15.5",
            "backend": {"type": "http", "config": {"password": "secret"}, "hash": 1},
        });
        assert_stopped_as("a backend's settings", backend.to_string());
    }

    #[test]
    fn stops_state_under_odd_names() {
        for name in ["-rf", " a b ", "two\nlines", "*", ":(top)x", "é\"'$HOME"] {
            let repository = Repository::new();
            repository.stage(name, STATE);
            repository.commit().fails_saying("is a state file");
        }
    }

    #[test]
    fn judges_the_staged_content_not_the_working_copy() {
        let repository = Repository::new();
        repository.stage("file", "harmless");
        repository.write("file", STATE);
        repository.commit().passes_quietly();
        repository.stage("file", STATE);
        repository.write("file", "harmless");
        repository.commit().fails_saying("file is a state file");
    }

    #[test]
    fn passes_files_that_only_resemble_plans() {
        let repository = Repository::new();
        repository.stage("tfplan.tf", CONFIGURATION);
        repository.stage("empty.tfstate", "");
        repository.stage("README.md", format!("State looks like {STATE}"));
        repository.stage("nested.json", format!(r#"{{"example":{STATE}}}"#));
        repository.stage("audit.json", r#"{"format_version":"1.0","changes":[]}"#);
        repository.commit().passes_quietly();
        repository.git(&["archive", "--output=source.zip", "HEAD"]);
        repository.git(&["add", "source.zip"]);
        repository.commit().passes_quietly();
    }

    #[test]
    fn passes_an_allowed_fixture_and_the_removal_of_state() {
        let repository = Repository::new();
        repository.stage(".gitattributes", "fixture.json tf-guard-allow\n");
        repository.stage("fixture.json", STATE);
        repository.commit().passes_quietly();
        repository.git(&["rm", "--quiet", "fixture.json", ".gitattributes"]);
        repository.commit().passes_quietly();
    }

    #[test]
    fn fails_without_jq() {
        let repository = Repository::new();
        repository.0.uninstall("jq");
        repository.stage("file", STATE);
        repository.commit().fails_saying("install jq");
    }
}
