//! What one session's runs share, and a run's way to the user.

use std::{path::PathBuf, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::{BufferOwner, Event, Owner, Peers, Question, RunId, SessionScratch, Watchers, question::Answer};
use crate::{checkpoint::Store, data::SessionDrafts, error::blocking, store::SessionFile};

pub struct Runner {
    /// The client's name for the session.
    pub handle: String,
    pub file: Arc<SessionFile>,
    /// The session's own folder, which need not exist.
    pub cwd: PathBuf,
    pub owner: Owner,
    pub peers: Peers,
    pub watchers: Arc<dyn Watchers>,
    pub drafts: SessionDrafts,
    pub checkpoints: Arc<Store>,
    pub scratch: SessionScratch,
    /// For an attempt's own session: the user's, and the attempt's number.
    pub attempt: Option<(Arc<Runner>, usize)>,
}

impl Runner {
    /// The session that the user sees, which has the questions and the allowances.
    pub(super) fn shown(&self) -> &Self {
        self.attempt.as_ref().map_or(self, |(session, _)| session)
    }
}

/// A run's way to the user: its events, its questions, and the buffers of the editor that began it.
#[derive(Clone)]
pub struct UserChannel {
    pub runner: Arc<Runner>,
    pub buffers: Arc<dyn BufferOwner>,
    /// Absent for work that is no run.
    pub run: Option<RunId>,
    /// Withdraws the questions.
    pub cancel: CancellationToken,
}

impl UserChannel {
    pub fn event(&self, event: Event) {
        self.runner.owner.event(self.run, event);
    }

    pub fn warn_once(&self, topic: &str, message: &str) {
        self.runner.shown().owner.warn_once(topic, message);
    }

    /// Waits for the answer for as long as the run lasts. `None` if there is none.
    pub async fn ask(&self, question: Question) -> Option<String> {
        self.ask_with_reason(question).await.map(|answer| answer.text)
    }

    pub(super) async fn ask_with_reason(&self, question: Question) -> Option<Answer> {
        let Runner { file, watchers, handle, owner, .. } = self.runner.shown();
        let file = file.clone();
        let session_title = blocking(move || Ok(file.session().title())).await.ok()?;
        let lead = self.runner.attempt.as_ref().map(|(_, number)| format!("Attempt {number}: ")).unwrap_or_default();
        let question = Question { run: self.run, session_title, message: lead + &question.message, ..question };
        let answered = async {
            let mut listed = owner.list_question(question.clone());
            let asked = async {
                // What led to the question comes first.
                owner.all_told().await;
                watchers.ask(handle, &question).await
            };
            tokio::select! {
                biased;
                answer = &mut listed.answer => answer.ok().flatten(),
                answer = asked => {
                    answer.filter(|answer| question.accepts(answer)).map(|text| Answer { text, reason: None })
                }
            }
        };
        self.cancel.run_until_cancelled(answered).await.flatten()
    }
}
