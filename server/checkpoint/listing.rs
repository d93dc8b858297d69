//! All that a checkpoint holds, as a list from which a copy of the project is written.

use std::{collections::BTreeMap, fs, path::Path};

use rayon::prelude::*;

use super::{
    Hash, Progress, Project, Update, Version, folders_above,
    tree::{Item, join},
};
use crate::{
    error::{Error, Result},
    platform,
};

/// By path, so a folder comes before what is in it.
pub struct Listing(BTreeMap<String, Item>);

impl Listing {
    /// What the checkpoint leaves out: ignored, too large, or a repository's own.
    pub fn left_out(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, item)| matches!(item, Item::Skipped(_))).map(|(path, _)| path)
    }

    /// Nothing happens inside what is left out.
    pub fn set(&mut self, path: &str, version: Version) {
        if folders_above(path).any(|folder| matches!(self.0.get(folder), Some(Item::Skipped(_)))) {
            return;
        }
        let item = match version {
            Version::File { hash, mode } => Item::File { hash, mode },
            Version::Link { hash } => Item::Link { hash },
            Version::Absent => {
                self.0.remove(path);
                return;
            }
            Version::Unknown => return,
        };
        self.0.extend(folders_above(path).map(|folder| (folder.into(), Item::Folder { hash: Hash([0; 32]), mode: 0 })));
        self.0.insert(path.into(), item);
    }
}

impl Project {
    pub fn listing(&self, root: Hash) -> Result<Listing> {
        let (mut items, mut folders) = (BTreeMap::new(), vec![(String::new(), root)]);
        while let Some((folder, hash)) = folders.pop() {
            for (name, item) in self.database.tree(hash)?.0 {
                let path = join(&folder, &name);
                if let Item::Folder { hash, .. } = item {
                    folders.push((path.clone(), hash));
                }
                if !self.is_own(&self.root.join(&path)) {
                    items.insert(path, item);
                }
            }
        }
        Ok(Listing(items))
    }

    /// Into a folder that is new. The caller is in the store.
    pub fn write_copy(&self, listing: &Listing, folder: &Path, progress: &Progress) -> Result<()> {
        let failed = Error::io("write a copy of the project in", folder);
        fs::create_dir_all(folder).map_err(failed)?;
        for (path, _) in listing.0.iter().filter(|(_, item)| matches!(item, Item::Folder { .. })) {
            fs::create_dir(folder.join(path)).map_err(failed)?;
        }
        listing.0.par_iter().try_for_each(|(path, item)| {
            progress.check()?;
            let file = folder.join(path);
            match *item {
                Item::File { hash, mode } | Item::Rescue { hash, mode } => {
                    fs::write(&file, self.database.get(hash)?).and_then(|()| platform::set_mode(&file, mode))
                }
                Item::Link { hash } => {
                    platform::create_link(&String::from_utf8_lossy(&self.database.get(hash)?), &file)
                }
                Item::Folder { .. } | Item::Skipped(_) => Ok(()),
            }
            .map_err(failed)
        })
    }

    /// For a copy that goes: all that the store has of its folder. Its checkpoints are the original's.
    pub fn forget_copy(&self) -> Result<()> {
        let mut update = Update::default();
        update.add("DELETE FROM scanned_folders WHERE project = ?", [self.name().into()]);
        update.add("DELETE FROM made_links WHERE project = ?", [self.name().into()]);
        update.add("DELETE FROM runs WHERE project = ? AND NOT finished", [self.name().into()]);
        let (start, locks) = (self.lock_path("").into_os_string(), self.database.folder.join("locks"));
        for lock in fs::read_dir(locks).into_iter().flatten().flatten().map(|it| it.path()) {
            if lock.as_os_str().as_encoded_bytes().starts_with(start.as_encoded_bytes()) {
                let _ = fs::remove_dir_all(&lock).or_else(|_| fs::remove_file(&lock));
            }
        }
        self.database.commit(update)
    }
}
