//! What the user has pinned, archived or hidden. It is kept apart from the sessions, whose files stay as they are.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ListMark {
    Pinned,
    Archived,
}

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Marks {
    #[serde(rename = "shelf", skip_serializing_if = "Option::is_none")]
    pub list_mark: Option<ListMark>,
    /// The last entry of each hidden branch.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub hidden_ends: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct SessionMarks {
    sessions: BTreeMap<String, Marks>,
}

fn file(data_folder: &Path) -> PathBuf {
    data_folder.join("session-marks.json")
}

/// Without the folder, so that marks follow a file that is moved. With the name, so that a copy has its own.
fn key(id: &str, path: &Path) -> String {
    format!("{id}/{}", path.file_name().unwrap_or_default().to_string_lossy())
}

impl SessionMarks {
    pub fn read(data_folder: &Path) -> Result<Self> {
        super::read(&file(data_folder)).map(Option::unwrap_or_default)
    }

    pub fn last_change(data_folder: &Path) -> Option<SystemTime> {
        file(data_folder).metadata().and_then(|file| file.modified()).ok()
    }

    pub fn change<R>(data_folder: &Path, change: impl FnOnce(&mut Self) -> R) -> Result<R> {
        super::change(&file(data_folder), |all: &mut Self| {
            let result = change(all);
            all.sessions.retain(|_, marks| *marks != Marks::default());
            result
        })
    }

    pub fn of(&self, id: &str, path: &Path) -> Option<&Marks> {
        (!self.sessions.is_empty()).then(|| self.sessions.get(&key(id, path)))?
    }

    pub fn of_mut(&mut self, id: &str, path: &Path) -> &mut Marks {
        self.sessions.entry(key(id, path)).or_default()
    }

    pub fn list_mark(&self, id: &str, path: &Path) -> Option<ListMark> {
        self.of(id, path)?.list_mark
    }
}
