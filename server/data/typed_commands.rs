//! The last slash commands of the user's own that were sent in a project. Sessions hold only what they expand to.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::project_key;
use crate::{error::Result, session::time, text::stable_hash};

const KEPT: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct TypedCommand {
    pub text: String,
    pub time: i64,
    /// Of the prompt that it became.
    pub hash: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    commands: Vec<TypedCommand>,
}

pub struct TypedCommands(PathBuf);

impl TypedCommands {
    pub fn of(data_folder: &Path, project: &Path) -> Self {
        Self(data_folder.join("history").join(project_key(project)).with_extension("json"))
    }

    pub fn hash_of(prompt: &str) -> String {
        format!("{:016x}", stable_hash(prompt.trim().as_bytes()))
    }

    pub fn read(&self) -> Result<Vec<TypedCommand>> {
        Ok(super::read::<Stored>(&self.0)?.unwrap_or_default().commands)
    }

    pub fn add(&self, text: &str, expansion: Option<&str>) -> Result<()> {
        let added = TypedCommand { text: text.to_owned(), time: time::now(), hash: expansion.map(Self::hash_of) };
        super::change(&self.0, |Stored { commands }| {
            commands.retain(|old| (&old.text, &old.hash) != (&added.text, &added.hash));
            commands.insert(0, added);
            commands.truncate(KEPT);
        })
    }
}
