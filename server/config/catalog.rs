//! The providers that need only a key, with their models. `scripts/update-models` writes the table.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    sync::{LazyLock, OnceLock},
};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::model_spec::ModelSpec;
use crate::lenient::{List, Table};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownProvider<'a> {
    /// The first that is set counts.
    pub key_variables: Vec<&'a str>,
    /// Takes the key as a bearer token, in place of the API's usual header.
    pub key_header: Option<&'a str>,
    /// What its models inherit.
    pub shared: ModelSpec,
    /// Parsed at first need, since most users need one provider's of over a thousand models.
    #[serde(borrow, rename = "models")]
    stored_models: &'a RawValue,
    #[serde(skip)]
    models: OnceLock<Vec<ModelSpec>>,
}

#[derive(Default, Deserialize)]
struct Catalog<'a> {
    /// When its source was made, in milliseconds.
    time: f64,
    #[serde(borrow)]
    providers: IndexMap<&'a str, KnownProvider<'a>>,
}

static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| serde_json::from_str(include_str!("catalog.json")).unwrap_or_default());
pub static PROVIDERS: LazyLock<&IndexMap<&str, KnownProvider>> = LazyLock::new(|| &CATALOG.providers);

lenient! {
    struct FetchedProvider {
        models: List<ModelSpec>,
        last_modified: f64,
    }
}

/// The models in Pi's store, of the providers for which that is newer than our table. It is only a cache, so one
/// that cannot be read has none.
pub fn fetched(path: &Path) -> HashMap<String, Vec<ModelSpec>> {
    let providers: Table<FetchedProvider> =
        serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default();
    let newer =
        providers.0.into_iter().filter(|(name, it)| it.last_modified > CATALOG.time && PROVIDERS.contains_key(&**name));
    newer.map(|(name, provider)| (name, provider.models.0)).collect()
}

impl KnownProvider<'_> {
    /// The default model comes first.
    pub fn models(&self) -> &[ModelSpec] {
        self.models.get_or_init(|| serde_json::from_str(self.stored_models.get()).unwrap_or_default())
    }
}

/// The provider whose server this is, whatever the user calls it.
pub fn serving(base_url: &str) -> Option<&'static KnownProvider<'static>> {
    let serves = |provider: &&KnownProvider| {
        let host = provider.shared.base_url.as_deref().and_then(|url| url.split('/').nth(2)).unwrap_or_default();
        let domain = host.strip_prefix("api.").unwrap_or(host);
        base_url
            .split(['/', ':'])
            .any(|part| part.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.')))
    };
    PROVIDERS.values().find(serves)
}
