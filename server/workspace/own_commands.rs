//! Carries out pitree's own slash commands, or hands them to the client if they need a view or a picker.

use std::sync::Arc;

use super::{OpenSession, Request};
use crate::{
    agent::Work,
    api::*,
    data::SentDraft,
    error::{ErrorKind, Result},
    input::commands::OwnCommand,
    session::{Kind, ModelRef, message::StopReason, new_entry::NewEntry},
    text::some_of,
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
                let info = request.set_thinking(SetThinkingParams { session, level }).await?;
                Effect::Done(format!("The thinking level is {}.", info.thinking_level))
            }
            ("name", Some(name)) => {
                let info = request.name(NameParams { session, name }).await?;
                Effect::Done(format!("The session is named \"{}\".", info.title))
            }
            ("compact", instructions) => {
                Effect::Done(request.compact(CompactParams { session, instructions }).await?.message)
            }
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
        Ok(Answered { leaf_id, prompt_id: None, stop_reason: StopReason::Stop, error_message: None }.into())
    }

    /// It joins the queue before the models are listed, so that a prompt that is sent right after it gets the model.
    async fn choose_model(&self, open: &Arc<OpenSession>, wanted: &str) -> Result<Effect> {
        let entries = async {
            let models = self.clone().models(SessionParams { session: open.runner.handle.clone() }).await?.models;
            let models = models.into_iter().map(|it| ModelRef { provider: it.provider, model_id: it.model_id });
            Ok(vec![NewEntry::model(&only_match(models.collect(), wanted)?)])
        };
        let model = self.change(open, entries).await?.model;
        Ok(Effect::Done(format!("The model is {}.", model.map_or(wanted.to_owned(), |model| model.to_string()))))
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

fn only_match(mut models: Vec<ModelRef>, wanted: &str) -> Result<ModelRef> {
    let is_exact =
        |it: &ModelRef| it.to_string().eq_ignore_ascii_case(wanted) || it.model_id.eq_ignore_ascii_case(wanted);
    match models.iter().any(is_exact) {
        true => models.retain(is_exact),
        false => models.retain(|model| model.to_string().to_lowercase().contains(&wanted.to_lowercase())),
    }
    let names: Vec<_> = models.iter().map(ModelRef::to_string).collect();
    match &models[..] {
        [model] => Ok(model.clone()),
        [] => Err(ErrorKind::InvalidParams.because(format!("No model matches \"{wanted}\". /model lists them."))),
        _ => {
            let names = some_of(&names.iter().map(String::as_str).collect::<Vec<_>>());
            Err(ErrorKind::Ambiguous.because(format!("Several models match \"{wanted}\": {names}.")))
        }
    }
}
