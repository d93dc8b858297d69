//! The engine that runs turns through the user's own Pi, with their sign-ins, extensions and providers.
//!
//! While Pi works, it writes the file and we follow. An ephemeral session has no file, so its entries are copied over.

mod process;
mod relay;

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use dashmap::DashMap;

use async_trait::async_trait;
use process::Process;
use relay::Relay;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{Engine, Event, Job, Outcome, next_model};
use crate::{
    config::models::Model,
    error::{Error, ErrorKind, Result, blocking},
    session::{
        EntryId, Kind, ModelRef, Session,
        json::{self, Fields},
        message::{Block, StopReason, text_of},
    },
    text::counted,
};

/// How long Pi has to wind down after the user stops it.
const GRACE: Duration = Duration::from_secs(5);

/// Started at first need, and kept.
#[derive(Default)]
pub struct Pi {
    link: Mutex<Option<Link>>,
    used: AtomicBool,
    /// The models that Pi has described, for the windows and thinking levels of those that we do not know.
    models: DashMap<String, Model>,
}

struct Link {
    process: Process,
    trusted: bool,
    commands: u64,
    /// Whether Pi was started on the session's file.
    on_file: bool,
    /// The entries of an ephemeral session that Pi has, and the last of them.
    known: HashSet<EntryId>,
    last_known: Option<EntryId>,
}

impl Pi {
    pub fn was_used(&self) -> bool {
        self.used.load(Ordering::Relaxed)
    }

    pub fn described(&self, model: &ModelRef) -> Option<Model> {
        self.models.get(&model.to_string()).map(|model| model.clone())
    }

    fn remember(&self, spec: &Value) -> Model {
        let model = Model::new(spec.text("provider"), spec.clone());
        self.models.insert(model.reference.to_string(), model.clone());
        model
    }

    pub async fn stop(&self) {
        if let Some(link) = self.link.lock().await.take() {
            link.process.stop().await;
        }
    }

    /// Hands the session to Pi at the job's leaf, lets `work` run, and takes the session back.
    async fn with_session<T>(&self, job: &mut Job, work: impl AsyncFnOnce(&mut Link, &Job) -> Result<T>) -> Result<T> {
        let (file, leaf) = (job.cursor.file.clone(), job.cursor.leaf.clone());
        job.config.env.pi().ok_or_else(|| process::missing(&job.config))?;
        let was_on_disk = file.is_on_disk();
        let handed = file.clone();
        blocking(move || match handed.problems().len() {
            0 => handed.hand_over(leaf.as_ref()),
            count => Err(ErrorKind::Damaged.because(format!(
                "The session's file has {}, and Pi would read a shorter history from it. \
                 Repair it (`pitree repair`) and go on in the mended copy.",
                counted(count, "problem", "problems")
            ))),
        })
        .await?;

        let mut slot = self.link.lock().await;
        let result = async {
            let link = Link::ready(&mut slot, job, file.path.is_some()).await?;
            link.take_position(job).await?;
            self.remember(&link.take_settings(job).await?);
            self.used.store(true, Ordering::Relaxed);
            let result = work(link, job).await;
            if file.path.is_none() {
                link.copy_entries(job).await?;
            }
            result
        };
        let result = result.await;
        slot.take_if(|link| !link.process.is_running());
        job.cursor.leaf = blocking(move || {
            if !was_on_disk {
                file.withdraw_if_empty()?;
            }
            let session = file.session();
            Ok(session.id(session.position))
        })
        .await?;
        result
    }
}

