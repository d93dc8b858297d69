//! Listing the models of the engine that runs, and choosing a session's model and thinking level.

use std::sync::Arc;

use crate::{
    api::*,
    config::{Config, ThinkingLevel, models::Model},
    error::{ErrorKind, Result},
    session::{ModelRef, new_entry::NewEntry},
    text::{short_count, some_of},
    workspace::{OpenSession, Request, Task},
};

impl Request {
    pub async fn models(self, params: SessionParams) -> Result<Models> {
        let open = self.workspace.open(&params.session)?;
        let config = self.config_for_running(&open).await?;
        let (engine, mut models) = match self.models_of_pi(&open, &config).await? {
            Some(models) => (EngineName::Pi, models),
            None => (EngineName::Builtin, config.reachable_models().collect()),
        };
        let enabled = config.enabled_models(|| models.iter().map(|model| model.reference.clone()).collect());
        models.sort_by_cached_key(|model| {
            enabled.iter().position(|it| it.model == model.reference).unwrap_or(usize::MAX)
        });
        // After Pi has described its models, which may tell the levels of this one.
        let info = open.info().await?;
        let models = models.into_iter().map(|model| choice(model, engine, &info)).collect();
        Ok(Models { models, thinking_levels: info.thinking_levels })
    }

    /// `None` where Pi would not run the session.
    async fn models_of_pi(&self, open: &Arc<OpenSession>, config: &Arc<Config>) -> Result<Option<Vec<Model>>> {
        let (shared, settings) = (open.clone(), config.clone());
        if !self.on_blocking_thread(move |it| Ok(it.runs_on_pi(&shared, &settings))).await? {
            return Ok(None);
        }
        open.pi.models(config, &self.user(open, &self.cancel)).await.map(Some)
    }

    pub fn set_model(self, params: SetModelParams) -> Task<Info> {
        let model = ModelRef { provider: params.provider, model_id: params.model_id };
        self.adjust(&params.session, |request, open| async move {
            if let Err(why) = request.config(&open).reach(&model) {
                let of_pi = request.models_of_pi(&open, &request.config_for_running(&open).await?).await?;
                if !of_pi.iter().flatten().any(|known| known.reference == model) {
                    return Err(ErrorKind::NoModel.because(format!("{model} cannot be reached: {why}.")));
                }
            }
            Ok(vec![NewEntry::model(&model)])
        })
    }

    pub fn set_thinking(self, SetThinkingParams { session, level }: SetThinkingParams) -> Task<Info> {
        self.adjust(
            &session,
            |_, _| async move { Ok(vec![NewEntry::thinking(level.parse::<ThinkingLevel>()?.name())]) },
        )
    }
}

/// After the user has asked for the level `wanted`.
pub fn thinking_report(info: &Info, wanted: &str) -> String {
    let why = if info.thinking_level == wanted {
        String::new()
    } else {
        format!(", since this model has no level \"{wanted}\"")
    };
    format!("The thinking level is {}{why}.", info.thinking_level)
}

fn choice(model: Model, engine: EngineName, info: &Info) -> ModelChoice {
    let mut detail = short_count(model.context_window());
    if let (Some(input), Some(output)) = (model.spec.cost.input, model.spec.cost.output)
        && input > 0.0
        && output > 0.0
    {
        detail += &format!(" · ${input} in, ${output} out");
    }
    ModelChoice {
        current: info.model.as_ref() == Some(&model.reference),
        context_window: model.context_window(),
        detail,
        provider: model.reference.provider,
        model_id: model.reference.model_id,
        engine,
    }
}

pub fn only_match(listed: Models, wanted: &str) -> Result<ModelRef> {
    let reference = |it: ModelChoice| ModelRef { provider: it.provider, model_id: it.model_id };
    let mut models: Vec<_> = listed.models.into_iter().map(reference).collect();
    let is_exact =
        |it: &ModelRef| it.to_string().eq_ignore_ascii_case(wanted) || it.model_id.eq_ignore_ascii_case(wanted);
    match models.iter().any(is_exact) {
        true => models.retain(is_exact),
        false => models.retain(|model| model.to_string().to_lowercase().contains(&wanted.to_lowercase())),
    }
    let names: Vec<_> = models.iter().map(ModelRef::to_string).collect();
    match &models[..] {
        [model] => Ok(model.clone()),
        [] => Err(ErrorKind::InvalidParams
            .because(format!("No model matches \"{wanted}\". /model and `pitree models` list them."))),
        _ => {
            let names = some_of(&names.iter().map(String::as_str).collect::<Vec<_>>());
            Err(ErrorKind::Ambiguous.because(format!("Several models match \"{wanted}\": {names}.")))
        }
    }
}
