//! The paths of a project that its ignore files leave in. A large project is read in the background, and answers come
//! from the last reading meanwhile.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use ignore::{WalkBuilder, WalkState};
use parking_lot::{Condvar, Mutex};

pub const MAX_PATHS: usize = 500_000;
/// A project that is read faster than this is read for each answer.
const QUICK: Duration = Duration::from_millis(20);
/// A larger one is read again after this long, or after ten times what reading it took.
const FRESH_FOR: Duration = Duration::from_secs(3);
const FIRST_WAIT: Duration = Duration::from_millis(100);

pub struct FileIndex {
    root: PathBuf,
    state: Mutex<State>,
    was_read: Condvar,
}

#[derive(Default)]
struct State {
    last: Option<Reading>,
    is_reading: bool,
}

struct Reading {
    paths: Arc<Vec<String>>,
    ended: Instant,
    took: Duration,
}

pub struct Paths {
    /// Relative, with `/` after a folder. Those near the top come first.
    pub paths: Arc<Vec<String>>,
    /// A reading is under way that may find others.
    pub may_be_stale: bool,
}

impl FileIndex {
    pub fn new(root: PathBuf) -> Arc<Self> {
        let index = Arc::new(Self { root, state: Mutex::default(), was_read: Condvar::new() });
        index.read(&mut index.state.lock());
        index
    }

    /// Blocks for a moment at most.
    pub fn paths(self: &Arc<Self>) -> Paths {
        let mut state = self.state.lock();
        let patience = match &state.last {
            None => FIRST_WAIT,
            Some(last) if last.took < QUICK => {
                self.read(&mut state);
                QUICK * 2
            }
            Some(last) => {
                if last.ended.elapsed() > FRESH_FOR.max(last.took * 10) {
                    self.read(&mut state);
                }
                Duration::ZERO
            }
        };
        self.was_read.wait_while_for(&mut state, |state| state.is_reading, patience);
        let paths = state.last.as_ref().map(|last| last.paths.clone()).unwrap_or_default();
        Paths { paths, may_be_stale: state.is_reading }
    }

    fn read(self: &Arc<Self>, state: &mut State) {
        if std::mem::replace(&mut state.is_reading, true) {
            return;
        }
        let index = self.clone();
        std::thread::spawn(move || {
            let started = Instant::now();
            let paths = Arc::new(walk(&index.root));
            let last = Some(Reading { paths, ended: Instant::now(), took: started.elapsed() });
            *index.state.lock() = State { last, is_reading: false };
            index.was_read.notify_all();
        });
    }
}

fn walk(root: &Path) -> Vec<String> {
    let found = Mutex::new(Vec::new());
    // Without a repository, the ignore files of the folders above are not about this project.
    let in_repository = root.ancestors().any(crate::git::is_top);
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).parents(in_repository).require_git(in_repository);
    walk.filter_entry(|entry| entry.file_name() != ".git").build_parallel().run(|| {
        Box::new(|entry| {
            let Some(path) = entry.ok().and_then(|entry| relative_name(&entry, root)) else {
                return WalkState::Continue;
            };
            let mut found = found.lock();
            found.push(path);
            if found.len() < MAX_PATHS { WalkState::Continue } else { WalkState::Quit }
        })
    });
    let mut paths = found.into_inner();
    paths.sort_unstable();
    paths.sort_by_cached_key(|path| path.trim_end_matches('/').matches('/').count());
    paths
}

fn relative_name(entry: &ignore::DirEntry, root: &Path) -> Option<String> {
    let name = entry.path().strip_prefix(root).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
    let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
    (!name.is_empty() && !name.contains(char::is_control)).then(|| name + slash)
}
