//! A shell command that the user typed, and its record as Pi writes it.

use std::sync::Arc;

use serde_json::json;

use super::{
    UserChannel,
    live::Live,
    shell::{Command, Ending},
};
use crate::{
    config::Config,
    error::Result,
    session::{new_entry::NewEntry, time},
};

pub struct UserShellCommand {
    pub command: String,
    /// The model is not told of it.
    pub excluded: bool,
}

/// Its output is shown until this is dropped.
pub struct Unrecorded {
    pub entry: NewEntry,
    shown: Live,
    ending: String,
}

impl Unrecorded {
    pub fn show_ending(&self) {
        self.shown.end(&self.ending);
    }
}

impl UserShellCommand {
    pub fn title(&self) -> String {
        format!("$ {}", self.command)
    }

    pub async fn run(&self, config: &Arc<Config>, user: &UserChannel) -> Result<Unrecorded> {
        let live = Live::command(user, &self.title());
        let ran = Command::new(config, &self.command).run(config, user, &live).await?;
        let (mut output, whole_output, ending) = ran.into_text()?;
        let mut message = json!({ "role": "bashExecution", "command": self.command });
        match &ending {
            Ending::Exited(code) => message["exitCode"] = json!(code),
            Ending::Stopped => {}
            Ending::Cut(note) | Ending::InBackground(note) => output += &format!("\n{note}"),
        }
        live.show(config, &output);
        message["output"] = config.scrub(&output).into();
        message["cancelled"] = matches!(ending, Ending::Stopped).into();
        message["truncated"] = whole_output.is_some().into();
        if let Some(file) = whole_output {
            message["fullOutputPath"] = file.to_string_lossy().into();
        }
        message["timestamp"] = time::now().into();
        message["excludeFromContext"] = self.excluded.into();
        Ok(Unrecorded {
            entry: NewEntry::new("message", json!({ "message": message })),
            shown: live,
            ending: ending.in_brief(),
        })
    }
}
