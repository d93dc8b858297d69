//! How sessions stand, whoever runs them: what runs, waits, has failed, was cut off or has unreviewed changes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashMap;
use futures_util::future::join_all;

use crate::{
    agent::{EditorBuffers, Question, Sighting, look},
    api::*,
    checkpoint::Key,
    data::{Address, BadEnd, BadEnds, Door, ListMark, SessionKey},
    error::Result,
    session::Kind,
    store::{
        catalog::Summary,
        folder::{Scope, real},
    },
    text::{counted, one_line},
    timeline,
    workspace::{
        Request, Workspace,
        runs::jobs::running_jobs,
        sessions::{listing::listed, origins::Origins},
    },
};

/// A session's turns, while it has so many messages.
pub type KnownTurns = (u64, Arc<foldhash::HashSet<Key>>);

#[derive(Default)]
pub struct Standing {
    state: Option<RunState>,
    detail: Option<String>,
    questions: Vec<Question>,
    jobs: Vec<Job>,
    is_left_running: bool,
    pub has_attempts: bool,
    unreviewed_files: usize,
}

/// All that is at work now, by session.
pub type AtWork = HashMap<SessionKey, Standing>;

/// A process that says nothing has work, or it would have no door.
pub fn state_of(sighting: &Sighting) -> Option<RunState> {
    match &sighting.report {
        Some(report) if !report.questions.is_empty() => Some(RunState::Waiting),
        Some(report) if !report.has_runs() => None,
        _ => Some(RunState::Running),
    }
}

impl Standing {
    fn add(&mut self, sighting: Sighting) {
        self.state = self.state.into_iter().chain(state_of(&sighting)).min();
        let Some(report) = sighting.report else { return };
        let attempts = (!report.attempts.is_empty()).then(|| counted(report.attempts.len(), "attempt", "attempts"));
        self.detail = report.activity.filter(|_| report.run.is_some()).or(self.detail.take()).or(attempts);
        self.has_attempts |= !report.attempts.is_empty();
        self.is_left_running |= report.is_left_running;
        self.questions.extend(report.questions);
        self.jobs.extend(report.jobs);
    }

    pub fn shown_in(&self, session: Listed) -> Listed {
        let state =
            self.state.filter(|&state| state != RunState::Running || !self.is_left_running).map(|state| match state {
                RunState::Waiting => "waiting for you".into(),
                RunState::Running => "running".into(),
                RunState::Failed => "failed".into(),
                RunState::CutOff => "cut off".into(),
            });
        let unreviewed_files = Some(self.unreviewed_files).filter(|&count| count > 0);
        let unreviewed = unreviewed_files.map(|count| format!("{} to review", counted(count, "file", "files")));
        let left = self.is_left_running.then(|| "left running".into());
        let words = Vec::from_iter([state, left, running_jobs(&self.jobs), unreviewed].into_iter().flatten());
        let standing = (!words.is_empty()).then(|| words.join(", "));
        Listed { state: self.state, unreviewed_files, standing, ..session }
    }
}

impl Workspace {
    pub(crate) async fn at_work(&self) -> AtWork {
        let (mut at_work, mut doors) = (AtWork::default(), Door::all(&self.env.data_folder()));
        for open in self.all_open() {
            doors.retain(|door| !open.runner.peers.is_own(door));
            if let Some(path) = &open.file.path {
                let report = Some(open.runner.owner.snapshot().own.clone());
                at_work.entry(SessionKey::of(path)).or_default().add(Sighting { session: None, report });
            }
        }
        for (door, sighting) in doors.iter().zip(join_all(doors.iter().map(look)).await) {
            sighting.into_iter().for_each(|sighting| at_work.entry(door.session()).or_default().add(sighting));
        }
        at_work
    }

