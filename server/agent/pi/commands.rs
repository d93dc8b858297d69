//! The shell commands that Pi would start. They are started here, so that one can go on as a job after Pi's tool has
//! returned, and after Pi has ended.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempPath;
use tokio_util::sync::CancellationToken;

use super::dialog::Permits;
use crate::{
    agent::{
        UserChannel,
        approval::Permit,
        live::Live,
        shell::{Command, Ending},
    },
    config::Config,
    session::preview::CallTitle,
};

#[derive(Deserialize)]
pub struct CommandRequest {
    id: String,
    /// The id of the `bash` call. Absent for a line of the user's.
    call: Option<String>,
    line: String,
    script: String,
    folder: PathBuf,
    variables: HashMap<String, String>,
    /// In seconds.
    timeout: Option<f64>,
}

/// With none of `exitCode`, `jobNote` and `failure`, it was stopped.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandAnswer {
    /// The file with its output.
    log: Option<String>,
    exit_code: Option<i32>,
    job_note: Option<String>,
    failure: Option<String>,
    is_confined: bool,
    /// What else the model must know.
    notes: Vec<String>,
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

    pub async fn run(
        &self,
        request: CommandRequest,
        permits: &Permits,
        config: &Arc<Config>,
        user: &UserChannel,
    ) -> CommandAnswer {
        let CommandRequest { id, call, line, script, folder, variables, timeout } = request;
        let user = UserChannel { cancel: self.stop_of(&id, user), ..user.clone() };
        let Some(permit) = call.as_ref().map_or(Some(Permit::AsItIs), |call| permits.lock().get(call).cloned()) else {
            return CommandAnswer {
                failure: Some("Not run: the call was not permitted.".into()),
                ..CommandAnswer::default()
            };
        };
        let is_confined = permit == Permit::Confined;
        let of_call = |_| CallTitle::new("bash", &json!({ "command": line }), &config.work_folder).whole();
        let live = Live::command(&user, &call.map_or_else(|| format!("$ {line}"), of_call));
        let command = Command { line, script, folder, variables: Some(variables), timeout: None, is_confined }
            .with_timeout(timeout);
        let ran = match command.run(config, &user, &live).await {
            Ok(ran) => ran,
            Err(error) => return CommandAnswer { failure: Some(error.message), ..CommandAnswer::default() },
        };
        let log = Some(ran.log.to_string_lossy().into());
        let mut answer = CommandAnswer { log, is_confined, notes: ran.notes, ..CommandAnswer::default() };
        self.logs.lock().push(ran.log);
        match ran.ending {
            Ending::Exited(code) => answer.exit_code = Some(code),
            Ending::InBackground(note) => answer.job_note = Some(note),
            Ending::Cut(why) => answer.failure = Some(why),
            Ending::Stopped => {}
        }
        answer
    }
}
