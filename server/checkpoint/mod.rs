//! The project's files at one moment: capturing, comparing and restoring them. It needs no git, and knows no session
//! file and no editor: a checkpoint is found by a [`Key`], and open files are reached through [`Buffers`].

mod arrivals;
mod capture;
mod company;
mod conflict_markers;
mod database;
mod gate;
mod git_moves;
mod listing;
mod merge;
pub mod patch;
mod plan;
mod prune;
mod records;
pub mod review;
mod runs;
mod tree;
mod update;
mod version;
mod working_copy;
mod writer;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

pub use arrivals::{Arrival, renamed_arrivals};
pub use capture::{Capture, Tracker};
pub use company::{Author, Inbox, Stay, UserCommand};
pub use database::{Database, Store};
use gate::Gate;
pub use gate::Presence;
pub use git_moves::{GitMoves, Heads};
pub use listing::Listing;
pub use merge::Route;
pub use plan::{Conflicts, Left, Plan, Planner, Write};
pub use prune::Pruned;
pub use records::{Checkpoint, FilesPlace, Key, Notes, Restore, Stack};
pub use runs::{Held, RunLife};
use tokio_util::sync::CancellationToken;
pub use tree::{Comparison, TreeReader};
pub use update::Update;
pub use version::{Change, Hash, Version};
pub use working_copy::{Buffers, FileState, Folders, NoBuffers, folders_above};
pub use writer::{Exclusion, Writer};

use crate::{
    config::{CheckpointLimits, WorkCopy},
    error::{ErrorKind, Result},
    git::Git,
    text::stable_hash,
};

/// One project folder, with the store that holds its checkpoints.
#[derive(Clone)]
pub struct Project {
    /// It has no symlinks.
    pub root: PathBuf,
    /// If it is an attempt's. Its checkpoints are then the original's, and nothing in it becomes pending.
    pub copy: Option<Arc<WorkCopy>>,
    pub database: Arc<Database>,
    pub limits: CheckpointLimits,
    /// False if the user has turned them off. Those that it has can still be used.
    pub takes_checkpoints: bool,
    /// Folders of pitree's own, which are no part of a project even where they lie inside it.
    pub own_folders: Vec<PathBuf>,
    /// Where its sessions are kept. A restore must never roll one of those back.
    pub session_folder: PathBuf,
    /// The user's.
    pub home: PathBuf,
    pub git: Git,
}

/// How far long work has got, and the way to stop it.
#[derive(Default)]
pub struct Progress {
    pub cancel: CancellationToken,
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Progress {
    pub fn new(cancel: CancellationToken) -> Self {
        Self { cancel, ..Self::default() }
    }

    /// Such as `1200 of 20000 files`.
    pub fn describe(&self) -> String {
        match (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed)) {
            (0, total) => format!("{total} files"),
            (done, total) => format!("{done} of {total} files"),
        }
    }

    pub fn begin(&self, total: usize) {
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }

    fn check(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(crate::error::Error::cancelled()) } else { Ok(()) }
    }

    pub fn step(&self) -> Result<()> {
        self.done.fetch_add(1, Ordering::Relaxed);
        self.check()
    }
}

/// Fails for a folder that is no project, and would take minutes to capture.
pub fn check_root(root: &Path, home: &Path) -> Result<()> {
    if root.parent().is_some() && !home.starts_with(root) {
        return Ok(());
    }
    let message =
        format!("{} holds all your files, so it gets no checkpoints. Open a project's folder.", root.display());
    Err(ErrorKind::NoCheckpoint.because(message))
}

impl Project {
    /// As the store's rows name it.
    pub fn name(&self) -> String {
        self.root.to_string_lossy().into()
    }

    /// The folder that its checkpoints belong to, and whose repository says what is ignored.
    fn original(&self) -> &Path {
        self.copy.as_ref().map_or(&self.root, |copy| &copy.original)
    }

    /// `path` relative to the root, if checkpoints can hold it. It has no symlinks.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let names: Option<Vec<&str>> = path.strip_prefix(&self.root).ok()?.iter().map(|name| name.to_str()).collect();
        Some(names?.join("/")).filter(|relative| working_copy::is_allowed(relative) && !self.is_own(path))
    }

    fn is_own(&self, path: &Path) -> bool {
        let is_session = path.parent() == Some(&self.session_folder) && path.to_string_lossy().contains(".jsonl");
        is_session || self.own_folders.iter().any(|folder| path.starts_with(folder) && !self.root.starts_with(folder))
    }

    fn gate(&self, purpose: &str) -> Gate {
        Gate::new(self.lock_path(purpose))
    }

    fn lock_path(&self, purpose: &str) -> PathBuf {
        lock_path(&self.database.folder, &self.root, purpose)
    }
}

fn lock_path(store: &Path, root: &Path, purpose: &str) -> PathBuf {
    store.join("locks").join(format!("{:016x}-{purpose}", stable_hash(root.as_os_str().as_encoded_bytes())))
}
