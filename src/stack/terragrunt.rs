//! Terragrunt runs the engine in a copy of each unit, below the unit's own folder.

use std::path::{Path, PathBuf};

const CACHE: &str = ".terragrunt-cache";
const UNIT_FILE: &str = "terragrunt.hcl";
/// Two hashes, then the module's place in its source.
const DEEPEST_COPY: usize = 8;

/// The unit that `folder` is a copy of, or lies in a copy of.
pub fn unit_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().filter(|folder| folder.ends_with(CACHE)).last()?.parent()
}

pub fn is_unit(folder: &Path) -> bool {
    folder.join(UNIT_FILE).is_file()
}

/// Where Terragrunt last ran the engine for `unit`.
pub fn latest_copy(unit: &Path) -> Option<PathBuf> {
    let mut level = vec![unit.join(CACHE)];
    let mut copies = Vec::new();
    for _ in 0..DEEPEST_COPY {
        let entries = level.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let folders = entries
            .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
            .map(|entry| entry.path());
        let (found, below): (Vec<_>, Vec<_>) =
            folders.filter(|path| path.is_dir()).partition(|path| is_unit(path));
        copies.extend(found);
        level = below;
    }
    copies
        .into_iter()
        .max_by_key(|copy| copy.join(UNIT_FILE).metadata().and_then(|file| file.modified()).ok())
}
