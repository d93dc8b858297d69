//! A session's work at one moment, in this process and in the others.

use std::time::SystemTime;

use super::{Follows, Report, RunId, State, WAITING, WaitingMessage};
use crate::{
    agent::{Job, Question, RunningAttempt},
    data::Door,
};

#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    /// All work that was admitted here.
    pub(super) line: Vec<RunId>,
    /// The work that has the turn, and what it goes on from.
    pub(super) turn: Option<(RunId, Follows)>,
    /// This process's part of what follows.
    pub own: Report,
    pub run: Option<RunId>,
    /// What the session is doing, in a line.
    pub activity: Option<String>,
    pub questions: Vec<Question>,
    /// When the oldest question was asked.
    pub asking_since: Option<SystemTime>,
    pub waiting: Vec<WaitingMessage>,
    pub jobs: Vec<Job>,
    pub attempts: Vec<RunningAttempt>,
    pub(in crate::agent) is_closed: bool,
    /// Another editor, or a shell, has the run.
    pub runs_elsewhere: bool,
    pub is_left_running: bool,
    pub has_allowances: bool,
    /// Another editor, or a shell, sees this process's work.
    pub is_attended: bool,
    /// This process's that can be sent to the background.
    pub(in crate::agent) commands: Vec<String>,
    /// Another process was found, and has not reported yet.
    pub(in crate::agent) is_joining: bool,
    /// The revision of each other's report.
    pub(in crate::agent) heard: Vec<(Door, u64)>,
}

impl State {
    /// Its report has no revision.
    pub(in crate::agent) fn snapshot(&self) -> Snapshot {
        let Self { queue, others, .. } = self;
        let own = Report {
            revision: 0,
            run: queue.claimant(),
            next_since: queue.next_since(),
            activity: queue.activity(),
            questions: self.questions.list(),
            asking_since: self.questions.asking_since(),
            waiting: queue.waiting(),
            jobs: self.jobs.list(),
            attempts: self.attempts.list(),
            editor_has_gone: self.editor_has_gone,
            is_left_running: queue.is_left_running,
        };
        let all = || std::iter::once(&own).chain(others.reports().map(|(_, report)| report));
        let running = others.running().filter(|_| own.run.is_none()).unwrap_or(&own);
        let asking_since = all().filter_map(|report| report.asking_since).min();
        let mut waiting = Vec::from_iter(all().flat_map(|report| &report.waiting));
        waiting.sort_by_key(|(since, _)| *since);
        Snapshot {
            line: queue.line(),
            turn: queue.turn(),
            run: running.run.or(queue.run()),
            activity: asking_since.map(|_| WAITING.into()).or_else(|| running.activity.clone()),
            questions: all().flat_map(|report| report.questions.clone()).collect(),
            asking_since,
            waiting: waiting.into_iter().map(|(_, message)| message.clone()).collect(),
            jobs: all().flat_map(|report| report.jobs.clone()).collect(),
            attempts: all().flat_map(|report| report.attempts.clone()).collect(),
            is_closed: queue.is_closed,
            runs_elsewhere: !own.has_runs() && all().any(|report| report.has_runs() && !report.editor_has_gone),
            is_left_running: all().any(Report::has_runs) && all().all(|it| it.is_left_running || !it.has_runs()),
            has_allowances: !self.allowed.is_empty(),
            is_attended: self.followers.attending > 0,
            commands: self.live.commands(),
            is_joining: others.is_joining(),
            heard: others.reports().map(|(door, report)| (door.clone(), report.revision)).collect(),
            own,
        }
    }
}

impl Snapshot {
    /// In this process.
    pub fn is_idle(&self) -> bool {
        self.line.is_empty() && self.own.questions.is_empty() && self.own.attempts.is_empty()
    }

    /// To those who watch.
    pub(super) fn looks_like(&self, other: &Self) -> bool {
        self.run == other.run
            && self.activity == other.activity
            && self.questions == other.questions
            && self.waiting == other.waiting
            && self.jobs == other.jobs
            && self.attempts == other.attempts
            && (self.runs_elsewhere, self.is_left_running) == (other.runs_elsewhere, other.is_left_running)
    }
}
