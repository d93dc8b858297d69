//! Listing the models of both engines, and choosing a session's model and thinking level.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{OpenSession, Request};
use crate::{
    api::*,
    config::{Config, EngineChoice, ThinkingLevel, models::Model},
    error::{ErrorKind, Result},
    session::{ModelRef, new_entry::NewEntry},
    text::short_count,
};

impl Request {
    pub async fn models(self, params: SessionParams) -> Result<Models> {
        let open = self.workspace.open(&params.session)?;
        let shared = open.clone();
        let config = self.with(move |it| Ok(Arc::new(shared.config(it)))).await?;
        let own = match config.env.options.engine {
            Some(EngineChoice::Pi) => Vec::new(),
            _ => config.reachable_models().collect(),
        };
        let of_pi = self.models_of_pi(&open, &config).await?;
        // After Pi has described its models, which may tell the levels of this one.
        let info = self.with(move |it| it.info(&open)).await?;
        let mut choices = IndexMap::new();
        for (engine, models) in [(EngineName::Builtin, own), (EngineName::Pi, of_pi)] {
            for model in models {
                choices.entry(model.reference.to_string()).or_insert_with(|| choice(model, engine, &info));
            }
        }
        Ok(Models { models: choices.into_values().collect(), thinking_levels: info.thinking_levels })
    }

    /// None where Pi may not run. Under `auto`, a Pi that fails is only a warning.
    async fn models_of_pi(&self, open: &OpenSession, config: &Arc<Config>) -> Result<Vec<Model>> {
        let engine = config.env.options.engine.unwrap_or_default();
        let is_wanted = engine == EngineChoice::Pi || (engine == EngineChoice::Auto && config.env.pi().is_some());
        if !is_wanted || config.allow_running().is_err() || self.workspace.check_folder(open).is_err() {
            return Ok(Vec::new());
        }
        match open.pi.models(config, &open.runner.user(self.cancel.clone())).await {
            Err(error) if engine == EngineChoice::Auto => {
                open.warn_of(Err(error));
                Ok(Vec::new())
            }
            result => result,
        }
    }

    pub async fn set_model(self, params: SetModelParams) -> Result<Info> {
        let open = self.workspace.open(&params.session)?;
        let model = ModelRef { provider: params.provider, model_id: params.model_id };
        let entries = async {
            let config = Arc::new(open.config(&self.workspace));
            if let Some(why) = config.reach(&model).err()
                && !self.models_of_pi(&open, &config).await?.iter().any(|known| known.reference == model)
            {
                return Err(ErrorKind::NoModel.because(format!("{model} cannot be reached: {why}.")));
            }
            Ok(vec![NewEntry::model(&model)])
        };
        self.change(&open, entries).await
    }

    pub async fn set_thinking(self, params: SetThinkingParams) -> Result<Info> {
        let level: ThinkingLevel = params.level.parse()?;
        self.change(&self.workspace.open(&params.session)?, async { Ok(vec![NewEntry::thinking(level.name())]) }).await
    }
}

fn choice(model: Model, engine: EngineName, info: &Info) -> ModelChoice {
    let mut detail = short_count(model.context_window());
    if let (Some(input), Some(output)) = (model.spec.cost.input, model.spec.cost.output)
        && input > 0.0
        && output > 0.0
    {
        detail += &format!(" · ${input} in, ${output} out");
    }
    if engine == EngineName::Pi {
        detail += " · via Pi";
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
