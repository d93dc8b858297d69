//! OpenAI's Responses API, without server-side state: the session file is the only record.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Request, Stream, data_url, history::Turn, sign};
use crate::config::model_spec::CacheKeyMode;
use crate::session::{
    json::{self, Fields},
    message::{Block, text_of},
};

const MIN_OUTPUT_TOKENS: u64 = 16;

pub fn body(request: &Request) -> Value {
    let model = request.model;
    let developer = model.reasons() && model.compat().supports_developer_role != Some(false);
    let mut input = vec![json!({ "role": if developer { "developer" } else { "system" }, "content": request.system })];
    let mut item_ids = HashSet::new();
    let mut unused = |id: &String| id.len() <= 64 && item_ids.insert(id.clone());
    for turn in request.turns {
        let (said, exchanges) = match turn {
            Turn::User(content) => {
                input.push(json!({ "role": "user", "content": parts(content) }));
                continue;
            }
            Turn::Model { said, exchanges } => (said, exchanges),
        };
        // An item that keeps its id is refused without the reasoning that it came with.
        let mut reasoned = false;
        for block in said {
            match block {
                Block::Thinking { thinking_signature: Some(signature), .. } => {
                    let item = json::parse(signature.as_bytes()).unwrap_or_default();
                    if item["type"] == "reasoning" && item.owned("id").is_none_or(|id| unused(&id)) {
                        reasoned = true;
                        input.push(item);
                    }
                }
                Block::Text { text, text_signature } => {
                    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
                    let mut item =
                        json!({ "type": "message", "role": "assistant", "status": "completed", "content": content });
                    let stored = text_signature.as_deref().unwrap_or_default();
                    let signature = json::parse(stored.as_bytes()).unwrap_or_else(|_| json!({ "id": stored }));
                    let id = signature.owned("id").filter(|id| reasoned && unused(id));
                    item["id"] = id.unwrap_or_else(|| format!("msg_pitree_{}", input.len())).into();
                    signature.owned("phase").into_iter().for_each(|phase| item["phase"] = phase.into());
                    input.push(item);
                }
                _ => {}
            }
        }
        for exchange in exchanges {
            let call = &exchange.call;
            let arguments = call.arguments.to_string();
            let mut item = json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments, "status": "completed" });
            let id = exchange.item_id.clone().filter(|id| reasoned && id.starts_with("fc_") && unused(id));
            id.into_iter().for_each(|id| item["id"] = id.into());
            input.push(item);
        }
        input.extend(exchanges.iter().map(|exchange| {
            let pictured = exchange.result.iter().any(|block| matches!(block, Block::Image { .. }));
            let output = if pictured { parts(&exchange.result) } else { text_of(&exchange.result).into() };
            json!({ "type": "function_call_output", "call_id": exchange.call.id, "output": output })
        }));
    }
    let mut body = json!({ "model": model.reference.model_id, "input": input, "stream": true, "store": false });
    if model.compat().supports_max_output_tokens != Some(false) {
        body["max_output_tokens"] = request.max_tokens.max(MIN_OUTPUT_TOKENS).into();
    }
    if let Some(key) =
        request.cache_key.filter(|_| model.compat().prompt_cache_key_mode != Some(CacheKeyMode::Disabled))
    {
        body["prompt_cache_key"] = crate::text::head(key, 64).into();
    }
    if !request.tools.is_empty() {
        let tool = |it: &Value| {
            let (name, description, parameters) = (&it["name"], &it["description"], &it["parameters"]);
            json!({ "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false })
        };
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    // Copilot refuses an effort of "none".
    if model.reasons() && (request.thinking.is_on() || model.reference.provider != "github-copilot") {
        body["reasoning"] = json!({ "effort": model.effort(request.thinking).unwrap_or("none") });
        if request.thinking.is_on() {
            body["reasoning"]["summary"] = "auto".into();
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
    }
    body
}

fn parts(content: &[Block]) -> Value {
    let part = |block: &Block| match block {
        Block::Text { text, .. } => Some(json!({ "type": "input_text", "text": text })),
        Block::Image { data, mime_type } => {
            Some(json!({ "type": "input_image", "detail": "auto", "image_url": data_url(mime_type, data) }))
        }
        _ => None,
    };
    content.iter().filter_map(part).collect()
}

/// Blocks are keyed by their index, since Copilot changes an item's id with every event, or else by id, since llama.cpp
/// gives no index. A call is taken whole when it is done, because llama.cpp's deltas name no item.
pub fn read(stream: &mut Stream, event: &Value) {
    let (item, response) = (&event["item"], &event["response"]);
    let key = event.get("output_index").or(event.get("item_id")).unwrap_or(&item["id"]).to_string();
    match (event.text("type").trim_start_matches("response."), item.text("type")) {
        ("output_text.delta" | "refusal.delta", _) => {
            stream.text(&key, event.text("delta"));
        }
        ("reasoning_summary_text.delta" | "reasoning_text.delta", _) => {
            stream.thinking(&key, event.text("delta"));
        }
        ("reasoning_summary_part.added", _) if event.count("summary_index") > 0 => {
            stream.thinking(&key, "\n\n");
        }
        ("output_item.done", "reasoning") => sign(stream.thinking(&key, ""), item.to_string()),
        ("output_item.done", "message") => {
            let mut signature = json!({ "v": 1, "id": item["id"] });
            item.owned("phase").into_iter().for_each(|phase| signature["phase"] = phase.into());
            let was_streamed = !matches!(stream.text(&key, ""), Block::Text { text, .. } if text.is_empty());
            let parts = item.list("content").iter().filter(|_| !was_streamed);
            let text: String = parts.flat_map(|part| [part.text("text"), part.text("refusal")]).collect();
            sign(stream.text(&key, &text), signature.to_string());
        }
        ("output_item.done", "function_call") => {
            let id = [item.owned("call_id"), item.owned("id")].into_iter().flatten().collect::<Vec<_>>().join("|");
            *stream.call(&format!("{key} {id}"), &id, item.text("name")).1 = item.text("arguments").into();
        }
        ("function_call_arguments.delta", _) => stream.has_grown = true,
        ("completed" | "incomplete", _) => {
            stream.reply.response_id = response.owned("id");
            let (reported, usage) = (&response["usage"], &mut stream.reply.usage);
            usage.cache_read = reported["input_tokens_details"].count("cached_tokens");
            usage.cache_write = reported["input_tokens_details"].count("cache_write_tokens");
            usage.input = reported.count("input_tokens").saturating_sub(usage.cache_read + usage.cache_write);
            usage.output = reported.count("output_tokens");
            stream.note_cost(reported);
            stream.end(response["incomplete_details"].text("reason"));
        }
        _ => {}
    }
}
