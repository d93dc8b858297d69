//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    Request, Stream,
    history::{Exchange, Turn},
    sign, signature,
};
use crate::session::{
    json::{Fields, set},
    message::Block,
};

const MIN_THINKING_BUDGET: u64 = 1024;

pub fn headers(request: &Request, body: &Value) -> Vec<(&'static str, String)> {
    let betas = [
        (!request.tools.is_empty() && !streams_input_eagerly(request))
            .then_some("fine-grained-tool-streaming-2025-05-14"),
        (body["thinking"]["type"] == "enabled").then_some("interleaved-thinking-2025-05-14"),
        body["thinking"]["block_binding"].is_object().then_some("thinking-binding-controls-2026-08-01"),
    ];
    let betas = betas.into_iter().flatten().map(str::to_owned).reduce(|all, next| all + "," + &next);
    [("anthropic-version", "2023-06-01".into())].into_iter().chain(betas.map(|it| ("anthropic-beta", it))).collect()
}

/// Otherwise the API holds back a long argument until it is whole, and the connection looks idle.
fn streams_input_eagerly(request: &Request) -> bool {
    request.model.compat().supports_eager_tool_input_streaming != Some(false)
}

pub fn body(request: &Request) -> Value {
    let model = request.model;
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, mut content: Vec<Value>| match messages.last_mut() {
        _ if content.is_empty() => {}
        Some((last, earlier)) if *last == role => earlier.append(&mut content),
        _ => messages.push((role, content)),
    };
    for turn in request.turns {
        match turn {
            Turn::User(content) => add("user", content.iter().map(block).collect()),
            Turn::Model { said, exchanges } => {
                let calls = exchanges.iter().map(|it| block(&Block::ToolCall(it.call.clone())));
                add("assistant", said.iter().map(block).chain(calls).collect());
                add("user", results(exchanges));
            }
        }
    }
    let mut system = json!({ "type": "text", "text": request.system });
    if request.cache_key.is_some() {
        // The mark on the system prompt covers the tools too, and still hits after a move to another branch.
        for last in messages.last_mut().and_then(|(_, content)| content.last_mut()).into_iter().chain([&mut system]) {
            set(last, "cache_control", json!({ "type": "ephemeral" }));
        }
    }
    let messages: Vec<Value> =
        messages.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect();
    let mut body = json!({
        "model": model.reference.model_id, "max_tokens": request.max_tokens, "stream": true,
        "system": [system], "messages": messages,
    });
    if !request.tools.is_empty() {
        let tool = |it: &Value| json!({ "name": it["name"], "description": it["description"], "input_schema": it["parameters"] });
        let mut tools: Vec<Value> = request.tools.iter().map(tool).collect();
        if streams_input_eagerly(request) {
            tools.iter_mut().for_each(|tool| set(tool, "eager_input_streaming", true));
        }
        body["tools"] = tools.into();
    }
    let budget = request.thinking_budget.min(request.max_tokens.saturating_sub(1024));
    // Such a model ties thinking to all that came before it, and would refuse it after a compaction or a context edit.
    let binds = model.compat().supports_mid_convo_effort == Some(true);
    match model.effort(request.thinking).filter(|_| request.thinking.is_on()) {
        _ if !model.reasons() => {}
        Some(effort) if binds || model.compat().force_adaptive_thinking == Some(true) => {
            body["thinking"] = json!({ "type": "adaptive", "display": "summarized" });
            if binds {
                body["thinking"]["block_binding"] = json!({ "prefix_mismatch_behavior": "drop_block" });
            }
            body["output_config"] = json!({ "effort": if effort == "minimal" { "low" } else { effort } });
        }
        Some(_) if budget >= MIN_THINKING_BUDGET => {
            body["thinking"] = json!({ "type": "enabled", "budget_tokens": budget, "display": "summarized" })
        }
        _ => body["thinking"] = json!({ "type": "disabled" }),
    }
    body
}

/// A failed result may hold only text, so its images follow the results, which must come first.
fn results(exchanges: &[Exchange]) -> Vec<Value> {
    let (mut results, mut images) = (Vec::new(), Vec::new());
    for Exchange { call, result, failed, .. } in exchanges {
        let (mut content, moved): (Vec<_>, Vec<_>) =
            result.iter().map(block).partition(|it| !failed || it["type"] == "text");
        if !moved.is_empty() {
            content.push(block(&Block::text("(Its image follows the results.)")));
            images.push(block(&Block::text(format!("From the failed call {}:", call.id))));
            images.extend(moved);
        }
        results.push(json!({ "type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": failed }));
    }
    results.extend(images);
    results
}

fn block(block: &Block) -> Value {
    match block {
        Block::Text { text, .. } => json!({ "type": "text", "text": text }),
        Block::Image { data, mime_type } => {
            json!({ "type": "image", "source": { "type": "base64", "media_type": mime_type, "data": data } })
        }
        Block::Thinking { thinking_signature, redacted: Some(true), .. } => {
            json!({ "type": "redacted_thinking", "data": thinking_signature })
        }
        Block::Thinking { thinking, thinking_signature, .. } => {
            json!({ "type": "thinking", "thinking": thinking, "signature": thinking_signature })
        }
        Block::ToolCall(call) => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments })
        }
    }
}

pub fn read(stream: &mut Stream, event: &Value) {
    let key = event["index"].to_string();
    let part = event.get("content_block").unwrap_or(&event["delta"]);
    match part.text("type") {
        "text" | "text_delta" => {
            stream.text(&key, part.text("text"));
        }
        "thinking" | "thinking_delta" | "signature_delta" => {
            let block = stream.thinking(&key, part.text("thinking"));
            signature(block).into_iter().for_each(|so_far| so_far.push_str(part.text("signature")));
        }
        "redacted_thinking" => {
            let block = stream.thinking(&key, "");
            sign(block, part.text("data").into());
            if let Block::Thinking { redacted, .. } = block {
                *redacted = Some(true);
            }
        }
        "tool_use" | "input_json_delta" => {
            stream.has_grown |= !part.text("partial_json").is_empty();
            let (block, arguments) = stream.call(&key, part.text("id"), part.text("name"));
            arguments.push_str(part.text("partial_json"));
            // Some gateways give the input whole, and no deltas.
            if let (Block::ToolCall(call), whole @ Value::Object(_)) = (block, &part["input"]) {
                call.arguments = whole.clone();
            }
        }
        _ => {}
    }
    if let Some(reason) = part["stop_reason"].as_str() {
        stream.end(reason);
    }
    stream.reply.response_id = event["message"].owned("id").or(stream.reply.response_id.take());
    // Counts are cumulative, and a later event may leave some out.
    let (reported, usage) = (event.get("usage").unwrap_or(&event["message"]["usage"]), &mut stream.reply.usage);
    usage.input = usage.input.max(reported.count("input_tokens"));
    usage.output = usage.output.max(reported.count("output_tokens"));
    usage.cache_read = usage.cache_read.max(reported.count("cache_read_input_tokens"));
    usage.cache_write = usage.cache_write.max(reported.count("cache_creation_input_tokens"));
    stream.note_cost(reported);
}
