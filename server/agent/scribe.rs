//! A model that writes one text outside the conversation, such as a summary or a name. It has no tools.

use async_trait::async_trait;

use super::Run;
use crate::{
    config::{ThinkingLevel, models::Model},
    error::{Error, ErrorKind, Result},
    provider::{Recovery, Request, history::Turn},
    session::message::{Block, Reply, StopReason, text_of},
};

pub struct Task<'a> {
    pub system: &'a str,
    pub text: String,
    pub thinking: ThinkingLevel,
    pub max_tokens: u64,
}

#[async_trait]
pub trait Scribe: Send {
    fn model(&self) -> &Model;

    /// A reply that failed or was stopped says so itself.
    async fn write(&mut self, run: &Run, task: Task<'_>) -> Result<(Reply, Recovery)>;
}

/// It goes to the provider itself.
pub(super) struct OwnScribe(pub Model);

#[async_trait]
impl Scribe for OwnScribe {
    fn model(&self) -> &Model {
        &self.0
    }

    async fn write(&mut self, run: &Run, task: Task<'_>) -> Result<(Reply, Recovery)> {
        let request = Request {
            model: &self.0,
            system: task.system,
            turns: &[Turn::User(vec![Block::text(task.text)])],
            tools: &[],
            thinking: task.thinking,
            thinking_budget: run.config.thinking_budget(task.thinking).min(task.max_tokens / 2),
            max_tokens: task.max_tokens,
            cache_key: None,
        };
        Ok(run.ask(&request, &|_| {}).await)
    }
}

/// The reply's text, if it is whole. `what` names it in the error, and `way_out` ends that.
pub(super) fn whole_text(reply: Reply, max_tokens: u64, what: &str, way_out: &str) -> Result<String> {
    let text = text_of(&reply.content).trim().to_owned();
    let why = match reply.stop_reason {
        StopReason::Aborted => return Err(Error::cancelled()),
        StopReason::Error => format!("failed: {}", reply.error_message.unwrap_or_default()),
        // llama.cpp reports a Responses answer as complete even when the limit ended it.
        stop if stop == StopReason::Length || reply.usage.output >= max_tokens => {
            "was cut off at the model's output limit.".into()
        }
        StopReason::ToolUse => "came back as a tool call.".into(),
        _ if text.is_empty() => "came back empty.".into(),
        _ => return Ok(text),
    };
    Err(ErrorKind::Model.because(format!("The {what} {why} Nothing was written. {way_out}")))
}
