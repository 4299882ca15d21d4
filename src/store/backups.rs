//! Private copies of state, taken before a command rewrites it without a plan.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{Durability, Store, create_folder, entries, place_key, replace};
use crate::failure::Result;
use crate::stack::Stack;

/// For each directory and workspace.
const KEPT: usize = 20;

impl Store {
    pub fn back_up(&self, stack: &Stack, state: &[u8]) -> Result<PathBuf> {
        let folder = self.root.join("backups").join(place_key(&stack.directory, &stack.workspace));
        create_folder(&folder)?;
        let mut older: Vec<PathBuf> = entries(&folder).collect();
        older.sort_unstable();
        if let Some(same) =
            older.last().filter(|newest| std::fs::read(newest).is_ok_and(|bytes| bytes == state))
        {
            return Ok(same.clone());
        }
        let path = folder.join(format!("{}.tfstate", Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f")));
        replace(&path, state, Durability::Synced)?;
        for oldest in older.iter().rev().skip(KEPT - 1) {
            let _ = std::fs::remove_file(oldest);
        }
        Ok(path)
    }
}
