//! Who is at work in a place, across processes. Each holds a lock file, so one that was killed is not there.

use std::{fs, path::PathBuf};

use crate::{
    error::{Error, Result},
    platform,
    store::Lock,
};

/// Many may be inside, or one may keep it closed.
pub struct Gate {
    folder: PathBuf,
}

pub struct Presence {
    pub id: String,
    _lock: Lock,
}

impl Gate {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Waits while it is closed.
    pub fn enter(&self) -> Result<Presence> {
        let _door = self.door()?;
        let id = uuid::Uuid::now_v7().simple().to_string();
        Ok(Presence { _lock: Lock::acquire(&self.folder.join(&id))?, id })
    }

    /// Keeps all out until the lock is dropped. `None` if someone is inside.
    pub fn close(&self) -> Result<Option<Lock>> {
        let door = self.door()?;
        Ok(self.inside()?.is_empty().then_some(door))
    }

    /// Their ids.
    pub fn present(&self) -> Result<Vec<String>> {
        let _door = self.door()?;
        self.inside()
    }

    /// The same without waiting while it is closed.
    pub fn glance(&self) -> Vec<String> {
        self.inside().unwrap_or_default()
    }

    fn door(&self) -> Result<Lock> {
        platform::create_private_dir(&self.folder).map_err(Error::io("create", &self.folder))?;
        Lock::acquire(&self.folder)
    }

    /// Also clears away what the dead have left.
    fn inside(&self) -> Result<Vec<String>> {
        let mut inside = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(Error::io("read", &self.folder))?.flatten() {
            let presence = entry.path().with_extension("");
            if Lock::try_acquire(&presence)?.is_none() {
                inside.extend(presence.file_name().map(|id| id.to_string_lossy().into_owned()));
            }
        }
        Ok(inside)
    }
}
