//! Passes what Pi says on to the user: its events as ours, and its extensions' dialogs as questions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedSender, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{
    commands::Commands,
    dialog::{Dialog, Permits},
    rpc::{CallAnswer, EndedMessage, Record, Sent, UiMethod, UiRequest, Update},
    steering::PiSteering,
};
use crate::{
    agent::{
        Event, Level, Outcome, UserChannel,
        live::{self, Live},
        recording::Recording,
        tools::Toolbox,
    },
    config::Config,
    session::{context::message_text, message::StopReason, preview::CallTitle},
    text::{printable, without_page},
};

/// What Pi has said during one piece of work. Dropping it withdraws the questions that are open.
pub struct Relay<'a> {
    pub config: Arc<Config>,
    pub user: UserChannel,
    pub outcome: Outcome,
    checkpoints: Recording,
    /// What the model is to be told with the prompt.
    pub note: Option<String>,
    /// The prompt has been sent. The ends of messages and turns before that are left from the time between runs.
    pub is_prompting: bool,
    pub settled: bool,
    /// Pi has taken the prompt into the session.
    pub accepted: bool,
    /// How the last call of our extension ended.
    pub call_answer: Option<CallAnswer>,
    /// Called when Pi has written the prompt.
    pub on_recorded: Option<Box<dyn FnOnce() + Send + Sync + 'a>>,
    pub steering: PiSteering,
    /// The user's own command, with the end of its output, where an extension of theirs runs it.
    pub shell_line: Option<(Live, String)>,
    toolbox: Arc<Toolbox>,
    commands: Arc<Commands>,
    permits: Arc<Permits>,
    titles: HashMap<String, String>,
    /// By call.
    outputs: HashMap<String, Live>,
    retry: Option<Live>,
    dialogs: JoinSet<()>,
}

impl Relay<'_> {
    pub fn new(config: &Arc<Config>, user: &UserChannel, checkpoints: Recording) -> Self {
        Self {
            config: config.clone(),
            user: user.clone(),
            outcome: Outcome { stop_reason: StopReason::Stop, error: None },
            toolbox: Arc::new(Toolbox::new(&checkpoints)),
            checkpoints,
            note: None,
            is_prompting: false,
            settled: false,
            accepted: false,
            call_answer: None,
            on_recorded: None,
            steering: PiSteering::default(),
            shell_line: None,
            commands: Arc::default(),
            permits: Arc::default(),
            titles: HashMap::new(),
            outputs: HashMap::new(),
            retry: None,
            dialogs: JoinSet::new(),
        }
    }

    pub fn cancel_token(&self) -> CancellationToken {
        self.user.cancel.clone()
    }

    /// An error of Pi's, without keys, and without advice to type a command that only its terminal has.
    pub fn in_our_words(&self, error: &str) -> String {
        let error = without_page(&self.config.scrub(error));
        let Some((before, _)) = error.split_once(" /login").or_else(|| error.split_once("'/login")) else {
            return error;
        };
        let cause = before.rfind(['.', '\n']).map_or("", |end| before[..=end].trim_end());
        format!("{cause} To sign in, run `pi` in a terminal.").trim_start().into()
    }

    pub async fn take(&mut self, record: Record, answers: &UnboundedSender<Sent>) {
        // Pi writes a message just after it reports its end, so anything that it says later proves the write.
        if let Some(recorded) = self.on_recorded.take_if(|_| self.accepted) {
            recorded();
        }
        self.steering.pi_went_on();
        if matches!(record, Record::MessageUpdate { .. } | Record::MessageEnd { .. } | Record::CompactionEnd { .. }) {
            self.retry = None;
        }
        match record {
            Record::MessageEnd { .. } | Record::AgentSettled if !self.is_prompting => {}
            Record::MessageUpdate { assistant_message_event } => match assistant_message_event {
                Update::TextDelta { delta } => self.user.event(Event::Text { delta }),
                Update::ThinkingDelta { delta } => self.user.event(Event::Thinking { delta }),
                Update::Other => {}
            },
            Record::MessageEnd { message: EndedMessage::Assistant { stop_reason, error_message } } => {
                self.outcome = Outcome { stop_reason, error: error_message.map(|message| self.in_our_words(&message)) };
                self.user.event(Event::Settled);
            }
            Record::MessageEnd { message: EndedMessage::User } => {
                self.accepted = true;
                self.steering.user_message_ended();
            }
            Record::BashExecutionUpdate { delta } => {
                if let Some((live, output)) = &mut self.shell_line {
                    output.push_str(&delta);
                    output.drain(..output.ceil_char_boundary(output.len().saturating_sub(live::OUTPUT_BYTES)));
                    live.show(&self.config, output);
                }
            }
            Record::AgentSettled => self.settled = true,
            Record::ToolExecutionStart { tool_call_id, tool_name, args } => {
                let title = CallTitle::new(&tool_name, &args, &self.config.work_folder).whole();
                self.titles.insert(tool_call_id, title.clone());
                self.user.event(Event::ToolStart { title });
            }
            Record::ToolExecutionUpdate { tool_call_id, partial_result } => {
                let title = self.titles.get(&tool_call_id).map_or("", String::as_str);
                let live = self.outputs.entry(tool_call_id).or_insert_with(|| Live::command(&self.user, title));
                live.show(&self.config, &message_text(&partial_result));
            }
            Record::ToolExecutionEnd { tool_call_id, is_error } => self.end_tool(&tool_call_id, is_error),
            Record::AutoRetryStart { attempt, max_attempts, delay_ms, error_message } => {
                let (delay, message) = (Duration::from_millis(delay_ms as u64), self.in_our_words(&error_message));
                self.retry = Some(Live::retry(&self.user, attempt, max_attempts, delay, message));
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
            Record::ExtensionUiRequest(request) => self.interact(request, answers).await,
            Record::MessageEnd { .. } | Record::Response { .. } | Record::AgentStart | Record::Other => {}
        }
    }

    fn end_tool(&mut self, call: &str, failed: bool) {
        self.outputs.remove(call);
        self.user.event(Event::ToolEnd { title: self.titles.remove(call).unwrap_or_default(), failed });
    }

    async fn interact(&mut self, request: UiRequest, answers: &UnboundedSender<Sent>) {
        match request.method {
            UiMethod::Notify if let Some(id) = request.message.strip_prefix("pitree:stop ") => {
                self.commands.stop_of(id, &self.user).cancel();
            }
            UiMethod::Notify => match request.message.strip_prefix("pitree:answer ") {
                Some(answer) => self.call_answer = serde_json::from_str(answer).ok(),
                None => {
                    let level = request.notify_type.unwrap_or(Level::Info);
                    self.user.event(Event::Notice { level, message: printable(&request.message) });
                }
            },
            UiMethod::SetEditorText => {
                self.user.runner.drafts.offer(request.text.clone());
                self.user.event(Event::Draft { text: request.text });
            }
            UiMethod::Confirm if request.title == "pitree:steer" => self.steering.offer(request.id, answers).await,
            UiMethod::Select | UiMethod::Confirm | UiMethod::Input | UiMethod::Editor => {
                let note = self.note.take_if(|_| request.title == "pitree:note");
                self.shell_line.take_if(|_| request.title == "pitree:command");
                let dialog = Dialog {
                    request,
                    answer: None,
                    note,
                    checkpoints: self.checkpoints.clone(),
                    toolbox: self.toolbox.clone(),
                    commands: self.commands.clone(),
                    permits: self.permits.clone(),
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
