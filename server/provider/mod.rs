//! Model APIs. Each adapter writes a request and reads its events; sending, streaming and failing are shared.

mod anthropic;
mod arguments;
mod completions;
mod failure;
pub mod history;
mod http;
pub mod image;
mod responses;
mod split_characters;
mod wordings;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

pub use failure::{Failure, Recovery, causes, is_overflow};
use foldhash::HashMap;
use futures_util::StreamExt;
use history::Turn;
pub use http::http;
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout_at};

use crate::{
    config::{
        Access, Network, ThinkingLevel,
        models::{Api, Model},
    },
    error::Result,
    lenient::merge,
    session::{
        json,
        message::{Block, Reply, StopReason, ToolCall},
    },
};

/// Of one response, with its framing.
const MAX_BYTES: usize = 128 << 20;
/// For how many idle timeouts a server may send only signs of life.
const KEEP_ALIVE_TIMEOUTS: u32 = 6;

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
    /// The blocks' places, by the API's names for them.
    places: HashMap<String, usize>,
    /// For each block that is a call, its arguments so far.
    arguments: Vec<String>,
    completion: completions::Progress,
    /// In US dollars, where the provider says what it billed.
    billed: Option<f64>,
    has_grown: bool,
    /// The API said why the reply ended, so nothing is missing from it.
    complete: bool,
    watch: &'a (dyn Fn(Delta) + Sync),
}

impl<'a> Stream<'a> {
    pub fn new(request: &Request, watch: &'a (dyn Fn(Delta) + Sync)) -> Self {
        let reply = Reply {
            api: request.model.api_name().into(),
            provider: request.model.reference.provider.clone(),
            model: request.model.reference.model_id.clone(),
            thinking_level: Some(request.thinking.to_string()),
            ..Reply::default()
        };
        Self {
            reply,
            places: HashMap::default(),
            arguments: Vec::new(),
            completion: Default::default(),
            billed: None,
            has_grown: false,
            complete: false,
            watch,
        }
    }

    pub async fn run(&mut self, request: &Request<'_>, access: &Access, network: &Network) -> Result<(), Failure> {
        let result = self.exchange(request, access, network).await;
        result.map_err(|failure| Failure { message: access.scrub(&failure.message), ..failure })
    }

    async fn exchange(&mut self, request: &Request<'_>, access: &Access, network: &Network) -> Result<(), Failure> {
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

        let address = format!("{}/{path}", model.base_url().trim_end_matches('/'));
        let post = http(network)?.post(address).json(&body).headers(http::headers(request, api, &body, access)?);
        let response = post.send().await?;
        let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        if !response.status().is_success() || kind.starts_with("text/html") || kind.starts_with("application/json") {
            return Err(Failure::of_response(response).await);
        }
        tracing::debug!(?api, status = response.status().as_u16(), "the model answers");
        self.receive(response, read, model, network).await
    }

