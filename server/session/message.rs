//! Typed messages, for sending and showing. They read any stored JSON; fields that we do not use stay in the file.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::json::Fields;

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Message {
    User {
        content: Vec<Block>,
    },
    Assistant(Reply),
    ToolResult(ToolResult),
    #[serde(skip)]
    Bash {
        command: String,
        output: String,
        ending: Option<String>,
        excluded: bool,
    },
    #[serde(skip)]
    Custom {
        content: Vec<Block>,
    },
    #[serde(skip)]
    BranchSummary(String),
    #[serde(skip)]
    CompactionSummary(String),
    /// A system message, or a role that an extension made up.
    #[serde(skip)]
    Other,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Block {
    Text { text: String, text_signature: Option<String> },
    Image { data: String, mime_type: String },
    Thinking { thinking: String, thinking_signature: Option<String>, redacted: Option<bool> },
    ToolCall(ToolCall),
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// Gemini refuses its own call without it.
    pub thought_signature: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub content: Vec<Block>,
    pub api: String,
    pub provider: String,
    pub model: String,
    pub response_id: Option<String>,
    pub thinking_level: Option<String>,
    pub usage: Usage,
    pub stop_reason: StopReason,
    pub error_message: Option<String>,
}

#[macro_rules_attribute::apply(wire_enum)]
#[derive(Default)]
pub enum StopReason {
    #[default]
    Stop,
    Length,
    ToolUse,
    Error,
    Aborted,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub tool_call_id: String,
    pub tool_name: String,
    pub content: Vec<Block>,
    pub details: Option<Value>,
    pub is_error: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub total_tokens: u64,
    pub cost: Cost,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Cost {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub total: f64,
}

impl Message {
    pub fn read(stored: &Value) -> Self {
        let content = || blocks(&stored["content"]);
        match stored.text("role") {
            "user" => Self::User { content: content() },
            "custom" => Self::Custom { content: content() },
            "assistant" => Self::Assistant(Reply {
                content: content(),
                api: stored.text("api").into(),
                provider: stored.text("provider").into(),
                model: stored.text("model").into(),
                stop_reason: StopReason::deserialize(&stored["stopReason"]).unwrap_or_default(),
                error_message: stored.owned("errorMessage"),
                ..Reply::default()
            }),
            "toolResult" => Self::ToolResult(ToolResult {
                tool_call_id: stored.text("toolCallId").into(),
                tool_name: stored.text("toolName").into(),
                content: content(),
                details: stored.get("details").cloned(),
                is_error: stored["isError"] == true,
            }),
            "bashExecution" => Self::Bash {
                command: stored.text("command").into(),
                output: stored.text("output").into(),
                ending: match stored["exitCode"].as_i64() {
                    _ if stored["cancelled"] == true => Some("The user stopped it.".into()),
                    Some(code) if code != 0 => Some(format!("Exit code {code}.")),
                    _ => None,
                },
                excluded: stored["excludeFromContext"] == true,
            },
            "branchSummary" => Self::BranchSummary(stored.text("summary").into()),
            "compactionSummary" => Self::CompactionSummary(stored.text("summary").into()),
            _ => Self::Other,
        }
    }

    /// What the model is told in the user's voice, for every role that the APIs do not have.
    pub fn into_user_content(self) -> Option<Vec<Block>> {
        let summary = |lead: &str, text: &str| vec![Block::text(format!("{lead}\n\n<summary>\n{text}\n</summary>"))];
        Some(match self {
            Self::User { content } | Self::Custom { content } => content,
            Self::Bash { command, output, ending, excluded: false } => {
                let ending = ending.unwrap_or_default();
                vec![Block::text(format!("I ran this command myself:\n$ {command}\n{output}\n{ending}").trim_end())]
            }
            Self::BranchSummary(text) => summary("We tried another direction and came back. It went like this:", &text),
            Self::CompactionSummary(text) => summary("This summary stands for our conversation up to here:", &text),
            Self::Bash { .. } | Self::Assistant(_) | Self::ToolResult(_) | Self::Other => return None,
        })
    }
}

pub fn blocks(content: &Value) -> Vec<Block> {
    match content {
        Value::String(text) => vec![Block::text(text)],
        Value::Array(items) => items.iter().filter_map(Block::read).collect(),
        _ => Vec::new(),
    }
}

/// The text blocks, joined.
pub fn text_of(content: &[Block]) -> String {
    let texts =
        content.iter().filter_map(|block| if let Block::Text { text, .. } = block { Some(&**text) } else { None });
    texts.collect::<Vec<_>>().join("\n")
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), text_signature: None }
    }

    fn read(stored: &Value) -> Option<Self> {
        Some(match stored.text("type") {
            "text" => Self::Text { text: stored.text("text").into(), text_signature: stored.owned("textSignature") },
            "image" => Self::Image { data: stored.text("data").into(), mime_type: stored.text("mimeType").into() },
            "thinking" => Self::Thinking {
                thinking: stored.text("thinking").into(),
                thinking_signature: stored.owned("thinkingSignature"),
                redacted: stored["redacted"].as_bool(),
            },
            "toolCall" => Self::ToolCall(ToolCall::read(stored)),
            _ => return None,
        })
    }
}

