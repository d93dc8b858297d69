//! A session's one stream to its watchers: its events and its numbered states, in the order of its owner.

use std::sync::{Arc, Weak};

use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{
    agent::{Cause, News, Snapshot, SoFar},
    api::*,
    error::{Error, Result, blocking},
    session::EntryId,
    workspace::{OpenSession, Workspace},
};

/// At most so much news is looked at together.
const BATCH: usize = 1024;

/// What the watchers were last told.
#[derive(Default)]
pub struct Told {
    state: Option<(Info, Stamp)>,
    is_closed: bool,
}

/// What the views depend on.
#[derive(PartialEq)]
struct Stamp {
    file: u64,
    hidden_branches: usize,
    files_at: Option<EntryId>,
    is_running: bool,
}

impl Stamp {
    fn changed_since(&self, before: &Self, files_changed: bool) -> Changed {
        // A run says when it changes files. Another program, or a move, does not.
        let pending = files_changed || (!self.is_running && (before.is_running || self.file != before.file));
        Changed { tree: files_changed || self != before, transcript: self.file != before.file, pending }
    }
}

impl OpenSession {
    /// Its state after all that was sent to its owner before. The watchers have been told of it.
    pub(crate) async fn info(&self) -> Result<Info> {
        self.runner.join_others().await;
        self.runner.owner.announce(Cause::Asked);
        self.runner.owner.all_told().await;
        self.told.lock().state.as_ref().map(|(info, _)| info.clone()).ok_or_else(Error::bug)
    }

    pub(crate) fn was_told_closed(&self) -> bool {
        self.told.lock().is_closed
    }

    /// No state follows this.
    pub(crate) fn tell_closed(&self) {
        let mut told = self.told.lock();
        if !std::mem::replace(&mut told.is_closed, true) {
            self.runner.watchers.closed(&self.runner.handle);
        }
    }

    fn tell(&self, mut info: Info, file: u64, files_changed: bool) {
        let Info { hidden_branches, running, .. } = info;
        let stamp = Stamp { file, hidden_branches, files_at: info.files_at.clone(), is_running: running };
        let mut told = self.told.lock();
        let mut changed = Changed { tree: true, transcript: true, pending: true };
        if let Some((last, last_stamp)) = &told.state {
            (info.revision, changed) = (last.revision, stamp.changed_since(last_stamp, files_changed));
            if changed == Changed::default() && json!(info) == json!(last) {
                return;
            }
        }
        info.revision += 1;
        if !told.is_closed {
            let change = DidChange { session: info.session.clone(), info: info.clone(), changed };
            self.runner.watchers.changed(json!(change));
        }
        told.state = Some((info, stamp));
    }
}

/// Ends with the session.
pub async fn pass_on(workspace: Weak<Workspace>, open: Weak<OpenSession>, mut news: UnboundedReceiver<News>) {
    let mut batch = Vec::new();
    while news.recv_many(&mut batch, BATCH).await > 0 {
        let Some((workspace, open)) = workspace.upgrade().zip(open.upgrade()) else { return };
        // Working out a state takes a moment, so of those that have piled up only the last is told.
        let last_state = batch.iter().rposition(|news| matches!(news, News::State(..)));
        let (mut causes, mut marks) = (Vec::new(), Vec::new());
        for (at, news) in batch.drain(..).enumerate() {
            match news {
                News::Event(event) => workspace.watchers.event(event),
                News::Mark(mark) => marks.push(mark),
                News::State(cause, snapshot, so_far) => {
                    causes.push(cause);
                    if Some(at) == last_state {
                        tell_state(&workspace, &open, &causes, *snapshot, so_far).await;
                    }
                }
            }
        }
        marks.into_iter().for_each(|mark| mark.send(()).unwrap_or_default());
    }
}

async fn tell_state(
    workspace: &Arc<Workspace>,
    open: &Arc<OpenSession>,
    causes: &[Cause],
    now: Snapshot,
    so_far: SoFar,
) {
    if !workspace.watchers.follow_state() && !causes.contains(&Cause::Asked) {
        return;
    }
    let (workspace, open, files_changed) = (workspace.clone(), open.clone(), causes.contains(&Cause::FilesChanged));
    let run_state = |told: &Told| {
        told.state
            .as_ref()
            .map(|(info, _)| (info.running, info.questions.is_empty(), info.jobs.clone(), info.running_attempts.len()))
    };
    let tell = move || {
        let before = run_state(&open.told.lock());
        // First, so that a write that comes in between is told again.
        let file = open.file.revision();
        open.tell(workspace.describe(&open, now, so_far), file, files_changed);
        if run_state(&open.told.lock()) != before {
            workspace.wake.notify_one();
        }
        Ok(())
    };
    // After a panic the state before stands.
    let _ = blocking(tell).await;
}
