//! The models that exist: a built-in table, changed and added to by `models.json`.

use std::sync::LazyLock;

use indexmap::IndexSet;

use super::{
    Config, ThinkingLevel,
    model_spec::{Compat, LevelWord, ModelSpec, ModelsFile, Provider, Rates},
    settings::stated,
};
use crate::{
    error::{Error, ErrorKind, Result},
    lenient::{Layer, Table},
    session::{ModelRef, Usage, message::Cost},
};

/// `scripts/update-models` writes it.
pub(super) static BUILT_IN: LazyLock<Table<Provider>> =
    LazyLock::new(|| serde_json::from_str::<ModelsFile>(include_str!("catalog.json")).unwrap_or_default().providers);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Api {
    Anthropic,
    Responses,
    Completions,
}

/// A model in the shape that `models.json` gives it, with its provider's fields filled in.
#[derive(Clone)]
pub struct Model {
    pub reference: ModelRef,
    pub spec: ModelSpec,
    /// False for a model that only its provider knows, whose limits are a guess.
    listed: bool,
}

/// The cap keeps sums of absurd limits from overflowing.
fn token_limit(given: Option<f64>, default: u64) -> u64 {
    given.map(|tokens| u64::from(tokens as u32)).filter(|&tokens| tokens > 0).unwrap_or(default)
}

impl Model {
    pub fn new(reference: ModelRef, spec: ModelSpec) -> Self {
        Self { reference, spec, listed: true }
    }

    /// As a reply records it.
    pub fn api_name(&self) -> &str {
        self.spec.api.as_deref().unwrap_or_default()
    }

    pub fn api(&self) -> Result<Api> {
        match self.api_name() {
            "anthropic-messages" => Ok(Api::Anthropic),
            "openai-responses" => Ok(Api::Responses),
            "openai-completions" => Ok(Api::Completions),
            other => Err(ErrorKind::NoModel.because(format!("pitree does not speak its API, \"{other}\""))),
        }
    }

    pub fn base_url(&self) -> &str {
        self.spec.base_url.as_deref().unwrap_or_default()
    }

    pub fn context_window(&self) -> u64 {
        token_limit(self.spec.context_window, 128_000)
    }

    pub fn known_window(&self) -> Option<u64> {
        self.listed.then(|| self.context_window())
    }

    pub fn max_tokens(&self) -> u64 {
        token_limit(self.spec.max_tokens, 16_384)
    }

    pub fn sees_images(&self) -> bool {
        self.spec.input.as_ref().is_some_and(|kinds| kinds.iter().any(|kind| kind == "image"))
    }

    pub fn reasons(&self) -> bool {
        self.spec.reasoning == Some(true)
    }

    pub fn compat(&self) -> &Compat {
        &self.spec.compat
    }

    pub fn thinking_levels(&self) -> Vec<ThinkingLevel> {
        let is_offered = |level: &ThinkingLevel| match self.spec.thinking_level_map.get(level.name()) {
            _ if !self.reasons() => !level.is_on(),
            Some(LevelWord(word)) => word.is_some(),
            None => *level <= ThinkingLevel::High,
        };
        ThinkingLevel::ALL.into_iter().filter(is_offered).collect()
    }

    /// The nearest level that the model has, looking upwards first.
    pub fn nearest_level(&self, wanted: ThinkingLevel) -> ThinkingLevel {
        let offered = self.thinking_levels();
        let nearest = offered.iter().find(|&&level| level >= wanted).or(offered.last());
        nearest.copied().unwrap_or(ThinkingLevel::Off)
    }

    /// The provider's word for a level; `None` for an "off" that has no word.
    pub fn effort(&self, level: ThinkingLevel) -> Option<&str> {
        let own_word = self.spec.thinking_level_map.get(level.name()).and_then(|word| word.0.as_deref());
        own_word.or(level.is_on().then(|| level.name()))
    }

    pub fn price(&self, usage: &Usage) -> Cost {
        let prompt = usage.input + usage.cache_read + usage.cache_write;
        let threshold = |tier: &&Rates| tier.input_tokens_above.unwrap_or_default() as u64;
        let tiers = self.spec.cost.tiers.iter().flat_map(|tiers| tiers.iter());
        let rates = tiers.filter(|tier| prompt > threshold(tier)).max_by_key(threshold).unwrap_or(&self.spec.cost);
        let dollars = |rate: Option<f64>, tokens: u64| rate.unwrap_or_default() * tokens as f64 / 1e6;
        let input = dollars(rates.input, usage.input);
        let output = dollars(rates.output, usage.output);
        let cache_read = dollars(rates.cache_read, usage.cache_read);
        let cache_write = dollars(rates.cache_write, usage.cache_write);
        Cost { input, output, cache_read, cache_write, total: input + output + cache_read + cache_write }
    }
}

