//! What Pi waits to be told: an extension's dialog is a question for the user, and our own extension's is for us.

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;

use super::{
    buffer_requests::{BufferAnswer, BufferRequest},
    commands::Commands,
    handover::copy_entries,
    rpc::{Command, Entries, Sent, ToolRequest, UiMethod, UiRequest},
};
use crate::{
    agent::{
        Question, QuestionKind, UserChannel,
        approval::{Permit, Refusal, Subject},
        recording::Recording,
        tools::Toolbox,
    },
    config::Config,
    error::Result,
    session::{
        EntryId,
        json::{self, Fields},
    },
};

/// Those of the step's calls, by their ids.
pub type Permits = parking_lot::Mutex<HashMap<String, Permit>>;

/// Pi waits for each dialog, so dropping this sends the answer, or else dismisses it.
pub struct Dialog {
    pub request: UiRequest,
    pub answer: Option<Answer>,
    pub note: Option<String>,
    pub checkpoints: Recording,
    pub toolbox: Arc<Toolbox>,
    pub commands: Arc<Commands>,
    pub permits: Arc<Permits>,
    pub answers: UnboundedSender<Sent>,
    pub config: Arc<Config>,
    pub user: UserChannel,
}

pub enum Answer {
    Confirmed(bool),
    Value(String),
}

impl Dialog {
    pub async fn hold(mut self) {
        let limit = self.request.timeout.filter(|&milliseconds| milliseconds > 0.0);
        self.answer = match limit {
            Some(limit) => tokio::time::timeout(Duration::from_millis(limit as u64), self.ask()).await.ok().flatten(),
            None => self.ask().await,
        };
    }

    async fn ask(&self) -> Option<Answer> {
        let UiRequest { method, title, message, options, prefill, placeholder, .. } = &self.request;
        let question = |kind, options: &[String]| Question::new(kind, title, options).with_detail(message);
        Some(match method {
            UiMethod::Input if title == "pitree:tool" => {
                let verdict = match self.permit(parsed(placeholder)?).await {
                    Ok(path) => serde_json::json!({ "isAllowed": true, "path": path }),
                    Err(Refusal(reason)) => serde_json::json!({ "reason": reason }),
                };
                Answer::Value(verdict.to_string())
            }
            UiMethod::Confirm if title == "pitree:step" => {
                let leaf = self.catch_up(parsed(message)?).ok()?;
                self.permits.lock().clear();
                self.checkpoints.end_step().await;
                self.checkpoints.attach(leaf).await;
                Answer::Confirmed(true)
            }
            UiMethod::Input if title == "pitree:note" => Answer::Value(self.note.clone()?),
            UiMethod::Input if title == "pitree:buffer" => {
                let request: BufferRequest = parsed(placeholder)?;
                let answer = match self.permit_again(&request).await {
                    Ok(()) => request.answer(&self.toolbox, &*self.user.buffers, &self.config).await,
                    Err(Refusal(why)) => BufferAnswer::Failed(why),
                };
                Answer::Value(serde_json::to_string(&answer).ok()?)
            }
            UiMethod::Input if title == "pitree:command" => {
                let answer = self.commands.run(parsed(placeholder)?, &self.permits, &self.config, &self.user).await;
                Answer::Value(serde_json::to_string(&answer).ok()?)
            }
            UiMethod::Confirm => {
                let answer = self.user.ask(question(QuestionKind::Choice, &["Yes".into(), "No".into()])).await?;
                Answer::Confirmed(answer == "Yes")
            }
            UiMethod::Select => Answer::Value(self.user.ask(question(QuestionKind::Choice, options)).await?),
            _ => {
                let question = Question { prefill: prefill.clone(), ..question(QuestionKind::Text, &[]) };
                Answer::Value(self.user.ask(question).await?)
            }
        })
    }

    /// Returns Pi's leaf.
    fn catch_up(&self, Entries { entries, leaf_id }: Entries) -> Result<Option<EntryId>> {
        copy_entries(&self.user.runner.file, &entries).map(|()| leaf_id)
    }

    /// Since the call was permitted, a command or an extension may have changed which file it writes.
    async fn permit_again(&self, request: &BufferRequest) -> Result<(), Refusal> {
        let Some(path) = request.path_to_write() else { return Ok(()) };
        let file_of = |permit: &Permit| if let Permit::File(file) = permit { Some(file.clone()) } else { None };
        let agreed = Vec::from_iter(self.permits.lock().values().filter_map(file_of));
        let file = self.user.permit_write(&self.config, path, &agreed).await?;
        self.permits.lock().insert(file.to_string_lossy().into(), Permit::File(file));
        Ok(())
    }

    /// Gives the path that the tool must take instead of the model's, if that would lead out of a plain copy.
    async fn permit(&self, call: ToolRequest) -> Result<Option<String>, Refusal> {
        let leaf = self.catch_up(call.progress).map_err(|error| Refusal(error.message))?;
        let subject = Subject::of(&call.name, &call.arguments, |given, kind| self.config.path_for_pi(given, kind));
        let subject = Subject { can_be_confined: call.is_ours, only_reads: call.only_reads, ..subject };
        tracing::debug!(kind = ?subject.kind, "tool call");
        let verdict = self.user.permit(&self.config, &subject).await;
        // Pi asks about all calls before it runs any, so the question may have waited in an open step.
        if verdict.is_err() && !call.step_has_begun {
            self.checkpoints.after_waiting().await;
        }
        let permit = verdict?;
        if subject.kind.may_write() {
            self.checkpoints.before_call(&permit, &call.id, call.step_has_begun).await;
            self.checkpoints.attach(leaf).await;
        }
        self.permits.lock().insert(call.id.clone(), permit);
        let copy = self.config.copy.as_ref().filter(|copy| copy.view.is_none());
        let given = Some(call.arguments.text("path")).filter(|given| !given.is_empty());
        let in_copy = copy.zip(given).and_then(|(copy, given)| {
            Some(copy.resolve(&subject.path))
                .filter(|file| file.starts_with(&copy.folder) && *file != copy.folder.join(given))
        });
        let in_copy = in_copy.map(|file| file.to_string_lossy().into());
        if self.user.cancel.is_cancelled() { Err(Refusal::stopped()) } else { Ok(in_copy) }
    }
}

fn parsed<T: DeserializeOwned>(text: &str) -> Option<T> {
    T::deserialize(json::parse(text.as_bytes()).ok()?).ok()
}

impl Drop for Dialog {
    fn drop(&mut self) {
        let cancelled = self.answer.is_none();
        let (confirmed, value) = match self.answer.take() {
            Some(Answer::Confirmed(confirmed)) => (Some(confirmed), None),
            Some(Answer::Value(value)) => (None, Some(value)),
            None => (None, None),
        };
        let command = Command::ExtensionUiResponse { confirmed, value, cancelled };
        let _ = self.answers.send(Sent { id: self.request.id.clone(), command });
    }
}
