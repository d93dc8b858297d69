//! Follows the open sessions and the roots' folders, whoever writes there, and does what waits for no request.

use std::{
    collections::{HashMap, HashSet},
    hash::BuildHasher,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use foldhash::quality::FixedState;
use serde_json::json;
use url::Url;

use crate::{
    agent::Cause,
    api::{FoundSession, Job, RunState},
    data::{Address, SessionMarks},
    error::blocking,
    session::time,
    store::{
        catalog::Summary,
        folder::{FileOnDisk, Scope, files_in, real},
        sweep,
        watch::Watcher,
    },
    text::one_line,
    workspace::{OpenSession, Workspace},
};

/// After this, the Pi of a session that was not left is ended. The next run starts another.
const IDLE_PI: Duration = Duration::from_secs(600);

/// Looking at every file of a folder costs more than looking at the folder, so without an event it is done seldom.
const FILES_INTERVAL: Duration = Duration::from_secs(5);

/// What a root's list of sessions depends on.
#[derive(PartialEq)]
struct ListStamp {
    /// Its session folders, each with the time at which a file last came or went.
    folders: Vec<(PathBuf, Option<SystemTime>)>,
    /// Of the lengths and times of the files in them.
    files: u64,
    run_states: Vec<(PathBuf, RunState)>,
    jobs: Vec<Job>,
}

struct Follower {
    workspace: Arc<Workspace>,
    watcher: Watcher,
    stamps: HashMap<PathBuf, ListStamp>,
    files_seen: Instant,
    marks_changed: Option<SystemTime>,
    /// The session files that are no news.
    known: HashSet<PathBuf>,
    began: i64,
}

impl Workspace {
    /// Runs until the process ends.
    pub async fn follow(self: Arc<Self>) {
        let new_follower = || Follower {
            watcher: Watcher::new(self.wake.clone()),
            marks_changed: SessionMarks::last_change(&self.env.data_folder()),
            workspace: self.clone(),
            stamps: HashMap::new(),
            files_seen: Instant::now(),
            known: HashSet::new(),
            began: time::now(),
        };
        let mut follower = new_follower();
        tokio::spawn(self.clone().follow_runs_elsewhere());
        loop {
            let look = move || {
                follower.look();
                Ok(follower)
            };
            // Not even a panic may end it, since it also saves drafts.
            follower = blocking(look).await.unwrap_or_else(|_| new_follower());
            follower.watcher.changed().await;
        }
    }

    /// The files of the sessions that run or wait.
    pub(crate) fn run_states(&self) -> Vec<(PathBuf, RunState)> {
        let state = |open: Arc<OpenSession>| Some((open.file.path.clone()?, open.run_state()?));
        let mut states: Vec<_> = self.all_open().into_iter().filter_map(state).collect();
        states.extend(self.runs_elsewhere.lock().clone());
        states.sort();
        states.dedup();
        states
    }

    /// `files` is taken as it is, if it is given.
    fn list_stamp(&self, root: &Path, files: Option<u64>) -> ListStamp {
        let folders = self.config(root).storage().folders(Scope::Folder);
        let of_file = |file: FileOnDisk| FixedState::default().hash_one((file.path, file.len, file.modified));
        let look = || folders.iter().flat_map(|folder| files_in(folder)).map(of_file).fold(0, u64::wrapping_add);
        let files = files.unwrap_or_else(look);
        let stamped = |folder: PathBuf| (folder.clone(), folder.metadata().and_then(|it| it.modified()).ok());
        let mut jobs =
            Vec::from_iter(self.all_open().iter().flat_map(|open| open.runner.owner.snapshot().jobs.clone()));
        jobs.sort_by(|a, b| a.id.cmp(&b.id));
        ListStamp { folders: folders.into_iter().map(stamped).collect(), files, run_states: self.run_states(), jobs }
    }
}

impl Follower {
    fn look(&mut self) {
        let sessions = self.workspace.all_open();
        if !self.workspace.editor_has_gone.is_cancelled() {
            self.look_for_editor(&sessions);
        }
        for open in &sessions {
            open.warn_of(open.runner.drafts.keep_up());
            // An ephemeral session's Pi has entries that no file could give the next one.
            if open.file.path.is_some() && open.runner.owner.snapshot().is_idle() {
                let is_left = self.workspace.shown.lock().was_left(&open.runner.handle)
                    || self.workspace.editor_has_gone.is_cancelled();
                open.pi.stop_if_idle_for(if is_left { Duration::ZERO } else { IDLE_PI });
            }
        }
    }

    fn look_for_editor(&mut self, sessions: &[Arc<OpenSession>]) {
        let workspace = &self.workspace.clone();
        let marks_changed = SessionMarks::last_change(&workspace.env.data_folder());
        let has_new_marks = std::mem::replace(&mut self.marks_changed, marks_changed) != marks_changed;
        for open in sessions {
            open.runner.follow_others();
            open.announcer.announce();
            if has_new_marks {
                open.runner.owner.announce(Cause::Changed);
            }
        }
        let looks_at_files = self.watcher.was_stirred() || self.files_seen.elapsed() > FILES_INTERVAL;
        if looks_at_files {
            self.files_seen = Instant::now();
        }
        let stamp = |root: PathBuf| {
            let files = self.stamps.get(&root).filter(|_| !looks_at_files).map(|known| known.files);
            let stamp = workspace.list_stamp(&root, files);
            (root, stamp)
        };
        let roots = workspace.roots.read().clone();
        let stamps: HashMap<_, _> = roots.into_iter().map(stamp).collect();
        let of_sessions = sessions.iter().filter_map(|open| Some(open.file.path.as_ref()?.parent()?.to_owned()));
        let of_roots = stamps.values().flat_map(|stamp| &stamp.folders).map(|(folder, _)| folder.clone());
        self.watcher.watch(of_sessions.chain(of_roots).collect());
        for (root, stamp) in &stamps {
            match self.stamps.get(root) {
                None => {
                    workspace.recover(root, "");
                    stamp.folders.iter().for_each(|(folder, _)| sweep(folder));
                    self.known.extend(stamp.folders.iter().flat_map(|(folder, _)| files_in(folder)).map(|it| it.path));
                }
                Some(before) if before != stamp || has_new_marks => {
                    workspace.watchers.list_changed(root);
                    workspace.replace_stand_in(root);
                    self.offer_new_sessions(root);
                }
                Some(_) => {}
            }
        }
        self.stamps = stamps;
    }

    /// Those that were begun just now, and not in a pitree, whose user knows of them.
    fn offer_new_sessions(&mut self, root: &Path) {
        let (workspace, storage) = (&self.workspace, self.workspace.config(root).storage());
        for file in storage.folders(Scope::Folder).iter().flat_map(|folder| files_in(folder)) {
            let is_news = !self.known.contains(&file.path);
            // One with no prompt yet is looked at again.
            let Some(summary) = is_news.then(|| Summary::of(&file)).flatten().filter(|it| !it.first_message.is_empty())
            else {
                continue;
            };
            let is_ours = workspace.open_at(&file.path).is_some()
                || Address::new(&workspace.env.data_folder(), &real(&file.path)).is_claimed();
            if !is_ours
                && summary.modified >= self.began
                && summary.parent_session.is_none()
                && storage.owns(&summary.cwd)
            {
                workspace.watchers.found(json!(FoundSession {
                    root: Url::from_file_path(root).ok().map(String::from),
                    path: file.path.to_string_lossy().into(),
                    message: format!(
                        "A session has begun outside this editor: \"{}\".",
                        one_line(summary.title().chars(), 80)
                    ),
                }));
            }
            self.known.insert(file.path);
        }
    }
}
