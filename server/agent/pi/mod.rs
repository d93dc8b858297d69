//! The engine that runs turns through the user's own Pi, with their sign-ins, extensions and providers.

mod connection;
mod handover;
mod process;
mod relay;
mod rpc;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use dashmap::DashMap;
use handover::{RunningPi, end_of_chain};
use relay::Relay;
use rpc::{AvailableModels, Command, DescribedModel};
use serde::de::IgnoredAny;
use tokio::sync::Mutex;

use super::{Engine, Event, Outcome, Question, QuestionKind, Run, Save, UserChannel};
use crate::{
    config::{Config, models::Model},
    error::{Error, ErrorKind, Result, blocking},
    session::{
        EntryId, ModelRef,
        message::{Block, StopReason, text_of},
    },
    store::folder::real,
};

/// Started at first need, and kept until it has long been idle.
#[derive(Default)]
pub struct Pi {
    running: Mutex<Option<RunningPi>>,
    used: AtomicBool,
    /// The models that Pi has described, for the windows and thinking levels of those that we do not know.
    models: DashMap<String, Model>,
}

enum Task<'a> {
    Prompt { content: Vec<Block>, note: Option<String> },
    Compact(Option<&'a str>),
    Leave(&'a EntryId, Option<&'a str>),
}

/// How a task ended.
struct Ended {
    result: Result<Outcome>,
    /// Pi took the prompt into the session.
    accepted: bool,
}

impl Pi {
    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }

    pub fn described(&self, model: &ModelRef) -> Option<Model> {
        self.models.get(&model.to_string()).map(|model| model.clone())
    }

    fn remember(&self, described: DescribedModel) -> Model {
        let model = Model::new(described.reference(), described.spec);
        self.models.insert(model.reference.to_string(), model.clone());
        model
    }

    pub async fn stop(&self) {
        if let Some(pi) = self.running.lock().await.take() {
            pi.connection.process.stop().await;
        }
    }

    /// The next run starts another.
    pub fn stop_if_idle_for(&self, time: Duration) {
        let Ok(mut slot) = self.running.try_lock() else { return };
        if let Some(pi) = slot.take_if(|pi| pi.last_used.elapsed() >= time) {
            tracing::info!("ending an idle Pi");
            tokio::spawn(pi.connection.process.stop());
        }
    }

    pub async fn models(&self, config: &Arc<Config>, user: &UserChannel) -> Result<Vec<Model>> {
        // A second Pi answers while the session's own is busy.
        let mut own = self.running.try_lock();
        let mut spare = None;
        let mut relay = Relay::new(config, user);
        let pi = RunningPi::ready(own.as_deref_mut().unwrap_or(&mut spare), &mut relay, false).await?;
        let available: AvailableModels = pi.connection.ask(&mut relay, Command::GetAvailableModels).await?;
        Ok(available.models.into_iter().map(|model| self.remember(model)).collect())
    }

    /// Hands the session to Pi at the run's leaf, has it do `task`, and moves the run's leaf to where Pi ended.
    async fn perform(&self, run: &mut Run, task: Task<'_>) -> Result<Ended> {
        run.config.env.pi().ok_or_else(|| process::missing(&run.config))?;
        let file = run.cursor.file.clone();
        let was_on_disk = file.is_on_disk();
        let entries_before = run.cursor.read(|session, _| Ok(session.nodes.len())).await?;
        let mut slot = run.unless_cancelled(async { Ok(self.running.lock().await) }).await?;

        let mut relay = Relay::new(&run.config, &run.user);
        relay.on_recorded = Some(Box::new(|| run.prompt_was_recorded()));
        relay.checkpoints = run.checkpoints.clone();
        let mut pi_leaf = None;
        let result = async {
            let pi = RunningPi::hand_over(&mut slot, run, &mut relay).await?;
            let result = self.work(pi, run, &mut relay, task).await;
            if pi.connection.process.is_running() {
                pi_leaf = pi.take_back(&file, &mut relay).await.ok();
            }
            result
        };
        let result = result.await.map(|()| relay.outcome.clone());
        let ended = Ended { result, accepted: relay.accepted };
        drop(relay);
        slot.take_if(|pi| !pi.connection.process.is_running());

        let start = run.cursor.leaf.clone();
        let find_leaf = move || {
            if !was_on_disk {
                file.withdraw_if_empty()?;
            }
            let session = file.session();
            let find = |id: Option<EntryId>| id.and_then(|id| session.lookup(&id));
            Ok(session.id(match pi_leaf {
                Some(leaf) => session.anchor(find(leaf)),
                None => end_of_chain(&session, find(start), entries_before),
            }))
        };
        run.cursor.leaf = blocking(find_leaf).await?;
        Ok(ended)
    }

    async fn work(&self, pi: &mut RunningPi, run: &Run, relay: &mut Relay<'_>, task: Task<'_>) -> Result<()> {
        if let Some(model) = pi.take_settings(run, relay).await? {
            self.remember(model);
        }
        if run.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        self.used.store(true, Ordering::Relaxed);
        match task {
            Task::Prompt { mut content, note } => {
                relay.note = note;
                let message = text_of(&content);
                content.retain(|block| matches!(block, Block::Image { .. }));
                pi.connection.prompt(relay, Command::Prompt { message, images: content }).await
            }
            Task::Compact(instructions) => {
                let command = Command::Compact { custom_instructions: instructions.map(Into::into) };
                pi.connection.ask::<IgnoredAny>(relay, command).await.map(drop)
            }
            Task::Leave(entry, instructions) => pi.connection.navigate(relay, entry, Some(instructions)).await,
        }
    }
}

