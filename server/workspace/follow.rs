//! Follows the open sessions and the roots' folders, whoever writes there.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::Workspace;
use crate::{error::blocking, store::watch::Watcher};

/// A root's session folders, each with the time at which a file last came or went.
type Folders = Vec<(PathBuf, Option<SystemTime>)>;

impl Workspace {
    /// Runs until the process ends.
    pub async fn follow(self: Arc<Self>) {
        let mut state = (Watcher::new(self.wake.clone()), HashMap::new());
        loop {
            let workspace = self.clone();
            let look = move || {
                workspace.look(&mut state.0, &mut state.1);
                Ok(state)
            };
            let Ok(next) = blocking(look).await else { return };
            state = next;
            state.0.changed().await;
        }
    }

    fn look(&self, watcher: &mut Watcher, known: &mut HashMap<PathBuf, Folders>) {
        let sessions = self.all_open();
        let roots = self.roots.read().clone();
        let now: HashMap<_, _> = roots.into_iter().map(|root| (root.clone(), self.folders(&root))).collect();
        let of_sessions = sessions.iter().filter_map(|open| Some(open.file.path.as_ref()?.parent()?.to_owned()));
        watcher.watch(of_sessions.chain(now.values().flatten().map(|(folder, _)| folder.clone())).collect());
        sessions.iter().for_each(|open| open.announce());
        for (root, folders) in &now {
            if known.get(root).is_some_and(|before| before != folders) {
                self.host.list_changed(root);
            }
        }
        *known = now;
    }

    fn folders(&self, root: &Path) -> Folders {
        let stamped = |folder: PathBuf| (folder.clone(), folder.metadata().and_then(|it| it.modified()).ok());
        self.config(root).storage().folders(false).into_iter().map(stamped).collect()
    }
}
