//! The commands and tools that the user has allowed for good in a project. They are kept here, where no repository can bring any.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::project_key;
use crate::error::Result;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rule {
    /// A command that starts with these words.
    Start(String),
    /// This whole line, or this command of a known kind.
    Line(String),
    /// Any call of the tool of this name.
    Tool(String),
    /// This whole line, where it asks to leave the sandbox.
    Outside(String),
    /// Any command, confined.
    Sandbox,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start(words) => write!(f, "{words} …"),
            Self::Line(line) => f.write_str(line),
            Self::Tool(name) => write!(f, "the tool {name}"),
            Self::Outside(line) => write!(f, "outside the sandbox: {line}"),
            Self::Sandbox => f.write_str("the sandbox"),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    rules: Vec<Rule>,
}

#[derive(Clone)]
pub struct ApprovalRules(PathBuf);

impl ApprovalRules {
    pub fn of(data_folder: &Path, project: &Path) -> Self {
        Self(Self::folder(data_folder).join(project_key(project)).with_extension("json"))
    }

    pub fn folder(data_folder: &Path) -> PathBuf {
        data_folder.join("approvals")
    }

    pub fn read(&self) -> Result<Vec<Rule>> {
        Ok(super::read::<Stored>(&self.0)?.unwrap_or_default().rules)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Vec<Rule>) -> T) -> Result<T> {
        super::change(&self.0, |stored: &mut Stored| change(&mut stored.rules))
    }
}
