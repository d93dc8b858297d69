//! The session that the user last had before them in a root, so that a reload comes back to it.

use std::{
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use super::project_key;
use crate::{
    error::Result,
    store::{
        catalog::Summary,
        folder::{Scope, Storage},
    },
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InUse {
    pub path: PathBuf,
    /// Whether the session had a file. One that had none is made anew, with its `name`.
    pub saved: bool,
    pub name: Option<String>,
    /// When the user was known to be on it, in milliseconds.
    pub since: i64,
    /// The sessions that the user had left running then. Their messages are no sign of work elsewhere.
    pub left_running: Vec<PathBuf>,
}

fn file(data_folder: &Path, root: &Path) -> PathBuf {
    data_folder.join("in-use").join(project_key(root)).with_extension("json")
}

impl InUse {
    pub fn read(data_folder: &Path, root: &Path) -> Result<Option<Self>> {
        super::read(&file(data_folder, root))
    }

    pub fn write(&self, data_folder: &Path, root: &Path) -> Result<()> {
        super::write(&file(data_folder, root), self)
    }

    /// The session with the newest message, if that came after the user was last on this one.
    pub fn overtaken_by(&self, storage: &Storage) -> Option<PathBuf> {
        // A file's time may lag the clock by a tick, or be rounded.
        let lower_bound = UNIX_EPOCH + Duration::from_millis(self.since.saturating_sub(2000).max(0) as u64);
        let written_since =
            storage.newest_files(Scope::Folder).into_iter().take_while(|file| file.modified >= lower_bound);
        let summaries =
            written_since.filter(|file| !self.left_running.contains(&file.path)).filter_map(|file| Summary::of(&file));
        let newer = summaries.filter(|summary| storage.owns(&summary.cwd) && summary.modified > self.since);
        let newest = newer.max_by_key(|summary| summary.modified)?;
        (newest.path != self.path).then_some(newest.path)
    }
}