impl ToolCall {
    pub fn read(stored: &Value) -> Self {
        Self {
            id: stored.text("id").into(),
            name: stored.text("name").into(),
            arguments: stored["arguments"].clone(),
            thought_signature: stored.owned("thoughtSignature"),
        }
    }

    /// The parts of an `edit`. Models also give the list as JSON text, or one part alone, and older sessions have one at
    /// the top level.
    pub fn edits(&self) -> Vec<Value> {
        let given = &self.arguments["edits"];
        let alone = || crate::lenient::unquoted(given).map(|part| vec![Value::Object(part)]);
        let mut edits: Vec<Value> = crate::lenient::unquoted(given).or_else(|_| alone()).unwrap_or_default();
        if edits.is_empty() || self.arguments["oldText"].is_string() {
            edits.push(self.arguments.clone());
        }
        edits
    }

    /// The old and the new texts of an `edit`.
    pub fn replacements(&self) -> impl Iterator<Item = (String, String)> {
        self.edits().into_iter().map(|edit| (edit.text("oldText").into(), edit.text("newText").into()))
    }
}

impl Reply {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| if let Block::ToolCall(call) = block { Some(call) } else { None })
    }

    /// A stopped or failed reply stays in the file but is never sent again.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.stop_reason, StopReason::Error | StopReason::Aborted)
    }
}

impl Usage {
    pub fn sum(&self) -> u64 {
        self.input + self.output + self.cache_read + self.cache_write
    }

    /// The size of the context after the reply.
    pub fn context_tokens(&self) -> u64 {
        if self.total_tokens > 0 { self.total_tokens } else { self.sum() }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.total_tokens += other.total_tokens;
        self.cost.input += other.cost.input;
        self.cost.output += other.cost.output;
        self.cost.cache_read += other.cost.cache_read;
        self.cost.cache_write += other.cost.cache_write;
        self.cost.total += other.cost.total;
    }
}

/// Pi's estimate of a stored message: a token for four UTF-16 units. Cut points depend on matching it exactly.
pub fn estimate_tokens(message: &Value) -> u64 {
    const IMAGE_UNITS: usize = 4800;
    let units = |text: &str| if text.is_ascii() { text.len() } else { text.encode_utf16().count() };
    let block = |block: &Value| match block.text("type") {
        "text" => units(block.text("text")),
        "thinking" => units(block.text("thinking")),
        "toolCall" => units(block.text("name")) + units(&block["arguments"].to_string()),
        "image" => IMAGE_UNITS,
        _ => 0,
    };
    let content = units(message.text("content")) + message.list("content").iter().map(block).sum::<usize>();
    let total = match message.text("role") {
        "user" | "assistant" | "toolResult" | "custom" => content,
        "system" => {
            let sections = message["sections"].as_object().into_iter().flatten().filter_map(|(_, text)| text.as_str());
            let tools = message.get("toolsAdded").map_or(0, |tools| units(&tools.to_string()));
            content + sections.map(units).sum::<usize>() + tools
        }
        "bashExecution" if message["excludeFromContext"] != true => {
            units(message.text("command")) + units(message.text("output"))
        }
        "branchSummary" | "compactionSummary" => units(message.text("summary")),
        _ => 0,
    };
    total.div_ceil(4) as u64
}
