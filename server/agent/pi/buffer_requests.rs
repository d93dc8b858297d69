//! Pi's `read`, `edit` and `write`, for a file that is open in the editor.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    agent::{
        Buffer, BufferOwner,
        tools::{Toolbox, not_saved},
    },
    config::Config,
    error::ErrorKind,
    store::folder::real,
};

/// Without `after`, it asks for the text.
#[derive(Deserialize)]
pub struct BufferRequest {
    tool: String,
    path: PathBuf,
    /// The text that an edit was made of.
    before: Option<String>,
    after: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "outcome", content = "text", rename_all = "camelCase")]
pub enum BufferAnswer {
    /// The buffer's text, or after a change, what the model must know of it.
    Done(String),
    NotOpen,
    /// The user typed since the text was read.
    Outdated,
    Failed(String),
}

impl BufferRequest {
    pub fn path_to_write(&self) -> Option<&Path> {
        (self.tool != "read").then_some(&self.path)
    }

    pub async fn answer(self, toolbox: &Toolbox, editor: &dyn BufferOwner, config: &Config) -> BufferAnswer {
        let file = real(&self.path);
        let Some(buffer) = editor.buffer(&file) else { return BufferAnswer::NotOpen };
        let changed = match (self.before, self.after) {
            (_, None) => {
                if self.tool == "read" {
                    toolbox.note_seen(file, buffer.text.clone());
                }
                return BufferAnswer::Done(buffer.text);
            }
            (None, Some(after)) => toolbox.overwrite(editor, &file, &after).await,
            (Some(before), Some(after)) => {
                let make = |text: Option<&str>, _: Option<&Buffer>| match text == Some(&before) {
                    true => Ok(after.clone()),
                    false => Err(ErrorKind::Busy.because("The text has changed.")),
                };
                toolbox.change(editor, &file, make).await
            }
        };
        match changed {
            Ok(changed) if changed.on_disk => BufferAnswer::Done(String::new()),
            Ok(_) => BufferAnswer::Done(not_saved(&config.display_path(&file))),
            Err(error) if error.kind == ErrorKind::Busy => BufferAnswer::Outdated,
            Err(error) => BufferAnswer::Failed(error.message),
        }
    }
}
