//! Follows the open sessions and the roots' folders, whoever writes there, and does what waits for no request.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{OpenSession, Workspace};
use crate::{api::RunState, error::blocking, store::watch::Watcher};

/// After this, a session's Pi is ended. The next run starts another.
const IDLE_PI: Duration = Duration::from_secs(600);

/// What a root's list of sessions depends on.
#[derive(PartialEq)]
struct ListStamp {
    /// Its session folders, each with the time at which a file last came or went.
    folders: Vec<(PathBuf, Option<SystemTime>)>,
    run_states: Vec<(PathBuf, RunState)>,
}

struct Follower {
    workspace: Arc<Workspace>,
    watcher: Watcher,
    stamps: HashMap<PathBuf, ListStamp>,
}

impl Workspace {
    /// Runs until the process ends.
    pub async fn follow(self: Arc<Self>) {
        let mut follower =
            Follower { watcher: Watcher::new(self.wake.clone()), workspace: self, stamps: HashMap::new() };
        loop {
            let look = move || {
                follower.look();
                Ok(follower)
            };
            let Ok(same) = blocking(look).await else { return };
            follower = same;
            follower.watcher.changed().await;
        }
    }

    /// The files of the sessions that run or wait.
    pub(super) fn run_states(&self) -> Vec<(PathBuf, RunState)> {
        let state = |open: Arc<OpenSession>| Some((open.file.path.clone()?, open.run_state()?));
        let mut states: Vec<_> = self.all_open().into_iter().filter_map(state).collect();
        states.sort_by(|(a, _), (b, _)| a.cmp(b));
        states
    }

    fn list_stamp(&self, root: &Path) -> ListStamp {
        let stamped = |folder: PathBuf| (folder.clone(), folder.metadata().and_then(|it| it.modified()).ok());
        let folders = self.config(root).storage().folders(false).into_iter().map(stamped).collect();
        ListStamp { folders, run_states: self.run_states() }
    }
}

impl Follower {
    fn look(&mut self) {
        let workspace = &self.workspace;
        let sessions = workspace.all_open();
        let roots = workspace.roots.read().clone();
        let stamps: HashMap<_, _> = roots.into_iter().map(|root| (root.clone(), workspace.list_stamp(&root))).collect();
        let of_sessions = sessions.iter().filter_map(|open| Some(open.file.path.as_ref()?.parent()?.to_owned()));
        let of_roots = stamps.values().flat_map(|stamp| &stamp.folders).map(|(folder, _)| folder.clone());
        self.watcher.watch(of_sessions.chain(of_roots).collect());
        for open in &sessions {
            open.announcer.announce();
        }
        for (root, stamp) in &stamps {
            match self.stamps.get(root) {
                None => workspace.recover(root, ""),
                Some(before) if before != stamp => workspace.host.list_changed(root),
                Some(_) => {}
            }
        }
        self.stamps = stamps;
        for open in &sessions {
            open.warn_of(open.runner.drafts.keep_up());
            // An ephemeral session's Pi has entries that no file could give the next one.
            if open.file.path.is_some() {
                open.pi.stop_if_idle_for(IDLE_PI);
            }
        }
    }
}
