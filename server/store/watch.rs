//! Says when it is worth looking at the files again. What changed is always read from the files themselves.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use notify::{RecursiveMode, Watcher as _};
use tokio::sync::Notify;

/// Network file systems send no events, and a folder that does not exist yet cannot be watched.
const TICK: Duration = Duration::from_millis(500);

pub struct Watcher {
    events: Option<notify::RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    wake: Arc<Notify>,
    /// Something happened in a watched folder.
    was_stirred: Arc<AtomicBool>,
}

impl Watcher {
    /// Others may ring `wake` too.
    pub fn new(wake: Arc<Notify>) -> Self {
        let was_stirred = Arc::<AtomicBool>::default();
        let (bell, stirred) = (wake.clone(), was_stirred.clone());
        let events = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                stirred.store(true, Ordering::Relaxed);
                bell.notify_one();
            }
        });
        Self { events: events.ok(), watched: BTreeSet::new(), wake, was_stirred }
    }

    pub fn watch(&mut self, mut folders: BTreeSet<PathBuf>) {
        let Some(events) = &mut self.events else { return };
        folders.retain(|folder| folder.is_dir());
        for gone in self.watched.difference(&folders) {
            let _ = events.unwatch(gone);
        }
        folders.retain(|it| self.watched.contains(it) || events.watch(it, RecursiveMode::NonRecursive).is_ok());
        self.watched = folders;
    }

    /// Since this was last asked.
    pub fn was_stirred(&self) -> bool {
        self.was_stirred.swap(false, Ordering::Relaxed)
    }

    pub async fn changed(&self) {
        let _ = tokio::time::timeout(TICK, self.wake.notified()).await;
    }
}
