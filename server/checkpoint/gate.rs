//! Who is at work in a place, across processes. Each holds a lock file, so one that was killed is not there.

use std::{
    fs,
    path::{Path, PathBuf},
};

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
    path: PathBuf,
    found_others: bool,
    _lock: Lock,
}

/// Left for one who is inside by one who comes in.
fn visit_mark(presence: &Path) -> PathBuf {
    presence.with_extension("visited")
}

impl Gate {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Waits while it is closed.
    pub fn enter(&self) -> Result<Presence> {
        let _door = self.door()?;
        let others = self.inside()?;
        for other in &others {
            fs::write(visit_mark(other), "").map_err(Error::io("write", other))?;
        }
        let path = self.folder.join(uuid::Uuid::now_v7().simple().to_string());
        Ok(Presence { _lock: Lock::acquire(&path)?, path, found_others: !others.is_empty() })
    }

    /// Keeps all out until the lock is dropped. `None` if someone is inside.
    pub fn close(&self) -> Result<Option<Lock>> {
        let door = self.door()?;
        Ok(self.inside()?.is_empty().then_some(door))
    }

    fn door(&self) -> Result<Lock> {
        platform::create_private_dir(&self.folder).map_err(Error::io("create", &self.folder))?;
        Lock::acquire(&self.folder)
    }

    /// Also clears away what the dead have left.
    fn inside(&self) -> Result<Vec<PathBuf>> {
        let mut inside = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(Error::io("read", &self.folder))?.flatten() {
            let presence = entry.path().with_extension("");
            match Lock::try_acquire(&presence)? {
                Some(_dead) => drop(fs::remove_file(visit_mark(&presence))),
                None => inside.push(presence),
            }
        }
        Ok(inside)
    }
}

impl Presence {
    /// Whether anyone else has been inside at the same time.
    pub fn had_company(&self) -> bool {
        self.found_others || visit_mark(&self.path).exists()
    }
}
