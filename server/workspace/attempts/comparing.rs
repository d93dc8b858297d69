//! A session's attempts, side by side.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    agent::{RunningAttempt, Snapshot},
    api::*,
    checkpoint::patch::FileChange,
    error::Result,
    session::{EntryId, Flavor, Ix, Kind, Session, attempts::AttemptStart, json::Fields, time},
    text::{counted, dollars, one_line},
    timeline::Timeline,
    workspace::{OpenSession, Request, Workspace},
};

/// The batches that are listed lie within so many of the latest ends.
const LATEST_ENDS: usize = 32;

/// One attempt, as its session has it.
pub struct Found {
    pub start: AttemptStart,
    pub state: AttemptState,
    /// `None` until it has a prompt.
    pub leaf: Option<EntryId>,
    pub is_taken: bool,
    is_hidden: bool,
    /// The entry that records its end.
    end: Option<EntryId>,
    /// Why it has failed, or what it is doing.
    detail: Option<String>,
}

impl Found {
    fn entries(&self, session: &Session) -> Vec<Ix> {
        let [leaf, start] = [&self.leaf, &self.start.start_id].map(|id| session.lookup(id.as_ref()?));
        session.only_on(leaf, start)
    }

    /// What is stored to hide it.
    pub fn hidden_by(&self, session: &Session) -> Option<String> {
        let last_said = self.entries(session).into_iter().rfind(|&ix| session[ix].kind.is_conversation());
        session.id(last_said).or(self.end.clone()).map(|id| id.to_string())
    }
}

/// By number. Unless `all`, those of the latest batch and of those that still run, without the hidden ones. One is
/// taken if the files have it, and `files_at` is their entry unless that is the position.
pub fn find(
    session: &Session,
    files_at: Option<Ix>,
    running: &[RunningAttempt],
    hidden_ends: &BTreeSet<String>,
    all: bool,
) -> Vec<Found> {
    let new =
        |start, state, leaf, end, detail| Found { start, state, leaf, end, detail, is_taken: false, is_hidden: false };
    let ended = session.ended_attempts().take(if all { usize::MAX } else { LATEST_ENDS });
    let mut found = Vec::from_iter(
        ended.map(|(ix, it)| new(it.start, it.state, session.id(session[ix].parent), session.id(Some(ix)), it.error)),
    );
    for RunningAttempt { start, leaf_id, activity, .. } in running.iter().cloned() {
        if found.iter().all(|ended| ended.start != start) {
            found.push(new(start, AttemptState::Running, leaf_id, None, Some(activity)));
        }
    }
    let latest = found.iter().map(|it| it.start.batch).max();
    found.retain(|it| {
        all || Some(it.start.batch) == latest || running.iter().any(|other| other.start.batch == it.start.batch)
    });
    for attempt in &mut found {
        let entries = attempt.entries(session);
        let last_answer = entries.iter().rfind(|&&ix| session[ix].kind.is_answer() || session[ix].kind == Kind::User);
        attempt.is_taken = last_answer
            .is_some_and(|&last| session.common_ancestor(files_at.or(session.position), Some(last)) == Some(last));
        attempt.leaf.take_if(|_| last_answer.is_none());
        attempt.is_hidden =
            !attempt.is_taken && attempt.hidden_by(session).is_some_and(|end| hidden_ends.contains(&end));
    }
    found.retain(|it| all || !it.is_hidden);
    found.sort_by_key(|it| it.start.number);
    found
}

pub fn has_attempts(
    session: &Session,
    files_at: Option<Ix>,
    running: &[RunningAttempt],
    hidden_ends: &BTreeSet<String>,
) -> bool {
    find(session, files_at, running, hidden_ends, false).iter().any(|it| !it.is_taken)
}

impl Workspace {
    fn files_of(&self, open: &OpenSession, session: &Session, prompt: Ix, leaf: Ix) -> Vec<FileChange> {
        let files = |timeline: &Timeline| Ok(timeline.differences(prompt, leaf, None)?.summaries());
        self.ask_timeline(open, session, files)
    }

