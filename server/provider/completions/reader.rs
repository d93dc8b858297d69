//! Reads the chunks of a chat completion, in the dialects of many servers.

use foldhash::HashMap;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::THINKING_FIELDS;
use crate::{
    provider::{Stream, sign, signature},
    session::{
        json::{self, Fields},
        message::Block,
    },
};

/// What must be remembered from one chunk to the next.
#[derive(Default)]
pub struct Progress {
    /// OpenRouter's signed reasoning, which it streams in pieces and wants back joined.
    details: Vec<Value>,
    /// Copilot's.
    opaque: Option<String>,
    /// The keys of calls, by their index and id, and by their index alone for the latest.
    calls: HashMap<(Option<u64>, Option<String>), String>,
    latest_call: Option<String>,
}

pub fn read(stream: &mut Stream, event: &Value) {
    stream.reply.response_id = stream.reply.response_id.take().or(event.owned("id"));
    let (choice, delta) = (&event["choices"][0], &event["choices"][0]["delta"]);
    if let Some(reported) = [&event["usage"], &choice["usage"]].into_iter().find(|it| it.is_object()) {
        let (details, usage) = (&reported["prompt_tokens_details"], &mut stream.reply.usage);
        let elsewhere = reported.count("prompt_cache_hit_tokens").max(reported.count("cached_tokens"));
        usage.cache_read = details.count("cached_tokens").max(elsewhere);
        usage.cache_write = details.count("cache_write_tokens");
        usage.input = reported.count("prompt_tokens").saturating_sub(usage.cache_read + usage.cache_write);
        usage.output = reported.count("completion_tokens");
        stream.note_cost(reported);
    }
    if let Some(field) = THINKING_FIELDS.into_iter().find(|field| !delta.text(field).is_empty()) {
        let so_far = signature(stream.thinking("", delta.text(field)));
        so_far.into_iter().filter(|it| it.is_empty()).for_each(|it| it.push_str(field));
    }
    for piece in delta.list("reasoning_details").iter().filter(|piece| piece.is_object()) {
        stream.thinking("", "");
        add_detail(&mut stream.completion.details, piece);
    }
    if let Some(opaque) = delta.owned("reasoning_opaque") {
        stream.thinking("", "");
        stream.completion.opaque = Some(opaque);
    }
    if let Some(text) = delta.owned("content").or(delta.owned("refusal")) {
        stream.text("", &text);
    }
    for part in delta.list("content") {
        match part.text("type") {
            "thinking" => stream.thinking("", &joined(&part["thinking"])),
            _ => stream.text("", part.as_str().unwrap_or(part.text("text"))),
        };
    }
    for call in delta.list("tool_calls") {
        read_call(stream, call);
    }
    if let Some(reason) = choice.owned("finish_reason") {
        stream.end(&reason);
    }
}

/// A text, or a list of parts.
fn joined(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().map(|part| part.text("text"));
    content.as_str().into_iter().chain(parts).collect()
}

/// Servers give no index, the same one to every call, no id, or a new one with every piece. So a piece begins a call
/// if its index is new, or if it names a function and cannot belong to the call before.
fn read_call(stream: &mut Stream, piece: &Value) {
    let (index, id, function) = (piece["index"].as_u64(), piece.owned("id"), &piece["function"]);
    let name = function.text("name");
    let more = match &function["arguments"] {
        whole @ Value::Object(_) => whole.to_string(),
        text => text.as_str().unwrap_or_default().to_owned(),
    };
    let Progress { calls, latest_call, .. } = &stream.completion;
    let same_id = id.as_ref().and_then(|_| calls.get(&(index, id.clone()))).cloned();
    let before = calls.get(&(index, None)).or(latest_call.as_ref().filter(|_| index.is_none())).cloned();
    let mut continues = |key: &String| match stream.call(key, "", "") {
        _ if name.is_empty() => true,
        (Block::ToolCall(call), _) if id.is_some() => call.id.is_empty(),
        (_, so_far) => !(more.starts_with('{') && so_far.ends_with('}') && is_json(so_far)),
    };
    let known = same_id.or_else(|| before.filter(&mut continues));
    let key = known.unwrap_or_else(|| stream.reply.content.len().to_string());
    let Progress { calls, latest_call, .. } = &mut stream.completion;
    calls.extend([((index, None), key.clone()), ((None, id.clone()), key.clone()), ((index, id.clone()), key.clone())]);
    *latest_call = Some(key.clone());

    stream.has_grown |= !more.is_empty();
    let (block, arguments) = stream.call(&key, id.as_deref().unwrap_or_default(), name);
    arguments.push_str(&more);
    if let (Block::ToolCall(call), Some(signed)) = (block, piece["extra_content"]["google"].owned("thought_signature"))
    {
        call.thought_signature = Some(signed);
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let continues = |last: &&mut Value| {
        let same_index = last["index"] == piece["index"] || last["index"].is_null() || piece["index"].is_null();
        same_index && last["type"] == piece["type"] && piece["type"] != "reasoning.encrypted"
    };
    let Some(last) = details.last_mut().filter(continues) else { return details.push(piece.clone()) };
    for (key, value) in piece.as_object().into_iter().flatten() {
        match (last.get_mut(key), value) {
            (Some(Value::String(so_far)), Value::String(more)) if matches!(key.as_str(), "text" | "summary") => {
                so_far.push_str(more);
            }
            (Some(Value::String(known)), _) if !known.is_empty() => {}
            (_, Value::Null) => {}
            _ => json::set(last, key, value.clone()),
        }
    }
}

/// Puts what goes back with the thinking into its signature, in the forms that Pi records.
pub fn finish(stream: &mut Stream) {
    let Progress { details, opaque, .. } = std::mem::take(&mut stream.completion);
    if !details.is_empty() {
        sign(stream.thinking("", ""), Value::Array(details).to_string());
    } else if let Some((opaque, field)) = opaque.and_then(|it| Some((it, signature(stream.thinking("", ""))?))) {
        let mut stored = if field.is_empty() { json!({}) } else { json!({ "field": field }) };
        stored["reasoning_opaque"] = opaque.into();
        *field = stored.to_string();
    }
}
