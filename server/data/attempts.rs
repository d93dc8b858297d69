//! Where attempts work, and the check that each project's attempts end with.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::project_key;
use crate::{
    error::{Error, Result},
    platform,
    store::Lock,
};

const ABOUT: &str = "attempt.json";

/// All that one attempt has on disk. One whose lock is free was left by a process that has died.
pub struct AttemptFolder {
    pub path: PathBuf,
    _lock: Lock,
}

impl AttemptFolder {
    pub fn create(data_folder: &Path) -> Result<Self> {
        let all = data_folder.join("attempts");
        platform::create_private_dir(&all).map_err(Error::io("create", &all))?;
        let path = crate::store::folder::real(&all).join(uuid::Uuid::now_v7().simple().to_string());
        let _lock = Lock::acquire(&path)?;
        platform::create_private_dir(&path).map_err(Error::io("create", &path))?;
        Ok(Self { path, _lock })
    }

    /// Gives `finish` those of all projects. It waits for another that is at them, so none is half done afterwards.
    pub fn for_left_behind(data_folder: &Path, finish: impl FnMut(Self)) -> Result<()> {
        let all = data_folder.join("attempts");
        let folders =
            || fs::read_dir(&all).into_iter().flatten().flatten().map(|it| it.path()).filter(|it| it.is_dir());
        if folders().next().is_some() {
            let _one_at_a_time = Lock::acquire(&all)?;
            folders().filter_map(|path| Some(Self { _lock: Lock::try_acquire(&path).ok()??, path })).for_each(finish);
        }
        Ok(())
    }

    pub fn write_about(&self, about: &impl Serialize) -> Result<()> {
        super::write(&self.path.join(ABOUT), about)
    }

    pub fn read_about<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        super::read(&self.path.join(ABOUT))
    }

    /// It holds the copy, and what the attempt has written over ignored folders.
    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    /// It holds the attempt's own session.
    pub fn session(&self) -> PathBuf {
        self.path.join("session")
    }

    pub fn remove_files(&self) -> Result<()> {
        remove_all(&self.files())
    }

    pub fn remove(self) -> Result<()> {
        remove_all(&self.path)
    }
}

/// Also where a tool has made folders read-only.
fn remove_all(top: &Path) -> Result<()> {
    if fs::remove_dir_all(top).is_ok() || !top.exists() {
        return Ok(());
    }
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = platform::set_mode(&folder, 0o700);
        let inside = fs::read_dir(folder).into_iter().flatten().flatten();
        folders.extend(inside.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    fs::remove_dir_all(top).map_err(Error::io("remove", top))
}

#[derive(Default, Serialize, Deserialize)]
struct StoredCheck {
    command: Option<String>,
}

pub struct RememberedCheck(PathBuf);

impl RememberedCheck {
    pub fn of(data_folder: &Path, project: &Path) -> Self {
        Self(data_folder.join("checks").join(project_key(project)).with_extension("json"))
    }

    pub fn read(&self) -> Result<Option<String>> {
        Ok(super::read::<StoredCheck>(&self.0)?.and_then(|stored| stored.command))
    }

    pub fn write(&self, command: Option<String>) -> Result<()> {
        super::change(&self.0, |stored: &mut StoredCheck| stored.command = command)
    }
}