    fn describe_attempt(
        &self,
        open: &OpenSession,
        session: &Session,
        found: &Found,
        title: String,
        now: &Snapshot,
    ) -> Result<Attempt> {
        let (entries, number) = (found.entries(session), found.start.number);
        let prompt = entries.iter().copied().find(|&ix| session[ix].kind == Kind::User);
        let files = prompt
            .zip(entries.last())
            .map(|(prompt, &leaf)| self.files_of(open, session, prompt, leaf))
            .unwrap_or_default();
        let replies = entries
            .iter()
            .rev()
            .filter(|&&ix| session[ix].kind == Kind::Assistant && session[ix].flavor != Flavor::OnlyCalls);
        let answer = replies.filter_map(|&ix| session.text(ix).ok()).find(|text| !text.trim().is_empty());
        let check_entry =
            entries.last().filter(|&&ix| session[ix].kind == Kind::Bash && found.state != AttemptState::Stopped);
        let check = match check_entry.filter(|_| found.start.check_command.is_some()) {
            Some(&ix) => {
                let message = &session.entry(ix)?["message"];
                let (command, passed) = (message.text("command").into(), message["exitCode"] == 0);
                Some(CheckResult { command, passed, entry_id: session[ix].id.clone() })
            }
            None => None,
        };
        let run = now.attempts.iter().find(|it| it.start.number == number).map(|it| it.run);
        let is_asking = now.questions.iter().any(|question| question.run == run);
        let standing = match (found.state, &check) {
            (AttemptState::Running, _) if is_asking => "waiting for you",
            (AttemptState::Running, _) => found.detail.as_deref().unwrap_or_default(),
            (AttemptState::Finished, Some(check)) if check.passed => "passed",
            (AttemptState::Finished, Some(_)) => "check failed",
            (AttemptState::Finished, None) => "finished",
            (AttemptState::Stopped, _) => "stopped",
            (AttemptState::Failed, _) => "failed",
            (AttemptState::CutOff, _) => "cut off",
        };
        let end = match (&found.end, found.state) {
            (_, AttemptState::CutOff) => entries.last().map(|&ix| session[ix].time),
            (Some(end), _) => session.lookup(end).map(|ix| session[ix].time),
            (None, _) => Some(time::now()),
        };
        let seconds = end.map_or(0, |end| (end - found.start.began).max(0).unsigned_abs().div_ceil(1000));
        let cost = entries.iter().fold(0.0, |sum, &ix| sum + session[ix].cost);
        let lines = |count: fn(&FileChange) -> usize| files.iter().map(count).sum::<usize>();
        let changes = match files.len() {
            0 => "no changes".into(),
            count => {
                format!("{} +{} −{}", counted(count, "file", "files"), lines(|it| it.added), lines(|it| it.removed))
            }
        };
        let time = if seconds < 100 { format!("{seconds} s") } else { format!("{} min", (seconds + 30) / 60) };
        Ok(Attempt {
            number,
            state: found.state,
            prompt_id: session.id(prompt),
            leaf_id: found.leaf.clone(),
            title,
            standing: one_line(standing.chars(), 80),
            facts: format!("{changes} · {} · {time}", dollars(cost)),
            answer: answer.map(|text| one_line(text.chars(), 300)),
            error: found
                .detail
                .as_ref()
                .filter(|_| found.state == AttemptState::Failed)
                .map(|it| one_line(it.chars(), 500)),
            changed_files: files.iter().map(|file| file.path.clone()).collect(),
            files,
            cost,
            seconds,
            check,
            taken: found.is_taken,
            hidden: found.is_hidden,
        })
    }
}

fn title(own: &AttemptStart, all: &[Found]) -> String {
    let has_own_prompt = all.iter().any(|other| other.start.batch == own.batch && other.start.prompt != own.prompt);
    let model = own.model.as_ref().map(|model| model.split_once('/').map_or(model.as_str(), |(_, id)| id));
    let parts = model.into_iter().chain((has_own_prompt || model.is_none()).then_some(own.prompt.as_str()));
    one_line(Vec::from_iter(parts).join(" · ").chars(), 200)
}

impl Request {
    /// Also those of other processes, and those that a kill has cut off.
    pub(super) async fn find_attempts(&self, open: &Arc<OpenSession>, all: bool) -> Result<Vec<Found>> {
        open.runner.join_others().await;
        let (open, running) = (open.clone(), open.runner.owner.snapshot().attempts.clone());
        self.on_blocking_thread(move |it| {
            it.recover_attempts(&open.runner.handle);
            let session = open.file.session();
            Ok(find(
                &session,
                it.files_elsewhere(&open, &session),
                &running,
                &it.marks(&open, &session).hidden_ends,
                all,
            ))
        })
        .await
    }

    pub async fn attempts(self, params: AttemptsParams) -> Result<Attempts> {
        let open = self.workspace.open(&params.session)?;
        let found = self.find_attempts(&open, params.all == Some(true)).await?;
        self.describe_attempts(open, found).await
    }

    pub(super) async fn describe_attempts(&self, open: Arc<OpenSession>, found: Vec<Found>) -> Result<Attempts> {
        self.on_blocking_thread(move |it| {
            let (session, now) = (open.file.session(), open.runner.owner.snapshot().clone());
            let describe = |one: &Found| it.describe_attempt(&open, &session, one, title(&one.start, &found), &now);
            Ok(Attempts { attempts: found.iter().map(describe).collect::<Result<_>>()? })
        })
        .await
    }
}
