//! Beginning, ending and stopping a run, and answering its questions.

mod approvals;
pub mod compacting_and_naming;
mod engine;
pub mod jobs;
pub mod models;
mod outliving;

use std::{sync::Arc, time::SystemTime};

use futures_util::future::OptionFuture;

use crate::{
    agent::{Builtin, Call, Engine, Run, Ticket},
    api::*,
    config::Config,
    error::{Error, Result},
    session::EntryId,
    workspace::{OpenSession, Request, Task, Workspace, remedy},
};

pub(crate) struct Finished<T> {
    pub value: T,
    pub leaf: Option<EntryId>,
}

struct Plan {
    leaf: Option<EntryId>,
    engine: EngineName,
}

impl Workspace {
    /// Fails if a run cannot begin at `leaf`, which is the position by default.
    fn plan(&self, open: &OpenSession, config: &Config, leaf: Option<&EntryId>) -> Result<Plan> {
        let session = open.file.session();
        config.allow_running()?;
        let leaf = session.with_adjustments(session.leaf(leaf)?);
        let engine = self.engine(open, config, &session, leaf);
        if engine.name == EngineName::Pi {
            self.check_folder(open)?;
        }
        if let Some(note) = &engine.note {
            open.runner.owner.warn_once(note, note);
        }
        if config.ignores_project() {
            let message = "This project is not trusted, so its .pi settings and skills are ignored. \
                           Trust it with /trust in Pi, or in pitree's settings.";
            open.runner.owner.warn_once("trust", message);
        }
        Ok(Plan { leaf: session.id(leaf), engine: engine.name })
    }

    pub(crate) fn with_remedy(&self, open: &OpenSession, error: Error) -> Error {
        remedy::for_run(error, &open.runner.handle, &self.root_of(open), self.is_of_repository(open))
    }
}

impl Request {
    /// Starts a run at `leaf`, or at the position. `ticket` has the turn.
    pub(crate) async fn begin<'a>(
        &self,
        open: &'a Arc<OpenSession>,
        ticket: Ticket,
        leaf: Option<EntryId>,
    ) -> Result<(Run, &'a dyn Engine)> {
        let config = self.config_for_running(open).await?;
        let (shared, settings) = (open.clone(), config.clone());
        let plan = self.on_blocking_thread(move |it| it.plan(&shared, &settings, leaf.as_ref())).await;
        let Plan { leaf, engine } = plan.map_err(|error| self.workspace.with_remedy(open, error))?;
        let run = Run::new(self.user(open, &self.cancel), ticket, leaf, config);
        tracing::info!(parent: &run.span, ?engine, "began");
        Ok((run, if engine == EngineName::Pi { &open.pi } else { &Builtin }))
    }

    /// Ends a run, with the `result` of its work.
    pub(crate) async fn finish<T>(
        &self,
        open: &Arc<OpenSession>,
        mut run: Run,
        result: Result<T>,
    ) -> Result<Finished<T>> {
        run.write_deferred().await;
        let leaf = run.cursor.leaf.clone();
        let shared = open.clone();
        self.on_blocking_thread(move |_| {
            shared.announcer.wrote(run.cursor.leaf.as_ref());
            drop(run);
            Ok(())
        })
        .await?;
        open.runner.owner.all_told().await;
        // Its messages are older than this, so they will not count as work elsewhere.
        let root = self.workspace.root_of(open);
        self.on_blocking_thread(move |it| {
            it.record_in_use(&root);
            Ok(())
        })
        .await?;
        Ok(Finished { value: result.map_err(|error| self.workspace.with_remedy(open, error))?, leaf })
    }

    pub fn stop(self, params: StopParams) -> Task<()> {
        let stopped = self.call(&params.session, Call::Stop(SystemTime::now()));
        let attempts =
            (params.with_attempts == Some(true)).then(|| self.call(&params.session, Call::StopAttempt(None)));
        Task::spawn(async {
            // There may be none.
            let _ = OptionFuture::from(attempts).await;
            stopped.await
        })
    }

    pub fn answer(self, AnswerParams { session, question, answer, reason }: AnswerParams) -> Task<()> {
        self.call(&session, Call::Answer { question, answer, reason })
    }

    pub fn leave_running(self, params: SessionParams) -> Task<()> {
        self.call(&params.session, Call::LeaveRunning)
    }

    fn call(&self, session: &str, call: Call) -> Task<()> {
        Task::after(self.workspace.open(session).map(|open| open.runner.call(call)))
    }
}
