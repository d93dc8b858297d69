//! Model APIs. Each adapter writes a request and reads its events; sending, streaming and failing are shared.

mod anthropic;
mod arguments;
mod completions;
mod failure;
pub mod history;
pub mod image;
mod responses;

use std::{sync::OnceLock, time::Duration};

pub use failure::{Failure, Recovery};
use futures_util::StreamExt;
use history::Turn;
use serde_json::Value;
use sse_stream::SseByteStream;

use crate::{
    config::{
        Access, ThinkingLevel,
        models::{Api, Model},
    },
    error::{ErrorKind, Result},
    lenient::merge,
    session::{
        json,
        message::{Block, Reply, StopReason, ToolCall},
    },
};

pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub turns: &'a [Turn],
    /// As a system message records them: name, description, parameters.
    pub tools: &'a [Value],
    pub thinking: ThinkingLevel,
    pub thinking_budget: u64,
    pub max_tokens: u64,
    /// Groups the requests that share a prefix. `None` for one that will not be repeated.
    pub cache_key: Option<&'a str>,
}

pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
}

/// A reply while it arrives. It stays usable when the stream is dropped halfway.
pub struct Stream<'a> {
    reply: Reply,
    /// For each block, the API's name for it and, for a call, its arguments so far.
    slots: Vec<(String, String)>,
    /// The API said why the reply ended, so nothing is missing from it.
    complete: bool,
    watch: &'a (dyn Fn(Delta) + Sync),
}

