//! What we say to `pi --mode rpc`, and the part of what it says that we use.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    agent::Level,
    config::model_spec::ModelSpec,
    session::{
        EntryId, ModelRef,
        message::{Block, StopReason, text_of},
    },
};

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Command {
    Prompt { message: String, images: Vec<Block> },
    Compact { custom_instructions: Option<String> },
    Steer { message: String, images: Vec<Block> },
    Bash { command: String, exclude_from_context: bool },
    Abort,
    AbortBash,
    ClearQueue,
    GetCommands,
    GetState,
    GetEntries { since: Option<EntryId> },
    GetAvailableModels,
    SetModel { provider: String, model_id: String },
    SetThinkingLevel { level: String },
    ExtensionUiResponse { confirmed: Option<bool>, value: Option<String>, cancelled: bool },
}

impl Command {
    /// A message's text and its images.
    pub fn message_parts(mut content: Vec<Block>) -> (String, Vec<Block>) {
        let text = text_of(&content);
        content.retain(|block| matches!(block, Block::Image { .. }));
        (text, content)
    }
}

/// `id` ties a response to its command, and an answer to its dialog.
#[derive(Serialize)]
pub struct Sent {
    pub id: String,
    #[serde(flatten)]
    pub command: Command,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Record {
    Response {
        id: Option<String>,
        success: bool,
        #[serde(default)]
        data: Value,
        error: Option<String>,
    },
    AgentStart,
    AgentSettled,
    MessageUpdate {
        assistant_message_event: Update,
    },
    MessageEnd {
        message: EndedMessage,
    },
    ToolExecutionStart {
        tool_call_id: String,
        tool_name: String,
        #[serde(default)]
        args: Value,
    },
    ToolExecutionUpdate {
        tool_call_id: String,
        #[serde(default)]
        partial_result: Value,
    },
    ToolExecutionEnd {
        tool_call_id: String,
        #[serde(default)]
        is_error: bool,
    },
    #[serde(alias = "summarization_retry_scheduled")]
    AutoRetryStart {
        attempt: u32,
        max_attempts: u32,
        delay_ms: f64,
        #[serde(default)]
        error_message: String,
    },
    BashExecutionUpdate {
        delta: String,
    },
    CompactionStart,
    CompactionEnd {
        reason: Option<String>,
        error_message: Option<String>,
    },
    ExtensionError {
        extension_path: String,
        error: String,
    },
    ExtensionUiRequest(UiRequest),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Update {
    TextDelta {
        delta: String,
    },
    ThinkingDelta {
        delta: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum EndedMessage {
    User,
    Assistant {
        #[serde(default, deserialize_with = "crate::lenient::or_default")]
        stop_reason: StopReason,
        error_message: Option<String>,
    },
    #[serde(other)]
    Other,
}

// An extension may pass anything, and its dialog must still get an answer.
lenient! {
    pub struct UiRequest {
        pub id: String,
        pub method: UiMethod,
        pub title: String,
        pub message: String,
        pub text: String,
        pub options: Vec<String>,
        pub prefill: Option<String>,
        pub placeholder: String,
        pub notify_type: Option<Level>,
        /// In milliseconds. Pi goes on without the answer then.
        pub timeout: Option<f64>,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UiMethod {
    Notify,
    SetEditorText,
    Select,
    Confirm,
    Input,
    Editor,
    #[default]
    Other,
}

lenient! {
    pub struct State {
        pub model: Option<DescribedModel>,
        pub thinking_level: String,
    }
}

#[derive(Clone, Deserialize)]
pub struct DescribedModel {
    pub provider: String,
    #[serde(flatten)]
    pub spec: ModelSpec,
}

lenient! {
    pub struct AvailableModels {
        pub models: Vec<DescribedModel>,
    }
}

lenient! {
    pub struct Entries {
        /// As they are to be stored.
        pub entries: Vec<Value>,
        pub leaf_id: Option<EntryId>,
    }
}

lenient! {
    pub struct Commands {
        pub commands: Vec<ListedCommand>,
    }
}

lenient! {
    pub struct ListedCommand {
        pub name: String,
        pub description: String,
        pub source: String,
        pub source_info: SourceInfo,
    }
}

lenient! {
    pub struct SourceInfo {
        pub path: PathBuf,
    }
}

/// What our extension does for us.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "call", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Call<'a> {
    /// Within an ephemeral session. With no entry, to its start.
    MoveTo { entry_id: Option<&'a EntryId> },
    /// Selects an entry, with a summary of the branch that is left.
    Leave { entry_id: &'a EntryId, instructions: Option<&'a str> },
    /// The other fields are what Pi has if it has all of the file.
    ReadAgain { path: &'a str, session_id: &'a str, entry_count: usize, last_id: Option<&'a EntryId> },
    /// One request to a model, which no session records.
    Write { model: &'a ModelRef, system: &'a str, text: String, reasoning: Option<&'a str>, max_tokens: u64 },
    BeginPrompt {
        /// As `--tools` gave them.
        wanted_tools: &'a [String],
    },
    /// Waits for the turns that other extensions have started.
    Settle,
    /// The run is over.
    Release,
}

lenient! {
    pub struct CallAnswer {
        pub cancelled: bool,
        pub error: Option<String>,
        /// The file tools that an extension of the user's provides.
        pub overridden: Vec<String>,
        pub reply: Value,
    }
}

lenient! {
    pub struct Prompted {
        /// `handled` if an extension took the prompt, and no turn follows.
        pub disposition: String,
    }
}

lenient! {
    /// What our extension asks about.
    pub struct ToolRequest {
        pub id: String,
        pub name: String,
        pub arguments: Value,
        pub progress: Entries,
        pub step_has_begun: bool,
        /// Its commands are started by us.
        pub is_ours: bool,
        pub only_reads: bool,
    }
}
