//! Which tool calls ask first, and what the user has allowed for the session or for good.

mod command_rules;
mod on_copy;
mod shell_line;
mod writes;

use std::{path::PathBuf, sync::Arc};

use command_rules::ShellLine;
use serde_json::Value;

use super::{Question, QuestionKind, UserChannel, sandbox::without_outside_mark};
use crate::{
    config::Config,
    data::{ApprovalRules, Rule},
    error::{Result, blocking},
    platform::system_calls,
    session::{calls::ToolKind, json::Fields},
    store::folder::real,
    text::one_line,
};

const ONCE: &str = "Allow once";
const NO: &str = "No";
const NO_BECAUSE: &str = "No, and say why";
const SANDBOX_FOR_SESSION: &str = "Use the sandbox for this session";
const SANDBOX_FOR_GOOD: &str = "Always use the sandbox here";
const ABOUT_SANDBOX: &str = "In the sandbox a command can still change ignored folders, which undo does not bring back. \
    It does not ask, has no network, and writes only in this project.";

/// What the user has allowed for a session.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Allowance {
    Rule(Rule),
    File(PathBuf),
}

/// How a call may run.
#[derive(Clone, PartialEq)]
pub enum Permit {
    AsItIs,
    Confined,
    /// On this file, which has no symlinks.
    File(PathBuf),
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

/// A call, as far as it matters whether it may run.
pub struct Subject<'a> {
    pub tool: &'a str,
    pub kind: ToolKind,
    pub arguments: &'a Value,
    /// Absolute, with its links not yet followed.
    pub path: PathBuf,
    /// False for a command that an extension starts.
    pub can_be_confined: bool,
    /// A tool of another kind says so of itself.
    pub only_reads: bool,
}

impl<'a> Subject<'a> {
    pub fn of(tool: &'a str, arguments: &'a Value, locate: impl FnOnce(&str, ToolKind) -> PathBuf) -> Self {
        let kind = ToolKind::of(tool);
        Self {
            tool,
            kind,
            arguments,
            path: locate(arguments.text("path"), kind),
            can_be_confined: true,
            only_reads: false,
        }
    }
}

/// An option that allows more than the one call.
struct Offer {
    title: String,
    allows: Vec<Allowance>,
    is_for_good: bool,
}

impl Offer {
    fn of_rules(lead: &str, names: &str, rules: &[Rule], is_for_good: bool) -> Self {
        Self {
            title: format!("{lead}{names}"),
            allows: rules.iter().cloned().map(Allowance::Rule).collect(),
            is_for_good,
        }
    }

    fn for_session_and_for_good(names: &str, rules: &[Rule]) -> Vec<Self> {
        vec![
            Self::of_rules("Allow for this session: ", names, rules, false),
            Self::of_rules("Always allow here: ", names, rules, true),
        ]
    }
}

impl UserChannel {
    /// Whether a tool call may run now. After a stop, none may.
    pub(super) async fn permit(&self, config: &Arc<Config>, subject: &Subject<'_>) -> Result<Permit, Refusal> {
        let verdict = match subject.kind {
            ToolKind::Command if let Some(verdict) = on_copy::judge_command(config, subject) => verdict,
            ToolKind::Edit | ToolKind::Write => self.permit_write(config, &subject.path, &[]).await.map(Permit::File),
            _ if !config.asks_first() => Ok(Permit::AsItIs),
            ToolKind::Command => self.permit_command(config, subject).await,
            ToolKind::Other if !subject.only_reads => self.permit_tool(config, subject).await.map(|()| Permit::AsItIs),
            ToolKind::Read | ToolKind::Search | ToolKind::Other => Ok(Permit::AsItIs),
        };
        if self.cancel.is_cancelled() { Err(Refusal::stopped()) } else { verdict }
    }

    async fn permit_command(&self, config: &Arc<Config>, subject: &Subject<'_>) -> Result<Permit, Refusal> {
        let given = subject.arguments.text("command");
        let outside = without_outside_mark(given);
        let (text, rules) = (outside.unwrap_or(given), self.rules(config).await);
        let wants_sandbox = config.env.options.sandbox == Some(true) || rules.contains(&Rule::Sandbox);
        let line = ShellLine::new(text, &real(&config.work_folder));
        if line.is_allowed_by(&rules) && !wants_sandbox {
            return Ok(Permit::AsItIs);
        }
        let obstacle = match subject.can_be_confined {
            true => self.check_sandbox(config).await.err().map(|error| error.message),
            false => Some("The sandbox cannot be used: an extension of Pi's starts this command.".into()),
        };
        match &obstacle {
            None if wants_sandbox && outside.is_none() => return Ok(Permit::Confined),
            Some(why) if wants_sandbox => self.warn_once(why, why),
            _ => {}
        }
        // A rule for a kind of command was not given with the sandbox in mind, and must be no way out of it.
        let way_out = (wants_sandbox && obstacle.is_none()).then(|| Rule::Outside(text.trim().into()));
        if way_out.as_ref().map_or_else(|| line.is_allowed_by(&rules), |rule| rules.contains(rule)) {
            return Ok(Permit::AsItIs);
        }
        let new_rules = way_out.map_or_else(|| line.rules_to_add(&rules), |rule| vec![rule]);
        let mut offers = Offer::for_session_and_for_good(&names_of(&new_rules, text), &new_rules);
        offers.retain(|offer| !offer.is_for_good || line.is_plain());
        let offers_sandbox = !wants_sandbox && obstacle.is_none() && outside.is_none();
        if offers_sandbox {
            offers.push(Offer::of_rules(SANDBOX_FOR_SESSION, "", &[Rule::Sandbox], false));
            offers.push(Offer::of_rules(SANDBOX_FOR_GOOD, "", &[Rule::Sandbox], true));
        }
        let message = if wants_sandbox { "Run this command outside the sandbox?" } else { "Run this command?" };
        let obstacle = obstacle.filter(|_| wants_sandbox || system_calls::filter().is_some());
        let note = obstacle.or(offers_sandbox.then(|| ABOUT_SANDBOX.into()));
        let question = Question { note, ..Question::new(QuestionKind::Command, message, &[ONCE]).with_detail(text) };
        let allowed = self.agreement(config, question, offers).await?;
        Ok(if allowed.contains(&Allowance::Rule(Rule::Sandbox)) { Permit::Confined } else { Permit::AsItIs })
    }

