//! Passes what Pi says on to the user: its events as ours, and its extensions' dialogs as questions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedSender, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::rpc::{Command, EndedMessage, Moved, Record, Sent, ToolRequest, UiMethod, UiRequest, Update};
use crate::{
    agent::{Event, Level, Outcome, Question, QuestionKind, UserChannel, approval::Subject, recording::Recording},
    config::Config,
    session::{calls::ToolKind, message::StopReason, preview::CallTitle},
    text::printable,
};

/// What Pi has said during one piece of work. Dropping it withdraws the questions that are open.
pub struct Relay<'a> {
    pub config: Arc<Config>,
    pub user: UserChannel,
    pub outcome: Outcome,
    pub checkpoints: Recording,
    /// What the model is to be told with the prompt.
    pub note: Option<String>,
    pub settled: bool,
    /// Pi has taken the prompt into the session.
    pub accepted: bool,
    /// How our navigation command ended.
    pub navigated: Option<Moved>,
    /// Called when Pi has written the prompt.
    pub on_recorded: Option<Box<dyn FnOnce() + Send + Sync + 'a>>,
    titles: HashMap<String, String>,
    dialogs: JoinSet<()>,
}

impl Relay<'_> {
    pub fn new(config: &Arc<Config>, user: &UserChannel) -> Self {
        Self {
            config: config.clone(),
            user: user.clone(),
            outcome: Outcome { stop_reason: StopReason::Stop, error: None },
            checkpoints: Recording::new(user),
            note: None,
            settled: false,
            accepted: false,
            navigated: None,
            on_recorded: None,
            titles: HashMap::new(),
            dialogs: JoinSet::new(),
        }
    }

    pub fn cancel_token(&self) -> CancellationToken {
        self.user.cancel.clone()
    }

    pub fn take(&mut self, record: Record, answers: &UnboundedSender<Sent>) {
        // Pi writes a message just after it reports its end, so anything that it says later proves the write.
        if let Some(recorded) = self.on_recorded.take_if(|_| self.accepted) {
            recorded();
        }
        match record {
            Record::MessageUpdate { assistant_message_event } => match assistant_message_event {
                Update::TextDelta { delta } => self.user.event(Event::Text { delta }),
                Update::ThinkingDelta { delta } => self.user.event(Event::Thinking { delta }),
                Update::Other => {}
            },
            Record::MessageEnd { message: EndedMessage::Assistant { stop_reason, error_message } } => {
                self.outcome = Outcome { stop_reason, error: error_message };
                self.user.event(Event::Settled);
            }
            Record::MessageEnd { message: EndedMessage::User } => self.accepted = true,
            Record::AgentSettled => self.settled = true,
            Record::ToolExecutionStart { tool_call_id, tool_name, args } => {
                let title = CallTitle::new(&tool_name, &args, &self.config.cwd).whole();
                self.titles.insert(tool_call_id, title.clone());
                self.user.event(Event::ToolStart { title });
            }
            Record::ToolExecutionEnd { tool_call_id, is_error } => self.end_tool(&tool_call_id, is_error),
            Record::AutoRetryStart { attempt, max_attempts, delay_ms, error_message } => {
                let message = self.config.scrub(&error_message);
                self.user.event(Event::Retry { attempt, attempts: max_attempts, delay_ms: delay_ms as u64, message });
            }
            Record::CompactionStart => self.user.event(Event::CompactionStart),
            Record::CompactionEnd { reason, error_message } => {
                // A compaction that was asked for reports its failure in its answer.
                if let Some(error) = error_message.filter(|_| reason.as_deref() != Some("manual")) {
                    self.user.event(Event::warning(self.config.scrub(&error)));
                }
                self.user.event(Event::CompactionEnd);
            }
            Record::ExtensionError { extension_path, error } => {
                self.user.event(Event::warning(printable(&format!("Pi extension {extension_path}: {error}"))));
            }
            Record::ExtensionUiRequest(request) => self.interact(request, answers),
            Record::MessageEnd { .. } | Record::Response { .. } | Record::AgentStart | Record::Other => {}
        }
    }

    fn end_tool(&mut self, call: &str, failed: bool) {
        self.user.event(Event::ToolEnd { title: self.titles.remove(call).unwrap_or_default(), failed });
    }

    fn interact(&mut self, request: UiRequest, answers: &UnboundedSender<Sent>) {
        match request.method {
            UiMethod::Notify => match request.message.strip_prefix("pitree:navigated ") {
                Some(outcome) => self.navigated = serde_json::from_str(outcome).ok(),
                None => {
                    let level = request.notify_type.unwrap_or(Level::Info);
                    self.user.event(Event::Notice { level, message: printable(&request.message) });
                }
            },
            UiMethod::SetEditorText => {
                self.user.runner.drafts.offer(Some(request.text.clone()));
                self.user.event(Event::Draft { text: request.text });
            }
            UiMethod::Select | UiMethod::Confirm | UiMethod::Input | UiMethod::Editor => {
                let note = self.note.take_if(|_| request.title == "pitree:note");
                let dialog = Dialog {
                    request,
                    answer: None,
                    note,
                    checkpoints: self.checkpoints.clone(),
                    answers: answers.clone(),
                    config: self.config.clone(),
                    user: self.user.clone(),
                };
                // In a task of its own, so that events go on while the user thinks.
                while self.dialogs.try_join_next().is_some() {}
                self.dialogs.spawn(dialog.hold().in_current_span());
            }
            UiMethod::Other => {}
        }
    }
}

/// Pi waits for each dialog, so dropping this sends the answer, or else dismisses it.
struct Dialog {
    request: UiRequest,
    answer: Option<Answer>,
    note: Option<String>,
    checkpoints: Recording,
    answers: UnboundedSender<Sent>,
    config: Arc<Config>,
    user: UserChannel,
}

enum Answer {
    Confirmed(bool),
    Value(String),
}

impl Dialog {
    async fn hold(mut self) {
        let limit = self.request.timeout.filter(|&milliseconds| milliseconds > 0.0);
        self.answer = match limit {
            Some(limit) => tokio::time::timeout(Duration::from_millis(limit as u64), self.ask()).await.ok().flatten(),
            None => self.ask().await,
        };
    }

    async fn ask(&self) -> Option<Answer> {
        let UiRequest { method, title, message, options, prefill, .. } = &self.request;
        let question = |kind, options: &[String]| Question::new(kind, title, options).with_detail(message);
        Some(match method {
            UiMethod::Confirm if title == "pitree:tool" => {
                Answer::Confirmed(self.permits(serde_json::from_str(message).ok()?).await)
            }
            UiMethod::Confirm if title == "pitree:step" => {
                self.checkpoints.end_step().await;
                self.checkpoints.attach(Some(message.as_str().into())).await;
                Answer::Confirmed(true)
            }
            UiMethod::Input if title == "pitree:note" => Answer::Value(self.note.clone()?),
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

    async fn permits(&self, call: ToolRequest) -> bool {
        let (kind, subject) =
            (ToolKind::of(&call.name), Subject::of(&call.arguments, |given| self.config.spelled_path(given)));
        tracing::debug!(?kind, "tool call");
        let allowed = self.user.permits(&self.config, kind, &subject).await;
        if allowed && kind.may_write() {
            self.checkpoints.before_call(kind, &subject, &call.id, call.step_has_begun).await;
            self.checkpoints.attach(call.leaf_id).await;
        }
        allowed && !self.user.cancel.is_cancelled()
    }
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
