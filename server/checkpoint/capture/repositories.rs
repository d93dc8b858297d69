//! What captures know of the git repositories in and around a project. Git is asked again only once its own files have
//! changed, so a step that leaves it alone starts no process.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use dashmap::DashMap;
use parking_lot::Mutex;

use crate::{
    git::{Git, Head, Layout, Repository},
    platform,
};

/// By their tops.
pub struct Repositories {
    git: Git,
    known: DashMap<PathBuf, Arc<KnownRepository>>,
}

pub struct KnownRepository {
    pub repository: Repository,
    pub layout: Layout,
    rules_stamp: Stamp,
    /// Read when the first path matches an ignore rule.
    tracked: OnceLock<Vec<String>>,
    head: Mutex<Option<(Head, Stamp)>>,
}

type Stamp = Vec<Option<(u64, (Duration, u64))>>;

fn stamp(files: Vec<PathBuf>) -> Stamp {
    files
        .iter()
        .map(|file| file.metadata().ok().filter(|it| it.is_file()).map(|it| (it.len(), platform::last_change(&it))))
        .collect()
}

impl KnownRepository {
    fn read(repository: Repository) -> Self {
        let layout = repository.layout();
        Self {
            repository,
            rules_stamp: stamp(layout.files_of_rules()),
            layout,
            tracked: OnceLock::new(),
            head: None.into(),
        }
    }

    /// Whether git tracks `path`, or something inside it.
    pub fn tracks(&self, path: &Path) -> bool {
        let Some(name) = self.repository.name_of(path) else { return false };
        let (tracked, inside) = (self.tracked.get_or_init(|| self.repository.tracked()), format!("{name}/"));
        let holds_one =
            || tracked.get(tracked.partition_point(|it| *it < inside)).is_some_and(|it| it.starts_with(&inside));
        tracked.binary_search(&name).is_ok() || holds_one()
    }

    pub fn head(&self) -> Head {
        let stamp_of = |head: Option<&Head>| stamp(self.layout.files_of_head(head.and_then(|it| it.branch.as_deref())));
        let mut known = self.head.lock();
        if let Some((head, _)) = known.as_ref().filter(|(head, then)| *then == stamp_of(Some(head))) {
            return head.clone();
        }
        // The stamp comes first, so that a move meanwhile is noticed next time. After a switch it is of the wrong branch,
        // and git is asked once more.
        let before = stamp_of(known.as_ref().map(|(head, _)| head));
        known.insert((self.repository.head(), before)).0.clone()
    }
}

impl Repositories {
    pub fn new(git: Git) -> Self {
        Self { git, known: DashMap::new() }
    }

    pub fn at(&self, top: &Path) -> Arc<KnownRepository> {
        let known = self.known.get(top).map(|known| known.clone());
        known.unwrap_or_else(|| {
            let read = Arc::new(KnownRepository::read(self.git.at(top)));
            self.known.insert(top.to_owned(), read.clone());
            read
        })
    }

    /// Forgets those in which what is tracked or ignored may have changed. Returns whether there were any.
    pub fn forget_outdated(&self) -> bool {
        let count = self.known.len();
        self.known.retain(|_, known| known.rules_stamp == stamp(known.layout.files_of_rules()));
        self.known.len() < count
    }
}
