//! Which model a new session gets, and the patterns by which the user names models.

use globset::GlobBuilder;

use super::{Config, ThinkingLevel, models::Model, settings::stated};
use crate::{
    error::{Error, ErrorKind, Result},
    session::ModelRef,
};

/// What `model` or `model:level` stands for.
#[derive(Clone)]
pub struct Selection {
    pub model: ModelRef,
    pub level: Option<ThinkingLevel>,
}

fn split_level(pattern: &str) -> (&str, Option<ThinkingLevel>) {
    let split = pattern.rsplit_once(':').and_then(|(name, level)| Some((name, Some(level.parse().ok()?))));
    split.unwrap_or((pattern, None))
}

fn exactly<'a>(name: &str, known: &'a [ModelRef]) -> Option<&'a ModelRef> {
    let in_full = known.iter().find(|it| it.to_string().eq_ignore_ascii_case(name));
    in_full.or_else(|| known.iter().find(|it| it.model_id.eq_ignore_ascii_case(name)))
}

/// Of the first provider's that match, the latest. An alias goes before an id with a date.
fn partly<'a>(name: &str, known: &'a [ModelRef]) -> Option<&'a ModelRef> {
    let name = name.to_lowercase();
    let mut matching = known.iter().filter(|it| it.to_string().to_lowercase().contains(&name)).peekable();
    let provider = &matching.peek().copied()?.provider;
    let is_dated = |id: &str| id.rsplit('-').next().is_some_and(|end| end.len() == 8 && end.parse::<u32>().is_ok());
    matching.filter(|it| it.provider == *provider).max_by_key(|it| (!is_dated(&it.model_id), &it.model_id))
}

/// An id may itself end like a level, or hold what looks like a glob.
fn matching(pattern: &str, known: &[ModelRef]) -> Vec<Selection> {
    let (name, level) = if exactly(pattern, known).is_some() { (pattern, None) } else { split_level(pattern) };
    let glob = GlobBuilder::new(name).case_insensitive(true).literal_separator(true).build();
    let models: Vec<&ModelRef> = match (exactly(name, known), glob) {
        (None, Ok(glob)) if name.contains(['*', '?', '[']) => {
            let glob = glob.compile_matcher();
            known.iter().filter(|it| glob.is_match(it.to_string()) || glob.is_match(&it.model_id)).collect()
        }
        (exact, _) => Vec::from_iter(exact.or_else(|| partly(name, known))),
    };
    models.into_iter().map(|model| Selection { model: model.clone(), level }).collect()
}

impl Config {
    /// `provider/id`, an id or a part of one, with or without `:level`.
    fn find_model(&self, pattern: &str) -> Result<Selection> {
        let known = self.models_with_credentials();
        let (name, level) = split_level(pattern);
        let is_listed = exactly(pattern, &known).or_else(|| exactly(name, &known)).is_some();
        let spelled = name.split_once('/').filter(|_| !is_listed).map(|(provider, id)| Selection {
            model: ModelRef { provider: provider.into(), model_id: id.into() },
            level,
        });
        spelled.or_else(|| matching(pattern, &known).into_iter().next()).ok_or_else(|| {
            ErrorKind::NoModel.because(format!("No model matches \"{pattern}\". `pitree models` lists them."))
        })
    }

    /// Those of `known` that `enabledModels` names, in its order.
    pub fn enabled_models(&self, known: impl FnOnce() -> Vec<ModelRef>) -> Vec<Selection> {
        let Some(patterns) = &self.settings.enabled_models else { return Vec::new() };
        let known = known();
        patterns.iter().flat_map(|pattern| matching(pattern, &known)).collect()
    }

    /// The model that the user gave pitree itself, by flag or in the editor.
    pub fn given_model(&self) -> Result<Option<Selection>> {
        self.env.options.model.as_deref().map(|pattern| self.find_model(pattern)).transpose()
    }

    /// The model that the user chose for new sessions, reachable or not.
    pub fn chosen_model(&self) -> Option<Selection> {
        if self.env.options.model.is_some() {
            return self.given_model().ok().flatten();
        }
        let saved = match (stated(&self.settings.default_provider), stated(&self.settings.default_model)) {
            (Some(provider), Some(id)) if split_level(id).1.is_none() => {
                Some(Selection { model: ModelRef { provider: provider.into(), model_id: id.into() }, level: None })
            }
            (Some(provider), Some(id)) => self.find_model(&format!("{provider}/{id}")).ok(),
            (None, Some(pattern)) => self.find_model(pattern).ok(),
            _ => None,
        };
        let enabled = self.enabled_models(|| self.models_with_credentials());
        let saved_and_enabled = enabled.iter().find(|it| saved.as_ref().is_some_and(|saved| saved.model == it.model));
        saved_and_enabled.or(enabled.first()).cloned().or(saved)
    }

    /// The chosen model if it is reachable, or else the first that is.
    pub fn default_model(&self) -> Option<Model> {
        let chosen = self.chosen_model().and_then(|chosen| self.reach(&chosen.model).ok());
        chosen.or_else(|| self.reachable_models().next())
    }

    /// A sign-in counts too, so that no key is billed in its place without a word.
    pub fn model_for_new_sessions(&self) -> Option<ModelRef> {
        let first = || {
            let mut providers = self.provider_names().into_iter().filter(|name| self.has_credentials(name));
            providers.find_map(|name| self.models_of(name).find(|it| self.is_signed_in(name) || self.reach(it).is_ok()))
        };
        self.chosen_model().map(|chosen| chosen.model).or_else(first)
    }

    pub fn no_model(&self) -> Error {
        ErrorKind::NoModel.because(format!(
            "No model is set. Export a provider's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or add a provider \
             to {}. For a subscription, {}run `pi` in a terminal and sign in there.",
            self.agent_dir.join("models.json").display(),
            if self.env.pi().is_some() { "" } else { "install Pi, " },
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_models_and_a_level() {
        let known = ["a/big-4", "a/big-5", "a/big-5-20260101", "b/big-6", "b/qwen:8b", "b/odd:high", "b/x/y[1m]"]
            .map(|name| name.split_once('/').unwrap())
            .map(|(provider, id)| ModelRef { provider: provider.into(), model_id: id.into() });
        let found = |pattern| {
            let shown = |it: Selection| format!("{} {}", it.model, it.level.map_or("", ThinkingLevel::name));
            matching(pattern, &known).into_iter().map(shown).collect::<Vec<_>>()
        };
        assert_eq!(found("BIG:low"), ["a/big-5 low"]);
        assert_eq!(found("qwen:8b:off"), ["b/qwen:8b off"]);
        assert_eq!(found("odd:high"), ["b/odd:high "]);
        assert_eq!(found("big-[46]:max"), ["a/big-4 max", "b/big-6 max"]);
        assert_eq!(found("x/y[1m]"), ["b/x/y[1m] "]);
        assert!(found("small").is_empty());
    }
}
