//! Keeps two pitree processes from writing one file at once. Pi takes no lock.
//!
//! The lock is on a file of its own: on the session it would block Pi on Windows and miss a rename.

use std::{
    cell::RefCell,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use same_file::Handle;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, ErrorKind, Result};

const PATIENCE: Duration = Duration::from_secs(30);
/// A lock is held for a moment as a rule, and work that tidies up after a cancelled request still needs it.
const LEAST_WAIT: Duration = Duration::from_millis(250);

thread_local! {
    /// Of the request that this thread works for. Locks are taken many calls below it, in every store.
    static CANCEL: RefCell<CancellationToken> = RefCell::default();
}

pub struct Lock {
    path: PathBuf,
    _held: Handle,
}

impl Lock {
    /// While `work` runs, `cancel` ends any wait for a lock.
    pub fn waiting_until<T>(cancel: CancellationToken, work: impl FnOnce() -> T) -> T {
        struct Restore(CancellationToken);
        impl Drop for Restore {
            fn drop(&mut self) {
                CANCEL.set(self.0.clone());
            }
        }
        let _restore = Restore(CANCEL.replace(cancel));
        work()
    }

    pub fn acquire(guarded: &Path) -> Result<Self> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            match Self::try_acquire(guarded)? {
                Some(lock) => return Ok(lock),
                None if started.elapsed() > LEAST_WAIT && CANCEL.with_borrow(CancellationToken::is_cancelled) => {
                    return Err(Error::cancelled());
                }
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        let message = format!("Another pitree has held {}.lock for 30 s. Try again.", guarded.display());
        Err(ErrorKind::Busy.because(message))
    }

    /// Also removes the file of a holder that was killed.
    pub fn is_held(guarded: &Path) -> bool {
        guarded.with_added_extension("lock").exists() && matches!(Self::try_acquire(guarded), Ok(None))
    }

    /// `None` while another holds it.
    pub fn try_acquire(guarded: &Path) -> Result<Option<Self>> {
        let path = guarded.with_added_extension("lock");
        let failed = Error::io("write beside", guarded);
        loop {
            let file = File::options().create(true).append(true).read(true).open(&path).map_err(failed)?;
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
            // The last holder removes the file, so the one that we locked may no longer be the one at the path.
            let held = Handle::from_file(file).map_err(failed)?;
            if Handle::from_path(&path).is_ok_and(|current| current == held) {
                return Ok(Some(Self { path, _held: held }));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
