//! A differential test of the grammar: whenever the real engine would change something, `tf` has seen it coming.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{Lab, Run};

engines! { whatever_changes_state_is_guarded, splits_variables_as_the_engine_does }

/// Set `GRAMMAR_CASES` for a longer run.
fn samples<T: std::fmt::Debug>(strategy: impl Strategy<Value = T>, usual: usize) -> Vec<T> {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(2), ..Config::default() });
    let count = std::env::var("GRAMMAR_CASES").map_or(usual, |count| count.parse().unwrap());
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

#[derive(Debug)]
struct Line {
    words: Vec<&'static str>,
    variables: Vec<(&'static str, String)>,
}

/// A line that changes state, with words inserted and a stretch of it moved into a variable.
fn lines() -> impl Strategy<Value = Line> {
    let changing = select(vec![
        vec!["apply", "-auto-approve"],
        vec!["apply", "saved"],
        vec!["destroy", "--auto-approve=1"],
        vec!["apply", "-var", "size=x", "-auto-approve"],
        vec!["state", "rm", "terraform_data.db"],
        vec!["state", "remove", "terraform_data.db"],
        vec!["taint", "terraform_data.db"],
    ]);
    let noise = select(vec![
        "",
        "",
        "--",
        "-no-color",
        "-no-color",
        "-compact-warnings",
        "-lock=false",
        "-lock-timeout",
        "-help",
        "--h",
        "-v",
        "-chdir=.",
        "-var",
        "-",
        "plan",
        "state",
        "state list",
        "apply",
        "-concise",
        "-destroy=false",
        "-auto-approve=false",
        "-backup",
        "ls",
    ]);
    let name = select(vec![
        "TF_CLI_ARGS",
        "TF_CLI_ARGS",
        "TF_CLI_ARGS_",
        "TF_CLI_ARGS_apply",
        "TF_CLI_ARGS_state",
        "TF_CLI_ARGS_state_rm",
        "TF_CLI_ARGS_destroy",
    ]);
    let tail = select(vec![
        "", "", "", "; -help", " 2>x -v", " # -help", " | -help", " ''", "\\ -help", " \"-h\"", " `-help`",
    ]);
    let insertions = prop::collection::vec((noise, 0..6_usize), 0..3);
    (changing, insertions, 0..4_usize, 0..5_usize, name, tail).prop_map(
        |(mut words, insertions, start, length, name, tail)| {
            insertions.into_iter().for_each(|(word, at)| words.insert(at.min(words.len()), word));
            let start = start.min(words.len());
            let moved: Vec<String> =
                words.drain(start..words.len().min(start + length)).map(|word| format!("'{word}'")).collect();
            Line { words, variables: vec![(name, moved.join(" ") + tail)] }
        },
    )
}

fn run(lab: &Lab, program: &str, line: &Line) -> Run {
    let mut command = lab.command(&format!("exec {program} \"$@\""));
    command.arg("tf").args(&line.words).envs(line.variables.clone()).stdin(std::process::Stdio::null());
    command.output().unwrap().into()
}

fn whatever_changes_state_is_guarded(lab: &Lab) {
    lab.protected_pair().write("terraform.tfvars", "size = \"large\"").does("\"$ENGINE\" plan -out=saved");
    let state = lab.read("terraform.tfstate");
    let mut dangerous = 0;
    for line in samples(lines(), 250) {
        let ours = run(lab, "tf", &line);
        assert_eq!(lab.read("terraform.tfstate"), state, "tf let this through: {line:?}");
        // What tf passed to the engine has just been run by it.
        if lab.take_calls().iter().any(|call| !call.contains("state pull")) {
            continue;
        }
        let _ = run(lab, "\"$ENGINE\"", &line);
        if lab.read("terraform.tfstate") != state {
            dangerous += 1;
            assert_eq!(ours.code, 3, "the engine accepts {line:?}, and tf said: {}", ours.err);
            lab.write("terraform.tfstate", &state);
        }
    }
    assert!(dangerous >= 15, "only {dangerous} lines changed anything");
}

fn splits_variables_as_the_engine_does(lab: &Lab) {
    let piece = select(vec![
        "a", "n", "2", "é", " ", " ", "\t", "'", "\"", "\\", "`", "$", "$(", "(", ")", ";", ">", "<", "&",
        "|", "#", "=",
    ]);
    for pieces in samples(prop::collection::vec(piece, 1..8), 120) {
        let text = pieces.concat();
        let line = Line {
            words: vec!["version"],
            variables: vec![("TF_CLI_ARGS", text.clone()), ("TF_LOG", "info".to_owned())],
        };
        let log = run(lab, "\"$ENGINE\"", &line).err;
        let logged = log
            .lines()
            .find_map(|line| line.split_once("CLI command args: []string{\"version\"")?.1.strip_suffix('}'));
        let engines: Option<Vec<String>> = logged
            .map(|words| serde_json::from_str(&format!("[{}]", words.trim_start_matches(','))).unwrap());
        assert_eq!(tf::cmdline::split::split(&text).ok(), engines, "{text:?}");
    }
}
