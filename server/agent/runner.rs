//! What one session's runs share, and what outlives each of them.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{
    Event, EventParams, Host, Question, RunId,
    approval::Approvals,
    live::LiveItems,
    question::{Answer, OpenQuestions},
    queue::Queue,
    waiting::WaitingMessages,
};
use crate::{checkpoint::Store, data::SessionDrafts, error::blocking, store::SessionFile};

const WAITING: &str = "Waiting for you";

pub struct Runner {
    /// The client's name for the session.
    pub handle: String,
    pub file: Arc<SessionFile>,
    pub host: Arc<dyn Host>,
    pub queue: Queue,
    pub questions: OpenQuestions,
    pub waiting: WaitingMessages,
    pub drafts: SessionDrafts,
    pub checkpoints: Arc<Store>,
    warned_of: Mutex<HashSet<String>>,
    pub(super) approvals: Approvals,
    pub(super) live: LiveItems,
    state_changed: Arc<dyn Fn() + Send + Sync>,
}

impl Runner {
    /// `wake` is rung when the session begins or ceases to run, or to wait for the user.
    pub fn new(
        handle: String,
        file: Arc<SessionFile>,
        drafts: SessionDrafts,
        checkpoints: Arc<Store>,
        host: Arc<dyn Host>,
        wake: Arc<Notify>,
    ) -> Self {
        let state_changed = {
            let (host, handle) = (host.clone(), handle.clone());
            move || {
                host.changed(&handle);
                wake.notify_one();
            }
        };
        Self {
            handle,
            file,
            host,
            queue: Queue::new(state_changed.clone()),
            questions: OpenQuestions::default(),
            waiting: WaitingMessages::default(),
            drafts,
            checkpoints,
            warned_of: Mutex::default(),
            approvals: Approvals::default(),
            live: LiveItems::default(),
            state_changed: Arc::new(state_changed),
        }
    }

    /// The way to the user for work that is no run.
    pub fn user(self: &Arc<Self>, cancel: CancellationToken) -> UserChannel {
        UserChannel { runner: self.clone(), run: None, cancel }
    }

    /// What the session is doing, in a line.
    pub fn activity(&self) -> Option<String> {
        if self.questions.waiting_since().is_some() {
            return Some(WAITING.into());
        }
        let status = self.queue.status();
        status.run.map(|_| status.activity.unwrap_or_else(|| "Working".into()))
    }

    pub fn warn_once(&self, topic: &str, message: &str) {
        if self.warned_of.lock().insert(topic.to_owned()) {
            self.event(None, Event::warning(message));
        }
    }

    pub fn event(&self, run: Option<RunId>, event: Event) {
        let mut activity = event.activity();
        if let (Some(run), Some(activity)) = (run, &activity) {
            self.queue.set_activity(run, activity);
        }
        if activity.is_some() && self.questions.waiting_since().is_some() {
            activity = Some(WAITING.into());
        }
        self.host.event(EventParams { session: self.handle.clone(), run, event, activity });
    }
}

/// A run's way to the user: its events and its questions.
#[derive(Clone)]
pub struct UserChannel {
    pub runner: Arc<Runner>,
    pub(super) run: Option<RunId>,
    /// Withdraws the questions.
    pub(super) cancel: CancellationToken,
}

impl UserChannel {
    pub fn event(&self, event: Event) {
        self.runner.event(self.run, event);
    }

    /// Waits for the answer for as long as the run lasts. `None` if there is none.
    pub async fn ask(&self, question: Question) -> Option<String> {
        self.ask_with_reason(question).await.map(|answer| answer.text)
    }

    pub(super) async fn ask_with_reason(&self, question: Question) -> Option<Answer> {
        let Runner { file, host, handle, questions, .. } = &*self.runner;
        let file = file.clone();
        let session_title = blocking(move || Ok(file.session().title())).await.ok()?;
        let question = Question { run: self.run, session_title, ..question };
        let answered = async {
            let through_request = questions.add(question.clone());
            let _open = OpenQuestionGuard::new(&self.runner, &question.id);
            tokio::select! {
                biased;
                answer = through_request => answer.ok().flatten(),
                answer = host.ask(handle, &question) => {
                    answer.filter(|answer| question.accepts(answer)).map(|text| Answer { text, reason: None })
                }
            }
        };
        self.cancel.run_until_cancelled(answered).await.flatten()
    }
}

/// Takes a question off the list, however the waiting ends.
struct OpenQuestionGuard<'a> {
    runner: &'a Runner,
    id: &'a str,
}

impl<'a> OpenQuestionGuard<'a> {
    fn new(runner: &'a Runner, id: &'a str) -> Self {
        tracing::debug!(question = id, "asked");
        (runner.state_changed)();
        Self { runner, id }
    }
}

impl Drop for OpenQuestionGuard<'_> {
    fn drop(&mut self) {
        self.runner.questions.withdraw(self.id);
        (self.runner.state_changed)();
    }
}
