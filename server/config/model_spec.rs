//! The shape of `models.json`, which our built-in table and Pi's own descriptions of models share.

use serde::Deserialize;
use serde_json::Value;

use crate::lenient::{Layer, List, Table};

lenient! {
    pub struct ModelsFile {
        pub providers: Table<Provider>,
    }
}

lenient! {
    pub struct Provider {
        pub api: Option<String>,
        pub base_url: Option<String>,
        /// A literal, `$NAME` or `!command`.
        pub api_key: Option<String>,
        /// Whether the key also goes into an `Authorization` header.
        pub auth_header: bool,
        pub headers: Table<Option<String>>,
        pub compat: Compat,
        pub models: List<ModelSpec>,
        pub model_overrides: Table<ModelSpec>,
    }
}

impl Provider {
    /// What its models inherit.
    pub fn shared(&self) -> ModelSpec {
        ModelSpec {
            api: self.api.clone(),
            base_url: self.base_url.clone(),
            headers: self.headers.clone(),
            compat: self.compat.clone(),
            ..ModelSpec::default()
        }
    }
}

layered! {
    pub struct ModelSpec {
        pub id: Option<String>,
        /// Without one, it is a chat model.
        pub r#type: Option<String>,
        pub api: Option<String>,
        pub base_url: Option<String>,
        pub headers: Table<Option<String>>,
        pub reasoning: Option<bool>,
        pub input: Option<List<String>>,
        pub context_window: Option<f64>,
        pub max_tokens: Option<f64>,
        pub cost: Rates,
        pub thinking_level_map: Table<LevelWord>,
        pub compat: Compat,
        /// Fields for the request's body.
        pub sampling_params: Value,
        pub sampling_params_by_thinking_level: Table<Value>,
    }
}

impl ModelSpec {
    /// A classifier or an image model may have the same id.
    pub fn chat_id(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| self.r#type.as_deref().is_none_or(|kind| kind == "chat"))
    }
}

/// The provider's word for a thinking level. `null` says that the model lacks the level.
#[derive(Clone, Default, Deserialize)]
pub struct LevelWord(pub Option<String>);

impl Layer for LevelWord {
    fn overlay(&mut self, over: &Self) {
        self.clone_from(over);
    }
}

layered! {
    /// In US dollars for a million tokens.
    pub struct Rates {
        pub input: Option<f64>,
        pub output: Option<f64>,
        pub cache_read: Option<f64>,
        pub cache_write: Option<f64>,
        /// Other rates for larger requests.
        pub tiers: Option<List<Rates>>,
        /// Of a tier.
        pub input_tokens_above: Option<f64>,
    }
}

layered! {
    /// How a server departs from its API's usual form.
    pub struct Compat {
        pub allow_empty_signature: Option<bool>,
        pub cache_control_format: Option<CacheControlFormat>,
        /// Values, or `{"$var": …}` for one that depends on the thinking level.
        pub chat_template_args: Value,
        pub chat_template_kwargs: Value,
        pub force_adaptive_thinking: Option<bool>,
        pub max_tokens_field: Option<String>,
        /// Sent as it is.
        pub open_router_routing: Value,
        pub prompt_cache_key_mode: Option<CacheKeyMode>,
        pub requires_assistant_after_tool_result: Option<bool>,
        pub requires_non_null_assistant_content: Option<bool>,
        pub requires_reasoning_content_on_assistant_messages: Option<bool>,
        pub requires_thinking_as_text: Option<bool>,
        pub requires_tool_result_name: Option<bool>,
        pub requires_tools_with_tool_history: Option<bool>,
        pub send_session_affinity_headers: Option<bool>,
        pub supports_developer_role: Option<bool>,
        pub supports_eager_tool_input_streaming: Option<bool>,
        pub supports_finish_reason: Option<bool>,
        pub supports_max_output_tokens: Option<bool>,
        pub supports_mid_convo_effort: Option<bool>,
        pub supports_reasoning_effort: Option<bool>,
        pub supports_store: Option<bool>,
        pub supports_thinking_token_budget: Option<bool>,
        pub supports_usage_in_streaming: Option<bool>,
        pub thinking_format: Option<ThinkingFormat>,
        pub thinking_token_budget_field: Option<String>,
        /// Sent as it is.
        pub vercel_gateway_routing: Value,
        pub vllm_priority: Option<i64>,
        pub zai_tool_stream: Option<bool>,
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheControlFormat {
    Anthropic,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheKeyMode {
    Auto,
    Enabled,
    Disabled,
}

/// How a chat completions server is asked to think.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingFormat {
    OpenRouter,
    #[serde(alias = "ant-ling")]
    DeepSeek,
    Baseten,
    Zai,
    Together,
    Qwen,
    #[serde(rename = "qwen-chat-template")]
    QwenChatTemplate,
    #[serde(rename = "chat-template")]
    ChatTemplate,
    #[serde(rename = "string-thinking")]
    StringThinking,
    #[serde(other)]
    OpenAi,
}
