//! The `bash` tool.

use std::time::Duration;

use serde::Deserialize;

use super::{Output, refusal};
use crate::{
    agent::{
        Run,
        live::Live,
        shell::{self, Ending, Ran},
    },
    error::Result,
    lenient::or_quoted,
};

#[derive(Deserialize)]
pub struct Arguments {
    command: String,
    #[serde(default, deserialize_with = "or_quoted")]
    timeout: Option<f64>,
}

pub async fn run(run: &Run, title: &str, Arguments { command, timeout }: Arguments) -> Result<Output> {
    let limit = timeout.filter(|&seconds| seconds > 0.0).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let live = Live::command(&run.user, title);
    let Ran { output, whole_output, ending } = shell::run(&run.config, &command, limit, &run.cancel, &live).await?;
    let mut output = output.strip_suffix('\n').unwrap_or(&output).to_owned();
    if let Some(file) = whole_output {
        output += &format!("\n\n[This is only the end of the output. All of it is in {}]", file.display());
    }
    let why = match ending {
        Ending::Exited(0) => return Ok(if output.is_empty() { "(no output)".into() } else { output }.into()),
        Ending::Exited(code) => format!("Exit code {code}."),
        Ending::Stopped => "The user stopped the command.".into(),
        Ending::Cut(why) => why,
    };
    Err(refusal(format!("{output}\n\n{why}").trim_start()))
}
