//! A session's private folder among the temporary files. It goes when the session closes, or its process is killed.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::sandbox::PlaceFinder;
use crate::{
    error::{Error, Result},
    platform::{self, LastWill},
    store::folder::real,
};

/// It is made at first need.
#[derive(Default)]
pub struct SessionScratch(Mutex<Option<Arc<Scratch>>>);

pub struct Scratch {
    /// It has no symlinks.
    pub folder: PathBuf,
    pub places: Mutex<PlaceFinder>,
    _will: LastWill,
    _kept: TempDir,
}

impl SessionScratch {
    pub(super) fn get(&self) -> Result<Arc<Scratch>> {
        let mut slot = self.0.lock();
        // Something may have cleaned the temporary files up.
        slot.take_if(|scratch| !scratch.output().is_dir());
        match &*slot {
            Some(scratch) => Ok(scratch.clone()),
            None => Ok(slot
                .insert(Arc::new(
                    Scratch::create().map_err(Error::io("create a folder in", &tempfile::env::temp_dir()))?,
                ))
                .clone()),
        }
    }

    /// It blocks.
    pub fn remove(&self) {
        self.0.lock().take();
    }
}

impl Scratch {
    fn create() -> std::io::Result<Self> {
        let kept = tempfile::Builder::new().prefix("pitree-").tempdir()?;
        platform::set_mode(kept.path(), 0o700)?;
        let folder = real(kept.path());
        platform::create_private_dir(&output_in(&folder))?;
        Ok(Self { _will: LastWill::to_remove(&folder)?, folder, places: Mutex::default(), _kept: kept })
    }

    /// Where commands' output is kept.
    pub fn output(&self) -> PathBuf {
        output_in(&self.folder)
    }
}

fn output_in(folder: &Path) -> PathBuf {
    folder.join("output")
}
