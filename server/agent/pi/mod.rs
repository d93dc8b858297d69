//! The engine that runs turns through the user's own Pi, with their sign-ins, extensions and providers.

mod buffer_requests;
mod commands;
mod connection;
mod dialog;
mod extension;
mod handover;
mod inquiry;
mod installed;
mod models;
mod process;
mod relay;
mod rpc;
mod scribe;
mod setup;
mod steering;

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use foldhash::HashMap;
use handover::{RunningPi, end_of_chain, lacks_entries};
use process::Opened;
use relay::Relay;
use rpc::{Call, Command};
use serde::de::IgnoredAny;
use tokio::sync::Mutex;

use super::{Engine, Event, Outcome, Question, QuestionKind, Run, Save, UserShellCommand, live::Live, scribe::Scribe};
use crate::{
    config::{Config, commands::UserCommand, models::Model},
    error::{Error, ErrorKind, Result, blocking},
    session::{
        EntryId, FORMAT, Ix, ModelRef, Session,
        message::{Block, StopReason},
    },
    store::{SessionFile, folder::real},
};

/// Started at first need, and kept until it has long been idle.
#[derive(Default)]
pub struct Pi {
    running: Mutex<Option<RunningPi>>,
    /// The program whose version was found good.
    checked: Mutex<Option<PathBuf>>,
    listing_commands: Mutex<()>,
    known: parking_lot::Mutex<Known>,
}

/// What can be told without waiting for Pi.
#[derive(Default)]
struct Known {
    /// Why the program could not be used when it was last checked.
    fault: Option<String>,
    /// The models that Pi has described, for the windows and thinking levels of those that we do not know.
    models: HashMap<String, Model>,
    /// Those that it could reach, if it was asked since the last run.
    available: Option<Vec<ModelRef>>,
    commands: Vec<UserCommand>,
    /// The fingerprint of the setup with which it listed them.
    commands_setup: Option<u64>,
    /// The entries of an ephemeral session that it had after the last run.
    copied: HashSet<EntryId>,
}

enum Task<'a> {
    Prompt { content: Vec<Block>, note: Option<String> },
    Shell(&'a UserShellCommand),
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
    /// Why Pi cannot take the session at `leaf`, as far as is known without running it.
    pub fn obstacle(&self, file: &SessionFile, session: &Session, leaf: Option<Ix>) -> Option<String> {
        let is_damaged = !file.problems().is_empty();
        let known = self.known.lock();
        match () {
            () if is_damaged => Some("the session's file is damaged, and Pi would read less of it; repair it".into()),
            () if file.path.is_none() && lacks_entries(&known.copied, session, leaf) => {
                Some("this ephemeral session has entries that Pi lacks, and no file to hand over".into())
            }
            () => known.fault.clone(),
        }
    }

    /// Fails if the program is missing or too old.
    pub async fn check(&self, config: &Config) -> Result<()> {
        let program = installed::program(config)?;
        let mut checked = self.checked.lock().await;
        if checked.as_ref() == Some(&program) {
            return Ok(());
        }
        let fault = installed::fault_of(&program).await;
        self.known.lock().fault = fault.clone();
        *checked = fault.is_none().then_some(program);
        let refusal = |fault| ErrorKind::Engine.because(format!("{fault}. Update Pi, or choose the built-in engine."));
        fault.map(refusal).map_or(Ok(()), Err)
    }

    pub fn described(&self, model: &ModelRef) -> Option<Model> {
        self.known.lock().models.get(&model.to_string()).cloned()
    }

    pub fn available(&self) -> Option<Vec<ModelRef>> {
        self.known.lock().available.clone()
    }

    /// Whether starting it now would spare a run the wait.
    pub fn is_cold(&self) -> bool {
        self.running.try_lock().is_ok_and(|slot| slot.is_none()) && self.known.lock().fault.is_none()
    }

    pub async fn start_early(&self, config: &Arc<Config>, file: &Arc<SessionFile>) -> Result<()> {
        self.check(config).await?;
        let Ok(mut slot) = self.running.try_lock() else { return Ok(()) };
        let shared = file.clone();
        let header = blocking(move || Ok(shared.session().header.clone())).await?;
        let session = match &file.path {
            // Pi would upgrade an older format with no backup.
            Some(path) if file.is_on_disk() && header.version == FORMAT => Opened::File(path),
            Some(_) => Opened::Scratch(&header.id),
            None => Opened::InMemory,
        };
        RunningPi::ready(&mut slot, config, session).await.map(drop)
    }

    pub async fn stop(&self) {
        if let Some(pi) = self.running.lock().await.take() {
            pi.stop().await;
        }
    }

    /// Ends it, so that the next reads everything anew.
    pub async fn forget(&self) -> Result<()> {
        if !self.known.lock().copied.is_empty() {
            let why = "Pi cannot be loaded again in an ephemeral session: no other Pi could be given its entries.";
            return Err(ErrorKind::Engine.because(why));
        }
        self.stop().await;
        self.known.lock().commands_setup = None;
        Ok(())
    }

    /// The next run starts another.
    pub fn stop_if_idle_for(&self, time: Duration) {
        let Ok(mut slot) = self.running.try_lock() else { return };
        if let Some(pi) = slot.take_if(|pi| pi.last_used.elapsed() >= time) {
            tracing::info!("ending an idle Pi");
            tokio::spawn(pi.stop());
        }
    }

    /// Hands the session to Pi at the run's leaf, has it do `task`, and moves the run's leaf to where Pi ended.
    async fn perform(&self, run: &mut Run, task: Task<'_>) -> Result<Ended> {
        let file = run.cursor.file.clone();
        let was_on_disk = file.is_on_disk();
        let entries_before = run.cursor.read(|session, _| Ok(session.nodes.len())).await?;
        let mut slot = run.unless_cancelled(async { Ok(self.running.lock().await) }).await?;

        let mut relay = Relay::new(&run.config, &run.user, run.checkpoints.clone());
        relay.on_recorded = Some(Box::new(|| run.prompt_was_recorded()));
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
        self.known.lock().copied = slot.as_ref().map(|pi| pi.copied.clone()).unwrap_or_default();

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
        self.known.lock().available = None;
        let needs_model = !matches!(task, Task::Shell(_));
        let model = if needs_model { pi.connection.take_settings(run, relay).await? } else { None };
        self.known.lock().models.extend(model.iter().map(|model| (model.reference.to_string(), model.clone())));
        if run.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        let result = match task {
            Task::Prompt { content, note } => {
                self.learn_commands(&mut pi.connection, relay).await?;
                let wanted_tools = run.config.env.options.tools.as_deref().unwrap_or_default();
                let overridden = pi.connection.call(relay, Call::BeginPrompt { wanted_tools }).await?.overridden;
                warn_of_unsaved(run, &overridden).await?;
                relay.note = note;
                relay.steering.source = Some(run.steering());
                let (message, images) = Command::message_parts(content);
                pi.connection.prompt(relay, Command::Prompt { message, images }).await
            }
            Task::Shell(typed) => {
                relay.shell_line = Some((Live::command(&run.user, &typed.title()), String::new()));
                let command = Command::Bash { command: typed.command.clone(), exclude_from_context: typed.excluded };
                pi.connection.ask::<IgnoredAny>(relay, command).await.map(drop)
            }
            Task::Compact(instructions) => {
                let command = Command::Compact { custom_instructions: instructions.map(Into::into) };
                pi.connection.ask::<IgnoredAny>(relay, command).await.map(drop)
            }
            Task::Leave(entry_id, instructions) => {
                pi.connection.call(relay, Call::Leave { entry_id, instructions }).await.map(drop)
            }
        };
        // An extension's command needs no model, so the lack of one is known only now.
        match result {
            Err(error) if error.kind == ErrorKind::Model && needs_model && model.is_none() => {
                Err(run.config.no_model())
            }
            result => result,
        }
    }
}