    async fn receive(
        &mut self,
        response: reqwest::Response,
        read: fn(&mut Self, &Value),
        model: &Model,
        network: &Network,
    ) -> Result<(), Failure> {
        let received = AtomicUsize::new(0);
        let chunks = response.bytes_stream().take_while(|chunk| {
            let size = chunk.as_ref().map_or(0, |bytes| bytes.len());
            std::future::ready(received.fetch_add(size, Ordering::Relaxed) <= MAX_BYTES)
        });
        let (mut events, mut split) = (SseByteStream::new(chunks), split_characters::SplitCharacters::default());
        let patience =
            network.idle_timeout.map_or(Duration::from_secs(u32::MAX.into()), |idle| idle * KEEP_ALIVE_TIMEOUTS);
        let mut deadline = Instant::now() + patience;
        loop {
            let event = match timeout_at(deadline, events.next()).await {
                Ok(Some(event)) => event,
                Err(_) if !self.complete => return Err(Failure::stalled(patience)),
                _ => break,
            };
            let text = match event {
                Ok(event) => split.join(event.data.unwrap_or_default()),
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
            if std::mem::take(&mut self.has_grown) {
                deadline = Instant::now() + patience;
            }
        }
        match self.reply.error_message.take() {
            Some(message) if is_overflow(&message) => Err(Failure { message, recovery: Recovery::Shorten }),
            Some(refusal) => Err(Failure::permanent(refusal)),
            None if self.complete => Ok(()),
            None if received.load(Ordering::Relaxed) > MAX_BYTES => {
                Err(Failure::permanent("The response is larger than the limit of 128 MiB.".into()))
            }
            None => Err(Failure::passing("The stream ended before the reply was complete.".into())),
        }
    }

    /// The reply as it is to be recorded. `ending` says how it fell short, if it did.
    pub fn finish(mut self, model: &Model, ending: Option<(StopReason, String)>) -> Reply {
        completions::finish(&mut self);
        for (block, arguments) in self.reply.content.iter_mut().zip(&self.arguments) {
            if let Block::ToolCall(call) = block {
                if !arguments.is_empty() || call.arguments.is_null() {
                    call.arguments = arguments::read(arguments);
                }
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
        reply.usage.cost.total = self.billed.unwrap_or(reply.usage.cost.total);
        reply
    }

    /// The block that the API calls `key`, begun as `empty` if it is new.
    fn block(&mut self, key: &str, empty: impl FnOnce() -> Block) -> (&mut Block, &mut String) {
        let at = *self.places.entry(key.to_owned()).or_insert_with(|| {
            self.reply.content.push(empty());
            self.arguments.push(String::new());
            self.arguments.len() - 1
        });
        (&mut self.reply.content[at], &mut self.arguments[at])
    }

    fn text(&mut self, key: &str, delta: &str) -> &mut Block {
        if !delta.is_empty() {
            self.has_grown = true;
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
            self.has_grown = true;
            (self.watch)(Delta::Thinking(delta));
        }
        let empty = || Block::Thinking { thinking: String::new(), thinking_signature: None, redacted: None };
        let (block, _) = self.block(&format!("thinking {key}"), empty);
        if let Block::Thinking { thinking, .. } = block {
            thinking.push_str(delta);
        }
        block
    }

    /// A call, and its arguments so far. It keeps the first `id` and `name` that are not empty.
    fn call(&mut self, key: &str, id: &str, name: &str) -> (&mut Block, &mut String) {
        let (block, arguments) = self.block(&format!("call {key}"), || Block::ToolCall(ToolCall::default()));
        if let Block::ToolCall(call) = block {
            for (field, value) in [(&mut call.id, id), (&mut call.name, name)].into_iter().filter(|it| it.0.is_empty())
            {
                value.clone_into(field);
            }
        }
        (block, arguments)
    }

    /// With the user's own key behind OpenRouter, its `cost` is only its fee.
    fn note_cost(&mut self, usage: &Value) {
        let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
        let billed = usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or_default());
        self.billed = billed.filter(|cost| *cost >= 0.0).or(self.billed);
    }

    fn end(&mut self, reason: &str) {
        self.complete = true;
        match reason {
            "length" | "max_tokens" | "max_output_tokens" => {
                self.reply.stop_reason = StopReason::Length;
            }
            "" | "stop" | "end" | "eos" | "eos_token" | "end_turn" | "stop_sequence" | "pause_turn" => {}
            "tool_calls" | "function_call" | "tool_use" => {}
            "error" | "network_error" | "insufficient_system_resource" => self.complete = false,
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

fn is_openrouter(model: &Model) -> bool {
    model.reference.provider == "openrouter" || model.base_url().contains("openrouter.ai")
}

/// Only OpenAI itself is sure to accept its newer fields.
fn is_openai(model: &Model) -> bool {
    model.base_url().starts_with("https://api.openai.com/")
}
