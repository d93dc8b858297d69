//! The values that the user has kept in a project's exports, or added to its secrets. Only salted hashes are stored.

use std::{
    collections::BTreeSet,
    num::NonZeroUsize,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::project_key;
use crate::error::Result;

#[derive(Serialize, Deserialize)]
struct Added {
    id: String,
    bytes: NonZeroUsize,
    /// Of its bytes, so that few stretches of a text need hashing.
    sum: u8,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SecretChoices {
    salt: String,
    kept: BTreeSet<String>,
    added: Vec<Added>,
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

impl SecretChoices {
    fn path(data_folder: &Path, project: &Path) -> PathBuf {
        data_folder.join("secrets").join(project_key(project)).with_extension("json")
    }

    pub fn read(data_folder: &Path, project: &Path) -> Result<Self> {
        let stored = super::read(&Self::path(data_folder, project))?;
        Ok(stored.unwrap_or_else(|| Self { salt: project_key(project), ..Self::default() }))
    }

    pub fn change(data_folder: &Path, project: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        super::change(&Self::path(data_folder, project), |choices: &mut Self| {
            if choices.salt.is_empty() {
                choices.salt = project_key(project);
            }
            change(choices);
        })
    }

    pub fn id_of(&self, value: &str) -> String {
        blake3::Hasher::new().update(self.salt.as_bytes()).update(value.as_bytes()).finalize().to_hex()[..32].into()
    }

    pub fn keeps(&self, id: &str) -> bool {
        self.kept.contains(id)
    }

    /// One that is kept already is redacted again.
    pub fn switch(&mut self, id: &str) {
        if !self.kept.remove(id) {
            self.kept.insert(id.into());
        }
    }

    pub fn add(&mut self, value: &str) {
        let id = self.id_of(value);
        self.kept.remove(&id);
        self.added.retain(|added| added.id != id);
        self.added.extend(NonZeroUsize::new(value.len()).map(|bytes| Added { id, bytes, sum: sum(value.as_bytes()) }));
    }

    pub fn added_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.added.iter().flat_map(move |added| {
            let length = added.bytes.get();
            let mut running = sum(text.as_bytes().get(..length - 1).unwrap_or_default());
            text.as_bytes().windows(length).enumerate().filter_map(move |(at, window)| {
                let whole = running.wrapping_add(*window.last()?);
                running = whole.wrapping_sub(window[0]);
                let range = Some(at..at + length).filter(|_| whole == added.sum)?;
                (self.id_of(text.get(range.clone())?) == added.id).then_some(range)
            })
        })
    }
}
