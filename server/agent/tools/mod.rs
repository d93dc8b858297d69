//! The four tools, with Pi's names and argument shapes, so that histories mix.

mod bash;
mod edit;
mod read;
mod replace;

use std::{collections::HashMap, path::PathBuf};

pub use edit::not_saved;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Event, Run,
    approval::{Permit, Refusal, Subject},
    recording::Recording,
};
use crate::{
    config::Config,
    error::{ErrorKind, Result},
    session::{
        calls::ToolKind,
        message::{Block, ToolCall, ToolResult},
        preview::CallTitle,
    },
};

const NAMES: [&str; 4] = ["read", "bash", "edit", "write"];

/// Pi's limits on what a tool gives back.
pub(super) const MAX_LINES: usize = 2000;
pub(super) const MAX_BYTES: usize = 50 << 10;

pub fn declarations(config: &Config) -> Vec<Value> {
    let field = |kind: &str, description: &str| json!({ "type": kind, "description": description });
    let object = |properties: Value, required: &[&str]| json!({ "type": "object", "properties": properties, "required": required });
    let path = || field("string", "Absolute, or relative to the project");
    let replacement = object(
        json!({ "oldText": field("string", "Text that occurs exactly once"), "newText": field("string", "What takes its place") }),
        &["oldText", "newText"],
    );
    let tools = [
        (
            "Gives a text file's content, up to 2000 lines or 50 KB at a time, or shows an image.",
            object(
                json!({ "path": path(), "offset": field("number", "First line, from 1"), "limit": field("number", "How many lines") }),
                &["path"],
            ),
        ),
        (
            "Runs a shell command in the project and gives the end of its output. It has no input.",
            object(
                json!({ "command": field("string", "For bash"), "timeout": field("number", "Seconds; none by default") }),
                &["command"],
            ),
        ),
        (
            "Replaces exact text in a file. All edits are matched against the file as it is now, and must not overlap.",
            object(json!({ "path": path(), "edits": { "type": "array", "items": replacement } }), &["path", "edits"]),
        ),
        (
            "Creates a file and its folders, or replaces all of a file's content.",
            object(json!({ "path": path(), "content": field("string", "The whole file") }), &["path", "content"]),
        ),
    ];
    let enabled = NAMES.into_iter().zip(tools).filter(|(name, _)| config.enables_tool(name));
    enabled.map(|(name, (description, parameters))| json!({ "name": name, "description": description, "parameters": parameters })).collect()
}

/// Says which of the tools that `--tools` names are not ours.
pub fn note_on_missing(config: &Config) -> Option<String> {
    let given = config.env.options.tools.iter().flatten().map(|name| name.trim_start_matches('+'));
    let missing: Vec<_> =
        given.filter(|name| !name.starts_with('-') && !name.contains('*') && !NAMES.contains(name)).collect();
    let (missing, ours) = (missing.join(", "), NAMES.join(", "));
    (!missing.is_empty()).then(|| format!("The built-in engine runs without {missing}: its tools are {ours}."))
}

/// The tools of one run.
pub struct Toolbox {
    checkpoints: Recording,
    /// Each file's text as the model last knew it.
    seen: Mutex<HashMap<PathBuf, String>>,
}

struct Output {
    content: Vec<Block>,
    details: Option<Value>,
    is_error: bool,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { content: vec![Block::text(text)], details: None, is_error: false }
    }
}

impl Toolbox {
    pub fn new(checkpoints: &Recording) -> Self {
        Self { checkpoints: checkpoints.clone(), seen: Mutex::default() }
    }

    /// Every call gets a result, even one that does not run.
    pub async fn run(&self, run: &Run, call: &ToolCall, cut_off: bool) -> ToolResult {
        let title = CallTitle::new(&call.name, &call.arguments, &run.config.work_folder).whole();
        run.user.event(Event::ToolStart { title: title.clone() });
        let result = match cut_off {
            true => Err(refusal("Not run: the reply hit the output limit, so the arguments may be incomplete.")),
            false => self.dispatch(run, call, &title).await,
        };
        let Output { mut content, details, is_error } =
            result.unwrap_or_else(|error| Output { is_error: true, ..error.message.into() });
        run.user.event(Event::ToolEnd { title, failed: is_error });
        for block in &mut content {
            if let Block::Text { text, .. } = block {
                *text = run.config.scrub(text);
            }
        }
        ToolResult { tool_call_id: call.id.clone(), tool_name: call.name.clone(), content, details, is_error }
    }

    pub fn note_seen(&self, file: PathBuf, text: String) {
        self.seen.lock().insert(file, text);
    }

    async fn dispatch(&self, run: &Run, call: &ToolCall, title: &str) -> Result<Output> {
        if !NAMES.contains(&call.name.as_str()) || !run.config.enables_tool(&call.name) {
            return Err(refusal(format!("There is no tool \"{}\" here.", call.name)));
        }
        let subject = Subject::of(&call.name, &call.arguments, |given, kind| run.config.meant_path(given, kind));
        tracing::debug!(kind = ?subject.kind, "tool call");
        let file = |permit| if let Permit::File(file) = permit { file } else { run.config.real_file(&subject.path) };
        match subject.kind {
            ToolKind::Read => {
                let (arguments, permit) = permitted(run, &subject, call).await?;
                self.read(run, file(permit), arguments).await
            }
            ToolKind::Edit => {
                let (arguments, permit) = permitted(run, &subject, call).await?;
                self.edit(run, &file(permit), arguments, call).await
            }
            ToolKind::Write => {
                let (arguments, permit) = permitted(run, &subject, call).await?;
                self.write(run, &file(permit), arguments).await
            }
            _ => {
                let (arguments, permit) = permitted(run, &subject, call).await?;
                bash::run(run, title, arguments, permit == Permit::Confined).await
            }
        }
    }
}

/// The call's arguments, once the user has agreed where that is needed, and the files are captured.
async fn permitted<T: DeserializeOwned>(run: &Run, subject: &Subject<'_>, call: &ToolCall) -> Result<(T, Permit)> {
    let own_arguments = arguments(&call.arguments)?;
    let permit = run.user.permit(&run.config, subject).await.map_err(|Refusal(why)| refusal(why))?;
    if subject.kind.may_write() {
        run.checkpoints.before_call(&permit, &call.id, false).await;
        run.checkpoints.attach(run.cursor.leaf.clone()).await;
    }
    if run.cancel.is_cancelled() { Err(refusal(Refusal::stopped().0)) } else { Ok((own_arguments, permit)) }
}

fn arguments<T: DeserializeOwned>(given: &Value) -> Result<T> {
    T::deserialize(given).map_err(|cause| refusal(format!("The arguments are not valid: {cause}")))
}

/// What goes back to the model as a failed result.
fn refusal(message: impl Into<String>) -> crate::error::Error {
    ErrorKind::InvalidParams.because(message)
}