    /// In the order of `sessions`. At most the `reviewed` latest that may have unreviewed changes are looked at for those.
    pub(crate) fn standings(
        &self,
        sessions: &[&Summary],
        at_work: &mut AtWork,
        buffers: &EditorBuffers,
        reviewed: usize,
    ) -> Vec<Standing> {
        let bad_ends = BadEnds::new(&self.env.data_folder());
        let with_bad_end: HashSet<SessionKey> = bad_ends.sessions();
        let mut real_paths = RealPaths::default();
        let mut standings = Vec::from_iter(sessions.iter().map(|summary| {
            let path = real_paths.of_file(&summary.path);
            let key = SessionKey::of(&path);
            let standing = at_work.remove(&key).unwrap_or_default();
            // Another program may have gone on with it since.
            if standing.state.is_some() || summary.is_answered || !with_bad_end.contains(&key) {
                return standing;
            }
            let (state, detail) = match bad_ends.of(&key) {
                _ if Address::new(&self.env.data_folder(), &path).is_claimed() => (Some(RunState::Running), None),
                Ok(Some(BadEnd::CutOff)) => (Some(RunState::CutOff), None),
                Ok(Some(BadEnd::Failed { cause })) => (Some(RunState::Failed), cause),
                Ok(None) | Err(_) => (None, None),
            };
            Standing { state, detail, ..standing }
        }));
        let times = self.times_under_review();
        let mut candidates = Vec::from_iter(sessions.iter().zip(&mut standings).filter(|(summary, _)| {
            // A copy has turns that are older than itself.
            let first = if summary.parent_session.is_some() { 0 } else { summary.created };
            let times = times.get(&real_paths.of(&summary.cwd)).map_or(&[][..], Vec::as_slice);
            times.get(times.partition_point(|&time| time < first)).is_some_and(|&time| time <= summary.modified)
        }));
        candidates.sort_by_key(|(summary, _)| std::cmp::Reverse(summary.modified));
        for (summary, standing) in candidates.into_iter().take(reviewed) {
            // A store that fails does not hide the list.
            standing.unreviewed_files = self.unreviewed_files(summary, buffers).unwrap_or_default();
        }
        standings
    }

    /// When the turns that have reviews began, in order, by project.
    fn times_under_review(&self) -> HashMap<PathBuf, Vec<i64>> {
        let turns = self.checkpoints.exists().then(|| self.checkpoints.database()?.turns_under_review());
        let mut times = HashMap::<PathBuf, Vec<i64>>::default();
        for (project, turn) in turns.and_then(Result::ok).unwrap_or_default() {
            times.entry(project).or_default().push(turn.time);
        }
        times.values_mut().for_each(|times| times.sort_unstable());
        times
    }

    fn unreviewed_files(&self, summary: &Summary, buffers: &EditorBuffers) -> Result<usize> {
        let known = self.known_turns.get(&summary.path).map(|known| known.clone());
        let turns = match known.filter(|(messages, _)| *messages == summary.message_count) {
            Some((_, turns)) => turns,
            None => {
                let session = self.file_at(&summary.path)?.session();
                let prompts = session.all().filter(|&ix| session[ix].kind == Kind::User);
                Arc::new(prompts.map(|ix| Key { entry: session[ix].id.to_string(), time: session[ix].time }).collect())
            }
        };
        self.known_turns.insert(summary.path.clone(), (summary.message_count, turns.clone()));
        let project = timeline::any_project(&self.config(&summary.cwd), &self.checkpoints)?;
        timeline::count_pending_files(&project, &turns, buffers)
    }
}

/// Thousands of sessions share a few folders.
#[derive(Default)]
struct RealPaths(HashMap<PathBuf, PathBuf>);

impl RealPaths {
    fn of(&mut self, folder: &Path) -> PathBuf {
        self.0.entry(folder.to_owned()).or_insert_with(|| real(folder)).clone()
    }

    fn of_file(&mut self, file: &Path) -> PathBuf {
        self.of(file.parent().unwrap_or(file)).join(file.file_name().unwrap_or_default())
    }
}

impl Request {
    pub async fn status(self, params: StatusParams) -> Result<ProjectStatus> {
        let (mut at_work, buffers) = (self.workspace.at_work().await, self.editor_buffers());
        self.read_until_cancelled(move |it| {
            let root = it.root(params.root.as_deref())?;
            it.recover(&root, "");
            let (storage, marks) = (it.config(&root).storage(), it.all_marks());
            let scope = if params.all == Some(true) { Scope::All } else { Scope::Folder };
            let (summaries, mut origins) = (storage.summaries(scope), Origins::new(&storage, scope));
            let standings = it.standings(&Vec::from_iter(&summaries), &mut at_work, &buffers, usize::MAX);
            let mut sessions = Vec::new();
            for (summary, standing) in summaries.iter().zip(standings) {
                let mark = marks.list_mark(&summary.id, &summary.path);
                let is_at_work = standing.state.is_some_and(|it| it <= RunState::Running) || !standing.jobs.is_empty();
                let needs_user = standing.state.is_some() || standing.unreviewed_files > 0;
                if is_at_work || (needs_user && mark != Some(ListMark::Archived)) {
                    let session = standing.shown_in(listed(summary, 0, mark, origins.of(summary)));
                    let Standing { detail, questions, jobs, .. } = standing;
                    let detail = detail.map(|detail| one_line(detail.chars(), 500));
                    sessions.push(SessionStatus { session, detail, questions, jobs });
                }
            }
            sessions.sort_by_key(|status| (status.session.state.is_none(), status.session.state));
            Ok(ProjectStatus { sessions })
        })
        .await
    }
}