impl Link {
    /// A running Pi that has just read the session's file, if `on_file`.
    async fn ready<'a>(slot: &'a mut Option<Self>, job: &Job, on_file: bool) -> Result<&'a mut Self> {
        let path = job.cursor.file.path.as_deref().filter(|_| on_file);
        let fits = |link: &mut Self| {
            link.process.is_running() && link.trusted == job.config.trusted && link.on_file >= on_file
        };
        if let Some(mut link) = slot.take_if(fits) {
            // Pi does not notice our appends; switching to the same file makes it read them.
            if let Some(path) = path {
                let switched =
                    link.ask(job, json!({ "type": "switch_session", "sessionPath": path.to_string_lossy() })).await?;
                if switched["cancelled"] == true {
                    return Err(ErrorKind::Engine.because("An extension of Pi's refused to open the session."));
                }
            }
            return Ok(slot.insert(link));
        }
        let process = job.unless_cancelled(Process::start(&job.config, path)).await?;
        let trusted = job.config.trusted;
        Ok(slot.insert(Self { process, trusted, commands: 0, on_file, known: HashSet::new(), last_known: None }))
    }

    async fn ask(&mut self, job: &Job, command: Value) -> Result<Value> {
        self.run(job, command, &mut Relay::new(job), |_, _| true).await
    }

    /// Sends a command and relays events until it is answered and `done`. Cancelling the job aborts it.
    async fn run(
        &mut self,
        job: &Job,
        mut command: Value,
        relay: &mut Relay,
        done: fn(&Relay, &Value) -> bool,
    ) -> Result<Value> {
        self.commands += 1;
        command["id"] = self.commands.to_string().into();
        let (id, _dismiss_dialogs) = (command["id"].clone(), relay.dismiss.clone().drop_guard());
        self.process.send(command);
        let (mut answer, mut aborted) = (None, false);
        let overdue = async {
            job.cancel.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::pin!(overdue);
        loop {
            if let Some(data) = answer.take_if(|data| done(relay, data)) {
                return Ok(data);
            }
            let record = tokio::select! {
                record = self.process.next() => record,
                () = job.cancel.cancelled(), if !aborted => {
                    aborted = true;
                    self.process.send(json!({ "type": "abort" }));
                    continue;
                }
                () = &mut overdue => {
                    self.process.is_stuck = true;
                    return Err(Error::cancelled());
                }
            };
            let Some(mut record) = record else { return Err(self.process.cause_of_death(&job.config).await) };
            match record.text("type") {
                "response" if record["id"] != id => {}
                "response" if record["success"] == true => answer = Some(record["data"].take()),
                "response" if job.cancel.is_cancelled() => return Err(Error::cancelled()),
                "response" => {
                    return Err(ErrorKind::Model.because(format!("Pi: {}", job.config.scrub(record.text("error")))));
                }
                // An abort that came before the run began has stopped nothing.
                "agent_start" => aborted = false,
                _ => relay.take(job, &record, &self.process.input),
            }
        }
    }

    async fn navigate(&mut self, job: &Job, arguments: Value) -> Result<()> {
        let (command, mut relay) =
            (json!({ "type": "prompt", "message": format!("/pitree-navigate {arguments}") }), Relay::new(job));
        self.run(job, command, &mut relay, |relay, _| relay.navigated.is_some()).await?;
        let outcome = relay.navigated.unwrap_or_default();
        match outcome.owned("error") {
            _ if outcome["cancelled"] == true => Err(Error::cancelled()),
            Some(error) => {
                Err(ErrorKind::Model.because(format!("Pi: {} Nothing was written.", job.config.scrub(&error))))
            }
            None => Ok(()),
        }
    }

    /// Moves Pi to our leaf in an ephemeral session, where no marker can tell it.
    async fn take_position(&mut self, job: &Job) -> Result<()> {
        if job.cursor.file.path.is_some() {
            return Ok(());
        }
        let known = self.known.clone();
        let find = move |session: &Session, leaf| {
            let mut ancestry = session.ancestry(leaf).map(|ix| &session[ix]);
            if ancestry
                .clone()
                .any(|it| !known.contains(&it.id) && (it.kind.is_conversation() || it.kind == Kind::ContextEdit))
            {
                return Err(ErrorKind::Engine.because(
                    "This ephemeral session holds messages or context edits that Pi does not have, and has no file to hand over. \
                     Export it as JSONL and resume that.",
                ));
            }
            // Selecting a prompt leads to its parent, which is the only way to the very start.
            let first = || session.nodes.iter().find(|it| it.kind == Kind::User && known.contains(&it.id));
            Ok(ancestry.find(|it| known.contains(&it.id)).or_else(first).map(|it| it.id.clone()))
        };
        match job.cursor.read(find).await? {
            Some(id) => self.navigate(job, json!({ "entryId": id, "summarize": false })).await,
            None => Ok(()),
        }
    }

    /// Pi falls back to another model without a word when it lacks the session's. Asking for it makes that an error.
    /// Returns the model as Pi describes it.
    async fn take_settings(&mut self, job: &Job) -> Result<Value> {
        let config = job.config.clone();
        let wanted = move |session: &Session, leaf| {
            let chosen = session.model_at(leaf).is_some() || config.env.options.model.is_some();
            Ok((next_model(&config, session, leaf).filter(|_| chosen), session.thinking_at(leaf).map(str::to_owned)))
        };
        let (model, level) = job.cursor.read(wanted).await?;
        let state = self.ask(job, json!({ "type": "get_state" })).await?;
        let mut now = state["model"].clone();
        if let Some(model) = model.filter(|it| now["provider"] != *it.provider || now["id"] != *it.model_id) {
            let command = json!({ "type": "set_model", "provider": model.provider, "modelId": model.model_id });
            now = self.ask(job, command).await.map_err(|error| {
                let message =
                    format!("This session uses {model}, which Pi cannot reach either. {error}. Choose another model.");
                match (error.kind, now.owned("id").filter(|id| id != "unknown")) {
                    (ErrorKind::Model, Some(id)) => ErrorKind::NoModel
                        .because(message)
                        .with(json!({ "fallback": { "provider": now["provider"], "modelId": id } })),
                    (ErrorKind::Model, None) => ErrorKind::NoModel.because(message),
                    _ => error,
                }
            })?;
        }
        if let Some(level) = level.filter(|level| state["thinkingLevel"] != **level) {
            self.ask(job, json!({ "type": "set_thinking_level", "level": level })).await?;
        }
        Ok(now)
    }

    async fn copy_entries(&mut self, job: &Job) -> Result<()> {
        let mut command = json!({ "type": "get_entries" });
        self.last_known.iter().for_each(|id| command["since"] = json!(id));
        let answer = self.ask(job, command).await?;
        let mut lines = String::new();
        for entry in answer.list("entries") {
            self.known.insert(self.last_known.insert(entry.text("id").into()).clone());
            lines += &json::line(&entry.to_string());
        }
        job.cursor.file.append_lines(lines)
    }
}

