//! Types for JSON that other programs own. A field that is missing or of another type reads as its default, so that
//! one odd value does not cost the rest.

use std::cell::RefCell;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Map, Value};

thread_local! {
    /// The fields that were passed over, while [`read_with_misfits`] is at work. Serde has no way to carry them.
    static MISFITS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Declares such a struct, with camelCase keys.
macro_rules! lenient {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Default)]
        $visibility struct $name {
            $($(#[$field_meta])* $field_visibility $field: $kind,)*
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
                let fields = serde_json::Map::deserialize(input)?;
                Ok(Self { $($field: $crate::lenient::field(&fields, stringify!($field)),)* })
            }
        }
    };
}

/// The same for settings that come in layers, such as a project's over the user's.
macro_rules! layered {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty,)*
    }) => {
        lenient! { $(#[$meta])* $visibility struct $name { $($(#[$field_meta])* $field_visibility $field: $kind,)* } }

        impl $crate::lenient::Layer for $name {
            fn overlay(&mut self, over: &Self) {
                $($crate::lenient::Layer::overlay(&mut self.$field, &over.$field);)*
            }
        }
    };
}

pub fn field<T: DeserializeOwned + Default>(fields: &Map<String, Value>, name: &str) -> T {
    let mut words = name.trim_start_matches("r#").split('_');
    let first = words.next().unwrap_or_default().to_owned();
    let key = words.fold(first, |key, word| key + &word[..1].to_uppercase() + &word[1..]);
    fields.get(&key).and_then(|value| or_misfit(&key, value)).unwrap_or_default()
}

fn or_misfit<T: DeserializeOwned>(key: &str, value: &Value) -> Option<T> {
    let read = unquoted(value).ok();
    if read.is_none() && !value.is_null() {
        MISFITS.with_borrow_mut(|misfits| misfits.iter_mut().for_each(|keys| keys.push(key.to_owned())));
    }
    read
}

/// People and models put quotes around numbers and around whole lists, and `.0` after a whole number.
pub fn unquoted<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    let text = || value.as_str().map(str::to_owned).or_else(|| value.as_f64().map(|number| number.to_string()));
    T::deserialize(value).or_else(|cause| text().and_then(|text| serde_json::from_str(&text).ok()).ok_or(cause))
}

pub fn or_quoted<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    unquoted(&Value::deserialize(input)?).map_err(serde::de::Error::custom)
}

/// Also gives the keys of the values that were of no use.
pub fn read_with_misfits<T: DeserializeOwned + Default>(value: Value) -> (T, Vec<String>) {
    MISFITS.set(Some(Vec::new()));
    (T::deserialize(value).unwrap_or_default(), MISFITS.take().unwrap_or_default())
}

pub fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(input: D) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(input)?).unwrap_or_default())
}

pub trait Layer {
    /// Takes what `over` states, and keeps the rest.
    fn overlay(&mut self, over: &Self);
}

impl<T: Clone> Layer for Option<T> {
    fn overlay(&mut self, over: &Self) {
        if over.is_some() {
            self.clone_from(over);
        }
    }
}

/// For fields that are passed on unread. Objects merge key by key.
impl Layer for Value {
    fn overlay(&mut self, over: &Self) {
        if !over.is_null() {
            merge(self, over);
        }
    }
}

/// Objects merge field by field; anything else is replaced.
pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// The items of an array that are `T`s.
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);

/// The fields of an object that are `T`s.
#[derive(Clone)]
pub struct Table<T>(pub IndexMap<String, T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> std::ops::Deref for Table<T> {
    type Target = IndexMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let items = Vec::<Value>::deserialize(input)?;
        Ok(Self(items.into_iter().filter_map(|item| T::deserialize(item).ok()).collect()))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let fields = IndexMap::<String, Value>::deserialize(input)?;
        Ok(Self(fields.into_iter().filter_map(|(key, value)| Some((key.clone(), or_misfit(&key, &value)?))).collect()))
    }
}

/// Lists add up, the upper layer's items first.
impl<T: Clone> Layer for List<T> {
    fn overlay(&mut self, over: &Self) {
        self.0.splice(0..0, over.iter().cloned());
    }
}

impl<T: Layer + Default> Layer for Table<T> {
    fn overlay(&mut self, over: &Self) {
        for (key, value) in over.iter() {
            self.0.entry(key.clone()).or_default().overlay(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    layered! {
        struct Sample {
            first_count: Option<u64>,
            names: List<String>,
            flags: Table<Option<bool>>,
        }
    }

    #[test]
    fn an_odd_value_costs_only_itself_and_layers_merge() {
        let read = |value| Sample::deserialize(value).unwrap();
        let (_, misfits) = read_with_misfits::<Sample>(json!({ "firstCount": "many", "flags": { "x": 3, "y": null } }));
        assert_eq!(misfits, ["firstCount", "x"]);
        let mut base = read(json!({ "firstCount": "1", "names": ["a", 2], "flags": { "x": true, "y": true, "z": 3 } }));
        base.overlay(&read(json!({ "firstCount": "many", "names": ["b"], "flags": { "y": false }, "new": {} })));
        assert_eq!((base.first_count, base.names.0), (Some(1), vec!["b".to_owned(), "a".to_owned()]));
        assert_eq!(json!(base.flags.0), json!({ "x": true, "y": false }));
    }
}
