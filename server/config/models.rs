//! The models that exist: a built-in table, changed and added to by `models.json`.

use indexmap::IndexSet;

use super::{
    Config, ThinkingLevel,
    catalog::{self, PROVIDERS},
    model_spec::{Compat, LevelWord, ModelSpec, Provider, Rates},
};
use crate::{
    error::{ErrorKind, Result},
    lenient::Layer,
    session::{ModelRef, Usage, message::Cost},
};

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

    pub fn note_if_unknown(&self) -> Option<String> {
        let (name, tokens) = (&self.reference, self.max_tokens());
        let guess = format!("replies of up to {tokens} tokens, no thinking and a cost of 0");
        (!self.listed).then(|| format!("pitree does not know {name}, and assumes {guess}. Describe it in models.json."))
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
            "" => Err(ErrorKind::NoModel.because("models.json gives it no api, such as \"openai-completions\"")),
            other => Err(ErrorKind::NoModel.because(format!("pitree does not speak its API, \"{other}\""))),
        }
    }

    pub fn base_url(&self) -> &str {
        self.spec.base_url.as_deref().unwrap_or_default()
    }

    /// It stands for a choice that an extension of Pi's makes for each request.
    pub fn is_virtual(&self) -> bool {
        self.api_name() == "pi-virtual"
    }

    /// How many tokens a reply may have after a context of `used`. Servers refuse a request in which both together
    /// pass the window, and count by their own tokenizers. A wide margin for that is kept while it leaves room enough.
    pub fn room_after(&self, used: u64) -> u64 {
        const ENOUGH: u64 = 32_768;
        let Some(free) = self.known_window().map(|window| window.saturating_sub(used)) else {
            return self.max_tokens();
        };
        let narrowly = free.saturating_sub(4096);
        let widely = free.saturating_sub((used * 15).div_ceil(100));
        widely.max(ENOUGH).min(narrowly).max(1024).min(self.max_tokens())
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

fn listed<'a>(models: &'a [ModelSpec], id: &str) -> Option<&'a ModelSpec> {
    models.iter().find(|model| model.chat_id() == Some(id))
}

impl Config {
    /// Those in the catalog that Pi has fetched, if that is newer than ours.
    fn newer_models(&self, provider: &str) -> &[ModelSpec] {
        let fetched = self.fetched_models.get_or_init(|| catalog::fetched(&self.agent_dir.join("models-store.json")));
        fetched.get(provider).map_or(&[], Vec::as_slice)
    }

    pub(super) fn provider_names(&self) -> IndexSet<&str> {
        self.providers.keys().map(String::as_str).chain(PROVIDERS.keys().copied()).collect()
    }

    pub(super) fn models_of(&self, provider: &str) -> impl Iterator<Item = ModelRef> {
        let own = self.providers.get(provider).into_iter().flat_map(|it| it.models.iter());
        let shipped = PROVIDERS.get(provider).into_iter().flat_map(|it| it.models());
        let ids: IndexSet<&str> =
            own.chain(shipped).chain(self.newer_models(provider)).filter_map(ModelSpec::chat_id).collect();
        ids.into_iter().map(move |id| ModelRef { provider: provider.into(), model_id: id.into() })
    }

    /// With a key or a sign-in, so that one of the engines may reach them.
    pub fn models_with_credentials(&self) -> Vec<ModelRef> {
        let providers = self.provider_names().into_iter().filter(|provider| self.has_credentials(provider));
        providers.flat_map(|provider| self.models_of(provider)).collect()
    }

    /// Whether or not there is a key for it. A model of a known provider that is not listed gets default limits.
    pub fn model(&self, wanted: &ModelRef) -> Option<Model> {
        let known = PROVIDERS.get(wanted.provider.as_str());
        let custom = self.providers.get(&wanted.provider);
        let own = custom.and_then(|provider| listed(&provider.models, &wanted.model_id));
        if own.is_none() && known.is_none() {
            return None;
        }
        // The user's own entry takes the place of ours, where an override only changes it.
        let newer = || listed(self.newer_models(&wanted.provider), &wanted.model_id);
        let shipped =
            known.filter(|_| own.is_none()).and_then(|it| newer().or_else(|| listed(it.models(), &wanted.model_id)));
        let overrides = custom.and_then(|provider| provider.model_overrides.get(&wanted.model_id));
        let mut spec = known.map(|provider| provider.shared.clone()).unwrap_or_default();
        for layer in [shipped, custom.map(Provider::shared).as_ref(), own, overrides].into_iter().flatten() {
            spec.overlay(layer);
        }
        if let Some(server) = spec.base_url.as_deref().filter(|_| known.is_none()).and_then(catalog::serving) {
            let given = std::mem::replace(&mut spec.compat, server.shared.compat.clone());
            spec.compat.overlay(&given);
        }
        Some(Model { reference: wanted.clone(), spec, listed: own.is_some() || shipped.is_some() })
    }

    /// The model, if the built-in engine can call it, or else why not.
    pub fn reach(&self, wanted: &ModelRef) -> Result<Model> {
        let mut model = self.model(wanted).ok_or_else(|| ErrorKind::NoModel.because("it is not in models.json"))?;
        model.api()?;
        if model.base_url().is_empty() {
            return Err(ErrorKind::NoModel.because("models.json gives it no baseUrl"));
        }
        self.key_source(&wanted.provider)?;
        model.spec.base_url = Some(self.fill_in_account(&wanted.provider, model.base_url())?);
        Ok(model)
    }

    pub fn reachable_models(&self) -> impl Iterator<Item = Model> {
        self.models_with_credentials().into_iter().filter_map(|reference| self.reach(&reference).ok())
    }
}
