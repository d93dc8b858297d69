//! Chat completions, as OpenAI, OpenRouter, Ollama, llama.cpp, vLLM and others speak them.

use serde_json::{Value, json};

use super::{
    Request, Stream, data_url,
    history::{Exchange, Turn},
    is_openai, sign, signature,
};
use crate::{
    config::{
        model_spec::{CacheControlFormat, CacheKeyMode, ThinkingFormat},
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
    let openrouter = model.base_url().contains("openrouter.ai");
    let marks_cache = model.compat().cache_control_format == Some(CacheControlFormat::Anthropic)
        || (openrouter && model.reference.model_id.starts_with("anthropic/"));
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
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    if model.compat().open_router_routing.is_object() {
        body["provider"] = model.compat().open_router_routing.clone();
    }
    if model.reasons() {
        ask_thinking(&mut body, request, if openrouter { ThinkingFormat::OpenRouter } else { ThinkingFormat::OpenAi });
    }
    body
}

fn ask_thinking(body: &mut Value, request: &Request, usual_format: ThinkingFormat) {
    let (model, on) = (request.model, request.thinking.is_on());
    let effort = model.effort(request.thinking);
    match model.compat().thinking_format.unwrap_or(usual_format) {
        ThinkingFormat::OpenRouter => body["reasoning"] = json!({ "effort": effort.unwrap_or("none") }),
        ThinkingFormat::DeepSeek | ThinkingFormat::Zai => {
            body["thinking"] = json!({ "type": if on { "enabled" } else { "disabled" } })
        }
        ThinkingFormat::Together => body["reasoning"] = json!({ "enabled": on }),
        ThinkingFormat::Qwen => body["enable_thinking"] = on.into(),
        ThinkingFormat::QwenChatTemplate => {
            body["chat_template_kwargs"] = json!({ "enable_thinking": on, "preserve_thinking": true })
        }
        ThinkingFormat::OpenAi if effort.is_some() && model.compat().supports_reasoning_effort != Some(false) => {
            body["reasoning_effort"] = json!(effort)
        }
        ThinkingFormat::OpenAi => {}
    }
    if let Some(field) = model.compat().thinking_token_budget_field.as_deref().filter(|_| on) {
        body[field] = request.thinking_budget.min(request.max_tokens.saturating_sub(1024)).into();
    }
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
    let text = Some(text_of(said))
        .filter(|text| !text.is_empty() || model.compat().requires_non_null_assistant_content == Some(true));
    let mut message = json!({ "role": "assistant", "content": text });
    if model.compat().requires_reasoning_content_on_assistant_messages == Some(true) {
        message["reasoning_content"] = "".into();
    }
    for block in said {
        let Block::Thinking { thinking, thinking_signature: Some(signature), .. } = block else { continue };
        if THINKING_FIELDS.contains(&signature.as_str()) {
            message[signature] = thinking.as_str().into();
        } else if let Ok(details @ Value::Array(_)) = json::parse(signature.as_bytes()) {
            message["reasoning_details"] = details;
        }
    }
    if !exchanges.is_empty() {
        let call = |Exchange { call, .. }: &Exchange| {
            let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
            json!({ "id": call.id, "type": "function", "function": function })
        };
        message["tool_calls"] = exchanges.iter().map(call).collect();
    }
    message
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

pub fn read(stream: &mut Stream, event: &Value) {
    stream.reply.response_id = stream.reply.response_id.take().or(event.owned("id"));
    if let Some(reported) = [&event["usage"], &event["choices"][0]["usage"]].into_iter().find(|it| it.is_object()) {
        let (details, usage) = (&reported["prompt_tokens_details"], &mut stream.reply.usage);
        usage.cache_read = details.count("cached_tokens").max(reported.count("prompt_cache_hit_tokens"));
        usage.cache_write = details.count("cache_write_tokens");
        usage.input = reported.count("prompt_tokens").saturating_sub(usage.cache_read + usage.cache_write);
        usage.output = reported.count("completion_tokens");
    }
    let (choice, delta) = (&event["choices"][0], &event["choices"][0]["delta"]);
    if let Some(field) = THINKING_FIELDS.into_iter().find(|field| !delta.text(field).is_empty()) {
        let so_far = signature(stream.thinking("", delta.text(field)));
        so_far.into_iter().filter(|it| it.is_empty()).for_each(|it| it.push_str(field));
    }
    for detail in delta.list("reasoning_details") {
        add_detail(stream.thinking("", ""), detail);
    }
    if let Some(text) = delta.owned("content").or(delta.owned("refusal")) {
        stream.text("", &text);
    }
    for call in delta.list("tool_calls") {
        // Some servers give no index, or the same one to every call; a new id always means a new call.
        let index = format!("call {} ", call["index"]);
        let latest = stream.slots.iter().rev().find_map(|(key, _)| key.strip_prefix(&index)).unwrap_or_default();
        let key = format!("{} {}", call["index"], call.owned("id").as_deref().unwrap_or(latest));
        let function = &call["function"];
        stream.call(&key, call.text("id"), function.text("name")).push_str(function.text("arguments"));
    }
    if let Some(reason) = choice.owned("finish_reason") {
        stream.end(&reason);
    }
}

/// OpenRouter streams signed reasoning in pieces, and wants them back joined.
fn add_detail(block: &mut Block, piece: &Value) {
    let known = signature(block).and_then(|so_far| serde_json::from_str(so_far).ok());
    let mut details: Vec<Value> = known.unwrap_or_default();
    let continues = |last: &&mut Value| {
        last["type"] == piece["type"] && last["index"] == piece["index"] && piece["type"] != "reasoning.encrypted"
    };
    match details.last_mut().filter(continues) {
        Some(last) => {
            for key in ["text", "summary", "signature"].into_iter().filter(|key| piece[key].is_string()) {
                json::set(last, key, format!("{}{}", last.text(key), piece.text(key)));
            }
        }
        None => details.push(piece.clone()),
    }
    sign(block, Value::Array(details).to_string());
}
