//! The attempts that run, as their session's owner knows them.

use std::sync::Arc;

use macro_rules_attribute::apply;
use tokio::sync::{Notify, mpsc::UnboundedReceiver};
use tokio_util::sync::CancellationToken;

use crate::{
    agent::{Cause, Event, News, Owner, RunId, Runner, Ticket, Work},
    error::{Error, ErrorKind, Result},
    session::{EntryId, attempts::AttemptStart, message::Block},
};

/// At once, in one session.
pub const MAX_ATTEMPTS: usize = 8;

const FIRST_ACTIVITY: &str = "Copying the project";

#[apply(wire)]
#[derive(PartialEq)]
pub struct RunningAttempt {
    pub start: AttemptStart,
    /// As its questions name it.
    pub run: RunId,
    /// Its latest entry in the session.
    pub leaf_id: Option<EntryId>,
    /// What it is doing, in a line.
    pub activity: String,
}

#[derive(Default)]
pub struct Attempts(Vec<Listed>);

struct Listed {
    shown: RunningAttempt,
    /// The attempt's own.
    owner: Owner,
    cancel: CancellationToken,
}

/// It is listed until it is dropped.
pub struct Attempt {
    pub start: AttemptStart,
    pub(super) session: Arc<Runner>,
    pub(super) owner: Owner,
    pub(super) cancel: CancellationToken,
    /// That of its run, behind which steering messages wait.
    pub(super) ticket: Option<Ticket>,
    /// It may have new entries.
    pub(super) went_on: Arc<Notify>,
}

impl Attempts {
    pub fn list(&self) -> Vec<RunningAttempt> {
        self.0.iter().map(|listed| listed.shown.clone()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One or all. Gives their numbers.
    pub fn cancel(&self, number: Option<usize>) -> Vec<usize> {
        let named = self.0.iter().filter(|it| number.is_none_or(|number| number == it.shown.start.number));
        named.inspect(|it| it.cancel.cancel()).map(|it| it.shown.start.number).collect()
    }

    fn find(&mut self, number: usize) -> Option<&mut Listed> {
        self.0.iter_mut().find(|listed| listed.shown.start.number == number)
    }
}

fn not_running(number: Option<usize>) -> Error {
    ErrorKind::NotFound
        .because(number.map_or("No attempt is running.".into(), |it| format!("Attempt {it} is not running.")))
}

impl Runner {
    /// Gives them the numbers that follow `last_ended` and those that run.
    pub async fn admit_attempts(
        self: &Arc<Self>,
        mut starts: Vec<AttemptStart>,
        last_ended: usize,
        request: &CancellationToken,
    ) -> Result<Vec<Attempt>> {
        let (session, request) = (self.clone(), request.clone());
        let admitted = self.owner.ask(move |state| {
            let now = state.snapshot();
            if now.is_closed {
                return Err(ErrorKind::NotFound.because("The session was closed. Resume it first."));
            }
            if now.attempts.len() + starts.len() > MAX_ATTEMPTS {
                let running = now.attempts.len();
                let why = format!("A session runs at most {MAX_ATTEMPTS} attempts at once, and {running} are running.");
                return Err(ErrorKind::Busy.because(why));
            }
            let batch = now.attempts.iter().map(|it| it.start.number).fold(last_ended, usize::max) + 1;
            starts.iter_mut().zip(batch..).for_each(|(start, number)| (start.number, start.batch) = (number, batch));
            let admit = |start: AttemptStart| {
                let ((owner, news), cancel) = (Owner::start(session.handle.clone(), None), request.child_token());
                let went_on = Arc::new(Notify::new());
                tokio::spawn(pass_on(news, session.owner.clone(), start.number, went_on.clone()));
                let ticket = owner.line_up(Work::Prompt, "try", &cancel);
                let shown = RunningAttempt {
                    start: start.clone(),
                    run: ticket.id,
                    leaf_id: None,
                    activity: FIRST_ACTIVITY.into(),
                };
                state.attempts.0.push(Listed { shown, owner: owner.clone(), cancel: cancel.clone() });
                Attempt { start, session: session.clone(), owner, cancel, ticket: Some(ticket), went_on }
            };
            Ok(starts.into_iter().map(admit).collect())
        });
        admitted.await.ok_or_else(Error::bug)?
    }
}

/// Of an attempt's news, its session is told what it is doing, how many messages wait for it, and its notices.
async fn pass_on(mut news: UnboundedReceiver<News>, session: Owner, number: usize, went_on: Arc<Notify>) {
    let (mut doing, mut waiting, mut shown) = (FIRST_ACTIVITY.to_owned(), 0, FIRST_ACTIVITY.to_owned());
    while let Some(news) = news.recv().await {
        match news {
            News::Event(told) => {
                if let Event::Notice { level, message } = told.event {
                    session.event(None, Event::Notice { level, message: format!("Attempt {number}: {message}") });
                }
                doing = told.activity.unwrap_or(doing);
            }
            News::State(_, now, _) => {
                waiting = now.waiting.len();
                went_on.notify_one();
            }
            News::Mark(_) => went_on.notify_one(),
        }
        let activity = if waiting > 0 { format!("{doing} · {waiting} queued") } else { doing.clone() };
        if activity != shown {
            shown.clone_from(&activity);
            session.tell(move |state| {
                state.attempts.find(number).into_iter().for_each(|it| it.shown.activity.clone_from(&activity))
            });
        }
    }
}

impl Owner {
    /// One or all. The future ends when their ends are recorded.
    pub(in crate::agent) fn stop_attempt(&self, number: Option<usize>) -> impl Future<Output = Result<()>> + use<> {
        let (stopped, owner) = (self.ask(move |state| state.attempts.cancel(number)), self.clone());
        async move {
            let stopped = stopped.await.ok_or_else(Error::bug)?;
            owner.until(|now| now.own.attempts.iter().all(|it| !stopped.contains(&it.start.number))).await;
            if stopped.is_empty() { Err(not_running(number)) } else { Ok(()) }
        }
    }

    /// The future ends when the attempt has recorded the message.
    pub(in crate::agent) fn steer_attempt(
        &self,
        number: usize,
        content: Vec<Block>,
    ) -> impl Future<Output = Result<()>> + use<> {
        let ticket = self.ask(move |state| {
            state.attempts.find(number).map(|it| it.owner.line_up_prompt("", None, true, &it.cancel))
        });
        async move {
            let ticket = ticket.await.flatten().ok_or_else(|| not_running(Some(number)))?;
            let too_late =
                || ErrorKind::Busy.because(format!("Attempt {number} ended before it could take the message."));
            ticket.steer(&content).await.map(drop).ok_or_else(too_late)
        }
    }
}

impl Attempt {
    pub(super) fn show_leaf(&self, leaf: Option<EntryId>) {
        let number = self.start.number;
        self.session.owner.tell(move |state| {
            state.attempts.find(number).into_iter().for_each(|it| it.shown.leaf_id.clone_from(&leaf))
        });
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let number = self.start.number;
        self.session.owner.tell(move |state| state.attempts.0.retain(|it| it.shown.start.number != number));
        self.session.owner.announce(Cause::Changed);
    }
}
