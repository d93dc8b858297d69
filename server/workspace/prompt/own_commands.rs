//! Carries out pitree's own slash commands, or hands them to the client if they need a view or a picker.

use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};

use crate::{
    agent::{Ticket, Work},
    api::*,
    data::SentDraft,
    error::{ErrorKind, Result},
    input::commands::OwnCommand,
    session::{Kind, message::StopReason, new_entry::NewEntry},
    workspace::{
        OpenSession, Request, Task,
        runs::models::{only_match, thinking_report},
    },
};

enum Effect {
    Done(String),
    ForClient(Option<String>),
}

impl Request {
    /// The command has its place in the queue when this returns, so a prompt that is sent right after it comes after it.
    pub(crate) fn begin_own_command(
        self,
        open: Arc<OpenSession>,
        command: &OwnCommand,
        argument: Option<String>,
        draft: Option<SentDraft>,
    ) -> Result<Task<Submitted>> {
        let OwnCommand { name, hint, .. } = *command;
        if argument.is_some() && hint.is_empty() {
            return Err(ErrorKind::InvalidParams.because(format!("/{name} takes no text after it.")));
        }
        if name == "try" {
            return Ok(Task::spawn(self.try_typed(open, argument, draft)));
        }
        let effect = self.clone().effect_of(&open, name, argument);
        Ok(Task::spawn(async move {
            let effect = effect.await?;
            let done = self.done(&open, draft).await?;
            Ok(match effect {
                Effect::Done(message) => Submitted { message: Some(message), ..done },
                Effect::ForClient(argument) => {
                    Submitted { action: Some(ClientAction { command: name.into(), argument }), ..done }
                }
            })
        }))
    }

    fn effect_of(
        self,
        open: &Arc<OpenSession>,
        name: &str,
        argument: Option<String>,
    ) -> BoxFuture<'static, Result<Effect>> {
        let session = open.runner.handle.clone();
        let named = |info: Info| Effect::Done(format!("The session is named \"{}\".", info.title));
        match (name, argument) {
            ("model", Some(wanted)) => self.choose_model(&session, wanted).boxed(),
            ("thinking", Some(level)) => {
                let set = self.set_thinking(SetThinkingParams { session, level: level.clone() });
                set.map_ok(move |info| Effect::Done(thinking_report(&info, &level))).boxed()
            }
            ("name", Some(name)) => self.name(NameParams { session, name }).map_ok(named).boxed(),
            ("autoname", model) => self.auto_name(AutoNameParams { session, model }).map_ok(named).boxed(),
            ("pin" | "archive", _) => self.toggle_list_mark(session, name == "pin").boxed(),
            ("compact", instructions) => {
                let compacted = self.compact(CompactParams { session, instructions, model: None, keep_from: None });
                compacted.map_ok(|done| Effect::Done(done.message)).boxed()
            }
            ("reload", _) => {
                reload(open.clone(), open.runner.owner.line_up(Work::Brief, "reload", &self.cancel)).boxed()
            }
            ("leave", _) => {
                let left = self.leave_running(SessionParams { session });
                left.map_ok(|()| Effect::Done("The run goes on to its end, also if you close the editor.".into()))
                    .boxed()
            }
            ("background", _) => {
                let sent = self.background(JobParams { session, job_id: None });
                sent.map_ok(|()| Effect::Done("The command goes on in the background. /jobs lists it.".into())).boxed()
            }
            ("copy", _) => self.last_words(open.clone()).map_ok(|text| Effect::ForClient(Some(text))).boxed(),
            (_, argument) => std::future::ready(Ok(Effect::ForClient(argument))).boxed(),
        }
    }

    async fn try_typed(
        self,
        open: Arc<OpenSession>,
        prompt: Option<String>,
        mut draft: Option<SentDraft>,
    ) -> Result<Submitted> {
        match prompt {
            Some(text) => self.try_after_asking(&open, text, None, draft.take()).await?,
            None => {
                self.clone().ask_to_try(AskToTryParams { session: open.runner.handle.clone(), entry_id: None }).await?
            }
        }
        let action = Some(ClientAction { command: "attempts".into(), argument: None });
        Ok(Submitted { action, ..self.done(&open, draft).await? })
    }

    /// For a command that has done its work, and so needs its draft no more.
    async fn done(&self, open: &Arc<OpenSession>, draft: Option<SentDraft>) -> Result<Submitted> {
        draft.iter().for_each(SentDraft::recorded);
        let file = open.file.clone();
        let session = self.on_blocking_thread(move |_| Ok(file.session())).await?;
        let leaf_id = session.id(session.position);
        Ok(Answered {
            leaf_id,
            prompt_id: None,
            first_prompt_id: None,
            stop_reason: StopReason::Stop,
            error_message: None,
        }
        .into())
    }

    fn choose_model(self, handle: &str, wanted: String) -> impl Future<Output = Result<Effect>> + use<> {
        let adjusted = self.adjust(handle, |request, open| async move {
            let models = request.models(SessionParams { session: open.runner.handle.clone() }).await?;
            Ok(vec![NewEntry::model(&only_match(models, &wanted)?)])
        });
        let name = |info: Info| info.model.map(|model| model.to_string()).unwrap_or_default();
        adjusted.map_ok(move |info| Effect::Done(format!("The model is {}.", name(info))))
    }

    async fn toggle_list_mark(self, session: String, is_pin: bool) -> Result<Effect> {
        let info = self.clone().info(SessionParams { session }).await?;
        let path = info.path.ok_or_else(|| ErrorKind::NothingToDo.because("An ephemeral session is in no list."))?;
        let params = ShelveParams { paths: vec![path], undo: Some(if is_pin { info.pinned } else { info.archived }) };
        let shelved = if is_pin { self.clone().pin(params).await } else { self.clone().archive(params).await };
        Ok(Effect::Done(shelved?.message))
    }

    async fn last_words(self, open: Arc<OpenSession>) -> Result<String> {
        let file = open.file.clone();
        self.read_until_cancelled(move |_| {
            let session = file.session();
            let replies = session.ancestry(session.position).filter(|&ix| session[ix].kind == Kind::Assistant);
            let said =
                replies.map(|ix| session.text(ix)).find(|text| !text.as_ref().is_ok_and(|it| it.trim().is_empty()));
            said.unwrap_or_else(|| Err(ErrorKind::NothingToDo.because("There is no reply to copy yet.")))
        })
        .await
    }
}

async fn reload(open: Arc<OpenSession>, ticket: Ticket) -> Result<Effect> {
    ticket.turn().await?;
    open.pi.forget().await?;
    Ok(Effect::Done("The next prompt loads settings, templates, skills and Pi's extensions anew.".into()))
}
