//! The folder in which the pitrees that work on a session find each other. Locks say what is alive, so nothing that
//! a kill leaves here is in anyone's way.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    error::{Error, Result},
    platform::{
        self,
        socket::{self, Listener, Stream},
    },
    store::Lock,
    text::stable_hash,
};

const SOCKET: &str = "sock";

/// A short name for a session's file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SessionKey(pub(super) String);

impl SessionKey {
    /// `session` has no symlinks.
    pub fn of(session: &Path) -> Self {
        Self(format!("{:016x}", stable_hash(session.as_os_str().as_encoded_bytes())))
    }
}

/// One session's place in the folder.
#[derive(Clone)]
pub struct Address {
    folder: PathBuf,
    key: SessionKey,
}

/// The right to run a session, which one process has at a time.
pub struct Claim {
    _lock: Option<Lock>,
}

/// The socket of one process that has work on a session.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Door(PathBuf);

/// Dropping it removes the socket.
pub struct OpenDoor {
    door: Door,
    _lock: Lock,
}

fn folder(data_folder: &Path) -> PathBuf {
    data_folder.join("running")
}

impl Address {
    pub fn new(data_folder: &Path, session: &Path) -> Self {
        Self { folder: folder(data_folder), key: SessionKey::of(session) }
    }

    /// `None` while another has it. Where no lock can be made, nobody is kept from running.
    pub fn claim(&self) -> Option<Claim> {
        let _ = platform::create_private_dir(&self.folder);
        match Lock::try_acquire(&self.folder.join(&self.key.0)) {
            Ok(lock) => lock.map(|lock| Claim { _lock: Some(lock) }),
            Err(_) => Some(Claim { _lock: None }),
        }
    }

    pub fn is_claimed(&self) -> bool {
        Lock::is_held(&self.folder.join(&self.key.0))
    }

    pub fn new_door(&self) -> Door {
        Door(self.folder.join(format!("{}-{:08x}.{SOCKET}", self.key.0, fastrand::u32(..))))
    }

    pub fn doors(&self) -> Vec<Door> {
        doors_in(&self.folder).filter(|door| door.session() == self.key).collect()
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn doors_in(folder: &Path) -> impl Iterator<Item = Door> {
    files_in(folder).filter(|path| path.extension().is_some_and(|it| it == SOCKET)).map(Door)
}

impl Door {
    /// Those of every session.
    pub fn all(data_folder: &Path) -> Vec<Self> {
        doors_in(&folder(data_folder)).collect()
    }

    pub fn session(&self) -> SessionKey {
        let name = self.0.file_name().unwrap_or_default().to_string_lossy();
        SessionKey(name.split('-').next().unwrap_or_default().into())
    }

    pub fn open(&self) -> Result<(OpenDoor, Listener)> {
        let folder = self.0.parent().unwrap_or(&self.0);
        let failed = Error::io("open a socket in", folder);
        platform::create_private_dir(folder).map_err(failed)?;
        let _lock = Lock::acquire(&self.0)?;
        let listener = Listener::bind(&self.0).map_err(failed)?;
        Ok((OpenDoor { door: self.clone(), _lock }, listener))
    }

    /// Also clears away one whose process was killed.
    pub async fn connect(&self) -> io::Result<Stream> {
        socket::connect(&self.0).await.inspect_err(|cause| {
            if cause.kind() == io::ErrorKind::ConnectionRefused
                && let Ok(Some(_lock)) = Lock::try_acquire(&self.0)
            {
                let _ = fs::remove_file(&self.0);
                Lock::is_held(&self.0.with_file_name(self.session().0));
            }
        })
    }
}

impl Drop for OpenDoor {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.door.0);
    }
}
