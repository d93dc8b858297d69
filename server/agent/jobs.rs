//! Commands that go on in the background. A job is listed, with its output, until it is stopped or its session ends.

use std::sync::Arc;

use macro_rules_attribute::apply;
use tokio_util::sync::CancellationToken;

use super::{
    Event, Level, Owner, Runner,
    shell::{Ending, Running},
};
use crate::{
    config::Config,
    error::{Error, ErrorKind, Result, blocking},
    text::one_line,
    timeline,
};

#[apply(wire)]
#[derive(PartialEq)]
pub struct Job {
    pub id: String,
    /// One line.
    pub command: String,
    /// The file that gets its output.
    pub log: String,
    /// Such as `exit code 1`. Absent while it runs.
    pub ending: Option<String>,
}

#[derive(Default)]
pub struct Jobs {
    listed: Vec<(Job, CancellationToken)>,
    /// Each job's token is a child of this.
    closing: CancellationToken,
}

impl Jobs {
    pub fn list(&self) -> Vec<Job> {
        self.listed.iter().map(|(job, _)| job.clone()).collect()
    }

    pub fn close(&self) {
        self.closing.cancel();
    }
}

impl Owner {
    /// One job or all. The future ends when they are no longer listed.
    pub(super) fn stop_job(&self, id: Option<String>) -> impl Future<Output = Result<()>> + use<> {
        let why = if id.is_some() { "There is no such job in this session." } else { "This session has no jobs." };
        let stopped = self.ask(move |state| {
            let named = state.jobs.listed.iter().filter(|(job, _)| id.as_ref().is_none_or(|id| *id == job.id));
            Vec::from_iter(named.inspect(|(_, stop)| stop.cancel()).map(|(job, _)| job.id.clone()))
        });
        let owner = self.clone();
        async move {
            let stopped = stopped.await.ok_or_else(Error::bug)?;
            owner.until(|now| now.own.jobs.iter().all(|job| !stopped.contains(&job.id))).await;
            if stopped.is_empty() { Err(ErrorKind::NotFound.because(why)) } else { Ok(()) }
        }
    }
}

impl Runner {
    /// Returns what the model is told.
    pub(super) async fn begin_job(&self, id: String, line: &str, mut running: Running, config: &Arc<Config>) -> String {
        // Like a command of the user's: later steps learn that they are not alone, and no undo waits for it.
        let (settings, store) = (config.clone(), self.checkpoints.clone());
        let enter = move || timeline::any_project(&settings, &store)?.begin_user_command();
        let beside = if config.takes_checkpoints() { blocking(enter).await.ok() } else { None };
        let (owner, line, log) = (self.owner.clone(), line.to_owned(), running.log.clone());
        let command = one_line(config.scrub(&line).chars(), 200);
        let job = Job { id: id.clone(), command: command.clone(), log: log.to_string_lossy().into(), ending: None };
        let note = format!(
            "[The user sent this command to the background, where it is still running. Do not start it again. \
             All that it prints goes to {}]",
            job.log
        );
        let listed = owner.ask(move |state| {
            let stop = state.jobs.closing.child_token();
            state.jobs.listed.push((job, stop.clone()));
            stop
        });
        let stop = listed.await.unwrap_or_default();
        let store = self.checkpoints.clone();
        tokio::spawn(async move {
            let ending = running.wait(&stop).await.unwrap_or_else(|error| Ending::Cut(error.message));
            let confinement = running.confinement.take();
            let ending = running.end(ending).await.in_brief();
            // It may have run for hours, so they may well be the user's, and are left as they are.
            let new_places = blocking(move || Ok(confinement.map(|it| it.new_places(&store)))).await;
            if let Some(places) = new_places.ok().flatten().filter(|places| !places.is_empty()) {
                let names = Vec::from_iter(places.iter().map(|place| place.to_string_lossy())).join(", ");
                let message =
                    format!("These appeared while the job `{command}` ran, and other programs may run them: {names}");
                owner.event(None, Event::warning(one_line(message.chars(), 1000)));
            }
            let _ = blocking(move || beside.map_or(Ok(()), |beside| beside.end(&line))).await;
            if !stop.is_cancelled() {
                let (id, message) = (id.clone(), format!("The job `{command}` has ended: {ending}."));
                owner.event(None, Event::Notice { level: Level::Info, message });
                owner.tell(move |state| {
                    let own = state.jobs.listed.iter_mut().find(|(job, _)| job.id == id);
                    own.into_iter().for_each(|(job, _)| job.ending = Some(ending.clone()));
                });
                stop.cancelled().await;
            }
            drop(log);
            owner.tell(move |state| state.jobs.listed.retain(|(job, _)| job.id != id));
        });
        note
    }
}

impl Ending {
    pub fn in_brief(&self) -> String {
        match self {
            Self::Exited(0) => "done".into(),
            Self::Exited(code) => format!("exit code {code}"),
            Self::Stopped => "stopped".into(),
            Self::Cut(_) => "ended".into(),
            Self::InBackground(_) => "in the background".into(),
        }
    }
}
