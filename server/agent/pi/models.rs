//! Which models Pi has, and giving it the session's model and thinking level.

use serde::de::IgnoredAny;

use super::{
    connection::Connection,
    relay::Relay,
    rpc::{AvailableModels, Command, DescribedModel, State},
};
use crate::{
    agent::{Run, model_was_chosen, next_model},
    config::models::Model,
    error::{Error, ErrorKind, Result},
    session::{ModelRef, Session},
};

impl DescribedModel {
    /// Pi describes a stand-in when it has no model.
    fn model(self) -> Option<Model> {
        let model_id = self.spec.id.clone().filter(|id| id != "unknown")?;
        Some(Model::new(ModelRef { provider: self.provider, model_id }, self.spec))
    }
}

impl Connection {
    pub async fn models(&mut self, relay: &mut Relay<'_>) -> Result<Vec<Model>> {
        let available: AvailableModels = self.ask(relay, Command::GetAvailableModels).await?;
        Ok(available.models.into_iter().filter_map(DescribedModel::model).collect())
    }

    /// Pi falls back to another model without a word when it lacks the session's. Asking for it makes that an error.
    /// Returns the model that Pi then has.
    pub async fn take_settings(&mut self, run: &Run, relay: &mut Relay<'_>) -> Result<Option<Model>> {
        let config = run.config.clone();
        let read = move |session: &Session, leaf| {
            let given_level = config.given_model().ok().flatten().and_then(|given| given.level);
            Ok((
                next_model(&config, session, leaf).filter(|_| model_was_chosen(&config, session, leaf)),
                session.model_selected_at(leaf).cloned(),
                session.thinking_at(leaf).or(given_level.map(|level| level.name())).map(str::to_owned),
            ))
        };
        let (mut wanted, selected, wanted_level) = run.cursor.read(read).await?;
        if let Some(selected) = selected.filter(|selected| Some(selected) != wanted.as_ref())
            && self.models(relay).await?.iter().any(|model| model.reference == selected && model.is_virtual())
        {
            wanted = Some(selected);
        }
        let State { model, thinking_level } = self.ask(relay, Command::GetState).await?;
        let mut model = model.and_then(DescribedModel::model);
        let present = model.as_ref().map(|model| model.reference.clone());
        let switch_to = wanted.filter(|wanted| Some(wanted) != present.as_ref());
        if let Some(wanted) = &switch_to {
            let command = Command::SetModel { provider: wanted.provider.clone(), model_id: wanted.model_id.clone() };
            let described: Option<DescribedModel> =
                self.ask(relay, command).await.map_err(|error| unreachable_model(error, wanted, present))?;
            model = described.and_then(DescribedModel::model);
        }
        // A switch of model may have changed the level.
        if let Some(level) = wanted_level.filter(|level| switch_to.is_some() || *level != thinking_level) {
            self.ask::<IgnoredAny>(relay, Command::SetThinkingLevel { level }).await?;
        }
        Ok(model)
    }
}

fn unreachable_model(error: Error, wanted: &ModelRef, present: Option<ModelRef>) -> Error {
    if error.kind != ErrorKind::Model {
        return error;
    }
    let message = format!(
        "This session uses {wanted}, which Pi cannot reach. {error}. Choose another model, or give Pi a key or a \
         sign-in for this one."
    );
    match present {
        Some(fallback) => ErrorKind::NoModel.because(message).with(fallback.as_fallback()),
        None => ErrorKind::NoModel.because(message),
    }
}
