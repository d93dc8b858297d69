//! The names in small ignored folders, kept to notice when a file leaves one: it may have moved into the project.

use std::{
    collections::BTreeMap,
    fs::Metadata,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::platform::CLOCK_TICK;

/// A folder with more is what a build or a package manager made.
const MAX_IN_ONE: usize = 500;
const MAX_IN_ALL: usize = 5_000;

/// What a move leaves as it is: a file's length, and when it was written.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Likeness(u64, Option<SystemTime>);

impl Likeness {
    pub fn of(file: &Metadata) -> Self {
        Self(file.len(), file.modified().ok())
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Listing {
    /// Each with its time, unless that was too recent to show a further change.
    #[serde(skip)]
    folders: Vec<(PathBuf, Option<SystemTime>)>,
    files: BTreeMap<String, Likeness>,
}

/// By path. `None` for one that is too large.
#[derive(Default, Serialize, Deserialize)]
pub struct IgnoredFolders(BTreeMap<String, Option<Listing>>);

impl Listing {
    fn read(root: &Path, folder: &str, limit: usize) -> Option<Self> {
        let (mut listing, settled) = (Self::default(), SystemTime::now() - CLOCK_TICK);
        for (count, entry) in walkdir::WalkDir::new(root.join(folder)).into_iter().flatten().enumerate() {
            if count >= limit {
                return None;
            }
            let Ok(metadata) = entry.path().symlink_metadata() else { continue };
            if metadata.is_dir() {
                listing.folders.push((entry.into_path(), metadata.modified().ok().filter(|&time| time < settled)));
            } else {
                let names = entry.path().strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy());
                listing.files.insert(Vec::from_iter(names).join("/"), Likeness::of(&metadata));
            }
        }
        Some(listing)
    }

    fn is_current(&self) -> bool {
        let time_of = |folder: &Path| folder.symlink_metadata().and_then(|it| it.modified()).ok();
        !self.folders.is_empty() && self.folders.iter().all(|(folder, time)| time.is_some() && *time == time_of(folder))
    }

    fn len(&self) -> usize {
        self.folders.len() + self.files.len()
    }
}

impl IgnoredFolders {
    /// Whether it is known what `folder` held at the last look.
    pub fn is_listed(&self, folder: &str) -> bool {
        self.0.get(folder).is_some_and(Option::is_some)
    }

    /// Looks at `folders`. Returns the files that have gone since the last look, or `None` if nothing has changed.
    pub fn look(&mut self, root: &Path, mut folders: Vec<&str>) -> Option<Vec<(String, Likeness)>> {
        folders.sort_by_key(|folder| (folder.matches('/').count(), *folder));
        let (mut before, mut room) = (std::mem::take(&mut self.0), MAX_IN_ALL);
        let (mut outdated, mut has_read) = (Vec::new(), false);
        for folder in folders {
            let listing = match before.remove(folder) {
                Some(known) if known.as_ref().is_none_or(Listing::is_current) => known,
                known => {
                    outdated.extend(known.flatten());
                    has_read = true;
                    Listing::read(root, folder, room.min(MAX_IN_ONE))
                }
            };
            room = room.saturating_sub(listing.as_ref().map_or(1, Listing::len));
            self.0.insert(folder.to_owned(), listing);
        }
        let has_changed = has_read || !before.is_empty();
        let files = outdated.into_iter().chain(before.into_values().flatten()).flat_map(|listing| listing.files);
        has_changed.then(|| files.filter(|(path, _)| root.join(path).symlink_metadata().is_err()).collect())
    }
}