impl Config {
    fn provider_names(&self) -> IndexSet<&str> {
        self.providers.keys().chain(BUILT_IN.keys()).map(String::as_str).collect()
    }

    fn model_ids(&self, provider: &str) -> IndexSet<&str> {
        let providers = self.providers.get(provider).into_iter().chain(BUILT_IN.get(provider));
        providers.flat_map(|provider| provider.models.iter()).filter_map(|model| model.id.as_deref()).collect()
    }

    /// Whether or not there is a key for it. A model of a known provider that is not listed gets default limits.
    pub fn model(&self, wanted: &ModelRef) -> Option<Model> {
        let built_in = BUILT_IN.get(&wanted.provider);
        let custom = self.providers.get(&wanted.provider);
        let own = custom.and_then(|provider| provider.model(&wanted.model_id));
        if own.is_none() && built_in.is_none() {
            return None;
        }
        // The user's own entry takes the place of ours, where an override only changes it.
        let shipped = built_in.and_then(|provider| provider.model(&wanted.model_id)).filter(|_| own.is_none());
        let overrides = custom.and_then(|provider| provider.model_overrides.get(&wanted.model_id));
        let mut spec = built_in.map(Provider::shared).unwrap_or_default();
        for layer in [shipped, custom.map(Provider::shared).as_ref(), own, overrides].into_iter().flatten() {
            spec.overlay(layer);
        }
        Some(Model { reference: wanted.clone(), spec, listed: own.is_some() || shipped.is_some() })
    }

    /// The model, if the built-in engine can call it, or else why not.
    pub fn reach(&self, wanted: &ModelRef) -> Result<Model> {
        let model = self.model(wanted).ok_or_else(|| ErrorKind::NoModel.because("it is not in models.json"))?;
        model.api()?;
        if model.base_url().is_empty() {
            return Err(ErrorKind::NoModel.because("models.json gives it no baseUrl"));
        }
        self.key_source(&wanted.provider)?;
        Ok(model)
    }

    pub fn reachable_models(&self) -> Vec<Model> {
        let providers = self.provider_names().into_iter().filter(|provider| self.key_source(provider).is_ok());
        let references = providers.flat_map(|provider| {
            self.model_ids(provider)
                .into_iter()
                .map(move |id| ModelRef { provider: provider.into(), model_id: id.into() })
        });
        references.filter_map(|reference| self.reach(&reference).ok()).collect()
    }

    /// The model that the user chose for new sessions, reachable or not.
    pub fn chosen_model(&self) -> Result<Option<ModelRef>> {
        if let Some(pattern) = &self.env.options.model {
            return self.find_model(pattern).map(Some);
        }
        Ok(match (stated(&self.settings.default_provider), stated(&self.settings.default_model)) {
            (Some(provider), Some(id)) => Some(ModelRef { provider: provider.into(), model_id: id.into() }),
            (None, Some(pattern)) => self.find_model(pattern).ok(),
            _ => None,
        })
    }

    /// The chosen model if it is reachable, or else the first that is.
    pub fn default_model(&self) -> Option<Model> {
        let chosen = self.chosen_model().ok().flatten().and_then(|chosen| self.reach(&chosen).ok());
        chosen.or_else(|| self.reachable_models().into_iter().next())
    }

    /// `provider/id`, an id, or a part of one.
    pub fn find_model(&self, pattern: &str) -> Result<ModelRef> {
        let known: Vec<ModelRef> = self.reachable_models().into_iter().map(|model| model.reference).collect();
        if let Some(exact) = known.iter().find(|it| it.to_string() == pattern || it.model_id == pattern) {
            return Ok(exact.clone());
        }
        let partial = known.iter().find(|it| it.to_string().to_lowercase().contains(&pattern.to_lowercase())).cloned();
        let spelled =
            pattern.split_once('/').map(|(provider, id)| ModelRef { provider: provider.into(), model_id: id.into() });
        spelled.or(partial).ok_or_else(|| {
            ErrorKind::NoModel.because(format!("No model matches \"{pattern}\". `pitree models` lists them."))
        })
    }

    pub fn no_model(&self) -> Error {
        ErrorKind::NoModel.because(format!(
            "No model is set. Export ANTHROPIC_API_KEY or OPENAI_API_KEY, or add a provider to {}. \
             For a subscription, install Pi and sign in there with /login.",
            self.agent_dir.join("models.json").display()
        ))
    }
}
