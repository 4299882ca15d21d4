//! Layers come down in the reverse of their build order.

use std::path::{Path, PathBuf};

use super::session::Session;
use crate::cmdline::quote;
use crate::failure::{Failure, Kind, OrFail, Result};
use crate::plan::state::State;
use crate::stack::DEFAULT_WORKSPACE;
use crate::stack::configuration::has_configuration;
use crate::view::count;
use crate::view::progress::Spinner;

/// Refuses while a later layer holds resources, or cannot be checked.
pub fn check(session: &Session) -> Result<()> {
    let site = &session.site;
    let real = |layer: &PathBuf| layer.canonicalize().unwrap_or_else(|_| layer.clone());
    let layers: Vec<PathBuf> = site.policy.layers.iter().map(real).collect();
    // Terragrunt runs the engine in a copy below the layer's own folder.
    let folder = site
        .stack
        .directory
        .ancestors()
        .filter(|folder| folder.ends_with(".terragrunt-cache"))
        .last()
        .and_then(Path::parent);
    let here = folder.unwrap_or(&site.stack.directory);
    let later = layers.iter().position(|layer| layer == here).map_or(&[][..], |at| &layers[at + 1..]);
    if later.is_empty() {
        return Ok(());
    }

    let _spinner = Spinner::start("Checking the later layers");
    let own_workspaces = session.engine.workspaces()?;
    let mut obstacles = Vec::new();
    for layer in later.iter().rev() {
        let obstacle = match resources_in(session, layer, &own_workspaces) {
            Ok(0) => continue,
            Ok(resources) => format!("still holds {}", count(resources, "resource")),
            Err(failure) if failure.kind == Kind::Error => {
                format!("cannot be checked ({}); run `init` there", failure.summary)
            }
            Err(failure) => return Err(failure),
        };
        obstacles.push((layer, obstacle));
    }
    let Some((first, _)) = obstacles.first() else { return Ok(()) };
    let name = |layer: &Path| layer.file_name().unwrap_or(layer.as_os_str()).to_string_lossy().into_owned();
    let order: Vec<String> = later.iter().rev().map(|layer| name(layer)).chain([name(here)]).collect();
    let next = format!("tf {} destroy", quote(&format!("-chdir={}", first.display())));
    Err(Failure::refusal(format!("later layers are built on {}", name(here)), next)
        .details(obstacles.iter().map(|(layer, obstacle)| format!("{} {obstacle}", name(layer))))
        .detail(format!("tear down in this order: {}", order.join(", "))))
}

/// Counts the workspace of the same name, and any that has no namesake in this layer to rest on.
/// A layer without the same name does not follow this one's workspaces, so all of it counts.
fn resources_in(session: &Session, layer: &Path, own_workspaces: &[String]) -> Result<usize> {
    if !has_configuration(layer)? {
        return Err(Failure::error("it holds no configuration"));
    }
    let engine = session.engine.in_directory(layer);
    let selected = &session.site.stack.workspace;
    let theirs = engine.with_variable("TF_WORKSPACE", DEFAULT_WORKSPACE).workspaces()?;
    let rests_here =
        |name: &&String| *name == selected || !own_workspaces.contains(name) || !theirs.contains(selected);
    let resources_of = |workspace: &String| {
        let state = engine.with_variable("TF_WORKSPACE", workspace).pull_state(&[])?;
        Ok(State::parse(&state).or_cannot("read the state of", layer)?.addresses().count())
    };
    theirs.iter().filter(rests_here).map(resources_of).sum()
}
