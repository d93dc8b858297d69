//! Which session each root shows, and what becomes of one that is left.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, atomic::Ordering},
};

use crate::{
    api::*,
    data::InUse,
    error::{Result, blocking},
    session::time,
    workspace::{OpenSession, Request, Selection, Task, Workspace},
};

/// So many sessions that were left stay open though nothing would be lost, for views and dialogs that still name them.
const KEPT_OPEN: usize = 20;

/// Sessions by their handles.
#[derive(Default)]
pub struct ShownSessions {
    by_root: HashMap<PathBuf, String>,
    /// The last was left last.
    left: Vec<String>,
}

impl ShownSessions {
    fn put(&mut self, root: &Path, handle: &str) {
        self.forget(handle);
        self.left.extend(self.by_root.insert(root.to_owned(), handle.to_owned()));
    }

    /// For one that the server has opened by itself.
    pub fn add_as_left(&mut self, handle: &str) {
        if !self.was_left(handle) && !self.by_root.values().any(|shown| shown == handle) {
            self.left.push(handle.to_owned());
        }
    }

    fn forget(&mut self, handle: &str) {
        self.left.retain(|left| left != handle);
        self.by_root.retain(|_, shown| shown != handle);
    }

    pub fn was_left(&self, handle: &str) -> bool {
        self.left.iter().any(|left| left == handle)
    }
}

impl OpenSession {
    pub(crate) fn is_stand_in(&self) -> bool {
        self.stands_in.load(Ordering::Relaxed)
            && !self.runner.owner.is_running()
            && self.runner.drafts.is_empty()
            && self.file.session().nodes.is_empty()
    }

    fn has_something_to_lose(&self) -> bool {
        let now = self.runner.owner.snapshot().clone();
        let has_work = !now.is_idle() || now.run.is_some() || !now.jobs.is_empty() || !now.attempts.is_empty();
        has_work || now.has_allowances || self.end_warning().is_some()
    }
}

impl Workspace {
    pub(crate) fn shown_in(&self, root: &Path) -> Option<Arc<OpenSession>> {
        let handle = self.shown.lock().by_root.get(root).cloned()?;
        self.open(&handle).ok()
    }

    /// The call makes it the root's session. The watchers are told once its drafts are there.
    pub(crate) fn show(self: &Arc<Self>, open: Arc<OpenSession>, draft_file: Option<PathBuf>) -> Task<Info> {
        let (workspace, root) = (self.clone(), self.root_of(&open));
        let mut shown = self.shown.lock();
        let left_before = shown.left.clone();
        shown.put(&root, &open.runner.handle);
        drop(shown);
        Task::spawn(async move {
            workspace.close_unneeded(left_before).await?;
            let (shared, session, folder) = (workspace.clone(), open.clone(), root.clone());
            let prepare = move || {
                shared.record_in_use(&folder);
                session.load_drafts(draft_file.as_deref());
                Ok(())
            };
            blocking(prepare).await?;
            let info = open.info().await?;
            // Under the lock, so that an earlier choice is not told after a later one.
            let shown = workspace.shown.lock();
            if shown.by_root.get(&root) == Some(&open.runner.handle) {
                workspace.watchers.shown(open.runner.drafts.shown());
            }
            workspace.wake.notify_one();
            Ok(info)
        })
    }

    /// One that has no file goes at the first chance, so that its drafts come back in the next new session.
    async fn close_unneeded(self: &Arc<Self>, left: Vec<String>) -> Result<()> {
        let workspace = self.clone();
        let close = move || {
            let latest_first = left.iter().rev().filter_map(|handle| workspace.open(handle).ok()).enumerate();
            let unneeded = latest_first.filter(|(age, open)| {
                let is_due = *age >= KEPT_OPEN || !open.file.is_on_disk();
                is_due && !open.has_something_to_lose() && workspace.shown.lock().was_left(&open.runner.handle)
            });
            Ok(Vec::from_iter(unneeded.map(|(_, open)| workspace.close(&open))))
        };
        futures_util::future::join_all(blocking(close).await?).await;
        Ok(())
    }

    /// The call ends the handle and stops the work. The future ends when that has ended.
    pub(crate) fn close(&self, open: &Arc<OpenSession>) -> impl Future<Output = ()> + use<> {
        open.tell_closed();
        self.sessions.remove(&open.runner.handle);
        self.shown.lock().forget(&open.runner.handle);
        open.shut_down()
    }

    /// A root's first session, as from Pi in a terminal, takes the place of a stand-in.
    pub(crate) fn replace_stand_in(self: &Arc<Self>, root: &Path) {
        let has_stand_in = || self.shown_in(root).is_some_and(|open| open.is_stand_in());
        if has_stand_in()
            && let Ok(latest) = self.select(root, Selection::default())
            && has_stand_in()
        {
            drop(self.show(latest, None));
        }
    }

    /// Writes down that the user is on the root's session at this moment.
    pub(crate) fn record_in_use(&self, root: &Path) {
        // Held while writing, so that an earlier choice cannot overwrite a later one.
        let _writing = self.recording_in_use.lock();
        let Some(open) = self.shown_in(root).filter(|_| !self.editor_has_gone.is_cancelled()) else { return };
        let Some(path) = open.file.path.clone() else { return };
        let running = self.run_states().into_iter().map(|(running, _)| running);
        let in_use = InUse {
            left_running: running.filter(|running| *running != path).collect(),
            path,
            saved: open.file.is_on_disk(),
            name: open.file.session().name.clone(),
            since: time::now(),
        };
        open.warn_of(in_use.write(&self.env.data_folder(), root));
    }
}

impl Request {
    pub fn use_session(self, params: SessionParams) -> Task<()> {
        let shown = self.workspace.open(&params.session).map(|open| self.workspace.show(open, None));
        Task::spawn(async { shown?.await.map(drop) })
    }

    pub fn close(self, params: SessionParams) -> Task<()> {
        let closed = self.workspace.open(&params.session).map(|open| self.workspace.close(&open));
        Task::spawn(async {
            closed?.await;
            Ok(())
        })
    }
}
