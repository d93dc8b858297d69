//! What the user does to a session's work, in whichever process that is.

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use futures_util::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, join_all},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    PATIENCE,
    line::{Line, Purpose},
};
use crate::{
    agent::{RunId, Runner, WaitingMessage, owner::Report},
    data::{Address, Door, Draft},
    error::{Error, ErrorKind, Result},
    session::{message::blocks, new_entry::NewEntry},
};

/// A process that has nothing to do it to fails with `notFound`.
#[derive(Clone, Serialize, Deserialize)]
pub enum Call {
    Stop(SystemTime),
    LeaveRunning,
    Answer {
        question: String,
        answer: Option<String>,
        reason: Option<String>,
    },
    TakeBack(Option<RunId>),
    RecordAtNextStep(Vec<NewEntry>),
    /// One command, or all.
    Background(Option<String>),
    /// One job, or all.
    StopJob(Option<String>),
    /// One attempt, or all.
    StopAttempt(Option<usize>),
    /// With the content of a message.
    SteerAttempt(usize, Value),
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub result: Result<Value, (ErrorKind, String)>,
    /// Of the first report that shows the call's effect.
    pub revision: u64,
}

impl Runner {
    /// In this process. It has its place in the owner's order when this returns.
    pub(super) fn carry_out(&self, call: Call) -> BoxFuture<'static, Result<Value>> {
        let (owner, nothing) = (self.owner.clone(), |()| Value::Null);
        match call {
            Call::Stop(time) => owner.stop(Some(time)).map(nothing).map(Ok).boxed(),
            Call::LeaveRunning => match self.peers.check_reachable() {
                Ok(()) => owner.leave_running().map_ok(nothing).boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            },
            Call::Answer { question, answer, reason } => owner.answer(question, answer, reason).map_ok(nothing).boxed(),
            Call::TakeBack(id) => self.take_back_own(id).map_ok(|(message, _)| json!(message)).boxed(),
            Call::RecordAtNextStep(entries) => {
                async move { owner.record_at_next_step(entries).await.map(nothing) }.boxed()
            }
            Call::Background(id) => owner.send_to_background(id).map_ok(nothing).boxed(),
            Call::StopJob(id) => owner.stop_job(id).map_ok(nothing).boxed(),
            Call::StopAttempt(number) => owner.stop_attempt(number).map_ok(nothing).boxed(),
            Call::SteerAttempt(number, content) => {
                owner.steer_attempt(number, blocks(&content)).map_ok(nothing).boxed()
            }
        }
    }

    /// Here and in every other process. It fails with `notFound` only if all do.
    pub fn call(self: &Arc<Self>, call: Call) -> impl Future<Output = Result<()>> + use<> {
        let own = match call {
            // The clock cannot order it among this process's own requests.
            Call::Stop(_) => self.owner.stop(None).map(|()| Ok(Value::Null)).boxed(),
            _ => self.carry_out(call.clone()),
        };
        let runner = self.clone();
        async move {
            let doors = runner.peers.doors();
            let (own, others) = tokio::join!(own, join_all(doors.iter().map(|door| runner.call_on(door, &call))));
            let mut results = others.into_iter().flatten().filter(|result| !is_not_found(result));
            let first = if is_not_found(&own) { results.next().unwrap_or(own) } else { own };
            let is_stop = matches!(call, Call::Stop(_));
            // A stop must have reached all. Anything else is about one thing, which one process has.
            results.fold(first, |all, next| if is_stop { all.and(next) } else { all.or(next) }).map(drop)
        }
    }

    /// Cancels a message, by default this process's last. Gives it, and the draft that has its text now.
    pub fn take_back(
        self: &Arc<Self>,
        id: Option<RunId>,
    ) -> impl Future<Output = Result<(WaitingMessage, Option<Draft>)>> + use<> {
        let (own, runner) = (self.take_back_own(id), self.clone());
        async move {
            let own = own.await;
            for door in if is_not_found(&own) { runner.peers.doors() } else { Vec::new() } {
                if let Some(taken) = runner.call_on(&door, &Call::TakeBack(id)).await.filter(|it| !is_not_found(it)) {
                    let message = WaitingMessage::deserialize(taken?).map_err(|_| Error::bug())?;
                    let draft = runner.drafts.set_aside(message.text.clone());
                    return Ok((message, Some(draft)));
                }
            }
            own
        }
    }

    /// Ends when this process's snapshot shows the effect. `None` if nobody is there any more.
    async fn call_on(&self, door: &Door, call: &Call) -> Option<Result<Value>> {
        let mut line = match reach(door).await? {
            Ok(line) => line,
            Err(error) => return Some(Err(error)),
        };
        line.output.send(&Purpose::Call(call.clone())).await.ok()?;
        let Reply { result, revision } = line.input.next().await?;
        self.owner.until(|now| now.heard.iter().all(|(from, heard)| from != door || *heard >= revision)).await;
        Some(result.map_err(|(kind, message)| kind.because(message)))
    }
}

fn is_not_found<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.kind == ErrorKind::NotFound)
}

/// `None` if nobody is there any more.
pub(super) async fn reach(door: &Door) -> Option<Result<Line>> {
    match tokio::time::timeout(PATIENCE, Line::to(door)).await {
        Ok(greeted) => greeted.map(|(line, greeting)| greeting.check_version().map(|()| line)),
        Err(_) => Some(Err(
            ErrorKind::Busy.because("The pitree that works on this session does not answer. Is it suspended?")
        )),
    }
}

/// For a session that is gone.
pub async fn stop_jobs_at(address: &Address) {
    for door in address.doors() {
        if let Some(Ok(mut line)) = reach(&door).await
            && line.output.send(&Purpose::Call(Call::StopJob(None))).await.is_ok()
        {
            line.input.end().await;
        }
    }
}

/// Another process's work on a session that need not be open here.
#[derive(Default)]
pub struct Sighting {
    /// The session's file and folder. `None` if the process does not answer.
    pub session: Option<(PathBuf, PathBuf)>,
    /// `None` also if it is another version.
    pub report: Option<Report>,
}

/// `None` if nobody is there any more.
pub async fn look(door: &Door) -> Option<Sighting> {
    let look = async {
        let (mut line, greeting) = Line::to(door).await?;
        let mut report = None;
        if greeting.check_version().is_ok() {
            line.output.send(&Purpose::Look).await.ok()?;
            report = Some(line.input.next().await?);
        }
        Some(Sighting { session: Some((greeting.path.into(), greeting.cwd.into())), report })
    };
    tokio::time::timeout(PATIENCE, look).await.unwrap_or(Some(Sighting::default()))
}
