//! The `bash` tool.

use serde::Deserialize;

use super::{Output, refusal};
use crate::{
    agent::{
        Run,
        live::Live,
        shell::{Command, Ending},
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
    let command = Command::new(&run.config, &command).with_timeout(timeout);
    let live = Live::command(&run.user, title);
    let (output, whole_output, ending) = command.run(&run.config, &run.user, &live).await?.into_text()?;
    let mut output = output.strip_suffix('\n').unwrap_or(&output).to_owned();
    if let Some(file) = whole_output {
        output += &format!("\n\n[This is only the end of the output. All of it is in {}]", file.display());
    }
    let why = match ending {
        Ending::Exited(0) => return Ok(if output.is_empty() { "(no output)".into() } else { output }.into()),
        Ending::InBackground(note) => return Ok(format!("{output}\n\n{note}").trim_start().to_owned().into()),
        Ending::Exited(code) => format!("Exit code {code}."),
        Ending::Stopped => "The user stopped the command.".into(),
        Ending::Cut(why) => why,
    };
    Err(refusal(format!("{output}\n\n{why}").trim_start()))
}
