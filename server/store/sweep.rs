//! Removes what a killed pitree has left in a folder: staged files, and the locks of sessions.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

use dashmap::DashMap;

use super::Lock;

pub(super) const STAGED_PREFIX: &str = ".pitree-";
pub(super) const STAGED_SUFFIX: &str = ".tmp";
/// What `tempfile` puts between the two.
const RANDOM_CHARS: usize = 6;
/// A staged file that nobody has written to for this long has lost its writer.
const STALE_AFTER: Duration = Duration::from_secs(600);

/// It looks at a folder only now and then, so it is cheap to call before every write. What cannot be removed stays.
pub fn sweep(folder: &Path) {
    static SWEPT: LazyLock<DashMap<PathBuf, Instant>> = LazyLock::new(DashMap::new);
    if SWEPT.get(folder).is_some_and(|last| last.elapsed() < STALE_AFTER) {
        return;
    }
    SWEPT.insert(folder.to_owned(), Instant::now());
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let is_stale = || {
            let written = entry.metadata().and_then(|file| file.modified());
            written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_AFTER))
        };
        if is_staged(&name) && is_stale() {
            let _ = fs::remove_file(entry.path());
        } else if name.ends_with(".jsonl.lock") && is_stale() {
            // Giving a lock up removes its file.
            drop(Lock::try_acquire(&entry.path().with_extension("")));
        }
    }
}

fn is_staged(name: &str) -> bool {
    let random = name.strip_prefix(STAGED_PREFIX).and_then(|rest| rest.strip_suffix(STAGED_SUFFIX));
    random.is_some_and(|it| it.len() == RANDOM_CHARS && it.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