/// One client, made at first need, since loading certificates takes longer than starting the server.
pub fn http() -> Result<&'static reqwest::Client> {
    static CLIENT: OnceLock<reqwest::Result<reqwest::Client>> = OnceLock::new();
    let build = || {
        reqwest::Client::builder()
            .user_agent(concat!("pitree/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry a key header to another host.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_secs(300))
            .build()
    };
    CLIENT.get_or_init(build).as_ref().map_err(|cause| ErrorKind::Io.because(failure::causes(cause)))
}

pub use failure::causes;

impl<'a> Stream<'a> {
    pub fn new(request: &Request, watch: &'a (dyn Fn(Delta) + Sync)) -> Self {
        let reply = Reply {
            api: request.model.api_name().into(),
            provider: request.model.reference.provider.clone(),
            model: request.model.reference.model_id.clone(),
            thinking_level: Some(request.thinking.to_string()),
            ..Reply::default()
        };
        Self { reply, slots: Vec::new(), complete: false, watch }
    }

    pub async fn run(&mut self, request: &Request<'_>, access: &Access) -> Result<(), Failure> {
        let result = self.exchange(request, access).await;
        result.map_err(|failure| Failure { message: access.scrub(&failure.message), ..failure })
    }

    async fn exchange(&mut self, request: &Request<'_>, access: &Access) -> Result<(), Failure> {
        let (model, api) = (request.model, request.model.api()?);
        let (path, mut body, read): (_, _, fn(&mut Self, &Value)) = match api {
            Api::Anthropic => ("v1/messages", anthropic::body(request), anthropic::read),
            Api::Responses => ("responses", responses::body(request), responses::read),
            Api::Completions => ("chat/completions", completions::body(request), completions::read),
        };
        if api != Api::Anthropic {
            let for_level = model.spec.sampling_params_by_thinking_level.get(request.thinking.name());
            for sampling in [&model.spec.sampling_params].into_iter().chain(for_level).filter(|it| it.is_object()) {
                merge(&mut body, sampling);
            }
        }

        let base = model.base_url().trim_end_matches('/');
        let mut post = http()?.post(format!("{base}/{path}")).json(&body);
        if api == Api::Anthropic {
            post = post.header("x-api-key", &access.key).header("anthropic-version", "2023-06-01");
        }
        if body["thinking"]["block_binding"].is_object() {
            post = post.header("anthropic-beta", anthropic::BINDING_BETA);
        }
        let own_authorization = access.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        if (api != Api::Anthropic || access.bearer) && !own_authorization {
            post = post.bearer_auth(&access.key);
        }
        let response = access.headers.iter().fold(post, |post, (name, value)| post.header(name, value)).send().await?;
        if !response.status().is_success() {
            return Err(Failure::of_response(response).await);
        }

        tracing::debug!(?api, status = response.status().as_u16(), "the model answers");

        let mut events = SseByteStream::new(response.bytes_stream());
        while let Some(event) = events.next().await {
            let text = match event {
                Ok(event) => event.data.unwrap_or_default(),
                Err(_) if self.complete => break,
                Err(cause) => return Err(cause.into()),
            };
            if text == "[DONE]" {
                self.complete |= model.compat().supports_finish_reason == Some(false);
                break;
            }
            if text.trim().is_empty() {
                continue;
            }
            let data = json::parse(text.as_bytes()).map_err(|cause| Failure::garbled(&cause))?;
            Failure::in_event(&data).map_or(Ok(()), Err)?;
            read(self, &data);
        }
        match self.reply.error_message.take() {
            Some(refusal) => Err(Failure::permanent(refusal)),
            None if self.complete => Ok(()),
            None => Err(Failure::passing("The stream ended before the reply was complete.".into())),
        }
    }

    /// The reply as it is to be recorded. `ending` says how it fell short, if it did.
    pub fn finish(mut self, model: &Model, ending: Option<(StopReason, String)>) -> Reply {
        for (block, (_, arguments)) in self.reply.content.iter_mut().zip(&self.slots) {
            if let Block::ToolCall(call) = block {
                call.arguments = arguments::read(arguments);
                if call.id.is_empty() {
                    call.id = format!("call_{:016x}", fastrand::u64(..));
                }
            }
        }
        let mut reply = self.reply;
        reply.content.retain(|block| !matches!(block, Block::Text { text, .. } if text.is_empty()));
        if reply.stop_reason == StopReason::Stop && reply.calls().next().is_some() {
            reply.stop_reason = StopReason::ToolUse;
        }
        if let Some((reason, message)) = ending {
            (reply.stop_reason, reply.error_message) = (reason, Some(message));
        }
        reply.usage.total_tokens = reply.usage.sum();
        reply.usage.cost = model.price(&reply.usage);
        reply
    }

    /// The block that the API calls `key`, begun as `empty` if it is new.
    fn block(&mut self, key: &str, empty: impl FnOnce() -> Block) -> (&mut Block, &mut String) {
        let at = self.slots.iter().rposition(|(known, _)| known == key).unwrap_or_else(|| {
            self.slots.push((key.to_owned(), String::new()));
            self.reply.content.push(empty());
            self.slots.len() - 1
        });
        (&mut self.reply.content[at], &mut self.slots[at].1)
    }

    fn text(&mut self, key: &str, delta: &str) -> &mut Block {
        if !delta.is_empty() {
            (self.watch)(Delta::Text(delta));
        }
        let (block, _) = self.block(&format!("text {key}"), || Block::text(""));
        if let Block::Text { text, .. } = block {
            text.push_str(delta);
        }
        block
    }

    fn thinking(&mut self, key: &str, delta: &str) -> &mut Block {
        if !delta.is_empty() {
            (self.watch)(Delta::Thinking(delta));
        }
        let empty = || Block::Thinking { thinking: String::new(), thinking_signature: None, redacted: None };
        let (block, _) = self.block(&format!("thinking {key}"), empty);
        if let Block::Thinking { thinking, .. } = block {
            thinking.push_str(delta);
        }
        block
    }

    /// The arguments of a call, as text so far. An empty `id` or `name` leaves the known one.
    fn call(&mut self, key: &str, id: &str, name: &str) -> &mut String {
        let empty = || Block::ToolCall(ToolCall { id: String::new(), name: String::new(), arguments: Value::Null });
        let (block, arguments) = self.block(&format!("call {key}"), empty);
        if let Block::ToolCall(call) = block {
            for (field, value) in [(&mut call.id, id), (&mut call.name, name)].into_iter().filter(|it| !it.1.is_empty())
            {
                value.clone_into(field);
            }
        }
        arguments
    }

    fn end(&mut self, reason: &str) {
        self.complete = true;
        match reason {
            "length" | "max_tokens" | "max_output_tokens" | "model_context_window_exceeded" => {
                self.reply.stop_reason = StopReason::Length;
            }
            "" | "stop" | "end" | "eos" | "eos_token" | "end_turn" | "stop_sequence" | "pause_turn" => {}
            "tool_calls" | "function_call" | "tool_use" => {}
            "network_error" => self.complete = false,
            _ => self.reply.error_message = Some(format!("The provider ended the reply: {reason}.")),
        }
    }
}

/// Where a block keeps what its API wants back with it.
fn signature(block: &mut Block) -> Option<&mut String> {
    match block {
        Block::Text { text_signature: slot, .. } | Block::Thinking { thinking_signature: slot, .. } => {
            Some(slot.get_or_insert_default())
        }
        _ => None,
    }
}

fn sign(block: &mut Block, text: String) {
    if let Some(slot) = signature(block) {
        *slot = text;
    }
}

fn data_url(mime_type: &str, data: &str) -> String {
    format!("data:{mime_type};base64,{data}")
}

/// Only OpenAI itself is sure to accept its newer fields.
fn is_openai(model: &Model) -> bool {
    model.base_url().starts_with("https://api.openai.com/")
}