#[async_trait]
impl Engine for Pi {
    async fn prompt(&self, job: &mut Job, content: Vec<Block>) -> Result<Outcome> {
        warn_of_unsaved(job).await?;
        let images: Vec<&Block> = content.iter().filter(|block| matches!(block, Block::Image { .. })).collect();
        let command = json!({ "type": "prompt", "message": text_of(&content), "images": images });
        let mut relay = Relay::new(job);
        let done = |relay: &Relay, answer: &Value| relay.settled || answer["disposition"] == "handled";
        let result = self.with_session(job, async |link, job| link.run(job, command, &mut relay, done).await).await;
        match result {
            Err(error) if !relay.accepted => Err(error),
            _ if job.cancel.is_cancelled() => Ok(Outcome { stop_reason: StopReason::Aborted, error: None }),
            Err(error) => Ok(Outcome { stop_reason: StopReason::Error, error: Some(error.message) }),
            Ok(_) => Ok(relay.outcome),
        }
    }

    async fn compact(&self, job: &mut Job, instructions: Option<&str>) -> Result<()> {
        let mut command = json!({ "type": "compact" });
        instructions.into_iter().for_each(|text| command["customInstructions"] = text.into());
        self.with_session(job, async |link, job| link.ask(job, command).await).await.map(drop)
    }

    async fn leave(&self, job: &mut Job, entry: &EntryId, instructions: Option<&str>) -> Result<()> {
        job.desk.event(Event::SummaryStart);
        let arguments = json!({ "entryId": entry, "summarize": true, "instructions": instructions });
        self.with_session(job, async |link, job| link.navigate(job, arguments).await).await
    }

    async fn models(&self, job: &Job) -> Result<Vec<Model>> {
        // A second Pi answers while the session's own is busy.
        let (mut own, mut spare) = (self.link.try_lock(), None);
        let link = Link::ready(own.as_deref_mut().unwrap_or(&mut spare), job, false).await?;
        let answer = link.ask(job, json!({ "type": "get_available_models" })).await?;
        Ok(answer.list("models").iter().map(|spec| self.remember(spec)).collect())
    }
}

/// Pi reads and edits files on disk, so it neither sees nor keeps what is only in a buffer.
async fn warn_of_unsaved(job: &Job) -> Result<()> {
    let (host, root) = (&job.desk.host, crate::store::folder::real(&job.config.cwd));
    let unsaved: Vec<_> = host.unsaved().into_iter().filter(|path| path.starts_with(&root)).collect();
    if unsaved.is_empty() {
        return Ok(());
    }
    let names = unsaved.iter().map(|path| job.config.display_path(path)).collect::<Vec<_>>().join(", ");
    let options = ["Save and run", "Run without saving", "Cancel"].map(String::from);
    let question = format!("Pi works on the files on disk, and these have unsaved changes: {names}");
    match job.cancel.run_until_cancelled(host.choose(&question, &options)).await.flatten() {
        Some(answer) if answer == options[0] => {
            for path in &unsaved {
                if !host.save(path).await {
                    return Err(ErrorKind::Io.because(format!("The editor could not save {}.", path.display())));
                }
            }
            Ok(())
        }
        Some(answer) if answer == options[1] => Ok(()),
        _ => Err(Error::cancelled()),
    }
}
