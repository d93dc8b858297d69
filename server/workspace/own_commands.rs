//! Carries out pitree's own slash commands, or hands them to the client if they need a view or a picker.

use std::sync::Arc;

use super::{
    OpenSession, Request,
    models::{only_match, thinking_report},
};
use crate::{
    agent::Work,
    api::*,
    data::SentDraft,
    error::{ErrorKind, Result},
    input::commands::OwnCommand,
    session::{Kind, message::StopReason, new_entry::NewEntry},
};

enum Effect {
    Done(String),
    ForClient(Option<String>),
}

impl Request {
    pub(super) async fn run_own_command(
        &self,
        open: &Arc<OpenSession>,
        command: &OwnCommand,
        argument: Option<&str>,
        draft: Option<SentDraft>,
    ) -> Result<Submitted> {
        let OwnCommand { name, hint, .. } = *command;
        let (request, session) = (self.clone(), open.runner.handle.clone());
        let effect = match (name, argument.map(str::to_owned)) {
            (_, Some(_)) if hint.is_empty() => {
                return Err(ErrorKind::InvalidParams.because(format!("/{name} takes no text after it.")));
            }
            ("model", Some(wanted)) => self.choose_model(open, &wanted).await?,
            ("thinking", Some(level)) => {
                let info = request.set_thinking(SetThinkingParams { session, level: level.clone() }).await?;
                Effect::Done(thinking_report(&info, &level))
            }
            ("name", Some(name)) => {
                let info = request.name(NameParams { session, name }).await?;
                Effect::Done(format!("The session is named \"{}\".", info.title))
            }
            ("autoname", model) => {
                let info = request.auto_name(AutoNameParams { session, model }).await?;
                Effect::Done(format!("The session is named \"{}\".", info.title))
            }
            ("pin" | "archive", _) => self.toggle_shelf(session, name == "pin").await?,
            ("compact", instructions) => Effect::Done(
                request.compact(CompactParams { session, instructions, model: None, keep_from: None }).await?.message,
            ),
            ("reload", _) => self.reload(open).await?,
            ("copy", _) => Effect::ForClient(Some(self.last_words(open).await?)),
            (_, argument) => Effect::ForClient(argument),
        };
        let done = self.done(open, draft).await?;
        Ok(match effect {
            Effect::Done(message) => Submitted { message: Some(message), ..done },
            Effect::ForClient(argument) => {
                Submitted { action: Some(ClientAction { command: name.into(), argument }), ..done }
            }
        })
    }

    /// For a command that has done its work, and so needs its draft no more.
    async fn done(&self, open: &Arc<OpenSession>, draft: Option<SentDraft>) -> Result<Submitted> {
        draft.iter().for_each(SentDraft::recorded);
        let file = open.file.clone();
        let session = self.with(move |_| Ok(file.session())).await?;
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

    /// It joins the queue before the models are listed, so that a prompt that is sent right after it gets the model.
    async fn choose_model(&self, open: &Arc<OpenSession>, wanted: &str) -> Result<Effect> {
        let entries = async {
            let models = self.clone().models(SessionParams { session: open.runner.handle.clone() }).await?;
            Ok(vec![NewEntry::model(&only_match(models, wanted)?)])
        };
        let model = self.record_now_or_at_next_step(open, entries).await?.model;
        Ok(Effect::Done(format!("The model is {}.", model.map_or(wanted.to_owned(), |model| model.to_string()))))
    }

    async fn toggle_shelf(&self, session: String, is_pin: bool) -> Result<Effect> {
        let info = self.clone().info(SessionParams { session }).await?;
        let path = info.path.ok_or_else(|| ErrorKind::NothingToDo.because("An ephemeral session is in no list."))?;
        let params = ShelveParams { paths: vec![path], undo: Some(if is_pin { info.pinned } else { info.archived }) };
        let shelved = if is_pin { self.clone().pin(params).await } else { self.clone().archive(params).await };
        Ok(Effect::Done(shelved?.message))
    }

    async fn reload(&self, open: &Arc<OpenSession>) -> Result<Effect> {
        let ticket = open.runner.queue.admit(Work::Brief, "reload", &self.cancel)?;
        ticket.turn().await?;
        open.pi.forget().await?;
        Ok(Effect::Done("The next prompt loads settings, templates, skills and Pi's extensions anew.".into()))
    }

    async fn last_words(&self, open: &Arc<OpenSession>) -> Result<String> {
        let file = open.file.clone();
        self.read(move |_| {
            let session = file.session();
            let replies = session.ancestry(session.position).filter(|&ix| session[ix].kind == Kind::Assistant);
            let said =
                replies.map(|ix| session.text(ix)).find(|text| !text.as_ref().is_ok_and(|it| it.trim().is_empty()));
            said.unwrap_or_else(|| Err(ErrorKind::NothingToDo.because("There is no reply to copy yet.")))
        })
        .await
    }
}
