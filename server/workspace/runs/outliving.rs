//! What becomes of runs and jobs when their editor has gone, and how the next editor finds them.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::join_all;

use crate::{
    agent::{Snapshot, look},
    data::Door,
    error::blocking,
    workspace::{OpenSession, Workspace, sessions::status::state_of},
};

/// How long the question of a run that was left running waits while nobody sees it.
const QUESTION_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// What keeps work going that has no editor of its own.
#[derive(Clone, Copy, PartialEq)]
enum Lease {
    Done,
    Endless,
    /// The one that was asked then.
    Question(SystemTime),
    Grace,
}

impl Lease {
    fn of(now: &Snapshot) -> Self {
        match now.own.asking_since {
            _ if !now.own.has_work() => Self::Done,
            _ if now.is_attended => Self::Endless,
            _ if !now.own.is_left_running => Self::Grace,
            Some(since) => Self::Question(since),
            None => Self::Endless,
        }
    }
}

impl Workspace {
    fn grace(&self) -> Duration {
        Duration::from_secs(self.env.options.outlive_seconds.unwrap_or(0).into())
    }

    /// Shuts down each session whose work cannot go on without the editor. The next editor finds the drafts of all.
    /// Returns whether any goes on.
    pub async fn lose_editor(&self) -> bool {
        self.editor_has_gone.cancel();
        let lose = |open: Arc<OpenSession>| async move {
            let own = open.runner.owner.lose_editor().await;
            let is_wanted = own.has_work() && (own.is_left_running || !self.grace().is_zero());
            if !is_wanted || open.closing.is_cancelled() || open.runner.peers.check_reachable().is_err() {
                open.shut_down().await;
                return false;
            }
            let drafts = open.runner.drafts.clone();
            drafts.lose_editor();
            open.warn_of(blocking(move || drafts.keep_up()).await);
            true
        };
        join_all(self.all_open().into_iter().map(lose)).await.contains(&true)
    }

    /// After [`Self::lose_editor`]. Ends when all work has, by itself or for want of anyone who sees it.
    pub async fn outlive_editor(&self) {
        let outlive = |open: Arc<OpenSession>| async move {
            loop {
                let lease = Lease::of(&open.runner.owner.snapshot());
                let time = match lease {
                    Lease::Done => break,
                    Lease::Endless => Duration::MAX,
                    Lease::Question(_) => QUESTION_LIMIT,
                    Lease::Grace => self.grace(),
                };
                let changed = open.runner.owner.until(|now| Lease::of(now) != lease);
                if tokio::time::timeout(time, changed).await.is_err() {
                    break;
                }
            }
            self.close(&open).await;
        };
        join_all(self.all_open().into_iter().map(outlive)).await;
    }

    pub async fn describe_outlived(&self) -> Option<&'static str> {
        let sightings = join_all(Door::all(&self.env.data_folder()).iter().map(look)).await.into_iter().flatten();
        let here = sightings.filter(|it| it.session.as_ref().is_some_and(|(_, cwd)| self.root_at(cwd).is_some()));
        let has_runs = here.filter_map(|it| it.report).filter(|it| it.editor_has_gone).map(|it| it.has_runs()).max()?;
        Some(if has_runs { "A run is still going on here." } else { "A job is still going on here." })
    }

    /// Looks at what other processes do in the roots, and opens each session whose editor has gone, so that its work
    /// goes on and its questions are seen. Ends when this editor has gone.
    pub(crate) async fn follow_runs_elsewhere(self: Arc<Self>) {
        let follow = async {
            // By door. Each is opened once, so that the user can close it.
            let (mut passed_over, mut opened) = (Vec::new(), Vec::new());
            loop {
                let mut doors = Door::all(&self.env.data_folder());
                passed_over.retain(|door| doors.contains(door));
                opened.retain(|door| doors.contains(door));
                let open = self.all_open();
                doors.retain(|door| !passed_over.contains(door) && !open.iter().any(|it| it.runner.peers.is_own(door)));
                let mut states = Vec::new();
                for (sighting, door) in join_all(doors.iter().map(look)).await.into_iter().zip(doors.clone()) {
                    let Some((sighting, (path, cwd))) = sighting.and_then(|it| it.session.clone().map(|at| (it, at)))
                    else {
                        continue;
                    };
                    let Some(root) = self.root_at(&cwd) else {
                        passed_over.push(door);
                        continue;
                    };
                    states.extend(state_of(&sighting).map(|state| (path.clone(), state)));
                    if sighting.report.is_some_and(|it| it.editor_has_gone) && !opened.contains(&door) {
                        let workspace = self.clone();
                        if let Ok(open) = blocking(move || Ok(workspace.adopt(workspace.file_at(&path)?, &root))).await
                        {
                            self.shown.lock().add_as_left(&open.runner.handle);
                            opened.extend(open.info().await.is_ok().then_some(door));
                        }
                    }
                }
                states.sort();
                if std::mem::replace(&mut *self.runs_elsewhere.lock(), states.clone()) != states {
                    self.wake.notify_one();
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        self.editor_has_gone.run_until_cancelled(follow).await;
    }
}
