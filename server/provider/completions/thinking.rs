//! The ways in which chat completions servers are asked to think.

use serde_json::{Map, Value, json};

use crate::{
    config::model_spec::ThinkingFormat,
    provider::{Request, is_openrouter},
};

pub fn ask(body: &mut Value, request: &Request) {
    let (model, on) = (request.model, request.thinking.is_on());
    let (compat, effort) = (model.compat(), model.effort(request.thinking));
    let budget = Some(request.thinking_budget.min(request.max_tokens.saturating_sub(1024))).filter(|&it| on && it > 0);
    let filled = |template: &Value| fill_template(template, on, effort, budget);
    let usual_format = if is_openrouter(model) { ThinkingFormat::OpenRouter } else { ThinkingFormat::OpenAi };
    // The format's own field, and whether `reasoning_effort` goes with it.
    let (name, value, with_effort) = match compat.thinking_format.unwrap_or(usual_format) {
        ThinkingFormat::OpenAi => ("", Value::Null, true),
        ThinkingFormat::OpenRouter => ("reasoning", json!({ "effort": effort.unwrap_or("none") }), false),
        ThinkingFormat::Zai if on => ("thinking", json!({ "type": "enabled", "clear_thinking": false }), true),
        ThinkingFormat::DeepSeek | ThinkingFormat::Zai => {
            ("thinking", json!({ "type": if on { "enabled" } else { "disabled" } }), on)
        }
        ThinkingFormat::StringThinking => ("thinking", json!(effort.unwrap_or("none")), false),
        ThinkingFormat::Together => ("reasoning", json!({ "enabled": on }), on),
        ThinkingFormat::Qwen => ("enable_thinking", json!(on), on),
        ThinkingFormat::QwenChatTemplate => {
            ("chat_template_kwargs", json!({ "enable_thinking": on, "preserve_thinking": true }), false)
        }
        ThinkingFormat::ChatTemplate => ("chat_template_kwargs", filled(&compat.chat_template_kwargs), false),
        ThinkingFormat::Baseten => ("chat_template_args", filled(&compat.chat_template_args), true),
    };
    if !value.is_null() {
        body[name] = value;
    }
    if let Some(effort) = effort.filter(|_| with_effort && compat.supports_reasoning_effort != Some(false)) {
        body["reasoning_effort"] = effort.into();
    }
    let usual_field = (compat.supports_thinking_token_budget == Some(true)).then_some("thinking_token_budget");
    if let Some((field, budget)) = compat.thinking_token_budget_field.as_deref().or(usual_field).zip(budget) {
        body[field] = budget.into();
    }
}

/// `null` if nothing is left to send.
fn fill_template(template: &Value, on: bool, effort: Option<&str>, budget: Option<u64>) -> Value {
    let filled = |value: &Value| match value["$var"].as_str() {
        None => Some(value.clone()),
        Some(_) if !on && value["omitWhenOff"] == true => None,
        Some("thinking.enabled") => Some(on.into()),
        Some("thinking.budget") => budget.map(Value::from),
        Some(_) => effort.map(Value::from),
    };
    let fields = template.as_object().into_iter().flatten();
    let fields: Map<_, _> = fields.filter_map(|(name, value)| Some((name.clone(), filled(value)?))).collect();
    if fields.is_empty() { Value::Null } else { fields.into() }
}