#[async_trait]
impl Engine for Pi {
    async fn prompt(&self, run: &mut Run, content: Vec<Block>, note: Option<String>) -> Result<Outcome> {
        warn_of_unsaved(run).await?;
        let Ended { result, accepted } = self.perform(run, Task::Prompt { content, note }).await?;
        match result {
            Err(error) if !accepted => Err(error),
            _ if run.cancel.is_cancelled() && !accepted => Err(Error::cancelled()),
            _ if run.cancel.is_cancelled() => Ok(Outcome { stop_reason: StopReason::Aborted, error: None }),
            Err(error) => Ok(Outcome { stop_reason: StopReason::Error, error: Some(error.message) }),
            Ok(outcome) => Ok(outcome),
        }
    }

    async fn compact(&self, run: &mut Run, instructions: Option<&str>) -> Result<()> {
        self.perform(run, Task::Compact(instructions)).await?.result.map(drop)
    }

    async fn leave(&self, run: &mut Run, entry: &EntryId, instructions: Option<&str>) -> Result<()> {
        run.user.event(Event::SummaryStart);
        self.perform(run, Task::Leave(entry, instructions)).await?.result.map(drop)
    }
}

/// Pi reads and edits files on disk, so it neither sees nor keeps what is only in a buffer.
async fn warn_of_unsaved(run: &Run) -> Result<()> {
    const SAVE: &str = "Save and run";
    const RUN: &str = "Run without saving";
    let (host, root) = (&run.user.runner.host, real(&run.config.cwd));
    let unsaved: Vec<_> = host.unsaved().into_iter().filter(|path| path.starts_with(&root)).collect();
    if unsaved.is_empty() {
        return Ok(());
    }
    let names = unsaved.iter().map(|path| run.config.display_path(path)).collect::<Vec<_>>().join(", ");
    let message = format!("Pi works on the files on disk, and these have unsaved changes: {names}");
    match run.user.ask(Question::new(QuestionKind::Choice, &message, &[SAVE, RUN, "Cancel"])).await.as_deref() {
        Some(SAVE) => {
            for path in &unsaved {
                if !host.save(path, Save::Usual).await {
                    return Err(ErrorKind::Io.because(format!("The editor could not save {}.", path.display())));
                }
            }
            Ok(())
        }
        Some(RUN) => Ok(()),
        _ => Err(Error::cancelled()),
    }
}
