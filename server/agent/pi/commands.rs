//! The shell commands that Pi would start. They are started here, so that one can go on as a job after Pi's tool has
//! returned, and after Pi has ended.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempPath;
use tokio_util::sync::CancellationToken;

use crate::{
    agent::{
        UserChannel,
        live::Live,
        shell::{Command, Ending},
    },
    config::Config,
    session::preview::CallTitle,
};

#[derive(Deserialize)]
pub struct CommandRequest {
    id: String,
    /// Absent for a line of the user's.
    tool: Option<String>,
    line: String,
    script: String,
    folder: PathBuf,
    variables: HashMap<String, String>,
    /// In seconds.
    timeout: Option<f64>,
}

/// With none of `exitCode`, `note` and `failure`, it was stopped.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandAnswer {
    /// The file with its output.
    log: Option<String>,
    exit_code: Option<i32>,
    /// It goes on as a job.
    note: Option<String>,
    failure: Option<String>,
}

/// Those of one piece of Pi's work.
#[derive(Default)]
pub struct Commands {
    /// By id. A stop may overtake its command.
    stops: Mutex<HashMap<String, CancellationToken>>,
    /// Pi reads each after the answer.
    logs: Mutex<Vec<Arc<TempPath>>>,
}

impl Commands {
    pub fn stop_of(&self, id: &str, user: &UserChannel) -> CancellationToken {
        self.stops.lock().entry(id.to_owned()).or_insert_with(|| user.cancel.child_token()).clone()
    }

    pub async fn run(&self, request: CommandRequest, config: &Arc<Config>, user: &UserChannel) -> CommandAnswer {
        let CommandRequest { id, tool, line, script, folder, variables, timeout } = request;
        let user = UserChannel { cancel: self.stop_of(&id, user), ..user.clone() };
        let of_tool = |tool: String| CallTitle::new(&tool, &json!({ "command": line }), &config.work_folder).whole();
        let live = Live::command(&user, &tool.map_or_else(|| format!("$ {line}"), of_tool));
        let command = Command { line, script, folder, variables: Some(variables), timeout: None }.with_timeout(timeout);
        let ran = match command.run(config, &user, &live).await {
            Ok(ran) => ran,
            Err(error) => return CommandAnswer { failure: Some(error.message), ..CommandAnswer::default() },
        };
        let mut answer = CommandAnswer { log: Some(ran.log.to_string_lossy().into()), ..CommandAnswer::default() };
        self.logs.lock().push(ran.log);
        match ran.ending {
            Ending::Exited(code) => answer.exit_code = Some(code),
            Ending::InBackground(note) => answer.note = Some(note),
            Ending::Cut(why) => answer.failure = Some(why),
            Ending::Stopped => {}
        }
        answer
    }
}
