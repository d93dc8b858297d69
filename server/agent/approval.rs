//! Which tool calls ask first, and what the user has allowed for the session or for good.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{Question, QuestionKind, UserChannel, command_rules::ShellLine, executed_places::is_executed};
use crate::{
    config::Config,
    data::{ApprovalRules, Rule},
    error::{Result, blocking},
    session::{calls::ToolKind, json::Fields},
    store::folder::real,
    text::one_line,
};

const ONCE: &str = "Allow once";
const FOR_SESSION: &str = "Allow for this session";
const NO: &str = "No";
const NO_BECAUSE: &str = "No, and say why";

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Risk {
    Command,
    WriteOutside,
    /// It would get round the question about commands.
    WriteExecuted,
}

/// What the model is told of a call that may not run.
pub struct Refusal(pub String);

impl Refusal {
    pub fn stopped() -> Self {
        Self("Not run: the user stopped the turn.".into())
    }

    fn by_user(reason: Option<String>) -> Self {
        let reason = reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(" They said: {reason}")).unwrap_or_default();
        Self(format!("Not run: the user did not allow it.{reason}"))
    }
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
    pub(super) async fn permit(&self, config: &Arc<Config>, kind: ToolKind, subject: &Subject) -> Result<(), Refusal> {
        let verdict = match kind {
            _ if config.env.options.approvals == Some(false) => Ok(()),
            ToolKind::Command => self.permit_command(config, &subject.command).await,
            ToolKind::Edit | ToolKind::Write => {
                let (config, spelled) = (config.clone(), subject.path.clone());
                let risks = blocking(move || Ok(risks_of_writing(&config, &spelled))).await;
                let (path, risks) = risks.map_err(|error| Refusal(error.message))?;
                self.agreement(&risks, &path.to_string_lossy(), None).await.map(drop)
            }
            ToolKind::Read | ToolKind::Search | ToolKind::Other => Ok(()),
        };
        // Last, since the editor may go while another question waits.
        let verdict = match verdict {
            Ok(()) if kind.writes_its_file() => self.permit_if_left_unsaved(&real(&subject.path)).await,
            verdict => verdict,
        };
        if self.cancel.is_cancelled() { Err(Refusal::stopped()) } else { verdict }
    }

    async fn permit_if_left_unsaved(&self, file: &Path) -> Result<(), Refusal> {
        const CHANGE: &str = "Change it on disk";
        let Some(left) = self.buffers.left_unsaved().filter(|left| left.0.contains(file)) else { return Ok(()) };
        let message = "This file had unsaved text when its editor closed. Change it on disk?";
        let question = Question::new(QuestionKind::Write, message, &[CHANGE, NO]).with_detail(&file.to_string_lossy());
        if self.ask(question).await.as_deref() != Some(CHANGE) {
            return Err(Refusal::by_user(None));
        }
        left.0.remove(file);
        Ok(())
    }

    async fn permit_command(&self, config: &Config, command: &str) -> Result<(), Refusal> {
        let stored = ApprovalRules::of(&config.env.data_folder(), &config.project);
        let (line, shared) = (ShellLine::parse(command), stored.clone());
        let rules = self.or_warn(blocking(move || shared.read()).await);
        let new_rules = match line.zip(rules) {
            Some((line, rules)) if line.is_allowed_by(&rules) => return Ok(()),
            Some((line, rules)) => line.rules_to_add(&rules),
            None => Vec::new(),
        };
        if self.agreement(&[Risk::Command], command, option_for(&new_rules)).await? == Agreement::ForGood {
            let add = |rules: &mut Vec<Rule>| {
                rules.retain(|rule| !new_rules.contains(rule));
                rules.extend(new_rules);
            };
            self.or_warn(blocking(move || stored.change(add)).await);
        }
        Ok(())
    }

    fn or_warn<T>(&self, result: Result<T>) -> Option<T> {
        let warn = |error: &_| self.warn_once("rules", &format!("Your approval rules cannot be used. {error}"));
        result.inspect_err(warn).ok()
    }

    /// The question names the first of `risks` that was not allowed before.
    async fn agreement(&self, risks: &[Risk], detail: &str, for_good: Option<String>) -> Result<Agreement, Refusal> {
        let allowed = self.runner.owner.ask(|state| state.allowed.clone()).await.unwrap_or_default();
        let Some(&risk) = risks.iter().find(|risk| !allowed.contains(risk)) else {
            return Ok(Agreement::ForNow);
        };
        let (kind, message) = match risk {
            Risk::Command => (QuestionKind::Command, "Run this command?"),
            Risk::WriteOutside => (QuestionKind::Write, "Change a file outside the project?"),
            Risk::WriteExecuted => (QuestionKind::Write, "Change a file that other programs may run?"),
        };
        // Options are chosen by number, so the one that may be absent is the last.
        let options: Vec<_> = [ONCE, FOR_SESSION, NO, NO_BECAUSE].into_iter().chain(for_good.as_deref()).collect();
        let question = Question { reason_option: Some(NO_BECAUSE.into()), ..Question::new(kind, message, &options) };
        let answer = self.ask_with_reason(question.with_detail(detail)).await.ok_or(Refusal::by_user(None))?;
        match answer.text.as_str() {
            ONCE => Ok(Agreement::ForNow),
            FOR_SESSION => {
                self.runner.owner.tell(move |state| state.allowed.extend([risk]));
                Ok(Agreement::ForNow)
            }
            NO_BECAUSE if answer.reason.is_none() => {
                let why = Question::new(QuestionKind::Text, "Why not? This goes to the model.", &[] as &[&str]);
                Err(Refusal::by_user(self.ask(why).await))
            }
            chosen if Some(chosen) == for_good.as_deref() => Ok(Agreement::ForGood),
            _ => Err(Refusal::by_user(answer.reason)),
        }
    }
}

#[derive(PartialEq)]
enum Agreement {
    ForNow,
    ForGood,
}

fn option_for(rules: &[Rule]) -> Option<String> {
    let names = match rules {
        [] => return None,
        [Rule::Line(_)] => "this exact line".into(),
        _ => rules.iter().map(|rule| one_line(rule.to_string().chars(), 200)).collect::<Vec<_>>().join(", "),
    };
    Some(format!("Always allow here: {names}"))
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
    if !path.starts_with(real(&config.work_folder)) || path.components().any(|part| part.as_os_str() == "..") {
        risks.push(Risk::WriteOutside);
    }
    (path, risks)
}
