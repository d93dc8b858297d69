//! The sessions whose last run did not end well. A run notes that it was cut off before it begins, so that a kill
//! needs no last word.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::SessionKey;
use crate::error::Result;

#[derive(Serialize, Deserialize)]
#[serde(tag = "end", rename_all = "camelCase")]
pub enum BadEnd {
    CutOff,
    Failed { cause: Option<String> },
}

pub struct BadEnds(PathBuf);

impl BadEnds {
    pub fn new(data_folder: &Path) -> Self {
        Self(data_folder.join("bad-ends"))
    }

    pub fn sessions(&self) -> HashSet<SessionKey> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files.filter_map(|file| Some(SessionKey(file.file_name().to_str()?.strip_suffix(".json")?.into()))).collect()
    }

    pub fn of(&self, session: &SessionKey) -> Result<Option<BadEnd>> {
        super::read(&self.file(session))
    }

    pub fn note(&self, session: &SessionKey, end: &BadEnd) -> Result<()> {
        super::write(&self.file(session), end)
    }

    pub fn forget(&self, session: &SessionKey) {
        let _ = fs::remove_file(self.file(session));
    }

    fn file(&self, session: &SessionKey) -> PathBuf {
        self.0.join(&session.0).with_extension("json")
    }
}
