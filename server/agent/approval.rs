//! Which tool calls ask first, and what the user has allowed for the rest of the session.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;

use super::{Question, QuestionKind, UserChannel, executed_places::is_executed};
use crate::{
    config::Config,
    error::blocking,
    session::{calls::ToolKind, json::Fields},
    store::folder::real,
};

const ONCE: &str = "Allow once";
const ALWAYS: &str = "Allow for this session";

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Approvals(Mutex<HashSet<Risk>>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Risk {
    Command,
    WriteOutside,
    /// It would get round the question about commands.
    WriteExecuted,
}

/// The arguments that say what a call works on.
pub struct Subject {
    /// Absolute, with its links not yet followed.
    pub path: PathBuf,
    pub command: String,
}

impl Subject {
    pub fn of(arguments: &Value, locate: impl FnOnce(&str) -> PathBuf) -> Self {
        Self { path: locate(arguments.text("path")), command: arguments.text("command").into() }
    }
}

impl UserChannel {
    /// Whether a tool call may run now. After a stop, none may.
    pub(super) async fn permits(&self, config: &Arc<Config>, kind: ToolKind, subject: &Subject) -> bool {
        let allowed = match kind {
            _ if config.env.options.approvals == Some(false) => true,
            ToolKind::Command => self.agrees(&[Risk::Command], &subject.command).await,
            ToolKind::Edit | ToolKind::Write => {
                let (config, spelled) = (config.clone(), subject.path.clone());
                match blocking(move || Ok(risks_of_writing(&config, &spelled))).await {
                    Ok((path, risks)) => self.agrees(&risks, &path.to_string_lossy()).await,
                    Err(_) => false,
                }
            }
            ToolKind::Read | ToolKind::Search | ToolKind::Other => true,
        };
        allowed && !self.cancel.is_cancelled()
    }

    /// The question names the first of `risks` that was not allowed before.
    async fn agrees(&self, risks: &[Risk], detail: &str) -> bool {
        let allowed = &self.runner.approvals.0;
        let Some(&risk) = risks.iter().find(|risk| !allowed.lock().contains(risk)) else { return true };
        let (kind, message) = match risk {
            Risk::Command => (QuestionKind::Command, "Run this command?"),
            Risk::WriteOutside => (QuestionKind::Write, "Change a file outside the project?"),
            Risk::WriteExecuted => (QuestionKind::Write, "Change a file that other programs may run?"),
        };
        let answer = self.ask(Question::new(kind, message, &[ONCE, ALWAYS, "No"]).with_detail(detail)).await;
        if answer.as_deref() == Some(ALWAYS) {
            allowed.lock().insert(risk);
        }
        matches!(answer.as_deref(), Some(ONCE | ALWAYS))
    }
}

/// The file that would be written, and what is at stake, the gravest first.
fn risks_of_writing(config: &Config, spelled: &Path) -> (PathBuf, Vec<Risk>) {
    let mut path = real(spelled);
    // A link that is left after resolving leads to a file that the write would create.
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path = real(&path.parent().unwrap_or(&path).join(target));
    }
    let mut risks = Vec::new();
    if is_executed(config, spelled) || is_executed(config, &path) {
        risks.push(Risk::WriteExecuted);
    }
    if !path.starts_with(real(&config.cwd)) || path.components().any(|part| part.as_os_str() == "..") {
        risks.push(Risk::WriteOutside);
    }
    (path, risks)
}
