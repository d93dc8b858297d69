//! Chat completions, as OpenAI, OpenRouter, Ollama, llama.cpp, vLLM and others speak them.

mod reader;
mod thinking;

pub use reader::{Progress, finish, read};
use serde_json::{Value, json};

use super::{
    Request, data_url,
    history::{Exchange, Turn},
    is_openai, is_openrouter,
};
use crate::{
    config::{
        model_spec::{CacheControlFormat, CacheKeyMode},
        models::Model,
    },
    session::{
        json::{self, Fields},
        message::{Block, text_of},
    },
};

/// Servers differ in where they put thinking. Pi records the field's name as the signature, to send it back there.
const THINKING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

pub fn body(request: &Request) -> Value {
    let model = request.model;
    let developer = model.reasons() && model.compat().supports_developer_role.unwrap_or(is_openai(model));
    let mut messages =
        vec![json!({ "role": if developer { "developer" } else { "system" }, "content": request.system })];
    for turn in request.turns {
        match turn {
            Turn::User(content) => push_user(&mut messages, content.iter(), model),
            Turn::Model { said, exchanges } => {
                messages.push(assistant(said, exchanges, model));
                messages.extend(exchanges.iter().map(|exchange| tool_result(exchange, model)));
                // A tool message cannot hold an image.
                let results = exchanges.iter().flat_map(|exchange| &exchange.result);
                push_user(&mut messages, results.filter(|block| matches!(block, Block::Image { .. })), model);
            }
        }
    }
    let marks_cache = model.compat().cache_control_format == Some(CacheControlFormat::Anthropic)
        || (is_openrouter(model) && model.reference.model_id.starts_with("anthropic/"));
    if marks_cache && request.cache_key.is_some() {
        messages.first_mut().into_iter().for_each(mark_cache);
        messages.last_mut().into_iter().for_each(mark_cache);
    }
    let mut body = json!({ "model": model.reference.model_id, "messages": messages, "stream": true });
    let limit = if is_openai(model) { "max_completion_tokens" } else { "max_tokens" };
    body[model.compat().max_tokens_field.as_deref().unwrap_or(limit)] = request.max_tokens.into();
    if model.compat().supports_usage_in_streaming.unwrap_or(true) {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if model.compat().supports_store.unwrap_or(is_openai(model)) {
        body["store"] = false.into();
    }
    if let Some(key) = request
        .cache_key
        .filter(|_| is_openai(model) || model.compat().prompt_cache_key_mode == Some(CacheKeyMode::Enabled))
    {
        body["prompt_cache_key"] = key.into();
    }
    let has_calls =
        || request.turns.iter().any(|it| matches!(it, Turn::Model { exchanges, .. } if !exchanges.is_empty()));
    if !request.tools.is_empty() || (model.compat().requires_tools_with_tool_history == Some(true) && has_calls()) {
        body["tools"] = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    if !request.tools.is_empty() && model.compat().zai_tool_stream == Some(true) {
        body["tool_stream"] = true.into();
    }
    if let Some(priority) = model.compat().vllm_priority {
        body["priority"] = priority.into();
    }
    if model.compat().vercel_gateway_routing.is_object() {
        body["providerOptions"] = json!({ "gateway": model.compat().vercel_gateway_routing });
    }
    if model.compat().open_router_routing.is_object() {
        body["provider"] = model.compat().open_router_routing.clone();
    }
    if model.reasons() {
        thinking::ask(&mut body, request);
    }
    body
}

fn push_user<'a>(messages: &mut Vec<Value>, content: impl Iterator<Item = &'a Block>, model: &Model) {
    let parts = content.filter_map(|block| match block {
        Block::Text { text, .. } => Some(json!({ "type": "text", "text": text })),
        Block::Image { data, mime_type } => {
            Some(json!({ "type": "image_url", "image_url": { "url": data_url(mime_type, data) } }))
        }
        _ => None,
    });
    let parts: Vec<Value> = parts.collect();
    if parts.is_empty() {
        return;
    }
    if model.compat().requires_assistant_after_tool_result == Some(true)
        && messages.last().is_some_and(|it| it["role"] == "tool")
    {
        messages.push(json!({ "role": "assistant", "content": "I have the results." }));
    }
    messages.push(json!({ "role": "user", "content": parts }));
}

fn assistant(said: &[Block], exchanges: &[Exchange], model: &Model) -> Value {
    let compat = model.compat();
    let needs_text = compat.requires_non_null_assistant_content.or(compat.requires_assistant_after_tool_result);
    let text = Some(text_of(said)).filter(|text| !text.is_empty() || needs_text == Some(true));
    let mut message = json!({ "role": "assistant", "content": text });
    if compat.requires_reasoning_content_on_assistant_messages == Some(true) {
        message["reasoning_content"] = "".into();
    }
    for block in said {
        if let Block::Thinking { thinking, thinking_signature: Some(signature), .. } = block {
            add_thinking(&mut message, thinking, signature, model);
        }
    }
    if !exchanges.is_empty() {
        let call = |Exchange { call, .. }: &Exchange| {
            let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
            let mut sent = json!({ "id": call.id, "type": "function", "function": function });
            // Older versions of Pi kept OpenRouter's reasoning there, as JSON.
            if let Some(signed) = call.thought_signature.as_ref().filter(|it| !it.starts_with('{')) {
                sent["extra_content"] = json!({ "google": { "thought_signature": signed } });
            }
            sent
        };
        message["tool_calls"] = exchanges.iter().map(call).collect();
    }
    message
}

fn add_thinking(message: &mut Value, thinking: &str, signature: &str, model: &Model) {
    let stored = json::parse(signature.as_bytes()).unwrap_or_default();
    let field = stored["field"].as_str().unwrap_or(signature);
    if model.compat().requires_thinking_as_text == Some(true) {
        message["content"] = format!("{thinking}\n\n{}", message.text("content")).trim().into();
    } else if THINKING_FIELDS.contains(&field) {
        let is_renamed = field == "reasoning" && model.reference.provider == "opencode-go";
        message[if is_renamed { "reasoning_content" } else { field }] = thinking.into();
    }
    if let Some(opaque) = stored.owned("reasoning_opaque") {
        message["reasoning_opaque"] = opaque.into();
    } else if stored.is_array() {
        message["reasoning_details"] = stored;
    }
}

fn tool_result(exchange: &Exchange, model: &Model) -> Value {
    let text = Some(text_of(&exchange.result))
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "(The image follows.)".into());
    let mut message = json!({ "role": "tool", "tool_call_id": exchange.call.id, "content": text });
    if model.compat().requires_tool_result_name == Some(true) {
        message["name"] = exchange.call.name.as_str().into();
    }
    message
}

fn mark_cache(message: &mut Value) {
    if let Some(text) = message.owned("content") {
        message["content"] = json!([{ "type": "text", "text": text }]);
    }
    if let Some(last) = message["content"].as_array_mut().and_then(|parts| parts.last_mut()) {
        json::set(last, "cache_control", json!({ "type": "ephemeral" }));
    }
}