    async fn permit_tool(&self, config: &Config, Subject { tool, arguments, .. }: &Subject<'_>) -> Result<(), Refusal> {
        let rule = Rule::Tool(tool.to_string());
        if self.rules(config).await.contains(&rule) {
            return Ok(());
        }
        let name = one_line(rule.to_string().chars(), 200);
        let question = Question::new(QuestionKind::Command, &format!("Run {name}? It may change anything."), &[ONCE]);
        let offers = Offer::for_session_and_for_good(&name, &[rule]);
        self.agreement(config, question.with_detail(&format!("{arguments:#}")), offers).await.map(drop)
    }

    async fn allowances(&self) -> Vec<Allowance> {
        self.runner.shown().owner.ask(|state| Vec::from_iter(state.allowed.clone())).await.unwrap_or_default()
    }

    /// The project's and the session's.
    async fn rules(&self, config: &Config) -> Vec<Rule> {
        let stored = ApprovalRules::of(&config.env.data_folder(), &config.project);
        let mut rules = self.or_warn(blocking(move || stored.read()).await).unwrap_or_default();
        rules.extend(self.allowances().await.into_iter().filter_map(Allowance::into_rule));
        rules
    }

    fn or_warn<T>(&self, result: Result<T>) -> Option<T> {
        let warn = |error: &_| self.warn_once("rules", &format!("Your approval rules cannot be used. {error}"));
        result.inspect_err(warn).ok()
    }

    /// Gives what the user has allowed beyond the one call.
    async fn agreement(
        &self,
        config: &Config,
        mut question: Question,
        offers: Vec<Offer>,
    ) -> Result<Vec<Allowance>, Refusal> {
        // Options are chosen by number, so those that may be absent are the last.
        let mut titles = offers.iter().map(|offer| offer.title.clone());
        question.options.extend(titles.next().into_iter().chain([NO.into(), NO_BECAUSE.into()]).chain(titles));
        question.reason_option = Some(NO_BECAUSE.into());
        let answer = self.ask_with_reason(question).await.ok_or(Refusal::by_user(None))?;
        match offers.into_iter().find(|offer| offer.title == answer.text) {
            Some(offer) => Ok(self.remember(config, offer).await),
            None if answer.text == ONCE => Ok(Vec::new()),
            None if answer.text == NO_BECAUSE && answer.reason.is_none() => {
                let why = Question::new(QuestionKind::Text, "Why not? This goes to the model.", &[] as &[&str]);
                Err(Refusal::by_user(self.ask(why).await))
            }
            None => Err(Refusal::by_user(answer.reason)),
        }
    }

    async fn remember(&self, config: &Config, Offer { allows, is_for_good, .. }: Offer) -> Vec<Allowance> {
        let new = allows.clone();
        if is_for_good {
            let stored = ApprovalRules::of(&config.env.data_folder(), &config.project);
            let new = Vec::from_iter(new.into_iter().filter_map(Allowance::into_rule));
            let add = |rules: &mut Vec<Rule>| {
                rules.retain(|rule| !new.contains(rule));
                rules.extend(new);
            };
            self.or_warn(blocking(move || stored.change(add)).await);
        } else {
            self.runner.shown().owner.tell(move |state| state.allowed.extend(new));
        }
        allows
    }
}

impl Allowance {
    fn into_rule(self) -> Option<Rule> {
        if let Self::Rule(rule) = self { Some(rule) } else { None }
    }
}

fn names_of(rules: &[Rule], line: &str) -> String {
    match rules {
        [Rule::Line(only)] if only == line.trim() => "this exact line".into(),
        [Rule::Outside(_)] => "this exact line, outside".into(),
        _ => rules.iter().map(|rule| one_line(rule.to_string().chars(), 200)).collect::<Vec<_>>().join(", "),
    }
}