#[async_trait]
impl Engine for Pi {
    async fn prompt(&self, run: &mut Run, content: Vec<Block>, note: Option<String>) -> Result<Outcome> {
        let mending = run.cursor.read(|session, leaf| Ok(session.context(leaf).omit_results_without_call())).await?;
        if !mending.is_empty() {
            run.record_unless_stopped(mending).await?;
        }
        let Ended { result, accepted } = self.perform(run, Task::Prompt { content, note }).await?;
        match result {
            Err(error) if !accepted => Err(error),
            _ if run.cancel.is_cancelled() && !accepted => Err(Error::cancelled()),
            _ if run.cancel.is_cancelled() => Ok(Outcome { stop_reason: StopReason::Aborted, error: None }),
            Err(error) => Ok(Outcome { stop_reason: StopReason::Error, error: Some(error.message) }),
            Ok(outcome) => Ok(outcome),
        }
    }

    async fn shell(&self, run: &mut Run, command: &UserShellCommand) -> Result<()> {
        self.perform(run, Task::Shell(command)).await?.result.map(drop)
    }

    async fn compact(&self, run: &mut Run, instructions: Option<&str>) -> Result<()> {
        self.perform(run, Task::Compact(instructions)).await?.result.map(drop)
    }

    async fn scribe(&self, run: &Run, model: Option<ModelRef>) -> Result<Box<dyn Scribe>> {
        Ok(Box::new(self.start_scribe(run, model).await?))
    }

    async fn leave(&self, run: &mut Run, entry: &EntryId, instructions: Option<&str>) -> Result<()> {
        run.user.event(Event::SummaryStart);
        self.perform(run, Task::Leave(entry, instructions)).await?.result.map(drop)
    }
}

/// An extension's own file tools neither see nor keep what is only in a buffer.
async fn warn_of_unsaved(run: &Run, tools: &[String]) -> Result<()> {
    const SAVE: &str = "Save and run";
    const RUN: &str = "Run without saving";
    let (editor, root) = (&run.user.buffers, real(&run.config.work_folder));
    let unsaved: Vec<_> = editor.unsaved().into_iter().filter(|path| path.starts_with(&root)).collect();
    if unsaved.is_empty() || tools.is_empty() {
        return Ok(());
    }
    let names = unsaved.iter().map(|path| run.config.display_path(path)).collect::<Vec<_>>().join(", ");
    let message = format!(
        "An extension of Pi's provides {} and works on the files on disk. These have unsaved changes: {names}",
        tools.join(", ")
    );
    match run.user.ask(Question::new(QuestionKind::Choice, &message, &[SAVE, RUN, "Cancel"])).await.as_deref() {
        Some(SAVE) => {
            for path in &unsaved {
                if !editor.save(path, Save::Usual).await {
                    return Err(ErrorKind::Io.because(format!("The editor could not save {}.", path.display())));
                }
            }
            Ok(())
        }
        Some(RUN) => Ok(()),
        _ => Err(Error::cancelled()),
    }
}
